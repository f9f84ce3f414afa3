"""Workloads that are asked to run nothing, or not allowed to run more."""

import re

from sentinel_contracts.causes import Cause
from sentinel_contracts.evidence import Basis, EvidenceKind
from sentinel_contracts.signs import Link, Reader, Trait
from sentinel_runtime.workloads import is_custom

from ...estate import health
from ...estate.entities import time_of
from ...estate.matching import carries
from ..complaint.status import ailments
from .case import Case

# The order of the two counts changed in Kubernetes 1.32, and before 1.25 there was only one.
_SCALED_DOWN = re.compile(r"Scaled down replica set \S+ (?:from (\d+) )?to 0(?: from (\d+))?$")


def scaled_to_zero(case: Case) -> None:
    scene, component = case.scene, case.status.component
    if case.status.workload.spec.replicas != 0:
        return
    history = case.entity.events
    scaled = next((e for e in history if _SCALED_DOWN.search(e.message)), None)
    scaled = scaled or next((e for e in history if e.reason == "SuccessfulDelete"), None)
    when = health.last_seen(scaled) if scaled else None
    recent = when is not None and when >= scene.since - 4 * health.RECENT
    reached, probe = case.reachability()
    alerted = any(alert.service == case.entity.name for alert in scene.alerts)
    called = any(callee == component for _, callee in case.place.calls)
    called |= any(case.entity.component in sign.points_to for sign in scene.signs)

    summary = f"{case.name} is scaled to zero replicas, so nothing serves its requests."
    spec = case.note(EvidenceKind.SPEC, f"{case.name} is set to 0 replicas.")
    if reached or _replaced(case):
        because = "Other pods serve its Service."
    elif _may_idle(case):
        because = "Its autoscaler is well, and may leave it at zero while it has no work."
    elif not (recent or alerted or called or reached is False):
        because = "Nothing shows that it was running lately, or that anything calls it."
    else:
        because = None
    if because:
        case.rule_out(Cause.SCALED_TO_ZERO, summary, [spec, probe], because)
        return

    counts = _SCALED_DOWN.search(scaled.message) if scaled else None
    before = counts and (counts[1] or counts[2])
    claim = f"{case.name} was scaled down{f' from {before}' if before else ''} to 0."
    said = case.note(EvidenceKind.EVENT, claim, excerpt=scaled.message) if scaled else None
    case.conclude(
        Cause.SCALED_TO_ZERO,
        summary,
        [spec, said, probe],
        f"Scale {case.name} back up{f' to {before}' if before else ''}, and find what scaled it.",
        basis=Basis.MECHANISM if recent or alerted or reached is False else Basis.SIGNAL,
        strength=0.93 if recent or alerted else 0.7 if reached is False else 0.45,
        onset=when,
        fields=["replicas"],
        facts={"previous_replicas": before} if before else {},
    )


def _may_idle(case: Case) -> bool:
    """Kubernetes' own autoscaler keeps one pod unless told otherwise. Others keep none."""
    estate, own = case.place.estate, case.entity.component
    above = (b for (a, b), link in estate.links.items() if a == own and link is Link.GOVERNED_BY)
    for raw in (raw for c in above if c in estate.entities for raw in estate.entities[c].objects):
        spec = raw.get("spec") or {}
        least = [value for key, value in spec.items() if key.startswith("minReplica")]
        idles = least == [0] or (not least and is_custom(raw))
        if "scaleTargetRef" in spec and idles and not ailments(raw):
            return True
    return False


def _replaced(case: Case) -> bool:
    """As the idle half of a blue-green pair is."""
    labels = case.status.workload.spec.template.metadata.labels
    return any(
        subset.addresses
        for route in case.place.routes
        if route.endpoints and route.service.spec.selector
        if route.component == case.status.component or carries(labels, route.service.spec.selector)
        for subset in route.endpoints.subsets
    )


def autoscaler_at_its_bound(case: Case) -> None:
    for raw in case.autoscalers:
        conditions = raw.get("status", {}).get("conditions", [])
        limited = next((c for c in conditions if c.get("reason") == "TooManyReplicas"), None)
        if limited and limited.get("status") == "True":
            most, name = raw["spec"].get("maxReplicas"), raw["metadata"]["name"]
            words = f"The autoscaler (HPA) {name} wants more than its maximum of {most} replicas"
            case.scene.sign(
                case.entity.component,
                Reader.CHECK,
                words,
                [case.note(EvidenceKind.STATE, f"{words}.")],
                weight=0.6,
                start=time_of(limited.get("lastTransitionTime")),
                traits=[Trait.SATURATED],
                correction=f"Raise maxReplicas of the autoscaler {name}.",
            )
