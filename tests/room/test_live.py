"""Live events and the stages' status, which come from the store and not from one controller."""

import json
from datetime import timedelta
from functools import partial

import pytest
from sqlalchemy import update
from websockets.sync.client import connect

from sentinel_contracts.room import EventType, LiveEvent
from sentinel_controller.room import events
from sentinel_runtime import clock
from sentinel_runtime.store.tables import investigations
from tests.support.incidents import begin
from tests.support.servers import wait_until

pytestmark = pytest.mark.xdist_group("room")


def test_one_controller_tells_each_stage_of_what_another_was_asked(team):
    address = team.children.by_name["controller-2"].url.replace("http", "ws") + "/api/v1/events"
    token = {"Authorization": f"Bearer {team.client('listener').token}"}
    heard = []
    with connect(address, additional_headers=token, proxy=None) as socket:
        assert json.loads(socket.recv(60))["type"] == "catch_up"
        incident = begin(team)
        incident.approve()
        for _ in range(500):
            event = LiveEvent.model_validate_json(socket.recv(60))
            if event.incident_id == incident.id and event.agent:
                heard.append(event)
                if event.type is EventType.POSTMORTEM_READY:
                    break
    assert [(e.agent, e.type) for e in heard if e.type is not EventType.PRODUCER_BRIEF] == [
        ("sentinel", "sentinel_alert"),
        ("detective", "detective_finding"),
        ("responder", "responder_action_pending"),
        ("responder", "responder_action_executed"),
        ("responder", "incident_resolved"),
        ("wrap", "postmortem_ready"),
    ]
    assert "producer" in {event.agent for event in heard}


def test_each_stage_lists_every_investigation_that_it_holds(team):
    first, second, watch = begin(team), begin(team), begin(team, "watch")
    for incident in (first, second, watch):
        incident.rest()
    first.client.command(first.id, "external-updates", {})

    def stages():
        found = first.client.send("GET", f"{team.url}/api/agents/status").json()
        return {one["agent"]: one for one in found}

    now = stages()
    assert list(now) == ["sentinel", "detective", "producer", "responder", "wrap"]
    assert {first.id, second.id} <= set(now["responder"]["active_incidents"])
    assert watch.id in now["sentinel"]["active_incidents"]
    assert first.id in now["producer"]["active_incidents"]
    assert now["responder"]["state"] == now["producer"]["state"] == "blocked"
    assert now["sentinel"]["state"] == "running"
    second.approve()
    wait_until(lambda: second.id in stages()["wrap"]["active_incidents"], "the Post-Mortem")
    assert second.id not in stages()["responder"]["active_incidents"]


def test_a_change_that_commits_after_its_time_is_told_once(team):
    incident = begin(team, "watch")
    incident.rest()

    def look(before):
        position, found = team.store.read_now(partial(events.look, before, clock.now()))
        return position, [event.type for event in found if event.incident_id == incident.id]

    position, _ = look(None)
    late = {"version": investigations.c.version + 1}
    late["updated_at"] = clock.now() - timedelta(seconds=10)
    this = update(investigations).where(investigations.c.id == incident.id)
    team.store.transact_now(lambda connection: connection.execute(this.values(late)))
    position, told = look(position)
    assert told == [EventType.INVESTIGATION_UPDATED]
    assert look(position)[1] == []
