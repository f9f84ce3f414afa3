import json
from dataclasses import dataclass
from functools import partial

import pytest
from sqlalchemy import delete, insert, select, text

from sentinel_audit import sink
from sentinel_audit.chain import Keys
from sentinel_cli.client import patiently
from sentinel_cli.local.suite import scratch_suite
from sentinel_contracts.audit import AuditBatch, AuditEvent
from sentinel_runtime import clock
from sentinel_runtime.settings import StoreSettings
from sentinel_runtime.store import tables
from sentinel_runtime.store.migrate import open_store
from tests.conftest import STORES
from tests.support.in_process import invoke
from tests.support.incidents import begin


@dataclass
class History:
    """The rows that real services wrote for one Investigation that ended and one that waits."""

    ended: str
    waiting: str
    key: str
    rows: dict
    logs: dict


@pytest.fixture(scope="package")
def history():
    with scratch_suite() as suite:
        return _played(suite)


def _played(suite):
    ended, waiting = begin(suite, "cached-errors"), begin(suite, "cached-errors")
    ended.approve()
    ended.client.wait(ended.id, lambda found: not found.active)
    waiting.request()

    def snapshot(connection):
        rows = {}
        for table in tables.metadata.tables.values():
            owner = "id" if table is tables.investigations else "investigation_id"
            if (column := table.c.get(owner, table.c.get("chain"))) is not None:
                found = connection.execute(select(table).where(column.in_([ended.id, waiting.id])))
                rows[table] = [row._asdict() for row in found]
        unsent = any(row["wake_at"] for row in rows[tables.messages])
        unchained = " ".join(connection.scalars(select(tables.outbox.c.payload)))
        return not (unsent or ended.id in unchained or waiting.id in unchained) and rows

    rows = patiently(lambda: suite.store.transact_now(snapshot), "the chains to be whole")
    key = suite.home.audit_keys(suite.settings)[0].read()
    logs = {name: child.log.read_text() for name, child in suite.children.by_name.items()}
    return History(ended.id, waiting.id, key, rows, logs)


class Copy:
    """A store that holds the history and a `system` chain, and that no service writes to."""

    def __init__(self, url, store, key, folder):
        self.store, self.keys, self.folder, self._url = store, key, folder, url

    def sentinel(self, *arguments, store=True):
        variables = {"SENTINEL_AUDIT_KEYS": '[{"env": "KEYS"}]', "KEYS": self.keys}
        variables["SENTINEL_STORE__URL"] = self._url if store else "no store"
        return invoke(*arguments, env=variables)

    def problems(self, *options):
        """By chain."""
        done = self.sentinel("audit", "verify", "--json", *options, store="--file" not in options)
        found = {
            c["chain"]: c["problem"] for c in json.loads(done.stdout)["chains"] if c["problem"]
        }
        assert done.exit_code == bool(found)
        return found

    def export(self):
        file = self.folder / f"export-{len(list(self.folder.iterdir()))}.jsonl"
        file.write_bytes(self.sentinel("audit", "export").stdout_bytes)
        return file

    def sql(self, statements, **values):
        for statement in statements.split(";"):
            self.store.transact_now(lambda c, s=statement: c.execute(text(s), values))

    def count(self, table):
        return len(self.store.read_now(lambda c: c.execute(select(table)).all()))

    def append(self, chain, name):
        """As the audit service does."""
        said = {"kind": "note", "actor": "ana", "summary": name}
        times = {"event_time": clock.now(), "observed_at": clock.now()}
        event = AuditEvent(id=name, investigation_id=chain, **said, **times)
        batches = [AuditBatch(id=name, events=[event])]
        self.store.transact_now(partial(sink.append, Keys(self.keys.split(",")), batches))


@pytest.fixture(scope="package", params=STORES)
def _database(request, postgres_server, tmp_path_factory):
    url = f"sqlite:///{tmp_path_factory.mktemp('copy')}/sentinel.db"
    if request.param == "postgresql":
        url = postgres_server.create_database()
    store = open_store(StoreSettings(url=url))
    yield url, store
    store.engine.dispose()


@pytest.fixture
def copy(_database, history, tmp_path):
    url, store = _database

    def fill(connection):
        for table in tables.metadata.tables.values():
            connection.execute(delete(table))
            if rows := history.rows.get(table):
                connection.execute(insert(table), rows)

    store.transact_now(fill)
    made = Copy(url, store, history.key, tmp_path)
    made.append("system", "first")
    made.append("system", "second")
    return made
