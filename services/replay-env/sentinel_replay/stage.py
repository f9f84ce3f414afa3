"""Plays a scenario: as the clock moves, it writes the telemetry that the system would give."""

import hashlib
import math
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from typing import Any

from sentinel_contracts.tools.observe import LogLine, Span
from sentinel_runtime.workloads import parse_object

from .material import Material
from .scenario import Behaviour, Call, Cure, Line, Operation, Scenario, Trouble
from .staged_cluster import staged_objects
from .state import Running, State
from .telemetry import Logs, Metrics, Spans

_STEP_SECONDS = 15
_HISTORY_SECONDS = 3600
_LONGEST_BACKFILL_SECONDS = 3 * 3600
_METRIC_NOISE = 0.04
_SPAN_NOISE = 0.15
_EXACT = ("probe_success", "unit_active")


@dataclass
class _Course:
    """How one trouble has gone so far. Times are Unix seconds."""

    trouble: Trouble
    began: float
    cured: float = math.inf
    fixed_by_hand: bool = False

    @property
    def ended(self) -> float:
        return min(self.cured, self.trouble.ended.timestamp() if self.trouble.ended else math.inf)

    def level(self, time: float) -> float:
        """From 0, healthy, to 1, at its worst."""
        rise = (min(time, self.ended) - self.began) / self.trouble.ramp_seconds
        fall = (time - self.ended) / self.trouble.recovery_seconds
        return min(1, max(0, rise)) * (1 - min(1, max(0, fall)))


class Stage:
    """Chance is a function of the time since `start` and never of a name, so a scenario that is
    renamed, shifted or restored after a crash gives the same numbers."""

    def __init__(self, scenario: Scenario, start: datetime) -> None:
        self._scenario = scenario
        self._start = start.timestamp()
        self._next_tick = self._written = self._start - _HISTORY_SECONDS
        self._courses = {
            name: _Course(trouble, trouble.began.timestamp())
            for name, trouble in scenario.troubles.items()
        }
        self._pins: dict[tuple[str, str], tuple[float | None, float]] = {}
        self._metrics, self._logs, self._spans = Metrics(), Logs(), Spans()
        self._shown: list[Trouble] = []
        self._periods = _periods(scenario)
        self._variants = {(False,) * len(self._courses): scenario.operations([])}
        material = Material(
            now=start,
            namespace=scenario.namespace,
            alert=_webhook(scenario),
            metrics=self._metrics,
            logs=self._logs,
            spans=self._spans,
            calls=_calls(scenario),
            context=scenario,
        )
        self.state = State(material, self._objects)
        self.advance()

    def advance(self) -> None:
        """Catches up with the clock. The state was the same throughout the time caught up on."""
        now = self.state.now.timestamp()
        self._written = max(self._written, now - _LONGEST_BACKFILL_SECONDS)
        if now >= self._next_tick:
            self._write_metrics(now)
            self._write_logs(now)
            self._write_spans(now)
            ticks = ((math.floor((now - self._start) / p) + 1) * p for p in self._periods)
            self._next_tick = self._start + min(ticks)
            self._written = max(self._written, now)
        self._show_troubles()

    def reconsider(self) -> None:
        """After a change. A cure that is undone lets its trouble come back."""
        now = self.state.now.timestamp()
        for course in self._courses.values():
            if course.fixed_by_hand or any(map(self._holds, course.trouble.cured_by)):
                course.cured = min(course.cured, now)
            elif course.cured < math.inf:
                left = course.level(now) * course.trouble.ramp_seconds
                course.began, course.cured = max(course.began, now - left), math.inf
        self._show_troubles()

    def check_patches(self) -> None:
        """Raises `ValidationError` now, and not when a trouble begins."""
        for trouble in self._scenario.troubles.values():
            if trouble.kubernetes:
                for item in staged_objects(self._scenario, self.state, [trouble]):
                    parse_object(item)

    def fix(self, name: str | None) -> None:
        if name is not None and name not in self._courses:
            raise LookupError(f"the troubles here are {', '.join(self._courses) or 'none'}")
        for course in [self._courses[name]] if name else self._courses.values():
            course.fixed_by_hand = True

    def pin(self, component: str, metric: str, value: float | None, seconds: float) -> None:
        if metric not in self._metrics.of(component):
            raise LookupError(f"{component} has no metric {metric}")
        self._pins[component, metric] = value, self.state.now.timestamp() + seconds

    def _holds(self, cure: Cure) -> bool:
        running = self.state.services.get(f"service/{cure.service}", Running())
        version = running.history[0].version if running.history else None
        flags = {name: flag.enabled for name, flag in (running.flags or {}).items()}
        nodes = {f"node/{name}": wanted for name, wanted in cure.schedulable.items()}
        return (
            (cure.versions is None or version in cure.versions)
            and (running.replicas or 0) >= (cure.replicas_at_least or 0)
            and cure.flags.items() <= flags.items()
            and cure.region in (None, running.region)
            and (not cure.restarted or running.restarted_at is not None)
            and (not cure.purged or bool(running.purged))
            and nodes.items() <= self.state.schedulable.items()
        )

    def _show_troubles(self) -> None:
        now = self.state.now.timestamp()
        self.state.ended_alerts = {
            name
            for name, alert in self._scenario.alerts.items()
            if alert.trouble and self._courses[alert.trouble].ended <= now
        }
        active = [c.trouble for c in self._courses.values() if c.began <= now < c.ended]
        if active != self._shown:
            self._shown = active
            self.state.cluster_changed()

    def _objects(self, state: State) -> list[dict[str, Any]]:
        return staged_objects(self._scenario, state, self._shown)

    def _ticks(self, period: float, now: float) -> Iterator[tuple[int, float]]:
        first, last = (math.floor((t - self._start) / period) for t in (self._written, now))
        return ((tick, self._start + tick * period) for tick in range(first + 1, last + 1))

    def _write_metrics(self, now: float) -> None:
        ticks = list(self._ticks(_STEP_SECONDS, now))
        if not ticks:
            return
        usual = _levels(self._scenario)
        troubled = [
            ([course.level(time) for _, time in ticks], _levels(course.trouble))
            for course in self._courses.values()
        ]
        for _, levels in troubled:
            usual = usual | {key: 0.0 for key in levels if key not in usual}
        for stream, (key, healthy) in enumerate(usual.items()):
            pulled = [0.0] * len(ticks)
            for course, levels in troubled:
                if key in levels:
                    pull = levels[key] - healthy
                    pulled = [sofar + at * pull for sofar, at in zip(pulled, course, strict=True)]
            pinned, until = self._pins.get(key, (None, -math.inf))
            points = []
            for (tick, time), away in zip(ticks, pulled, strict=True):
                value = healthy + away
                if time > until:
                    points.append((time, _measured(key[1], value, _chance("m", stream, tick))))
                elif pinned is not None:
                    points.append((time, pinned))
            self._metrics.extend(*key, points)

    def _write_logs(self, now: float) -> None:
        streams: list[tuple[_Course | None, str, Line]] = [
            (course, component, line)
            for course in (None, *self._courses.values())
            for component, behaviour in _behaviours(course.trouble if course else self._scenario)
            for line in behaviour.logs.values()
        ]
        self._logs.extend(
            [
                LogLine(
                    component=component,
                    time=datetime.fromtimestamp(time, UTC),
                    message=line.message.replace("{id}", _id("l", stream, tick)[:8]).replace(
                        "{n}", str(10 + int(90 * _chance("n", stream, tick)))
                    ),
                )
                for stream, (course, component, line) in enumerate(streams)
                for tick, time in self._ticks(line.every_seconds, now)
                if course is None or course.level(time) > _chance("l", stream, tick)
            ]
        )

    def _write_spans(self, now: float) -> None:
        courses, spans = list(self._courses.values()), list[Span]()
        variants = self._variants
        for stream, (root, operation) in enumerate(next(iter(variants.values())).items()):
            if operation.every_seconds is None:
                continue
            for tick, time in self._ticks(operation.every_seconds, now):
                struck = tuple(c.level(time) > _chance("t", stream, tick) for c in courses)
                if struck not in variants:
                    troubles = [c.trouble for c, hit in zip(courses, struck, strict=True) if hit]
                    variants[struck] = self._scenario.operations(troubles)
                began = datetime.fromtimestamp(time, UTC)
                spans += _trace(variants[struck], root, _id("t", stream, tick), None, "", began)
        self._spans.extend(spans)


def _trace(
    operations: dict[Call, Operation],
    call: Call,
    trace_id: str,
    parent_id: str | None,
    place: str,
    start: datetime,
) -> list[Span]:
    """The span of `call`, then those below it. Calls are made in turn, and a failure rises."""
    operation, span_id = operations[call], _id(trace_id, place)[:16]
    own = operation.seconds * (1 + _SPAN_NOISE * (2 * _chance("s", span_id) - 1))
    elapsed, failed = own / 2, _chance("e", span_id) < operation.error_ratio
    below: list[Span] = []
    for index, callee in enumerate(operation.calls):
        began = start + timedelta(seconds=elapsed)
        spans = _trace(operations, callee, trace_id, span_id, f"{place}.{index}", began)
        elapsed, failed = elapsed + spans[0].duration_seconds, failed or bool(spans[0].error)
        below += spans
    span = Span(
        trace_id=trace_id,
        span_id=span_id,
        parent_id=parent_id,
        component=f"service/{call[0]}",
        operation=call[1],
        start=start,
        duration_seconds=round(elapsed + own / 2, 6),
        error=failed,
    )
    return [span, *below]


def _behaviours(holder: Scenario | Trouble) -> Iterator[tuple[str, Behaviour]]:
    yield from ((f"service/{name}", service) for name, service in holder.services.items())
    yield from ((f"node/{name}", node) for name, node in holder.nodes.items())


def _periods(scenario: Scenario) -> set[float]:
    """How often each thing is written."""
    holders: list[Scenario | Trouble] = [scenario, *scenario.troubles.values()]
    behaviours = [behaviour for holder in holders for _, behaviour in _behaviours(holder)]
    logged = {line.every_seconds for each in behaviours for line in each.logs.values()}
    traced = (one.every_seconds for each in behaviours for one in each.operations.values())
    return {_STEP_SECONDS, *logged, *filter(None, traced)}


def _levels(holder: Scenario | Trouble) -> dict[tuple[str, str], float]:
    return {
        (component, metric): value
        for component, behaviour in _behaviours(holder)
        for metric, value in behaviour.metrics.items()
    }


def _measured(metric: str, value: float, chance: float) -> float:
    if metric.startswith(_EXACT):
        return float(round(value))
    value *= 1 + _METRIC_NOISE * (2 * chance - 1)
    return float(f"{min(value, 1) if metric.endswith('_ratio') else value:.4g}")


def _id(*parts: object) -> str:
    return hashlib.blake2b(repr(parts).encode(), digest_size=16).hexdigest()


@lru_cache(maxsize=2**16)
def _chance(*parts: object) -> float:
    """Every world asks for the same ones."""
    return int(_id(*parts)[-8:], 16) / 2**32


def _calls(scenario: Scenario) -> list[tuple[str, str]]:
    pairs = {(name, callee) for name, each in scenario.services.items() for callee in each.calls}
    for (caller, _), operation in scenario.operations([]).items():
        pairs.update((caller, callee) for callee, _ in operation.calls)
    return sorted((f"service/{a}", f"service/{b}") for a, b in pairs if a != b)


def _webhook(scenario: Scenario) -> dict[str, Any]:
    alerts = []
    for name, alert in scenario.alerts.items():
        labels = {"alertname": name, "namespace": scenario.namespace, **alert.labels}
        alerts.append(
            {
                "status": "firing",
                "labels": labels,
                "annotations": {"summary": alert.summary},
                "startsAt": alert.started_at.isoformat().replace("+00:00", "Z"),
                "endsAt": "0001-01-01T00:00:00Z",
                "generatorURL": "",
                "fingerprint": _id(sorted(labels.items()))[:16],
            }
        )
    group = {"namespace": scenario.namespace}
    return {
        "version": "4",
        "groupKey": f'{{}}:{{namespace="{scenario.namespace}"}}',
        "truncatedAlerts": 0,
        "status": "firing",
        "receiver": "sentinel",
        "groupLabels": group,
        "commonLabels": group,
        "commonAnnotations": {},
        "externalURL": "",
        "alerts": alerts,
    }
