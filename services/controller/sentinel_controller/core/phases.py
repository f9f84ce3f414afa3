"""One round of investigation: Triage, Evidence Collection, then a conclusion."""

from datetime import timedelta

from sentinel_contracts.api import Reinvestigate
from sentinel_contracts.evidence import Availability, Phase
from sentinel_contracts.investigation import JobState, Kind, Status
from sentinel_contracts.jobs import JobKind, Report
from sentinel_contracts.records import RecordKind
from sentinel_contracts.tools.contract import Actor
from sentinel_reasoning import plan
from sentinel_runtime.lifecycle import Stage

from . import alerts, diagnosis, findings, jobs, proposals, roles
from .inputs import RefusedError
from .turn import Turn

SERVICE_INVESTIGATOR_LIMIT = 3

_READING = (Phase.TRIAGE, Phase.EVIDENCE_COLLECTION)
_YOUNG_ALERT, _FIRST_WAIT, _FURTHER_LOOKS = timedelta(minutes=3), timedelta(seconds=30), 4
_FOR_A_SOURCE = timedelta(seconds=10)


def begin_round(turn: Turn) -> None:
    """The last Diagnosis stands, with its Evidence, until this round concludes."""
    state = turn.state
    if not state.queued or not state.active:
        return
    state.queued, state.reinvestigate_at, state.wants_proposal = False, None, False
    state.rounds += 1
    state.round_began_at = turn.now
    state.jobs, state.reports, state.missed, state.tool_failures = [], {}, {}, []
    if state.status is Status.OPEN:
        turn.transition(Status.TRIAGE, "an Alert arrived")
    state.phase = None
    turn.enter(Phase.TRIAGE)
    jobs.issue(turn, JobKind.TRIAGE, Phase.TRIAGE)


def reinvestigate(turn: Turn, caller: str, command: Reinvestigate) -> None:
    turn.require_active()
    if turn.state.remediation_running:
        raise RefusedError("conflict", "A Remediation is under way. Wait for its result.")
    turn.state.queued, turn.state.declined, turn.state.refusals = True, [], 0
    summary = " ".join(filter(None, ("Asked for a fresh look.", command.reason)))
    turn.record(RecordKind.DECISION, summary, actor=caller)


def take_report(turn: Turn, report: Report) -> None:
    state = turn.state
    job = jobs.accept(turn, report)
    if job is None:
        return
    late = job.state is JobState.MISSED
    findings.absorb(turn, job, report)
    if job.kind is JobKind.RESOLVE_TARGET:
        if job.id == state.jobs[-1].id:
            proposals.recommend(turn, report.target)
    elif job.kind is JobKind.TRIAGE:
        _take_triage(turn, report)
        if late and state.active:
            turn.enter(Phase.EVIDENCE_COLLECTION)
    elif late and state.phase not in _READING:
        diagnosis.conclude(turn)


def chase_jobs(turn: Turn) -> None:
    for job in jobs.chase(turn):
        findings.note_gaps(turn)
        if job.kind is JobKind.RESOLVE_TARGET:
            proposals.recommend(turn, None)


def advance(turn: Turn) -> None:
    state = turn.state
    # Alerts that ended, and so began a check, may be back. A person's fix is given its time.
    flapped = state.stage is Stage.CHECKING and state.verification_id not in state.reported_fixes
    idle = flapped or state.stage in (Stage.READING, Stage.WATCHING)
    if state.reinvestigate_at and turn.now >= state.reinvestigate_at:
        state.reinvestigate_at = None
        state.queued = state.queued or (idle and state.firing_count > 0)
    if state.phase in _READING and not state.outstanding and not _collect(turn):
        diagnosis.conclude(turn)
        _plan_another_look(turn)
    if state.status is Status.TRIAGE and state.commander and (service := affected_service(turn)):
        reason = f"{service} is affected, and {state.commander} has command"
        turn.transition(Status.INVESTIGATING, reason)


def affected_service(turn: Turn) -> str | None:
    """The component that the Incident shows in, once Triage has run."""
    state = turn.state
    if state.triage is None:
        return None
    return state.alerted or next(iter((*state.candidates, *state.triage.blast_radius)), None)


def _plan_another_look(turn: Turn) -> None:
    """An alert can fire on the first bad sample, which alone cannot be told from a spike."""
    state, found = turn.state, turn.state.diagnosis
    age = turn.now - min((alert.started_at for alert in state.alerts), default=state.opened_at)
    enough = found and found.confidence.at_least(turn.policy.minimum_confidence)
    young = age < _YOUNG_ALERT and state.rounds <= _FURTHER_LOOKS
    if state.kind is Kind.INCIDENT and young and not enough:
        unanswered = any(
            gap.availability is Availability.SOURCE_UNAVAILABLE and not gap.absent
            for gap in state.evidence_gaps
        )
        wait = _FOR_A_SOURCE if unanswered and state.rounds == 1 else max(age, _FIRST_WAIT)
        state.reinvestigate_at = turn.now + wait


def _take_triage(turn: Turn, report: Report) -> None:
    state = turn.state
    if summary := report.findings.triage:
        state.triage = summary
        state.first_read_at = state.first_read_at or summary.as_of
    if state.active:
        roles.default_commander(turn, report.on_call)
    if report.incident_id and state.active:
        state.incident_id = report.incident_id
        if state.kind is Kind.WATCH:
            alerts.declare(turn, f"the Incident System of Record has {report.incident_id} open")


def _collect(turn: Turn) -> bool:
    """Sends Service Investigators where there is more to read, and answers whether it did."""
    state = turn.state
    if state.triage is None or not state.reports:
        return False
    assigned = [job.component for job in state.jobs if job.component]
    wave = [s for s in plan.wanted(state.triage, assigned) if s.released or s.added_seconds]
    del wave[SERVICE_INVESTIGATOR_LIMIT:]
    plain = len(wave) == 1 and not assigned and len(state.triage.blast_radius) == 1
    turn.enter(Phase.EVIDENCE_COLLECTION)
    for suspect in wave:
        jobs.issue(
            turn,
            JobKind.COLLECT,
            Phase.EVIDENCE_COLLECTION,
            actor=Actor.PARENT if plain else Actor.SERVICE_INVESTIGATOR,
            component=suspect.component,
            reason=suspect.reason,
        )
    return bool(wave)
