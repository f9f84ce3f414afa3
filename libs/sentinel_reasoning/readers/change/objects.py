"""Edits of any object: exactly, from the change history, or else from `managedFields`."""

import json
from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime, timedelta
from typing import Any

from sentinel_contracts.base import WORKLOAD_KINDS
from sentinel_contracts.changes import OWN_MANAGER, ObjectChange, differences
from sentinel_contracts.signs import Link, Reader, Trait
from sentinel_runtime.workloads import revisions

from ...estate.entities import Entity, Estate, Raw, key_of, time_of
from ...estate.gather import Surroundings
from ...scene import Scene
from ...vocabulary import terms
from .copies import WITH_THE_CHANGE, Reading, read_in, stale_in
from .history import in_effect, restores
from .signing import LOOK_BACK, changed, led_from, led_to, touched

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
_TEMPLATE = "spec.template."
_MOST_TERMS = 1000
_MADE_ANEW = timedelta(hours=1)
_MOST_SHOWN = 4
_MOST_READ = 20_000


def read(scene: Scene, around: Surroundings) -> None:
    estate, oldest = around.estate, scene.since - LOOK_BACK
    history = defaultdict(list)
    for change in estate.changes:
        if change.at >= oldest:
            history[change.namespace, change.kind, change.name].append(change)
    users, fronts = defaultdict(list), defaultdict(set)
    for (source, target), link in estate.links.items():
        if source in estate.entities and estate.entities[source].workload:
            if link is Link.REFERS_TO:
                users[target].append(estate.entities[source])
            elif link is Link.SELECTS:
                fronts[source].add(target)
    joined = set().union(*fronts.values())
    complaining = {pod for s in scene.signs if s.reader is Reader.COMPLAINT for pod in s.pods}
    for entity in list(estate.entities.values()):
        for raw in entity.objects:
            using = [Reading(user, complaining) for user in users[entity.component]]
            if recorded := history.pop(key_of(raw), None):
                selected = fronts[entity.component] if raw["kind"] == "Service" else set()
                for change in in_effect(recorded, raw["metadata"].get("uid")):
                    facts = stale_in(entity, using, change.at) | read_in(using, change.at)
                    facts |= {"joined": "true"} if entity.component in joined else {}
                    facts |= {"restores": "true"} if restores(change, recorded) else {}
                    if change.verb != "created" or change.kind not in _ONLY_PROVIDE or facts:
                        kept = _without_scaling(change, estate)
                        _recorded(scene, around, entity.component, kept, facts, selected)
                    if entity.workload and len(revisions(entity.workload)) < 2:
                        _unkept_release(scene, around, entity, change, facts)
            elif raw["kind"] not in _RUN_BY_THEMSELVES + WORKLOAD_KINDS:
                _inferred(scene, estate, entity, raw, using)
    for (namespace, kind, name), changes in history.items():
        # What was made and then removed in answer to the alert was never there to be missed.
        withdrawn = changes[0].verb == "created" and changes[-1].at > scene.since
        if changes[-1].verb == "deleted" and not withdrawn:
            prefix = "service" if kind in WORKLOAD_KINDS else kind
            component = estate.component(prefix, namespace, name)
            _recorded(scene, around, component, changes[-1], {}, set())
            for entity in estate.entities.values():
                if entity.namespace == namespace and (kind, name) in entity.dangling:
                    estate.link(entity.component, Link.REFERS_TO, component)


def _without_scaling(change: ObjectChange, estate: Estate) -> ObjectChange:
    """Under an autoscaler the count follows from its bounds, and an undo would not last."""
    scaled = change.kind in WORKLOAD_KINDS and (change.namespace, change.name) in estate.autoscalers
    kept = [d for d in change.differences if d.path != "spec.replicas" or d.after == "0"]
    return change.model_copy(update={"differences": kept}) if scaled else change


def _recorded(
    scene: Scene,
    around: Surroundings,
    component: str,
    change: ObjectChange,
    facts: dict[str, str],
    selected: set[str],
) -> None:
    released = change.kind in WORKLOAD_KINDS
    diff = [d for d in change.differences if not (released and d.path.startswith(_TEMPLATE))]
    reselected = selected if any("selector" in each.path for each in diff) else set()
    if (change.verb == "edited" and not diff) or change.manager == OWN_MANAGER:
        return
    if change.verb == "edited":
        facts = facts | led_from(around, change.namespace, diff)
    identity = change.model_dump(
        include={"kind", "name", "verb", "uid", "namespace"}, exclude_none=True
    )
    changed(
        scene,
        component,
        f"{change.kind} {change.name} was {change.verb}{_by(change.manager)}",
        change.at,
        around.estate.sources,
        diff,
        points_to=reselected | led_to(around, change.namespace, diff)
        if change.verb == "edited"
        else (),
        terms=sorted(touched(diff) | terms(f"{change.kind} {change.name}"))[:_MOST_TERMS],
        facts=facts | identity | ({} if change.kind == "Secret" else {"change": change.id}),
    )


def _unkept_release(
    scene: Scene, around: Surroundings, entity: Entity, change: ObjectChange, facts: dict[str, str]
) -> None:
    """With no earlier revision in the cluster, only the history shows a release, or can undo it."""
    diff = [
        each.model_copy(update={"path": each.path.removeprefix(_TEMPLATE)})
        for each in change.differences
        if each.path.startswith(_TEMPLATE) and "restartedAt" not in f"{each.path}{each.after}"
    ]
    if change.verb == "edited" and diff:
        changed(
            scene,
            entity.component,
            f"{entity.title} was given a new revision{_by(change.manager)}",
            change.at,
            around.estate.sources,
            diff,
            traits=[Trait.RELEASE],
            terms=sorted(touched(diff) - terms(entity.name)),
            points_to=led_to(around, entity.namespace, diff),
            facts=facts | {"change": change.id},
        )


def _inferred(scene: Scene, estate: Estate, entity: Entity, raw: Raw, users: list[Reading]) -> None:
    """A manager's entry says when it last wrote, and which fields are its own."""
    made = time_of(raw["metadata"].get("creationTimestamp"))
    at, manager, fields = _last_write(raw) or (made, None, {})
    if at is None or at < scene.since - LOOK_BACK or manager == _THE_API_SERVER:
        return
    verb = "created" if made and at - made < WITH_THE_CHANGE else "edited"
    # An object that was made anew can be stale only in pods from well before.
    stale = stale_in(entity, users, at - _MADE_ANEW if verb == "created" else at)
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
