"""The built-in reasoner: runs the detectors for one job. It needs no model."""

import asyncio
from collections.abc import Sequence
from datetime import datetime

from sentinel_contracts.alerts import Alert
from sentinel_contracts.jobs import Findings, TriageSummary

from . import registry
from .confidence import local_confidence
from .reconcile import ranked
from .scene import Reader, Scene, ServiceScene
from .triage import summarise, trouble_began


async def triage(reader: Reader, alerts: Sequence[Alert], now: datetime) -> Findings:
    namespace = next((alert.namespace for alert in alerts if alert.namespace), None)
    scene = Scene(reader, alerts, now, trouble_began(alerts, now), namespace)
    surveys, _ = registry.load()
    await asyncio.gather(*(survey(scene) for survey in surveys))
    return _findings(scene).model_copy(update={"triage": summarise(scene)})


async def collect(
    reader: Reader, alerts: Sequence[Alert], summary: TriageSummary, component: str
) -> Findings:
    scene = ServiceScene(
        reader,
        alerts,
        summary.as_of,
        summary.since,
        summary.namespace,
        calls=set(summary.calls),
        component=component,
        triage=summary,
    )
    _, detectors = registry.load()
    await asyncio.gather(*(detector(scene) for detector in detectors))
    leads = sorted(scene.suspects, key=lambda lead: (-lead.priority, lead.component))
    return _findings(scene).model_copy(update={"leads": leads})


def _findings(scene: Scene) -> Findings:
    # Detectors finish in any order, and findings must not depend on it.
    hypotheses = ranked(scene.hypotheses)
    evidence = sorted(scene.evidence.values(), key=lambda e: (e.component, e.kind, e.claim))
    return Findings(
        evidence=evidence,
        hypotheses=hypotheses,
        confidence=local_confidence(hypotheses, scene.evidence),
    )
