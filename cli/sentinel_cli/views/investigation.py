"""An Investigation, with what a tired reader needs first at the top."""

import json
from collections.abc import Iterable, Iterator
from datetime import datetime

from rich.console import Group, RenderableType
from rich.padding import Padding
from rich.panel import Panel
from rich.table import Table
from rich.text import Text

from sentinel_contracts.alerts import notes_of
from sentinel_contracts.base import name_of
from sentinel_contracts.changes import Difference
from sentinel_contracts.command import HandoffSnapshot
from sentinel_contracts.evidence import Diagnosis, Evidence
from sentinel_contracts.investigation import Activity, Investigation, InvestigationSummary
from sentinel_contracts.remediation import ApprovalRequest, RequestState

from ..terminal import text

_COLOURS = {"high": "green", "medium": "yellow", "low": "red"}
_LISTED, _DIFFERENCES = 4, 6


def overview(found: Iterable[InvestigationSummary], now: datetime) -> Iterator[RenderableType]:
    for one in found:
        age = span((now - one.opened_at).total_seconds())
        waits = one.activity in (Activity.AWAITING_APPROVAL, Activity.NEEDS_PERSON)
        doing = _doing(one)
        lines = [one.title, f"{one.severity} {one.kind} in {one.environment}, opened {age} ago"]
        if cause := one.diagnosis:
            lines.append(
                f"{cause.cause} in {name_of(cause.component)} ({cause.confidence} confidence)"
            )
        yield Text.assemble(text(one.id, "bold"), "  ", text(doing, "bold yellow" if waits else ""))
        yield Padding(text("\n".join(lines)), (0, 0, 1, 2), expand=False)


def _doing(one: InvestigationSummary) -> str:
    return one.activity.replace("_", " ") if one.active or one.closed_because else one.status


def whole(found: Investigation, now: datetime) -> Group:
    closed = f", closed: {found.closed_because}" if found.closed_because else ""
    doing = _doing(found) if found.active else found.status
    stands = ", ".join(dict.fromkeys([found.status, doing]))
    about = f"{found.id}: {found.severity} {found.kind} in {found.environment}, {stands}{closed}"
    parts: list[RenderableType] = [text(found.title, "bold"), text(about, "dim")]
    if found.finding:
        parts.append(diagnosis(found, ids=True))
    parts += [approval(request, now) for request in found.pending]
    summaries = {request.id: request.summary for request in found.approval_requests}
    rows = [
        *_listed("Alerting", [", ".join(found.affected)] if len(found.affected) > 1 else []),
        *_listed("Repeats", [str(found.repeats)] if found.repeats else []),
        *_listed("Roles", (f"{a.person}: {a.role}" for a in found.assignments if not a.end), 10),
        *_listed("Handoff", [f"offered to {found.handoff.to}"] if found.handoff else []),
        *_listed(
            "Operations",
            (
                f"{op.result or op.state}: {summaries[op.request_id]}. {op.detail} [{op.id}]"
                for op in found.operations
            ),
            20,
        ),
        *_listed("Recovery", (check.detail for check in found.verifications[-1:] if check.detail)),
        *_listed("Items", (f"{i.state}: {i.summary} [{i.id}]" for i in found.action_items), 20),
    ]
    return Group(*parts, _grid(rows))


def particulars(found: Diagnosis) -> list[tuple[str, Text]]:
    steps = [f"{name_of(hop.component)} {hop.link}".strip() for hop in reversed(found.path)]
    beyond_the_correction = (found.advice or "").replace(found.correction or "", "").strip()
    return [
        *_differences("Diff", found.diff[:_DIFFERENCES]),
        *_rest(len(found.diff) - _DIFFERENCES),
        *_listed("Path", [" ".join(steps)] if len(steps) > 1 else []),
        *_listed("Advice", [beyond_the_correction]),
        *_listed("Also wrong", found.also_wrong, 3),
    ]


def diagnosis(found: Investigation, *, ids: bool = False) -> Panel:
    concluded, evidence = found.diagnosis, {item.id: item for item in found.evidence}
    tools = {result.id: result.tool for result in found.results}

    def cited(item: Evidence) -> str:
        sources = sorted({tools[c] for c in item.citations if c in tools})
        return f"{item.claim} [{', '.join(sources) or item.kind}]"

    def named(summary: str, hypothesis: str) -> str:
        return f"{summary} [{hypothesis}]" if ids else summary

    rows: list[tuple[str, Text]] = []
    if concluded:
        rows.append(("Cause", text(named(concluded.summary, concluded.hypothesis_id), "bold")))
        rows += particulars(concluded)
        rows += _listed("Confidence", [" ".join(concluded.confidence_reasons)])
        rows += _listed("Evidence", (cited(evidence[i]) for i in concluded.supporting), 6)
        rows += _listed("Against", (cited(evidence[i]) for i in concluded.contradicting))
    else:
        rows.append(("Outcome", text(found.finding, "bold")))
        rows += _listed("Seen", map(cited, found.evidence))
    rows += [(label, text(note)) for label, note in notes_of(found.alerts)]
    rows += _listed("Impact", [found.triage.impact] if found.triage and found.triage.impact else [])
    others = [h for h in found.hypotheses if not concluded or h.id != concluded.hypothesis_id]
    rows += _listed(
        "Still open", (named(h.summary, h.id) for h in others if not h.rejected_because)
    )
    lost = (
        f"Not {h.cause.replace('_', ' ')} in {name_of(h.component)}. {h.rejected_because}"
        for h in found.ruled_out
    )
    rows += _listed("Ruled out", lost, 3)
    rows += _listed(
        "Conflict", (f"{c.summary} To tell: {c.discriminating_query}" for c in found.conflicts)
    )
    gaps = dict.fromkeys(
        f"{gap.source}: {gap.reason.removeprefix(gap.source).strip()}"
        for gap in found.evidence_gaps
    )
    rows += _listed("Evidence Gaps", gaps, 6)
    if work := found.model:
        rows += _listed("Model", [f"{work.summary} {work.name}: {work.usage}"])
    rows += _listed("Security", (finding.summary for finding in found.security_findings))
    rows += _listed(
        "Seen before", (f"{p.summary} [{p.investigation_id}]" for p in found.precedents)
    )
    asked = any(request.action.component for request in found.approval_requests)
    for purpose, label in (
        ("mitigation", "Proposed" if asked else "Not requested"),
        ("long_term_correction", "Fix for good"),
    ):
        rows += _listed(label, (r.summary for r in found.recommendations if r.purpose == purpose))
    title, colour = "Insufficient Confidence", "red"
    if concluded:
        title = f"{concluded.cause} in {concluded.component}, {concluded.confidence} confidence"
        colour = _COLOURS.get(concluded.confidence, colour)
    return Panel(_grid(rows), title=text(title, "bold"), title_align="left", border_style=colour)


def _steps(request: ApprovalRequest) -> Iterator[tuple[str, Text]]:
    for number, step in enumerate(request.steps, 1):
        if len(request.steps) > 1:
            yield f"Step {number}", text(step.summary, "bold")
        yield from _differences("Dry run" if step.dry_run else "Changes", step.diff)


def _differences(label: str, diff: Iterable[Difference]) -> Iterator[tuple[str, Text]]:
    for place, one in enumerate(diff):
        first, *marked = one.lines()
        yield label * (not place), text(first)
        yield from (("", text(line, "green" if line[0] == "+" else "red")) for line in marked)


def approval(request: ApprovalRequest, now: datetime) -> Panel:
    action = request.action
    left = f"in {span((request.expires_at - now).total_seconds())}"
    parameters = " ".join(
        f"{name}={json.dumps(value, ensure_ascii=False)}"
        for name, value in action.parameters.items()
        if value is not None
    )
    given = [d.approver for d in request.decisions if d.approved]
    rows = [
        ("Action", text(request.summary, "bold")),
        ("Where", text(" in ".join(filter(None, (action.component, action.where))))),
        *([("Proposed by", text(request.proposed_by))] if request.proposed_by else []),
        *_steps(request),
        *([("Depends on it", text(", ".join(request.dependants)))] if request.dependants else []),
        ("Exactly", text(f"{action.tool} {parameters}")),
        ("Risk", text(f"{action.risk}. {request.rollback_plan}")),
        *(("Warning", text(warning, "bold yellow")) for warning in request.warnings),
    ]
    if request.approvals_needed > 1:
        rows.append(
            ("Approvals", text(f"{len(given)} of {request.approvals_needed} {', '.join(given)}"))
        )
    if request.state is RequestState.PENDING:
        rows.append(("Expires", text(f"{left}, at {request.expires_at:%H:%M:%S} UTC")))
    else:
        rows.append(("State", text(f"{request.state}: {request.state_reason}")))
    title = text(f"Approval Request {request.id}", "bold")
    return Panel(_grid(rows), title=title, title_align="left", border_style="cyan")


def handoff(snapshot: HandoffSnapshot) -> Panel:
    now = snapshot.situation
    sections = {
        "Status": [now.status],
        "Impact": [now.impact],
        "Roles": [f"{held.person}: {held.role}" for held in now.roles],
        "Facts": now.confirmed_facts.values(),
        "Against": now.contradictions.values(),
        "Hypotheses": now.active_hypotheses.values(),
        "Ruled out": now.rejected_hypotheses.values(),
        "Operations": now.operations.values(),
        "Pending": now.pending_approvals.values(),
        "Evidence Gaps": now.evidence_gaps,
        "Questions": now.open_questions,
        "Next": [now.next_action],
    }
    rows = (row for label, lines in sections.items() for row in _listed(label, lines, 50))
    return Panel(_grid(rows), title=text(f"Handoff snapshot {snapshot.id}"), title_align="left")


def span(seconds: float) -> str:
    for unit, size in (("d", 86_400), ("h", 3600), ("min", 60)):
        if seconds >= 2 * size:
            return f"{seconds / size:.0f} {unit}"
    return f"{max(seconds, 0):.0f} s"


def _listed(label: str, lines: Iterable[str], most: int = _LISTED) -> Iterator[tuple[str, Text]]:
    every = [line for line in lines if line]
    for place, line in enumerate(every[:most]):
        yield "" if place else label, text(f"- {line}" if len(every) > 1 else line)
    yield from _rest(len(every) - most)


def _rest(count: int) -> Iterator[tuple[str, Text]]:
    if count > 0:
        yield "", text(f"and {count} more", "dim")


def _grid(rows: Iterable[tuple[str, Text]]) -> Table:
    grid = Table.grid(padding=(0, 2))
    grid.add_column(style="dim", no_wrap=True)
    grid.add_column(overflow="fold")
    for row in rows:
        grid.add_row(*row)
    return grid
