"""What the control room is told: the work of each stage, and events as they happen."""

from enum import StrEnum, auto
from typing import Literal

from pydantic import Field, JsonValue

from .base import Model, Time


class Agent(StrEnum):
    """A view of one stage of the work. None is a process of its own."""

    SENTINEL = auto()
    DETECTIVE = auto()
    PRODUCER = auto()
    RESPONDER = auto()
    WRAP = auto()


class AgentStatus(Model):
    agent: Agent
    state: Literal["idle", "running", "blocked"] = Field(
        description="Blocked if any of its Investigations waits for a person."
    )
    active_incidents: list[str] = Field(description="Up to 50 ids, the blocked ones first.")
    active: int
    blocked: int


class EventType(StrEnum):
    SENTINEL_ALERT = auto()
    DETECTIVE_FINDING = auto()
    PRODUCER_BRIEF = auto()
    RESPONDER_ACTION_PENDING = auto()
    RESPONDER_ACTION_EXECUTED = auto()
    INCIDENT_RESOLVED = auto()
    POSTMORTEM_READY = auto()
    INVESTIGATION_UPDATED = auto()
    """Its state changed in any way."""
    CATCH_UP = auto()
    """Events were missed. What is read after this is current, and later changes are sent."""
    HEARTBEAT = auto()


class LiveEvent(Model):
    """One message of the WebSocket. Later releases may add types."""

    type: EventType
    incident_id: str | None = Field(None, description="The Investigation's id.")
    agent: Agent | None = None
    timestamp: Time
    payload: dict[str, JsonValue] = {}
