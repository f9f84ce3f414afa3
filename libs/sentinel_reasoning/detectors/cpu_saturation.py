"""A service or a node that has run out of CPU."""

from sentinel_contracts.base import kind_of, name_of
from sentinel_contracts.causes import Cause
from sentinel_contracts.evidence import Basis, EvidenceKind

from ..registry import detector, survey
from ..scene import Scene, ServiceScene
from ..signals.changes import release_closeness, trouble
from ..signals.complaints import complaints
from ..signals.cpu import saturations
from ..signals.degradation import degradation
from ..signals.reach import tempered
from ..signals.wording import label, listed, quantity


@survey
async def find_saturated(scene: Scene) -> None:
    found = await scene.view(saturations)
    # One service at its limit can fill its node. A full node starves its services instead.
    hog = any(kind_of(c) == "service" and each.strength > 0.9 for c, each in found.items())
    for component, saturation in found.items():
        weight = 0.6 if hog and kind_of(component) == "node" else 1.0
        reason = f"its {saturation.shifts[0].describe()}"
        scene.suspect(component, weight * saturation.strength, reason, Cause.CPU_SATURATION)
        if saturation.strength > 0.5:
            scene.affected.add(component)


@detector
async def cpu_saturation(scene: ServiceScene) -> None:
    component, name = scene.component, name_of(scene.component)
    if kind_of(component) == "namespace":
        return
    view, troubled = await scene.view(degradation), await scene.view(trouble)
    saturation = (await scene.view(saturations)).get(component)
    if saturation is None:
        if troubled:
            await _rule_out(scene)
        return
    evidence = [view.metrics.cite(scene, shift, name) for shift in saturation.shifts]
    evidence += await scene.view(complaints)
    why = "as its traffic grew" if saturation.from_load else "with no matching rise in traffic"
    if "request_rate" not in view.metrics.of(component):
        why = "and stayed there"
    state = "has run" if saturation.strength > 0.9 else "is running"
    released = not saturation.from_load and await scene.view(release_closeness) > 0
    correction = f"Find what is using the CPU on {name} and stop it, or give {name} more CPU."
    if saturation.from_load:
        correction = f"Give {name} more replicas or more CPU, to match its traffic."
    scene.propose(
        component,
        Cause.CPU_SATURATION,
        f"{name} {state} out of CPU: {listed(s.describe() for s in saturation.shifts)} {why}.",
        basis=Basis.SIGNAL,
        strength=tempered(scene, Cause.CPU_SATURATION, saturation.strength),
        supporting=[*evidence, *(troubled.evidence if troubled else [])],
        onset=saturation.shifts[0].onset,
        explains=view.victims(component),
        facts={"changed_by_release": "true"} if released else {},
        correction=correction,
    )


async def _rule_out(scene: ServiceScene) -> None:
    measured = (await scene.view(degradation)).metrics
    shifts = measured.of(scene.component)
    cpu = shifts.get("cpu_ratio") or shifts.get("cpu_cores")
    if cpu is None:
        return
    levels = listed(
        f"{label(s.series.metric)} is {quantity(s.series.metric, s.level)} "
        f"(usually {quantity(s.series.metric, s.usual)})"
        for s in (cpu, shifts.get("memory_ratio"))
        if s
    )
    name = name_of(scene.component)
    evidence = scene.observe(
        scene.component,
        EvidenceKind.METRIC,
        f"On {name}, {levels}.",
        measured.source,
        series=cpu.series,
    )
    scene.propose(
        scene.component,
        Cause.CPU_SATURATION,
        f"{name} has run out of CPU.",
        basis=Basis.SIGNAL,
        strength=0,
        supporting=[],
        contradicting=[evidence],
        rejected_because=f"Its CPU did not rise to its limit: {levels}.",
    )
