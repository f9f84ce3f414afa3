"""Pods that no node will take."""

import re
from datetime import timedelta

from sentinel_contracts.causes import Cause
from sentinel_contracts.evidence import Basis, EvidenceKind
from sentinel_contracts.signs import Link, Reader
from sentinel_contracts.tools import kubernetes as k8s

from ...estate import health
from ...estate.entities import Estate
from ...estate.matching import amount, requested, spoken
from . import placement
from .case import Case

_CORRECTIONS = {
    Cause.CPU_REQUEST_UNSCHEDULABLE: "Lower the CPU request of {}, or free or add node capacity.",
    Cause.MEMORY_REQUEST_UNSCHEDULABLE: "Lower the memory request of {}, or free or add capacity.",
    Cause.NODE_AFFINITY_UNMET: "Correct the required node affinity of {}, or label a node for it.",
    Cause.NODE_SELECTOR_UNMET: "Correct the nodeSelector of {}, or label a node for it.",
    Cause.NODES_CORDONED: "Uncordon a node that suits {}, once its maintenance allows.",
    Cause.POD_ANTI_AFFINITY_UNMET: "Make the anti-affinity that blocks {} preferred, or add nodes.",
    Cause.TAINT_NOT_TOLERATED: "Give {} a toleration for the taint, or remove the taint.",
    Cause.CONTAINER_PORT_CONFLICT: "Give {} a host port that is free, or none.",
}
# Pods of other namespaces, which are not read, can be what stands in the way of these.
_BEYOND_SIGHT = {
    Cause.POD_ANTI_AFFINITY_UNMET: "anti-affinity rules out every node left",
    Cause.CONTAINER_PORT_CONFLICT: "its host port is taken on every node left",
}
_FIELDS = {
    Cause.CPU_REQUEST_UNSCHEDULABLE: ["cpu"],
    Cause.MEMORY_REQUEST_UNSCHEDULABLE: ["memory"],
    Cause.NODE_AFFINITY_UNMET: ["nodeAffinity"],
    Cause.NODE_SELECTOR_UNMET: ["nodeSelector"],
    Cause.POD_ANTI_AFFINITY_UNMET: ["podAntiAffinity"],
    Cause.TAINT_NOT_TOLERATED: ["tolerations", "nodeSelector", "nodeAffinity"],
    Cause.CONTAINER_PORT_CONFLICT: ["hostNetwork", "hostPort"],
}
_MORE_PODS = ("replicas", "minReplicas")
_MADE_BY = (Link.MANAGED_BY, Link.REFERS_TO)
_PROVIDES_NODES = re.compile(r"^(?:Node(?:Pool|Claim)|Machine\w*) |cluster-autoscaler")
_JUST_BEFORE = timedelta(minutes=3)
_RESOURCES = {Cause.CPU_REQUEST_UNSCHEDULABLE: "cpu", Cause.MEMORY_REQUEST_UNSCHEDULABLE: "memory"}


def unschedulable(case: Case) -> None:
    pending = [pod for pod in case.failing if health.is_unplaced(pod)]
    if not pending:
        return
    warnings = case.warnings(pending, "FailedScheduling")
    warning = next((w for w in warnings if "nodes are available" in w.message), None)
    about = warning.involved_object.name if warning else None
    pod = next((pod for pod in pending if pod.metadata.name == about), pending[0])
    scheduled = health.condition(pod.status.conditions, "PodScheduled")
    message = (scheduled and scheduled.message) or (warning.message if warning else "")
    if "persistentvolumeclaim" in message.lower():
        return
    reported = placement.reported(message, pod.spec)

    known, estate = case.place.nodes, case.place.estate
    found = placement.obstacle(pod, known, estate.placed_pods) if known else None
    if found and all(map(_is_sick, found.nodes)):
        words = f"Pods of {case.name} need a node that is unwell"
        sick = [f"node/{node.metadata.name}" for node in found.nodes]
        case.scene.sign(
            case.entity.component, Reader.CHECK, words, [case.state()], weight=0.3, points_to=sick
        )
        return
    unseen = reported in _BEYOND_SIGHT or reported in _RESOURCES
    if found and unseen and found.cause not in (reported, Cause.NODES_CORDONED):
        found = None
    cause = found.cause if found else reported
    if cause is None:
        return

    detail = found.detail if found else _as_reported(cause, pod.spec)
    checked = outdated = None
    if found:
        checked = case.note(EvidenceKind.SPEC, f"No node suits {case.name}: {detail}.")
    elif known and not unseen:
        outdated = case.note(EvidenceKind.SPEC, f"A node suits {case.name} now.")
    if found and cause not in _RESOURCES and not unseen and message:
        short = f"The cluster has no room for {case.name}."
        because = "The scheduler reports no shortage on a node that the pod may use."
        case.rule_out(Cause.CPU_REQUEST_UNSCHEDULABLE, short, [checked], because)
    crowded = cause in _RESOURCES and _would_fit_alone(pod, known, _RESOURCES[cause])
    facts = {}
    if found and cause is Cause.NODES_CORDONED:
        healthy = [node for node in found.nodes if not health.not_ready(node)]
        facts["node"] = min(node.metadata.name for node in healthy)
    node = facts.get("node") or (found and placement.spoiled(found, pod.spec, estate.changes))
    case.conclude(
        cause,
        f"{case.name} cannot be scheduled: {detail}.",
        [
            checked,
            outdated,
            case.quote(warning, "The scheduler finds no node for its pod."),
            case.state(),
        ],
        _CORRECTIONS[cause].format(case.name),
        basis=Basis.SIGNAL if outdated or crowded else Basis.MECHANISM,
        # With no word from the scheduler, it may be the scheduler itself that has stopped.
        strength=0.6 if outdated else 0.69 if crowded else 0.95 if message else 0.85,
        fields=[
            *_FIELDS.get(cause, []),
            *(_MORE_PODS if crowded or cause in _BEYOND_SIGHT else ()),
        ],
        facts=facts,
        blames=("Node", node) if node else None,
        points_to=[*_providers(estate), *_newcomers(case, pod, _RESOURCES[cause])]
        if crowded
        else [],
    )


def _would_fit_alone(pod: k8s.Pod, nodes: list[k8s.Node], resource: str) -> bool:
    """Then the request is sound, and the question is where the room went."""
    # No node is ever empty: its daemons take about a tenth.
    asked = requested(pod.spec, resource) / 0.9
    return any(asked <= amount(node.status.allocatable.get(resource)) for node in nodes)


def _providers(estate: Estate) -> list[str]:
    """What the nodes come from, and the nodes that are down."""
    made = {
        b for (a, b), link in estate.links.items() if a.startswith("node/") and link in _MADE_BY
    }
    made |= {
        e.component
        for e in estate.entities.values()
        if _PROVIDES_NODES.search(f"{e.kind} {e.name}")
    }
    down = (n for n in estate.index.kinds["Node"] if health.not_ready(n))
    return sorted(made | {f"node/{node.metadata.name}" for node in down})


def _newcomers(case: Case, pod: k8s.Pod, resource: str) -> list[str]:
    """Signs the workloads that took at least as much room just before, and had not held it."""
    began, found = health.unready_since(pod), []
    for entity in case.place.estate.entities.values() if began else ():
        live = health.live_pods(entity.workload) if entity.workload else []
        times = [(p, p.metadata.creation_timestamp) for p in live if p.spec.node_name]
        new = [(p, t) for p, t in times if began and t and abs(t - began) <= _JUST_BEFORE]
        replaced = (
            entity.workload and len(entity.workload.replica_sets) > 1 and len(new) == len(live)
        )
        taken = sum(requested(each.spec, resource) for each, _ in new)
        if entity is case.entity or replaced or not new or taken < requested(pod.spec, resource):
            continue
        words = f"{entity.title} started {len(new)} pods that request {spoken(resource, taken)}"
        # A workload may take free room. It is at fault only if it can turn others out.
        preempts = (new[0][0].spec.priority or 0) > (pod.spec.priority or 0)
        words += f", at a priority that lets them preempt those of {case.name}" * preempts
        whose = entity.component if preempts else case.entity.component
        start = min(time for _, time in new)
        seen = case.scene.observe(
            entity.component,
            EvidenceKind.STATE,
            f"{words}.",
            *case.place.estate.sources,
            start=start,
        )
        case.scene.sign(whose, Reader.CONTRAST, words, [seen], weight=0.65, start=start)
        found += [entity.component] * preempts
    return found


def _as_reported(cause: Cause, spec: k8s.PodSpec) -> str:
    if cause in _RESOURCES:
        return placement.shortage(spec, _RESOURCES[cause])
    return _BEYOND_SIGHT.get(cause) or f"the scheduler reports {cause.replace('_', ' ')}"


def _is_sick(node: k8s.Node) -> bool:
    """Kubernetes itself taints a node that is short of something, or cannot be reached."""
    own = (t.key or "" for t in node.spec.taints if t.key != "node.kubernetes.io/unschedulable")
    return bool(health.not_ready(node)) or any(key.startswith("node.kubernetes.io/") for key in own)
