"""Services that do not lead to their workload's pods."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from sentinel_contracts.base import name_of
from sentinel_contracts.causes import Cause
from sentinel_contracts.evidence import Basis, Evidence, EvidenceKind
from sentinel_contracts.tools import infra
from sentinel_contracts.tools import kubernetes as k8s

from ...kube import health, reads
from ...kube.case import Case, workload_detector
from ...kube.rules import carries, listed, pairs
from ...registry import survey
from ...scene import Scene

_REFUSED = re.compile(r"(?i)refused|timed? ?out|unavailable|connect(?:ion)? (?:error|reset|fail)")


@dataclass(frozen=True)
class _Defect:
    cause: Cause
    detail: str
    remedy: str
    certain: bool
    """A container may listen on a port that it does not declare, so some defects only look so."""


@survey
async def misleading_services(scene: Scene) -> None:
    workloads, routing = await reads.workloads(scene), await reads.routing(scene)
    if not workloads.output or not routing.output:
        return
    statuses = {status.component: status for status in workloads.output.workloads}
    for route in routing.output.services:
        status = statuses.get(route.component) or statuses.get(_namesake(route))
        if status is None:
            continue
        for defect in _defects(route, status):
            reason = f"its Service {route.service.metadata.name} {defect.detail}"
            scene.suspect(status.component, 1.4 if defect.certain else 1.0, reason)


@workload_detector
async def service_misses_pods(case: Case) -> None:
    result = await reads.routing(case.scene)
    for route in result.output.services if result.output else []:
        unclaimed = route.component == f"service/{route.service.metadata.name}" and _is_empty(route)
        if case.status.component not in (route.component, unclaimed and _namesake(route)):
            continue
        name = route.service.metadata.name
        for defect in _defects(route, case.status):
            reached, probe = await case.reachability()
            summary = f"The Service {name} {defect.detail}, so its callers cannot connect."
            claim = f"The Service {name} {defect.detail}."
            spec = case.note(EvidenceKind.SPEC, claim, result, case.source)
            shown = defect.certain or reached is False
            complaint = None if shown else await _complaint(case, route.service)
            if not shown and not complaint:
                because = "Connections to it succeed." if reached else "No caller logs a failure."
                case.rule_out(defect.cause, claim, [spec, probe], because)
                continue
            empty = None
            if _is_empty(route) and not case.failing:
                claim = f"The Service {name} has no endpoints, although {case.name} is ready."
                empty = case.note(EvidenceKind.STATE, claim, result, case.source)
            # A probe of the workload says nothing of a second Service in front of it.
            contrary = probe if reached and name == case.name else None
            case.conclude(
                defect.cause,
                summary,
                [spec, empty, complaint, None if reached else probe],
                f"In the Service {name}, {defect.remedy}.",
                basis=Basis.MECHANISM if shown else Basis.SIGNAL,
                strength=0.45 if not shown else 0.65 if reached else 0.9,
                against=[contrary],
                facts={"service": name},
            )


async def _complaint(case: Case, service: k8s.Service) -> Evidence | None:
    """A caller's recent failure to connect to the Service, by its name or its address."""
    scene = case.scene
    callers = sorted(caller for caller, callee in scene.calls if callee == case.status.component)
    if not callers:
        return None
    result = await reads.logs(scene, *callers)
    names = "|".join(map(re.escape, filter(None, [service.metadata.name, service.spec.cluster_ip])))
    named = re.compile(rf"(?<![\w-])(?:{names})(?![\w-])")
    for line in sorted(result.output.lines if result.output else [], key=lambda e: e.message):
        fresh = line.time is None or line.time >= scene.since - health.RECENT
        if fresh and _REFUSED.search(line.message) and named.search(line.message):
            claim = f"{name_of(line.component)} logs that it cannot connect to {case.name}."
            return case.note(EvidenceKind.LOG, claim, result, excerpt=line.message)
    return None


def _defects(route: infra.ServiceRoute, status: infra.WorkloadStatus) -> Iterator[_Defect]:
    selector, pods = route.service.spec.selector, health.live_pods(status)
    if not selector or not pods:
        return
    selected = [pod for pod in pods if carries(pod.metadata.labels, selector)]
    if not selected:
        labels = status.workload.spec.template.metadata.labels or pods[0].metadata.labels
        unmet = {key for key, value in selector.items() if labels.get(key) != value}
        # A label that pods gain while they run, such as a role, is not the template's to give.
        assigned = all(key not in labels and key in pods[0].metadata.labels for key in unmet)
        if unmet and not assigned:
            detail = f"selects {pairs(selector)}, but the pods of {name_of(status.component)} "
            detail += f"have {pairs(labels)}"
            remedy = f"correct or remove {listed(unmet)} in the selector"
            yield _Defect(Cause.SERVICE_SELECTOR_WRONG, detail, remedy, _is_empty(route))
        return
    declared = [
        port
        for container in selected[0].spec.containers
        for port in container.ports
        if container.name in {c.name for c in health.template(status).containers}
    ]
    exposed = route.service.spec.ports
    if any(own.protocol == port.protocol for port in exposed for own in _targets(port, declared)):
        exposed = [port for port in exposed if isinstance(port.target_port, str)]
    for port in exposed:
        targets, target = _targets(port, declared), port.target_port or port.port
        if targets and all(own.protocol != port.protocol for own in targets):
            detail = f"forwards port {port.port} as {port.protocol}, "
            detail += f"but the container serves {targets[0].protocol}"
            remedy = f"set the protocol of port {port.port} to {targets[0].protocol}"
            yield _Defect(Cause.SERVICE_PROTOCOL_WRONG, detail, remedy, True)
        elif not targets and (declared or isinstance(target, str)):
            served = listed(
                f"{p.container_port}{f' ({p.name})' if p.name else ''}" for p in declared
            )
            detail = f"forwards port {port.port} to {target}, but the container serves "
            certain = isinstance(target, str) and _is_empty(route)
            right = declared[0].container_port if len(declared) == 1 else "one that is served"
            remedy = f"set the targetPort of port {port.port} to {right}"
            detail += served or "no named port"
            yield _Defect(Cause.SERVICE_PORT_WRONG, detail, remedy, certain)


def _targets(port: k8s.ServicePort, declared: list[k8s.ContainerPort]) -> list[k8s.ContainerPort]:
    target = str(port.target_port or port.port)
    return [own for own in declared if target in (own.name, str(own.container_port))]


def _is_empty(route: infra.ServiceRoute) -> bool:
    subsets = route.endpoints.subsets if route.endpoints else []
    return not any(subset.addresses and subset.ports for subset in subsets)


def _namesake(route: infra.ServiceRoute) -> str:
    """The likely owner of a Service that selects nothing: `web` for `web-external`."""
    return f"service/{route.service.metadata.name.rpartition('-')[0]}"
