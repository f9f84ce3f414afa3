"""Work that runs on a timer, and at once when it is nudged."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial

import structlog

from .errors import TransientError

_log = structlog.get_logger()


class Periodic:
    def __init__(self, seconds: float, step: Callable[[], Awaitable[None]]) -> None:
        self._seconds = seconds
        self._step = step
        self._name = (step.func if isinstance(step, partial) else step).__qualname__
        self._nudged = asyncio.Event()

    def nudge(self) -> None:
        self._nudged.set()

    async def run(self) -> None:
        while True:
            self._nudged.clear()
            try:
                await self._step()
            except TransientError as error:
                _log.warning("waiting", step=self._name, error=str(error))
            except Exception:
                _log.exception("step failed", step=self._name)
            with suppress(TimeoutError):
                async with asyncio.timeout(self._seconds):
                    await self._nudged.wait()
