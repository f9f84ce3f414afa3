"""From one entity in trouble to the next, and how far each accounts for the one before."""

import heapq
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from datetime import timedelta

from sentinel_contracts.base import kind_of, name_of
from sentinel_contracts.evidence import Basis
from sentinel_contracts.signs import Link, Reader, Trait

from .standing import LONG_BEFORE, Standing

Hops = tuple[tuple[Link, str], ...]

_CARRIES = {
    Link.MENTIONS: 1.0,
    Link.CALLS: 0.9,
    Link.OWNS: 0.9,
    Link.REFERS_TO: 0.9,
    Link.RUNS_ON: 0.9,
    Link.KEPT_BY: 0.9,
    Link.SELECTS: 0.8,
    Link.GOVERNED_BY: 0.75,
    Link.SERVED_BY: 0.7,
    Link.MANAGED_BY: 0.55,
    Link.CALLED_BY: 0.6,
    Link.HOSTS: 0.6,
    Link.ASSUMED: 0.55,
}
"""How readily trouble travels along each link."""
_ONLY_FIRST = (Link.CALLED_BY, Link.HOSTS, Link.ASSUMED)
_PAST_A_QUIET_ONE = 0.95
_FAINTEST = 0.3
_MOST_VISITED = 400
_ORDER_SLACK = timedelta(minutes=5)
_CLEAR = 0.45


@dataclass(frozen=True)
class Route:
    hops: Hops
    strength: float

    @property
    def end(self) -> str:
        return self.hops[-1][1]


class Paths:
    def __init__(
        self, links: Iterable[tuple[str, Link, str]], found: Mapping[str, Standing]
    ) -> None:
        self._found = found
        self.following: dict[str, list[tuple[Link, str]]] = defaultdict(list)
        for source, link, target in sorted(links):
            self.following[source].append((link, target))
            if link is Link.CALLS:
                self.following[target].append((Link.CALLED_BY, source))

    def routes(self, start: Standing, assumed: Iterable[str] = ()) -> Iterator[Route]:
        """The best route to each entity with trouble or a Change, through those with no trouble."""
        first = [(Link.MENTIONS, target) for target in sorted(start.named)]
        first += [*self.following[start.component], *((Link.ASSUMED, other) for other in assumed)]
        queue: list[tuple[float, Hops]] = [(-_CARRIES[link], ((link, to),)) for link, to in first]
        heapq.heapify(queue)
        seen = {start.component}
        while queue and len(seen) < _MOST_VISITED:
            strength, hops = heapq.heappop(queue)
            if (here := hops[-1][1]) in seen:
                continue
            seen.add(here)
            standing = self._found.get(here)
            if standing and (standing.signs or standing.changes or standing.asides):
                yield Route(hops, -strength)
            if (standing and standing.weight >= _FAINTEST) or hops[-1][0] in _ONLY_FIRST:
                continue
            # What has run out of work may be fed through something that it calls.
            # And what fills up may be filled by another of its callers.
            shared = start.has(Trait.STARVED) or bool(standing and standing.has(Trait.CLIMB))
            shared &= [link for link, _ in hops] == [Link.CALLS]
            barred = (Link.HOSTS, Link.ASSUMED) if shared else _ONLY_FIRST
            for link, target in self.following[here]:
                onward = strength * _CARRIES[link] * _PAST_A_QUIET_ONE
                onward /= _CARRIES[link] if link is hops[-1][0] is Link.CALLS else 1
                if link not in barred and -onward >= _FAINTEST and target not in seen:
                    heapq.heappush(queue, (onward, (*hops, (link, target))))


def accounts_for(
    cause: Standing, victim: Standing, route: Route, contained: bool
) -> tuple[float, float]:
    """From 0 to 1: how far the cause accounts for the victim's trouble, and could reach it at all.

    `contained` says that the victim's fault is shown to lie in itself.
    """
    first, last = route.hops[0][0], route.hops[-1][0]
    links = {link for link, _ in route.hops}
    strength = reach = route.strength
    alike = len(cause.terms & victim.terms) >= 2
    echoed = alike and not victim.has(Trait.SKIPPED)
    if first is Link.MENTIONS:
        naming = [sign for sign in victim.signs if route.hops[0][1] in sign.points_to]
        judged = any(sign.reader is not Reader.COMPLAINT for sign in naming)
        # What should have made a missing object usually has its name.
        missed = (t for s in victim.signs if s.reader is Reader.CHECK for t in s.points_to)
        checked = name_of(route.hops[0][1]) in map(name_of, missed)
        aside = (
            victim.complaint and victim.complaint not in naming and not victim.says(Trait.RELAYED)
        )
        # Neither a full CPU nor work left undone comes of a slow callee.
        lead = victim.signs[0]
        contained |= (
            Trait.SATURATED in lead.traits and _only_measured(victim) and not lead.points_to
        )
        if Trait.SKIPPED in lead.traits and all(sign.weight < lead.weight for sign in naming):
            aside, judged = True, False
        strength *= 1 if checked else 0.3 if contained else 0.7 if aside and not judged else 0.97
    elif last is Link.RUNS_ON and len(route.hops) == 1 and cause.signs[0].basis is Basis.MECHANISM:
        strength *= 0.4 if contained else 1
    elif cause.has(Trait.PAUSED) and last is Link.GOVERNED_BY and not victim.has(Trait.CRASH):
        strength = reach = 0.8
    elif last is Link.CALLED_BY and alike and cause.provokes:
        strength = reach = 0.9
    elif _serves_as_before(cause) and (
        first is Link.ASSUMED or (first is Link.CALLS and victim.named)
    ):
        strength = reach = 0.0
    elif contained:
        strength, reach = 0.15 * strength, 0.6 * reach
    elif last in (Link.CALLED_BY, Link.HOSTS):
        # What leans on an entity harms it only by taking too much, or by no longer coming.
        greedy = cause.has(Trait.LOAD, Trait.CLIMB) or (
            last is Link.HOSTS and cause.has(Trait.SATURATED)
        )
        greedy &= len(route.hops) == 1 or cause.has(Trait.CLIMB)
        quiet = not victim.complaint and not victim.has(Trait.FAILING, Trait.SLOW)
        starves = victim.has(Trait.STARVED) and quiet and last is Link.CALLED_BY
        starves &= len(route.hops) == 1 or _stopped_together(cause, victim)
        starves |= (
            victim.has(Trait.BACKLOG)
            and not victim.complaint
            and last is Link.CALLED_BY
            and victim.component not in cause.named
        )
        strength = reach = 0.9 if starves else strength if greedy else 0.1
    elif alike and first is Link.ASSUMED and cause.weight <= victim.weight:
        # Two that say the same, with no link between them, are fellow sufferers.
        strength *= 0.5
    elif alike:
        strength = reach = max(strength, 0.85)
    elif Link.SERVED_BY in links and not (victim.has(Trait.PLATFORM) or victim.says(Trait.RELAYED)):
        own = len(route.hops) == 1 or not victim.complaint
        strength = reach = strength * (0.9 if own and not _only_measured(victim) else 0.4)
    elif first is Link.CALLS and _only_measured(cause) and _only_measured(victim):
        # The Shift reader has compared the two, and would have named it.
        strength *= (
            0.2
            if victim.has(Trait.SLOW, Trait.FAILING) and cause.has(Trait.SLOW, Trait.FAILING)
            else 0.7
        )
    elif victim.complaint and not victim.says(Trait.RELAYED, Trait.PLATFORM):
        outward = victim.says(Trait.SURROUNDINGS) or first is not Link.CALLS
        strength *= 0.65 if outward or _complained_together(cause, victim) else 0.45
    if last is Link.CALLS and len(route.hops) > 1 and not echoed and cause.weight < 1:
        # What lies between them shows no trouble, and so may be passing none on.
        strength *= 0.55
    timing = _timing(
        cause, victim, direct=first in (Link.MENTIONS, Link.REFERS_TO, Link.OWNS, Link.KEPT_BY)
    )
    return strength * timing * min(1.0, cause.weight / _CLEAR), reach * (
        0.3 + 0.7 * timing if timing > 0.25 else timing
    )


def _serves_as_before(cause: Standing) -> bool:
    """New pods that never become ready get no request, and the old ones still answer."""
    stuck = cause.has(Trait.NEW_REVISION) and cause.has(Trait.CRASH, Trait.PLATFORM)
    return stuck and not cause.has(Trait.FAILING, Trait.SLOW)


def _timing(cause: Standing, victim: Standing, *, direct: bool) -> float:
    """A cause begins no later than its effect, and not long before it."""
    if cause.onset is None or victim.onset is None or cause.hearsay:
        return 1.0
    if cause.onset > victim.onset + _ORDER_SLACK + victim.slack:
        return 0.6 if direct else 0.4
    if cause.onset < victim.onset - LONG_BEFORE and not cause.has(Trait.CLIMB):
        return 0.8 if direct else 0.2
    return 1.0


def _stopped_together(cause: Standing, victim: Standing) -> bool:
    fell = (s.start for s in victim.asides if s.start and Trait.STARVED in s.traits)
    return any(cause.onset and abs(at - cause.onset) <= _ORDER_SLACK / 2 for at in fell)


def _complained_together(cause: Standing, victim: Standing) -> bool:
    one, other = (each.complaint and each.complaint.start for each in (cause, victim))
    timely = bool(one and other and -_ORDER_SLACK / 5 <= other - one <= _ORDER_SLACK)
    return timely and cause.weight >= _CLEAR and victim.component not in cause.named


def _only_measured(standing: Standing) -> bool:
    shifted = [sign for sign in standing.signs if sign.weight > 0.25 or sign is standing.signs[0]]
    return (
        bool(shifted)
        and all(s.reader is Reader.SHIFT for s in shifted)
        and kind_of(standing.component) == "service"
    )
