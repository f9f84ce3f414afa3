"""An alert storm on the bus, one alert a message, beside the bare floor."""

import asyncio
import json
import random
import signal
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import suppress
from multiprocessing import get_context

import nats
import psycopg

from sentinel_contracts import subjects

from .bench import Figure, bench
from .cluster import ClusterSuite

STREAM = subjects.stream_of(subjects.ALERTS)
SUBJECT = subjects.alerts("alertmanager")
WINDOW = 250


def payloads(alerts, services):
    """A tenth of them are distinct."""
    distinct = [
        {
            "status": "firing",
            "labels": {
                "alertname": f"Rule{number // services}",
                "service": f"service-{number % services}",
                "severity": "warning",
            },
            "annotations": {"summary": f"Rule {number // services} is outside its usual range."},
            "startsAt": "2025-03-04T05:06:07Z",
            "fingerprint": f"{number:016x}",
        }
        for number in range(alerts // 10)
    ]
    bodies = [json.dumps({"version": "4", "alerts": [alert]}).encode() for alert in distinct] * 10
    random.Random(1).shuffle(bodies)
    return bodies


async def connect(bus):
    login = {"user": bus.user, "password": bus.password.read()}
    return await nats.connect(bus.url.split(","), **login, error_cb=_ignore)


async def _ignore(_):
    pass


async def publish(jetstream, subject, bodies, headers=None):
    """As fast as the stream acknowledges. What is not acknowledged is sent again."""

    async def one(body):
        for _ in range(30):
            with suppress(nats.errors.Error, TimeoutError):
                return await jetstream.publish(subject, body, headers=headers, timeout=3)
            await asyncio.sleep(0.5)
        raise TimeoutError("the stream does not acknowledge")

    for start in range(0, len(bodies), WINDOW):
        await asyncio.gather(*map(one, bodies[start : start + WINDOW]))


async def rage(on, environment, bodies, halfway=None):
    """Seconds from the first publish until the controller has committed every message."""
    connection = await connect(on.suite.bus())
    jetstream, began = connection.jetstream(), time.perf_counter()
    headers, half = {subjects.ENVIRONMENT_HEADER: environment}, len(bodies) // 2
    await publish(jetstream, SUBJECT, bodies[:half], headers)
    if halfway:
        await halfway(jetstream)
    await publish(jetstream, SUBJECT, bodies[half:], headers)
    while True:
        with suppress(nats.errors.Error, TimeoutError):
            waiting = await jetstream.consumer_info(STREAM, "controller")
            if not waiting.num_pending + waiting.num_ack_pending:
                break
        await asyncio.sleep(0.05)
    await connection.close()
    return time.perf_counter() - began


async def floor(on, bodies):
    """Messages a second through consume, one transaction for inbox and outbox, publish, delete."""
    url = on.suite.settings.store.url
    sink = await connect(on.suite.bus())
    jetstream = sink.jetstream()
    await jetstream.add_stream(name="FLOOR", subjects=["floor.in"], retention="workqueue")
    await jetstream.add_stream(name="ONWARD", subjects=["floor.out"])
    subscription = await jetstream.pull_subscribe("floor.in", "floor")

    async def consume():
        async with await psycopg.AsyncConnection.connect(url, autocommit=True) as database:
            await database.execute("CREATE TABLE floor_inbox (id bigint PRIMARY KEY)")
            await database.execute("CREATE TABLE floor_outbox (id bigint PRIMARY KEY, body bytea)")
            left = len(bodies)
            while left > 0:
                batch = await subscription.fetch(min(500, left), timeout=10)
                ids, data = [m.metadata.sequence.stream for m in batch], [m.data for m in batch]
                async with database.transaction():
                    await database.execute(
                        "INSERT INTO floor_inbox SELECT unnest(%s::bigint[])", [ids]
                    )
                    rows = "SELECT * FROM unnest(%s::bigint[], %s::bytea[])"
                    await database.execute(f"INSERT INTO floor_outbox {rows}", [ids, data])
                await publish(jetstream, "floor.out", data)
                await database.execute("DELETE FROM floor_outbox WHERE id = ANY(%s)", [ids])
                for message in batch:
                    await message.ack()
                left -= len(batch)

    # As in the storm, the publisher has a process of its own.
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        pool.submit(_produce, on.suite.bus(), []).result()
        began = time.perf_counter()
        await asyncio.gather(
            asyncio.wrap_future(pool.submit(_produce, on.suite.bus(), bodies)), consume()
        )
        seconds = time.perf_counter() - began
    await sink.close()
    return len(bodies) / seconds


def _produce(bus, bodies):
    async def produce():
        connection = await connect(bus)
        await publish(connection.jetstream(), "floor.in", bodies)
        await connection.close()

    asyncio.run(produce())


def lost(on, environment, alerts, services):
    mine = "FROM investigations WHERE environment = %s"
    grouped = on.scalar(f"SELECT count(*) {mine}", environment)
    stored = on.scalar(f"SELECT sum((summary::json->>'alert_count')::int) {mine}", environment)
    if grouped != services or stored > alerts // 10:
        raise ValueError(f"{stored} alerts were grouped into {grouped} Investigations")
    return alerts // 10 - stored


def timed(postgres, alerts, services):
    with bench(postgres) as on:
        environment, _ = on.world("watch")
        seconds = asyncio.run(rage(on, environment, payloads(alerts, services)))
        if missing := lost(on, environment, alerts, services):
            raise ValueError(f"{missing} alerts were lost")
        return seconds


def storm(postgres):
    bodies = payloads(50_000, 200)
    with bench(postgres) as on, ThreadPoolExecutor(1) as pool:
        bare = asyncio.run(floor(on, bodies))
        (environment, _), critical, asked = on.world("watch"), on.world(), []

        async def raise_the_critical_alert(_):
            asked.append(pool.submit(on.to_request, *critical))

        seconds = asyncio.run(rage(on, environment, bodies, raise_the_critical_alert))
        yield Figure("Floor: consume, transaction, publish", bare, "a second")
        yield Figure("Storm of 50,000 alerts", 50_000 / seconds, "a second", at_least=1000)
        yield Figure("Storm, against the floor", 50_000 / seconds / bare, "times", at_least=0.8)
        yield Figure("Storm, alerts lost", lost(on, environment, 50_000, 200), "", at_most=0)
        yield Figure(
            "Critical alert in the storm, to its request", asked[0].result()[1], "s", at_most=5
        )


def tenfold(postgres):
    whole = timed(postgres, 50_000, 200)
    yield Figure("Ten times the alerts", whole / timed(postgres, 5000, 200), "times", at_most=12)
    yield Figure(
        "Ten times the alerting services", whole / timed(postgres, 50_000, 20), "times", at_most=12
    )


def leader_killed(postgres):
    with bench(postgres, ClusterSuite) as on:

        async def kill_the_leader(jetstream):
            leader = on.suite.children.by_name[(await jetstream.stream_info(STREAM)).cluster.leader]
            leader.held = True
            leader.signal(signal.SIGKILL)

        # Every alert is sent once, so that a duplicate cannot make up for a loss.
        environment, bodies = on.world("watch")[0], list(set(payloads(100_000, 200)))
        asyncio.run(rage(on, environment, bodies, kill_the_leader))
        missing = lost(on, environment, 100_000, 200)
        yield Figure("Three NATS nodes, leader killed: lost of 10,000", missing, "", at_most=0)
