"""What each stage is working on, across every Investigation."""

from sqlalchemy import ColumnElement, Connection, false, func, select

from sentinel_contracts.investigation import Activity, Status
from sentinel_contracts.remediation import ApprovalRequest
from sentinel_contracts.room import Agent, AgentStatus
from sentinel_runtime.store.tables import investigations as rows
from sentinel_runtime.store.tables import messages

_LISTED = 50

Condition = ColumnElement[bool]


def _stages(asked: list[ApprovalRequest]) -> dict[Agent, tuple[Condition, Condition]]:
    """By stage: the Investigations that it works on, and those on which it waits for a person."""
    unsent = rows.c.id.in_(
        select(messages.c.investigation_id).where(messages.c.wake_at.is_not(None))
    )
    unapproved = rows.c.id.in_({r.investigation_id for r in asked if not r.action.component})
    return {
        Agent.SENTINEL: (rows.c.activity.in_([Activity.QUEUED, Activity.WATCHING]), false()),
        Agent.DETECTIVE: (rows.c.activity == Activity.INVESTIGATING, false()),
        Agent.PRODUCER: (unsent & ~unapproved, unapproved),
        Agent.RESPONDER: (
            rows.c.activity.in_([Activity.EXECUTING, Activity.VERIFYING]),
            rows.c.activity.in_([Activity.AWAITING_APPROVAL, Activity.NEEDS_PERSON]),
        ),
        Agent.WRAP: (false(), rows.c.status == Status.RESOLVED),
    }


def statuses(connection: Connection, asked: list[ApprovalRequest]) -> list[AgentStatus]:
    found = []
    for agent, (works, waits) in _stages(asked).items():
        running, busy = _matching(connection, works)
        blocked, waiting = _matching(connection, waits)
        status = AgentStatus(
            agent=agent,
            state="blocked" if blocked else "running" if running else "idle",
            active_incidents=[*waiting, *busy][:_LISTED],
            active=running + blocked,
            blocked=blocked,
        )
        found.append(status)
    return found


def _matching(connection: Connection, condition: Condition) -> tuple[int, list[str]]:
    newest = select(rows.c.id).where(condition).order_by(rows.c.opened_at.desc())
    ids = list(connection.scalars(newest.limit(_LISTED)))
    if len(ids) < _LISTED:
        return len(ids), ids
    return connection.scalar(select(func.count()).select_from(rows).where(condition)) or 0, ids
