"""An Alert as SENTINEL understands it, whatever format it arrived in."""

from collections.abc import Sequence
from datetime import datetime
from enum import StrEnum
from functools import lru_cache

from pydantic import Field

from .base import Component, Environment, Model, Time
from .digest import derive_id


class Severity(StrEnum):
    """Most severe first."""

    CRITICAL = "critical"
    ERROR = "error"
    WARNING = "warning"
    UNKNOWN = "unknown"
    INFO = "info"

    @property
    def rank(self) -> int:
        return _RANKS[self]


_RANKS = {severity: rank for rank, severity in enumerate(Severity)}


class Alert(Model):
    source: str
    fingerprint: str
    environment: Environment
    name: str
    service: str | None = None
    namespace: str | None = None
    about: list[Component] = Field(
        [],
        description="What it is about, most exact first, and never what merely measured it. "
        "A node may go by its address. Empty for a whole namespace or cluster.",
    )
    severity: Severity = Severity.UNKNOWN
    summary: str = ""
    description: str = Field("", description="The rule's own account of the trouble.")
    runbook_url: str | None = Field(None, description="Always an http or https address.")
    labels: dict[str, str] = {}
    altered_labels: list[str] = Field(
        [], description="Those that were added, redacted or cut, and so differ at the sender."
    )
    link: str | None = None
    started_at: Time
    firing: bool = True
    ended_at: Time | None = None

    @property
    def sent_labels(self) -> dict[str, str]:
        """Those that the sender holds too, and that a silence can therefore match."""
        return {name: text for name, text in self.labels.items() if name not in self.altered_labels}

    @property
    def episode(self) -> str:
        """Names one firing of the alert: a repeat shares it and a re-fire does not."""
        return _episode(self.environment, self.source, self.fingerprint, self.started_at)


@lru_cache(maxsize=8192)
def _episode(environment: str, source: str, fingerprint: str, started_at: datetime) -> str:
    return derive_id("ep", environment, source, fingerprint, started_at)


def notes_of(alerts: Sequence[Alert]) -> list[tuple[str, str]]:
    """What the first few rules say of themselves, labelled for a reader, each thing once."""
    first: dict[str, Alert] = {}
    for alert in alerts:
        first.setdefault(alert.name, alert)
    rules = list(first.values())[:3]
    said = (" ".join(a.description.split()) for a in rules)
    notes = [("Alert says", one if len(one) <= 600 else f"{one[:599]}…") for one in said if one]
    notes += [("Runbook", alert.runbook_url) for alert in rules if alert.runbook_url]
    return list(dict.fromkeys(notes))
