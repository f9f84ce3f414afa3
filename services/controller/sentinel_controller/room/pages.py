"""The pages, their files, and the headers that confine them."""

from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exception_handlers import http_exception_handler
from starlette.datastructures import MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from . import files, overview, view

_PAGES = (
    "/",
    "/history",
    "/changes",
    "/action-items",
    "/investigations",
    "/investigations/{rest:path}",
)
# With no trusted type allowed, the browser itself refuses to turn any string into markup.
_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
    "base-uri 'none'; form-action 'self'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'; trusted-types 'none'"
)
_HEADERS = [
    (b"content-security-policy", _POLICY.encode()),
    (b"x-content-type-options", b"nosniff"),
    (b"referrer-policy", b"same-origin"),
    (b"cross-origin-opener-policy", b"same-origin"),
]


def serve(app: FastAPI) -> None:
    """A page holds no data, so it needs no session."""
    app.include_router(view.router, include_in_schema=False)
    app.include_router(overview.router, include_in_schema=False)
    for path in _PAGES:
        app.add_api_route(path, _shell, include_in_schema=False)
    app.add_route(files.ROUTE, files.file, include_in_schema=False)
    app.add_middleware(_Confined)
    app.add_exception_handler(404, _not_found)


async def _not_found(request: Request, error: Any) -> Response:
    """A person's browser gets a page, and a program the API's answer."""
    if "text/html" in request.headers.get("accept", "") and not request.url.path.startswith(
        "/api/"
    ):
        return files.shell(404)
    return await http_exception_handler(request, error)


async def _shell() -> Response:
    return files.shell()


class _Confined:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message["headers"], *_HEADERS]
                MutableHeaders(scope=message).setdefault("cache-control", "no-store")
            await send(message)

        await self._app(scope, receive, with_headers)
