"""The connection to NATS JetStream, and the one place where streams are provisioned."""

from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any

import nats.errors
import structlog
from faststream import AckPolicy, BaseMiddleware, StreamMessage
from faststream.nats import JStream, NatsBroker, PullSub
from faststream.security import BaseSecurity, SASLPlaintext
from nats.aio.client import Client
from nats.aio.msg import Msg
from nats.js import JetStreamContext, api
from nats.js.errors import APIError, NotFoundError
from pydantic import BaseModel

from sentinel_contracts import subjects
from sentinel_contracts.subjects import stream_of

from . import channels, tracing
from .errors import TransientError
from .settings import BusSettings
from .tls import trusting

ACK_WAIT_SECONDS = 5.0
MAX_MESSAGE_BYTES = 2**20 - 4096
_GRACE_SECONDS = 14
_PING_SECONDS = 5
_MOST_OVERHEARD = 50_000
_NO_SUCH_STREAM = 10059

_log = structlog.get_logger()


def _files_are_gone(error: APIError) -> bool:
    """The server goes on listing a stream whose folder was deleted, and can never use it again."""
    return "no such file or directory" in (error.description or "")


class Bus:
    def __init__(self, settings: BusSettings, service: str) -> None:
        self._settings = settings
        self._service = service
        tls = trusting(settings.ca_file) if settings.ca_file else None
        security = BaseSecurity(tls)
        if settings.user and settings.password:
            security = SASLPlaintext(settings.user, settings.password.read(), tls)
        self._broker = NatsBroker(
            settings.url.split(","),
            name=f"sentinel-{service}",
            security=security,
            inbox_prefix=self._inbox,
            max_reconnect_attempts=-1,
            reconnect_time_wait=1,
            # A server that has gone without a word is given up after two unanswered pings.
            ping_interval=_PING_SECONDS,
            error_cb=self._log_error,
            logger=None,
            graceful_timeout=_GRACE_SECONDS,
        )
        self._publishers = channels.publishers(self._broker)
        self._client: Client | None = None

    async def connect(self) -> None:
        """Waits for as long as the server is away."""
        self._client = await self._broker.connect()

    async def close(self) -> None:
        if self._client is not None:
            with suppress(nats.errors.Error, OSError):
                await self._client.close()

    @property
    def connected(self) -> bool:
        return self._client is not None and self._client.is_connected

    async def send(self, subject: str, message: BaseModel, message_id: str) -> None:
        if not isinstance(message, channels.CONTRACTS[subject]):
            raise TypeError(f"{subject} does not carry a {type(message).__name__}")
        await self.publish(subject, message.model_dump_json().encode(), message_id)

    async def publish(
        self, subject: str, payload: bytes, message_id: str, trace: str | None = None
    ) -> None:
        """Takes a message that is already encoded. Returns once the stream has stored it."""
        self._require_connection()
        headers = {"Nats-Msg-Id": message_id}
        if trace := trace or tracing.current():
            headers[tracing.HEADER] = trace
        try:
            if publisher := self._publishers.get(subject):
                await publisher.publish(payload, headers=headers)
            else:
                stream, seconds = stream_of(subject), channels.PUBLISH_SECONDS
                await self._broker.publish(
                    payload, subject, stream=stream, headers=headers, timeout=seconds
                )
        except (nats.errors.Error, TimeoutError) as error:
            raise TransientError(f"cannot publish to {subject}: {error!r}") from error

    async def request(self, subject: str, payload: bytes) -> bytes:
        try:
            return (await self._require_connection().request(subject, payload, timeout=10)).data
        except (nats.errors.Error, TimeoutError) as error:
            raise TransientError(f"no answer on {subject}: {error!r}") from error

    async def answer(self, subject: str, reply: Callable[[bytes], Awaitable[bytes]]) -> None:
        async def respond(message: Msg) -> None:
            await message.respond(await reply(message.data))

        await self._require_connection().subscribe(subject, self._service, respond)

    async def recall(self, subject: str) -> bytes | None:
        """The last message that was posted on a subject."""
        jetstream, stream = self._jetstream(), stream_of(subject)
        try:
            try:
                return (await jetstream.get_last_msg(stream, subject)).data
            except NotFoundError as error:
                if error.err_code == _NO_SUCH_STREAM:
                    kept = api.StorageType("memory" if subject == subjects.LIVE_MARKS else "file")
                    await jetstream.add_stream(
                        name=stream,
                        subjects=[subject],
                        storage=kept,
                        max_msgs=1,
                        max_bytes=2**20,
                        num_replicas=self._settings.replicas,
                    )
                return None
        except (nats.errors.Error, TimeoutError) as error:
            raise TransientError(f"cannot read {subject}: {error!r}") from error

    async def post(self, subject: str, payload: bytes) -> None:
        """Replaces the subject's one message."""
        jetstream = self._jetstream()
        try:
            try:
                await jetstream.publish(subject, payload)
            except APIError as error:
                if not _files_are_gone(error):
                    raise
                await jetstream.purge_stream(stream_of(subject))
                await jetstream.publish(subject, payload)
        except (nats.errors.Error, TimeoutError) as error:
            raise TransientError(f"cannot publish to {subject}: {error!r}") from error

    async def provision(self, subject: str) -> None:
        """Creates the stream if it is missing, and leaves an operator's limits alone if not."""
        jetstream, stream = self._jetstream(), stream_of(subject)
        try:
            await jetstream.stream_info(stream)
        except NotFoundError:
            await jetstream.add_stream(
                name=stream,
                subjects=[subject],
                retention=api.RetentionPolicy.WORK_QUEUE,
                discard=api.DiscardPolicy.NEW,
                max_bytes=self._settings.stream_bytes,
                num_replicas=self._settings.replicas,
            )
        try:
            await self.confirm(subject)
        except APIError as error:
            if not _files_are_gone(error):
                raise
            # Its messages went with the folder. These two calls make the server write a new one.
            _log.warning("the stream's files are gone; beginning it again", stream=stream)
            await jetstream.purge_stream(stream)
            await jetstream.delete_consumer(stream, self._service)
            await self.confirm(subject)

    async def confirm(self, subject: str) -> None:
        """Declares the consumer. The server writes that down, which shows that it still can."""
        await self._jetstream().add_consumer(
            stream_of(subject),
            durable_name=self._service,
            ack_policy=api.AckPolicy.EXPLICIT,
            ack_wait=ACK_WAIT_SECONDS,
            max_ack_pending=10_000,
            max_waiting=4096,
        )

    async def backlog(self, subject: str) -> int:
        """Raises if the stream or its consumer is gone."""
        info = await self._jetstream().consumer_info(stream_of(subject), self._service)
        return (info.num_pending or 0) + (info.num_ack_pending or 0)

    def subscriber(
        self, subject: str, decoder: Callable[[StreamMessage[Msg]], Awaitable[Any]]
    ) -> Any:
        """It neither declares the stream nor acknowledges: `provision` and middleware do."""
        return self._broker.subscriber(
            subject,
            stream=JStream(stream_of(subject), declare=False),
            durable=self._service,
            pull_sub=PullSub(1, timeout=ACK_WAIT_SECONDS / 2),
            inbox_prefix=f"{self._inbox}.".encode(),
            ack_policy=AckPolicy.MANUAL,
            no_reply=True,
            decoder=decoder,
        )

    def use(self, middleware: type[BaseMiddleware[Any, Msg]]) -> None:
        self._broker.add_middleware(middleware)

    async def overhear(self, subject: str, hear: Callable[[Msg], Awaitable[None]]) -> None:
        """One replica hears each message as it is published, at most once. The stream keeps it."""
        await self._require_connection().subscribe(
            subject, self._service, hear, pending_msgs_limit=_MOST_OVERHEARD
        )

    async def subscribe(self, subject: str) -> JetStreamContext.PullSubscription:
        return await self._jetstream().pull_subscribe_bind(
            self._service, stream_of(subject), inbox_prefix=f"{self._inbox}.".encode()
        )

    @property
    def _inbox(self) -> str:
        return f"_INBOX.{self._service}"

    def _jetstream(self) -> JetStreamContext:
        return self._require_connection().jetstream(timeout=3)

    def _require_connection(self) -> Client:
        if self._client is None or not self._client.is_connected:
            raise TransientError("the bus is not connected")
        return self._client

    async def _log_error(self, error: Exception) -> None:
        # A publish that the server denies shows only here; the caller sees a timeout.
        _log.warning("bus error", error=repr(error))
