"""An alert payload's way in, the same from HTTP and from the bus."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from pydantic import TypeAdapter, ValidationError

from sentinel_contracts import subjects
from sentinel_contracts.base import Environment
from sentinel_runtime import clock, tracing
from sentinel_runtime.consumer import Envelope, InvalidMessageError
from sentinel_runtime.quarantine import quarantined
from sentinel_runtime.settings import Settings

from . import formats, metrics
from .controller import Controller
from .intake import Tally

_ENVIRONMENT = TypeAdapter[str](Environment)
_REMEMBERED, _REMEMBERED_BYTES = 8192, 2048
_OF_ONE_MESSAGE = ("nats-msg-id", tracing.HEADER)


@dataclass(frozen=True)
class Received:
    source: str
    environment: str
    delivery: formats.Delivery


def read(
    settings: Settings,
    source: str,
    body: bytes,
    headers: Mapping[str, str],
    environment: str | None,
) -> Received:
    """Raises `MalformedAlertError`. Header names are in lower case."""
    named = environment or headers.get(subjects.ENVIRONMENT_HEADER.lower())
    try:
        environment = _ENVIRONMENT.validate_python(named or settings.default_environment)
    except ValidationError:
        raise formats.MalformedAlertError("environment", "is not a plain name") from None
    severities = settings.policy.severities
    delivery = formats.parse(
        source, body, headers, environment=environment, now=clock.now(), severities=severities
    )
    return Received(source, environment, delivery)


class BusReader:
    """Most of a storm is a sender repeating itself to the byte, and each body is read once."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._recent: dict[object, Received] = {}

    def __call__(self, envelope: Envelope) -> Received:
        source = envelope.subject.rpartition(".")[2]
        headers = {name.lower(): value for name, value in envelope.headers.items()}
        told = (item for item in headers.items() if item[0] not in _OF_ONE_MESSAGE)
        key = (source, hashlib.sha256(envelope.body).digest(), *told)
        if received := self._recent.get(key):
            return received
        try:
            received = read(self._settings, source, envelope.body, headers, None)
        except formats.MalformedAlertError as error:
            raise InvalidMessageError(str(error)) from None
        # An end, or an alert with no start, may take its time from the clock.
        timeless = (a.firing and formats.UNDATED not in a.labels for a in received.delivery.alerts)
        if all(timeless) and len(envelope.body) <= _REMEMBERED_BYTES:
            if len(self._recent) == _REMEMBERED:
                self._recent.clear()
            self._recent[key] = received
        return received


async def store(controller: Controller, received: Sequence[Received]) -> Tally:
    rejected = [
        quarantined(
            subjects.alerts(one.source),
            item.payload.encode(errors="replace"),
            f"{item.field}: {item.reason}",
            one.environment,
        )
        for one in received
        for item in one.delivery.rejected
    ]
    await controller.quarantine(rejected)
    tally = await controller.take_alerts([a for one in received for a in one.delivery.alerts])
    metrics.ALERTS.labels("rejected").inc(len(rejected))
    metrics.ALERTS.labels("ignored").inc(sum(one.delivery.ignored for one in received))
    metrics.ALERTS.labels("truncated").inc(sum(one.delivery.truncated for one in received))
    return tally
