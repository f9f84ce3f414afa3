"""What the gateway needs from whatever stands behind the Tool Contracts."""

from datetime import datetime
from enum import StrEnum, auto
from typing import Protocol

from sentinel_contracts.tools.contract import In, Out, ToolContract
from sentinel_runtime.errors import TransientError


class Failure(StrEnum):
    """Why a call failed. After the first two, a write may or may not have taken effect."""

    TIMEOUT = auto()
    BROKEN = auto()
    """A 5xx, a lost connection or an answer that breaks the contract."""
    RATE_LIMITED = auto()
    UNAVAILABLE = auto()
    """Nothing stands behind this tool, or it does not know the thing asked for."""
    DENIED = auto()
    INVALID = auto()
    PRECONDITION_FAILED = auto()
    FENCED = auto()
    """A later attempt at this operation has been seen."""

    @property
    def ambiguous(self) -> bool:
        return self in (Failure.TIMEOUT, Failure.BROKEN)

    @property
    def transient(self) -> bool:
        return self.ambiguous or self is Failure.RATE_LIMITED


class ToolError(Exception):
    def __init__(self, failure: Failure, reason: str, *, retry_after: float | None = None) -> None:
        super().__init__(reason)
        self.failure = failure
        self.reason = reason
        self.retry_after = retry_after


class BackendDownError(TransientError):
    """One of SENTINEL's own services is down. The work waits for it; it is no Evidence Gap."""


class Backend(Protocol):
    async def call(self, environment: str, contract: ToolContract[In, Out], arguments: In) -> Out:
        """Makes exactly one attempt. Raises `ToolError`."""

    async def now(self, environment: str) -> datetime:
        """The time by the environment's clock."""

    async def skip_to(self, environment: str, time: datetime) -> bool:
        """Moves a replayed clock forward. A live one cannot be moved, and answers False."""

    async def close(self) -> None: ...
