"""Raw spans to the answer of `observe.get_span_summary`, for every backend that holds traces."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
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


@dataclass(slots=True)
class _Call:
    gaps: list[float] = field(default_factory=list)
    last_made: int = 0
    """How many requests its caller had taken by then."""
    entries: set[int] = field(default_factory=set)
    """The identity of each span by which a request that made it entered."""


@dataclass(slots=True)
class _Spans:
    """Those of one operation. `calls` are made in the requests that entered by it."""

    durations: list[float] = field(default_factory=list)
    self_times: list[float] = field(default_factory=list)
    errors: int = 0
    entries: int = 0
    calls: dict[_Operation, _Call] = field(default_factory=lambda: defaultdict(_Call))


class _Tally:
    """Takes traces oldest first."""

    def __init__(self) -> None:
        self._operations: dict[_Operation, _Spans] = defaultdict(_Spans)

    def add(self, trace: dict[str, RawSpan]) -> None:
        operations = self._operations
        children: dict[str, list[RawSpan]] = defaultdict(list)
        pending: list[tuple[RawSpan, RawSpan | None, _Spans | None]] = []
        for span in sorted(trace.values(), key=_IN_ORDER, reverse=True):
            if (parent := span.parent_id) in trace:
                children[parent].append(span)
            else:
                pending.append((span, None, None))
        # Each span travels with the one by which the request entered its component.
        while pending:
            span, entry, entered = pending.pop()
            component, seconds = span.component, span.duration_seconds
            spans = operations[component, span.operation]
            below = children.get(span.span_id, ())
            own = _self_time(span, below) if below else max(0.0, seconds)
            spans.durations.append(seconds)
            spans.self_times.append(own)
            if span.error:
                spans.errors += 1
            if entered is None:
                entry, entered = span, spans
                spans.entries += 1
            for child in below:
                call = entered.calls[child.component, child.operation]
                call.gaps.append(own)
                call.last_made = entered.entries
                call.entries.add(id(entry))
                inside = child.component == component
                pending.append((child, entry, entered) if inside else (child, None, None))

    def operations(self) -> list[OperationSummary]:
        return [
            OperationSummary(
                component=operation[0],
                operation=operation[1],
                count=len(spans.durations),
                entries=spans.entries,
                errors=spans.errors,
                duration=_spread(spans.durations),
                self_time=_spread(spans.self_times),
            )
            for operation, spans in sorted(self._operations.items())
        ]

    def calls(self) -> list[CallSummary]:
        return [
            CallSummary(
                caller=caller[0],
                caller_operation=caller[1],
                callee=callee[0],
                callee_operation=callee[1],
                count=len(call.gaps),
                parents=len(call.entries),
                missed=spans.entries - call.last_made,
                gap=_spread(call.gaps),
            )
            for caller, spans in sorted(self._operations.items())
            for callee, call in sorted(spans.calls.items())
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
