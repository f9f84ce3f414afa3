"""From one entity's trouble to the other trouble, and the Changes, that could account for it."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime, timedelta

from sentinel_contracts.base import kind_of, name_of, placed
from sentinel_contracts.evidence import Basis
from sentinel_contracts.jobs import TriageSummary
from sentinel_contracts.signs import Link, Reader, Sign, Trait

from ..estate import SYSTEM_NAMESPACE
from ..vocabulary import terms
from .blame import Blame, misdirected, weigh, weigh_a_caller, weigh_a_neighbour
from .origin import EXPLAINED, Origin, Step
from .proof import Proof
from .standing import Standing
from .steps import Paths, Route, accounts_for

_ACCOUNTS = {Proof.FITS: 0.3, Proof.FOLLOWS: 0.8, Proof.SHOWN: 0.95}
_OF_ITS_PODS = (Trait.CRASH, Trait.PLATFORM, Trait.SATURATED)
_ACT_ONLY_IF_NAMED = ("service", "configmap", "secret", "cronjob", "node")
_ACT_ONLY_AT_HOME = {"resourcequota", "limitrange", "networkpolicy", "role", "rolebinding"}
_ACT_ONLY_AT_HOME |= {"serviceaccount", "horizontalpodautoscaler", "poddisruptionbudget"}
_WITH_THE_ALERT = timedelta(minutes=10)


def look_onward(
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
    awaited = _awaited(victim, origins, paths)
    own = [(change, None) for change in victim.changes]
    near = (route for route in routes if route.hops[0][0] is not Link.ASSUMED)
    linked = [(c, route.hops[-1][0]) for route in near for c in origins[route.end].standing.changes]
    judge = _Judge(victim, summary.since, elsewhere, awaited, [*own, *linked])
    for change in victim.changes if victim.signs else []:
        _hold(origin, judge.weigh(change, None))
    if (origin.proof is Proof.SHOWN or victim.provokes) and not verified:
        follow(contained=True)
    for route in routes if victim.signs or victim.asides or not victim.steady else []:
        _weigh_changes(origin, origins[route.end], route, judge)
    if origin.blame and origin.blame.victim is victim and origin.proof >= Proof.FOLLOWS:
        _drop_guesses(origin, origins)


def _drop_guesses(origin: Origin, origins: dict[str, Origin]) -> None:
    """A Change accounts for its trouble, so timing need not, nor what only it speaks ill of."""
    assert origin.blame
    own = origin.standing.complaint and not origin.standing.says(Trait.SURROUNDINGS)
    origin.steps = {
        end: step
        for end, step in origin.steps.items()
        if not (own and step.route.hops[0][0] is Link.ASSUMED)
        if not (origin.blame.stale and origins[end].standing.hearsay)
    }


class _Judge:
    """Weighs each Change against one victim, in the light of all the others."""

    def __init__(
        self,
        victim: Standing,
        since: datetime,
        elsewhere: bool,
        awaited: str | None,
        changes: list[tuple[Sign, Link | None]],
    ) -> None:
        self._victim, self._since = victim, since
        self._elsewhere, self._awaited = elsewhere, awaited
        blames = (weigh(change, victim, link, since, elsewhere) for change, link in changes)
        self._plainest = max((blame.pointed for blame in blames), default=0)

    def weigh(self, change: Sign, link: Link | None) -> Blame:
        blame = weigh(change, self._victim, link, self._since, self._elsewhere)
        if blame.pointed < self._plainest and not blame.stale:
            return weigh(change, self._victim, link, self._since, elsewhere=True)
        if blame.proof is Proof.FITS and change.component == self._awaited:
            return replace(blame, proof=Proof.FOLLOWS, because="its caller has waited ever since")
        return blame


def _outranks_a_change(cause: Standing, victim: Standing, step: Step) -> bool:
    """Trouble that accounts for the victim's does, unless the two only echo each other."""
    said = victim.complaint
    named = step.route.hops[0][0] is Link.MENTIONS and len(step.route.hops) == 1
    direct = cause.signs[0].basis is Basis.MECHANISM
    echo = bool(said and cause.complaint and cause.terms >= terms(said.text) and not direct)
    echo |= victim.component in cause.named and cause.says(Trait.RELAYED) and not direct
    # Numbers that move together do not outweigh its own word on whom it cannot reach.
    named &= not (said and said.points_to) or cause.component in _said_of(victim)
    return step.accounts >= EXPLAINED and (named or direct) and not cause.hearsay and not echo


def _said_of(victim: Standing) -> set[str]:
    told = (sign for sign in victim.signs if sign.reader is not Reader.SHIFT)
    return {target for sign in told for target in sign.points_to}


def blame_the_direction(origin: Origin, origins: dict[str, Origin]) -> None:
    """What a Change sent a caller to, and fails it, is not the origin: the Change is."""
    if not origin.blame or origin.proof < Proof.FOLLOWS or origin.blame.stale:
        return
    victim = origins[origin.blame.victim.component]
    # It no longer calls what it was sent away from.
    for target in origin.blame.change.facts.get("left", "").split():
        victim.steps.pop(target, None)
    for target in misdirected(origin.blame.change, victim.standing) & origins.keys():
        victim.steps.pop(target, None)
        back = Route(((Link.GOVERNED_BY, origin.component),), 1.0)
        origins[target].steps[origin.component] = Step(back, _ACCOUNTS[Proof.SHOWN], 1.0)


def _awaited(victim: Standing, origins: dict[str, Origin], paths: Paths) -> str | None:
    """It waits for something, and all but one of its callees are measured and as they were."""
    callees = [to for link, to in paths.following[victim.component] if link is Link.CALLS]
    unknown = [to for to in callees if not (to in origins and origins[to].standing.steady)]
    waits = victim.has(Trait.WAITING) and not victim.named
    return unknown[0] if waits and len(unknown) == 1 else None


def _weigh_changes(origin: Origin, other: Origin, route: Route, judge: _Judge) -> None:
    victim, changed = origin.standing, other.standing
    if not changed.changes:
        return
    # An entity with trouble of its own is judged on that, unless it only suffers from this.
    suffers = victim.component in changed.named or len(victim.terms & changed.terms) > 2
    leans = [link for link, _ in route.hops] in ([Link.CALLED_BY], [Link.HOSTS])
    beside = len(route.hops) == 2 and route.hops[1][0] is Link.CALLED_BY and victim.signs
    suffers |= (leans and victim.has(Trait.SATURATED)) or bool(beside)
    # What fails no request that reaches it may have been put out of reach.
    quiet = changed.steady or changed.has(Trait.STARVED)
    quiet &= any(not d.path.endswith(".image") for change in changed.changes for d in change.diff)
    quiet &= all(sign.reader is not Reader.CHECK for sign in changed.signs)
    shut = changed.component in victim.unreached and quiet and not changed.has(*_OF_ITS_PODS)
    if changed.weight >= EXPLAINED and not (
        shut or (suffers and route.hops[-1][0] is not Link.CALLS)
    ):
        return
    for change in changed.changes:
        blame = judge.weigh(change, route.hops[-1][0])
        if route.hops[0][0] is Link.ASSUMED or not victim.signs:
            most = Proof.FITS if victim.signs else Proof.RECENT
            blame = replace(blame, proof=min(blame.proof, most))
        # What no longer gets requests cannot be failing them, and trouble outweighs mere timing.
        idle = changed.has(Trait.STARVED) and not changed.signs and not shut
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
        # Every account's full name holds these.
        shared -= terms(f"system serviceaccount {home or namespace}") if "role" in kind else set()
        # A policy that is gone selects nothing now, and may have been what let the calls through.
        allowed = kind == "networkpolicy" and changes[0].facts.get("verb") == "deleted"
        # Nor does a role or a binding that no longer names the account.
        forbidden = "role" in kind and "forbidden" in victim.terms and bool(shared)
        named = len(shared) > 1 or kind in shared or (allowed and victim.says(Trait.RELAYED))
        named |= forbidden
        named &= not foreign
        yield Route(((Link.GOVERNED_BY if named else Link.ASSUMED, other.component),), 0.55)
