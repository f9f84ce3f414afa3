"""Gives an origin its label, its advice, and the facts that runbooks act on."""

from collections.abc import Sequence
from dataclasses import dataclass

from sentinel_contracts.alerts import Alert
from sentinel_contracts.base import kind_of, name_of
from sentinel_contracts.causes import Cause
from sentinel_contracts.evidence import Basis
from sentinel_contracts.rule import Rule
from sentinel_contracts.signs import Reader, Sign, Trait

from ..ranking.origin import Origin
from ..ranking.proof import Proof
from ..wording import called
from .matching import matches, matches_alerts

_FOR_READERS_ONLY = {
    "quoted",
    "added_seconds",
    "began_unseen",
    "stale_in",
    "read_in",
    "address",
    "older",
    "source_known",
    "callers",
    "joined",
    "left",
    "restores",
    "superseded",
    "follows_new_code",
}
_NO_CORDON = (Cause.SCHEDULER_DOWN, Cause.CPU_SATURATION)


@dataclass(frozen=True)
class Label:
    cause: str
    advice: str
    correction: str
    facts: dict[str, str]
    preferred: bool = False


def label_of(origin: Origin, kind: str, alerts: Sequence[Alert], rules: Sequence[Rule]) -> Label:
    """The first rule that matches, else the reader's own label."""
    checked = _checked(origin)
    cause, advice = _own(origin, checked)
    facts = _facts(origin, checked, cause, kind)
    labelling = [r for r in rules if r.label and matches(r, origin, kind, cause, alerts)]
    # A rule may ask for the cause that another gives, and one with no label leaves that in place.
    named = labelling[0].label or cause if labelling else cause
    fits = (r for r in rules if any(matches(r, origin, kind, c, alerts) for c in {cause, named}))
    correction = checked.correction if checked and checked.correction else advice
    if (rule := next(fits, None)) is None:
        return Label(cause, advice, correction, facts)
    facts |= {"rule": rule.name} | ({"runbook": rule.runbook} if rule.runbook else {})
    advice = rule.advice or advice
    return Label(rule.label or named, advice, rule.advice or correction, facts, rule.prefer)


def rule_for_alerts(alerts: Sequence[Alert], rules: Sequence[Rule]) -> Rule | None:
    """One that needs no origin, so that its advice is given when none is found."""
    plain = (r for r in rules if r.advice and r.match.model_fields_set <= {"alert", "labels"})
    return next((rule for rule in plain if matches_alerts(rule, alerts)), None)


def _checked(origin: Origin) -> Sign | None:
    signs = origin.standing.signs
    least = min(0.55, signs[0].weight) if signs else 0
    return next(
        (s for s in signs if s.label and s.basis is not Basis.SYMPTOM and s.weight >= least), None
    )


def _own(origin: Origin, checked: Sign | None) -> tuple[str, str]:
    standing, blame, name = origin.standing, origin.blame, called(origin.component)
    if blame and blame.stale:
        return Cause.STALE_CONFIGURATION, f"Restart {name}, so that its pods read the new value."
    followed = blame if blame and blame.proof >= Proof.FOLLOWS else None
    if checked and checked.label and not (followed and Trait.FAILING in checked.traits):
        return checked.label, checked.correction or f"Correct {name}."
    if blame and (followed or not standing.signs):
        if Trait.FLAG in blame.change.traits:
            flag = blame.change.facts["flag"]
            return (
                Cause.BAD_FEATURE_FLAG,
                f"Switch {flag} back until the code behind it is corrected.",
            )
        if Trait.RELEASE in blame.change.traits:
            release = blame.change.facts.get("release") or "this one"
            return (
                Cause.BAD_RELEASE,
                f"Return {name} to its previous release until {release} is corrected.",
            )
        return (
            Cause.BAD_CHANGE,
            f"Undo the change to {name}, at its source if it is managed from Git.",
        )
    if kind_of(origin.component) == "external":
        return (
            Cause.DEPENDENCY_FAILING,
            f"Check the status of {name} with whoever runs it. Nothing in the cluster can mend it.",
        )
    if standing.has(Trait.SATURATED):
        return (
            Cause.SATURATION,
            f"Give {name} more of what it has run out of, or find what uses it up.",
        )
    stated = [
        s for s in standing.signs if s.reader is Reader.COMPLAINT and s.basis is not Basis.SYMPTOM
    ]
    if (
        standing.signs[0] in stated
        or standing.signs[0] is standing.complaint
        or (
            standing.complaint
            and standing.complaint.weight > 0.8 * standing.signs[0].weight
            and not standing.says(Trait.RELAYED)
        )
    ):
        return (
            Cause.REPORTED_FAILURE,
            f"Act on what {name} reports.",
        )
    return (
        Cause.SERVICE_DEGRADED,
        f"Look inside {name}, and at whatever it uses that is not measured.",
    )


def _facts(origin: Origin, checked: Sign | None, cause: str, kind: str) -> dict[str, str]:
    standing, blame = origin.standing, origin.blame
    facts = dict(checked.facts) if checked else {}
    if blame and blame.proof >= Proof.FOLLOWS:
        if blame.stale:
            facts["holds_stale_copy"] = "true"
        else:
            facts |= blame.change.facts
            facts |= {"changed_by_release": "true"} if Trait.RELEASE in blame.change.traits else {}
    elif standing.has(Trait.SATURATED) and standing.has(Trait.LOAD) and kind in ("Deployment", ""):
        facts["demand_rose"] = "true"
    if kind_of(origin.component) == "node" and origin.sick_alone and cause not in _NO_CORDON:
        facts |= {"sick_node": "true", "node": name_of(origin.component)}
    return {key: value for key, value in facts.items() if key not in _FOR_READERS_ONLY}
