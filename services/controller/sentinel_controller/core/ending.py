"""The end of an Investigation, and the review and action items that follow it."""

from collections.abc import Sequence
from datetime import datetime, timedelta

from sentinel_contracts.api import AcceptItem, Cancel, CloseItem, Review
from sentinel_contracts.investigation import JobState, Status
from sentinel_contracts.postmortem import ActionItem, Conclusion
from sentinel_contracts.records import Record, RecordKind
from sentinel_contracts.remediation import RemediationResult
from sentinel_contracts.tools import comms

from . import approvals, communication, postmortem, postmortem_text
from .inputs import RefusedError
from .state import State
from .turn import SENTINEL, Turn

_SILENCE = timedelta(days=1)


def cancel(turn: Turn, caller: str, command: Cancel) -> None:
    """Stops new work. What was already sent is still reconciled and recorded."""
    turn.require_active()
    turn.state.cancelled = True
    approvals.withdraw_all(turn, "the Investigation was cancelled")
    close(turn, f"cancelled by {caller}: {command.reason}", caller)


def forgotten_at(state: State) -> datetime:
    """An alert whose end never arrives must not swallow its service's alerts for ever."""
    return (state.news_at or state.opened_at) + _SILENCE


def close_if_forgotten(turn: Turn) -> None:
    state = turn.state
    busy = state.pending or state.unfinished or state.verification_id or state.outstanding
    if not busy and turn.now >= forgotten_at(state):
        close(turn, "nothing new for a day")


def close(turn: Turn, reason: str, actor: str = SENTINEL) -> None:
    turn.state.closed_because = reason
    turn.record(RecordKind.DECISION, f"Closed: {reason}", actor=actor, detail={"closed": True})
    end(turn)


def end(turn: Turn) -> None:
    state = turn.state
    state.ended_at = turn.now
    state.queued = state.wants_proposal = False
    state.verification_id = state.reinvestigate_at = state.handoff = None
    given_up = {"state": JobState.MISSED}
    state.jobs = [
        j.model_copy(update=given_up) if j in state.outstanding else j for j in state.jobs
    ]
    approvals.void_stale(turn)
    state.action_items = postmortem.proposed_items(state)
    state.frozen_records = state.record_count


def review(turn: Turn, caller: str, command: Review, records: Sequence[Record]) -> None:
    state, found = turn.state, turn.state.diagnosis
    if state.active:
        raise RefusedError("conflict", "The Post-Mortem is reviewed once the Investigation ends.")
    if command.publish:
        communication.require_external(turn)
    state.reviewed_by, state.conclusion = caller, None
    if found and command.diagnosis_confirmed:
        made = [op for op in state.operations if op.action.component]
        helped = (
            made and state.closed_because is None and made[-1].result is RemediationResult.EXECUTED
        )
        asked = state.request(made[-1].request_id) if helped else None
        state.conclusion = Conclusion(
            investigation_id=state.id,
            component=found.component,
            cause=found.cause,
            summary=found.summary,
            mitigation=asked.summary if asked else None,
            approved_by=caller,
            approved_at=turn.now,
        )
    verdict = "confirmed" if state.conclusion else "not confirmed"
    summary = f"Post-Mortem approved; the Diagnosis is {verdict}. {command.note}".strip()
    record = turn.record(RecordKind.REVIEW, summary, actor=caller, detail=command)
    if state.status is Status.RESOLVED:
        turn.transition(Status.REVIEW, "the Post-Mortem was approved", actor=caller)
    if command.publish:
        document = postmortem.draft(state, [*records, record])
        communication.propose(
            turn,
            comms.PUBLISH_POSTMORTEM,
            "Publish the Post-Mortem",
            title=document.title,
            markdown=postmortem_text.markdown(document),
        )


def accept_item(turn: Turn, caller: str, command: AcceptItem) -> None:
    item = _item(turn, command.item_id)
    if item.state == "closed":
        raise RefusedError("conflict", "The action item is already closed.")
    if item.state == "proposed":
        turn.count("action_items_accepted")
    terms = command.model_dump(
        include={"owner", "priority", "due", "verification"}, exclude_none=True
    )
    item = _change(turn, item, state="accepted", accepted_by=caller, **terms)
    summary = f"Accepted for {item.owner}, due {item.due}: {item.summary}"
    turn.record(RecordKind.REVIEW, summary, actor=caller, subject=item.id, detail=item)
    if command.ticket:
        communication.propose(
            turn,
            comms.CREATE_TICKET,
            f"File a ticket for {item.id}",
            title=item.summary[:250],
            body=f"{item.summary}\n\n{item.priority} priority, due {item.due}\n{item.verification}",
            owner=item.owner,
        )


def close_item(turn: Turn, caller: str, command: CloseItem) -> None:
    item = _item(turn, command.item_id)
    if item.state != "accepted":
        raise RefusedError("conflict", f"The action item is {item.state}, not accepted.")
    turn.count("action_items_closed")
    item = _change(turn, item, state="closed", closed_at=turn.now, outcome=command.outcome)
    summary = f"Closed: {item.summary} ({command.outcome})"
    turn.record(RecordKind.REVIEW, summary, actor=caller, subject=item.id, detail=item)


def _item(turn: Turn, item_id: str) -> ActionItem:
    item = next((item for item in turn.state.action_items if item.id == item_id), None)
    if item is None:
        advice = "Items can be accepted once the Investigation ends." if turn.state.active else ""
        raise RefusedError("not_found", f"There is no action item {item_id}. {advice}".strip())
    return item


def _change(turn: Turn, item: ActionItem, **changes: object) -> ActionItem:
    changed = item.model_copy(update=changes)
    turn.state.action_items[turn.state.action_items.index(item)] = changed
    return changed
