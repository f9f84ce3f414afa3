"""Trouble that shows only in what others say of an entity, or in what moved with theirs."""

from collections import defaultdict
from datetime import timedelta

from sentinel_contracts.base import kind_of
from sentinel_contracts.evidence import Basis
from sentinel_contracts.jobs import TriageSummary
from sentinel_contracts.signs import Link, Sign, Trait

from ..vocabulary import EXHAUSTED, is_an_answer, is_particular, is_the_callers_fault
from ..wording import called, names
from .standing import LONG_BEFORE, Standing

_TOGETHER = timedelta(minutes=4)
_UNWELL = 0.3
_CORROBORATED = 0.55


def hear(found: dict[str, Standing], summary: TriageSummary) -> None:
    following: dict[tuple[str, Link], list[str]] = defaultdict(list)
    for source, link, target in summary.links:
        following[source, link].append(target)
    for component in summary.alerted or []:
        _take_the_alerts_word(found.setdefault(component, Standing(component)))
    heard: dict[str, list[Sign]] = defaultdict(list)
    for victim in [each for each in found.values() if each.signs]:
        callees, said = following[victim.component, Link.CALLS], victim.complaint
        if said and not said.points_to and len(callees) == 1 and _refused(said):
            said = victim.blames(said, callees[0])
        # A node's daemon names the workloads that it fails, and calls none of them.
        daemon = summary.identities.get(victim.component, {}).get("kind") == "DaemonSet"
        for target in said.points_to if said and Trait.PLATFORM not in said.traits else ():
            assert said
            if not daemon or target in callees or kind_of(target) != "service":
                heard[target].append(said)
        if victim.has(Trait.SATURATED, Trait.FAILING, Trait.SLOW) or not victim.signs[0].text:
            for target in following[victim.component, Link.GOVERNED_BY]:
                _promote(found.get(target), Trait.PAUSED)
        if said and not said.points_to and Trait.RELAYED in said.traits:
            for target in callees:
                if target in found and not found[target].has(Trait.LOAD):
                    _moved_with(found[target], [said])
        for target in {target for sign in victim.signs for target in sign.points_to}:
            _promote(found.get(target), Trait.PAUSED)
    for target, signs in sorted(heard.items()):
        standing = found.get(target) or Standing(target)
        unchanged = all(_asks_as_before(found, following, sign) for sign in signs)
        if _moved_with(standing, signs) or _accused(standing, signs, summary, unchanged):
            found[target] = standing
    for standing in found.values():
        standing.forget()


def _asks_as_before(
    found: dict[str, Standing], following: dict[tuple[str, Link], list[str]], said: Sign
) -> bool:
    """It is measured to have been well, and neither it nor what it reads has changed of late."""
    near = (said.component, *following[said.component, Link.REFERS_TO])
    changes = (change for one in near if one in found for change in found[one].changes)
    old = all(c.start and said.start and said.start - c.start > LONG_BEFORE for c in changes)
    return old and found[said.component].has(Trait.FAILING)


def _refused(said: Sign) -> bool:
    return (
        (is_an_answer(said.text) or (bool(said.points_to) and bool(EXHAUSTED.search(said.text))))
        and is_particular(said.text)
        and Trait.CREDENTIALS not in said.traits
    )


def _take_the_alerts_word(standing: Standing) -> None:
    """A reference that leads nowhere, or a pause, matters once its object alerts."""
    if not standing.signs and kind_of(standing.component) != "service":
        standing.signs = [sign for sign in standing.asides if "absent" in sign.facts]
        _promote(standing, Trait.PAUSED)


def _promote(standing: Standing | None, trait: Trait) -> None:
    if standing and not standing.signs:
        standing.signs = [sign for sign in standing.asides if trait in sign.traits]


def _moved_with(standing: Standing, said: list[Sign]) -> bool:
    """A slight Sign counts in full if it began as others began to complain of its entity."""
    if standing.signs and standing.signs[0].weight >= _CORROBORATED:
        return False
    # A service that cannot be reached loses its traffic, whoever is at fault.
    unreached = all(Trait.RELAYED in sign.traits for sign in said)
    asides = (s for s in standing.asides if not (unreached and Trait.FELL in s.traits))
    timely = [
        sign.model_copy(update={"weight": _CORROBORATED + sign.weight / 10, "basis": Basis.SIGNAL})
        for sign in (*standing.signs, *asides)
        if not {Trait.STARVED, Trait.RELAYED, Trait.PASSED} & set(sign.traits)
        and not sign.points_to
        if any(
            sign.start and each.start and abs(sign.start - each.start) <= _TOGETHER for each in said
        )
    ]
    standing.signs = [*timely, *standing.signs]
    return bool(timely)


def _accused(
    standing: Standing, signs: list[Sign], summary: TriageSummary, unchanged: bool
) -> bool:
    """What cannot be seen, or fails several callers alike, is judged by what is said of it."""
    target, first = standing.component, max(signs, key=lambda sign: sign.weight)
    kind, callers = kind_of(target), names(sign.component for sign in signs)
    theirs = not is_the_callers_fault(first.text)
    if kind == "external":
        # A caller that asks as it always did, and is now refused, has been given a new answer.
        guilty = theirs or (unchanged and Trait.CREDENTIALS not in first.traits)
    elif kind == "service":
        several = len(signs) > 1 and (not standing.steady or Trait.RELAYED not in first.traits)
        guilty = theirs and (several or _refused(first))
    else:
        # A controller says what is wrong with the objects that it serves.
        guilty = target in (summary.alerted or [])
    if not guilty or (standing.signs and standing.signs[0].weight >= _UNWELL):
        return False
    calls = kind in ("service", "external")
    update = {
        "component": target,
        "words": f"Calls from {callers} to {called(target)} fail. {first.words}"
        if calls
        else first.words,
        "weight": min(first.weight, 0.6) + 0.1 * min(len(signs) - 1, 2),
        "basis": Basis.SIGNAL,
        "evidence": [id for sign in signs for id in sign.evidence],
        "points_to": [],
        "facts": {"callers": str(len(signs))},
    }
    standing.signs, standing.hearsay = [first.model_copy(update=update)], True
    return True
