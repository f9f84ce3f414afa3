"""An alert that fires before the sources can show its cause."""

import pytest

from tests.support.worlds import scenario_variant


@pytest.fixture
def too_early(tmp_path, one_rig):
    rig = one_rig

    async def begin(started_at):
        alerts = {"alerts": {"HighLatency": {"started_at": started_at}}}
        await rig.fire(scenario_variant(tmp_path / "world", "golden-path", alerts))
        rig.fault(tool="*", kind="unavailable")
        await rig.investigate()
        assert rig.state().diagnosis is None
        return rig

    return begin


async def test_a_second_look_finds_the_cause_with_nobody_asking(too_early):
    rig = await too_early("-1s")
    assert "looks again at" in rig.state().next_step
    rig.world.clear_faults()
    await rig.sweep(after=10)
    await rig.investigate()
    assert rig.state().diagnosis.cause == "missing_index"
    assert rig.state().reinvestigate_at is None


async def test_the_second_look_is_made_though_the_alert_ended_and_came_back(too_early):
    rig = await too_early("-1s")
    (alert,) = rig.alerts
    await rig.controller.take_alerts([alert.model_copy(update={"firing": False})])
    await rig.controller.take_alerts([alert.model_copy(update={"started_at": rig.now})])
    assert rig.state().stage == "checking"
    rig.world.clear_faults()
    await rig.sweep(after=10)
    await rig.investigate()
    assert rig.state().diagnosis.cause == "missing_index"
    assert rig.state().pending


@pytest.mark.parametrize(("started_at", "rounds"), [("-4m", 1), ("-1s", 4), ("+2h", 5)])
async def test_the_looks_come_to_an_end(too_early, started_at, rounds):
    rig = await too_early(started_at)
    for _ in range(20):
        await rig.sweep(after=30)
        await rig.investigate()
    assert (rig.state().rounds, rig.state().reinvestigate_at) == (rounds, None)
