"""What the measures share: a suite on a new database, and a cheap way to watch it."""

import secrets
import time
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import psycopg

from sentinel_cli.local.home import Home
from sentinel_cli.local.suite import Suite


@dataclass(frozen=True)
class Figure:
    measure: str
    value: float
    unit: str
    at_most: float | None = None
    at_least: float | None = None
    gain: float = 1
    """How many times an earlier commit's rate it should be."""

    @property
    def met(self):
        if self.at_most is None and self.at_least is None:
            return None
        return self.value >= self.at_least if self.at_most is None else self.value <= self.at_most


def percentile(values, share):
    return sorted(values)[min(int(len(values) * share), len(values) - 1)]


class Bench:
    def __init__(self, suite, database):
        self.suite, self.database, self.client = suite, database, suite.client("maya")

    def scalar(self, query, *values):
        row = self.database.execute(query, values or None).fetchone()
        return row and row[0]

    def until(self, condition, every=0.005, seconds=600):
        deadline = time.monotonic() + seconds
        while not condition():
            if time.monotonic() > deadline:
                raise TimeoutError(f"waited {seconds} s; see {self.suite.home.path('logs')}")
            time.sleep(every)

    def world(self, scenario="golden-path"):
        environment = f"bench-{secrets.token_hex(4)}"
        return environment, self.suite.worlds.load(environment, scenario)

    def to_request(self, environment, alert):
        """The Investigation, and the seconds until its Approval Request is committed."""
        began = time.perf_counter()
        (name,) = self.client.alert(alert, environment).investigations
        self.until(
            lambda: self.scalar("SELECT awaits_approval FROM investigations WHERE id=%s", name)
        )
        return name, time.perf_counter() - began

    def quiet(self):
        """Waits until what the last Investigation left to send and to chain is done."""
        waiting = "SELECT 1 FROM outbox UNION SELECT 1 FROM messages WHERE wake_at IS NOT NULL"
        self.until(lambda: not self.scalar(waiting), every=0.02)


@contextmanager
def bench(postgres, kind=Suite, overrides=None, **options):
    url = postgres.create_database()
    settings = {"store": {"url": url}, **(overrides or {})}
    with (
        TemporaryDirectory() as folder,
        kind(Home(Path(folder)), replay=True, scratch=True, overrides=settings, **options) as suite,
        psycopg.connect(url, autocommit=True) as database,
    ):
        made = Bench(suite, database)
        for _ in range(3):
            made.to_request(*made.world())
        made.quiet()
        yield made
