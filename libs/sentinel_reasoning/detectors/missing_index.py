"""A slow statement that reads a whole table to find a few rows."""

import asyncio
import re
from dataclasses import dataclass

from sentinel_contracts.base import name_of
from sentinel_contracts.causes import Cause
from sentinel_contracts.evidence import Basis, Evidence, EvidenceKind
from sentinel_contracts.tools import observe
from sentinel_contracts.tools.contract import ToolResult
from sentinel_contracts.tools.observe import PlanNode, QueryStatistics

from ..registry import detector
from ..scene import ServiceScene
from ..signals.changes import (
    Trouble,
    flag_closeness,
    release,
    release_closeness,
    source_change,
    trouble,
)
from ..signals.degradation import degradation
from ..signals.traces import held, traces
from ..signals.wording import duration

_STATEMENTS = 3
_LEAST_SECONDS = 0.005
_LEAST_SHARE = 0.02
_TELLING_SHARE = 0.2
_LARGE_TABLE_ROWS = 10_000
_LARGE_SCAN_COST = 1000
_SELECTIVE = 0.05
_LITERAL_OR_CAST = re.compile(r"'[^']*'|::\"?[a-z_]+(?: [a-z]+)*\"?(?:\[\])?")
_COMPARED = re.compile(r"(?<![\w$])\"?([^\W\d]\w*)\"?\)* (?:[=<>]|~~|IS |IN |I?LIKE )")


@dataclass(frozen=True)
class _Scan:
    statement: QueryStatistics
    plan: ToolResult[observe.QueryPlan]
    node: PlanNode
    table: str
    columns: list[str]


@detector
async def missing_index(scene: ServiceScene) -> None:
    troubled = await scene.view(trouble)
    rise = await _added_seconds(scene) if troubled else None
    if not (troubled and rise):
        return
    component = scene.component
    statistics = await scene.read(
        observe.GET_SLOW_QUERIES, observe.SlowQueriesQuery(component=component)
    )
    slow = [
        statement
        for statement in (statistics.output.queries if statistics.output else [])
        if statement.mean_seconds >= max(_LEAST_SECONDS, _LEAST_SHARE * rise)
    ][:_STATEMENTS]
    plans = await asyncio.gather(
        *(
            scene.read(
                observe.GET_QUERY_PLAN, observe.PlanQuery(component=component, query_id=s.query_id)
            )
            for s in slow
        )
    )
    scans = [scan for pair in zip(slow, plans, strict=True) if (scan := _needless_scan(*pair))]
    if not scans:
        if plans and plans[0].output and plans[0].output.nodes:
            _rule_out(scene, slow[0], statistics, plans[0], plans[0].output.nodes)
        return
    introduced = [await _introduction(scene, troubled, scan) for scan in scans]
    scan, changes = max(zip(scans, introduced, strict=True), key=lambda pair: bool(pair[1]))

    name, columns = name_of(component), ", ".join(scan.columns)
    rows = f"all {scan.node.relation_rows:,.0f} rows" if scan.node.relation_rows else "all"
    plan = scene.observe(
        component,
        EvidenceKind.DATABASE,
        f"Its plan reads {rows} of {scan.table} to keep about {scan.node.estimated_rows:,.0f}: "
        f"no index serves the filter on {columns}.",
        scan.plan,
        excerpt=_drawn(scan.plan.output.nodes if scan.plan.output else []),
    )
    # A scan that was always there, such as a report's, says nothing about today's trouble.
    share = scan.statement.mean_seconds / rise
    other_change = await scene.view(flag_closeness) or await scene.view(release_closeness)
    proven = bool(changes) or (share >= _TELLING_SHARE and not other_change)
    released = await scene.view(release) if changes else None
    since = f"Since {released.current.version}, {name}" if released else name
    facts = {"table": scan.table, "column": columns}
    scene.propose(
        component,
        Cause.MISSING_INDEX,
        f"{since} looks up {scan.table} by {columns} with no index, so each lookup reads the "
        f"whole table: {troubled.description}.",
        basis=Basis.MECHANISM if proven else Basis.SIGNAL,
        strength=0.95 if changes else 0.8 if share >= _TELLING_SHARE else 0.3,
        supporting=[_cite(scene, scan.statement, statistics), plan, *changes, *troubled.evidence],
        onset=troubled.onset,
        explains=troubled.victims,
        facts=facts | ({"changed_by_release": "true"} if changes else {}),
        correction=f"Add an index on {scan.table} ({columns}), built without locking the table"
        + (f", before {released.current.version} is released again." if released else "."),
    )


async def _added_seconds(scene: ServiceScene) -> float | None:
    origin = (await scene.view(degradation)).origin(scene.component)
    if origin and origin.latency:
        return origin.latency.rise
    slow = (await scene.view(traces)).slow_operations().get(scene.component)
    return held(slow.self_time) if slow else None


def _needless_scan(statement: QueryStatistics, plan: ToolResult[observe.QueryPlan]) -> _Scan | None:
    """Reading a small table, or most of a large one, is what a good plan does."""
    nodes = plan.output.nodes if plan.output else []
    for node in sorted(nodes, key=lambda node: -node.total_cost):
        if not (node.node_type.endswith("Seq Scan") and node.relation and node.filter):
            continue
        if node.relation_rows:
            rows = node.relation_rows
            needless = rows >= _LARGE_TABLE_ROWS and node.estimated_rows <= _SELECTIVE * rows
        else:
            needless = node.total_cost >= max(_LARGE_SCAN_COST, node.estimated_rows)
        columns = list(dict.fromkeys(_COMPARED.findall(_LITERAL_OR_CAST.sub("", node.filter))))
        if needless and columns:
            return _Scan(statement, plan, node, node.relation, columns)
    return None


async def _introduction(scene: ServiceScene, troubled: Trouble, scan: _Scan) -> list[Evidence]:
    """Evidence that the current release brought the lookup, or none if it did not."""
    released = await scene.view(release)
    if released is None:
        return []
    deployed_at = released.current.deployed_at
    if deployed_at and deployed_at > troubled.onset + troubled.slack:
        return []
    change = await scene.view(source_change)
    if change is None:
        return [released.cite(scene, troubled)] if await scene.view(release_closeness) else []
    for file in change.files:
        lines = (file.patch or "").splitlines()
        added = _plain("\n".join(line for line in lines if line.startswith("+")))
        removed = _plain("\n".join(line for line in lines if line.startswith("-")))
        for column in scan.columns:
            dropped = "index" in removed and _plain(column) in removed
            if dropped or _plain(column) in added:
                verb = (
                    "removes the index on"
                    if dropped or "drop index" in added
                    else "adds a lookup on"
                )
                diff = scene.observe(
                    scene.component,
                    EvidenceKind.CHANGE,
                    f"{change.title} {verb} {scan.table}.{column}, in {file.path}.",
                    *change.sources,
                    excerpt=file.patch,
                )
                return [diff, released.cite(scene, troubled)]
    return []


def _plain(text: str) -> str:
    """Code spells a column in its own way, such as `userId` for `user_id`."""
    return text.replace("_", "").lower()


def _rule_out(
    scene: ServiceScene,
    statement: QueryStatistics,
    statistics: ToolResult[observe.SlowQueries],
    plan: ToolResult[observe.QueryPlan],
    nodes: list[PlanNode],
) -> None:
    index = next((node.index for node in nodes if node.index), None)
    finding = f"uses the index {index}" if index else "has no large scan that an index would spare"
    claim = f"The plan of its slowest statement {finding}."
    evidence = scene.observe(
        scene.component, EvidenceKind.DATABASE, claim, plan, excerpt=_drawn(nodes)
    )
    scene.propose(
        scene.component,
        Cause.MISSING_INDEX,
        f"A statement of {name_of(scene.component)} lacks an index.",
        basis=Basis.SIGNAL,
        strength=0,
        supporting=[_cite(scene, statement, statistics)],
        contradicting=[evidence],
        rejected_because=claim,
    )


def _cite(
    scene: ServiceScene, statement: QueryStatistics, source: ToolResult[observe.SlowQueries]
) -> Evidence:
    claim = (
        f"One statement of {name_of(scene.component)} takes {duration(statement.mean_seconds)} "
        f"on average, over {statement.calls:,} calls."
    )
    return scene.observe(
        scene.component, EvidenceKind.DATABASE, claim, source, excerpt=statement.query
    )


def _drawn(nodes: list[PlanNode]) -> str:
    return "\n".join(
        node.node_type
        + (f" using {node.index}" if node.index else "")
        + (f" on {node.relation}" if node.relation else "")
        + f"  (cost={node.total_cost:.0f} rows={node.estimated_rows:.0f})"
        + (f"\n  Filter: {node.filter}" if node.filter else "")
        for node in nodes
    )
