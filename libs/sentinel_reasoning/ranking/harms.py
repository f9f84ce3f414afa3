"""What an edit of each built-in kind can do to a workload, and so what it cannot have done."""

from collections.abc import Callable

from sentinel_contracts.signs import Sign, Trait

from ..vocabulary import is_barred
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


_HARMS: dict[str, Callable[[Standing], bool]] = {
    "NetworkPolicy": _cut_off,
    "HorizontalPodAutoscaler": _badly_scaled,
    **dict.fromkeys(("Role", "RoleBinding", "ClusterRole", "ClusterRoleBinding"), _forbidden),
    **dict.fromkeys(("LimitRange", "ResourceQuota"), _badly_admitted),
}


def could_do(change: Sign, victim: Standing) -> bool:
    """Of any other kind nothing is known, so it could do anything."""
    harm = _HARMS.get(change.facts.get("kind", ""))
    return harm is None or harm(victim)


def refuses_pods(change: Sign, victim: Standing) -> bool:
    admits = _HARMS.get(change.facts.get("kind", "")) is _badly_admitted
    return admits and victim.says(Trait.PLATFORM) and "forbidden" in victim.terms
