"""Indicators beyond latency and errors: queues, caches, playback and regions."""

from collections import defaultdict
from dataclasses import dataclass
from statistics import median

from sentinel_contracts.base import name_of
from sentinel_contracts.evidence import Evidence, EvidenceKind, Series

from ...measuring import Shift, measure
from ...scene import Scene
from ...wording import label, percent, quantity
from .degradation import degradation
from .metrics import Metrics, metrics

QUEUES = ("queue_depth", "encoder_queue_depth")
ARRIVALS, COMPLETIONS = "queue_arrival_rate", "queue_completion_rate"
HITS = "cache_hit_ratio"
ORIGIN_ERRORS = "origin_error_rate"
FAILURES = ("playback_failure_rate", "rebuffer_ratio", ORIGIN_ERRORS)
IN_REGION = "_in:"

_LEAST_RISE = {
    **dict.fromkeys(QUEUES, 10.0),
    **dict.fromkeys((*FAILURES, "error_ratio"), 0.005),
    HITS: 0.1,
    "latency_p95": 0.02,
}
_LATEST_SAMPLES = 3
_FRESH_SECONDS = 120
_MORE_LOAD = 1.5


@dataclass(frozen=True)
class Indicators(Metrics):
    """Every shift rises as things get worse, so that of the hit ratio is taken of the misses."""

    def worsened(self, component: str, *metrics: str) -> list[Shift]:
        """Those of `metrics`, or of all, that rose clearly. They may have come down since."""
        shifts = self.of(component)
        chosen = [shifts[metric] for metric in metrics or sorted(shifts) if metric in shifts]
        return sorted(filter(worse, chosen), key=lambda shift: bool(region_of(shift)))

    def cite(self, scene: Scene, shift: Shift, claim: str | None = None) -> Evidence:
        series = shift.series
        return scene.observe(
            series.component,
            EvidenceKind.METRIC,
            claim or f"{name_of(series.component)}: {describe(shift)}.",
            self.source,
            start=shift.onset if worse(shift) else None,
            series=_mirrored(series),
        )


async def indicators(scene: Scene) -> Indicators:
    measured = await scene.view(metrics)
    shifts: dict[str, dict[str, Shift]] = defaultdict(dict)
    for component, each in measured.shifts.items():
        for metric, plain in each.items():
            shift = measure(_mirrored(plain.series), scene.since) if metric == HITS else plain
            if shift and is_indicator(metric) and is_fresh(shift, scene):
                shifts[component][metric] = shift
    return Indicators(measured.source, dict(shifts))


def is_indicator(metric: str) -> bool:
    return IN_REGION in metric or metric in (*QUEUES, ARRIVALS, COMPLETIONS, HITS, *FAILURES)


async def culprits(scene: Scene, component: str) -> list[str]:
    """The callees that are unwell now, short of those that suffer from this cache's misses."""
    view, more = await scene.view(degradation), await scene.view(indicators)
    misses = more.worsened(component, HITS)
    found = []
    for callee in view.graph.callees[component]:
        degraded, rate = view.services.get(callee), view.metrics.of(callee).get("request_rate")
        shifts = [*(degraded.shifts if degraded else []), *more.worsened(callee, *FAILURES)]
        # An origin that fails first also gets more requests, since its errors are not cached.
        overrun = (
            misses
            and rate
            and takes_more_load(rate)
            and all((misses[0].onset - s.onset).total_seconds() <= 2 * s.step for s in shifts)
        )
        if any(map(lasts, shifts)) and not overrun:
            found.append(callee)
    return found


def worse(shift: Shift) -> bool:
    least = _LEAST_RISE.get(shift.series.metric.partition(IN_REGION)[0])
    if least is None:
        return False
    return shift.rise >= least and shift.grew(2) and shift.surprise(least / 3) >= 3


def latest(shift: Shift) -> float:
    return median(shift.series.values[-_LATEST_SAMPLES:])


def lasts(shift: Shift) -> bool:
    return latest(shift) >= shift.usual + shift.rise / 2


def easing(shift: Shift) -> bool:
    """It has given back a fifth of its worst rise."""
    values, since = shift.series.values, shift.onset.timestamp()
    ends = (n + 1 for n, time in enumerate(shift.series.times) if time >= since)
    worst = max(median(values[max(0, end - _LATEST_SAMPLES) : end]) for end in ends)
    return latest(shift) - shift.usual < 0.8 * (worst - shift.usual)


def is_fresh(shift: Shift, scene: Scene) -> bool:
    return scene.now.timestamp() - shift.series.times[-1] <= max(_FRESH_SECONDS, 2 * shift.step)


def takes_more_load(rate: Shift) -> bool:
    return rate.rise > 0 and rate.grew(_MORE_LOAD)


def region_of(shift: Shift) -> str:
    return shift.series.metric.partition(IN_REGION)[2]


def describe(shift: Shift) -> str:
    metric, _, region = shift.series.metric.partition(IN_REGION)
    where = f" in {region}" if region else ""
    usual, level = (amount(shift, value) for value in (shift.usual, shift.level))
    what = "queue depth" if metric in QUEUES else label(metric)
    return f"{what}{where} {'fell' if metric == HITS else 'rose'} from {usual} to {level}"


def amount(shift: Shift, value: float) -> str:
    metric = shift.series.metric.partition(IN_REGION)[0]
    if metric == HITS:
        return percent(1 - value)
    return percent(value) if metric in FAILURES else quantity(metric, value)


def _mirrored(series: Series) -> Series:
    """Hits as misses, and back."""
    if series.metric != HITS:
        return series
    return Series(**dict(series) | {"values": [round(1 - value, 6) for value in series.values]})
