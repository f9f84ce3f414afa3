"""Answers tool calls: one alone, or many at once over a WebSocket."""

import asyncio
from contextlib import suppress

import structlog
from pydantic import TypeAdapter, ValidationError
from starlette.websockets import WebSocket, WebSocketDisconnect

from sentinel_contracts.base import Environment
from sentinel_contracts.tools.registry import REGISTRY
from sentinel_runtime.errors import UserError, describe
from sentinel_tools.backend import Failure, ToolError
from sentinel_tools.replay import ANSWERED, CLOCK

from .world import World
from .worlds import UnknownWorldError, Worlds

_ENVIRONMENT = TypeAdapter[str](Environment)

_log = structlog.get_logger()


async def call(worlds: Worlds, environment: str, tool: str, body: bytes) -> str:
    """Answers the tool's output as JSON. Raises `ToolError`."""
    contract = REGISTRY.get(tool)
    if contract is None:
        raise ToolError(Failure.UNAVAILABLE, "there is no such tool")
    try:
        _ENVIRONMENT.validate_python(environment)
        arguments = contract.input.model_validate_json(body)
    except ValidationError as error:
        raise ToolError(Failure.INVALID, describe(error)) from None

    def answer(world: World) -> str:
        encoded: str = world.call(contract, arguments).model_dump_json(exclude_defaults=True)
        return encoded

    back = 0.0
    try:
        there, back = await worlds.use(environment, lambda world: world.delays(contract, arguments))
        if there:
            await asyncio.sleep(there)
        return await worlds.use(environment, answer)
    except (UnknownWorldError, UserError) as error:
        raise ToolError(Failure.UNAVAILABLE, str(error)) from None
    finally:
        if back:
            await asyncio.sleep(back)


async def serve(worlds: Worlds, socket: WebSocket) -> None:
    """A call that has arrived is made even if its caller has gone, as over a real network."""
    await socket.accept()
    async with asyncio.TaskGroup() as calls:
        async for frame in socket.iter_bytes():
            calls.create_task(_reply(worlds, socket, frame))


async def _reply(worlds: Worlds, socket: WebSocket, frame: bytes) -> None:
    number, _, rest = frame.partition(b" ")
    try:
        environment, name, body = rest.split(b" ", 2)
        outcome, text = ANSWERED, await _answer(worlds, environment.decode(), name.decode(), body)
    except ToolError as error:
        outcome, text = error.failure, error.reason
    except Exception:
        # The connection carries other calls too.
        _log.exception("call failed")
        outcome, text = Failure.BROKEN, "replay-env could not answer"
    with suppress(WebSocketDisconnect, RuntimeError):
        await socket.send_bytes(number + f" {outcome} {text}".encode())


async def _answer(worlds: Worlds, environment: str, name: str, body: bytes) -> str:
    if name != CLOCK:
        return await call(worlds, environment, name, body)
    try:
        return (await worlds.use(_ENVIRONMENT.validate_python(environment), World.now)).isoformat()
    except UnknownWorldError as error:
        raise ToolError(Failure.UNAVAILABLE, str(error)) from None
