"""A hand-made Recording works as people save it, and a broken one gets its file and line."""

import json
from datetime import UTC, datetime, timedelta

import pytest

from sentinel_contracts.evidence import Availability
from sentinel_contracts.tools import comms, infra, observe, repo
from sentinel_replay import files
from sentinel_replay.world import World
from sentinel_runtime.errors import UserError
from tests.support.worlds import call

NOW = datetime(2031, 3, 14, 10, 5, tzinfo=UTC)
WINDOW = {"start": NOW - timedelta(hours=1), "end": NOW + timedelta(hours=1)}
HEADER = "time,component,metric,value\n"
ROWS = [
    "2031-03-14T10:00:00Z,service/café,latency_p95,0.25\n",
    "2031-03-14T10:01:00Z,service/café,latency_p95,2.5\n",
]
METRICS = HEADER + "".join(ROWS)
SPAN_HEADER = "trace_id,span_id,parent_id,component,operation,start,duration_seconds,error\n"


@pytest.fixture
def load(tmp_path):
    def load(contents=()):
        manifest = {"format": 1, "now": NOW.isoformat(), "namespace": "shop"}
        alert = {"alerts": [{"labels": {"alertname": "Slow"}}]}
        required = {"recording.json": manifest, "alert.json": alert}
        for name, content in (required | dict(contents)).items():
            text = json.dumps(content, indent=1) if isinstance(content, dict) else content
            if text is not None:
                (tmp_path / name).write_bytes(text.encode() if isinstance(text, str) else text)
        return World.load(tmp_path)

    return load


def lines(*entries):
    return "".join(json.dumps({"component": "service/web", **entry}) + "\n" for entry in entries)


@pytest.mark.parametrize(
    "saved",
    [
        METRICS,
        METRICS.replace("\n", "\r\n").encode("utf-8-sig"),
        METRICS.encode("utf-16"),
        METRICS.replace(",", ";").replace(".", ","),
        METRICS.replace(",", "\t"),
        METRICS.replace(",", ", "),
        "Exported on Friday\n\n" + METRICS + ",,,\n\n",
        HEADER.title() + "".join(ROWS).replace("service/", "Service/"),
        HEADER + ROWS[1] + ROWS[0] + ROWS[1],
        METRICS.replace("T10:00:00Z", " 11:00:00+01:00").replace("T10:01:00Z", " 10:01 UTC"),
        METRICS.replace("2031-03-14T10:00:00Z", "1931248800"),
        METRICS + "2031-03-14T10:02:00Z,service/café,latency_p95,NaN\n",
        "value,metric,note,component,time\n0.25,latency_p95,,service/café,2031-03-14T10:00:00Z\n"
        "2.5,latency_p95,hm,service/café,2031-03-14T10:01:00Z",
    ],
)
def test_metrics_read_the_same_however_they_were_saved(load, saved):
    [series] = call(load({"metrics.csv": saved}), observe.QUERY_METRICS, **WINDOW).series
    assert (series.component, series.metric) == ("service/café", "latency_p95")
    assert [*series.times, *series.values] == [1931248800, 1931248860, 0.25, 2.5]


def test_a_kind_may_hold_a_hyphen(load):
    world = load({"metrics.csv": METRICS.replace("service/", "Mail-Queue/")})
    [series] = call(world, observe.QUERY_METRICS, **WINDOW).series
    assert series.component == "mail-queue/café"


@pytest.mark.parametrize(
    ("name", "content", "complaint"),
    [
        ("alert.json", None, r"alert\.json: .*required"),
        ("alert.json", {"alerts": [{"status": "firing"}]}, r"alert\.json:3: alerts\.0\.labels"),
        ("recording.json", {"now": NOW.isoformat(), "format": 2}, r"recording\.json:3: format"),
        ("recording.json", '{\n"format": 1,\n}', r"recording\.json:[23]: .*remove the comma"),
        ("topology.json", "// calls\n{}", r"topology\.json:1: .*remove the comment"),
        ("topology.json", "", r"topology\.json:1: .*the file is empty"),
        ("logs.jsonl", "[\n{}\n]", r"jsonl:1: this is a JSON array"),
        ("metrics.csv", "time,component,value\n", r"csv:1: no header names the columns metric$"),
        ("kubernetes.json", {"items": [{"kind": "Pod"}]}, r"json:3: .*no metadata\.name"),
        ("metrics.csv", "when,what\n", r"metrics\.csv:1: no header"),
        ("metrics.csv", METRICS + "03/04/2031,service/a,m,1", r"csv:4: .*not an RFC 3339"),
        ("metrics.csv", METRICS + "2031-03-14 10:00,service/a,m,1", r"csv:4: .*no time zone"),
        ("metrics.csv", METRICS.replace("service/", ""), r"csv:2: .*not a component"),
        ("metrics.csv", METRICS.replace("2.5", "2,5"), r"csv:3: 5 cells"),
        ("metrics.csv", METRICS.replace("2.5", '"2,500"'), r"csv:3: .*decimal or thousands"),
        ("metrics.csv", METRICS.replace("2.5", "25ms"), r"csv:3: '25ms' is not a number"),
        ("metrics.csv", METRICS.encode("cp1252"), r"csv:2: this is not UTF-8"),
        ("logs.jsonl", lines({"message": "a"}) + "\n{oops", r"jsonl:3: not valid JSON"),
        ("logs.jsonl", lines({"message": "a"}, {}), r"jsonl:2: message"),
        ("logs.jsonl", "[" * 100_000, r"jsonl:1: nested too deeply"),
        ("spans.csv", SPAN_HEADER + "t,s,,service/a,op,1931248800,-1,", r"csv:2: duration"),
        ("spans.csv", SPAN_HEADER + "t,s,,service/a,op,1931248800,1,maybe", r"csv:2: error"),
        ("topology.json", {"calls": [["service/a", "b"]]}, r"json:5: .*not a component"),
        (
            "kubernetes.json",
            {"items": [{"kind": "Deployment", "spec": {"replicas": "many"}}]},
            r"kubernetes\.json:6: spec\.replicas",
        ),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_broken_recording_names_file_line_and_cause(load, name, content, complaint):
    with pytest.raises(UserError, match=complaint):
        load({name: content})


def test_a_file_past_the_size_limit_is_refused(load, monkeypatch):
    monkeypatch.setattr(files, "MAX_FILE_BYTES", 2**20)
    with pytest.raises(UserError, match=r"logs\.jsonl: larger than 1 MiB"):
        load({"logs.jsonl": "\n" * (2**20 + 1)})


def test_a_missing_file_is_an_unavailable_source_and_an_empty_one_is_not(load):
    world = load({"logs.jsonl": ""})
    assert call(world, observe.SEARCH_LOGS, **WINDOW) == observe.LogLines()
    for missing in (
        call(world, observe.QUERY_METRICS, **WINDOW),
        call(world, observe.SEARCH_TRACES, **WINDOW),
        call(world, observe.GET_TOPOLOGY),
        call(world, observe.GET_SLOW_QUERIES, component="service/web"),
        call(world, repo.LIST_DEPLOYMENTS, **WINDOW),
        call(world, infra.GET_WORKLOAD_STATUS),
        call(world, comms.GET_ONCALL),
    ):
        assert (missing.availability, bool(missing.detail)) == ("SOURCE_UNAVAILABLE", True)


def test_the_oracle_is_never_opened(load):
    assert load({"oracle.json": b"\xff not even text"}).now() == NOW


def test_what_was_recorded_after_now_appears_as_the_clock_moves(load):
    world = load({"metrics.csv": METRICS + "2031-03-14T10:06:00Z,service/café,latency_p95,9"})
    assert list(call(world, observe.QUERY_METRICS, **WINDOW).series[0].values) == [0.25, 2.5]
    assert call(world, observe.GET_SERVICE_HEALTH).services[0].latency_p95 == 2.5
    world.skip_to(NOW + timedelta(minutes=1))
    assert call(world, observe.GET_SERVICE_HEALTH).services[0].latency_p95 == 9


def test_thinning_keeps_the_latest_sample(load):
    rows = "".join(f"{1931248800 + second},node/a,cpu_ratio,{second}\n" for second in range(10))
    world = load({"metrics.csv": HEADER + rows})
    [series] = call(world, observe.GET_RESOURCE_USAGE, max_points=3, **WINDOW).series
    assert list(series.values) == [1, 5, 9]
    assert not call(world, observe.GET_RESOURCE_USAGE, resources=["memory"], **WINDOW).series


def test_log_filters_filter(load):
    logs = lines(
        {"time": "2031-03-14T10:02:00Z", "message": "ERROR Disk full", "previous": True},
        {"time": "2031-03-14T10:01:00Z", "message": "INFO disk mounted", "trace_id": "t"},
        {"time": "2031-03-13T10:01:00Z", "message": "INFO yesterday"},
        {"time": None, "message": "no time"},
    )
    world = load({"logs.jsonl": logs})

    def found(**filters):
        answer = call(world, observe.SEARCH_LOGS, **WINDOW, **filters)
        return [line.message.split()[-1] for line in answer.lines]

    assert found() == ["mounted", "full", "time"]
    assert found(contains="DISK") == ["mounted", "full"]
    assert found(errors_only=True) == found(previous=True) == ["full"]
    assert found(trace_id="t") == found(order="oldest", limit=1) == ["mounted"]
    assert found(limit=1) == ["time"]


def test_trace_filters_filter(load):
    spans = SPAN_HEADER + (
        "quick,a,,service/web,GET /,1931248800,0.1,0\n"
        "quick,b,a,service/db,SELECT,1931248800.01,0.05,1.0\n"
        "slow,c,,service/web,GET /,1931248801,3,\n"
    )
    world = load({"spans.csv": spans})

    def found(**filters):
        answer = call(world, observe.SEARCH_TRACES, **WINDOW, **filters)
        return [(trace.trace_id, trace.error) for trace in answer.traces]

    assert found() == [("slow", None), ("quick", True)]
    assert found(min_duration_seconds=1) == [("slow", None)]
    assert found(errors_only=True) == found(components=["service/db"]) == [("quick", True)]


def test_probes_say_which_node_failed(load):
    rows = "1931248800,service/web,probe_success,0\n1931248800,service/web,probe_success_from:a,1"
    probes = call(load({"metrics.csv": HEADER + rows}), observe.GET_UPTIME_PROBES).probes
    assert [(p.origin, p.success) for p in probes] == [(None, False), ("node/a", True)]
    unprobed = call(load({"metrics.csv": METRICS}), observe.GET_UPTIME_PROBES)
    assert unprobed.availability is Availability.SOURCE_UNAVAILABLE


def test_a_recording_may_carry_releases_and_owners(load):
    releases = {"v2": {"deployed_at": NOW.isoformat()}, "v1": {"deployed_at": "2031-01-01T00:00Z"}}
    world = load({"context.json": {"services": {"web": {"owner": "ana", "releases": releases}}}})
    assert call(world, repo.GET_SERVICE_OWNER, component="service/web").owner == "ana"
    targets = call(world, repo.LIST_ROLLBACK_TARGETS, component="service/web").targets
    assert [target.version for target in targets] == ["v1"]


def test_a_write_changes_what_a_recorded_workload_asks_for(load):
    def release(kind, name, version, **metadata):
        template = {"spec": {"containers": [{"name": "web", "image": f"web:{version}"}]}}
        spec = {"replicas": 1, "template": template}
        return {"kind": kind, "metadata": {"name": name, **metadata}, "spec": spec}

    items = [release("Deployment", "web", "v2")] + [
        release("ReplicaSet", f"web-{n}", f"v{n}", creationTimestamp=f"2031-03-0{n}T00:00:00Z")
        for n in (1, 2)
    ]
    world = load({"kubernetes.json": {"items": items}})
    change = {"component": "service/web", "expected_revision": "web-2"}
    call(world, infra.SCALE_WORKLOAD, operation_id="a", expected_replicas=1, replicas=3, **change)
    back = {"to_revision": "web-1", "to_version": "v1"}
    call(world, infra.ROLLBACK_DEPLOYMENT, operation_id="b", **change, **back)
    spec = call(world, infra.GET_WORKLOAD_STATUS).workloads[0].workload.spec
    assert (spec.replicas, spec.template.spec.containers[0].image) == (3, "web:v1")
