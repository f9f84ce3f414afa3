"""What was tried and what came of it, and the timeline in words."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime

from sentinel_contracts.evidence import EvidenceKind
from sentinel_contracts.postmortem import Moment
from sentinel_contracts.remediation import (
    ApprovalRequest,
    CommandRole,
    Operation,
    RemediationResult,
    RequestState,
    Verification,
    VerificationState,
)

from . import impact, words
from .state import State

_MOST_NOTES = 5
_NOT_RUN = {
    RemediationResult.REFUSED: "It did not run, as a last check refused it.",
    RemediationResult.FAILED: "It failed.",
    RemediationResult.SKIPPED: "It was already so, and nothing was changed.",
}


@dataclass(frozen=True)
class Attempt:
    """A Remediation that ran, or a fix that a person reported."""

    source: str
    what: str
    by: str
    at: datetime
    check: Verification | None
    request: ApprovalRequest | None = None

    @property
    def helped(self) -> bool:
        return bool(self.check and self.check.state is VerificationState.RECOVERED)

    @property
    def in_vain(self) -> bool:
        failed = self.check and self.check.state is VerificationState.NOT_RECOVERED
        return bool(failed and not self.mended)

    @property
    def mended(self) -> bool:
        return bool(self.check and self.check.mended)

    @property
    def by_a_program(self) -> bool:
        """The cluster knows only the program that made an edit."""
        return any(
            self.by == (e.manager or "someone") for e in (self.check.edits if self.check else ())
        )

    @property
    def told(self) -> str:
        if self.request:
            return f"SENTINEL carried out “{self.what}”, which {self.by} approved."
        if self.by_a_program:
            return words.sentence(f"A fix was made by hand: {self.by} {self.what}")
        return words.sentence(f"{self.by} made a fix by hand{self.what and ': '}{self.what}")

    @property
    def judged(self) -> str:
        if self.request and is_undo(self.request):
            return f"{self.told} This undid the earlier attempt."
        if self.mended:
            return f"{self.told} It mended that, and other trouble remained."
        verdict = " Recovery followed." if self.helped else " It did not help." * self.in_vain
        return self.told + verdict


def is_undo(request: ApprovalRequest) -> bool:
    return (request.action.step or "").endswith(":reverse")


def attempts(state: State) -> list[Attempt]:
    checks = {check.operation_id or check.id: check for check in state.verifications}
    made = [
        Attempt(
            asked.id, asked.summary, _approvers(asked), op.finished_at, checks.get(op.id), asked
        )
        for asked, op in _remediations(state)
        if op and op.result is RemediationResult.EXECUTED and op.finished_at
    ]
    made += [
        Attempt(name, fix.what, fix.by, fix.at, checks.get(name))
        for name, fix in state.reported_fixes.items()
    ]
    return sorted(made, key=lambda attempt: attempt.at)


def cure(state: State) -> Attempt | None:
    return next((one for one in attempts(state) if one.helped and impact.recovered(state)), None)


def doubt(state: State) -> str | None:
    """Acting on the Diagnosis did not help, and no later action on it did."""
    found = state.diagnosis
    if found is None:
        return None
    on_it = [
        one
        for one in attempts(state)
        if one.request
        and not one.request.proposed_by
        and not (one.check and one.check.put_back_by)
        and (one.request.snapshot.diagnosis or ())[:2] == (found.component, found.cause)
    ]
    failed = [one for one in on_it if one.in_vain]
    if not failed or any(one.helped for one in on_it):
        return None
    return f"“{failed[-1].what}” should have ended the trouble, and did not."


def moments(state: State) -> list[Moment]:
    told = [*_beginning(state), *_response(state)]
    return sorted(told, key=lambda moment: (moment.at, moment.kind == "recovery"))


def _beginning(state: State) -> Iterator[Moment]:
    found = state.diagnosis
    for evidence in state.evidence:
        blamed = found and evidence.id in found.supporting and evidence.kind is EvidenceKind.CHANGE
        if blamed and evidence.start:
            yield Moment(at=evidence.start, kind="change", text=evidence.claim)
    if impact.began(state) < impact.first_alert(state):
        yield Moment(at=impact.began(state), kind="onset", text="The trouble began.")
    if state.alerts:
        first = min(state.alerts, key=lambda alert: alert.started_at)
        where = f" for {first.service}" if first.service else ""
        rest = f", the first of {state.alert_count:,}" if state.alert_count > 1 else ""
        text = f"The alert {first.name} fired{where}{rest}."
        yield Moment(at=impact.first_alert(state), kind="alert", text=text)


def _response(state: State) -> Iterator[Moment]:
    yield from (moment for check in state.verifications for moment in _outcome(check))
    ran = {
        one.source: (Moment(at=one.at, kind="action", text=one.told), one.check)
        for one in attempts(state)
    }
    steps: list[tuple[Moment, Verification | None]] = [(one, None) for one in _people(state)]
    for asked, operation in _remediations(state):
        steps += [(one, None) for one in _fate(asked, operation)]
        steps += [ran.pop(asked.id)] if asked.id in ran else []
    steps += ran.values()
    # A check keeps the environment's time, which in a replay runs ahead of the controller's.
    floor = state.opened_at
    for moment, check in sorted(steps, key=lambda step: step[0].at):
        at = max(moment.at, floor) if moment.at >= state.opened_at else moment.at
        yield moment.model_copy(update={"at": at})
        if check and check.state is VerificationState.NOT_RECOVERED and check.checked_at:
            floor = check.checked_at
    if state.closed_because and state.ended_at:
        why = "merged into another" if state.merged_into else state.closed_because
        how = why if why.startswith(("merged", "cancelled")) else f"closed: {why}"
        text = words.sentence(f"The Investigation was {how}")
        yield Moment(at=max(state.ended_at, floor), kind="decision", text=text)


def _people(state: State) -> Iterator[Moment]:
    commanders = [held for held in state.assignments if held.role is CommandRole.COMMANDER]
    for held in commanders:
        yield Moment(at=held.start, kind="decision", text=f"{held.person} took command.")
    during = [e for e in state.observations if e.observed_at <= (state.ended_at or e.observed_at)]
    for seen in during[:_MOST_NOTES]:
        yield Moment(
            at=seen.start or seen.observed_at, kind="note", text=words.sentence(seen.claim)
        )


def _fate(asked: ApprovalRequest, operation: Operation | None) -> Iterator[Moment]:
    """A request that merely went stale was made again or overtaken, and is no part of the story."""
    if asked.state is RequestState.STALE:
        return
    who = asked.proposed_by or "SENTINEL"
    text = f"{who} proposed{' an undo,' * is_undo(asked)} “{asked.summary}”."
    yield Moment(at=asked.requested_at, kind="decision", text=text)
    if asked.state is RequestState.EXPIRED:
        yield Moment(at=asked.expires_at, kind="decision", text="No one answered in time.")
    elif asked.state is RequestState.REJECTED and asked.decisions:
        last = asked.decisions[-1]
        text = words.sentence(f"{last.approver} rejected it{last.reason and ': '}{last.reason}")
        yield Moment(at=last.at, kind="decision", text=text)
    elif operation and operation.finished_at and operation.result in _NOT_RUN:
        text = f"{_approvers(asked)} approved it. {_NOT_RUN[operation.result]}"
        yield Moment(at=operation.finished_at, kind="decision", text=text)


def _outcome(check: Verification) -> Iterator[Moment]:
    name = words.named(check.recovery.component)
    if check.state is VerificationState.RECOVERED and check.healthy_since:
        text = f"{name} was healthy again, and stayed so."
        yield Moment(at=check.healthy_since, kind="recovery", text=text)
    elif check.state is VerificationState.NOT_RECOVERED and check.checked_at:
        waited = (check.checked_at - (check.started_at or check.checked_at)).total_seconds()
        text = f"{name} had not recovered after {words.span(waited)}."
        if check.put_back_by:
            text = f"{check.put_back_by} put back what the action had replaced."
        yield Moment(at=check.checked_at, kind="note", text=text)


def _remediations(state: State) -> list[tuple[ApprovalRequest, Operation | None]]:
    operations = {operation.request_id: operation for operation in state.operations}
    return [(r, operations.get(r.id)) for r in state.approval_requests if r.action.mitigates]


def _approvers(asked: ApprovalRequest) -> str:
    return words.listed(decision.approver for decision in asked.decisions)
