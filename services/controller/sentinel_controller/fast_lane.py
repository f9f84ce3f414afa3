"""Takes critical alerts as they are published, while their stream has a storm to get through.

The stream still delivers each one in its turn, and it is then a duplicate. So whatever is missed
here is only later, and never lost.
"""

import asyncio
import re
from collections import deque
from contextlib import suppress

from nats.aio.msg import Msg

from sentinel_contracts import subjects
from sentinel_contracts.alerts import Severity
from sentinel_runtime.alert_labels import severity_table
from sentinel_runtime.consumer import BUS_ERRORS, Consumer, Envelope, InvalidMessageError
from sentinel_runtime.periodic import Periodic

from . import deliveries
from .controller import Controller

# If the storm itself is critical, these two keep it from being read twice over.
_NEWEST, _REST_SECONDS = 100, 0.05


class FastLane(Periodic):
    def __init__(self, controller: Controller, stream: Consumer[deliveries.Received]) -> None:
        super().__init__(60, self._take)
        self._controller, self._stream = controller, stream
        self._heard: deque[Msg] = deque(maxlen=_NEWEST)
        table = severity_table(controller.settings.policy.severities)
        words = ("[ _.-]?".join(map(re.escape, w)) for w in table if table[w] is Severity.CRITICAL)
        # Parsing every message of a storm twice would halve the intake.
        self._hint = re.compile(f'"(?:{"|".join(words)})"'.encode(), re.IGNORECASE)

    async def run(self) -> None:
        await self._controller.bus.overhear(subjects.ALERTS, self._hear)
        await super().run()

    async def _hear(self, message: Msg) -> None:
        if self._hint.search(message.data):
            self._heard.append(message)
            self.nudge()

    async def _take(self) -> None:
        heard = [self._heard.popleft() for _ in range(len(self._heard))]
        if heard and await self._others_wait(len(heard)):
            await self._store(heard)
            await asyncio.sleep(_REST_SECONDS)

    async def _others_wait(self, heard: int) -> bool:
        """The server is asked, as this replica may not yet have fetched any of the storm."""
        try:
            return await self._controller.bus.backlog(subjects.ALERTS) > heard
        except BUS_ERRORS:
            return True

    async def _store(self, heard: list[Msg]) -> None:
        alerts = []
        for message in heard:
            with suppress(InvalidMessageError):
                envelope = Envelope(message.subject, message.data, message.headers or {})
                alerts += self._stream.decode(envelope).delivery.alerts
        if critical := [a for a in alerts if a.firing and a.severity is Severity.CRITICAL]:
            await self._controller.take_alerts(critical)
