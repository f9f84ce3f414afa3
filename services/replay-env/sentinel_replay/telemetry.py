"""Metrics, logs and spans, indexed by component and time. They only ever grow."""

import sys
from array import array
from bisect import bisect_left, bisect_right, insort
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from operator import attrgetter
from typing import Any

from sentinel_contracts.tools.observe import LogLine, Span

_TIME = attrgetter("time")
_START = attrgetter("start")
_REPEATED = frozenset({"component", "operation", "pod"})


@dataclass(slots=True)
class LogRow:
    """A `LogLine` in a fraction of its memory, and quicker to read."""

    component: str
    message: str
    time: datetime | None
    pod: str | None
    previous: bool
    count: int
    trace_id: str | None
    span_id: str | None


@dataclass(slots=True)
class SpanRow:
    """Likewise a `Span`."""

    trace_id: str
    span_id: str
    parent_id: str | None
    component: str
    operation: str
    start: datetime
    duration_seconds: float
    error: bool | None


class Samples:
    def __init__(self) -> None:
        self.times, self.values = array("d"), array("d")

    def between(self, start: float, end: float) -> tuple[Sequence[float], Sequence[float]]:
        window = slice(bisect_left(self.times, start), bisect_right(self.times, end))
        return self.times[window], self.values[window]

    def latest(self, now: datetime) -> tuple[datetime, float] | None:
        last = bisect_right(self.times, now.timestamp()) - 1
        if last < 0:
            return None
        return datetime.fromtimestamp(self.times[last], UTC), self.values[last]


class Metrics:
    def __init__(self) -> None:
        self._components: dict[str, dict[str, Samples]] = {}
        self.parts: dict[tuple[str, str], dict[tuple[str, str], Samples]] = defaultdict(dict)
        """Of each component and metric, by pod and version."""

    def extend(
        self,
        component: str,
        metric: str,
        points: Iterable[tuple[float, float]],
        *,
        pod: str = "",
        version: str = "",
    ) -> None:
        """`points` come in order, and after those already held."""
        if pod or version:
            samples = self.parts[component, metric].setdefault((pod, version), Samples())
        else:
            samples = self._components.setdefault(component, {}).setdefault(metric, Samples())
        for time, value in points:
            samples.times.append(time)
            samples.values.append(value)

    def add_up_parts(self) -> None:
        """Gives a whole-service series to each metric that came only by pod or version."""
        for (component, metric), parts in list(self.parts.items()):
            if metric in self.of(component):
                continue
            # Rows by pod and rows by version count the same requests.
            chosen = {part: s for part, s in parts.items() if part[0]} or parts
            rates = self.parts.get((component, "request_rate"), {})
            at: dict[float, list[tuple[float, float]]] = defaultdict(list)
            for part, samples in sorted(chosen.items()):
                rate = rates.get(part) if metric.startswith(("error", "latency")) else None
                weights = dict(zip(rate.times, rate.values, strict=True)) if rate else {}
                for time, value in zip(samples.times, samples.values, strict=True):
                    at[time].append((value, weights.get(time, 1.0)))
            self.extend(component, metric, ((t, _whole(metric, at[t])) for t in sorted(at)))

    def of(self, component: str) -> dict[str, Samples]:
        return self._components.get(component, {})

    def select(self, components: Collection[str]) -> Iterator[tuple[str, str, Samples]]:
        for component in sorted(set(components) or self._components):
            for metric, samples in sorted(self.of(component).items()):
                yield component, metric, samples


def _whole(metric: str, weighted: list[tuple[float, float]]) -> float:
    if metric in ("request_rate", "cpu_cores", "memory_bytes"):
        return sum(value for value, _ in weighted)
    total = sum(weight for _, weight in weighted)
    return sum(value * weight for value, weight in weighted) / total if total else 0.0


def _shared(model: LogLine | Span) -> dict[str, Any]:
    """Its fields, with one copy of each name that many rows repeat."""
    return {
        field: sys.intern(value) if value and field in _REPEATED else value
        for field, value in vars(model).items()
    }


class Logs:
    def __init__(self) -> None:
        self._timed: dict[str, list[LogRow]] = defaultdict(list)
        self._untimed: dict[str, list[LogRow]] = defaultdict(list)
        self.size = 0

    def extend(self, lines: Collection[LogLine]) -> None:
        """Lines of one instant keep their order, as those of a stack trace must."""
        self.size += len(lines)
        rows = [LogRow(**_shared(line)) for line in lines]
        for line in rows:
            if line.time is None:
                self._untimed[line.component].append(line)
        for line in sorted((line for line in rows if line.time), key=_TIME):
            insort(self._timed[line.component], line, key=_TIME)

    def components(self, wanted: Collection[str]) -> list[str]:
        held = self._timed.keys() | self._untimed.keys()
        return sorted(held.intersection(wanted) if wanted else held)

    def between(self, component: str, start: datetime, end: datetime) -> list[LogRow]:
        """Oldest first, then the lines that have no time."""
        timed = self._timed[component]
        window = slice(bisect_left(timed, start, key=_TIME), bisect_right(timed, end, key=_TIME))
        return timed[window] + self._untimed[component]


class Spans:
    def __init__(self) -> None:
        self._spans: list[SpanRow] = []
        self._traces: dict[str, list[SpanRow]] = defaultdict(list)
        self._longest = timedelta()

    @property
    def size(self) -> int:
        return len(self._spans)

    def extend(self, spans: Iterable[Span]) -> None:
        rows = (SpanRow(**_shared(span)) for span in spans)
        for span in sorted(rows, key=lambda span: (span.start, span.trace_id, span.span_id)):
            insort(self._spans, span, key=_START)
            insort(trace := self._traces[span.trace_id], span, key=_START)
            self._longest = max(self._longest, trace[-1].start - trace[0].start)

    def between(self, start: datetime, end: datetime) -> list[SpanRow]:
        spans = self._spans
        return spans[bisect_left(spans, start, key=_START) : bisect_right(spans, end, key=_START)]

    def around(self, start: datetime, end: datetime) -> list[SpanRow]:
        """Among them is every span of each trace that has one in the window."""
        # Widening the window instead would overflow at the ends of the calendar.
        spans, reach = self._spans, self._longest
        first = bisect_left(spans, -reach, key=lambda span: span.start - start)
        return spans[first : bisect_right(spans, reach, key=lambda span: span.start - end)]

    def trace(self, trace_id: str) -> list[SpanRow]:
        return self._traces.get(trace_id, [])
