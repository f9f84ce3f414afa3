"""The installation under test: real servers, and a link to each from each process."""

import subprocess
import tempfile
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from unittest.mock import patch

from sentinel_cli.client import patiently
from sentinel_cli.local import processes
from sentinel_cli.local.home import Home
from sentinel_cli.local.suite import BUS, Suite
from sentinel_runtime import crash_points
from tests.chaos import machine
from tests.chaos.network import Link
from tests.support import servers, warm

PATIENCE = 240
# The servers that each service connects to.
REACHES = {
    "controller": ("bus", "store"),
    "executor": ("bus", "store"),
    "audit": ("bus", "store"),
    "investigator": ("bus",),
}
# The chance that a point strikes when it is reached. The busiest points have the smallest.
CHANCES = {
    "controller": "before_commit=kill:0.001,before_ack=kill:0.001,after_publish=pause:0.002",
    "investigator": "before_report=kill:0.004,before_ack=pause:0.002",
    "executor": "after_claim=kill:0.03,after_dispatch=kill:0.03,before_commit=pause:0.0005",
    "audit": "before_commit=kill:0.001,before_ack=kill:0.002",
}


@dataclass
class Site(Suite):
    postgres: servers.NativePostgres = None
    database: str = ""
    redis_url: str = ""
    disks: dict = field(default_factory=dict)
    """By server. Without them the site has no clocks to set either, and needs no Linux."""
    links: dict = field(default_factory=dict)
    """By process and server."""
    clocks: dict = field(default_factory=dict)
    _ledgers: dict = field(default_factory=dict)

    def processes(self, *services):
        every = self.children.by_name.values()
        return [child for child in every if not services or child.name.startswith(services)]

    def ledger(self, environment):
        """A world that has been dropped from memory is loaded again only if it has changed."""
        size = self.home.path("replay", "worlds", f"{environment}.jsonl").stat().st_size
        if self._ledgers.get(environment, [None])[0] != size:
            (calls,) = patiently(lambda: [self.worlds.ledger(environment)], "a ledger", PATIENCE)
            self._ledgers[environment] = size, calls
        return self._ledgers[environment][1]

    def popen(self, command, *, env, **options):
        """A start is a fork, which gets its clock from its parent."""
        mine = (one for one in self.clocks.values() if one.variables.items() <= env.items())
        parents = next((clock.parents for clock in mine), warm.PARENTS)
        return parents.popen(command, env=env, **options)

    def as_postgres(self, *command):
        """Runs a program in the server's folder, as the server's user."""
        folder = self.postgres._folder
        subprocess.run(command, cwd=folder, check=True, **servers.UNPRIVILEGED)

    def _variables(self, service, port):
        variables, earlier = super()._variables(service, port), len(self.processes(service))
        name = f"{service}-{earlier + 1}" if earlier else service
        ports = {"bus": self.children.by_name[BUS].port, "store": self.postgres.port}
        for server in REACHES.get(service, ()):
            link = self.links[name, server] = Link(ports[server])
            setting = f"SENTINEL_{server.upper()}"
            direct, relayed = (f"127.0.0.1:{one}" for one in (ports[server], link.port))
            variables[setting] = variables[setting].replace(direct, relayed)
        if self.disks and service in REACHES:
            self.clocks[name] = machine.Clock(self.home.path("clocks", name))
            variables |= self.clocks[name].variables
        return variables


@contextmanager
def running(folder, say, *, machines):
    with ExitStack() as stack:
        home, disks = Home(folder), {}
        server = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="sentinel-postgres-")))
        postgres = servers.NativePostgres(server)
        if machines:
            disks["bus"] = stack.enter_context(machine.disk())
            disks["store"] = stack.enter_context(machine.disk(**servers.UNPRIVILEGED))
            home.path(BUS).symlink_to(disks["bus"].folder)
            move = ["mv", server / "data", disks["store"].folder]
            subprocess.run(move, check=True, **servers.UNPRIVILEGED)
            (server / "data").symlink_to(disks["store"].folder / "data")
        stack.callback(postgres.stop)
        postgres.start()
        database, redis_url = postgres.create_database(), stack.enter_context(servers.redis())
        site = Site(
            home,
            replay=True,
            scratch=True,
            overrides={
                "store": {"url": database},
                "redis": {"url": redis_url},
                "policy": {"job_seconds": 10},
            },
            replicas={"controller": 2, "executor": 2},
            variables={name: {crash_points.VARIABLE: armed} for name, armed in CHANCES.items()},
            say=say,
            postgres=postgres,
            database=database,
            redis_url=redis_url,
            disks=disks,
        )
        stack.callback(lambda: [link.close() for link in site.links.values()])
        stack.enter_context(patch.object(processes, "popen", site.popen))
        yield site
