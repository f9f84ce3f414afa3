"""This release carries on from what each earlier one wrote."""

import gzip
import json
import sqlite3
import tarfile
from contextlib import closing

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from sentinel_cli.local.recordings import replayed
from sentinel_cli.local.suite import scratch_suite
from sentinel_runtime.secret import Secret
from sentinel_runtime.store.tables import metadata
from tests.support.in_process import invoke
from tests.upgrade.make_fixtures import FIXTURES, KEYED


@pytest.mark.parametrize("release", sorted(folder.name for folder in FIXTURES.iterdir()))
def test_an_earlier_release_s_store_export_and_recording_still_work(release, tmp_path):
    saved, file, export = FIXTURES / release, tmp_path / "sentinel.db", tmp_path / "audit.jsonl"
    with closing(sqlite3.connect(file)) as database:
        database.executescript(gzip.decompress((saved / "sentinel.sql.gz").read_bytes()).decode())
    export.write_bytes(gzip.decompress((saved / "audit.jsonl.gz").read_bytes()))
    with tarfile.open(saved / "recording.tar.gz") as archive:
        archive.extractall(tmp_path / "recording", filter="data")
    settings = {"store": {"url": f"sqlite:///{file}"}, "audit_keys": [Secret(env="KEY")]}

    with scratch_suite(overrides=settings, variables={"audit": KEYED}) as suite:
        drift = suite.store.read_now(
            lambda c: compare_metadata(MigrationContext.configure(c), metadata)
        )
        assert drift == [], "Add a migration. Before a first release, run make_fixtures again."
        client = suite.client("maya")
        found = {one.environment: one.id for one in client.investigations().items}
        assert client.investigation(found["reviewed"]).conclusion.cause == "missing_index"
        assert "v2.3.1" in client.postmortem_text(found["reviewed"])
        assert client.investigation(found["waiting"]).approval_requests
        for name in found.values():
            if client.investigation(name).active:
                client.command(name, "cancel", {"reason": "It is long over."})
            assert client.command(name, "review", {"note": "After the upgrade."}).reviewed_by
            assert client.audit_problem(name) is None

        oracle = json.loads((tmp_path / "recording/oracle.json").read_text())
        with replayed(suite.worlds, client, tmp_path / "recording") as outcome:
            assert outcome.investigation.diagnosis.model_dump(include=set(oracle)) == oracle

    there = {"SENTINEL_STORE__URL": settings["store"]["url"], **KEYED}
    done = invoke("audit", "verify", "--against", export, env=there)
    assert done.exit_code == 0, done.stdout
