"""Writes decided turns: the versioned state, its records, the executor's work and the outbox."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain
from typing import Any

from pydantic_core import to_json
from sqlalchemy import Connection, delete, insert

from sentinel_contracts import subjects
from sentinel_contracts.alerts import Severity
from sentinel_contracts.audit import AuditEvent
from sentinel_contracts.investigation import InvestigationSummary
from sentinel_contracts.jobs import JobKind
from sentinel_contracts.records import Record
from sentinel_contracts.remediation import Order
from sentinel_runtime import clock
from sentinel_runtime.store import operations, outbox, tables
from sentinel_runtime.store.bulk import insert_all, update_all
from sentinel_runtime.store.outbox import Outgoing

from . import indexes, joining
from .core.state import State
from .core.turn import SENTINEL, Turn

SENDER = "controller"

_SUMMARY = set(InvestigationSummary.model_fields)
_ABOUT = Record.model_fields.keys() - AuditEvent.model_fields.keys()


@dataclass
class Change:
    before: State
    state: State
    version: int
    """As stored; 0 for a new Investigation."""
    fingerprint: str = ""
    """Of the state as it was read."""
    turns: list[Turn] = field(default_factory=list)


def save(connection: Connection, changes: Sequence[Change]) -> list[str]:
    """Answers the fingerprint of each state as it is now stored."""
    rows = tables.investigations
    saved = [(change, _row(change)) for change in changes]
    insert_all(connection, rows, [row for change, row in saved if not change.version])
    update_all(connection, rows, "id", [row for change, row in saved if change.version])

    turns = [turn for change in changes for turn in change.turns]
    records = [_record_row(turn.state.id, record) for turn in turns for record in turn.records]
    insert_all(connection, tables.records, records)
    insert_all(connection, tables.messages, [row for turn in turns for row in _message_rows(turn)])
    for turn in turns:
        for operation in turn.operations:
            operations.order(connection, operation, turn.now)
        for operation in turn.settled:
            operations.save(connection, operation, None if operation.result else turn.now)
        for verification in turn.verifications:
            operations.begin_verification(connection, verification, turn.now)
    for change in changes:
        joining.keep_keys(connection, change.turns[-1].rules, change.before, change.state)
        _index_conclusion(connection, change.before, change.state)

    indexes.keep(connection, [(c.before if c.version else None, c.state) for c in changes])

    outgoing = [message for turn in turns for message in _outgoing(turn)]
    written = [outbox.fingerprint(row["body"]) for _, row in saved]
    events = chain.from_iterable(map(_audit_events, changes, written))
    outbox.enqueue(connection, SENDER, outgoing + outbox.audit_messages(events), clock.now())
    return written


def _row(change: Change) -> dict[str, Any]:
    state = change.state
    return {
        "id": state.id,
        "environment": state.environment,
        "kind": state.kind,
        "status": state.status,
        "activity": state.activity,
        "severity_rank": state.severity.rank,
        "awaits_approval": bool(state.pending),
        "has_open_items": any(item.state == "accepted" for item in state.action_items),
        "urgent": state.urgent,
        "offered_to": state.offered_to,
        "merged_into": state.merged_into,
        "opened_at": state.opened_at,
        "updated_at": state.updated_at,
        "wake_at": change.turns[-1].wake_at,
        "version": change.version + 1,
        "summary": state.model_dump_json(include=_SUMMARY),
        "body": state.model_dump_json(),
    }


def _record_row(investigation_id: str, record: Record) -> dict[str, Any]:
    place = {"investigation_id": investigation_id, "seq": record.seq}
    return {**place, "kind": record.kind, "body": record.model_dump_json()}


def _message_rows(turn: Turn) -> Iterator[dict[str, Any]]:
    for message in turn.messages:
        key = {"operation_id": turn.state.name("m", message.seq)}
        yield {
            "investigation_id": turn.state.id,
            "seq": message.seq,
            "environment": turn.state.environment,
            "tool": message.tool,
            "topic": message.topic,
            "arguments": to_json({**message.arguments, **key}).decode(),
            "attempt": 0,
            "wake_at": turn.now,
        }


def _index_conclusion(connection: Connection, before: State, state: State) -> None:
    rows, conclusion = tables.conclusions, state.conclusion
    if conclusion == before.conclusion:
        return
    connection.execute(delete(rows).where(rows.c.investigation_id == state.id))
    if conclusion:
        columns = conclusion.model_dump(include=set(rows.c.keys()))
        connection.execute(insert(rows).values(**columns, body=conclusion.model_dump_json()))


def _outgoing(turn: Turn) -> Iterator[Outgoing]:
    queue = subjects.URGENT_JOBS if turn.state.severity is Severity.CRITICAL else subjects.JOBS
    for job in turn.jobs:
        name = f"{job.id}:{job.attempt}"
        if job.kind is JobKind.DRY_RUN:
            yield Outgoing(subjects.ORDERS, name, Order(kind="dry_run", id=job.investigation_id))
        else:
            yield Outgoing(queue, name, job)
    for operation in turn.operations:
        yield Outgoing(subjects.ORDERS, operation.id, Order(kind="operation", id=operation.id))
    for check in turn.verifications:
        yield Outgoing(subjects.ORDERS, check.id, Order(kind="verification", id=check.id))
    if turn.messages:
        name = turn.state.name("m", turn.messages[-1].seq)
        yield Outgoing(subjects.ORDERS, name, Order(kind="message", id=turn.state.id))


def _audit_events(change: Change, written: str) -> list[AuditEvent]:
    """One for each record. The last also says which state was read and which was written."""
    state, version = change.state, change.version + 1
    events = [_audit_event(state.id, record) for turn in change.turns for record in turn.records]
    last = (
        events.pop()
        if events
        else AuditEvent(
            id=f"{state.id}.{version}",
            investigation_id=state.id,
            kind="state",
            actor=SENTINEL,
            summary=f"Saved version {version} of the state",
            event_time=state.updated_at,
            observed_at=state.updated_at,
        )
    )
    saved = [version, change.fingerprint, written]
    return [*events, last.model_copy(update={"detail": {**last.detail, "saved": saved}})]


def _audit_event(investigation_id: str, record: Record) -> AuditEvent:
    """Source Material in a record reaches the chain only as a keyed hash."""
    detail = dict(record.detail)
    sensitive = {
        key: detail.pop(key) for key in ("excerpt", "labels", "situation") if key in detail
    }
    about = record.model_dump(mode="json", include=_ABOUT, exclude_defaults=True)
    return AuditEvent(
        id=record.id,
        investigation_id=investigation_id,
        kind=record.kind,
        actor=record.actor,
        summary=record.summary,
        event_time=record.event_time,
        observed_at=record.observed_at,
        detail={**about, "record": detail},
        sensitive=sensitive,
    )
