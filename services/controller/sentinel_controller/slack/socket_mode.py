"""Socket Mode: clicks over a connection that the controller opens, so it needs no public address.

Each controller keeps its own, and Slack sends a click to any one of them.
"""

import asyncio
import random
import time

import structlog
from prometheus_client import Gauge
from pydantic import JsonValue, ValidationError
from websockets.asyncio.client import ClientConnection, connect
from websockets.exceptions import ConnectionClosed

from sentinel_contracts.base import Model
from sentinel_runtime.errors import UserError
from sentinel_runtime.secret import Secret

from .clicks import MAX_BYTES, Clicks
from .web import SlackError, Web

_FIRST_WAIT_SECONDS, _LONGEST_WAIT_SECONDS = 0.1, 30.0
_LONGEST_RETRY_AFTER_SECONDS = 900

_CONNECTIONS = Gauge("sentinel_slack_connections", "Open Socket Mode connections.")

_log = structlog.get_logger()


class _Envelope(Model):
    type: str
    envelope_id: str | None = None
    reason: str | None = None
    payload: JsonValue = None


class _Acknowledgement(Model):
    envelope_id: str


class SocketMode:
    def __init__(self, app_token: Secret, web: Web, clicks: Clicks) -> None:
        self._app_token, self._web, self._clicks = app_token, web, clicks

    async def run(self) -> None:
        wait, old = _FIRST_WAIT_SECONDS, None
        async with asyncio.TaskGroup() as group:
            while True:
                began, asked = time.monotonic(), 0.0
                try:
                    link = await self._connect()
                except SlackError as error:
                    _log.warning("cannot connect to Slack", reason=str(error))
                    asked = min(error.retry_after or 0, _LONGEST_RETRY_AFTER_SECONDS)
                else:
                    ending = asyncio.Event()
                    group.create_task(self._listen(link, ending))
                    # Slack warns before it closes a connection. The old one is heard until the
                    # new one is open, so that no click falls between them.
                    if old:
                        group.create_task(old.close())
                    old = link
                    await ending.wait()
                    if time.monotonic() - began > _LONGEST_WAIT_SECONDS:
                        wait = _FIRST_WAIT_SECONDS
                await asyncio.sleep(asked + wait * random.uniform(0.5, 1))
                wait = min(2 * wait, _LONGEST_WAIT_SECONDS)

    async def _connect(self) -> ClientConnection:
        try:
            address = await self._web.socket_address(self._app_token.read())
            # The library's pings find a connection that has silently died.
            return await connect(address, max_size=MAX_BYTES, close_timeout=2)
        except SlackError:
            raise
        except UserError as error:
            raise SlackError(str(error)) from None
        except Exception as error:
            # Whatever Slack or a proxy answers, the rest of the controller must go on.
            raise SlackError(f"the connection failed ({type(error).__name__})") from None

    async def _listen(self, link: ClientConnection, ending: asyncio.Event) -> None:
        try:
            with _CONNECTIONS.track_inprogress():
                async for frame in link:
                    await self._take(frame, link, ending)
        except ConnectionClosed:
            _log.warning("lost the connection to Slack")
        finally:
            ending.set()
            await link.close()

    async def _take(
        self, frame: str | bytes, link: ClientConnection, ending: asyncio.Event
    ) -> None:
        try:
            envelope = _Envelope.model_validate_json(frame)
        except ValidationError:
            _log.warning("Slack sent something that is no envelope")
            return
        if envelope.type == "hello":
            _log.info("connected to Slack")
        elif envelope.type == "disconnect":
            _log.info("Slack is ending the connection", reason=envelope.reason)
            ending.set()
        elif envelope.type == "interactive" and not self._clicks.take(envelope.payload):
            # With no acknowledgement, Slack shows the clicker that the click failed.
            return
        if envelope.envelope_id:
            await link.send(_Acknowledgement(envelope_id=envelope.envelope_id).model_dump_json())
