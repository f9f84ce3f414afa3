"""The reads that several readers share, and the times that they cover."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from statistics import median

from sentinel_contracts.tools import infra, observe
from sentinel_contracts.tools.contract import ToolResult

from .measuring import measure, step_of
from .scene import Scene

_METRICS_LOOK_BACK = timedelta(hours=2)
_LOOK_BACK = timedelta(hours=24)
_ALERT_DELAY = timedelta(seconds=90)
_COARSE_STEP_SECONDS = 120
_COARSE_BASELINE_SAMPLES = 100
_MOST_POINTS = 600
_MOST_WORKLOADS = 200
_MOST = 20_000


@dataclass(frozen=True)
class Windows:
    """The time between the two belongs to neither: the fault may have begun anywhere in it."""

    baseline_start: datetime
    baseline_end: datetime
    trouble_start: datetime


async def listing_read(scene: Scene) -> ToolResult[infra.NamespaceResources]:
    further = ["*"] if scene.everywhere else []
    query = infra.NamespaceQuery(namespace=scene.namespace, every_kind=True, further=further)
    return await scene.read(infra.GET_NAMESPACE_RESOURCES, query)


async def metrics_read(scene: Scene) -> ToolResult[observe.SeriesList]:
    listed = (await scene.view(listing_read)).output if scene.everywhere else None
    workloads = [
        f"service/{meta.get('namespace')}/{meta.get('name')}"
        for raw in (listed.listing.objects if listed and listed.listing else [])
        if raw["kind"] in ("Deployment", "StatefulSet")
        and isinstance(meta := raw["metadata"], dict)
    ]

    async def read(look_back: timedelta) -> ToolResult[observe.SeriesList]:
        query = observe.MetricsQuery(
            components=workloads[:_MOST_WORKLOADS],
            start=scene.since - look_back,
            end=scene.now,
            split=True,
            max_points=_MOST_POINTS,
            limit=_MOST,
        )
        return await scene.read(observe.QUERY_METRICS, query)

    source = await read(_METRICS_LOOK_BACK)
    steps = [
        step_of(series.times)
        for series in (source.output.series if source.output else [])
        if len(series.times) > 2
    ]
    # A few coarse samples say little about how far a series swings by itself.
    if steps and (step := median(steps)) >= _COARSE_STEP_SECONDS:
        longer = await read(timedelta(seconds=step * _COARSE_BASELINE_SAMPLES))
        return longer if longer.output else source
    return source


async def windows(scene: Scene) -> Windows:
    """An alert fires some time after its fault. Its service's metrics may show how long after."""
    source, alerted = await scene.view(metrics_read), scene.alerted
    shifts = (
        measure(series, scene.since)
        for series in (source.output.series if source.output else [])
        if series.component in alerted and not (series.pod or series.version)
        if series.metric.startswith(("latency", "error"))
    )
    onsets = [s.onset for s in shifts if s and s.grew(3) and s.surprise(0.002) >= 3]
    began = min([scene.since, *onsets])
    return Windows(began - _LOOK_BACK, began - _ALERT_DELAY, min(began, scene.now - _ALERT_DELAY))


async def log_patterns(scene: Scene, *components: str) -> ToolResult[observe.LogPatterns]:
    when = await scene.view(windows)
    query = observe.PatternQuery(
        components=list(components),
        start=when.baseline_start,
        baseline_end=when.baseline_end,
        split=when.trouble_start,
        end=scene.now,
        limit=10_000,
    )
    return await scene.read(observe.GET_LOG_PATTERNS, query)


async def spans_read(scene: Scene) -> list[ToolResult[observe.SpanSummary]]:
    """Since the trouble began and, if anything was traced then, before it."""
    when = await scene.view(windows)
    recent = observe.SpanQuery(start=when.trouble_start, end=scene.now, limit=_MOST)
    after = await scene.read(observe.GET_SPAN_SUMMARY, recent)
    if not (after.output and after.output.operations):
        return [after]
    window = {"start": when.baseline_start, "end": when.baseline_end}
    return [after, await scene.read(observe.GET_SPAN_SUMMARY, recent.model_copy(update=window))]
