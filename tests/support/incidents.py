"""One replayed incident on a running suite, and the `sentinel` command as a user runs it."""

import os
import secrets
from dataclasses import dataclass

from sentinel_cli.client import Client, patiently
from sentinel_cli.local.suite import Suite
from tests.support.warm import PARENTS


@dataclass
class Incident:
    suite: Suite
    client: Client
    environment: str
    id: str
    alert: dict

    def rest(self):
        return self.client.wait(self.id)

    def request(self):
        """The pending Approval Request, once there is one."""
        return self.client.wait(self.id, lambda found: found.pending).pending[0]

    def approve(self):
        request = self.request()
        return patiently(lambda: self.client.answer(request, approve=True), "the approval")

    def writes(self):
        """Every call of a Remediation tool that the world received."""
        ledger = patiently(lambda: [self.suite.worlds.ledger(self.environment)], "the ledger")[0]
        return [call for call in ledger if call["tool"].startswith("infra.")]

    def fault(self, **fault):
        self.suite.worlds.fault(self.environment, **fault)

    def change(self, **change):
        self.suite.worlds.change(self.environment, **change)


def begin(suite, scenario="golden-path", *, person="maya", faults=(), environment=None):
    environment = environment or f"test-{secrets.token_hex(4)}"
    client, alert = suite.client(person), suite.worlds.load(environment, scenario)
    for fault in faults:
        suite.worlds.fault(environment, **fault)
    opened = patiently(lambda: client.alert(alert, environment), "the alert").investigations
    return Incident(suite, client, environment, opened[0], alert)


def signed_in(client):
    """The variables with which the command acts as that client."""
    if client is None:
        return {}
    return {"SENTINEL_URL": client.url.removesuffix("/api/v1"), "SENTINEL_TOKEN": client.token}


def sentinel(*arguments, client=None, env=None, cwd=None, check=False):
    """Runs the command with no terminal."""
    done = PARENTS.run(*arguments, env={**os.environ, **signed_in(client), **(env or {})}, cwd=cwd)
    assert not (check and done.returncode), done.stderr
    return done
