"""What the Checks see of one namespace."""

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from sentinel_contracts.tools import infra, observe
from sentinel_contracts.tools import kubernetes as k8s
from sentinel_contracts.tools.contract import ToolResult

from ...estate.addresses import Directory
from ...estate.entities import Estate
from ...estate.gather import Surroundings


@dataclass
class Place:
    estate: Estate
    namespace: str | None
    probes: ToolResult[observe.ProbeList]
    topology: ToolResult[observe.Topology]
    reached: dict[str, bool]
    calls: set[tuple[str, str]]
    """Those that were observed."""
    objects: dict[str | None, list[Any]]
    workloads: list[infra.WorkloadStatus]
    routes: list[infra.ServiceRoute]

    def of(self, kind: str) -> list[Any]:
        return self.objects.get(kind, [])

    def known(self, kind: str) -> dict[str, Any] | None:
        """By name. None if that kind was not read, so that nothing seems absent."""
        return {o.metadata.name: o for o in self.of(kind)} if kind in self.estate.kinds else None

    @property
    def nodes(self) -> list[k8s.Node]:
        return self.estate.index.kinds["Node"]

    @cached_property
    def directory(self) -> Directory:
        return Directory(self.routes, self.namespace or "default")

    @cached_property
    def routes_of(self) -> dict[str, list[infra.ServiceRoute]]:
        """By workload. One that selects nothing may be its namesake's: `web-external` of `web`."""
        found = defaultdict(list)
        for route in self.routes:
            found[route.component].append(route)
            name = route.service.metadata.name
            if route.component == f"service/{name}" and is_empty(route):
                found[f"service/{name.rpartition('-')[0]}"].append(route)
        return found

    @cached_property
    def service_names(self) -> set[str]:
        return {route.service.metadata.name for route in self.routes}

    @cached_property
    def callees(self) -> dict[str, set[str]]:
        found = defaultdict(set)
        for caller, callee in self.calls:
            found[caller].add(callee)
        return found

    def component(self, bare: str) -> str:
        return self.estate.component("service", self.namespace, bare.removeprefix("service/"))


def is_empty(route: infra.ServiceRoute) -> bool:
    subsets = route.endpoints.subsets if route.endpoints else []
    return not any(subset.addresses and subset.ports for subset in subsets)


def places(around: Surroundings, probes: ToolResult[observe.ProbeList]) -> dict[str | None, Place]:
    estate, calls = around.estate, around.observed_calls
    reached: dict[str, bool] = defaultdict(bool)
    for probe in probes.output.probes if probes.output else []:
        reached[estate.resolve(probe.component)] |= probe.success
    found = {
        namespace: Place(
            estate, namespace, probes, around.topology, reached, calls, defaultdict(list), [], []
        )
        for namespace in {key[0] for key in (*estate.raw, *estate.holder)}
    }
    for kind, objects in estate.index.kinds.items():
        for item in objects:
            found[item.metadata.namespace].objects[kind].append(item)
    for status in estate.index.statuses:
        found[status.workload.metadata.namespace].workloads.append(status)
    for route in estate.index.routes:
        found[route.service.metadata.namespace].routes.append(route)
    return found
