"""Check: does the mechanism hold now? A Check sharpens a Diagnosis, and none is needed for one."""

from typing import Any

from sentinel_contracts.tools import observe
from sentinel_contracts.tools.contract import ToolResult

from ...estate.gather import surroundings
from ...scene import Scene
from ...windows import metrics_read
from ..complaint import log_reads, workloads
from ..shift.indicators import indicators
from . import (
    admission,
    caches,
    dependencies,
    dns,
    gateways,
    images,
    memory,
    nodes,
    probes,
    queues,
    refusals,
    regions,
    replicas,
    scheduling,
    services,
    startup,
    storage,
)
from .case import Case
from .place import places

OF_A_WORKLOAD = (
    admission.service_account,
    admission.pods_over_quota,
    admission.claim_over_quota,
    admission.service_over_quota,
    scheduling.unschedulable,
    storage.unbound_claim,
    storage.volume_held_by_another_pod,
    storage.permission_denied,
    images.image_pull,
    startup.secret_missing,
    startup.port_conflict,
    memory.out_of_memory,
    memory.too_little_memory_to_start,
    memory.heap_exhausted,
    probes.liveness,
    probes.readiness,
    replicas.scaled_to_zero,
    replicas.autoscaler_at_its_bound,
    services.service_misses_pods,
    dependencies.wrong_address,
    dependencies.address_not_set,
    dns.name_resolution,
    gateways.misrouted_services,
)
OF_INDICATORS = (
    caches.cache_ineffective,
    caches.cache_serving_errors,
    queues.queue_backlog,
    regions.region_degraded,
)


async def read(scene: Scene) -> None:
    around, probed = await scene.view(surroundings), await scene.view(workloads.probes)
    patterns, tails = await scene.view(log_reads.patterns), await scene.view(log_reads.tails)
    by_namespace = places(around, probed)
    async for entity in scene.each(around.estate.entities.values()):
        if entity.workload is None:
            continue
        lines: list[tuple[observe.LogLine, ToolResult[Any]]] = [
            (observe.LogLine(component=p.component, message=p.sample, time=p.last_seen), source)
            for p, source in patterns.get(entity.component, [])
            if p.error
        ]
        if (tail := tails.get(entity.component)) and tail.output:
            lines += [(line, tail) for line in tail.output.lines]
        case = Case(scene, by_namespace[entity.namespace], entity, entity.workload, lines)
        for check in OF_A_WORKLOAD:
            check(case)
    nodes.read(scene, around.estate, await scene.view(metrics_read), probed)
    refusals.read(scene, around.estate)
    for component in sorted((await scene.view(indicators)).shifts):
        for of_indicators in OF_INDICATORS:
            await of_indicators(scene, component)
