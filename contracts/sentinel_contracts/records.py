"""The append-only record of an Investigation."""

from enum import StrEnum, auto

from pydantic import Field

from .base import JsonObject, Model, Time


class RecordKind(StrEnum):
    ALERT = auto()
    PHASE = auto()
    TRANSITION = auto()
    OBSERVATION = auto()
    GAP = auto()
    HYPOTHESIS = auto()
    INTERPRETATION = auto()
    PROPOSAL = auto()
    DECISION = auto()
    RECEIPT = auto()
    VERIFICATION = auto()
    ASSIGNMENT = auto()
    SNAPSHOT = auto()
    UPDATE = auto()
    SECURITY = auto()
    REFUSAL = auto()
    REVIEW = auto()
    MODEL = auto()
    QUESTION = auto()


class Record(Model):
    id: str
    seq: int = Field(description="Counts from 1 in each Investigation, with no holes.")
    kind: RecordKind
    actor: str
    summary: str
    event_time: Time = Field(description="When it happened, by its source's clock.")
    observed_at: Time = Field(description="When SENTINEL learned of it.")
    recorded_at: Time
    policy_revision: str
    subject: str | None = Field(None, description="The id of what it is about.")
    evidence: list[str] = []
    supersedes: str | None = Field(None, description="The earlier record that it corrects.")
    detail: JsonObject = {}
