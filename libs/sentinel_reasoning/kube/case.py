"""One workload under investigation, and the way from a condition found in it to a hypothesis."""

import re
from collections.abc import Callable, Coroutine, Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cached_property, wraps
from typing import Any

from sentinel_contracts.base import kind_of, name_of
from sentinel_contracts.evidence import Basis, Evidence, EvidenceKind
from sentinel_contracts.tools import infra, observe
from sentinel_contracts.tools import kubernetes as k8s
from sentinel_contracts.tools.contract import ToolResult

from ..graph import reachable
from ..registry import Detector, detector
from ..scene import Scene, ServiceScene
from . import health, reads

_LONG_STANDING = timedelta(hours=12)
_INCIDENTAL = 0.25
"""The strength of a real defect that does not account for the alert."""


@dataclass(frozen=True)
class Warning:
    """A warning Event, with the Tool Result that it came in."""

    event: k8s.Event
    source: ToolResult[infra.EventList]

    @property
    def message(self) -> str:
        return self.event.message


@dataclass(frozen=True)
class Logged:
    match: re.Match[str]
    line: observe.LogLine
    source: ToolResult[observe.LogLines]


@dataclass
class Case:
    scene: ServiceScene
    status: infra.WorkloadStatus
    source: ToolResult[infra.WorkloadList]

    @property
    def name(self) -> str:
        return name_of(self.status.component)

    @property
    def namespace(self) -> str:
        return self.status.workload.metadata.namespace or self.scene.namespace or "default"

    @property
    def template(self) -> k8s.PodSpec:
        return health.template(self.status)

    @cached_property
    def failing(self) -> list[k8s.Pod]:
        return health.failing_pods(self.status, self.scene.now)

    @cached_property
    def crashing(self) -> list[tuple[k8s.Pod, k8s.Container, k8s.ContainerStatus]]:
        return [
            (pod, container, status)
            for pod in self.failing
            for container, status in health.containers(pod)
            if health.is_crashing(status, self.scene.now)
        ]

    @cached_property
    def restarted(self) -> list[tuple[k8s.Pod, k8s.Container, k8s.ContainerStatus]]:
        """Those that are crashing, else those that have restarted during the trouble."""
        return self.crashing or [
            (pod, container, status)
            for pod in health.live_pods(self.status)
            for container, status in health.containers(pod)
            if health.restarted_since(status, self.scene.since - health.RECENT)
        ]

    async def warnings(self, about: Iterable[k8s.Object], *reasons: str) -> list[Warning]:
        """Newest first. Events outlive their objects, so only those of `about` count."""
        objects = {item.metadata.name: item for item in about}
        if not objects:
            return []
        result = await reads.warnings(self.scene, self.status.component)
        return [
            Warning(item.event, result)
            for item in (result.output.events if result.output else [])
            if (not reasons or item.event.reason in reasons)
            and (subject := objects.get(item.event.involved_object.name))
            and _concerns(item.event, subject)
        ]

    async def logged(self, pattern: re.Pattern[str]) -> Logged | None:
        """The latest line that matches. The running container speaks before its predecessor."""
        result = await reads.logs(self.scene, self.status.component)
        lines = result.output.lines if result.output else []
        pods = {pod.metadata.name for pod in self.status.pods}
        found = [
            Logged(match, line, result)
            for line in lines
            if (line.pod is None or line.pod in pods) and (match := pattern.search(line.message))
        ]
        return max(found, key=_recency, default=None)

    def note(
        self, kind: EvidenceKind, claim: str, *sources: ToolResult[Any], excerpt: str | None = None
    ) -> Evidence:
        """Counts and ages go in the excerpt: the claim names the Evidence, and must not drift."""
        cited = sources or (self.source,)
        return self.scene.observe(self.status.component, kind, claim, *cited, excerpt=excerpt)

    def quote(self, said: Warning | Logged | None, claim: str) -> Evidence | None:
        if isinstance(said, Warning):
            return self.note(EvidenceKind.EVENT, claim, said.source, excerpt=said.message)
        if isinstance(said, Logged):
            around = said.line.message[max(0, said.match.start() - 300) :]
            return self.note(EvidenceKind.LOG, claim, said.source, excerpt=around)
        return None

    def state(self) -> Evidence:
        """How the workload stands, as `kubectl get pods` would put it."""
        pods = health.live_pods(self.status)
        claim = f"{self.name} has {len(pods) - len(self.failing)} of "
        claim += f"{health.desired(self.status)} pods ready"
        if self.failing:
            pod = self.failing[0]
            claim += f"; {pod.metadata.name} {_plight(pod, self.scene.now)}"
        elif health.lacks_pods(self.status):
            claim += ", and its controller cannot create more"
        elif self.restarted:
            claim += f" now, but its container {self.restarted[0][1].name} has been restarting"
        restarts = [
            f"{pod.metadata.name}/{status.name}: {status.restart_count} restarts, "
            f"last exit {run.exit_code} ({run.reason})"
            for pod in pods
            for _, status in health.containers(pod)
            if status.restart_count and (run := health.last_exit(status))
        ]
        return self.note(EvidenceKind.STATE, f"{claim}.", excerpt="\n".join(restarts) or None)

    async def reachability(self) -> tuple[bool | None, Evidence | None]:
        """Whether connection probes reach the service, if it is probed."""
        result = await reads.probes(self.scene, self.status.component)
        if not result.output or not result.output.probes:
            return None, None
        probes = result.output.probes
        reached = any(probe.success for probe in probes)
        claim = f"Connection probes of {self.name} {'succeed' if reached else 'fail'}."
        return reached, self.note(EvidenceKind.PROBE, claim, result)

    def conclude(
        self,
        cause: str,
        summary: str,
        evidence: Sequence[Evidence | None],
        correction: str,
        *,
        strength: float = 0.9,
        basis: Basis = Basis.MECHANISM,
        component: str | None = None,
        part: Callable[[k8s.PodSpec], object] | None = None,
        against: Sequence[Evidence | None] = (),
        onset: datetime | None = None,
        facts: dict[str, str] | None = None,
    ) -> None:
        """Proposes a cause. `part` picks what is at fault out of a pod template."""
        supporting, facts = [e for e in evidence if e], dict(facts or {})
        before = health.previous_template(self.status)
        if part and before and part(before) != part(self.template):
            facts["changed_by_release"] = "true"
            claim = f"The latest revision of {self.name} changed this part of its pod template."
            supporting.append(self.note(EvidenceKind.CHANGE, claim))
        onset = onset or self.onset()
        component = component or self.status.component
        if doubt := incidental(self.scene, {self.status.component, component}, onset):
            basis, strength, summary = Basis.SYMPTOM, _INCIDENTAL * strength, f"{summary} {doubt}"
        self.scene.propose(
            component,
            cause,
            summary,
            basis=basis,
            strength=strength,
            supporting=supporting,
            contradicting=[e for e in against if e],
            onset=onset,
            explains=sorted({self.status.component} - {component}),
            facts=facts,
            correction=correction,
        )

    def rule_out(
        self, cause: str, summary: str, evidence: Sequence[Evidence | None], because: str
    ) -> None:
        self.scene.propose(
            self.status.component,
            cause,
            summary,
            basis=Basis.SYMPTOM,
            strength=0,
            supporting=[e for e in evidence if e],
            rejected_because=because,
        )

    def onset(self) -> datetime | None:
        """When the first failing pod stopped being ready, or was made if it never ran."""
        times = []
        for pod in self.failing:
            ready = health.condition(pod.status.conditions, "Ready")
            if ready and ready.status != "True" and ready.last_transition_time:
                times.append(ready.last_transition_time)
            elif pod.status.phase == "Pending" and pod.metadata.creation_timestamp:
                times.append(pod.metadata.creation_timestamp)
        return min(times, default=None)


def workload_detector(examine: Callable[[Case], Coroutine[Any, Any, None]]) -> Detector:
    """A detector for services that run as a Kubernetes workload."""

    @wraps(examine)
    async def run(scene: ServiceScene) -> None:
        if case := await scene.view(_open):
            await examine(case)

    return detector(run)


def incidental(scene: Scene, involved: set[str], onset: datetime | None) -> str | None:
    """Why a defect, though real, may not be what the alerts are about."""
    alerted = {f"service/{alert.service}" for alert in scene.alerts if alert.service}
    if alerted & involved:
        return None
    if onset and scene.since - onset > _LONG_STANDING:
        return "It was already so long before the alert."
    known = {component for call in scene.calls for component in call}
    services = {component for component in involved if kind_of(component) == "service"}
    if (
        alerted
        and all(a.service for a in scene.alerts)
        and services
        and alerted | services <= known
    ):
        backwards = [(callee, caller) for caller, callee in scene.calls]
        if not services & (reachable(scene.calls, alerted) | reachable(backwards, alerted)):
            return "No alerting service depends on it."
    return None


async def _open(scene: ServiceScene) -> Case | None:
    if kind_of(scene.component) != "service":
        return None
    result = await reads.workloads(scene, scene.component)
    found = result.output.workloads if result.output else []
    status = next((s for s in found if s.component == scene.component), None)
    return Case(scene, status, result) if status else None


def _concerns(event: k8s.Event, subject: k8s.Object) -> bool:
    """A name can be used again, by a StatefulSet's pod or a workload that was made anew."""
    seen, made = health.last_seen(event), subject.metadata.creation_timestamp
    return not (seen and made and seen < made - timedelta(minutes=2))


def _recency(logged: Logged) -> tuple[bool, float, str]:
    line = logged.line
    return not line.previous, line.time.timestamp() if line.time else 0, line.message


def _plight(pod: k8s.Pod, now: datetime) -> str:
    if health.is_unplaced(pod):
        return "is Pending with no node"
    for _, status in health.containers(pod):
        reason = health.waiting_for(status)
        if health.is_crashing(status, now):
            return f"keeps restarting its container {status.name}"
        if reason in ("ErrImagePull", "ImagePullBackOff"):
            return f"cannot pull the image of its container {status.name}"
        if reason and reason != "PodInitializing":
            return f"waits in {reason}"
    return "is running but not ready" if pod.status.phase == "Running" else "has not started"
