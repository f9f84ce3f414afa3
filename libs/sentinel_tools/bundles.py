"""Several messages in one WebSocket frame, each after its length in four bytes."""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable, Iterator

_FULL = 2**16


class Bundler:
    """Sends what is put during one turn of the event loop together. `send` must not raise."""

    def __init__(self, send: Callable[[bytes], Awaitable[None]]) -> None:
        self._send = send
        self._waiting: deque[bytes] = deque()
        self._sending: asyncio.Task[None] | None = None

    def put(self, message: bytes) -> None:
        self._waiting.append(message)
        if self._sending is None or self._sending.done():
            self._sending = asyncio.create_task(self._drain())

    async def _drain(self) -> None:
        while waiting := self._waiting:
            parts: list[bytes] = []
            room = _FULL
            while waiting and (not parts or len(waiting[0]) <= room):
                room -= len(message := waiting.popleft())
                parts += (len(message).to_bytes(4), message)
            await self._send(b"".join(parts))


def messages_in(frame: bytes) -> Iterator[bytes]:
    end = 0
    while end < len(frame):
        start = end + 4
        end = start + int.from_bytes(frame[end:start])
        yield frame[start:end]
