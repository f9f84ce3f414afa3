"""Services that do not lead to their workload's pods."""

from collections.abc import Iterator
from dataclasses import dataclass

from sentinel_contracts.base import name_of
from sentinel_contracts.causes import Cause
from sentinel_contracts.evidence import Basis, Evidence, EvidenceKind
from sentinel_contracts.signs import Trait
from sentinel_contracts.tools import infra
from sentinel_contracts.tools import kubernetes as k8s

from ...estate import health
from ...estate.matching import carries, listed, pairs
from .case import Case
from .place import is_empty


@dataclass(frozen=True)
class _Defect:
    cause: Cause
    detail: str
    remedy: str
    certain: bool
    """A container may listen on a port that it does not declare, so some defects only look so."""


def service_misses_pods(case: Case) -> None:
    for route in case.place.routes_of[case.status.component]:
        name = route.service.metadata.name
        for defect in _defects(route, case.status):
            # Pods that fail would not be reached through a sound Service either.
            if case.crashing and defect.cause is not Cause.SERVICE_SELECTOR_WRONG:
                continue
            reached, probe = case.reachability()
            summary = f"The Service {name} {defect.detail}, so its callers cannot connect."
            claim = f"The Service {name} {defect.detail}."
            spec = case.note(EvidenceKind.SPEC, claim)
            shown = defect.certain or reached is False
            complaint = None if shown else _complaint(case)
            if not shown and not complaint:
                because = "Connections to it succeed." if reached else "No caller logs a failure."
                case.rule_out(defect.cause, claim, [spec, probe], because)
                continue
            empty = None
            if is_empty(route) and not case.failing:
                claim = f"The Service {name} has no endpoints, although {case.name} is ready."
                empty = case.note(EvidenceKind.STATE, claim)
            case.conclude(
                defect.cause,
                summary,
                [spec, empty, complaint, None if reached else probe],
                f"In the Service {name}, {defect.remedy}.",
                basis=Basis.MECHANISM if shown and not reached else Basis.SIGNAL,
                strength=0.45 if not shown else 0.65 if reached else 0.9,
                fields=["selector", "ports", "labels"],
                facts={"service": name},
            )


def _complaint(case: Case) -> Evidence | None:
    """A caller's recent failure to connect to the Service, by its name or its address."""
    failures = (sign for sign in case.scene.signs if Trait.RELAYED in sign.traits)
    sign = next((s for s in failures if case.entity.component in s.points_to), None)
    return case.scene.evidence[sign.evidence[0]] if sign else None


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
            yield _Defect(Cause.SERVICE_SELECTOR_WRONG, detail, remedy, is_empty(route))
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
            certain = isinstance(target, str) and is_empty(route)
            right = declared[0].container_port if len(declared) == 1 else "one that is served"
            remedy = f"set the targetPort of port {port.port} to {right}"
            detail += served or "no named port"
            yield _Defect(Cause.SERVICE_PORT_WRONG, detail, remedy, certain)


def _targets(port: k8s.ServicePort, declared: list[k8s.ContainerPort]) -> list[k8s.ContainerPort]:
    target = str(port.target_port or port.port)
    return [own for own in declared if target in (own.name, str(own.container_port))]
