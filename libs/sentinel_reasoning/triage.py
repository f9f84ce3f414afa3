"""Turns what the surveys saw into the Triage summary, with Service Priority."""

from collections.abc import Sequence
from datetime import datetime

from sentinel_contracts.alerts import Alert
from sentinel_contracts.base import kind_of
from sentinel_contracts.jobs import Suspect, TriageSummary

from .graph import reachable
from .scene import Scene
from .signals.wording import names

_ALERTED_PRIORITY = 0.2
_BROKEN = 1


def trouble_began(alerts: Sequence[Alert], now: datetime) -> datetime:
    """A start in the future is the sender's clock skew, so the observed time stands in."""
    return min([now, *(alert.started_at for alert in alerts)])


def summarise(scene: Scene) -> TriageSummary:
    for alert in scene.alerts:
        if alert.service:
            scene.affected.add(f"service/{alert.service}")
            scene.suspect(f"service/{alert.service}", _ALERTED_PRIORITY, f"{alert.name} names it")
    suspects: dict[str, Suspect] = {}
    for suspect in sorted(scene.suspects, key=lambda s: (-s.priority, s.component, s.reason)):
        if suspect.priority <= _BROKEN and not _concerns(scene, suspect.component):
            continue
        first = suspects.get(suspect.component, suspect)
        suspects[suspect.component] = first.model_copy(
            update={"causes": suspect.causes | first.causes}
        )
    above = reachable(((callee, caller) for caller, callee in scene.calls), scene.concerned or ())
    affected = sorted(c for c in scene.affected if _concerns(scene, c) or c in above)
    return TriageSummary(
        as_of=scene.now,
        since=scene.since,
        namespace=scene.namespace,
        suspects=list(suspects.values()),
        blast_radius=affected,
        impact=f"{scene.impact} {_reach(affected)}".strip(),
        calls=sorted(scene.calls),
    )


def _concerns(scene: Scene, component: str) -> bool:
    concerned = scene.concerned
    return concerned is None or component in concerned or kind_of(component) != "service"


def _reach(affected: Sequence[str]) -> str:
    if not affected:
        return "No service was found to be affected."
    return f"{names(affected)} {'is' if len(affected) == 1 else 'are'} affected."
