"""Connections and transactions."""

import asyncio
import random
import sqlite3
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Any, TypeVar

from sqlalchemy import Connection, Insert, Table, create_engine, event, exc, make_url, select
from sqlalchemy.dialects import postgresql, sqlite

from .. import clock
from ..crash_points import Point, reach
from ..errors import TransientError, UserError
from ..settings import StoreSettings

_ATTEMPTS = 8
_BACK_OFF_SECONDS = 0.01
_LOST_A_RACE = ("40001", "40P01")
# After a failover the old server may never speak again, and the kernel would wait for hours.
_GIVE_UP = {
    "keepalives_idle": 5,
    "keepalives_interval": 5,
    "keepalives_count": 2,
    "tcp_user_timeout": 15_000,
}

T = TypeVar("T")


class Store:
    def __init__(self, settings: StoreSettings) -> None:
        try:
            url = make_url(settings.url.replace("postgres://", "postgresql://", 1))
        except (exc.ArgumentError, ValueError):
            raise UserError("store.url is not a database URL.") from None
        if url.get_backend_name() not in ("sqlite", "postgresql"):
            raise UserError("store.url must start with sqlite:// or postgresql://.")
        self.is_sqlite = url.get_backend_name() == "sqlite"
        options: dict[str, Any] = {"timeout": 10}
        if self.is_sqlite:
            with suppress(OSError):
                Path(url.database or "").parent.mkdir(mode=0o700, exist_ok=True)
        else:
            password = settings.password.read() if settings.password else url.password
            url = url.set(drivername="postgresql+psycopg", password=password)
            # A paused process must not hold an Investigation's lock for ever.
            idle = "-c idle_in_transaction_session_timeout=15s"
            options = {"connect_timeout": 5, "options": idle}
            options |= {name: value for name, value in _GIVE_UP.items() if name not in url.query}
        self.engine = create_engine(
            url, connect_args=options, hide_parameters=True, pool_size=8, pool_use_lifo=True
        )
        self._asked_the_time = 0.0
        # Threads queue here, since SQLite's own wait for its one writer sleeps and polls.
        self._writer: AbstractContextManager[object] = nullcontext()
        if self.is_sqlite:
            self._writer = threading.Lock()
        prepare = _prepare_sqlite if self.is_sqlite else _prepare_postgres
        event.listen(self.engine, "connect", prepare)

    async def transact(self, work: Callable[[Connection], T]) -> T:
        return await asyncio.to_thread(self.transact_now, work)

    async def read(self, work: Callable[[Connection], T]) -> T:
        return await asyncio.to_thread(self.read_now, work)

    def transact_now(self, work: Callable[[Connection], T]) -> T:
        """Runs `work` again if it loses a race, so it must have no effect outside the store."""
        attempt = 1
        while True:
            try:
                with self._writer, self._connection() as connection:
                    if self.is_sqlite:
                        connection.exec_driver_sql("BEGIN IMMEDIATE")
                    result = work(connection)
                    reach(Point.BEFORE_COMMIT)
                    connection.commit()
                    return result
            except exc.DBAPIError as error:
                if not _lost_a_race(error):
                    raise
                deadlocked = not isinstance(error, exc.IntegrityError)
                if attempt == _ATTEMPTS:
                    if deadlocked:
                        raise TransientError("the store is busy") from error
                    raise
                if deadlocked:
                    # At once, it would take its first lock again before the winner reaches it.
                    time.sleep(random.uniform(0, _BACK_OFF_SECONDS * 2**attempt))
                attempt += 1

    def read_now(self, work: Callable[[Connection], T]) -> T:
        with self._connection() as connection:
            result = work(connection)
            # A rollback would make the driver forget every statement that it has prepared.
            connection.commit()
            return result

    def snapshot_now(self, work: Callable[[Connection], T]) -> T:
        """Every statement of `work` sees the store as of one moment."""
        with self._connection() as connection:
            isolated = "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ"
            connection.exec_driver_sql("BEGIN" if self.is_sqlite else isolated)
            return work(connection)

    async def check(self) -> None:
        await self.read(lambda connection: connection.scalar(select(1)))

    async def close(self) -> None:
        self.engine.dispose()

    @contextmanager
    def _connection(self) -> Iterator[Connection]:
        try:
            with self.engine.connect() as connection:
                self._keep_time(connection)
                yield connection
        except exc.TimeoutError as error:
            raise TransientError("the store is busy") from error
        except exc.DBAPIError as error:
            down = error.connection_invalidated or isinstance(error, exc.OperationalError)
            if down and not _lost_a_race(error):
                raise TransientError(f"the store does not answer: {error.orig}") from error
            raise

    def _keep_time(self, connection: Connection) -> None:
        # By the machine's time of day: the monotonic clock stands still while it is suspended.
        if not self.is_sqlite and abs(time.time() - self._asked_the_time) > 1:
            clock.follow(
                lambda: connection.exec_driver_sql("SELECT clock_timestamp()").scalar_one()
            )
            connection.commit()
            self._asked_the_time = time.time()


def insert_new(connection: Connection, table: Table) -> Insert:
    """An insert that leaves out the rows whose keys are already there."""
    if connection.dialect.name == "sqlite":
        return sqlite.insert(table).on_conflict_do_nothing()
    return postgresql.insert(table).on_conflict_do_nothing()


def _lost_a_race(error: exc.DBAPIError) -> bool:
    state = getattr(error.orig, "sqlstate", None)
    return isinstance(error, exc.IntegrityError) or state in _LOST_A_RACE


def _prepare_postgres(connection: Any, _: object) -> None:
    """A state is rewritten at every turn, and the default compression is several times slower."""
    connection.execute(
        "SELECT set_config(name, 'lz4', false) FROM pg_settings "
        "WHERE name = 'default_toast_compression' AND 'lz4' = ANY(enumvals)"
    )
    connection.commit()


def _prepare_sqlite(connection: sqlite3.Connection, _: object) -> None:
    connection.isolation_level = None
    connection.execute("PRAGMA journal_mode=WAL")
    connection.execute("PRAGMA synchronous=FULL")
