"""`sentinel prune` removes what is old and over, and every chain still verifies."""

from datetime import timedelta

import pytest
from sqlalchemy import insert, update

from sentinel_contracts.command import Principal, Role
from sentinel_contracts.policy import Policy
from sentinel_controller import intake, queries
from sentinel_controller.batch import Batch
from sentinel_controller.core.state import Rules
from sentinel_runtime import clock
from sentinel_runtime.errors import UserError
from sentinel_runtime.store import credentials, tables

pytestmark = pytest.mark.xdist_group("history")


@pytest.fixture
def aged(copy):
    then = clock.now() - timedelta(days=40)

    def age(connection):
        connection.execute(update(tables.investigations).values(updated_at=then))
        kept = [{"id": "old", "at": then}, {"id": "new", "at": clock.now()}]
        connection.execute(insert(tables.quarantine).values(body="{}"), kept)
        for name, ends in (("gone", then), ("lasting", None)):
            credentials.create(connection, Principal(name=name, role=Role.VIEWER), then, ends)

    copy.store.transact_now(age)
    return copy


def prune(copy, days=30):
    return copy.sentinel("prune", "--days", days, "--yes")


def test_what_is_old_and_over_goes_and_the_chains_still_verify(aged, history):
    before = aged.export()
    assert "Pruned 0 Investigations and 0" in prune(aged, 50).stdout
    with pytest.raises(UserError, match="1 Investigations"):
        aged.sentinel("prune", "--days", 30)

    assert "Pruned 1 Investigations and 1 quarantined" in prune(aged).stdout

    for table, rows in history.rows.items():
        if table not in (tables.audit_heads, tables.episodes, tables.audit_entries):
            assert aged.count(table) == sum(history.waiting in row.values() for row in rows), table
    holders = aged.store.read_now(lambda c: credentials.everyone(c, clock.now()))
    assert len(holders) == aged.count(tables.credentials) == 1
    after = aged.export()
    assert after.read_text().count(history.ended) == 1
    for options in ((), ("--against", before), ("--against", after), ("--file", after)):
        assert aged.problems(*options) == {}
    aged.append(history.ended, "late")
    assert aged.problems() == {}
    aged.sql("DELETE FROM audit_heads WHERE chain = :name", name=history.ended)
    assert list(aged.problems("--against", after)) == [history.ended]


def test_a_pruned_investigation_s_alert_stays_a_duplicate(aged, history):
    alerts = aged.store.read_now(lambda c: queries.state(history.ended, c)).alerts
    aged.sql("UPDATE episodes SET firing = false")
    prune(aged)

    def again(connection):
        return intake.take(alerts[:1], Batch(connection, Rules(Policy(), [])))

    tally = aged.store.transact_now(again)
    assert (tally.new, tally.duplicates, tally.investigations) == (0, 1, {})


@pytest.mark.parametrize(
    "reason",
    [
        "UPDATE investigations SET has_open_items = true",
        "UPDATE investigations SET awaits_approval = true",
        "UPDATE operations SET wake_at = CURRENT_TIMESTAMP",
    ],
)
def test_what_is_still_wanted_stays(aged, reason):
    aged.sql(reason)

    assert "Pruned 0 Investigations" in prune(aged).stdout


def test_pruning_does_not_hide_tampering(aged, history):
    aged.sql("DELETE FROM audit_entries WHERE chain = :name AND seq = 3", name=history.ended)

    done = prune(aged)

    assert done.exit_code == 1 and f"Kept {history.ended}" in done.stdout
    assert list(aged.problems()) == [history.ended]
