"""The built-in reasoner's two jobs. It needs no model."""

import asyncio
from collections.abc import Sequence
from datetime import datetime

from sentinel_contracts.alerts import Alert
from sentinel_contracts.jobs import Findings, TriageSummary

from .estate.gather import surroundings
from .readers import change, check, complaint, contrast, shift
from .readers.change import releases, source
from .readers.check import missing_index
from .readers.complaint.workloads import probes
from .scene import Scene, Tools
from .triage import findings


async def triage(
    tools: Tools,
    alerts: Sequence[Alert],
    now: datetime,
    namespace: str | None = None,
    *,
    everywhere: bool = False,
) -> Findings:
    """Builds the Estate around the alerts, and runs the readers on it.

    With no alerts, everything that is wrong in the namespace is of interest.
    """
    namespace = namespace or next((alert.namespace for alert in alerts if alert.namespace), None)
    # A start in the future is the sender's clock skew, so the observed time stands in.
    since = min([now, *(alert.started_at for alert in alerts)])
    scene = Scene(tools, alerts, now, since, namespace, everywhere)
    reads = (surroundings, probes, releases.listed_releases, releases.listed_flags)
    await asyncio.gather(*(scene.view(read) for read in reads))
    # Each may use the Signs of those before it. Other jobs get a turn between two.
    for reader in (shift, complaint, change, contrast, check):
        await reader.read(scene)
        await asyncio.sleep(0)
    return await scene.work_out(findings, scene, await scene.view(surroundings))


async def collect(
    tools: Tools, alerts: Sequence[Alert], summary: TriageSummary, component: str
) -> Findings:
    """What is too dear to read for everything: a release's source, and a database's plans."""
    scene = Scene(tools, alerts, summary.as_of, summary.since, summary.namespace)
    suspect = next((each for each in summary.suspects if each.component == component), None)
    if suspect and suspect.released:
        await source.read(scene, component)
    if suspect and suspect.added_seconds:
        await missing_index.read(scene, component, suspect.added_seconds)
    return Findings(evidence=list(scene.evidence.values()), signs=scene.signs)
