"""The playbooks' causes, derived from a real Prometheus through the manual's own queries."""

import json
from datetime import timedelta
from pathlib import Path

import pytest
import yaml

from sentinel_contracts.evidence import Confidence
from sentinel_controller import formats
from sentinel_runtime import clock
from tests.support.live import live
from tests.support.monitoring import prometheus
from tests.support.worlds import diagnose_through

pytestmark = pytest.mark.xdist_group("live-indicators")

STEP, HISTORY, TROUBLE = 15, 1800, 420

# What each series gains in a second: usually, and during the trouble.
GROWTH = {
    'jobs_waiting{service="worker"}': (0, 10),
    'jobs_received_total{service="worker"}': (12, 26),
    'jobs_finished_total{service="worker"}': (12, 16),
    'cache_lookups_total{service="proxy",result="hit"}': (93, 50),
    'cache_lookups_total{service="proxy",result="miss"}': (7, 50),
    'http_requests_total{service="proxy",code="200"}': (100, 100),
    'http_requests_total{service="store",code="200"}': (7, 50),
    'traces_service_graph_request_total{client="proxy",server="store"}': (7, 50),
    'player_stalled_seconds_total{service="edge",region="north"}': (5, 5),
    'player_stalled_seconds_total{service="edge",region="south"}': (5, 130),
    'player_watched_seconds_total{service="edge",region="north"}': (1000, 1000),
    'player_watched_seconds_total{service="edge",region="south"}': (1000, 1000),
}


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    now = int(clock.now().timestamp())
    history = "".join(
        f"{series} {usual * min(age, HISTORY - TROUBLE) + worst * max(0, age - HISTORY + TROUBLE)}"
        f" {now - HISTORY + age}\n"
        for series, (usual, worst) in GROWTH.items()
        for age in range(0, HISTORY + 1, STEP)
    )
    with prometheus(tmp_path_factory.mktemp("prometheus"), history=history) as url:
        yield url


@pytest.mark.parametrize(
    ("service", "cause", "facts"),
    [
        ("worker", "queue_backlog", {}),
        ("proxy", "cache_ineffective", {}),
        ("edge", "region_degraded", {"degraded_region": "south", "healthy_region": "north"}),
    ],
)
async def test_the_cause_is_derived_from_prometheus_alone(url, service, cause, facts):
    manual = (Path(__file__).parents[2] / "docs" / "playbooks.md").read_text(encoding="utf-8")
    settings = yaml.safe_load(manual.split("```yaml")[1].split("```")[0])["prometheus"]
    began = (clock.now() - timedelta(minutes=4)).isoformat()
    alert = {"labels": {"alertname": "A", "service": service}, "startsAt": began}
    body = json.dumps({"alerts": [{"status": "firing", **alert}]}).encode()
    alerts = formats.parse("alertmanager", body, {}, environment="production", now=clock.now())
    async with live({"prometheus": settings | {"url": url}}) as tools:
        found = (await diagnose_through(tools.backend, "production", alerts.alerts)).diagnosis
    assert (found.component, found.cause, found.facts) == (f"service/{service}", cause, facts)
    assert found.confidence.at_least(Confidence.MEDIUM)
