"""From what a system said to a Sign: its gist, its sort, and whom it names."""

import json
import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from sentinel_contracts.evidence import Basis, EvidenceKind
from sentinel_contracts.signs import Reader, Trait
from sentinel_contracts.tools import kubernetes as k8s
from sentinel_contracts.tools.contract import ToolResult

from ...estate import health
from ...estate.entities import Entity
from ...estate.gather import Surroundings
from ...scene import Scene
from ...vocabulary import has_status, traits_of

DIRECT = 0.8
"""A status or an Event of this weight states the fault itself."""
_VAGUE = 0.5
_NOISE = re.compile(
    r"\x1b\[[\d;]*m|^\[?\d{4}[-/]\d\d[-/]\d\d[T ]\d\d:\d\d:\d\d[\d.,]*(?:Z|[+-][\d:]{4,5}| UTC)?\]?"
    r"|^\d\d:\d\d:\d\d\S*|\b(?:Trace|Span)ID: \w*"
    r"|^[IWEF]\d{4} [\d:.]+ +\d+ \S+\] "
    r"|\b(?:\w*_id|[a-z]+Id|id|time|ts|caller|level|lvl)=\S+"
    r"|\d+ --- \[[^\]]*\] \S+\s+: |\(combined from similar events\): |\"?\b[0-9a-f]{32,}\b\"?"
    r"|rpc error: code = Unknown desc = | ?preemption: .*|^Error(?: creating)?: "
)
_LEVEL = re.compile(r"^\W*(?:ERROR|WARN(?:ING)?|SEVERE|CRITICAL)\b\]?[\s:-]*")
_SPOKEN = ("msg", "message", "error", "err", "exception", "reason", "cause", "detail", "errmsg")
_UNSPOKEN = re.compile(
    r"(?i)time|^ts?$|level|severity|caller|logger|thread|stack|hostname|id$|^[svc]$|^apiVersion$"
)
_FRESH = timedelta(minutes=10)


@dataclass(frozen=True)
class Said:
    words: str
    text: str
    start: datetime | None
    weight: float
    traits: tuple[Trait, ...] = ()
    kind: EvidenceKind = EvidenceKind.STATE


def gist(line: str) -> str:
    """A line without its time, level, ids and JSON."""
    text = line.strip()[:4000]
    if text.startswith("Traceback") and "\n" in text:
        # Python says what went wrong last, after where.
        *frames, what = line.strip().splitlines()[-20:]
        text = " ".join([what[:2000], *[f for f in frames if f.lstrip().startswith("File ")][-1:]])
    if (start := text.find('{"')) >= 0:
        with suppress(ValueError, RecursionError):
            text = text[:start] + " ".join(_spoken(json.loads(text[start:])))
    text = _LEVEL.sub("", _NOISE.sub("", text).strip())
    text = re.sub(r'\b(?:msg|error|err)=(?=")|\\(?=")', "", text)
    return " ".join(text.split()).rstrip(",;") or line.strip()


def masked(text: str) -> str:
    """Two lines that differ only in their values are one Complaint."""
    return " ".join(word for word in text[:400].split() if not any(map(str.isdigit, word)))


def complain(
    scene: Scene,
    around: Surroundings,
    entity: Entity,
    said: Said,
    source: ToolResult[Any] | None = None,
    **more: Any,
) -> None:
    sources = [source] if source else around.estate.sources
    seen = scene.observe(
        entity.component,
        said.kind,
        said.words,
        *sources,
        start=said.start,
        excerpt=said.text or None,
    )
    traits = list(dict.fromkeys([*said.traits, *traits_of(said.text)]))
    if Trait.PLATFORM in traits and Trait.THROWN in traits:
        traits.remove(Trait.THROWN)
    named = around.mentions.named(said.text, entity.namespace)
    # A host that refuses a login is not at fault for it, and nor is a registry that lacks an image.
    if Trait.PLATFORM not in traits:
        hosts, links = around.mentions.outside(said.text), around.estate.links
        answered = [host for host in hosts if (entity.component, host) in links]
        named += hosts if Trait.SURROUNDINGS in traits else answered * has_status(said.text)
    direct = said.weight >= DIRECT and not source
    vague = said.weight <= _VAGUE and not source
    scene.sign(
        entity.component,
        Reader.COMPLAINT,
        said.words,
        [seen],
        text=said.text,
        basis=Basis.MECHANISM if direct else Basis.SYMPTOM if vague else Basis.SIGNAL,
        weight=said.weight,
        start=said.start,
        slack_seconds=90,
        points_to=named,
        traits=traits,
        **more,
    )


def warnings(scene: Scene, entity: Entity, *, standing: bool) -> list[list[k8s.Event]]:
    """Those that still apply, grouped by what they say. `standing`: the object is unwell now."""
    oldest = scene.since - 4 * health.RECENT if standing else scene.now - _FRESH
    groups: dict[tuple[str, str], list[k8s.Event]] = {}
    for event in entity.events:
        seen = health.last_seen(event)
        if event.type != "Normal" and (seen is None or seen >= oldest):
            groups.setdefault((event.reason, masked(gist(event.message))), []).append(event)
    return list(groups.values())


def warned(entity: Entity, events: list[k8s.Event], weight: float, *traits: Trait) -> Said:
    reason, message = events[0].reason, events[0].message
    times = (event.first_timestamp or health.last_seen(event) for event in events)
    return Said(
        f"{entity.title} warns of {reason}: {gist(message)}",
        f"{reason}: {message}",
        min(filter(None, times), default=None),
        weight,
        traits,
        EvidenceKind.EVENT,
    )


def repeated(events: Iterable[k8s.Event]) -> bool:
    return sum(event.count or 1 for event in events) >= 3


def _spoken(value: Any) -> list[str]:
    if not isinstance(value, dict):
        return [str(value)] if value != "" else []
    said = [part for key in _SPOKEN if key in value for part in _spoken(value[key])]
    rest = {k: v for k, v in value.items() if k not in _SPOKEN and not _UNSPOKEN.search(k)}
    return said + [f"{key}={' '.join(_spoken(item))}" for key, item in rest.items() if item]
