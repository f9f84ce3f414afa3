"""Raw log lines to the answer of `observe.get_log_patterns`, for every backend that holds logs."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from operator import attrgetter
from typing import Any, Protocol

from drain3.drain import Drain

from sentinel_contracts.evidence import Availability
from sentinel_contracts.tools.observe import LogPattern, LogPatterns, PatternQuery

# Together these bound the work for one line, which keeps mining linear in the lines.
_READ_LENGTH = 400
_TEMPLATE_WORDS = 32
_STATEMENT_WORDS = 10
_OPEN_TEMPLATES = 300
_SAMPLE_LENGTH = 600
_MOST_PODS = 50
_TIME, _MESSAGE, _POD, _PREVIOUS = map(attrgetter, ("time", "message", "pod", "previous"))

_ANY = "<*>"
# A word with a digit in it is a value, unless it is the line number of the logging statement.
_VALUE = re.compile(r"(?<![\w#])[^\W\d]*+\d\w*+(?:[-.:+]\w*?\d\w*+)*+", re.ASCII)
_AS_ZERO, _FROM_ZERO = bytes.maketrans(b"123456789", b"0" * 9), re.compile(rb"0\w++")
_COLOUR = re.compile(r"\x1b\[[\d;]*m")
_PAYLOAD = re.compile(r"[:=] (?!<\*>)|[({]|=(?!<\*>)")
_SOURCE_LINE = re.compile(r"[^\W\d]#\d+\b")
_LEVEL = re.compile(
    r"""\b(?P<upper>TRACE|DEBUG|INFO|NOTICE|WARN|WARNING|ERROR|SEVERE|CRITICAL|FATAL|PANIC)\b
      | (?i:(?:^|\t|\[|\b(?:level|severity|lvl)"?\s?[=:]\s?"?)
        (?P<field>trace|debug|info|notice|note|log|system|warn|warning|error|fail|crit|critical
                 |alert|emerg|fatal|panic)(?=[\]"\t:]|\s|$))
      | (?:^|\s)(?P<letter>[IWEF])\d{4}\ \d\d:""",
    re.VERBOSE,
)
_CALM = frozenset({"trace", "debug", "info", "notice", "note", "log", "system", "i"})
_TROUBLE = re.compile(
    r"error|exception|traceback|panic|fatal|fail(?:ed|ure)|refused|denied|timed out|unavailable"
    r"|unreachable|unable to|cannot |can't |could not |deadline exceeded|out of memory"
    r"|forbidden|unauthori[sz]ed|no space left|too many |segmentation fault|\bkilled\b"
    r'|http/[\d.]+" 5\d\d '
)
# Pino and Bunyan number their levels, and MongoDB gives a letter.
_ERROR_FIELD = re.compile(r'"(?:error|err|exception)": ?"[^"]|"level": ?[456]0\b|"s":"[WEF]"')


class RawLine(Protocol):
    """`observe.LogLine`, or any lighter row with these fields."""

    @property
    def component(self) -> str: ...
    @property
    def message(self) -> str: ...
    @property
    def time(self) -> datetime | None: ...
    @property
    def count(self) -> int: ...
    @property
    def pod(self) -> str | None: ...
    @property
    def previous(self) -> bool: ...


def reads_as_error(message: str) -> bool:
    """Whether a line is a warning or worse: by the level it states, or else by its words."""
    head = _COLOUR.sub("", message[:_READ_LENGTH])
    if _ERROR_FIELD.search(head):
        return True
    if level := _LEVEL.search(head):
        return (level["upper"] or level["field"] or level["letter"]).lower() not in _CALM
    return _TROUBLE.search(head.lower()) is not None


@dataclass(frozen=True, slots=True)
class _Count:
    sample: str
    before: int
    after: int
    first: datetime | None
    last: datetime | None
    minutes: dict[int, int]
    pods: set[str | None]
    previous: bool


def _count(lines: list[RawLine], query: PatternQuery) -> _Count:
    """Of lines that have one shape."""
    end, split, baseline_end = query.end, query.split, query.baseline_end or query.split
    before = after = 0
    minutes: dict[int, int] = defaultdict(int)
    for line in lines:
        if (time := line.time) is not None:
            age = end - time
            minutes[age.days * 24 * 60 + age.seconds // 60] += line.count
        if time is None or time >= split:
            after += line.count
        elif time < baseline_end:
            before += line.count
    times = list(filter(None, map(_TIME, lines)))
    return _Count(
        min(map(_MESSAGE, lines)),
        before,
        after,
        min(times, default=None),
        max(times, default=None),
        minutes,
        set(map(_POD, lines)),
        all(map(_PREVIOUS, lines)),
    )


def mine_patterns(lines: Iterable[RawLine], query: PatternQuery) -> LogPatterns:
    """Applies the whole query. The order of the lines does not matter."""
    wanted = set(query.components)
    start, end = query.start, query.end
    chosen = [
        line
        for line in lines
        if (not wanted or line.component in wanted)
        and (line.time is None or start <= line.time <= end)
    ]
    shapes: dict[tuple[str, str], list[RawLine]] = defaultdict(list)
    for line, shape in zip(chosen, _shapes(list(map(_MESSAGE, chosen))), strict=True):
        shapes[line.component, shape].append(line)

    # Drain's clusters depend on the order of its input, so it is fed in a sorted one.
    groups: dict[tuple[str, bool], list[tuple[str, _Count]]] = defaultdict(list)
    for (component, shape), alike in sorted(shapes.items(), key=lambda item: item[0]):
        count = _count(alike, query)
        error = reads_as_error(count.sample)
        if shape and (error or not query.errors_only):
            groups[component, error].append((shape if error else _statement(shape), count))
    patterns = [p for group, members in groups.items() for p in _cluster(*group, members)]
    patterns = [p for p in patterns if _lines(p) >= query.min_count]
    patterns.sort(key=lambda p: (not p.error, -p.before - p.after, p.component, p.template))
    cut = len(patterns) > query.limit
    return LogPatterns(
        patterns=patterns[: query.limit],
        availability=Availability.PARTIAL if cut else Availability.COMPLETE_FOR_QUERY,
        detail=f"only {query.limit} of {len(patterns)} patterns, errors first" if cut else None,
    )


def _shapes(messages: list[str]) -> list[str]:
    """Lines mostly differ in their values alone, so a shape is worked out once for each outline."""
    heads = [message[:_READ_LENGTH] for message in messages]
    # Digits matter after `#` and in a colour, and a NUL is what `_outlines` joins lines with.
    plain = [head for head in heads if not ("#" in head or "\x1b" in head or "\0" in head)]
    outlines = dict(zip(plain, _outlines(plain), strict=False))
    outlined = list(map(outlines.get, heads, heads))
    shapes = {outline: _shape(outline) for outline in set(outlined)}
    return list(map(shapes.__getitem__, outlined))


def _outlines(lines: list[str]) -> list[str]:
    """Each word with a digit in it becomes `0`: from that digit to its end, and then backwards."""
    text = "\0".join(lines).encode(errors="surrogatepass").translate(_AS_ZERO)
    for _ in range(2):
        text = _FROM_ZERO.sub(b"0", text)[::-1]
    return text.decode(errors="surrogatepass").split("\0")


def _shape(head: str) -> str:
    words = _COLOUR.sub("", head).split(maxsplit=_TEMPLATE_WORDS)
    return _VALUE.sub(_ANY, " ".join(words[:_TEMPLATE_WORDS]))


def _statement(shape: str) -> str:
    """A calm line says which statement wrote it in its first words. The rest is its payload."""
    if (source := _SOURCE_LINE.search(shape)) and (data := _PAYLOAD.search(shape, source.end())):
        shape = shape[: data.start()]
    words = shape.split()
    worded = [n for n, word in enumerate(words) if any(map(str.isalpha, word))]
    return " ".join(words[: worded[_STATEMENT_WORDS]] if len(worded) > _STATEMENT_WORDS else words)


def _cluster(component: str, error: bool, shapes: list[tuple[str, _Count]]) -> list[LogPattern]:
    drain = Drain(
        depth=7,
        sim_th=0.7,
        max_clusters=_OPEN_TEMPLATES,
        param_str="<_>",
        parametrize_numeric_tokens=False,
    )
    clusters: dict[Any, list[_Count]] = defaultdict(list)
    for shape, count in shapes:
        clusters[drain.add_log_message(shape)[0]].append(count)
    return [
        LogPattern(
            component=component,
            template=cluster.get_template().replace("<_>", _ANY),
            sample=max(counts, key=lambda c: c.after).sample[:_SAMPLE_LENGTH],
            error=error,
            before=sum(c.before for c in counts),
            after=sum(c.after for c in counts),
            first_seen=min((c.first for c in counts if c.first), default=None),
            last_seen=max((c.last for c in counts if c.last), default=None),
            by_minute=_by_minute(counts),
            previous=all(c.previous for c in counts),
            pods=sorted({pod for c in counts for pod in c.pods if pod and error})[:_MOST_PODS],
        )
        for cluster, counts in clusters.items()
    ]


def _by_minute(counts: list[_Count]) -> dict[int, int]:
    total: Counter[int] = Counter()
    for count in counts:
        total.update(count.minutes)
    return dict(sorted(total.items()))


def _lines(pattern: LogPattern) -> int:
    """Those between the baseline and the split count too: a fault's first words are there."""
    return max(pattern.before + pattern.after, sum(pattern.by_minute.values()))
