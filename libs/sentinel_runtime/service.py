"""What every service has: health, readiness, metrics and a graceful stop."""

import asyncio
import gc
import os
import signal
import socket
import sys
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from typing import Protocol

import structlog
import uvicorn
from fastapi import FastAPI, Response
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from . import logs
from .bus import Bus
from .consumer import Queue
from .errors import TransientError, UserError
from .settings import Listen

_GRACE_SECONDS = 15
_OBJECTS_BETWEEN_COLLECTIONS = 20_000

_log = structlog.get_logger()


class Runner(Protocol):
    async def run(self) -> None: ...


@dataclass
class Service:
    app: FastAPI = field(default_factory=lambda: FastAPI(openapi_url=None))
    bus: Bus | None = None
    consumers: Sequence[Queue] = ()
    runners: Sequence[Runner] = ()
    """They start once the bus is connected."""
    checks: Sequence[Callable[[], Awaitable[None]]] = ()
    """Each raises `TransientError` while the service is not ready."""
    closers: Sequence[Callable[[], Awaitable[None]]] = ()
    first: Callable[[], Awaitable[None]] | None = None
    """It is tried until it succeeds, before any work is taken from the bus."""

    def serve(self, name: str, listen: Listen, default_port: int) -> None:
        logs.configure(name)
        listener = _listen(listen.host, listen.port or default_port)
        self.app.router.lifespan_context = self._lifespan
        self.app.add_api_route("/healthz", _alive, include_in_schema=False)
        self.app.add_api_route("/readyz", self._readiness, include_in_schema=False)
        self.app.add_api_route("/metrics", _metrics, include_in_schema=False)
        config = uvicorn.Config(
            self.app,
            log_config=None,
            access_log=False,
            server_header=False,
            timeout_keep_alive=30,
            timeout_graceful_shutdown=5,
        )
        # uvicorn raises the signal again once it has stopped; a graceful stop exits with 0.
        for stop in (signal.SIGTERM, signal.SIGINT):
            signal.signal(stop, signal.SIG_IGN)
        _log.info("starting", address="{}:{}".format(*listener.getsockname()))
        # What is loaded by now stays, and each full collection would stop work to look through it.
        gc.freeze()
        gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
        # A transaction's thread gives up its turn at each statement, and waits this long for it.
        sys.setswitchinterval(0.0002)
        uvicorn.Server(config).run([listener])

    @asynccontextmanager
    async def _lifespan(self, _: FastAPI) -> AsyncIterator[None]:
        work = asyncio.create_task(self._work())
        yield
        work.cancel()
        await asyncio.wait([work], timeout=_GRACE_SECONDS)
        for close in (*self.closers, *([self.bus.close] if self.bus else [])):
            await close()
        _log.info("stopped")

    async def _work(self) -> None:
        try:
            if self.bus:
                await self.bus.connect()
            await self._begin()
            async with asyncio.TaskGroup() as group:
                for runner in (*self.consumers, *self.runners):
                    group.create_task(runner.run())
        except Exception:
            # A service that has lost its workers must not go on answering as if it were well.
            _log.exception("stopping")
            os._exit(1)

    async def _begin(self) -> None:
        while self.first:
            try:
                return await self.first()
            except TransientError as error:
                _log.warning("waiting", error=str(error))
                await asyncio.sleep(0.5)
        return None

    async def _readiness(self) -> Response:
        try:
            if self.bus and not (self.bus.connected and all(c.ready for c in self.consumers)):
                raise TransientError("not consuming from the bus")
            for check in self.checks:
                await check()
        except TransientError as error:
            return Response(f"{error}\n", 503, media_type="text/plain")
        return Response("ready\n", media_type="text/plain")


async def _alive() -> Response:
    return Response("alive\n", media_type="text/plain")


def _metrics() -> Response:
    return Response(generate_latest(), media_type=CONTENT_TYPE_LATEST)


def _listen(host: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family, backlog=2048)
    except OSError as error:
        raise UserError(f"Cannot listen on {host}:{port}: {error.strerror}.") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
