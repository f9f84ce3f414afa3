"""Reads for the API. They take no lock and change nothing."""

from collections.abc import Sequence
from datetime import datetime
from statistics import median
from typing import Any, TypeVar

from pydantic import BaseModel
from sqlalchemy import ColumnElement, Connection, Select, false, func, select

from sentinel_contracts.api import (
    InvestigationFilter,
    ItemFilter,
    ItemSource,
    ListedItem,
    MeasuresReport,
    Page,
    Paging,
    Spread,
)
from sentinel_contracts.audit import AuditEntry, QuarantinedMessage
from sentinel_contracts.investigation import Activity, InvestigationSummary, Status
from sentinel_contracts.postmortem import ActionItem, Measures
from sentinel_contracts.records import Record
from sentinel_contracts.remediation import ApprovalRequest, RequestState
from sentinel_runtime.store import packs, search, tables
from sentinel_runtime.store.tables import investigations as rows

from .core.inputs import RefusedError
from .core.state import State

_COLUMNS = {"environment", "kind", "status", "activity", "urgent", "offered_to"}
_RECOVERED = (Status.RESOLVED, Status.REVIEW)

M = TypeVar("M", bound=BaseModel)


class _Errands(ItemSource):
    """The part of a body that the queues need. Its Evidence is far longer, and is not built."""

    approval_requests: list[ApprovalRequest]
    action_items: list[ActionItem]


def state(investigation_id: str, connection: Connection) -> State:
    body = connection.scalar(select(rows.c.body).where(rows.c.id == investigation_id))
    if body is None:
        raise RefusedError("not_found", f"There is no Investigation {investigation_id}.")
    return State.model_validate_json(body)


def summaries(wanted: InvestigationFilter, connection: Connection) -> Page[InvestigationSummary]:
    named = wanted.model_dump(include=_COLUMNS, exclude_none=True)
    where: list[ColumnElement[bool]] = [rows.c[name] == value for name, value in named.items()]
    if wanted.q.strip():
        words = search.words(wanted.q)
        where.append(search.holding(connection, words, rows.c.id) if words else false())
    # A closed Investigation keeps the status that it was last in, and is no longer in it.
    closed = (rows.c.activity == Activity.ENDED) & rows.c.status.not_in(_RECOVERED)
    if wanted.closed is not None:
        where.append(closed if wanted.closed else ~closed)
    elif (
        wanted.status not in (None, *_RECOVERED)
        and wanted.active is not False
        and not wanted.activity
    ):
        where.append(~closed)
    if not wanted.q:
        where.append(rows.c.merged_into.is_(None))
    if wanted.active is not None:
        chosen = [a for a in Activity if (a is not Activity.ENDED) == wanted.active]
        where.append(rows.c.activity.in_(chosen))
    newest = [rows.c.opened_at.desc(), rows.c.id]
    order = [rows.c.severity_rank, *newest] if wanted.active else newest
    query = select(rows.c.summary).where(*where).order_by(*order)
    if wanted.q.strip():
        return _searched(connection, query, wanted)
    return _page(connection, query, InvestigationSummary, wanted)


def _searched(
    connection: Connection, query: Select[Any], paging: Paging
) -> Page[InvestigationSummary]:
    """A search visits every match to order them, so it counts them on the way, by id alone."""
    counting = query.with_only_columns(rows.c.id, func.count().over().label("total"))
    found = connection.execute(counting.limit(paging.limit).offset(paging.offset)).all()
    if not found:
        return Page(items=[], total=_count(connection, query) if paging.offset else 0)
    theirs = select(rows.c.id, rows.c.summary).where(rows.c.id.in_([row.id for row in found]))
    bodies = {row.id: row.summary for row in connection.execute(theirs)}
    items = [
        InvestigationSummary.model_validate_json(bodies[row.id])
        for row in found
        if row.id in bodies
    ]
    return Page(items=items, total=found[0].total)


def records(investigation_id: str, connection: Connection) -> list[Record]:
    return [
        Record.model_validate_json(b) for b in packs.records(connection, investigation_id).values()
    ]


def record_page(investigation_id: str, paging: Paging, connection: Connection) -> Page[Record]:
    page = _page(connection, _records(investigation_id), Record, paging)
    if packs.is_packed(connection, investigation_id):
        return _slice(records(investigation_id, connection), paging)
    if not page.total:
        state(investigation_id, connection)
    return page


def pending_requests(connection: Connection) -> list[ApprovalRequest]:
    every = [r for one in _where(connection, rows.c.awaits_approval) for r in one.approval_requests]
    return [request for request in every if request.state is RequestState.PENDING]


def pending(paging: Paging, connection: Connection) -> Page[ApprovalRequest]:
    return soonest(pending_requests(connection), paging)


def soonest(requests: Sequence[ApprovalRequest], paging: Paging) -> Page[ApprovalRequest]:
    return _slice(sorted(requests, key=lambda request: request.expires_at), paging)


def open_items(wanted: ItemFilter, connection: Connection) -> Page[ListedItem]:
    index = tables.action_items
    states = ("accepted", "proposed") if wanted.state == "open" else (wanted.state,)
    listed = select(index.c.id, index.c.investigation_id).where(index.c.state.in_(states))
    by_date = () if wanted.state == "closed" else (index.c.state, index.c.due)
    ordered = listed.order_by(*by_date, index.c.opened_at.desc(), index.c.id)
    page = connection.execute(ordered.limit(wanted.limit).offset(wanted.offset)).all()
    found = {
        item.id: ListedItem(**dict(item), investigation=ItemSource(**dict(one)))
        for one in _where(connection, rows.c.id.in_({row.investigation_id for row in page}))
        for item in one.action_items
    }
    items = [found[row.id] for row in page if row.id in found]
    return Page(items=items, total=_count(connection, listed))


def quarantined(paging: Paging, connection: Connection) -> Page[QuarantinedMessage]:
    query = select(tables.quarantine.c.body).order_by(tables.quarantine.c.at.desc())
    return _page(connection, query, QuarantinedMessage, paging)


def audit_entries(chain: str, paging: Paging, connection: Connection) -> Page[AuditEntry]:
    state(chain, connection)
    entries = tables.audit_entries
    ours = select(entries).where(entries.c.chain == chain).order_by(entries.c.seq)
    found = connection.execute(ours.limit(paging.limit).offset(paging.offset))
    items = [AuditEntry.model_validate(row._asdict()) for row in found]
    if packs.is_packed(connection, chain):
        loose = [AuditEntry.model_validate(row._asdict()) for row in connection.execute(ours)]
        return _slice(packs.with_packed(connection, chain, loose), paging)
    return Page(items=items, total=_count(connection, ours))


def report(since: datetime, connection: Connection) -> MeasuresReport:
    bodies = connection.scalars(
        select(rows.c.summary).where(rows.c.opened_at >= since, rows.c.merged_into.is_(None))
    )
    measured = [InvestigationSummary.model_validate_json(body).measures for body in bodies]
    seconds, counts = {}, {}
    for name in Measures.model_fields:
        values = [value for one in measured if (value := getattr(one, name)) is not None]
        if name.startswith("seconds_"):
            middle, worst = (median(values), max(values)) if values else (None, None)
            spread = Spread(count=len(values), median=middle, worst=worst)
            seconds[name.removeprefix("seconds_")] = spread
        else:
            counts[name] = sum(values)
    return MeasuresReport(since=since, investigations=len(measured), seconds=seconds, counts=counts)


def _records(investigation_id: str) -> Select[Any]:
    ours = tables.records.c.investigation_id == investigation_id
    return select(tables.records.c.body).where(ours).order_by(tables.records.c.seq)


def _where(connection: Connection, condition: ColumnElement[bool]) -> list[_Errands]:
    bodies = connection.scalars(select(rows.c.body).where(condition))
    return [_Errands.model_validate_json(body) for body in bodies]


def _page(connection: Connection, query: Select[Any], model: type[M], paging: Paging) -> Page[M]:
    bodies = connection.scalars(query.limit(paging.limit).offset(paging.offset)).all()
    items = [model.model_validate_json(body) for body in bodies]
    last = len(items) < paging.limit and (items or not paging.offset)
    total = paging.offset + len(items) if last else _count(connection, query)
    return Page(items=items, total=total)


def _count(connection: Connection, query: Select[Any]) -> int:
    counted = query.with_only_columns(func.count(), maintain_column_froms=True).order_by(None)
    return connection.scalar(counted) or 0


def _slice(items: Sequence[M], paging: Paging) -> Page[M]:
    return Page(items=list(items[paging.offset :][: paging.limit]), total=len(items))
