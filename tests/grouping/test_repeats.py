"""An alert that comes back is counted in the Investigation that it had."""

import json

import pytest

from sentinel_contracts import api
from sentinel_controller import formats
from sentinel_executor import messages

HOUR = 3600


async def send(rig, *, firing, **changes):
    if firing:
        rig.alerts = [rig.alerts[0].model_copy(update={"started_at": rig.now, **changes})]
    alert = rig.alerts[0].model_copy(update={"firing": firing})
    return list((await rig.controller.take_alerts([alert])).investigations)


async def flap(rig, gap=5, **changes):
    await send(rig, firing=False)
    await rig.sweep(after=gap)
    return await send(rig, firing=True, **changes)


async def test_rule_09_a_flapping_alert_has_one_investigation_and_a_quiet_thread(rig):
    await rig.begin("watch")
    for _ in range(20):
        assert await flap(rig) == [rig.id]
        await rig.investigate()
    state = await rig.settle()

    assert (state.repeats, state.firing_count, len(state.alerts), state.active) == (20, 1, 1, True)
    # It opened, it closed, and it came back.
    assert state.rounds == 2 and len(rig.writes("comms.")) == 3
    await rig.sweep(after=HOUR / 2)
    await rig.settle()
    assert "come back 20 times" in rig.writes("comms.")[-1].arguments["text"]
    assert rig.chain().verdict.problem is None


async def test_the_team_hears_at_once_when_it_comes_back_worse(one_rig):
    await one_rig.begin("watch")
    await flap(one_rig)
    await one_rig.settle()

    await flap(one_rig, severity=one_rig.policy.incident_severities[0])
    state = await one_rig.settle()

    assert state.kind == "incident"
    assert any("[Incident" in w.arguments.get("text", "") for w in one_rig.writes("comms.post"))


async def test_a_repeat_pages_again_only_when_it_is_worse(one_rig):
    rig = one_rig
    critical, error = rig.policy.incident_severities
    rig.load()
    (rig.id,) = rig.opened = await send(rig, firing=True, severity=error)
    pages = []
    for severity in (error, error, critical):
        await flap(rig, severity=severity)
        await rig.ask(api.Reinvestigate())
        await rig.investigate()
        assert rig.state().pending
        for _ in range(3):
            await rig.sweep(after=300)
            await rig.investigate()
        await messages.Courier(rig.desk).advance(rig.id)
        pages.append(len(rig.writes("comms.page")))

    assert pages == [1, 1, 2]


async def test_each_failed_run_of_a_cronjob_is_a_repeat(one_rig):
    rig = one_rig
    rig.load("watch")
    owners = set()
    for run in range(3):
        labels = {"alertname": "KubeJobFailed", "job_name": f"report-2893456{run}"}
        body = json.dumps({"alerts": [{"labels": {**labels, "severity": "warning"}}]}).encode()
        rig.alerts = formats.parse(
            "alertmanager", body, {}, environment="production", now=rig.now
        ).alerts
        rig.opened = await send(rig, firing=True)
        owners.update(rig.opened)
        await rig.investigate()
        await send(rig, firing=False)
        assert rig.open() == []
        rig.wait(24 * HOUR)

    assert [rig.state(name).repeats for name in owners] == [2]


@pytest.mark.parametrize("why", ["too late", "another alert", "reviewed", "cancelled"])
async def test_what_is_no_repeat_gets_a_new_investigation(one_rig, why):
    rig = one_rig
    await rig.begin("watch")
    if why == "cancelled":
        await rig.ask(api.Cancel(reason="A test."))
    await send(rig, firing=False)
    if why == "reviewed":
        await rig.ask(api.Review())
    rig.wait(26 * HOUR if why == "too late" else 60)

    other = {"name": "DiskFull"} if why == "another alert" else {}
    assert await send(rig, firing=True, **other) != [rig.id]
    assert not rig.state().active
