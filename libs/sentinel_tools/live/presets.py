"""PromQL for the metrics that common instrumentation exports, under the Recording's names."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass

from sentinel_runtime.sources import PresetName, Prometheus

from .answers import names
from .quoting import any_of, quoted

_SERVICE_LABELS = ("service_name", "service", "app", "app_kubernetes_io_name", "job")
_STATUS_LABELS = ("code", "status", "status_code", "http_status", "response_code")
_GRPC_FAULTS = "Unknown|DeadlineExceeded|Unimplemented|Internal|Unavailable|DataLoss"
_SERVER_SPANS = 'span_kind=~"SPAN_KIND_(SERVER|CONSUMER)"'
_UNITS = r'name=~"(kubelet|containerd|docker|crio|kube-proxy)\\.service"'

# Each pattern's groups, joined, are the service. OpenTelemetry writes `job` as NAMESPACE/NAME.
_JOB = "(?:.*/)?(.+)"
# Kubernetes draws the generated parts of a pod's name from an alphabet with no vowels.
_RANDOM = "[bcdfghjklmnpqrstvwxz2456789]"
_POD = f"(.+?)(?:-{_RANDOM}{{6,10}})?-(?:{_RANDOM}{{5}}|[0-9]+)|(.+)"
_HOST = r"(?:[a-z]+://)?(?:([^.:/]+)\.[^.:/]+\.svc[^:/]*|([^:/]+))(?:[:/].*)?"

# More names than this are filtered from the answer instead, to keep the address short.
_NAMES_IN_A_QUERY = 20


@dataclass(frozen=True)
class Query:
    metric: str
    """One that ends in `:` is completed by each series' `detail` label."""
    promql: str
    kind: str = "service"
    label: str = "component"


@dataclass(frozen=True)
class Requests:
    """One library's way of counting and timing requests."""

    preset: PresetName
    histogram: str
    counter: str | None = None
    status: Sequence[str] = _STATUS_LABELS
    failed: str = "5.."
    only: str = ""
    service: Sequence[str] = ()
    callee: Sequence[str] = ()
    """For a client: the labels that may say whom it calls."""

    @property
    def counters(self) -> list[str]:
        return [*filter(None, [self.counter]), f"{self.histogram}_count"]


# Where several describe one service, the first wins: its own count before a sample of its spans.
_SERVERS = (
    Requests(
        "opentelemetry",
        "http_server_request_duration_seconds",
        status=["http_response_status_code"],
    ),
    Requests("opentelemetry", "http_server_duration_milliseconds", status=["http_status_code"]),
    Requests(
        "opentelemetry",
        "rpc_server_duration_milliseconds",
        status=["rpc_grpc_status_code"],
        failed="2|4|12|13|14|15",
    ),
    Requests(
        "grpc",
        "grpc_server_handling_seconds",
        "grpc_server_handled_total",
        status=["grpc_code"],
        failed=_GRPC_FAULTS,
    ),
    Requests("http", "http_request_duration_seconds", "http_requests_total"),
    Requests("http", "http_server_requests_seconds"),
    Requests(
        "istio",
        "istio_request_duration_milliseconds",
        "istio_requests_total",
        failed="5..|0",
        only='reporter="destination"',
        service=["destination_workload"],
    ),
    Requests(
        "span_metrics",
        "traces_span_metrics_duration_milliseconds",
        "traces_span_metrics_calls_total",
        failed="STATUS_CODE_ERROR",
        only=_SERVER_SPANS,
        service=["service_name"],
    ),
    Requests(
        "span_metrics",
        "traces_spanmetrics_latency",
        "traces_spanmetrics_calls_total",
        failed="STATUS_CODE_ERROR",
        only=_SERVER_SPANS,
        service=["service"],
    ),
)
_CLIENTS = (
    Requests("opentelemetry", "http_client_request_duration_seconds", callee=["server_address"]),
    Requests("opentelemetry", "http_client_duration_milliseconds", callee=["net_peer_name"]),
    Requests(
        "opentelemetry",
        "rpc_client_duration_milliseconds",
        callee=["server_address", "net_peer_name"],
    ),
    Requests("grpc", "grpc_client_handling_seconds"),
    Requests("http", "http_client_requests_seconds", callee=["client_name"]),
    Requests(
        "istio",
        "istio_request_duration_milliseconds",
        "istio_requests_total",
        only='reporter="source",source_workload!="unknown",destination_workload!="unknown"',
        service=["source_workload"],
        callee=["destination_workload"],
    ),
    Requests(
        "service_graph",
        "traces_service_graph_request_client_seconds",
        "traces_service_graph_request_total",
        only='client!="user"',
        service=["client"],
        callee=["server"],
    ),
)

FAMILIES: Mapping[str, PresetName] = {
    **{
        name: requests.preset
        for requests in (*_SERVERS, *_CLIENTS)
        for name in (*requests.counters, f"{requests.histogram}_bucket")
    },
    "container_cpu_usage_seconds_total": "cadvisor",
    "container_memory_working_set_bytes": "cadvisor",
    "process_cpu_seconds_total": "process",
    "node_cpu_seconds_total": "node_exporter",
    "node_uname_info": "node_exporter",
    "probe_success": "blackbox",
}
"""The metrics whose presence shows that a preset applies."""

Found = Mapping[str, Collection[str]]
"""Those of `FAMILIES` that a server holds, each with its label names."""


@dataclass(frozen=True)
class Presets:
    """Writes the queries that fit what a server holds, narrowed to some components."""

    settings: Prometheus
    found: Found
    components: Collection[str] = ()

    @property
    def window(self) -> str:
        """Four scrapes, so that a rate survives a missed one."""
        return f"{round(self.settings.scrape_seconds * 4000)}ms"

    def queries(self) -> list[Query]:
        """In order of precedence, the user's own first."""
        own = [
            Query(
                query.metric, query.query.replace("$window", self.window), query.kind, query.label
            )
            for query in self.settings.queries
        ]
        return [
            *own,
            *(query for requests in _SERVERS for query in self._served(requests)),
            *(q for c in _CLIENTS for q in self._quantiles(c, "client_latency", (90, 95, 99))),
            *self._containers(),
            *self._processes(),
            *self._nodes(),
            *self._probes(),
        ]

    def calls(self) -> list[str]:
        """Queries whose series carry `caller` and `callee`."""
        if self.settings.calls_query:
            return [self.settings.calls_query.replace("$window", self.window)]
        queries = []
        for client in _CLIENTS:
            for counter in [name for name in client.counters if name in self.found][:1]:
                caller = self._service_label(counter, client.service)
                if callee := self._label(counter, client.callee):
                    # An hour, so that a call which the incident has stopped still shows.
                    seen = f"count_over_time({self._select(counter, client.only)}[1h])"
                    seen = _relabel(f"sum by ({caller}, {callee}) ({seen})", "caller", caller, _JOB)
                    queries.append(_relabel(seen, "callee", callee, _HOST))
        return queries

    def _served(self, requests: Requests) -> Iterator[Query]:
        counters = [name for name in requests.counters if name in self.found]
        if counters:
            counter = next((c for c in counters if self._label(c, requests.status)), counters[0])
            label = self._service_label(counter, requests.service)
            every = self._total(counter, label, requests.only)
            yield Query("request_rate", every)
            if status := self._label(counter, requests.status):
                failed = self._total(
                    counter, label, requests.only, f'{status}=~"{requests.failed}"'
                )
                # A service that has never failed has no series of failures.
                yield Query("error_ratio", f"({failed} or {every} * 0) / {every}")
        if (count := f"{requests.histogram}_count") in self.found:
            label = self._service_label(count, requests.service)
            spent = self._total(f"{requests.histogram}_sum", label, requests.only)
            mean = f"{spent} / {self._total(count, label, requests.only)}"
            yield Query("latency_mean", mean + _to_seconds(requests))
        yield from self._quantiles(requests, "latency", (50, 90, 95, 99))

    def _quantiles(self, requests: Requests, name: str, ranks: Sequence[int]) -> Iterator[Query]:
        if (buckets := f"{requests.histogram}_bucket") in self.found:
            label = self._service_label(buckets, requests.service)
            rates = self._total(buckets, label, requests.only, keep=", le")
            for rank in ranks:
                quantile = f"histogram_quantile({rank / 100}, {rates})"
                yield Query(f"{name}_p{rank}", quantile + _to_seconds(requests))

    def _containers(self) -> Iterator[Query]:
        def each(metric: str, only: str = 'container!~"|POD"') -> str:
            series = self._select(f"container_{metric}", only, self._narrow("pod"))
            value = self._rate(series) if metric.endswith("_total") else series
            # A restarted container lingers beside its successor, and must not count twice.
            return f"max by (namespace, pod, container, interface) ({value})"

        def service(aggregate: str, value: str) -> str:
            return f"{aggregate} by (component) ({_relabel(value, 'component', 'pod', _POD)})"

        if "container_cpu_usage_seconds_total" in self.found:
            cores = each("cpu_usage_seconds_total")
            limit = f"({each('spec_cpu_quota')} / {each('spec_cpu_period')} > 0)"
            yield Query("cpu_cores", service("sum", cores))
            yield Query("cpu_ratio", service("max", f"{cores} / {limit}"))
            yield Query("cpu_throttled", service("sum", each("cpu_cfs_throttled_seconds_total")))
            for way in ("receive", "transmit"):
                traffic = each(f"network_{way}_bytes_total", 'pod!=""')
                yield Query(f"network_{way}", service("sum", traffic))
        if "container_memory_working_set_bytes" in self.found:
            used, limit = each("memory_working_set_bytes"), each("spec_memory_limit_bytes")
            yield Query("memory_bytes", service("sum", used))
            yield Query("memory_ratio", service("max", f"{used} / ({limit} > 0)"))

    def _processes(self) -> Iterator[Query]:
        if (cpu := "process_cpu_seconds_total") in self.found:
            label = self._service_label(cpu)
            yield Query("cpu_cores", self._total(cpu, label))
            yield Query("memory_bytes", self._total("process_resident_memory_bytes", label))

    def _nodes(self) -> Iterator[Query]:
        if "node_cpu_seconds_total" not in self.found:
            return

        def select(metric: str, only: str = "") -> str:
            return self._select(f"node_{metric}", only, in_namespace=False)

        def node(metric: str, value: str) -> Query:
            label, pattern = "instance", "(.+?)(?::[0-9]+)?"
            if "node_uname_info" in self.found:
                label = "nodename"
                one = f"topk by (instance) (1, {select('uname_info')})"
                value = f"({value}) * on (instance) group_left (nodename) {one}"
            named = _relabel(value, "component", label, pattern)
            return Query(metric, f"max by (component, detail) ({named})", "node")

        idle = self._rate(select("cpu_seconds_total", 'mode="idle"'))
        total, free = select("memory_MemTotal_bytes"), select("memory_MemAvailable_bytes")
        yield node("cpu_cores", f"sum by (instance) (1 - {idle})")
        yield node("cpu_ratio", f"avg by (instance) (1 - {idle})")
        yield node("memory_bytes", f"{total} - {free}")
        yield node("memory_ratio", f"1 - {free} / {total}")
        for way in ("receive", "transmit"):
            traffic = self._rate(select(f"network_{way}_bytes_total", 'device!~"lo|veth.*"'))
            yield node(f"network_{way}", f"sum by (instance) ({traffic})")
        units = select("systemd_unit_state", f'state="active",{_UNITS}')
        yield node("unit_active:", _relabel(units, "detail", "name", "(.+).service"))

    def _probes(self) -> Iterator[Query]:
        if (probe := "probe_success") not in self.found:
            return
        label = self._label(probe, ["target", "instance"]) or "instance"
        series = self._select(probe, self._narrow(label), in_namespace=False)
        results = _relabel(series, "component", label, _HOST)
        yield Query(probe, f"min by (component) ({results})")
        if "node" in self.found[probe]:
            origins = _relabel(results, "detail", "node", "(.+)")
            yield Query("probe_success_from:", f"min by (component, detail) ({origins})")

    def _total(self, metric: str, label: str, *only: str, keep: str = "") -> str:
        series = self._select(metric, *only, self._narrow(label))
        value = series if metric.endswith("_bytes") else self._rate(series)
        return f"sum by (component{keep}) ({_relabel(value, 'component', label, _JOB)})"

    def _rate(self, series: str) -> str:
        return f"rate({series}[{self.window}])"

    def _select(self, metric: str, *only: str, in_namespace: bool = True) -> str:
        configured = [
            f"{label}={quoted(value)}"
            for label, value in self.settings.labels.items()
            if in_namespace or "namespace" not in label
        ]
        return f"{metric}{{{','.join(filter(None, [*configured, *only]))}}}"

    def _narrow(self, label: str) -> str:
        """Matches at least the wanted services, however the label dresses their names."""
        wanted = names(self.components)
        if not 0 < len(wanted) <= _NAMES_IN_A_QUERY:
            return ""
        return f"{label}=~{quoted(f'.*(?:{any_of(wanted)}).*')}"

    def _service_label(self, metric: str, fixed: Sequence[str] = ()) -> str:
        chosen = filter(None, [self.settings.service_label])
        return self._label(metric, [*fixed, *chosen, *_SERVICE_LABELS]) or "job"

    def _label(self, metric: str, candidates: Sequence[str]) -> str | None:
        return next((label for label in candidates if label in self.found[metric]), None)


def _relabel(value: str, target: str, source: str, pattern: str) -> str:
    # A series may bring a label of the same name, which a pattern that fails would leave in place.
    return f'label_replace({value}, "{target}", "$1$2", "{source}", {quoted(pattern + "|.*")})'


def _to_seconds(requests: Requests) -> str:
    return " / 1000" if requests.histogram.endswith("_milliseconds") else ""
