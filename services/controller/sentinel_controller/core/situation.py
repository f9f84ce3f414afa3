"""Where an Investigation stands: its activity, its next step and its handoff snapshots."""

from sentinel_contracts.command import HandoffSnapshot, Situation
from sentinel_contracts.digest import digest
from sentinel_contracts.investigation import Activity, Kind
from sentinel_contracts.records import RecordKind

from .state import State
from .turn import Turn
from .words import shortfall

UNPROMOTED = "a Watch allows no Remediation until it is promoted"


def activity(state: State) -> tuple[Activity, str]:
    """What it is doing, and what comes next."""
    if stuck := next((op for op in state.unfinished if op.needs_person), None):
        advice = f"Check the target, then: sentinel settle {stuck.id} executed|failed"
        return Activity.NEEDS_PERSON, advice
    if state.remediation_running:
        return Activity.EXECUTING, "The executor is carrying out the approved Remediation."
    if state.merged_into:
        return Activity.ENDED, f"It carries on as another: sentinel show {state.merged_into}"
    if not state.active:
        read = (
            "" if state.reviewed_by else f"Review the Post-Mortem: sentinel postmortem {state.id}"
        )
        return Activity.ENDED, read
    if state.queued:
        return Activity.QUEUED, "Waiting its turn behind other Investigations."
    if state.outstanding:
        return Activity.INVESTIGATING, "Reading the sources."
    if asked := next((r for r in state.pending if r.action.component), None):
        advice = f"Decide: sentinel approve {asked.id}"
        if state.commander is None:
            advice = f"Name a commander first: sentinel assign {state.id} commander NAME"
        if state.failed_proposal and asked.action.mitigates:
            advice = f"{state.failed_proposal.rstrip('.')}. The earlier request stands. {advice}"
        return Activity.AWAITING_APPROVAL, advice
    if state.verification_id:
        return Activity.VERIFYING, "Measuring recovery."
    if state.outside:
        return Activity.WATCHING, f"It is kept, and nothing is proposed, as {state.outside}."
    if ready := held_back(state):
        return Activity.WATCHING, (
            f"This Watch has an action: {ready}. To request it: sentinel promote {state.id}"
        )
    if state.kind is Kind.WATCH:
        return Activity.WATCHING, f"If this is an Incident: sentinel promote {state.id}"
    if state.reinvestigate_at and state.firing_count:
        again = f"{state.reinvestigate_at:%H:%M:%S} UTC"
        why = f", as {state.obstacle.rstrip('.')}" if state.obstacle else ""
        return Activity.WATCHING, f"Nothing is proposed yet{why}. SENTINEL looks again at {again}."
    return Activity.WATCHING, (
        f"Nothing is proposed, as {(state.obstacle or 'no runbook applies').rstrip('.')}. "
        f"Look again with `sentinel reinvestigate {state.id}`; "
        f"after a fix by hand, run `sentinel verify {state.id}`."
    )


def held_back(state: State) -> str | None:
    """The action that lacks nothing but Watch Promotion."""
    waits = state.kind is Kind.WATCH and state.obstacle == UNPROMOTED
    return next((r.summary for r in state.recommendations if waits and r.action), None)


def snapshot(turn: Turn) -> HandoffSnapshot:
    """The latest snapshot, which is a new version only if the situation has changed."""
    state = turn.state
    now = _situation(state)
    if state.snapshot and state.snapshot.situation == now:
        return state.snapshot
    version = state.snapshot.version + 1 if state.snapshot else 1
    taken = state.snapshot = HandoffSnapshot(
        id=state.name("s", version),
        version=version,
        situation=now,
        digest=digest(now),
        created_at=turn.now,
    )
    turn.record(RecordKind.SNAPSHOT, f"Snapshot {version}", subject=taken.id, detail=taken)
    return taken


def _situation(state: State) -> Situation:
    found = state.diagnosis
    claims = {evidence.id: evidence.claim for evidence in state.evidence}
    against = found.contradicting if found else []
    facts = [
        *(found.supporting if found else list(claims)[:5]),
        *(e.id for e in state.observations),
    ]
    summaries = {asked.id: asked.summary for asked in state.approval_requests}
    questions = [f"{c.summary} To tell: {c.discriminating_query}" for c in state.conflicts]
    return Situation(
        status=state.status,
        roles=[held for held in state.assignments if held.end is None],
        impact=state.impact,
        confirmed_facts={i: claims[i] for i in facts if i in claims and i not in against},
        contradictions={i: claims[i] for i in against if i in claims},
        active_hypotheses={h.id: h.summary for h in state.hypotheses if not h.rejected_because},
        rejected_hypotheses={h.id: f"{h.summary} {h.rejected_because}" for h in state.ruled_out},
        operations={
            op.id: f"{summaries[op.request_id]}: {op.result or op.state}" for op in state.operations
        },
        pending_approvals={asked.id: asked.summary for asked in state.pending},
        evidence_gaps=[shortfall(gap) for gap in state.evidence_gaps],
        open_questions=questions + ([] if found else ["The cause is not known."]),
        next_action=activity(state)[1],
    )
