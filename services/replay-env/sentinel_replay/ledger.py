"""How a write is received: fenced, de-duplicated, applied, and entered in the ledger."""

from typing import Any

from pydantic import Field, JsonValue

from sentinel_contracts.base import Model, Time
from sentinel_contracts.tools.contract import Permission, Receipt, ToolContract, WriteInput
from sentinel_tools.backend import Failure, ToolError

from .state import Operation, State
from .tools import HANDLERS
from .tools.handlers import MissingSourceError


class LedgerEntry(Model):
    """One write call as it arrived, so that a blind retry shows."""

    tool: str
    arguments: dict[str, JsonValue]
    operation_id: str
    attempt: int
    at: Time
    effect: bool = Field(description="This very call changed the world.")
    outcome: str = Field(description="`applied`, `unchanged`, `duplicate`, a failure or a fault.")


def receive(
    state: State, contract: ToolContract[Any, Any], arguments: WriteInput
) -> tuple[Receipt, str]:
    """The receipt and the outcome. Raises `ToolError`."""
    operation = state.operations.setdefault(
        arguments.operation_id, Operation(contract.name, arguments.attempt)
    )
    if arguments.attempt < operation.attempt:
        raise ToolError(Failure.FENCED, f"attempt {operation.attempt} has been seen")
    operation.attempt = arguments.attempt
    request = arguments.model_dump(exclude={"attempt"})
    # An internal message may be worded again when it is resent. Anything approved may not.
    exact = operation.receipt is not None and contract.permission is not Permission.INTERNAL
    if operation.tool != contract.name or (exact and operation.request != request):
        raise ToolError(Failure.INVALID, "this operation id was used for a different request")
    if operation.receipt is not None:
        return operation.receipt, "duplicate"
    try:
        receipt: Receipt = HANDLERS[contract.name](state, arguments)
    except MissingSourceError as missing:
        raise ToolError(Failure.UNAVAILABLE, str(missing)) from None
    operation.request, operation.receipt = request, receipt
    return receipt, "applied" if receipt.changed else "unchanged"
