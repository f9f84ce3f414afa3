"""Messages that are committed with the state that caused them, and published afterwards."""

import asyncio
import hashlib
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

from prometheus_client import Gauge
from pydantic import BaseModel
from sqlalchemy import Connection, Row, bindparam, delete, select, update

from sentinel_contracts import subjects
from sentinel_contracts.audit import AuditEvent
from sentinel_contracts.digest import derive_id

from .. import clock, tracing
from ..audit_batches import batches
from ..crash_points import Point, reach
from ..periodic import Periodic
from .bulk import among, insert_all
from .database import Store
from .tables import outbox

if TYPE_CHECKING:
    from ..bus import Bus

_LAG = Gauge("sentinel_outbox_lag_seconds", "Age of the oldest message that is due to be sent.")
_READ_AT = Gauge("sentinel_outbox_read_timestamp_seconds", "When the store last answered.")

SYSTEM_CHAIN = "system"

_BATCH = 500
_RETRY = timedelta(seconds=0.5)
_RESEND, _RESEND_AUDIT = timedelta(seconds=1), timedelta(seconds=10)
_GATHER_SECONDS = 0.25
_IN_HAND = "outbox"

_NAMED = among(outbox.c.message_id, "names")
_NUMBERED = among(outbox.c.seq, "numbers")
_SENT = delete(outbox).where(outbox.c.sender == bindparam("name"), _NAMED)
_DELETE, _PUT_OFF = delete(outbox).where(_NUMBERED), update(outbox).where(_NUMBERED)
_CONFIRM = delete(outbox).where(outbox.c.subject == subjects.AUDIT, _NAMED)
# Rows commit out of order, so they are selected as unsent and never by a cursor. A storm's Audit
# Events are many, and no one is waiting for them.
_DUE = (
    select(outbox)
    .where(outbox.c.sender == bindparam("name"), outbox.c.due_at <= bindparam("now"))
    .order_by(outbox.c.subject == subjects.AUDIT, outbox.c.due_at)
    .limit(_BATCH)
)

T = TypeVar("T")


@dataclass(frozen=True)
class Outgoing:
    subject: str
    message_id: str
    body: BaseModel | bytes

    @property
    def payload(self) -> str:
        return self.body.decode() if isinstance(self.body, bytes) else self.body.model_dump_json()


class _Row(NamedTuple):
    subject: str
    message_id: str
    payload: str
    trace: str | None
    seq: int = 0


def audit_messages(events: Iterable[AuditEvent]) -> list[Outgoing]:
    return [Outgoing(subjects.AUDIT, name, batch) for name, batch in batches(events)]


def fingerprint(state: str) -> str:
    """Names one stored form of an Investigation's state in its chain."""
    return hashlib.sha256(state.encode()).hexdigest()[:32]


def enqueue(
    connection: Connection, sender: str, messages: Sequence[Outgoing], now: datetime
) -> None:
    trace, in_hand = tracing.current(), connection.info.get(_IN_HAND)
    rows = [
        _Row(message.subject, message.message_id, message.payload, trace) for message in messages
    ]
    if in_hand is None:
        _insert(connection, sender, rows, now, in_hand=False)
    else:
        in_hand += rows


def _insert(
    connection: Connection, sender: str, rows: Sequence[_Row], now: datetime, *, in_hand: bool
) -> None:
    """One that a relay has in hand falls due only if that relay fails to send it."""
    values = [
        {
            "sender": sender,
            "subject": row.subject,
            "message_id": row.message_id,
            "payload": row.payload,
            "trace": row.trace,
            "created_at": now,
            "due_at": now + _patience(row) if in_hand else now,
        }
        for row in rows
    ]
    insert_all(connection, outbox, values)


def _patience(row: _Row) -> timedelta:
    return _RESEND_AUDIT if row.subject == subjects.AUDIT else _RESEND


def audit_system(
    connection: Connection, actor: str, summary: str, now: datetime, about: BaseModel | None = None
) -> None:
    """Audits a change of authority, which belongs to no Investigation."""
    event = AuditEvent(
        id=derive_id("sys", actor, summary, now),
        investigation_id=SYSTEM_CHAIN,
        kind="authority",
        actor=actor,
        summary=summary,
        event_time=now,
        observed_at=now,
        detail=about.model_dump(mode="json") if about else {},
    )
    enqueue(connection, "controller", audit_messages([event]), now)


def confirm_audited(connection: Connection, batch_ids: Sequence[str]) -> None:
    """No sweep can make an Audit Event again, so its row stays until the chain holds it."""
    connection.execute(_CONFIRM, {"names": list(batch_ids)})


class Relay(Periodic):
    """Replicas may publish a row twice. The stream and every consumer tolerate that."""

    def __init__(self, store: Store, bus: "Bus", sender: str) -> None:
        super().__init__(1.0, self._send_due)
        self._store, self._bus, self._sender = store, bus, sender
        self._in_hand: list[_Row] = []
        self._committed = asyncio.Event()
        self._done: list[str] = []

    async def transact(self, work: Callable[[Connection], T]) -> T:
        """Commits `work`, and has what it enqueued published without being read back."""

        def collecting(connection: Connection) -> tuple[T, list[_Row]]:
            info = connection.info
            rows = info[_IN_HAND] = list[_Row]()
            try:
                result = work(connection)
            finally:
                info.pop(_IN_HAND, None)
            _insert(connection, self._sender, rows, clock.now(), in_hand=True)
            return result, rows

        result, rows = await self._store.transact(collecting)
        if rows:
            self._in_hand += rows
            self._committed.set()
        return result

    async def run(self) -> None:
        await asyncio.gather(super().run(), self._send_in_hand())

    async def _send_in_hand(self) -> None:
        """It promises nothing: what it fails to send falls due."""
        while await self._committed.wait():
            self._committed.clear()
            rows, self._in_hand = self._in_hand, []
            sent, _ = await self._publish(rows)
            done = [row.message_id for row in sent if row.subject != subjects.AUDIT]
            if done and not self._done:
                asyncio.get_running_loop().call_later(_GATHER_SECONDS, self.nudge)
            self._done += done

    async def _send_due(self) -> None:
        now, done, self._done = clock.now(), self._done, []

        def due(connection: Connection) -> Sequence[Row[Any]]:
            if done:
                connection.execute(_SENT, {"name": self._sender, "names": done})
            return connection.execute(_DUE, {"name": self._sender, "now": now}).all()

        found = await (self._store.transact if done else self._store.read)(due)
        _READ_AT.set_to_current_time()
        _LAG.set(max(((now - row.created_at).total_seconds() for row in found), default=0))
        if not found:
            return
        rows = [_Row(r.subject, r.message_id, r.payload, r.trace, r.seq) for r in found]
        sent, error = await self._publish(rows)
        kept = {row.seq for row in sent if row.subject == subjects.AUDIT}
        over = {row.seq for row in sent} - kept
        failed = {row.seq for row in rows} - kept - over

        def mark(connection: Connection) -> None:
            if over:
                connection.execute(_DELETE, {"numbers": list(over)})
            for waiting, delay in ((kept, _RESEND_AUDIT), (failed, _RETRY)):
                if waiting:
                    later = {"numbers": list(waiting), "due_at": clock.now() + delay}
                    connection.execute(_PUT_OFF, later)

        await self._store.transact(mark)
        if len(rows) == _BATCH and not failed:
            self.nudge()
        if error:
            raise error

    async def _publish(self, rows: list[_Row]) -> tuple[list[_Row], BaseException | None]:
        """Those that the bus has stored, and the first error."""
        errors = await asyncio.gather(
            *(
                self._bus.publish(r.subject, r.payload.encode(), r.message_id, r.trace)
                for r in rows
            ),
            return_exceptions=True,
        )
        reach(Point.AFTER_PUBLISH)
        sent = [row for row, error in zip(rows, errors, strict=True) if error is None]
        return sent, next(filter(None, errors), None)
