"""Gateway routes that do not lead to the service that they are for."""

import asyncio
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from sentinel_contracts.base import name_of
from sentinel_contracts.causes import Cause
from sentinel_contracts.evidence import Basis, EvidenceKind
from sentinel_contracts.tools import infra

from ...kube import health, reads
from ...kube.addresses import Directory, environment, is_headless
from ...kube.case import incidental
from ...kube.routes import Route, routes
from ...kube.rules import words
from ...registry import survey
from ...scene import Scene


@dataclass(frozen=True)
class _Misroute:
    route: Route
    meant: infra.ServiceRoute
    detail: str
    stranded: bool
    """No other route of the gateway leads to the service."""
    plain: bool = False
    """The route's name and its path agree on the service."""


@survey
async def misrouted_services(scene: Scene) -> None:
    """The table belongs to the gateway and the fault to another service, so Triage judges it."""
    workloads, routing, resources, topology = await asyncio.gather(
        reads.workloads(scene), reads.routing(scene), reads.resources(scene), reads.calls(scene)
    )
    if not (workloads.output and routing.output and resources.output):
        return
    config_maps = {config.metadata.name: config for config in resources.output.config_maps}
    calls = set(topology.output.calls if topology.output else [])
    for gateway in workloads.output.workloads:
        spec, via = health.template(gateway), name_of(gateway.component)
        mounted = {volume.config_map.name for volume in spec.volumes if volume.config_map}
        for config in (config_maps[name] for name in sorted(config_maps.keys() & mounted)):
            variables = environment(spec, config_maps.values())
            table = [route for text in config.data.values() for route in routes(text, variables)]
            if not table:
                continue
            namespace = gateway.workload.metadata.namespace or scene.namespace or "default"
            for wrong in _misroutes(table, Directory(routing.output.services, namespace)):
                if not (wrong.stranded or wrong.plain):
                    continue
                component, route = wrong.meant.component, wrong.route
                name = wrong.meant.service.metadata.name
                claim = f"The route {route.path or route.name} of {via} is named for {name}, "
                claim += f"but {wrong.detail}."
                evidence = [scene.observe(component, EvidenceKind.SPEC, claim, resources, routing)]
                if wrong.stranded and (gateway.component, component) in calls:
                    unrouted = f"{via} calls {name}, and none of its routes leads there."
                    kind = EvidenceKind.TOPOLOGY
                    evidence.append(scene.observe(component, kind, unrouted, topology, resources))
                doubt = incidental(scene, {component, gateway.component}, None)
                sure = not doubt
                scene.suspect(component, 1.4 if sure else 0.2, f"{via} misroutes it")
                scene.propose(
                    component,
                    Cause.GATEWAY_ROUTE_WRONG,
                    f"{via} misroutes requests for {name}: its route {route.path or route.name} "
                    f"{wrong.detail}.",
                    basis=Basis.MECHANISM if sure else Basis.SYMPTOM,
                    strength=0.8 if sure else 0.15,
                    supporting=evidence,
                    explains=[gateway.component],
                    facts={"gateway": via, "config_map": config.metadata.name},
                    correction=f"Point the route {route.name or route.path} at {name} in the "
                    f"ConfigMap {config.metadata.name}, and restart {via}.",
                )


def _misroutes(table: list[Route], directory: Directory) -> Iterator[_Misroute]:
    # Words that most Services share, such as a product's prefix, name none of them.
    counts = Counter(word for name in directory.routes for word in set(words(name)))
    common = {word for word, n in counts.items() if n > max(2, len(directory.routes) / 2)}

    def core(name: str) -> str:
        joined = "".join(word for word in words(name) if word not in common)
        return re.sub(r"(?:service|svc)$", "", joined).removesuffix("s")

    named: dict[str, list[infra.ServiceRoute]] = {}
    for name, service in directory.routes.items():
        named.setdefault(core(name), []).append(service)
    leads = {route: directory.resolve(route.host) for route in table}
    reached = {target.component for target in leads.values() if target}

    for route, target in leads.items():
        segments = [s for s in route.path.split("/") if not re.fullmatch(r"api|v\d+|\W*", s)]
        labels = [label for text in (route.name, *segments[:1]) if (label := core(text))]
        candidates = [found[0] for label in labels if len(found := named.get(label, [])) == 1]
        if target and (not candidates or target.component in {c.component for c in candidates}):
            ports = [port.port for port in target.service.spec.ports]
            if route.port and route.port not in ports and not is_headless(target.service):
                detail = f"leads to its port {route.port}, where it does not listen"
                yield _Misroute(route, target, detail, True)
        elif candidates and (target or directory.is_local(route.host)):
            detail = f"leads to {route.host}" + ("" if target else ", which does not exist")
            meant = candidates[0]
            plain = len(candidates) > 1 and candidates[1] is meant
            yield _Misroute(route, meant, detail, meant.component not in reached, plain)
