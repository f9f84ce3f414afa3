"""Drafts the Post-Mortem. A Fact restates the Investigation State; an Inference interprets it."""

from collections.abc import Iterator, Sequence

from sentinel_contracts.base import name_of
from sentinel_contracts.evidence import Confidence, EvidenceKind
from sentinel_contracts.postmortem import (
    ActionItem,
    PostMortem,
    PostMortemFact,
    PostMortemInference,
)
from sentinel_contracts.records import Record, RecordKind
from sentinel_contracts.remediation import VerificationState

from .findings import describe_gap
from .state import State

_NOT_IN_TIMELINE = (RecordKind.SNAPSHOT, RecordKind.PHASE, RecordKind.HYPOTHESIS, RecordKind.GAP)
_SLOW_DETECTION_SECONDS = 300


def draft(state: State, records: Sequence[Record]) -> PostMortem:
    frozen = state.record_count if state.frozen_records is None else state.frozen_records
    found = state.diagnosis
    cited = {*found.supporting, *found.contradicting} if found else set()
    told = [
        record
        for record in records
        if record.kind not in _NOT_IN_TIMELINE
        and not (record.kind is RecordKind.UPDATE and record.detail.get("audience") == "internal")
        and (
            record.kind is not RecordKind.OBSERVATION
            or record.subject in cited
            or record.detail.get("kind") == EvidenceKind.PERSON
        )
    ]
    outcome = (
        f"Closed: {state.closed_because}." if state.closed_because else "Recovery was verified."
    )
    finding = state.finding or "No cause was found."
    return PostMortem(
        investigation_id=state.id,
        title=f"Post-Mortem: {state.title}",
        state="in_progress" if state.active else "approved" if state.reviewed_by else "draft",
        reviewed_by=state.reviewed_by,
        summary=finding if state.active else f"{finding} {outcome}",
        facts=list(_facts(state)),
        inferences=list(_inferences(state)),
        detection_gaps=list(_detection_gaps(state)),
        action_items=proposed_items(state) if state.active else state.action_items,
        timeline=[record for record in told if record.seq <= frozen],
        addenda=[record for record in told if record.seq > frozen],
    )


def proposed_items(state: State) -> list[ActionItem]:
    found, wanted = state.diagnosis, []
    if found and found.correction:
        check = f"The change is released, and {name_of(found.component)} keeps its objectives."
        wanted.append((found.correction, state.service_owner, "high", check))
    if found is None and state.rounds:
        check = "The Post-Mortem names a cause, with Evidence."
        wanted.append(("Establish the cause.", state.commander, "high", check))
    if (delay := _detection_delay(state)) > _SLOW_DETECTION_SECONDS:
        summary = f"Detect this sooner: the first alert came {delay / 60:.0f} min after the onset."
        check = "A replay of this Incident alerts within five minutes."
        wanted.append((summary, state.service_owner, "medium", check))
    if sources := sorted({gap.source for gap in state.evidence_gaps}):
        summary = f"Close the Evidence Gaps in {', '.join(sources)}."
        wanted.append((summary, state.commander, "low", "`sentinel doctor` shows them live."))
    if state.security_findings:
        summary = "Have the security findings of this Investigation examined."
        wanted.append((summary, state.commander, "high", "Each finding has a recorded outcome."))
    return [
        ActionItem.model_validate(
            {"id": f"{state.id}-i{number}"}
            | dict(zip(("summary", "owner", "priority", "verification"), item, strict=True))
        )
        for number, item in enumerate(wanted, 1)
    ]


def _facts(state: State) -> Iterator[PostMortemFact]:
    if state.triage and state.triage.impact and state.jobs:
        sources = [state.jobs[0].id]
        yield PostMortemFact(topic="impact", statement=state.triage.impact, sources=sources)
    for alert in state.alerts[:5]:
        statement = f"{alert.name} fired at {alert.started_at:%Y-%m-%d %H:%M:%S} UTC."
        yield PostMortemFact(topic="detection", statement=statement, sources=[alert.episode])
    found = state.diagnosis
    claims = {evidence.id: evidence.claim for evidence in state.evidence}
    for cited in [*found.supporting, *found.contradicting] if found else list(claims)[:8]:
        yield PostMortemFact(topic="evidence", statement=claims[cited], sources=[cited])
    results = {operation.request_id: operation for operation in state.operations}
    for asked in state.approval_requests:
        if asked.action.component:
            statement = f"{asked.summary}: {asked.state_reason or asked.state}"
            if operation := results.get(asked.id):
                statement += f", and {operation.result or operation.state}"
            yield PostMortemFact(topic="mitigation", statement=f"{statement}.", sources=[asked.id])
    for check in state.verifications:
        if check.state is not VerificationState.MEASURING:
            yield PostMortemFact(topic="recovery", statement=check.detail, sources=[check.id])


def _inferences(state: State) -> Iterator[PostMortemInference]:
    found = state.diagnosis
    if found:
        evidence = {item.id: item for item in state.evidence}
        changes = [i for i in found.supporting if evidence[i].kind is EvidenceKind.CHANGE]
        if changes:
            first = min(changes, key=lambda i: evidence[i].start is None)
            yield PostMortemInference(
                topic="trigger",
                statement=f"This change set it off: {evidence[first].claim}",
                evidence=changes,
                confidence=found.confidence,
            )
        yield PostMortemInference(
            topic="root_cause",
            statement=found.summary,
            evidence=found.supporting,
            confidence=found.confidence,
        )
    for other in state.hypotheses[:8]:
        if found and other.id == found.hypothesis_id:
            if spread := [name_of(c) for c in other.explains if c != other.component]:
                yield PostMortemInference(
                    topic="contributing_factor",
                    statement=f"Through dependencies, the fault spread to {', '.join(spread[:8])}.",
                    evidence=found.supporting,
                    confidence=found.confidence,
                )
        elif not other.subsumed:
            lost = other.rejected_because if other in state.ruled_out else None
            yield PostMortemInference(
                topic="ruled_out" if lost else "contributing_factor",
                statement=f"Not {other.cause} in {name_of(other.component)}. {lost}"
                if lost
                else f"{other.summary} This was not ruled out.",
                evidence=[*other.contradicting, *other.supporting],
                confidence=found.confidence if found and lost else Confidence.LOW,
            )


def _detection_gaps(state: State) -> Iterator[str]:
    if (delay := _detection_delay(state)) >= 60:
        yield f"The first alert came {delay / 60:.0f} min after the onset."
    yield from map(describe_gap, state.evidence_gaps)


def _detection_delay(state: State) -> float:
    onset = state.diagnosis.onset if state.diagnosis else None
    if onset is None or not state.alerts:
        return 0
    return (min(alert.started_at for alert in state.alerts) - onset).total_seconds()
