"""Runs one kind of work in the background, a bounded number at once and each id alone."""

import asyncio
from collections.abc import Awaitable, Callable

import structlog

from sentinel_runtime.errors import TransientError

_log = structlog.get_logger()


class Lane:
    """It promises nothing: work that fails here is still due in the store, and is swept up."""

    def __init__(self, work: Callable[[str], Awaitable[None]], width: int) -> None:
        self._work = work
        self._slots = asyncio.Semaphore(width)
        self._tasks: dict[str, asyncio.Task[None]] = {}
        self._again: set[str] = set()
        self._closing = False

    def start(self, name: str) -> None:
        self._again.add(name)
        if name not in self._tasks:
            self._tasks[name] = asyncio.create_task(self._run(name))

    async def close(self) -> None:
        """Lets work in hand finish, so that a stop leaves no outcome unknown."""
        self._closing = True
        if self._tasks:
            await asyncio.wait(self._tasks.values(), timeout=12)

    async def _run(self, name: str) -> None:
        try:
            async with self._slots:
                while name in self._again and not self._closing:
                    self._again.discard(name)
                    await self._work(name)
        except TransientError as error:
            _log.warning("waiting", work=name, error=str(error))
        except Exception:
            _log.exception("work failed", work=name)
        finally:
            del self._tasks[name]
