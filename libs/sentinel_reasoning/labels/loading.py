"""Loads rules: the team's own first, then those that ship with SENTINEL."""

import difflib
from collections.abc import Collection, Iterable
from functools import partial
from pathlib import Path
from typing import Self

from pydantic import Field, ValidationInfo, field_validator, model_validator

from sentinel_contracts import rule
from sentinel_contracts.base import is_kind
from sentinel_contracts.causes import Cause
from sentinel_runtime import yaml_file

from ..patterns import compiled

SHIPPED = Path(__file__).with_name("shipped.yaml")


class _Match(rule.Match):
    @field_validator("alert", "kind", "name")
    @classmethod
    def _is_filled_in(cls, value: str | None) -> str:
        if not value:
            raise ValueError("give it a value, or remove the key to match anything")
        return value

    @field_validator("kind")
    @classmethod
    def _is_a_kind(cls, kind: str) -> str:
        if not is_kind(kind):
            raise ValueError("a kind has only ASCII letters, digits and hyphens, as in Deployment")
        return kind

    @field_validator("complaint")
    @classmethod
    def _compiles(cls, patterns: list[str]) -> list[str]:
        for pattern in patterns:
            compiled(pattern)
        return patterns

    @field_validator("causes")
    @classmethod
    def _are_shipped(cls, causes: list[str]) -> list[str]:
        for cause in causes:
            _require("cause", cause, [each.value for each in Cause])
        return causes


class _Rule(rule.Rule):
    match: _Match

    @field_validator("name")
    @classmethod
    def _is_new(cls, name: str, info: ValidationInfo) -> str:
        assert info.context is not None
        taken = info.context["taken"]
        if name in taken:
            raise ValueError(f"another rule in {taken[name]} is already named {name}")
        taken[name] = info.context["path"]
        return name

    @field_validator("runbook")
    @classmethod
    def _exists(cls, name: str | None, info: ValidationInfo) -> str | None:
        assert info.context is not None
        if name and (known := info.context["runbooks"]) is not None:
            _require("runbook", name, known)
        return name

    @model_validator(mode="after")
    def _gives_something(self) -> Self:
        if not (self.label or self.advice or self.runbook or self.prefer):
            raise ValueError("give at least one of label, advice, runbook or prefer")
        return self


class _File(rule.RuleFile):
    rules: list[_Rule] = Field(max_length=1000)  # type: ignore[assignment]


def load_rules(
    files: Iterable[Path], *, shipped: bool = True, runbooks: Collection[str] | None = None
) -> list[rule.Rule]:
    """A team's rule replaces a shipped one of the same name.

    If `runbooks` is given, a rule may name only one of them.
    """
    taken: dict[str, Path] = {}
    distinct = {path.resolve(): path for path in files}.values()
    own = [each for path in distinct for each in _load(path, taken, runbooks)]
    theirs = _load(SHIPPED, {}, runbooks) if shipped else []
    return [*own, *(each for each in theirs if each.name not in taken)]


def _load(path: Path, taken: dict[str, Path], runbooks: Collection[str] | None) -> list[_Rule]:
    context = {"path": path, "taken": taken, "runbooks": runbooks}
    return yaml_file.load(path, _File, partial(_File.model_validate, context=context)).rules


def _require(what: str, name: str, known: Collection[str]) -> None:
    if name not in known:
        close = difflib.get_close_matches(name.lower(), known, n=1)
        hint = f". Did you mean {close[0]}?" if close else ""
        raise ValueError(f"there is no {what} {name}{hint}")
