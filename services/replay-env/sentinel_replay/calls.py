"""Answers tool calls: one alone, or many at once over a WebSocket."""

import asyncio
from contextlib import suppress
from typing import Any

import structlog
from pydantic import TypeAdapter, ValidationError
from starlette.websockets import WebSocket, WebSocketDisconnect

from sentinel_contracts.base import Environment, Model
from sentinel_contracts.samples import packed
from sentinel_contracts.tools.contract import ToolContract
from sentinel_contracts.tools.registry import REGISTRY
from sentinel_runtime.errors import UserError, describe
from sentinel_tools.backend import Failure, ToolError
from sentinel_tools.bundles import Bundler, messages_in
from sentinel_tools.replay import ANSWERED, CLOCK

from .world import World
from .worlds import UnknownWorldError, Worlds

_ENVIRONMENT = TypeAdapter[str](Environment)

_log = structlog.get_logger()


async def call(worlds: Worlds, environment: str, tool: str, body: bytes) -> Model:
    """Raises `ToolError`."""
    contract: ToolContract[Any, Model] | None = REGISTRY.get(tool)
    if contract is None:
        raise ToolError(Failure.UNAVAILABLE, "there is no such tool")
    try:
        _ENVIRONMENT.validate_python(environment)
        arguments = contract.input.model_validate_json(body)
    except ValidationError as error:
        raise ToolError(Failure.INVALID, describe(error)) from None

    back = 0.0
    try:
        there, back = await worlds.use(environment, lambda world: world.delays(contract, arguments))
        if there:
            await asyncio.sleep(there)
        return await worlds.use(environment, lambda world: world.call(contract, arguments))
    except (UnknownWorldError, UserError) as error:
        raise ToolError(Failure.UNAVAILABLE, str(error)) from None
    finally:
        if back:
            await asyncio.sleep(back)


async def serve(worlds: Worlds, socket: WebSocket) -> None:
    """A call that has arrived is made even if its caller has gone, as over a real network."""

    async def send(frame: bytes) -> None:
        with suppress(WebSocketDisconnect, RuntimeError):
            await socket.send_bytes(frame)

    await socket.accept()
    replies = Bundler(send)
    async with asyncio.TaskGroup() as calls:
        async for frame in socket.iter_bytes():
            for message in messages_in(frame):
                calls.create_task(_reply(worlds, replies, message))


async def _reply(worlds: Worlds, replies: Bundler, message: bytes) -> None:
    number, _, rest = message.partition(b" ")
    try:
        environment, name, body = rest.split(b" ", 2)
        outcome, text = ANSWERED, await _answer(worlds, environment.decode(), name.decode(), body)
    except ToolError as error:
        outcome, text = error.failure, error.reason.encode()
    except Exception:
        # The connection carries other calls too.
        _log.exception("call failed")
        outcome, text = Failure.BROKEN, b"replay-env could not answer"
    replies.put(b" ".join((number, outcome.encode(), text)))


async def _answer(worlds: Worlds, environment: str, name: str, body: bytes) -> bytes:
    if name != CLOCK:
        return packed(await call(worlds, environment, name, body))
    try:
        now = await worlds.use(_ENVIRONMENT.validate_python(environment), World.now)
        return now.isoformat().encode()
    except UnknownWorldError as error:
        raise ToolError(Failure.UNAVAILABLE, str(error)) from None
