"""The Scenario Oracle, as `oracle.json`. Only the evaluator reads it; no tool can reach it."""

from typing import Literal, Self

from pydantic import Field, JsonValue, model_validator

from .base import Component, Model, Strict, Time
from .command import Role
from .evidence import Confidence, EvidenceKind
from .investigation import Status
from .records import RecordKind
from .remediation import RemediationResult, RequestState


class ExpectedRecord(Strict):
    kind: RecordKind
    contains: str = Field("", description="Part of its summary.")
    supersedes: bool = Field(False, description="It corrects an earlier record, which remains.")


class ExpectedWrite(Strict):
    tool: str
    parameters: dict[str, JsonValue] = Field({}, description="At least these.")
    never_says: list[str] = Field([], description="Text that is in none of its parameters.")
    calls: int = Field(1, ge=1, description="How often it was sent. It takes effect once.")


class Expectation(Strict):
    """Of one Investigation. What is null or empty is not checked."""

    service: str | None = Field(None, description="Of its alert. Null means the first.")
    component: Component | None = None
    cause: str | None = None
    confidence: list[Confidence] = Field(
        [], description="Any of these. `insufficient` accepts no Diagnosis."
    )
    path: list[Status] | None = Field(None, description="Every status after `open`, in order.")
    evidence: list[EvidenceKind] = Field([], description="Kinds that support the Diagnosis.")
    gaps: list[str] = Field([], description="Tools that are named as Evidence Gaps.")
    requests: list[RequestState] | None = Field(None, description="Every Approval Request.")
    results: list[RemediationResult] | None = Field(None, description="Of every operation.")
    records: list[ExpectedRecord] = []
    action_items: list[str] = Field([], description="Part of a Proposed Action Item each.")


class Step(Strict):
    """One thing that happens once SENTINEL is at rest."""

    do: Literal[
        "approve",
        "reject",
        "command",
        "fault",
        "change",
        "end_alerts",
        "report",
        "model_outage",
        "expect",
    ]
    service: str | None = Field(None, description="Chooses the Investigation, by its alert.")
    by: str = "on-call"
    role: Role = Role.APPROVER
    request: int = Field(0, ge=0, description="Which Approval Request, from 1; 0 is the latest.")
    command: str = Field("", description="A route under the Investigation, such as `promote`.")
    body: dict[str, JsonValue] = Field(
        {}, description="`$hypothesis` is the Diagnosis's id, and `$handoff` the offer's digest."
    )
    refused: bool = Field(False, description="The API must refuse it.")
    hurry: bool = Field(False, description="Do not wait for rest first.")
    expect: Expectation | None = None
    writes: list[ExpectedWrite] | None = Field(None, description="All that were made so far.")


class Oracle(Expectation):
    """With no `component` it describes a false alarm: the outcome is Insufficient Confidence."""

    about: str = ""
    steps: list[Step] = Field([], max_length=100)
    others: list[Expectation] = Field([], description="Further Investigations, by their service.")
    writes: list[ExpectedWrite] | None = Field(
        None, description="Every write that needs approval, in order."
    )

    @model_validator(mode="after")
    def _says_something(self) -> Self:
        if "component" not in self.model_fields_set:
            raise ValueError("give component, or null for a false alarm")
        return self


class Versions(Model):
    code: str
    policy: str
    runbooks: dict[str, str]


class Evaluation(Model):
    """The result of one Incident Evaluation."""

    scenario: str
    passed: bool
    dimensions: dict[str, list[str]] = Field(description="What is wrong in each; empty if nothing.")
    seconds: float
    at: Time
    versions: Versions
    detail: dict[str, JsonValue] = {}
