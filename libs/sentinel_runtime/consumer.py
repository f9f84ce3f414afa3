"""Taking work from the bus: acknowledge after the commit, wait out outages, quarantine the rest."""

import asyncio
import time
from collections import deque
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from typing import Generic, TypeVar

import nats.errors
import structlog
from nats.aio.msg import Msg
from nats.js import JetStreamContext
from prometheus_client import Counter, Gauge
from pydantic import BaseModel, ValidationError

from sentinel_contracts import subjects

from . import tracing
from .bus import ACK_WAIT_SECONDS, Bus
from .crash_points import Point, reach
from .errors import TransientError, describe
from .quarantine import quarantined

_MESSAGES = Counter("sentinel_messages", "Messages consumed, by outcome.", ["subject", "outcome"])
_BACKLOG = Gauge("sentinel_queue_messages", "Messages waiting on the bus.", ["subject"])
_READY = Gauge("sentinel_consumer_ready", "1 while the subject can be consumed.", ["subject"])

_DELIVERIES = 5
_RETRY_SECONDS = 1.0
_CHECK_SECONDS = 2.0
BUS_ERRORS = (nats.errors.Error, TimeoutError, TransientError)

_log = structlog.get_logger()

T = TypeVar("T")
M = TypeVar("M", bound=BaseModel)


class InvalidMessageError(Exception):
    """No retry can help. The message goes to quarantine with this reason."""


@dataclass(frozen=True)
class Envelope:
    subject: str
    body: bytes
    headers: Mapping[str, str]


def as_model(model: type[M]) -> Callable[[Envelope], M]:
    def decode(envelope: Envelope) -> M:
        try:
            return model.model_validate_json(envelope.body)
        except ValidationError as error:
            raise InvalidMessageError(describe(error)) from None

    return decode


class Queue:
    """One subject's stream and durable consumer, and what becomes of each of its messages."""

    def __init__(self, bus: Bus, subject: str) -> None:
        self.bus, self.subject, self.ready = bus, subject, False
        _READY.labels(subject).set_function(lambda: self.ready)

    async def work(self) -> None:
        raise NotImplementedError

    async def run(self) -> None:
        async with asyncio.TaskGroup() as group:
            provisioned = asyncio.Event()
            group.create_task(self._keep_provisioned(provisioned))
            await provisioned.wait()
            group.create_task(self.work())

    @asynccontextmanager
    async def holding(self, messages: list[Msg]) -> AsyncIterator[None]:
        """Keeps the messages from being delivered again for as long as the work takes."""
        heartbeat = asyncio.create_task(self._heartbeat(messages))
        try:
            yield
        except BUS_ERRORS as error:
            _log.warning("will be delivered again", subject=self.subject, error=repr(error))
        finally:
            heartbeat.cancel()

    async def handled(self, messages: list[Msg]) -> None:
        reach(Point.BEFORE_ACK)
        for message in messages:
            await message.ack()
        _MESSAGES.labels(self.subject, "handled").inc(len(messages))

    async def failed(self, message: Msg, error: Exception) -> None:
        invalid = isinstance(error, InvalidMessageError)
        if not invalid and not isinstance(error, TransientError):
            _log.error("handler failed", subject=self.subject, exc_info=error)
            invalid = message.metadata.num_delivered >= _DELIVERIES
        if not invalid:
            _MESSAGES.labels(self.subject, "retried").inc()
            await message.nak(delay=_RETRY_SECONDS)
            return
        if self.subject != subjects.QUARANTINE:
            environment = (message.headers or {}).get(subjects.ENVIRONMENT_HEADER)
            kept = quarantined(message.subject, message.data, str(error), environment)
            await self.bus.send(subjects.QUARANTINE, kept, kept.id)
        _MESSAGES.labels(self.subject, "quarantined").inc()
        await message.ack()

    async def _keep_provisioned(self, provisioned: asyncio.Event) -> None:
        # A deleted stream, durable or folder stops delivery without any error.
        while True:
            try:
                await (self.bus.confirm if self.ready else self.bus.provision)(self.subject)
                _BACKLOG.labels(self.subject).set(await self.bus.backlog(self.subject))
                self.ready = True
                provisioned.set()
            except BUS_ERRORS as error:
                self.ready = False
                _log.warning("not consuming", subject=self.subject, error=repr(error))
            await asyncio.sleep(_CHECK_SECONDS if self.ready else _RETRY_SECONDS / 2)

    async def _heartbeat(self, messages: list[Msg]) -> None:
        while True:
            await asyncio.sleep(ACK_WAIT_SECONDS / 3)
            with suppress(*BUS_ERRORS):
                for message in messages:
                    if not message.is_acked:
                        await message.in_progress()


@dataclass
class Consumer(Queue, Generic[T]):
    """Fetches whatever is waiting, for a handler that commits many messages in one transaction.

    Delivery is at least once and in any order, so `handle` must be idempotent.
    """

    bus: Bus
    subject: str
    decode: Callable[[Envelope], T]
    handle: Callable[[list[T]], Awaitable[None]]
    batch: int = 1
    linger: float = 0
    """Seconds to let a batch fill, which spends fewer transactions on the same messages."""
    rush: int = 0
    """It lingers only once more than this many messages have come in a second."""
    patience: float | None = None
    """Seconds after which a slow batch lets one more begin beside it."""

    def __post_init__(self) -> None:
        super().__init__(self.bus, self.subject)
        self._arrivals: deque[float] = deque(maxlen=self.rush + 1)

    async def work(self) -> None:
        in_hand: set[asyncio.Task[None]] = set()
        try:
            async for messages in self._batches():
                in_hand.add(asyncio.create_task(self._process(messages)))
                wait = self.patience if len(in_hand) == 1 else None
                done, in_hand = await asyncio.wait(
                    in_hand, timeout=wait, return_when=asyncio.FIRST_COMPLETED
                )
                await asyncio.gather(*done)
        finally:
            await asyncio.gather(*in_hand)

    async def _batches(self) -> AsyncIterator[list[Msg]]:
        subscription = None
        while True:
            try:
                subscription = subscription or await self.bus.subscribe(self.subject)
                messages = await self._fetch(subscription)
            except TimeoutError:
                continue
            except BUS_ERRORS:
                await asyncio.sleep(_RETRY_SECONDS)
            else:
                yield messages

    async def _fetch(self, subscription: JetStreamContext.PullSubscription) -> list[Msg]:
        # Asking for a full batch would wait out the timeout, so ask only for what is there.
        messages = await subscription.fetch(1, timeout=ACK_WAIT_SECONDS / 2)
        more = min(self.batch - 1, messages[0].metadata.num_pending)
        self._arrivals.append(now := time.monotonic())
        rushed = len(self._arrivals) > self.rush and now - self._arrivals[0] < 1
        if self.linger and rushed and more < self.batch - 1:
            await asyncio.sleep(self.linger)
            more = self.batch - 1
        if more:
            with suppress(*BUS_ERRORS):
                messages += await subscription.fetch(more, timeout=0.1)
        self._arrivals.extend([now] * (len(messages) - 1))
        return messages

    async def _process(self, messages: list[Msg]) -> None:
        async with self.holding(messages):
            valid = []
            for message in messages:
                try:
                    envelope = Envelope(message.subject, message.data, message.headers or {})
                    valid.append((message, self.decode(envelope)))
                except Exception as error:
                    await self.failed(message, error)
            if valid:
                await self._deliver(valid)

    async def _deliver(self, items: list[tuple[Msg, T]]) -> None:
        try:
            with tracing.span(f"process {self.subject}", (message.headers for message, _ in items)):
                await self.handle([item for _, item in items])
        except Exception as error:
            alone = len(items) == 1 or isinstance(error, TransientError)
            for message, item in items:
                # One bad message must not hold back its neighbours.
                await (self.failed(message, error) if alone else self._deliver([(message, item)]))
            return
        await self.handled([message for message, _ in items])
