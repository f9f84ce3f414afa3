"""Quantities and names as an on-call engineer would say them."""

from collections.abc import Iterable

from sentinel_contracts.base import name_of

_NAMED = 4


def duration(seconds: float) -> str:
    if seconds >= 90:
        return f"{seconds / 60:.0f} min"
    if seconds >= 0.9995:
        return f"{round(seconds, 1):g} s"
    return f"{seconds * 1000:.0f} ms" if seconds >= 0.01 else f"{seconds * 1000:.2g} ms"


def percent(ratio: float) -> str:
    return f"{ratio:.0%}" if ratio >= 0.1 else f"{ratio * 100:.2g}%"


def quantity(metric: str, value: float) -> str:
    if "latency" in metric:
        return duration(value)
    if metric.endswith("_ratio"):
        return percent(value)
    return f"{value:.2g}" if value < 100 else f"{value:.0f}"


def label(metric: str) -> str:
    if metric.startswith("latency_"):
        return f"{metric.removeprefix('latency_')} latency"
    known = {"cpu_ratio": "CPU use", "cpu_cores": "CPU use in cores", "memory_ratio": "memory use"}
    return known.get(metric) or metric.replace("_", " ").replace("cpu", "CPU").replace("tcp", "TCP")


def listed(items: Iterable[str]) -> str:
    *others, last = items
    return f"{', '.join(others)} and {last}" if others else last


def names(components: Iterable[str]) -> str:
    every = sorted(map(name_of, components))
    if len(every) > _NAMED + 1:
        every[_NAMED:] = [f"{len(every) - _NAMED} others"]
    return listed(every)
