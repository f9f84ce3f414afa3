"""Why no node takes a pod: the scheduler's filters, run again over the nodes as they are now."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from sentinel_contracts.causes import Cause
from sentinel_contracts.changes import ObjectChange
from sentinel_contracts.tools import kubernetes as k8s

from ...estate import health
from ...estate.matching import (
    amount,
    carries,
    conditions,
    listed,
    meets,
    pairs,
    requested,
    selector_text,
    selects,
    spoken,
    tolerates,
)

_CORDON = k8s.Taint(key="node.kubernetes.io/unschedulable", effect="NoSchedule")
_SHORT_OF = {"cpu": Cause.CPU_REQUEST_UNSCHEDULABLE, "memory": Cause.MEMORY_REQUEST_UNSCHEDULABLE}

# The scheduler reports each node's first failed filter. Later filters come first here, because
# the nodes that got furthest are the ones that the pod was meant for.
_REPORTED = (
    (Cause.POD_ANTI_AFFINITY_UNMET, r"anti-affinity"),
    (Cause.CPU_REQUEST_UNSCHEDULABLE, r"Insufficient cpu"),
    (Cause.MEMORY_REQUEST_UNSCHEDULABLE, r"Insufficient memory"),
    (Cause.CONTAINER_PORT_CONFLICT, r"didn't have free ports"),
    (
        Cause.TAINT_NOT_TOLERATED,
        r"had (?:untolerated )?taint(?!.{0,3}node(?:-role)?\.kubernetes\.io/)",
    ),
    (
        Cause.SERVICE_DEGRADED,
        r"Insufficient |Too many pods|pod affinity rules|topology spread|volume",
    ),
    (Cause.NODE_AFFINITY_UNMET, r"didn't match (?:Pod's )?node (?:affinity|selector)"),
    (Cause.NODES_CORDONED, r"were unschedulable"),
)


@dataclass(frozen=True)
class Obstacle:
    cause: Cause
    detail: str
    nodes: Sequence[k8s.Node]
    """Those that it keeps the pod from."""


def reported(message: str, spec: k8s.PodSpec) -> Cause | None:
    """The cause that a FailedScheduling message gives, if it is one that has a name."""
    verdict = message.partition("preemption:")[0]
    cause = next((cause for cause, said in _REPORTED if re.search(said, verdict)), None)
    if cause is Cause.NODE_AFFINITY_UNMET and spec.node_selector and not _node_terms(spec):
        return Cause.NODE_SELECTOR_UNMET
    if cause is Cause.CPU_REQUEST_UNSCHEDULABLE:
        short = {name: int(n) for n, name in re.findall(r"(\d+) Insufficient (\w+)", verdict)}
        if short.get("memory", 0) > short.get("cpu", 0):
            return Cause.MEMORY_REQUEST_UNSCHEDULABLE
    return None if cause is Cause.SERVICE_DEGRADED else cause


def obstacle(pod: k8s.Pod, nodes: Sequence[k8s.Node], others: Sequence[k8s.Pod]) -> Obstacle | None:
    """None if some node would take the pod, as far as `others` show what the nodes hold."""
    spec = pod.spec
    placed: dict[str | None, list[k8s.Pod]] = defaultdict(list)
    for other in others:
        placed[other.spec.node_name].append(other)
    # A control plane that is closed to workloads is so by design, and is never the obstacle.
    pool = [n for n in nodes if not (health.is_control_plane(n) and _repels(n, spec))] or [*nodes]

    labelled = [node for node in pool if carries(node.metadata.labels, spec.node_selector)]
    if not labelled:
        detail = f"its nodeSelector asks for {pairs(spec.node_selector)}, which no worker node has"
        return Obstacle(Cause.NODE_SELECTOR_UNMET, detail, pool)
    wanted = [node for node in labelled if _has_affinity(node, spec)]
    if not wanted:
        rule = " or ".join(
            conditions([*term.match_expressions, *term.match_fields]) for term in _node_terms(spec)
        )
        return Obstacle(Cause.NODE_AFFINITY_UNMET, f"no node meets its affinity ({rule})", labelled)

    domains = _forbidden_domains(pod, nodes, placed)
    filters: list[Callable[[k8s.Node], tuple[Cause, str] | None]] = [
        lambda node: _tainted(node, spec),
        lambda node: _port_taken(spec, placed[node.metadata.name]),
        lambda node: _short(node, spec, placed[node.metadata.name]),
        lambda node: next((domains[d] for d in node.metadata.labels.items() if d in domains), None),
    ]
    pool = [node for node in wanted if not _cordoned(node, spec)]
    cordoned = [node for node in wanted if _cordoned(node, spec)]
    would_fit = [node for node in cordoned if not any(test(node) for test in filters)]
    last = None
    for test in filters:
        refusals = [refusal for node in pool if (refusal := test(node))]
        if refusals:
            cause, detail = Counter(sorted(refusals)).most_common(1)[0][0]
            last = Obstacle(cause, detail, [node for node in pool if test(node)])
        pool = [node for node in pool if not test(node)]
    if pool:
        return None
    if would_fit or last is None:
        names = listed(node.metadata.name for node in would_fit or cordoned)
        detail = f"every node that could take it is cordoned ({names})"
        return Obstacle(Cause.NODES_CORDONED, detail, would_fit or cordoned)
    return last


def spoiled(found: Obstacle, spec: k8s.PodSpec, changes: Sequence[ObjectChange]) -> str | None:
    """The node that last lost a label which the pod asks for, or gained the taint in its way."""
    rules = (rule for term in _node_terms(spec) for rule in term.match_expressions)
    wanted = {(rule.key, v) for rule in rules if rule.operator == "In" for v in rule.values}
    wanted = {(f"metadata.labels.{k}", v) for k, v in (*wanted, *spec.node_selector.items())}
    unlabelled = found.cause in (Cause.NODE_SELECTOR_UNMET, Cause.NODE_AFFINITY_UNMET)
    tainted = {n.metadata.name for n in found.nodes if found.cause is Cause.TAINT_NOT_TOLERATED}
    for change in (c for c in reversed(changes) if (c.kind, c.verb) == ("Node", "edited")):
        for each in change.differences:
            if unlabelled and (each.path, each.before) in wanted:
                return change.name
            if change.name in tainted and each.after and "taints" in f"{each.path}{each.after}":
                return change.name
    return None


def _node_terms(spec: k8s.PodSpec) -> list[k8s.NodeSelectorTerm]:
    affinity = spec.affinity and spec.affinity.node_affinity
    required = affinity.required_during_scheduling_ignored_during_execution if affinity else None
    return required.node_selector_terms if required else []


def _has_affinity(node: k8s.Node, spec: k8s.PodSpec) -> bool:
    fields = {"metadata.name": node.metadata.name}
    return not _node_terms(spec) or any(
        all(meets(node.metadata.labels, r) for r in term.match_expressions)
        and all(meets(fields, r) for r in term.match_fields)
        for term in _node_terms(spec)
    )


def _cordoned(node: k8s.Node, spec: k8s.PodSpec) -> bool:
    marked = node.spec.unschedulable or any(t.key == _CORDON.key for t in node.spec.taints)
    return marked and not any(tolerates(toleration, _CORDON) for toleration in spec.tolerations)


def _repels(node: k8s.Node, spec: k8s.PodSpec) -> bool:
    return _cordoned(node, spec) or _tainted(node, spec) is not None


def _tainted(node: k8s.Node, spec: k8s.PodSpec) -> tuple[Cause, str] | None:
    for taint in node.spec.taints:
        binding = taint.effect in ("NoSchedule", "NoExecute") and taint.key != _CORDON.key
        if binding and not any(tolerates(toleration, taint) for toleration in spec.tolerations):
            text = f"{taint.key}{'=' + taint.value if taint.value else ''}:{taint.effect}"
            return Cause.TAINT_NOT_TOLERATED, f"it does not tolerate the taint {text}"
    return None


def _host_ports(spec: k8s.PodSpec) -> set[tuple[int, str]]:
    return {
        (port.host_port or port.container_port, port.protocol)
        for container in spec.containers
        for port in container.ports
        if port.host_port or spec.host_network
    }


def _port_taken(spec: k8s.PodSpec, neighbours: list[k8s.Pod]) -> tuple[Cause, str] | None:
    wanted = _host_ports(spec)
    for other in neighbours if wanted else []:
        if taken := wanted & _host_ports(other.spec):
            return Cause.CONTAINER_PORT_CONFLICT, f"its host port {min(taken)[0]} is taken"
    return None


def _short(
    node: k8s.Node, spec: k8s.PodSpec, neighbours: list[k8s.Pod]
) -> tuple[Cause, str] | None:
    overshoot = {}
    for resource in _SHORT_OF:
        total, asked = amount(node.status.allocatable.get(resource)), requested(spec, resource)
        free = total - sum(requested(other.spec, resource) for other in neighbours)
        if total and asked > max(free, 0):
            overshoot[resource] = (asked - free) / total
    if not overshoot:
        return None
    resource = max(overshoot, key=lambda name: overshoot[name])
    return _SHORT_OF[resource], shortage(spec, resource)


def shortage(spec: k8s.PodSpec, resource: str) -> str:
    asked = spoken(resource, requested(spec, resource))
    return f"it requests {asked}, more than any node has free"


def _aversions(spec: k8s.PodSpec) -> list[tuple[str, k8s.LabelSelector]]:
    rule = spec.affinity and spec.affinity.pod_anti_affinity
    terms = rule.required_during_scheduling_ignored_during_execution if rule else []
    return [(term.topology_key, term.label_selector) for term in terms if term.label_selector]


def _forbidden_domains(
    pod: k8s.Pod, nodes: Sequence[k8s.Node], placed: dict[str | None, list[k8s.Pod]]
) -> dict[tuple[str, str], tuple[Cause, str]]:
    """Anti-affinity binds both ways: the pod's own rules, and those of pods already placed."""
    domains = {}
    for node in nodes:
        for other in placed[node.metadata.name]:
            for holder, shunned in ((other, pod), (pod, other)):
                for key, selector in _aversions(holder.spec):
                    if key in node.metadata.labels and selects(selector, shunned.metadata.labels):
                        whose = "its" if holder is pod else f"{other.metadata.name}'s"
                        domains[key, node.metadata.labels[key]] = (
                            Cause.POD_ANTI_AFFINITY_UNMET,
                            f"{whose} anti-affinity to pods with {selector_text(selector)} "
                            f"rules out every node left (topology key {key})",
                        )
    return domains
