"""Runs what compose.yaml or the chart describes as processes on loopback, with no container."""

import os
import re
import socket
import subprocess
import sys
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path

from sentinel_cli.nats_server import find_nats_server
from sentinel_runtime.settings import Settings
from tests.support.servers import answers, running, wait_until

ROOT = Path(__file__).resolve().parents[2]
CHART = ROOT / "deploy/helm/sentinel"
SERVICES = {"controller": 8470, "investigator": 8471, "executor": 8472, "audit": 8473}


def run(*command, **options):
    """Its output. A failure shows all that it printed."""
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def new_secrets():
    return dict(line.split("=") for line in run(ROOT / "deploy/new-secrets").splitlines())


def listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def nats_server():
    return find_nats_server(Settings().nats_server, print)


@dataclass
class Machine:
    """`places` maps each address and path that a container would see to one that exists here."""

    stack: ExitStack
    places: dict
    urls: dict = field(default_factory=dict)

    def here(self, text):
        longest_first = sorted(self.places, key=len, reverse=True)
        known = "|".join(rf"(?<![\w.]){re.escape(place)}(?!\w)" for place in longest_first)
        return re.sub(known, lambda found: str(self.places[found[0]]), text)

    def variables(self, given):
        """Nothing is inherited, so a service has only the credentials that it was given."""
        image = {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
        return image | {name: self.here(value) for name, value in given.items()}

    def run(self, arguments, variables):
        return run("sentinel", *arguments, env=self.variables(variables))

    def serve(self, services):
        """From each name's arguments and variables. They load side by side."""
        processes = {}
        for name, (arguments, given) in services.items():
            variables = self.variables(given)
            assert variables["SENTINEL_LISTEN__HOST"] == "127.0.0.1"
            self.urls[name] = f"http://127.0.0.1:{variables['SENTINEL_LISTEN__PORT']}"
            started = running(["sentinel", *arguments], lambda: True, env=variables)
            processes[name] = self.stack.enter_context(started)
        # Told to stop together, they also stop side by side.
        self.stack.callback(lambda: [process.terminate() for process in processes.values()])
        for name, process in processes.items():
            ready = f"{self.urls[name]}/readyz"
            wait_until(lambda p=process, url=ready: p.poll() is not None or answers(url), name, 120)
            assert process.poll() is None, self.run(*services[name])
