"""Unix nanoseconds, which a float cannot hold exactly."""

from datetime import UTC, datetime, timedelta

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def nanoseconds(time: datetime) -> int:
    return (time - _EPOCH) // timedelta(microseconds=1) * 1000


def from_nanoseconds(count: str | int) -> datetime:
    return _EPOCH + timedelta(microseconds=int(count) // 1000)
