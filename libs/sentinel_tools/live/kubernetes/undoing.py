"""Undoes one Change from its sealed forms, and leaves later edits of other fields alone. Pure."""

from typing import Any

from sentinel_contracts.base import WORKLOAD_KINDS
from sentinel_contracts.changes import ObjectChange

from . import helm, pins
from .api import Raw
from .edits import content
from .history import OPERATIONS, annotations_of, template_of, without_restart
from .past import Forms
from .writing import Create, Delete, Patch, Write, refusal

ABSENT = "absent"

# Undoing these could lose data, or needs values that are never read.
_NEVER = {
    "Secret": "a Secret",
    "Namespace": "a namespace",
    "PersistentVolume": "a volume",
    "PersistentVolumeClaim": "a volume",
    "VolumeSnapshot": "a volume",
    "VolumeSnapshotContent": "a volume",
    "CustomResourceDefinition": "a definition, which holds every object of its kind",
}
_KEPT_BY_CONTROLLERS = ("deployment.kubernetes.io/", "deprecated.daemonset.", OPERATIONS)
_LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"
_OF_A_NEW_OBJECT = ("name", "namespace", "labels", "annotations", "ownerReferences")


def obstacle(change: ObjectChange) -> str | None:
    if change.kind in _NEVER:
        return f"SENTINEL never undoes a Change to {_NEVER[change.kind]}"
    if change.kind == "Node" and change.verb != "edited":
        return "SENTINEL neither adds nor removes a node"
    if not change.restorable:
        return "the history does not hold the earlier content, as no `undo_key` had sealed it"
    return None


def revision_of(raw: Raw | None, change: ObjectChange) -> str:
    form = form_of(raw, change)
    return ABSENT if form is None else pins.visible(change.kind, form)


def is_absent(raw: Raw | None) -> bool:
    return raw is None or bool(raw["metadata"].get("deletionTimestamp"))


def form_of(raw: Raw | None, change: ObjectChange | None) -> Raw | None:
    """Restarts and an autoscaler's moves are left out, unless they are what the Change was."""
    if raw is None or is_absent(raw):
        return None
    if raw["kind"] not in WORKLOAD_KINDS:
        return content(raw)
    template = without_restart(template_of(raw))
    if change is None:
        return template
    paths = " ".join(one.path for one in change.differences)
    spec = raw["spec"] | ({} if "restartedAt" in paths else {"template": template})
    if "spec.replicas" not in paths:
        spec.pop("replicas", None)
    return content(raw) | {"spec": spec}


def undo(change: ObjectChange, forms: Forms, live: Raw | None) -> Write | None:
    before, after = forms.before, forms.after
    if after is None:
        assert before is not None
        if live is None:
            return Create(_anew(before))
        if content(live) == content(before):
            return None
        raise refusal(f"another {change.kind} {change.name} has been made since")
    if before is None and is_absent(live):
        return None
    if live is None or live["metadata"]["uid"] != after["metadata"]["uid"]:
        raise refusal(f"the {change.kind} {change.name} that was changed is gone")
    if before is None:
        if content(live) != content(after):
            raise refusal(f"{change.kind} {change.name} has been edited since it was made")
        policy = (live.get("spec") or {}).get("persistentVolumeClaimRetentionPolicy") or {}
        if policy.get("whenDeleted") == "Delete":
            raise refusal("deleting it would delete its volumes")
        return Delete()

    now = _parts(live)
    wanted = _reverted(_parts(before), _parts(after), now, "")
    if wanted == now:
        return None
    notes = annotations_of(live)
    annotations = {k: v for k, v in notes.items() if k.startswith(_KEPT_BY_CONTROLLERS)}
    # The next `kubectl apply` finds the fields to remove in this copy of the last one.
    unchanged = notes.get(_LAST_APPLIED) == annotations_of(after).get(_LAST_APPLIED)
    if applied := (annotations_of(before) if unchanged else notes).get(_LAST_APPLIED):
        annotations[_LAST_APPLIED] = applied
    annotations |= wanted.pop("metadata/annotations")
    del now["metadata/annotations"]
    values = {f"/{key}": wanted.get(key) for key in now | wanted if wanted.get(key) != now.get(key)}
    by_helm = change.manager in (*helm.MANAGERS, None)
    return Patch(values, annotations, helm.heir(live, whose=by_helm))


def _parts(raw: Raw) -> Raw:
    """By JSON Pointer."""
    notes = annotations_of(raw)
    return {key: value for key, value in content(raw).items() if key != "metadata"} | {
        "metadata/labels": raw["metadata"].get("labels") or {},
        "metadata/annotations": {
            key: value
            for key, value in notes.items()
            if not key.startswith((*_KEPT_BY_CONTROLLERS, _LAST_APPLIED))
        },
    }


def _reverted(before: Any, after: Any, live: Any, path: str) -> Any:
    if live == after:
        return before
    if after == before or live == before:
        return live
    if not all(isinstance(value, dict | None) for value in (before, after, live)):
        raise refusal(f"{path} has been edited again since")
    before, after, live = before or {}, after or {}, live or {}
    merged = {
        key: _reverted(before.get(key), after.get(key), live.get(key), f"{path}.{key}".lstrip("."))
        for key in live | before
    }
    return {key: value for key, value in merged.items() if value is not None}


def _anew(before: Raw) -> Raw:
    meta = {key: value for key, value in before["metadata"].items() if key in _OF_A_NEW_OBJECT}
    return before | {"metadata": meta}
