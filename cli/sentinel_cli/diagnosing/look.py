"""One look at a cluster: Triage, the Service Investigators, the ranking and the proposals."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from sentinel_contracts.alerts import Alert
from sentinel_contracts.evidence import Diagnosis, Evidence, EvidenceGap, Phase, RecordedResult
from sentinel_contracts.jobs import Findings, Report
from sentinel_contracts.remediation import Action
from sentinel_contracts.tools import infra
from sentinel_contracts.tools.contract import Actor, In, ToolContract, ToolResult
from sentinel_controller.core import moves
from sentinel_controller.core.state import Rules
from sentinel_reasoning import builtin
from sentinel_reasoning.ranking.reconcile import Ranking, reconcile, survey
from sentinel_runtime.errors import UserError
from sentinel_tools.access import Caller
from sentinel_tools.backend import Backend
from sentinel_tools.gateway import Gateway, Read
from sentinel_tools.rate_limit import RateLimiter
from sentinel_tools.target import read_target

ENVIRONMENT = "cluster"
_MOST_PROPOSALS = 20


@dataclass(frozen=True)
class Finding:
    diagnosis: Diagnosis
    suffering: list[str]
    action: Action | None
    warnings: list[str]


@dataclass(frozen=True)
class Look:
    findings: list[Finding]
    evidence: list[Evidence]
    results: list[RecordedResult]
    gaps: list[EvidenceGap]
    objects: list[dict[str, Any]]
    namespace: str | None
    kinds: list[str]
    """Those that could be listed where it was asked to look."""


@dataclass
class _Reader:
    """Reads through the gateway, says what it is doing, and keeps the objects."""

    gateway: Gateway
    progress: Callable[[str], None]
    objects: list[dict[str, Any]] = field(default_factory=list)
    kinds: list[str] = field(default_factory=list)

    async def read(self, contract: ToolContract[In, Read], arguments: In) -> ToolResult[Read]:
        result = await self.gateway.read(contract, arguments)
        if contract.name == infra.GET_NAMESPACE_RESOURCES.name:
            if isinstance(output := result.output, infra.NamespaceResources) and output.listing:
                self.kinds = self.kinds or output.listing.kinds
                self.objects += output.listing.objects
                self.progress(f"Examining {len(self.objects):,} objects")
            elif not self.objects:
                raise UserError(f"Cannot read the cluster: {result.reason}")
        return result


async def look(
    backend: Backend,
    rules: Rules,
    target: str | None,
    namespace: str | None,
    progress: Callable[[str], None],
    *,
    everywhere: bool,
) -> Look:
    now = await backend.now(ENVIRONMENT)
    caller = Caller(
        "diagnose", ENVIRONMENT, Actor.PARENT, Phase.RESPONSE_PROPOSAL, "read", namespace=namespace
    )
    gateway = Gateway(backend, RateLimiter(), caller, now)
    reader = _Reader(gateway, progress)
    asked = {
        "source": "diagnose",
        "fingerprint": "",
        "environment": ENVIRONMENT,
        "name": "Diagnose",
    }
    alerts = (
        [Alert.model_validate({**asked, "started_at": now, "about": [target]})] if target else []
    )
    found = await builtin.triage(reader, alerts, now, namespace, everywhere=everywhere)
    summary = found.triage
    assert summary is not None
    if target and not set(summary.alerted or []) & summary.identities.keys():
        where = f" in the namespace {summary.namespace}" if summary.namespace else ""
        raise UserError(f"There is no {target}{where}.")
    deeper = (builtin.collect(reader, alerts, summary, s.component) for s in summary.suspects)
    reports = [_report(n, each) for n, each in enumerate([found, *await asyncio.gather(*deeper)])]
    gaps = list(gateway.gaps)
    ranking = Ranking.of(summary, reports, gaps, alerts, rules.labels)
    diagnoses = (
        list(filter(None, [reconcile(ranking, {}).diagnosis])) if target else survey(ranking)
    )

    async def finding(place: int, diagnosis: Diagnosis) -> Finding:
        sure = diagnosis.confidence.at_least(rules.policy.minimum_confidence)
        wanted = sure and place < _MOST_PROPOSALS
        action, warnings = await _proposal(gateway, rules, diagnosis) if wanted else (None, [])
        if steps := moves.advice(rules, ENVIRONMENT, diagnosis):
            advice = " ".join(dict.fromkeys(filter(None, [diagnosis.advice, *steps])))
            diagnosis = diagnosis.model_copy(update={"advice": advice})
        return Finding(
            diagnosis, sorted(ranking.origins[diagnosis.component].victims), action, warnings
        )

    findings = await asyncio.gather(*(finding(*each) for each in enumerate(diagnoses)))
    return Look(
        findings,
        list(ranking.evidence.values()),
        gateway.results,
        gaps,
        reader.objects,
        summary.namespace,
        reader.kinds,
    )


def _report(number: int, findings: Findings) -> Report:
    return Report(job_id=str(number), attempt=1, investigation_id="diagnose", findings=findings)


async def _proposal(
    gateway: Gateway, rules: Rules, found: Diagnosis
) -> tuple[Action | None, list[str]]:
    for option in moves.options(rules, ENVIRONMENT, found):
        if option.reverse:
            continue
        target = await read_target(gateway, option.component)
        facts = moves.facts_for(found, found.component, target, released_since=False)
        try:
            action = moves.action_for(
                option, ENVIRONMENT, found.component, target, facts, rules.policy
            )
        except moves.InapplicableError:
            continue
        return action, target.warnings
    return None, []
