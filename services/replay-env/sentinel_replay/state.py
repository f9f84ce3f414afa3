"""The part of a world that writes can change, beside the Source Material that they cannot."""

from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cached_property
from typing import Any, Protocol

from sentinel_contracts.base import name_of
from sentinel_contracts.tools import comms, infra, observe, repo
from sentinel_contracts.tools import kubernetes as k8s
from sentinel_contracts.tools.contract import Receipt
from sentinel_tools.cluster import Cluster
from sentinel_tools.cluster_releases import releases

from .context import Service
from .material import Material, Webhook

INCIDENT_CHANNEL = "incidents"

_LONG_AGO = datetime.min.replace(tzinfo=UTC)


@dataclass
class Running:
    """One service as it runs now."""

    history: list[repo.Deployment] | None = None
    """Newest first, so the first is current. None if no source knows its releases."""
    replicas: int | None = None
    paused: bool = False
    region: str | None = None
    standby_region: str | None = None
    flags: dict[str, repo.FeatureFlag] | None = None
    restarted_at: datetime | None = None
    purged: list[str] = field(default_factory=list)


@dataclass
class Operation:
    """What a downstream system remembers of one operation id."""

    tool: str
    attempt: int
    request: dict[str, Any] | None = None
    receipt: Receipt | None = None


class Renderer(Protocol):
    def __call__(self, state: "State") -> list[k8s.Object]: ...


class State:
    def __init__(self, material: Material, render: Renderer | None = None) -> None:
        self.material = material
        self.context = context = material.context
        self.now = material.now
        self.webhook = Webhook.model_validate(material.alert)
        self.services: dict[str, Running] = {}
        self.schedulable: dict[str, bool] = {}
        self.operations: dict[str, Operation] = {}
        self.chat = {name: list(messages) for name, messages in (context.chat or {}).items()}
        self.incidents = {incident.id: incident for incident in context.incidents or []}
        self.annotations: list[tuple[str | None, observe.Annotation]] = []
        self.silences: list[tuple[dict[str, str], datetime]] = []
        self.ended_alerts: set[str] = set()
        self._render = render or _recorded_objects
        if material.objects is not None:
            self.cluster = Cluster(material.objects, material.namespace)
            for status in self.cluster.workloads(infra.WorkloadQuery(limit=10_000)).workloads:
                spec = status.workload.spec
                self.services[status.component] = Running(
                    releases(status) or None, spec.replicas, spec.paused
                )
        for name, service in context.services.items():
            component = f"service/{name}"
            _describe(self.services.setdefault(component, Running()), component, service)

    @cached_property
    def cluster(self) -> Cluster | None:
        if self.material.objects is None and self._render is _recorded_objects:
            return None
        return Cluster(self._render(self), self.material.namespace)

    def cluster_changed(self) -> None:
        self.__dict__.pop("cluster", None)

    def described(self, component: str | None) -> Service:
        known = component in self.services and self.context.services.get(name_of(component or ""))
        return known or Service()

    def say(self, author: str, text: str, channel: str | None = None) -> None:
        message = comms.ChatMessage(author=author, text=text, time=self.now)
        self.chat.setdefault(channel or INCIDENT_CHANNEL, []).append(message)


def _describe(running: Running, component: str, service: Service) -> None:
    running.region, running.standby_region = service.region, service.standby_region
    running.paused |= service.paused
    if service.replicas is not None:
        running.replicas = service.replicas
    if service.releases is not None:
        history = [
            repo.Deployment(
                component=component,
                version=version,
                **release.model_dump() | {"revision": release.revision or version},
            )
            for version, release in service.releases.items()
        ]
        running.history = sorted(history, key=lambda d: d.deployed_at or _LONG_AGO)[::-1]
    if service.flags is not None:
        running.flags = {
            name: repo.FeatureFlag(component=component, name=name, **flag.model_dump())
            for name, flag in service.flags.items()
        }


def _recorded_objects(state: State) -> list[k8s.Object]:
    """Writes change what a recorded object asks for. What came of that was never recorded."""
    objects = state.material.objects or []
    templates = {
        item.metadata.name: item.spec.template
        for item in objects
        if isinstance(item, k8s.Workload) and item.kind == "ReplicaSet"
    }
    changed = []
    for item in objects:
        name, spec = item.metadata.name, dict[str, Any]()
        if not isinstance(item, k8s.Node | k8s.Workload) or item.kind == "ReplicaSet":
            changed.append(item)
            continue
        if isinstance(item, k8s.Node):
            if f"node/{name}" in state.schedulable:
                spec["unschedulable"] = not state.schedulable[f"node/{name}"]
        elif running := state.services.get(f"service/{name}"):
            spec["replicas"] = running.replicas
            if running.history and running.history[0].revision in templates:
                spec["template"] = templates[running.history[0].revision]
        changed.append(item.model_copy(update={"spec": item.spec.model_copy(update=spec)}))
    return changed
