"""Which services and nodes have run out of CPU."""

from dataclasses import dataclass

from ...measuring import Shift
from ...scene import Scene
from .degradation import degradation
from .traces import traces

_FULL, _AT_THE_LIMIT = 0.8, 0.97
_HEAVY = 0.5
_PARTLY_FULL = 0.2
_LEAST_THROTTLING = 0.15


@dataclass(frozen=True)
class Saturation:
    shifts: list[Shift]
    strength: float
    from_load: bool
    """Requests grew about as much as the CPU did."""


async def saturations(scene: Scene) -> dict[str, Saturation]:
    view = await scene.view(degradation)
    slow = (await scene.view(traces)).slow_operations()
    found = {}
    for component, shifts in view.metrics.shifts.items():
        ratio, cores, throttled, rate = (
            shifts.get(name) for name in ("cpu_ratio", "cpu_cores", "cpu_throttled", "request_rate")
        )
        if ratio and _filled(ratio, hurts=bool(view.origin(component))):
            shown, strength = [ratio], 0.92
        elif cores and throttled and cores.grew(1.3) and _held_back(throttled):
            # Throttling comes in bursts at start-up too, so it counts in full only if it hurts.
            shown, strength = [cores, throttled], 0.92 if view.origin(component) else 0.4
            measured = any(metric.startswith("latency") for metric in shifts)
            if strength < 0.9 and cores.grew(3) and cores.surprise(0.01) >= 3:
                strength = 0.55 if measured else 0.7
        elif ratio and ratio.level >= _HEAVY and ratio.grew(5) and ratio.surprise(0.05) >= 1.3:
            shown, strength = [ratio], 0.6
        elif ratio and _climbing(ratio):
            shown, strength = [ratio], 0.7 if component in slow else 0.4
        else:
            continue
        degraded = view.services.get(component)
        if degraded and degraded.victim_of and shown[0] is not ratio:
            strength = min(strength, 0.3)
        growth = shown[0].level / max(shown[0].usual, 1e-9)
        found[component] = Saturation(shown, strength, bool(rate and rate.grew(0.5 + growth / 2)))
    return found


def _filled(ratio: Shift, *, hurts: bool) -> bool:
    """One that was busy already has little room to rise, and then its harm must show it."""
    pegged = hurts and ratio.level >= _AT_THE_LIMIT and ratio.grew(1.1)
    return pegged or (ratio.level >= _FULL and ratio.rise >= 0.25)


def _climbing(ratio: Shift) -> bool:
    """The latest sample averages the time before the fault with the time since."""
    highest = ratio.series.values[-1] >= ratio.level >= _PARTLY_FULL
    return highest and ratio.grew(8) and ratio.level >= 3 * ratio.ceiling


def _held_back(throttled: Shift) -> bool:
    return (
        throttled.rise >= _LEAST_THROTTLING
        and throttled.grew(2.5)
        and throttled.surprise(0.02) >= 2
    )
