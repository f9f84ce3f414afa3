"""Which queued Investigations may begin a round."""

from collections.abc import Iterable
from datetime import datetime

from sqlalchemy import Connection, case, func, select

from sentinel_contracts.alerts import Severity
from sentinel_contracts.investigation import Activity
from sentinel_runtime.store.tables import investigations as rows

from .core.state import State

# Alerts that arrive in a crowd mostly share a cause, and the first Diagnosis then merges the rest.
# So a crowd begins with one, and each that concludes makes room for two more.
_CROWD = 8

_BUSY = rows.c.activity == Activity.INVESTIGATING
_QUEUED = rows.c.activity == Activity.QUEUED
_COUNT_BUSY = select(func.count()).where(_BUSY)
_TOGETHER = (rows.c.opened_at, rows.c.environment, rows.c.severity_rank)
_CROWDS = (
    select(*_TOGETHER, func.count(), *(func.count(case((one, 1))) for one in (_BUSY, _QUEUED)))
    .where(rows.c.opened_at.in_(select(rows.c.opened_at).where(_QUEUED)))
    .group_by(*_TOGETHER)
    .having(func.count() > _CROWD)
)

_Arrival = tuple[datetime, str, int]


class Admission:
    """Counts for one transaction."""

    def __init__(self, connection: Connection, limit: int, lesser: int | None) -> None:
        """Critical alerts have twice the `limit`. In a storm the others have only `lesser`."""
        self.connection = connection
        self._critical, self._lesser = 2 * limit, limit if lesser is None else lesser
        self._busy: int | None = None
        self._crowds: dict[_Arrival, int] | None = None
        self._new: dict[_Arrival, int] = {}

    def admits(self, state: State, opened: Iterable[State] | None) -> bool:
        """`opened` are those that this transaction opened, if `state` is one of them."""
        arrival = _arrival(state)
        if self._room(state.severity) <= 0:
            return False
        if opened is None:
            return self._take(arrival, self._stored_crowds())
        if arrival not in self._new and sum(_arrival(one) == arrival for one in opened) > _CROWD:
            self._new[arrival] = 1
        return self._take(arrival, self._new)

    def next_up(self, most: int, *, newest_first: bool) -> list[str]:
        crowds = self._stored_crowds()
        age = rows.c.opened_at.desc() if newest_first else rows.c.opened_at.asc()
        queue = select(rows.c.id, *_TOGETHER).where(_QUEUED).order_by(rows.c.severity_rank, age)
        for (at, environment, rank), room in crowds.items():
            if room <= 0:
                theirs = (rows.c.environment == environment) & (rows.c.severity_rank == rank)
                queue = queue.where(~(theirs & (rows.c.opened_at == at)))
        return [
            name
            for name, at, environment, rank in self.connection.execute(queue.limit(most)).all()
            if self._room(list(Severity)[rank]) > 0 and self._take((at, environment, rank), crowds)
        ]

    def _take(self, arrival: _Arrival, crowds: dict[_Arrival, int]) -> bool:
        if arrival in crowds:
            if crowds[arrival] <= 0:
                return False
            crowds[arrival] -= 1
        self._busy = self._count_busy() + 1
        return True

    def _room(self, severity: Severity) -> int:
        limit = self._critical if severity is Severity.CRITICAL else self._lesser
        return limit and limit - self._count_busy()

    def _count_busy(self) -> int:
        if self._busy is None:
            self._busy = self.connection.scalar(_COUNT_BUSY) or 0
        return self._busy

    def _stored_crowds(self) -> dict[_Arrival, int]:
        """How many more of each may begin."""
        if self._crowds is None:
            self._crowds = {
                (at, environment, rank): 1 + (size - busy - queued) - busy
                for at, environment, rank, size, busy, queued in self.connection.execute(_CROWDS)
            }
        return self._crowds


def _arrival(state: State) -> _Arrival:
    return state.opened_at, state.environment, state.severity.rank
