"""The sender of alerts and the people on call, who work through whichever controller is up."""

import random
import sys
import threading
import time
from collections import Counter
from contextlib import suppress
from itertools import count

from sentinel_cli.client import ApiError, Client, at_rest, patiently
from sentinel_contracts.command import Role
from sentinel_runtime.errors import UserError
from tests.chaos.checker import Acknowledgement
from tests.chaos.site import PATIENCE

APPROVERS = ["maya", "tomas"]
LOSSES = ["ack_lost", "write_lost", None, None]
# What people do with a second Investigation, which an alert about a healthy service opens.
REGROUPINGS = ["merge it in", "merge into it", "merge and split", None, None, None]
_BYSTANDER = "notification-service"
_BUSY = ("queued", "investigating", "executing", "verifying")
_GLANCE_SECONDS = 0.4
_LOOKS, _MOST_RESPONSES = 3, 100


class Team:
    def __init__(self, site, seed, restores):
        self.site, self.seed, self.restores = site, seed, restores
        self.acknowledged, self.outcomes, self.gave_up = [], Counter(), []
        self.seen_through = 0
        self._busy, self._glanced, self._turn = set(), 0, threading.Lock()
        urls = [child.url for child in site.processes("controller")]
        roles = {**dict.fromkeys(APPROVERS, Role.APPROVER), "intern": Role.RESPONDER}
        tokens = {name: site.client(name, role).token for name, role in roles.items()}
        self._clients = {name: [Client(url, tokens[name]) for url in urls] for name in roles}

    def by(self, name, act):
        return patiently(lambda: [act(random.choice(self._clients[name]))], name, PATIENCE)[0]

    def busy(self):
        """One list serves everyone, which costs the controller far less than each state would."""
        with self._turn:
            if time.monotonic() - self._glanced > _GLANCE_SECONDS:
                page = self.by("maya", lambda client: client.investigations(active=True, limit=200))
                self._busy = {one.id for one in page.items if one.activity in _BUSY}
                self._glanced = time.monotonic()
            return self._busy

    def handle(self, number):
        outage = Outage(self, number)
        try:
            outage.see_through()
        except UserError as error:
            self.gave_up.append(outage.environment)
            print(f"{outage.environment}: {error}", file=sys.stderr)


class Outage:
    """One world, from its alert until nothing in it is open."""

    def __init__(self, team, number):
        self.team, self.by, self.count = team, team.by, team.outcomes
        self.environment, self.worlds = f"chaos-{number}", team.site.worlds
        self.chance = random.Random(f"{team.seed}:{number}")
        self.wanted, self.looks = self.chance.random() < 0.85, Counter()
        self._responses = count()
        self.merged, self.regrouping = set(), REGROUPINGS[number % len(REGROUPINGS)]

    def see_through(self):
        self.webhook = self.by(
            "intern", lambda _: self.worlds.load(self.environment, "golden-path")
        )
        self.alerts = self.webhook["alerts"][:1]
        if loss := self.chance.choice(LOSSES):
            fault = {"tool": "infra.roll*", "kind": loss, "count": 1}
            self.by("intern", lambda _: self.worlds.fault(self.environment, **fault))
            self.count[f"writes struck by {loss}"] += 1
        restores = self.team.restores
        # A restore may undo any of this, the ending too. Senders repeat, and people look again.
        while True:
            before = len(restores.done)
            self.merged.clear()
            try:
                self._work()
            except ApiError as error:
                restores.safe.wait()
                if error.status != 404 or before == len(restores.done):
                    raise
                continue
            restores.safe.wait()
            if before == len(restores.done):
                break
        self.team.site.ledger(self.environment)
        names = {one.id for one in self._page().items} | self.merged
        self.team.seen_through += len(names)

    def _work(self):
        if not (names := self._listed()):
            names = self._send(self.alerts[0])
            self._send(self.alerts[0])
        if self.regrouping and len(self.alerts) == 1:
            self._regroup(names[-1])
        while True:
            for name in self._listed(active=True):
                while (found := self._rested(name)).active:
                    self._respond(found)
            # An alert that went on firing would be looked into again.
            if not self._listed(active=True):
                for alert in self.alerts:
                    self._send({**alert, "status": "resolved"})
                if not any(one.active for one in self._page().items):
                    return

    def _regroup(self, first):
        labels = {"alertname": "QueueSlow", "service": _BYSTANDER, "severity": "critical"}
        alert = {**self.alerts[0], "labels": labels, "annotations": {}, "fingerprint": "second"}
        self.alerts.append(alert)
        (second,) = self._send(alert)
        source, target = (first, second) if self.regrouping == "merge into it" else (second, first)
        # Half of them are merged while they are being read.
        asked = self._rested(first).pending if self.chance.random() < 0.5 else []
        with suppress(ApiError):
            self._command(source, "merge", into=target)
            self.merged.add(source)
        if asked and source == first and self._found(first).merged_into:
            with suppress(ApiError):
                self.by("maya", lambda client: client.answer(asked[0], approve=True))
            self.count["approvals tried after a merge"] += 1
        if self.regrouping == "merge and split":
            with suppress(ApiError):
                self._command(target, "split", alerts=[_BYSTANDER])

    def _respond(self, found):
        if next(self._responses) > _MOST_RESPONSES:
            raise UserError(f"Nothing that people do ends {found.id}: {found.headline}")
        with suppress(ApiError):
            if found.pending:
                self._answer(found.pending[0])
            elif found.activity == "needs_person" and found.unfinished:
                operation = found.unfinished[0].id
                applied = any(call["operation_id"] == operation for call in self._effects())
                result = "executed" if applied else "failed"
                self._command(
                    found.id, "settle", operation_id=operation, result=result, reason="seen"
                )
                self.count["settled by a person"] += 1
            elif self.wanted and self.looks[found.id] < _LOOKS and _BYSTANDER not in _only(found):
                self.looks[found.id] += 1
                self._command(found.id, "verify" if self._effects() else "reinvestigate")
                self.count["asked to look again"] += 1
            else:
                self._command(found.id, "cancel", reason="no")

    def _answer(self, request):
        """At times one who may not approve tries first, and a second approver answers too."""
        crowd = self.chance.random() < 0.3
        if crowd:
            with suppress(ApiError):
                self.by("intern", lambda client: client.answer(request, approve=True))
        for person in APPROVERS[: 1 + crowd]:
            self.by(person, lambda client: client.answer(request, approve=self.wanted))

    def _send(self, alert):
        webhook, sent = {**self.webhook, "alerts": [alert]}, time.time()
        names = self.by("intern", lambda c: c.alert(webhook, self.environment)).investigations
        about = (self.environment, alert["labels"]["alertname"], alert["status"] == "firing")
        self.team.acknowledged += [Acknowledgement(n, *about, sent, time.time()) for n in names]
        return names

    def _command(self, name, command, **body):
        return self.by("maya", lambda client: client.command(name, command, body))

    def _listed(self, **wanted):
        return [one.id for one in self._page(**wanted).items]

    def _page(self, **wanted):
        return self.by("maya", lambda c: c.investigations(environment=self.environment, **wanted))

    def _found(self, name):
        return self.by("maya", lambda client: client.investigation(name))

    def _rested(self, name):
        def look():
            time.sleep(_GLANCE_SECONDS)
            return name not in self.team.busy() and at_rest(found := self._found(name)) and found

        return patiently(look, name, PATIENCE)

    def _effects(self):
        ledger = self.team.site.ledger(self.environment)
        return [call for call in ledger if call["effect"] and call["tool"].startswith("infra.")]


def _only(found):
    """The service, if all of its alerts are about one."""
    services = {alert.service for alert in found.alerts}
    return services if len(services) == 1 else set()
