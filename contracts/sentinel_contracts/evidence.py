"""Evidence, and what is concluded from it."""

from enum import StrEnum, auto
from typing import Literal, Self

from pydantic import Field

from .base import Component, JsonObject, Model, Time, optional
from .changes import Difference
from .samples import Samples


class Availability(StrEnum):
    COMPLETE_FOR_QUERY = "COMPLETE_FOR_QUERY"
    PARTIAL = "PARTIAL"
    STALE = "STALE"
    ACCESS_DENIED = "ACCESS_DENIED"
    SOURCE_UNAVAILABLE = "SOURCE_UNAVAILABLE"


class Phase(StrEnum):
    TRIAGE = auto()
    EVIDENCE_COLLECTION = auto()
    CORRELATION = auto()
    DIAGNOSIS = auto()
    RESPONSE_PROPOSAL = auto()


class EvidenceKind(StrEnum):
    """Kinds are independent witnesses: confidence counts kinds, never pieces."""

    SPEC = auto()
    """What an object is configured to be."""
    STATE = auto()
    """What an object's status says it is now."""
    EVENT = auto()
    METRIC = auto()
    PROBE = auto()
    LOG = auto()
    TRACE = auto()
    DATABASE = auto()
    CHANGE = auto()
    TOPOLOGY = auto()
    PERSON = auto()


class Speciality(StrEnum):
    OBSERVABILITY = auto()
    RELEASE = auto()
    RELIABILITY = auto()
    SECURITY = auto()


class Confidence(StrEnum):
    """The Confidence Level, strongest first."""

    HIGH = auto()
    MEDIUM = auto()
    LOW = auto()
    INSUFFICIENT = auto()

    def at_least(self, other: "Confidence") -> bool:
        levels = list(Confidence)
        return levels.index(self) <= levels.index(other)


class RecordedResult(Model):
    """What stays on record of a Tool Result, and what a citation resolves to."""

    id: str
    tool: str
    arguments: JsonObject
    availability: Availability
    digest: str | None = Field(None, description="Of the redacted output; null if the read failed.")
    observed_at: Time
    link: str | None = None


class Series(Model):
    """Samples of one metric, oldest first. A missing sample is left out, never zero."""

    component: Component
    metric: str
    pod: str | None = Field(None, description="Set if the samples are of one pod alone.")
    version: str | None = Field(None, description="Set if the samples are of one version alone.")
    times: Samples = Field(description="Unix seconds.")
    values: Samples

    def only(self, kept: slice) -> Self:
        return self.model_copy(update={"times": self.times[kept], "values": self.values[kept]})


class Evidence(Model):
    id: str
    component: Component
    kind: EvidenceKind
    speciality: Speciality
    claim: str
    citations: list[str] = Field(description="Ids of the Tool Results that show the claim.")
    start: Time | None = Field(None, description="When the claim began to hold, if known.")
    observed_at: Time
    availability: Availability = Field(
        Availability.COMPLETE_FOR_QUERY, description="Freshness and coverage of its worst source."
    )
    excerpt: str | None = None
    series: Series | None = None
    link: str | None = optional(None, "The query of its series, in the source's own interface.")


class ToolFailure(Model):
    tool: str
    reason: str
    recovered: bool = Field(description="A retry succeeded, so no Evidence Gap came of it.")


class EvidenceGap(Model):
    source: str = Field(description="The tool, job or model that fell short.")
    kind: EvidenceKind | None = Field(None, description="The Evidence that it would have given.")
    component: Component | None = None
    availability: Availability
    reason: str
    absent: bool = Field(
        False, description="There is no such source, as opposed to one that failed."
    )


class SecurityFinding(Model):
    """It is reported, and changes no permission."""

    kind: Literal["planted_instruction", "authentication_failures"]
    source: Literal["alert", "log", "chat"]
    component: Component | None = None
    summary: str
    excerpt: str
    citations: list[str] = []


class Basis(StrEnum):
    """What a hypothesis stands on, strongest first."""

    MECHANISM = auto()
    """A condition that holds now and is enough to produce the failure."""
    SIGNAL = auto()
    """A measured change that places the fault in the component."""
    SYMPTOM = auto()
    """The component is unwell; it may be a victim."""


class Hop(Model):
    """One entity on the path from an origin to what alerted."""

    component: Component
    link: str = Field("", description="How it depends on the one before, such as `calls`.")
    trouble: str = ""


class Hypothesis(Model):
    id: str
    component: Component
    cause: str
    summary: str = Field(description="One plain sentence: what broke and how.")
    basis: Basis
    strength: float = Field(ge=0, le=1, description="Orders one basis. Not a probability.")
    supporting: list[str] = Field(description="Evidence ids, most telling first.")
    contradicting: list[str] = []
    onset: Time | None = None
    explains: list[Component] = Field([], description="Components whose trouble follows from it.")
    facts: dict[str, str] = Field({}, description="Named particulars that a runbook can use.")
    correction: str | None = Field(None, description="The Long-Term Correction, as an instruction.")
    rejected_because: str | None = None
    path: list[Hop] = Field([], description="From the origin to what alerted.")
    diff: list[Difference] = Field([], description="Of the Change that is blamed.")
    subsumed: bool = Field(False, description="The Diagnosis says the same, more exactly.")
    proposed_by: Literal["built-in", "model"] = "built-in"


class Conflict(Model):
    """Findings that cannot both be the cause, and that the Evidence does not tell apart."""

    hypotheses: list[str]
    summary: str
    discriminating_query: str


class Diagnosis(Model):
    hypothesis_id: str
    component: Component
    cause: str
    summary: str
    confidence: Confidence
    confidence_reasons: list[str]
    supporting: list[str]
    contradicting: list[str] = []
    onset: Time | None = None
    facts: dict[str, str] = {}
    correction: str | None = None
    path: list[Hop] = Field([], description="From the origin to what alerted.")
    diff: list[Difference] = Field([], description="Of the Change that is blamed.")
    advice: str | None = Field(None, description="What a person should do now.")
    also_wrong: list[str] = Field([], description="Trouble that has no path to the alert.")


class Reconciliation(Model):
    """The result of Evidence Reconciliation. No Diagnosis means Insufficient Confidence."""

    diagnosis: Diagnosis | None
    reason: str = Field(description="Why this outcome, in one sentence.")
    hypotheses: list[Hypothesis] = Field(description="Best first; each loser says why it lost.")
    candidates: list[Component] = Field(description="Best first.")
    conflicts: list[Conflict] = []
