"""A restored store acts on nothing old, though no one says that it was restored."""

import pytest

from sentinel_contracts import api, subjects
from sentinel_controller.core.inputs import RefusedError
from sentinel_runtime.errors import TransientError


def nothing_stops(rig):
    pass


def the_services_stop(rig):
    rig.configure()


def the_bus_stops_too(rig):
    del rig.board[subjects.LIVE_MARKS]
    rig.configure()


def the_whole_machine_goes_back(rig):
    rig.board.clear()
    rig.configure()


@pytest.mark.parametrize(
    "meanwhile", [nothing_stops, the_services_stop, the_bus_stops_too, the_whole_machine_goes_back]
)
async def test_rule_02_a_restored_backup_does_not_run_a_cancelled_rollback(rig, meanwhile):
    await rig.answer(await rig.begin())
    restore = rig.backup()
    rig.wait(1)
    await rig.ask(api.Cancel(reason="The rollback would lose data."))
    restore()
    meanwhile(rig)

    with pytest.raises(TransientError, match="may have been restored"):
        await rig.execute()
    await rig.controller.witness.look()
    for _ in range(4):
        rig.wait(30)
        await rig.execute()

    assert rig.writes() == []
    assert rig.state().operations[0].needs_person


async def test_rule_02_a_running_controller_needs_no_bus_to_notice(one_rig):
    request = await one_rig.begin()
    restore = one_rig.backup()
    await one_rig.answer(request, approve=False)
    restore()
    one_rig.board.clear()

    with pytest.raises(TransientError, match="was restored"):
        await one_rig.answer(request)
    await one_rig.controller.witness.look()
    with pytest.raises(RefusedError, match="restored from a backup"):
        await one_rig.answer(request)


async def test_rule_05_no_id_is_used_again_after_a_restore(one_rig):
    rig = one_rig

    async def ids():
        await rig.investigate()
        await rig.ask(api.Observe(text="Still failing."))
        state = await rig.settle()
        sent = [write.arguments["operation_id"] for write in rig.writes("comms.")]
        rig.world.ledger.clear()
        return {*(one.id for one in (*state.pending, *state.jobs, *rig.records())), *sent}

    empty = rig.backup()
    await rig.fire()
    restore, kept = rig.backup(), {one.id for one in (*rig.records(), *rig.state().jobs)}
    lost = await ids()
    restore()
    rig.wait(1)
    await rig.controller.witness.look()
    assert (await ids()) & lost <= kept and rig.state().pending

    first = rig.id
    empty()
    rig.wait(1)
    await rig.controller.witness.look()
    assert first not in (await rig.controller.take_alerts(rig.alerts)).investigations


@pytest.mark.parametrize("meanwhile", [the_services_stop, the_bus_stops_too])
async def test_a_restart_is_no_restore(one_rig, meanwhile):
    request = await one_rig.begin()
    await one_rig.controller.witness.look()
    meanwhile(one_rig)
    await one_rig.controller.witness.look()

    await one_rig.answer(request)
    assert (await one_rig.settle()).status == "resolved"


async def test_rule_02_a_restore_is_noticed_after_the_clock_was_put_back(one_rig):
    rig = one_rig
    earlier = rig.backup()
    rig.wait(3600)
    await rig.controller.witness.look()
    earlier()
    rig.wait(1)
    await rig.controller.witness.look()
    rig.wait(-3601)
    rig.configure()
    await rig.answer(await rig.begin())
    restore = rig.backup()
    rig.wait(1)
    await rig.ask(api.Cancel(reason="The rollback would lose data."))
    restore()

    with pytest.raises(TransientError, match="may have been restored"):
        await rig.execute()
    assert rig.writes() == []
