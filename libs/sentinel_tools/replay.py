"""The Replay Adapter: every Tool Contract, answered by replay-env.

Calls share one WebSocket, since a request each would cost more than most answers do. A call is
`NUMBER ENVIRONMENT NAME JSON`, and its reply `NUMBER OUTCOME OUTPUT`, with the output packed. Both
travel in bundles, and replies come in any order.
"""

import asyncio
from datetime import datetime
from http import HTTPStatus
from itertools import count

import aiohttp
from pydantic import ValidationError

from sentinel_contracts.samples import unpacked
from sentinel_contracts.tools.contract import In, Out, ToolContract
from sentinel_runtime import clock

from .backend import BackendDownError, Failure, ToolError
from .bundles import Bundler, messages_in

ANSWERED = "ok"
"""Any other outcome is a `Failure`, and has its reason for an output."""
CLOCK = "clock"
"""In place of a tool's name, it asks for the world's time."""

_SILENT_SECONDS = 120


class ReplayBackend:
    def __init__(self, url: str, token: str) -> None:
        self._url, self._headers = url.rstrip("/"), {"Authorization": f"Bearer {token}"}
        self._session: aiohttp.ClientSession | None = None
        self._line: _Line | None = None
        self._dialling = asyncio.Lock()

    async def call(self, environment: str, contract: ToolContract[In, Out], arguments: In) -> Out:
        body = await self._ask(f"{environment} {contract.name} {arguments.model_dump_json()}")
        try:
            return unpacked(contract.output, body)
        except ValidationError as error:
            raise ToolError(Failure.BROKEN, f"the answer breaks the contract: {error}") from error

    async def now(self, environment: str) -> datetime:
        try:
            return datetime.fromisoformat((await self._ask(f"{environment} {CLOCK} ")).decode())
        except ToolError as error:
            if error.failure is not Failure.UNAVAILABLE:
                raise
            return clock.now()

    async def skip_to(self, environment: str, time: datetime) -> bool:
        url = f"{self._url}/worlds/{environment}/clock"
        try:
            async with self._http().post(url, json={"now": time.isoformat()}) as answer:
                return answer.status == HTTPStatus.OK
        except aiohttp.ClientError as error:
            raise _down(error) from error

    async def close(self) -> None:
        if self._line:
            await self._line.close()
        if self._session:
            await self._session.close()

    def _http(self) -> aiohttp.ClientSession:
        # A session belongs to the loop that it is made in.
        self._session = self._session or aiohttp.ClientSession(headers=self._headers)
        return self._session

    async def _ask(self, question: str) -> bytes:
        try:
            async with self._dialling:
                if self._line is None or self._line.dead:
                    socket = await self._http().ws_connect(
                        f"{self._url}/calls", max_msg_size=0, heartbeat=_SILENT_SECONDS
                    )
                    self._line = _Line(socket)
            outcome, text = await self._line.ask(question)
        except aiohttp.WSServerHandshakeError as error:
            raise ToolError(Failure.BROKEN, f"replay-env answered {error.status}") from None
        except (aiohttp.ClientError, ConnectionError) as error:
            raise _down(error) from error
        if outcome != ANSWERED:
            raise ToolError(Failure(outcome), text.decode())
        return text


class _Line:
    """One connection, and the calls that wait on it."""

    def __init__(self, socket: aiohttp.ClientWebSocketResponse) -> None:
        self._socket, self._numbers = socket, count()
        self._waiting: dict[int, asyncio.Future[tuple[str, bytes] | None]] = {}
        self._calls = Bundler(self._send)
        self._listener = asyncio.create_task(self._listen())

    @property
    def dead(self) -> bool:
        return self._listener.done()

    async def ask(self, question: str) -> tuple[str, bytes]:
        number = next(self._numbers)
        self._waiting[number] = asyncio.get_running_loop().create_future()
        try:
            self._calls.put(f"{number} {question}".encode())
            if reply := await self._waiting[number]:
                return reply
            raise ConnectionError("the connection was lost")
        finally:
            del self._waiting[number]

    async def close(self) -> None:
        await self._socket.close()
        await asyncio.wait([self._listener])

    async def _send(self, frame: bytes) -> None:
        try:
            await self._socket.send_bytes(frame)
        except (aiohttp.ClientError, ConnectionError):
            self._listener.cancel()

    async def _listen(self) -> None:
        try:
            while (frame := await self._socket.receive()).type is aiohttp.WSMsgType.BINARY:
                for message in messages_in(frame.data):
                    number, outcome, text = message.split(b" ", 2)
                    if (reply := self._waiting.get(int(number))) and not reply.done():
                        reply.set_result((outcome.decode(), text))
        finally:
            for reply in self._waiting.values():
                if not reply.done():
                    reply.set_result(None)


def _down(error: Exception) -> BackendDownError:
    return BackendDownError(f"replay-env does not answer: {error}")
