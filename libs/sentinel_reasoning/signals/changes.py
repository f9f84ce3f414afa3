"""Releases and flag changes, and whether one came just before the trouble."""

import asyncio
from dataclasses import dataclass
from datetime import datetime, timedelta

from sentinel_contracts.base import name_of
from sentinel_contracts.evidence import Evidence, EvidenceKind
from sentinel_contracts.tools import repo
from sentinel_contracts.tools.contract import ToolResult

from ..scene import Scene, ServiceScene
from .behaviour import departures
from .degradation import degradation
from .indicators import describe, indicators, own_harm
from .reach import itself, on_service
from .traces import traces
from .wording import duration

LOOK_BACK = timedelta(hours=2)
_LONGEST_LAG = timedelta(minutes=45)
_CLOCK_SLACK = timedelta(seconds=30)


@dataclass(frozen=True)
class Trouble:
    """What is wrong in the investigated service itself, leaving out what its callees pass on."""

    description: str
    onset: datetime
    slack: timedelta
    """How much later than `onset` it may really have begun."""
    well_at: datetime | None
    """The first time at which it is known to have been well, if measured."""
    evidence: list[Evidence]
    victims: list[str]

    def closeness(self, changed_at: datetime | None) -> float:
        """From 0 to 1. A change is only suspect if the service was seen to be well before it."""
        if changed_at is None or changed_at > self.onset + self.slack:
            return 0.0
        if self.well_at and changed_at < self.well_at:
            return 0.0
        return max(0.0, 1 - max(self.onset - changed_at, timedelta()) / _LONGEST_LAG)

    def timing(self, changed_at: datetime) -> str:
        lag = self.onset - changed_at
        if abs(lag) <= self.slack:
            return "just as the trouble began"
        side = "before" if lag > timedelta() else "after"
        return f"{duration(abs(lag).total_seconds())} {side} the trouble began"


@dataclass(frozen=True)
class Release:
    """The release that the service runs now, and the one that it replaced."""

    current: repo.Deployment
    previous: repo.Deployment
    sources: tuple[ToolResult[repo.CurrentDeployment], ToolResult[repo.RollbackTargets]]

    def cite(self, scene: Scene, trouble: Trouble) -> Evidence:
        current = self.current
        when = f" {trouble.timing(current.deployed_at)}" if current.deployed_at else ""
        claim = (
            f"{name_of(current.component)} {current.version} replaced "
            f"{self.previous.version}{when}."
        )
        return scene.observe(
            current.component,
            EvidenceKind.CHANGE,
            claim,
            *self.sources,
            start=current.deployed_at,
            excerpt="\n".join(current.changes) or None,
        )


@dataclass(frozen=True)
class SourceChange:
    title: str
    files: list[repo.FileDiff]
    sources: tuple[ToolResult[repo.PullRequestFound] | ToolResult[repo.Diff], ...]


async def trouble(scene: ServiceScene) -> Trouble | None:
    if not on_service(scene):
        return None
    component = scene.component
    view, departed, spans = await asyncio.gather(
        scene.view(degradation), scene.view(departures), scene.view(traces)
    )
    degraded = view.services.get(component)
    if degraded and degraded.victim_of:
        return None
    own = departed.get(component, [])[:2]
    slow = spans.slow_operations().get(component)
    evidence = view.cite(scene, component)
    evidence += [spans.cite_slow(scene, slow)] if slow else []
    evidence += [departure.cite(scene) for departure in own]
    victims = view.victims(component)
    if shift := degraded.shifts[0] if degraded else await scene.view(own_harm):
        slack = _CLOCK_SLACK + timedelta(seconds=shift.step)
        well_at = datetime.fromtimestamp(shift.series.times[0], scene.now.tzinfo)
        if not degraded:
            evidence.insert(0, (await scene.view(indicators)).cite(scene, shift))
        what = degraded.describe() if degraded else describe(shift)
        return Trouble(f"its {what}", (degraded or shift).onset, slack, well_at, evidence, victims)
    if not evidence:
        return None
    onset = min([scene.since, *(departure.start for departure in own if departure.start)])
    description = "its own work got slower" if slow else "it stopped behaving as it did"
    return Trouble(description, onset, _CLOCK_SLACK, None, evidence, victims)


async def release(scene: ServiceScene) -> Release | None:
    """None for a first release: with nothing before it, it changed nothing."""
    component = scene.component
    current = await scene.read(
        repo.GET_CURRENT_DEPLOYMENT, repo.CurrentDeploymentQuery(component=component)
    )
    if not (current.output and current.output.deployment):
        return None
    earlier = await scene.read(repo.LIST_ROLLBACK_TARGETS, repo.RollbackQuery(component=component))
    if not (earlier.output and earlier.output.targets):
        return None
    return Release(current.output.deployment, earlier.output.targets[0], (current, earlier))


async def source_change(scene: ServiceScene) -> SourceChange | None:
    """The chain from the deployment to its pull request and on to the diff."""
    released = await scene.view(release)
    if released is None:
        return None
    component, current = scene.component, released.current
    base, head, title = released.previous.commit, current.commit, f"Release {current.version}"
    asked: tuple[ToolResult[repo.PullRequestFound], ...] = ()
    if current.pull_request:
        query = repo.PullRequestQuery(component=component, number=current.pull_request)
        found = await scene.read(repo.GET_PULL_REQUEST, query)
        if found.output and (pull := found.output.pull_request):
            base, head, asked = pull.base, pull.head, (found,)
            title = f"Pull request #{pull.number} ('{pull.title}')"
    if not base or not head or base == head:
        return None
    diff = await scene.read(
        repo.GET_DIFF, repo.DiffQuery(component=component, base=base, head=head)
    )
    return SourceChange(title, diff.output.files, (*asked, diff)) if diff.output else None


async def flags(scene: Scene) -> ToolResult[repo.FlagList]:
    return await scene.read(repo.LIST_FEATURE_FLAGS, repo.FlagsQuery(components=itself(scene)))


async def release_closeness(scene: ServiceScene) -> float:
    troubled = await scene.view(trouble)
    released = await scene.view(release) if troubled else None
    return troubled.closeness(released.current.deployed_at) if troubled and released else 0.0


async def flag_closeness(scene: ServiceScene) -> float:
    troubled = await scene.view(trouble)
    listed = (await scene.view(flags)).output if troubled else None
    if not (troubled and listed):
        return 0.0
    return max((troubled.closeness(flag.changed_at) for flag in listed.flags), default=0.0)


async def follows_a_change(scene: ServiceScene) -> bool:
    return any(await asyncio.gather(scene.view(release_closeness), scene.view(flag_closeness)))
