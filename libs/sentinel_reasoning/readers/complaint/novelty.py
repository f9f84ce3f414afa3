"""Whether a pattern of log lines is news."""

import math
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import accumulate, count, pairwise

from sentinel_contracts.tools.observe import LogPattern

_HOLE_MINUTES = 15
_ENDED_MINUTES = 5
_UNHEARD_MINUTES = 10
_FEWEST_LINES = 3
_SURGE = 3
_BUSY_LINES = 150


@dataclass(frozen=True)
class Novelty:
    surprise: float = 0.0
    """The log-likelihood ratio of the step in its rate that fits best."""
    start: datetime | None = None
    ended: bool = False
    unheard_of: bool = False
    """The logs were watched for a good while before its first line."""


def lines_by_minute(patterns: Iterable[LogPattern]) -> Counter[int]:
    total: Counter[int] = Counter()
    for pattern in patterns:
        total.update(pattern.by_minute)
    return total


def watched_minutes(patterns: Iterable[LogPattern]) -> list[int]:
    """Those that the logs cover. A long time with no line from anything was not captured."""
    seen = sorted({0, *lines_by_minute(patterns)})
    spans = (range(a, b if b - a <= _HOLE_MINUTES else a + 1) for a, b in pairwise(seen))
    return [*(minute for span in spans for minute in span), seen[-1]]


def kept_minutes(patterns: Sequence[LogPattern]) -> list[int]:
    """Those of a log that began all at once, with calm lines too, and is unbroken since."""
    every = lines_by_minute(patterns)
    calm = lines_by_minute(pattern for pattern in patterns if not pattern.error)
    first_gap = next(minute for minute in count(1) if minute not in every)
    silent = every.keys().isdisjoint(range(first_gap, first_gap + _HOLE_MINUTES))
    return list(range(first_gap)) if silent and calm[first_gap - 1] else []


def novelty(
    pattern: LogPattern, volume: Counter[int], watched: list[int], now: datetime
) -> Novelty:
    """`volume` is all that the same component logged."""
    minutes = sorted(pattern.by_minute.items())
    if not minutes:
        return Novelty()
    total, others = sum(pattern.by_minute.values()), volume - Counter(pattern.by_minute)
    # A busy log may be cut to its last lines, and its errors come and go with its traffic.
    busy = others.total() >= _BUSY_LINES
    # So may one that has lines of other kinds in every minute, from its first.
    unbroken = len(others) > max(volume) >= _ENDED_MINUTES
    span = bisect_right(watched, max(volume)) if busy or unbroken else len(watched)
    best, began = 0.0, minutes[-1][0]
    for (ago, _), since in zip(minutes, accumulate(lines for _, lines in minutes), strict=True):
        fit = _step(since, total, bisect_right(watched, ago), span) if since >= _FEWEST_LINES else 0
        if busy and fit > best:
            lines = sum(some for minute, some in others.items() if minute <= ago)
            fit = min(fit, _step(since, total, lines + 1, others.total() + 2))
        best, began = max((best, began), (fit, ago)) if fit else (best, began)
    quiet, first = minutes[0][0], minutes[-1][0]
    return Novelty(
        best,
        pattern.first_seen if began == first else now - timedelta(minutes=began + 1),
        quiet >= max(_ENDED_MINUTES, began - quiet),
        span - bisect_right(watched, first) >= _UNHEARD_MINUTES,
    )


def _step(since: int, total: int, after: float, span: float) -> float:
    """`since` of `total` lines fell in the last `after` of `span`."""
    before = span - after
    if before < 2 or since / after < _SURGE * (total - since) / before:
        return 0.0
    return _likelihood(since, after) + _likelihood(total - since, before) - _likelihood(total, span)


def _likelihood(lines: float, exposure: float) -> float:
    return lines * math.log(lines / exposure) if lines else 0.0
