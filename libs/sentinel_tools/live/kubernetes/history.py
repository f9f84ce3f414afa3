"""A workload's releases and SENTINEL's own operations on it."""

import json
import re
from dataclasses import dataclass, replace
from datetime import datetime
from itertools import pairwise
from typing import Any

from sentinel_contracts.tools import infra, repo
from sentinel_contracts.tools import kubernetes as k8s
from sentinel_runtime.workloads import REVISION_NUMBER

from ...backend import Failure, ToolError
from ...cluster_releases import releases
from . import pins
from .api import Api, Gaps, Raw

OPERATIONS = "sentinel/operations"
RESTARTED_AT = "kubectl.kubernetes.io/restartedAt"
_REUSED = "deployment.kubernetes.io/revision-history"

_COMMIT_KEY = re.compile(
    r"(?i)(?:^|[/._-])(?:commit(?:[._-]?(?:sha|id|hash))?|git[._-]?(?:sha|hash|ref)"
    r"|(?:image|git|vcs)[._-]revision)$"
)
_COMMIT = re.compile(r"[0-9a-f]{7,40}")
_COMMIT_IN_TAG = re.compile(r"(?:^|[-_.+])g?((?=\d*[a-f])[0-9a-f]{7,40})$")
_PULL_REQUEST_KEY = re.compile(r"(?i)(?:^|[/._-])pull[._-]?request$")


@dataclass(frozen=True)
class Revision:
    release: repo.Deployment
    template: Raw
    annotations: dict[str, str] | None
    """The workload's own, as they were. Only a ReplicaSet remembers them."""
    version: tuple[str | None, int | None]
    """Of the object that holds the template. It moves with each edit of that, and with scaling."""


@dataclass(frozen=True)
class History:
    workload: Raw
    revisions: list[Revision]
    """Newest first. The first is what the workload's template says now."""

    @property
    def current(self) -> Revision:
        return self.revisions[0]

    def find(self, revision: str) -> Revision | None:
        return next((r for r in self.revisions if r.release.revision == revision), None)

    def releases(self) -> list[repo.Deployment]:
        """A restart makes a revision, and is no release: it keeps the time of what it restarted."""
        found = [self.current.release]
        for newer, older in pairwise(self.revisions):
            if without_restart(newer.template) == without_restart(older.template):
                kept = {"deployed_at", "changes"}
                found[-1] = found[-1].model_copy(update=older.release.model_dump(include=kept))
            else:
                found.append(older.release)
        return found


def operations(raw: Raw) -> list[dict[str, Any]]:
    """Oldest first. An annotation that someone has mangled counts as empty."""
    try:
        entries = json.loads(annotations_of(raw).get(OPERATIONS, "[]"))
        return [e for e in entries if isinstance(e["id"], str) and isinstance(e["attempt"], int)]
    except (ValueError, TypeError, KeyError):
        return []


def annotations_of(raw: Raw) -> dict[str, str]:
    return dict(raw.get("metadata", {}).get("annotations") or {})


def history_of(workload: Raw, stored: list[Raw]) -> History:
    """`stored` are ReplicaSets or ControllerRevisions; those of other owners are passed over."""
    meta = workload["metadata"]
    owned = [
        _as_replica_set(item)
        for item in stored
        if any(o.get("uid") == meta["uid"] for o in item["metadata"].get("ownerReferences", []))
    ]
    wanted = template_of(workload)
    running = next((item for item in owned if template_of(item) == wanted), None)
    changed_at = _template_changed_at(workload)
    if running is None:
        # The workload is paused, or its controller has yet to see the template.
        stand_in = {"name": meta["name"], "creationTimestamp": changed_at}
        stand_in["generation"] = meta.get("generation")
        running = {"metadata": stand_in, "spec": {"template": wanted}}
        owned.append(running)
    by_name = {item["metadata"]["name"]: item for item in owned}
    models = {name: k8s.Workload.model_validate(item) for name, item in by_name.items()}
    models[running["metadata"]["name"]].metadata.annotations[REVISION_NUMBER] = str(2**62)
    status = infra.WorkloadStatus(
        component=f"service/{meta['name']}",
        workload=k8s.Workload(),
        replica_sets=list(models.values()),
    )
    # By name alone, as the first release gave a template that holds a secret another digest.
    undone = {str(entry.get("undid")).partition("@")[0] for entry in operations(workload)}
    revisions = []
    for release in releases(status):
        item = by_name[release.revision]
        revision = _described(release, item, undone)
        if _REUSED in annotations_of(item):
            # It was rolled back to, so its creation time is that of an earlier release.
            update = {"deployed_at": changed_at if item is running else None}
            revision = replace(revision, release=revision.release.model_copy(update=update))
        revisions.append(revision)
    return History(workload, revisions)


def _described(release: repo.Deployment, item: Raw, undone: set[str]) -> Revision:
    template, meta = template_of(item), item["metadata"]
    # A ReplicaSet can be edited in place, so its name alone would not pin what was approved.
    name = f"{release.revision}@{pins.visible('PodTemplate', template)}"
    containers = template["spec"]["containers"]
    chosen = annotations_of(template).get("kubectl.kubernetes.io/default-container")
    main = next((one for one in containers if one["name"] == chosen), containers[0])
    marks = [
        *annotations_of(template).items(),
        *template["metadata"]["labels"].items(),
        *((v["name"], v.get("value", "")) for v in main.get("env", [])),
        *annotations_of(item).items(),
    ]
    commits = [v for key, v in marks if _COMMIT_KEY.search(key) and _COMMIT.fullmatch(v)]
    commits += _COMMIT_IN_TAG.findall(release.version) if ":" not in release.version else []
    numbers = [v for key, v in marks if _PULL_REQUEST_KEY.search(key) and v.isdecimal()]
    update = {
        "revision": name,
        "commit": commits[0] if commits else None,
        "pull_request": int(numbers[0]) if numbers else None,
        "healthy": False if "uid" in meta and release.revision in undone else None,
    }
    remembered = annotations_of(item) if item.get("kind") == "ReplicaSet" else None
    version = (meta.get("uid"), meta.get("generation"))
    return Revision(release.model_copy(update=update), template, remembered, version)


def _as_replica_set(item: Raw) -> Raw:
    if item["kind"] == "ReplicaSet":
        return item
    metadata = item["metadata"] | {"annotations": {REVISION_NUMBER: str(item["revision"])}}
    return {"metadata": metadata, "spec": item["data"]["spec"]}


def template_of(item: Raw) -> Raw:
    """Without what the controller adds to its own copy."""
    template = item["spec"]["template"]
    metadata = {key: value for key, value in template.get("metadata", {}).items() if value}
    labels = {k: v for k, v in metadata.get("labels", {}).items() if k != "pod-template-hash"}
    return {"metadata": metadata | {"labels": labels}, "spec": template["spec"]}


def without_restart(template: Raw) -> Raw:
    notes = {key: value for key, value in annotations_of(template).items() if key != RESTARTED_AT}
    return template | {"metadata": template["metadata"] | {"annotations": notes}}


def _template_changed_at(workload: Raw) -> datetime | None:
    """Kubernetes keeps no such time. Both of these come no earlier, so the first is nearest."""
    edits = [
        entry["time"]
        for entry in workload["metadata"].get("managedFields", [])
        if "time" in entry and "f:template" in entry.get("fieldsV1", {}).get("f:spec", {})
    ]
    status = workload.get("status", {})
    seen = status.get("observedGeneration") == workload["metadata"].get("generation")
    bounds = [max(edits)] if edits else []
    if seen and not workload["spec"].get("paused"):
        conditions = status.get("conditions", [])
        bounds += [c["lastUpdateTime"] for c in conditions if c["type"] == "Progressing"]
    return datetime.fromisoformat(min(bounds)) if bounds else None


async def read_history(api: Api, component: str, namespace: str, gaps: Gaps) -> History | None:
    workload = await api.workload(component, namespace)
    if workload is None:
        return None
    return history_of(workload, await api.selected(kept_as(workload), workload, gaps))


def no_workload(component: str, namespace: str) -> ToolError:
    reason = f"the namespace {namespace} has no Deployment, StatefulSet or DaemonSet"
    return ToolError(Failure.UNAVAILABLE, f"{reason} for {component}")


def kept_as(workload: Raw) -> str:
    return "ReplicaSet" if workload["kind"] == "Deployment" else "ControllerRevision"
