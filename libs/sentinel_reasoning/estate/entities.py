"""Entities of any kind, and how each of the names that sources use leads to one."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cached_property
from typing import Any

from pydantic import ValidationError

from sentinel_contracts.base import kind_of, name_of
from sentinel_contracts.changes import OWN_MANAGER, ObjectChange
from sentinel_contracts.signs import Link
from sentinel_contracts.tools import infra
from sentinel_contracts.tools import kubernetes as k8s
from sentinel_contracts.tools.contract import ToolResult
from sentinel_runtime.workloads import Index, Key, is_custom, last_seen, parse_object

from . import health

Raw = dict[str, Any]

_PARTS = {"Pod", "ReplicaSet", "ControllerRevision", "Endpoints"}
"""They belong to a workload or a Service, and say nothing that it does not."""
_DEEPEST_PART = 5
_BOOKKEEPING = {"Event", "EndpointSlice", "Lease"}


@dataclass(eq=False)
class Entity:
    component: str
    kind: str
    """Of its main object. Empty if only telemetry knows it."""
    name: str
    namespace: str | None = None
    objects: list[Raw] = field(default_factory=list)
    """The main one first; then its Services, a CronJob's Jobs, or a custom resource's parts."""
    workload: infra.WorkloadStatus | None = None
    routes: list[infra.ServiceRoute] = field(default_factory=list)
    events: list[k8s.Event] = field(default_factory=list)
    """Newest first."""
    wants: set[tuple[str, str]] = field(default_factory=set)
    """The Secrets and ConfigMaps that it needs, and that are not in sight."""
    dangling: list[tuple[str, str]] = field(default_factory=list)
    """The kind and name of each object that it needs, and that does not exist."""

    @property
    def title(self) -> str:
        name = name_of(self.component)
        plain = self.workload and kind_of(self.component) == "service"
        return name if plain or not self.kind else f"{self.kind} {name}"

    @property
    def pods(self) -> list[k8s.Pod]:
        return self.workload.pods if self.workload else []


class Estate:
    def __init__(
        self, sources: Sequence[ToolResult[infra.NamespaceResources]], home: str | None
    ) -> None:
        listings = [s.output.listing for s in sources if s.output and s.output.listing]
        self.sources = [source for source in sources if source.output]
        self.home = home
        self.kinds = set(listings[0].kinds) if listings else set()
        """Those of which every object in the home namespace is known."""
        self.changes: list[ObjectChange] = [c for listing in listings for c in listing.changes]
        self.entities: dict[str, Entity] = {}
        self.links: dict[tuple[str, str], Link] = {}
        self.holder: dict[Key, Entity] = {}
        self.named: dict[str, list[tuple[Key, Entity]]] = defaultdict(list)
        found = ((key_of(raw), raw) for listing in listings for raw in listing.objects)
        ordered = sorted(found, key=lambda pair: (pair[0][0] or "", *pair[0][1:]))
        self.raw: dict[Key, Raw] = dict(ordered)
        self.of_kind: dict[str, list[tuple[Key, Raw]]] = defaultdict(list)
        for key, raw in ordered:
            self.of_kind[key[1]].append((key, raw))
        self.index = Index(_parsed(raw for _, raw in ordered))
        self._add_workloads()
        for key, raw in ordered:
            self._add_object(key, raw)
        for key, entity in self.holder.items():
            self.named[key[2]].append((key, entity))
        self._add_events()

    @cached_property
    def placed_pods(self) -> list[k8s.Pod]:
        return [pod for status in self.index.statuses for pod in health.live_pods(status)]

    @cached_property
    def rolled_back(self) -> set[Key]:
        """The workloads whose present template is SENTINEL's doing, restarts aside."""
        writers = {
            (change.namespace, change.kind, change.name): change.manager
            for change in self.changes
            for each in change.differences
            if each.path.startswith("spec.template") and "restartedAt" not in each.path
        }
        return {key for key, manager in writers.items() if manager == OWN_MANAGER}

    @cached_property
    def autoscalers(self) -> dict[tuple[str | None, str], list[Raw]]:
        """By the namespace and name of what each scales."""
        found: dict[tuple[str | None, str], list[Raw]] = {}
        for (namespace, _, _), raw in self.of_kind["HorizontalPodAutoscaler"]:
            name = raw.get("spec", {}).get("scaleTargetRef", {}).get("name")
            found.setdefault((namespace, name), []).append(raw)
        return found

    def component(self, kind: str, namespace: str | None, name: str) -> str:
        inside = "" if namespace in (None, self.home) else f"{namespace}/"
        return f"{kind.lower()}/{inside}{name}"

    def resolve(self, component: str) -> str:
        """Telemetry may leave out the namespace, or name a pod or a Service for its workload."""
        if component in self.entities:
            return component
        kind, (namespace, _, name) = kind_of(component), name_of(component).rpartition("/")
        fits = [
            entity
            for key, entity in self.named.get(name, [])
            if namespace in ("", key[0])
            and (kind == key[1].lower() or (kind == "service" and entity.workload))
        ]
        near = {e.component for e in fits if e.namespace == self.home}
        found = near or {entity.component for entity in fits}
        return min(found) if len(found) == 1 else component

    def link(self, source: str, link: Link, target: str) -> None:
        """Of two links between one pair, the more direct stays."""
        known, order = self.links.get((source, target)), list(Link)
        if source != target and (known is None or order.index(link) < order.index(known)):
            self.links[source, target] = link

    def title(self, component: str) -> str:
        entity = self.entities.get(self.resolve(component))
        return entity.title if entity else name_of(component)

    def _entity(self, prefix: str, key: Key) -> Entity:
        namespace, kind, name = key
        component = self.component(prefix, namespace, name)
        self.holder[key] = entity = self.entities.setdefault(
            component, Entity(component, kind, name, namespace)
        )
        return entity

    def _job(self, key: Key) -> Entity:
        owners = self.raw.get(key, {}).get("metadata", {}).get("ownerReferences", [])
        schedule = next((o["name"] for o in owners if o.get("kind") == "CronJob"), None)
        entity = self._entity("CronJob", (key[0], "CronJob", schedule)) if schedule else None
        self.holder[key] = entity = entity or self._entity("Job", key)
        return entity

    def _add_workloads(self) -> None:
        for status in sorted(self.index.statuses, key=lambda s: s.workload.metadata.name):
            meta = status.workload.metadata
            key = (meta.namespace, status.workload.kind or "", meta.name)
            entity = self._job(key) if key[1] == "Job" else self._entity("service", key)
            if entity.workload is None:
                entity.workload = status.model_copy(update={"pods": []})
            entity.workload.pods.extend(status.pods)
            for part in (*status.pods, *status.replica_sets):
                self.holder[meta.namespace, part.kind or "", part.metadata.name] = entity
        for route in self.index.routes:
            namespace, name = route.service.metadata.namespace, route.service.metadata.name
            entity = self.entities.get(
                self.component("service", namespace, name_of(route.component))
            ) or self._entity("service", (namespace, "Service", name))
            self.holder[namespace, "Service", name] = entity
            self.holder[namespace, "Endpoints", name] = entity
            entity.routes.append(route)

    def _add_object(self, key: Key, raw: Raw) -> None:
        kind = key[1]
        if not key[2] or (kind in _BOOKKEEPING | _PARTS and not is_custom(raw)):
            return
        known = self.holder.get(key)
        if known is None and (whole := self._whole(key)) != key:
            self.holder[key] = known = self.holder.get(whole) or self._entity(whole[1], whole)
        entity = known or (self._job(key) if kind == "Job" else self._entity(kind, key))
        main = (entity.kind, entity.name) == key[1:]
        entity.objects.insert(0 if main else len(entity.objects), raw)

    def _whole(self, key: Key) -> Key:
        """A custom resource that another made for itself is a part of it, as a ReplicaSet is."""
        for _ in range(_DEEPEST_PART):
            raw = self.raw[key]
            owners = raw["metadata"].get("ownerReferences", []) if is_custom(raw) else []
            above = ((key[0], o.get("kind"), o.get("name")) for o in owners)
            owner = next((k for k in above if k in self.raw and is_custom(self.raw[k])), None)
            if owner is None:
                break
            key = owner
        return key

    def _add_events(self) -> None:
        for event in sorted(self.index.kinds["Event"], key=last_seen, reverse=True):
            about = event.involved_object
            namespace = about.namespace or event.metadata.namespace
            entity = self.holder.get((namespace, about.kind or "", about.name))
            entity = entity or self.holder.get((None, about.kind or "", about.name))
            if entity is None and (owner := self.index.subject(event)):
                inside = namespace if kind_of(owner) == "service" else None
                entity = self.entities.get(self.component(kind_of(owner), inside, name_of(owner)))
            if entity:
                entity.events.append(event)


def key_of(raw: Raw) -> Key:
    meta = raw.get("metadata", {})
    return meta.get("namespace"), str(raw.get("kind")), str(meta.get("name", ""))


def time_of(value: object) -> datetime | None:
    """Custom resources write times in many ways, and one that cannot be read is unknown."""
    with suppress(ValueError, OverflowError):
        if isinstance(value, str) and len(value) >= len("2000-01-01T00:00"):
            time = datetime.fromisoformat(value)
            return time.astimezone(UTC) if time.tzinfo and time.year > 1970 else None
    return None


def _parsed(objects: Iterable[Raw]) -> Iterable[k8s.Object]:
    for raw in objects:
        with suppress(ValidationError):
            if parsed := parse_object(raw):
                yield parsed
