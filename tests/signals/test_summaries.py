import random
from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sentinel_contracts.evidence import Availability
from sentinel_contracts.tools.observe import LogLine, PatternQuery, Span, SpanQuery
from sentinel_replay.telemetry import Spans
from sentinel_tools import log_patterns
from sentinel_tools.log_patterns import mine_patterns, reads_as_error
from sentinel_tools.span_summary import summarise_spans

START = datetime(2031, 5, 4, tzinfo=UTC)


def at(seconds):
    return START + timedelta(seconds=seconds)


def span(id, parent, service, operation, start, duration):
    return Span(
        trace_id="t",
        span_id=id,
        parent_id=parent,
        component=f"service/{service}",
        operation=operation,
        start=at(start),
        duration_seconds=duration,
    )


TRACE = [
    span("1", None, "web", "GET /", 0, 10),
    span("2", "1", "web", "client", 1, 4),
    span("3", "1", "web", "client", 3, 4),
    span("4", "2", "stock", "count", 500, 1),
    span("5", "3", "stock", "count", 502, 1),
]


def test_self_time_counts_overlapping_children_once():
    summary = summarise_spans(TRACE, SpanQuery(start=at(0), end=at(1)))
    root = next(o for o in summary.operations if o.operation == "GET /")
    assert (root.self_time.p50, root.entries) == (4, 1)


def test_a_call_belongs_to_the_entry_operation_and_its_gap_ignores_clock_skew():
    query = SpanQuery(start=at(0), end=at(1), components=["service/stock"])
    (call,) = summarise_spans(TRACE, query).calls
    assert (call.caller_operation, call.count, call.parents, call.gap.p50) == ("GET /", 2, 1, 3)


def test_a_trace_belongs_to_the_window_in_which_it_began():
    assert not summarise_spans(TRACE, SpanQuery(start=at(1), end=at(900))).operations


def test_a_recording_gives_the_whole_of_a_trace_that_outlasts_the_window():
    held = Spans()
    held.extend(TRACE[3:])
    held.extend(TRACE[:3])
    for window in ((at(0), at(1)), (at(502), at(600))):
        assert [span.span_id for span in held.around(*window)] == list("12345")
    assert not held.around(at(1005), at(2000))


def test_a_summary_says_what_the_latest_requests_did_whatever_the_order_of_spans():
    spans = []
    for n in range(10):
        trace = [span("1", None, "web", "GET /", n, 0.9 if n >= 7 else 0.1)]
        trace += [span("2", "1", "stock", "count", n, 0.05)] if n < 6 else []
        spans += [each.model_copy(update={"trace_id": f"t{9 - n}"}) for each in trace]
    random.Random(1).shuffle(spans)
    summary = summarise_spans(spans, SpanQuery(start=at(0), end=at(10)))
    duration = summary.operations[0].duration
    assert (duration.p50, duration.latest, summary.calls[0].missed) == (0.1, 0.9, 4)


def test_a_summary_cut_to_its_limit_says_so():
    summary = summarise_spans(TRACE, SpanQuery(start=at(0), end=at(1), limit=1))
    assert (len(summary.operations), summary.availability) == (1, Availability.PARTIAL)


def test_patterns_are_counted_around_the_split_whatever_the_order_of_lines():
    lines = [
        LogLine(component="service/web", time=at(n), message=f"INFO order {n} was sent to {city}")
        for n, city in enumerate(["Oslo", "Lima", "Pune"] * 4)
    ]
    lines.append(LogLine(component="service/web", message="ERROR pool is empty", count=7))
    query = PatternQuery(start=at(0), split=at(4), end=at(9))
    mined = mine_patterns(lines, query)
    assert [(p.template, p.error, p.before, p.after) for p in mined.patterns] == [
        ("ERROR pool is empty", True, 0, 7),
        ("INFO order <*> was sent to <*>", False, 4, 6),
    ]
    random.Random(1).shuffle(lines)
    assert mine_patterns(lines, query) == mined


@pytest.mark.parametrize(
    ("message", "error"),
    [
        ("2031-05-04 10:00:00 WARN pool is nearly empty", True),
        ('{"level":"error","msg":"no stock"}', True),
        ("E0504 10:00:00.000000 1 sync.go:10] pod is stuck", True),
        ("java.net.ConnectException: Connection refused", True),
        ('10.0.0.1 - - "GET / HTTP/1.1" 502 157', True),
        ("\x1b[32mINFO\x1b[0m retried after an error", False),
        ("\x1b[33mWARN\x1b[0m pool is nearly empty", True),
        ("INFO retried after an error", False),
        ("level=info msg=done errors=0", False),
        ("listening on :8080", False),
    ],
)
def test_a_stated_level_outranks_the_words_of_a_line(message, error):
    assert reads_as_error(message) is error


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.lists(st.text("ab17_-.: #é٣\n\0", max_size=12) | st.just("\x1b[31mred5 x"), max_size=5))
def test_a_line_has_the_same_shape_among_others_as_alone(messages):
    assert log_patterns._shapes(messages) == list(map(log_patterns._shape, messages))
