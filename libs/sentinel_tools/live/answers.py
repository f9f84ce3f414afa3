"""What adapters share in making an answer: reading side by side, and saying what is cut."""

import asyncio
from collections.abc import Awaitable, Iterable, Sized
from typing import TypedDict, TypeVar

from sentinel_contracts.base import kind_of, name_of
from sentinel_contracts.evidence import Availability

from ..bounds import cut_short

T = TypeVar("T")


class Coverage(TypedDict):
    availability: Availability
    detail: str | None


def coverage(*shortfalls: str | None) -> Coverage:
    """The fields of an answer that is partial if anything fell short."""
    detail = "; ".join(list(dict.fromkeys(filter(None, shortfalls)))[:5])
    if detail:
        return {"availability": Availability.PARTIAL, "detail": detail}
    return {"availability": Availability.COMPLETE_FOR_QUERY, "detail": None}


def beyond(found: Sized, limit: int, what: str) -> str | None:
    """The shortfall of keeping only `limit` of what was found."""
    return cut_short(len(found), limit, what).get("detail")


def names(components: Iterable[str], kind: str = "service") -> list[str]:
    return sorted({name_of(component) for component in components if kind_of(component) == kind})


async def together(reads: Iterable[Awaitable[T]]) -> list[T]:
    """The first failure is raised as it is, and ends the other reads."""
    tasks = [asyncio.ensure_future(read) for read in reads]
    try:
        return await asyncio.gather(*tasks)
    finally:
        for task in tasks:
            task.cancel()
