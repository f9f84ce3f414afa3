"""Raw spans to the answer of `observe.get_span_summary`, for every backend that holds traces."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from datetime import datetime
from operator import attrgetter
from typing import Protocol

from sentinel_contracts.evidence import Availability
from sentinel_contracts.tools.observe import (
    CallSummary,
    OperationSummary,
    SpanQuery,
    SpanSummary,
    Spread,
)


class RawSpan(Protocol):
    """`observe.Span`, or any lighter row with its fields."""

    @property
    def trace_id(self) -> str: ...
    @property
    def span_id(self) -> str: ...
    @property
    def parent_id(self) -> str | None: ...
    @property
    def component(self) -> str: ...
    @property
    def operation(self) -> str: ...
    @property
    def start(self) -> datetime: ...
    @property
    def duration_seconds(self) -> float: ...
    @property
    def error(self) -> bool | None: ...


_Operation = tuple[str, str]
_START, _IN_ORDER = attrgetter("start"), attrgetter("start", "span_id")


def summarise_spans(spans: Iterable[RawSpan], query: SpanQuery) -> SpanSummary:
    """Applies the query's window, components and limit. Pass whole traces, in any order.

    A trace belongs to the window in which it began, so no request is cut in two and made to look
    as if it had skipped its later calls.
    """
    traces: dict[str, dict[str, RawSpan]] = defaultdict(dict)
    for span in spans:
        traces[span.trace_id][span.span_id] = span
    wanted = set(query.components)
    chosen = []
    for trace_id, trace in traces.items():
        if wanted and wanted.isdisjoint(span.component for span in trace.values()):
            continue
        if query.start <= (began := min(map(_START, trace.values()))) <= query.end:
            chosen.append((began, trace_id))
    tally = _Tally()
    for _, trace_id in sorted(chosen):
        tally.add(traces[trace_id])

    operations = [o for o in tally.operations() if not wanted or o.component in wanted]
    calls = [c for c in tally.calls() if not wanted or wanted & {c.caller, c.callee}]
    cut = max(len(operations), len(calls)) > query.limit
    return SpanSummary(
        operations=sorted(operations, key=lambda o: -o.count)[: query.limit],
        calls=sorted(calls, key=lambda c: -c.count)[: query.limit],
        availability=Availability.PARTIAL if cut else Availability.COMPLETE_FOR_QUERY,
        detail=f"only the {query.limit} most frequent operations and calls" if cut else None,
    )


class _Tally:
    """Takes traces oldest first."""

    def __init__(self) -> None:
        self._durations: dict[_Operation, list[float]] = defaultdict(list)
        self._self_times: dict[_Operation, list[float]] = defaultdict(list)
        self._errors: dict[_Operation, int] = defaultdict(int)
        self._entries: dict[_Operation, int] = defaultdict(int)
        self._gaps: dict[tuple[_Operation, _Operation], list[float]] = defaultdict(list)
        self._parents: dict[tuple[_Operation, _Operation], int] = defaultdict(int)
        self._last_made: dict[tuple[_Operation, _Operation], int] = {}

    def add(self, trace: dict[str, RawSpan]) -> None:
        children: dict[str, list[RawSpan]] = defaultdict(list)
        pending: list[tuple[RawSpan, RawSpan]] = []
        for span in sorted(trace.values(), key=_IN_ORDER, reverse=True):
            if span.parent_id in trace:
                children[span.parent_id].append(span)
            else:
                pending.append((span, span))
        made = set()
        # Each span travels with the one by which the request entered its component.
        while pending:
            span, entry = pending.pop()
            operation = (span.component, span.operation)
            below, seconds = children.get(span.span_id, ()), span.duration_seconds
            own = _self_time(span, below) if below else max(0.0, seconds)
            self._durations[operation].append(seconds)
            self._self_times[operation].append(own)
            if span.error:
                self._errors[operation] += 1
            if span is entry:
                self._entries[operation] += 1
            for child in below:
                caller, callee = (entry.component, entry.operation), child.component
                call = (caller, (callee, child.operation))
                self._gaps[call].append(own)
                self._last_made[call] = self._entries[caller]
                made.add((call, entry.span_id))
                pending.append((child, entry if callee == operation[0] else child))
        for call, _ in made:
            self._parents[call] += 1

    def operations(self) -> list[OperationSummary]:
        return [
            OperationSummary(
                component=operation[0],
                operation=operation[1],
                count=len(durations),
                entries=self._entries[operation],
                errors=self._errors[operation],
                duration=_spread(durations),
                self_time=_spread(self._self_times[operation]),
            )
            for operation, durations in sorted(self._durations.items())
        ]

    def calls(self) -> list[CallSummary]:
        return [
            CallSummary(
                caller=caller[0],
                caller_operation=caller[1],
                callee=callee[0],
                callee_operation=callee[1],
                count=len(gaps),
                parents=self._parents[caller, callee],
                missed=self._entries[caller] - self._last_made[caller, callee],
                gap=_spread(gaps),
            )
            for (caller, callee), gaps in sorted(self._gaps.items())
        ]


def _self_time(span: RawSpan, children: Sequence[RawSpan]) -> float:
    """Children are compared only with each other, so another host's clock skew does no harm."""
    if len(children) == 1:
        return max(0.0, span.duration_seconds - children[0].duration_seconds)
    covered, reached = 0.0, float("-inf")
    offsets = (((c.start - span.start).total_seconds(), c.duration_seconds) for c in children)
    for begin, duration in sorted(offsets):
        covered += max(0.0, begin + duration - max(begin, reached))
        reached = max(reached, begin + duration)
    return max(0.0, span.duration_seconds - covered)


def _spread(values: list[float]) -> Spread:
    ordered = sorted(values)
    last = len(ordered) - 1
    return Spread(
        p50=round(ordered[last // 2], 6),
        p90=round(ordered[round(last * 0.9)], 6),
        latest=round(min(values[-max(3, len(values) // 5) :]), 6),
    )
