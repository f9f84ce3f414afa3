"""Delay or loss on the network of a service or a node."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime
from typing import Any

from sentinel_contracts.base import kind_of, name_of
from sentinel_contracts.causes import Cause
from sentinel_contracts.evidence import Basis, Evidence, EvidenceKind
from sentinel_contracts.tools.contract import ToolResult

from ..registry import detector, survey
from ..scene import Scene, ServiceScene
from ..signals.changes import follows_a_change, trouble
from ..signals.complaints import complaints
from ..signals.cpu import saturations
from ..signals.degradation import Degradation, Degraded, degradation
from ..signals.metrics import RETRANSMITS
from ..signals.networks import SharedNetwork, floods, shared_network
from ..signals.reach import on_service, tempered
from ..signals.traces import Hop, Traces, traces
from ..signals.wording import duration, names

_SHARED_STRENGTH = 0.85
_HALF_GAP_SECONDS = 0.05


@survey
async def find_slow_networks(scene: Scene) -> None:
    view, spans = await scene.view(degradation), await scene.view(traces)
    for component, (strength, hops) in _slow_ends(spans).items():
        reason = f"its calls lose {duration(hops[0].gap)} in transit"
        scene.suspect(component, strength, reason, Cause.NETWORK_DELAY)
        if strength > 0.5:
            scene.affected.update(c for hop in hops for c in (hop.call.caller, hop.call.callee))
    if any(s.strength > 0.9 for s in (await scene.view(saturations)).values()):
        return
    if shared := await scene.view(shared_network):
        _propose_shared(scene, view, shared)
        return
    for origin in view.origins()[:3]:
        if _waits(view, spans, origin):
            reason = f"its {origin.describe()} while its CPU did not"
            scene.suspect(origin.component, _waiting_strength(origin), reason, Cause.NETWORK_DELAY)


@detector
async def slow_network(scene: ServiceScene) -> None:
    if not on_service(scene):
        return
    component = scene.component
    view, spans = await scene.view(degradation), await scene.view(traces)
    if end := _slow_ends(spans).get(component):
        strength, hops = end
        evidence = [_cite(scene, spans, component, hop) for hop in hops[:3]]
        ends = [component, *(hop.call.caller for hop in hops)]
        evidence += next((view.cite(scene, end) for end in ends if end in view.services), [])
        effect = (
            f"its calls spend {duration(hops[0].gap)} in transit, up from {duration(hops[0].usual)}"
        )
        lossy = all(hop.tail_only for hop in hops)
        callers = sorted(view.graph.above(component) - {component})
        strength = tempered(scene, Cause.NETWORK_DELAY, strength)
        _propose(scene, component, lossy, effect, strength, evidence, callers)
        return
    origin = view.origin(component)
    if not origin or not _waits(view, spans, origin) or component in await scene.view(saturations):
        return
    troubled = await scene.view(trouble)
    if not troubled or await scene.view(follows_a_change):
        return
    loss = _loss(scene, view, component)
    evidence = [*loss, *view.cite(scene, component), *await scene.view(complaints)]
    if origin.stalled:
        rate = view.metrics.of(component)["request_rate"].series
        claim = f"{name_of(component)} stopped reporting requests while calls to it were slow."
        source = view.metrics.source
        evidence.append(scene.observe(component, EvidenceKind.METRIC, claim, source, series=rate))
    effect = f"{troubled.description}, with no more CPU used, no slow callee and no recent change"
    strength = tempered(scene, Cause.NETWORK_DELAY, _waiting_strength(origin))
    _propose(
        scene, component, bool(loss), effect, strength, evidence, troubled.victims, origin.onset
    )


def _propose_shared(scene: Scene, view: Degradation, shared: SharedNetwork) -> None:
    sources: list[ToolResult[Any]] = [view.metrics.source, *filter(None, [shared.placement])]
    onset = min(view.services[slowed].onset for slowed in shared.slowed)
    scene.affected.update(shared.slowed)
    for component in (shared.component, *shared.alike):
        claim = (
            f"The services that slowed down together ({names(shared.slowed)}) all wait on calls "
            f"into or out of {name_of(component)}."
        )
        loss = _loss(scene, view, component)
        evidence = [*loss, scene.observe(component, EvidenceKind.TOPOLOGY, claim, *sources)]
        evidence += [e for c in shared.slowed[:4] for e in view.cite(scene, c)[:1]]
        others = [c for c in shared.slowed if c != component]
        effect = f"calls that cross it slow down {names(others or shared.slowed)}"
        strength = _SHARED_STRENGTH - (0 if component == shared.component else 0.05)
        _propose(scene, component, bool(loss), effect, strength, evidence, others, onset)
        scene.suspect(component, strength, "the slow calls all cross it", Cause.NETWORK_DELAY)


def _slow_ends(spans: Traces) -> dict[str, tuple[float, list[Hop]]]:
    """For each component at an end of a slow hop: how likely it is that the fault is at its end."""
    ends: dict[tuple[str, bool], list[Hop]] = defaultdict(list)
    for hop in sorted(spans.hops(), key=lambda hop: (-hop.call.count, -hop.gap)):
        ends[hop.call.callee, True].append(hop)
        ends[hop.call.caller, False].append(hop)
    found: dict[str, tuple[float, list[Hop]]] = {}
    for (component, inward), hops in sorted(ends.items()):
        slow = [hop for hop in hops if hop.slow]
        slow = [hop for hop in slow if _all_slow(hop)] or slow
        calls = sum(hop.calls for hop in slow)
        peers = {hop.call.caller if inward else hop.call.callee for hop in slow}
        share = sum(hop.call.count for hop in slow) / sum(hop.call.count for hop in hops)
        if share < 0.5:
            continue
        gap = max(hop.gap for hop in slow)
        strength = 0.9 * calls / (calls + 0.7) * (0.5 + share / 2) * gap / (gap + _HALF_GAP_SECONDS)
        if len(peers) == 1:
            # One slow hop cannot tell its two ends apart. The callee's is the likelier, unless
            # the caller's calls to others are slow as well.
            others = {h.call.callee for h in ends[slow[0].call.caller, False] if _all_slow(h)}
            strength *= 0.95 if inward and others <= {component} else 0.6
        if slow[0].tail_only:
            strength *= 0.5 if len(peers) > 1 else 0.25
        if strength > found.get(component, (0.0,))[0]:
            found[component] = (strength, slow)
    return found


def _all_slow(hop: Hop) -> bool:
    return hop.slow and not hop.tail_only


def _waits(view: Degradation, spans: Traces, origin: Degraded) -> bool:
    """Slower with no more work done. Where there are traces, they say where the time goes."""
    shifts = view.metrics.of(origin.component)
    cpu = shifts.get("cpu_cores") or shifts.get("cpu_ratio")
    linked = view.graph.callers[origin.component] or view.graph.callees[origin.component]
    if cpu is None or not linked or origin.component in spans.entries:
        return False
    return origin.slowness > origin.failing / 2 and origin.score >= 0.2


def _waiting_strength(origin: Degraded) -> float:
    return 0.2 + 0.55 * origin.score


def _loss(scene: Scene, view: Degradation, component: str) -> list[Evidence]:
    if not floods(view.metrics, component):
        return []
    resent = view.metrics.of(component)[RETRANSMITS]
    return [view.metrics.cite(scene, resent, name_of(component))]


def _cite(scene: Scene, spans: Traces, component: str, hop: Hop) -> Evidence:
    call = hop.call
    which = "The slowest tenth of calls" if hop.tail_only else "Calls"
    claim = (
        f"{which} from {name_of(call.caller)} to {name_of(call.callee)} "
        f"('{call.callee_operation}', {hop.calls} seen) spend {duration(hop.gap)} between the "
        f"client span and the server span, up from {duration(hop.usual)}."
    )
    return scene.observe(component, EvidenceKind.TRACE, claim, *spans.sources)


def _propose(
    scene: Scene,
    component: str,
    lossy: bool,
    effect: str,
    strength: float,
    evidence: Sequence[Evidence],
    victims: Sequence[str],
    onset: datetime | None = None,
) -> None:
    name = name_of(component)
    if kind_of(component) == "node":
        correction = f"Move the pods off {name}, then check its interface, link and traffic rules."
    else:
        correction = (
            f"Check the network path of {name}'s pods (traffic shaping, sidecar, node link), or "
            "replace the pods to give them a new one."
        )
    scene.propose(
        component,
        Cause.PACKET_LOSS if lossy else Cause.NETWORK_DELAY,
        f"The network of {name} is {'losing packets' if lossy else 'slow'}: {effect}.",
        basis=Basis.SIGNAL,
        strength=strength,
        supporting=evidence,
        onset=onset,
        explains=victims,
        correction=correction,
    )
