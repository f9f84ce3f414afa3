"""Reads the Estate: the alert's namespace first, then those that it leads to."""

import asyncio
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from sentinel_contracts.signs import Link
from sentinel_contracts.tools import infra, observe
from sentinel_contracts.tools.contract import ToolResult

from ..scene import Scene
from ..windows import listing_read, log_patterns, metrics_read, spans_read
from . import SYSTEM_NAMESPACE, links
from .entities import Estate
from .mentions import Mentions

_FEW_NAMESPACES = 12
_QUICKLY_READ = 200
_NAME = re.compile(r"[a-z0-9][a-z0-9-]*")


@dataclass(frozen=True)
class Surroundings:
    estate: Estate
    mentions: Mentions
    topology: ToolResult[observe.Topology]
    observed_calls: set[tuple[str, str]]
    """Those that traces or metrics show, as opposed to those that settings suggest."""


async def surroundings(scene: Scene) -> Surroundings:
    estate, topology, patterns, series, spans = await asyncio.gather(
        _estate(scene),
        scene.read(observe.GET_TOPOLOGY, observe.TopologyQuery()),
        scene.view(log_patterns),
        scene.view(metrics_read),
        scene.view(spans_read),
    )
    logged = patterns.output.patterns if patterns.output else []
    scene.resolve = estate.resolve

    calls = set(topology.output.calls if topology.output else [])
    calls |= {(c.caller, c.callee) for s in spans if s.output for c in s.output.calls}
    mentions = Mentions(estate)
    measured = {each.component for each in (series.output.series if series.output else [])}
    for component in sorted(measured.union(*calls, (pattern.component for pattern in logged))):
        mentions.know(component)
    await scene.work_out(links.derive, estate, mentions, scene.now)
    calls = {(caller, callee) for caller, callee in calls if caller != callee}
    for caller, callee in sorted(calls):
        estate.link(estate.resolve(caller), Link.CALLS, estate.resolve(callee))
    return Surroundings(estate, mentions, topology, calls)


async def _estate(scene: Scene) -> Estate:
    """It does not wait for the logs, the slowest source, unless they must say where to look."""
    first = await scene.view(listing_read)
    sources, home = [first], scene.namespace or (first.output and first.output.namespace)
    listing = first.output.listing if first.output and not scene.everywhere else None
    if home and listing and (further := await _further(scene, listing, home)):
        query = infra.NamespaceQuery(
            namespace=further[0], every_kind=True, further=further[1:], cluster_wide=False
        )
        sources.append(await scene.read(infra.GET_NAMESPACE_RESOURCES, query))
    # Building it holds up the reads that follow the metrics, so those are sent first.
    await scene.view(spans_read)
    home = None if scene.everywhere else home or _only_namespace(first)
    scene.large = not listing or len(listing.objects) > _QUICKLY_READ
    return await scene.work_out(Estate, sources, home)


def _only_namespace(result: ToolResult[infra.NamespaceResources]) -> str | None:
    listing = result.output and result.output.listing
    names = set(listing.namespaces if listing else ()) - {SYSTEM_NAMESPACE}
    return min(names) if len(names) == 1 else None


async def _further(scene: Scene, listing: infra.Listing, home: str) -> list[str]:
    """All of a few. Of many, those that are named here, and those that serve every node."""
    others = {name: held for name, held in listing.namespaces.items() if name != home}
    if len(others) <= _FEW_NAMESPACES:
        return sorted(others)
    logged = (await scene.view(log_patterns)).output
    said = [pattern.sample for pattern in (logged.patterns if logged else []) if pattern.error]
    said += [name for alert in scene.alerts for name in alert.about]
    texts = [*said, *(text for raw in listing.objects for text in _leads(raw))]
    named = set(_NAME.findall(" ".join(texts).lower()))
    chosen = [name for name in others if name in named or name == SYSTEM_NAMESPACE]
    chosen += [n for n, held in others.items() if any(h.startswith("DaemonSet/") for h in held)]
    return list(dict.fromkeys(chosen))[: 2 * _FEW_NAMESPACES]


def _leads(raw: dict[str, Any]) -> Iterator[str]:
    if raw["kind"] == "Event":
        yield raw.get("message", "") if raw.get("type") != "Normal" else ""
    elif raw["kind"] not in (
        "Pod",
        "ReplicaSet",
        "Node",
        "Namespace",
        "PersistentVolume",
        "ClusterRoleBinding",
    ):
        yield str([raw.get(part) for part in ("apiVersion", "spec", "data", "webhooks", "status")])
        # Argo CD and Flux keep their objects in namespaces named after them.
        yield " ".join(raw["metadata"].get("labels", {}).values())
        yield " ".join(raw["metadata"].get("annotations", {}))
