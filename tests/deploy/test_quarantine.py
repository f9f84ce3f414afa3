"""Re-driving and dropping, with the deployed credentials."""

import json

import pytest
from sqlalchemy import select

from sentinel_cli.client import ApiError, patiently
from sentinel_contracts import subjects
from sentinel_contracts.command import Role
from sentinel_runtime.bus import Bus
from sentinel_runtime.store.tables import audit_entries
from tests.support.in_process import invoke

pytestmark = pytest.mark.xdist_group("composed")


@pytest.fixture
def admin(composed):
    return composed.client("root", Role.ADMIN)


def kept(admin):
    return admin.send("GET", "quarantine").json()["items"]


async def quarantined(composed, admin, subject, payload, environment):
    """Publishes it, and answers its id in quarantine."""
    bus = Bus(composed.bus("operator"), "operator")
    await bus.connect()
    headers = {subjects.ENVIRONMENT_HEADER: environment}
    await bus._jetstream().publish(subject, payload.encode(), headers=headers)
    await bus.close()
    found = patiently(lambda: [m for m in kept(admin) if m["environment"] == environment], subject)
    return found[0]["id"]


def refusal(client, name, **corrections):
    with pytest.raises(ApiError) as caught:
        client.send("POST", f"quarantine/{name}/redrive", json=corrections)
    return caught.value.status, str(caught.value)


async def test_an_alert_sent_to_the_wrong_subject_is_taken_in_once_corrected(composed, admin):
    alert = json.dumps(composed.worlds.load("misrouted", "watch"))
    name = await quarantined(composed, admin, subjects.alerts("prometheus"), alert, "misrouted")

    assert refusal(composed.client("maya"), name, source="alertmanager")[0] == 403
    assert refusal(admin, name)[0] == 422
    assert name in [message["id"] for message in kept(admin)]
    done = invoke("quarantine", "redrive", name, "--source", "alertmanager", client=admin)

    (opened,) = admin.investigations(environment="misrouted").items
    assert opened.id in done.stdout
    assert refusal(admin, name, source="alertmanager")[0] == 404
    said = audit_entries.c.event.contains(f"Re-drove the quarantined message {name}")
    audited = select(audit_entries).where(said)
    patiently(
        lambda: composed.store.read_now(lambda c: c.execute(audited).all()), "its Audit Event"
    )


async def test_an_alert_that_was_cut_needs_a_whole_payload(composed, admin, tmp_path):
    subject, alert = subjects.alerts("alertmanager"), composed.worlds.load("cut", "watch")
    name = await quarantined(composed, admin, subject, "not json " * 10_000, "cut")
    assert "Only its beginning" in refusal(admin, name)[1]
    half = {"alerts": [*alert["alerts"], {"labels": {}}]}
    assert "alerts[1].labels" in refusal(admin, name, payload=json.dumps(half))[1]
    assert not admin.investigations(environment="cut").items

    file = tmp_path / "fixed.json"
    file.write_text(json.dumps(alert, indent=1), "utf-8-sig", newline="\r\n")
    done = invoke("quarantine", "redrive", name, "--file", file, "--json", client=admin)

    assert json.loads(done.stdout)["new"] == 1


async def test_a_service_s_message_is_dropped_and_never_re_driven(composed, admin):
    name = await quarantined(composed, admin, subjects.ORDERS, "{}", "orders")

    assert refusal(admin, name)[0] == 409
    with pytest.raises(ApiError, match="admin role"):
        composed.client("maya").send("DELETE", f"quarantine/{name}")
    assert invoke("quarantine", "drop", name, client=admin).exit_code == 0
    assert name not in [message["id"] for message in kept(admin)]
