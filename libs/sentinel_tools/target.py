"""Reads a Target. The proposal and the executor's re-check see it through the same facts."""

import asyncio
from typing import Any

from sentinel_contracts.base import kind_of
from sentinel_contracts.entity import Entity
from sentinel_contracts.remediation import Fact, Target
from sentinel_contracts.tools import infra, repo
from sentinel_contracts.tools.contract import ToolResult

from .gateway import Gateway

_FURTHEST_BACK = 5
_Read = tuple[dict[str, Fact | None], list[str], list[str]]


async def read_target(
    gateway: Gateway, component: str, change: str | None = None, *, surroundings: bool = False
) -> Target:
    """With a `change`, the Target is the object that the Change was to."""
    reader = _other if change else _READERS.get(kind_of(component), _other)
    (facts, warnings, unread), found = await asyncio.gather(
        reader(gateway, component),
        read_entity(gateway, component, change=change, surroundings=surroundings),
    )
    entity = found.current.entity if found.current else None
    facts |= _of_entity(entity) if entity else {}
    obstacle = entity.obstacle if entity else None
    if found.current is None and not found.absent:
        what = "the Change" if change else component
        obstacle = f"{what} could not be read ({found.reason or found.availability})"
    return Target(
        component=component,
        as_of=gateway.now,
        facts={name: value for name, value in facts.items() if value is not None},
        warnings=warnings,
        unread=unread,
        entity=entity,
        obstacle=obstacle,
    )


async def read_entity(
    gateway: Gateway, component: str, **asked: Any
) -> ToolResult[repo.CurrentDeployment]:
    query = repo.CurrentDeploymentQuery(component=component, entity=True, **asked)
    return await gateway.read(repo.GET_CURRENT_DEPLOYMENT, query)


def _of_entity(entity: Entity) -> dict[str, Fact | None]:
    facts: dict[str, Fact | None] = {f"flag.{name}": on for name, on in entity.flags.items()}
    if entity.change:
        facts["revision"] = entity.revision
    if scaler := entity.surroundings and entity.surroundings.autoscaler:
        facts |= {"autoscaler_least": scaler.least, "autoscaler_most": scaler.most}
    return facts


async def _service(gateway: Gateway, component: str) -> _Read:
    current, earlier, flags = await asyncio.gather(
        gateway.read(repo.GET_CURRENT_DEPLOYMENT, repo.CurrentDeploymentQuery(component=component)),
        gateway.read(repo.LIST_ROLLBACK_TARGETS, repo.RollbackQuery(component=component)),
        gateway.read(repo.LIST_FEATURE_FLAGS, repo.FlagsQuery(components=[component])),
    )
    facts: dict[str, Fact | None] = {}
    now = current.current
    if now:
        facts |= now.model_dump(include={"replicas", "paused", "region", "standby_region"})
    if now and (release := now.deployment):
        age = (gateway.now - at).total_seconds() if (at := release.deployed_at) else None
        facts |= {"revision": release.revision, "version": release.version}
        facts["release_age_seconds"] = age
    targets = earlier.current.targets if earlier.current else []
    facts |= {f"revision_of.{release.version}": release.revision for release in reversed(targets)}
    for release in targets[:1]:
        facts |= {"previous_revision": release.revision, "previous_version": release.version}
        facts["previous_known_bad"] = release.healthy is False
    for release in (each for each in targets[1:_FURTHEST_BACK] if each.healthy is not False):
        name = release.revision.partition("@")[0]
        facts |= {f"earlier.{name}": release.revision, f"earlier_version.{name}": release.version}
    for flag in flags.current.flags if flags.current else []:
        facts[f"flag.{flag.name}"] = flag.enabled
    unread = [result.tool for result in (current, earlier) if result.current is None]
    return facts, now.warnings if now else [], unread


async def _node(gateway: Gateway, component: str) -> _Read:
    result = await gateway.read(infra.GET_NODE_STATUS, infra.NodeQuery(components=[component]))
    if not result.current or not result.current.nodes:
        return {}, [], [result.tool]
    node = result.current.nodes[0]
    ready = any(c.type == "Ready" and c.status == "True" for c in node.status.conditions)
    return {"schedulable": not node.spec.unschedulable, "ready": ready}, [], []


async def _other(gateway: Gateway, component: str) -> _Read:
    return {}, [], []


_READERS = {"service": _service, "node": _node}
