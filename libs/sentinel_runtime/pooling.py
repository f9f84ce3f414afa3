"""Lets callers share a transaction or a message, with no one waiting for company."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from contextvars import Context
from dataclasses import dataclass
from typing import Generic, TypeVar

from . import tracing
from .errors import TransientError

In = TypeVar("In")
Out = TypeVar("Out")


@dataclass(frozen=True)
class _Asked(Generic[In, Out]):
    item: In
    answer: asyncio.Future[Out]
    trace: str | None


class Pool(Generic[In, Out]):
    """What is asked during one round of `work` is done together in the next.

    `work` answers each item in its place. It may be given an item again after it has failed.
    """

    def __init__(self, name: str, work: Callable[[list[In]], Awaitable[Sequence[Out]]]) -> None:
        self._name, self._work = name, work
        self._waiting: list[_Asked[In, Out]] = []
        self._rounds: asyncio.Task[None] | None = None

    async def do(self, item: In) -> Out:
        answer: asyncio.Future[Out] = asyncio.get_running_loop().create_future()
        self._waiting.append(_Asked(item, answer, tracing.current()))
        if self._rounds is None or self._rounds.done():
            # Later rounds are not this caller's, so they get none of its context.
            self._rounds = asyncio.create_task(self._drain(), context=Context())
        return await answer

    async def _drain(self) -> None:
        while self._waiting:
            asked, self._waiting = self._waiting, []
            await self._round(asked)

    async def _round(self, asked: list[_Asked[In, Out]]) -> None:
        try:
            with tracing.span(self._name, ({tracing.HEADER: a.trace} for a in asked if a.trace)):
                results = await self._work([one.item for one in asked])
        except Exception as error:
            for one in asked:
                if len(asked) > 1 and not isinstance(error, TransientError):
                    # One bad item must not fail its neighbours.
                    await self._round([one])
                elif not one.answer.done():
                    one.answer.set_exception(error)
            return
        for one, result in zip(asked, results, strict=True):
            if not one.answer.done():
                one.answer.set_result(result)
