"""Node daemons that have stopped."""

import asyncio
import re
from collections import Counter
from dataclasses import dataclass
from datetime import datetime, timedelta

from sentinel_contracts.base import kind_of, name_of
from sentinel_contracts.causes import Cause
from sentinel_contracts.evidence import Basis, Evidence, EvidenceKind
from sentinel_contracts.tools import infra, observe
from sentinel_contracts.tools import kubernetes as k8s
from sentinel_contracts.tools.contract import ToolResult

from ...kube import health, reads
from ...kube.case import incidental
from ...kube.rules import listed
from ...registry import detector, survey
from ...scene import Scene, ServiceScene

_UNIT = "unit_active:"
_RUNTIMES = ("containerd", "crio", "cri-o", "docker", "cri-docker")
_RUNTIME_DOWN = re.compile(r"container runtime (?:is down|status check)|PLEG is not healthy")
_SCHEDULING_TAKES = timedelta(seconds=30)
_FEWEST_PROBED = 3


@dataclass(frozen=True)
class _Units:
    """The latest state of each systemd unit, by node and unit name."""

    active: dict[tuple[str, str], bool]
    source: ToolResult[observe.SeriesList]

    def stopped(self, scene: Scene, node: str, *units: str) -> Evidence | None:
        """One of `units` is down, and none of them runs in its place."""
        states = {unit: self.active[node, unit] for unit in units if (node, unit) in self.active}
        if not states or any(states.values()):
            return None
        claim = f"The unit {next(iter(states))} is not active on {name_of(node)}."
        return scene.observe(node, EvidenceKind.METRIC, claim, self.source)


@survey
async def unwell_nodes(scene: Scene) -> None:
    nodes, units, probes = await asyncio.gather(
        reads.nodes(scene), scene.view(_units), reads.probes(scene)
    )
    for node in nodes.output.nodes if nodes.output else []:
        if ready := health.not_ready(node):
            component = f"node/{node.metadata.name}"
            scene.affected.add(component)
            old = incidental(scene, {component}, ready.last_transition_time)
            scene.suspect(component, 1.1 if old else 2, "it is not ready")
    for (component, unit), active in units.active.items():
        if not active and (unit.startswith("kube") or unit in _RUNTIMES):
            scene.suspect(component, 1.9 if unit.startswith("kube") else 1.3, f"{unit} is down")
    for component in _cut_off(probes):
        scene.suspect(component, 1.9, "Services cannot be reached from it")
    if nodes.output and await _unjudged(scene):
        for node in [n for n in nodes.output.nodes if health.is_control_plane(n)][:1]:
            scene.suspect(f"node/{node.metadata.name}", 1.4, "pods wait for the scheduler")


@detector
async def kubelet_or_runtime(scene: ServiceScene) -> None:
    if kind_of(scene.component) != "node":
        return
    component, name = scene.component, name_of(scene.component)
    nodes, units, workloads = await asyncio.gather(
        reads.nodes(scene), scene.view(_units), reads.workloads(scene)
    )
    known = nodes.output.nodes if nodes.output else []
    node = next((node for node in known if node.metadata.name == name), None)
    ready = health.not_ready(node) if node else None
    version = str(node.status.node_info.get("containerRuntimeVersion", "")) if node else ""
    in_use = [unit for unit in _RUNTIMES if unit.replace("-", "") in version.replace("-", "")]
    runtime = units.stopped(scene, component, *(in_use or _RUNTIMES))
    kubelet = units.stopped(scene, component, "kubelet")
    # The kubelet cannot run without the runtime, so when both are down the runtime is the cause.
    if runtime or (ready and _RUNTIME_DOWN.search(ready.message or "")):
        cause, daemon, unit = Cause.CONTAINER_RUNTIME_DOWN, "container runtime", runtime
    elif kubelet or (ready and ready.status == "Unknown"):
        cause, daemon, unit = Cause.KUBELET_DOWN, "kubelet", kubelet
    elif ready:
        cause, daemon, unit = Cause.SERVICE_DEGRADED, "kubelet", None
    else:
        return

    evidence = [unit]
    if ready:
        claim = f"{name} is not ready: {ready.message or ready.reason or 'no reason is given'}"
        claim = claim.rstrip(".") + "."
        evidence.append(scene.observe(component, EvidenceKind.STATE, claim, nodes))
    stranded = [
        status.component
        for status in (workloads.output.workloads if workloads.output else [])
        if any(pod.spec.node_name == name and not health.is_ready(pod) for pod in status.pods)
    ]
    if stranded:
        claim = f"Pods of {listed(map(name_of, stranded))} on {name} are not ready."
        evidence.append(scene.observe(component, EvidenceKind.STATE, claim, workloads))
    named = cause is not Cause.SERVICE_DEGRADED
    # A node that has gone silent may have lost its network, and not its kubelet.
    doubted = cause is Cause.KUBELET_DOWN and units.active.get((component, "kubelet"), False)
    _propose(
        scene,
        cause,
        (f"The {daemon} on {name} is down" if named else f"{name} is not ready")
        + (f", so pods of {listed(map(name_of, stranded))} are not ready." if stranded else "."),
        evidence,
        f"Restart the {daemon} on {name}, and read its journal to learn why it stopped.",
        proven=named and not doubted and bool(ready or stranded),
        victims=stranded,
        onset=ready.last_transition_time if ready else None,
    )


@detector
async def kube_proxy(scene: ServiceScene) -> None:
    if kind_of(scene.component) != "node":
        return
    component, name = scene.component, name_of(scene.component)
    units, probes, nodes = await asyncio.gather(
        scene.view(_units), reads.probes(scene), reads.nodes(scene)
    )
    unit = units.stopped(scene, component, "kube-proxy")
    lost = _cut_off(probes).get(component, [])
    known = nodes.output.nodes if nodes.output else []
    down = any(node.metadata.name == name and health.not_ready(node) for node in known)
    if down or not (unit or lost) or units.active.get((component, "kube-proxy")):
        return
    evidence = [unit]
    if lost:
        claim = f"Probes of {listed(map(name_of, lost))} fail from {name}, and succeed elsewhere."
        evidence.append(scene.observe(component, EvidenceKind.PROBE, claim, probes))
    _propose(
        scene,
        Cause.KUBE_PROXY_DOWN,
        f"kube-proxy on {name} is down, so pods there cannot rely on reaching Services.",
        evidence,
        f"Restart kube-proxy on {name}, and read its log to learn why it stopped.",
        proven=bool(unit),
        victims=lost,
    )


@detector
async def scheduler(scene: ServiceScene) -> None:
    if kind_of(scene.component) != "node":
        return
    component, name = scene.component, name_of(scene.component)
    units, nodes = await asyncio.gather(scene.view(_units), reads.nodes(scene))
    # One running scheduler is enough, wherever it is.
    if any(active for (_, unit), active in units.active.items() if unit == "kube-scheduler"):
        return
    unit = units.stopped(scene, component, "kube-scheduler")
    known = nodes.output.nodes if nodes.output else []
    hosts_it = any(n.metadata.name == name and health.is_control_plane(n) for n in known)
    waiting = await _unjudged(scene)
    if not unit and not (hosts_it and waiting):
        return
    evidence, workloads = [unit], await reads.workloads(scene)
    if waiting:
        claim = f"Pods of {listed(map(name_of, waiting))} are Pending, and the scheduler has "
        claim += "neither placed nor refused them."
        evidence.append(scene.observe(component, EvidenceKind.STATE, claim, workloads))
    _propose(
        scene,
        Cause.SCHEDULER_DOWN,
        f"The scheduler on {name} is down, so no new pod is given a node.",
        evidence,
        f"Restart kube-scheduler on {name}, and read its log to learn why it stopped.",
        proven=bool(unit and waiting),
        victims=waiting,
    )


async def _units(scene: Scene) -> _Units:
    query = observe.MetricsQuery(
        components=[scene.component] if isinstance(scene, ServiceScene) else [],
        metrics=[f"{_UNIT}*"],
        start=scene.now - health.RECENT,
        end=scene.now,
        max_points=10,
    )
    if isinstance(scene, ServiceScene) and (nodes := (await reads.nodes(scene)).output):
        peers = [f"node/{n.metadata.name}" for n in nodes.nodes if health.is_control_plane(n)]
        query = query.model_copy(update={"components": sorted({scene.component, *peers})})
    result = await scene.read(observe.QUERY_METRICS, query)
    active = {
        (s.component, s.metric.removeprefix(_UNIT).removesuffix(".service")): s.values[-1] > 0
        for s in (result.output.series if result.output else [])
        if s.values
    }
    return _Units(active, result)


def _cut_off(result: ToolResult[observe.ProbeList]) -> dict[str, list[str]]:
    """Nodes from which most Services fail that do answer from another node."""
    probes = [probe for probe in (result.output.probes if result.output else []) if probe.origin]
    answering = {probe.component for probe in probes if probe.success}
    tried = Counter(probe.origin for probe in probes if probe.component in answering)
    lost: dict[str, list[str]] = {}
    for probe in probes:
        if probe.origin and not probe.success and probe.component in answering:
            lost.setdefault(probe.origin, []).append(probe.component)
    return {
        node: services
        for node, services in lost.items()
        if len(services) >= max(_FEWEST_PROBED, tried[node] / 2)
    }


async def _unjudged(scene: Scene) -> list[str]:
    """The scheduler gives every pod a PodScheduled condition, even when it refuses it."""
    result: ToolResult[infra.WorkloadList] = await reads.workloads(scene)

    def ignored(pod: k8s.Pod) -> bool:
        made = pod.metadata.creation_timestamp
        return (
            health.is_unplaced(pod)
            and not health.condition(pod.status.conditions, "PodScheduled")
            and pod.spec.scheduler_name in (None, "default-scheduler")
            and (made is None or scene.now - made >= _SCHEDULING_TAKES)
        )

    workloads = result.output.workloads if result.output else []
    return [s.component for s in workloads if any(map(ignored, health.live_pods(s)))]


def _propose(
    scene: ServiceScene,
    cause: Cause,
    summary: str,
    evidence: list[Evidence | None],
    correction: str,
    *,
    proven: bool,
    victims: list[str],
    onset: datetime | None = None,
) -> None:
    basis, strength = (Basis.MECHANISM, 0.98) if proven else (Basis.SIGNAL, 0.8)
    if doubt := incidental(scene, {scene.component, *victims}, onset):
        basis, strength, summary = Basis.SYMPTOM, 0.25, f"{summary} {doubt}"
    scene.propose(
        scene.component,
        cause,
        summary,
        basis=basis,
        strength=strength,
        supporting=[e for e in evidence if e],
        onset=onset,
        explains=victims,
        facts={"node": name_of(scene.component)},
        correction=correction,
    )
