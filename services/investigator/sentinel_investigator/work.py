"""Does one job, knowing only what the job says and what the gateway answers."""

import asyncio
from dataclasses import dataclass, field, replace
from typing import Any

from sentinel_contracts.audit import AuditEvent
from sentinel_contracts.evidence import SecurityFinding
from sentinel_contracts.jobs import Findings, Job, JobKind, Report
from sentinel_contracts.tools import comms, observe, repo
from sentinel_contracts.tools.contract import In, ToolContract, ToolResult
from sentinel_reasoning import builtin, security
from sentinel_runtime.consumer import InvalidMessageError
from sentinel_tools.access import Caller
from sentinel_tools.gateway import Gateway, Read
from sentinel_tools.target import read_target
from sentinel_tools.toolbox import Toolbox

SECURITY_FINDINGS = 10


@dataclass
class Watchful:
    """Reads through the gateway, and looks at what comes back for security findings."""

    gateway: Gateway
    found: list[SecurityFinding] = field(default_factory=list)

    async def read(self, contract: ToolContract[In, Read], arguments: In) -> ToolResult[Read]:
        result = await self.gateway.read(contract, arguments)
        self.found += security.in_result(result)
        return result


def caller_of(job: Job, delivery: str) -> Caller:
    """`delivery` keeps the Tool Results of two runs of one attempt apart."""
    return Caller(
        job.investigation_id,
        job.environment,
        job.actor,
        job.phase,
        work_id=f"{job.id}.{delivery}",
        scope=None if job.scope is None else frozenset(job.scope),
        namespace=job.namespace,
        reads_since=job.reads_since,
    )


def report_of(job: Job, **found: Any) -> Report:
    return Report(
        job_id=job.id,
        attempt=job.attempt,
        investigation_id=job.investigation_id,
        component=job.component,
        **found,
    )


async def investigate(toolbox: Toolbox, job: Job, delivery: str) -> tuple[Report, list[AuditEvent]]:
    caller = caller_of(job, delivery)
    gateway = await toolbox.gateway(caller)
    # What is read on the side informs no Diagnosis, so its failure is no Evidence Gap.
    side_caller = replace(caller, work_id=f"{caller.work_id}a")
    aside = replace(gateway, caller=side_caller, gaps=[], failures=[])
    reader, side_reader = Watchful(gateway), Watchful(aside)
    found: dict[str, object]
    if job.kind is JobKind.TRIAGE:
        findings, found = await asyncio.gather(
            builtin.triage(reader, job.alerts, gateway.now, job.namespace),
            _command(side_reader, job),
        )
        found["findings"] = findings
        side_reader.found += security.in_alerts(job.alerts)
    elif job.kind is JobKind.COLLECT and job.triage and job.component:
        found = {"findings": await builtin.collect(reader, job.alerts, job.triage, job.component)}
    elif job.kind is JobKind.RESOLVE_TARGET and job.component:
        found = await _target(aside, job.component, job.change)
    else:
        raise InvalidMessageError(f"a {job.kind} job needs a component and a Triage summary")
    if isinstance(made := found.get("findings"), Findings):
        linked = list(map(gateway.linked, made.evidence))
        found["findings"] = made.model_copy(update={"evidence": linked})
    found |= {
        "results": gateway.results,
        "failures": gateway.failures,
        "gaps": gateway.gaps,
        "security": [*side_reader.found, *reader.found][:SECURITY_FINDINGS],
    }
    return report_of(job, **found), gateway.audit_events


async def _command(reader: Watchful, job: Job) -> dict[str, object]:
    service = next((f"service/{alert.service}" for alert in job.alerts if alert.service), None)
    on_call, known, _ = await asyncio.gather(
        reader.read(comms.GET_ONCALL, comms.OnCallQuery(component=service)),
        reader.read(comms.GET_INCIDENT, comms.IncidentQuery(component=service)),
        reader.read(comms.READ_CHANNEL, comms.ChannelQuery()),
    )
    incident = known.current and known.current.incident
    ours = incident and incident.open and service and incident.component == service
    return {
        "on_call": next(iter(on_call.current.people if on_call.current else []), None),
        "incident_id": incident.id if incident and ours else None,
    }


async def _target(gateway: Gateway, component: str, change: str | None) -> dict[str, object]:
    target, owner, objectives = await asyncio.gather(
        read_target(gateway, component, surroundings=True),
        gateway.read(repo.GET_SERVICE_OWNER, repo.OwnerQuery(component=component)),
        gateway.read(observe.GET_SLO_STATUS, observe.SloQuery(components=[component])),
    )
    slos = objectives.output.objectives if objectives.output else []
    more = {"owner": owner.output and owner.output.owner, "indicators": [s.indicator for s in slos]}
    changed = await read_target(gateway, component, change, surroundings=True) if change else None
    return {"target": target.model_copy(update=more | {"changed": changed})}
