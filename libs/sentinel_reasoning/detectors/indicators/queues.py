"""Work that arrives faster than healthy workers can finish it."""

from sentinel_contracts.base import name_of
from sentinel_contracts.causes import Cause
from sentinel_contracts.evidence import EvidenceKind

from ...kube import reads
from ...registry import detector
from ...scene import ServiceScene
from ...signals.indicators import (
    ARRIVALS,
    COMPLETIONS,
    QUEUES,
    amount,
    describe,
    easing,
    indicators,
    latest,
)
from ...signals.reach import on_service
from .verdict import conclude

_STALLED = 0.6
_BEHIND = 1.1


@detector
async def queue_backlog(scene: ServiceScene) -> None:
    if not on_service(scene):
        return
    component, name, view = scene.component, name_of(scene.component), await scene.view(indicators)
    depth = next(iter(view.worsened(component, *QUEUES)), None)
    if depth is None:
        return
    evidence, rejected, behind = [view.cite(scene, depth)], None, False
    arrivals, completions = (view.of(component).get(m) for m in (ARRIVALS, COMPLETIONS))
    if arrivals and completions:
        behind = latest(arrivals) >= _BEHIND * latest(completions)
        taken, done = (
            f"{amount(rate, latest(rate))} a second (usually {amount(rate, rate.usual)})"
            for rate in (arrivals, completions)
        )
        evidence.append(view.cite(scene, arrivals, f"{name} is given {taken} and ends {done}."))
    if completions and latest(completions) < _STALLED * completions.usual:
        rejected = "Its workers finish less than they used to, so their number is not the fault."
    if easing(depth):
        rejected = f"The queue is draining: it is down to {amount(depth, latest(depth))}."

    workloads = await reads.workloads(scene, component)
    for found in workloads.output.workloads[:1] if workloads.output else []:
        wanted, ready = found.workload.spec.replicas, found.workload.status.ready_replicas
        if wanted is None:
            continue
        claim = f"{ready} of the {wanted} replicas of {name} are ready."
        evidence.append(scene.observe(component, EvidenceKind.STATE, claim, workloads))
        if ready < wanted or not wanted:
            rejected = f"It lacks the workers that it should have: {claim}"
    await conclude(
        scene,
        Cause.QUEUE_BACKLOG,
        depth,
        f"{name} cannot keep up with its work: its {describe(depth)}, and is not draining.",
        evidence,
        f"Scale {name} on the depth of its queue, so that its capacity follows demand.",
        proven=behind,
        rejected_because=rejected,
    )
