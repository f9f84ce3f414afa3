"""Which open Investigation a new Alert joins: only one that has a path to what it is about."""

from collections.abc import Iterable
from datetime import datetime, timedelta

from sqlalchemy import Connection, bindparam, delete, not_

from sentinel_contracts.alerts import Alert
from sentinel_contracts.base import kind_of, placed, qualified, relative
from sentinel_runtime.store.bulk import among, insert_all, select_all
from sentinel_runtime.store.tables import join_keys
from sentinel_runtime.systems import Systems

from .core import repeats
from .core.alerts import affected, subject
from .core.state import Rules, State

# A key wider than one entity would in time swallow unrelated alerts, so it expires.
_NAMESPACE_WINDOW = timedelta(minutes=5)
_SPREAD_WINDOW = timedelta(minutes=15)
_ANYWHERE = "anywhere "

_KEY, _OWNER = join_keys.c.key, join_keys.c.investigation_id
_OURS, _NAMED = bindparam("owner") == _OWNER, among(_KEY, "keys")
_DROP_OURS, _DROP_NAMED = delete(join_keys).where(_OURS), delete(join_keys).where(_NAMED)
_DROP_STALE = _DROP_NAMED.where(_OURS)
_DROP_DRAWING = _DROP_OURS.where(join_keys.c.expires_at.is_not(None), not_(_NAMED))
_DROP_CLAIMS = delete(join_keys).where(
    _OURS & _KEY.startswith(bindparam("prefix")) | _NAMED & among(_OWNER, "stale")
)


def keys_of(systems: Systems, environment: str, namespace: str | None, component: str) -> list[str]:
    """The component's own key, and perhaps one by which an alert with no namespace finds it.

    Where a cluster is configured, such an alert means one namespace. Elsewhere it may mean any.
    """
    home = systems.home(environment)
    name = relative(qualified(component, namespace), home)
    namespace, local = placed(name)
    loose = not systems.clustered(environment) and not systems.outside(environment, namespace)
    names = [name, _ANYWHERE + local] if namespace and loose else [name]
    # PostgreSQL refuses an index entry of more than about 2,700 bytes.
    return [f"{environment} {one[:512]}" for one in names]


def origin_key(state: State, origin: str) -> str:
    return f"{state.environment} origin {origin[:512]}"


def explained_key(state: State, component: str) -> str:
    return f"{state.environment} explained {component[:512]}"


def holders(connection: Connection, keys: Iterable[str]) -> set[str]:
    return {row.investigation_id for row in select_all(connection, join_keys, "key", keys)}


def claim_origin(
    connection: Connection, state: State, origin: str, explained: set[str], stale: set[str]
) -> None:
    """Of two replicas that conclude alike at once, one fails here, and merges on its retry."""
    key, prefix = origin_key(state, origin), explained_key(state, "")
    earlier = {"owner": state.id, "prefix": prefix, "keys": [key], "stale": stale}
    connection.execute(_DROP_CLAIMS, earlier)
    _add(connection, state.id, [key], only_new=False)
    _add(connection, state.id, (explained_key(state, component) for component in explained))


def _add(
    connection: Connection,
    owner: str,
    keys: Iterable[str],
    until: datetime | None = None,
    *,
    only_new: bool = True,
) -> None:
    rows = [{"key": key, "investigation_id": owner, "expires_at": until} for key in sorted(keys)]
    insert_all(connection, join_keys, rows, only_new=only_new)


def _again_key(alert: Alert) -> str:
    about = qualified(subject(alert), alert.namespace)
    return f"{alert.environment} again {alert.name[:128]} {about[:384]}"


class Keys:
    """The keys of one batch of alerts. What it comes to hold is written by `save`."""

    def __init__(
        self, connection: Connection, systems: Systems, alerts: Iterable[Alert], now: datetime
    ) -> None:
        self._connection, self._systems, self._now = connection, systems, now
        wanted = {
            key
            for alert in alerts
            for key in (*self._own(alert), *self._sought(alert), _again_key(alert))
        }
        rows = select_all(connection, join_keys, "key", wanted).all() if wanted else []
        self._stored: dict[str, str] = {row.key: row.investigation_id for row in rows}
        self._changed: dict[str, datetime | None] = {}
        self.held: dict[str, str] = {
            row.key: row.investigation_id
            for row in rows
            if row.expires_at is None or now < row.expires_at
        }

    def holders(self, alert: Alert) -> Iterable[str]:
        return filter(None, map(self.held.get, [*self._sought(alert), _again_key(alert)]))

    def hold(self, alert: Alert, investigation_id: str) -> None:
        own, sought = self._own(alert), self._sought(alert)
        if len(own) < len(sought) and self.held.get(sought[1]) == investigation_id:
            return
        wide = kind_of(subject(alert)) == "namespace"
        expires_at = self._now + _NAMESPACE_WINDOW if wide else None
        for key in own if len(own) < 2 or own[1] not in self.held else own[:1]:
            if self.held.get(key) != investigation_id:
                self.held[key], self._changed[key] = investigation_id, expires_at
        # The first namespace to join settles which was meant, so no second one can.
        if len(own) == 2 and self.held.get(plain := sought[1]) == investigation_id:
            del self.held[plain]
            self._changed[plain] = None

    def save(self) -> None:
        """In the order of the keys, so that two deliveries never wait for each other.

        Deleting only the row that was read makes the insert fail if a replica got here first.
        """
        for key in sorted(self._changed.keys() & self._stored.keys()):
            self._connection.execute(_DROP_STALE, {"keys": [key], "owner": self._stored[key]})
        rows = [
            {"key": key, "investigation_id": self.held[key], "expires_at": expires_at}
            for key, expires_at in sorted(self._changed.items())
            if key in self.held
        ]
        insert_all(self._connection, join_keys, rows)

    def _own(self, alert: Alert) -> list[str]:
        return keys_of(self._systems, alert.environment, alert.namespace, subject(alert))

    def _sought(self, alert: Alert) -> list[str]:
        own, prefix = self._own(alert), f"{alert.environment} "
        if len(own) == 2:
            return [own[0], prefix + own[1].removeprefix(prefix + _ANYWHERE)]
        if alert.namespace or self._systems.clustered(alert.environment):
            return own
        return [own[0], prefix + _ANYWHERE + own[0].removeprefix(prefix)]


def keep_keys(connection: Connection, rules: Rules, before: State, state: State) -> None:
    """A Diagnosis draws in the alerts of the components that it explains, while it stands.

    One that has ended keeps only the keys by which its own first subject's alerts reopen it.
    """
    found, ours, systems = state.diagnosis, {"owner": state.id}, rules.systems
    if not state.active and state.ended_at != before.ended_at:
        connection.execute(_DROP_OURS, ours)
        if (until := repeats.reopens_until(state, rules.policy)) and state.alerts:
            first = affected(state, state.alerts[0])
            again = {_again_key(a) for a in state.alerts if affected(state, a) == first}
            connection.execute(_DROP_NAMED, {"keys": again})
            _add(connection, state.id, again, until)
    elif state.active and found is not before.diagnosis:
        alerted = [
            keys_of(systems, a.environment, a.namespace, subject(a))[0] for a in state.alerts
        ]
        connection.execute(_DROP_DRAWING, {**ours, "keys": alerted})
        if found is None or systems.outside(state.environment, state.namespace):
            return
        at = (systems, state.environment, state.namespace)
        keys = {key for component in state.reached for key in keys_of(*at, component)}
        _add(connection, state.id, keys, state.updated_at + _SPREAD_WINDOW)
