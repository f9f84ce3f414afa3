"""Follows operations and verifications, as the executor records them in the store."""

from collections.abc import Sequence
from functools import partial

from sentinel_contracts.api import Settle, VerifyRecovery
from sentinel_contracts.investigation import Kind, Status
from sentinel_contracts.records import RecordKind
from sentinel_contracts.remediation import (
    Operation,
    OperationState,
    RemediationResult,
    Verification,
    VerificationState,
)
from sentinel_contracts.tools import comms
from sentinel_runtime.lifecycle import OPERATION, Stage

from . import approvals, ending, moves, pauses, phases
from .inputs import RefusedError
from .state import ReportedFix
from .turn import SENTINEL, Turn

EXECUTOR = "executor"

_FRESH_LOOKS, _DIFFERENCES_TOLD = 3, 3


def follow(
    turn: Turn, operations: Sequence[Operation], verifications: Sequence[Verification]
) -> None:
    for operation in operations:
        _follow_operation(turn, operation, EXECUTOR)
    for verification in verifications:
        _follow_verification(turn, verification)


def settle(turn: Turn, caller: str, command: Settle) -> None:
    operation = next((op for op in turn.state.operations if op.id == command.operation_id), None)
    if operation is None:
        raise RefusedError("not_found", f"There is no operation {command.operation_id}.")
    if not operation.needs_person:
        raise RefusedError("conflict", f"The operation is {operation.result or operation.state}.")
    settled = operation.finished(
        RemediationResult(command.result), f"settled by {caller}: {command.reason}", turn.now
    )
    OPERATION.check(operation.state, settled.state)
    turn.settled.append(settled)
    turn.verifications += filter(None, [settled.verification])
    _follow_operation(turn, settled, caller)


def ask_to_verify(turn: Turn, caller: str, command: VerifyRecovery) -> None:
    turn.require_active()
    turn.require_incident("verified recovery")
    if turn.state.remediation_running or turn.state.verification_id:
        raise RefusedError("conflict", "A Remediation or a verification is already under way.")
    if not _verify(turn, command.reason or "a person reports that it is fixed", caller):
        raise RefusedError("conflict", "No Affected Service is known yet, so none can be measured.")
    fix = ReportedFix(by=caller, what=command.reason, at=turn.now)
    turn.state.reported_fixes[turn.state.verifications[-1].id] = fix


def advance(turn: Turn) -> None:
    """Acts on the end of the last alert, once nothing else is under way."""
    state = turn.state
    idle = state.stage in (Stage.WATCHING, Stage.ASKING) and not state.reading
    if state.firing_count or state.verification_id or not idle:
        return
    if state.wants_verification and state.kind is Kind.INCIDENT:
        state.wants_verification = False
        if _verify(turn, "every alert has ended", SENTINEL):
            return
    if state.stage is Stage.WATCHING:
        unverified = ", but recovery was not verified" if state.kind is Kind.INCIDENT else ""
        ending.close(turn, f"every alert has ended{unverified}")


def _verify(turn: Turn, reason: str, actor: str) -> bool:
    state = turn.state
    if state.outside:
        return False
    component = state.diagnosis.component if state.diagnosis else None
    entity = state.entity if component else None
    if component is None or not (entity or component.startswith("service/")):
        component = phases.affected_service(turn)
    if component is None:
        return False
    verification = Verification(
        id=state.name("v", len(state.verifications) + 1),
        investigation_id=state.id,
        environment=state.environment,
        recovery=moves.recovery(
            component, state.objectives.get(component, []), turn.policy, entity=entity
        ),
    )
    turn.verifications.append(verification)
    _monitor(turn, verification, reason, actor)
    return True


def _monitor(turn: Turn, verification: Verification, reason: str, actor: str) -> None:
    turn.state.verifications.append(verification)
    turn.state.verification_id = verification.id
    turn.transition(Status.MONITORING, reason, actor=actor, evidence=[verification.id])


def _follow_operation(turn: Turn, operation: Operation, actor: str) -> None:
    state = turn.state
    known = next((op for op in state.unfinished if op.id == operation.id), None)
    if known is None or known == operation:
        return
    state.operations[state.operations.index(known)] = operation
    asked = state.request(operation.request_id)
    what = asked.summary if asked else operation.action.tool
    current = operation.step.summary or what

    receipt = partial(
        turn.record, RecordKind.RECEIPT, actor=actor, subject=operation.id, detail=operation
    )

    if operation.unknown_at and not known.unknown_at:
        receipt(f"OUTCOME_UNKNOWN, reading the target: {current}", event_time=operation.unknown_at)
    if operation.needs_person and not known.needs_person:
        summary = f"A person must establish whether this happened: {current}. {operation.detail}"
        receipt(summary)
        approvals.page(turn, summary)
    steps, results = operation.action.steps, operation.results
    for place in range(len(known.results), len(results)):
        pauses.follow(turn, steps[place], results[place])
        if len(steps) > 1 and results[place].took_effect:
            receipt(f"Step {place + 1} of {len(steps)} {results[place]}: {steps[place].summary}")
    if operation.state is not OperationState.FINISHED:
        return
    summary = f"{str(operation.result).capitalize()}: {what}. {operation.detail}".strip()
    receipt(summary, event_time=operation.finished_at)
    if operation.unknown_at and operation.finished_at:
        seconds = (operation.finished_at - operation.unknown_at).total_seconds()
        longest = max(seconds, state.measures.seconds_to_reconcile or 0)
        state.measures = state.measures.model_copy(update={"seconds_to_reconcile": longest})
    executed = operation.result is RemediationResult.EXECUTED
    if executed and operation.action.tool == comms.CREATE_INCIDENT.name:
        state.incident_id = operation.reference
    if executed and operation.action.mitigates:
        component = operation.action.component
        pauses.offer_revert(turn, operation.action)
        turn.time("seconds_to_mitigation")
        turn.send(comms.CREATE_ANNOTATION, "mark", component=component, time=turn.now, text=what)
    if operation.action.mitigates and state.active:
        _after_remediation(turn, operation, summary)


def _after_remediation(turn: Turn, operation: Operation, summary: str) -> None:
    state = turn.state
    if verification := operation.verification:
        _monitor(turn, verification, summary, EXECUTOR)
        return
    turn.transition(Status.INVESTIGATING, summary, evidence=[operation.id])
    state.obstacle = f"the last Remediation was {operation.result}: {operation.detail}"
    if operation.result is RemediationResult.REFUSED:
        # Something changed since the proposal. The bound keeps a lasting refusal from looping.
        state.refusals += 1
        state.queued = state.queued or state.refusals <= _FRESH_LOOKS
    elif operation.result is RemediationResult.FAILED:
        state.declined.append(moves.key_of(operation.action))
    else:
        state.wants_proposal = True


def _note_fix_by_hand(turn: Turn, verification: Verification) -> None:
    """The cluster knows the program that made an edit. Only a person can say who ran it."""
    told = []
    for edit in verification.edits:
        diff = "; ".join(map(str, edit.differences[:_DIFFERENCES_TOLD]))
        told.append(f"{edit.verb} {edit.kind} {edit.name} ({diff})")
        who = edit.manager or "Someone"
        summary = f"Changed by hand: {who} {told[-1]}"
        turn.revise(RecordKind.OBSERVATION, edit.id, summary, event_time=edit.at, detail=edit)
    last, said = verification.edits[-1], turn.state.reported_fixes.get(verification.id)
    turn.state.reported_fixes[verification.id] = ReportedFix(
        by=said.by if said else last.manager or "someone",
        what=said.what if said and said.what else ", and ".join(told),
        at=last.at,
    )


def _follow_verification(turn: Turn, verification: Verification) -> None:
    state = turn.state
    known = next((v for v in state.verifications if v.id == verification.id), None)
    if known is None or known.state is not VerificationState.MEASURING:
        return
    state.verifications[state.verifications.index(known)] = verification
    turn.count("recovery_regressions", max(0, verification.restarts - known.restarts))
    if verification.edits != known.edits:
        _note_fix_by_hand(turn, verification)
    if verification.state is VerificationState.MEASURING:
        return
    recovered = verification.state is VerificationState.RECOVERED
    summary = f"{'Recovery verified' if recovered else 'No recovery'}: {verification.detail}"
    turn.record(
        RecordKind.VERIFICATION,
        summary,
        actor=EXECUTOR,
        subject=verification.id,
        event_time=verification.checked_at,
        detail=verification.model_dump(mode="json", exclude={"series"}, exclude_none=True),
    )
    if verification.id != state.verification_id or not state.active:
        return
    state.verification_id = None
    if recovered:
        turn.time("seconds_to_recovery")
        turn.transition(Status.RESOLVED, verification.detail, evidence=[verification.id])
        ending.end(turn)
        return
    back = Status.INVESTIGATING if state.commander else Status.TRIAGE
    turn.transition(back, summary, evidence=[verification.id])
    state.obstacle = f"recovery was not verified: {verification.detail}"
    state.wants_proposal = state.wants_proposal or verification.operation_id is not None
    # What is still wrong may have a cause of its own.
    state.queued = state.queued or verification.elsewhere
