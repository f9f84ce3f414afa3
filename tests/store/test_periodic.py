import asyncio
from functools import partial

import pytest

from sentinel_runtime.errors import TransientError
from sentinel_runtime.periodic import Periodic


@pytest.mark.parametrize("error", [TransientError, ValueError])
async def test_timed_work_goes_on_after_a_step_that_fails(error):
    tries = asyncio.Queue()

    async def step(reason):
        tries.put_nowait(reason)
        raise error(reason)

    async with asyncio.TaskGroup() as group:
        work = group.create_task(Periodic(0, partial(step, "the store is away")).run())
        assert [await tries.get(), await tries.get()] == ["the store is away"] * 2
        work.cancel()
