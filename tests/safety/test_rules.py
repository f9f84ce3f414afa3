"""One test for each safety rule of docs/safety.md. `make guards` removes the guards in turn."""

import asyncio
import hashlib
import json
from datetime import timedelta
from functools import partial

import pytest
from sqlalchemy import delete, exc, insert, update

from sentinel_audit import sink
from sentinel_contracts import api, subjects
from sentinel_contracts.audit import AuditBatch, AuditEvent
from sentinel_contracts.command import Role
from sentinel_contracts.evidence import Phase
from sentinel_contracts.remediation import Operation, Order
from sentinel_contracts.tools import infra, observe
from sentinel_contracts.tools.contract import Actor
from sentinel_controller.core.inputs import RefusedError
from sentinel_executor import operations, outcomes
from sentinel_runtime.consumer import InvalidMessageError
from sentinel_runtime.errors import TransientError
from sentinel_runtime.store import credentials, outbox, tables
from sentinel_runtime.store import operations as stored_operations
from sentinel_tools.access import Caller
from sentinel_tools.backend import ToolError
from tests.support.rig import ENVIRONMENT, KEYS

PAYMENTS = "service/payment-service"
ROLLBACK = infra.ROLLBACK_DEPLOYMENT.name


def before_each_write(rig, monkeypatch, act):
    backend, call = rig.toolbox.backend, rig.toolbox.backend.call

    async def intercepted(environment, contract, arguments):
        if contract.name == ROLLBACK:
            await act()
        return await call(environment, contract, arguments)

    monkeypatch.setattr(backend, "call", intercepted)


async def hand_over(rig, to):
    offer = (await rig.ask(api.OfferHandoff(to=to))).handoff
    await rig.ask(api.AcknowledgeHandoff(digest=offer.snapshot.digest), by=to)


async def test_rule_01_the_snapshot_digests_material_facts_only(rig):
    request = await rig.begin()
    rig.wait(70)
    await rig.controller.take_alerts(rig.alerts)
    await rig.ask(api.Observe(text="Support has had six calls."))
    await rig.ask(api.Reinvestigate())
    await rig.investigate()
    assert (rig.state().rounds, rig.state().pending) == (2, [request])

    doubt = api.Observe(text="It was slow before.", challenges=rig.state().diagnosis.hypothesis_id)
    await rig.ask(api.Reinvestigate())
    await rig.ask(doubt)
    assert rig.state().request(request.id).state == "stale"


async def test_rule_02_authority_comes_from_the_store(rig):
    await rig.fire()
    report = await rig.report(*rig.jobs())
    for forged in ({"job_id": f"{rig.id}-j99"}, {"attempt": 2}):
        with pytest.raises(InvalidMessageError, match="matches no job"):
            await rig.controller.take_reports([report.model_copy(update=forged)])
    await rig.controller.take_reports([report])
    await rig.investigate()
    (request,) = rig.state().pending

    with pytest.raises(RefusedError, match="approver role"):
        await rig.answer(request, "intern", role=Role.RESPONDER)
    assert set(Order.model_fields) == {"kind", "id"}
    about = {"investigation_id": rig.id, "request_id": request.id, "action": request.action}
    planted = Operation(id=request.operation_id, **about)
    rig.store.transact_now(lambda c: stored_operations.order(c, planted, rig.now))
    refused = await operations.advance(rig.desk, planted.id)
    assert (refused.result, rig.writes()) == ("refused", [])
    assert "not approved" in refused.detail


def edit_state(rig, **changes):
    body = rig.state().model_copy(update=changes).model_dump_json()
    rig.sql(update(tables.investigations).values(body=body))


def edit_action(rig, request, **changes):
    operation = rig.operation(request.operation_id)
    edited = operation.model_copy(update={"action": operation.action.model_copy(update=changes)})
    rig.sql(update(tables.operations).values(body=edited.model_dump_json()))


AFTER_APPROVAL = {
    "does not hold the approver role": lambda rig, _: rig.store.transact_now(
        lambda c: credentials.revoke(c, "maya", rig.now)
    ),
    "policy lets only": lambda rig, _: rig.configure(approval_rules=[{"approvers": ["tomas"]}]),
    "policy needs 2": lambda rig, _: rig.configure(approval_rules=[{"approvals": 2}]),
    "has expired": lambda rig, _: rig.wait(901),
    "changed after approval": lambda rig, _: edit_state(rig, command_epoch=1),
    "not promoted": lambda rig, _: edit_state(rig, kind="watch"),
    "was cancelled": lambda rig, _: edit_state(rig, cancelled=True),
    "not the approved action": lambda rig, request: edit_action(rig, request, preconditions=[]),
    "is at revision": lambda rig, _: rig.change(kind="deploy", component=PAYMENTS, version="v9"),
    "a precondition fails": lambda rig, _: rig.fault(tool="repo.list_rollback*", kind="denied"),
}


@pytest.mark.filterwarnings("ignore:Pydantic serializer")
@pytest.mark.parametrize("reason", AFTER_APPROVAL)
async def test_rule_03_the_executor_rechecks_everything(one_rig, reason):
    request = await one_rig.begin()
    await one_rig.answer(request)
    AFTER_APPROVAL[reason](one_rig, request)
    refused = await operations.advance(one_rig.desk, request.operation_id)
    assert (refused.result, one_rig.writes()) == ("refused", [])
    assert reason in refused.detail


async def test_rule_03_an_approved_update_is_not_sent_once_it_is_untrue(one_rig):
    await one_rig.begin()
    update = (await one_rig.ask(api.DraftUpdate())).pending[-1]
    await one_rig.answer(update)
    await one_rig.ask(api.VerifyRecovery())
    refused = await operations.advance(one_rig.desk, update.operation_id)
    assert (refused.result, one_rig.writes("comms.publish")) == ("refused", [])


async def test_rule_04_the_version_is_named(rig, monkeypatch):
    request = await rig.begin()
    assert request.action.parameters["to_revision"] == "r41"

    async def release_after_the_recheck():
        rig.change(kind="deploy", component=PAYMENTS, version="v9")

    before_each_write(rig, monkeypatch, release_after_the_recheck)
    await rig.answer(request)
    await rig.execute()
    assert rig.operation(request.operation_id).result == "refused"
    assert [(w.arguments["expected_revision"], w.effect) for w in rig.writes()] == [("r42", False)]


async def test_rule_05_the_operation_id_is_committed_before_dispatch(rig, monkeypatch):
    request = await rig.begin()
    seen = []

    async def look_in_the_store():
        seen.append(rig.operation(request.operation_id).state)

    before_each_write(rig, monkeypatch, look_in_the_store)
    rig.fault(tool=ROLLBACK, kind="ack_lost", count=1)
    await rig.answer(request)
    await rig.execute()
    operation = rig.operation(request.operation_id)
    assert (seen, operation.result, len(rig.writes())) == (["dispatched"], "executed", 1)
    assert operation.unknown_at

    unknown = operation.model_copy(update={"state": "OUTCOME_UNKNOWN", "result": None})
    no_trace = infra.OperationStatus(state="not_found", idempotent=False)
    for _ in range(5):
        unknown = outcomes.reconciled(unknown, no_trace, None, rig.now)
    assert (unknown.attempt, unknown.result, unknown.needs_person) == (1, None, True)


async def test_rule_06_stale_executors_are_fenced(rig, monkeypatch):
    request = await rig.begin()
    paused, resume = asyncio.Event(), asyncio.Event()

    async def pause_the_first():
        if not paused.is_set():
            paused.set()
            await resume.wait()

    before_each_write(rig, monkeypatch, pause_the_first)
    await rig.answer(request)
    stale = asyncio.create_task(operations.advance(rig.desk, request.operation_id))
    await paused.wait()
    rig.wait(60)
    successor = await operations.advance(rig.desk, request.operation_id)
    resume.set()
    await stale
    assert [(w.attempt, w.outcome) for w in rig.writes()] == [(2, "applied"), (1, "fenced")]
    assert rig.operation(request.operation_id) == successor


async def test_rule_07_one_live_operation_a_service(rig):
    await rig.begin("one-service-two-investigations")
    rig.id = rig.open()[0].id
    rig.opened.append((await rig.ask(api.Split(alerts=["api-gateway"]))).id)
    await rig.investigate()
    first, second = (state.pending[0] for state in rig.open())
    rig.fault(tool=ROLLBACK, kind="write_lost", count=1)
    rig.fault(tool=infra.GET_OPERATION.name, kind="denied")
    await rig.answer(first)
    await rig.execute()
    rig.wait(800)
    await rig.answer(second)
    await rig.execute()
    assert rig.operation(first.operation_id).state == "OUTCOME_UNKNOWN"
    assert f"{first.operation_id} is live" in rig.operation(second.operation_id).detail
    assert len(rig.writes()) == 1
    with pytest.raises(exc.IntegrityError):
        rig.sql(update(tables.operations).values(live=True))


async def test_rule_08_a_request_leaves_pending_once(rig):
    request = await rig.begin()
    answers = await asyncio.gather(*(rig.answer(request, by) for by in ("maya", "tomas", "maya")))
    assert len({answer.state_reason for answer in answers}) == 1
    with pytest.raises(RefusedError, match="is approved"):
        await rig.answer(request, approve=False)
    assert len(rig.state().operations) == 1

    await hand_over(rig, "tomas")
    await rig.execute()
    assert (rig.operation(request.operation_id).result, rig.writes()) == ("refused", [])


async def test_rule_09_an_episode_is_source_fingerprint_and_start(rig):
    rig.configure(max_investigating=1)
    await rig.fire()
    (alert,), take = rig.alerts, rig.controller.take_alerts

    def like(**changes):
        return alert.model_copy(update=changes)

    repeat, related = await take([alert]), await take([like(fingerprint="other")])
    assert (repeat.duplicates, list(repeat.investigations)) == (1, [rig.id])
    assert (related.new, list(related.investigations)) == (1, [rig.id])
    storm = await take([like(fingerprint=name, service=name) for name in "abc"])
    activities = [rig.state(name).activity for name in storm.investigations]
    assert activities == ["investigating", "queued", "queued"]

    await take([like(firing=False), like(fingerprint="other", firing=False)])
    again = await take([like(started_at=alert.started_at + timedelta(minutes=3))])
    assert (again.new, list(again.investigations), rig.state().repeats) == (1, [rig.id], 1)


async def test_rule_10_outbox_and_inbox(rig):
    published = []

    class Wire:
        down = True

        async def publish(self, subject, payload, message_id, trace):
            if self.down:
                raise TransientError("down")
            published.append((subject, message_id, json.loads(payload)))

    wire = Wire()
    relay = outbox.Relay(rig.store, wire, "controller")
    await rig.fire()
    rig.now += timedelta(seconds=1)
    with pytest.raises(TransientError):
        await relay._send_due()
    wire.down = False
    await rig.sweep(after=31)
    rig.now += timedelta(seconds=10)
    await relay._send_due()
    jobs = [(name, body["id"]) for subject, name, body in published if "jobs" in subject]
    assert sorted(jobs) == [(f"{rig.id}-j1:{attempt}", f"{rig.id}-j1") for attempt in (1, 2)]

    late = {"subject": subjects.ORDERS, "message_id": "late", "payload": "{}"}
    times = {"created_at": rig.now, "due_at": rig.now}
    rig.sql(insert(tables.outbox).values(seq=0, sender="controller", **late, **times))
    await relay._send_due()
    assert published[-1][1] == "late"

    batches = [AuditBatch(**body) for subject, _, body in published if subject == subjects.AUDIT]
    for _ in range(2):
        rig.store.transact_now(partial(sink.append, KEYS, batches))
    kinds = [json.loads(entry.event)["kind"] for entry in rig.chain().entries]
    # Issuing the job again changed the state and made no record.
    assert (len(kinds), kinds.count("state")) == (rig.state().record_count + 1, 1)


async def test_rule_11_deadlines_are_stored(rig):
    request = await rig.begin()
    rig.configure(approval_seconds=86_400)
    rig.wait(900)
    with pytest.raises(RefusedError, match="expired"):
        await rig.answer(request)
    state = await rig.settle()
    assert (state.request(request.id).state, state.operations) == ("expired", [])


async def test_rule_12_late_or_missing_reports(rig):
    await rig.fire()
    triage = await rig.report(*rig.jobs())
    emptied = triage.model_copy(update={"on_call": "someone else", "incident_id": "INC-1"})
    await rig.controller.take_reports([triage, emptied])
    assert rig.state().incident_id is None

    overdue = [await rig.report(job) for job in rig.jobs()]
    while rig.state().outstanding:
        await rig.sweep(after=200)
    assert {gap.source for gap in rig.state().evidence_gaps} == {
        "collect job",
        "resolve_target job",
    }
    assert rig.state().diagnosis.confidence == "low"
    assert rig.state().pending == []

    before = rig.records()
    await rig.controller.take_reports(overdue)
    assert rig.state().diagnosis.cause == "missing_index"
    assert rig.records()[: len(before)] == before
    earlier = [record for record in before if record.kind == "interpretation"][-1]
    assert earlier.id in [record.supersedes for record in rig.records("interpretation")]


async def test_rule_13_one_audit_chain_with_a_signed_head(rig):
    await rig.begin()
    told = {"kind": "tool_call", "actor": "parent", "summary": "", "sensitive": {"pin": "4821"}}
    times = {"event_time": rig.now, "observed_at": rig.now}
    event = AuditEvent(id="call", investigation_id=rig.id, **told, **times)
    rig.store.transact_now(
        lambda c: outbox.enqueue(c, "x", outbox.audit_messages([event]), rig.now)
    )
    whole = rig.chain()
    assert whole.verdict.problem is None
    reference = json.loads(whole.entries[-1].event)["sensitive"]["pin"]
    guesses = [
        hashlib.sha256(text).hexdigest() for text in (b"4821", b'"4821"', b'["value","4821"]')
    ]
    assert reference.removeprefix("hmac:") not in ["4821", *guesses]

    entries = tables.audit_entries
    rig.sql(delete(entries).where(entries.c.seq == len(whole.entries)))
    assert "signed head says" in rig.chain().verdict.problem
    rig.sql(
        update(tables.audit_heads).values(length=whole.head.length - 1, mac=whole.entries[-2].mac)
    )
    assert rig.chain().verdict.problem == "its head was altered"


@pytest.mark.parametrize(
    ("metric", "value"), [("latency_p95", 3), ("latency_p95", None), ("request_rate", 0)]
)
async def test_rule_14_recovery_is_measured(one_rig, metric, value):
    rig = one_rig
    await rig.answer(await rig.begin())
    await rig.execute()
    ended = [alert.model_copy(update={"firing": False}) for alert in rig.alerts]
    await rig.controller.take_alerts(ended)
    assert rig.state().status == "monitoring"

    skip_to, began = rig.world.skip_to, rig.world.now()

    def interrupt_once(time):
        if timedelta(seconds=180) <= rig.world.now() - began < timedelta(seconds=225):
            rig.change(kind="metric", component=PAYMENTS, metric=metric, value=value, seconds=120)
        skip_to(time)

    rig.world.skip_to = interrupt_once
    state = await rig.settle()
    (check,) = state.verifications
    assert state.status == "resolved"
    assert check.healthy_since >= began + timedelta(seconds=300)
    assert check.checked_at >= check.healthy_since + timedelta(seconds=300)


async def test_rule_15_source_text_is_data(rig):
    await rig.fire()

    async def gateway(actor, phase=Phase.EVIDENCE_COLLECTION, **rest):
        return await rig.toolbox.gateway(Caller(rig.id, ENVIRONMENT, actor, phase, "w", **rest))

    scoped = await gateway(Actor.SERVICE_INVESTIGATOR, scope=frozenset({"service/api-gateway"}))
    outside = await scoped.read(observe.GET_SLO_STATUS, observe.SloQuery(components=[PAYMENTS]))
    early = await gateway(Actor.PARENT, Phase.TRIAGE)
    plan = observe.GET_QUERY_PLAN.input(component=PAYMENTS, query_id="2291")
    unphased = await early.read(observe.GET_QUERY_PLAN, plan)
    assert [outside.availability, unphased.availability] == ["ACCESS_DENIED"] * 2
    assert [event.kind for event in scoped.audit_events] == ["tool_access_denial"]

    named = {"component": PAYMENTS, "expected_revision": "r42", "to_revision": "r41"}
    write = infra.ROLLBACK_DEPLOYMENT.input(operation_id="x", to_version="v2.3.1", **named)
    for actor, claimed in ((Actor.PARENT, ROLLBACK), (Actor.EXECUTOR, None)):
        writer = await gateway(actor, Phase.RESPONSE_PROPOSAL, approved_tool=claimed)
        with pytest.raises(ToolError):
            await writer.write(infra.ROLLBACK_DEPLOYMENT, write)
    assert rig.writes() == []

    while jobs := rig.jobs():
        reports = [(await rig.report(job)).model_copy(update={"results": []}) for job in jobs]
        await rig.controller.take_reports(reports)
    state = rig.state()
    assert (state.diagnosis, state.evidence, state.pending) == (None, [], [])
    assert state.measures.unsupported_claims
