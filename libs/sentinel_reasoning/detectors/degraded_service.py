"""Latency and errors: the Blast Radius, and which service the trouble starts in."""

from sentinel_contracts.base import name_of
from sentinel_contracts.causes import Cause
from sentinel_contracts.evidence import Basis, EvidenceKind
from sentinel_contracts.tools.observe import OperationSummary

from ..registry import detector, survey
from ..scene import Scene, ServiceScene
from ..signals.changes import trouble
from ..signals.degradation import Degradation, Degraded, degradation
from ..signals.metrics import LATENCIES
from ..signals.networks import shared_network
from ..signals.reach import alerted, follow, on_service, suspected, tempered
from ..signals.traces import traces
from ..signals.wording import label, listed, names, quantity

_SUSPECTS = 5
_CHARTED = 3
_LEAST_SCORE = 0.25
_ASIDE = 0.1


def _strength(origin: Degraded) -> float:
    """Below that of any finding that also says how the service fails."""
    return 0.08 + 0.45 * origin.score


def _slow_strength(slow: OperationSummary) -> float:
    return 0.2 + 0.22 * slow.count / (slow.count + 5)


@survey
async def rank_degraded_services(scene: Scene) -> None:
    view, spans = await scene.view(degradation), await scene.view(traces)
    shared = await scene.view(shared_network)
    if view.concerned is not None:
        scene.concerned = view.concerned | ({shared.component} if shared else set())
        if not shared:
            _set_aside(scene, view, view.concerned)
    origins = [origin for origin in view.origins() if origin.score >= _LEAST_SCORE][:_SUSPECTS]
    for origin in origins:
        weight = 0.5 if shared and origin.component in shared.slowed else 1.0
        reason = f"its {origin.describe()}, and no callee accounts for that"
        scene.suspect(origin.component, weight * _strength(origin), reason, Cause.SERVICE_DEGRADED)
    for component, slow in spans.slow_operations().items():
        reason = f"'{slow.operation}' got slower"
        scene.suspect(component, _slow_strength(slow), reason, Cause.SERVICE_DEGRADED)

    leading = [o.component for o in origins if o.score >= origins[0].score / 2]
    victims = view.victims(*leading)
    scene.affected.update(leading, victims)
    for victim in victims[:_SUSPECTS]:
        scene.suspect(victim, 0.15, f"its {view.services[victim].describe()}")
    named = sorted(alerted(scene))
    shown = [c for c in dict.fromkeys([*named, *leading]) if c in view.services][:_CHARTED]
    for component in shown:
        view.cite(scene, component)
    if shown:
        scene.impact = f"On {name_of(shown[0])}, {view.services[shown[0]].describe()}."
    for component in named[:_CHARTED]:
        if component not in view.services:
            _observe_steady(scene, view, component)


@detector
async def place_the_degradation(scene: ServiceScene) -> None:
    if not on_service(scene):
        return
    component, name = scene.component, name_of(scene.component)
    view = await scene.view(degradation)
    degraded = view.services.get(component)
    if degraded and degraded.victim_of:
        _follow_callees(scene, view, degraded)
        return
    troubled = await scene.view(trouble)
    slow = (await scene.view(traces)).slow_operations().get(component)
    strength = _strength(degraded) if degraded else _slow_strength(slow) if slow else 0
    if not troubled or not strength:
        return
    callees = [c for c in view.graph.callees[component] if view.metrics.of(c)]
    cleared = ", and none of the services it calls accounts for that" if callees else ""
    scene.propose(
        component,
        Cause.SERVICE_DEGRADED,
        f"The trouble starts in {name}: {troubled.description}{cleared}.",
        basis=Basis.SIGNAL,
        strength=tempered(scene, Cause.SERVICE_DEGRADED, strength),
        supporting=troubled.evidence,
        onset=troubled.onset,
        explains=troubled.victims,
        correction=f"Look inside {name}, and at whatever it uses that is not measured: the "
        "Evidence shows where the fault is, but not how it works.",
    )


def _set_aside(scene: Scene, view: Degradation, concerned: set[str]) -> None:
    """However loud, a fault that the alerted services do not depend on is another incident."""
    others = [o for o in view.origins() if o.component not in concerned and o.clarity >= _ASIDE]
    for other in sorted(others, key=lambda o: -o.clarity)[:_CHARTED]:
        name = name_of(other.component)
        scene.propose(
            other.component,
            Cause.SERVICE_DEGRADED,
            f"{name} is unwell too: its {other.describe()}.",
            basis=Basis.SIGNAL,
            strength=0,
            supporting=view.cite(scene, other.component),
            rejected_because=f"It cannot account for the alert: no known call leads from "
            f"{names(alerted(scene))} to {name}.",
        )


def _follow_callees(scene: ServiceScene, view: Degradation, degraded: Degraded) -> None:
    name = name_of(scene.component)
    evidence = view.cite(scene, scene.component)
    if suspected(scene, scene.component):
        return
    culprits = degraded.victim_of
    for culprit in culprits:
        follow(scene, culprit, 0.5, f"{name} calls it, and its trouble accounts for {name}'s")
    scene.propose(
        scene.component,
        Cause.SERVICE_DEGRADED,
        f"On {name}, {degraded.describe()}.",
        basis=Basis.SYMPTOM,
        strength=0.3,
        supporting=evidence,
        contradicting=[e for culprit in culprits[:2] for e in view.cite(scene, culprit)],
        onset=degraded.onset,
        rejected_because=f"It is a symptom: {name} calls {names(culprits)}, whose trouble is "
        "large enough to account for it.",
    )


def _observe_steady(scene: Scene, view: Degradation, component: str) -> None:
    shifts = view.metrics.of(component)
    latency = next((shifts[metric] for metric in LATENCIES if metric in shifts), None)
    steady = [shift for shift in (latency, shifts.get("error_ratio")) if shift]
    if not steady:
        return
    levels = listed(
        f"{label(s.series.metric)} is {quantity(s.series.metric, s.level)} "
        f"(usually {quantity(s.series.metric, s.usual)})"
        for s in steady
    )
    claim = f"{name_of(component)} shows no clear change: {levels}."
    scene.observe(
        component, EvidenceKind.METRIC, claim, view.metrics.source, series=steady[0].series
    )
