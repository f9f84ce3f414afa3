"""replay-env's routes: who may call them, what they refuse, and what survives a crash."""

import asyncio
from datetime import datetime, timedelta

import httpx
import pytest

from sentinel_replay.app import create_app
from tests.support import replay_env

SCENARIO = """
title: Web fails
alerts: {Failing: {started_at: -2m, summary: It fails.}}
nodes: {a: {}}
on_call: [ana]
services:
  web: {metrics: {error_ratio: 0.001}}
troubles:
  failing:
    began: -5m
    cured_by: [{service: web, purged: true}]
    services: {web: {metrics: {error_ratio: 0.5}}}
"""
PURGE = "/worlds/a/tools/infra.purge_cache"
OPERATION = {"operation_id": "op", "component": "service/web"}


@pytest.fixture
def source(tmp_path):
    (tmp_path / "scenario.yaml").write_text(SCENARIO)
    return {"path": str(tmp_path)}


def started(data_dir):
    transport = httpx.ASGITransport(create_app(replay_env.TOKEN, data_dir))
    return replay_env.client("http://replay-env", transport=transport)


@pytest.fixture
async def client(tmp_path, source):
    async with started(tmp_path) as client:
        (await client.put("/worlds/a", json=source)).raise_for_status()
        yield client


async def now(client, world="a"):
    return datetime.fromisoformat((await client.get(f"/worlds/{world}/clock")).json()["now"])


async def skip(client, minutes, world="a"):
    time = await now(client, world) + timedelta(minutes=minutes)
    return await client.post(f"/worlds/{world}/clock", json={"now": time.isoformat()})


async def error_ratio(client, world="a"):
    answer = await client.post(f"/worlds/{world}/tools/observe.get_service_health", json={})
    return answer.json()["services"][0]["error_ratio"]


async def ledger(client):
    return [entry["outcome"] for entry in (await client.get("/worlds/a/ledger")).json()]


async def test_every_route_needs_the_token(client):
    paths = create_app("token", None).openapi()["paths"]
    assert len(paths) == 6
    for path, methods in paths.items():
        for method in methods:
            address = path.format(env="a", name="comms.get_oncall")
            answer = await client.request(method, address, headers={"Authorization": "Bearer no"})
            assert answer.status_code == 401, (method, path)


async def test_loading_again_returns_the_same_world_and_another_source_is_refused(client, source):
    alert = (await client.put("/worlds/a", json=source)).json()["alert"]
    await client.post(PURGE, json=OPERATION)
    await skip(client, 5)
    assert (await client.put("/worlds/a", json=source)).json()["alert"] == alert
    assert (await client.put("/worlds/a", json={"scenario": "watch"})).status_code == 409
    assert await ledger(client) == ["applied"]


async def test_worlds_side_by_side_do_not_touch_each_other(client, source):
    await client.put("/worlds/b", json=source)
    await client.post(PURGE, json=OPERATION)
    await asyncio.gather(skip(client, 2), skip(client, 2, "b"))
    assert await error_ratio(client) < 0.01 < await error_ratio(client, "b")


async def test_a_deleted_world_stays_gone_after_a_restart(client, tmp_path):
    await client.delete("/worlds/a")
    assert (await client.get("/worlds/a/clock")).status_code == 404
    async with started(tmp_path) as again:
        assert (await again.get("/worlds/a/clock")).status_code == 404


async def test_the_clock_only_moves_forward(client):
    before = await now(client)
    await skip(client, -60)
    assert await now(client) >= before
    await skip(client, 60)
    assert await now(client) >= before + timedelta(hours=1)


@pytest.mark.parametrize(
    ("method", "path", "body", "complaint"),
    [
        ("PUT", "b", {}, "either scenario or path"),
        ("PUT", "b", {"scenario": "shop"}, "Choose "),
        ("PUT", "b", {"path": "/no/such/folder"}, "no such folder"),
        ("PUT", ".hidden", {"scenario": "watch"}, "pattern"),
        ("POST", "a/clock", {"now": "9999-01-01T00:00:00Z"}, "at most 366 days"),
        ("POST", "a/faults", {"tool": "observe.*", "kind": "ack_lost"}, "names no tool"),
        ("POST", "a/faults", {"tool": "*", "kind": "latency"}, "needs seconds"),
        ("POST", "a/changes", {"kind": "fix", "trouble": "x"}, "troubles here are failing"),
        ("POST", "a/changes", {"kind": "chat", "text": "x" * 2**22}, "larger than 4 MiB"),
    ],
    ids=range(9),
)
async def test_bad_input_is_refused_with_its_cause(client, method, path, body, complaint):
    answer = await client.request(method, f"/worlds/{path}", json=body)
    assert (answer.status_code, complaint in answer.text) == (422, True), answer.text


async def test_a_line_that_a_crash_cut_short_is_dropped_from_the_journal(client, tmp_path):
    await client.post(PURGE, json=OPERATION)
    with (tmp_path / "worlds" / "a.jsonl").open("a") as journal:
        journal.write('{"write": "infra.pu')
    for expected in (["applied", "duplicate"], ["applied", "duplicate", "duplicate"]):
        async with started(tmp_path) as again:
            await again.post(PURGE, json=OPERATION)
            assert await ledger(again) == expected


async def test_a_late_write_lands_after_its_caller_left_and_all_survives_sigkill(tmp_path, source):
    def fault(**fields):
        return client.post("/worlds/a/faults", json=fields)

    with replay_env.served(tmp_path) as url:
        async with replay_env.client(url) as client:
            alert = (await client.put("/worlds/a", json=source)).json()["alert"]
            await fault(tool="comms.get_oncall", kind="denied", count=2)
            await client.post("/worlds/a/tools/comms.get_oncall", json={})
            await fault(tool="infra.purge_cache", kind="latency", seconds=0.6, count=1)
            caller = asyncio.create_task(client.post(PURGE, json=OPERATION))
            async with asyncio.timeout(30):
                while len((await client.get("/worlds/a/faults")).json()) == 2:
                    await asyncio.sleep(0.01)
                caller.cancel()
                while not await ledger(client):
                    await asyncio.sleep(0.05)
            await skip(client, 10)
            written, time = (await client.get("/worlds/a/ledger")).json(), await now(client)

    async with started(tmp_path) as client:
        assert (await client.get("/worlds/a/ledger")).json() == written
        assert (await client.put("/worlds/a", json=source)).json()["alert"] == alert
        assert time <= await now(client) < time + timedelta(minutes=5)
        assert await error_ratio(client) < 0.01
        assert [fault["count"] for fault in (await client.get("/worlds/a/faults")).json()] == [1]
        await client.post(PURGE, json=OPERATION)
        assert await ledger(client) == ["applied", "duplicate"]
