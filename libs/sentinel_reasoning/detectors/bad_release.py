"""A release that came just before its service's trouble, and the recent ones that are innocent."""

from sentinel_contracts.base import name_of
from sentinel_contracts.causes import Cause
from sentinel_contracts.evidence import Basis, EvidenceKind
from sentinel_contracts.tools import repo

from ..registry import detector, survey
from ..scene import Scene, ServiceScene
from ..signals.changes import (
    LOOK_BACK,
    flag_closeness,
    release,
    release_closeness,
    source_change,
    trouble,
)
from ..signals.degradation import degradation
from ..signals.wording import duration, listed

_RULED_OUT = 3


@survey
async def weigh_recent_releases(scene: Scene) -> None:
    view = await scene.view(degradation)
    origins = view.origins()
    if not origins:
        return
    query = repo.DeploymentsQuery(start=scene.since - LOOK_BACK, end=scene.now)
    source = await scene.read(repo.LIST_DEPLOYMENTS, query)
    first = origins[0]
    watched_from = first.shifts[0].series.times[0]
    path = view.graph.below(first.component) | view.graph.above(first.component)
    innocent = 0
    for deployment in source.output.deployments if source.output else []:
        component, at = deployment.component, deployment.deployed_at
        if at is None or at.timestamp() < watched_from:
            continue
        name, troubled = name_of(component), name_of(first.component)
        if origin := view.origin(component):
            reason = f"its {origin.describe()}, and it has a recent release"
            scene.suspect(component, 0.1 + 0.7 * origin.score, reason)
            continue
        if component in path and at <= first.onset and not view.metrics.of(component):
            scene.suspect(component, 0.3, f"it was released shortly before {troubled} degraded")
            continue
        if (innocent := innocent + 1) > _RULED_OUT:
            continue
        lag = duration(abs((at - first.onset).total_seconds()))
        side = "after" if at > first.onset else "before"
        reasons = [f"it came {lag} after the trouble began"] if at > first.onset else []
        if component in view.services:
            reasons.append(f"{name} only passes on the trouble of a service that it calls")
        elif view.metrics.of(component):
            reasons.append(f"{name}'s own latency and errors did not change")
        if component not in path:
            reasons.append(f"no known call links {name} with {troubled}")
        claim = f"{name} {deployment.version} was released {lag} {side} the trouble began."
        scene.propose(
            component,
            Cause.BAD_RELEASE,
            f"Release {deployment.version} of {name} caused the trouble.",
            basis=Basis.SIGNAL,
            strength=0,
            supporting=[scene.observe(component, EvidenceKind.CHANGE, claim, source, start=at)],
            rejected_because=f"The release is recent, but {listed(reasons)}.",
        )


@detector
async def bad_release(scene: ServiceScene) -> None:
    closeness = await scene.view(release_closeness)
    troubled = await scene.view(trouble)
    released = await scene.view(release) if closeness else None
    if not (troubled and released and released.current.deployed_at):
        return
    component, name, current = scene.component, name_of(scene.component), released.current
    evidence = [released.cite(scene, troubled), *troubled.evidence]
    if (change := await scene.view(source_change)) and change.files:
        paths = [file.path for file in change.files]
        shown = listed(paths) if len(paths) <= 3 else f"{len(paths)} files"
        excerpt = "\n".join(f"--- {file.path}\n{file.patch or ''}" for file in change.files[:3])
        claim = f"{change.title} changes {shown}."
        evidence.append(
            scene.observe(component, EvidenceKind.CHANGE, claim, *change.sources, excerpt=excerpt)
        )
    origin = (await scene.view(degradation)).origin(component)
    clarity = origin.clarity if origin else 0.5
    # The service ran well on this release until a flag was switched.
    superseded = await scene.view(flag_closeness) > closeness + 0.03
    scene.propose(
        component,
        Cause.BAD_RELEASE,
        f"{name} {current.version} was released {troubled.timing(released.current.deployed_at)}: "
        f"{troubled.description}.",
        basis=Basis.SIGNAL,
        strength=0.3 + 0.5 * clarity * (0.6 + 0.4 * closeness),
        supporting=evidence,
        onset=troubled.onset,
        explains=troubled.victims,
        facts={"changed_by_release": "true"},
        correction=f"Find what {current.version} of {name} broke, and correct it before it is "
        "released again.",
        rejected_because="The release ran well until a feature flag was switched."
        if superseded
        else None,
    )
