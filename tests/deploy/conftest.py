import json
import os
import shutil
from contextlib import ExitStack
from dataclasses import dataclass

import psycopg
import pytest

from sentinel_cli.client import Client
from sentinel_cli.local.processes import free_port
from sentinel_cli.local.worlds import Worlds
from sentinel_contracts.command import Principal, Role
from sentinel_runtime import clock
from sentinel_runtime.secret import Secret
from sentinel_runtime.settings import BusSettings, StoreSettings
from sentinel_runtime.store import credentials
from sentinel_runtime.store.database import Store
from tests.deploy.native import ROOT, SERVICES, Machine, listens, nats_server, new_secrets, run
from tests.support import fake_http, servers
from tests.support.servers import answers, program, running


@dataclass
class Composed:
    """It offers what a test or a drill uses of a local suite."""

    machine: Machine
    services: dict
    secrets: dict
    folder: object
    collector: object

    def __post_init__(self):
        self.url = self.machine.urls["controller"]
        self.worlds = Worlds(self.machine.urls["replay-env"], self.secrets["REPLAY_TOKEN"])
        self.store = Store(StoreSettings(url=self.store_url("admin")))
        self.machine.stack.callback(self.worlds.close)
        self.machine.stack.callback(self.store.engine.dispose)

    def admin(self, *arguments):
        return self.machine.run(arguments, self.services["admin"]["environment"])

    def store_url(self, service):
        given = self.machine.variables(self.services[service]["environment"])
        return given["SENTINEL_STORE__URL"].replace("@", f":{given['STORE_PASSWORD']}@")

    def client(self, name, role=Role.APPROVER):
        person = Principal(name=name, role=role)
        token = self.store.transact_now(lambda c: credentials.create(c, person, clock.now()))
        client = Client(self.url, token)
        self.machine.stack.callback(client.close)
        return client

    def bus(self, user):
        file = self.folder / f"bus-{user}"
        file.write_text(self.secrets[f"NATS_{user.upper()}_PASSWORD"])
        url = self.machine.here("nats://nats:4222")
        return BusSettings(url=url, user=user, password=Secret(file=file))


@pytest.fixture(scope="session")
def project(tmp_path_factory):
    """A copy, so that a developer's own .env and *.env play no part."""
    folder = tmp_path_factory.mktemp("compose")
    shutil.copytree(ROOT / "deploy", folder / "deploy")
    shutil.copy(ROOT / "compose.yaml", folder)
    return folder


@pytest.fixture(scope="session")
def compose_command(project):
    return [program("docker-compose", "docker-compose"), "-f", project / "compose.yaml"]


@pytest.fixture(scope="session")
def secrets():
    return new_secrets()


@pytest.fixture(scope="session")
def compose(compose_command, secrets):
    """The services of every profile, as compose itself resolves them."""
    command = [*compose_command, "--profile", "*", "config", "--format", "json"]
    return json.loads(run(*command, env={"PATH": os.environ["PATH"], **secrets}))["services"]


@pytest.fixture(scope="package")
def composed(compose, secrets, project, tmp_path_factory):
    folder = tmp_path_factory.mktemp("composed")
    ports = {port: free_port() for port in (4222, 8222, 6379, 8474, *SERVICES.values())}
    with ExitStack() as stack:
        postgres = stack.enter_context(servers.postgres())
        places = {
            **{str(port): ours for port, ours in ports.items()},
            "0.0.0.0": "127.0.0.1",
            "postgres:5432": f"127.0.0.1:{postgres.port}",
            "nats:4222": f"127.0.0.1:{ports[4222]}",
            "redis:6379": f"127.0.0.1:{ports[6379]}",
            "replay-env:8474": f"127.0.0.1:{ports[8474]}",
            "/data": folder / "bus",
            "/var/lib/sentinel": folder,
        }
        machine = Machine(stack, places)
        # Debian 12's nats-server is older than the image, and refuses this one line.
        unknown = "sync_interval: always" if "v2.9." in run(nats_server(), "--version") else ""
        for mount in (*compose["controller"]["volumes"], *compose["nats"]["volumes"]):
            if mount["type"] == "bind":
                copy = folder / mount["target"].rpartition("/")[2]
                text = (project / mount["source"]).read_text().replace(unknown, "")
                copy.write_text(machine.here(text))
                places[mount["target"]] = copy

        _as_the_image_does(postgres, compose["postgres"]["environment"])
        bus = [nats_server(), *map(machine.here, compose["nats"]["command"][1:])]
        healthy = machine.here(compose["nats"]["healthcheck"]["test"][-1])
        stack.enter_context(
            running(bus, lambda: answers(healthy), env=compose["nats"]["environment"])
        )
        cache = [program("redis-server", "redis-server"), *compose["redis"]["command"][1:]]
        cache += ["--bind", "127.0.0.1", "--port", ports[6379]]
        stack.enter_context(running(cache, lambda: listens(ports[6379]), cwd=folder))
        collector = stack.enter_context(fake_http.serving(lambda _: b""))

        machine.run(compose["migrate"]["command"], compose["migrate"]["environment"])
        traced = {"SENTINEL_OTLP_URL": collector.url, "OTEL_BSP_SCHEDULE_DELAY": "200"}
        machine.serve(
            {
                name: (compose[name]["command"], compose[name]["environment"] | traced)
                for name in (*SERVICES, "replay-env")
            }
        )
        yield Composed(machine, compose, secrets, folder, collector)


def _as_the_image_does(postgres, given):
    user, password = given["POSTGRES_USER"], given["POSTGRES_PASSWORD"]
    with psycopg.connect(postgres.url(), autocommit=True) as connection:
        connection.execute(f"CREATE ROLE {user} SUPERUSER LOGIN PASSWORD '{password}'")
        connection.execute(f"CREATE DATABASE {given['POSTGRES_DB']} OWNER {user}")
