"""Code that throws, or that returns before it has done its work."""

import re
from collections.abc import Sequence
from datetime import timedelta

from sentinel_contracts.base import name_of
from sentinel_contracts.causes import Cause
from sentinel_contracts.evidence import Basis

from ..registry import detector, survey
from ..scene import Scene, ServiceScene
from ..signals.behaviour import Departure, departures
from ..signals.changes import follows_a_change
from ..signals.degradation import degradation
from ..signals.graph import Graph, graph
from ..signals.reach import follow, on_service, tempered
from ..signals.traces import Traces, traces

_SUSPECTS = 5
_HALF_WEIGHT = 10
_IN_FLIGHT = timedelta(seconds=30)
_LEAST_WEIGHT = 5.0
_THROWN = re.compile(
    r"\w(?:Exception|Error)\b|\bexception\b|Traceback \(|\bpanic:|^\s*at [\w.$<>]+ ?\(",
    re.MULTILINE,
)
_WAITED = re.compile(
    r"timed? ?out|deadline ?exceeded|connect(?:ion)? ?(?:refused|reset|error|exception|fail)"
    r"|unavailable|unreachable|no such host|unknown ?host|no instances|no healthy upstream"
    r"|bad gateway|broken pipe|link failure",
    re.IGNORECASE,
)


@survey
async def find_departures(scene: Scene) -> None:
    found, calls = await scene.view(departures), await scene.view(graph)
    unwell = {*found, *(await scene.view(degradation)).services}
    skipped = {d.skipped for each in found.values() for d in each if d.skipped}
    starved = skipped | calls.below(*skipped)
    weights = {}
    for component, each in found.items():
        own = _own(component, each, calls, unwell)
        weights[component] = _weight(own)
        # A service that has lost some of its callers sees other requests, and takes other paths.
        if component in starved and all(d.kind == "silence" for d in own):
            weights[component] /= 3
    heaviest = sorted(weights, key=lambda c: (-weights[c], c))[: 4 * _SUSPECTS]
    strengths = {}
    for component in heaviest:
        # A caller gives up, or throws, when its callee answers wrongly.
        below = max((weights.get(c, 0) for c in calls.below(component) - {component}), default=0)
        passed_on = below >= max(_LEAST_WEIGHT, weights[component] / 3)
        if weights[component] >= _LEAST_WEIGHT:
            strengths[component] = _strength(weights[component]) * (0.5 if passed_on else 1)
    for component in sorted(strengths, key=lambda c: -strengths[c])[:_SUSPECTS]:
        reason = found[component][0].claim.rstrip(".")
        scene.suspect(
            component, strengths[component], reason, Cause.CODE_EXCEPTION, Cause.CODE_EARLY_RETURN
        )
        if strengths[component] >= 0.9 * max(strengths.values()):
            scene.affected.add(component)
    for component, each in found.items():
        for callee in _blamed(component, each, calls):
            scene.suspect(callee, 0.3, f"new errors of {name_of(component)} name it")


@detector
async def faulty_code(scene: ServiceScene) -> None:
    if not on_service(scene):
        return
    component, name = scene.component, name_of(scene.component)
    found = (await scene.view(departures)).get(component, [])
    calls = await scene.view(graph)
    for callee in _blamed(component, found, calls):
        follow(scene, callee, 0.3, f"new errors of {name} name it")
    own = _own(component, found, calls, {s.component for s in scene.triage.suspects if s.causes})
    if _weight(own) < _LEAST_WEIGHT or await scene.view(follows_a_change):
        return
    errors = [d for d in own if d.kind == "error"]
    skipped = [d for d in own if d.kind != "error"]
    thrown = [d for d in errors if d.sample is None or _THROWN.search(d.sample)]
    if thrown:
        cause, what = Cause.CODE_EXCEPTION, "throws an exception that it did not throw before"
    elif not errors and _work_goes_on(own, await scene.view(traces)):
        # An early return would skip the calls that follow, or log the other branch.
        cause, what = Cause.CODE_EXCEPTION, "seems to throw and swallow an exception"
    elif skipped:
        cause, what = Cause.CODE_EARLY_RETURN, "returns before it has done its usual work"
    else:
        cause, what = Cause.SERVICE_DEGRADED, "logs errors far more often than it did"
    shown = [*(thrown or errors)[:2], *skipped[:2]]
    scene.propose(
        component,
        cause,
        f"{name} {what}. {shown[0].claim}",
        basis=Basis.SIGNAL,
        strength=tempered(scene, Cause.CODE_EXCEPTION, _strength(_weight(own))),
        supporting=[departure.cite(scene) for departure in shown],
        onset=min((d.start for d in shown if d.start), default=None),
        explains=sorted(calls.above(component) - {component}),
        correction=f"Read the code of {name} at the cited step, and correct the condition or the "
        "data that makes it stop there.",
    )


def _own(
    component: str, found: Sequence[Departure], calls: Graph, unwell: set[str]
) -> list[Departure]:
    """Leaves out errors about reaching something else, and the steps that those cut short."""
    errors = [d for d in found if d.kind == "error" and d.sample]
    foreign = [
        d
        for d in errors
        if _WAITED.search(d.sample or "") or unwell.intersection(_blamed(component, [d], calls))
    ]

    def cut_short(step: Departure) -> bool:
        """An error accounts only for a step that stopped no earlier than the error began."""
        return any(
            step.weight <= 2 * error.weight
            and not (step.start and error.start and step.start < error.start - _IN_FLIGHT)
            for error in foreign
        )

    return [d for d in found if d not in foreign and (d in errors or not cut_short(d))]


def _work_goes_on(own: Sequence[Departure], spans: Traces) -> bool:
    return all(d.kind == "silence" and d.component in spans.entries for d in own)


def _blamed(component: str, found: Sequence[Departure], calls: Graph) -> list[str]:
    """The callees that its surging errors name."""
    text = " ".join(d.sample for d in found if d.kind == "error" and d.sample)
    return [
        callee
        for callee in calls.callees[component]
        if text and re.search(rf"(?<![\w.-]){re.escape(name_of(callee))}(?![\w-])", text)
    ]


def _weight(own: Sequence[Departure]) -> float:
    """Departures of one kind repeat each other. A second kind is a second witness."""
    kinds = sorted(
        (max((d.weight for d in own if d.kind == k), default=0.0) for k in {d.kind for d in own}),
        reverse=True,
    )
    return sum(kinds[:1]) + sum(kinds[1:]) / 2


def _strength(weight: float) -> float:
    return 0.2 + 0.55 * weight / (weight + _HALF_WEIGHT)
