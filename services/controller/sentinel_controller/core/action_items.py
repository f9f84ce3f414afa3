"""Action items: proposed from what this incident showed, accepted, changed and closed."""

from collections.abc import Iterator

from sentinel_contracts.api import AcceptItem, ChangeItem, CloseItem
from sentinel_contracts.postmortem import ActionItem, Priority
from sentinel_contracts.records import RecordKind
from sentinel_contracts.remediation import RequestState
from sentinel_contracts.tools import comms

from . import communication, impact, story, words
from .inputs import RefusedError
from .state import State
from .turn import Turn

_SLOW_DETECTION_SECONDS = 300

_Wanted = tuple[str, str | None, Priority, str]


def proposed(state: State) -> list[ActionItem]:
    every = [*_about_the_cause(state), *_about_the_response(state)]
    wanted = sorted(every, key=lambda item: item[2] != "high")
    return [
        ActionItem(
            id=f"{state.id}-i{n}",
            summary=what,
            owner=who or state.commander,
            priority=rank,
            verification=done,
        )
        for n, (what, who, rank, done) in enumerate(wanted, 1)
    ]


def without_the_diagnosis(state: State) -> list[ActionItem]:
    """A person has named the cause, so what was merely proposed about it no longer stands."""
    moot = {what for what, *_ in _about_the_cause(state)}
    return [i for i in state.action_items if i.state != "proposed" or i.summary not in moot]


def _about_the_cause(state: State) -> Iterator[_Wanted]:
    found, subject = state.diagnosis, state.service or "the service"
    explained = "The Post-Mortem names a cause that explains it."
    if found is None and state.rounds:
        what = words.sentence(f"Establish the cause of this: {state.title}")
        yield what, state.commander, "high", explained
    elif story.doubt(state):
        tried = [attempt.what for attempt in story.attempts(state) if attempt.in_vain]
        what = f"Find out why {subject} did not recover after “{tried[0]}”."
        yield what, state.service_owner, "high", explained
    if found and found.correction:
        # What was learned by acting outranks what the Diagnosis advised beforehand.
        if story.doubt(state):
            done = "The change is released, or the cause is found to lie elsewhere."
            yield found.correction, state.service_owner, "medium", done
        elif (cure := story.cure(state)) and not cure.request:
            done = "The change is released, or the fix by hand is found to cover it."
            yield found.correction, state.service_owner, "medium", done
        else:
            done = f"The change is released, and {subject} stays healthy."
            yield found.correction, state.service_owner, "high", done


def _about_the_response(state: State) -> Iterator[_Wanted]:
    owner, subject = state.service_owner, state.service or "the service"
    if (cure := story.cure(state)) and not cure.request:
        what = f"Make permanent the fix by hand for {subject}"
        what += cure.what and f" (“{cure.what}”)"
        done = "It is in source control, and survives a release."
        yield words.sentence(what), owner if cure.by_a_program else cure.by, "high", done
    delay = (impact.first_alert(state) - impact.began(state)).total_seconds()
    if delay > _SLOW_DETECTION_SECONDS and state.alerts:
        name = min(state.alerts, key=lambda alert: alert.started_at).name
        what = f"Make {name} fire sooner: it came {words.span(delay)} after the trouble began."
        yield what, owner, "medium", "A replay of this Incident alerts within five minutes."
    expired = (r for r in state.approval_requests if r.state is RequestState.EXPIRED)
    if unanswered := next((asked for asked in expired if asked.action.component), None):
        what = f"Find out why no approver answered “{unanswered.summary}” in time."
        yield what, state.commander, "medium", "A test request reaches whoever is on call."
    if sources := sorted({words.source_name(gap.source) for gap in impact.felt_gaps(state)}):
        what = f"Close Evidence Gaps: let SENTINEL read the {words.listed(sources)} of {subject}."
        yield what, state.commander, "low", "“sentinel doctor” shows these sources as live."
    if state.security_findings:
        first = state.security_findings[0].summary
        what = words.sentence(f"Have the security findings examined, beginning with this: {first}")
        yield what, state.commander, "high", "Each finding has a recorded outcome."


def accept(turn: Turn, caller: str, command: AcceptItem) -> None:
    item = _open_item(turn, command.item_id)
    if item.state == "proposed":
        turn.count("action_items_accepted")
    terms = command.model_dump(exclude={"item_id", "ticket"}, exclude_none=True)
    item = _change(turn, item, state="accepted", accepted_by=caller, **terms)
    summary = f"Accepted for {item.owner}, due {item.due}: {item.summary}"
    turn.record(RecordKind.REVIEW, summary, actor=caller, subject=item.id, detail=item)
    if command.ticket:
        communication.propose(
            turn,
            comms.CREATE_TICKET,
            f"File a ticket for {item.owner}",
            title=item.summary[:250],
            body=f"{item.summary}\n\n{item.priority} priority, due {item.due}\n{item.verification}",
            owner=item.owner,
        )


def change(turn: Turn, caller: str, command: ChangeItem) -> None:
    item = _open_item(turn, command.item_id)
    item = _change(turn, item, **command.model_dump(exclude={"item_id"}, exclude_none=True))
    due = f", due {item.due}" if item.due else ""
    summary = f"Changed, and now for {item.owner or 'no one'}{due}: {item.summary}"
    turn.record(RecordKind.REVIEW, summary, actor=caller, subject=item.id, detail=item)


def close(turn: Turn, caller: str, command: CloseItem) -> None:
    item = _open_item(turn, command.item_id)
    accepted = item.state == "accepted"
    turn.count("action_items_closed", accepted)
    item = _change(turn, item, state="closed", closed_at=turn.now, outcome=command.outcome)
    summary = f"{'Closed' if accepted else 'Dismissed'}: {item.summary} ({command.outcome})"
    turn.record(RecordKind.REVIEW, summary, actor=caller, subject=item.id, detail=item)


def still_open(state: State) -> list[str]:
    return [item.summary for item in state.action_items if item.state != "closed"]


def _open_item(turn: Turn, item_id: str) -> ActionItem:
    item = next((item for item in turn.state.action_items if item.id == item_id), None)
    if item is None:
        advice = "Items can be accepted once the Investigation ends." if turn.state.active else ""
        raise RefusedError("not_found", f"There is no action item {item_id}. {advice}".strip())
    if item.state == "closed":
        raise RefusedError("conflict", "The action item is already closed.")
    return item


def _change(turn: Turn, item: ActionItem, **changes: object) -> ActionItem:
    state, changed = turn.state, item.model_copy(update=changes)
    state.action_items[state.action_items.index(item)] = changed
    if state.conclusion:
        state.conclusion = state.conclusion.model_copy(update={"open_items": still_open(state)})
    return changed
