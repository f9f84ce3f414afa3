"""One slow network behind several slow services: a node's, or that of a caller they share.

A slow network slows every call that crosses it. The callee of such a call looks slow as well,
wherever latency is measured from the calling side.
"""

from collections import defaultdict
from dataclasses import dataclass

from sentinel_contracts.tools import infra
from sentinel_contracts.tools.contract import ToolResult

from ..scene import Scene, ServiceScene
from .degradation import Degradation, Degraded, degradation
from .metrics import LATENCIES

_COMPARABLE_RISE = 0.02
_CLEAR = 0.75
_MARGIN = 0.4


@dataclass(frozen=True)
class SharedNetwork:
    component: str
    slowed: list[str]
    """The services at either end of the calls that cross it."""
    placement: ToolResult[infra.WorkloadList] | None


async def shared_network(scene: Scene) -> SharedNetwork | None:
    """Only Triage sees enough services to tell."""
    if isinstance(scene, ServiceScene):
        return None
    view = await scene.view(degradation)
    slow = _clearly_slow(view)
    origins = [origin for origin in view.origins() if origin.component in slow]
    if not origins or (len(origins) == 1 and not _echo(view, origins[0])):
        return None
    placement = await scene.read(
        infra.GET_WORKLOAD_STATUS, infra.WorkloadQuery(namespace=scene.namespace)
    )
    inside: dict[str, set[str]] = defaultdict(set)
    for workload in placement.output.workloads if placement.output else []:
        for pod in workload.pods:
            if pod.spec.node_name:
                inside[f"node/{pod.spec.node_name}"].add(workload.component)
    for origin in origins:
        inside.update({c: {c} for c in view.graph.callers[origin.component] if c in slow})

    alone = max(_match(view, slow, {origin.component}, outward=False)[0] for origin in origins[:5])
    if len(origins) == 1:
        alone -= 1
    matches = {component: _match(view, slow, members) for component, members in inside.items()}
    # A service is the narrower claim, so it wins a tie with its node.
    best = max(sorted(matches, reverse=True), key=lambda c: matches[c][0], default=None)
    if best is None or matches[best][0] < alone + _MARGIN:
        return None
    return SharedNetwork(best, matches[best][1], None if best in slow else placement)


def _clearly_slow(view: Degradation) -> set[str]:
    rises = {
        component: degraded.latency.rise
        for component, degraded in view.services.items()
        if degraded.latency and degraded.slowness >= _CLEAR
    }
    largest = max(rises.values(), default=0.0)
    return {component for component, rise in rises.items() if rise >= _COMPARABLE_RISE * largest}


def _echo(view: Degradation, origin: Degraded) -> bool:
    """Only its tail is slow and some caller is well, as when just one caller's calls are slow."""
    shifts = view.metrics.of(origin.component)
    tail_only = "latency_p50" in shifts and "latency_p50" not in origin.latencies
    callers = view.graph.callers[origin.component]
    return tail_only and any(_timed(view, c) and c not in view.services for c in callers)


def _timed(view: Degradation, component: str) -> bool:
    return not view.metrics.of(component).keys().isdisjoint(LATENCIES)


def _match(
    view: Degradation, slow: set[str], members: set[str], *, outward: bool = True
) -> tuple[float, list[str]]:
    """Slow services that a slow network around `members` explains, less well ones it should not
    have left well."""
    expected: dict[str, float] = defaultdict(float)
    waiting = set()
    for member in members:
        crossing = [(c, member) for c in view.graph.callers[member] if c not in members]
        if outward:
            crossing += [(member, c) for c in view.graph.callees[member] if c not in members]
        for caller, callee in crossing:
            waiting.add(caller)
            rates = {c: view.metrics.rate(c) or 1.0 for c in view.graph.callers[callee]}
            expected[callee] += rates[caller] / sum(rates.values())
    expected.update(dict.fromkeys(waiting, 1.0))
    explained = slow & (
        expected.keys() | view.graph.above(*waiting) | (members & slow if not outward else set())
    )
    well = [c for c in expected if c not in view.services and _timed(view, c)]
    return len(explained) - 0.5 * sum(expected[c] for c in well), sorted(explained)
