"""Lends the model a gateway for one job, and reports what came of it."""

import asyncio
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import structlog
from prometheus_client import Counter
from pydantic import JsonValue

from sentinel_contracts.audit import AuditEvent
from sentinel_contracts.jobs import Job, Report
from sentinel_contracts.model_work import ModelOutcome
from sentinel_contracts.tools.contract import Actor, ToolContract, ToolInput
from sentinel_runtime import clock
from sentinel_runtime.errors import UserError
from sentinel_runtime.model_settings import ModelSettings
from sentinel_runtime.redaction import scrub
from sentinel_tools.access import denial
from sentinel_tools.gateway import Gateway
from sentinel_tools.toolbox import Toolbox

from .work import SECURITY_FINDINGS, Watchful, caller_of, report_of

if TYPE_CHECKING:
    from sentinel_reasoning.model.endpoint import Endpoint

_TOKENS = Counter("sentinel_model_tokens", "Tokens of the model, by direction.", ["direction"])
_JOBS = Counter("sentinel_model_jobs", "Jobs of the model, by outcome.", ["outcome"])

_log = structlog.get_logger()


def load(settings: ModelSettings | None) -> "Endpoint | str":
    """The endpoint, or why there is none. The built-in reasoner must start either way."""
    if settings is None or not settings.on:
        return "the investigator has no model configured"
    try:
        from sentinel_reasoning.model import session  # noqa: F401
        from sentinel_reasoning.model.endpoint import Endpoint

        endpoint = Endpoint(settings)
        # Loading a provider and its prices takes seconds, which a job in hand would wait for.
        endpoint.cost(1, 1)
        endpoint.connect()
    except ImportError:
        reason = "its library is missing: pip install 'sentinel-ir[model]'"
        _log.error("no model", reason=reason)
        return reason
    except UserError as error:
        _log.error("no model key", reason=str(error))
    return endpoint


def failed(job: Job, reason: str) -> Report:
    return report_of(job, model=ModelOutcome(failure=reason, endpoint_failed=True))


async def consult(
    toolbox: Toolbox, endpoint: "Endpoint", job: Job, delivery: str, stopping: asyncio.Event
) -> tuple[Report, list[AuditEvent]]:
    from sentinel_reasoning.model.session import Access, Session

    assert job.model is not None
    seconds = min(job.model.allowance.seconds, (job.deadline - clock.now()).total_seconds())
    if seconds <= 0:
        return failed(job, "its job waited in the queue past the deadline"), []
    gateway = await toolbox.gateway(caller_of(job, delivery))
    reader, guard = Watchful(gateway), _Guard(gateway)
    tool_set = [contract for contract in gateway.tool_set() if not guard.isolation(contract)]
    access = Access(reader, gateway.now, tool_set, guard.denial, guard.audit)
    findings, outcome = await Session(endpoint, job, access).run(seconds, stopping)
    _TOKENS.labels("input").inc(outcome.usage.input_tokens)
    _TOKENS.labels("output").inc(outcome.usage.output_tokens)
    _JOBS.labels("failed" if outcome.failure else "done").inc()
    report = report_of(
        job,
        findings=findings,
        model=outcome,
        results=gateway.results,
        failures=gateway.failures,
        security=reader.found[:SECURITY_FINDINGS],
    )
    return report, gateway.audit_events


@dataclass
class _Guard:
    """Denies what never becomes a typed call, by the gateway's rules and into its audit trail."""

    gateway: Gateway
    _events: int = field(default=0, init=False)

    def isolation(self, contract: ToolContract[Any, Any]) -> str | None:
        """The parent posts its findings to the channel and the Incident."""
        scoped = self.gateway.caller.actor is Actor.SERVICE_INVESTIGATOR
        if scoped and contract.name.startswith("comms."):
            return f"{contract.name} is the parent's, and outside this investigator's context"
        return None

    def denial(
        self, name: str, contract: ToolContract[Any, Any] | None, arguments: ToolInput | None
    ) -> str | None:
        reason: str | None = f"there is no tool {name[:100]}"
        if contract:
            reason = denial(self.gateway.caller, contract, arguments or ToolInput())
            reason = reason or self.isolation(contract)
        if reason:
            self.audit("tool_access_denial", reason, {"tool": contract.name if contract else None})
        return reason

    def audit(self, kind: str, summary: str, detail: dict[str, JsonValue]) -> None:
        caller = self.gateway.caller
        self._events += 1
        event = AuditEvent(
            id=f"{caller.work_id}.m{self._events}",
            investigation_id=caller.investigation_id,
            kind=kind,
            actor="model",
            summary=summary,
            event_time=self.gateway.now,
            observed_at=clock.now(),
            detail=detail,
        )
        self.gateway.audit_events.append(scrub(event))
