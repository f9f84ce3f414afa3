"""What an admin can do about a quarantined message."""

import asyncio
from functools import partial

from fastapi import APIRouter
from sqlalchemy import Connection, delete, select

from sentinel_contracts import subjects
from sentinel_contracts.api import Accepted, Id, Redrive
from sentinel_contracts.audit import QuarantinedMessage
from sentinel_contracts.command import Role
from sentinel_runtime import clock
from sentinel_runtime.store.outbox import audit_system
from sentinel_runtime.store.tables import quarantine as rows

from .. import deliveries
from ..core.inputs import RefusedError
from .access import Caller, Control, ViewerRoute, require
from .alerts import accepted, unreadable

router = APIRouter(prefix="/quarantine", tags=["oversight"], route_class=ViewerRoute)


@router.post("/{id}/redrive")
async def redrive_alert(control: Control, caller: Caller, id: Id, asked: Redrive) -> Accepted:
    """Takes an alert in again, as it was kept or corrected. If it still fails, it stays."""
    require(caller, Role.ADMIN)
    kept = await control.store.read(partial(_find, id))
    source = kept.subject.rpartition(".")[2]
    if kept.subject != subjects.alerts(source):
        advice = "The services issue their own work again, so drop it."
        raise RefusedError("conflict", f"Only an alert is re-driven. {advice}")
    if kept.truncated and asked.payload is None:
        raise RefusedError("conflict", "Only its beginning was kept. Give the whole payload.")
    body = (kept.payload if asked.payload is None else asked.payload).encode(errors="replace")
    source, environment = asked.source or source, asked.environment or kept.environment
    read = partial(deliveries.read, control.settings, source, body, {}, environment)
    delivery = (await asyncio.to_thread(read)).delivery
    if delivery.rejected:
        raise unreadable(delivery)
    # Stored before it is removed: a crash between the two leaves only a duplicate to drop.
    tally = await control.take_alerts(delivery.alerts)
    await control.store.transact(partial(_remove, id, caller.name, "Re-drove"))
    return accepted(delivery, tally)


@router.delete("/{id}")
async def drop_quarantined_message(control: Control, caller: Caller, id: Id) -> QuarantinedMessage:
    require(caller, Role.ADMIN)
    kept = await control.store.read(partial(_find, id))
    await control.store.transact(partial(_remove, id, caller.name, "Dropped"))
    return kept


def _find(name: str, connection: Connection) -> QuarantinedMessage:
    body = connection.scalar(select(rows.c.body).where(rows.c.id == name))
    if body is None:
        raise RefusedError("not_found", f"There is no quarantined message {name}.")
    return QuarantinedMessage.model_validate_json(body)


def _remove(name: str, actor: str, verb: str, connection: Connection) -> None:
    if connection.execute(delete(rows).where(rows.c.id == name)).rowcount:
        audit_system(connection, actor, f"{verb} the quarantined message {name}", clock.now())
