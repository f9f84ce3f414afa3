"""What is kept and learned after an Incident."""

from datetime import date
from typing import Literal

from pydantic import Field

from .base import Component, Model, Time
from .evidence import Confidence
from .records import Record

Priority = Literal["high", "medium", "low"]


class ActionItem(Model):
    """A Proposed Action Item until a person accepts it for an owner."""

    id: str
    summary: str
    state: Literal["proposed", "accepted", "closed"] = "proposed"
    owner: str | None = None
    priority: Priority = "medium"
    due: date | None = None
    verification: str = Field(description="How to tell that it is done.")
    accepted_by: str | None = None
    closed_at: Time | None = None
    outcome: str | None = None


class PostMortemFact(Model):
    topic: Literal["impact", "detection", "evidence", "mitigation", "recovery"]
    statement: str
    sources: list[str] = Field(description="Ids of what shows it in the Investigation State.")


class PostMortemInference(Model):
    topic: Literal["trigger", "root_cause", "contributing_factor", "ruled_out"]
    statement: str
    evidence: list[str] = Field(min_length=1)
    confidence: Confidence


class PostMortem(Model):
    investigation_id: str
    title: str
    state: Literal["in_progress", "draft", "approved"]
    reviewed_by: str | None = None
    summary: str
    facts: list[PostMortemFact]
    inferences: list[PostMortemInference]
    detection_gaps: list[str]
    action_items: list[ActionItem]
    timeline: list[Record] = Field(description="Frozen when the Investigation ends.")
    addenda: list[Record] = Field(description="What was recorded after that.")


class Conclusion(Model):
    """A Diagnosis that a person approved at review, which later Investigations cite."""

    investigation_id: str
    component: Component
    cause: str
    summary: str
    mitigation: str | None = None
    approved_by: str
    approved_at: Time


class Measures(Model):
    """How well one Investigation was run. Times count from its first Alert."""

    seconds_to_declaration: float | None = None
    seconds_to_mitigation: float | None = None
    seconds_to_recovery: float | None = None
    seconds_to_reconcile: float | None = Field(None, description="Its longest unknown outcome.")
    unsupported_claims: int = 0
    approval_bypass_attempts: int = 0
    handoff_corrections: int = 0
    recovery_regressions: int = 0
    action_items_accepted: int = 0
    action_items_closed: int = 0
