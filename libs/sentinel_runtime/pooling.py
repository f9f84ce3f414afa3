"""Lets callers share a transaction or a message, with no one waiting for company."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from typing import Generic, TypeVar

from .errors import TransientError

In = TypeVar("In")
Out = TypeVar("Out")


class Pool(Generic[In, Out]):
    """What is asked during one round of `work` is done together in the next.

    `work` answers each item in its place. It may be given an item again after it has failed.
    """

    def __init__(self, work: Callable[[list[In]], Awaitable[Sequence[Out]]]) -> None:
        self._work = work
        self._waiting: list[tuple[In, asyncio.Future[Out]]] = []
        self._rounds: asyncio.Task[None] | None = None

    async def do(self, item: In) -> Out:
        answer: asyncio.Future[Out] = asyncio.get_running_loop().create_future()
        self._waiting.append((item, answer))
        if self._rounds is None or self._rounds.done():
            self._rounds = asyncio.create_task(self._drain())
        return await answer

    async def _drain(self) -> None:
        while self._waiting:
            asked, self._waiting = self._waiting, []
            await self._round(asked)

    async def _round(self, asked: list[tuple[In, asyncio.Future[Out]]]) -> None:
        try:
            results = await self._work([item for item, _ in asked])
        except Exception as error:
            for item, answer in asked:
                if len(asked) > 1 and not isinstance(error, TransientError):
                    # One bad item must not fail its neighbours.
                    await self._round([(item, answer)])
                elif not answer.done():
                    answer.set_exception(error)
            return
        for (_, answer), result in zip(asked, results, strict=True):
            if not answer.done():
                answer.set_result(result)
