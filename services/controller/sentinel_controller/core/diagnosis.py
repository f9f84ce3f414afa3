"""Correlation and Diagnosis: from every report and what people saw to one conclusion."""

from sentinel_contracts.api import Observe
from sentinel_contracts.digest import derive_id
from sentinel_contracts.evidence import (
    Confidence,
    Diagnosis,
    Evidence,
    EvidenceKind,
    Hypothesis,
    Phase,
    Reconciliation,
    Speciality,
)
from sentinel_contracts.records import RecordKind
from sentinel_reasoning.ranking.reconcile import Ranking, reconcile

from . import model_verdict
from .findings import citations
from .inputs import RefusedError
from .state import Challenge, State
from .turn import Turn

_OBSERVATIONS = 500


def conclude(turn: Turn) -> None:
    state = turn.state
    if state.triage and state.triage.alerted is None and state.active:
        # A stored round that built no Estate has nothing to rank, so it is run again.
        state.queued, state.phase = True, Phase.DIAGNOSIS
        return
    turn.enter(Phase.CORRELATION)
    outcome = _reconcile(turn)
    _list_hypotheses(turn, outcome)

    turn.enter(Phase.DIAGNOSIS)
    found = _doubted(state, outcome.diagnosis)
    standing = state.diagnosis
    suspects = [h for h in outcome.hypotheses if not h.rejected_because]
    disputed = standing and _against(state, standing.hypothesis_id)
    state.cleared = bool(standing and not (found or suspects or disputed))
    if state.cleared:
        found = standing
        turn.revise(RecordKind.OBSERVATION, "cleared", "What was diagnosed no longer shows")
    # A fresh sample of the same facts must not void an approval, so the standing Diagnosis stays.
    if _substance(found) != _substance(state.diagnosis):
        state.diagnosis, state.precedents = found, []
    found = state.diagnosis
    state.finding = found.summary if found else f"Insufficient Confidence. {outcome.reason}"
    turn.revise(
        RecordKind.INTERPRETATION,
        "diagnosis",
        f"{found.summary} ({found.confidence} confidence)" if found else state.finding,
        evidence=[*found.supporting, *found.contradicting] if found else [],
        detail=found,
    )
    _keep_current_evidence(state)
    state.wants_proposal = state.active


def reconsider(turn: Turn) -> None:
    """Concludes again only for another Diagnosis, so that a proposal under way is not put off."""
    outcome, standing = _reconcile(turn), turn.state.diagnosis
    if outcome.diagnosis and outcome.diagnosis.hypothesis_id != (
        standing and standing.hypothesis_id
    ):
        conclude(turn)
    else:
        _list_hypotheses(turn, outcome)


def observe(turn: Turn, caller: str, command: Observe) -> None:
    state = turn.state
    if state.merged_into:
        raise RefusedError("conflict", state.ending)
    challenged = next((h for h in state.hypotheses if h.id == command.challenges), None)
    if command.challenges and challenged is None:
        raise RefusedError("not_found", f"There is no hypothesis {command.challenges}.")
    if command.rules_out and challenged is None:
        raise RefusedError("conflict", "Name the hypothesis that this rules out.")
    if command.supersedes and command.supersedes not in {e.id for e in state.observations}:
        raise RefusedError("not_found", f"No person made an observation {command.supersedes}.")
    if len(state.observations) >= _OBSERVATIONS:
        raise RefusedError("conflict", f"An Investigation holds {_OBSERVATIONS} observations.")

    about = command.component or (challenged.component if challenged else None)
    evidence = Evidence(
        id=derive_id("ev", state.id, caller, command),
        component=about or next(iter(state.candidates), state.alerted or "service/unknown"),
        kind=EvidenceKind.PERSON,
        speciality=Speciality.RELIABILITY,
        claim=f"{caller} observed: {command.text}",
        citations=[],
        start=command.happened_at,
        observed_at=turn.now,
    )
    if any(known.id == evidence.id for known in state.observations):
        return
    record = turn.record(
        RecordKind.OBSERVATION,
        evidence.claim,
        actor=caller,
        subject=evidence.id,
        event_time=command.happened_at,
        supersedes=state.recorded[command.supersedes][0] if command.supersedes else None,
        detail=evidence,
    )
    state.recorded[evidence.id] = (record.id, "")
    state.observations = [e for e in state.observations if e.id != command.supersedes] + [evidence]
    state.evidence.append(evidence)
    state.news_at = turn.now

    before = state.challenges
    state.challenges = [c for c in before if c.evidence_id != command.supersedes]
    if challenged:
        state.challenges.append(
            Challenge(
                hypothesis_id=challenged.id,
                evidence_id=evidence.id,
                rules_out=command.rules_out,
                by=caller,
            )
        )
    if state.challenges == before:
        return
    if state.phase in (Phase.TRIAGE, Phase.EVIDENCE_COLLECTION):
        # The round in progress will weigh it; the standing Diagnosis must show it meanwhile.
        state.diagnosis = _contradicted(state.diagnosis, challenged, evidence.id)
    else:
        conclude(turn)


def _list_hypotheses(turn: Turn, outcome: Reconciliation) -> None:
    state = turn.state
    state.hypotheses, state.candidates = outcome.hypotheses, outcome.candidates
    state.conflicts = outcome.conflicts
    for hypothesis in outcome.hypotheses:
        lost = f" Rejected: {hypothesis.rejected_because}" if hypothesis.rejected_because else ""
        cited = [*hypothesis.supporting, *hypothesis.contradicting]
        summary = hypothesis.summary + lost
        turn.revise(
            RecordKind.HYPOTHESIS, hypothesis.id, summary, evidence=cited, detail=hypothesis
        )


def _reconcile(turn: Turn) -> Reconciliation:
    state = turn.state
    if state.triage is None or not state.reports:
        reason = "Triage could not be completed."
        return Reconciliation(diagnosis=None, reason=reason, hypotheses=[], candidates=[])
    reports = [state.reports[job.id] for job in state.jobs if job.id in state.reports]
    alerts, labels = state.firing_first, turn.rules.labels
    ranking = Ranking.of(state.triage, reports, state.evidence_gaps, alerts, labels)
    outcome = reconcile(ranking, state.dismissals)
    outcome = model_verdict.weigh(turn, outcome)
    hypotheses = [
        h.model_copy(update={"contradicting": [*h.contradicting, *_against(state, h.id)]})
        for h in outcome.hypotheses
    ]
    return outcome.model_copy(update={"hypotheses": hypotheses})


def _against(state: State, hypothesis_id: str) -> list[str]:
    return [c.evidence_id for c in state.challenges if c.hypothesis_id == hypothesis_id]


def _doubted(state: State, found: Diagnosis | None) -> Diagnosis | None:
    """A person's contradiction costs a Diagnosis one Confidence Level."""
    if found is None or not (against := _against(state, found.hypothesis_id)):
        return found
    lower = Confidence.MEDIUM if found.confidence is Confidence.HIGH else Confidence.LOW
    reasons = [*found.confidence_reasons, "A responder's observation contradicts it."]
    return found.model_copy(
        update={
            "confidence": lower,
            "confidence_reasons": reasons,
            "contradicting": [*found.contradicting, *against],
        }
    )


def _contradicted(
    found: Diagnosis | None, challenged: Hypothesis | None, evidence_id: str
) -> Diagnosis | None:
    if found is None or challenged is None or challenged.id != found.hypothesis_id:
        return found
    return found.model_copy(update={"contradicting": [*found.contradicting, evidence_id]})


def _substance(found: Diagnosis | None) -> object:
    if found is None:
        return None
    return found.component, found.cause, found.confidence, set(found.contradicting), found.facts


def _keep_current_evidence(state: State) -> None:
    """Evidence of earlier rounds stays in the record, and here only while something cites it."""
    current = {e.id for report in state.reports.values() for e in report.findings.evidence}
    current |= {evidence.id for evidence in state.observations}
    for request in state.approval_requests:
        current.update(request.snapshot.supporting, request.snapshot.contradicting)
    if state.diagnosis:
        current.update(state.diagnosis.supporting, state.diagnosis.contradicting)
    state.evidence = [evidence for evidence in state.evidence if evidence.id in current]
    cited = citations(state.evidence, state.security_findings)
    state.results = [result for result in state.results if result.id in cited]
