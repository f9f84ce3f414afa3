"""Derives the links between entities. No kind of custom resource is known by name."""

import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from typing import Any

from pydantic import ValidationError

from sentinel_contracts.signs import Link
from sentinel_contracts.tools import kubernetes as k8s
from sentinel_runtime.workloads import is_custom

from . import health
from .entities import Entity, Estate, Raw
from .matching import selects, words
from .mentions import Mentions
from .references import absent_kind, references, targets

_MANAGERS = {
    "argocd.argoproj.io/instance": "Application",
    "argocd.argoproj.io/tracking-id": "Application",
    "app.kubernetes.io/instance": "Application",
    "helm.toolkit.fluxcd.io/name": "HelmRelease",
    "meta.helm.sh/release-name": "HelmRelease",
    "kustomize.toolkit.fluxcd.io/name": "Kustomization",
}
_NOT_SPEC = {"apiVersion", "kind", "metadata", "status", "data", "binaryData"}
_HOLDERS_OF_DATA = ("Secret", "ConfigMap")
_POLICY = re.compile(r"(?:Policy|Authentication|Authorization|Filter|Sidecar)$")
_OF_A_NAMESPACE = ("LimitRange", "ResourceQuota")
_ANY_CONTROLLER = {"controller", "manager", "operator", "io", "k8s", "com", "org", "dev", "x", "sh"}
_LONGEST_CONFIGURATION = 20_000


def derive(estate: Estate, mentions: Mentions, now: datetime) -> None:
    running = defaultdict(list)
    for entity in estate.entities.values():
        if entity.workload:
            running[entity.namespace].append(entity)
    controllers = _controllers([e for some in running.values() for e in some])
    for entity in estate.entities.values():
        for raw in _described_by(estate, entity):
            _owners(estate, entity, raw)
            _references(estate, entity, raw)
            if not entity.workload:
                _selections(estate, entity, raw, running[entity.namespace])
                for controller in _reconcilers(raw, controllers):
                    estate.link(entity.component, Link.SERVED_BY, controller.component)
        if entity.workload:
            _placement(estate, entity, now)
            _fellow_backends(estate, entity)
            settings = _settings(estate, entity)
            for callee in (
                *mentions.addressed(settings, entity.namespace),
                *mentions.hosts(settings),
            ):
                estate.link(entity.component, Link.CALLS, callee)
    _makers_of_the_absent(estate)
    # A policy that picks out nothing holds for its whole namespace.
    linked = {a for (a, _), link in estate.links.items() if link in (Link.SELECTS, Link.REFERS_TO)}
    for entity in estate.entities.values():
        if entity.objects and _POLICY.search(entity.kind) and entity.component not in linked:
            for other in (
                running.get(entity.namespace, [])
                if "elector" not in str(entity.objects[0].get("spec"))
                else []
            ):
                estate.link(other.component, Link.GOVERNED_BY, entity.component)


def _makers_of_the_absent(estate: Estate) -> None:
    """A Secret or ConfigMap that is missing should have been made by what else names it."""
    wanted: dict[tuple[str | None, str], str] = {}
    for entity in estate.entities.values():
        for kind, name in entity.wants:
            wanted[entity.namespace, name] = estate.component(kind, entity.namespace, name)
            estate.link(entity.component, Link.REFERS_TO, wanted[entity.namespace, name])
    for entity in estate.entities.values() if wanted else ():
        for raw in filter(is_custom, entity.objects):
            for name in {entity.name, *(r.name for r in references(raw.get("spec"), None))}:
                if absent := wanted.get((entity.namespace, name)):
                    estate.link(absent, Link.KEPT_BY, entity.component)


def _described_by(estate: Estate, entity: Entity) -> list[Raw]:
    """A pod stands in for a workload that has no template of its own."""
    own = [raw for raw in entity.objects if raw["kind"] != "Job" or entity.kind == "Job"]
    if (
        entity.workload
        and entity.pods
        and not entity.workload.workload.spec.template.spec.containers
    ):
        return [*own, estate.raw[entity.namespace, "Pod", entity.pods[-1].metadata.name]]
    return own


def _owners(estate: Estate, entity: Entity, raw: Raw) -> None:
    meta = raw["metadata"]
    owners = [
        estate.holder.get((namespace, owner.get("kind"), owner.get("name")))
        for owner in meta.get("ownerReferences", [])
        for namespace in {entity.namespace, None}
    ]
    for key, value in (meta.get("labels", {}) | meta.get("annotations", {})).items():
        named = estate.named.get(str(value).partition(":")[0], [])
        owners += [e for (_, kind, _), e in named if kind == _MANAGERS.get(key)]
    made = entity.kind in _HOLDERS_OF_DATA
    for owner in filter(None, owners):
        estate.link(owner.component, Link.OWNS, entity.component)
        estate.link(entity.component, Link.KEPT_BY if made else Link.MANAGED_BY, owner.component)


def _references(estate: Estate, entity: Entity, raw: Raw) -> None:
    spec = {key: value for key, value in raw.items() if key not in _NOT_SPEC}
    spec["annotations"] = raw["metadata"].get("annotations", {})
    if entity.kind == "Node":
        spec["labels"] = raw["metadata"].get("labels", {})
    for reference in references(spec, entity.namespace):
        found = targets(estate, reference)
        for target in found:
            if target.kind == "Node" and entity.workload:
                continue
            estate.link(entity.component, Link.REFERS_TO, target.component)
            if entity.workload:
                continue
            if target.kind in _HOLDERS_OF_DATA and is_custom(raw):
                estate.link(target.component, Link.KEPT_BY, entity.component)
            elif target.workload or target.routes or target.kind in ("ServiceAccount", "Node"):
                estate.link(target.component, Link.GOVERNED_BY, entity.component)
        if not found and reference.needed and reference.kind in ("secret", "configmap"):
            entity.wants.add((reference.kind, reference.name))
        kind = None if found else absent_kind(estate, reference)
        if kind and (kind, reference.name) not in entity.dangling:
            entity.dangling.append((kind, reference.name))


def _selections(estate: Estate, entity: Entity, raw: Raw, workloads: list[Entity]) -> None:
    spec = raw.get("spec")
    if not isinstance(spec, dict) or entity.namespace is None or entity.routes:
        return
    stated = [
        v
        for k, v in spec.items()
        if re.fullmatch(r"(?:pod|workload|endpoint|label)?[sS]elector", k)
    ]
    everything = entity.kind in _OF_A_NAMESPACE or (entity.kind == "NetworkPolicy" and not stated)
    for selector in _selectors([{}] if everything else stated):
        for other in workloads:
            assert other.workload
            shown = (other.workload.workload.spec.template, *other.pods[:1])
            if any(selects(selector, item.metadata.labels) for item in shown):
                estate.link(other.component, Link.GOVERNED_BY, entity.component)
                if selector.match_labels or selector.match_expressions:
                    estate.link(entity.component, Link.SELECTS, other.component)


def _selectors(values: list[Any]) -> Iterator[k8s.LabelSelector]:
    for value in values:
        if isinstance(value, dict):
            labels = value.get("labels", value)
            whole = {"matchLabels", "matchExpressions"} & value.keys()
            with suppress(ValidationError):
                yield k8s.LabelSelector.model_validate(value if whole else {"matchLabels": labels})


def _controllers(workloads: list[Entity]) -> dict[str, list[Entity]]:
    """By the first word of their names, which for a controller is that of its project."""
    found = defaultdict(list)
    for entity in workloads:
        for word in {*words(entity.name)[:1]} - _ANY_CONTROLLER:
            found[word].append(entity)
    return found


def _reconcilers(raw: Raw, controllers: dict[str, list[Entity]]) -> list[Entity]:
    """Workloads that are named after an object's API group, driver or class controller."""
    spec = raw["spec"] if isinstance(raw.get("spec"), dict) else {}
    names = [raw.get("provisioner"), spec.get("controller"), spec.get("controllerName")]
    names += [spec.get("attacher"), spec["csi"].get("driver") if "csi" in spec else None]
    if is_custom(raw):
        names.append(raw["apiVersion"].partition("/")[0])
        names += [entry.get("manager") for entry in raw["metadata"].get("managedFields", [])]
    said = {word for name in names if isinstance(name, str) for word in words(name)}
    return [entity for word in sorted(said) for entity in controllers.get(word, [])]


def _placement(estate: Estate, entity: Entity, now: datetime) -> None:
    """Only the nodes of its failing pods can be at fault, if some fail."""
    assert entity.workload
    unwell = [*health.failing_pods(entity.workload, now), *health.lost_pods(entity.workload, now)]
    daemon = entity.kind == "DaemonSet"
    for pod in unwell or entity.pods:
        if pod.spec.node_name:
            node = f"node/{pod.spec.node_name}"
            estate.link(entity.component, Link.RUNS_ON, node)
            estate.link(node, Link.SERVED_BY if daemon else Link.HOSTS, entity.component)
        for volume in pod.spec.volumes:
            name = volume.persistent_volume_claim and volume.persistent_volume_claim.claim_name
            if claim := estate.holder.get((entity.namespace, "PersistentVolumeClaim", name or "")):
                estate.link(entity.component, Link.REFERS_TO, claim.component)
                estate.link(claim.component, Link.HOSTS, entity.component)


def _fellow_backends(estate: Estate, entity: Entity) -> None:
    """Its Service may lead to the pods of another workload too, such as a canary."""
    subsets = (s for route in entity.routes if route.endpoints for s in route.endpoints.subsets)
    for address in (a for s in subsets for a in (*s.addresses, *s.not_ready_addresses)):
        pod = address.target_ref.name if address.target_ref else ""
        if other := estate.holder.get((entity.namespace, "Pod", pod)):
            estate.link(entity.component, Link.SELECTS, other.component)


def _settings(estate: Estate, entity: Entity) -> str:
    """Its variables and arguments, and the ConfigMaps that it reads."""
    assert entity.workload
    spec, lines, maps = health.template(entity.workload), [], set()
    for container in (*spec.init_containers, *spec.containers):
        lines += [*container.command, *container.args]
        lines += [
            f"{variable.name}={variable.value}" for variable in container.env if variable.value
        ]
        maps |= {s.config_map_ref.name for s in container.env_from if s.config_map_ref}
        keys = (v.value_from.config_map_key_ref for v in container.env if v.value_from)
        maps |= {key.name for key in keys if key}
    maps |= {volume.config_map.name or "" for volume in spec.volumes if volume.config_map}
    for name in sorted(maps):
        data = estate.raw.get((entity.namespace, "ConfigMap", name), {}).get("data", {})
        lines += [f"{key}={text}"[:_LONGEST_CONFIGURATION] for key, text in data.items()]
    return "\n".join(lines)
