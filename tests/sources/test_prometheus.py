"""Every preset, on a real Prometheus and VictoriaMetrics with half an hour of known samples."""

import csv
from datetime import timedelta
from urllib.parse import parse_qs, urlsplit

import httpx
import pytest

from sentinel_cli.live.recorder import Period, record
from sentinel_contracts.evidence import Availability
from sentinel_contracts.remediation import Indicator, Recovery
from sentinel_contracts.tools import observe
from sentinel_executor import recovery
from sentinel_runtime import clock
from sentinel_tools import namespaces
from sentinel_tools.backend import Failure, ToolError
from tests.support.monitoring import prometheus, victoria_metrics
from tests.support.servers import wait_until

pytestmark = pytest.mark.xdist_group("prometheus")

ODD = 'we"ird\\.*} or {a'
POD = 'namespace="shop",pod="cart-7d9c6b5f4-x2x7q",container="app"'
KEPT = 'namespace="stock",pod="kept-0",container="app"'
ISTIO = 'source_workload="web",destination_workload="mesh"'
SPANS = 'span_kind="SPAN_KIND_SERVER"'

# A service, its library's histogram and counter, its labels, its good and bad status, and the
# library's units in a second.
SERVERS = [
    ("otel", "http_server_request_duration_seconds", None, 'job="shop/otel"',
     "http_response_status_code", "200", "503", 1),
    ("otel-old", "http_server_duration_milliseconds", None, 'job="otel-old"',
     "http_status_code", "200", "500", 1000),
    ("otel-rpc", "rpc_server_duration_milliseconds", None, 'job="otel-rpc"',
     "rpc_grpc_status_code", "5", "14", 1000),
    ("otel-call", "rpc_server_call_duration_seconds", None, 'job="otel-call"',
     "rpc_response_status_code", "NOT_FOUND", "UNAVAILABLE", 1),
    ("collected", "http_server_request_duration_seconds", None,
     'service="collector",job="collector",namespace="monitoring",exported_job="shop/collected"',
     "http_response_status_code", "200", "503", 1),
    ("by-status", "http_request_duration_seconds", "http_requests_total",
     'service="by-status"', "status", "2xx", "5xx", 1),
    ("by-status-code", "http_request_duration_seconds", "http_requests_total",
     'app="by-status-code"', "status_code", "200", "500", 1),
    ("mesh-rpc", "istio_request_duration_milliseconds", "istio_requests_total",
     'reporter="destination",destination_workload="mesh-rpc",response_code="200"',
     "grpc_response_status", "0", "14", 1000),
    ("ambient", "istio_request_duration_milliseconds", "istio_requests_total",
     'reporter="waypoint",source_workload="web",destination_workload="ambient"',
     "response_code", "200", "503", 1000),
    ("rpc", "grpc_server_handling_seconds", "grpc_server_handled_total", 'app="rpc",job="pods"',
     "grpc_code", "NotFound", "Unavailable", 1),
    ("plain", "http_request_duration_seconds", "http_requests_total",
     'service="plain",namespace="shop"', "code", "404", "500", 1),
    ("spring", "http_server_requests_seconds", None, 'job="spring"', "status", "200", "502", 1),
    ("mesh", "istio_request_duration_milliseconds", "istio_requests_total",
     f'reporter="destination",{ISTIO}', "response_code", "200", "0", 1000),
    ("spans", "traces_span_metrics_duration_milliseconds", "traces_span_metrics_calls_total",
     f'service_name="spans",{SPANS}', "status_code", "STATUS_CODE_OK", "STATUS_CODE_ERROR", 1000),
    ("tempo", "traces_spanmetrics_latency", "traces_spanmetrics_calls_total",
     f'service="tempo",{SPANS}', "status_code", "STATUS_CODE_OK", "STATUS_CODE_ERROR", 1),
]  # fmt: skip


def history():
    rates, gauges = {}, {}

    def timed(name, labels, per_second, unit=1):
        """Every request takes between 0.1 s and 0.2 s."""
        for bound, share in ((0.1 * unit, 0), (0.2 * unit, 1), ("+Inf", 1)):
            rates[f'{name}_bucket{{{labels},le="{bound}"}}'] = per_second * share
        rates[f"{name}_count{{{labels}}}"] = per_second
        rates[f"{name}_sum{{{labels}}}"] = per_second * 0.15 * unit

    for _, histogram, counter, labels, status, good, bad, unit in SERVERS:
        for code, per_second in ((good, 9), (bad, 1)):
            both = f'{labels},{status}="{code}"'
            timed(histogram, both, per_second, unit)
            if counter:
                rates[f"{counter}{{{both}}}"] = per_second
    odd = ODD.replace("\\", "\\\\").replace('"', '\\"')
    timed("http_client_request_duration_seconds", 'job="shop/otel",server_address="plain.shop.svc.cluster.local"', 2)  # fmt: skip # noqa: E501
    rates |= {
        f'http_requests_total{{service="{odd}",code="200"}}': 3,
        'http_requests_total{service="idle",code="200"}': 0,
        'http_requests_total{service="mute",result="bad"}': 4,
        'http_requests_total{service="vague",code="200"}': 6,
        'http_requests_total{service="vague",code="exception"}': 4,
        # Its health checks pass over HTTP while its work fails over gRPC.
        'http_server_request_duration_seconds_count{job="both",http_response_status_code="200"}': 1,
        'grpc_server_handled_total{app="both",grpc_code="Internal"}': 4,
        'grpc_server_handled_total{app="both",grpc_code="OK"}': 4,
        'http_requests_total{service="twin",namespace="blue",code="200"}': 8,
        'http_requests_total{service="twin",namespace="green",code="500"}': 2,
        'http_requests_total{service="plain",namespace="staging",code="200"}': 0,
        'http_requests_total{service="other",namespace="staging",code="200"}': 5,
        f'istio_requests_total{{reporter="source",{ISTIO},response_code="200"}}': 10,
        'traces_service_graph_request_total{client="tempo",server="spans"}': 1,
        'traces_service_graph_request_total{client="user",server="tempo"}': 1,
        f"container_cpu_usage_seconds_total{{{POD}}}": 0.25,
        'container_cpu_usage_seconds_total{namespace="shop",pod="cart-7d9c6b5f4-x2x7q"}': 0.25,
        'container_cpu_usage_seconds_total{namespace="shop",pod="db-0",container="db"}': 1,
        f"container_cpu_cfs_throttled_seconds_total{{{POD}}}": 0.1,
        f'container_network_receive_bytes_total{{{POD},interface="eth0"}}': 700,
        # What kube-prometheus-stack keeps of a container.
        f"container_cpu_usage_seconds_total{{{KEPT}}}": 0.45,
        f"container_cpu_cfs_throttled_periods_total{{{KEPT}}}": 6,
        f"container_cpu_cfs_periods_total{{{KEPT}}}": 10,
        'process_cpu_seconds_total{job="spring"}': 0.5,
        'node_cpu_seconds_total{instance="host:9100",cpu="0",mode="idle"}': 0.2,
        'node_cpu_seconds_total{instance="host:9100",cpu="1",mode="idle"}': 0.4,
        'node_network_transmit_bytes_total{instance="host:9100",device="eth0"}': 50,
    }
    for number in range(30):
        version, code = ("v2", "500") if number == 27 else ("v1", "200")
        one = f'service="fleet",namespace="sea",pod="fleet-{number}",version="{version}"'
        rates[f'http_requests_total{{{one},code="{code}"}}'] = 1
    gauges |= {
        f"container_spec_cpu_quota{{{POD}}}": 50_000,
        f"container_spec_cpu_period{{{POD}}}": 100_000,
        f"container_memory_working_set_bytes{{{POD}}}": 300,
        f"container_spec_memory_limit_bytes{{{POD}}}": 400,
        f"container_memory_working_set_bytes{{{KEPT}}}": 100,
        f'kube_pod_container_resource_limits{{{KEPT},resource="cpu",job="state"}}': 0.5,
        f'kube_pod_container_resource_limits{{{KEPT},resource="memory",job="state"}}': 200,
        'process_resident_memory_bytes{job="spring"}': 64,
        'node_uname_info{instance="host:9100",nodename="worker"}': 1,
        'node_memory_MemTotal_bytes{instance="host:9100"}': 1000,
        'node_memory_MemAvailable_bytes{instance="host:9100"}': 100,
        'node_systemd_unit_state{instance="host:9100",name="kubelet.service",state="active"}': 0,
        'probe_success{instance="http://cart.shop.svc:80/health",node="worker"}': 0,
        'probe_success{instance="http://cart.shop.svc:80/health",node="spare"}': 1,
        'queue_depth{consumer="cart",shard="1"}': 4,
        'queue_depth{consumer="cart",shard="2"}': 3,
    }
    # Samples run on past the present, so that they stay fresh for as long as the tests take.
    first = int(clock.now().timestamp()) - 1800
    ticks = range(0, 2700, 30)
    lines = [f"{s} {rate * t} {first + t}\n" for s, rate in rates.items() for t in ticks]
    lines += [f"{s} {value} {first + t}\n" for s, value in gauges.items() for t in ticks]
    # OpenTelemetry's SDKs push once a minute.
    pushed = (
        'http_server_request_duration_seconds_count{job="slow",http_response_status_code="500"}'
    )
    lines += [f"{pushed} {2 * t} {first + t}\n" for t in ticks[::2]]
    ended = 'http_requests_total{service="ended",namespace="old",code="200"}'
    lines += [f"{ended} {t} {first + t}\n" for t in ticks[:20]]
    return "".join(lines)


@pytest.fixture(scope="module")
def ruled(tmp_path_factory):
    rule = {"expr": "vector(1)", "labels": {"service": "plain", "severity": "critical"}}
    rules = [{"alert": "Firing", **rule}, {"alert": "Pending", "for": "1h", **rule}]
    folder = tmp_path_factory.mktemp("prometheus")
    often = {"global": {"evaluation_interval": "200ms"}}
    with prometheus(folder, often, rules=rules, history=history()) as url:
        yield url


@pytest.fixture(scope="module")
def victoria(tmp_path_factory):
    with victoria_metrics(tmp_path_factory.mktemp("victoria"), history()) as url:
        yield url


@pytest.fixture(params=["ruled", "victoria"], ids=["prometheus", "victoriametrics"])
def url(request):
    return request.getfixturevalue(request.param)


def past(**length):
    now = clock.now()
    return {"start": now - timedelta(**length), "end": now}


def latest(answer):
    return {(s.component, s.metric): s.values[-1] for s in answer.series}


@pytest.mark.parametrize("service", [server[0] for server in SERVERS])
async def test_each_preset_gives_rate_errors_and_latency_in_the_recordings_units(
    live, url, service
):
    answer = await live(prometheus={"url": url})(
        observe.QUERY_METRICS,
        components=[f"service/{service}"],
        metrics=["request_rate", "error_ratio", "latency_*"],
        **past(minutes=10),
    )
    assert answer.availability is Availability.COMPLETE_FOR_QUERY
    assert {s.metric: s.values[-1] for s in answer.series} == pytest.approx(
        {
            "request_rate": 10,
            "error_ratio": 0.1,
            "latency_mean": 0.15,
            "latency_p50": 0.15,
            "latency_p90": 0.19,
            "latency_p95": 0.195,
            "latency_p99": 0.199,
        }
    )


async def test_containers_are_summed_by_workload_and_nodes_go_by_their_names(live, url):
    ask = live(prometheus={"url": url})
    assert latest(await ask(observe.GET_RESOURCE_USAGE, **past(minutes=5))) == pytest.approx(
        {
            ("service/cart", "cpu_cores"): 0.25,
            ("service/cart", "cpu_ratio"): 0.5,
            ("service/cart", "cpu_throttled"): 0.1,
            ("service/cart", "memory_bytes"): 300,
            ("service/cart", "memory_ratio"): 0.75,
            ("service/cart", "network_receive"): 700,
            ("service/db", "cpu_cores"): 1,
            ("service/kept", "cpu_cores"): 0.45,
            ("service/kept", "cpu_ratio"): 0.9,
            ("service/kept", "cpu_throttled"): 0.6,
            ("service/kept", "memory_bytes"): 100,
            ("service/kept", "memory_ratio"): 0.5,
            ("service/spring", "cpu_cores"): 0.5,
            ("service/spring", "memory_bytes"): 64,
            ("node/worker", "cpu_cores"): 1.4,
            ("node/worker", "cpu_ratio"): 0.7,
            ("node/worker", "memory_bytes"): 900,
            ("node/worker", "memory_ratio"): 0.9,
            ("node/worker", "network_transmit"): 50,
        }
    )
    for asked in ("unit_active:kubelet", "unit_active:*", "unit_*"):
        units = await ask(observe.QUERY_METRICS, metrics=[asked], **past(minutes=5))
        assert latest(units) == {("node/worker", "unit_active:kubelet"): 0}


async def test_no_failures_is_a_ratio_of_zero_and_no_traffic_is_no_ratio(live, url):
    health = await live(prometheus={"url": url})(
        observe.GET_SERVICE_HEALTH, components=["service/idle", "service/other"]
    )
    assert [(s.component, s.request_rate, s.error_ratio) for s in health.services] == [
        ("service/idle", 0, None),
        ("service/other", pytest.approx(5), 0),
    ]


async def test_a_ratio_whose_failures_cannot_be_read_is_missing_and_says_why(live, url):
    ask = live(prometheus={"url": url})
    for name in ("mute", "vague"):
        health = await ask(observe.GET_SERVICE_HEALTH, components=[f"service/{name}"])
        assert [(s.request_rate > 0, s.error_ratio) for s in health.services] == [(True, None)]
        assert f"which requests of {name} failed" in health.detail


@pytest.mark.parametrize(
    ("service", "recovers"), [("other", True), ("mute", False), ("by-status", False)]
)
async def test_recovery_takes_no_unknown_ratio_for_a_good_one(live, ruled, service, recovers):
    wanted = Recovery(
        component=f"service/{service}",
        indicators=[Indicator(metric="error_ratio", at_most=0.01)],
        **dict.fromkeys(("period_seconds", "give_up_seconds", "max_gap_seconds"), 90),
    )
    window = past(minutes=5)
    answer = await live(prometheus={"url": ruled})(observe.QUERY_METRICS, **window)
    health = recovery.from_samples(wanted, answer.series, window["start"], clock.now())
    assert (health.since is not None) is recovers


async def test_one_librarys_successes_do_not_hide_anothers_failures(live, url):
    health = await live(prometheus={"url": url})(
        observe.GET_SERVICE_HEALTH, components=["service/both"]
    )
    assert [(s.request_rate, s.error_ratio) for s in health.services] == [pytest.approx((8, 0.5))]


async def test_metrics_pushed_once_a_minute_are_read_however_often_others_are_scraped(live, url):
    answer = await live(prometheus={"url": url, "scrape_seconds": 10})(
        observe.QUERY_METRICS,
        components=["service/slow"],
        metrics=["error_ratio"],
        **past(minutes=5),
    )
    assert [list(series.values) for series in answer.series] == [[1] * 31]


async def test_a_ratio_that_was_good_long_ago_is_no_reading_of_an_objective(live, url):
    slos = [{"service": "ended", "metric": "error_ratio", "at_most": 0.01}]
    [slo] = (await live(prometheus={"url": url}, slos=slos)(observe.GET_SLO_STATUS)).objectives
    assert slo.value is None


async def test_a_name_stays_text_in_promql(live, url):
    ask = live(prometheus={"url": url})
    for name, found in ((ODD, 1), (".*", 0), ("a\nb\té`", 0)):
        health = await ask(observe.GET_SERVICE_HEALTH, components=[f"service/{name}"])
        assert (len(health.services), health.detail) == (found, None)
    narrowed = live(prometheus={"url": url, "labels": {"service": ODD}})
    assert [s.component for s in (await narrowed(observe.GET_SERVICE_HEALTH)).services] == [
        f"service/{ODD}"
    ]


async def test_a_namespace_narrows_services_and_leaves_the_nodes(live, url):
    ask = live(prometheus={"url": url, "labels": {"namespace": "shop"}})
    answer = await ask(
        observe.QUERY_METRICS, metrics=["request_rate", "cpu_ratio"], **past(hours=1)
    )
    assert {s.component for s in answer.series} == {"service/plain", "service/cart", "node/worker"}


async def test_a_service_is_read_in_the_namespace_of_the_investigation(live, url):
    ask = live(prometheus={"url": url})
    asked = {"components": ["service/twin", "service/spring", "service/collected"]}
    for namespace, twin in (("blue", [0]), ("green", [1]), ("red", [])):
        with namespaces.within(namespace):
            services = (await ask(observe.GET_SERVICE_HEALTH, **asked)).services
        # A series that names no namespace of its own belongs to any.
        assert [s.error_ratio for s in services] == pytest.approx([0.1, 0.1, *twin])


async def test_a_service_in_another_namespace_is_read_and_named_as_it_was_asked_for(live, url):
    slos = [
        {"service": "twin", "metric": "error_ratio", "at_most": 1, "namespace": n}
        for n in (None, "green")
    ]
    ask = live(prometheus={"url": url}, kubernetes={"namespace": "blue"}, slos=slos)
    expected = [("service/twin", 0), ("service/green/twin", 1)]
    health = await ask(observe.GET_SERVICE_HEALTH, components=[name for name, _ in expected])
    assert [(s.component, s.error_ratio) for s in health.services] == expected
    assert [
        (o.component, o.value) for o in (await ask(observe.GET_SLO_STATUS)).objectives
    ] == expected
    there = await ask(observe.GET_SLO_STATUS, components=["service/green/twin"])
    assert [(o.component, o.value) for o in there.objectives] == expected[1:]


async def test_a_split_adds_each_version_and_the_pods_that_stand_out(live, url):
    ask = live(prometheus={"url": url})
    asked = {"components": ["service/fleet"], "metrics": ["error_ratio"], **past(minutes=5)}
    [whole] = (await ask(observe.QUERY_METRICS, **asked)).series
    split = await ask(observe.QUERY_METRICS, split=True, **asked)
    assert (whole.pod, whole.version, whole.values[-1]) == (None, None, pytest.approx(1 / 30))
    assert split.series[0] == whole
    assert {s.version: s.values[-1] for s in split.series if s.version} == {"v1": 0, "v2": 1}
    pods = {s.pod: s.values[-1] for s in split.series if s.pod}
    assert (len(pods), pods["fleet-27"], sum(pods.values())) == (20, 1, 1)
    assert "20 of the 30 pods" in split.detail
    used = await ask(
        observe.QUERY_METRICS,
        split=True,
        **asked | {"components": ["service/kept"], "metrics": ["cpu_ratio"]},
    )
    assert [(s.pod, round(s.values[-1], 3)) for s in used.series] == [(None, 0.9), ("kept-0", 0.9)]


async def test_a_recording_holds_pods_and_versions_beside_the_whole_service(live, ruled):
    ask, now = live(prometheus={"url": ruled, "labels": {"namespace": "sea"}}), clock.now()
    made = await record(ask.backend, "production", Period(now - timedelta(minutes=1), now, False))
    rows = csv.DictReader(made.files["metrics.csv"].splitlines())
    ratios = {
        (r["pod"], r["version"]): float(r["value"]) for r in rows if r["metric"] == "error_ratio"
    }
    assert [ratios["", ""], ratios["", "v2"], ratios["fleet-27", ""]] == pytest.approx(
        [1 / 30, 1, 1]
    )


async def test_a_long_window_is_thinned_at_the_source_and_spent_where_there_are_samples(live, url):
    window = past(days=30)
    answer = await live(prometheus={"url": url})(
        observe.QUERY_METRICS,
        components=["service/plain"],
        metrics=["request_rate"],
        max_points=20,
        **window,
    )
    [series] = answer.series
    assert 10 <= len(series.times) <= 20
    assert series.times[-1] == pytest.approx(window["end"].timestamp(), abs=0.1)


async def test_nothing_is_reported_from_the_future_or_from_before_the_samples(live, url):
    ask, now = live(prometheus={"url": url}), clock.now()
    for start in (now + timedelta(minutes=1), now - timedelta(days=2)):
        answer = await ask(observe.QUERY_METRICS, start=start, end=start + timedelta(minutes=3))
        assert (answer.series, answer.availability) == ([], Availability.COMPLETE_FOR_QUERY)


async def test_an_answer_cut_by_its_limit_says_so(live, url):
    answer = await live(prometheus={"url": url})(observe.GET_SERVICE_HEALTH, limit=2)
    assert (len(answer.services), answer.availability) == (2, Availability.PARTIAL)


async def test_the_users_query_overrides_a_preset_and_a_bad_one_spoils_only_itself(live, url):
    queries = [
        {"metric": "request_rate", "query": "2 * sum by (service) (rate(http_requests_total[$window]))"},  # noqa: E501
        {"metric": "queue", "query": "sum by (consumer) (queue_depth)", "label": "consumer"},
        {"metric": "shards", "query": "queue_depth", "label": "consumer"},
        {"metric": "broken", "query": "sum("},
    ]  # fmt: skip
    ask = live(prometheus={"url": url, "queries": queries})
    answer = await ask(observe.QUERY_METRICS, **past(minutes=5))
    assert latest(answer)["service/plain", "request_rate"] == pytest.approx(20)
    assert latest(answer)["service/mesh", "request_rate"] == pytest.approx(10)
    assert latest(answer)["service/cart", "queue"] == 7
    assert answer.availability is Availability.PARTIAL
    assert (
        "broken: prometheus answered" in answer.detail
        and "shards has several series" in answer.detail
    )
    with pytest.raises(ToolError) as refused:
        await ask(observe.QUERY_METRICS, metrics=["broken"], **past(minutes=5))
    assert refused.value.failure is Failure.INVALID
    [adapter] = ask.backend.adapters("production")
    assert [check.ok for check in await adapter.check()] == [True, True, True, False, False]


async def test_metrics_that_nothing_exports_are_unavailable_rather_than_empty(live, url):
    ask = live(prometheus={"url": url, "presets": ["http"]})
    for tool, arguments in (
        (observe.GET_RESOURCE_USAGE, past(minutes=5)),
        (observe.GET_UPTIME_PROBES, {}),
        (observe.GET_TOPOLOGY, {}),
        (observe.GET_SLO_STATUS, {}),
    ):
        with pytest.raises(ToolError) as missing:
            await ask(tool, **arguments)
        assert missing.value.failure is Failure.UNAVAILABLE


async def test_an_objective_has_its_value_and_baseline_or_says_that_it_has_none(live, url):
    slos = [{"service": name, "metric": "error_ratio", "at_most": 0.01} for name in ("rpc", "gone")]
    status = await live(prometheus={"url": url}, slos=slos)(observe.GET_SLO_STATUS)
    measured, missing = status.objectives
    assert (measured.value, measured.baseline) == pytest.approx((0.1, 0.1))
    assert not measured.indicator.holds(measured.value)
    assert missing.value is None and "no error_ratio of gone" in status.detail


async def test_calls_come_from_the_mesh_the_service_graph_and_client_metrics(live, url):
    ask = live(prometheus={"url": url})
    assert (await ask(observe.GET_TOPOLOGY)).calls == [
        ("service/otel", "service/plain"),
        ("service/tempo", "service/spans"),
        ("service/web", "service/ambient"),
        ("service/web", "service/mesh"),
    ]
    assert len((await ask(observe.GET_TOPOLOGY, components=["service/mesh"])).calls) == 1
    calling = await ask(observe.QUERY_METRICS, metrics=["client_latency_p90"], **past(minutes=5))
    assert latest(calling) == pytest.approx(
        {(f"service/{name}", "client_latency_p90"): 0.19 for name in ("otel", "web")}
    )


async def test_probes_are_reported_from_everywhere_and_from_each_node(live, url):
    ask = live(prometheus={"url": url})
    probes = (await ask(observe.GET_UPTIME_PROBES, components=["service/cart"])).probes
    assert {probe.origin: probe.success for probe in probes} == {
        None: False,
        "node/worker": False,
        "node/spare": True,
    }


async def test_a_store_that_evaluates_no_rules_does_not_say_that_nothing_fires(live, victoria):
    failed = await live(prometheus={"url": victoria}).fails(observe.LIST_ALERTS)
    assert failed.failure is Failure.UNAVAILABLE


async def test_a_pending_alert_is_not_firing(live, ruled):
    url = ruled
    wait_until(lambda: httpx.get(f"{url}/api/v1/alerts").text.count("activeAt") == 2, "the rules")
    alerts = (await live(prometheus={"url": url})(observe.LIST_ALERTS)).alerts
    assert [(a.name, a.component, a.severity) for a in alerts] == [
        ("Firing", "service/plain", "critical")
    ]


@pytest.mark.parametrize(
    "contract",
    [
        observe.GET_SERVICE_HEALTH,
        observe.QUERY_METRICS,
        observe.GET_RESOURCE_USAGE,
        observe.GET_SLO_STATUS,
        observe.LIST_ALERTS,
        observe.GET_TOPOLOGY,
        observe.GET_UPTIME_PROBES,
    ],
    ids=lambda contract: contract.name,
)
async def test_conformance(live, ruled, contract):
    url = ruled
    wait_until(lambda: '"firing"' in httpx.get(f"{url}/api/v1/alerts").text, "the alert")
    slos = [{"service": name, "metric": "error_ratio", "at_most": 1} for name in ("otel", "rpc")]
    await live(prometheus={"url": url}, slos=slos).conforms(contract, **past(minutes=10))


async def test_each_metric_links_to_the_query_that_gave_it(live, url):
    answer = await live(prometheus={"url": url})(
        observe.GET_RESOURCE_USAGE, components=["service/cart"], **past(minutes=5)
    )
    assert answer.links.keys() == {series.metric for series in answer.series}
    (promql,) = parse_qs(urlsplit(answer.links["memory_bytes"]).query)["g0.expr"]
    found = httpx.get(f"{url}/api/v1/query", params={"query": promql}, trust_env=False).json()
    assert "300" in [one["value"][1] for one in found["data"]["result"]]
