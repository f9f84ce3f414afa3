"""The file format of an Incident Scenario: a healthy system, and the troubles that befall it."""

import re
from collections.abc import Iterator, Mapping
from copy import deepcopy
from datetime import datetime, timedelta
from functools import lru_cache, partial
from itertools import count, islice
from pathlib import Path
from typing import Annotated, Any, Self

import yaml
from pydantic import Field, model_validator

from sentinel_contracts.base import Strict, Time

from . import files
from .catalog import extendable_files
from .context import Context, Service
from .faults import Fault
from .files import BrokenRecordingError

_MAX_VALUES = 200_000
_MAX_SPANS_IN_A_TRACE = 200
_OFFSET = re.compile(r"([+-]\d{1,5})([smhd])")
_UNIT_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86_400}

_Period = Annotated[float, Field(ge=1, le=86_400)]
Call = tuple[str, str]
"""A service and one of its operations."""


class Line(Strict):
    every_seconds: _Period
    message: str


class Operation(Strict):
    every_seconds: _Period | None = None
    """How often a trace begins here."""
    seconds: float = Field(0, ge=0, le=3600)
    """Its own time, without that of its calls."""
    error_ratio: float = Field(0, ge=0, le=1)
    calls: list[Call] = []


class Behaviour(Strict):
    metrics: dict[str, float] = {}
    logs: dict[str, Line] = {}
    operations: dict[str, Operation] = {}


class StagedService(Service, Behaviour):
    replicas: int | None = Field(2, ge=0, le=10_000)
    calls: list[str] = []
    """Callees besides those that its operations name."""


class Cure(Strict):
    """Holds when everything that it states is so."""

    service: str | None = None
    versions: list[str] | None = None
    replicas_at_least: int | None = None
    flags: dict[str, bool] = {}
    region: str | None = None
    restarted: bool = False
    purged: bool = False
    schedulable: dict[str, bool] = {}

    @model_validator(mode="after")
    def _states_something(self) -> Self:
        about_service = self.model_fields_set - {"service", "schedulable"}
        if bool(about_service) != bool(self.service) or not (about_service or self.schedulable):
            raise ValueError("name a service and what must be so of it, or give schedulable")
        return self


class Trouble(Strict):
    began: Time
    ended: Time | None = None
    ramp_seconds: _Period = 60
    recovery_seconds: _Period = 30
    cured_by: list[Cure] = []
    services: dict[str, Behaviour] = {}
    nodes: dict[str, Behaviour] = {}
    kubernetes: dict[str, dict[str, Any]] = {}
    """Merge patches by `Kind/name`. `Pod/SERVICE` patches each of a service's pods."""


class StagedAlert(Strict):
    started_at: Time
    summary: str
    labels: dict[str, str] = {}
    trouble: str | None = None
    """It stops firing when this trouble is over. With none, it never stops."""


class Scenario(Context):
    title: str
    namespace: str = "default"
    alerts: dict[str, StagedAlert] = Field(min_length=1)
    services: dict[str, StagedService] = {}  # type: ignore[assignment]
    nodes: dict[str, Behaviour] = Field(min_length=1)
    troubles: dict[str, Trouble] = {}
    faults: dict[str, Fault] = {}

    def operations(self, troubles: list[Trouble]) -> dict[Call, Operation]:
        """As they behave during those troubles, each of which changes only what it states."""
        found: dict[Call, Operation] = {}
        layers: list[Mapping[str, Behaviour]] = [self.services, *(t.services for t in troubles)]
        for services in layers:
            for service, behaviour in services.items():
                for name, stated in behaviour.operations.items():
                    update = {field: getattr(stated, field) for field in stated.model_fields_set}
                    usual = found.get((service, name), stated)
                    found[service, name] = usual.model_copy(update=update)
        return found

    @model_validator(mode="after")
    def _names_resolve(self) -> Self:
        troubles = list(self.troubles.values())
        named = {callee for service in self.services.values() for callee in service.calls}
        named.update(name for trouble in troubles for name in trouble.services)
        named.update(c.service for trouble in troubles for c in trouble.cured_by if c.service)
        if unknown := named - self.services.keys():
            raise ValueError(f"{min(unknown)} is not among the services")
        if unknown := {name for t in troubles for name in t.nodes} - self.nodes.keys():
            raise ValueError(f"{min(unknown)} is not among the nodes")
        if unknown := {a.trouble for a in self.alerts.values() if a.trouble} - self.troubles.keys():
            raise ValueError(f"{min(unknown)} is not among the troubles")
        for during in ([], troubles, *([trouble] for trouble in troubles)):
            operations = self.operations(during)
            for call in operations:
                if next(islice(_walk(call, operations), _MAX_SPANS_IN_A_TRACE, None), None):
                    limit = f"more than {_MAX_SPANS_IN_A_TRACE} spans"
                    raise ValueError(f"{' '.join(call)} calls itself, or leads to {limit}")
        return self


def _walk(root: Call, operations: dict[Call, Operation]) -> Iterator[Call]:
    pending = [root]
    while pending:
        yield (call := pending.pop())
        if call not in operations:
            raise ValueError(f"{call[0]} has no operation {call[1]!r}")
        pending += operations[call].calls


def load_scenario(path: Path, start: datetime) -> Scenario:
    """An offset such as `-6m` becomes a time counted from `start`."""
    try:
        document = _anchored(read_document(path), path, start, count())
    except RecursionError:
        raise BrokenRecordingError(path, 1, "nested too deeply, or it holds itself") from None
    return files.validated(Scenario, document, path)


@lru_cache(maxsize=32)
def _parsed(text: str) -> Any:
    """Most scenarios extend the same file, and parsing it is a quarter of a load."""
    return yaml.safe_load(text)


def read_document(path: Path) -> dict[str, Any]:
    """The file, laid over whatever it extends."""
    try:
        document = deepcopy(_parsed(files.read_text(path)))
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise BrokenRecordingError(path, line, f"not valid YAML: {error.problem}") from None
    except (yaml.YAMLError, ValueError) as error:
        raise BrokenRecordingError(path, 1, f"not valid YAML: {error}") from None
    if not isinstance(document, dict):
        raise BrokenRecordingError(path, 1, "a scenario is a mapping of names to values")
    if (base := document.pop("extends", None)) is None:
        return document
    known = extendable_files()
    if str(base) not in known:
        cause = f"extends must be one of {', '.join(known)}"
        raise BrokenRecordingError(path, files.line_of(path, ["extends"]), cause)
    extended: dict[str, Any] = merged(read_document(known[base]), document)
    return extended


def merged(base: Any, patch: Any) -> Any:
    """A JSON merge patch: mappings merge, null deletes, and anything else replaces."""
    if not isinstance(patch, dict):
        return patch
    result = dict(base) if isinstance(base, dict) else {}
    for key, value in patch.items():
        if value is None:
            result.pop(key, None)
        else:
            result[key] = merged(result[key], value) if key in result else value
    return result


def _anchored(value: Any, path: Path, start: datetime, seen: Iterator[int]) -> Any:
    if next(seen) > _MAX_VALUES:
        raise BrokenRecordingError(path, 1, f"more than {_MAX_VALUES} values, aliases included")
    inner = partial(_anchored, path=path, start=start, seen=seen)
    if isinstance(value, dict):
        return {str(key): inner(item) for key, item in value.items()}
    if isinstance(value, list):
        return [inner(item) for item in value]
    if isinstance(value, str) and (offset := _OFFSET.fullmatch(value)):
        return start + timedelta(seconds=int(offset[1]) * _UNIT_SECONDS[offset[2]])
    return value
