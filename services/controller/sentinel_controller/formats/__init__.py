"""Turns what a monitoring system sends into Alerts. Nothing here does I/O or reads a clock."""

import json
from collections.abc import Mapping
from datetime import datetime

from sentinel_contracts.alerts import Severity

from . import alertmanager, cloudevents, pagerduty
from .delivery import UNDATED, Delivery, MalformedAlertError, Reading, Rejected
from .signatures import verify_signature

__all__ = [
    "MAX_BYTES",
    "SOURCES",
    "UNDATED",
    "Delivery",
    "MalformedAlertError",
    "Rejected",
    "detect",
    "parse",
    "verify_signature",
]

_READERS = {
    "alertmanager": alertmanager.read,
    "grafana": alertmanager.read,
    "pagerduty": pagerduty.read,
    "cloudevents": cloudevents.read,
}
SOURCES = tuple(_READERS)
MAX_BYTES = 32 * 2**20


def parse(
    source: str,
    body: bytes,
    headers: Mapping[str, str],
    *,
    environment: str,
    now: datetime,
    severities: Mapping[str, Severity] = {},
) -> Delivery:
    """Raises `MalformedAlertError` for a bad envelope. A bad item is listed in `rejected`."""
    if source not in _READERS:
        raise MalformedAlertError("source", f"must be one of {', '.join(SOURCES)}")
    reading = Reading(source, environment, now, severities)
    if source == "cloudevents" and cloudevents.is_binary(headers):
        event = cloudevents.attributes_of(headers)
        if body and cloudevents.holds_json(event):
            event["data"] = _load(body)
        cloudevents.read(event, reading)
    else:
        _READERS[source](_load(body), reading)
    return reading.delivery


def detect(body: bytes) -> str:
    """Names the format of a payload that came with no address to say so."""
    document = _load(body)
    for item in document if isinstance(document, list) else [document]:
        if isinstance(item, dict) and "specversion" in item:
            return "cloudevents"
    if isinstance(document, dict):
        if "alerts" in document:
            return "grafana" if alertmanager.is_from_grafana(document) else "alertmanager"
        if "event" in document:
            return "pagerduty"
        if "event_action" in document or "messages" in document:
            raise MalformedAlertError(
                "event", "is missing. Of PagerDuty's formats, send a v3 webhook"
            )
        if "ruleName" in document:
            raise MalformedAlertError(
                "alerts", "is missing. Grafana's legacy alerts are not read; use unified alerting"
            )
    raise MalformedAlertError(
        "body",
        "has no `alerts` (Alertmanager, Grafana), `event` (PagerDuty v3) "
        "or `specversion` (CloudEvents)",
    )


def _load(body: bytes) -> object:
    if len(body) > MAX_BYTES:
        raise MalformedAlertError("body", f"is larger than {MAX_BYTES // 2**20} MiB")
    if not body.strip():
        raise MalformedAlertError("body", "is empty")
    try:
        return json.loads(body, strict=False)
    except json.JSONDecodeError as error:
        where = f"line {error.lineno}, column {error.colno}"
        raise MalformedAlertError("body", f"is not JSON ({error.msg}: {where})") from None
    except UnicodeDecodeError as error:
        raise MalformedAlertError("body", f"is not UTF-8 (byte {error.start})") from None
    except (RecursionError, ValueError):
        raise MalformedAlertError("body", "is nested too deeply or holds a huge number") from None
