"""Keeps the tables that exist to find Investigations and action items. Pages show none of them."""

from collections.abc import Sequence

from sqlalchemy import Connection, delete

from sentinel_contracts.investigation import Kind
from sentinel_runtime.store import search
from sentinel_runtime.store.bulk import among, insert_all
from sentinel_runtime.store.tables import action_items, search_texts

from .core.state import State

_FORGET = delete(search_texts).where(among(search_texts.c.investigation_id, "names"))


def keep(connection: Connection, changes: Sequence[tuple[State | None, State]]) -> None:
    """Each pair is an Investigation as it was stored, if it was, and as it is now."""
    reworded = [(old, new) for old, new in changes if old is None or _texts(old) != _texts(new)]
    if stored := [old.id for old, _ in reworded if old]:
        connection.execute(_FORGET, {"names": stored})
    rows = [{"investigation_id": s.id, "words": search.indexed(_texts(s))} for _, s in reworded]
    insert_all(connection, search_texts, rows)
    for old, new in changes:
        if new.action_items != (old.action_items if old else []):
            _list_items(connection, new)


def _texts(state: State) -> list[str | None]:
    found = state.diagnosis
    return [
        state.id,
        state.title,
        state.service,
        state.incident_id,
        state.closed_because,
        *((found.component, found.cause, found.summary) if found else ()),
        *(text for alert in state.alerts for text in (alert.name, alert.service, alert.summary)),
        *(asked.summary for asked in state.approval_requests if asked.action.component),
        *(fix.what for fix in state.reported_fixes.values()),
        state.conclusion.note if state.conclusion else None,
        *state.postmortem_edits.values(),
        *(evidence.claim for evidence in state.observations),
    ]


def _list_items(connection: Connection, state: State) -> None:
    """What a mere Watch proposes is listed only once someone accepts it."""
    connection.execute(delete(action_items).where(action_items.c.investigation_id == state.id))
    shared = {"investigation_id": state.id, "opened_at": state.opened_at}
    rows = [
        {"id": item.id, "state": item.state, "due": str(item.due or ""), **shared}
        for item in state.action_items
        if state.kind is Kind.INCIDENT or item.state != "proposed"
    ]
    insert_all(connection, action_items, rows)
