"""One outage, one Investigation: which belong together, and what a merge or a split does."""

from collections.abc import Iterable

from sentinel_contracts.base import qualified, relative
from sentinel_contracts.evidence import Confidence
from sentinel_contracts.investigation import Kind
from sentinel_contracts.records import RecordKind
from sentinel_contracts.signs import INDIRECT_LINKS
from sentinel_runtime.lifecycle import Stage
from sentinel_runtime.systems import Systems

from . import alerts, approvals, ending
from .inputs import Absorbed, Merged, RefusedError, Released
from .state import State
from .turn import SENTINEL, Turn


def origin(state: State, systems: Systems) -> str | None:
    """The entity that a firm Diagnosis blames, named alike from every namespace."""
    found = state.diagnosis
    firm = found and found.confidence.at_least(Confidence.MEDIUM)
    return _blamed(state, systems) if firm else None


def suspect(state: State, systems: Systems) -> str | None:
    """Where known links lead to trouble that has no rival, though its cause is in doubt."""
    found = state.diagnosis
    if found is None or found.confidence is not Confidence.LOW or state.conflicts:
        return None
    placed = found.path and found.path[0].trouble
    known = all(hop.link not in INDIRECT_LINKS for hop in found.path)
    blamed = _blamed(state, systems) if placed and known else None
    # Strangers may each fail to reach one host for a reason of their own.
    return blamed and f"{blamed}, seen from {state.namespace or 'its environment'}"


def _blamed(state: State, systems: Systems) -> str | None:
    if (found := state.diagnosis) is None or not _free(state):
        return None
    namespace = found.facts.get("namespace", None if "name" in found.facts else state.namespace)
    return _whole(state, systems, found.component, namespace)


def explained(state: State, systems: Systems) -> set[str]:
    """Everything that suffers from its origin, as far as the Estate shows."""
    if state.diagnosis is None or origin(state, systems) is None:
        return set()
    return {_whole(state, systems, one, state.namespace) for one in state.reached}


def suffering(state: State, systems: Systems) -> set[str]:
    return {_whole(state, systems, one, state.namespace) for one in state.affected}


def belonging(sources: Iterable[State], target: State, systems: Systems) -> list[str]:
    """One that is being read is left to finish, since it may yet find an origin of its own."""
    theirs, reached = origin(target, systems), explained(target, systems)

    def belongs(source: State) -> bool:
        if theirs is None or not _free(source) or obstacle(source, target):
            return False
        if (its := origin(source, systems)) is not None:
            return its == theirs
        return not source.outstanding and set() < suffering(source, systems) <= reached

    return [source.id for source in sources if belongs(source)]


def obstacle(source: State, target: State) -> str | None:
    """Why not even a person can merge the one into the other."""
    if source.id == target.id:
        return "An Investigation cannot be merged into itself."
    if ended := next((one for one in (source, target) if not one.active), None):
        return ended.ending
    if source.environment != target.environment:
        return "They are in different environments."
    if source.unfinished or any(op.action.component for op in source.operations):
        return f"{source.id} has begun to act, so it must stay. Merge the other one into it."
    return None


def merge(turn: Turn, given: Merged) -> None:
    """No approval carries over: the requests end here, and the other's are left as they are."""
    state = turn.state
    state.merged_into, state.firing_count = given.into, 0
    approvals.withdraw_all(turn, f"the Investigation was merged into {given.into}")
    ending.close(turn, f"merged into {given.into}, as {given.reason}", given.by)


def absorb(turn: Turn, given: Absorbed) -> None:
    state = turn.state
    state.merged += given.sources
    summary = f"Merged in {', '.join(given.sources)}, as {given.reason}"
    turn.record(RecordKind.DECISION, summary, actor=given.by, detail={"merged": [*given.sources]})
    alerts.change(turn, given.alerts)
    if given.by != SENTINEL and state.stage in (Stage.WATCHING, Stage.READING):
        # Its Diagnosis never saw these alerts, and their own request has just been withdrawn.
        state.queued = True
    if given.incident and state.kind is Kind.WATCH:
        alerts.declare(turn, "an Incident was merged into it", given.by)
        state.queued = True


def release(turn: Turn, given: Released) -> None:
    """Firing alerts go to another Investigation: by a person's split, or because this has ended."""
    state, moved = turn.state, {alert.episode for alert in given.alerts}
    if given.by != SENTINEL:
        turn.require_active()
        if not 0 < len(moved) < state.firing_count:
            which = "all of its firing alerts" if moved else "none of its firing alerts"
            raise RefusedError("conflict", f"That names {which}. A split leaves some on each side.")
        subjects = {alerts.affected(state, alert) for alert in given.alerts}
        state.kept_apart, state.alert_count = True, state.alert_count - len(moved)
        state.alerts = [alert for alert in state.alerts if alert.episode not in moved]
        subjects -= {alerts.affected(state, alert) for alert in state.alerts}
        state.affected = [one for one in state.affected if one not in subjects]
        if state.alerts and state.alerted in subjects:
            state.service, state.title = state.alerts[0].service, alerts.title(state.alerts[0])
        approvals.restate_impact(turn)
        # Its Diagnosis may be of what has left.
        state.queued = True
    state.firing_count = max(0, state.firing_count - len(moved))
    if given.to == state.id:
        return
    summary = f"Still firing, and now with {given.to}: {alerts.listed(given.alerts)}"
    turn.record(RecordKind.DECISION, summary, actor=given.by, detail={"to": given.to})


def _free(state: State) -> bool:
    """What a person split stays split, and what is not SENTINEL's to act on stays by itself."""
    return state.active and not state.kept_apart and not state.outside


def _whole(state: State, systems: Systems, component: str, namespace: str | None) -> str:
    return relative(qualified(component, namespace), systems.home(state.environment))
