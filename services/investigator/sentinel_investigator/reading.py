"""Answers one read that a person asks for through the API, and audits it under their name."""

import asyncio
import secrets
from dataclasses import dataclass

from pydantic import ValidationError

from sentinel_contracts import subjects
from sentinel_contracts.audit import AuditEvent
from sentinel_contracts.evidence import Availability, Phase
from sentinel_contracts.reads import READS_CHAIN, ReadRequest, ReadResult
from sentinel_contracts.tools.contract import Actor
from sentinel_contracts.tools.registry import REGISTRY
from sentinel_runtime import clock
from sentinel_runtime.audit_batches import batches
from sentinel_runtime.bus import MAX_MESSAGE_BYTES, Bus
from sentinel_runtime.errors import TransientError
from sentinel_tools.access import Caller
from sentinel_tools.gateway import Gateway
from sentinel_tools.toolbox import Toolbox

_AT_ONCE = 4


@dataclass
class Reading:
    bus: Bus
    toolbox: Toolbox

    async def run(self) -> None:
        # A subscription answers one request at a time, which bounds what people can ask of it.
        for _ in range(_AT_ONCE):
            await self.bus.answer(subjects.READS, self._answer)
        await asyncio.Event().wait()

    async def _answer(self, payload: bytes) -> bytes:
        asked = ReadRequest.model_validate_json(payload)
        try:
            result = await self._read(asked)
        except TransientError as error:
            result = _nothing(asked, "", str(error))
        if len(encoded := result.model_dump_json().encode()) > MAX_MESSAGE_BYTES:
            reason = "the answer is larger than 1 MiB: narrow the query, or lower its limit"
            encoded = _nothing(asked, result.id, reason).model_dump_json().encode()
        return encoded

    async def _read(self, asked: ReadRequest) -> ReadResult:
        """Nothing is shown until its Audit Event is on the bus."""
        name = f"read-{secrets.token_hex(8)}"
        seconds = (asked.deadline - clock.now()).total_seconds()
        if seconds <= 0:
            return _nothing(asked, name, "too many reads are waiting")
        chain, phase = asked.investigation_id or READS_CHAIN, Phase.EVIDENCE_COLLECTION
        caller = Caller(
            chain, asked.environment, Actor.PARENT, phase, name, namespace=asked.namespace
        )
        gateway = await self.toolbox.gateway(caller)
        contract = REGISTRY[asked.tool]
        try:
            async with asyncio.timeout(seconds):
                found = await gateway.read(contract, contract.input(**asked.arguments))
            result = ReadResult(
                id=found.id,
                tool=found.tool,
                availability=found.availability,
                reason=found.reason,
                output=found.output and found.output.model_dump(mode="json", exclude_none=True),
            )
        except TimeoutError:
            result = _nothing(asked, name, "the source did not answer in time")
        except ValidationError:
            result = _nothing(asked, name, "the arguments do not fit the Tool Contract")
        events = gateway.audit_events or [_unfinished(gateway, result)]
        named = [event.model_copy(update={"actor": asked.caller}) for event in events]
        for batch_id, batch in batches(named):
            await self.bus.publish(subjects.AUDIT, batch, batch_id)
        return result


def _nothing(asked: ReadRequest, name: str, reason: str) -> ReadResult:
    missing = Availability.SOURCE_UNAVAILABLE
    return ReadResult(id=name, tool=asked.tool, availability=missing, reason=reason)


def _unfinished(gateway: Gateway, result: ReadResult) -> AuditEvent:
    return AuditEvent(
        id=result.id,
        investigation_id=gateway.caller.investigation_id,
        kind="tool_call",
        actor="",
        summary=f"{result.tool}: {result.reason}",
        event_time=gateway.now,
        observed_at=clock.now(),
        detail={"tool": result.tool},
    )
