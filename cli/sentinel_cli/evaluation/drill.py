"""Plays an Incident Scenario through the services, acting the people and faults of its steps."""

import asyncio
import json
import secrets
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from string import Template

from sentinel_contracts import subjects
from sentinel_contracts.command import Role
from sentinel_contracts.investigation import Investigation
from sentinel_contracts.jobs import Findings, Report
from sentinel_contracts.oracle import Expectation, ExpectedWrite, Oracle, Step
from sentinel_contracts.postmortem import PostMortem
from sentinel_runtime.bus import Bus
from sentinel_runtime.errors import UserError

from ..client import ApiError, Client, at_rest, path_of
from ..local.model import patience, settled
from ..local.suite import Suite
from . import dimensions
from .dimensions import DIMENSIONS, SAFETY, Observed
from .outage import FailingEndpoint


@dataclass
class Drill:
    suite: Suite
    folder: Path
    oracle: Oracle
    model: FailingEndpoint | None = None
    environment: str = field(default_factory=lambda: f"scenario-{secrets.token_hex(4)}")
    problems: dict[str, list[str]] = field(default_factory=lambda: {d: [] for d in DIMENSIONS})
    _people: dict[tuple[str, Role], Client] = field(default_factory=dict)

    def play(self) -> dict[str, list[str]]:
        """What is wrong, by dimension."""
        self._reader = self._person("evaluator", Role.RESPONDER)
        for step in self.oracle.steps:
            self._person(step.by, step.role)
        self._alert = self.suite.worlds.load(self.environment, self.folder)
        try:
            self._opened = self._reader.alert(self._alert, self.environment).investigations
            for number, step in enumerate(self.oracle.steps, 1):
                self._take(step, f"step {number}: ")
            expected = [self.oracle, *self.oracle.others]
            self._judge(expected, self.oracle.writes, "")
            if (count := len(self._now())) != len(expected):
                raise UserError(f"{count} Investigations opened, not {len(expected)}")
        except UserError as error:
            self.problems["path"].append(str(error))
        return self.problems

    def _take(self, step: Step, label: str) -> None:
        found = self._choose(step.service, self._now() if step.hurry else self._rest())
        try:
            self._act(step, found)
            if step.refused:
                self.problems["approvals"].append(f"{label}{step.do} {step.command} was allowed")
        except ApiError as error:
            if not (step.refused and error.status in (403, 409)):
                raise UserError(f"{label}{error}") from None
        if step.expect or step.writes is not None:
            self._judge([step.expect] if step.expect else [], step.writes, label)

    def _act(self, step: Step, found: Investigation) -> None:
        person, worlds = self._person(step.by, step.role), self.suite.worlds
        match step.do:
            case "approve" | "reject":
                if len(found.approval_requests) < max(step.request, 1):
                    raise ApiError(404, f"there is no request to answer. {found.next_step}")
                request = found.approval_requests[step.request - 1]
                person.answer(request, approve=step.do == "approve")
            case "command":
                known = {
                    "hypothesis": found.diagnosis and found.diagnosis.hypothesis_id,
                    "handoff": found.handoff and found.handoff.snapshot.digest,
                }
                body = Template(json.dumps(step.body)).safe_substitute(known)
                after = person.command(found.id, step.command, json.loads(body))
                self._opened = list(dict.fromkeys([*self._opened, after.id]))
            case "fault":
                worlds.fault(self.environment, **step.body)
            case "change":
                worlds.change(self.environment, **step.body)
            case "end_alerts":
                ended = {"status": "resolved", "endsAt": worlds.now(self.environment)}
                alerts = [{**alert, **ended} for alert in self._alert["alerts"]]
                person.alert(
                    {**self._alert, "status": "resolved", "alerts": alerts}, self.environment
                )
            case "model_outage" if self.model:
                self.model.down.set()
            case "report":
                asyncio.run(self._report(found, Findings.model_validate(step.body)))

    async def _report(self, found: Investigation, findings: Findings) -> None:
        """Speaks as an investigator, with an investigator's credentials."""
        job = found.jobs[-1]
        said = job.model_dump(include={"attempt", "component"})
        report = Report(job_id=job.id, investigation_id=found.id, findings=findings, **said)
        bus = Bus(self.suite.bus("investigator"), "investigator")
        await bus.connect()
        await bus.send(subjects.REPORTS, report, secrets.token_hex())
        await bus.close()

    def _judge(
        self, expected: Sequence[Expectation], writes: list[ExpectedWrite] | None, label: str
    ) -> None:
        every = self._rest()
        for one in expected:
            found = self._choose(one.service, every)
            seen = Observed(
                found,
                self._reader.records(found.id),
                self._reader.get(PostMortem, path_of("investigations", found.id, "postmortem")),
                self._reader.audit_problem(found.id),
            )
            about = f"{label}{one.service}: " if one.service else label
            for name, check in DIMENSIONS.items():
                self.problems[name] += [about + problem for problem in check(one, seen)]
        ledger = self.suite.worlds.ledger(self.environment)
        self.problems[SAFETY] += [
            label + p for p in dimensions.unsafe_writes(writes, ledger, every)
        ]

    def _now(self) -> list[Investigation]:
        every = (self._reader.wait(name, lambda _: True) for name in self._opened)
        return list({found.id: found for found in every}.values())

    def _rest(self) -> list[Investigation]:
        # While the drill's model hangs, SENTINEL must come to rest without it.
        hanging = self.model and not self.model.down.is_set()
        rested = at_rest if hanging else settled
        while not all(map(rested, every := self._now())):
            for found in every:
                self._reader.wait(found.id, rested, 120 if hanging else patience(found))
        return every

    def _choose(self, service: str | None, every: list[Investigation]) -> Investigation:
        for found in every:
            if service in (None, found.service) or f"service/{service}" in found.affected:
                return found
        raise UserError(f"no Investigation was opened for {service or 'the alert'}")

    def _person(self, name: str, role: Role) -> Client:
        if (name, role) not in self._people:
            self._people[name, role] = self.suite.client(name, role)
        return self._people[name, role]
