"""How an object stands: what is wrong with it, and what its pods have yet to try."""

from collections.abc import Iterator
from typing import Any

from sentinel_contracts.base import WORKLOAD_KINDS

from .api import Raw

_GOOD_CONDITIONS = ("Ready", "Available", "Healthy")
_REVISION = "controller-revision-hash"
_DEFAULTED = "kubernetes.io/limit-ranger"
_BAD_CONDITIONS = ("Degraded", "Stalled", "Failed")


def trouble(raw: Raw) -> str | None:
    """A cordoned node has none: it is out of the way, and its repair is no Remediation."""
    if raw["metadata"].get("deletionTimestamp"):
        return "it is being deleted"
    status: Raw = raw["status"] if isinstance(raw.get("status"), dict) else {}
    if raw["kind"] in WORKLOAD_KINDS:
        return _unfinished_rollout(raw, status)
    if raw["kind"] == "Node" and raw["spec"].get("unschedulable"):
        return None
    for condition in status.get("conditions") or []:
        kind, holds = condition.get("type"), condition.get("status")
        good, bad = kind in _GOOD_CONDITIONS, kind in _BAD_CONDITIONS
        if (good and holds != "True") or (bad and holds == "True"):
            said = condition.get("message") or condition.get("reason") or "it gives no reason"
            return f"it reports {kind}={holds}: {said}"[:300]
    return None


def _unfinished_rollout(raw: Raw, status: Raw) -> str | None:
    if not is_observed(raw):
        return "its controller has yet to see the change"
    if raw["kind"] == "DaemonSet":
        pods = wanted = status.get("desiredNumberScheduled", 0)
        updated, ready = status.get("updatedNumberScheduled", 0), status.get("numberReady", 0)
    else:
        pods, wanted = status.get("replicas", 0), raw["spec"].get("replicas", 1)
        updated, ready = status.get("updatedReplicas", 0), status.get("readyReplicas", 0)
    if updated < pods:
        return f"its rollout has not finished, with {updated} of {pods} pods replaced"
    # An autoscaler keeps adding pods that take a while to start, and that is no rollout.
    conditions = status.get("conditions") or []
    complete = any(c.get("reason") == "NewReplicaSetAvailable" for c in conditions)
    available = any(c["type"] == "Available" and c["status"] == "True" for c in conditions)
    if ready < wanted and not (complete and available):
        return f"{ready} of {wanted} replicas are ready"
    return None


def is_observed(workload: Raw) -> bool:
    seen = workload.get("status", {}).get("observedGeneration", 0)
    return bool(seen >= workload["metadata"].get("generation", 0))


def is_ready(pod: Raw) -> bool:
    conditions = pod.get("status", {}).get("conditions") or []
    return any(c["type"] == "Ready" and c["status"] == "True" for c in conditions)


def config_maps_of(workload: Raw) -> set[str]:
    return set(_config_maps(workload["spec"]["template"]["spec"]))


def _config_maps(value: Any) -> Iterator[str]:
    if isinstance(value, list):
        for item in value:
            yield from _config_maps(item)
    elif isinstance(value, dict):
        for key, inner in value.items():
            if key in ("configMap", "configMapRef", "configMapKeyRef") and inner.get("name"):
                yield inner["name"]
            else:
                yield from _config_maps(inner)


def last_edit(raw: Raw) -> tuple[str, str | None]:
    """When its content was last written, and by which manager. API times order as text."""
    edits = [
        (entry["time"], place, entry.get("manager"))
        for place, entry in enumerate(raw["metadata"].get("managedFields") or [])
        if entry.get("time")
        and entry.get("subresource") != "status"
        and (entry.get("fieldsV1") or {}).keys() - {"f:metadata", "f:status"}
    ]
    time, _, manager = max(edits, default=(raw["metadata"].get("creationTimestamp", ""), 0, None))
    return time, manager


def started_at(pod: Raw) -> str:
    """When a container of the pod last started, and so read its configuration. Empty if never."""
    status = pod.get("status", {})
    containers = [*status.get("initContainerStatuses", []), *status.get("containerStatuses", [])]
    return max(
        (
            state.get("startedAt") or ""
            for container in containers
            for key in ("state", "lastState")
            for state in (container.get(key) or {}).values()
        ),
        default="",
    )


def took(kind: str, pod: Raw, since: str) -> bool:
    """Whether it holds what a ConfigMap or a LimitRange has said since then."""
    if kind == "ConfigMap":
        return started_at(pod) >= since
    meta = pod["metadata"]
    return _DEFAULTED in (meta.get("annotations") or {}) and meta["creationTimestamp"] >= since


def tried(config_map: Raw, pods: list[Raw]) -> tuple[bool, bool]:
    """Whether a pod that started with it as it is now is ready, and whether one is not."""
    edited, _ = last_edit(config_map)
    since = [is_ready(pod) for pod in pods if started_at(pod) >= edited]
    return any(since), not all(since)


def bears_on(raw: Raw, workload: Raw) -> bool:
    """Whether the workload's pods read the object, run as it, or are selected by it."""
    template, spec = workload["spec"]["template"], raw.get("spec") or {}
    labels = template.get("metadata", {}).get("labels") or {}
    account = template["spec"].get("serviceAccountName") or "default"
    match raw["kind"]:
        case "ConfigMap":
            return raw["metadata"]["name"] in config_maps_of(workload)
        case "LimitRange" | "ResourceQuota":
            return True
        case "ServiceAccount":
            return bool(raw["metadata"]["name"] == account)
        case "RoleBinding":
            subjects = raw.get("subjects") or []
            return any((s["kind"], s["name"]) == ("ServiceAccount", account) for s in subjects)
        case "Service":
            return bool(spec.get("selector")) and spec["selector"].items() <= labels.items()
        case "HorizontalPodAutoscaler":
            return bool(spec.get("scaleTargetRef", {}).get("name") == workload["metadata"]["name"])
    selector = spec.get("podSelector", spec.get("selector"))
    if not isinstance(selector, dict) or selector.keys() - {"matchLabels"}:
        return False
    return bool((selector.get("matchLabels") or {}).items() <= labels.items())


def _of_current_revision(stateful_set: Raw, pods: list[Raw]) -> list[Raw]:
    current = stateful_set.get("status", {}).get("updateRevision")
    return [pod for pod in pods if pod["metadata"]["labels"].get(_REVISION) == current]


def stuck_pods(stateful_set: Raw, pods: list[Raw]) -> list[Raw]:
    """Its controller waits for a pod to be ready before replacing it, whatever the template says.

    It starts them from the lowest ordinal up, so that is the order to replace them in.
    """
    stuck = [pod for pod in _of_current_revision(stateful_set, pods) if not is_ready(pod)]
    return sorted(stuck, key=lambda pod: (len(name := pod["metadata"]["name"]), name))


def settling(stateful_set: Raw, pods: list[Raw]) -> str | None:
    if not is_observed(stateful_set):
        return "its controller has yet to see the change"
    going = [pod for pod in pods if pod["metadata"].get("deletionTimestamp")]
    for pod in (*going, *stuck_pods(stateful_set, pods)):
        return f"{pod['metadata']['name']} is being replaced"
    # A pod that was just deleted is in no listing until its successor is made.
    prefix, held = stateful_set["metadata"]["name"], {pod["metadata"]["name"] for pod in pods}
    first = (stateful_set["spec"].get("ordinals") or {}).get("start", 0)
    if held - {f"{prefix}-{first + ordinal}" for ordinal in range(len(held))}:
        return "a pod is being replaced"
    return None
