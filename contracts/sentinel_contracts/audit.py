"""Audit Events, their chained form, and quarantined messages."""

from pydantic import Field

from .base import JsonObject, Model, Time


class AuditEvent(Model):
    id: str = Field(max_length=200)
    investigation_id: str = Field(max_length=200, description="The chain that it belongs to.")
    kind: str
    actor: str
    summary: str
    event_time: Time
    observed_at: Time
    detail: JsonObject = {}
    sensitive: JsonObject = Field(
        {}, description="Never stored: the chain keeps a keyed hash of each value."
    )


class AuditBatch(Model):
    id: str = Field(max_length=200)
    events: list[AuditEvent]


class AuditEntry(Model):
    """One link of a chain. `mac` covers `previous`, `chain`, `seq` and `event`."""

    chain: str
    seq: int
    event: str = Field(description="The Audit Event as canonical JSON, exactly as it was hashed.")
    previous: str
    key_id: str
    mac: str


class ChainHead(Model):
    """The signed end of a chain, without which a chain cut short would still verify."""

    chain: str
    length: int
    mac: str
    key_id: str
    signature: str


class ChainQuery(Model):
    chain: str = Field(max_length=200)


class ChainVerdict(Model):
    chain: str
    length: int
    problem: str | None = Field(None, description="Null if the chain verifies.")


class QuarantinedMessage(Model):
    id: str
    subject: str
    reason: str
    payload: str = Field(description="Redacted, and cut if it is long.")
    truncated: bool = False
    environment: str | None = None
    at: Time
