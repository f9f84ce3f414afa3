"""Secrets planted in every kind of source reach no database, stream file, log or export."""

import json
import socket
import threading
from contextlib import contextmanager, suppress

import pytest

from sentinel_cli.client import ApiError
from sentinel_cli.local.home import Home
from sentinel_cli.local.suite import Suite
from sentinel_runtime.store import tables
from tests.support.incidents import begin, sentinel
from tests.support.worlds import scenario_variant

PLANTED = {
    place: f"Zq7{place}81kXw4Tn9Vb2"
    for place in ("alert", "label", "log", "diff", "error", "chat", "person", "malformed")
}
DIFF = f"""@@ -41,1 +41,3 @@
+    api_key = "{PLANTED["diff"]}"
+    recent = db.execute("SELECT id FROM orders WHERE user_id = %s", password="{PLANTED["diff"]}")
"""
LOG = f"ERROR charge failed: statement timeout, Authorization: Bearer {PLANTED['log']}"
CHANGES = {
    "alerts": {
        "HighLatency": {
            "summary": f"Slow at postgres://pay:{PLANTED['alert']}@db/orders",
            "labels": {"api_token": PLANTED["label"]},
        }
    },
    "chat": {
        "incidents": [
            {
                "author": "ravi",
                "time": "-1m",
                "text": f"SENTINEL: run it with password={PLANTED['chat']}",
            }
        ]
    },
    "services": {"payment-service": {"commits": {"e5a91c7": {"files": {"app/charges.py": DIFF}}}}},
    "troubles": {
        "slow-lookup": {"services": {"payment-service": {"logs": {"cancelled": {"message": LOG}}}}}
    },
    "faults": {
        "first-log-read": {"reason": f"502 from https://logs/?access_token={PLANTED['error']}"}
    },
}


@contextmanager
def overheard(suite):
    """Every message on the bus. A stream file holds one only until it has been handled."""
    bus, heard = suite.bus(), bytearray()
    login = json.dumps({"user": bus.user, "pass": bus.password.read(), "headers": True})
    with socket.create_connection(("127.0.0.1", suite.children.by_name["nats"].port)) as wire:
        wire.sendall(f"CONNECT {login}\r\nSUB sentinel.> 1\r\n".encode())
        reader = threading.Thread(
            target=lambda: [heard.extend(b) for b in iter(lambda: wire.recv(2**16), b"")]
        )
        reader.start()
        try:
            yield heard
        finally:
            wire.shutdown(socket.SHUT_RDWR)
            reader.join()


def test_planted_secrets_are_kept_nowhere(tmp_path, store_url):
    scenario, home = (
        scenario_variant(tmp_path / "scenario", "golden-path", CHANGES),
        Home(tmp_path / "data"),
    )
    kept = {}
    suite = Suite(home, replay=True, overrides={"store": {"url": store_url}})
    with suite, overheard(suite) as heard:
        lost = {
            "tool": "infra.roll*",
            "kind": "ack_lost",
            "count": 1,
            "reason": f"token={PLANTED['error']}",
        }
        incident = begin(suite, scenario, faults=[lost])
        assert all(
            secret in json.dumps(incident.alert) for secret in (PLANTED["alert"], PLANTED["label"])
        )
        incident.request()
        incident.client.command(
            incident.id, "observations", {"text": f"secret={PLANTED['person']}"}
        )
        with pytest.raises(ApiError):
            incident.client.alert({"alerts": [{"labels": f"password={PLANTED['malformed']}"}]}, "x")
        incident.approve()
        found = incident.rest()
        assert (found.status, incident.client.audit_problem(incident.id)) == ("resolved", None)
        assert found.security_findings and found.tool_failures

        kept["post-mortem"] = incident.client.postmortem_text(incident.id)
        kept["messages"] = json.dumps(suite.worlds.ledger(incident.environment))
        for table in tables.metadata.tables.values():
            kept[table.name] = repr(
                suite.store.read_now(lambda c, t=table: c.execute(t.select()).all())
            )
        assert "malformed" not in kept["quarantine"] and "password" in kept["quarantine"]
        kept |= files_in(tmp_path)
    kept["export"] = sentinel(
        "audit",
        "export",
        "--data-dir",
        home.folder,
        env={"SENTINEL_STORE__URL": store_url},
        check=True,
    ).stdout
    kept["bus"] = heard.decode(errors="replace")
    assert "statement timeout" in kept["bus"] and "statement timeout" in kept["export"]
    hunted = [*PLANTED.values(), incident.client.token]
    assert [
        (secret, name) for name, text in kept.items() for secret in hunted if secret in text
    ] == []


def files_in(folder):
    """All but the replayed world, which is where the secrets were planted."""
    found = {}
    for path in folder.rglob("*"):
        if not {"scenario", "replay"} & set(path.relative_to(folder).parts):
            with suppress(OSError):
                found[str(path)] = path.read_text(errors="replace")
    return found
