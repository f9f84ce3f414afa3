"""One environment's change history: investigators write it, and the executor undoes from it."""

import asyncio
import secrets
from collections import deque
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime

import structlog
from pydantic_core import from_json, to_json

from sentinel_contracts.changes import ObjectChange
from sentinel_runtime import clock, sealing
from sentinel_runtime.change_log import HEARTBEAT, ChangeLog, Entry, Watched
from sentinel_runtime.errors import TransientError, UserError
from sentinel_runtime.secret import Secret

from ...backend import Failure, ToolError
from .edits import change_between, content, differences_of, exact_form
from .feeds import Raw
from .pins import Pins

__all__ = ["Forms", "Past", "content", "differences_of"]

_log = structlog.get_logger()

_MOST_WAITING = 5000
_LONGEST_SEALED = 600_000
_PATIENCE_SECONDS = 2
# A Secret's values are never held, and of a definition only the metadata is.
_NEVER_SEALED = ("Secret", "CustomResourceDefinition")


@dataclass(frozen=True)
class Forms:
    """Exact, and so never to be shown. Without status and managedFields."""

    before: Raw | None
    after: Raw | None


class Past:
    """It is empty until a service gives it a log."""

    def __init__(self) -> None:
        self._log: ChangeLog | None = None
        self._environment = ""
        self._undo_key: Secret | None = None
        self._watcher = secrets.token_hex(8)
        self._waiting: deque[tuple[ObjectChange, bytes | None]] = deque()
        self._arrived = asyncio.Event()
        self._storing = asyncio.Lock()
        self._watched: Watched | None = None
        self._noted: Watched | None = None
        self._stream_made: str | None = None
        self._failing = False

    def attach(self, log: ChangeLog, environment: str, undo_key: Secret | None = None) -> None:
        self._log, self._environment, self._undo_key = log, environment, undo_key

    @property
    def pins(self) -> Pins:
        return Pins(self._undo_key)

    async def entry(self, change: str) -> ObjectChange | None:
        found = await self._entry(change)
        return found.change if found else None

    async def forms(self, change: str) -> Forms:
        found = await self._entry(change)
        if found is None or found.sealed is None or self._undo_key is None:
            raise ToolError(Failure.UNAVAILABLE, "the history does not hold the earlier content")
        if (opened := sealing.unseal(found.sealed, self._undo_key, change)) is None:
            raise ToolError(Failure.UNAVAILABLE, "the earlier content was sealed to another key")
        return Forms(*from_json(opened))

    async def entries(
        self, namespace: str | None, *, kind: str | None = None, name: str | None = None
    ) -> list[ObjectChange]:
        """Oldest first. A `namespace` of None is for objects that have none."""
        return [
            change
            for change in (await self.read())[0]
            if change.namespace == namespace and kind in (None, change.kind)
            if name in (None, change.name)
        ]

    async def read(self) -> tuple[list[ObjectChange], datetime | None]:
        """All Changes, and since when none was missed. A bus that is away holds up no read."""
        if self._log is None:
            return [], None
        current = False
        if not self._failing:
            with suppress(TransientError, TimeoutError):
                async with asyncio.timeout(_PATIENCE_SECONDS):
                    await self._store(self._log)
                    current = True
        own = self._watched
        current = current and own is not None and clock.now() - own.until < HEARTBEAT
        since = self._log.whole_since(self._environment, own) if current else None
        return self._log.changes(self._environment), since

    def noticed(self, before: Raw | None, after: Raw | None) -> None:
        change = change_between(self._environment, before, after, clock.now())
        if change is None:
            return
        if len(self._waiting) >= _MOST_WAITING:
            self.missed()
            return
        exact = [form and exact_form(form) for form in (before, after)]
        self._waiting.append((change, None if change.kind in _NEVER_SEALED else to_json(exact)))
        self._arrived.set()

    def watching(self) -> None:
        """Nothing has been missed since the last call."""
        now = clock.now()
        since = self._watched.since if self._watched else now
        self._watched = Watched(environment=self._environment, since=since, until=now)

    def missed(self) -> None:
        self._watched = None

    async def record(self) -> None:
        """Runs for as long as an investigator does."""
        assert self._log is not None
        provisioned = False
        while still_wanted():
            self._arrived.clear()
            try:
                if not provisioned or self._log.stream_made is None:
                    await self._log.provision()
                await self._store(self._log)
                provisioned, self._failing = True, False
            except TransientError as error:
                if not self._failing:
                    _log.warning("the change history cannot be stored", reason=str(error))
                provisioned, self._failing = False, True
                await asyncio.sleep(1)
            with suppress(TimeoutError):
                async with asyncio.timeout(2):
                    await self._arrived.wait()

    async def _store(self, log: ChangeLog) -> None:
        async with self._storing:
            key = await log.key() if self._waiting else None
            while self._waiting:
                await log.append(self._sealed(*self._waiting[0], key))
                self._waiting.popleft()
            # It is read in the step that found nothing waiting, so it vouches for nothing unsent.
            watched, noted = self._watched, self._noted
            await log.catch_up()
            if self._stream_made not in (None, log.stream_made):
                self.missed()
                watched = None
            self._stream_made = log.stream_made
            fresh = watched and noted and noted.since == watched.since
            if watched and not (fresh and noted and watched.until - noted.until < HEARTBEAT):
                await log.note(self._watcher, watched)
                self._noted = watched

    def _sealed(self, change: ObjectChange, exact: bytes | None, key: str | None) -> Entry:
        sealed = sealing.seal(exact, key, change.id) if exact and key else None
        sealed = sealed if sealed and len(sealed) <= _LONGEST_SEALED else None
        change = change.model_copy(update={"restorable": sealed is not None})
        return Entry(environment=self._environment, change=change, sealed=sealed)

    async def _entry(self, change: str) -> Entry | None:
        try:
            return await self._log.entry(self._environment, change) if self._log else None
        except TransientError as error:
            raise ToolError(Failure.BROKEN, f"the change history cannot be read: {error}") from None


async def offer_key(log: ChangeLog, undo_key: Secret) -> None:
    """Runs for as long as the executor does: the stream may be lost, and its messages age."""
    try:
        public = sealing.public_key(undo_key)
    except UserError as error:
        _log.warning("no Change can be undone", reason=str(error))
        return
    while True:
        offered = False
        with suppress(TransientError):
            if await log.key() != public:
                await log.offer_key(public)
            offered = True
        await asyncio.sleep(5 if offered else 0.5)


def still_wanted() -> bool:
    """A connection that is closing may turn a cancellation into an error, which is retried."""
    task = asyncio.current_task()
    return not (task and task.cancelling())
