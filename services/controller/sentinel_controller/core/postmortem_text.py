"""The Post-Mortem as Markdown, in which source text stays text."""

import re
from collections.abc import Callable, Iterable, Iterator
from datetime import UTC, datetime
from itertools import groupby

from sentinel_contracts.changes import Difference
from sentinel_contracts.evidence import Series
from sentinel_contracts.postmortem import ActionItem, PostMortem
from sentinel_contracts.records import Record, RecordKind
from sentinel_contracts.tools.contract import Actor

from . import words
from .postmortem import LINES

# An underscore inside a word is no emphasis, and names read better without the backslash.
_MARKUP = re.compile(r"[\\`*\[\]<>|&~#]|(?<!\w)_+|_+(?!\w)|@(?=\w)|:(?=//)")
_BLOCK_START = re.compile(r"^(\d*)([-+=.)])")
_BARS, _BAR_COUNT = "▁▂▃▄▅▆▇█", 40
_ADDED_LATER = (
    RecordKind.OBSERVATION,
    RecordKind.INTERPRETATION,
    RecordKind.REVIEW,
    RecordKind.RECEIPT,
)


def markdown(document: PostMortem, plot: Callable[[Series], str] | None = None) -> str:
    """`plot` draws a series as a block of its own, in place of a line of bars."""
    overview = document.overview
    summary = [
        f"**{name}.** {_text(getattr(overview, key))}" for key, name in LINES.items() if overview
    ]
    facts = (
        f"**{_topic(topic)}**\n\n{_bullets(_text(fact.statement) for fact in some)}"
        for topic, some in groupby(document.facts, lambda fact: fact.topic)
    )
    inferences = (
        f"**{_topic(one.topic)}** ({one.confidence} confidence, from "
        f"{words.counted(len(set(one.evidence)), 'piece')} of Evidence). {_text(one.statement)}"
        for one in document.inferences
    )
    story = _dated((moment.at, moment.text) for moment in document.story)
    later = [record for record in document.addenda if record.kind in _ADDED_LATER]
    unapproved = "These were recorded after the incident, and are no part of any approval."
    parts = [
        f"# {_text(document.title)}",
        _byline(document),
        _section("Summary", _bullets(summary)),
        _section("Reviewer's note", _text(document.review_note)),
        _section("What we learned", *map(_text, document.lessons.splitlines())),
        _section("Timeline (UTC)", *map(plot or _bars, document.plots), _bullets(story)),
        _section("Action items", _bullets(map(_item, document.action_items)) or "None."),
        _section("Facts", *facts),
        _section("What changed", *map(_difference, document.diff)),
        _section("Inferences", _bullets(inferences)),
        _section("Detection gaps", _bullets(map(_text, document.detection_gaps))),
        _section("Addenda", unapproved, _bullets(_dated(map(_added, later)))) if later else "",
    ]
    return "\n\n".join(filter(None, parts)) + "\n"


def caption(series: Series) -> str:
    return f"{words.metric_name(series.metric)} of {words.named(series.component)}"


def _byline(document: PostMortem) -> str:
    standing = {"in_progress": "in progress", "draft": "a draft"}.get(document.state)
    day = f" on {document.reviewed_at:%Y-%m-%d}" if document.reviewed_at else ""
    told = [
        f"Post-Mortem of an incident in {document.environment}.",
        f"Revision {document.revision}, {standing or f'approved by {document.reviewed_by}{day}'}.",
        f"Edited by {words.listed(document.edited_by)}." if document.edited_by else "",
        f"{document.corrected_by} corrected the cause." if document.corrected_by else "",
        "The reviewer did not confirm a cause." if not (standing or document.confirmed) else "",
        "It describes systems and decisions, and judges no person.",
    ]
    return _text(" ".join(told))


def _section(title: str, *blocks: str) -> str:
    return "\n\n".join([f"## {title}", *filter(None, blocks)]) if any(blocks) else ""


def _bullets(lines: Iterable[str]) -> str:
    return "\n".join(f"- {line}" for line in lines)


def _bars(series: Series) -> str:
    """A dot stands for a stretch with no sample."""
    start, end, low, high = (
        series.times[0],
        series.times[-1],
        min(series.values),
        max(series.values),
    )
    count = min(_BAR_COUNT, len(series.times) // 2 + 1)
    tops: dict[int, float] = {}
    for time, value in zip(series.times, series.values, strict=True):
        place = min(int(count * (time - start) / (end - start)), count - 1)
        tops[place] = max(value, tops.get(place, value))
    bars = "".join(
        _BARS[round(7 * (tops[n] - low) / (high - low or 1))] if n in tops else "·"
        for n in range(count)
    )
    first, last = (f"{datetime.fromtimestamp(time, UTC):%H:%M}" for time in (start, end))
    scale = " to ".join(words.quantity(series.metric, value) for value in (low, high))
    return f"`{first} {bars} {last}` {_text(caption(series))}, {scale}"


def _difference(one: Difference) -> str:
    first, *marked = one.lines()
    # Each line begins with its mark, so none can close the fence.
    return "\n".join([_text(first), *(["", "```diff", *marked, "```"] if marked else [])])


def _item(item: ActionItem) -> str:
    terms = [
        item.state.capitalize(),
        f"for {item.owner}," if item.owner else "with no owner yet,",
        f"at {item.priority} priority",
    ]
    due = f", due {item.due}" if item.due else ""
    done = f"Outcome: {item.outcome}" if item.outcome else f"Done when: {item.verification}"
    return f"**{_text(item.summary)}** " + _text(f"{' '.join(terms)}{due}. {done}")


def _dated(events: Iterable[tuple[datetime, str]]) -> Iterator[str]:
    day = None
    for at, text in events:
        yield f"**{at:{'%H:%M' if at.date() == day else '%Y-%m-%d %H:%M'}}** {_text(text)}"
        day = at.date()


def _added(record: Record) -> tuple[datetime, str]:
    unnamed = record.actor in (*Actor, "sentinel") or record.summary.startswith(record.actor)
    return record.recorded_at, record.summary if unnamed else f"{record.actor}: {record.summary}"


def _topic(topic: str) -> str:
    return topic.replace("_", " ").capitalize()


def _text(text: str) -> str:
    safe = _MARKUP.sub(lambda found: "".join(f"\\{c}" for c in found[0]), " ".join(text.split()))
    return _BLOCK_START.sub(r"\1\\\2", safe)
