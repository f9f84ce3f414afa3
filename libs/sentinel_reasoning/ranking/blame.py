"""Whether a Change caused some trouble. Every verdict on one passes through here."""

import re
from dataclasses import dataclass
from datetime import datetime, timedelta

from sentinel_contracts.base import name_of
from sentinel_contracts.evidence import Basis
from sentinel_contracts.signs import Link, Reader, Sign, Trait

from ..vocabulary import terms
from ..wording import called, duration
from .harms import could_do, only_gives_room
from .proof import Proof
from .standing import Standing
from .timely import echoes, in_time, is_unplaced, otherwise

_AT_ONCE = timedelta(minutes=5)
_SOON = timedelta(minutes=20)
_LATELY = timedelta(minutes=45)
_UNTIL_A_RESTART = timedelta(hours=24)
"""A pod meets a changed setting only when it next starts."""
_PROBE_REFUSED = re.compile(r"(Liveness|Readiness|Startup) probe failed: .{0,40}statuscode: 4")
"""The container is up, and what the probe asks of it is wrong."""
_ADDRESS = re.compile(r"\b\d{1,3}(?:\.\d{1,3}){3}:\d")


@dataclass(frozen=True)
class Blame:
    change: Sign
    victim: Standing
    proof: Proof
    because: str
    pointed: int = 0
    """2 if a Check finds fault with what it touched, and 1 if a Complaint does."""
    stale: bool = False
    """The Change was right, and running pods missed it."""

    @property
    def rare(self) -> bool:
        """Releases come all day, so one fits in time by chance far more often than an edit does."""
        made = self.change.facts.get("verb") == "created"
        return Trait.RELEASE not in self.change.traits and not made

    @property
    def echoed(self) -> bool:
        """It is an edit, and the Complaint has a word from the name of what was edited."""
        return Trait.RELEASE not in self.change.traits and echoes(self.change, self.victim)

    @property
    def order(self) -> tuple[Proof, bool, float]:
        """Of two that nothing else tells apart, the earlier ran well until the later came."""
        echoed = self.proof is Proof.FOLLOWS and self.echoed
        return self.proof, echoed, self.change.start.timestamp() if self.change.start else 0


def weigh(
    change: Sign,
    victim: Standing,
    link: Link | None,
    since: datetime,
    elsewhere: bool,
) -> Blame:
    """`link` leads from the victim to what changed, and is None if that is the victim itself.

    `elsewhere` says that the victim's Complaint names something else which is in trouble.
    """

    def blame(proof: Proof, because: str, *, pointed: int = 0, stale: bool = False) -> Blame:
        return Blame(change, victim, proof, because, pointed, stale)

    if change.start is None or Trait.INERT in change.traits:
        return blame(Proof.NONE, "it changes nothing that runs")
    stale, restores = _missed(change, victim), "restores" in change.facts
    if restores and not stale:
        return blame(Proof.NONE, "it only took back an earlier Change")
    crowded = link is Link.HOSTS or (link is None and is_unplaced(victim))
    if only_gives_room(change) and not crowded:
        return blame(Proof.NONE, "it only gave its pods more room")
    checked = None if restores else _found_at_fault(change, victim)
    lag = ((checked.start if checked else victim.onset) or since) - change.start
    if link is None and Trait.RELEASE in change.traits and _started_a_climb(change.start, victim):
        return blame(Proof.FOLLOWS, "the climb began with it")
    if lag < -victim.slack and not _is_failing_version(change, victim):
        late = duration(-lag.total_seconds())
        return blame(Proof.NONE, f"it came {late} after the trouble began")
    restarted = victim.has(Trait.CRASH, Trait.PLATFORM)
    if (
        checked
        and lag <= (_UNTIL_A_RESTART if restarted else _LATELY)
        and not _provides(change, link)
    ):
        return blame(Proof.SHOWN, "the Complaint points into it", pointed=2)
    points = _points_into(change, victim, lag, elsewhere)
    if stale:
        locked_out = change.facts.get("kind") == "Secret" and victim.says(Trait.CREDENTIALS)
        if not (locked_out or points or elsewhere) and echoes(change, victim):
            return blame(Proof.FOLLOWS, "its pods started before the Change", stale=True)
        if locked_out or points:
            return blame(Proof.SHOWN, "its pods started before the Change", stale=True)
        fits = lag <= _LATELY and victim.says(Trait.RELAYED) and not elsewhere
        return blame(
            Proof.FITS if fits else Proof.NONE, "running pods have not read it", stale=fits
        )
    if _left_an_old_address(change, victim, lag):
        return blame(Proof.FOLLOWS, "its pods started before the Change", stale=True)
    if _provides(change, link):
        return blame(Proof.NONE, "it was only created")
    if points:
        return blame(Proof.SHOWN, "the Complaint points into it", pointed=1)
    own_release = link is None and Trait.RELEASE in change.traits
    newest = own_release and "superseded" not in change.facts
    if newest and _only_the_new_fails(change, victim, lag) and not elsewhere:
        return blame(Proof.SHOWN, "the new revision fails where the old does not")
    if lag > _LATELY:
        return blame(Proof.NONE, f"all was well for {duration(lag.total_seconds())} after it")
    if lag > _AT_ONCE + victim.slack:
        thrown = own_release and victim.says(Trait.THROWN) and lag <= _SOON
        well = f"all was well for {duration(lag.total_seconds())} after it"
        return blame(Proof.FITS if thrown else Proof.RECENT, well)
    if own_release and victim.provokes:
        return blame(Proof.FOLLOWS, "it has been refused for what it asks ever since")
    if misdirected(change, victim):
        return blame(Proof.FOLLOWS, "the trouble is with what it newly leads to")
    if elsewhere or not could_do(change, victim):
        return blame(*otherwise(victim))
    return blame(*in_time(change, victim, link))


def misdirected(change: Sign, victim: Standing) -> set[str]:
    """Those that the victim complains of, and has been sent to only since the Change."""
    lag = victim.onset - change.start if victim.onset and change.start else None
    timely = lag is not None and -victim.slack <= lag <= _AT_ONCE + victim.slack
    sent = timely and not _missed(change, victim)
    return victim.named.intersection(change.points_to) if sent else set()


def _missed(change: Sign, victim: Standing) -> bool:
    """Its unwell pods took their copy before the Change."""
    return victim.component in change.facts.get("stale_in", "").split()


def weigh_a_caller(change: Sign, caller: Standing, callee: Standing) -> Blame | None:
    """A caller that has sent much more, or less, since a Change, unprompted by its own load."""
    harmless = not change.facts.keys().isdisjoint({"address", "restores"})
    if change.start is None or Trait.INERT in change.traits or harmless:
        return None
    for load, moved, how in ((Trait.LOAD, Trait.ROSE, "more"), (Trait.STARVED, Trait.FELL, "less")):
        began = [s.start for s in (*callee.asides, *callee.signs) if load in s.traits and s.start]
        timely = any(-2 * callee.slack <= at - change.start <= _AT_ONCE for at in began)
        if timely and not caller.has(load):
            settings = any(not each.path.endswith(".image") for each in change.diff)
            if caller.has(moved) or (settings and callee.signs and load is Trait.LOAD):
                why = f"its own traffic is as it was, and it has called {how} since"
                return Blame(change, callee, Proof.FOLLOWS, why)
            if callee.signs or caller.steady:
                return Blame(
                    change,
                    callee,
                    Proof.FITS,
                    f"{called(callee.component)} has had {how} to do since",
                )
    grew = [s.start for s in (*caller.asides, *caller.signs) if Trait.ROSE in s.traits and s.start]
    full = [s.start for s in callee.signs if Trait.SATURATED in s.traits and s.start]
    since = change.start - 2 * callee.slack
    together = (any(since <= at <= change.start + _AT_ONCE for at in each) for each in (grew, full))
    if all(together) and not caller.has(Trait.LOAD):
        why = f"it has taken much more since, and {called(callee.component)} has been at its limit"
        return Blame(change, callee, Proof.FOLLOWS, why)
    return None


def weigh_a_neighbour(change: Sign, neighbour: Standing, victim: Standing) -> Blame | None:
    """Both call something that has been filling up since the neighbour's release."""
    released = change.start if change.traits == [Trait.RELEASE] else None
    if not (released and victim.onset and released < victim.onset) or victim.has(Trait.STARVED):
        return None
    leaks = _started_a_climb(released, neighbour) and not neighbour.has(Trait.LOAD)
    return Blame(change, victim, Proof.FOLLOWS, "the climb began with it") if leaks else None


def _provides(change: Sign, link: Link | None) -> bool:
    """To make something takes nothing away, unless it takes a share of another's requests."""
    used = link in (None, Link.REFERS_TO, Link.CALLS, Link.OWNS) or "address" in change.facts
    return used and change.facts.get("verb") == "created" and "joined" not in change.facts


def _found_at_fault(change: Sign, victim: Standing) -> Sign | None:
    """A Check of what it touched. That is of the new value, and so no restart would help."""
    touched = set(change.terms) - terms(name_of(victim.component))
    checks = (sign for sign in victim.signs if sign.reader is Reader.CHECK and not sign.text)
    return next((sign for sign in checks if touched.intersection(sign.terms)), None)


def _points_into(change: Sign, victim: Standing, lag: timedelta, elsewhere: bool) -> bool:
    restarted = victim.has(Trait.CRASH, Trait.PLATFORM)
    touched = set(change.terms) - terms(name_of(victim.component))
    for sign in (sign for sign in victim.signs if sign.reader is not Reader.CHECK or sign.text):
        refused = _PROBE_REFUSED.search(sign.text)
        if refused and lag <= _SOON and f"field:{refused[1].lower()}Probe" in touched:
            return True
        if sign.basis is not Basis.SYMPTOM and lag <= (_UNTIL_A_RESTART if restarted else _SOON):
            release = Trait.RELEASE in change.traits
            if change.component in sign.points_to and not release and not elsewhere:
                return not change.component.startswith("service/") or lag <= _SOON
            # Without a diff, all of an object's content counts as touched, and proves less.
            exact = bool(change.diff) or Trait.FLAG in change.traits
            shared = touched & terms(" ".join((sign.text, *sign.context)))
            if shared and (lag <= _LATELY or len(shared) > 1) and (exact or not elsewhere):
                return True
    return False


def _started_a_climb(at: datetime, victim: Standing) -> bool:
    """A leak begins long before it harms. Load and waiting work climb for others' reasons."""
    climbs = (s for s in (*victim.signs, *victim.asides) if Trait.CLIMB in s.traits)
    return not victim.has(Trait.STARVED) and any(
        sign.start and -2 * _AT_ONCE <= sign.start - at <= _SOON
        for sign in climbs
        if not {Trait.LOAD, Trait.BACKLOG} & set(sign.traits)
    )


def _left_an_old_address(change: Sign, victim: Standing, lag: timedelta) -> bool:
    """A Service that is made anew has a new address, which an older caller may not look up."""
    said, facts = victim.complaint, change.facts
    anew = victim.component in facts.get("older", "").split()
    if not (anew and said and lag <= _AT_ONCE and change.component in said.points_to):
        return False
    unreached = Trait.RELAYED in said.traits and _ADDRESS.search(said.text)
    return bool(unreached) and facts["address"] not in said.text


def _is_failing_version(change: Sign, victim: Standing) -> bool:
    versions = {sign.facts.get("failing_version", "?").lstrip("v") for sign in victim.signs}
    return (
        change.component == victim.component
        and change.facts.get("release", "").lstrip("v") in versions
    )


def _only_the_new_fails(change: Sign, victim: Standing, lag: timedelta) -> bool:
    """Any new pod fails where pods cannot be started, or a login no longer works."""
    if _is_failing_version(change, victim):
        return True
    anywhere = victim.has(Trait.PLATFORM) or victim.says(Trait.SURROUNDINGS)
    return victim.has(Trait.NEW_REVISION) and not anywhere and lag <= _UNTIL_A_RESTART
