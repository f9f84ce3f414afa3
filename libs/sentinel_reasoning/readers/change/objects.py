"""Edits of any object: exactly, from the change history, or else from `managedFields`."""

import json
from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime, timedelta
from typing import Any

from sentinel_contracts.base import WORKLOAD_KINDS
from sentinel_contracts.changes import OWN_MANAGER, ObjectChange, differences
from sentinel_contracts.signs import Link

from ...estate import health
from ...estate.entities import Entity, Estate, Raw, key_of, time_of
from ...scene import Scene
from ...vocabulary import terms
from .releases import LOOK_BACK, changed, touched

_RUN_BY_THEMSELVES = ("Node", "Job", "CustomResourceDefinition", "VolumeAttachment", "CSINode")
_ONLY_PROVIDE = {
    "Service",
    "ServiceAccount",
    "ConfigMap",
    "Secret",
    "Namespace",
    "Role",
    "RoleBinding",
}
_ONLY_PROVIDE |= {"PersistentVolume", "PersistentVolumeClaim", "ClusterRole", "ClusterRoleBinding"}
"""To make one of these takes nothing away."""
_THE_API_SERVER = "kube-apiserver"
_MOST_TERMS = 1000
_MADE_ANEW = timedelta(hours=1)
_MOST_SHOWN = 4
_MOST_READ = 20_000
_WITH_ITS_CREATION = timedelta(seconds=5)


def read(scene: Scene, estate: Estate) -> None:
    oldest = scene.since - LOOK_BACK
    history = defaultdict(list)
    for change in estate.changes:
        if change.at >= oldest:
            history[change.namespace, change.kind, change.name].append(change)
    users = defaultdict(list)
    for (source, target), link in estate.links.items():
        if (
            link is Link.REFERS_TO
            and source in estate.entities
            and estate.entities[source].workload
        ):
            users[target].append(estate.entities[source])
    for entity in list(estate.entities.values()):
        for raw in entity.objects:
            if recorded := history.pop(key_of(raw), None):
                using, at = users[entity.component], recorded[-1].at
                facts = _stale_in(entity, using, at) | _read_in(using, at)
                _recorded(scene, estate, entity.component, recorded[-1], facts)
            elif raw["kind"] not in _RUN_BY_THEMSELVES + WORKLOAD_KINDS:
                _inferred(scene, estate, entity, raw, users[entity.component])
    for (namespace, kind, name), changes in history.items():
        if changes[-1].verb == "deleted":
            prefix = "service" if kind in WORKLOAD_KINDS else kind
            component = estate.component(prefix, namespace, name)
            _recorded(scene, estate, component, changes[-1], {})
            for entity in estate.entities.values():
                if entity.namespace == namespace and (kind, name) in entity.dangling:
                    estate.link(entity.component, Link.REFERS_TO, component)


def _recorded(
    scene: Scene, estate: Estate, component: str, change: ObjectChange, facts: dict[str, str]
) -> None:
    released = change.kind in WORKLOAD_KINDS
    diff = [d for d in change.differences if not (released and d.path.startswith("spec.template"))]
    # What its own action does is judged by the verification that follows it.
    if (change.verb == "edited" and not diff) or change.manager == OWN_MANAGER:
        return
    identity = change.model_dump(
        include={"kind", "name", "verb", "uid", "namespace"}, exclude_none=True
    )
    changed(
        scene,
        component,
        f"{change.kind} {change.name} was {change.verb}{_by(change.manager)}",
        change.at,
        estate.sources,
        diff,
        terms=sorted(touched(diff) | terms(f"{change.kind} {change.name}"))[:_MOST_TERMS],
        facts=facts | identity | ({} if change.kind == "Secret" else {"change": change.id}),
    )


def _inferred(scene: Scene, estate: Estate, entity: Entity, raw: Raw, users: list[Entity]) -> None:
    """A manager's entry says when it last wrote, and which fields are its own."""
    made = time_of(raw["metadata"].get("creationTimestamp"))
    at, manager, fields = _last_write(raw) or (made, None, {})
    if at is None or at < scene.since - LOOK_BACK or manager == _THE_API_SERVER:
        return
    verb = "created" if made and at - made < _WITH_ITS_CREATION else "edited"
    # An object that was made anew can be stale only in pods from well before.
    stale = _stale_in(entity, users, at - _MADE_ANEW if verb == "created" else at)
    harmless = raw["kind"] in _ONLY_PROVIDE or raw["metadata"].get("ownerReferences")
    if raw["kind"] == "Service" and verb == "created" and (held := raw["spec"].get("clusterIP")):
        older = " ".join(_running_before(estate, entity.namespace, at - _MADE_ANEW))
        stale = {"address": f"{held}:", "older": older} if older else {}
    if verb == "created" and harmless and not stale:
        return
    owned = list(_values(fields, raw, "")) if fields and verb == "edited" else []
    content = owned or [(k, raw[k]) for k in ("spec", "data", "rules", "webhooks") if k in raw]
    text = " ".join(f"{path} {json.dumps(value)[:_MOST_READ]}" for path, value in content)
    found = terms(f"{raw['kind']} {text}".replace("\\n", " "))
    shown = [
        f"{path}={value}" if isinstance(value, str | int) and 0 < len(str(value)) < 40 else path
        for path, value in owned
    ]
    name = raw["metadata"]["name"]
    if not 0 < len(shown) <= _MOST_SHOWN and isinstance(raw.get("spec"), dict):
        shown = [f"{each.path}={each.after}" for each in differences(None, raw["spec"])]
    changed(
        scene,
        entity.component,
        f"{raw['kind']} {name} was {verb}{_by(manager)}",
        at,
        estate.sources,
        text=", ".join(shown) if len(shown) <= _MOST_SHOWN else "",
        terms=sorted(found - terms(name) if entity.workload else found | terms(name))[:_MOST_TERMS],
        facts=stale | {"verb": verb, "kind": raw["kind"], "name": name},
    )


def _running_before(estate: Estate, namespace: str | None, at: datetime) -> Iterator[str]:
    for entity in estate.entities.values():
        made = (pod.metadata.creation_timestamp for pod in entity.pods)
        if entity.namespace == namespace and any(time and time < at for time in made):
            yield entity.component


def _by(manager: str | None) -> str:
    return f" by {manager}" if manager else ""


def _last_write(raw: Raw) -> tuple[datetime, str | None, Raw] | None:
    writes = [
        (at, entry.get("manager"), fields)
        for entry in raw["metadata"].get("managedFields", [])
        if not entry.get("subresource") and (at := time_of(entry.get("time")))
        if not _only_bookkeeping(fields := entry.get("fieldsV1") or {})
    ]
    return max(writes, key=lambda write: write[0], default=None)


def _only_bookkeeping(fields: Raw) -> bool:
    meta = fields.get("f:metadata", {}).keys() - {"f:finalizers", "f:ownerReferences"}
    return bool(fields) and not meta and not fields.keys() - {"f:status", "f:metadata"}


def _values(fields: Raw, value: Any, path: str) -> Iterator[tuple[str, Any]]:
    """The present values of the fields that a manager owns. A list counts as one."""
    named = {key[2:]: inner for key, inner in fields.items() if key.startswith("f:")}
    if not named or not isinstance(value, dict):
        yield path.removeprefix(".").removeprefix("metadata."), value
        return
    for name, inner in named.items():
        if name in value and name != "status":
            yield from _values(inner, value[name], f"{path}.{name}")


def _read_in(users: list[Entity], at: datetime) -> dict[str, str]:
    """The workloads whose every pod was made after the Change, and so runs with it."""

    def renewed(user: Entity) -> bool:
        assert user.workload
        made = [pod.metadata.creation_timestamp for pod in health.live_pods(user.workload)]
        return bool(made) and all(time and time >= at - _WITH_ITS_CREATION for time in made)

    fresh = " ".join(user.component for user in users if renewed(user))
    return {"read_in": fresh} if fresh else {}


def _stale_in(entity: Entity, users: list[Entity], at: datetime) -> dict[str, str]:
    """The workloads whose unwell pods took their copy of it before it changed."""
    stale = []
    for user in users if entity.kind in ("Secret", "ConfigMap") else []:
        assert user.workload
        pods = health.live_pods(user.workload)
        pods = [pod for pod in pods if not health.is_ready(pod)] or pods
        runs = [status.state.running for pod in pods for status in pod.status.container_statuses]
        # A mounted ConfigMap is refreshed in place, and may have been read again.
        volumes = health.template(user.workload).volumes
        mounted = any(v.config_map and v.config_map.name == entity.name for v in volumes)
        older = any(
            run and run.started_at and run.started_at < at - _WITH_ITS_CREATION for run in runs
        )
        if older and all(runs) and not mounted:
            stale.append(user.component)
    return {"stale_in": " ".join(stale)} if stale else {}
