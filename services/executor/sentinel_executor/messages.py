"""Sends the parent's internal messages, one Investigation's in their order."""

import json
from datetime import datetime, timedelta
from functools import partial
from typing import Any

import structlog
from sqlalchemy import Connection, Row, select, update

from sentinel_contracts.tools.contract import ToolInput
from sentinel_contracts.tools.registry import REGISTRY
from sentinel_runtime import clock
from sentinel_runtime.store.tables import messages
from sentinel_tools.backend import BackendDownError, Failure, ToolError

from .desk import Desk

_ATTEMPTS = 5
_LEASE = timedelta(seconds=15)

_log = structlog.get_logger()


async def advance(desk: Desk, investigation_id: str) -> None:
    while claimed := await desk.store.transact(partial(_claim, investigation_id)):
        row, arguments = claimed
        reference, retry_at = None, None
        try:
            gateway = await desk.gateway(investigation_id, row.environment, _name(row))
            reference = (await gateway.write(REGISTRY[row.tool], arguments)).reference
        except BackendDownError:
            await desk.store.transact(partial(_finish, row, None, clock.now()))
            raise
        except ToolError as error:
            # A resend carries the same Idempotency Key, and a lost notice costs more than a repeat.
            if error.failure.transient and row.attempt + 1 < _ATTEMPTS:
                retry_at = clock.now() + timedelta(seconds=error.retry_after or 2**row.attempt)
            elif error.failure is not Failure.UNAVAILABLE:
                _log.warning("message not sent", tool=row.tool, reason=error.reason)
        await desk.commit(gateway, partial(_finish, row, reference, retry_at))


def _claim(investigation_id: str, connection: Connection) -> tuple[Row[Any], ToolInput] | None:
    ours, now = messages.c.investigation_id == investigation_id, clock.now()
    unsent = select(messages).where(ours, messages.c.wake_at.is_not(None)).order_by(messages.c.seq)
    row = connection.execute(unsent.limit(1).with_for_update()).first()
    if row is None or row.wake_at > now:
        return None
    leased = update(messages).where(ours, messages.c.seq == row.seq)
    connection.execute(leased.values(attempt=row.attempt + 1, wake_at=now + _LEASE))

    model = REGISTRY[row.tool].input
    given = {"operation_id": _name(row), "attempt": row.attempt + 1, **json.loads(row.arguments)}
    sent = select(messages.c.reference).where(ours, messages.c.reference.is_not(None))
    for name, topic in (("thread", "thread"), ("replaces", row.topic)):
        if name in model.model_fields:
            first = sent.where(messages.c.topic == topic).order_by(messages.c.seq).limit(1)
            given[name] = connection.scalar(first)
    return row, model(investigation_id=investigation_id, **given)


def _finish(
    row: Row[Any], reference: str | None, retry_at: datetime | None, connection: Connection
) -> None:
    this = (messages.c.investigation_id == row.investigation_id) & (messages.c.seq == row.seq)
    leased = update(messages).where(this, messages.c.attempt == row.attempt + 1)
    connection.execute(leased.values(reference=reference, wake_at=retry_at))


def _name(row: Row[Any]) -> str:
    return f"{row.investigation_id}-m{row.seq}"
