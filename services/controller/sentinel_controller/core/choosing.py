"""Chooses the next move, from the runbooks or as a person asked, and makes it a Recommendation."""

from dataclasses import dataclass, replace
from datetime import timedelta

from sentinel_contracts.base import placed, relative
from sentinel_contracts.changes import Difference, ObjectChange
from sentinel_contracts.digest import derive_id
from sentinel_contracts.evidence import Diagnosis
from sentinel_contracts.plan import PlannedStep
from sentinel_contracts.remediation import Action, Fact, Recommendation, Target
from sentinel_contracts.tools import infra

from . import moves, plans
from .moves import InapplicableError, Option, UnmetError
from .state import Proposal, State
from .turn import Turn

_DEPENDANTS = 20


@dataclass(frozen=True)
class Choice:
    recommendation: Recommendation
    facts: dict[str, Fact]
    obstacle: str | None
    """Why the executor could only refuse it."""


def options(turn: Turn) -> list[Option]:
    """No move is made twice unasked, and only a step that stands and did no good is reversed."""
    state = turn.state
    if state.proposal:
        return moves.asked_for(turn.rules, state.proposal)
    if state.diagnosis is None:
        return []
    done = _done(state)
    final = {c.operation_id for c in state.verifications if c.put_back_by or c.mended}
    standing = done.keys() - {moves.key_of(o.action) for o in state.operations if o.id in final}
    return [
        option
        for option in moves.options(turn.rules, state.environment, state.diagnosis)
        if option.key not in done and (not option.reverse or option.step_key in standing)
    ]


def change_in_question(state: State) -> str | None:
    if state.proposal and "change" in state.proposal.values:
        return str(state.proposal.values["change"])
    return state.diagnosis.facts.get("change") if state.diagnosis else None


def choose(turn: Turn, target: Target | None) -> Choice:
    """Raises `InapplicableError`."""
    state, remaining = turn.state, options(turn)
    if not remaining:
        found = None if state.proposal or _done(state) else state.diagnosis
        if found and moves.advice(turn.rules, state.environment, found):
            raise InapplicableError("its runbook has only steps for a person to take")
        cause = state.diagnosis.cause if state.diagnosis and not state.proposal else "it"
        tried = "every runbook step has been tried"
        raise InapplicableError(tried if _done(state) else f"no runbook applies to {cause}")
    if target is None:
        raise InapplicableError("the target could not be read")
    if state.proposal and not (target.facts or target.entity or target.changed or target.obstacle):
        raise InapplicableError(f"no source knows of {target.component}")
    reasons: dict[bool, list[str]] = {}
    for option in (option for option in remaining if option.component == target.component):
        try:
            choice = _choice(turn, option, target)
        except InapplicableError as error:
            reason = f"the runbook {option.runbook.name} does not apply ({error})"
            reasons.setdefault(isinstance(error, UnmetError), []).append(reason)
            continue
        if option.key in state.declined and not state.proposal:
            raise InapplicableError("the last request was rejected, expired or failed")
        return choice
    unread = [f"could not read {', '.join(target.unread)}"] if target.unread else []
    # A step whose conditions hold tells more than its siblings, which are for other situations.
    telling = reasons.get(False) or reasons.get(True, [])
    raise InapplicableError("; ".join([*dict.fromkeys(telling), *unread]))


def _choice(turn: Turn, option: Option, target: Target) -> Choice:
    state, asked, found = turn.state, turn.state.proposal, turn.state.diagnosis
    now = _facts(state, option, target)
    if "change" in option.move.parameters:
        option, target = _to_the_changed_object(state, option, target)
        assert target.entity and target.entity.change
        now["undoing"] = plans.undoing(target.entity.change)
    if target.obstacle and target.entity is None:
        raise InapplicableError(target.obstacle)
    if found and not asked and target.component == found.component:
        _require_diagnosed_object(found, target)

    before = state.facts_before.get(_done(state).get(option.step_key, ""), now)
    facts = now | {f"before.{name}": value for name, value in before.items()}
    measured = found.component if found and not asked else option.component
    main = moves.action_for(option, state.environment, measured, target, facts, turn.policy)
    summary = _summary(option, main, facts, asked)
    main = main.model_copy(update={"namespace": state.namespace, "summary": summary})
    plan = plans.around(main, target.entity, facts, reverse=bool(option.reverse))
    action = plan.action

    denials = (
        turn.rules.systems.write_denial(
            step.environment, step.tool, step.place or "", step.namespace
        )
        for step in action.steps
    )
    recommendation = Recommendation(
        id=derive_id("rec", state.id, action),
        purpose="mitigation",
        summary=action.summary or summary,
        action=action,
        rollback_plan=_way_back(state, option, action, facts),
        warnings=[*target.warnings, *plan.warnings],
        owner=state.service_owner,
        steps=[_planned(step, target if step is action else None, found) for step in action.steps],
        dependants=_dependants(state, target),
        proposed_by=asked.by if asked else None,
    )
    return Choice(
        recommendation, now, target.obstacle or plan.obstacle or next(filter(None, denials), None)
    )


def _to_the_changed_object(state: State, option: Option, target: Target) -> tuple[Option, Target]:
    changed = target.changed
    if changed is None or changed.entity is None or changed.entity.change is None:
        raise InapplicableError(
            (changed and changed.obstacle) or "`sentinel changes` lists no such Change"
        )
    component = relative(changed.entity.component, state.namespace)
    if placed(component)[1] == placed(option.component)[1] and not state.proposal:
        component = option.component
    elif not (state.proposal or _was_diagnosed(state.diagnosis, changed.entity.change)):
        raise InapplicableError(f"the Change was to {component}, which was not diagnosed")
    indicators = target.indicators if component == target.component else []
    changed = changed.model_copy(update={"component": component, "indicators": indicators})
    return replace(option, component=component), changed


def _was_diagnosed(found: Diagnosis | None, change: ObjectChange) -> bool:
    """A Service is diagnosed as part of its workload's component, whatever its own name is."""
    return bool(found and change.uid and found.facts.get("uid") == change.uid)


def _require_diagnosed_object(found: Diagnosis, target: Target) -> None:
    """A Service and its workload share a component, so only objects of one kind are compared."""
    if (live := target.identity) is None:
        return
    named = found.facts
    elsewhere = live.namespace and named.get("namespace", live.namespace) != live.namespace
    comparable = live.uid and named.get("kind") == live.kind
    if elsewhere or (comparable and named.get("uid", live.uid) != live.uid):
        raise InapplicableError(f"{live} is not the object that was diagnosed")


def _done(state: State) -> dict[str, str]:
    """The Approval Request of each move that has taken effect."""
    effective = [op for op in state.operations if op.result and op.result.took_effect]
    return {moves.key_of(op.action): op.request_id for op in effective}


def _facts(state: State, option: Option, target: Target) -> dict[str, Fact]:
    revision = str(target.facts.get("revision", ""))
    first = state.first_revisions.setdefault(target.component, revision) if revision else revision
    age = target.facts.get("release_age_seconds")
    released_since = (
        isinstance(age, int | float)
        and state.first_read_at is not None
        and target.as_of - timedelta(seconds=age) > state.first_read_at
    )
    found, asked = state.diagnosis, state.proposal
    subject = found.component if found and not asked else option.component
    known = moves.facts_for(
        found, subject, target, released_since=released_since or revision != first
    )
    # A value for a parameter is no fact: the reverse needs what the Target really had.
    given = asked.values if asked else {}
    return {**known, **{name: v for name, v in given.items() if name not in option.overrides}}


def _summary(option: Option, action: Action, facts: moves.Facts, asked: Proposal | None) -> str:
    given = action.parameters
    if asked and option.overrides.keys() - {"change"}:
        if "to_version" in given:
            return f"Return {facts['service']} from {facts.get('version')} to {given['to_version']}"
        told = ", ".join(f"{name} {given[name]}" for name in option.overrides)
        verb = action.tool.partition(".")[2].replace("_", " ").capitalize()
        return f"{verb} {facts['service']}: {told}"
    if (version := facts.get("previous_version")) == facts.get("version"):
        facts = {**facts, "previous_version": f"the earlier settings of {version}"}
    return moves.fill(option.move.summary, facts)


def _way_back(state: State, option: Option, action: Action, facts: moves.Facts) -> str:
    way = "This step has no reverse."
    if option.step.reverse and not option.reverse:
        summary = moves.fill(option.step.reverse.summary, facts)
        way = f"If it does not help, under a new approval: {summary}."
    elif "change" in action.parameters:
        way = (
            "To take it back, make the Change again. Until the Investigation ends, you can also "
            "find the undo in `sentinel changes`, then: "
            f"sentinel propose {state.id} {option.runbook.name} change=ID"
        )
    if any(step.pauses for step in action.steps):
        way = f"Sync stays paused until `sentinel resume {state.id}` is approved. {way}"
    return way


def _planned(step: Action, target: Target | None, found: Diagnosis | None) -> PlannedStep:
    """What is known without asking a server. A dry run replaces it."""
    assert step.component is not None
    diff: list[Difference] = []
    change = target.entity.change if target and target.entity else None
    if target and step.tool == infra.ROLLBACK_DEPLOYMENT.name:
        blamed = found.diff if found and found.component == step.component else []
        diff = [
            Difference(path=one.path, before=one.after, after=one.before)
            for one in (change.differences if change else blamed)
        ]
    if target and not diff and (end := step.end_state):
        fact, value = ("version", step.parameters["to_version"]) if end[0] == "revision" else end
        diff = [Difference(path=fact, before=str(target.facts.get(fact)), after=str(value))]
    return PlannedStep(summary=step.summary or "", component=step.component, diff=diff)


def _dependants(state: State, target: Target) -> list[str]:
    near = target.entity.surroundings if target.entity else None
    home = state.namespace or (target.identity.namespace if target.identity else None)
    named = [relative(one.component, home) for one in near.dependants] if near else []
    reached = {target.component, *named}
    calls = state.triage.calls if state.triage else []
    named += [caller for caller, callee in calls if callee in reached]
    return [name for name in dict.fromkeys(named) if name != target.component][:_DEPENDANTS]
