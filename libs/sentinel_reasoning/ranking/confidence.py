"""The Confidence Level: computed from the Evidence, never asserted."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime, timedelta

from sentinel_contracts.evidence import (
    Availability,
    Basis,
    Confidence,
    Evidence,
    EvidenceGap,
    EvidenceKind,
)
from sentinel_contracts.jobs import TriageSummary
from sentinel_contracts.signs import INDIRECT_LINKS, Link, Reader, Trait

from ..wording import called
from .harms import could_do
from .origin import Origin
from .proof import Proof

Ceiling = tuple[Confidence, str]

_CLOCK_SLACK = timedelta(minutes=10)
"""Alerts wait before they fire, and sources disagree about the time."""
_BURST = timedelta(seconds=30)
"""What lasts less is over before any action could help."""
_TOGETHER = timedelta(minutes=1)
_UNBROKEN = 0.75
_CONVINCING = 1.7
_FULL = 0.9
_TELLING = {
    EvidenceKind.LOG: "an error about something else",
    EvidenceKind.TRACE: "a slow or failing callee",
    EvidenceKind.DATABASE: "a slow statement",
    EvidenceKind.METRIC: "a callee in trouble",
    EvidenceKind.SPEC: "a broken object",
}


def is_verified(origin: Origin) -> bool:
    """Its mechanism was recomputed, or its Change is shown to be at fault."""
    lead = origin.standing.signs[:1]
    checked = any(s.basis is Basis.MECHANISM and s.reader is not Reader.COMPLAINT for s in lead)
    return checked or origin.proof is Proof.SHOWN


def assess(
    origin: Origin,
    supporting: Sequence[Evidence],
    rivals: Sequence[Origin],
    second: Sequence[Origin],
    gaps: Sequence[EvidenceGap],
    triage: TriageSummary,
) -> tuple[Confidence, list[str]]:
    """Every doubt sets a ceiling, and the lowest holds: no doubt is ever outweighed."""
    ceilings = [_footing(origin), _agreement(supporting), *_doubts(origin, gaps, triage.since)]
    if _may_be_a_burst(origin, triage.as_of):
        ceilings.append((Confidence.LOW, "Its load has only just risen, and may be a burst."))
    if _may_be_warming_up(origin, triage.as_of):
        ceilings.append((Confidence.LOW, "Its pods have only just started, and may be warming up."))
    if _may_be_another_edit(origin):
        ceilings.append((Confidence.LOW, "Its pods took in another edit at the same time."))
    ceilings += [
        (Confidence.LOW, f"It does not rule out {called(r.component)}.") for r in rivals[:3]
    ]
    ceilings += [
        (Confidence.MEDIUM, f"{called(o.component)} is at fault too, and may share the blame.")
        for o in second[:3]
    ]
    level = max((level for level, _ in ceilings), key=list(Confidence).index)
    return level, [reason for _, reason in ceilings]


def _footing(origin: Origin) -> Ceiling:
    standing = origin.standing
    lead = standing.signs[0] if standing.signs else None
    if origin.blame and origin.proof >= Proof.FOLLOWS and not (lead and lead.weight > 1):
        thrown = origin.blame.victim.says(Trait.THROWN)
        level = Confidence.HIGH if origin.proof is Proof.SHOWN or thrown else Confidence.MEDIUM
        return level, f"The Change is to blame: {origin.blame.because}."
    if lead is None:
        return Confidence.LOW, "The Change only fits in time."
    if is_verified(origin) and 1 < lead.weight < _CONVINCING:
        return Confidence.MEDIUM, "The condition holds, and leaves room for another reading."
    if is_verified(origin):
        return Confidence.HIGH, "The condition still holds and is enough to cause the failure."
    if lead.basis is Basis.MECHANISM:
        passed_on = standing.says(Trait.RELAYED) or bool(lead.points_to)
        if Trait.PLATFORM in lead.traits and lead.reader is Reader.COMPLAINT:
            return Confidence.LOW, "The platform reports it, and the fault may lie there."
        if passed_on:
            return Confidence.LOW, "It names something else, in which no fault was seen."
        return Confidence.MEDIUM, "It states the fault in its own words."
    if (
        Trait.SATURATED in lead.traits
        and lead.weight >= _FULL
        and standing.has(Trait.SLOW, Trait.FAILING)
    ):
        return Confidence.MEDIUM, "It is at a limit, and has suffered since."
    if (
        lead.reader is Reader.CHECK
        and not lead.text
        and lead.basis is Basis.SIGNAL
        and lead.weight > 0.7
        and len(lead.evidence) > 1
    ):
        return Confidence.MEDIUM, "The signs place the fault here, but the mechanism was not seen."
    if (
        standing.has(Trait.CRASH)
        and standing.complaint
        and not (standing.says(Trait.RELAYED) or standing.named)
    ):
        return Confidence.MEDIUM, "It says why it stops."
    if standing.hearsay:
        several = lead.facts.get("callers") != "1" and origin.component.startswith("external/")
        return Confidence.MEDIUM if several else Confidence.LOW, "Only its callers' words show it."
    return Confidence.LOW, "The Evidence places the trouble here, and does not show how it works."


def _may_be_a_burst(origin: Origin, now: datetime) -> bool:
    standing = origin.standing
    rose = [s.start for s in (*standing.signs, *standing.asides) if Trait.LOAD in s.traits]
    young = bool(rose) and all(at and now - at < _BURST for at in rose)
    return young and standing.has(Trait.SATURATED) and origin.proof < Proof.FOLLOWS


def _may_be_warming_up(origin: Origin, now: datetime) -> bool:
    """Any release starts pods with cold caches. That makes them slow, and nothing worse."""
    blame, standing = origin.blame, origin.standing
    if not (blame and blame.change.start and Trait.RELEASE in blame.change.traits):
        return False
    only_slow = standing.has(Trait.SLOW) and not standing.has(Trait.FAILING, Trait.CRASH)
    young = now - blame.change.start < _BURST
    return young and only_slow and not standing.complaint and blame.proof is Proof.FOLLOWS


def _may_be_another_edit(origin: Origin) -> bool:
    """Settings take effect when pods next start, so edits made together are met together."""
    blame = origin.blame
    if not blame or blame.proof is not Proof.FOLLOWS or blame.echoed:
        return False
    change, at = blame.change, blame.change.start
    return "read_in" in change.facts and any(
        at and other.start and abs(other.start - at) < _TOGETHER and could_do(other, blame.victim)
        for other in origin.standing.changes
        if other is not change and "read_in" in other.facts and "restores" not in other.facts
    )


def _agreement(supporting: Sequence[Evidence]) -> Ceiling:
    kinds = sorted({e.kind for e in supporting if e.availability is not Availability.STALE})
    if len(kinds) > 1:
        return Confidence.HIGH, f"Independent Evidence agrees: {', '.join(kinds)}."
    if kinds:
        return Confidence.MEDIUM, f"Only one kind of Evidence shows it: {kinds[0]}."
    return Confidence.LOW, "All of its Evidence is stale."


def _doubts(origin: Origin, gaps: Sequence[EvidenceGap], since: datetime) -> Iterator[Ceiling]:
    links = {link for link, _ in origin.hops}
    links -= {Link.CALLED_BY, Link.HOSTS} if origin.proof >= Proof.FOLLOWS else set()
    if Link.ASSUMED in links:
        yield Confidence.LOW, "No known link joins it to the alert; it only began at the same time."
    elif origin.reach < _UNBROKEN or links.intersection(INDIRECT_LINKS):
        sure = is_verified(origin) and origin.reach >= _UNBROKEN / 1.5
        yield (
            Confidence.MEDIUM if sure else Confidence.LOW,
            "A step from it to the alert is assumed.",
        )
    if origin.standing.onset and origin.standing.onset > since + _CLOCK_SLACK:
        yield (
            Confidence.MEDIUM if is_verified(origin) else Confidence.LOW,
            "It began well after the alert did.",
        )
    harmed = origin.blame.victim.signs if origin.blame and origin.proof is Proof.SHOWN else []
    recomputed = any(sign.weight > 1 for sign in (*origin.standing.signs, *harmed))
    if recomputed or (is_verified(origin) and not origin.blame):
        return
    if any(gap.kind is None and gap.component == origin.component for gap in gaps):
        yield Confidence.LOW, "Its Service Investigator did not report, and could have cleared it."
    said = origin.blame and origin.blame.victim.says(Trait.THROWN)
    failed = {
        gap.kind for gap in gaps if not gap.absent and gap.availability is not Availability.PARTIAL
    }
    for kind, hidden in _TELLING.items():
        if (
            kind in failed
            and not said
            and not origin.standing.has(Trait.CRASH, Trait.PLATFORM, Trait.NEW_REVISION)
        ):
            yield (
                Confidence.LOW,
                f"The source of {kind} Evidence did not answer, and could show {hidden}.",
            )


def cited(origin: Origin, evidence: Mapping[str, Evidence], most: int = 12) -> list[Evidence]:
    """Most telling first."""
    signs = list(origin.standing.signs)
    if origin.blame and origin.proof >= Proof.FITS:
        signs[1:1] = [origin.blame.change]
        signs += origin.blame.victim.signs[:3]
    signs += [
        sign for sign in origin.standing.asides if {Trait.CLIMB, Trait.LOAD} & set(sign.traits)
    ]
    ids = dict.fromkeys(id for sign in signs for id in sign.evidence if id in evidence)
    return [evidence[id] for id in ids][:most]
