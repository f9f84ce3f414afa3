"""What happens around a Remediation: cancellation, failure and outcomes that stay unknown."""

import pytest

from sentinel_contracts import api
from sentinel_replay.tools import HANDLERS
from sentinel_replay.tools.handlers import held

ROLLBACK = "infra.rollback_deployment"


async def test_cancelling_stops_what_was_not_sent(rig):
    await rig.answer(await rig.begin())
    await rig.ask(api.Cancel(reason="a planned test"))
    state = await rig.settle()
    assert ([op.result for op in state.operations], rig.writes()) == (["refused"], [])
    assert state.status != "resolved"


async def test_cancelling_still_reconciles_what_was_sent(rig):
    request = await rig.begin()
    rig.fault(tool=ROLLBACK, kind="ack_lost", count=1)
    rig.fault(tool="infra.get_operation", kind="denied", count=1)
    await rig.answer(request)
    await rig.execute()
    await rig.ask(api.Cancel(reason="taking over by hand"))
    assert rig.state().operations[0].state == "OUTCOME_UNKNOWN"
    rig.wait(5)
    state = await rig.settle()
    assert ([op.result for op in state.operations], len(rig.writes())) == (["executed"], 1)


async def test_a_person_settles_what_the_target_cannot_tell(rig):
    request = await rig.begin()
    rig.fault(tool=ROLLBACK, kind="ack_lost", count=1)
    rig.fault(tool="infra.get_operation", kind="denied")
    await rig.answer(request)
    for _ in range(7):
        state = await rig.settle()
        rig.wait(60)
    assert (state.activity, len(rig.writes("comms.page_oncall"))) == ("needs_person", 1)
    await rig.ask(api.Settle(operation_id=request.operation_id, result="executed", reason="seen"))
    assert ((await rig.settle()).status, len(rig.writes())) == ("resolved", 1)


async def test_a_rollback_made_by_hand_is_skipped_and_still_verified(one_rig):
    await one_rig.answer(await one_rig.begin())
    one_rig.change(kind="deploy", component="service/payment-service", version="v2.3.1")
    state = await one_rig.settle()
    assert (state.operations[0].result, state.status, one_rig.writes()) == (
        "skipped",
        "resolved",
        [],
    )


async def test_a_failed_write_is_not_tried_again_unasked(one_rig):
    request = await one_rig.begin()
    one_rig.fault(tool=ROLLBACK, kind="unavailable", count=1)
    await one_rig.answer(request)
    state = await one_rig.settle()
    assert (state.operations[0].result, state.pending, len(one_rig.writes())) == ("failed", [], 1)
    await one_rig.controller.take_alerts(
        [one_rig.alerts[0].model_copy(update={"fingerprint": "b"})]
    )
    await one_rig.sweep(after=61)
    state = await one_rig.settle()
    assert (state.rounds, state.pending) == (2, [])
    assert "failed" in state.next_step


@pytest.mark.parametrize(
    ("alerts", "trouble"), [("denied", "list_alerts is"), ("absent", "does not keep")]
)
async def test_ready_pods_are_no_recovery_when_the_objectives_went_unread(
    one_rig, monkeypatch, alerts, trouble
):
    await one_rig.fire("rollback-does-not-help")
    one_rig.fault(tool="observe.get_slo_status", kind="broken")
    await one_rig.investigate()
    (request,) = one_rig.state().pending
    assert request.action.recovery.indicators == []
    one_rig.world.clear_faults()
    if alerts == "absent":
        monkeypatch.setitem(HANDLERS, "observe.list_alerts", lambda *_: held(None, "alerts"))
    else:
        one_rig.fault(tool="observe.list_alerts", kind=alerts)
    await one_rig.answer(request)
    (check,) = (await one_rig.settle()).verifications
    assert (check.state, trouble in check.detail) == ("not_recovered", True)


async def test_a_release_made_during_the_incident_is_not_rolled_back_to_the_fault(one_rig):
    await one_rig.answer(await one_rig.begin())
    one_rig.change(kind="deploy", component="service/payment-service", version="v2.3.3")
    state = await one_rig.settle()
    assert (state.operations[0].result, state.pending, one_rig.writes()) == ("refused", [], [])


async def test_a_fix_by_hand_is_verified_when_the_alert_ends(one_rig):
    request = await one_rig.begin()
    one_rig.change(kind="fix")
    ended = [alert.model_copy(update={"firing": False}) for alert in one_rig.alerts]
    await one_rig.controller.take_alerts(ended)
    state = await one_rig.settle()
    assert (state.status, state.request(request.id).state) == ("resolved", "stale")


async def test_a_rollback_that_mended_its_service_is_not_undone_for_anothers_trouble(one_rig):
    rig = one_rig
    await rig.begin("one-service-two-investigations")
    (whole,) = rig.open()
    rig.id = whole.id
    stays = {"metric": "error_ratio", "value": 0.4, "seconds": 10_000}
    rig.change(kind="metric", component="service/api-gateway", **stays)
    await rig.answer(whole.pending[0])
    state = await rig.settle()

    assert [(check.state, check.mended) for check in state.verifications] == [
        ("not_recovered", True)
    ]
    assert state.rounds == 2 and "mended payment-service" in state.headline
    assert not [asked for asked in state.pending if "payment-service" in asked.summary]
