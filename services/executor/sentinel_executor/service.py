"""The executor: the only holder of write credentials."""

from functools import partial

from sqlalchemy import Connection, literal, select, union

from sentinel_contracts import subjects
from sentinel_contracts.remediation import Order
from sentinel_runtime import clock
from sentinel_runtime.bus import Bus
from sentinel_runtime.consumer import Consumer, as_model
from sentinel_runtime.periodic import Periodic
from sentinel_runtime.service import Service
from sentinel_runtime.settings import Settings
from sentinel_runtime.store import tables
from sentinel_runtime.store.migrate import open_store
from sentinel_runtime.store.outbox import Relay
from sentinel_runtime.store.witness import Witness
from sentinel_runtime.systems import Systems
from sentinel_tools.toolbox import Toolbox

from . import dry_runs, messages, operations, verifications
from .desk import SENDER, Desk
from .lane import Lane


def build(settings: Settings) -> Service:
    store, bus = open_store(settings.store), Bus(settings.bus, SENDER)
    toolbox = Toolbox.configured(settings, writes=not settings.read_only)
    relay = Relay(store, bus, SENDER)
    witness = Witness(store, bus)
    desk = Desk(store, toolbox, settings.policy, relay, witness.look, Systems.configured(settings))

    async def execute(operation_id: str) -> None:
        operation = await operations.advance(desk, operation_id)
        if operation and operation.verification:
            lanes["verification"].start(operation.verification.id)

    # Separate lanes keep a slow chat system from holding up a Remediation.
    lanes = {
        "operation": Lane(execute, settings.workers),
        "verification": Lane(partial(verifications.advance, desk), settings.workers),
        "dry_run": Lane(partial(dry_runs.advance, desk), settings.workers),
        "message": Lane(messages.Courier(desk).advance, settings.workers),
    }

    async def take(orders: list[Order]) -> None:
        for order in orders:
            lanes[order.kind].start(order.id)

    async def sweep() -> None:
        await take(await store.read(_overdue))

    return Service(
        bus=bus,
        consumers=[Consumer(bus, subjects.ORDERS, as_model(Order), take, batch=100)],
        runners=[relay, witness, Periodic(1.0, sweep), *toolbox.undoing(bus, settings)],
        checks=[store.check, witness.check],
        closers=[*(lane.close for lane in lanes.values()), toolbox.close, store.close],
    )


def _overdue(connection: Connection) -> list[Order]:
    now = clock.now()
    due = union(
        *(
            select(literal(kind), name).where(name.table.c.wake_at <= now)
            for kind, name in (
                ("operation", tables.operations.c.id),
                ("verification", tables.verifications.c.id),
                ("message", tables.messages.c.investigation_id),
            )
        )
    )
    return [Order(kind=kind, id=name) for kind, name in connection.execute(due)]
