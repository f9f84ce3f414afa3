"""Drafts the Post-Mortem. A Fact restates the Investigation State; an Inference interprets it."""

import re
from collections.abc import Iterator, Sequence
from datetime import datetime

from sentinel_contracts.digest import digest
from sentinel_contracts.evidence import Confidence, Diagnosis, EvidenceKind
from sentinel_contracts.postmortem import (
    ActionItem,
    Overview,
    PostMortem,
    PostMortemFact,
    PostMortemInference,
)
from sentinel_contracts.records import Record, RecordKind
from sentinel_contracts.remediation import VerificationState

from . import action_items, impact, story, words
from .inputs import RefusedError
from .state import State

LINES = {
    "impact": "Impact",
    "duration": "Duration",
    "cause": "Cause",
    "fix": "Fix",
    "still_open": "Still open",
}

_NOT_IN_TIMELINE = (RecordKind.SNAPSHOT, RecordKind.PHASE, RecordKind.HYPOTHESIS, RecordKind.GAP)


def draft(state: State, records: Sequence[Record], revision: int | None = None) -> PostMortem:
    """The present revision, or an earlier one, with the records that go with it."""
    document = present(state)
    wanted = revision or document.revision
    # What was approved is read from its record, which the audit chain covers.
    if wanted != document.revision or (document.reviewed_by and state.revisions):
        kept = (r.detail["document"] for r in reversed(records) if "document" in r.detail)
        found = next(
            (p for p in map(PostMortem.model_validate, kept) if p.revision == wanted), None
        )
        if found is None:
            raise RefusedError("not_found", f"The Post-Mortem has no revision {wanted}.")
        document = found
    frozen = state.record_count if state.frozen_records is None else state.frozen_records
    cited = {source for fact in document.facts for source in fact.sources}
    told = [
        record
        for record in records
        if record.kind not in _NOT_IN_TIMELINE
        and "document" not in record.detail
        and not (record.kind is RecordKind.UPDATE and record.detail.get("audience") == "internal")
        and (
            record.kind is not RecordKind.OBSERVATION
            or record.subject in cited
            or record.detail.get("kind") == EvidenceKind.PERSON
        )
    ]
    return document.model_copy(
        update={
            "revisions": state.revisions,
            "timeline": [record for record in told if record.seq <= frozen],
            "addenda": [record for record in told if record.seq > frozen],
        }
    )


def present(state: State) -> PostMortem:
    """What was approved, until someone revises it. A draft follows the state."""
    return state.approved_postmortem or compose(state)


def compose(state: State) -> PostMortem:
    edits, corrected = state.postmortem_edits, state.cause_corrected_by
    items = action_items.proposed(state) if state.active else state.action_items
    drafted = Overview(
        impact=_impact(state),
        duration=_duration(state),
        cause=_cause(state),
        fix=_fix(state),
        still_open=_still_open(state, items),
    )
    overview = drafted.model_copy(update={k: v for k, v in edits.items() if k in LINES})
    document = PostMortem(
        investigation_id=state.id,
        environment=state.environment,
        title=edits.get("title") or _title(state),
        state="in_progress" if state.active else "draft",
        revision=state.revisions[-1].revision if state.revisions else 1,
        edited_by=list(dict.fromkeys(r.by for r in state.revisions if r.state == "draft")),
        summary="\n".join(f"{name}: {getattr(overview, key)}" for key, name in LINES.items()),
        overview=overview,
        lessons=edits.get("lessons", ""),
        corrected_by=corrected,
        story=story.moments(state),
        plots=impact.plots(state),
        diff=state.diagnosis.diff if state.diagnosis and not corrected else [],
        facts=list(_facts(state)),
        inferences=list(_inferences(state)),
        detection_gaps=list(_detection_gaps(state)),
        action_items=items,
        timeline=[],
        addenda=[],
    )
    document = document.model_copy(update={"digest": digest(document)})
    if state.reviewed_by is None:
        return document
    # Release 0.1.0 stored who approved a Post-Mortem, and not its text.
    approval = {"reviewed_by": state.reviewed_by, "confirmed": state.conclusion is not None}
    return document.model_copy(update={"state": "approved", **approval})


def _title(state: State) -> str:
    found, harms, lasted = state.diagnosis, impact.harms(state), impact.lasted(state)
    what, subject = state.title.rstrip("."), state.alerted
    if state.service and state.service not in what:
        what = f"{what} ({state.service})"
    if harms:
        subject = harms[0].series.component
        how = ("failing" if harm.series.metric == "error_ratio" else "slow" for harm in harms)
        what = f"{words.named(subject)} {'is' if state.active else 'was'} {words.listed(how)}"
        what += f" for {words.span(lasted)}" if lasted else ""
    if story.doubt(state):
        return f"{what}, and the first fix did not help"
    if found is None or state.cause_corrected_by:
        return what
    where = "" if found.component == subject else f" in {words.named(found.component)}"
    return f"{what}: {words.spaced(found.cause)}{where}"


def _impact(state: State) -> str:
    harms = impact.harms(state)
    if not harms:
        unmeasured = "The samples that were read give no count of failed requests."
        return f"{words.sentence(state.impact)} {unmeasured}"
    first = harms[0].series
    told = [f"On {words.named(first.component)}, {', and '.join(map(str, harms))}."]
    if first.metric == "error_ratio":
        if failed := impact.failed_requests(state, first):
            roughly = "About" if impact.recovered(state) else "While it was measured, about"
            told.append(f"{roughly} {words.counted(failed[0], 'request')} failed.")
        else:
            told.append("The request rate was not read, so failed requests were not counted.")
    if others := [words.named(c) for c in impact.affected(state) if c != first.component]:
        told.append(f"It also affected {words.listed(others)}.")
    return " ".join(told)


def _duration(state: State) -> str:
    start, end = impact.began(state), impact.recovered(state)
    if end:
        lasted = words.span((end - start).total_seconds())
        return f"{lasted}, from {_time(start, end)} to {_time(end)} UTC on {_day(end)}."
    since = f"It began at {_time(start)} UTC on {_day(start)}"
    return f"{since}, and {'has not ended' if state.active else 'no recovery was measured'}."


def _cause(state: State) -> str:
    found = state.diagnosis
    if found is None:
        why = (state.finding or "").removeprefix("Insufficient Confidence.").strip()
        return f"Not established. {why}".strip()
    told = _account(state, found)
    if doubt := story.doubt(state):
        return f"Not confirmed. {doubt} The suspicion was this: {told}"
    sure = found.confidence is Confidence.HIGH
    return told if sure else f"{told} Confidence in this is {found.confidence}."


def _account(state: State, found: Diagnosis) -> str:
    """How it spread beyond the path to the alert is left to the lines on impact."""
    on_path = {found.component, *(hop.component for hop in found.path)}
    others = tuple(f"{words.named(c)} " for c in impact.affected(state) if c not in on_path)
    first, *rest = re.split(r"(?<=\.) ", words.timeless(found.summary))
    told = " ".join([first, *(one for one in rest if not one.startswith(others))])
    for evidence in state.evidence:
        if evidence.kind is EvidenceKind.LOG:
            told = told.replace(words.sentence(evidence.claim), _quoted(evidence.claim))
    return told


def _quoted(claim: str) -> str:
    """A program's own words are not to be read as ours."""
    return words.sentence(re.sub(r"^(\S+) logs: (.+?)\.?$", r"\1 logged “\2”", claim))


def _fix(state: State) -> str:
    made, cure = story.attempts(state), story.cure(state)
    if cure:
        vain = words.listed(f"“{one.what or 'a fix by hand'}”" for one in made if one.in_vain)
        return f"{cure.told} Before that, {vain} did not help." if vain else cure.told
    if impact.recovered(state):
        return " ".join(["It recovered, and no action on record explains why.", *_tried(made)])
    if not made:
        return "Nothing was changed through SENTINEL, and no fix by hand was reported."
    return " ".join(["None is known to have worked.", *_tried(made)])


def _tried(made: Sequence[story.Attempt]) -> Iterator[str]:
    for one in made:
        if one.request and story.is_undo(one.request):
            yield "It was then undone."
        else:
            yield f"“{one.what}” did not help." if one.request and one.in_vain else one.judged


def _still_open(state: State, items: Sequence[ActionItem]) -> str:
    left = [item for item in items if item.state != "closed"]
    told, last = [], state.verifications[-1] if state.verifications else None
    if not impact.recovered(state):
        if last and last.state is VerificationState.NOT_RECOVERED:
            name = words.named(last.recovery.component)
            told.append(f"{name} had not recovered when it was last measured.")
        elif not state.active:
            told.append("Recovery was not verified.")
    if paused := words.listed(str(pause.step.identity) for pause in state.pauses):
        told.append(f"The GitOps sync of {paused} is still paused.")
    if left:
        first = min(left, key=lambda item: item.priority != "high")
        more = f" There are {words.counted(len(left), 'action item')} in all." if left[1:] else ""
        told.append(words.sentence(first.summary) + more)
    return " ".join(told) or "Nothing."


def _facts(state: State) -> Iterator[PostMortemFact]:
    if state.triage and state.triage.impact and state.jobs:
        sources, statement = [state.jobs[0].id], state.triage.impact
        errors = [h.series for h in impact.harms(state) if h.series.metric == "error_ratio"]
        if errors and (failed := impact.failed_requests(state, errors[0])):
            statement = (
                "The count of failed requests is an estimate: the measured share that failed, "
                f"of an average {words.quantity('', failed[1])} requests a second."
            )
        yield PostMortemFact(topic="impact", statement=statement, sources=sources)
    for alert in state.alerts[:5]:
        where, at = f" on {alert.service}" * bool(alert.service), alert.started_at
        statement = f"{alert.name} fired{where} at {_time(at, impact.began(state))} UTC."
        yield PostMortemFact(topic="detection", statement=statement, sources=[alert.episode])
    found = state.diagnosis
    claims = {evidence.id: evidence.claim for evidence in state.evidence}
    for cited in [*found.supporting, *found.contradicting] if found else list(claims)[:8]:
        yield PostMortemFact(topic="evidence", statement=_quoted(claims[cited]), sources=[cited])
    for attempt in story.attempts(state):
        yield PostMortemFact(topic="mitigation", statement=attempt.judged, sources=[attempt.source])
    for check in state.verifications:
        wanted, name = check.recovery, words.named(check.recovery.component)
        if check.state is VerificationState.RECOVERED:
            kept = words.listed(words.metric_name(one.metric) for one in wanted.indicators)
            runs = wanted.component.startswith("service/")
            plain = "kept every replica ready" if runs else "showed no trouble"
            how = f"kept its {kept} within bounds" if kept else plain
            statement = f"{name} then {how} for {words.span(wanted.period_seconds)}."
            yield PostMortemFact(topic="recovery", statement=statement, sources=[check.id])


def _inferences(state: State) -> Iterator[PostMortemInference]:
    found = state.diagnosis
    if found and state.cause_corrected_by:
        was = words.timeless(found.summary)
        yield PostMortemInference(
            topic="ruled_out",
            statement=f"{state.cause_corrected_by} corrected this Diagnosis: {was}",
            evidence=found.supporting,
            confidence=Confidence.LOW,
        )
    elif found:
        yield from _from_the_diagnosis(state)
    for other in state.hypotheses[:8]:
        victim = found and other.component != found.component and other.component in state.reached
        if other.subsumed or victim or (found and other.id == found.hypothesis_id):
            continue
        lost = other.rejected_because if other in state.ruled_out else None
        suspect = f"“{words.spaced(other.cause)}” in {words.named(other.component)}"
        yield PostMortemInference(
            topic="ruled_out" if lost else "contributing_factor",
            statement=f"The cause was not {suspect}. {lost}"
            if lost
            else f"{words.timeless(other.summary)} This was not ruled out.",
            evidence=[*other.contradicting, *other.supporting],
            confidence=found.confidence if found and lost else Confidence.LOW,
        )


def _from_the_diagnosis(state: State) -> Iterator[PostMortemInference]:
    found = state.diagnosis
    assert found is not None
    confidence = Confidence.LOW if story.doubt(state) else found.confidence
    changes = [
        e for e in state.evidence if e.id in found.supporting and e.kind is EvidenceKind.CHANGE
    ]
    if changes:
        first = min(changes, key=lambda evidence: evidence.start is None)
        hedge = "may have " * (confidence is Confidence.LOW)
        yield PostMortemInference(
            topic="trigger",
            statement=f"This change {hedge}set it off: {first.claim}",
            evidence=[evidence.id for evidence in changes],
            confidence=confidence,
        )
    yield PostMortemInference(
        topic="root_cause",
        statement=_account(state, found),
        evidence=found.supporting,
        confidence=confidence,
    )
    reached = [c for h in state.hypotheses if h.id == found.hypothesis_id for c in h.explains]
    if spread := words.listed(words.named(c) for c in reached if c != found.component):
        yield PostMortemInference(
            topic="contributing_factor",
            statement=f"Through dependencies, the fault spread to {spread}.",
            evidence=found.supporting,
            confidence=confidence,
        )


def _detection_gaps(state: State) -> Iterator[str]:
    if (delay := (impact.first_alert(state) - impact.began(state)).total_seconds()) >= 60:
        yield f"The first alert came {words.span(delay)} after the trouble began."
    by_reason = {gap.reason: gap for gap in reversed(impact.felt_gaps(state))}
    yield from (words.sentence(words.shortfall(gap)) for gap in by_reason.values())


def _day(time: datetime) -> str:
    return f"{time.day} {time:%B %Y}"


def _time(time: datetime, beside: datetime | None = None) -> str:
    other_day = beside and beside.date() != time.date()
    return f"{time:%H:%M}" + (f" on {_day(time)}" if other_day else "")
