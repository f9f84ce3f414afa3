"""The one entry to the core."""

from collections.abc import Callable
from datetime import datetime
from functools import partial
from typing import Any

from sentinel_contracts import api
from sentinel_contracts.command import Role
from sentinel_contracts.investigation import Activity
from sentinel_contracts.jobs import Report
from sentinel_contracts.plan import DryRun
from sentinel_contracts.records import RecordKind
from sentinel_runtime.lifecycle import INVESTIGATION

from . import (
    action_items,
    alerts,
    approvals,
    communication,
    diagnosis,
    ending,
    execution,
    grouping,
    headline,
    memory,
    model_rounds,
    pauses,
    phases,
    proposals,
    questions,
    review,
    roles,
    situation,
)
from .inputs import (
    Absorbed,
    Admitted,
    AlertsChanged,
    Answered,
    Asked,
    Input,
    LookedAgain,
    Merged,
    Recalled,
    RefusedError,
    Released,
    Repeated,
    StandingAnswer,
    Woken,
)
from .state import LastCommand, Rules, State
from .turn import Turn

_HANDLERS: dict[type[api.Command], Callable[[Turn, str, Any], None]] = {
    api.Promote: alerts.promote,
    api.Cancel: ending.cancel,
    api.Reinvestigate: phases.reinvestigate,
    api.VerifyRecovery: execution.ask_to_verify,
    api.Propose: proposals.propose,
    api.ResumeSync: pauses.resume,
    api.Settle: execution.settle,
    api.Observe: diagnosis.observe,
    api.Ask: questions.ask,
    api.AcknowledgeHandoff: roles.acknowledge_handoff,
    api.DeclineHandoff: roles.decline_handoff,
    api.DraftUpdate: communication.draft_external,
    api.RequestSilence: communication.request_silence,
    api.DeclareIncident: communication.declare_incident,
    api.Review: review.approve,
    api.RevisePostMortem: review.revise,
    api.PublishPostMortem: review.publish,
    api.AcceptItem: action_items.accept,
    api.ChangeItem: action_items.change,
    api.CloseItem: action_items.close,
}
_WHILE_OPEN = (
    phases.chase_jobs,
    phases.advance,
    approvals.void_stale,
    proposals.advance,
    execution.advance,
    ending.close_if_forgotten,
)
_FOR_APPROVERS = (api.Settle, api.Review)


def decide(state: State, given: Input, now: datetime, rules: Rules) -> Turn:
    """`state` is left as it was. A refused input changes nothing but the record of its refusal."""
    turn = _begin(state, now, rules)
    try:
        _step(turn, partial(_apply, given=given))
    except RefusedError as refusal:
        turn = _begin(state, now, rules)
        turn.refusal = refusal
        _record_refusal(turn, given, refusal)
    _advance(turn)
    turn.wake_at = _next_wake(turn)
    return turn


def _begin(state: State, now: datetime, rules: Rules) -> Turn:
    turn = Turn(state.copied(), now, rules)
    review.freeze_earlier_approval(turn)
    turn.state.updated_at = now
    # Deadlines come before the input, so that a late sweep extends nothing.
    _step(turn, approvals.lapse)
    return turn


def _step(turn: Turn, step: Callable[[Turn], None]) -> None:
    was = turn.state.stage
    step(turn)
    INVESTIGATION.check(was, turn.state.stage)


def _apply(turn: Turn, given: Input) -> None:
    match given:
        case AlertsChanged():
            alerts.change(turn, given.alerts)
        case Repeated():
            turn.state.news_at = turn.now
        case LookedAgain():
            turn.state.look_again_at = None
        case Released():
            grouping.release(turn, given)
        case Merged():
            grouping.merge(turn, given)
        case Absorbed():
            grouping.absorb(turn, given)
        case Admitted():
            phases.begin_round(turn)
        case Report() if given.model:
            model_rounds.take_report(turn, given)
        case Report():
            phases.take_report(turn, given)
        case DryRun():
            proposals.take_dry_run(turn, given)
        case Woken():
            execution.follow(turn, given.operations, given.verifications)
        case Recalled():
            turn.state.precedents = memory.precedents(turn.state, given.precedents)
        case Answered():
            approvals.discount(turn, given.disqualified)
            approvals.answer(turn, given)
        case StandingAnswer():
            approvals.answer_standing(turn, given)
        case Asked():
            _ask(turn, given)


def _ask(turn: Turn, asked: Asked) -> None:
    caller, command = asked.caller, asked.command
    needed = Role.APPROVER if isinstance(command, _FOR_APPROVERS) else Role.RESPONDER
    if not caller.role.includes(needed):
        raise RefusedError("forbidden", f"This needs the {needed} role.")
    state, before = turn.state, turn.state.record_count
    last = state.last_commands.get(asked.topic or "")
    if last and asked.seen is not None and last.seq > asked.seen:
        raise RefusedError("conflict", f"{last.by} acted on this first, so yours was not recorded.")
    match command:
        case api.WithdrawHandoff():
            roles.withdraw_handoff(turn, caller)
        case api.Assign():
            roles.assign(turn, caller, command)
        case api.OfferHandoff():
            roles.offer_handoff(turn, caller, command)
        case _:
            _HANDLERS[type(command)](turn, caller.name, command)
    if asked.topic and state.record_count > before:
        state.last_commands[asked.topic] = LastCommand(by=caller.name, seq=state.record_count)
    state.news_at = turn.now


def _record_refusal(turn: Turn, given: Input, refusal: RefusedError) -> None:
    if isinstance(given, Answered) and given.approved and refusal.kind != "not_found":
        asked = turn.state.request(given.request_id)
        if refusal.kind == "forbidden" or (asked and asked.digest != given.answer.digest):
            turn.count("approval_bypass_attempts")
        summary = f"An approval was refused. {refusal}"
        turn.record(RecordKind.REFUSAL, summary, actor=given.caller.name, subject=given.request_id)


def _advance(turn: Turn) -> None:
    """Does whatever the state now calls for, whichever input brought it there."""
    state = turn.state
    for step in _WHILE_OPEN:
        if state.active or step is approvals.void_stale:
            _step(turn, step)
    model_rounds.advance(turn)
    pauses.remind(turn)
    state.activity, next_step = situation.activity(state)
    state.next_step = "\n".join(filter(None, (next_step, pauses.notice(state))))
    state.headline, state.urgent = headline.of(state, turn.policy)
    roles.keep_offer_current(turn)
    changed = {record.kind for record in turn.records} - {RecordKind.ALERT, RecordKind.REFUSAL}
    if (
        changed
        and not state.merged_into
        and state.activity not in (Activity.QUEUED, Activity.INVESTIGATING)
    ):
        situation.snapshot(turn)
    # A conclusion may merge it into another, so the team hears of one only in the next turn.
    if not turn.concluded:
        communication.update_team(turn)


def _next_wake(turn: Turn) -> datetime | None:
    state = turn.state
    times = [
        *(job.deadline for job in state.outstanding),
        *(job.deadline for job in (state.model.outstanding if state.model else ())),
        *map(approvals.next_nudge, state.pending),
        state.reinvestigate_at,
        pauses.reminder_due_at(state, turn.policy.update_seconds),
        state.look_again_at if state.firing_count else None,
        communication.update_due_at(state),
    ]
    if state.activity is Activity.WATCHING and not (state.pending or state.unfinished):
        times.append(ending.forgotten_at(state))
    return min(filter(None, times), default=None)
