"""The Source Material of one world, whichever kind of folder it came from."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from sentinel_contracts.base import Model, Time
from sentinel_contracts.tools import kubernetes as k8s

from .context import Context
from .telemetry import Logs, Metrics, Spans


class WebhookAlert(Model):
    status: str = "firing"
    labels: dict[str, str]
    annotations: dict[str, str] = {}
    startsAt: Time


class Webhook(Model):
    alerts: list[WebhookAlert]


@dataclass
class Material:
    """None is a source that was unavailable."""

    now: datetime
    namespace: str | None
    alert: dict[str, Any]
    objects: list[k8s.Object] | None = None
    metrics: Metrics | None = None
    logs: Logs | None = None
    spans: Spans | None = None
    calls: list[tuple[str, str]] | None = None
    context: Context = field(default_factory=Context)
