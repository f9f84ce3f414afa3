"""Policy: what counts as an Incident, who may approve what, and what recovery means."""

from collections.abc import Sequence
from fnmatch import fnmatchcase
from functools import cached_property
from typing import Self

from pydantic import Field, model_validator

from .alerts import Severity
from .base import Name, Strict
from .digest import digest
from .evidence import Confidence
from .remediation import CommandRole, Risk

_DAY = 86_400


def matches(name: str, patterns: Sequence[str]) -> bool:
    """No pattern at all matches every name."""
    return not patterns or any(fnmatchcase(name, pattern) for pattern in patterns)


class ApprovalRule(Strict):
    services: list[str] = Field([], description="Patterns such as `pay*`. Empty matches all.")
    environments: list[str] = []
    tools: list[str] = Field([], description="Patterns such as `comms.*`.")
    risk: Risk | None = None
    approvers: list[Name] = Field([], description="These people may approve,")
    roles: list[CommandRole] = Field([], description="and whoever holds one of these roles.")
    approvals: int = Field(1, ge=1, le=5, description="How many different people must.")


class Policy(Strict):
    incident_severities: list[Severity] = Field(
        [Severity.CRITICAL, Severity.ERROR], description="Other alerts open a Watch."
    )
    severities: dict[str, Severity] = Field({}, description="What your own labels mean.")
    default_commander: Name | None = Field(None, description="Commands when no one is on call.")
    service_owners: dict[str, list[Name]] = Field({}, description="People, by service pattern.")
    approval_rules: list[ApprovalRule] = Field(
        [], description="The first that matches applies. With none, any one approver may approve."
    )
    minimum_confidence: Confidence = Field(
        Confidence.MEDIUM, description="A weaker Diagnosis leads to no Approval Request."
    )
    approval_seconds: int = Field(900, ge=1, le=_DAY, description="Until a request expires.")
    recovery_seconds: int = Field(300, ge=1, le=_DAY, description="Of unbroken health.")
    recovery_give_up_seconds: int = Field(1200, ge=1, le=2 * _DAY)
    recovery_max_gap_seconds: int = Field(90, ge=1, le=3600)
    update_seconds: int = Field(1800, ge=60, le=_DAY, description="Between status updates.")
    reopen_seconds: int = Field(
        25 * 3600, ge=0, le=31 * _DAY, description="An alert that is back so soon reopens its own."
    )
    job_seconds: int = Field(30, ge=1, le=3600, description="Until a job is issued again.")
    max_investigating: int = Field(
        32, ge=1, description="More Investigations wait in a queue; critical ones get twice this."
    )

    @model_validator(mode="after")
    def _leaves_time_to_recover(self) -> Self:
        if self.recovery_give_up_seconds <= self.recovery_seconds:
            raise ValueError("recovery_give_up_seconds must be more than recovery_seconds")
        return self

    @cached_property
    def revision(self) -> str:
        return digest(self).removeprefix("sha256:")[:12]
