"""Each condition of a re-check refuses by itself. `make guards` removes each in turn."""

from dataclasses import replace
from datetime import timedelta

import pytest
from sqlalchemy import update

from sentinel_contracts import api
from sentinel_contracts.command import Role
from sentinel_contracts.policy import Policy
from sentinel_contracts.remediation import Action, Operation, Target
from sentinel_contracts.tools import infra
from sentinel_controller.core import ending
from sentinel_controller.core.decide import decide
from sentinel_controller.core.inputs import Asked, RefusedError, StandingAnswer
from sentinel_controller.core.turn import Turn
from sentinel_executor import checks, operations, outcomes
from sentinel_runtime import authority, clock, crash_points
from sentinel_runtime.store import operations as stored_operations
from sentinel_runtime.store import tables
from tests.command.test_approval_policy import grant

PAYMENTS = "service/payment-service"
OWNERS = {"service_owners": {"payment-service": ["ines"]}}


def changed(model, **changes):
    return model.model_copy(update=changes)


async def test_each_condition_of_authority_refuses(one_rig):
    granted = grant(one_rig)
    await one_rig.begin()
    state, now = one_rig.state(), one_rig.now
    (request,) = state.approval_requests
    known = (one_rig.policy, one_rig.systems, frozenset({"ines"}), {granted.id: granted}, now)
    claim = checks.Claim(request.action, request, state, *known)

    def asking(**changes):
        return replace(claim, request=changed(request, **changes))

    def doing(**changes):
        action = changed(request.action, **changes)
        snapshot = changed(request.snapshot, action=action)
        return replace(asking(snapshot=snapshot), action=action)

    def granting(**changes):
        return replace(claim, standing={granted.id: changed(granted, **changes)})

    refused = [
        ("1 approved, and policy needs 2", asking(approvals_needed=2)),
        ("1 approved, and policy", asking(approvals_needed=2, decisions=request.decisions * 2)),
        ("0 approved", asking(decisions=[changed(request.decisions[0], approved=False)])),
        ("the runbook needs the commander", doing(approver_role="commander")),
        ("no Service Owner stands behind", replace(claim, policy=Policy())),
        ("it was revoked", granting(revoked=True)),
        ("it has expired", granting(expires_at=now)),
        ("only low-risk", doing(risk="high")),
        ("several steps", doing(after=[request.action])),
        ("what a person proposes", asking(proposed_by="maya")),
        ("another service", doing(component="service/cart")),
        ("another service", granting(environment="staging")),
        ("runbook revision", granting(runbook="another")),
        ("runbook revision", granting(runbook_revision="2")),
        ("within its bound", granting(bounds={"replicas": 5})),
        ("hourly limit", granting(uses={"other": now})),
        ("was cancelled", replace(claim, investigation=changed(state, cancelled=True))),
        ("has ended", replace(claim, investigation=changed(state, ended_at=now))),
    ]

    assert checks.lacks_authority(claim) is None
    for reason, altered in refused:
        assert reason in str(checks.lacks_authority(altered))
    assert "one approval" in authority.standing_denial(
        granted, changed(request, approvals_needed=2), now
    )


@pytest.mark.parametrize(
    ("facts", "reason"),
    [({"region": "eu"}, "could not be read"), ({"revision": "r1"}, "region is unknown")],
)
def test_a_fact_that_was_not_read_is_not_taken_as_approved(facts, reason):
    about = {"component": PAYMENTS}
    write = {"tool": infra.FAILOVER_REGION.name, "parameters": {"from_region": "eu"}}
    action = Action(**about, **write, environment="production", target_revision="r1")
    target = Target(**about, as_of=clock.now(), facts=facts)
    assert reason in str(checks.target_changed(action, target))


async def test_an_approval_covers_one_operation(one_rig):
    request = await one_rig.begin()
    await one_rig.answer(request)
    about = {"investigation_id": one_rig.id, "request_id": request.id, "action": request.action}
    second = Operation(id="another", **about)
    one_rig.store.transact_now(lambda c: stored_operations.order(c, second, one_rig.now))
    assert "no Approval Request" in (await operations.advance(one_rig.desk, second.id)).detail


@pytest.mark.parametrize("reason", ["has expired", "is at revision"])
async def test_a_resend_is_checked_again(one_rig, reason):
    request = await one_rig.begin()
    await one_rig.answer(request)
    lost = changed(one_rig.operation(request.operation_id), state="OUTCOME_UNKNOWN", attempt=1)
    one_rig.sql(update(tables.operations).values(body=lost.model_dump_json(warnings=False)))
    if reason == "has expired":
        one_rig.wait(901)
    else:
        one_rig.change(kind="deploy", component=PAYMENTS, version="v9")

    operation = await operations.advance(one_rig.desk, lost.id)

    assert (reason in operation.detail, one_rig.writes()) == (True, [])
    untidy = infra.OperationStatus(state="applied", idempotent=True, unfinished=True)
    assert outcomes.reconciled(operation, untidy, reason, one_rig.now).attempt == 1


async def test_an_executor_that_was_held_up_after_its_check_does_not_send(one_rig, monkeypatch):
    def stall(point):
        one_rig.now += timedelta(seconds=901 * (point is crash_points.Point.AFTER_CLAIM))

    monkeypatch.setattr(operations, "reach", stall)
    await one_rig.answer(await one_rig.begin())
    await one_rig.execute()
    assert one_rig.writes() == []


async def test_an_answer_counts_only_for_what_was_read(one_rig):
    request = await one_rig.begin()
    with pytest.raises(RefusedError, match="not this request's"):
        await one_rig.answer(request, digest=f"sha256:{'0' * 64}")
    with pytest.raises(RefusedError, match="needs the responder role"):
        await one_rig.ask(api.Cancel(reason="No."), "guest", Role.VIEWER)

    read = (await one_rig.ask(api.OfferHandoff(to="tomas"))).handoff.snapshot.digest
    with pytest.raises(RefusedError, match="Only tomas"):
        await one_rig.ask(api.AcknowledgeHandoff(digest=read), "olga")
    with pytest.raises(RefusedError, match="briefing has changed"):
        await one_rig.ask(api.AcknowledgeHandoff(digest=request.digest), "tomas")

    def cancelling(by):
        return Asked(one_rig.person(by), api.Cancel(reason="It is a drill."), "cancel", 0)

    ending.end(ended := Turn(one_rig.state(), one_rig.now, one_rig.controller.rules))
    assert ended.state.request(request.id).state == "stale"
    await one_rig.controller.command(one_rig.id, cancelling("maya"))
    with pytest.raises(RefusedError, match="maya acted on this first"):
        await one_rig.controller.command(one_rig.id, cancelling("tomas"))


async def test_the_controller_holds_a_standing_approval_to_its_terms(one_rig):
    granted = changed(grant(one_rig, bounds={"replicas": 4}), bounds={"replicas": 8})
    request = await one_rig.begin()
    state, rules = one_rig.state(), one_rig.controller.rules

    def answered(standing=granted, state=state, policy=OWNERS):
        given = StandingAnswer(standing=standing, request_id=request.id)
        turn = decide(state, given, one_rig.now, replace(rules, policy=Policy(**policy)))
        return turn.state.request(request.id).decisions

    assert len(answered()) == 1
    assert not answered(changed(granted, revoked=True))
    assert not answered(policy={})
    assert not answered(policy=OWNERS | {"approval_rules": [{"approvers": ["maya"]}]})
    assert not answered(state=changed(state, assignments=[], commander=None))
    assert not answered(state=changed(state, approval_requests=[changed(request, state="stale")]))
