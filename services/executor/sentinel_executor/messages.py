"""Sends the parent's internal messages, one Investigation's in their order."""

import json
from datetime import datetime, timedelta
from functools import partial
from typing import Any

import structlog
from pydantic import ValidationError
from sqlalchemy import Connection, Row, bindparam, select, update

from sentinel_contracts.tools.contract import ToolInput
from sentinel_contracts.tools.registry import REGISTRY
from sentinel_runtime import clock
from sentinel_runtime.store.tables import messages
from sentinel_tools.backend import BackendDownError, Failure, ToolError

from .desk import Desk

_ATTEMPTS = 5
_LEASE = timedelta(seconds=15)

_OURS = messages.c.investigation_id == bindparam("name")
_IN_ORDER = select(messages).where(_OURS).order_by(messages.c.seq).limit(1)
_NEXT = _IN_ORDER.where(messages.c.wake_at.is_not(None)).with_for_update()
_SENT = _IN_ORDER.with_only_columns(messages.c.reference).where(messages.c.reference.is_not(None))
_FIRST_REFERENCES = select(
    *(
        _SENT.where(messages.c.topic == topic).scalar_subquery().label(field)
        for field, topic in (("thread", "thread"), ("replaces", bindparam("about")))
    )
)
_AT_ATTEMPT = update(messages).where(
    _OURS, messages.c.seq == bindparam("number"), messages.c.attempt == bindparam("tried")
)

_Claim = tuple[Row[Any], ToolInput]

_log = structlog.get_logger()


async def advance(desk: Desk, investigation_id: str) -> None:
    claimed = await desk.store.transact(partial(_claim, investigation_id))
    while claimed:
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
        claimed = await desk.commit(gateway, partial(_finish_and_claim, row, reference, retry_at))


def _claim(investigation_id: str, connection: Connection) -> _Claim | None:
    now = clock.now()
    row = connection.execute(_NEXT, {"name": investigation_id}).first()
    if row is None or row.wake_at > now:
        return None
    _save(connection, row, row.attempt, attempt=row.attempt + 1, wake_at=now + _LEASE)

    model = REGISTRY[row.tool].input
    given = {"operation_id": _name(row), "attempt": row.attempt + 1, **json.loads(row.arguments)}
    first = connection.execute(_FIRST_REFERENCES, {"name": investigation_id, "about": row.topic})
    given |= {
        name: one for name, one in first.mappings().one().items() if name in model.model_fields
    }
    return row, model(investigation_id=investigation_id, **given)


def _finish(
    row: Row[Any], reference: str | None, retry_at: datetime | None, connection: Connection
) -> None:
    _save(connection, row, row.attempt + 1, reference=reference, wake_at=retry_at)


def _finish_and_claim(
    row: Row[Any], reference: str | None, retry_at: datetime | None, connection: Connection
) -> _Claim | None:
    _finish(row, reference, retry_at, connection)
    try:
        return _claim(row.investigation_id, connection)
    except ValidationError:
        # A message that cannot be built must not undo the record that the last one was sent.
        _log.exception("message cannot be built", investigation=row.investigation_id)
        return None


def _save(connection: Connection, row: Row[Any], tried: int, **values: object) -> None:
    this = {"name": row.investigation_id, "number": row.seq, "tried": tried}
    connection.execute(_AT_ATTEMPT, this | values)


def _name(row: Row[Any]) -> str:
    return f"{row.investigation_id}-m{row.seq}"
