"""Whether a rule matches."""

from collections.abc import Sequence
from fnmatch import fnmatchcase

from sentinel_contracts.alerts import Alert
from sentinel_contracts.base import kind_of, name_of
from sentinel_contracts.rule import Rule

from ..patterns import compiled
from ..ranking.origin import Origin


def matches(rule: Rule, origin: Origin, kind: str, cause: str, alerts: Sequence[Alert]) -> bool:
    match, standing = rule.match, origin.standing
    if match.causes and cause not in match.causes:
        return False
    signs = [
        *standing.signs,
        *(origin.blame.victim.signs if origin.blame and not standing.signs else []),
    ]
    lead = (t for sign in signs if sign.weight >= signs[0].weight / 2 for t in sign.traits)
    if match.traits and not set(lead).issuperset(match.traits):
        return False
    texts = [text for sign in signs for text in (sign.text, *sign.context, sign.words) if text]
    kinds = {kind.lower(), kind_of(origin.component)}
    return (
        matches_alerts(rule, alerts)
        and (not match.kind or match.kind.lower() in kinds)
        and (not match.name or _like(name_of(origin.component), match.name))
        and all(
            any(compiled(pattern).search(text) for text in texts) for pattern in match.complaint
        )
    )


def matches_alerts(rule: Rule, alerts: Sequence[Alert]) -> bool:
    name, labels = rule.match.alert, rule.match.labels.items()
    return not (name or labels) or any(
        _like(alert.name, name or "*")
        and all(key in alert.labels and _like(alert.labels[key], value) for key, value in labels)
        for alert in alerts
    )


def _like(text: str, pattern: str) -> bool:
    return fnmatchcase(text.lower(), pattern.lower())
