"""Contrast: what do the failing pods share, that the well ones do not?"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from statistics import median
from typing import Any

from sentinel_contracts.evidence import Basis, Evidence, EvidenceKind, Series
from sentinel_contracts.signs import Reader, Trait
from sentinel_contracts.tools import kubernetes as k8s
from sentinel_contracts.tools.contract import ToolResult
from sentinel_runtime.workloads import revisions

from ..estate import health
from ..estate.entities import Entity, Estate
from ..estate.gather import surroundings
from ..scene import Scene
from ..windows import metrics_read
from ..wording import called, label, listed, names, quantity
from .complaint.workloads import unwell_pods

_ZONE = "topology.kubernetes.io/zone"
_LEAST_GAP = {"error_ratio": 0.01, "latency": 0.05}
_STANDS_OUT = 3
_LATEST = 5
_OF_THE_NODE = ("FailedCreatePodSandBox", "NetworkNotReady")
_AGAIN_AND_AGAIN = 4


@dataclass(frozen=True)
class _Split:
    entity: Entity
    failing: list[k8s.Pod]
    well: list[k8s.Pod]
    seen: Evidence | None
    start: datetime | None

    @property
    def refused(self) -> bool:
        """One node keeps turning its pods away, or cannot give them a network."""
        nodes = {pod.spec.node_name for pod in self.failing}
        again = sum(bool(pod.status.reason) for pod in self.failing) >= _AGAIN_AND_AGAIN
        elsewhere = any(pod.spec.node_name not in nodes for pod in self.well)
        unwired = any(event.reason in _OF_THE_NODE for event in self.entity.events)
        return (again and elsewhere) or (unwired and (elsewhere or not self.well))

    def only(self, attribute: Callable[[k8s.Pod], str | None]) -> str | None:
        """The one value that all the failing pods have, and no well one has."""
        values = {attribute(pod) for pod in self.failing}
        apart = self.well and len(values) == 1 and not values & set(map(attribute, self.well))
        return values.pop() if apart else None


async def read(scene: Scene) -> None:
    estate = (await scene.view(surroundings)).estate
    outliers = dict(await _outliers(scene, estate))
    zones = {f"{n.metadata.name}": n.metadata.labels.get(_ZONE) for n in estate.index.kinds["Node"]}
    logging = {s.component: s for s in reversed(scene.signs) if s.pods and s.weight > 0.3}
    on_node = defaultdict(list)
    for entity in estate.entities.values():
        if entity.workload is None:
            continue
        live, failing = health.live_pods(entity.workload), unwell_pods(entity, scene.now)
        failing = _on_one_node([*failing, *health.lost_pods(entity.workload, scene.now)]) or failing
        seen, start = None, min(filter(None, map(health.unready_since, failing)), default=None)
        if not failing and entity.component in outliers:
            named, seen = outliers[entity.component]
            failing, start = [pod for pod in live if pod.metadata.name in named], seen.start
        elif not failing and (sign := logging.get(entity.component)):
            failing = [pod for pod in live if pod.metadata.name in sign.pods]
            start = sign.start
        if not failing:
            continue
        unwell = {pod.metadata.name for pod in failing}
        well = [pod for pod in live if pod.metadata.name not in unwell]
        split = _Split(entity, failing, well, seen, start)
        node = {pod.spec.node_name for pod in failing}
        if _by_revision(scene, estate.sources, split):
            continue
        if len(node) == 1 and None not in node:
            on_node[f"node/{node.pop()}"].append(split)
        elif zone := split.only(lambda pod: zones.get(pod.spec.node_name or "")):
            words = f"Only the pods of {entity.title} in the zone {zone} fail"
            found = scene.observe(
                entity.component, EvidenceKind.STATE, f"{words}.", *estate.sources
            )
            scene.sign(
                entity.component, Reader.CONTRAST, words, [found, seen], weight=0.45, start=start
            )
    for node_name, splits in on_node.items():
        _by_node(scene, estate.sources, node_name, splits)


def _on_one_node(pods: list[k8s.Pod]) -> list[k8s.Pod]:
    """Those that a node refused or lost again and again, if nearly all were on that one."""
    most = Counter(pod.spec.node_name for pod in pods).most_common(1)
    found = [pod for pod in pods if pod.spec.node_name == most[0][0]]
    return found if len(found) >= max(_AGAIN_AND_AGAIN, 0.9 * len(pods)) else []


def _by_revision(scene: Scene, sources: Sequence[ToolResult[Any]], split: _Split) -> bool:
    entity = split.entity
    assert entity.workload
    known = revisions(entity.workload)
    newest = {pod.metadata.name for pod in entity.pods if known and health.is_of(pod, known[-1])}
    if len(known) < 2 or split.only(lambda pod: str(pod.metadata.name in newest)) != "True":
        return False
    words = f"Only pods of the newest revision of {entity.title} fail; older ones are well"
    seen = scene.observe(entity.component, EvidenceKind.STATE, f"{words}.", *sources)
    scene.sign(
        entity.component,
        Reader.CONTRAST,
        words,
        [seen, split.seen],
        weight=0.45,
        start=split.start,
        traits=[Trait.NEW_REVISION],
    )
    return True


def _by_node(
    scene: Scene, sources: Sequence[ToolResult[Any]], node: str, splits: list[_Split]
) -> None:
    """One workload with one bad pod says little of its node, and several say much."""
    recent = [s for s in splits if not s.start or s.start > scene.since - 4 * health.RECENT]
    apart = [
        split for split in recent if split.only(lambda pod: pod.spec.node_name) or split.refused
    ]
    if not apart or sum(len(split.failing) for split in apart) < 2:
        return
    refused = any(split.refused for split in apart)
    victims = [split.entity.component for split in recent]
    words = f"Pods of {names(victims)} fail on {called(node)}"
    words += ", and are well on other nodes" * any(split.well for split in apart)
    seen = scene.observe(node, EvidenceKind.STATE, f"{words}.", *sources)
    scene.sign(
        node,
        Reader.CONTRAST,
        words,
        [seen, *(split.seen for split in apart)],
        basis=Basis.MECHANISM if len(apart) > 1 else Basis.SIGNAL,
        weight=0.85 if len(apart) > 1 else 0.7 if refused else 0.5,
        start=min(filter(None, (split.start for split in apart)), default=None),
        traits=[Trait.ONE_NODE],
    )
    for split in recent:
        own = f"The failing pods of {split.entity.title} are on {called(node)}"
        scene.sign(
            split.entity.component, Reader.CONTRAST, own, [seen], weight=0.1, points_to=[node]
        )


async def _outliers(scene: Scene, estate: Estate) -> list[tuple[str, tuple[set[str], Evidence]]]:
    """Signs the versions and pods whose metrics stand out, and gives those pods by entity."""
    source = await scene.view(metrics_read)
    groups: dict[tuple[str, str, bool], list[Series]] = defaultdict(list)
    for series in source.output.series if source.output else []:
        if (series.pod or series.version) and series.metric.startswith(tuple(_LEAST_GAP)):
            groups[series.component, series.metric, bool(series.pod)].append(series)
    found = []
    for (component, metric, _), every in sorted(groups.items(), reverse=True):
        entity = estate.entities.get(scene.resolve(component))
        holders = {
            series.pod: estate.holder.get((entity.namespace, "Pod", series.pod or ""))
            for series in every
            if entity
        }
        # A pod that has gone was well at another time, which is no contrast.
        parts = [series for series in every if holders.get(series.pod)] or every
        for worse, others, usual in _worse(parts):
            (*shared, holder) = {holders.get(series.pod) for series in worse}
            whose = holder.component if holder and not shared else scene.resolve(component)
            versions = {series.version for series in worse}
            canary = (
                len(versions) == 1
                and None not in versions
                and not versions & {s.version for s in others}
            )
            who = (
                f"version {worse[0].version}"
                if canary
                else listed(sorted({f"pod {s.pod}" for s in worse})[:3])
            )
            if not canary and not worse[0].pod:
                continue
            level = quantity(metric, median(_level(series) for series in worse))
            words = f"On {called(component)}, {label(metric)} is {level} for {who}, "
            words += f"and {quantity(metric, usual)} for the rest"
            start: datetime | None = min(_began(series, usual) for series in worse)
            # A pod that was ever so shows no beginning, unless its version began with it.
            if not canary and start and start.timestamp() <= min(s.times[0] for s in worse):
                start = None
            seen = scene.observe(
                component, EvidenceKind.METRIC, f"{words}.", source, start=start, series=worse[0]
            )
            if whose != scene.resolve(component):
                scene.sign(component, Reader.CONTRAST, words, [seen], weight=0.1, points_to=[whose])
            scene.sign(
                whose,
                Reader.CONTRAST,
                words,
                [seen],
                basis=Basis.MECHANISM if canary else Basis.SIGNAL,
                weight=0.85 if canary else 0.55,
                start=start,
                slack_seconds=120,
                traits=[Trait.NEW_REVISION, Trait.OWN] if canary else [],
                facts={"failing_version": str(worse[0].version)} if canary else {},
            )
            found.append((whose, ({str(series.pod) for series in worse}, seen)))
    return found


def _worse(parts: list[Series]) -> Iterator[tuple[list[Series], list[Series], float]]:
    """Of those that still report: any that are several times as bad as the best."""
    end = max(series.times[-1] for series in parts)
    live = [s for s in parts if s.times[-1] >= end - 120]
    usual = min(map(_level, live))
    gap = next(least for name, least in _LEAST_GAP.items() if parts[0].metric.startswith(name))
    worse = [s for s in live if _level(s) >= max(_STANDS_OUT * usual, usual + gap)]
    if worse and len(worse) < len(live):
        yield worse, [series for series in live if series not in worse], usual


def _level(series: Series) -> float:
    return median(series.values[-_LATEST:])


def _began(series: Series, usual: float) -> datetime:
    least = usual + (_level(series) - usual) / 4
    well = [n for n, value in enumerate(series.values[:-1]) if value < least]
    return datetime.fromtimestamp(series.times[well[-1] + 1 if well else 0], UTC)
