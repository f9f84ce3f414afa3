"""Follows links from the alert towards trouble, and scores each entity as the origin."""

import heapq
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from datetime import timedelta

from sentinel_contracts.base import kind_of, name_of, placed
from sentinel_contracts.evidence import Basis
from sentinel_contracts.jobs import TriageSummary
from sentinel_contracts.signs import Link, Reader, Sign, Trait

from ..estate import SYSTEM_NAMESPACE
from ..vocabulary import terms
from . import witnesses
from .blame import Blame, Proof, weigh, weigh_a_caller, weigh_a_neighbour
from .standing import LONG_BEFORE, Standing, standings
from .steps import Hops, Paths, Route, accounts_for

_WEIGHT = {Proof.FITS: 0.45, Proof.FOLLOWS: 0.85, Proof.SHOWN: 1.1}
_ACCOUNTS = {Proof.FITS: 0.3, Proof.FOLLOWS: 0.8, Proof.SHOWN: 0.95}
_BACKGROUND = 0.15
_ALERTED_BUT_WELL = 0.6
_PER_VICTIM = 0.03
_EXPLAINED = 0.5
_ACT_ONLY_IF_NAMED = ("service", "configmap", "secret", "cronjob", "node")
_ACT_ONLY_AT_HOME = {"resourcequota", "limitrange", "networkpolicy", "role", "rolebinding"}
_ACT_ONLY_AT_HOME |= {"serviceaccount", "horizontalpodautoscaler", "poddisruptionbudget"}
_WITH_THE_ALERT = timedelta(minutes=10)


@dataclass(frozen=True)
class Step:
    route: Route
    accounts: float
    reach: float


@dataclass(eq=False)
class Origin:
    standing: Standing
    blame: Blame | None = None
    """The Change that is most to blame, in this entity or missed by it."""
    steps: dict[str, Step] = field(default_factory=dict)
    """To each entity that could account for its trouble."""
    reach: float = 0.0
    start: str = ""
    hops: Hops = ()
    """From `start`, which alerted, to this entity."""
    victims: list[str] = field(default_factory=list)
    score: float = 0.0
    sick_alone: bool = False
    """It is a node, and the only one of several that is in trouble."""

    @property
    def component(self) -> str:
        return self.standing.component

    @property
    def proof(self) -> Proof:
        return self.blame.proof if self.blame else Proof.NONE

    @property
    def weight(self) -> float:
        own, blamed = self.standing.weight, _WEIGHT.get(self.proof, 0)
        blamed += 0.2 * bool(self.blame and self.proof is Proof.FITS and self.blame.rare)
        return max(own, blamed) + 0.1 * min(own, blamed)

    @property
    def cause(self) -> Step | None:
        return max(self.steps.values(), key=lambda step: step.accounts, default=None)

    @property
    def explained(self) -> bool:
        return bool(self.cause and self.cause.accounts >= _EXPLAINED)


def rank(summary: TriageSummary, signs: Iterable[Sign]) -> list[Origin]:
    """Every entity with trouble or a Change, best first. Those with no path score nothing."""
    found = standings(signs, summary.since)
    witnesses.hear(found, summary)
    origins = {component: Origin(standing) for component, standing in sorted(found.items())}
    paths = Paths(summary.links, found)
    for origin in origins.values():
        if origin.standing.signs or origin.component in (summary.alerted or []):
            _look_onward(summary, origin, origins, paths)
    _break_circles(origins)
    _walk(summary, origins)
    _count_victims(origins)
    sick = [
        o for o in origins.values() if kind_of(o.component) == "node" and o.weight >= _EXPLAINED
    ]
    for origin in origins.values():
        origin.sick_alone = sick == [origin] and summary.nodes > 1
        left = 1 - (origin.cause.accounts if origin.cause else 0)
        wider = 1 + _PER_VICTIM * min(len(origin.victims), 3)
        left *= not _restates_the_alert(origin, summary)
        origin.score = origin.weight * origin.reach * left * wider
    return sorted(origins.values(), key=lambda o: (-round(o.score, 6), -o.weight, o.component))


def _restates_the_alert(origin: Origin, summary: TriageSummary) -> bool:
    """That a gauge of what alerted has moved, and harms nothing, is no more than the alert says."""
    signs, harms = (
        origin.standing.signs,
        (Trait.SLOW, Trait.FAILING, Trait.SATURATED, Trait.SKIPPED, Trait.WAITING),
    )
    gauges = bool(signs) and all(sign.reader is Reader.SHIFT for sign in signs)
    alone = not (origin.victims or origin.proof >= Proof.FITS or origin.standing.has(*harms))
    # A machine that is busy, and slows nothing, is only busy.
    busy = kind_of(origin.component) == "node" and not origin.standing.has(Trait.CLIMB)
    alone |= busy and not origin.victims
    return gauges and alone and origin.component in (summary.alerted or [])


def _look_onward(
    summary: TriageSummary, origin: Origin, origins: dict[str, Origin], paths: Paths
) -> None:
    """Weighs the trouble that could account for this entity's, and then the Changes."""
    victim = origin.standing
    if victim.signs and Trait.PAUSED in victim.signs[0].traits:
        return
    routes = list(paths.routes(victim, _assumed(summary, origin, origins, paths)))
    routes += _unlinked_changes(origin, origins, {route.end for route in routes}, summary.namespace)
    verified = any(Trait.OWN in sign.traits for sign in victim.signs[:1])

    def follow(*, contained: bool) -> None:
        for route in routes:
            if (cause := origins[route.end].standing).signs:
                origin.steps[route.end] = Step(
                    route, *accounts_for(cause, victim, route, contained)
                )

    follow(contained=verified)
    elsewhere = any(
        _outranks_a_change(origins[end].standing, victim, step)
        for end, step in origin.steps.items()
    )
    for change in victim.changes if victim.signs else []:
        _hold(origin, weigh(change, victim, None, summary.since, elsewhere))
    if (origin.proof is Proof.SHOWN or victim.provokes) and not verified:
        follow(contained=True)
    for route in routes if victim.signs or victim.asides or not victim.steady else []:
        _weigh_changes(summary, origin, origins[route.end], route, elsewhere)


def _outranks_a_change(cause: Standing, victim: Standing, step: Step) -> bool:
    """Trouble that accounts for the victim's does, unless the two only echo each other."""
    said = victim.complaint
    named = step.route.hops[0][0] is Link.MENTIONS and len(step.route.hops) == 1
    direct = cause.signs[0].basis is Basis.MECHANISM
    echo = bool(said and cause.complaint and cause.terms >= terms(said.text) and not direct)
    echo |= victim.component in cause.named and cause.says(Trait.RELAYED) and not direct
    return step.accounts >= _EXPLAINED and (named or direct) and not cause.hearsay and not echo


def _weigh_changes(
    summary: TriageSummary, origin: Origin, other: Origin, route: Route, elsewhere: bool
) -> None:
    victim, changed = origin.standing, other.standing
    if not changed.changes:
        return
    # An entity with trouble of its own is judged on that, unless it only suffers from this.
    suffers = victim.component in changed.named or len(victim.terms & changed.terms) > 2
    leans = [link for link, _ in route.hops] in ([Link.CALLED_BY], [Link.HOSTS])
    beside = len(route.hops) == 2 and route.hops[1][0] is Link.CALLED_BY and victim.signs
    suffers |= (leans and victim.has(Trait.SATURATED)) or bool(beside)
    if changed.weight >= _EXPLAINED and not (suffers and route.hops[-1][0] is not Link.CALLS):
        return
    for change in changed.changes:
        blame = weigh(change, victim, route.hops[-1][0], summary.since, elsewhere)
        if route.hops[0][0] is Link.ASSUMED or not victim.signs:
            most = Proof.FITS if victim.signs else Proof.RECENT
            blame = replace(blame, proof=min(blame.proof, most))
        # What no longer gets requests cannot be failing them, and trouble outweighs mere timing.
        idle = changed.has(Trait.STARVED) and not changed.signs
        idle |= blame.proof is Proof.FITS and origin.explained and not changed.signs
        if idle and Trait.RELEASE in change.traits and blame.proof < Proof.SHOWN:
            blame = replace(blame, proof=min(blame.proof, Proof.RECENT))
        if beside and (leak := weigh_a_neighbour(change, changed, victim)):
            blame = leak
        elif leans and (sent := weigh_a_caller(change, changed, victim)):
            blame = max(blame, sent, key=lambda each: each.proof)
        _hold(origin if blame.stale else other, blame)
        if blame.proof < Proof.FITS or blame.stale:
            continue
        share = _ACCOUNTS[blame.proof] * (0.4 if origin.proof >= blame.proof else 1)
        if blame.proof is Proof.FITS:
            share += 0.15 * (not victim.complaint or victim.says(Trait.RELAYED)) + 0.15 * blame.rare
        sure = (
            1 if blame.proof is Proof.SHOWN else min(1.0, route.strength + 0.2 + 0.15 * blame.rare)
        )
        known = origin.steps.get(route.end, Step(route, 0, 0))
        origin.steps[route.end] = Step(
            route, max(known.accounts, sure * share), max(known.reach, sure)
        )


def _hold(origin: Origin, blame: Blame) -> None:
    if origin.blame is None or blame.order > origin.blame.order:
        origin.blame = blame


def _assumed(
    summary: TriageSummary, origin: Origin, origins: dict[str, Origin], paths: Paths
) -> list[str]:
    """Where nothing says what a troubled service calls, it may call what fell ill with it."""
    victim = origin.standing
    unknown = not summary.calls_observed and (victim.signs or not victim.steady)
    mute = not any(link is Link.CALLS for link, _ in paths.following[origin.component])
    relays = victim.says(Trait.RELAYED) and not victim.named
    blind = unknown and (mute or relays)
    exists = origin.component in summary.identities or victim.signs or victim.asides
    alerted = exists and origin.component in (summary.alerted or [])
    # Nothing shows who feeds a consumer, so whatever stopped as its work did may be that.
    if not (alerted and (blind or victim.has(Trait.STARVED))):
        return []
    began = victim.onset or summary.since
    # What is in another namespace is a stranger, however well the times fit.
    near = (placed(origin.component)[0], None, SYSTEM_NAMESPACE)
    late = _WITH_THE_ALERT / 5 + victim.slack
    early = _WITH_THE_ALERT * (1 if victim.onset else 3)

    def fell_ill_with_it(other: Standing) -> bool:
        kind = kind_of(other.component)
        if other.onset is None or kind == "node" or placed(other.component)[0] not in near:
            return False
        # An object that work waits on may stall for long before any alert fires.
        before = early if kind == "service" else 2 * early
        timely = -before <= other.onset - began <= late
        return timely and bool(blind or other.signs[0].basis is Basis.MECHANISM)

    return [other.component for other in origins.values() if fell_ill_with_it(other.standing)]


def _unlinked_changes(
    origin: Origin, origins: dict[str, Origin], linked: set[str], namespace: str | None
) -> Iterator[Route]:
    """A policy or a namespace's setting may hold for everything, and name nothing."""
    victim = origin.standing
    if not victim.says(Trait.PLATFORM, Trait.SURROUNDINGS):
        return
    home = placed(origin.component)[0]
    for other in origins.values():
        kind, changes = kind_of(other.component), other.standing.changes
        if not changes or other.standing.signs or other.component in linked or other is origin:
            continue
        foreign = placed(other.component)[0] not in (home, None)
        if kind == "namespace" and name_of(other.component) != (home or namespace):
            continue
        if kind in _ACT_ONLY_IF_NAMED or (foreign and kind in _ACT_ONLY_AT_HOME):
            continue
        shared = victim.terms & {term for change in changes for term in change.terms}
        # A policy that is gone selects nothing now, and may have been what let the calls through.
        allowed = kind == "networkpolicy" and changes[0].facts.get("verb") == "deleted"
        named = len(shared) > 1 or kind in shared or (allowed and victim.says(Trait.RELAYED))
        named &= not foreign
        yield Route(((Link.GOVERNED_BY if named else Link.ASSUMED, other.component),), 0.55)


def _break_circles(origins: dict[str, Origin]) -> None:
    """Of two that each seem to follow from the other, the one that says more is the cause."""

    def pull(victim: Origin, cause: Origin) -> tuple[float, str]:
        step = victim.steps[cause.component]
        backwards = step.route.hops[0][0] is Link.MENTIONS and cause.standing.says(Trait.RELAYED)
        crowds = step.route.hops[0][0] is Link.HOSTS and step.accounts >= _EXPLAINED
        harms = crowds or (cause.blame and cause.blame.victim is victim.standing)
        if harms and cause.proof >= Proof.FOLLOWS:
            return 2.0, cause.component
        return step.accounts * min(cause.weight, 1.0) * (0.5 if backwards else 1), cause.component

    for one in origins.values():
        for other in [origins[component] for component in one.steps]:
            if one.component in other.steps and pull(one, other) < pull(other, one):
                one.steps[other.component] = replace(one.steps[other.component], accounts=0)
    for at in origins.values():
        ring: list[Origin] = []
        while at.explained and at.cause and at not in ring:
            ring.append(at)
            at = origins[at.cause.route.end]
        if at in ring:
            first = max(ring[ring.index(at) :], key=lambda each: (each.weight, each.component))
            first.steps = {end: replace(step, accounts=0) for end, step in first.steps.items()}


def _walk(summary: TriageSummary, origins: dict[str, Origin]) -> None:
    queue: list[tuple[float, int, str, str, Hops]] = []
    for component, origin in origins.items():
        standing, alerted = origin.standing, component in (summary.alerted or [])
        if alerted:
            reach = (
                _ALERTED_BUT_WELL
                if standing.steady and not standing.signs and not standing.asides
                else 1.0
            )
        elif summary.whole_namespace and standing.signs and not standing.hearsay:
            latest = max((sign.start for sign in standing.signs if sign.start), default=None)
            # The Events of a pod that has long been broken are ever new.
            latest = standing.onset if kind_of(component) == "service" else latest
            old = latest and latest < summary.since - 2 * LONG_BEFORE
            near = placed(component)[0] is None or summary.namespace is None
            verified = standing.signs[0].basis is Basis.MECHANISM
            reach = (
                _BACKGROUND
                if old and not summary.any_age
                else 1.0
                if near
                else 0.6
                if verified
                else 0.4
            )
        else:
            continue
        queue.append((-reach, 0 if alerted else 1, component, component, ()))
    heapq.heapify(queue)
    while queue:
        reach, hops_made, component, start, hops = heapq.heappop(queue)
        if (origin := origins[component]).reach:
            continue
        origin.reach, origin.start, origin.hops = -reach, start, hops
        for target, step in origin.steps.items():
            onward = reach * max(step.reach, step.accounts) ** (
                0.25 if step.accounts >= _EXPLAINED else 1
            )
            heapq.heappush(queue, (onward, hops_made + 1, target, start, hops + step.route.hops))


def _count_victims(origins: dict[str, Origin]) -> None:
    for origin in origins.values():
        at, seen = origin, {origin.component}
        while (
            origin.standing.signs and at.explained and at.cause and at.cause.route.end not in seen
        ):
            at = origins[at.cause.route.end]
            seen.add(at.component)
            at.victims.append(origin.component)
