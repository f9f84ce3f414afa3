"""Releases and feature flags."""

from sentinel_contracts.base import name_of
from sentinel_contracts.signs import Trait
from sentinel_contracts.tools import repo
from sentinel_contracts.tools.contract import ToolResult

from ...estate.gather import surroundings
from ...scene import Scene
from ...vocabulary import terms
from . import revisions
from .signing import LOOK_BACK, changed


async def listed_releases(scene: Scene) -> ToolResult[repo.DeploymentList]:
    query = repo.DeploymentsQuery(start=scene.since - LOOK_BACK, end=scene.now, limit=2000)
    return await scene.read(repo.LIST_DEPLOYMENTS, query)


async def listed_flags(scene: Scene) -> ToolResult[repo.FlagList]:
    return await scene.read(repo.LIST_FEATURE_FLAGS, repo.FlagsQuery())


async def read(scene: Scene) -> None:
    around = await scene.view(surroundings)
    source, flags = await scene.view(listed_releases), await scene.view(listed_flags)
    oldest_first = reversed(source.output.deployments if source.output else [])
    newest = {scene.resolve(release.component): release for release in oldest_first}
    for entity in around.estate.entities.values():
        if revisions.read(scene, around, entity, newest.get(entity.component)):
            newest.pop(entity.component, None)
    for component, release in newest.items():
        changed(
            scene,
            component,
            f"{name_of(component)} {release.version} was released",
            release.deployed_at,
            [source],
            traits=[Trait.RELEASE],
            terms=sorted(terms(" ".join(release.changes)) - terms(name_of(component))),
            facts={"release": release.version},
        )
    for flag in flags.output.flags if flags.output else []:
        if flag.changed_at and flag.changed_at >= scene.since - LOOK_BACK:
            state = "on" if flag.enabled else "off"
            changed(
                scene,
                flag.component,
                f"Flag {flag.name} of {name_of(flag.component)} was switched {state}",
                flag.changed_at,
                [flags],
                traits=[Trait.FLAG],
                terms=sorted(terms(flag.name)),
                facts={"flag": flag.name, "flag_enabled": str(flag.enabled).lower()},
            )
