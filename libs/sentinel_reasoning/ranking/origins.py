"""Follows links from the alert towards trouble, and scores each entity as the origin."""

import heapq
from collections.abc import Iterable
from dataclasses import replace

from sentinel_contracts.base import kind_of, placed
from sentinel_contracts.evidence import Basis
from sentinel_contracts.jobs import TriageSummary
from sentinel_contracts.signs import Link, Reader, Sign, Trait

from . import witnesses
from .onward import blame_the_direction, look_onward
from .origin import EXPLAINED, Origin
from .proof import Proof
from .standing import LONG_BEFORE, standings
from .steps import Hops, Paths

_BACKGROUND = 0.15
_ALERTED_BUT_WELL = 0.6
_PER_VICTIM = 0.03


def rank(summary: TriageSummary, signs: Iterable[Sign]) -> list[Origin]:
    """Every entity with trouble or a Change, best first. Those with no path score nothing."""
    found = standings(signs, summary.since)
    witnesses.hear(found, summary)
    origins = {component: Origin(standing) for component, standing in sorted(found.items())}
    paths = Paths(summary.links, found)
    for origin in origins.values():
        if origin.standing.signs or origin.component in (summary.alerted or []):
            look_onward(summary, origin, origins, paths)
    for origin in origins.values():
        blame_the_direction(origin, origins)
    _break_circles(origins)
    _walk(summary, origins)
    _count_victims(origins)
    # A node that was only edited wrongly is well, and a cordon would not help.
    nodes = (o for o in origins.values() if kind_of(o.component) == "node" and o.standing.signs)
    sick = [node for node in nodes if node.weight >= EXPLAINED]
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


def _break_circles(origins: dict[str, Origin]) -> None:
    """Of two that each seem to follow from the other, the one that says more is the cause."""

    def pull(victim: Origin, cause: Origin) -> tuple[float, str]:
        step = victim.steps[cause.component]
        backwards = step.route.hops[0][0] is Link.MENTIONS and cause.standing.says(Trait.RELAYED)
        backwards &= not cause.standing.hearsay
        crowds = step.route.hops[0][0] is Link.HOSTS and step.accounts >= EXPLAINED
        harms = crowds or (cause.blame and cause.blame.victim is victim.standing)
        if harms and cause.proof >= Proof.FOLLOWS:
            return 2.0, cause.component
        return step.accounts * min(cause.weight, 1.0) * (0.5 if backwards else 1), cause.component

    for one in origins.values():
        for other in [origins[component] for component in one.steps]:
            if one.component in other.steps and pull(one, other) < pull(other, one):
                one.steps[other.component] = replace(one.steps[other.component], accounts=0)
    causes = _causes(origins)
    for at in origins.values():
        ring: list[Origin] = []
        while at in causes and at not in ring:
            ring.append(at)
            at = causes[at]
        if at in ring:
            first = max(ring[ring.index(at) :], key=lambda each: (each.weight, each.component))
            first.steps = {end: replace(step, accounts=0) for end, step in first.steps.items()}
            del causes[first]


def _causes(origins: dict[str, Origin]) -> dict[Origin, Origin]:
    """Found once: a node has a step to each of its workloads, and each of them asks for its."""
    return {o: origins[o.cause.route.end] for o in origins.values() if o.explained and o.cause}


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
                0.25 if step.accounts >= EXPLAINED else 1
            )
            heapq.heappush(queue, (onward, hops_made + 1, target, start, hops + step.route.hops))


def _count_victims(origins: dict[str, Origin]) -> None:
    causes = _causes(origins)
    for origin in origins.values():
        at, seen = origin, {origin}
        while origin.standing.signs and at in causes and causes[at] not in seen:
            at = causes[at]
            seen.add(at)
            at.victims.append(origin.component)
