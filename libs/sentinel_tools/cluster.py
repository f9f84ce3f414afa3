"""Answers the `infra.*` reads from Kubernetes API objects, recorded or live."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from datetime import UTC, datetime
from typing import Any

from sentinel_contracts.base import kind_of, name_of
from sentinel_contracts.tools import infra
from sentinel_contracts.tools import kubernetes as k8s

from .bounds import cut_short

Key = tuple[str | None, str, str]
"""Namespace, kind and name."""

_NEVER = datetime.min.replace(tzinfo=UTC)
_LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"


class _Secret(k8s.Object):
    keys: list[str] | None = None


_MODELS: Mapping[str, type[k8s.Object]] = {
    "ConfigMap": k8s.ConfigMap,
    "DaemonSet": k8s.Workload,
    "Deployment": k8s.Workload,
    "Endpoints": k8s.Endpoints,
    "Event": k8s.Event,
    "NetworkPolicy": k8s.NetworkPolicy,
    "Node": k8s.Node,
    "PersistentVolume": k8s.PersistentVolume,
    "PersistentVolumeClaim": k8s.PersistentVolumeClaim,
    "Pod": k8s.Pod,
    "ReplicaSet": k8s.Workload,
    "ResourceQuota": k8s.ResourceQuota,
    "Secret": _Secret,
    "Service": k8s.Service,
    "ServiceAccount": k8s.Object,
    "StatefulSet": k8s.Workload,
    "StorageClass": k8s.StorageClass,
}


def parse_object(raw: Mapping[str, Any]) -> k8s.Object | None:
    """None for a kind that no tool reads. A Secret keeps only the names of its keys."""
    model = _MODELS.get(str(raw.get("kind")))
    if model is None:
        return None
    fields = _without_nulls(raw)
    if model is _Secret and isinstance(data := raw.get("data"), dict):
        fields["keys"] = sorted(data)
    if model is k8s.Event and "regarding" in fields:
        fields |= {"involvedObject": fields["regarding"], "message": fields.get("note", "")}
    parsed = model.model_validate(fields)
    # It repeats the whole object, values of Secrets and of environment variables included.
    parsed.metadata.annotations.pop(_LAST_APPLIED, None)
    return parsed


def _without_nulls(value: Any) -> Any:
    """To the API, null and absent are the same."""
    if isinstance(value, dict):
        return {key: _without_nulls(item) for key, item in value.items() if item is not None}
    return [_without_nulls(item) for item in value] if isinstance(value, list) else value


class Cluster:
    """An index over one listing. `namespace` is the environment's own; None takes them all."""

    def __init__(self, objects: Iterable[k8s.Object], namespace: str | None) -> None:
        self.namespace = namespace
        self._kinds: dict[str | None, list[Any]] = defaultdict(list)
        for item in sorted(objects, key=lambda o: (o.metadata.name, o.metadata.namespace or "")):
            self._kinds[item.kind].append(item)
        self._owners: dict[Key, str] = {}
        self._workloads = self._group_workloads()
        self._routes = self._group_routes()
        events = sorted(self._kinds["Event"], key=last_seen, reverse=True)
        self._events = [
            infra.ComponentEvent(component=self._subject(event), event=event) for event in events
        ]

    def workloads(self, query: infra.WorkloadQuery) -> infra.WorkloadList:
        wanted, namespace = self._selection(query)
        found = [
            status
            for status in self._workloads
            if _within(status.workload, namespace)
            and (
                not wanted
                or status.component in wanted
                or any(f"node/{pod.spec.node_name}" in wanted for pod in status.pods)
            )
        ]
        return infra.WorkloadList(
            workloads=found[: query.limit], **cut_short(len(found), query.limit, "workloads")
        )

    def events(self, query: infra.EventsQuery) -> infra.EventList:
        wanted, namespace = self._selection(query)
        found = [
            item
            for item in self._events
            if (not wanted or item.component in wanted)
            and (item.event.involved_object.kind == "Node" or _within(item.event, namespace))
            and not (query.warnings_only and item.event.type == "Normal")
            and not (query.start and _NEVER < last_seen(item.event) < query.start)
        ]
        return infra.EventList(
            events=found[: query.limit], **cut_short(len(found), query.limit, "Events")
        )

    def nodes(self, query: infra.NodeQuery) -> infra.NodeList:
        """A service selects the nodes that its pods are on."""
        wanted = set(query.components)
        wanted |= {
            f"node/{pod.spec.node_name}"
            for status in self._workloads
            if status.component in wanted
            for pod in status.pods
        }
        found = [
            n for n in self._kinds["Node"] if not wanted or f"node/{n.metadata.name}" in wanted
        ]
        return infra.NodeList(
            nodes=found[: query.limit], **cut_short(len(found), query.limit, "nodes")
        )

    def routing(self, query: infra.RoutingQuery) -> infra.Routing:
        wanted, namespace = self._selection(query)
        found = [
            route
            for route in self._routes
            if _within(route.service, namespace)
            and (not wanted or wanted & {route.component, f"service/{route.service.metadata.name}"})
        ]
        policies = self._of("NetworkPolicy", namespace)
        return infra.Routing(
            services=found[: query.limit],
            network_policies=policies[: query.limit],
            **cut_short(max(len(found), len(policies)), query.limit, "objects of one kind"),
        )

    def resources(self, query: infra.NamespaceQuery) -> infra.NamespaceResources:
        namespace = query.namespace or self.namespace
        sizes = [0]

        def bounded(kind: str) -> list[Any]:
            found = self._of(kind, namespace)
            sizes.append(len(found))
            return found[: query.limit]

        return infra.NamespaceResources(
            namespace=namespace,
            quotas=bounded("ResourceQuota"),
            claims=bounded("PersistentVolumeClaim"),
            volumes=bounded("PersistentVolume"),
            storage_classes=bounded("StorageClass"),
            config_maps=bounded("ConfigMap"),
            service_accounts=[account.metadata.name for account in bounded("ServiceAccount")],
            secrets={secret.metadata.name: secret.keys for secret in bounded("Secret")},
            **cut_short(max(sizes), query.limit, "objects of one kind"),
        )

    def _selection(self, query: infra.ClusterQuery) -> tuple[set[str], str | None]:
        """Naming a namespace among the components selects everything in it."""
        for component in query.components:
            if kind_of(component) == "namespace":
                return set(), name_of(component)
        return set(query.components), query.namespace or self.namespace

    def _of(self, kind: str, namespace: str | None) -> list[Any]:
        return [item for item in self._kinds[kind] if _within(item, namespace)]

    def _group_workloads(self) -> list[infra.WorkloadStatus]:
        groups: dict[Key, infra.WorkloadStatus] = {}
        named: dict[tuple[str | None, str], infra.WorkloadStatus] = {}

        def begin(workload: k8s.Workload) -> infra.WorkloadStatus:
            meta = workload.metadata
            status = infra.WorkloadStatus(component=f"service/{meta.name}", workload=workload)
            groups[_key(workload)] = named[meta.namespace, meta.name] = status
            return status

        def group_of(item: k8s.Object) -> infra.WorkloadStatus:
            """An object whose owner was not listed gets a workload that holds only a name."""
            meta = item.metadata
            owner = next((o for o in meta.owner_references if o.kind != "Node"), None)
            if owner is None:
                for prefix in _prefixes(meta.name):
                    status = named.get((meta.namespace, prefix))
                    if status and _selects(status.workload, meta.labels):
                        return status
                bare = k8s.Workload(kind=item.kind, metadata=meta)
                return begin(item if isinstance(item, k8s.Workload) else bare)
            kind, name = owner.kind or "", owner.name
            if (meta.namespace, kind, name) not in groups and kind == "ReplicaSet":
                kind, name = "Deployment", name.rpartition("-")[0] or name
            stand_in = k8s.Metadata(name=name, namespace=meta.namespace)
            return groups.get((meta.namespace, kind, name)) or begin(
                k8s.Workload(kind=kind, metadata=stand_in)
            )

        for kind in ("DaemonSet", "StatefulSet", "Deployment"):
            for workload in self._kinds[kind]:
                begin(workload)
        for replica_set in self._kinds["ReplicaSet"]:
            groups[_key(replica_set)] = status = group_of(replica_set)
            status.replica_sets.append(replica_set)
        for pod in self._kinds["Pod"]:
            groups[_key(pod)] = status = group_of(pod)
            status.pods.append(pod)

        self._owners.update((key, status.component) for key, status in groups.items())
        distinct = list({id(status): status for status in groups.values()}.values())
        for status in distinct:
            namespace = status.workload.metadata.namespace
            for spec in (status.workload.spec.template.spec, *(pod.spec for pod in status.pods)):
                for volume in spec.volumes:
                    if (claim := volume.persistent_volume_claim) and claim.claim_name:
                        key = (namespace, "PersistentVolumeClaim", claim.claim_name)
                        self._owners.setdefault(key, status.component)
        return sorted(distinct, key=lambda status: (is_ready(status), status.component))

    def _group_routes(self) -> list[infra.ServiceRoute]:
        """A Service belongs to the workload of its name, else to the one that it selects."""
        endpoints = {_key(item)[::2]: item for item in self._kinds["Endpoints"]}
        names = {status.component for status in self._workloads}
        labelled: dict[tuple[str | None, str, str], list[tuple[str, dict[str, str]]]]
        labelled = defaultdict(list)
        for status in sorted(self._workloads, key=lambda status: status.component):
            namespace = status.workload.metadata.namespace
            for item in (status.workload.spec.template, *status.pods):
                for label in item.metadata.labels.items():
                    labelled[namespace, *label].append((status.component, item.metadata.labels))
        routes = []
        for service in self._kinds["Service"]:
            namespace, _, name = _key(service)
            component, selector = f"service/{name}", service.spec.selector.items()
            if component not in names and selector:
                candidates = min(
                    (labelled[namespace, key, value] for key, value in selector), key=len
                )
                selected = (owner for owner, labels in candidates if selector <= labels.items())
                component = next(selected, component)
            self._owners[namespace, "Service", name] = component
            self._owners[namespace, "Endpoints", name] = component
            routes.append(
                infra.ServiceRoute(
                    component=component, service=service, endpoints=endpoints.get((namespace, name))
                )
            )
        return routes

    def _subject(self, event: k8s.Event) -> str | None:
        about = event.involved_object
        namespace = about.namespace or event.metadata.namespace
        if about.name and about.kind in ("Node", "Namespace"):
            return f"{about.kind.lower()}/{about.name}"
        if about.kind == "ResourceQuota" and namespace:
            return f"namespace/{namespace}"
        if owner := self._owners.get((namespace, about.kind or "", about.name)):
            return owner
        # Events outlive their objects, whose names are the owner's plus generated parts.
        generated = {"Pod": 2, "ReplicaSet": 1}.get(about.kind or "", 0)
        for prefix in _prefixes(about.name)[:generated]:
            for kind in ("ReplicaSet", "StatefulSet", "DaemonSet", "Deployment"):
                if owner := self._owners.get((namespace, kind, prefix)):
                    return owner
        return None


def last_seen(event: k8s.Event) -> datetime:
    times = (event.last_timestamp, event.event_time, event.first_timestamp)
    return next(filter(None, times), event.metadata.creation_timestamp or _NEVER)


def is_ready(status: infra.WorkloadStatus) -> bool:
    state = status.workload.status
    desired = status.workload.spec.replicas or state.desired_number_scheduled or 0
    return max(state.ready_replicas, state.number_ready or 0) >= desired and all(
        any(c.type == "Ready" and c.status == "True" for c in pod.status.conditions)
        for pod in status.pods
    )


def _key(item: k8s.Object) -> Key:
    return item.metadata.namespace, item.kind or "", item.metadata.name


def _within(item: k8s.Object, namespace: str | None) -> bool:
    return namespace is None or item.metadata.namespace in (None, namespace)


def _selects(workload: k8s.Workload, labels: Mapping[str, str]) -> bool:
    selector = workload.spec.selector
    return selector is None or not labels or selector.match_labels.items() <= labels.items()


def _prefixes(name: str) -> Sequence[str]:
    """`a-b-c` gives `a-b`, then `a`."""
    parts = name.split("-")
    return ["-".join(parts[:length]) for length in range(len(parts) - 1, 0, -1)]
