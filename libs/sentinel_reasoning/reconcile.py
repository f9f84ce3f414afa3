"""Evidence Reconciliation: from every report to one Diagnosis, or Insufficient Confidence."""

from collections.abc import Iterable, Mapping, Sequence

from sentinel_contracts.base import name_of
from sentinel_contracts.causes import Cause
from sentinel_contracts.evidence import (
    Basis,
    Confidence,
    Conflict,
    Diagnosis,
    Evidence,
    EvidenceGap,
    EvidenceKind,
    Hypothesis,
    Reconciliation,
)
from sentinel_contracts.jobs import Report, TriageSummary

from .confidence import assess, cause_words, place
from .graph import reachable

_CLOSE = 0.1
"""Strengths within this of each other do not tell two hypotheses apart."""
_MOST_SUPPORTING = 12
_MOST_CONFLICTS = 3
_UNWELL = Cause.SERVICE_DEGRADED

_QUESTIONS = {
    EvidenceKind.TRACE: "Compare a slow or failed trace through {} with one through {}.",
    EvidenceKind.LOG: "Compare the first errors in the logs of {} and of {}.",
    EvidenceKind.METRIC: "Compare when the metrics of {} and of {} first moved.",
}


def ranked(hypotheses: Iterable[Hypothesis]) -> list[Hypothesis]:
    """Best first. Hypotheses of one component and cause become one, with all their Evidence."""
    merged: dict[str, Hypothesis] = {}
    for hypothesis in sorted(hypotheses, key=_rank):
        best = merged.setdefault(hypothesis.id, hypothesis)
        if best is hypothesis or hypothesis.rejected_because:
            continue
        supporting = list(dict.fromkeys([*best.supporting, *hypothesis.supporting]))
        merged[best.id] = best.model_copy(
            update={
                "supporting": supporting[: max(_MOST_SUPPORTING, len(best.supporting))],
                "contradicting": sorted({*best.contradicting, *hypothesis.contradicting}),
                "explains": sorted({*best.explains, *hypothesis.explains}),
                "facts": hypothesis.facts | best.facts,
            }
        )
    return list(merged.values())


def reconcile(
    summary: TriageSummary, reports: Sequence[Report], gaps: Sequence[EvidenceGap]
) -> Reconciliation:
    """`reports` includes Triage's own. Their order does not matter."""
    in_order = sorted(reports, key=lambda report: report.job_id)
    evidence = {e.id: e for report in in_order for e in report.findings.evidence}
    hypotheses = ranked(h for report in reports for h in report.findings.hypotheses)
    standing = [h for h in hypotheses if not h.rejected_because]
    rejected = [h for h in hypotheses if h.rejected_because]
    suspects = [suspect.component for suspect in summary.suspects]
    if not standing:
        return Reconciliation(
            diagnosis=None,
            reason="No Evidence points to a cause.",
            hypotheses=rejected,
            candidates=suspects,
        )

    best = _origin(standing, summary.calls)
    others = [h for h in standing if h is not best]
    victims = _victims(best, summary.calls)
    rivals = [h for h in others if _rivals(h, best, victims)]
    confidence, reasons = assess(best, evidence, rivals, gaps, summary.since)
    conflicts = [_conflict(best, rival, evidence) for rival in rivals[:_MOST_CONFLICTS]]
    # Victims go last among the candidates: if the Diagnosis is wrong, they are still victims.
    others.sort(key=lambda h: h.basis is Basis.SYMPTOM and h.component in victims)
    candidates = list(dict.fromkeys([best.component, *(h.component for h in others), *suspects]))
    if confidence is Confidence.INSUFFICIENT:
        slight = [_lost(h, reasons[0]) for h in (best, *others)]
        return Reconciliation(
            diagnosis=None, reason=reasons[0], hypotheses=slight + rejected, candidates=candidates
        )

    # That the faulty component is unwell is part of the Diagnosis, and no alternative to it.
    others = [h for h in others if (h.component, h.cause) != (best.component, _UNWELL)]
    losers = [_outranked(h, best, victims, h in rivals) for h in others] + rejected
    # A looser account of the same fault tells the reader least, so it goes last.
    losers.sort(key=lambda h: h.subsumed)
    diagnosis = Diagnosis(
        hypothesis_id=best.id,
        confidence=confidence,
        confidence_reasons=reasons,
        **best.model_dump(include=set(Diagnosis.model_fields)),
    )
    return Reconciliation(
        diagnosis=diagnosis,
        reason=best.summary,
        hypotheses=[best, *losers],
        candidates=candidates,
        conflicts=conflicts,
    )


def _rank(h: Hypothesis) -> tuple[bool, int, float, str, str, list[str]]:
    basis = list(Basis).index(h.basis)
    return bool(h.rejected_because), basis, -h.strength, h.id, h.summary, h.supporting


def _origin(standing: Sequence[Hypothesis], calls: Sequence[tuple[str, str]]) -> Hypothesis:
    """The best hypothesis, unless it follows from another that is nearly as good."""
    first = standing[0]
    peers = [h for h in standing if h.basis is first.basis and _near(h, first)]

    def follows(victim: Hypothesis, cause: Hypothesis) -> bool:
        if first.basis is Basis.SYMPTOM:
            return victim.component in _victims(cause, calls)
        return victim.component != cause.component and victim.component in cause.explains

    # Two that each follow from the other are in a cycle of calls, and neither is excused.
    roots = (h for h in peers if not any(follows(h, g) and not follows(g, h) for g in peers))
    return next(roots, first)


def _near(hypothesis: Hypothesis, best: Hypothesis) -> bool:
    return hypothesis.strength >= best.strength - _CLOSE


def _victims(cause: Hypothesis, calls: Sequence[tuple[str, str]]) -> set[str]:
    """What it explains outright, and every caller, however distant, of that or of itself."""
    callers = ((callee, caller) for caller, callee in calls)
    direct = {cause.component, *cause.explains}
    return (direct | reachable(callers, direct)) - {cause.component}


def _rivals(other: Hypothesis, best: Hypothesis, victims: set[str]) -> bool:
    if other.basis is not best.basis:
        return False
    if other.component == best.component:
        return other.cause != _UNWELL and _near(other, best)
    if best.basis is Basis.MECHANISM:
        # Calling a broken service does not give a caller a defect of its own.
        return other.component not in best.explains
    return other.component not in victims and _near(other, best)


def _outranked(loser: Hypothesis, best: Hypothesis, victims: set[str], rival: bool) -> Hypothesis:
    subsumed = loser.component == best.component and not rival
    return _lost(loser, _why_lost(loser, best, victims, rival)).model_copy(
        update={"subsumed": subsumed}
    )


def _why_lost(loser: Hypothesis, best: Hypothesis, victims: set[str], rival: bool) -> str:
    name, cause = place(best.component), cause_words(best.cause)
    if rival:
        return f"It is not ruled out, but the Evidence for {cause} in {name} is stronger."
    if loser.component == best.component:
        return f"The Diagnosis of {cause} accounts for the same trouble more exactly."
    if loser.component in victims:
        return f"{name_of(loser.component)} suffers from the fault in {name}."
    if loser.basis is Basis.SYMPTOM:
        return "It shows that the component is unwell, and not that the fault lies there."
    return f"The Evidence for {cause} in {name} is stronger."


def _lost(hypothesis: Hypothesis, because: str) -> Hypothesis:
    return hypothesis.model_copy(update={"rejected_because": because})


def _conflict(best: Hypothesis, rival: Hypothesis, evidence: Mapping[str, Evidence]) -> Conflict:
    one, other = name_of(best.component), name_of(rival.component)
    causes = [cause_words(h.cause) for h in (best, rival)]
    if one == other:
        query = f"Read the first error that {one} logs after it starts, and its last change."
    elif best.basis is Basis.MECHANISM:
        query = f"Follow one failing request, and see whether it stops at {one} or at {other}."
    else:
        seen = {evidence[id].kind for id in best.supporting + rival.supporting if id in evidence}
        kind = next((kind for kind in _QUESTIONS if kind not in seen), EvidenceKind.TRACE)
        query = _QUESTIONS[kind].format(one, other)
    return Conflict(
        hypotheses=[best.id, rival.id],
        summary=f"The Evidence fits both {causes[0]} in {one} and {causes[1]} in {other}.",
        discriminating_query=query,
    )
