from dataclasses import replace

import pytest

from tests.chaos.checker import PROMISES, Restore
from tests.chaos.run import run

pytestmark = pytest.mark.timeout(600)

# A full disk, a wrong clock and dropped packets need Linux, and are left to `make chaos`.
FAULTS = ["restarts", "wipes", "kills of a", "restores from a copy", "partitions of executor"]


@pytest.fixture(scope="module")
def done(tmp_path_factory):
    folder = tmp_path_factory.mktemp("chaos")
    return run(folder, 8, seed=7, every_seconds=0.5, at_once=4, only=FAULTS, rounds=1, ways=["cut"])


@pytest.fixture
def rollback(done):
    return next(
        (environment, call)
        for environment, ledger in done.ledgers.items()
        for call in ledger
        if call["effect"] and call["tool"].startswith("infra.")
    )


def test_every_promise_holds(done):
    assert done.check() == {promise: [] for promise in PROMISES}
    assert done.unproved["outages that people gave up on"] == []
    assert done.unproved["errors of the harness"] == []
    assert done.counts["Investigations"] >= 8 and done.counts["resolved"] and done.counts["merges"]
    assert done.counts["restores from a copy"] and done.counts["connections cut"]


def without_lines(done, text):
    return replace(done, export="\n".join(x for x in done.export.splitlines() if text not in x))


def test_the_checker_sees_each_promise_broken(done, rollback):
    environment, effect = rollback
    other = {**effect, "arguments": {**effect["arguments"], "to_revision": "r40"}}
    spoiled = [
        replace(done, ledgers={environment: [other]}),
        replace(done, ledgers={environment: [effect, effect]}),
        replace(done, acknowledged=[done.acknowledged[0]._replace(alert="NeverStored")]),
        without_lines(done, "monitoring → resolved"),
        replace(done, export=done.export.replace("maya", "eve", 1)),
    ]
    assert all(one.check()[promise] for one, promise in zip(spoiled, PROMISES, strict=True))


def test_the_checker_sees_a_recovery_that_nothing_brought_about(done, rollback):
    assert replace(done, ledgers={rollback[0]: []}).check()[PROMISES[3]]


def test_the_checker_sees_an_alert_whose_end_no_one_heard_of(done):
    assert replace(without_lines(done, " ended"), acknowledged=[]).check()[PROMISES[2]]


@pytest.mark.parametrize(("backup_began", "rightly"), [(-1, True), (1, False)])
def test_a_restore_may_lose_only_what_came_after_its_backup(done, backup_began, rightly):
    one = done.acknowledged[0]._replace(investigation="gone", sent=0, answered=0)
    alert = {"name": one.alert, "environment": one.environment, "firing": one.firing}
    event = {"investigation_id": "gone", "kind": "alert", "actor": "", "detail": {"record": alert}}
    restores = [*done.restores, Restore(backup_began, 2, [event], set())]

    lost = replace(done, acknowledged=[one], restores=restores).check()[PROMISES[2]]

    assert bool(lost) is not rightly
