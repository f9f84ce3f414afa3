"""What the executor's three kinds of work share: the store, the tools and the way to report."""

import secrets
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from typing import TypeVar

from sqlalchemy import Connection, select, update

from sentinel_contracts import subjects
from sentinel_contracts.audit import AuditEvent
from sentinel_contracts.evidence import Phase
from sentinel_contracts.investigation import Investigation
from sentinel_contracts.policy import Policy
from sentinel_contracts.remediation import Progress
from sentinel_contracts.tools.contract import Actor
from sentinel_runtime import clock
from sentinel_runtime.store import outbox, tables
from sentinel_runtime.store.database import Store
from sentinel_runtime.systems import Systems
from sentinel_tools.access import Caller
from sentinel_tools.gateway import Gateway
from sentinel_tools.toolbox import Toolbox

SENDER = "executor"

T = TypeVar("T")


@dataclass(frozen=True)
class Desk:
    store: Store
    toolbox: Toolbox
    policy: Policy
    relay: outbox.Relay
    vouch: Callable[[], Awaitable[None]]
    """Raises unless the store is the one that people last wrote to, and not a backup of it."""
    systems: Systems = field(default_factory=Systems)

    async def gateway(
        self, investigation_id: str, environment: str, work: str, namespace: str | None = None
    ) -> Gateway:
        work_id = f"{work}.{secrets.token_hex(3)}"
        phase = Phase.RESPONSE_PROPOSAL
        caller = Caller(
            investigation_id, environment, Actor.EXECUTOR, phase, work_id, namespace=namespace
        )
        return await self.toolbox.gateway(caller)

    async def commit(self, gateway: Gateway, work: Callable[[Connection], T]) -> T:
        """Commits `work` together with the Audit Events of the calls made so far."""

        def with_audit(connection: Connection) -> T:
            result = work(connection)
            audit(connection, gateway.audit_events)
            return result

        result = await self.relay.transact(with_audit)
        gateway.audit_events.clear()
        return result


def investigation(investigation_id: str, connection: Connection) -> Investigation | None:
    rows = tables.investigations
    body = connection.scalar(select(rows.c.body).where(rows.c.id == investigation_id))
    return Investigation.model_validate_json(body) if body else None


def lock_and_wake(connection: Connection, investigation_id: str) -> None:
    """Takes the lock that the controller decides under, and has it read the store afterwards.

    The stored wake-up covers the loss of the message.
    """
    now, rows = clock.now(), tables.investigations
    connection.execute(update(rows).where(rows.c.id == investigation_id).values(wake_at=now))
    news = Progress(investigation_id=investigation_id)
    message = outbox.Outgoing(subjects.PROGRESS, secrets.token_hex(8), news)
    outbox.enqueue(connection, SENDER, [message], now)


def audit(connection: Connection, events: Sequence[AuditEvent]) -> None:
    outbox.enqueue(connection, SENDER, outbox.audit_messages(events), clock.now())
