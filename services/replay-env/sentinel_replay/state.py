"""The part of a world that writes can change, beside the Source Material that they cannot."""

from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cached_property
from typing import Any, Protocol

from sentinel_contracts.base import WORKLOAD_KINDS, name_of
from sentinel_contracts.tools import comms, observe, repo
from sentinel_contracts.tools.contract import Receipt
from sentinel_runtime.workloads import Index, is_custom, parse_object
from sentinel_tools.cluster import Cluster
from sentinel_tools.cluster_releases import releases
from sentinel_tools.objects import presentable

from .context import Service
from .material import Material, Webhook

INCIDENT_CHANNEL = "incidents"

Raw = dict[str, Any]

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
    recorded_revision: str | None = None


@dataclass
class Operation:
    """What a downstream system remembers of one operation id."""

    tool: str
    attempt: int
    request: dict[str, Any] | None = None
    receipt: Receipt | None = None


class Renderer(Protocol):
    def __call__(self, state: "State") -> list[Raw]: ...


class State:
    def __init__(self, material: Material, render: Renderer | None = None) -> None:
        self.material = material
        self.context = context = material.context
        self.now = material.now
        self.webhook = Webhook.model_validate(material.alert)
        self.services: dict[str, Running] = {}
        self.undone: set[str] = set()
        self.schedulable: dict[str, bool] = {}
        self.operations: dict[str, Operation] = {}
        self.chat = {name: list(messages) for name, messages in (context.chat or {}).items()}
        self.incidents = {incident.id: incident for incident in context.incidents or []}
        self.annotations: list[tuple[str | None, observe.Annotation]] = []
        self.silences: list[tuple[dict[str, str], datetime]] = []
        self.ended_alerts: set[str] = set()
        self._render = render or _recorded_objects
        if material.objects is not None:
            for status in Index(filter(None, map(parse_object, material.objects))).statuses:
                meta, spec = status.workload.metadata, status.workload.spec
                component = _component(material, meta.namespace, meta.name)
                history = [r.model_copy(update={"component": component}) for r in releases(status)]
                self.services[component] = running = Running(
                    history or None, spec.replicas, spec.paused
                )
                running.recorded_revision = history[0].revision if history else None
        for name, service in context.services.items():
            component = f"service/{name}"
            _describe(self.services.setdefault(component, Running()), component, service)

    @cached_property
    def objects(self) -> list[Raw] | None:
        if self.material.objects is None and self._render is _recorded_objects:
            return None
        return [presentable(item) for item in self._render(self)]

    @cached_property
    def cluster(self) -> Cluster | None:
        if self.objects is None:
            return None
        return Cluster(filter(None, map(parse_object, self.objects)), self.material.namespace)

    def cluster_changed(self) -> None:
        self.__dict__.pop("objects", None)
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


def _component(material: Material, namespace: str | None, name: str) -> str:
    elsewhere = namespace and material.namespace and namespace != material.namespace
    return f"service/{namespace}/{name}" if elsewhere else f"service/{name}"


def _recorded_objects(state: State) -> list[Raw]:
    """Writes change what a recorded object asks for. What came of that was never recorded."""
    objects = state.material.objects or []
    templates = {
        item["metadata"]["name"]: (item.get("spec") or {}).get("template")
        for item in objects
        if item["kind"] == "ReplicaSet"
    }
    changed = []
    for item in objects:
        meta, spec = item.get("metadata") or {}, Raw()
        if item["kind"] == "Node" and f"node/{meta['name']}" in state.schedulable:
            spec["unschedulable"] = not state.schedulable[f"node/{meta['name']}"]
        elif item["kind"] in WORKLOAD_KINDS and not is_custom(item):
            running = state.services[
                _component(state.material, meta.get("namespace"), meta["name"])
            ]
            spec["replicas"] = running.replicas
            moved = running.history and running.history[0].revision != running.recorded_revision
            if moved and running.history and templates.get(running.history[0].revision):
                spec["template"] = templates[running.history[0].revision]
        changed.append(item | {"spec": (item.get("spec") or {}) | spec} if spec else item)
    return changed
