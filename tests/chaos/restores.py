"""Puts the store back to a backup, and tells SENTINEL nothing. It notes what each restore undid."""

import json
import signal
import subprocess
import threading
import time
from contextlib import ExitStack, contextmanager

import psycopg

from sentinel_contracts import subjects
from tests.chaos.checker import Restore, identity

# One statement, so that an event on its way from the outbox to its chain is seen in one of them.
_EVENTS = """
    SELECT 'chained', event FROM audit_entries WHERE chain = ANY(%(names)s)
    UNION ALL SELECT 'waiting', payload FROM outbox WHERE subject = %(subject)s
"""
_RECENT = """
    SELECT id FROM investigations WHERE activity != 'ended' OR updated_at > to_timestamp(%s)
"""


class Restores:
    def __init__(self, site):
        self._site, self.done = site, []
        self.safe = threading.Event()
        """Set while no backup waits to be restored, so that what is stored now will stay."""
        self.safe.set()

    @contextmanager
    def from_a_dump(self):
        """The manual's commands, with the services stopped for the restore."""
        site = self._site
        programs, file = site.postgres._programs, site.home.path("backup")
        with self._backup() as began:
            dump = [programs / "pg_dump", "--format=custom", "--compress=0", f"--file={file}"]
            subprocess.run([*dump, site.database], check=True)
            yield
            with self._undoing(began), self._stopped():
                restore = [programs / "pg_restore", "--clean", "--if-exists", "-1"]
                subprocess.run([*restore, f"--dbname={site.database}", file], check=True)

    @contextmanager
    def from_a_copy(self):
        """A failover to a replica that was behind, under services that keep running."""
        site, postgres = self._site, self._site.postgres
        data = site.disks["store"].folder / "data" if site.disks else postgres._folder / "data"
        copy = data.with_name("copy")
        with self._backup() as began:
            backup = [postgres._programs / "pg_basebackup", "-cfast", "-N", "--no-manifest"]
            site.as_postgres(*backup, f"--pgdata={copy}", f"--dbname={postgres.url()}")
            yield
            with self._undoing(began):
                postgres.stop()
                site.as_postgres("rm", "-r", data)
                site.as_postgres("mv", copy, data)
                postgres.start()

    @contextmanager
    def _backup(self):
        self.safe.clear()
        try:
            yield time.time()
        finally:
            self.safe.set()

    @contextmanager
    def _undoing(self, began):
        """No service reaches the store between the two readings of it."""
        with ExitStack() as stack:
            for (_, server), link in self._site.links.items():
                if server == "store":
                    stack.enter_context(link.cut())
            with psycopg.connect(self._site.database, autocommit=True) as store:
                # A commit that was on its way has arrived once its backend has gone.
                store.execute(
                    "SELECT pg_terminate_backend(pid, 60000) FROM pg_stat_activity "
                    "WHERE datname = current_database() AND pid != pg_backend_pid()"
                )
                names = [name for (name,) in store.execute(_RECENT, [began - 60])]
            held, frozen = self._events(names), time.time()
            yield
            kept = set(map(identity, self._events(names)))
            self.done.append(Restore(began, frozen, held, set(map(identity, held)) - kept))

    @contextmanager
    def _stopped(self):
        children = self._site.processes("controller", "executor", "audit")
        for child in children:
            child.held = True
            child.signal(signal.SIGKILL)
        try:
            yield
        finally:
            for child in children:
                child.held = False

    def _events(self, names):
        with psycopg.connect(self._site.database) as store:
            rows = store.execute(_EVENTS, {"names": names, "subject": subjects.AUDIT}).fetchall()
        events = [json.loads(text) for place, text in rows if place == "chained"]
        events += [
            e for place, text in rows if place == "waiting" for e in json.loads(text)["events"]
        ]
        wanted = set(names)
        return list({identity(e): e for e in events if e["investigation_id"] in wanted}.values())
