"""Makes a read once for all the Investigations that ask it at about the same time.

An answer serves a caller only if its read began after that caller's `reads_since`, so nobody is
told of a world older than the alert or the person that set them to work. The executor names no such
time, and so shares nothing. Only redacted answers are kept, and never a failure.
"""

import asyncio
import hashlib
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from typing import TYPE_CHECKING, Any, TypeVar

from prometheus_client import Counter
from pydantic_core import to_json

from sentinel_contracts.tools.contract import ReadOutput, ToolContract, ToolInput
from sentinel_runtime import clock

from .access import Caller

if TYPE_CHECKING:
    from redis.asyncio import Redis

_SHARED = Counter("sentinel_shared_reads", "Reads answered by another's, by where.", ["through"])

_SECONDS = 10
_MOST_KEPT = 512
_POLL_SECONDS = 0.02

Read = TypeVar("Read", bound=ReadOutput)


@dataclass(frozen=True)
class _Flight:
    began: datetime
    answer: "asyncio.Future[tuple[Any, str] | None]"


class SharedReads:
    def __init__(self, redis: "Redis | None" = None) -> None:
        self._redis = redis
        self._flights: dict[str, _Flight] = {}

    async def read(
        self,
        caller: Caller,
        contract: ToolContract[Any, Read],
        arguments: ToolInput,
        now: datetime,
        ask: Callable[[], Awaitable[tuple[Read, str]]],
    ) -> tuple[Read, str]:
        """`ask` makes the read, and answers its output and digest."""
        since = caller.reads_since
        if since is None:
            return await ask()
        key = _key(caller, contract, arguments, now)
        flight = self._flights.get(key)
        if flight and flight.began >= since and (answer := await asyncio.shield(flight.answer)):
            _SHARED.labels("process").inc()
            return answer

        loop, answer = asyncio.get_running_loop(), None
        # One that Redis gives may be as old as `since`, so that is all that can be promised.
        flight = _Flight(since if self._redis else clock.now(), loop.create_future())
        if len(self._flights) < _MOST_KEPT:
            self._flights[key] = flight
            loop.call_later(_SECONDS, self._forget, key, flight)
        try:
            answer = await self._among_replicas(key, contract, since, ask)
            return answer
        finally:
            flight.answer.set_result(answer)

    def _forget(self, key: str, flight: _Flight) -> None:
        if self._flights.get(key) is flight:
            del self._flights[key]

    async def _among_replicas(
        self,
        key: str,
        contract: ToolContract[Any, Read],
        since: datetime,
        ask: Callable[[], Awaitable[tuple[Read, str]]],
    ) -> tuple[Read, str]:
        """An empty value says that a replica is reading. Without Redis each reads for itself."""
        if self._redis is None:
            return await ask()
        from redis import RedisError

        with suppress(RedisError, ValueError, TimeoutError):
            async with asyncio.timeout(contract.timeout_seconds / 2):
                while not await self._redis.set(key, b"", nx=True, ex=_SECONDS):
                    if kept := await self._redis.get(key):
                        assert isinstance(kept, bytes)
                        at, digest, body = kept.decode().split(" ", 2)
                        if float(at) < since.timestamp():
                            break
                        _SHARED.labels("redis").inc()
                        return contract.output.model_validate_json(body), digest
                    await asyncio.sleep(_POLL_SECONDS)
        began = clock.now().timestamp()
        try:
            output, digest = await ask()
        except Exception:
            with suppress(RedisError):
                await self._redis.delete(key)
            raise
        with suppress(RedisError):
            await self._redis.set(key, f"{began} {digest} {output.model_dump_json()}", ex=_SECONDS)
        return output, digest


def _key(
    caller: Caller, contract: ToolContract[Any, Any], arguments: ToolInput, now: datetime
) -> str:
    """Each job's windows end at its own "now", so times count only to the nearest few seconds."""

    def rough(value: object) -> object:
        return value.timestamp() // _SECONDS if isinstance(value, datetime) else value

    asked = [caller.environment, caller.namespace, contract.name, now, *vars(arguments).values()]
    return f"sentinel:read:{hashlib.sha256(to_json(list(map(rough, asked)))).hexdigest()}"
