"""A critical alert never waits behind a storm."""

import asyncio
import json
import signal

import nats

from sentinel_cli.client import patiently
from sentinel_contracts import subjects
from sentinel_contracts.api import Cancel
from sentinel_controller.core.inputs import Asked

STORM = 4000


def body(number, severity):
    labels = {"alertname": f"Rule{number}", "service": severity, "severity": severity}
    return json.dumps({"alerts": [{"labels": labels, "startsAt": "2025-03-04T05:06:07Z"}]}).encode()


async def test_on_the_bus_it_is_taken_before_the_storm_ahead_of_it(one_suite):
    client, bus = one_suite.client("maya"), one_suite.bus()
    for environment in ("stormy", "urgent"):
        one_suite.worlds.load(environment, "watch")
    connection = await nats.connect(bus.url, user=bus.user, password=bus.password.read())
    messages = [*(("stormy", body(n, "info")) for n in range(STORM)), ("urgent", body(0, "SEV-1"))]
    # Held, so that the whole storm is ahead of it however slowly this process publishes.
    controller = one_suite.children.by_name["controller"]
    controller.signal(signal.SIGSTOP)
    try:
        for environment, payload in messages:
            headers = {subjects.ENVIRONMENT_HEADER: environment}
            await connection.publish(subjects.alerts("alertmanager"), payload, headers=headers)
        await connection.flush(30)
    finally:
        controller.signal(signal.SIGCONT)

    def taken(environment, count):
        found = client.investigations(environment=environment).items
        return found and found[0].alert_count == count and found[0]

    storm = await asyncio.to_thread(patiently, lambda: taken("stormy", STORM), "the storm")
    urgent = patiently(lambda: taken("urgent", 1), "the critical alert")
    await connection.close()

    fired = [r.recorded_at for r in client.records(storm.id) if r.kind == "alert"]
    assert sum(at > urgent.opened_at for at in fired) >= 1000


async def test_in_a_queue_of_critical_ones_the_newest_is_not_last(one_rig):
    rig = one_rig
    rig.configure(max_investigating=1)
    rig.load()
    (alert,), take = rig.alerts, rig.controller.take_alerts
    await take([alert.model_copy(update={"fingerprint": n, "service": n}) for n in "abcdefgh"])
    rig.wait(1)
    (rig.id,) = (await take([alert])).investigations
    assert rig.state().activity == "queued"

    for _ in range(2):
        busy = next(state for state in rig.open() if state.activity == "investigating")
        await rig.controller.command(busy.id, Asked(rig.person("maya"), Cancel(reason="Done.")))
        await rig.sweep()

    assert rig.state().activity == "investigating"
