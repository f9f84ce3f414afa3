"""Many Investigations at once, each in a world of its own."""

import time

from .bench import Figure, bench

WAITING = "SELECT count(*) FROM investigations WHERE awaits_approval"


def rate(on, count, latency=None):
    """Investigations a second, from the first alert to the last Approval Request."""
    worlds, before = [on.world() for _ in range(count)], on.scalar(WAITING)
    for environment, _ in worlds if latency else []:
        on.suite.worlds.fault(environment, tool="*", kind="latency", seconds=latency)
    began = time.perf_counter()
    for environment, alert in worlds:
        on.client.alert(alert, environment)
    on.until(lambda: on.scalar(WAITING) == before + count, every=0.1)
    return count / (time.perf_counter() - began)


def at_once(postgres):
    with bench(postgres) as on:
        yield Figure("200 Investigations at once", rate(on, 200), "a second", at_least=5, gain=3)


def more_investigators(postgres):
    rates = []
    for replicas in (1, 4):
        settings = {"workers": 2, "policy": {"job_seconds": 600}}
        with bench(postgres, overrides=settings, replicas={"investigator": replicas}) as on:
            rates.append(rate(on, 24, latency=0.2))
    yield Figure(
        "Four investigators against one, 200 ms tools", rates[1] / rates[0], "times", at_least=3
    )
