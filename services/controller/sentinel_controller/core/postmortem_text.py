"""The Post-Mortem as Markdown, in which source text stays text."""

import re
from collections.abc import Iterable
from datetime import datetime

from sentinel_contracts.postmortem import ActionItem, PostMortem
from sentinel_contracts.records import Record
from sentinel_contracts.tools.contract import Actor

# An underscore inside a word is no emphasis, and names read better without the backslash.
_MARKUP = re.compile(r"[\\`*\[\]<>|&~#]|(?<!\w)_+|_+(?!\w)|@(?=\w)|:(?=//)")


def markdown(document: PostMortem) -> str:
    reviewed = f" by {_text(document.reviewed_by)}" if document.reviewed_by else ""
    items: dict[str, list[str]] = {"proposed": [], "accepted": []}
    for item in document.action_items:
        items["proposed" if item.state == "proposed" else "accepted"].append(_item(item))
    facts = (f"**{_topic(fact.topic)}.** {_text(fact.statement)}" for fact in document.facts)
    inferences = (
        f"**{_topic(i.topic)}** ({i.confidence} confidence). {_text(i.statement)} "
        f"Evidence: {_text(', '.join(i.evidence[:4]))}."
        for i in document.inferences
    )
    parts = [
        f"# {_text(document.title)}",
        f"{document.investigation_id}, {document.state.replace('_', ' ')}{reviewed}. "
        "It is blameless: it describes systems and decisions, and judges no person.",
        f"**Summary.** {_text(document.summary)}",
        _section("Facts", facts),
        _section("Inferences", inferences),
        _section("Detection gaps", (f"**Gap.** {_text(gap)}" for gap in document.detection_gaps)),
        _section("Proposed Action Items", items["proposed"]),
        _section("Accepted Action Items", items["accepted"]) if items["accepted"] else "",
        _section("Timeline (UTC)", _timeline(document.timeline)),
        _section("Recorded afterwards", _timeline(document.addenda)) if document.addenda else "",
    ]
    return "\n\n".join(filter(None, parts)) + "\n"


def _section(title: str, lines: Iterable[str]) -> str:
    return f"## {title}\n\n" + ("\n".join(f"- {line}" for line in lines) or "None.")


def _item(item: ActionItem) -> str:
    terms = [f"owner {item.owner or 'not named'}", f"{item.priority} priority"]
    terms += [f"due {item.due}"] if item.due else []
    terms += [f"closed: {item.outcome}"] if item.outcome else []
    done = f"Done when: {item.verification}"
    return f"**{item.id}.** " + _text(f"{item.summary} ({'; '.join(terms)}) {done}")


def _timeline(records: Iterable[Record]) -> list[str]:
    return [
        f"{_when(record)[0]:%Y-%m-%d %H:%M:%S} {_text(f'{_by(record)}: {record.summary}')}"
        for record in sorted(records, key=_when)
    ]


def _by(record: Record) -> str:
    return "sentinel" if record.actor in list(Actor) else record.actor


def _when(record: Record) -> tuple[datetime, int]:
    # A source's clock may run ahead, but nothing happened after it was recorded.
    return min(record.event_time, record.recorded_at), record.seq


def _topic(topic: str) -> str:
    return topic.replace("_", " ").capitalize()


def _text(text: str) -> str:
    return _MARKUP.sub(lambda found: "".join(f"\\{c}" for c in found[0]), " ".join(text.split()))
