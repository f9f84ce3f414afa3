"""Notices a restored store without being told.

Each process that writes the store keeps leaving a mark in it, and remembers that mark where a
restore of the store does not reach: in its own memory and on the bus. A remembered mark that the
store lacks proves a restore. The bus holds one copy on disk and one in memory. If the one in memory
is gone and no process remembers, the whole machine may have been put back, and nothing can prove
that it was not.
"""

import asyncio
import secrets
from collections.abc import Callable, Sequence
from datetime import datetime, timedelta
from functools import partial
from typing import Protocol

from sqlalchemy import Connection, func, select, update

from sentinel_contracts import subjects
from sentinel_contracts.base import Model, Time
from sentinel_contracts.digest import derive_id

from .. import clock
from ..errors import TransientError
from ..periodic import Periodic
from .bulk import among
from .database import Store, insert_new
from .tables import marks

RESTORED_SUMMARY = "The store was restored from a backup"

# Rows that belong to no process: when the store was last made safe, for each reason.
_RESTORED, _UNWITNESSED = "restored", "unwitnessed"
_TICK = timedelta(microseconds=1)
_NAMED = select(marks).where(among(marks.c.writer, "writers"))


class Mark(Model):
    writer: str
    at: Time


class Board(Protocol):
    async def recall(self, subject: str) -> bytes | None: ...

    async def post(self, subject: str, payload: bytes) -> None: ...


class Break(Model):
    """What was written between two times may be lost."""

    proven: bool
    since: Time | None
    until: Time


class Witness(Periodic):
    def __init__(
        self,
        store: Store,
        board: Board,
        fence: Callable[[Connection, Break], object] | None = None,
    ) -> None:
        """The controller gives the `fence` that makes the store safe. Others wait for it."""
        super().__init__(2.0, self.look)
        self._store, self._board, self._fence = store, board, fence
        self._writer = secrets.token_hex(8)
        self._mine: Mark | None = None
        self._witnessed = self._well = False
        self._turn = asyncio.Lock()

    async def look(self) -> None:
        """Raises `TransientError` unless the store is the one that everyone last wrote to."""
        async with self._turn:
            self._well = False
            try:
                kept, live = await asyncio.gather(*map(self._recall, subjects.EVERY_MARK))
            except TransientError:
                # With the bus away, this process's own memory still shows a restore.
                await self._leave_mark([], witnessed=True)
                raise
            held = [mark for mark in (kept, live) if mark]
            if not await self._leave_mark(held, witnessed=self._witnessed or live is not None):
                lost = await self._store.read(partial(_lacks, [self._mine] if self._mine else []))
                if lost:
                    await self._post(subjects.MARKS)
                raise TransientError("the store may have been restored; waiting for a controller")
            self._witnessed = True
            await asyncio.gather(*map(self._post, subjects.EVERY_MARK))
            self._well = True

    async def check(self) -> None:
        if not self._well:
            await self.look()

    def era(self, connection: Connection) -> str:
        """Names the time since the last break. Raises if there has been a newer, unfenced one."""
        mine = self._mine
        stored = _read(connection, [self._writer])
        if mine and not _holds(stored, mine):
            raise TransientError("the store was restored, and is being made safe")
        return _era(stored)

    async def _leave_mark(self, held: list[Mark], *, witnessed: bool) -> bool:
        remembered = [*held, self._mine] if self._mine else held

        def work(connection: Connection) -> Mark | None:
            if not witnessed or _lacks(remembered, connection):
                if self._fence is None:
                    return None
                # The row's lock lets one controller fence; the others then find nothing lacking.
                _write(connection, _UNWITNESSED, clock.now())
                lost = _lacks(remembered, connection)
                if lost or not witnessed:
                    self._fence(connection, note_break(connection, proven=bool(lost)))
                for mark in lost:
                    _write(connection, mark.writer, mark.at)
            # A mark from before the last restore is taken as accounted for, so none may seem so.
            at = _after(_read(connection, []).get(_RESTORED), self._mine.at if self._mine else None)
            _write(connection, self._writer, at)
            return Mark(writer=self._writer, at=at)

        mark = await self._store.transact(work)
        self._mine = mark or self._mine
        return mark is not None

    async def _recall(self, subject: str) -> Mark | None:
        payload = await self._board.recall(subject)
        return Mark.model_validate_json(payload) if payload else None

    async def _post(self, subject: str) -> None:
        assert self._mine is not None
        await self._board.post(subject, self._mine.model_dump_json().encode())


def note_break(connection: Connection, *, proven: bool) -> Break:
    """Begins a new era. After a proven restore, every mark made before now is accounted for."""
    now = clock.now()
    since = connection.scalar(select(func.max(marks.c.at)).where(marks.c.writer != _UNWITNESSED))
    if proven:
        _write(connection, _RESTORED, _after(since))
    else:
        _write(connection, _UNWITNESSED, now)
    return Break(proven=proven, since=since, until=now)


def era(connection: Connection) -> str:
    return _era(_read(connection, []))


def _after(*times: datetime | None) -> datetime:
    """Now, unless the clock was put back."""
    return max([clock.now(), *(time + _TICK for time in times if time)])


def _era(stored: dict[str, datetime]) -> str:
    breaks = [stored.get(name) for name in (_RESTORED, _UNWITNESSED)]
    return derive_id("era", breaks)[-5:] if any(breaks) else ""


def _lacks(remembered: Sequence[Mark], connection: Connection) -> list[Mark]:
    stored = _read(connection, [mark.writer for mark in remembered])
    return [mark for mark in remembered if not _holds(stored, mark)]


def _holds(stored: dict[str, datetime], mark: Mark) -> bool:
    own, restored = stored.get(mark.writer), stored.get(_RESTORED)
    return bool((own and own >= mark.at) or (restored and restored > mark.at))


def _read(connection: Connection, writers: list[str]) -> dict[str, datetime]:
    rows = connection.execute(_NAMED, {"writers": [*writers, _RESTORED, _UNWITNESSED]})
    return {row.writer: row.at for row in rows}


def _write(connection: Connection, writer: str, at: datetime) -> None:
    moved = update(marks).where(marks.c.writer == writer).values(at=at)
    if not connection.execute(moved).rowcount:
        connection.execute(insert_new(connection, marks).values(writer=writer, at=at))
