"""Signs from a service's latency, errors and CPU, and from the work that it no longer does."""

from collections.abc import Sequence

from sentinel_contracts.base import kind_of, name_of
from sentinel_contracts.evidence import Basis, EvidenceKind
from sentinel_contracts.signs import Reader, Trait

from ...measuring import Shift, passed
from ...scene import Scene
from ...wording import called, duration, label, listed, quantity
from .behaviour import Departure, departures, surprise_weight
from .cpu import saturations
from .degradation import Degradation, Degraded, degradation
from .indicators import QUEUES, culprits, describe, indicators, lasts, takes_more_load
from .metrics import LATENCIES
from .networks import shared_network
from .traces import Traces, held, traces

_OFF_THE_PATH = 0.3
_LEAST_SURPRISE = 5.0


async def read(scene: Scene) -> None:
    view, spans = await scene.view(degradation), await scene.view(traces)
    shared = await scene.view(shared_network)
    for degraded in view.services.values():
        _degraded(
            scene, view, degraded, 0.5 if shared and degraded.component in shared.slowed else 1
        )
    for component in sorted(view.metrics.shifts.keys() - view.services.keys()):
        _steady(scene, view, component)
    _slow_operations(scene, spans)
    await _saturated(scene, view)
    await _worsened(scene)
    await _skipped_work(scene, view, spans)


def _degraded(scene: Scene, view: Degradation, degraded: Degraded, share: float) -> None:
    component, first = degraded.component, degraded.shifts[0]
    rate = view.metrics.of(component).get("request_rate")
    loaded = rate if rate and takes_more_load(rate) and not passed(rate) else None
    traits = {
        Trait.SLOW: first is degraded.latency,
        Trait.FAILING: first is degraded.errors,
        Trait.LOAD: loaded,
        Trait.PASSED: all(map(passed, degraded.shifts)),
    }
    elsewhere = view.concerned is not None and component not in view.concerned
    weight = _OFF_THE_PATH * degraded.clarity if elsewhere else 0.08 + 0.45 * degraded.score
    scene.sign(
        component,
        Reader.SHIFT,
        f"On {called(component)}, {degraded.describe()}",
        view.cite(scene, component),
        basis=Basis.SYMPTOM if degraded.victim_of else Basis.SIGNAL,
        weight=0.3 * degraded.clarity if degraded.victim_of else share * weight,
        start=degraded.onset,
        slack_seconds=30 + first.step,
        points_to=degraded.victim_of,
        traits=[trait for trait, holds in traits.items() if holds],
        facts={"added_seconds": f"{degraded.latency.rise:.3g}"} if degraded.latency else {},
    )


def _steady(scene: Scene, view: Degradation, component: str) -> None:
    shifts = view.metrics.of(component)
    latency = next((shifts[metric] for metric in LATENCIES if metric in shifts), None)
    if steady := [shift for shift in (latency, shifts.get("error_ratio")) if shift]:
        claim = f"{name_of(component)} shows no clear change: {_levels(steady)}."
        shown = steady[0].series if component in scene.alerted else None
        seen = scene.observe(
            component, EvidenceKind.METRIC, claim, view.metrics.source, series=shown
        )
        scene.sign(component, Reader.SHIFT, claim, [seen], traits=[Trait.STEADY])


def _slow_operations(scene: Scene, spans: Traces) -> None:
    for component, slow in spans.slow_operations().items():
        took = held(slow.self_time)
        scene.sign(
            component,
            Reader.SHIFT,
            f"Traces put {duration(took)} inside {called(component)}, in '{slow.operation}'",
            [spans.cite_slow(scene, slow)],
            weight=0.2 + 0.22 * slow.count / (slow.count + 5),
            traits=[Trait.SLOW],
            facts={"added_seconds": f"{took:.3g}"},
        )


async def _saturated(scene: Scene, view: Degradation) -> None:
    found = await scene.view(saturations)
    # One service at its limit can fill its node. A full node starves its services instead.
    hog = any(kind_of(c) == "service" and each.strength > 0.9 for c, each in found.items())
    for component, saturation in found.items():
        name, shifts = called(component), list(saturation.shifts)
        if saturation.from_load:
            shifts.append(view.metrics.of(component)["request_rate"])
        traits = [Trait.SATURATED, *([Trait.LOAD] if saturation.from_load else [])]
        scene.sign(
            component,
            Reader.SHIFT,
            f"{name} is out of CPU{' as its traffic grew' if saturation.from_load else ''}: "
            f"{listed(shift.describe() for shift in shifts)}",
            [view.metrics.cite(scene, shift) for shift in shifts],
            weight=saturation.strength * (0.6 if hog and kind_of(component) == "node" else 1),
            start=shifts[0].onset,
            slack_seconds=30 + shifts[0].step,
            traits=traits + [Trait.PASSED] * passed(shifts[0]),
            label="cpu_saturation",
            correction=f"Give {name} more replicas or more CPU, to match its traffic."
            if saturation.from_load
            else f"Find what is using the CPU on {name} and stop it, or give {name} more CPU.",
        )
    for origin in view.origins():
        shifts_of = view.metrics.of(origin.component)
        # Cores in use say nothing of a limit, so only a ratio rules saturation out.
        if origin.component not in found and (cpu := shifts_of.get("cpu_ratio")):
            levels = _levels([cpu])
            seen = view.metrics.cite(scene, cpu, f"On {called(origin.component)}, {levels}.")
            scene.sign(
                origin.component,
                Reader.SHIFT,
                f"{called(origin.component)} has run out of CPU",
                [seen],
                label="cpu_saturation",
                ruled_out=f"Its CPU did not rise to its limit: {levels}.",
            )


async def _worsened(scene: Scene) -> None:
    view = await scene.view(indicators)
    for component in sorted(view.shifts):
        if shift := next(filter(lasts, view.worsened(component)), None):
            scene.sign(
                component,
                Reader.SHIFT,
                f"On {called(component)}, {describe(shift)}",
                [view.cite(scene, shift)],
                weight=0.45,
                start=shift.onset,
                slack_seconds=30 + shift.step,
                points_to=await culprits(scene, component),
                traits=[Trait.FAILING] + [Trait.BACKLOG] * (shift.series.metric in QUEUES),
            )


async def _skipped_work(scene: Scene, view: Degradation, spans: Traces) -> None:
    found = await scene.view(departures)
    skipped = {d.skipped for each in found.values() for d in each if d.skipped}
    starved = skipped | view.graph.below(*skipped)
    for component, each in found.items():
        own = [d for d in each if d.kind != "error" or d.sample is None]
        rate = view.metrics.of(component).get("request_rate")
        if rate and rate.usual and not rate.series.values[-1]:
            # What gets no requests logs none.
            own = [d for d in own if d.kind != "silence"]
        silent = all(d.kind == "silence" for d in own)
        # A service that has lost some of its callers sees other requests, and takes other paths.
        surprise = _surprise(own) / (3 if component in starved and silent else 1)
        if surprise < _LEAST_SURPRISE:
            continue
        failed = any(d.kind == "error" for d in own)
        scene.sign(
            component,
            Reader.SHIFT,
            own[0].claim,
            [departure.cite(scene) for departure in own[:3]],
            weight=surprise_weight(surprise) * (0.6 if failed else 1),
            start=min((d.start for d in own[:3] if d.start), default=None),
            traits=[Trait.FAILING if failed else Trait.SKIPPED]
            + [Trait.CARRIES_ON] * (silent and component in spans.entries),
        )


def _surprise(own: Sequence[Departure]) -> float:
    """Departures of one kind repeat each other. A second kind is a second witness."""
    kinds = {d.kind: d.weight for d in sorted(own, key=lambda d: d.weight)}
    return (sum(kinds.values()) + max(kinds.values(), default=0)) / 2


def _levels(shifts: Sequence[Shift]) -> str:
    return listed(
        f"{label(s.series.metric)} is {quantity(s.series.metric, s.level)} "
        f"(usually {quantity(s.series.metric, s.usual)})"
        for s in shifts
    )
