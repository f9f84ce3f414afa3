"""Every way into the core: alerts, reports, commands and the sweep. Any number may run."""

import asyncio
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from datetime import timedelta
from functools import partial
from itertools import chain, islice
from typing import TypeVar

import structlog
from sqlalchemy import Connection, bindparam, func, select

from sentinel_contracts.alerts import Alert, Severity
from sentinel_contracts.api import Merge, Split
from sentinel_contracts.audit import QuarantinedMessage
from sentinel_contracts.investigation import Activity
from sentinel_contracts.jobs import Report
from sentinel_contracts.remediation import Progress
from sentinel_runtime import clock
from sentinel_runtime.bus import Bus
from sentinel_runtime.consumer import InvalidMessageError
from sentinel_runtime.errors import TransientError
from sentinel_runtime.periodic import Periodic
from sentinel_runtime.settings import Settings
from sentinel_runtime.store import tables
from sentinel_runtime.store.bulk import insert_all
from sentinel_runtime.store.database import Store
from sentinel_runtime.store.outbox import Relay
from sentinel_runtime.store.witness import Witness

from . import intake, metrics, regrouping, restore
from .batch import Batch
from .core.inputs import Asked, Input, RefusedError, Woken
from .core.state import Rules, State
from .persist import SENDER
from .recent import RecentStates

# A critical alert may have to wait for one of these to end.
_ALERTS_A_TRANSACTION = 500
_SWEPT_AT_ONCE = 50
_STORM_ALERTS, _STORM_LINGERS = 200, timedelta(seconds=2)

_ROW = tables.investigations.c
_GOING = [activity for activity in Activity if activity is not Activity.ENDED]
_COUNTED = select(_ROW.activity, func.count()).where(_ROW.activity.in_(_GOING))
_COUNTED = _COUNTED.group_by(_ROW.activity)
_OVERDUE = select(_ROW.id).where(_ROW.wake_at <= bindparam("now")).order_by(_ROW.wake_at)
_OVERDUE = _OVERDUE.limit(_SWEPT_AT_ONCE)

_log = structlog.get_logger()

T = TypeVar("T")


class Controller:
    def __init__(self, settings: Settings, rules: Rules, store: Store, bus: Bus) -> None:
        self.settings, self.rules, self.store, self.bus = settings, rules, store, bus
        self.relay = Relay(store, bus, SENDER)
        self.witness = Witness(store, bus, partial(restore.fence, rules))
        self.sweep = Periodic(1.0, self._sweep)
        self._recent = RecentStates()
        self._queue_waits = False
        self._newest_first = True
        self._storm_until = clock.now()

    async def run(self, work: Callable[[Batch], T], *, sweeping: bool = False) -> T:
        def transaction(connection: Connection) -> tuple[Batch, T]:
            batch = self._batch(connection, sweeping=sweeping)
            result = work(batch)
            batch.flush()
            return batch, result

        batch, result = await self.relay.transact(transaction)
        changes = batch.changes.values()
        metrics.count(changes)
        self._queue_waits |= any(change.state.activity is Activity.QUEUED for change in changes)
        freed = (
            c.before.activity is Activity.INVESTIGATING is not c.state.activity for c in changes
        )
        pressing = not self._storm or any(c.state.severity is Severity.CRITICAL for c in changes)
        if self._queue_waits and pressing and any(freed):
            self.sweep.nudge()
        return result

    async def command(self, investigation_id: str, given: Input) -> State:
        """Raises `RefusedError` only after the record of the refusal is committed."""

        def work(batch: Batch) -> tuple[RefusedError | None, State]:
            if isinstance(given, Asked) and isinstance(given.command, Merge | Split):
                owner = regrouping.ask(batch, investigation_id, given.caller, given.command)
                return None, batch.state(owner)
            return batch.apply(investigation_id, given).refusal, batch.state(investigation_id)

        refusal, state = await self.run(work)
        if refusal:
            raise refusal
        # A backup without this command is known for one before the person is answered.
        with suppress(TransientError):
            await self.witness.look()
        return state

    async def take_alerts(self, alerts: Sequence[Alert]) -> intake.Tally:
        if len(alerts) >= _STORM_ALERTS:
            self._storm_until = clock.now() + _STORM_LINGERS
        total, rest = intake.Tally(), _by_service(alerts)
        while some := list(islice(rest, _ALERTS_A_TRANSACTION)):
            tally = await self.run(partial(intake.take, some))
            total.investigations |= tally.investigations
            for outcome in ("new", "duplicates", "resolved"):
                setattr(total, outcome, getattr(total, outcome) + getattr(tally, outcome))
                metrics.ALERTS.labels(outcome).inc(getattr(tally, outcome))
        return total

    async def take_reports(self, reports: list[Report]) -> None:
        def work(batch: Batch) -> None:
            batch.lock(report.investigation_id for report in reports)
            for report in reports:
                if refusal := batch.apply(report.investigation_id, report).refusal:
                    raise refusal

        try:
            await self.run(work)
        except RefusedError as refusal:
            raise InvalidMessageError(str(refusal)) from None

    async def take_progress(self, news: Sequence[Progress]) -> None:
        def work(batch: Batch) -> None:
            batch.lock(one.investigation_id for one in news)
            for one in news:
                change = batch.changes.get(one.investigation_id)
                if change and (one.dry_run or not change.turns):
                    batch.apply(one.investigation_id, one.dry_run or Woken())

        await self.run(work)

    async def wake(self, ids: Sequence[str], *, skip_locked: bool = False) -> None:
        def work(batch: Batch) -> None:
            batch.lock(ids, skip_locked=skip_locked)
            for name in ids:
                if name in batch.changes and not batch.changes[name].turns:
                    batch.apply(name, Woken())
            intake.look_again(batch)

        await self.run(work, sweeping=True)

    async def quarantine(self, messages: Sequence[QuarantinedMessage]) -> None:
        rows = [{"id": m.id, "at": m.at, "body": m.model_dump_json()} for m in messages]
        if rows:
            await self.store.transact(
                lambda c: insert_all(c, tables.quarantine, rows, only_new=True)
            )

    @property
    def _storm(self) -> bool:
        return clock.now() < self._storm_until

    def _batch(self, connection: Connection, *, sweeping: bool) -> Batch:
        """In a storm, what is not critical yields to intake: a sweep begins one at most."""
        lesser = int(sweeping) if self._storm else None
        era = self.witness.era(connection)
        return Batch(connection, self.rules, era, lesser=lesser, recent=self._recent)

    async def _sweep(self) -> None:
        """Wakes what is overdue and admits what is queued, whatever messages were lost."""
        due, admitted = await self.store.read(self._look)
        if not due and not admitted:
            return
        names = list(dict.fromkeys([*due, *admitted]))
        try:
            await self.wake(names, skip_locked=True)
        except TransientError:
            raise
        except Exception:
            # One Investigation that cannot be decided must not hold up the others.
            woken = (self.wake([name], skip_locked=True) for name in names)
            errors = await asyncio.gather(*woken, return_exceptions=True)
            for name, error in zip(names, errors, strict=True):
                if error:
                    _log.error("cannot wake", investigation=name, exc_info=error)
            return
        if len(due) == _SWEPT_AT_ONCE:
            self.sweep.nudge()

    def _look(self, connection: Connection) -> tuple[Sequence[str], Sequence[str]]:
        counts = dict(connection.execute(_COUNTED).all())
        for activity in _GOING:
            metrics.ACTIVE.labels(activity).set(counts.get(activity, 0))
        due = connection.scalars(_OVERDUE, {"now": clock.now()}).all()

        self._queue_waits = Activity.QUEUED in counts
        if not self._queue_waits:
            return due, []
        # The oldest and the newest take turns, so one that follows a storm does not wait it out.
        self._newest_first = not self._newest_first
        admission = self._batch(connection, sweeping=True).admission
        return due, admission.next_up(_SWEPT_AT_ONCE, newest_first=self._newest_first)


def _by_service(alerts: Sequence[Alert]) -> Iterator[Alert]:
    """Those of no service first. Kept together, a service's alerts rewrite its state once."""
    groups: dict[tuple[str, str | None], list[Alert]] = {}
    for alert in sorted(alerts, key=lambda alert: alert.service is not None):
        groups.setdefault((alert.environment, alert.service), []).append(alert)
    return chain.from_iterable(groups.values())
