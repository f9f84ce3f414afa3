"""The reads that cluster detectors share. The same arguments make one call a job."""

from datetime import timedelta

from sentinel_contracts.tools import infra, observe
from sentinel_contracts.tools.contract import ToolResult

from ..scene import Scene, ServiceScene

_MOST = 10_000
_LOG_LINES = 2000
_LOG_HISTORY = timedelta(hours=1)


async def workloads(scene: Scene, *components: str) -> ToolResult[infra.WorkloadList]:
    query = infra.WorkloadQuery(components=[*components], namespace=scene.namespace, limit=_MOST)
    return await scene.read(infra.GET_WORKLOAD_STATUS, query)


async def warnings(scene: Scene, component: str) -> ToolResult[infra.EventList]:
    query = infra.EventsQuery(components=[component], namespace=scene.namespace, warnings_only=True)
    return await scene.read(infra.LIST_EVENTS, query)


async def nodes(scene: Scene) -> ToolResult[infra.NodeList]:
    return await scene.read(infra.GET_NODE_STATUS, infra.NodeQuery(limit=_MOST))


async def routing(scene: Scene) -> ToolResult[infra.Routing]:
    query = infra.RoutingQuery(namespace=scene.namespace, limit=_MOST)
    return await scene.read(infra.GET_SERVICE_ROUTING, query)


async def resources(scene: Scene) -> ToolResult[infra.NamespaceResources]:
    query = infra.NamespaceQuery(namespace=scene.namespace, limit=_MOST)
    return await scene.read(infra.GET_NAMESPACE_RESOURCES, query)


async def probes(scene: Scene, *components: str) -> ToolResult[observe.ProbeList]:
    return await scene.read(observe.GET_UPTIME_PROBES, observe.ProbeQuery(components=[*components]))


async def logs(
    scene: Scene, *components: str, contains: str | None = None
) -> ToolResult[observe.LogLines]:
    query = observe.LogQuery(
        components=[*components],
        start=scene.since - _LOG_HISTORY,
        end=scene.now,
        contains=contains,
        limit=_LOG_LINES,
    )
    return await scene.read(observe.SEARCH_LOGS, query)


async def calls(scene: Scene) -> ToolResult[observe.Topology]:
    """All of them in Triage; after it, those that touch the investigator's component."""
    components = [scene.component] if isinstance(scene, ServiceScene) else []
    return await scene.read(observe.GET_TOPOLOGY, observe.TopologyQuery(components=components))
