"""What an edit of each built-in kind, or of logging, can do to a workload, and what it cannot."""

import re
from collections.abc import Callable

from sentinel_contracts.signs import Sign, Trait

from ..estate.matching import amount
from ..vocabulary import EXHAUSTED, is_barred
from .standing import Standing


def _cut_off(victim: Standing) -> bool:
    return not victim.complaint or victim.says(Trait.RELAYED, Trait.PLATFORM)


def _forbidden(victim: Standing) -> bool:
    return not victim.complaint or any(is_barred(sign.text) for sign in victim.signs)


def _badly_admitted(victim: Standing) -> bool:
    starved = victim.has(Trait.SATURATED) and not victim.has(Trait.LOAD)
    return starved or victim.has(Trait.PLATFORM, Trait.CRASH)


def _badly_scaled(victim: Standing) -> bool:
    return not victim.complaint or victim.has(Trait.SATURATED) or victim.says(Trait.SURROUNDINGS)


def _burdened(victim: Standing) -> bool:
    """Logging can stop a program from starting, slow it, or fill what it writes to."""
    strained = victim.has(Trait.CRASH, Trait.SLOW, Trait.SATURATED, Trait.PLATFORM)
    said = victim.complaint
    return strained or not said or bool(EXHAUSTED.search(said.text))


_OF_LOGGING = re.compile(r"(?i)(?<![a-z])log(?:ging)?[_.-]?(?:level|format)\b")
_OF_RESOURCES = re.compile(r"\.resources\.(?:limits|requests)\.")
_HARMS: dict[str, Callable[[Standing], bool]] = {
    "NetworkPolicy": _cut_off,
    "HorizontalPodAutoscaler": _badly_scaled,
    **dict.fromkeys(("Role", "RoleBinding", "ClusterRole", "ClusterRoleBinding"), _forbidden),
    **dict.fromkeys(("LimitRange", "ResourceQuota"), _badly_admitted),
}


def could_do(change: Sign, victim: Standing) -> bool:
    """Of any other kind nothing is known, so it could do anything."""
    if change.diff and all(_OF_LOGGING.search(each.path) for each in change.diff):
        return _burdened(victim)
    if change.facts.get("kind") == "HorizontalPodAutoscaler" and change.facts["verb"] == "deleted":
        # Its workload keeps the replicas that it has, which were enough until demand rose.
        return victim.has(Trait.LOAD) and _badly_scaled(victim)
    harm = _HARMS.get(change.facts.get("kind", ""))
    return harm is None or harm(victim)


def refuses_pods(change: Sign, victim: Standing) -> bool:
    admits = _HARMS.get(change.facts.get("kind", "")) is _badly_admitted
    return admits and victim.says(Trait.PLATFORM) and "forbidden" in victim.terms


def only_gives_room(change: Sign) -> bool:
    """It raises what containers may use. That can only crowd a node, or not fit on one."""
    return bool(change.diff) and all(
        _OF_RESOURCES.search(each.path) and 0 < amount(each.before) < amount(each.after)
        for each in change.diff
    )
