"""Whose logs are read: the namespace's, and those of what it leans on."""

import asyncio
from collections import defaultdict
from datetime import timedelta

from sentinel_contracts.base import kind_of
from sentinel_contracts.signs import Link, Trait
from sentinel_contracts.tools import observe
from sentinel_contracts.tools.contract import ToolResult

from ...estate import SYSTEM_NAMESPACE, health
from ...estate.alerted import alerted
from ...estate.entities import Entity
from ...estate.gather import Surroundings, surroundings
from ...scene import Scene
from ...windows import log_patterns
from .workloads import unwell_pods

_MOST_TAILS = 12
_MOST_ELSEWHERE = 20
_TAIL_LINES = 400
Logged = list[tuple[observe.LogPattern, ToolResult[observe.LogPatterns]]]


async def patterns(scene: Scene) -> dict[str, Logged]:
    """By entity: those of the namespace, and of what it leans on elsewhere."""
    around, first = await scene.view(surroundings), await scene.view(log_patterns)
    sources = [first]
    known = {scene.resolve(p.component) for p in (first.output.patterns if first.output else [])}
    if (first.output or scene.everywhere) and (
        elsewhere := sorted(_leaned_on(scene, around) - known)
    ):
        sources.append(await log_patterns(scene, *elsewhere[:_MOST_ELSEWHERE]))
    found: dict[str, Logged] = defaultdict(list)
    for source in sources:
        for pattern in source.output.patterns if source.output else []:
            found[scene.resolve(pattern.component)].append((pattern, source))
    return dict(found)


async def tails(scene: Scene) -> dict[str, ToolResult[observe.LogLines]]:
    """The latest lines of the workloads whose pods fail: of the run that ended, if one did."""
    around, logged = await scene.view(surroundings), await scene.view(patterns)
    if not ((await scene.view(log_patterns)).output or scene.everywhere):
        return {}
    near = _of_interest(scene, around)
    known = (entity for entity in around.estate.entities.values() if entity.component in near)
    unwell = [e for e in known if unwell_pods(e, scene.now)]
    crashing = {e.component for e in unwell if crashes(scene, e)}
    unwell = [e for e in unwell if e.component in logged or e.component in crashing]
    alerting = scene.alerted
    unwell.sort(key=lambda e: (e.component not in alerting, e.component not in crashing, e.name))

    async def tail(entity: Entity) -> ToolResult[observe.LogLines]:
        names = {pattern.component for pattern, _ in logged.get(entity.component, [])}
        query = observe.LogQuery(
            components=sorted(names or {entity.component}),
            start=scene.since - timedelta(hours=24),
            end=scene.now,
            limit=_TAIL_LINES,
        )
        found = await scene.read(observe.SEARCH_LOGS, query)
        lines = found.output.lines if found.output else []
        # The pods that are well may have said so much since that nothing else fitted.
        if len(lines) == _TAIL_LINES and entity.component in crashing:
            before = query.model_copy(update={"previous": True})
            last = await scene.read(observe.SEARCH_LOGS, before)
            return last if last.output and last.output.lines else found
        return found

    chosen = unwell[:_MOST_TAILS]
    results = await asyncio.gather(*map(tail, chosen))
    return {entity.component: result for entity, result in zip(chosen, results, strict=True)}


def crashes(scene: Scene, entity: Entity) -> bool:
    statuses = (s for pod in unwell_pods(entity, scene.now) for _, s in health.containers(pod))
    return any(health.is_crashing(status, scene.now) for status in statuses)


def _leaned_on(scene: Scene, around: Surroundings) -> set[str]:
    """Workloads of other namespaces that are unwell, or that something unwell leans on."""
    estate, links = around.estate, around.estate.links.items()
    unwell = {sign.component for sign in scene.signs if sign.weight} & _of_interest(scene, around)
    unwell |= scene.alerted
    found = unwell | {t for sign in scene.signs if sign.component in unwell for t in sign.points_to}
    stuck = {sign.component for sign in scene.signs if Trait.PLATFORM in sign.traits}
    served = found | {b for (a, b), link in links if a in stuck and link is Link.RUNS_ON}
    found |= {b for (a, b), link in links if a in unwell and link is Link.CALLS}
    found |= {b for (a, b), link in links if a in served and link is Link.SERVED_BY}
    known = filter(None, map(estate.entities.get, found))
    return {e.component for e in known if e.workload and e.namespace != estate.home}


def _of_interest(scene: Scene, around: Surroundings) -> set[str]:
    """What is in the namespace or in none, and all that links and Complaints lead to from there."""
    estate = around.estate
    onward: dict[str, list[str]] = defaultdict(list)
    if scene.everywhere or estate.home is None:
        return set(estate.entities)
    for (source, target), link in estate.links.items():
        onward[source] += [target] * (link is not Link.HOSTS)
        onward[target] += [source] * (link is Link.CALLS and kind_of(target) != "external")
    for sign in scene.signs:
        onward[sign.component] += sign.points_to
    found = {
        c
        for c, e in estate.entities.items()
        if e.namespace in (estate.home, None, SYSTEM_NAMESPACE)
    }
    found |= set(alerted(around, scene.alerts)[0])
    waiting = list(found)
    while waiting:
        new = set(onward[waiting.pop()]) - found
        found |= new
        waiting += new
    return found
