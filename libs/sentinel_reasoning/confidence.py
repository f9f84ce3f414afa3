"""The Confidence Level: computed from the Evidence, never asserted."""

from collections.abc import Mapping, Sequence

from sentinel_contracts.evidence import Basis, Confidence, Evidence, EvidenceGap, Hypothesis


def assess(
    hypothesis: Hypothesis,
    evidence: Mapping[str, Evidence],
    rivals: Sequence[Hypothesis],
    gaps: Sequence[EvidenceGap],
) -> tuple[Confidence, list[str]]:
    kinds = sorted({evidence[id].kind for id in hypothesis.supporting})
    reasons = [f"Independent kinds of Evidence: {', '.join(kinds)}."]
    if hypothesis.basis is Basis.SYMPTOM:
        return Confidence.LOW, [*reasons, "Only symptoms were seen."]
    if rivals or hypothesis.contradicting:
        return Confidence.LOW, [*reasons, "Other findings conflict with it."]
    if hypothesis.basis is Basis.MECHANISM and len(kinds) >= 2:
        return Confidence.HIGH, [*reasons, "The condition still holds and explains the symptom."]
    missing = sorted({gap.kind for gap in gaps if gap.kind})
    if missing:
        return Confidence.LOW, [*reasons, f"Evidence is missing: {', '.join(missing)}."]
    return Confidence.MEDIUM, reasons


def local_confidence(
    hypotheses: Sequence[Hypothesis], evidence: Mapping[str, Evidence]
) -> Confidence:
    if not hypotheses or hypotheses[0].rejected_because:
        return Confidence.INSUFFICIENT
    return assess(hypotheses[0], evidence, [], [])[0]
