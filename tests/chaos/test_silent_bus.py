import asyncio
import sys
from contextlib import closing

import pytest

from sentinel_runtime import bus
from tests.chaos.network import Link
from tests.support.servers import wait_until


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux drops a socket's packets")
async def test_a_connection_that_has_gone_silent_is_replaced(one_suite, monkeypatch):
    monkeypatch.setattr(bus, "_PING_SECONDS", 0.1)
    with closing(Link(one_suite.children.by_name["nats"].port)) as link:
        relayed = one_suite.bus().model_copy(update={"url": f"nats://127.0.0.1:{link.port}"})
        connection = bus.Bus(relayed, "operator")
        await connection.connect()
        with link.forgotten() as struck:
            await asyncio.to_thread(wait_until, lambda: link._pairs and connection.connected, "it")
        await connection.close()
    assert struck == 1
