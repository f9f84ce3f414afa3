"""From a Recommendation to a verified recovery."""

from collections.abc import Mapping
from datetime import datetime, timedelta
from enum import StrEnum, auto
from typing import Literal, Self

from pydantic import Field, JsonValue, model_validator

from .base import Component, Environment, Model, Strict, Time, kind_of, optional, placed, qualified
from .changes import ObjectChange
from .entity import SYNC, Entity, Identity
from .evidence import Series
from .plan import DryRun, PlannedStep

Fact = bool | int | float | str

_END_STATES = {
    "infra.rollback_deployment": ("revision", "to_revision"),
    "infra.redeploy_version": ("revision", "to_revision"),
    "infra.scale_workload": ("replicas", "replicas"),
    "infra.set_feature_flag": ("flag.{flag}", "enabled"),
    "infra.failover_region": ("region", "to_region"),
    "infra.set_node_schedulable": ("schedulable", "schedulable"),
}


class CommandRole(StrEnum):
    COMMANDER = auto()
    OPERATIONS_LEAD = auto()
    COMMUNICATIONS_LEAD = auto()
    SERVICE_OWNER = auto()


class Risk(StrEnum):
    LOW = auto()
    HIGH = auto()


class Indicator(Strict):
    """One bound that a service level indicator must keep."""

    metric: str
    at_most: float | None = None
    at_least: float | None = None

    @model_validator(mode="after")
    def _has_a_bound(self) -> Self:
        if self.at_most is None and self.at_least is None:
            raise ValueError("give at_most or at_least")
        return self

    def holds(self, value: float) -> bool:
        return (self.at_most is None or value <= self.at_most) and (
            self.at_least is None or value >= self.at_least
        )


class Target(Model):
    """A component as it stands now, read before a proposal and again before execution."""

    component: Component
    as_of: Time
    facts: dict[str, Fact] = Field({}, description="By the names that runbooks use.")
    owner: str | None = None
    indicators: list[Indicator] = Field([], description="Its service level objectives.")
    warnings: list[str] = Field([], description="What could undo or block a change.")
    unread: list[str] = Field([], description="Tools that failed, so facts may be missing.")
    entity: Entity | None = Field(None, description="Null where no cluster stands behind it.")
    obstacle: str | None = Field(None, description="Why no action on it can be taken.")
    changed: "Target | None" = Field(None, description="The object of the Change in question.")

    @property
    def identity(self) -> Identity | None:
        return self.entity.identity if self.entity else None


class Precondition(Strict):
    """A test of one fact of the Target. A fact that could not be read fails it."""

    fact: str
    equals: Fact | None = None
    below: float | None = None
    above: float | None = None

    @model_validator(mode="after")
    def _tests_something(self) -> Self:
        if self.equals is None and self.below is None and self.above is None:
            raise ValueError("give equals, below or above")
        return self

    def failure(self, facts: Mapping[str, Fact]) -> str | None:
        value = facts.get(self.fact)
        if value is None:
            return f"{self.fact} is unknown"
        if self.equals is not None and value != self.equals:
            return f"{self.fact} is {value}, not {self.equals}"
        if self.below is not None and (isinstance(value, str) or value >= self.below):
            return f"{self.fact} is {value}, not below {self.below:g}"
        if self.above is not None and (isinstance(value, str) or value <= self.above):
            return f"{self.fact} is {value}, not above {self.above:g}"
        return None


class Recovery(Model):
    """What must be measured, and for how long, before an Investigation is resolved."""

    component: Component
    indicators: list[Indicator] = Field(description="With none, the workload must stay ready.")
    period_seconds: int
    give_up_seconds: int
    max_gap_seconds: int = Field(description="A longer silence restarts the period.")
    was_unready: bool = optional(False, "Its replicas showed the fault, so they can show its end.")
    suspected: list[Component] = optional([], "ConfigMaps that a pod must start well with.")
    change: str | None = optional(None, "The Change whose object the component stands for.")
    others: list[Component] = optional([], "What a plan restarts, which must come back too.")
    faulty_form: str | None = optional(None, "The form that the action replaced.")


class Action(Model):
    """One exact write, with everything that the executor checks before and after it."""

    tool: str
    parameters: dict[str, JsonValue]
    summary: str | None = optional(None)
    environment: Environment
    backend: str | None = optional(None, "The system that the write was proposed for.")
    namespace: str | None = optional(None, "Where a component that names no namespace is.")
    component: Component | None = Field(None, description="Null for a communication.")
    identity: Identity | None = optional(None, "The very object, where it is in a cluster.")
    target_revision: str | None = None
    preconditions: list[Precondition] = []
    recovery: Recovery | None = None
    runbook: str | None = None
    runbook_revision: str | None = None
    step: str | None = None
    risk: Risk = Risk.HIGH
    approver_role: CommandRole | None = Field(None, description="The approver must hold it.")
    before: list["Action"] = optional([], "The steps of its plan that come first.")
    after: list["Action"] = optional([], "The steps of its plan that follow it.")

    @property
    def steps(self) -> list["Action"]:
        return [*self.before, self, *self.after]

    @property
    def pauses(self) -> bool:
        return self._switches_sync and self.parameters["enabled"] is False

    @property
    def resumes(self) -> bool:
        return self._switches_sync and self.parameters["enabled"] is True

    @property
    def mitigates(self) -> bool:
        """A communication does not, and nor does the end of a pause, which may come much later."""
        return self.component is not None and not all(step.resumes for step in self.steps)

    @property
    def _switches_sync(self) -> bool:
        flag = str(self.parameters.get("flag", "")).partition(".")[0]
        return flag == SYNC and kind_of(self.component or "service") != "service"

    @property
    def place(self) -> str | None:
        """The component in full, which is the same from every namespace."""
        if self.component is None:
            return None
        namespace, local = placed(self.component, self.namespace)
        return qualified(local, self.identity.namespace if self.identity else namespace)

    @property
    def where(self) -> str:
        namespace = self.identity.namespace if self.identity else None
        return f"{self.environment}, namespace {namespace}" if namespace else self.environment

    @property
    def end_state(self) -> tuple[str, JsonValue] | None:
        """The fact of the Target that this sets, and its value, where one fact tells."""
        fact, parameter = _END_STATES.get(self.tool, ("", ""))
        if parameter not in self.parameters or "autoscaler" in self.parameters:
            return None
        return fact.format_map(self.parameters), self.parameters[parameter]

    def in_place(self, target: Target) -> bool:
        """Whether the Target is already as this would leave it."""
        if self.identity != target.identity:
            # A pause ends with the object that was paused.
            return self.resumes and target.obstacle is None
        end = self.end_state
        return end is not None and target.facts.get(end[0]) == end[1]


class Pause(Model):
    """A GitOps sync that SENTINEL paused, and has yet to resume."""

    step: Action
    since: Time
    reminded_at: Time


class Recommendation(Model):
    id: str
    purpose: Literal["mitigation", "long_term_correction", "communication"]
    summary: str
    action: Action | None = Field(None, description="Null for a Non-Executable Recommendation.")
    rollback_plan: str | None = None
    warnings: list[str] = []
    owner: str | None = None
    steps: list[PlannedStep] = []
    dependants: list[Component] = []
    proposed_by: str | None = None


class ApprovalSnapshot(Model):
    """The material facts that an approval is given for. Nothing routine belongs here."""

    action: Action
    diagnosis: tuple[str, str, str] | None = Field(description="Component, cause, confidence.")
    supporting: list[str]
    contradicting: list[str]
    command_epoch: int


class Decision(Model):
    approver: str
    approved: bool
    reason: str = ""
    at: Time
    standing_approval: str | None = None


class RequestState(StrEnum):
    PENDING = auto()
    APPROVED = auto()
    REJECTED = auto()
    EXPIRED = auto()
    STALE = auto()


class ApprovalRequest(Model):
    id: str
    investigation_id: str
    recommendation_id: str
    summary: str
    impact: str
    rollback_plan: str
    warnings: list[str] = []
    steps: list[PlannedStep] = Field([], description="In order, each with what it will change.")
    dependants: list[Component] = Field([], description="What depends on the target.")
    proposed_by: str | None = Field(None, description="The person who asked for it, if one did.")
    snapshot: ApprovalSnapshot
    digest: str
    requested_at: Time
    expires_at: Time
    approvals_needed: int = 1
    state: RequestState = RequestState.PENDING
    state_reason: str = ""
    decisions: list[Decision] = []
    premise: str | None = Field(None, description="Of the situation that a communication tells.")
    nudges: int = Field(0, description="1 once reminded, 2 once escalated.")

    @property
    def action(self) -> Action:
        return self.snapshot.action

    @property
    def operation_id(self) -> str:
        """A request authorises one operation, and this is the only id that it can have."""
        return f"{self.id}-op"


class StandingApproval(Model):
    """A Service Owner's approval in advance of one low-risk runbook revision on one service."""

    id: str
    granted_by: str
    component: Component
    environment: Environment
    runbook: str
    runbook_revision: str
    bounds: dict[str, float] = Field({}, description="The largest value of each number parameter.")
    max_uses_per_hour: int
    expires_at: Time
    revoked: bool = False
    uses: dict[str, Time] = Field({}, description="When it answered each recent Approval Request.")

    def recent_uses(self, now: datetime) -> dict[str, datetime]:
        return {request: at for request, at in self.uses.items() if now - at < timedelta(hours=1)}


class VerificationState(StrEnum):
    MEASURING = auto()
    RECOVERED = auto()
    NOT_RECOVERED = auto()


class Verification(Model):
    """The measurement of one Recovery. Its times are the environment's."""

    id: str
    investigation_id: str
    environment: Environment
    operation_id: str | None = None
    recovery: Recovery
    state: VerificationState = VerificationState.MEASURING
    detail: str = ""
    started_at: Time | None = None
    healthy_since: Time | None = None
    sound_since: Time | None = Field(None, description="Since then no look has found a fault.")
    checked_at: Time | None = None
    failing: bool = Field(False, description="The last look found trouble, and not just a gap.")
    elsewhere: bool = optional(False, "The trouble that remains is not in what was acted on.")
    mended: bool = optional(False, "Besides, what was acted on is seen to be well again.")
    put_back_by: str | None = Field(None, description="Who restored what the action replaced.")
    edits: list[ObjectChange] = Field([], description="Made by others during the Investigation.")
    restarts: int = Field(0, description="Times that the period began again.")
    latest: dict[str, float] = {}
    series: list[Series] = Field([], description="The indicators since it started, thinned.")
    citations: list[str] = []


class OperationState(StrEnum):
    ORDERED = auto()
    DISPATCHED = auto()
    OUTCOME_UNKNOWN = "OUTCOME_UNKNOWN"
    FINISHED = auto()


class RemediationResult(StrEnum):
    EXECUTED = auto()
    SKIPPED = auto()
    REFUSED = auto()
    FAILED = auto()

    @property
    def took_effect(self) -> bool:
        return self in (RemediationResult.EXECUTED, RemediationResult.SKIPPED)


class Operation(Model):
    """One approved Action on its way to exactly one Remediation Result."""

    id: str
    investigation_id: str
    request_id: str
    action: Action
    state: OperationState = OperationState.ORDERED
    done: list[RemediationResult] = optional([], "The result of each step of a plan so far.")
    attempt: int = 0
    lookups: int = Field(0, description="Reads of the target while the outcome was unknown.")
    result: RemediationResult | None = None
    detail: str = ""
    needs_person: bool = Field(False, description="Only a person can settle the outcome.")
    reference: str | None = Field(None, description="The downstream system's own id for it.")
    dispatched_at: Time | None = None
    unknown_at: Time | None = None
    finished_at: Time | None = None

    @property
    def place(self) -> int:
        """Of the step that is under way, or that was the last to be tried."""
        return max(len(self.done) - (self.state is OperationState.FINISHED), 0)

    @property
    def step(self) -> Action:
        return self.action.steps[self.place]

    @property
    def key(self) -> str:
        """The step's Idempotency Key."""
        return f"{self.id}.{self.place + 1}" if len(self.action.steps) > 1 else self.id

    @property
    def results(self) -> list[RemediationResult]:
        return self.done or ([self.result] if self.result else [])

    def finished(self, result: RemediationResult, detail: str, at: datetime) -> Self:
        """Ends the step. The next is only ordered, and so is checked as the first was."""
        steps, done = self.action.steps, [*self.done, result]
        outcome: dict[str, object] = {"needs_person": False}
        if len(steps) > 1:
            outcome["done"] = done
            if result.took_effect and len(done) < len(steps):
                outcome |= {"state": OperationState.ORDERED, "attempt": 0, "lookups": 0}
                return self.model_copy(update=outcome | {"detail": detail})
            if not result.took_effect:
                detail = f"{detail.rstrip('.')}. {_where_it_stopped(steps, len(self.done))}"
            elif RemediationResult.EXECUTED in done:
                result, detail = RemediationResult.EXECUTED, f"All {len(steps)} steps are done."
        outcome |= {"result": result, "detail": detail, "finished_at": at}
        return self.model_copy(update={"state": OperationState.FINISHED, **outcome})

    @property
    def verification(self) -> Verification | None:
        """What must be measured, now that the target is as the Action asked."""
        if not (self.result and self.result.took_effect) or self.action.recovery is None:
            return None
        return Verification(
            id=f"{self.id}-v",
            investigation_id=self.investigation_id,
            environment=self.action.environment,
            operation_id=self.id,
            recovery=self.action.recovery,
        )


def _where_it_stopped(steps: list[Action], place: int) -> str:
    done, left = (
        "; ".join(s.summary or s.tool for s in part) for part in (steps[:place], steps[place:])
    )
    return (
        f"Stopped at step {place + 1} of {len(steps)}. Done: {done or 'nothing'}. Not done: {left}."
    )


class Order(Model):
    """Wakes an executor. It carries an id and no authority: that comes from the store."""

    kind: Literal["operation", "verification", "message", "dry_run"]
    id: str


class Progress(Model):
    """Wakes the controller, which reads the executor's news from the store."""

    investigation_id: str
    dry_run: DryRun | None = Field(None, description="This alone is not in the store.")
