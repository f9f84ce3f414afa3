"""Evidence Reconciliation: from every report to one Diagnosis, or Insufficient Confidence."""

from collections.abc import Iterable, Sequence

from sentinel_contracts.evidence import (
    Basis,
    Diagnosis,
    EvidenceGap,
    Hypothesis,
    Reconciliation,
)
from sentinel_contracts.jobs import Report, TriageSummary

from .confidence import assess


def ranked(hypotheses: Iterable[Hypothesis]) -> list[Hypothesis]:
    """Best first, with one hypothesis for each component and cause."""
    best: dict[str, Hypothesis] = {}
    for hypothesis in sorted(
        hypotheses,
        key=lambda h: (bool(h.rejected_because), list(Basis).index(h.basis), -h.strength, h.id),
    ):
        best.setdefault(hypothesis.id, hypothesis)
    return list(best.values())


def reconcile(
    summary: TriageSummary, reports: Sequence[Report], gaps: Sequence[EvidenceGap]
) -> Reconciliation:
    """`reports` includes Triage's own. Their order does not matter."""
    evidence = {e.id: e for report in reports for e in report.findings.evidence}
    hypotheses = ranked(h for report in reports for h in report.findings.hypotheses)
    standing = [h for h in hypotheses if not h.rejected_because]
    named = [h.component for h in standing] + [s.component for s in summary.suspects]
    candidates = list(dict.fromkeys(named))
    if not standing:
        reason = "No Evidence points to a cause."
        return Reconciliation(
            diagnosis=None, reason=reason, hypotheses=hypotheses, candidates=candidates
        )
    best = standing[0]
    confidence, reasons = assess(best, evidence, [], gaps)
    diagnosis = Diagnosis(
        hypothesis_id=best.id,
        confidence=confidence,
        confidence_reasons=reasons,
        **best.model_dump(include=set(Diagnosis.model_fields)),
    )
    return Reconciliation(
        diagnosis=diagnosis, reason=best.summary, hypotheses=hypotheses, candidates=candidates
    )
