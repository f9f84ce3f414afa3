"""A slow batch holds up the next only for as long as the consumer's patience lasts."""

import asyncio
from contextlib import asynccontextmanager
from types import SimpleNamespace

from sentinel_runtime.consumer import Consumer


class Line:
    """A bus of numbered messages, whose handling ends when the test says so."""

    def __init__(self, count):
        self.waiting, self.begun, self.acked = asyncio.Queue(), asyncio.Queue(), asyncio.Queue()
        self.may_end = [asyncio.Event() for _ in range(count)]
        for number in range(count):
            self.waiting.put_nowait(number)

    async def subscribe(self, subject):
        return self

    async def fetch(self, count, **_):
        number = await self.waiting.get()
        metadata = SimpleNamespace(num_pending=self.waiting.qsize())
        message = SimpleNamespace(subject="test", data=number, headers={}, metadata=metadata)
        message.ack = lambda: self.acked.put(number)
        return [message]

    async def handle(self, numbers):
        (number,) = numbers
        self.begun.put_nowait(number)
        await self.may_end[number].wait()

    async def begins_no_more(self):
        for _ in range(50):
            await asyncio.sleep(0)
        return self.begun.empty()


@asynccontextmanager
async def consuming(count, patience):
    line = Line(count)
    consumer = Consumer(line, "test", lambda sent: sent.body, line.handle, patience=patience)
    line.work = asyncio.create_task(consumer.work())
    try:
        yield line
    finally:
        for event in line.may_end:
            event.set()
        line.work.cancel()
        await asyncio.wait([line.work])


async def test_later_batches_are_handled_beside_a_slow_one():
    async with consuming(3, patience=0) as line:
        line.may_end[1].set()
        line.may_end[2].set()
        assert [await line.acked.get(), await line.acked.get()] == [1, 2]
        line.may_end[0].set()
        assert await line.acked.get() == 0


async def test_no_more_than_two_batches_are_in_hand():
    async with consuming(3, patience=0) as line:
        assert [await line.begun.get(), await line.begun.get()] == [0, 1]
        assert await line.begins_no_more()
        line.may_end[0].set()
        assert await line.begun.get() == 2


async def test_with_no_patience_given_each_batch_waits_for_the_one_before():
    async with consuming(2, patience=None) as line:
        assert await line.begun.get() == 0
        assert await line.begins_no_more()
        line.may_end[0].set()
        assert await line.begun.get() == 1


async def test_a_consumer_that_is_stopped_finishes_both_batches():
    async with consuming(2, patience=0) as line:
        assert [await line.begun.get(), await line.begun.get()] == [0, 1]
        line.work.cancel()
        assert await line.begins_no_more() and not line.work.done()
        for event in line.may_end:
            event.set()
        await asyncio.wait([line.work])
        assert {line.acked.get_nowait(), line.acked.get_nowait()} == {0, 1}


async def test_a_batch_is_left_to_fill_only_in_a_rush(monkeypatch):
    line, waits, now = Line(6), [], 0

    async def note(seconds):
        waits.append(seconds)

    consumer = Consumer(line, "test", None, None, batch=9, linger=0.5, rush=3)
    monkeypatch.setattr("sentinel_runtime.consumer.asyncio", SimpleNamespace(sleep=note))
    monkeypatch.setattr("sentinel_runtime.consumer.time", SimpleNamespace(monotonic=lambda: now))
    # Each fetch brings two.
    for now, expected in ((0, []), (0.1, []), (0.2, [0.5])):  # noqa: B007
        await consumer._fetch(line)
        assert waits == expected
    line.waiting.put_nowait(0)
    now = 5
    await consumer._fetch(line)
    assert waits == [0.5]
