"""What goes wrong. A fault is counted only when there is a sign that it struck."""

import asyncio
import random
import re
import signal
import sys
import threading
import time
import traceback
from collections import Counter
from contextlib import ExitStack, suppress
from email.utils import parsedate_to_datetime
from functools import partial
from itertools import cycle

import httpx
import nats
from redis import Redis

from sentinel_cli.local.suite import BUS
from tests.chaos.restores import Restores
from tests.chaos.site import PATIENCE, REACHES
from tests.support import servers

_WAYS = ("cut", "silent", "unanswered", "forgotten")
# In seconds. The longest is more than an Approval Request lasts.
_SKEWS = [-1200, 1200, -90, 90, -7, 7]
# What the services log. On a full disk NATS often stops answering, and says nothing of why.
_NO_SPACE = {"store": rb"No space left on device", "bus": rb"not consuming|cannot publish"}


class Saboteur:
    def __init__(self, site, seed, every_seconds=5, peace=0, only=None, rounds=None, ways=_WAYS):
        """`only` holds the beginnings of the names of the faults that are wanted."""
        self.site, self.random, self.every_seconds = site, random.Random(seed), every_seconds
        self.restores, self.rounds, self.peace = Restores(site), rounds, peace
        self.done, self.signs, self.calm = Counter(), Counter(), threading.Event()
        self.met_all, self.failed = threading.Event(), []
        self._ways, self._skews = cycle(ways), cycle(_SKEWS)
        faults = {
            "restarts of NATS": self.restart_nats,
            "restarts of PostgreSQL": self.restart_postgres,
            "wipes of every stream": self.wipe_streams,
            "flushes of Redis": self.flush_redis,
            "kills of a service": self.kill,
            "kills of the worlds' server": self.kill_the_worlds,
            "pauses": self.pause,
            "restores from a dump": partial(self.restore, self.restores.from_a_dump),
            "restores from a copy": partial(self.restore, self.restores.from_a_copy),
            "full disks under the store": self.fill_the_store,
            "full disks under the bus": self.fill_the_bus,
        }
        for service, reached in REACHES.items():
            faults[f"skewed clocks of {service}"] = partial(self.skew, service)
            for server in reached:
                name = f"partitions of {service} from the {server}"
                faults[name] = partial(self.partition, service, server)
        self.faults = {n: act for n, act in faults.items() if not only or n.startswith(tuple(only))}

    def run(self):
        """Each kind in turn, in a shuffled order. The work goes on until each has had a turn."""
        try:
            while self.rounds != 0 and not self.calm.is_set():
                self._round()
                self.met_all.set()
                self.rounds = self.rounds and self.rounds - 1
        except Exception as error:
            traceback.print_exc()
            self.failed.append(repr(error))
        finally:
            self.met_all.set()
            while not self.calm.wait(1):
                self.resume()

    def _round(self):
        for number, name in enumerate(self.random.sample(list(self.faults), len(self.faults))):
            if self.calm.is_set():
                return
            print(f"{time.strftime('%X')} {name}", file=sys.stderr)
            self.done[name] += bool(self.faults[name]())
            self._rest(self.every_seconds)
            # Faults overlap in pairs. Any faster, and a slow machine would never recover.
            if number % 2:
                self._until_ready(self._services())
                for _ in range(self.peace):
                    self._rest(not self.calm.is_set())

    def resume(self):
        for child in self.site.processes():
            child.signal(signal.SIGCONT)

    def kill(self):
        return self._strike(self.random.choice(self._services()), signal.SIGKILL)

    def kill_the_worlds(self):
        """This also frees the memory of the worlds that are done with."""
        return self._strike(self.site.children.by_name["replay-env"], signal.SIGKILL)

    def pause(self):
        struck = self._strike(self.random.choice(self._services()), signal.SIGSTOP)
        self.calm.wait(self._a_while())
        return struck

    def restart_nats(self):
        return self._strike(self.site.children.by_name[BUS], signal.SIGKILL)

    def restart_postgres(self):
        self.site.postgres.restart()
        return True

    def flush_redis(self):
        with Redis.from_url(self.site.redis_url) as redis:
            return redis.flushall()

    def wipe_streams(self):
        async def wipe():
            bus = self.site.bus()
            connection = await nats.connect(
                bus.url, user=bus.user, password=bus.password.read(), error_cb=_ignore
            )
            streams = await connection.jetstream(timeout=60).streams_info()
            for stream in streams:
                await connection.jetstream(timeout=60).delete_stream(stream.config.name)
            await connection.close()
            return streams

        return asyncio.run(wipe())

    def partition(self, service, server):
        """Of one replica, or of them all."""
        replicas, way = self.site.processes(service), next(self._ways)
        chosen = self.random.sample(replicas, self.random.randint(1, len(replicas)))
        links = [self.site.links[child.name, server] for child in chosen]
        self._until_ready(chosen)
        with ExitStack() as stack:
            struck = sum(stack.enter_context(getattr(link, way)()) for link in links)
            self._rest(self._a_while())
        self.signs[f"connections {way}"] += struck
        return struck

    def skew(self, service):
        """It stays wrong until that service's next turn. The `Date` of its answers shows it."""
        replicas, seconds = self.site.processes(service), next(self._skews)
        chosen = self.random.choice(replicas)
        for child in replicas:
            self.site.clocks[child.name].skew(seconds * (child is chosen))

        def shows():
            self._rest(0.25)
            with suppress(httpx.TransportError):
                said = httpx.get(f"{chosen.url}/healthz", trust_env=False, verify=False)
                ahead = parsedate_to_datetime(said.headers["date"]).timestamp() - time.time()
                return abs(ahead - seconds) < 3

        return servers.wait_until(shows, "the wrong time", PATIENCE)

    def restore(self, kind):
        self._until_ready(self._services())
        with kind():
            self._rest(self.every_seconds * 2)
        undone = len(self.restores.done[-1].undone)
        self.signs["Audit Events undone by restores"] += undone
        return undone

    def fill_the_store(self):
        struck = self._fill("store")
        # PostgreSQL stops if it cannot write its log, and stays down if it cannot recover.
        if not self.site.postgres.ready():
            self.restart_postgres()
        return struck

    def fill_the_bus(self):
        struck = self._fill("bus")
        # JetStream does not come back from a full disk until NATS is started again.
        self.restart_nats()
        return struck

    def _fill(self, server):
        self._until_ready(self._services())
        before = {child.log: child.log.stat().st_size for child in self._services()}

        def refusals():
            return sum(len(re.findall(_NO_SPACE[server], _after(*log))) for log in before.items())

        with self.site.disks[server].full() as fill:
            for _ in range(60):
                fill()
                self._rest(0.5)
                if refusals():
                    break
            self._rest(self.every_seconds)
        self.signs[f"errors logged while the {server}'s disk was full"] += (count := refusals())
        return count

    def _until_ready(self, children):
        def ready():
            self.resume()
            return all(servers.answers(f"{c.url}/readyz") for c in children) or time.sleep(0.4)

        servers.wait_until(ready, "the services", PATIENCE)

    def _strike(self, child, number):
        servers.wait_until(lambda: child.alive, child.name)
        child.signal(number)
        return True

    def _a_while(self):
        return self.every_seconds * self.random.choice([0.2, 1.2, 2.8])

    def _rest(self, seconds):
        """A process that paused itself at a crash point goes on afterwards."""
        time.sleep(seconds)
        self.resume()

    def _services(self):
        return self.site.processes(*REACHES, "replay-env")


def _after(file, size):
    with file.open("rb") as log:
        log.seek(size)
        return log.read()


async def _ignore(_):
    pass
