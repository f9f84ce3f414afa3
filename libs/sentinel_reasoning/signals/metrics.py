"""The series of each component, measured against their baselines."""

from collections import defaultdict
from dataclasses import dataclass
from datetime import timedelta
from statistics import median

from sentinel_contracts.evidence import Evidence, EvidenceKind
from sentinel_contracts.tools import observe
from sentinel_contracts.tools.contract import ToolResult

from ..scene import Scene
from .reach import neighbourhood
from .shifts import Shift, measure

LATENCIES = ("latency_mean", "latency_p50", "latency_p90", "latency_p95", "latency_p99")
RETRANSMITS = "tcp_retransmits"
_WANTED = [*LATENCIES, "error_ratio", "request_rate", "cpu_*", "memory_ratio", RETRANSMITS]

_LOOK_BACK = timedelta(hours=1)
_COARSE_STEP_SECONDS = 120
_COARSE_BASELINE_SAMPLES = 100
_MOST_POINTS = 600


@dataclass(frozen=True)
class Metrics:
    source: ToolResult[observe.SeriesList]
    shifts: dict[str, dict[str, Shift]]

    def of(self, component: str) -> dict[str, Shift]:
        return self.shifts.get(component, {})

    def rate(self, component: str) -> float | None:
        """Usual requests a second. During a fault, requests that hang are not counted."""
        shift = self.of(component).get("request_rate")
        return (shift.usual or shift.ceiling or None) if shift else None

    def cite(self, scene: Scene, shift: Shift, subject: str) -> Evidence:
        return scene.observe(
            shift.series.component,
            EvidenceKind.METRIC,
            f"{subject}: {shift.describe()}.",
            self.source,
            start=shift.onset,
            series=shift.series,
        )


async def metrics(scene: Scene) -> Metrics:
    source = await _read(scene, _LOOK_BACK)
    shifts = _measured(scene, source)
    steps = [shift.step for each in shifts.values() for shift in each.values()]
    # A few coarse samples say little about how far a series swings by itself.
    if steps and (step := median(steps)) >= _COARSE_STEP_SECONDS:
        longer = await _read(scene, timedelta(seconds=step * _COARSE_BASELINE_SAMPLES))
        if longer.output:
            return Metrics(longer, _measured(scene, longer))
    return Metrics(source, shifts)


async def _read(scene: Scene, look_back: timedelta) -> ToolResult[observe.SeriesList]:
    query = observe.MetricsQuery(
        components=neighbourhood(scene),
        metrics=_WANTED,
        start=scene.since - look_back,
        end=scene.now,
        max_points=_MOST_POINTS,
        limit=20_000,
    )
    return await scene.read(observe.QUERY_METRICS, query)


def _measured(scene: Scene, source: ToolResult[observe.SeriesList]) -> dict[str, dict[str, Shift]]:
    shifts: dict[str, dict[str, Shift]] = defaultdict(dict)
    for series in source.output.series if source.output else []:
        # CPU is an average over its interval, so one sample is already a level that was held.
        if shift := measure(series, scene.since, held=1 if series.metric.startswith("cpu") else 2):
            shifts[series.component][series.metric] = shift
    return dict(shifts)
