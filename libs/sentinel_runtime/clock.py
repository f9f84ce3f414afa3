"""The one place that reads the time of day. Decisions are handed it."""

from datetime import UTC, datetime


def now() -> datetime:
    return datetime.now(UTC)
