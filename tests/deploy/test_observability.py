"""The dashboard, the alert rules and the traces, against what the running services emit."""

import json
import re
import subprocess
import sys
from dataclasses import dataclass

import httpx
import pytest
import yaml
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from prometheus_client.parser import text_string_to_metric_families

from sentinel_cli.client import ApiError
from sentinel_contracts.command import Role
from sentinel_contracts.investigation import Activity
from sentinel_investigator import model_work
from sentinel_tools import shared_reads
from sentinel_tools.live.kubernetes import connection
from tests.deploy.native import CHART, ROOT, SERVICES, run
from tests.support.incidents import begin
from tests.support.servers import program, wait_until

pytestmark = pytest.mark.xdist_group("composed")

RULES = yaml.safe_load((CHART / "files/alerts.yaml").read_text())["groups"][0]["rules"]
PANELS = json.loads((CHART / "files/dashboard.json").read_text())["panels"]
TARGETS = [target for panel in PANELS for target in panel.get("targets", ())]
QUERIES = [one["expr"].replace("$__rate_interval", "5m") for one in (*RULES, *TARGETS)]


def promtool(*arguments, **options):
    return run(program("promtool", "prometheus", source="debian"), *arguments, **options)


@pytest.fixture(scope="module")
def incident(composed):
    incident = begin(composed, "cached-errors")
    with pytest.raises(ApiError):
        composed.client("eve", Role.VIEWER).answer(incident.request(), approve=True)
    incident.approve()
    incident.client.wait(incident.id, lambda found: found.activity is Activity.ENDED)
    return incident


@pytest.fixture(scope="module")
def exported(composed, incident):
    pages = (httpx.get(f"{composed.machine.urls[s]}/metrics", trust_env=False) for s in SERVICES)
    return [family for page in pages for family in text_string_to_metric_families(page.text)]


def test_every_query_names_metrics_and_labels_that_are_exported(exported):
    labels = {}
    for sample in (sample for family in exported for sample in family.samples):
        labels.setdefault(sample.name, {"job", "instance"}).update(sample.labels)
    # No model runs here, so these two are exported with no series yet.
    for counter in (model_work._JOBS, model_work._TOKENS):
        assert counter._name in [family.name for family in exported]
        labels[f"{counter._name}_total"] = set(counter._labelnames)
    # Nor is a cluster read here, and one incident shares its reads with no other.
    for counter in (connection._REQUESTS, shared_reads._SHARED):
        labels.setdefault(f"{counter._name}_total", set(counter._labelnames))
    for query in QUERIES:
        names = set(re.findall(r"\b(?:sentinel|process)_\w+", query))
        assert names <= labels.keys(), query
        grouped = re.findall(r"\w+", " ".join(re.findall(r"by \((.*?)\)", query)))
        used = {*grouped, *re.findall(r'(\w+)[=!][~=]?"', query)}
        assert used <= {"job"}.union(*(labels[name] for name in names)), query


def test_every_metric_is_shown_or_alerted_on_and_documented(exported):
    manual = (ROOT / "docs/operations.md").read_text()
    ours = {f.name for f in exported if f.name.startswith("sentinel_")}
    for name in (name for name in ours if not name.endswith("_created")):
        assert name in " ".join(QUERIES)
        assert f"`{name}" in manual


def test_no_label_holds_an_id_or_a_user_s_text(exported, incident):
    values = {v for f in exported for sample in f.samples for v in sample.labels.values()}
    for theirs in (incident.id, incident.environment, "cdn-edge", "maya"):
        assert not [value for value in values if theirs in value]


def test_promtool_accepts_the_configuration_and_every_query(tmp_path):
    panels = [{"record": f"panel:{n}", "expr": query} for n, query in enumerate(QUERIES)]
    groups = [{"name": "alerts", "rules": RULES}, {"name": "panels", "rules": panels}]
    (tmp_path / "alerts.yaml").write_text(yaml.safe_dump({"groups": groups}))
    (tmp_path / "prometheus.yml").write_text((ROOT / "deploy/compose/prometheus.yml").read_text())

    said = promtool("check", "config", tmp_path / "prometheus.yml")

    assert f"{len(RULES) + len(panels)} rules found" in said


# For each rule: a series, then 40 minutes of it when well and when not.
TROUBLES = {
    "SentinelServiceDown": ('up{job="sentinel-audit"}', "1x40", "1x30 0x10"),
    "SentinelBusUnreachable": ('sentinel_consumer_ready{subject="s"}', "1x40", "1x30 0x10"),
    "SentinelStoreUnreachable": (
        'sentinel_outbox_read_timestamp_seconds{job="sentinel-executor"}',
        "0+60x40",
        "0+60x30 1800x10",
    ),
    "SentinelOutboxLagging": ("sentinel_outbox_lag_seconds", "1x40", "0x30 0+60x10"),
    "SentinelQueueBacklog": ('sentinel_queue_messages{subject="s"}', "0x35 900x5", "900x40"),
    "SentinelInvestigationsQueued": ('sentinel_investigations{activity="queued"}', "0x40", "3x40"),
    "SentinelOutcomeUnknown": ('sentinel_investigations{activity="needs_person"}', "0x40", "1x40"),
    "SentinelSourceFailing": ('sentinel_tool_calls_total{outcome="timeout"}', "5x40", "0+5x40"),
    "SentinelModelFailing": ('sentinel_model_jobs_total{outcome="failed"}', "5x40", "0+1x40"),
    "SentinelMessagesQuarantined": (
        'sentinel_messages_total{outcome="quarantined"}',
        "1x40",
        "_x35 1x5",
    ),
    "SentinelApprovalRefused": (
        'sentinel_response_events_total{measure="approval_bypass_attempts"}',
        "1x40",
        "1x35 2x5",
    ),
}


def test_each_rule_fires_for_its_trouble_and_no_other(tmp_path):
    assert list(TROUBLES) == [rule["alert"] for rule in RULES]

    def case(troubled):
        series = {f'up{{job="sentinel-{name}"}}': "1x40" for name in SERVICES}
        series |= {
            s: bad if rule == troubled else well for rule, (s, well, bad) in TROUBLES.items()
        }
        firing = [{"labels": f'{{alertname="{troubled}"}}', "value": 1}] if troubled else []
        asked = 'count by (alertname) (ALERTS{alertstate="firing"})'
        return {
            "interval": "1m",
            "input_series": [{"series": name, "values": v} for name, v in series.items()],
            "promql_expr_test": [{"expr": asked, "eval_time": "40m", "exp_samples": firing}],
        }

    tests = {"rule_files": [str(CHART / "files/alerts.yaml")], "evaluation_interval": "1m"}
    file = tmp_path / "tests.yaml"
    file.write_text(yaml.safe_dump({**tests, "tests": [case(one) for one in (None, *TROUBLES)]}))

    assert "SUCCESS" in promtool("test", "rules", file)


@dataclass
class Span:
    service: str
    name: str
    causes: set


def spans_of(collector):
    found = {}
    for request in list(collector.requests):
        assert request.path == "/v1/traces"
        for sent in ExportTraceServiceRequest.FromString(request.body).resource_spans:
            about = {one.key: one.value.string_value for one in sent.resource.attributes}
            for span in (span for scope in sent.scope_spans for span in scope.spans):
                causes = {span.parent_span_id, *(link.span_id for link in span.links)}
                found[span.span_id] = Span(about["service.name"], span.name, causes)
    return found


def test_a_trace_follows_a_request_through_the_outbox_and_the_bus(composed, incident):
    def hops():
        spans = spans_of(composed.collector)
        return {
            (spans[cause].name, span.service, span.name)
            for span in spans.values()
            for cause in span.causes & spans.keys()
        }

    expected = {
        ("POST receive_alerts", "sentinel-investigator", "process sentinel.urgent-jobs"),
        ("process sentinel.urgent-jobs", "sentinel-controller", "process sentinel.reports"),
        ("process sentinel.reports", "sentinel-audit", "process sentinel.audit"),
        ("process sentinel.urgent-jobs", "sentinel-investigator", "audit calls"),
        ("audit calls", "sentinel-audit", "process sentinel.audit"),
        ("POST approve", "sentinel-executor", "process sentinel.orders"),
        ("process sentinel.urgent-jobs", "sentinel-investigator", "observe.query_metrics"),
    }
    wait_until(lambda: expected <= hops(), f"the spans {expected - hops()}", 20)
    everything = b"".join(request.body for request in composed.collector.requests)
    assert incident.id.encode() not in everything
    assert incident.client.token.encode() not in everything


def test_without_the_extra_only_tracing_is_refused():
    script = (
        "import sys; sys.modules['opentelemetry.sdk'] = None\n"
        "from sentinel_runtime import consumer, tracing\n"
        "with tracing.span('work'): assert tracing.current() is None\n"
        "tracing.configure('audit', 'http://127.0.0.1:1')"
    )
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert "UserError: otlp_url needs" in done.stderr
