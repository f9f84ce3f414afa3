"""The Confidence Level: computed from the Evidence, never asserted."""

from collections.abc import Mapping, Sequence
from datetime import datetime, timedelta

from sentinel_contracts.base import kind_of, name_of
from sentinel_contracts.causes import Cause
from sentinel_contracts.evidence import (
    Availability,
    Basis,
    Confidence,
    Evidence,
    EvidenceGap,
    EvidenceKind,
    Hypothesis,
)

WORTH_NAMING = 0.2
_CONVINCING = {Basis.MECHANISM: 0.7, Basis.SIGNAL: 0.5}
_CLOCK_SLACK = timedelta(minutes=10)
"""Alerts wait before they fire, and sources disagree about the time."""

_PERFORMANCE = (Cause.CPU_SATURATION, Cause.NETWORK_DELAY, Cause.PACKET_LOSS)
_INSIDE_A_SERVICE = {EvidenceKind.LOG, EvidenceKind.TRACE, EvidenceKind.DATABASE}

_FOOTING = {
    Basis.MECHANISM: "The condition still holds and is enough to cause the failure.",
    Basis.SIGNAL: "The signs place the fault here, but the mechanism was not seen.",
    Basis.SYMPTOM: "Only symptoms were seen.",
}


def assess(
    hypothesis: Hypothesis,
    evidence: Mapping[str, Evidence],
    rivals: Sequence[Hypothesis],
    gaps: Sequence[EvidenceGap],
    since: datetime | None = None,
) -> tuple[Confidence, list[str]]:
    """Every doubt sets a ceiling, and the lowest holds: no doubt is ever outweighed."""
    supporting = [evidence[id] for id in hypothesis.supporting if id in evidence]
    if not supporting or hypothesis.strength < WORTH_NAMING:
        return Confidence.INSUFFICIENT, ["The Evidence is too slight to name a cause."]
    kinds = sorted({e.kind for e in supporting if e.availability is not Availability.STALE})
    proven = hypothesis.basis is Basis.MECHANISM
    footing = {Basis.MECHANISM: Confidence.HIGH, Basis.SIGNAL: Confidence.MEDIUM}
    doubted = Confidence.MEDIUM if proven else Confidence.LOW

    ceilings = [(footing.get(hypothesis.basis, Confidence.LOW), _FOOTING[hypothesis.basis])]
    if len(kinds) > 1:
        ceilings.append((Confidence.HIGH, f"Independent Evidence agrees: {', '.join(kinds)}."))
    elif kinds:
        ceilings.append((doubted, f"Only one kind of Evidence shows it: {kinds[0]}."))
    else:
        ceilings.append((Confidence.LOW, "All of its Evidence is stale."))
    if hypothesis.strength < _CONVINCING.get(hypothesis.basis, 0):
        ceilings.append((doubted, "The Evidence leaves room for another reading."))
    if since and hypothesis.onset and hypothesis.onset > since + _CLOCK_SLACK:
        ceilings.append((doubted, "It began well after the alert did."))
    for id in hypothesis.contradicting:
        if id in evidence:
            ceilings.append((Confidence.LOW, f"Against it: {evidence[id].claim}"))
    for rival in rivals[:3]:
        other = f"{cause_words(rival.cause)} in {place(rival.component)}"
        ceilings.append((doubted, f"It does not rule out {other}."))
    if missing := sorted(_telling_gaps(hypothesis, gaps)):
        reason = f"Evidence that could point elsewhere is missing: {', '.join(missing)}."
        ceilings.append((doubted, reason))
    level = max((level for level, _ in ceilings), key=list(Confidence).index)
    return level, [reason for _, reason in ceilings]


def local_confidence(
    hypotheses: Sequence[Hypothesis], evidence: Mapping[str, Evidence]
) -> Confidence:
    if not hypotheses or hypotheses[0].rejected_because:
        return Confidence.INSUFFICIENT
    return assess(hypotheses[0], evidence, [], [])[0]


def cause_words(cause: str) -> str:
    return " ".join(word.upper() if word in ("cpu", "dns") else word for word in cause.split("_"))


def place(component: str) -> str:
    """A service goes by its name alone."""
    kind, name = kind_of(component), name_of(component)
    return name if kind == "service" else f"the {kind} {name}"


def _telling_gaps(hypothesis: Hypothesis, gaps: Sequence[EvidenceGap]) -> set[EvidenceKind]:
    """The missing kinds in which a rival would have shown. A verified mechanism needs none."""
    if hypothesis.basis is Basis.MECHANISM:
        return set()
    telling = {EvidenceKind.METRIC, EvidenceKind.STATE, EvidenceKind.TOPOLOGY}
    if hypothesis.cause not in _PERFORMANCE:
        telling |= _INSIDE_A_SERVICE
    lost = (gap.kind for gap in gaps if gap.availability is not Availability.PARTIAL)
    return {kind for kind in lost if kind and kind in telling}
