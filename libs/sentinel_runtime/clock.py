"""The one place that reads the time of day. Decisions are handed it.

One process writes a deadline and another judges it, so those that share a database server take
the time from it, whatever their own machines say.
"""

import time
from collections.abc import Callable
from datetime import UTC, datetime

# The time of day at which the monotonic clock read zero, once a server has been asked.
_origin: float | None = None


def now() -> datetime:
    if _origin is None:
        return datetime.now(UTC)
    return datetime.fromtimestamp(_origin + time.monotonic(), UTC)


def follow(ask: Callable[[], datetime]) -> None:
    """Moves only as far as the answer proves it wrong, so a slow answer spoils nothing."""
    global _origin
    before, told, after = time.monotonic(), ask().timestamp(), time.monotonic()
    believed = time.time() - time.monotonic() if _origin is None else _origin
    _origin = min(max(believed, told - after), told - before)
