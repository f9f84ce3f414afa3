"""The one sentence that says where things stand, and who must do what."""

from sentinel_contracts.investigation import Activity, Kind
from sentinel_contracts.policy import Policy
from sentinel_contracts.remediation import ApprovalRequest, OperationState, VerificationState
from sentinel_runtime import authority

from . import story, words
from .state import State


def of(state: State, policy: Policy) -> tuple[str, bool]:
    """The sentence, and whether it outranks all else."""
    alarm = _unknown_outcome(state) or _failed_recovery(state, policy)
    if state.pauses and not alarm:
        return _paused_sync(state, policy), True
    return alarm or _routine(state, policy), alarm is not None


def _unknown_outcome(state: State) -> str | None:
    for operation in sorted(state.unfinished, key=lambda op: not op.needs_person):
        asked = state.request(operation.request_id)
        if asked and (operation.needs_person or operation.state is OperationState.OUTCOME_UNKNOWN):
            step = "SENTINEL is checking, and no one should repeat it"
            if operation.needs_person:
                step = "an approver must check, then settle the outcome"
            what = operation.step.summary or asked.summary
            return f"It is not known whether “{what}” happened: {step}."
    return None


def _failed_recovery(state: State, policy: Policy) -> str | None:
    last = state.verifications[-1] if state.verifications else None
    if not (state.active and last and last.state is VerificationState.NOT_RECOVERED):
        return None
    tried = next((one for one in story.attempts(state) if one.check == last), None)
    setback = f"{words.named(last.recovery.component)} has not recovered"
    if tried:
        what = f"“{tried.what}”" if tried.request else f"{tried.by}'s fix by hand"
        fate = f"was undone by {last.put_back_by}" if last.put_back_by else "did not help"
        mended = f"{what} mended {words.named(last.recovery.component)}, but other trouble remains"
        setback = mended if last.mended else f"{what} {fate}, and {setback}"
    if asked := _pending_remediation(state):
        choice = "undo it" if story.is_undo(asked) else f"try “{asked.summary}”"
        return f"{setback}: {_deciders(state, policy, asked)} must decide whether to {choice}."
    if state.remediation_running:
        return f"{setback}: SENTINEL is carrying out the next approved step."
    return f"{setback}: {_lead(state)} must choose what to try next."


def _paused_sync(state: State, policy: Policy) -> str:
    names = words.listed(str(pause.step.identity) for pause in state.pauses)
    step = f"once git is fixed, {_lead(state)} must ask to resume it"
    if asked := next((r for r in state.pending if r.action.component), None):
        step = f"{_deciders(state, policy, asked)} must decide on “{asked.summary}”"
    return f"The GitOps sync of {names} is paused, and deploys nothing: {step}."


def _routine(state: State, policy: Policy) -> str:
    subject = state.service or "the service"
    if state.remediation_running:
        return "SENTINEL is carrying out the approved action, and no one needs to act."
    if asked := _pending_remediation(state) or next(iter(state.pending), None):
        if state.commander is None:
            return f"“{asked.summary}” is ready, but a responder must first name a commander."
        return f"“{asked.summary}” is ready: {_deciders(state, policy, asked)} must decide."
    if state.merged_into:
        return "This carries on in another Investigation, and no one needs to act here."
    if not state.active:
        ending = (
            "It was closed with no verified recovery"
            if state.closed_because
            else "Recovery is verified"
        )
        if state.reviewed_by:
            return f"{ending}, and {state.reviewed_by} has approved the Post-Mortem."
        if state.kind is Kind.WATCH:
            return "This Watch has ended, and no one needs to act."
        return f"{ending}: an approver should review the Post-Mortem."
    if state.handoff:
        offer = state.handoff
        return f"{offer.offered_by} has offered command: {offer.to} must take it or decline."
    if state.activity is Activity.QUEUED:
        return "This waits its turn behind other Investigations, and no one needs to act yet."
    if state.activity is Activity.INVESTIGATING:
        return "SENTINEL is looking for the cause, and no one needs to act yet."
    if state.activity is Activity.VERIFYING:
        return f"SENTINEL is measuring whether {subject} has recovered, and no one needs to act."
    if state.kind is Kind.WATCH:
        return "SENTINEL is only watching: a responder should promote this if it is an Incident."
    if state.diagnosis is None:
        return f"The cause is not known: {_lead(state)} must investigate."
    return f"There is a Diagnosis, but no action to approve: {_lead(state)} must choose the fix."


def _pending_remediation(state: State) -> ApprovalRequest | None:
    return next((asked for asked in state.pending if asked.action.mitigates), None)


def _lead(state: State) -> str:
    return state.commander or "a responder"


def _deciders(state: State, policy: Policy, asked: ApprovalRequest) -> str:
    rule, given = authority.rule_for(policy, asked.action), {d.approver for d in asked.decisions}
    if not (rule.approvers or rule.roles or asked.action.approver_role):
        return (
            "an approver" if asked.approvals_needed == 1 else f"{asked.approvals_needed} approvers"
        )
    known = [
        *rule.approvers,
        *authority.owners(policy, asked.action.component or ""),
        *(held.person for held in state.assignments),
    ]
    able = (
        p for p in known if p not in given and not authority.denial(policy, state, asked.action, p)
    )
    return words.listed(able, 3, "or") or "someone whom policy allows"
