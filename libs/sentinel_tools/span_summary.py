"""Raw spans to the answer of `observe.get_span_summary`, for every backend that holds traces."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from itertools import chain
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
_Children = dict[int, list[RawSpan]]
"""By the identity of their parent."""
_START, _IN_ORDER = attrgetter("start"), attrgetter("start", "trace_id", "span_id")


def summarise_spans(spans: Iterable[RawSpan], query: SpanQuery) -> SpanSummary:
    """Applies the query's window, components and limit. Pass whole traces, in any order.

    A trace belongs to the window in which it began, so no request is cut in two and made to look
    as if it had skipped its later calls.
    """
    tally, wanted = _Tally(*_trees(spans, query)), set(query.components)
    operations = [o for o in tally.operations() if not wanted or o.component in wanted]
    calls = [c for c in tally.calls() if not wanted or wanted & {c.caller, c.callee}]
    cut = max(len(operations), len(calls)) > query.limit
    return SpanSummary(
        operations=sorted(operations, key=lambda o: -o.count)[: query.limit],
        calls=sorted(calls, key=lambda c: -c.count)[: query.limit],
        availability=Availability.PARTIAL if cut else Availability.COMPLETE_FOR_QUERY,
        detail=f"only the {query.limit} most frequent operations and calls" if cut else None,
    )


def _trees(spans: Iterable[RawSpan], query: SpanQuery) -> tuple[list[RawSpan], _Children]:
    """The roots of the traces that are asked for, and what is below them. Both oldest first."""
    known: dict[tuple[str, str | None], RawSpan] = {(s.trace_id, s.span_id): s for s in spans}
    ordered = sorted(known.values(), key=_IN_ORDER)
    first = bisect_left(ordered, query.start, key=_START)
    inside = ordered[first : bisect_right(ordered, query.end, key=_START)]
    left_out = {span.trace_id for span in ordered[:first]}
    if wanted := set(query.components):
        passing = {span.trace_id for span in ordered if span.component in wanted}
        left_out |= {span.trace_id for span in inside} - passing
    roots: dict[str, list[RawSpan]] = {s.trace_id: [] for s in inside if s.trace_id not in left_out}
    children: _Children = defaultdict(list)
    for span in ordered:
        if span.trace_id in roots:
            parent = known.get((span.trace_id, span.parent_id))
            (roots[span.trace_id] if parent is None else children[id(parent)]).append(span)
    return list(chain.from_iterable(roots.values())), children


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
    def __init__(self, roots: list[RawSpan], children: _Children) -> None:
        self._operations = operations = defaultdict[_Operation, _Spans](_Spans)
        pending: list[tuple[RawSpan, _Spans, int, _Spans | None]] = [
            (span, operations[span.component, span.operation], 0, None) for span in reversed(roots)
        ]
        # Each span travels with the one by which the request entered its component.
        while pending:
            span, spans, entry, entered = pending.pop()
            spans.durations.append(seconds := span.duration_seconds)
            if span.error:
                spans.errors += 1
            if entered is None:
                entry, entered = id(span), spans
                spans.entries += 1
            if (below := children.get(id(span))) is None:
                spans.self_times.append(seconds if seconds > 0 else 0.0)
                continue
            spans.self_times.append(own := _self_time(span, below))
            for child in reversed(below):
                operation = child.component, child.operation
                call = entered.calls[operation]
                call.gaps.append(own)
                call.last_made = entered.entries
                call.entries.add(entry)
                inside = child.component == span.component
                pending.append((child, operations[operation], entry, entered if inside else None))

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
