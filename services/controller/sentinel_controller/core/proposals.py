"""Response Proposal: read the Target, choose a move, try it as a dry run, and ask for approval."""

from sentinel_contracts.api import Propose
from sentinel_contracts.digest import derive_id
from sentinel_contracts.evidence import Diagnosis, Phase
from sentinel_contracts.investigation import Draft, JobState, Kind
from sentinel_contracts.jobs import JobKind
from sentinel_contracts.plan import DryRun
from sentinel_contracts.records import RecordKind
from sentinel_contracts.remediation import Action, Recommendation, Target
from sentinel_runtime.lifecycle import Stage
from sentinel_runtime.systems import KUBERNETES

from . import approvals, choosing, jobs, moves, roles, situation
from .inputs import RefusedError
from .moves import InapplicableError
from .state import Proposal, State
from .turn import Turn

_UNDER_WAY = (Stage.ACTING, Stage.MEASURING)
WELL_AGAIN = "every alert has ended, and nothing shows trouble"
CLEARED = "what was diagnosed no longer shows"


def propose(turn: Turn, caller: str, command: Propose) -> None:
    """A person's choice stands in for the Diagnosis and its confidence, and for nothing else."""
    state = turn.state
    turn.require_active()
    turn.require_incident("Remediation")
    if reason := state.outside or (turn.rules.read_only and "SENTINEL is running read-only"):
        raise RefusedError("conflict", f"Nothing can be proposed, as {reason}.")
    if state.stage in _UNDER_WAY:
        raise RefusedError("conflict", "A Remediation is under way, or is being measured.")
    about = command.component or (state.diagnosis.component if state.diagnosis else state.alerted)
    if about is None:
        raise RefusedError("conflict", "Nothing is diagnosed, so name the component to act on.")
    proposal = Proposal(**dict(command) | {"component": about}, by=caller)
    moves.check_proposal(turn.rules, proposal)
    # The pending request stands until this one can take its place, so a mistake costs nothing.
    state.proposal, state.wants_proposal, state.draft = proposal, True, None
    state.failed_proposal = None
    told = "".join(f" {name}={value}" for name, value in command.values.items())
    summary = f"Proposed {command.runbook}{told} for {about}. {command.reason}".strip()
    turn.record(RecordKind.PROPOSAL, summary, actor=caller, detail=command)


def advance(turn: Turn) -> None:
    """A proposal names the Target as it is now, so it begins with a fresh read of it."""
    state = turn.state
    state.outside = turn.rules.systems.outside(state.environment, state.namespace)
    _withdraw_if_well(turn)
    if state.proposal and state.stage in _UNDER_WAY:
        state.wants_proposal, state.draft = False, None
        _give_up(turn, "another action was approved meanwhile")
    if not state.wants_proposal or state.reading or state.stage in _UNDER_WAY:
        return
    state.wants_proposal, state.draft = False, None
    turn.enter(Phase.RESPONSE_PROPOSAL)
    if state.remediation_pending and not state.proposal:
        return
    subject = state.proposal or state.diagnosis
    obstacle = state.outside or (CLEARED if state.cleared and not state.proposal else None)
    if obstacle or subject is None:
        _keep_only_the_requested(state)
        _give_up(turn, obstacle or "there is no Diagnosis to act on")
        return
    component = next(iter(choosing.options(turn)), subject).component
    change = choosing.change_in_question(state)
    phase = Phase.RESPONSE_PROPOSAL
    jobs.issue(turn, JobKind.RESOLVE_TARGET, phase, component=component, change=change)


def recommend(turn: Turn, target: Target | None) -> None:
    state, found = turn.state, turn.state.diagnosis
    if _overtaken(state) or not (found or state.proposal):
        return
    if target and found and target.component == found.component:
        target = _remember(turn, target)

    _keep_only_the_requested(state)
    try:
        choice = choosing.choose(turn, target)
    except InapplicableError as error:
        by = state.verifications[-1].put_back_by if state.verifications else None
        _give_up(turn, f"{by} put the fault back, and {error}" if by else str(error))
    else:
        _add(turn, choice.recommendation)
        if obstacle := _obstacle(turn, choice):
            _give_up(turn, obstacle)
        else:
            near = target.entity.surroundings if target and target.entity else None
            state.commits = near.commits if near else None
            _try(turn, choice)
    if found:
        _advise(turn, found)


def _advise(turn: Turn, found: Diagnosis) -> None:
    state = turn.state
    for summary in moves.advice(turn.rules, state.environment, found):
        advised = derive_id("rec", state.id, summary)
        _add(turn, Recommendation(id=advised, purpose="mitigation", summary=summary))
    if found.correction:
        correction = Recommendation(
            id=derive_id("rec", state.id, found.correction),
            purpose="long_term_correction",
            summary=found.correction,
            owner=state.service_owner,
        )
        _add(turn, correction)


def take_dry_run(turn: Turn, dry_run: DryRun) -> None:
    state, draft = turn.state, turn.state.draft
    job = next((job for job in state.jobs if job.id == dry_run.job_id), None)
    if job is None or job.state is JobState.REPORTED:
        return None
    jobs.close(turn, job)
    if draft is None or draft.job_id != job.id or _overtaken(state):
        return None
    state.draft, wanted = None, draft.recommendation
    assert wanted.action is not None
    main, warnings = len(wanted.action.before), []
    for place, (step, trial) in enumerate(zip(wanted.steps, dry_run.steps, strict=True)):
        # A later step is tried while the fault is still in place, and may fail by that alone.
        pinless = trial.refusal and "change" in wanted.action.steps[place].parameters
        if trial.refusal and (place <= main or pinless):
            return _give_up(turn, f"a dry run of “{step.summary}” failed: {trial.refusal}")
        if trial.refusal:
            warnings.append(f"“{step.summary}” would fail as things are now: {trial.refusal}.")
    if not dry_run.steps[main].diff:
        return _give_up(turn, f"“{wanted.summary}” would change nothing")
    tried = wanted.model_copy(
        update={
            "action": _pinned(wanted.action, dry_run),
            "warnings": [*wanted.warnings, *warnings],
            "steps": [
                step.model_copy(update={"diff": trial.diff, "dry_run": not trial.refusal})
                for step, trial in zip(wanted.steps, dry_run.steps, strict=True)
            ],
        }
    )
    state.recommendations = [tried if r.id == tried.id else r for r in state.recommendations]
    return _request(turn, Draft(job_id=job.id, recommendation=tried, facts=draft.facts))


def _try(turn: Turn, choice: choosing.Choice) -> None:
    """Only the executor holds the credential that a dry run needs."""
    action = choice.recommendation.action
    assert action is not None
    draft = Draft(job_id="", recommendation=choice.recommendation, facts=choice.facts)
    backend = turn.rules.systems.backend(action.environment, action.tool, action.component)
    if backend != KUBERNETES or action.identity is None:
        _request(turn, draft)
        return
    jobs.issue(turn, JobKind.DRY_RUN, Phase.RESPONSE_PROPOSAL, component=action.component)
    turn.state.draft = draft.model_copy(update={"job_id": turn.state.jobs[-1].id})
    turn.state.obstacle = "the executor has not answered a dry run"


def _pinned(action: Action, dry_run: DryRun) -> Action:
    if action.recovery and dry_run.form:
        recovery = action.recovery.model_copy(update={"faulty_form": dry_run.form})
        action = action.model_copy(update={"recovery": recovery})
    steps = [
        step.model_copy(update={"parameters": step.parameters | {"pin": trial.pin}})
        if trial.pin
        else step
        for step, trial in zip(action.steps, dry_run.steps, strict=True)
    ]
    main = len(action.before)
    return steps[main].model_copy(update={"before": steps[:main], "after": steps[main + 1 :]})


def _request(turn: Turn, draft: Draft) -> None:
    state = turn.state
    if state.proposal:
        replaced = {asked.recommendation_id for asked in state.pending} - {draft.recommendation.id}
        state.recommendations = [r for r in state.recommendations if r.id not in replaced]
        approvals.withdraw_remediations(turn, f"{state.proposal.by} proposed another action")
    state.obstacle = state.proposal = state.failed_proposal = None
    state.facts_before[approvals.request(turn, draft.recommendation).id] = draft.facts


def _keep_only_the_requested(state: State) -> None:
    requested = {asked.recommendation_id for asked in state.pending if asked.action.mitigates}
    state.recommendations = [r for r in state.recommendations if r.id in requested]


def _give_up(turn: Turn, obstacle: str) -> None:
    state = turn.state
    state.obstacle = obstacle
    if state.proposal:
        summary = f"What {state.proposal.by} proposed cannot be requested, as {obstacle}"
        turn.record(RecordKind.PROPOSAL, summary)
        state.proposal = state.reinvestigate_at = None
        state.failed_proposal = summary


def _remember(turn: Turn, target: Target) -> Target:
    """The pods that failed with a ConfigMap may be gone by now, and that does not clear it."""
    state = turn.state
    state.service_owner = target.owner
    state.objectives[target.component] = target.indicators
    roles.default_owner(turn, target.component, target.owner)
    if state.entity and target.entity:
        suspected = sorted({*state.entity.suspected, *target.entity.suspected})
        entity = target.entity.model_copy(update={"suspected": suspected})
        target = target.model_copy(update={"entity": entity})
    kept = target.entity or (target.changed and target.changed.entity)
    state.entity = kept.model_copy(update={"surroundings": None}) if kept else state.entity
    return target


def _overtaken(state: State) -> bool:
    free = state.stage in (Stage.WATCHING, Stage.CHECKING)
    free |= state.stage is Stage.ASKING and state.proposal is not None
    return state.wants_proposal or state.reading or not free


def _obstacle(turn: Turn, choice: choosing.Choice) -> str | None:
    """No one is asked to approve what the executor would not send."""
    state, least = turn.state, turn.policy.minimum_confidence
    if turn.rules.read_only:
        return "SENTINEL is running read-only"
    if state.diagnosis and not state.proposal:
        if not state.diagnosis.confidence.at_least(least):
            return f"confidence is {state.diagnosis.confidence}, and policy needs {least}"
        if reason := _no_longer_needed(state):
            return reason
    return choice.obstacle or (situation.UNPROMOTED if state.kind is Kind.WATCH else None)


def _no_longer_needed(state: State) -> str | None:
    return CLEARED if state.cleared else WELL_AGAIN if state.well_again else None


def _withdraw_if_well(turn: Turn) -> None:
    """An alert's end alone is no proof, so a request waits for one look at the service."""
    state = turn.state
    reason = _no_longer_needed(state)
    for asked in state.pending:
        if reason and asked.action.mitigates and not asked.proposed_by:
            approvals.withdraw(turn, asked, reason)
            state.obstacle = reason
    if state.obstacle == WELL_AGAIN and not state.well_again:
        state.obstacle, state.wants_proposal = None, True


def _add(turn: Turn, recommendation: Recommendation) -> None:
    others = (r for r in turn.state.recommendations if r.id != recommendation.id)
    turn.state.recommendations = [*others, recommendation]
    turn.revise(
        RecordKind.PROPOSAL,
        recommendation.id,
        f"Recommended: {recommendation.summary}",
        evidence=turn.state.diagnosis.supporting if turn.state.diagnosis else [],
        detail=recommendation,
    )
