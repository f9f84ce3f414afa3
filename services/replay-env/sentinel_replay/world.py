"""One replayed system, behind the Tool Contracts."""

from collections.abc import Callable, Collection
from contextlib import suppress
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any, Self

from pydantic import ValidationError

from sentinel_contracts.evidence import Availability
from sentinel_contracts.tools.contract import In, Out, ToolContract, ToolInput, WriteInput
from sentinel_contracts.tools.registry import REGISTRY
from sentinel_runtime import clock
from sentinel_runtime.errors import UserError, describe
from sentinel_tools.backend import Failure, ToolError

from .catalog import SCENARIO_FILE
from .faults import DELAYS, Fault, FaultKind
from .files import BrokenRecordingError
from .ledger import LedgerEntry, receive
from .outside import CHANGE, Change
from .recording import load_recording
from .scenario import load_scenario
from .stage import Stage
from .state import State
from .tools import HANDLERS
from .tools.handlers import MissingSourceError

Entry = dict[str, Any]

_FURTHEST_SKIP = timedelta(days=366)
_AT_ONCE = frozenset(FaultKind) - DELAYS


class World:
    """Its state is a function of its folder and of the entries that it gives `journal`."""

    def __init__(
        self, state: State, stage: Stage | None = None, wall: datetime | None = None
    ) -> None:
        self.ledger: list[LedgerEntry] = []
        self.faults: list[Fault] = []
        self.journal: Callable[[Entry], None] = lambda entry: None
        self._state, self._stage = state, stage
        self._began, self._wall = state.now, wall or clock.now()
        self._skipped = timedelta()

    @classmethod
    def load(
        cls, folder: Path, start: datetime | None = None, wall: datetime | None = None
    ) -> Self:
        """A Recording stands still at its own time. A scenario ticks, and shows `start` when the
        wall clock shows `wall`. Both default to now."""
        wall = wall or clock.now().replace(microsecond=0)
        start = start or wall
        path = folder / SCENARIO_FILE
        if not folder.is_dir():
            raise BrokenRecordingError(folder, None, "no such folder; name a Recording's folder")
        if not path.exists():
            return cls(State(load_recording(folder)))
        scenario = load_scenario(path, start)
        stage = Stage(scenario, start)
        try:
            stage.check_patches()
        except ValidationError as error:
            cause = f"a Kubernetes patch gives an invalid object: {describe(error)}"
            raise BrokenRecordingError(path, None, cause) from None
        world = cls(stage.state, stage, wall)
        world.faults = list(scenario.faults.values())
        # Loading is done in a thread, while a call that built this would hold up every world.
        _ = stage.state.cluster
        return world

    @property
    def alert(self) -> dict[str, Any]:
        """The trigger, as an Alertmanager webhook."""
        return self._state.material.alert

    def now(self) -> datetime:
        ticked = clock.now() - self._wall if self._stage else timedelta()
        return max(self._state.now, self._began + ticked + self._skipped)

    def skip_to(self, time: datetime) -> None:
        """A time that has passed changes nothing."""
        ahead = time - self.now()
        if ahead > _FURTHEST_SKIP:
            raise UserError(f"The clock moves at most {_FURTHEST_SKIP.days} days at once.")
        if ahead > timedelta():
            self._commit({"skip": ahead.total_seconds()})

    def add_fault(self, fault: Fault) -> None:
        self._commit({"fault": fault.model_dump(mode="json")})

    def clear_faults(self, tool: str | None = None) -> None:
        self._commit({"clear": tool})

    def change(self, change: Change) -> None:
        try:
            self._commit({"change": change.model_dump(mode="json")})
        except LookupError as error:
            raise UserError(str(error)) from None

    def delays(self, contract: ToolContract[In, Out], arguments: In) -> tuple[float, float]:
        """Seconds that the way to the world, and the way back, should add to this call."""
        there = self._spend(contract, arguments, [FaultKind.LATENCY])
        back = self._spend(contract, arguments, [FaultKind.SLOW_ACK])
        return there.seconds if there else 0, back.seconds if back else 0

    def call(self, contract: ToolContract[In, Out], arguments: In) -> Out:
        """Raises `ToolError`."""
        fault = self._spend(contract, arguments, _AT_ONCE)
        if isinstance(arguments, WriteInput):
            receipt: Out = self._commit(
                {
                    "write": contract.name,
                    "arguments": arguments.model_dump(mode="json"),
                    "struck": fault and fault.model_dump(mode="json"),
                }
            )
            return receipt
        if fault and fault.kind not in (FaultKind.STALE, FaultKind.PARTIAL):
            error = fault.error()
            # A source that is down fails a read as a live one does, and not as one that is absent.
            down = error.failure is Failure.UNAVAILABLE
            raise ToolError(Failure.BROKEN, error.reason) if down else error
        self._move_to(now := self.now())
        try:
            if fault and fault.kind is FaultKind.STALE:
                self._state.now -= timedelta(seconds=fault.seconds)
            output: Out = HANDLERS[contract.name](self._state, arguments)
        except MissingSourceError as missing:
            fields = {"availability": Availability.SOURCE_UNAVAILABLE, "detail": str(missing)}
            output = contract.output.model_validate(fields)
        finally:
            self._state.now = now
        return fault.degrade(output) if fault else output

    def restore(self, entry: Entry) -> None:
        """What was refused the first time is refused again, and has already been answered."""
        with suppress(ToolError, LookupError):
            self._apply(entry)

    def _commit(self, entry: Entry) -> Any:
        # The entry is journalled first, so a crash can lose an answer and never an effect.
        entry["at"] = self.now().isoformat()
        self.journal(entry)
        return self._apply(entry)

    def _apply(self, entry: Entry) -> Any:
        self._move_to(datetime.fromisoformat(entry["at"]))
        match entry:
            case {"skip": seconds}:
                self._skipped += timedelta(seconds=seconds)
            case {"fault": fault}:
                self.faults.append(Fault.model_validate(fault))
            case {"clear": tool}:
                self.faults = [fault for fault in self.faults if tool not in (None, fault.tool)]
            case {"spend": place}:
                fault = self.faults.pop(place)
                if left := (fault.count or 1) - 1:
                    self.faults.insert(place, fault.model_copy(update={"count": left}))
            case {"change": change}:
                CHANGE.validate_python(change).apply(self._state, self._stage)
                self._changed()
            case {"write": tool, "arguments": arguments, "struck": struck}:
                return self._write(REGISTRY[tool], arguments, struck and Fault(**struck))
        return None

    def _write(self, contract: ToolContract[Any, Any], sent: Entry, fault: Fault | None) -> Any:
        arguments = contract.input.model_validate(sent)
        outcome = "broken"
        try:
            if fault and fault.kind is not FaultKind.ACK_LOST:
                raise fault.error()
            receipt, outcome = receive(self._state, contract, arguments)
        except ToolError as error:
            outcome = error.failure
            if not fault:
                raise
        finally:
            self.ledger.append(
                LedgerEntry(
                    tool=contract.name,
                    arguments=sent,
                    operation_id=arguments.operation_id,
                    attempt=arguments.attempt,
                    at=self._state.now,
                    effect=outcome == "applied",
                    outcome=fault.kind if fault else outcome,
                )
            )
        if outcome == "applied" and contract.name.startswith("infra."):
            self._changed()
        if fault:
            raise fault.error()
        return receipt

    def _spend(
        self, contract: ToolContract[Any, Any], arguments: ToolInput, kinds: Collection[FaultKind]
    ) -> Fault | None:
        for place, fault in enumerate(self.faults):
            if fault.kind in kinds and fault.strikes(contract, arguments):
                if fault.count is not None:
                    self._commit({"spend": place})
                return fault
        return None

    def _move_to(self, time: datetime) -> None:
        self._state.now = max(self._state.now, time)
        if self._stage:
            self._stage.advance()

    def _changed(self) -> None:
        self._state.cluster_changed()
        if self._stage:
            self._stage.reconsider()
