import asyncio

import psycopg
import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import event, exc, func, select, text

from sentinel_contracts.alerts import Severity
from sentinel_runtime.errors import TransientError, UserError
from sentinel_runtime.settings import StoreSettings
from sentinel_runtime.store import search, tables
from sentinel_runtime.store.migrate import open_store


def test_the_migrations_give_the_schema_that_the_code_expects(rig):
    def differences(connection):
        return compare_metadata(
            MigrationContext.configure(connection, opts={"include_name": search.described}),
            tables.metadata,
        )

    assert rig.store.read_now(differences) == []


def test_a_database_from_a_newer_release_is_left_alone(rig, store_url):
    rig.sql(text("UPDATE alembic_version SET version_num = '9999'"))
    with pytest.raises(UserError, match="A newer release"):
        open_store(StoreSettings(url=store_url))


async def test_racing_deliveries_agree_on_one_investigation_a_service(rig):
    rig.load()
    alerts = [
        rig.alerts[0].model_copy(update={"fingerprint": f"f{n}", "service": f"s{n % 3}"})
        for n in range(12)
    ]
    deliveries = [alerts[start:] + alerts[:start] for start in range(0, 12, 2)]
    tallies = await asyncio.gather(*map(rig.controller.take_alerts, deliveries))
    assert sum(tally.new for tally in tallies) == 12
    assert [rig.state(name).alert_count for name in tallies[0].investigations] == [4, 4, 4]
    assert (
        rig.store.read_now(lambda c: c.scalar(select(func.count(tables.investigations.c.id)))) == 3
    )


async def test_keys_are_written_in_one_order_whatever_the_order_of_the_alerts(rig):
    rig.load()
    written = []

    @event.listens_for(rig.store.engine, "before_cursor_execute")
    def note(_connection, _cursor, statement, values, _context, many):
        if statement.startswith("INSERT INTO join_keys"):
            # A tuple of values for each row, or one list for each column.
            written.extend([row[0] for row in values] if many else values[0])

    await rig.controller.take_alerts(
        [rig.alerts[0].model_copy(update={"fingerprint": s, "service": s}) for s in "cab"]
    )
    assert len(written) == 6
    assert written == sorted(written)


def test_a_transaction_that_always_deadlocks_is_told_to_come_again(one_rig, monkeypatch):
    waits = []
    monkeypatch.setattr("time.sleep", waits.append)

    def deadlock(_):
        raise exc.OperationalError("", {}, psycopg.errors.DeadlockDetected())

    with pytest.raises(TransientError, match="busy"):
        one_rig.store.transact_now(deadlock)
    assert len(waits) == 7


async def test_an_end_that_overtakes_its_alert_opens_nothing(rig):
    rig.load()
    await rig.controller.take_alerts([rig.alerts[0].model_copy(update={"firing": False})])
    late = await rig.controller.take_alerts(rig.alerts)
    assert (late.duplicates, late.investigations) == (1, {})


async def test_in_a_storm_lesser_investigations_wait_and_a_critical_one_does_not(one_rig):
    one_rig.load("watch")
    (drift,), take = one_rig.alerts, one_rig.controller.take_alerts
    storm = await take(
        [
            drift.model_copy(update={"fingerprint": str(n), "service": f"s{n % 4}"})
            for n in range(200)
        ]
    )
    urgent = await take([drift.model_copy(update={"severity": Severity.CRITICAL})])

    def activities():
        return [
            one_rig.state(name).activity for name in storm.investigations | urgent.investigations
        ]

    assert activities() == ["queued"] * 4 + ["investigating"]
    await one_rig.sweep(after=3)
    assert activities() == ["investigating"] * 5
