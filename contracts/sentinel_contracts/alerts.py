"""An Alert as SENTINEL understands it, whatever format it arrived in."""

from enum import StrEnum

from .base import Environment, Model, Time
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
        return list(Severity).index(self)


class Alert(Model):
    source: str
    fingerprint: str
    environment: Environment
    name: str
    service: str | None = None
    namespace: str | None = None
    severity: Severity = Severity.UNKNOWN
    summary: str = ""
    labels: dict[str, str] = {}
    link: str | None = None
    started_at: Time
    firing: bool = True
    ended_at: Time | None = None

    @property
    def episode(self) -> str:
        """Names one firing of the alert: a repeat shares it and a re-fire does not."""
        return derive_id("ep", self.environment, self.source, self.fingerprint, self.started_at)
