"""Alerts that arrive in a crowd are begun a few at a time, and a repeat is read only once."""

import json
from collections import Counter
from datetime import timedelta

from sentinel_contracts import subjects
from sentinel_contracts.alerts import Severity
from sentinel_controller.deliveries import BusReader
from sentinel_runtime.consumer import Envelope
from sentinel_runtime.settings import Settings
from tests.support.outages import dead_node


def activities(rig):
    return Counter(state.activity for state in rig.open())


async def test_one_diagnosis_of_a_dead_node_spares_the_others_theirs(rig, tmp_path):
    await rig.fire(dead_node(tmp_path / "world", 12))
    await rig.sweep()
    assert activities(rig) == {"investigating": 1, "queued": 11}

    await rig.investigate()
    assert [(state.rounds, state.firing_count) for state in rig.open()] == [(1, 12)]


async def test_a_crowd_with_nothing_in_common_speeds_up_and_holds_no_other_back(rig):
    rig.load("watch")
    (drift,), take = rig.alerts, rig.controller.take_alerts
    named = ({"fingerprint": str(n), "service": f"s{n}", "about": []} for n in range(9))
    crowd = [drift.model_copy(update=one) for one in named]
    await take([*crowd, drift.model_copy(update={"severity": Severity.ERROR})])
    assert activities(rig) == {"investigating": 2, "queued": 8}

    begun = []
    while activities(rig)["queued"]:
        await rig.investigate()
        await rig.sweep()
        begun.append(activities(rig)["investigating"])
    assert begun == [2, 4, 2]


def test_a_repeat_is_read_once_unless_it_takes_a_time_from_the_clock(one_rig):
    read = BusReader(Settings.from_values({}))

    def alert(environment="production", **fields):
        body = json.dumps({"alerts": [{"labels": {"alertname": "Slow"}, **fields}]}).encode()
        headers = {subjects.ENVIRONMENT_HEADER: environment, "Nats-Msg-Id": str(one_rig.now)}
        one_rig.now += timedelta(seconds=1)
        return read(Envelope(subjects.alerts("alertmanager"), body, headers)).delivery.alerts[0]

    dated = {"startsAt": "2025-03-04T05:06:07Z"}
    assert alert(**dated) is alert(**dated)
    assert alert("staging", **dated).environment == "staging"
    assert alert().started_at < alert().started_at
    assert alert(status="resolved", **dated).ended_at < alert(status="resolved", **dated).ended_at
