"""How far one series has risen above its own baseline.

Everything is a median or a quantile, so holes, single spikes and leftovers of an earlier fault
move nothing.
"""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from operator import sub
from statistics import correlation, median

from sentinel_contracts.evidence import Series

from .wording import label, quantity

_FEWEST_BASELINE = 2
_FEWEST_RECENT = 3
_HELD_SHARE = 0.25
_ONSET_SHARE = 0.2
_CEILING_QUANTILE = 0.97
_UNSETTLED_RATIO = 1.5
_WELL_SECONDS, _WELL_SAMPLES = 300, 5
_TIMED_SAMPLES = 30


@dataclass(frozen=True)
class Shift:
    series: Series
    step: float
    usual: float
    ceiling: float
    """What the baseline hardly ever exceeds."""
    level: float
    """The highest level held for a quarter of the time since the trouble began."""
    onset: datetime

    @property
    def rise(self) -> float:
        return self.level - self.usual

    def grew(self, factor: float) -> bool:
        return self.level >= factor * self.usual

    def surprise(self, floor: float) -> float:
        """The rise, in units of the baseline's own widest swing, or of `floor` if that is more."""
        return self.rise / max(self.ceiling - self.usual, 0.1 * self.usual, floor)

    def describe(self) -> str:
        metric = self.series.metric
        usual, level = quantity(metric, self.usual), quantity(metric, self.level)
        return f"{label(metric)} rose from {usual} to {level}"


def measure(series: Series, since: datetime, *, held: int = 2) -> Shift | None:
    """None if the series has no baseline, or ended before the trouble.

    `held` is the fewest samples that can make a level. If one can, the latest one does.
    """
    times, values = series.times, series.values
    if len(times) <= _FEWEST_BASELINE:
        return None
    step = step_of(times)
    # A sample may be stamped with the start of the interval that it covers.
    first = bisect_right(times, since.timestamp() - step)
    if first == len(times) and since.timestamp() - times[-1] > 2 * step:
        return None
    first = min(first, max(_FEWEST_BASELINE, len(times) - _FEWEST_RECENT))
    if first < _FEWEST_BASELINE:
        return None
    recent = sorted(values[first:], reverse=True)
    level = recent[min(len(recent), max(held, math.ceil(len(recent) * _HELD_SHARE))) - 1]
    if held == 1:
        level = max(level, values[-1])

    # An alert fires some time after the fault, so the samples just before it may be part of it.
    halves = _halves(values[:first])
    ordered = sorted(halves[0] + halves[1])
    low = _quantile(ordered, 0.1)
    threshold = low + _ONSET_SHARE * (level - low)
    end = first
    while level > 2 * low and end > _FEWEST_BASELINE and values[end - 1] > threshold:
        end -= 1
    if end < first:
        halves = _halves(values[:end])
        ordered = sorted(halves[0] + halves[1])
    baseline = _calmer(halves) or ordered
    usual = _middle(baseline)
    threshold = usual + _ONSET_SHARE * (level - usual)
    onset = next((n for n in range(end, len(times)) if values[n] > threshold), first)
    return Shift(
        series=series,
        step=step,
        usual=usual,
        ceiling=_quantile(baseline, _CEILING_QUANTILE),
        level=level,
        onset=datetime.fromtimestamp(times[onset], UTC),
    )


def step_of(times: Sequence[float]) -> float:
    """The usual time between the latest samples."""
    latest = times[-_TIMED_SAMPLES:]
    return float(median(map(sub, latest[1:], latest)))


def moves_with(shift: Shift, symptom: Shift, since: datetime) -> float:
    """From 0 to 1: how well the rise keeps time with the symptom.

    A series that was already high before the symptom began, and stayed flat through it, scores 0.
    """
    began = since.timestamp() - symptom.step
    if symptom.grew(2):
        began = min(began, symptom.onset.timestamp())
    began -= max(symptom.step, (symptom.series.times[-1] - began) / 4)
    ours, theirs = [], []
    first = bisect_left(symptom.series.times, began)
    for time, value in zip(
        symptom.series.times[first:], symptom.series.values[first:], strict=True
    ):
        at = bisect_right(shift.series.times, time + shift.step / 2) - 1
        if at >= 0 and time - shift.series.times[at] <= shift.step / 2:
            ours.append(shift.series.values[at])
            theirs.append(value)
    if len(ours) < _FEWEST_RECENT:
        return 0.3
    if min(ours) == max(ours) or min(theirs) == max(theirs):
        return 0.0
    swing = min(1.0, max(0.0, shift.level - (ours[0] + min(ours)) / 2) / shift.rise)
    return max(0.0, correlation(ours, theirs)) * swing


def rose_at(shift: Shift, since: datetime) -> float:
    """From 0 to 1: how much of the rise came after the last sample from before the trouble."""
    last = bisect_right(shift.series.times, since.timestamp() - shift.step) - 1
    if last < 0 or since.timestamp() - shift.series.times[last] > 3 * shift.step:
        return 0.0
    return min(1.0, max(0.0, shift.level - shift.series.values[last]) / shift.rise)


def _halves(values: Sequence[float]) -> tuple[list[float], list[float]]:
    """The earlier and the later, each in order of size."""
    half = len(values) // 2
    return sorted(values[:half]), sorted(values[half:])


def _calmer(halves: tuple[list[float], list[float]]) -> list[float] | None:
    """The half to keep, if the other holds a warm-up or an earlier fault."""
    if len(halves[0]) < _FEWEST_RECENT:
        return None
    calm, other = sorted(halves, key=_middle)
    return calm if _middle(other) > _UNSETTLED_RATIO * _middle(calm) > 0 else None


def _middle(ordered: Sequence[float]) -> float:
    return (ordered[(len(ordered) - 1) // 2] + ordered[len(ordered) // 2]) / 2


def _quantile(ordered: Sequence[float], share: float) -> float:
    return ordered[int(share * (len(ordered) - 1))]


def passed(shift: Shift) -> bool:
    """It has been back for five minutes or five samples, and for longer than it was up."""
    times, least = shift.series.times, shift.usual + _ONSET_SHARE * shift.rise
    high = [time for time, value in zip(times, shift.series.values, strict=True) if value > least]
    well = times[-1] - max(high, default=times[-1])
    enough = min(_WELL_SECONDS, _WELL_SAMPLES * shift.step)
    return well >= max(enough, 2 * shift.step, times[-1] - well - shift.onset.timestamp())
