"""The WebSocket. One reader of the store serves every listener, and runs only while one listens."""

import asyncio
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial

import structlog
from fastapi import APIRouter, HTTPException, WebSocket, WebSocketDisconnect, status

from sentinel_contracts.command import Role
from sentinel_contracts.room import EventType, LiveEvent
from sentinel_runtime import clock
from sentinel_runtime.errors import TransientError
from sentinel_runtime.store.database import Store

from ..api.access import Control, authenticate
from . import events

_POLL_SECONDS = 0.4
_HEARTBEAT_SECONDS = 5
_MOST_LISTENERS = 1000
_BACKLOG = 20

_log = structlog.get_logger()

router = APIRouter()

Mailbox = asyncio.Queue[list[str]]


class Feed:
    def __init__(self) -> None:
        self._mailboxes: set[Mailbox] = set()
        self._reader: asyncio.Task[None] | None = None
        self._position: events.Position | None = None

    @contextmanager
    def listen(self, store: Store) -> Iterator[Mailbox]:
        """The first message is `catch_up`, and none comes before the feed knows where it stands."""
        if len(self._mailboxes) >= _MOST_LISTENERS:
            raise TransientError("too many listeners")
        mailbox: Mailbox = asyncio.Queue(_BACKLOG)
        self._mailboxes.add(mailbox)
        if self._position:
            mailbox.put_nowait([_plain(EventType.CATCH_UP)])
        self._reader = self._reader or asyncio.create_task(self._read(store))
        try:
            yield mailbox
        finally:
            self._mailboxes.remove(mailbox)
            if not self._mailboxes:
                self._reader.cancel()
                self._reader = self._position = None

    async def _read(self, store: Store) -> None:
        """Heartbeats come from here, so that a feed that cannot read the store falls silent."""
        beat_at = time.monotonic()
        while True:
            try:
                look = partial(events.look, self._position, clock.now())
                self._position, found = await store.read(look)
            except Exception as error:
                self._position = None
                _log.warning("cannot read events", error=str(error))
                await asyncio.sleep(_HEARTBEAT_SECONDS)
                continue
            messages = [event.model_dump_json() for event in found]
            if time.monotonic() - beat_at >= _HEARTBEAT_SECONDS:
                beat_at = time.monotonic()
                messages.append(_plain(EventType.HEARTBEAT))
            for mailbox in self._mailboxes if messages else ():
                _deliver(mailbox, messages)
            await asyncio.sleep(_POLL_SECONDS)


@router.websocket("/api/v1/events")
async def stream_events(socket: WebSocket, control: Control) -> None:
    feed: Feed = socket.app.state.feed
    code = status.WS_1000_NORMAL_CLOSURE
    try:
        await authenticate(socket, Role.VIEWER)
        with feed.listen(control.store) as mailbox:
            await socket.accept()
            # A listener has nothing to say, so whatever arrives ends the stream.
            ends = [asyncio.create_task(c) for c in (socket.receive(), _send(socket, mailbox))]
            try:
                done, _ = await asyncio.wait(ends, return_when=asyncio.FIRST_COMPLETED)
            finally:
                for task in ends:
                    task.cancel()
            await asyncio.gather(*done)
    except HTTPException:
        code = status.WS_1008_POLICY_VIOLATION
    except TransientError:
        code = status.WS_1013_TRY_AGAIN_LATER
    except WebSocketDisconnect:
        return
    with suppress(RuntimeError, WebSocketDisconnect):
        await socket.close(code)


async def _send(socket: WebSocket, mailbox: Mailbox) -> None:
    while True:
        messages = await mailbox.get()
        # A credential that was revoked or has expired hears nothing more.
        await authenticate(socket, Role.VIEWER)
        for message in messages:
            await socket.send_text(message)


def _deliver(mailbox: Mailbox, messages: list[str]) -> None:
    """A slow listener costs bounded memory: its backlog gives way to `catch_up`."""
    if mailbox.full():
        while not mailbox.empty():
            mailbox.get_nowait()
        messages = [_plain(EventType.CATCH_UP)]
    mailbox.put_nowait(messages)


def _plain(kind: EventType) -> str:
    return LiveEvent(type=kind, timestamp=clock.now()).model_dump_json()
