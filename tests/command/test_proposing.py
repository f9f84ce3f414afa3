"""A person asks for an action. It takes the same approval, re-check and verification."""

from dataclasses import replace
from datetime import timedelta

import pytest

from sentinel_contracts import api
from sentinel_contracts.changes import ChangeHistory
from sentinel_contracts.command import Role
from sentinel_contracts.tools import infra
from sentinel_controller.core.inputs import RefusedError
from sentinel_runtime.errors import UserError
from tests.support.in_process import invoke
from tests.support.incidents import begin, sentinel


async def test_a_proposal_replaces_the_request_and_is_the_persons_own(one_rig):
    rig = one_rig
    first = await rig.begin()

    asked = api.Propose(runbook="add-capacity", values={"replicas": "8"}, reason="It is load.")
    await rig.ask(asked, by="omar", role=Role.RESPONDER)
    await rig.investigate()

    (request,) = rig.state().pending
    assert rig.state().request(first.id).state_reason == "omar proposed another action"
    assert (request.proposed_by, request.action.parameters["replicas"]) == ("omar", 8)
    assert request.steps[0].lines(1) == ["replicas: 3 → 8"]
    assert [r.actor for r in rig.records("proposal") if "It is load." in r.summary] == ["omar"]
    assert "back to 3 replicas" in request.rollback_plan
    assert rig.writes() == []

    await rig.answer(request)
    state = await rig.settle()
    assert [write.arguments["replicas"] for write in rig.writes()] == [8]
    assert state.verifications[0].state == "not_recovered"


@pytest.mark.parametrize(
    ("scenario", "asked", "said"),
    [
        ("golden-path", {"runbook": "reboot"}, r"no runbook reboot\. .*add-capacity \(double"),
        ("golden-path", {"runbook": "add-capacity", "values": {"uid": "1"}}, "has no uid; it"),
        (
            "golden-path",
            {"runbook": "add-capacity", "values": {"expected_replicas": "9"}},
            r"has no expected_replicas; it takes replicas\.",
        ),
        ("watch", {"runbook": "add-capacity"}, "A Watch allows no Remediation"),
    ],
)
async def test_a_proposal_that_makes_no_sense_changes_nothing(one_rig, scenario, asked, said):
    request = await one_rig.begin(scenario)
    with pytest.raises(RefusedError, match=said):
        await one_rig.ask(api.Propose(**asked))
    assert next(iter(one_rig.state().pending), None) == request


@pytest.mark.parametrize(
    ("asked", "said"),
    [
        ({"runbook": "add-capacity", "values": {"replicas": "lots"}}, "a valid integer"),
        ({"runbook": "add-capacity", "component": "service/typo"}, "no source knows of service/"),
        ({"runbook": "roll-back-release", "values": {"to_version": "v0"}}, "v2.3.1). The earl"),
        ({"runbook": "undo-change", "values": {"change": "typo"}}, "lists no such Change"),
    ],
)
async def test_a_proposal_that_cannot_be_requested_leaves_the_pending_one(one_rig, asked, said):
    rig = one_rig
    request = await rig.begin()

    await rig.ask(api.Propose(**asked))
    await rig.investigate()

    state = rig.state()
    assert state.pending == [request]
    assert request.recommendation_id in {one.id for one in state.recommendations}
    assert said in state.next_step and f"approve {request.id}" in state.next_step
    await rig.answer(request)
    assert (await rig.settle()).status == "resolved"


async def test_a_proposal_lapses_if_the_pending_request_is_approved_first(one_rig):
    rig = one_rig
    request = await rig.begin()

    await rig.ask(api.Propose(runbook="add-capacity"))
    await rig.answer(request)
    await rig.investigate()
    state = await rig.settle()

    assert (state.status, state.proposal, len(state.approval_requests)) == ("resolved", None, 1)
    assert "approved meanwhile" in rig.records("proposal")[-1].summary


@pytest.mark.parametrize(("replicas", "risk"), [(8, "low"), (1, "high"), (0, "high")])
async def test_to_take_replicas_away_is_risky_whatever_the_runbook_says(one_rig, replicas, risk):
    await one_rig.begin()
    await one_rig.ask(api.Propose(runbook="add-capacity", values={"replicas": str(replicas)}))
    await one_rig.investigate()
    assert [request.action.risk for request in one_rig.state().pending] == [risk]


def test_the_command_shows_the_request_or_why_there_is_none(one_suite):
    incident = begin(one_suite)
    incident.request()

    def propose(value):
        return sentinel("propose", incident.id, "roll-back-release", value, client=incident.client)

    unknown, known = propose("to_version=v0"), propose("to_version=v2.3.1")

    said = " ".join(unknown.stderr.split())
    assert unknown.returncode and "v0 is not among its earlier versions: v2.3.0" in said
    assert "from v2.3.2 to v2.3.1" in known.stdout and "sentinel approve" in known.stdout


async def test_a_fix_by_hand_does_not_erase_the_diagnosis(one_rig):
    rig = one_rig
    request = await rig.begin()
    diagnosed = rig.state().diagnosis
    named = {"operation_id": "by-hand", **request.action.parameters}
    rig.world.call(infra.ROLLBACK_DEPLOYMENT, infra.Rollback(**named))
    rig.world.skip_to(rig.world.now() + timedelta(hours=3))

    await rig.ask(api.Reinvestigate())
    await rig.investigate()

    state = rig.state()
    assert (state.diagnosis, state.pending) == (diagnosed, [])
    assert "no longer shows" in state.next_step


async def test_a_recorded_change_is_undone_in_replay(one_rig):
    rig = one_rig
    await rig.begin()
    edit = {"id": "c1", "api_version": "v1", "kind": "ConfigMap", "name": "conf", "verb": "edited"}
    edit |= {"at": rig.now, "restorable": True}
    edit["differences"] = [{"path": "data.pool", "before": "20", "after": "2"}]
    history = ChangeHistory(changes=[edit], history_since=None)
    rig.world._state.material = replace(rig.world._state.material, history=history)

    await rig.ask(api.Propose(runbook="undo-change", values={"change": "c1"}))
    await rig.investigate()
    (request,) = rig.state().pending
    await rig.answer(request)
    await rig.execute()

    assert request.steps[0].lines(1) == ["data.pool: 2 → 20"]
    assert [(w.arguments["component"], w.effect) for w in rig.writes()] == [
        ("configmap/conf", True)
    ]


def test_a_value_that_is_given_twice_is_refused():
    with pytest.raises(UserError, match="replicas is given twice"):
        invoke("propose", "inv-1", "add-capacity", "replicas=8", "replicas=9")
