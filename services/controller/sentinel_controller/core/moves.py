"""Turns the steps of the runbooks that apply into exact Actions."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from string import Template
from typing import Any

from pydantic import JsonValue, TypeAdapter, ValidationError

from sentinel_contracts.base import kind_of, name_of, placed
from sentinel_contracts.entity import Entity
from sentinel_contracts.evidence import Diagnosis
from sentinel_contracts.policy import Policy, matches
from sentinel_contracts.remediation import Action, Fact, Indicator, Recovery, Risk, Target
from sentinel_contracts.runbook import SUPPLIED, Advice, FromFact, Move, Runbook, Step, Verify
from sentinel_contracts.tools import infra
from sentinel_contracts.tools.contract import ToolContract, WriteInput
from sentinel_contracts.tools.registry import REGISTRY
from sentinel_runtime.errors import describe

from .inputs import RefusedError
from .state import Proposal, Rules

Facts = Mapping[str, Fact]

_REVERSE = ":reverse"
_NOT_ON_THE_OBJECT = (infra.SET_FEATURE_FLAG, infra.PURGE_CACHE, infra.FAILOVER_REGION)
_AS_BOOL = TypeAdapter(bool)


class _Text(Template):
    idpattern = r"[a-z_]+(?:\.[a-z_]+)*"


class InapplicableError(Exception):
    """The step cannot be proposed for the Target as it stands."""


class UnmetError(InapplicableError):
    """One of its conditions does not hold."""


@dataclass(frozen=True)
class Option:
    runbook: Runbook
    step: Step
    component: str
    reverse: Move | None = None
    """Set when the option is to undo the step."""
    asked: bool = False
    """A person chose it, so its `when` does not count."""
    overrides: Facts = field(default_factory=dict)
    change: str | None = None
    """The one that it would undo. To undo another is another move."""

    @property
    def move(self) -> Move:
        return self.reverse or self.step

    @property
    def name(self) -> str:
        return self.step.name + (_REVERSE if self.reverse else "")

    @property
    def key(self) -> str:
        return _key(self.change or self.component, self.runbook.name, self.name)

    @property
    def step_key(self) -> str:
        return self.key.removesuffix(_REVERSE)


def key_of(action: Action) -> str:
    return _key(action.parameters.get("change") or action.component, action.runbook, action.step)


def _key(*parts: object) -> str:
    return " ".join(str(part) for part in parts if part)


def applicable(rules: Rules, environment: str, found: Diagnosis) -> Iterator[Runbook]:
    """In the order to try them. There is no fallback: a runbook must match the Diagnosis."""
    named = found.facts.get("runbook")
    for runbook in sorted(rules.runbooks, key=lambda each: each.name != named):
        scope = runbook.applies_to
        meant = runbook.name == named or found.cause in scope.causes
        if (
            (meant or not found.facts.keys().isdisjoint(scope.facts))
            and matches(name_of(placed(found.component)[1]), scope.services)
            and matches(environment, scope.environments)
        ):
            yield runbook


def options(rules: Rules, environment: str, found: Diagnosis) -> Iterator[Option]:
    for runbook in applicable(rules, environment, found):
        undo_last = []
        for step in runbook.actions:
            node = found.facts.get("node")
            if step.target == "node" and not node:
                continue
            component = f"node/{node}" if step.target == "node" else found.component
            change = found.facts.get("change") if "change" in step.parameters else None
            yield Option(runbook, step, component, change=change)
            if step.reverse and step.on_failure == "reverse":
                yield Option(runbook, step, component, step.reverse)
            elif step.reverse:
                undo_last.append(Option(runbook, step, component, step.reverse))
        yield from reversed(undo_last)


def advice(rules: Rules, environment: str, found: Diagnosis) -> list[str]:
    """The steps for a person, of every runbook that applies."""
    facts = {**found.facts, **_names(found.component)}
    steps = (step for runbook in applicable(rules, environment, found) for step in runbook.steps)
    return list(dict.fromkeys(fill(s.advice, facts) for s in steps if isinstance(s, Advice)))


def facts_for(
    found: Diagnosis | None, subject: str, target: Target, *, released_since: bool
) -> dict[str, Fact]:
    """What a step's conditions and parameters read. The Target is newer than the Diagnosis."""
    stated: dict[str, Fact] = {
        name: {"true": True, "false": False}.get(value, value)
        for name, value in (found.facts if found else {}).items()
    }
    known = {**stated, **target.facts, **_names(subject)}
    # A release made during the Incident is not its cause, and the one before it may be.
    return _before_the_fault(known) | {"released_during_incident": released_since}


def _before_the_fault(facts: dict[str, Fact]) -> dict[str, Fact]:
    """The previous release is the one before that which is blamed, though others came since."""
    name = facts.get("return_to")
    if name in (None, str(facts.get("previous_revision")).partition("@")[0]):
        return facts
    sources = {
        "previous_revision": f"earlier.{name}",
        "previous_version": f"earlier_version.{name}",
    }
    rest = {fact: value for fact, value in facts.items() if fact not in sources}
    return rest | {fact: facts[source] for fact, source in sources.items() if source in facts}


def _names(component: str) -> dict[str, str]:
    node = {"node": name_of(component)} if kind_of(component) == "node" else {}
    return {"service": name_of(placed(component)[1]), **node}


def asked_for(rules: Rules, proposal: Proposal) -> list[Option]:
    return [
        Option(
            runbook,
            step,
            proposal.component,
            asked=True,
            overrides={name: v for name, v in proposal.values.items() if name in _takes(step)},
        )
        for runbook in rules.runbooks
        for step in runbook.actions
        if runbook.name == proposal.runbook and proposal.step in (None, step.name)
    ]


def check_proposal(rules: Rules, proposal: Proposal) -> None:
    steps = [option.step for option in asked_for(rules, proposal)]
    if not steps:
        known = (f"{r.name} ({', '.join(s.name for s in r.actions)})" for r in rules.runbooks)
        sought = " ".join(filter(None, (proposal.runbook, proposal.step and f"({proposal.step})")))
        raise RefusedError(
            "not_found", f"There is no runbook {sought}. With their steps: {'; '.join(known)}."
        )
    sources = (given for step in steps for given in step.parameters.values())
    names = {name for step in steps for name in _takes(step)}
    names |= {given.fact for given in sources if isinstance(given, FromFact)}
    if unknown := sorted(proposal.values.keys() - names):
        offered = ", ".join(sorted(names)) or "no values"
        raise RefusedError(
            "conflict", f"{proposal.runbook} has no {unknown[0]}; it takes {offered}."
        )


def _takes(step: Step) -> set[str]:
    """What a write expects of its target is read from the target, and never typed."""
    takes: set[str] = REGISTRY[step.tool].input.model_fields.keys() - SUPPLIED
    takes = {name for name in takes if not name.startswith("expected_")}
    return takes & {"change"} if "change" in step.parameters else takes - {"change"}


def parameters_of(
    contract: ToolContract[Any, Any], component: str, **given: Any
) -> dict[str, JsonValue]:
    try:
        typed: WriteInput = contract.input(operation_id="", component=component, **given)
    except ValidationError as error:
        raise InapplicableError(describe(error)) from None
    return typed.model_dump(mode="json", exclude={"operation_id", "attempt"})


def action_for(
    option: Option, environment: str, diagnosed: str, target: Target, facts: Facts, policy: Policy
) -> Action:
    """Raises `InapplicableError` unless every condition holds and every parameter is known."""
    move, step = option.move, option.step
    preconditions = [p.model_copy(update={"fact": fill(p.fact, facts)}) for p in move.preconditions]
    when = [] if option.reverse or option.asked else step.when
    failures = [condition.failure(facts) for condition in when]
    failures += [condition.failure(target.facts) for condition in preconditions]
    if reason := next(filter(None, failures), None):
        raise UnmetError(reason)

    contract = REGISTRY[move.tool]
    sources = {**move.parameters, **option.overrides}
    if "to_version" in option.overrides and "to_revision" not in option.overrides:
        version, prefix = option.overrides["to_version"], "revision_of."
        known = [name.removeprefix(prefix) for name in facts if name.startswith(prefix)]
        if str(version) not in known:
            earlier = ", ".join(known) or "none"
            raise InapplicableError(f"{version} is not among its earlier versions: {earlier}")
        sources["to_revision"] = FromFact(fact=f"{prefix}{version}")
    given: dict[str, Fact] = {name: _value(value, facts) for name, value in sources.items()}
    revision = None
    if "expected_revision" in contract.input.model_fields:
        revision = given["expected_revision"] = str(_value(FromFact(fact="revision"), target.facts))
    if target.identity and target.identity.uid and contract not in _NOT_ON_THE_OBJECT:
        given["uid"] = target.identity.uid
    own = target if target.component == diagnosed else None
    wanted = recovery(
        diagnosed, own.indicators if own else [], policy, step.verify, own.entity if own else None
    )
    if own and own.entity and contract is infra.ROLLBACK_DEPLOYMENT:
        wanted = wanted.model_copy(update={"faulty_form": own.entity.form})
    parameters = parameters_of(contract, option.component, **given)
    risky = option.reverse or (option.overrides and _shrinks(parameters))
    action = Action(
        tool=move.tool,
        parameters=parameters,
        environment=environment,
        component=option.component,
        identity=target.identity,
        target_revision=revision,
        preconditions=preconditions,
        # A reverse restores the state that was already failing, so there is nothing to verify.
        recovery=None if option.reverse else wanted,
        runbook=option.runbook.name,
        runbook_revision=option.runbook.exact_revision,
        step=option.name,
        risk=Risk.HIGH if risky else step.risk,
        approver_role=step.approver_role,
    )
    if action.in_place(target) and not ("replicas" in given and "autoscaler_most" in target.facts):
        raise InapplicableError("it is already so")
    return action


def _shrinks(parameters: Mapping[str, JsonValue]) -> bool:
    """The runbook's author rated the step's own count, and not one that a person gives."""
    now, wanted = parameters.get("expected_replicas"), parameters.get("replicas")
    return isinstance(now, int) and isinstance(wanted, int) and wanted < now


def recovery(
    component: str,
    objectives: list[Indicator],
    policy: Policy,
    verify: Verify | None = None,
    entity: Entity | None = None,
) -> Recovery:
    """A runbook can ask for more than the policy and the objectives do, and never for less."""
    more = verify.indicators if verify else []
    period = max(policy.recovery_seconds, (verify and verify.period_seconds) or 0)
    return Recovery(
        component=component,
        indicators=objectives + [indicator for indicator in more if indicator not in objectives],
        period_seconds=period,
        give_up_seconds=policy.recovery_give_up_seconds + period - policy.recovery_seconds,
        max_gap_seconds=policy.recovery_max_gap_seconds,
        change=entity.change.id if entity and entity.change else None,
        was_unready=bool(entity and entity.trouble),
        suspected=entity.suspected if entity else [],
    )


def fill(text: str, facts: Facts) -> str:
    return _Text(text).safe_substitute(facts)


def _value(parameter: FromFact | Fact, facts: Facts) -> Fact:
    if not isinstance(parameter, FromFact):
        return parameter
    value = facts.get(parameter.fact)
    if value is None:
        raise InapplicableError(f"{parameter.fact} is unknown")
    try:
        if parameter.negate:
            return not _AS_BOOL.validate_python(value)
        if parameter.times is not None or parameter.at_most is not None:
            number = math.ceil(float(value) * (parameter.times or 1))
            return number if parameter.at_most is None else min(number, parameter.at_most)
    except (ValueError, OverflowError):
        raise InapplicableError(f"{parameter.fact} is {value}, which does not fit") from None
    return value
