"""The Replay Adapter: every Tool Contract, answered by replay-env over HTTP."""

import json
from datetime import datetime
from http import HTTPStatus

import aiohttp
from pydantic import ValidationError

from sentinel_contracts.tools.contract import In, Out, ToolContract
from sentinel_runtime import clock

from .backend import BackendDownError, Failure, ToolError


class ReplayBackend:
    """It uses aiohttp: with many small calls at once, httpx costs more than the reasoning does."""

    def __init__(self, url: str, token: str) -> None:
        self._url = url.rstrip("/")
        self._headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}
        self._session: aiohttp.ClientSession | None = None

    async def call(self, environment: str, contract: ToolContract[In, Out], arguments: In) -> Out:
        path = f"{environment}/tools/{contract.name}"
        status, body = await self._send("POST", path, arguments.model_dump_json())
        if status != HTTPStatus.OK:
            raise _tool_error(status, body)
        try:
            return contract.output.model_validate_json(body)
        except ValidationError as error:
            raise ToolError(Failure.BROKEN, f"the answer breaks the contract: {error}") from error

    async def now(self, environment: str) -> datetime:
        status, body = await self._send("GET", f"{environment}/clock")
        if status == HTTPStatus.NOT_FOUND:
            return clock.now()
        if status != HTTPStatus.OK:
            raise _tool_error(status, body)
        return datetime.fromisoformat(json.loads(body)["now"])

    async def skip_to(self, environment: str, time: datetime) -> bool:
        body = json.dumps({"now": time.isoformat()})
        return (await self._send("POST", f"{environment}/clock", body))[0] == HTTPStatus.OK

    async def close(self) -> None:
        if self._session:
            await self._session.close()

    async def _send(self, method: str, path: str, body: str | None = None) -> tuple[int, bytes]:
        # A session belongs to the loop that it is made in.
        self._session = self._session or aiohttp.ClientSession(headers=self._headers)
        try:
            async with self._session.request(
                method, f"{self._url}/worlds/{path}", data=body
            ) as got:
                return got.status, await got.read()
        except aiohttp.ClientError as error:
            raise BackendDownError(f"replay-env does not answer: {error}") from error


def _tool_error(status: int, body: bytes) -> ToolError:
    try:
        said = json.loads(body)
        return ToolError(Failure(said["failure"]), said["reason"])
    except (ValueError, KeyError):
        return ToolError(Failure.BROKEN, f"replay-env answered {status}")
