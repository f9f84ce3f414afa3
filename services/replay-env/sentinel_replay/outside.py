"""What other people do to a world while SENTINEL works on it. None of it is in the ledger."""

from typing import Annotated, Literal, TypeVar

from pydantic import Field, TypeAdapter

from sentinel_contracts.base import Component, Strict
from sentinel_contracts.tools import observe, repo

from .stage import Stage
from .state import Running, State

T = TypeVar("T")


class Deploy(Strict):
    kind: Literal["deploy"]
    component: Component
    version: str

    def apply(self, state: State, stage: Stage | None) -> None:
        running = _running(state, self.component)
        history = running.history or []
        new = repo.Deployment(component=self.component, revision=self.version, version=self.version)
        release = next((known for known in history if known.version == self.version), new)
        running.history = [release.model_copy(update={"deployed_at": state.now}), *history]


class Scale(Strict):
    kind: Literal["scale"]
    component: Component
    replicas: int = Field(ge=0, le=10_000)

    def apply(self, state: State, stage: Stage | None) -> None:
        _running(state, self.component).replicas = self.replicas


class FlipFlag(Strict):
    kind: Literal["flag"]
    component: Component
    flag: str
    enabled: bool

    def apply(self, state: State, stage: Stage | None) -> None:
        running = _running(state, self.component)
        flag = repo.FeatureFlag(
            component=self.component, name=self.flag, enabled=self.enabled, changed_at=state.now
        )
        running.flags = (running.flags or {}) | {self.flag: flag}


class Fix(Strict):
    kind: Literal["fix"]
    trouble: str | None = Field(None, description="Null fixes them all.")

    def apply(self, state: State, stage: Stage | None) -> None:
        _needs(stage, "only a scenario has troubles to fix").fix(self.trouble)


class PinMetric(Strict):
    kind: Literal["metric"]
    component: Component
    metric: str
    value: float | None = Field(description="Null leaves a hole.")
    seconds: float = Field(ge=0)

    def apply(self, state: State, stage: Stage | None) -> None:
        playing = _needs(stage, "only a scenario goes on producing metrics")
        playing.pin(self.component, self.metric, self.value, self.seconds)


class AppendLogs(Strict):
    kind: Literal["logs"]
    lines: list[observe.LogLine] = Field(max_length=10_000)

    def apply(self, state: State, stage: Stage | None) -> None:
        _needs(state.material.logs, "this world has no logs").extend(
            [line.model_copy(update={"time": line.time or state.now}) for line in self.lines]
        )


class Say(Strict):
    kind: Literal["chat"]
    author: str
    text: str
    channel: str | None = None

    def apply(self, state: State, stage: Stage | None) -> None:
        state.say(self.author, self.text, self.channel)


Change = Deploy | Scale | FlipFlag | Fix | PinMetric | AppendLogs | Say
CHANGE: TypeAdapter[Change] = TypeAdapter(Annotated[Change, Field(discriminator="kind")])


def _running(state: State, component: str) -> Running:
    return _needs(state.services.get(component), f"this world has no {component}")


def _needs(thing: T | None, otherwise: str) -> T:
    if thing is None:
        raise LookupError(otherwise)
    return thing
