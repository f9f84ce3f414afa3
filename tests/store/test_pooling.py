"""Callers share a round of work, and each gets its own answer or its own failure."""

import asyncio

from sentinel_runtime.errors import TransientError
from sentinel_runtime.pooling import Pool


async def test_those_that_ask_during_a_round_share_the_next():
    rounds, may_end = asyncio.Queue(), asyncio.Event()

    async def double(numbers):
        rounds.put_nowait(numbers)
        await may_end.wait()
        return [2 * number for number in numbers]

    pool = Pool("test", double)
    asked = [asyncio.create_task(pool.do(1))]
    assert await rounds.get() == [1]
    asked += [asyncio.create_task(pool.do(number)) for number in (2, 3, 4)]
    await asyncio.sleep(0)
    asked.pop(2).cancel()
    may_end.set()

    assert await asyncio.gather(*asked) == [2, 4, 8]
    assert rounds.get_nowait() == [2, 3, 4]


async def test_a_bad_item_fails_alone():
    async def invert(numbers):
        return [1 / number for number in numbers]

    pool = Pool("test", invert)
    one, bad, two = await asyncio.gather(*map(pool.do, (1, 0, 2)), return_exceptions=True)

    assert (one, type(bad), two) == (1, ZeroDivisionError, 0.5)


async def test_an_outage_fails_the_whole_round_with_one_try():
    tries = []

    async def away(numbers):
        tries.append(numbers)
        raise TransientError("away")

    errors = await asyncio.gather(*map(Pool("test", away).do, (1, 2)), return_exceptions=True)

    assert ([type(error) for error in errors], tries) == ([TransientError] * 2, [[1, 2]])
