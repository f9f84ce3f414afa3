"""The Replay Adapter: every Tool Contract, answered by replay-env over HTTP."""

from datetime import datetime

import httpx
from pydantic import ValidationError

from sentinel_contracts.tools.contract import In, Out, ToolContract
from sentinel_runtime import clock

from .backend import BackendDownError, Failure, ToolError


class ReplayBackend:
    def __init__(self, url: str, token: str) -> None:
        self._client = httpx.AsyncClient(
            base_url=url,
            headers={"Authorization": f"Bearer {token}", "Content-Type": "application/json"},
            timeout=None,
            trust_env=False,
        )

    async def call(self, environment: str, contract: ToolContract[In, Out], arguments: In) -> Out:
        path = f"/worlds/{environment}/tools/{contract.name}"
        response = await self._send("POST", path, content=arguments.model_dump_json())
        if response.is_error:
            raise _tool_error(response)
        try:
            return contract.output.model_validate_json(response.content)
        except ValidationError as error:
            raise ToolError(Failure.BROKEN, f"the answer breaks the contract: {error}") from error

    async def now(self, environment: str) -> datetime:
        response = await self._send("GET", f"/worlds/{environment}/clock")
        if response.status_code == httpx.codes.NOT_FOUND:
            return clock.now()
        return datetime.fromisoformat(response.raise_for_status().json()["now"])

    async def skip_to(self, environment: str, time: datetime) -> bool:
        body = f'{{"now": "{time.isoformat()}"}}'
        response = await self._send("POST", f"/worlds/{environment}/clock", content=body)
        return response.is_success

    async def close(self) -> None:
        await self._client.aclose()

    async def _send(self, method: str, path: str, content: str | None = None) -> httpx.Response:
        try:
            return await self._client.request(method, path, content=content)
        except httpx.TransportError as error:
            raise BackendDownError(f"replay-env does not answer: {error!r}") from error


def _tool_error(response: httpx.Response) -> ToolError:
    try:
        body = response.json()
        return ToolError(Failure(body["failure"]), body["reason"])
    except (ValueError, KeyError):
        return ToolError(Failure.BROKEN, f"replay-env answered {response.status_code}")
