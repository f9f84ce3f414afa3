"""Saves what this release writes, for later releases to open. Run it when a release is made.

.venv/bin/python -m tests.upgrade.make_fixtures
"""

import asyncio
import gzip
import json
import shutil
import sqlite3
from contextlib import closing
from datetime import timedelta
from importlib.metadata import version
from pathlib import Path

from sqlalchemy import select

from sentinel_cli.client import patiently
from sentinel_cli.live.recorder import Period, record
from sentinel_cli.local.suite import scratch_suite
from sentinel_replay.catalog import scenario_folder
from sentinel_replay.world import World
from sentinel_runtime.secret import Secret
from sentinel_runtime.store.tables import outbox
from tests.support.incidents import begin, sentinel
from tests.support.worlds import WorldBackend, alerts_of

FIXTURES = Path(__file__).with_name("releases")
AUDIT_KEY = "the-audit-key-of-the-upgrade-fixtures"
KEYED = {"SENTINEL_AUDIT_KEYS": '[{"env": "KEY"}]', "KEY": AUDIT_KEY}


def save_store(folder):
    """One Investigation that was reviewed, one that awaits approval, and a Watch."""
    keys = {"overrides": {"audit_keys": [Secret(env="KEY")]}, "variables": {"audit": KEYED}}
    with scratch_suite(**keys) as suite:
        there = ["--data-dir", suite.home.folder]
        sentinel("token", "create", "ana", "--role", "viewer", *there, check=True)
        reviewed, waiting = (begin(suite, environment=name) for name in ("reviewed", "waiting"))
        watch, client = begin(suite, "watch", environment="watch"), reviewed.client
        reviewed.approve()
        client.wait(reviewed.id, lambda found: not found.active)
        client.command(reviewed.id, "review", {})
        waiting.request()
        watch.rest()
        patiently(
            lambda: not suite.store.read_now(lambda c: c.execute(select(outbox)).first()),
            "the outbox to empty",
        )
        export = sentinel("audit", "export", *there, env=KEYED, check=True).stdout
        with closing(sqlite3.connect(suite.home.path("sentinel.db"))) as database:
            database.execute("BEGIN")
            dump = "\n".join(database.iterdump())
    for name, text in (("sentinel.sql.gz", dump), ("audit.jsonl.gz", export)):
        (folder / name).write_bytes(gzip.compress(text.encode(), mtime=0))


def save_recording(folder):
    world = World.load(scenario_folder("golden-path"))
    world.clear_faults()
    period = Period(world.now() - timedelta(minutes=30), world.now(), past=False)
    made = asyncio.run(record(WorldBackend(world), "w", period, alerts_of(world)))
    truth = json.loads((scenario_folder("golden-path") / "oracle.json").read_text())
    made.files["oracle.json"] = json.dumps({key: truth[key] for key in ("component", "cause")})
    (folder / "recording").mkdir()
    for name, text in made.files.items():
        (folder / "recording" / name).write_text(text, "utf-8", newline="")
    shutil.make_archive(str(folder / "recording"), "gztar", folder / "recording")
    shutil.rmtree(folder / "recording")


if __name__ == "__main__":
    folder = FIXTURES / version("sentinel-ir")
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    save_store(folder)
    save_recording(folder)
