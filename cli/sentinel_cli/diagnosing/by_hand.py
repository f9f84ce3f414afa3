"""The `kubectl` or `helm` command that does what a proposal would."""

import json
import re
import shlex
from typing import Any

from sentinel_contracts.base import WORKLOAD_KINDS, name_of, placed
from sentinel_contracts.remediation import Action
from sentinel_contracts.tools import infra
from sentinel_runtime.workloads import REVISION_NUMBER

Raw = dict[str, Any]

_HELM_RELEASE = re.compile(r"sh\.helm\.release\.v1\.(.+)\.v(\d+)")


def command(
    action: Action, objects: list[Raw], home: str | None, context: str | None
) -> str | None:
    namespace, component = placed(action.component or "", home)
    name, given = name_of(component), action.parameters
    beside = [raw for raw in objects if raw["metadata"].get("namespace") == namespace]
    workload = next(
        (r for r in beside if r["kind"] in WORKLOAD_KINDS and r["metadata"]["name"] == name), None
    )
    if action.tool == infra.SET_NODE_SCHEDULABLE.name:
        words = ["kubectl", "uncordon" if given["schedulable"] else "cordon", name]
    elif workload is None:
        return None
    else:
        words = _for_a_workload(action, workload, beside)
        words += ["--namespace", namespace] if words and namespace else []
    if words and context:
        words += ["--kube-context" if words[0] == "helm" else "--context", context]
    return shlex.join(words) or None


def _for_a_workload(action: Action, workload: Raw, beside: list[Raw]) -> list[str]:
    name, given = workload["metadata"]["name"], action.parameters
    whole = f"{workload['kind'].lower()}/{name}"
    if action.tool == infra.RESTART_WORKLOAD.name:
        return ["kubectl", "rollout", "restart", whole]
    if action.tool == infra.SCALE_WORKLOAD.name:
        for raw in beside:
            scaled = raw.get("spec", {}).get("scaleTargetRef", {}).get("name")
            if raw["kind"] == "HorizontalPodAutoscaler" and scaled == name:
                patch = json.dumps({"spec": {"maxReplicas": given["replicas"]}})
                return ["kubectl", "patch", "hpa", raw["metadata"]["name"], "--patch", patch]
        return ["kubectl", "scale", whole, f"--replicas={given['replicas']}"]
    if action.tool != infra.ROLLBACK_DEPLOYMENT.name:
        return []
    if helm := _helm_rollback(workload, beside):
        return helm
    revision = str(given.get("to_revision")).partition("@")[0]
    for raw in beside:
        if raw["metadata"]["name"] == revision:
            number = raw.get("revision") or raw["metadata"].get("annotations", {}).get(
                REVISION_NUMBER
            )
            return (
                ["kubectl", "rollout", "undo", whole, f"--to-revision={number}"] if number else []
            )
    return []


def _helm_rollback(workload: Raw, beside: list[Raw]) -> list[str]:
    """Only if Helm made the latest edit: else its last release is not the one at fault."""
    meta = workload["metadata"]
    release = meta.get("annotations", {}).get("meta.helm.sh/release-name")
    writes = [entry for entry in meta.get("managedFields", []) if not entry.get("subresource")]
    last = max(writes, key=lambda entry: entry.get("time", ""), default={"manager": "helm"})
    named = (
        _HELM_RELEASE.fullmatch(r["metadata"]["name"]) for r in beside if r["kind"] == "Secret"
    )
    revisions = sorted(int(match[2]) for match in named if match and match[1] == release)
    if len(revisions) < 2 or not str(last.get("manager")).lower().startswith("helm"):
        return []
    return ["helm", "rollback", release, str(revisions[-2])]
