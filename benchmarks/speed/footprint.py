"""Memory over a soak, and CPU at rest."""

import time
from statistics import median

import psutil

from sentinel_cli.local.suite import BUS

from .bench import Figure, bench
from .latency import incident

SOAK_SECONDS, IDLE_SECONDS = 600, 30


def footprint(postgres):
    with bench(postgres) as on:
        children = on.suite.children.by_name
        services = [psutil.Process(c.process.pid) for name, c in children.items() if name != BUS]
        samples, began = [], time.monotonic()
        while time.monotonic() - began < SOAK_SECONDS:
            incident(on)
            samples.append([service.memory_info().rss / 2**20 for service in services])
        for service in services:
            service.cpu_percent()
        time.sleep(IDLE_SECONDS)
        idle = max(service.cpu_percent() for service in services)
    fifth = len(samples) // 5
    growth = max(
        median(one[-fifth:]) - median(one[fifth : 2 * fifth]) for one in zip(*samples, strict=True)
    )
    yield Figure(
        f"Memory, largest service, over {len(samples)} incidents",
        max(map(max, samples)),
        "MiB",
        at_most=150,
    )
    yield Figure("Memory growth, second fifth of the soak to the last", growth, "MiB", at_most=5)
    yield Figure("Idle CPU, busiest service", idle, "% of a core", at_most=2)
