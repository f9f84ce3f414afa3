"""One replayed system, behind the Tool Contracts."""

from datetime import datetime
from pathlib import Path
from typing import Any, Self

from sentinel_contracts.evidence import Availability
from sentinel_contracts.tools.contract import In, Out, Permission, ToolContract
from sentinel_tools.backend import Failure, ToolError

from .recording import load_recording
from .state import State
from .tools import HANDLERS
from .tools.handlers import MissingSourceError


class World:
    def __init__(self, state: State) -> None:
        self._state = state

    @classmethod
    def load(cls, folder: Path) -> Self:
        return cls(State(load_recording(folder)))

    @property
    def alert(self) -> dict[str, Any]:
        """The trigger, as an Alertmanager webhook."""
        return self._state.material.alert

    def now(self) -> datetime:
        return self._state.now

    def call(self, contract: ToolContract[In, Out], arguments: In) -> Out:
        try:
            output: Out = HANDLERS[contract.name](self._state, arguments)
        except MissingSourceError as missing:
            if contract.permission is not Permission.READ:
                raise ToolError(Failure.UNAVAILABLE, str(missing)) from None
            fields = {"availability": Availability.SOURCE_UNAVAILABLE, "detail": str(missing)}
            return contract.output.model_validate(fields)
        return output
