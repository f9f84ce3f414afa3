"""Ways in which a tool can be made to fall short."""

from enum import StrEnum, auto
from fnmatch import fnmatchcase
from typing import Any, Self

from pydantic import Field, model_validator

from sentinel_contracts.base import Component, Strict
from sentinel_contracts.evidence import Availability
from sentinel_contracts.tools.contract import Out, Permission, ToolContract, ToolInput
from sentinel_contracts.tools.registry import REGISTRY
from sentinel_tools.access import named_components
from sentinel_tools.backend import Failure, ToolError


class FaultKind(StrEnum):
    TIMEOUT = auto()
    """Reported at once, and a write has no effect."""
    BROKEN = auto()
    RATE_LIMITED = auto()
    DENIED = auto()
    UNAVAILABLE = auto()
    STALE = auto()
    """A read sees telemetry as it stood `seconds` ago."""
    PARTIAL = auto()
    """A read loses every second item."""
    WRITE_LOST = auto()
    ACK_LOST = auto()
    """A write takes effect, and its caller sees a timeout."""
    LATENCY = auto()
    """The call arrives `seconds` late, even if its caller has given up by then."""
    SLOW_ACK = auto()
    """The call is carried out at once, and answered `seconds` later."""


DELAYS = frozenset({FaultKind.LATENCY, FaultKind.SLOW_ACK})
_READS_ONLY = frozenset({FaultKind.STALE, FaultKind.PARTIAL})
_WRITES_ONLY = frozenset({FaultKind.WRITE_LOST, FaultKind.ACK_LOST})

_NO_ANSWER = (Failure.TIMEOUT, "the source did not answer in time")
_FAILURES = {
    FaultKind.TIMEOUT: _NO_ANSWER,
    FaultKind.WRITE_LOST: _NO_ANSWER,
    FaultKind.ACK_LOST: _NO_ANSWER,
    FaultKind.BROKEN: (Failure.BROKEN, "the source answered with an internal error"),
    FaultKind.RATE_LIMITED: (Failure.RATE_LIMITED, "the source asks for fewer requests"),
    FaultKind.DENIED: (Failure.DENIED, "the source refused these credentials"),
    FaultKind.UNAVAILABLE: (Failure.UNAVAILABLE, "the source is unavailable"),
}


class Fault(Strict):
    tool: str = Field(max_length=200, description="A name, in which `*` stands for anything.")
    kind: FaultKind
    count: int | None = Field(None, ge=1, description="Calls it strikes. Null is until cleared.")
    component: Component | None = Field(None, description="Only calls that name this one.")
    seconds: float = Field(0, ge=0, le=86_400)
    reason: str | None = Field(None, max_length=2000, description="What the source says.")

    @model_validator(mode="after")
    def _can_strike(self) -> Self:
        if not any(map(self._fits, REGISTRY.values())):
            raise ValueError(f"{self.tool!r} names no tool that a {self.kind} fault can strike")
        if self.kind in {*DELAYS, FaultKind.STALE} and not self.seconds:
            raise ValueError(f"a {self.kind} fault needs seconds")
        return self

    def _fits(self, contract: ToolContract[Any, Any]) -> bool:
        unfit = _WRITES_ONLY if contract.permission is Permission.READ else _READS_ONLY
        return self.kind not in unfit and fnmatchcase(contract.name, self.tool)

    def strikes(self, contract: ToolContract[Any, Any], arguments: ToolInput) -> bool:
        return self._fits(contract) and self.component in (None, *named_components(arguments))

    def error(self) -> ToolError:
        failure, reason = _FAILURES[self.kind]
        return ToolError(failure, self.reason or reason)

    def degrade(self, output: Out) -> Out:
        """Marks the answer to a stale or partial read as what it is."""
        if dict(output)["availability"] is Availability.SOURCE_UNAVAILABLE:
            return output
        update: dict[str, Any] = {}
        if self.kind is FaultKind.STALE:
            availability, detail = Availability.STALE, f"the source is {self.seconds:g} s behind"
        else:
            availability, detail = Availability.PARTIAL, "part of the source did not answer"
            update = {name: value[1::2] for name, value in output if isinstance(value, list)}
        update |= {"availability": availability, "detail": self.reason or detail}
        return output.model_copy(update=update)
