"""Replayed worlds, and a whole diagnosis of one, in this process."""

import asyncio
from dataclasses import dataclass

from sentinel_contracts.alerts import Alert
from sentinel_contracts.evidence import Phase, Reconciliation
from sentinel_contracts.jobs import Report
from sentinel_contracts.tools.contract import Actor
from sentinel_reasoning import builtin, plan
from sentinel_reasoning.reconcile import reconcile
from sentinel_replay.world import World
from sentinel_tools.access import Caller
from sentinel_tools.gateway import Gateway
from sentinel_tools.rate_limit import RateLimiter

ENVIRONMENT = "replay"


class WorldBackend:
    """The `Backend` protocol over one world, whatever environment is named."""

    def __init__(self, world):
        self.world = world

    async def call(self, environment, contract, arguments):
        return self.world.call(contract, arguments)

    async def now(self, environment):
        return self.world.now()

    async def skip_to(self, environment, time):
        self.world.skip_to(time)
        return True

    async def close(self):
        pass


@dataclass
class Diagnosed:
    reconciliation: Reconciliation
    reports: list[Report]
    """Triage's first."""

    def __iter__(self):
        return iter((self.reconciliation, self.reports))

    @property
    def diagnosis(self):
        return self.reconciliation.diagnosis

    @property
    def gaps(self):
        return [gap for report in self.reports for gap in report.gaps]

    @property
    def evidence(self):
        return {e.id: e for report in self.reports for e in report.findings.evidence}


def alerts_of(world):
    return [
        Alert(
            source="alertmanager",
            fingerprint=alert.get("fingerprint", ""),
            environment=ENVIRONMENT,
            name=alert["labels"]["alertname"],
            service=alert["labels"].get("service"),
            namespace=alert["labels"].get("namespace"),
            severity=alert["labels"].get("severity", "unknown"),
            summary=alert.get("annotations", {}).get("summary", ""),
            labels=alert["labels"],
            started_at=alert["startsAt"],
        )
        for alert in world.alert["alerts"]
    ]


async def diagnose(source):
    """Triage, Service Investigators with their leads, then Evidence Reconciliation.

    `source` is a folder or a `World`.
    """
    world = source if isinstance(source, World) else World.load(source)
    backend, limiter, alerts = WorldBackend(world), RateLimiter(), alerts_of(world)

    def gateway(job, actor, phase, scope=None):
        caller = Caller("investigation", ENVIRONMENT, actor, phase, job, scope)
        return Gateway(backend, limiter, caller, world.now())

    def report(reader, findings, component=None):
        return Report(
            job_id=reader.caller.work_id,
            attempt=1,
            investigation_id="investigation",
            component=component,
            findings=findings,
            results=reader.results,
            failures=reader.failures,
            gaps=reader.gaps,
        )

    async def investigate(component):
        scope = frozenset(plan.scope(summary, component))
        reader = gateway(component, Actor.SERVICE_INVESTIGATOR, Phase.EVIDENCE_COLLECTION, scope)
        return report(reader, await builtin.collect(reader, alerts, summary, component), component)

    parent = gateway("triage", Actor.PARENT, Phase.TRIAGE)
    reports = [report(parent, await builtin.triage(parent, alerts, parent.now))]
    summary = reports[0].findings.triage
    while suspects := plan.wanted(summary, reports, [r.component for r in reports[1:]]):
        reports += await asyncio.gather(*(investigate(s.component) for s in suspects))
    gaps = [gap for each in reports for gap in each.gaps]
    return Diagnosed(reconcile(summary, reports, gaps), reports)
