"""Issues jobs, takes their reports, and turns a missed deadline into an Evidence Gap."""

import re
from datetime import timedelta

from sentinel_contracts.evidence import Availability, EvidenceGap, Phase
from sentinel_contracts.investigation import IssuedJob, JobState
from sentinel_contracts.jobs import Job, JobKind, Report
from sentinel_contracts.tools.contract import Actor
from sentinel_reasoning import plan

from .inputs import RefusedError
from .turn import Turn

_ATTEMPTS = 3
_ALERTS_A_JOB = 20
_JOB_ID = re.compile(r"(.+)-j([0-9]{1,9})(x\w+)?")


def issue(
    turn: Turn,
    kind: JobKind,
    phase: Phase,
    *,
    actor: Actor = Actor.PARENT,
    component: str | None = None,
    change: str | None = None,
    reason: str = "",
) -> None:
    turn.state.job_count += 1
    job = IssuedJob(
        id=turn.state.name("j", turn.state.job_count),
        kind=kind,
        actor=actor,
        phase=phase,
        component=component,
        change=change,
        reason=reason,
        deadline=turn.now + timedelta(seconds=turn.policy.job_seconds),
    )
    turn.state.jobs.append(job)
    _send(turn, job)


def chase(turn: Turn) -> list[IssuedJob]:
    """Issues overdue jobs again, and answers those that it gave up on."""
    given_up = []
    for job in turn.state.outstanding:
        if turn.now < job.deadline:
            continue
        if job.attempt < _ATTEMPTS:
            # Each wait is longer, so that a slow source or a deep queue is not made worse.
            wait = timedelta(seconds=turn.policy.job_seconds * 2**job.attempt)
            _send(turn, _update(turn, job, attempt=job.attempt + 1, deadline=turn.now + wait))
            continue
        given_up.append(_update(turn, job, state=JobState.MISSED))
        if job.kind is JobKind.DRY_RUN:
            continue
        turn.state.missed[job.id] = EvidenceGap(
            source=f"{job.kind} job",
            component=job.component,
            availability=Availability.SOURCE_UNAVAILABLE,
            reason=f"no investigator reported in {_ATTEMPTS} attempts",
        )
    return given_up


def accept(turn: Turn, report: Report) -> IssuedJob | None:
    """The job as it stood, or None if the report is a duplicate or of an earlier round."""
    state = turn.state
    job = next((job for job in state.jobs if job.id == report.job_id), None)
    if job and job.kind is JobKind.DRY_RUN:
        raise RefusedError("forbidden", "Only the executor answers a dry run.")
    numbered = _JOB_ID.fullmatch(report.job_id)
    if job is None and numbered and numbered[1] == state.id and int(numbered[2]) <= state.job_count:
        return None
    if job is None or not 1 <= report.attempt <= job.attempt or report.component != job.component:
        raise RefusedError("forbidden", "The report matches no job that was issued.")
    if job.state is JobState.REPORTED:
        return None
    _update(turn, job, state=JobState.REPORTED)
    return job


def close(turn: Turn, job: IssuedJob) -> None:
    _update(turn, job, state=JobState.REPORTED)


def _update(turn: Turn, job: IssuedJob, **changes: object) -> IssuedJob:
    changed = job.model_copy(update=changes)
    turn.state.jobs[turn.state.jobs.index(job)] = changed
    return changed


def _send(turn: Turn, job: IssuedJob) -> None:
    state = turn.state
    triage = state.triage if job.kind is JobKind.COLLECT else None
    # A later round is asked for because something may have changed, and a Target is read afresh.
    since = state.news_at if state.rounds == 1 else state.round_began_at
    turn.jobs.append(
        Job(
            **job.model_dump(exclude={"reason", "state"}),
            investigation_id=state.id,
            environment=state.environment,
            namespace=state.namespace,
            alerts=[] if job.kind is JobKind.RESOLVE_TARGET else state.firing_first[:_ALERTS_A_JOB],
            triage=triage,
            reads_since=None if job.kind is JobKind.RESOLVE_TARGET else since,
            scope=plan.scope(triage, job.component) if triage and job.component else None,
        )
    )
