"""The Replay Adapter's one connection to replay-env, on a real server."""

import asyncio

import pytest

from sentinel_contracts.tools import comms, infra
from sentinel_tools.backend import BackendDownError, Failure, ToolError
from sentinel_tools.replay import ReplayBackend
from tests.replay.test_routes import OPERATION, SCENARIO, ledger
from tests.support import replay_env

ON_CALL = ("a", comms.GET_ONCALL, comms.OnCallQuery())
PURGE = ("a", infra.PURGE_CACHE, infra.PURGE_CACHE.input(**OPERATION))


async def slowed_purge(client, backend, folder, seconds):
    """A purge that has reached replay-env, and is being held there."""
    (folder / "scenario.yaml").write_text(SCENARIO)
    await client.put("/worlds/a", json={"path": str(folder)})
    slow = {"tool": infra.PURGE_CACHE.name, "kind": "latency", "seconds": seconds, "count": 1}
    await client.post("/worlds/a/faults", json=slow)
    purge = asyncio.create_task(backend.call(*PURGE))
    async with asyncio.timeout(30):
        while (await client.get("/worlds/a/faults")).json():
            await asyncio.sleep(0.01)
    return purge


async def test_a_slow_call_holds_up_no_other_and_a_lost_server_fails_it(tmp_path):
    with replay_env.served(tmp_path) as url:
        backend = ReplayBackend(url, replay_env.TOKEN)
        async with replay_env.client(url) as client:
            purge = await slowed_purge(client, backend, tmp_path, 600)
        assert (await backend.call(*ON_CALL)).people == ["ana"]
        assert not purge.done()
    with pytest.raises(BackendDownError):
        await purge
    with pytest.raises(BackendDownError):
        await backend.call(*ON_CALL)
    await backend.close()


async def test_a_write_lands_after_its_connection_has_closed(tmp_path):
    with replay_env.served(tmp_path) as url:
        backend = ReplayBackend(url, replay_env.TOKEN)
        async with replay_env.client(url) as client, asyncio.timeout(60):
            purge = await slowed_purge(client, backend, tmp_path, 0.6)
            purge.cancel()
            await backend.close()
            while not await ledger(client):
                await asyncio.sleep(0.05)
            assert await ledger(client) == ["applied"]


async def test_the_connection_needs_the_token(tmp_path):
    with replay_env.served(tmp_path) as url:
        backend = ReplayBackend(url, "wrong")
        with pytest.raises(ToolError, match="403") as refused:
            await backend.call(*ON_CALL)
        await backend.close()
    assert refused.value.failure is Failure.BROKEN
