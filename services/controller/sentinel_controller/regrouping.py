"""Moves firing alerts between Investigations, with their episodes and keys, in one transaction."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from sqlalchemy import select, update

from sentinel_contracts import api
from sentinel_contracts.alerts import Alert
from sentinel_contracts.base import name_of, placed
from sentinel_contracts.command import Principal, Role
from sentinel_contracts.investigation import Kind
from sentinel_contracts.records import Record, RecordKind
from sentinel_runtime import clock
from sentinel_runtime.store import packs
from sentinel_runtime.store.tables import episodes, join_keys, records

from . import joining
from .core import alerts, grouping
from .core.inputs import Absorbed, AlertsChanged, Merged, RefusedError, Released, Woken
from .core.state import State
from .core.turn import SENTINEL

if TYPE_CHECKING:
    from .batch import Batch


def gather(batch: "Batch", name: str) -> None:
    """After a conclusion: into the Investigation that explains this one, or those into this."""
    state, systems = batch.state(name), batch.rules.systems
    origin = grouping.origin(state, systems)
    sought = [joining.origin_key(state, origin)] if origin else []
    sought = sought or [joining.explained_key(state, c) for c in grouping.suffering(state, systems)]
    holders, others = _lock_holders(batch, sought, name)
    for other in others:
        if grouping.belonging([state], batch.state(other), systems):
            _merge(batch, [name], other, SENTINEL, _why(batch, other))
            return _draw_in(batch, other, grouping.explained(state, systems))
        if origin and grouping.origin(batch.state(other), systems) == origin:
            return None
    if origin:
        explained = grouping.explained(state, systems)
        joining.claim_origin(batch.connection, state, origin, explained, holders)
        _draw_in(batch, name, explained)
    elif suspect := grouping.suspect(state, systems):
        _share_the_doubt(batch, name, suspect)
    return None


def _share_the_doubt(batch: "Batch", name: str, suspect: str) -> None:
    """Those that place the trouble alike are one outage, even while its cause is unsure."""
    state, systems, place = batch.state(name), batch.rules.systems, f"suspected {suspect}"
    holders, others = _lock_holders(batch, [joining.origin_key(state, place)], name)
    for other in others:
        held = batch.state(other)
        if grouping.suspect(held, systems) == suspect:
            if not grouping.obstacle(state, held):
                _merge(batch, [name], other, SENTINEL, f"both place the trouble in {suspect}")
            return
    joining.claim_origin(batch.connection, state, place, set(), holders)


def _lock_holders(batch: "Batch", keys: list[str], name: str) -> tuple[set[str], list[str]]:
    """All that hold the keys, and those of them besides `name` that still exist."""
    holders = joining.holders(batch.connection, keys)
    batch.lock(holders)
    return holders, sorted(holders & batch.changes.keys() - {name})


def ask(batch: "Batch", name: str, caller: Principal, command: api.Merge | api.Split) -> str:
    """Answers the Investigation that has the alerts now."""
    if not caller.role.includes(Role.RESPONDER):
        raise RefusedError("forbidden", f"This needs the {Role.RESPONDER} role.")
    if isinstance(command, api.Split):
        return _split(batch, name, caller.name, command)
    batch.lock([name, command.into])
    if reason := grouping.obstacle(batch.state(name), batch.state(command.into)):
        raise RefusedError("conflict", reason)
    _merge(batch, [name], command.into, caller.name, command.reason or f"{caller.name} asked")
    batch.apply(command.into, Woken())
    return command.into


def firing(batch: "Batch", names: Sequence[str]) -> list[Alert]:
    """The state lists only the first few alerts, so these come from the record."""
    ours = select(episodes.c.id).where(episodes.c.investigation_id.in_(names), episodes.c.firing)
    wanted = set(batch.connection.scalars(ours))
    told = records.c.investigation_id.in_(names) & (records.c.kind == RecordKind.ALERT)
    query = select(records.c.body).where(told).order_by(records.c.seq)
    bodies = list(batch.connection.scalars(query))
    for name in names:
        bodies = [*packs.read(batch.connection, name).records.values(), *bodies]
    turns = [turn for name in names if name in batch.changes for turn in batch.changes[name].turns]
    every = [*map(Record.model_validate_json, bodies), *(r for t in turns for r in t.records)]
    found = {r.subject: r for r in every if r.kind is RecordKind.ALERT and r.subject in wanted}
    return [Alert.model_validate(record.detail) for record in found.values()]


def _draw_in(batch: "Batch", name: str, explained: set[str]) -> None:
    target, systems = batch.state(name), batch.rules.systems
    keys = [
        key for one in explained for key in joining.keys_of(systems, target.environment, None, one)
    ]
    others = joining.holders(batch.connection, keys) - {name}
    # One that is locked is being decided, and will look for this one when it concludes.
    batch.lock(others, skip_locked=True)
    held = (batch.state(other) for other in sorted(others & batch.changes.keys()))
    if sources := grouping.belonging(held, target, systems):
        _merge(batch, sources, name, SENTINEL, _why(batch, name))


def _why(batch: "Batch", name: str) -> str:
    return f"the trouble comes from {grouping.origin(batch.state(name), batch.rules.systems)}"


def _merge(batch: "Batch", sources: list[str], target: str, by: str, reason: str) -> None:
    moved = firing(batch, sources)
    incident = any(batch.state(source).kind is Kind.INCIDENT for source in sources)
    for source in sources:
        batch.decide(source, Merged(target, by, reason))
    for rows in (episodes, join_keys):
        theirs = update(rows).where(rows.c.investigation_id.in_(sources))
        batch.connection.execute(theirs.values(investigation_id=target))
    batch.decide(target, Absorbed(sources, moved, incident, by, reason))


def _split(batch: "Batch", name: str, by: str, command: api.Split) -> str:
    source, now = batch.state(name), clock.now()
    if not source.active:
        raise RefusedError("conflict", source.ending)
    moved = [alert for alert in firing(batch, [name]) if _named(source, alert, command.alerts)]
    if not moved:
        there = ", ".join(source.affected[:20])
        raise RefusedError("conflict", f"No firing alert matches. {name} has: {there}.")
    opened = alerts.opened_by(moved[0], now, batch.era, source.name("r", source.record_count))
    if refusal := batch.decide(name, Released(moved, opened.id, by)).refusal:
        raise refusal
    opened.kept_apart, opened.split_from = True, name
    batch.open(opened)
    keys = joining.Keys(batch.connection, batch.rules.systems, moved, now)
    for alert in moved:
        keys.hold(alert, opened.id)
    keys.save()
    theirs = update(episodes).where(episodes.c.id.in_([alert.episode for alert in moved]))
    batch.connection.execute(theirs.values(investigation_id=opened.id))
    batch.apply(opened.id, AlertsChanged(moved))
    batch.apply(name, Woken())
    return opened.id


def _named(state: State, alert: Alert, words: Sequence[str]) -> bool:
    component = alerts.affected(state, alert)
    names = (alert.episode, alert.name, component, name_of(placed(component)[1]))
    return any(name in words for name in names)
