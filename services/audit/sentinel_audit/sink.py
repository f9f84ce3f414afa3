"""Appends Audit Events to their chains, each exactly once."""

import hashlib
from collections.abc import Iterator, Sequence
from datetime import timedelta
from functools import partial
from typing import Any

import structlog
from sqlalchemy import Connection, select

from sentinel_contracts import subjects
from sentinel_contracts.audit import AuditBatch, AuditEntry, AuditEvent, ChainHead
from sentinel_runtime import clock
from sentinel_runtime.store.bulk import among, each, insert_all, update_all
from sentinel_runtime.store.database import Store
from sentinel_runtime.store.outbox import confirm_audited
from sentinel_runtime.store.tables import audit_entries as entries
from sentinel_runtime.store.tables import audit_heads as heads
from sentinel_runtime.store.tables import outbox

from . import chain
from .chain import Keys

_LATE = timedelta(seconds=15)
_HEADS = select(heads).where(among(heads.c.chain, "names")).order_by(heads.c.chain)
_HEADS = _HEADS.with_for_update()

# Each is a look-up in an index for every item, whatever size the planner takes the table to be.
_ITEMS = each("items")
_CHAIN, _EVENT = (_ITEMS.c.value[place].as_string() for place in (0, 1))
_OURS = select(entries.c.seq).where(entries.c.chain == _CHAIN).correlate(_ITEMS)
_CHAINED = select(_CHAIN, _EVENT).where(
    _OURS.where(entries.c.event_id == _EVENT).scalar_subquery().is_not(None)
)
_NEWEST = _OURS.order_by(entries.c.seq.desc()).limit(1)
_LAST = select(
    _CHAIN, _NEWEST.scalar_subquery(), _NEWEST.with_only_columns(entries.c.mac).scalar_subquery()
)

_log = structlog.get_logger()


def append(keys: Keys, batches: Sequence[AuditBatch], connection: Connection) -> None:
    by_chain: dict[str, dict[str, AuditEvent]] = {}
    for event in (event for batch in batches for event in batch.events):
        by_chain.setdefault(event.investigation_id, {}).setdefault(_inbox_key(event), event)
    locked = connection.execute(_HEADS, {"names": by_chain})
    signed = {row.chain: ChainHead.model_validate(row._asdict()) for row in locked}
    offered = [(name, key) for name, events in by_chain.items() for key in events]
    for name, key in connection.execute(_CHAINED, {"items": offered}).all():
        del by_chain[name][key]
    ends = connection.execute(_LAST, {"items": [[name] for name in by_chain]})
    last = {name: (seq or 0, mac or "") for name, seq, mac in ends}
    rows: list[dict[str, Any]] = []
    begun: list[dict[str, Any]] = []
    moved: list[dict[str, Any]] = []
    for name, events in sorted(by_chain.items()):
        if not events or (name in signed and chain.is_pruned(keys, signed[name])):
            continue
        links = list(_links(keys, signed.get(name), *last[name], events))
        rows += [{**vars(entry), "event_id": event_id} for event_id, entry in links]
        head = chain.head_of(keys, links[-1][1]).model_dump()
        (moved if name in signed else begun).append(head)
    # Where a replica has only just begun a chain, inserting its head again fails and retries.
    insert_all(connection, heads, begun)
    update_all(connection, heads, "chain", moved)
    insert_all(connection, entries, rows)
    confirm_audited(connection, [batch.id for batch in batches])


async def sweep(keys: Keys, store: Store) -> None:
    """Chains from the outbox itself what the bus has not brought, or is too long for it."""
    late = (outbox.c.subject == subjects.AUDIT) & (outbox.c.created_at <= clock.now() - _LATE)
    numbers = select(outbox.c.seq).where(late).order_by(outbox.c.seq)

    def take(number: int, connection: Connection) -> None:
        payloads = connection.scalars(select(outbox.c.payload).where(outbox.c.seq == number))
        append(keys, [AuditBatch.model_validate_json(one) for one in payloads], connection)

    for number in await store.read(lambda connection: connection.scalars(numbers).all()):
        try:
            await store.transact(partial(take, number))
        except ValueError:
            _log.exception("cannot chain", outbox_row=number)


def _inbox_key(event: AuditEvent) -> str:
    """A restored store uses ids again, while the bus may still hold the events that had them."""
    said = f"{event.observed_at} {event.summary}".encode(errors="replace")
    return f"{event.id}@{hashlib.sha256(said).hexdigest()[:8]}"


def _links(
    keys: Keys, head: ChainHead | None, seq: int, previous: str, events: dict[str, AuditEvent]
) -> Iterator[tuple[str, AuditEntry]]:
    # Signing a new head over a cut chain would hide the cut, so the damage is chained first.
    intact = (head.length, head.mac) == (seq, previous) if head else not seq
    if not intact or (head and chain.head_problem(keys, head)):
        first = next(iter(events.values()))
        name, summary = first.investigation_id, "The signed head did not match the chain."
        told = {"id": f"{name}.damaged.{seq}", "kind": chain.DAMAGED, "summary": summary}
        damage = first.model_copy(update={**told, "detail": {}, "sensitive": {}})
        events = {_inbox_key(damage): damage} | events
    for number, (key, event) in enumerate(events.items(), seq + 1):
        entry = chain.link(keys, event, number, previous)
        previous = entry.mac
        yield key, entry
