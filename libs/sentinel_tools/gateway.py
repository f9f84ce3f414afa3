"""The only way to a tool: access, limits, retries, redaction and the record of each call."""

import asyncio
import hashlib
import time
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from functools import partial
from typing import Any, TypeVar

from prometheus_client import Counter, Histogram
from pydantic import JsonValue

from sentinel_contracts.audit import AuditEvent
from sentinel_contracts.evidence import (
    Availability,
    Evidence,
    EvidenceGap,
    RecordedResult,
    ToolFailure,
)
from sentinel_contracts.samples import packed
from sentinel_contracts.tools.contract import (
    In,
    Out,
    Permission,
    ReadOutput,
    ToolContract,
    ToolInput,
    ToolResult,
)
from sentinel_runtime import clock, tracing
from sentinel_runtime.redaction import redact, scrub
from sentinel_runtime.retries import retry_context

from . import namespaces
from .access import Caller, denial, named_components, phase_tool_set
from .backend import Backend, Failure, ToolError
from .rate_limit import RateLimiter
from .shared_reads import SharedReads

_CALLS = Counter("sentinel_tool_calls", "Attempts at a tool, by outcome.", ["tool", "outcome"])
_SECONDS = Histogram("sentinel_tool_seconds", "Duration of one attempt at a tool.", ["tool"])

_BACKOFF: dict[str, Any] = {"wait_initial": 0.05, "wait_exp_base": 4, "wait_jitter": 0.005}
_LONGEST_RETRY_SECONDS = 5.0

Read = TypeVar("Read", bound=ReadOutput)


@dataclass
class Gateway:
    """Serves one caller, and keeps what its report and the audit chain need."""

    backend: Backend
    limiter: RateLimiter
    caller: Caller
    now: datetime
    """The environment's time when the work began."""
    shared: SharedReads = field(default_factory=SharedReads)
    results: list[RecordedResult] = field(default_factory=list)
    failures: list[ToolFailure] = field(default_factory=list)
    gaps: list[EvidenceGap] = field(default_factory=list)
    audit_events: list[AuditEvent] = field(default_factory=list)
    links: dict[str, dict[str, str]] = field(default_factory=dict)
    """By Tool Result, then by metric."""
    _calls: int = 0

    def tool_set(self) -> list[ToolContract[Any, Any]]:
        return phase_tool_set(self.caller)

    async def read(self, contract: ToolContract[In, Read], arguments: In) -> ToolResult[Read]:
        """A failed read is an answer too: it has no output, and leaves an Evidence Gap."""
        result_id = self._next_id()
        reason = denial(self.caller, contract, arguments)
        if reason is None and contract.permission is not Permission.READ:
            reason = f"{contract.name} writes, and a write is never retried like a read"
        if reason is not None:
            self._audit_denial(result_id, contract, arguments, reason)
            return ToolResult(result_id, contract.name, Availability.ACCESS_DENIED, None, reason)

        output, digest = None, None
        try:
            ask = partial(self._read_with_retries, contract, arguments)
            output, digest = await self.shared.read(self.caller, contract, arguments, self.now, ask)
            availability, reason = output.availability, output.detail
            absent = availability is Availability.SOURCE_UNAVAILABLE
        except ToolError as error:
            denied, absent = error.failure is Failure.DENIED, error.failure is Failure.UNAVAILABLE
            availability = Availability.ACCESS_DENIED if denied else Availability.SOURCE_UNAVAILABLE
            reason = redact(error.reason)[:500]

        self.links[result_id] = output.links if output else {}
        asked = _plain(arguments)
        self.results.append(
            RecordedResult(
                id=result_id,
                tool=contract.name,
                arguments=asked,
                availability=availability,
                digest=digest,
                observed_at=self.now,
                link=output.link if output else None,
            )
        )
        detail: dict[str, JsonValue] = {"availability": availability, "digest": digest}
        self._audit(result_id, "tool_call", contract, asked, reason or availability, detail)
        if availability is not Availability.COMPLETE_FOR_QUERY:
            self._note_gap(contract, arguments, availability, reason, absent)
        if availability in (Availability.ACCESS_DENIED, Availability.SOURCE_UNAVAILABLE):
            output = None
        return ToolResult(result_id, contract.name, availability, output, reason, absent)

    def linked(self, evidence: Evidence) -> Evidence:
        """With the link to the one query, among those that it cites, that gave its series."""
        metric = evidence.series.metric if evidence.series else ""
        found = (self.links.get(cited, {}).get(metric) for cited in evidence.citations)
        return evidence.model_copy(update={"link": next(filter(None, found), None)})

    async def write(self, contract: ToolContract[In, Out], arguments: In) -> Out:
        """Makes exactly one attempt. Raises `ToolError`, whose failure may be ambiguous."""
        call_id = self._next_id()
        if reason := denial(self.caller, contract, arguments):
            self._audit_denial(call_id, contract, arguments, reason)
            raise ToolError(Failure.DENIED, reason)
        try:
            receipt = await self._attempt(contract, arguments)
        except ToolError as error:
            reason = redact(error.reason)[:500]
            self._audit(call_id, "tool_call", contract, _plain(arguments), reason, {})
            raise ToolError(error.failure, reason, retry_after=error.retry_after) from None
        self._audit(call_id, "tool_call", contract, _plain(arguments), "acknowledged", {})
        return receipt

    async def _read_with_retries(
        self, contract: ToolContract[In, Read], arguments: In
    ) -> tuple[Read, str]:
        errors: list[ToolError] = []
        output: Read | None = None

        def again(error: BaseException) -> bool | float:
            if not isinstance(error, ToolError):
                return False
            errors.append(error)
            patient = (error.retry_after or 0) <= _LONGEST_RETRY_SECONDS
            return error.failure.transient and patient and (error.retry_after or True)

        try:
            output = await self._attempt(contract, arguments)
        except ToolError as first:
            # Setting up the retries costs as much as a quick read, so only a failure pays for it.
            with suppress(ToolError):
                async for attempt in retry_context(again, contract.attempts, None, **_BACKOFF):
                    with attempt:
                        if attempt.num == 1:
                            raise first
                        output = await self._attempt(contract, arguments)
        if errors:
            reason = redact(errors[-1].reason)[:500]
            self.failures.append(
                ToolFailure(tool=contract.name, reason=reason, recovered=output is not None)
            )
        if output is None:
            raise errors[-1]
        encoded = packed(output)
        if len(encoded) > contract.max_result_bytes:
            limit = contract.max_result_bytes // 2**20
            raise ToolError(Failure.INVALID, f"the answer is larger than {limit} MiB")
        return output, "sha256:" + hashlib.sha256(encoded).hexdigest()

    async def _attempt(self, contract: ToolContract[In, Out], arguments: In) -> Out:
        environment = self.caller.environment
        started, outcome = time.perf_counter(), "ok"
        try:
            # The wait for the limit is inside the timeout, so a write cannot outlast its lease.
            async with asyncio.timeout(contract.timeout_seconds):
                key = f"{environment}:{contract.name}"
                await self.limiter.admit(key, contract.calls_per_second)
                with tracing.span(contract.name), namespaces.within(self.caller.namespace):
                    return scrub(await self.backend.call(environment, contract, arguments))
        except TimeoutError:
            outcome = Failure.TIMEOUT
            reason = f"no answer in {contract.timeout_seconds:g} s"
            raise ToolError(Failure.TIMEOUT, reason) from None
        except ToolError as error:
            outcome = error.failure
            raise
        finally:
            _CALLS.labels(contract.name, outcome).inc()
            _SECONDS.labels(contract.name).observe(time.perf_counter() - started)

    def _note_gap(
        self,
        contract: ToolContract[Any, Any],
        arguments: ToolInput,
        availability: Availability,
        reason: str | None,
        absent: bool,
    ) -> None:
        named = named_components(arguments)
        gap = EvidenceGap(
            source=contract.name,
            kind=contract.evidence,
            component=named[0] if len(named) == 1 else None,
            availability=availability,
            reason=reason or "the source gave no reason",
            absent=absent,
        )
        if gap not in self.gaps:
            self.gaps.append(gap)

    def _audit_denial(
        self, call_id: str, contract: ToolContract[Any, Any], arguments: ToolInput, reason: str
    ) -> None:
        _CALLS.labels(contract.name, "access_denied").inc()
        self._audit(call_id, "tool_access_denial", contract, _plain(arguments), reason, {})

    def _audit(
        self,
        call_id: str,
        kind: str,
        contract: ToolContract[Any, Any],
        arguments: dict[str, JsonValue],
        outcome: str,
        detail: dict[str, JsonValue],
    ) -> None:
        self.audit_events.append(
            AuditEvent(
                id=call_id,
                investigation_id=self.caller.investigation_id,
                kind=kind,
                actor=self.caller.actor,
                summary=f"{contract.name}: {outcome}",
                event_time=self.now,
                observed_at=clock.now(),
                detail={"tool": contract.name, "phase": self.caller.phase, **detail},
                sensitive={"arguments": arguments},
            )
        )

    def _next_id(self) -> str:
        self._calls += 1
        return f"{self.caller.work_id}.{self._calls}"


def _plain(arguments: ToolInput) -> dict[str, JsonValue]:
    return scrub(arguments.model_dump(mode="json", exclude_defaults=True))
