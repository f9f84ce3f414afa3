"""SENTINEL polls its objectives in a real Prometheus, with no alert rule and no webhook."""

import pytest

from sentinel_cli.client import patiently
from sentinel_cli.local.home import Home
from sentinel_cli.local.suite import Suite
from sentinel_contracts.investigation import Kind
from sentinel_runtime import clock
from tests.support.monitoring import prometheus

pytestmark = pytest.mark.xdist_group("objectives")

USUAL, BOUND = 0.001, 0.01
LATELY = {"steady": USUAL, "drifting": 0.008, "failing": 0.07}


def history():
    """Forty minutes as usual, then five as lately. It runs on while the test does."""
    now, lines = int(clock.now().timestamp()), []
    for service, lately in LATELY.items():
        for code in ("200", "500"):
            total = 0
            for time in range(now - 2700, now + 600, 30):
                failed = lately if time > now - 300 else USUAL
                total += 3000 * (failed if code == "500" else 1 - failed)
                lines += [
                    f'http_requests_total{{service="{service}",code="{code}"}} {total} {time}'
                ]
    return "\n".join(lines) + "\n"


def test_a_breach_raises_an_alert_and_a_drift_opens_a_watch(tmp_path):
    slos = [{"service": name, "metric": "error_ratio", "at_most": BOUND} for name in LATELY]
    with prometheus(tmp_path / "prometheus", history=history()) as url:
        settings = {
            "environments": {"production": {"prometheus": {"url": url}, "slos": slos}},
            "slo_poll_seconds": 0.2,
        }
        with Suite(Home(tmp_path / "sentinel"), overrides=settings) as suite:
            client = suite.client("viewer")
            patiently(lambda: client.investigations().total >= 2, "the objectives to be polled")
            for opened in client.investigations().items:
                client.wait(opened.id)
            found = [client.investigation(one.id) for one in client.investigations().items]
    assert {f.service: (f.kind, [a.name for a in f.alerts], f.alert_count) for f in found} == {
        "failing": (Kind.INCIDENT, ["SloBreached"], 1),
        "drifting": (Kind.WATCH, ["SloDrifting"], 1),
    }
    [watch] = [one for one in found if one.kind is Kind.WATCH]
    assert any("0.8%" in evidence.claim for evidence in watch.evidence)
    assert not watch.approval_requests
