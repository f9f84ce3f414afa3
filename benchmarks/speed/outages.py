"""What one outage costs the person on call, and the store."""

import asyncio
import json
import time
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from sentinel_contracts import subjects
from tests.support.outages import dead_node

from .bench import Figure, bench
from .latency import incident
from .storm import SUBJECT, connect, publish

SERVICES, FLAPS, STORED, TRIALS = 300, 200, 20, 5
# So short that an unanswered request reminds, pages and expires within the run.
POLICY = {"policy": {"approval_seconds": 30, "job_seconds": 120}}

_OURS = "FROM investigations WHERE environment = %s"
_READING = "activity IN ('queued', 'investigating')"


def at_rest(on, environment):
    busy = f"SELECT count(*) {_OURS} AND ({_READING} OR awaits_approval)"
    on.until(lambda: not on.scalar(busy, environment), every=0.5)
    on.quiet()


def cost(on, environment, what, investigations, messages):
    sent = [call["tool"] for call in on.suite.worlds.ledger(environment)]
    # Read as JSON, so that this also runs on a release that has no such column.
    unmerged = f"SELECT count(*) {_OURS} AND summary::json->>'merged_into' IS NULL"
    found = on.scalar(unmerged, environment)
    yield Figure(f"{what}: Investigations", found, "", at_most=investigations)
    pages = sent.count("comms.page_oncall")
    yield Figure(f"{what}: pages", pages, "", at_most=investigations)
    yield Figure(f"{what}: other messages", len(sent) - pages, "", at_most=messages)


def one_outage(postgres):
    with bench(postgres, overrides=POLICY) as on, TemporaryDirectory() as folder:
        for count, what in enumerate((f"A dead node, {SERVICES} services", "And a bad release"), 1):
            world = dead_node(Path(folder, str(count)), SERVICES, bad_release=count == 2)
            environment, alert = on.world(world)
            on.client.alert(alert, environment)
            at_rest(on, environment)
            read = f"SELECT count(*) {_OURS} AND status != 'open'"
            yield Figure(f"{what}: investigated", on.scalar(read, environment), "")
            yield from cost(on, environment, what, count, 5 * count)


def critical_in_outage(postgres):
    """Another environment's alert, sent as soon as the outage's alerts have been accepted."""
    with bench(postgres, overrides=POLICY) as on, TemporaryDirectory() as folder:
        world = dead_node(Path(folder), SERVICES)
        for way, send in (("HTTP", on.to_request), ("the bus", partial(over_the_bus, on))):
            idle, busy = [], []
            for _ in range(TRIALS):
                (environment, outage), calm, critical = on.world(world), on.world(), on.world()
                idle.append(send(*calm)[1])
                on.quiet()
                on.client.alert(outage, environment)
                busy.append(send(*critical)[1])
                on.until(partial(none_reading, on), every=0.1)
                on.quiet()
            what = f"A critical alert over {way}"
            yield Figure(f"{what}, idle", median(idle) * 1000, "ms")
            yield Figure(f"{what}, in that outage", median(busy) / median(idle), "times", at_most=3)


def none_reading(on):
    return not on.scalar(f"SELECT count(*) FROM investigations WHERE {_READING}")


def over_the_bus(on, environment, alert):
    async def send():
        connection = await connect(on.suite.bus())
        began, headers = time.perf_counter(), {subjects.ENVIRONMENT_HEADER: environment}
        await publish(connection.jetstream(), SUBJECT, [json.dumps(alert).encode()], headers)
        await connection.close()
        return began

    began = asyncio.run(send())
    on.until(lambda: on.scalar(f"SELECT id {_OURS} AND awaits_approval", environment))
    return None, time.perf_counter() - began


def flaps(postgres):
    with bench(postgres) as on:
        environment, payload = on.world("watch")
        (alert,) = payload["alerts"]
        for _ in range(FLAPS):
            now = datetime.now(UTC).isoformat()
            for change in ({}, {"status": "resolved", "endsAt": now}):
                on.client.alert(
                    {**payload, "alerts": [{**alert, "startsAt": now, **change}]}, environment
                )
        at_rest(on, environment)
        yield from cost(on, environment, f"{FLAPS} flaps", 1, 5)


def stored_size(postgres):
    from sentinel_audit import retention
    from sentinel_audit.chain import Keys

    def size(on):
        on.database.execute("VACUUM FULL")
        return on.scalar("SELECT sum(pg_total_relation_size(relid)) FROM pg_stat_user_tables")

    def pack(on):
        age = "UPDATE investigations SET updated_at = updated_at - %s"
        on.database.execute(age, [timedelta(days=3)])
        keys = Keys.configured(on.suite.home.audit_keys(on.suite.settings))
        retention.pack_all(keys, on.suite.store)

    with bench(postgres) as on:
        before = size(on)
        for _ in range(STORED):
            incident(on)
        on.quiet()
        fresh = int(size(on) - before) / STORED / 1000
        pack(on)
        packed = int(size(on) - before) / STORED / 1000
    yield Figure("A resolved Investigation in PostgreSQL, fresh", fresh, "KB")
    yield Figure("The same, packed", packed, "KB", at_most=279 / 5)
