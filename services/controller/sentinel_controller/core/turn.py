"""One decision in the making: the new state, and all that must be committed with it."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any

from pydantic import BaseModel

from sentinel_contracts.digest import derive_id
from sentinel_contracts.evidence import Phase
from sentinel_contracts.investigation import Kind, Status
from sentinel_contracts.jobs import Job
from sentinel_contracts.policy import Policy
from sentinel_contracts.records import Record, RecordKind
from sentinel_contracts.remediation import Operation, Verification
from sentinel_contracts.tools.contract import ToolContract

from .inputs import RefusedError
from .state import Rules, State

SENTINEL = "sentinel"

_MOVES = {
    Status.OPEN: {Status.TRIAGE},
    Status.TRIAGE: {Status.INVESTIGATING, Status.MONITORING},
    Status.INVESTIGATING: {Status.MITIGATING, Status.MONITORING},
    Status.MITIGATING: {Status.MONITORING, Status.INVESTIGATING},
    Status.MONITORING: {Status.RESOLVED, Status.MITIGATING, Status.INVESTIGATING, Status.TRIAGE},
    Status.RESOLVED: {Status.REVIEW, Status.TRIAGE},
    Status.REVIEW: set(),
}


@dataclass(frozen=True)
class Message:
    """An Internal Incident Update, notice or page, for the executor to send."""

    seq: int
    tool: str
    topic: str
    """A later message on the same topic replaces or follows the first."""
    arguments: dict[str, Any]


@dataclass
class Turn:
    state: State
    now: datetime
    rules: Rules
    records: list[Record] = field(default_factory=list)
    jobs: list[Job] = field(default_factory=list)
    operations: list[Operation] = field(default_factory=list)
    settled: list[Operation] = field(default_factory=list)
    verifications: list[Verification] = field(default_factory=list)
    messages: list[Message] = field(default_factory=list)
    refusal: RefusedError | None = None
    wake_at: datetime | None = None

    @property
    def policy(self) -> Policy:
        return self.rules.policy

    @property
    def concluded(self) -> bool:
        phases = (r.detail["phase"] for r in self.records if r.kind is RecordKind.PHASE)
        return Phase.DIAGNOSIS in phases

    def record(
        self,
        kind: RecordKind,
        summary: str,
        *,
        actor: str = SENTINEL,
        subject: str | None = None,
        event_time: datetime | None = None,
        observed_at: datetime | None = None,
        evidence: Sequence[str] = (),
        supersedes: str | None = None,
        detail: BaseModel | dict[str, Any] | None = None,
    ) -> Record:
        self.state.record_count += 1
        if isinstance(detail, BaseModel):
            detail = detail.model_dump(mode="json", exclude_none=True)
        record = Record(
            id=self.state.name("r", self.state.record_count),
            seq=self.state.record_count,
            kind=kind,
            actor=actor,
            summary=summary,
            event_time=event_time or observed_at or self.now,
            observed_at=observed_at or self.now,
            recorded_at=self.now,
            policy_revision=self.policy.revision,
            subject=subject,
            evidence=list(evidence),
            supersedes=supersedes,
            detail=detail or {},
        )
        self.records.append(record)
        return record

    def revise(self, kind: RecordKind, subject: str, summary: str, **rest: Any) -> None:
        """Records what is now held of a subject, superseding its last record, if that is news."""
        fingerprint = derive_id("f", summary, sorted(rest.get("evidence", ())))
        earlier, held = self.state.recorded.get(subject, (None, None))
        if held == fingerprint:
            return
        record = self.record(kind, summary, subject=subject, supersedes=earlier, **rest)
        self.state.recorded[subject] = (record.id, fingerprint)

    def transition(
        self, to: Status, reason: str, *, actor: str = SENTINEL, evidence: Sequence[str] = ()
    ) -> None:
        was = self.state.status
        if to is was:
            return
        if to not in _MOVES[was]:
            raise ValueError(f"the status cannot go from {was} to {to}")
        self.state.status = to
        detail = {"from": was.value, "to": to.value, "reason": reason}
        summary = f"{was} → {to}: {reason}"
        self.record(RecordKind.TRANSITION, summary, actor=actor, evidence=evidence, detail=detail)

    def enter(self, phase: Phase) -> None:
        if phase is not self.state.phase:
            self.state.phase = phase
            name = phase.replace("_", " ").title()
            self.record(RecordKind.PHASE, f"{name} began", detail={"phase": phase.value})

    def send(self, contract: ToolContract[Any, Any], topic: str, **arguments: Any) -> None:
        if not self.rules.read_only:
            self.state.message_count += 1
            self.messages.append(Message(self.state.message_count, contract.name, topic, arguments))

    def lead_with_last_message(self) -> None:
        """A thread's head tells how the turn ended, yet must be sent before what goes under it."""
        order = zip([*self.messages[-1:], *self.messages[:-1]], self.messages, strict=True)
        self.messages = [replace(message, seq=place.seq) for message, place in order]

    def count(self, measure: str, more: int = 1) -> None:
        total = getattr(self.state.measures, measure) + more
        self.state.measures = self.state.measures.model_copy(update={measure: total})

    def time(self, measure: str) -> None:
        """Sets a measure to the time since the first Alert, unless it is already set."""
        if getattr(self.state.measures, measure) is None:
            seconds = (self.now - self.state.opened_at).total_seconds()
            self.state.measures = self.state.measures.model_copy(update={measure: seconds})

    def require_active(self) -> None:
        if not self.state.active:
            raise RefusedError("conflict", self.state.ending)

    def require_incident(self, what: str) -> None:
        if self.state.kind is not Kind.INCIDENT:
            advice = f"Promote it first: sentinel promote {self.state.id}"
            raise RefusedError("conflict", f"A Watch allows no {what}. {advice}")
