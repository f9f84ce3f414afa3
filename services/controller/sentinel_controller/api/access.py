"""Who is calling. Identity comes from the credential and from nothing that the caller wrote."""

from collections.abc import Callable, Coroutine
from typing import Annotated, Any

from fastapi import Depends, HTTPException, Request, Response
from fastapi.routing import APIRoute
from fastapi.security import HTTPBearer
from starlette.requests import HTTPConnection

from sentinel_contracts.command import Principal, Role
from sentinel_runtime import clock
from sentinel_runtime.store import credentials

from ..controller import Controller

_MAX_COMMAND_BYTES = 2**18

bearer = HTTPBearer(auto_error=False, description="From `sentinel token create`.")


async def controller_of(connection: HTTPConnection) -> Controller:
    found: Controller = connection.app.state.controller
    return found


async def authenticate(request: Request, needed: Role) -> Principal:
    given, caller = await bearer(request), None
    if given:
        store, now = (await controller_of(request)).store, clock.now()
        caller = await store.read(lambda c: credentials.authenticate(c, given.credentials, now))
    if caller is None:
        advice = "Send a valid bearer token. Make one with `sentinel token create`."
        raise HTTPException(401, advice, headers={"WWW-Authenticate": "Bearer"})
    require(caller, needed)
    return caller


def require(caller: Principal, needed: Role) -> None:
    if not caller.role.includes(needed):
        raise HTTPException(
            403, f"This needs the {needed} role, and {caller.name} has {caller.role}."
        )


async def read_body(request: Request, limit: int) -> bytes:
    declared, body = request.headers.get("content-length", ""), bytearray()
    too_large = HTTPException(413, f"body: is larger than {limit // 1024:,} KiB")
    if declared.isdecimal() and int(declared) > limit:
        raise too_large
    async for chunk in request.stream():
        body += chunk
        if len(body) > limit:
            raise too_large
    return bytes(body)


class ViewerRoute(APIRoute):
    """Authenticates before any of the body is read. What a role may change, the core decides."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def guarded(request: Request) -> Response:
            request.state.caller = await authenticate(request, Role.VIEWER)
            request._body = await read_body(request, _MAX_COMMAND_BYTES)
            return await handle(request)

        return guarded


async def _caller(request: Request) -> Principal:
    found: Principal = request.state.caller
    return found


Caller = Annotated[Principal, Depends(_caller)]
Control = Annotated[Controller, Depends(controller_of)]
