"""replay-env's HTTP routes."""

import hmac
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

from fastapi import APIRouter, Depends, FastAPI, HTTPException, Request, Response, WebSocket
from fastapi.responses import JSONResponse
from pydantic import ValidationError
from starlette.requests import ClientDisconnect, HTTPConnection

from sentinel_contracts.base import Environment, Strict, Time
from sentinel_runtime.errors import UserError, describe
from sentinel_tools.backend import Failure, ToolError

from . import calls
from .faults import Fault
from .ledger import LedgerEntry
from .outside import CHANGE
from .world import World
from .worlds import OccupiedError, Source, UnknownWorldError, Worlds

T = TypeVar("T")

_MAX_BODY_BYTES = 4 * 2**20
_STATUS = {
    Failure.TIMEOUT: 504,
    Failure.BROKEN: 502,
    Failure.RATE_LIMITED: 429,
    Failure.UNAVAILABLE: 503,
    Failure.DENIED: 403,
    Failure.INVALID: 422,
    Failure.PRECONDITION_FAILED: 412,
    Failure.FENCED: 409,
}
_ERROR_STATUS = {UserError: 422, UnknownWorldError: 404, OccupiedError: 409, ClientDisconnect: 400}


class Clock(Strict):
    now: Time


def create_app(token: str, data_dir: Path | None) -> FastAPI:
    """Every route here needs the token. One that is added to the app later does not."""

    def has_token(connection: HTTPConnection) -> bool:
        given = connection.headers.get("authorization", "").encode()
        return bool(token) and hmac.compare_digest(given, f"Bearer {token}".encode())

    async def authenticate(request: Request) -> None:
        if not has_token(request):
            raise HTTPException(401, "Send replay-env's token.", {"WWW-Authenticate": "Bearer"})

    async def refuse(request: Request, error: Exception) -> Response:
        status = next(code for kind, code in _ERROR_STATUS.items() if isinstance(error, kind))
        return JSONResponse({"detail": str(error)}, status)

    app = FastAPI(title="replay-env", openapi_url=None)
    for kind in _ERROR_STATUS:
        app.add_exception_handler(kind, refuse)
    worlds = Worlds(data_dir)

    @app.websocket("/calls")
    async def take_calls(socket: WebSocket) -> None:
        await (calls.serve(worlds, socket) if has_token(socket) else socket.close())

    app.include_router(_routes(worlds), dependencies=[Depends(authenticate)])
    return app


def _routes(worlds: Worlds) -> APIRouter:
    router = APIRouter(prefix="/worlds/{env}")

    @router.put("")
    async def load(env: Environment, request: Request) -> dict[str, Any]:
        world = await worlds.load(env, await _body(request, Source.model_validate_json))
        return {"now": world.now(), "alert": world.alert}

    @router.delete("", status_code=204)
    async def remove(env: Environment) -> None:
        await worlds.remove(env)

    @router.post("/tools/{name}")
    async def call_tool(env: str, name: str, request: Request) -> Response:
        try:
            answer = await calls.call(worlds, env, name, await _read(request))
            return Response(
                answer.model_dump_json(exclude_defaults=True), media_type="application/json"
            )
        except UserError as error:
            failure, reason = Failure.INVALID, str(error)
        except ToolError as error:
            failure, reason = error.failure, error.reason
        return JSONResponse({"failure": failure, "reason": reason}, _STATUS[failure])

    @router.get("/clock")
    async def read_clock(env: Environment) -> Clock:
        return Clock(now=await worlds.use(env, World.now))

    @router.post("/clock")
    async def move_clock(env: Environment, request: Request) -> Clock:
        wanted = await _body(request, Clock.model_validate_json)
        await worlds.use(env, lambda world: world.skip_to(wanted.now))
        return await read_clock(env)

    @router.get("/ledger")
    async def read_ledger(env: Environment) -> list[LedgerEntry]:
        return await worlds.use(env, lambda world: list(world.ledger))

    @router.get("/faults")
    async def list_faults(env: Environment) -> list[Fault]:
        return await worlds.use(env, lambda world: list(world.faults))

    @router.post("/faults", status_code=204)
    async def add_fault(env: Environment, request: Request) -> None:
        fault = await _body(request, Fault.model_validate_json)
        await worlds.use(env, lambda world: world.add_fault(fault))

    @router.delete("/faults", status_code=204)
    async def clear_faults(env: Environment, tool: str | None = None) -> None:
        await worlds.use(env, lambda world: world.clear_faults(tool))

    @router.post("/changes", status_code=204)
    async def change(env: Environment, request: Request) -> None:
        made = await _body(request, CHANGE.validate_json)
        await worlds.use(env, lambda world: world.change(made))

    return router


async def _read(request: Request) -> bytes:
    """Read here and not by FastAPI, which would read it before checking the token."""
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > _MAX_BODY_BYTES:
            raise UserError(f"the body is larger than {_MAX_BODY_BYTES // 2**20} MiB")
    return bytes(body)


async def _body(request: Request, parse: Callable[[bytes], T]) -> T:
    try:
        return parse(await _read(request))
    except ValidationError as error:
        raise UserError(describe(error)) from None
