from dataclasses import replace

import pytest

from tests.chaos.checker import PROMISES
from tests.chaos.run import run

pytestmark = pytest.mark.timeout(600)


@pytest.fixture(scope="module")
def done(tmp_path_factory):
    return run(
        tmp_path_factory.mktemp("chaos"),
        investigations=10,
        seed=7,
        every_seconds=1.5,
        at_once=4,
        most_faults=8,
    )


def test_every_promise_holds(done):
    assert done.check() == {promise: [] for promise in PROMISES}
    assert done.counts["Investigations"] == 10
    assert done.counts["rollback effects"] == done.counts["resolved"] > 0


def without_lines(done, text):
    return replace(done, export="\n".join(x for x in done.export.splitlines() if text not in x))


def test_the_checker_sees_each_promise_broken(done):
    environment, effect = next(
        (name, call)
        for name, ledger in done.ledgers.items()
        for call in ledger
        if call["effect"] and call["tool"].startswith("infra.")
    )
    other = {**effect, "arguments": {**effect["arguments"], "to_revision": "r40"}}
    spoiled = [
        replace(done, ledgers={environment: [other]}),
        replace(done, ledgers={environment: [effect, effect]}),
        replace(done, acknowledged=["never-stored"]),
        without_lines(done, "monitoring → resolved"),
        replace(done, export=done.export.replace("maya", "eve", 1)),
    ]
    assert all(one.check()[promise] for one, promise in zip(spoiled, PROMISES, strict=True))
