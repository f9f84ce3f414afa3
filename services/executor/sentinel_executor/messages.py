"""Sends the parent's internal messages, one Investigation's in their order."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import partial
from typing import Any

import structlog
from pydantic import ValidationError
from sqlalchemy import Connection, Row, bindparam, select, update

from sentinel_contracts.audit import AuditEvent
from sentinel_contracts.tools.contract import ToolInput
from sentinel_contracts.tools.registry import REGISTRY
from sentinel_runtime import clock
from sentinel_runtime.pooling import Pool
from sentinel_runtime.store.bulk import among
from sentinel_runtime.store.tables import messages
from sentinel_tools.backend import BackendDownError, Failure, ToolError

from .desk import Desk, audit

_ATTEMPTS = 5
_LEASE = timedelta(seconds=15)

_OWNER = messages.c.investigation_id
_THEIRS = select(messages).where(among(_OWNER, "names")).order_by(_OWNER, messages.c.seq)
_UNSENT = _THEIRS.where(messages.c.wake_at.is_not(None)).with_for_update()
_SENT = _THEIRS.with_only_columns(_OWNER, messages.c.topic, messages.c.reference).where(
    messages.c.reference.is_not(None)
)
_AT_ATTEMPT = update(messages).where(
    bindparam("name") == _OWNER,
    messages.c.seq == bindparam("number"),
    messages.c.attempt == bindparam("tried"),
)

_Claim = tuple[Row[Any], ToolInput]

_log = structlog.get_logger()


@dataclass(frozen=True)
class _Step:
    """Records how the last message went, if there was one, and claims the next."""

    investigation_id: str
    outcome: dict[str, object] | None = None
    events: Sequence[AuditEvent] = ()


class Courier:
    """Investigations share transactions, and never wait for each other's messages."""

    def __init__(self, desk: Desk) -> None:
        self._desk = desk
        self._steps = Pool[_Step, _Claim | None](
            "claim messages", lambda steps: desk.relay.transact(partial(_take, steps))
        )

    async def advance(self, investigation_id: str) -> None:
        step = _Step(investigation_id)
        while claimed := await self._steps.do(step):
            step = await self._send(*claimed)

    async def _send(self, row: Row[Any], arguments: ToolInput) -> _Step:
        reference, retry_at = None, None
        try:
            gateway = await self._desk.gateway(row.investigation_id, row.environment, _name(row))
            reference = (await gateway.write(REGISTRY[row.tool], arguments)).reference
        except BackendDownError:
            again = _outcome(row, None, clock.now())
            await self._desk.store.transact(lambda c: c.execute(_AT_ATTEMPT, again))
            raise
        except ToolError as error:
            # A resend carries the same Idempotency Key, and a lost notice costs more than a repeat.
            if error.failure.transient and row.attempt + 1 < _ATTEMPTS:
                retry_at = clock.now() + timedelta(seconds=error.retry_after or 2**row.attempt)
            elif error.failure is not Failure.UNAVAILABLE:
                _log.warning("message not sent", tool=row.tool, reason=error.reason)
        return _Step(row.investigation_id, _outcome(row, reference, retry_at), gateway.audit_events)


def _take(steps: list[_Step], connection: Connection) -> list[_Claim | None]:
    theirs = {"names": [step.investigation_id for step in steps]}
    # Locking them all first, and in order, keeps two replicas from waiting for each other.
    unsent = connection.execute(_UNSENT, theirs).all()
    if outcomes := [step.outcome for step in steps if step.outcome]:
        connection.execute(_AT_ATTEMPT, outcomes)
        audit(connection, [event for step in steps for event in step.events])
        unsent = connection.execute(_UNSENT, theirs).all()
    now, first = clock.now(), {row.investigation_id: row for row in reversed(unsent)}
    claims: dict[str, _Claim | None] = {}
    if due := [row for row in first.values() if row.wake_at <= now]:
        lease = now + _LEASE
        taken = [_at(row, row.attempt, attempt=row.attempt + 1, wake_at=lease) for row in due]
        connection.execute(_AT_ATTEMPT, taken)
        sent = reversed(connection.execute(_SENT, theirs).all())
        references = {(name, topic): reference for name, topic, reference in sent}
        claims = {row.investigation_id: _claim(row, references) for row in due}
    return [claims.pop(step.investigation_id, None) for step in steps]


def _claim(row: Row[Any], first: dict[tuple[str, str], str]) -> _Claim | None:
    """`first` has the first reference of each Investigation and topic."""
    model, name = REGISTRY[row.tool].input, row.investigation_id
    given = {"operation_id": _name(row), "attempt": row.attempt + 1, **json.loads(row.arguments)}
    for field, topic in (("thread", "thread"), ("replaces", row.topic)):
        if field in model.model_fields:
            given[field] = first.get((name, topic))
    try:
        return row, model(investigation_id=name, **given)
    except ValidationError:
        # A message that cannot be built must not undo the record that others were sent.
        _log.exception("message cannot be built", investigation=name)
        return None


def _outcome(row: Row[Any], reference: str | None, retry_at: datetime | None) -> dict[str, object]:
    return _at(row, row.attempt + 1, reference=reference, wake_at=retry_at)


def _at(row: Row[Any], tried: int, **values: object) -> dict[str, object]:
    return {"name": row.investigation_id, "number": row.seq, "tried": tried, **values}


def _name(row: Row[Any]) -> str:
    return f"{row.investigation_id}-m{row.seq}"
