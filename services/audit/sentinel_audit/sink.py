"""Appends Audit Events to their chains, each exactly once."""

import hashlib
from collections.abc import Sequence

from sqlalchemy import Connection, insert, select, update

from sentinel_contracts.audit import AuditBatch, AuditEvent, ChainHead
from sentinel_runtime.store.outbox import confirm_audited
from sentinel_runtime.store.tables import audit_entries, audit_heads

from . import chain
from .chain import Keys


def append(keys: Keys, batches: Sequence[AuditBatch], connection: Connection) -> None:
    by_chain: dict[str, dict[str, AuditEvent]] = {}
    for event in (event for batch in batches for event in batch.events):
        by_chain.setdefault(event.investigation_id, {}).setdefault(_inbox_key(event), event)
    ours = (
        select(audit_heads).where(audit_heads.c.chain.in_(by_chain)).order_by(audit_heads.c.chain)
    )
    heads = {
        row.chain: ChainHead.model_validate(row._asdict())
        for row in connection.execute(ours.with_for_update())
    }
    for name, events in sorted(by_chain.items()):
        if name in heads and chain.is_pruned(keys, heads[name]):
            continue
        same = (audit_entries.c.chain == name) & audit_entries.c.event_id.in_(events)
        chained = set(connection.scalars(select(audit_entries.c.event_id).where(same)))
        if fresh := [event for key, event in events.items() if key not in chained]:
            _extend(connection, keys, heads.get(name), fresh)
    confirm_audited(connection, [batch.id for batch in batches])


def _inbox_key(event: AuditEvent) -> str:
    """A restored store uses ids again, while the bus may still hold the events that had them."""
    said = f"{event.observed_at} {event.summary}".encode(errors="replace")
    return f"{event.id}@{hashlib.sha256(said).hexdigest()[:8]}"


def _extend(
    connection: Connection, keys: Keys, head: ChainHead | None, events: list[AuditEvent]
) -> None:
    name = events[0].investigation_id
    entries = select(audit_entries.c.seq, audit_entries.c.mac).where(audit_entries.c.chain == name)
    last = connection.execute(entries.order_by(audit_entries.c.seq.desc()).limit(1)).first()
    seq, previous = last or (0, "")
    # Signing a new head over a cut chain would hide the cut, so the damage is chained first.
    # Where a replica has only just begun the chain, inserting its head again fails and retries.
    intact = (head.length, head.mac) == (seq, previous) if head else last is None
    if not intact or (head and chain.head_problem(keys, head)):
        summary = "The signed head did not match the chain."
        damage = {"id": f"{name}.damaged.{seq}", "kind": chain.DAMAGED, "summary": summary}
        notice = events[0].model_copy(update={**damage, "detail": {}, "sensitive": {}})
        events = [notice, *events]
    rows = []
    for event in events:
        entry = chain.link(keys, event, seq + 1, previous)
        seq, previous = entry.seq, entry.mac
        rows.append({**entry.model_dump(), "event_id": _inbox_key(event)})
    signed = chain.head_of(keys, entry).model_dump()
    write = update(audit_heads).where(audit_heads.c.chain == name) if head else insert(audit_heads)
    connection.execute(write.values(signed))
    connection.execute(insert(audit_entries), rows)
