"""SIGKILL at the worst moments still ends with one rollback and a chain that verifies."""

import signal

from sentinel_cli.client import patiently
from sentinel_cli.local.suite import scratch_suite
from sentinel_runtime import crash_points
from tests.support.incidents import begin
from tests.support.servers import wait_until

FIRST_LIFE = {
    "controller": "before_ack=kill:1",
    "investigator": "before_report=kill:1",
    "executor": "after_dispatch=kill:1",
    "audit": "before_commit=kill:1",
}


def test_every_service_is_killed_mid_run(store_url):
    armed = {name: {crash_points.VARIABLE: point} for name, point in FIRST_LIFE.items()}
    with scratch_suite(overrides={"store": {"url": store_url}}, variables=armed) as suite:
        children = suite.children.by_name
        first = {name: child.process for name, child in children.items()}
        for child in children.values():
            child.variables = {**child.variables, crash_points.VARIABLE: ""}

        incident = begin(suite)
        incident.request()
        children["nats"].signal(signal.SIGKILL)
        incident.approve()
        wait_until(lambda: first["executor"].poll(), "the executor to die after its write")
        children["replay-env"].signal(signal.SIGKILL)

        found = incident.rest()
        assert (found.status, [op.result for op in found.operations]) == ("resolved", ["executed"])
        assert [call["effect"] for call in incident.writes()] == [True]
        assert patiently(lambda: [incident.client.audit_problem(incident.id)], "audit") == [None]
        assert {process.poll() for process in first.values()} == {-signal.SIGKILL}
        suite.wait_until_ready()
    assert {child.process.returncode for name, child in children.items() if name != "nats"} == {0}
