"""An alert payload's way in, the same from HTTP and from the bus."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from pydantic import TypeAdapter, ValidationError

from sentinel_contracts import subjects
from sentinel_contracts.base import Environment
from sentinel_runtime import clock
from sentinel_runtime.consumer import Envelope, InvalidMessageError
from sentinel_runtime.quarantine import quarantined
from sentinel_runtime.settings import Settings

from . import formats, metrics
from .controller import Controller
from .intake import Tally

_ENVIRONMENT = TypeAdapter[str](Environment)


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


def from_bus(settings: Settings, envelope: Envelope) -> Received:
    source = envelope.subject.rpartition(".")[2]
    headers = {name.lower(): value for name, value in envelope.headers.items()}
    try:
        return read(settings, source, envelope.body, headers, None)
    except formats.MalformedAlertError as error:
        raise InvalidMessageError(str(error)) from None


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
