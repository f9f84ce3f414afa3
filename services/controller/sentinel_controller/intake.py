"""Alert intake: one row an episode, duplicates dropped, and an owner for each that fires."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Any

from sqlalchemy import Row, bindparam, select, update

from sentinel_contracts.alerts import Alert
from sentinel_contracts.investigation import Activity
from sentinel_runtime import clock
from sentinel_runtime.store.bulk import among, insert_all, select_all
from sentinel_runtime.store.tables import episodes, investigations

from . import joining, objectives, regrouping
from .batch import Batch
from .core.alerts import opened_by
from .core.ending import owns_alerts
from .core.inputs import AlertsChanged, LookedAgain, Released, Repeated
from .core.repeats import reopens_until
from .core.turn import SENTINEL

_ENDED = select(investigations.c.id).where(
    among(investigations.c.id, "names"), investigations.c.activity == Activity.ENDED
)
# A repeat keeps its Investigation from closing as forgotten. Noting each would slow a storm.
_NEWS = timedelta(hours=1)


@dataclass
class Tally:
    investigations: dict[str, None] = field(default_factory=dict)
    new: int = 0
    duplicates: int = 0
    resolved: int = 0


@dataclass
class _Episode:
    id: str
    alert_key: str
    investigation_id: str | None
    started_at: datetime
    firing: bool
    seen_at: datetime | None = None


def take(alerts: Sequence[Alert], batch: Batch) -> Tally:
    """A replica that stores the same episode or key first makes this transaction start again."""
    return _Intake(batch, alerts).run()


def look_again(batch: Batch) -> None:
    """Not every sender repeats itself, so what still fires after an ending is taken in afresh."""
    for name, change in list(batch.changes.items()):
        state = change.state
        due = state.look_again_at and state.look_again_at <= clock.now()
        if (
            due
            and state.firing_count
            and state.activity is Activity.ENDED is change.before.activity
        ):
            take(regrouping.firing(batch, [name]), batch)
            batch.decide(name, LookedAgain())


class _Intake:
    def __init__(self, batch: Batch, alerts: Sequence[Alert]) -> None:
        self._batch, self._now, self._tally = batch, clock.now(), Tally()
        self._alerts = [(alert.episode, alert) for alert in alerts]
        self._over: set[str] = set()
        self._locked: set[str] = set()
        self._known = self._load()
        self._open: dict[str, list[_Episode]] = {}
        for episode in self._known.values():
            if episode.firing:
                self._open.setdefault(episode.alert_key, []).append(episode)
        self._stored = set(self._known)
        self._changed: dict[str, _Episode] = {}
        self._adopted: set[str] = set()
        self._released: dict[str, dict[str, list[Alert]]] = {}
        self._waiting: dict[str, list[Alert]] = {}

    def run(self) -> Tally:
        repeated = {
            e.id: e for name, a in self._alerts if a.firing and (e := self._open_as(name, a))
        }
        doubted = {name for name, e in repeated.items() if e.investigation_id in self._over}
        stale = [e for e in repeated.values() if (e.seen_at or e.started_at) < self._now - _NEWS]
        fresh = [
            alert
            for name, alert in self._alerts
            if alert.firing and (name not in self._known or name in doubted)
        ]
        keys = joining.Keys(self._batch.connection, self._batch.rules.systems, fresh, self._now)
        ending = {_key(alert) for _, alert in self._alerts if not alert.firing}
        closing = [e for key in ending for e in self._open.get(key, ())]
        owners = [
            e.investigation_id for e in (*closing, *stale, *map(repeated.__getitem__, doubted))
        ]
        self._batch.lock([*keys.held.values(), *filter(None, owners)])
        for episode in stale:
            episode.seen_at = self._now
            self._changed[episode.id] = episode
        for owner in {e.investigation_id for e in stale if e.investigation_id} - self._over:
            self._batch.apply(owner, Repeated())
        for name, alert in self._alerts:
            if alert.firing:
                self._fire(name, alert, keys)
            else:
                self._end(name, alert)
        keys.save()
        for investigation_id in list(self._waiting):
            self._deliver(investigation_id)

        added = [vars(e) for name, e in sorted(self._known.items()) if name not in self._stored]
        insert_all(self._batch.connection, episodes, added)
        if changed := [e for name, e in sorted(self._changed.items()) if name in self._stored]:
            self._save(changed)
        return self._tally

    def _save(self, changed: list[_Episode]) -> None:
        """A row that was only repeated is not locked, so nothing but its time is written."""
        this = update(episodes).where(episodes.c.id == bindparam("name"))
        seen = [{"name": e.id, "seen_at": e.seen_at} for e in changed]
        self._batch.connection.execute(this, seen)
        if locked := [e for e in changed if e.id in self._locked]:
            rows = [
                {"name": e.id, "firing": e.firing, "investigation_id": e.investigation_id}
                for e in locked
            ]
            self._batch.connection.execute(this, rows)

    def _load(self) -> dict[str, _Episode]:
        connection, names = self._batch.connection, {name for name, _ in self._alerts}
        rows = list(select_all(connection, episodes, "id", names))
        self._note_ended(rows)
        keys = {_key(a) for _, a in self._alerts if not a.firing or _is_polled(a)}
        keys |= {row.alert_key for row in rows if row.firing and row.investigation_id in self._over}
        if keys:
            # The lock lets only one replica end an episode, or give it another owner.
            query = select(episodes).where(episodes.c.alert_key.in_(keys), episodes.c.firing)
            firing = connection.execute(query.order_by(episodes.c.id).with_for_update()).all()
            self._locked = {row.id for row in firing}
            self._note_ended(firing)
            rows = [row for row in rows if not (row.firing and row.alert_key in keys)]
            rows += firing
        return {row.id: _Episode(*row) for row in rows}

    def _note_ended(self, rows: Sequence[Row[*tuple[Any, ...]]]) -> None:
        if owners := {row.investigation_id for row in rows if row.firing}:
            self._over.update(self._batch.connection.scalars(_ENDED, {"names": owners}))

    def _open_as(self, name: str, alert: Alert) -> _Episode | None:
        """The firing episode that this repeats."""
        episode = self._known.get(name)
        if episode is None and _is_polled(alert):
            episode = next(iter(self._open.get(_key(alert), ())), None)
        return episode if episode and episode.firing else None

    def _fire(self, name: str, alert: Alert, keys: joining.Keys) -> None:
        episode = self._open_as(name, alert) or self._known.get(name)
        if episode is None:
            owner = self._find_owner(alert, keys)
            episode = _Episode(name, _key(alert), owner, alert.started_at, True, self._now)
            self._known[name] = episode
            self._open.setdefault(episode.alert_key, []).append(episode)
        elif (was := episode.investigation_id) and self._is_ownerless(episode):
            alert = alert.model_copy(update={"started_at": episode.started_at})
            episode.investigation_id = owner = self._find_owner(alert, keys, after=was)
            self._changed[episode.id] = episode
            self._adopted.add(episode.id)
            self._released.setdefault(was, {}).setdefault(owner, []).append(alert)
        else:
            self._tally.duplicates += 1
        if episode.investigation_id:
            self._tally.investigations[episode.investigation_id] = None

    def _is_ownerless(self, episode: _Episode) -> bool:
        change = self._batch.changes.get(episode.investigation_id or "")
        ours = episode.firing and episode.id in self._locked and episode.id not in self._adopted
        return bool(ours and change and not owns_alerts(change.before, self._now))

    def _find_owner(self, alert: Alert, keys: joining.Keys, after: str | None = None) -> str:
        owner = next(filter(self._accepts, keys.holders(alert)), None)
        if owner is None:
            self._batch.open(state := opened_by(alert, self._now, self._batch.era, after))
            owner = state.id
        keys.hold(alert, owner)
        self._waiting.setdefault(owner, []).append(alert)
        self._tally.new += 1
        return owner

    def _end(self, name: str, alert: Alert) -> None:
        """Some senders do not repeat the start, so an end closes what had begun by then."""
        self._tally.resolved += 1
        # A later episode may have overtaken this end, and must outlive it.
        until = alert.ended_at or (alert.started_at if name in self._known else self._now)
        for episode in list(self._open.get(_key(alert), ())):
            if episode.id == name or episode.started_at <= until:
                assert episode.investigation_id is not None
                self._open[episode.alert_key].remove(episode)
                episode.firing = False
                self._changed[episode.id] = episode
                ended = alert.model_copy(update={"started_at": episode.started_at})
                self._waiting.setdefault(episode.investigation_id, []).append(ended)
                self._tally.investigations[episode.investigation_id] = None
                self._deliver(episode.investigation_id)
        if name not in self._known and not _is_polled(alert):
            # If the firing arrives after all, it is a duplicate of something that is over.
            self._known[name] = _Episode(name, _key(alert), None, alert.started_at, False)

    def _accepts(self, investigation_id: str) -> bool:
        if (change := self._batch.changes.get(investigation_id)) is None:
            return False
        until = reopens_until(change.state, self._batch.rules.policy)
        return change.state.active or (until is not None and self._now < until)

    def _deliver(self, investigation_id: str) -> None:
        for was in list(self._released):
            for owner, alerts in self._released.pop(was).items():
                self._batch.decide(was, Released(alerts, owner, SENTINEL))
        self._batch.apply(investigation_id, AlertsChanged(self._waiting.pop(investigation_id)))


def _key(alert: Alert) -> str:
    return f"{alert.environment} {alert.source} {alert.fingerprint}"


def _is_polled(alert: Alert) -> bool:
    """A poll knows only that it is breached now, so each breach repeats the open episode."""
    return alert.source == objectives.SOURCE
