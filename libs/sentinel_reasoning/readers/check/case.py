"""One workload under a Check, and the way from a condition found in it to a Sign."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cached_property
from typing import Any

from sentinel_contracts.evidence import Basis, Evidence, EvidenceKind
from sentinel_contracts.signs import Reader, Trait
from sentinel_contracts.tools import infra, observe
from sentinel_contracts.tools import kubernetes as k8s
from sentinel_contracts.tools.contract import ToolResult

from ...estate import health
from ...estate.entities import Entity, Raw
from ...scene import Scene
from ...vocabulary import terms
from ..complaint.workloads import unwell_pods
from .place import Place


@dataclass(frozen=True)
class Logged:
    match: re.Match[str]
    line: observe.LogLine
    source: ToolResult[Any]


@dataclass
class Case:
    scene: Scene
    place: Place
    entity: Entity
    status: infra.WorkloadStatus
    lines: list[tuple[observe.LogLine, ToolResult[Any]]]

    @property
    def name(self) -> str:
        return self.entity.title

    @property
    def namespace(self) -> str:
        return self.status.workload.metadata.namespace or self.scene.namespace or "default"

    @property
    def template(self) -> k8s.PodSpec:
        return health.template(self.status)

    @property
    def autoscalers(self) -> list[Raw]:
        return self.place.estate.autoscalers.get((self.entity.namespace, self.entity.name), [])

    @cached_property
    def failing(self) -> list[k8s.Pod]:
        return unwell_pods(self.entity, self.scene.now)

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

    def warnings(self, about: Iterable[k8s.Object], *reasons: str) -> list[k8s.Event]:
        """Newest first. Events outlive their objects, so only those of `about` count."""
        estate, found = self.place.estate, []
        for item in about:
            key = (item.metadata.namespace, item.kind or "", item.metadata.name)
            found += [
                event
                for event in estate.holder.get(key, self.entity).events
                if event.type != "Normal" and (not reasons or event.reason in reasons)
                if event.involved_object.name == key[2] and _concerns(event, item)
            ]
        return sorted(found, key=lambda event: health.last_seen(event) or self.scene.now)[::-1]

    def logged(self, pattern: re.Pattern[str]) -> Logged | None:
        """The latest line that matches. The running container speaks before its predecessor."""
        pods = {pod.metadata.name for pod in self.status.pods}
        found = [
            Logged(match, line, source)
            for line, source in self.lines
            if (line.pod is None or line.pod in pods) and (match := pattern.search(line.message))
        ]
        return max(found, key=_recency, default=None)

    def note(
        self, kind: EvidenceKind, claim: str, *sources: ToolResult[Any], excerpt: str | None = None
    ) -> Evidence:
        """Counts and ages go in the excerpt: the claim names the Evidence, and must not drift."""
        cited = sources or self.place.estate.sources
        return self.scene.observe(self.entity.component, kind, claim, *cited, excerpt=excerpt)

    def quote(self, said: k8s.Event | Logged | None, claim: str) -> Evidence | None:
        if isinstance(said, Logged):
            around = said.line.message[max(0, said.match.start() - 300) :]
            return self.note(EvidenceKind.LOG, claim, said.source, excerpt=around)
        return self.note(EvidenceKind.EVENT, claim, excerpt=said.message) if said else None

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

    def reachability(self) -> tuple[bool | None, Evidence | None]:
        """Whether connection probes reach the service, if it is probed."""
        reached = self.place.reached.get(self.entity.component)
        if reached is None:
            return None, None
        claim = f"Connection probes of {self.name} {'succeed' if reached else 'fail'}."
        return reached, self.note(EvidenceKind.PROBE, claim, self.place.probes)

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
        fields: Sequence[str] = (),
        names: str = "",
        onset: datetime | None = None,
        facts: dict[str, str] | None = None,
        points_to: Sequence[str] = (),
        blames: tuple[str, str] | None = None,
    ) -> None:
        """`fields` and `names` are what is at fault, so that a Change to them can be found.

        So is the object whose kind and name are `blames`, if the history can undo a Change to it.
        """
        estate = self.place.estate
        for change in estate.changes:
            if (change.kind, change.name) == blames and change.namespace in (self.namespace, None):
                points_to = [estate.component(change.kind, change.namespace, change.name)]
                names = f"{change.kind} {change.name}"
        start = onset or min(filter(None, map(health.unready_since, self.failing)), default=None)
        self.scene.sign(
            component or self.entity.component,
            Reader.CHECK,
            summary,
            evidence,
            basis=basis,
            weight=strength + (basis is Basis.MECHANISM),
            start=start,
            slack_seconds=90,
            points_to=points_to,
            traits=[Trait.OWN] * (basis is Basis.MECHANISM),
            terms=sorted({f"field:{field}" for field in fields} | terms(names)),
            label=cause,
            facts=facts or {},
            correction=correction,
        )
        if component and component != self.entity.component:
            seen = [self.state()]
            self.scene.sign(
                self.entity.component,
                Reader.CHECK,
                seen[0].claim,
                seen,
                basis=Basis.SYMPTOM,
                weight=0.3,
                start=start,
                points_to=[component],
            )

    def rule_out(
        self, cause: str, summary: str, evidence: Sequence[Evidence | None], because: str
    ) -> None:
        component = self.entity.component
        self.scene.sign(component, Reader.CHECK, summary, evidence, label=cause, ruled_out=because)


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
