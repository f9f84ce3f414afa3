"""The services' own handlers on a real store, with each message carried by hand.

A test chooses the order of events and the time, which a running suite cannot give it.
"""

import json
from datetime import timedelta
from functools import cache, partial

from sqlalchemy import delete, select

from sentinel_audit import sink, stored
from sentinel_audit.chain import Keys
from sentinel_contracts import subjects
from sentinel_contracts.api import Answer
from sentinel_contracts.audit import AuditBatch
from sentinel_contracts.command import Principal, Role
from sentinel_contracts.jobs import Job
from sentinel_contracts.policy import Policy
from sentinel_contracts.remediation import Operation
from sentinel_controller import formats, queries
from sentinel_controller.controller import Controller
from sentinel_controller.core.inputs import Answered, Asked
from sentinel_controller.core.state import Rules
from sentinel_controller.runbooks import load_runbooks
from sentinel_executor import messages, operations, verifications
from sentinel_executor.desk import Desk
from sentinel_investigator.work import investigate
from sentinel_replay.catalog import scenario_folder
from sentinel_replay.faults import Fault
from sentinel_replay.outside import CHANGE
from sentinel_replay.world import World
from sentinel_runtime import clock
from sentinel_runtime.settings import Settings, StoreSettings
from sentinel_runtime.store import credentials, tables
from sentinel_runtime.store.database import insert_new
from sentinel_runtime.store.migrate import open_store
from sentinel_runtime.store.outbox import Relay
from sentinel_runtime.store.witness import Mark, Witness
from sentinel_runtime.systems import Systems
from sentinel_tools.rate_limit import RateLimiter
from sentinel_tools.toolbox import Toolbox
from tests.support.worlds import RULES, WorldBackend

KEYS = Keys(["k" * 32])
ENVIRONMENT = "production"

shipped_runbooks = cache(lambda: load_runbooks([]))


class Board(dict):
    """The bus's part in noticing a restore: the last message of each subject."""

    async def recall(self, subject):
        return self.get(subject)

    async def post(self, subject, payload):
        self[subject] = payload


class Rig:
    systems = Systems()

    def __init__(self, store_url, monkeypatch):
        self.now = clock.now().replace(microsecond=0)
        monkeypatch.setattr(clock, "now", lambda: self.now)
        self.store = open_store(StoreSettings(url=store_url))
        # As if services had been running all along. `board.clear()` is a start from nothing.
        mark = Mark(writer="earlier", at=self.now)
        self.store.transact_now(lambda c: c.execute(insert_new(c, tables.marks), dict(mark)))
        self.board = Board.fromkeys(subjects.EVERY_MARK, mark.model_dump_json())
        self.configure()

    def configure(self, runbooks=(), **policy):
        self.policy = Policy(**policy)
        rules = Rules(
            self.policy, [*runbooks, *shipped_runbooks()], systems=self.systems, labels=RULES
        )
        self.controller = Controller(Settings.from_values({}), rules, self.store, self.board)

    @property
    def desk(self):
        vouch = Witness(self.store, self.board).look
        relay = Relay(self.store, self.board, "executor")
        return Desk(self.store, self.toolbox, self.policy, relay, vouch, self.systems)

    def load(self, source="golden-path"):
        self.world = World.load(scenario_folder(source) if isinstance(source, str) else source)
        self.toolbox = Toolbox(WorldBackend(self.world), RateLimiter())
        body = json.dumps(self.world.alert).encode()
        read = formats.parse("alertmanager", body, {}, environment=ENVIRONMENT, now=self.now)
        self.alerts = read.alerts

    async def fire(self, source="golden-path"):
        self.load(source)
        self.opened = list((await self.controller.take_alerts(self.alerts)).investigations)
        self.id = self.opened[0]

    async def begin(self, source="golden-path"):
        """Runs to the first rest, and answers the pending Approval Request, if any."""
        await self.fire(source)
        await self.investigate()
        return next(iter(self.state().pending), None)

    def state(self, name=None):
        return self.store.read_now(partial(queries.state, name or self.id))

    def open(self):
        """Every Investigation that has not ended."""
        return [s for s in map(self.state, self._names(tables.investigations)) if s.active]

    def records(self, kind=None):
        found = self.store.read_now(partial(queries.records, self.id))
        return [record for record in found if kind in (None, record.kind)]

    def operation(self, name):
        query = select(tables.operations.c.body).where(tables.operations.c.id == name)
        return Operation.model_validate_json(self.store.read_now(lambda c: c.scalar(query)))

    def sql(self, statement):
        return self.store.transact_now(lambda c: c.execute(statement).rowcount)

    def take(self, subject):
        """Removes the outbox's messages on a subject, and answers their payloads."""
        rows = tables.outbox
        taken = delete(rows).where(rows.c.subject == subject).returning(rows.c.seq, rows.c.payload)
        found = self.store.transact_now(lambda c: c.execute(taken).all())
        return [payload for _, payload in sorted(found)]

    def jobs(self):
        waiting = [*self.take(subjects.URGENT_JOBS), *self.take(subjects.JOBS)]
        return [Job.model_validate_json(payload) for payload in waiting]

    async def report(self, job):
        return (await investigate(self.toolbox, job, "d"))[0]

    async def investigate(self):
        while jobs := self.jobs():
            await self.controller.take_reports([await self.report(job) for job in jobs])

    async def execute(self):
        """One look by the executor at each operation, and the controller's turn after it."""
        for name in self._names(tables.operations):
            await operations.advance(self.desk, name)
        await self.controller.wake(self.opened)

    async def settle(self):
        """Everything that is due happens."""
        await self.execute()
        for name in self._names(tables.verifications):
            await verifications.advance(self.desk, name)
        await self.controller.wake(self.opened)
        await self.investigate()
        for name in self.opened:
            await messages.Courier(self.desk).advance(name)
        return self.state()

    def wait(self, seconds):
        self.now += timedelta(seconds=seconds)

    async def sweep(self, after=0):
        self.wait(after)
        await self.controller._sweep()

    def person(self, name, role=Role.APPROVER):
        principal = Principal(name=name, role=role)
        self.store.transact_now(lambda c: credentials.create(c, principal, self.now))
        return principal

    async def answer(self, request, by="maya", *, approve=True, role=Role.APPROVER, digest=None):
        answer = Answer(digest=digest or request.digest)
        given = Answered(self.person(by, role), request.id, approve, answer)
        return (await self.controller.command(request.investigation_id, given)).request(request.id)

    async def ask(self, command, by="maya", role=Role.APPROVER):
        asked = Asked(self.person(by, role), command)
        return await self.controller.command(self.id, asked)

    def backup(self):
        """Answers the function that restores it."""
        every = tables.metadata.tables.values()
        saved = self.store.read_now(lambda c: {t: c.execute(select(t)).all() for t in every})

        def restore(connection):
            for table, rows in saved.items():
                connection.execute(delete(table))
                if rows:
                    connection.execute(table.insert(), [row._asdict() for row in rows])

        return partial(self.store.transact_now, restore)

    def fault(self, **fault):
        self.world.add_fault(Fault(**fault))

    def change(self, **change):
        self.world.change(CHANGE.validate_python(change))

    def writes(self, prefix="infra."):
        return [entry for entry in self.world.ledger if entry.tool.startswith(prefix)]

    def chain(self):
        """Chains what waits in the outbox, and reads the Investigation's chain."""
        batches = [AuditBatch.model_validate_json(p) for p in self.take(subjects.AUDIT)]
        self.store.transact_now(partial(sink.append, KEYS, batches))
        return self.store.read_now(partial(stored.read, KEYS, self.id))

    def _names(self, table):
        return self.store.read_now(lambda c: c.scalars(select(table.c.id).order_by("id")).all())
