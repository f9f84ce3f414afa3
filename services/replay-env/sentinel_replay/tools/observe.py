"""`observe.*`."""

from collections.abc import Callable, Iterable
from datetime import datetime, timedelta
from statistics import median
from typing import Any

from sentinel_contracts.alerts import Severity
from sentinel_contracts.base import name_of
from sentinel_contracts.evidence import Series
from sentinel_contracts.tools import observe
from sentinel_contracts.tools.contract import Window
from sentinel_tools.bounds import cut_short
from sentinel_tools.log_patterns import mine_patterns, reads_as_error
from sentinel_tools.span_summary import summarise_spans

from ..state import State
from ..telemetry import LogRow, Metrics, SpanRow
from .handlers import answers, held

_HEALTH_SIGNALS = ("request_rate", "error_ratio", "latency_p95")
_PROBE = "probe_success"
_BASELINE = timedelta(hours=1)


def _metrics(state: State) -> Metrics:
    return held(state.material.metrics, "metrics")


def _end(state: State, query: Window) -> datetime:
    """What a Recording holds from after the clock has not happened yet."""
    return min(query.end, state.now)


@answers(observe.GET_SERVICE_HEALTH)
def get_service_health(state: State, query: observe.HealthQuery) -> observe.HealthList:
    latest: dict[str, dict[str, Any]] = {}
    for component, metric, samples in _metrics(state).select(query.components):
        if metric in _HEALTH_SIGNALS and (sample := samples.latest(state.now)):
            fields = latest.setdefault(component, {"component": component, "sampled_at": sample[0]})
            fields |= {metric: sample[1], "sampled_at": max(fields["sampled_at"], sample[0])}
    services = [observe.ServiceHealth(**fields) for fields in latest.values()]
    return observe.HealthList(
        services=services[: query.limit], **cut_short(len(services), query.limit, "services")
    )


def _series(
    state: State, query: observe.SeriesQuery, wanted: Callable[[str], bool]
) -> dict[str, Any]:
    found = []
    start, end = query.start.timestamp(), _end(state, query).timestamp()
    metrics, split = _metrics(state), isinstance(query, observe.MetricsQuery) and query.split
    for component, metric, whole in metrics.select(query.components):
        if not wanted(metric):
            continue
        parts = sorted(metrics.parts.get((component, metric), {}).items()) if split else []
        for (pod, version), samples in [(("", ""), whole), *parts]:
            times, values = samples.between(start, end)
            if times:
                # Counted from the end, so that thinning never drops the latest sample.
                step = -(-len(times) // query.max_points)
                kept = slice((len(times) - 1) % step, None, step)
                found.append(
                    Series(
                        component=component,
                        metric=metric,
                        pod=pod or None,
                        version=version or None,
                        times=times[kept],
                        values=values[kept],
                    )
                )
    return {"series": found[: query.limit], **cut_short(len(found), query.limit, "series")}


@answers(observe.QUERY_METRICS)
def query_metrics(state: State, query: observe.MetricsQuery) -> observe.SeriesList:
    names = set(query.metrics)
    prefixes = tuple(name[:-1] for name in names if name.endswith("*"))
    return observe.SeriesList(
        **_series(state, query, lambda m: not names or m in names or m.startswith(prefixes))
    )


@answers(observe.GET_RESOURCE_USAGE)
def get_resource_usage(state: State, query: observe.UsageQuery) -> observe.ResourceUsage:
    prefixes = tuple(f"{name}_" for name in query.resources or ("cpu", "memory", "network"))
    return observe.ResourceUsage(**_series(state, query, lambda m: m.startswith(prefixes)))


@answers(observe.GET_SLO_STATUS)
def get_slo_status(state: State, query: observe.SloQuery) -> observe.SloList:
    defined = {
        f"service/{name}": service.objectives
        for name, service in sorted(state.context.services.items())
        if service.objectives is not None
    }
    objectives = []
    for component, indicators in held(defined or None, "service level objectives").items():
        if query.components and component not in query.components:
            continue
        for indicator in indicators:
            measured: dict[str, Any] = {}
            samples = _metrics(state).of(component).get(indicator.metric)
            if samples and (latest := samples.latest(state.now)):
                _, past = samples.between(
                    (state.now - _BASELINE).timestamp(), state.now.timestamp()
                )
                baseline = median(past) if past else None
                measured = {"sampled_at": latest[0], "value": latest[1], "baseline": baseline}
            objectives.append(observe.Slo(component=component, indicator=indicator, **measured))
    return observe.SloList(objectives=objectives)


@answers(observe.LIST_ALERTS)
def list_alerts(state: State, query: observe.AlertsQuery) -> observe.AlertList:
    found = []
    for alert in state.webhook.alerts:
        labels = alert.labels
        component = next(
            (f"{kind}/{labels[kind]}" for kind in ("service", "node") if labels.get(kind)), None
        )
        if (
            alert.status.strip().lower() != "firing"
            or labels.get("alertname") in state.ended_alerts
        ):
            continue
        if query.components and component not in query.components:
            continue
        severity = labels.get("severity", "").lower()
        found.append(
            observe.FiringAlert(
                name=labels.get("alertname", ""),
                component=component,
                severity=Severity(severity) if severity in list(Severity) else Severity.UNKNOWN,
                started_at=alert.starts_at or state.material.now,
                summary=(alert.annotations or {}).get("summary", ""),
                silenced=any(
                    state.now < end and matchers.items() <= labels.items()
                    for matchers, end in state.silences
                ),
            )
        )
    return observe.AlertList(
        alerts=found[: query.limit], **cut_short(len(found), query.limit, "alerts")
    )


@answers(observe.GET_TOPOLOGY)
def get_topology(state: State, query: observe.TopologyQuery) -> observe.Topology:
    wanted = set(query.components)
    calls = held(state.material.calls, "service map")
    found = [call for call in calls if not wanted or not wanted.isdisjoint(call)]
    return observe.Topology(
        calls=found[: query.limit], **cut_short(len(found), query.limit, "calls")
    )


def _lines(state: State, query: Window) -> Iterable[LogRow]:
    logs = held(state.material.logs, "logs")
    for component in logs.components(query.components):
        yield from logs.between(component, query.start, _end(state, query))


@answers(observe.SEARCH_LOGS)
def search_logs(state: State, query: observe.LogQuery) -> observe.LogLines:
    text = (query.contains or "").casefold()
    found = [
        line
        for line in _lines(state, query)
        if query.previous in (None, line.previous)
        and query.trace_id in (None, line.trace_id)
        and (not text or text in line.message.casefold())
        and (not query.errors_only or reads_as_error(line.message))
    ]
    found.sort(key=lambda line: line.time or state.now)
    kept = found[-query.limit :] if query.order == "newest" else found[: query.limit]
    lines = [observe.LogLine.model_validate(row, from_attributes=True) for row in kept]
    return observe.LogLines(lines=lines, **cut_short(len(found), query.limit, "lines"))


@answers(observe.GET_LOG_PATTERNS)
def get_log_patterns(state: State, query: observe.PatternQuery) -> observe.LogPatterns:
    return mine_patterns(_lines(state, query), query)


def _traces(state: State, query: Window) -> Iterable[list[SpanRow]]:
    """Whole traces that began in the window and pass through the components."""
    spans, wanted = held(state.material.spans, "traces"), set(query.components)
    in_window = spans.between(query.start, _end(state, query))
    for trace_id in dict.fromkeys([span.trace_id for span in in_window]):
        trace = spans.trace(trace_id)
        if trace[0].start >= query.start and (
            not wanted or any(span.component in wanted for span in trace)
        ):
            yield trace


@answers(observe.SEARCH_TRACES)
def search_traces(state: State, query: observe.TraceQuery) -> observe.TraceList:
    found = []
    for trace in _traces(state, query):
        root = next((span for span in trace if span.parent_id is None), trace[0])
        known = [span.error for span in trace if span.error is not None]
        error = any(known) if known else None
        if root.duration_seconds >= query.min_duration_seconds and (error or not query.errors_only):
            found.append((root, error))
    found.sort(key=lambda item: (-item[0].duration_seconds, item[0].trace_id))
    return observe.TraceList(
        traces=[
            observe.TraceSummary(
                trace_id=root.trace_id,
                root=root.component,
                operation=root.operation,
                start=root.start,
                duration_seconds=root.duration_seconds,
                error=error,
            )
            for root, error in found[: query.limit]
        ]
    )


@answers(observe.GET_TRACE)
def get_trace(state: State, query: observe.TraceId) -> observe.Trace:
    spans = held(state.material.spans, "traces").trace(query.trace_id)
    kept = [observe.Span.model_validate(row, from_attributes=True) for row in spans[: query.limit]]
    return observe.Trace(spans=kept, **cut_short(len(spans), query.limit, "spans"))


@answers(observe.GET_SPAN_SUMMARY)
def get_span_summary(state: State, query: observe.SpanQuery) -> observe.SpanSummary:
    so_far = query.model_copy(update={"end": _end(state, query)})
    spans = held(state.material.spans, "traces").around(so_far.start, so_far.end)
    return summarise_spans(spans, so_far)


def _queries(state: State, component: str) -> dict[str, Any]:
    """A service with no database has no statements, provided that any statistics are kept."""
    kept = any(service.queries is not None for service in state.context.services.values())
    return held(state.described(component).queries or {} if kept else None, "query statistics")


@answers(observe.GET_SLOW_QUERIES)
def get_slow_queries(state: State, query: observe.SlowQueriesQuery) -> observe.SlowQueries:
    found = [
        observe.QueryStatistics(
            query_id=query_id,
            total_seconds=round(statement.calls * statement.mean_seconds, 6),
            **statement.model_dump(exclude={"plan"}),
        )
        for query_id, statement in _queries(state, query.component).items()
    ]
    return observe.SlowQueries(queries=sorted(found, key=lambda q: -q.total_seconds)[: query.limit])


@answers(observe.GET_QUERY_PLAN)
def get_query_plan(state: State, query: observe.PlanQuery) -> observe.QueryPlan:
    statement = _queries(state, query.component).get(query.query_id)
    return observe.QueryPlan(nodes=held(statement and statement.plan, "plan for that statement"))


@answers(observe.GET_UPTIME_PROBES)
def get_uptime_probes(state: State, query: observe.ProbeQuery) -> observe.ProbeList:
    series = [found for found in _metrics(state).select(()) if found[1].startswith(_PROBE)]
    probes, wanted = [], set(query.components)
    for component, metric, samples in held(series or None, "connection probes"):
        name, _, node = metric.partition(":")
        origin = f"node/{node}" if node else None
        if name not in (_PROBE, f"{_PROBE}_from") or (wanted and not wanted & {component, origin}):
            continue
        if latest := samples.latest(state.now):
            probes.append(
                observe.Probe(
                    component=component, origin=origin, success=latest[1] >= 1, sampled_at=latest[0]
                )
            )
    return observe.ProbeList(probes=probes)


@answers(observe.GET_DASHBOARD)
def get_dashboard(state: State, query: observe.DashboardQuery) -> observe.Dashboard:
    panels = sorted(_metrics(state).of(query.component))
    annotations = [
        annotation
        for component, annotation in state.annotations
        if component in (None, query.component) and query.start <= annotation.time <= query.end
    ]
    return observe.Dashboard(
        title=name_of(query.component) if panels else None,
        panels=panels,
        annotations=sorted(annotations, key=lambda annotation: annotation.time),
    )
