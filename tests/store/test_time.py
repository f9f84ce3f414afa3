"""Processes that share PostgreSQL agree on the time, and give up a server that has gone silent."""

import socket
import time
from datetime import UTC, datetime, timedelta

import pytest

from sentinel_runtime import clock
from sentinel_runtime.settings import StoreSettings
from sentinel_runtime.store.database import Store


@pytest.fixture
def store(postgres_server, monkeypatch):
    monkeypatch.setattr(clock, "_origin", None)
    made = Store(StoreSettings(url=postgres_server.url()))
    yield made
    made.engine.dispose()


@pytest.mark.parametrize("wrong_by", [timedelta(minutes=-20), timedelta(minutes=20)])
def test_a_wrong_clock_is_set_by_the_store(store, wrong_by):
    clock.follow(lambda: datetime.now(UTC) + wrong_by)
    assert abs(clock.now() - datetime.now(UTC)) > timedelta(minutes=19)

    def times(connection):
        return [connection.exec_driver_sql("SELECT now()").scalar(), clock.now()]

    theirs, ours = store.snapshot_now(times)

    assert abs(ours - theirs) < timedelta(minutes=1)


def test_a_slow_answer_does_not_move_a_right_clock(monkeypatch):
    monkeypatch.setattr(clock, "_origin", 1000.0)
    ticks = iter([10.0, 40.0, 41.0])
    with monkeypatch.context() as patch:
        patch.setattr(time, "monotonic", lambda: next(ticks))
        clock.follow(lambda: datetime.fromtimestamp(1011, UTC))
        assert clock.now().timestamp() == 1041


@pytest.mark.skipif(not hasattr(socket, "TCP_USER_TIMEOUT"), reason="only Linux has the option")
def test_a_silent_server_is_given_up_within_seconds(store):
    def patience(connection):
        number = connection.connection.driver_connection.fileno()
        with socket.fromfd(number, socket.AF_INET, socket.SOCK_STREAM) as end:
            options = (socket.TCP_USER_TIMEOUT, socket.TCP_KEEPIDLE)
            return [end.getsockopt(socket.IPPROTO_TCP, option) for option in options]

    assert store.read_now(patience) == [15_000, 5]
