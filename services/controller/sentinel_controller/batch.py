"""One transaction's decisions: lock the Investigations, run the core, write all that it asks."""

from collections.abc import Iterable
from dataclasses import replace

from sqlalchemy import Connection, bindparam, select

from sentinel_contracts.investigation import Activity
from sentinel_contracts.postmortem import Conclusion
from sentinel_contracts.remediation import Operation, Verification, VerificationState
from sentinel_runtime import clock
from sentinel_runtime.store import tables
from sentinel_runtime.store.bulk import among
from sentinel_runtime.store.outbox import fingerprint

from . import people, persist, regrouping, standing
from .admission import Admission
from .core.decide import decide
from .core.inputs import Admitted, Answered, Input, Recalled, RefusedError, StandingAnswer, Woken
from .core.state import Rules, State
from .core.turn import Turn
from .persist import Change
from .recent import RecentStates

_PAST = tables.conclusions.c
_RECALLED = (
    select(_PAST.body)
    .where((_PAST.cause == bindparam("cause")) | (_PAST.component == bindparam("component")))
    .where(_PAST.investigation_id != bindparam("name"))
    .order_by(_PAST.component != bindparam("component"), _PAST.approved_at.desc())
    .limit(200)
)
_LOCKED = {
    skip: select(tables.investigations.c.body, tables.investigations.c.version)
    .where(among(tables.investigations.c.id, "names"))
    .order_by(tables.investigations.c.id)
    .with_for_update(skip_locked=skip)
    for skip in (False, True)
}


class Batch:
    def __init__(
        self,
        connection: Connection,
        rules: Rules,
        era: str = "",
        *,
        lesser: int | None = None,
        recent: RecentStates | None = None,
    ) -> None:
        self._recent = recent or RecentStates()
        self.era = era
        self.connection = connection
        self.rules = rules
        self.admission = Admission(connection, rules.policy.max_investigating, lesser)
        self.changes: dict[str, Change] = {}

    def lock(self, ids: Iterable[str], *, skip_locked: bool = False) -> None:
        """Locks in the order of the ids, so that two batches do not wait for each other."""
        wanted = set(ids) - self.changes.keys()
        if not wanted:
            return
        for row in self.connection.execute(_LOCKED[skip_locked], {"names": wanted}).all():
            state = self._recent.parse(read := fingerprint(row.body), row.body)
            state.era = self.era
            self.changes[state.id] = Change(state, state, row.version, read)
            # Saving replaces the wake-up that the executor may have set, so its news comes first.
            if state.unfinished or any(
                check.state is VerificationState.MEASURING for check in state.verifications
            ):
                self.apply(state.id, self._executor_news(state.id))

    def open(self, state: State) -> None:
        self.changes[state.id] = Change(state, state, version=0)

    def state(self, investigation_id: str) -> State:
        self.lock([investigation_id])
        if investigation_id not in self.changes:
            raise RefusedError("not_found", f"There is no Investigation {investigation_id}.")
        return self.changes[investigation_id].state

    def apply(self, investigation_id: str, given: Input) -> Turn:
        """Answers the input's own turn. What follows from it is applied too."""
        before = self.state(investigation_id)
        if isinstance(given, Answered):
            lapsed = people.disqualified(self.connection, before, clock.now())
            given = replace(given, disqualified=lapsed)
        turn = self.decide(investigation_id, given)
        if turn.concluded:
            regrouping.gather(self, investigation_id)
            if turn.wake_at and turn.wake_at <= turn.now:
                self.decide(investigation_id, Woken())
        state = self.state(investigation_id)
        if not state.merged_into and state.diagnosis and state.diagnosis is not before.diagnosis:
            self._recall(state)
        for request in state.pending:
            if grant := standing.covering(self.connection, request, clock.now()):
                answered = self.decide(state.id, StandingAnswer(grant, request.id))
                if answered.operations:
                    standing.note_use(self.connection, grant, request.id, answered.now)
        if state.activity is Activity.QUEUED:
            opened = (one.state for one in self.changes.values() if not one.version)
            if self.admission.admits(state, None if self.changes[state.id].version else opened):
                self.decide(state.id, Admitted())
        return turn

    def flush(self) -> None:
        changed = [change for change in self.changes.values() if change.turns]
        for change, saved in zip(changed, persist.save(self.connection, changed), strict=True):
            if change.state.outstanding:
                self._recent.keep(saved, change.state)

    def decide(self, investigation_id: str, given: Input) -> Turn:
        """One turn of an Investigation that is locked, with nothing that follows from it."""
        change = self.changes[investigation_id]
        # The time is read under the lock, so that waiting for it extends no deadline.
        turn = decide(change.state, given, clock.now(), self.rules)
        change.state = turn.state
        change.turns.append(turn)
        return turn

    def _executor_news(self, investigation_id: str) -> Woken:
        operations, checks = (
            self.connection.scalars(
                select(rows.c.body).where(rows.c.investigation_id == investigation_id)
            ).all()
            for rows in (tables.operations, tables.verifications)
        )
        return Woken(
            [Operation.model_validate_json(body) for body in operations],
            [Verification.model_validate_json(body) for body in checks],
        )

    def _recall(self, state: State) -> None:
        """The core chooses among the approved conclusions that share the origin or the label."""
        found = state.diagnosis
        assert found is not None
        alike = {"cause": found.cause, "component": found.component, "name": state.id}
        if bodies := self.connection.scalars(_RECALLED, alike).all():
            self.decide(state.id, Recalled([Conclusion.model_validate_json(b) for b in bodies]))
