"""Workloads that are asked to run nothing."""

import re

from sentinel_contracts.causes import Cause
from sentinel_contracts.evidence import Basis, EvidenceKind
from sentinel_contracts.tools import infra

from ...kube import health, reads
from ...kube.case import Case, workload_detector
from ...kube.rules import carries
from ...registry import survey
from ...scene import Scene

# The order of the two counts changed in Kubernetes 1.32, and before 1.25 there was only one.
_SCALED_DOWN = re.compile(r"Scaled down replica set \S+ (?:from (\d+) )?to 0(?: from (\d+))?$")


@survey
async def idle_workloads(scene: Scene) -> None:
    result = await reads.workloads(scene)
    for status in result.output.workloads if result.output else []:
        if status.workload.spec.replicas == 0:
            scene.suspect(status.component, 1.15, "it is scaled to zero")


@workload_detector
async def scaled_to_zero(case: Case) -> None:
    scene, component = case.scene, case.status.component
    if case.status.workload.spec.replicas != 0:
        return
    query = infra.EventsQuery(components=[component], namespace=scene.namespace)
    events = await scene.read(infra.LIST_EVENTS, query)
    history = [item.event for item in (events.output.events if events.output else [])]
    scaled = next((e for e in history if _SCALED_DOWN.search(e.message)), None)
    scaled = scaled or next((e for e in history if e.reason == "SuccessfulDelete"), None)
    when = health.last_seen(scaled) if scaled else None
    recent = when is not None and when >= scene.since - 4 * health.RECENT
    reached, probe = await case.reachability()
    alerted = any(alert.service == case.name for alert in scene.alerts)
    called = any(callee == component for _, callee in scene.calls)

    summary = f"{case.name} is scaled to zero replicas, so nothing serves its requests."
    spec = case.note(EvidenceKind.SPEC, f"{case.name} is set to 0 replicas.")
    if reached or await _replaced(case):
        because = "Other pods serve its Service."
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
    said = case.note(EvidenceKind.EVENT, claim, events, excerpt=scaled.message) if scaled else None
    case.conclude(
        Cause.SCALED_TO_ZERO,
        summary,
        [spec, said, probe],
        f"Scale {case.name} back up{f' to {before}' if before else ''}, and find what scaled it.",
        basis=Basis.MECHANISM if recent or alerted or reached is False else Basis.SIGNAL,
        strength=0.93 if recent or alerted else 0.7 if reached is False else 0.45,
        onset=when,
        facts={"previous_replicas": before} if before else {},
    )


async def _replaced(case: Case) -> bool:
    """As the idle half of a blue-green pair is."""
    result = await reads.routing(case.scene)
    labels = case.status.workload.spec.template.metadata.labels
    return any(
        subset.addresses
        for route in (result.output.services if result.output else [])
        if route.endpoints and route.service.spec.selector
        if route.component == case.status.component or carries(labels, route.service.spec.selector)
        for subset in route.endpoints.subsets
    )
