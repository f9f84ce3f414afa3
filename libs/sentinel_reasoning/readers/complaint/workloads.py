"""The Complaints of a workload: its pods' states, its controller's refusals, its Events."""

import re
from collections.abc import Iterator
from datetime import datetime, timedelta

from sentinel_contracts.base import WORKLOAD_KINDS
from sentinel_contracts.evidence import Basis, EvidenceKind
from sentinel_contracts.signs import Reader, Trait
from sentinel_contracts.tools import kubernetes as k8s
from sentinel_contracts.tools import observe
from sentinel_contracts.tools.contract import ToolResult
from sentinel_runtime.workloads import is_custom

from ...estate import health
from ...estate.entities import Entity, Raw, time_of
from ...estate.gather import Surroundings
from ...scene import Scene
from ...wording import called, duration
from .saying import DIRECT, Said, complain, gist, masked, repeated, warned, warnings
from .status import ailments

_PROBE_REFUSED = re.compile(r"probe failed.*statuscode: 4\d\d")
_JOBS = ("Job", "CronJob")
_BUILT_IN = (*WORKLOAD_KINDS, *_JOBS)
_STARTING = ("PodInitializing", "ContainerCreating", "")
_SAY_LITTLE = ("BackOff", "Unhealthy", "ProbeWarning", "BackoffLimitExceeded", "NodeNotReady")
_START_TAKES = timedelta(seconds=60)
_A_PROBE_TAKES, _LAGS = timedelta(seconds=10), 3
"""Kubernetes probes that often unless it is told otherwise."""
_MOST = 4
_PLATFORM = (Trait.PLATFORM,)


def is_built_in_workload(raw: Raw) -> bool:
    return raw["kind"] in _BUILT_IN and not is_custom(raw)


def unwell_pods(entity: Entity, now: datetime) -> list[k8s.Pod]:
    """A Job's pods count until a later run succeeds. A pod that is starting does not count."""
    if entity.workload is None:
        return []
    # A program that turns its probe away has started, and will not come round.
    refusing = {e.involved_object.name for e in entity.events if _PROBE_REFUSED.search(e.message)}
    unready = health.failing_pods(entity.workload, now)
    started = refusing | _lagging(unready, entity, now)
    failing = [pod for pod in unready if pod.metadata.name in started or not _starting(pod, now)]
    if entity.kind not in _JOBS:
        return failing
    runs = {raw["metadata"]["name"] for raw in _unmended_runs(entity)}
    failing += [pod for pod in entity.pods if pod.status.phase == "Failed"]
    owned = (pod for pod in failing if any(o.name in runs for o in pod.metadata.owner_references))
    return list(owned) if entity.objects else failing


def read(scene: Scene, around: Surroundings, entity: Entity) -> None:
    if entity.workload is None and entity.kind not in _JOBS:
        return
    pods = unwell_pods(entity, scene.now)
    overall = list(_overall(scene, entity, pods))
    standing, found = bool(overall), list[Said]()
    if entity.workload and entity.kind not in _JOBS:
        found += [] if pods else _restarts(scene, entity)
        pods += health.lost_pods(entity.workload, scene.now)
    found += [said for pod in pods for said in _of_a_pod(scene, entity.title, pod, standing)]
    well = {pod.metadata.name for pod in entity.pods} - {pod.metadata.name for pod in pods}
    for events in warnings(scene, entity, standing=standing):
        # What a pod that is well now once said is of the past.
        current = [e for e in events if not standing or e.involved_object.name not in well]
        refused = (
            entity.workload is None or health.lacks_pods(entity.workload) or entity.kind in _JOBS
        )
        if events[0].reason == "FailedCreate" and not refused:
            continue
        if current and (standing or repeated(current)):
            found.append(_of_events(entity, current, standing))
    distinct: dict[tuple[EvidenceKind, str], Said] = {}
    for said in sorted(found, key=lambda s: (-s.weight, s.start or scene.now, s.words)):
        distinct.setdefault((said.kind, masked(said.words)), said)
    for said in [*overall, *[*distinct.values()][:_MOST]]:
        complain(scene, around, entity, said)


async def probes(scene: Scene) -> ToolResult[observe.ProbeList]:
    return await scene.read(observe.GET_UPTIME_PROBES, observe.ProbeQuery())


async def read_probes(scene: Scene) -> None:
    result = await scene.view(probes)
    every = result.output.probes if result.output else []
    reached = {probe.component for probe in every if probe.success}
    for component in sorted({probe.component for probe in every} - reached):
        words = f"Connection probes of {called(component)} fail"
        seen = scene.observe(component, EvidenceKind.PROBE, f"{words}.", result)
        scene.sign(component, Reader.COMPLAINT, words, [seen], basis=Basis.SYMPTOM, weight=0.4)


def _overall(scene: Scene, entity: Entity, pods: list[k8s.Pod]) -> Iterator[Said]:
    title, status = entity.title, entity.workload
    start = min(filter(None, map(health.unready_since, pods)), default=None)
    if entity.kind in _JOBS:
        failed = [ailment for run in _unmended_runs(entity) for ailment in ailments(run)[:1]]
        first = min(filter(None, [start, *(ailment.start for ailment in failed)]), default=None)
        if failed:
            yield Said(f"{title} fails: {failed[-1].words}", failed[-1].words, first, 0.55)
        elif pods:
            yield Said(f"{title} has pods that do not run", "", first, 0.45)
        else:
            yield from _overdue(entity, scene.now)
    elif status and (pods or health.lacks_pods(status)):
        live, conditions = health.live_pods(status), status.workload.status.conditions
        ready = len(live) - len(health.failing_pods(status, scene.now))
        short = health.condition(conditions, "Available")
        start = start or (short.last_transition_time if short and short.status == "False" else None)
        words = f"{title} has {ready} of {max(health.desired(status), len(live))} pods ready"
        yield Said(words, "", start, 0.45 if not ready or not pods else 0.3)
        refused = health.condition(conditions, "ReplicaFailure")
        if refused and refused.status == "True" and refused.message:
            words = f"Pods of {title} cannot be created: {gist(refused.message)}"
            yield Said(words, refused.message, refused.last_transition_time, 0.9, _PLATFORM)


def _of_a_pod(scene: Scene, title: str, pod: k8s.Pod, standing: bool) -> Iterator[Said]:
    start = health.unready_since(pod)
    if deleted := pod.metadata.deletion_timestamp:
        held = ", ".join(pod.metadata.finalizers)
        words = f"A pod of {title} is stuck terminating" + f", held by the finalizer {held}" * bool(
            held
        )
        yield Said(words, held, deleted, 0.85 if held else 0.55, _PLATFORM)
        return
    if pod.status.reason and pod.status.message:
        words = f"A pod of {title} is {pod.status.reason}: {gist(pod.status.message)}"
        yield Said(words, pod.status.message, start, 0.85 if standing else 0.55, _PLATFORM)
        return
    for each in pod.status.conditions:
        gate = "scheduled" if each.type == "PodScheduled" else each.type if "/" in each.type else ""
        if gate and each.status == "False" and (said := each.message or each.reason):
            words = f"A pod of {title} is not {gate}: {gist(said)}"
            yield Said(words, said, each.last_transition_time, 0.85, _PLATFORM)
    for container, status in health.containers(pod):
        waiting, run = status.state.waiting, health.last_exit(status)
        stage = "init container" if status in pod.status.init_container_statuses else "container"
        main = container.name in title or (stage == "container" and len(pod.spec.containers) == 1)
        whose = title if main else f"The {stage} {container.name} of {title}"
        if waiting and health.waiting_for(status) not in (*_STARTING, "CrashLoopBackOff"):
            said = f"{waiting.reason}: {waiting.message or ''}".strip(": ")
            yield Said(f"{whose} cannot start ({gist(said)})", said, start, 0.85, _PLATFORM)
        elif run and health.is_crashing(status, scene.now):
            yield _exit(whose, run, start, DIRECT if run.message else 0.55)
        elif stage == "init container" and status.state.running and not status.ready:
            yield Said(f"{whose} does not finish", "", start, 0.46)


def _exit(whose: str, run: k8s.StateDetail, start: datetime | None, weight: float) -> Said:
    how = f"{run.reason}, " if run.reason not in (None, "Error") else ""
    words = f"{whose} crashes ({how}exit code {run.exit_code})"
    words += f": {gist(run.message)}" if run.message else ""
    return Said(words, f"{how}{run.message or ''}", start, weight, (Trait.CRASH,))


def _restarts(scene: Scene, entity: Entity) -> Iterator[Said]:
    """Containers that run now, and have been dying."""
    for status in (status for pod in entity.pods for status in pod.status.container_statuses):
        lately = health.restarted_since(status, scene.now - health.RECENT)
        if lately and status.restart_count > 1 and (run := health.last_exit(status)):
            yield _exit(entity.title, run, None, 0.4)


def _of_events(entity: Entity, events: list[k8s.Event], standing: bool) -> Said:
    event, pods = events[0], {pod.metadata.name for pod in entity.pods}
    if event.reason in _SAY_LITTLE or event.message.startswith(("Error: Image", "Error: Err")):
        return warned(entity, events, 0.3, *[Trait.NEUTRAL] * (not standing))
    gone = all(
        e.involved_object.kind == "Pod" and e.involved_object.name not in pods for e in events
    )
    mended = not standing and event.involved_object.kind == "Pod" and not gone
    weight = DIRECT if standing and not gone else 0.45
    return warned(entity, events, weight, Trait.PLATFORM, *[Trait.NEUTRAL] * mended)


def _starting(pod: k8s.Pod, now: datetime) -> bool:
    made = pod.metadata.creation_timestamp
    calm = all(
        not status.restart_count and health.waiting_for(status) in _STARTING
        for _, status in health.containers(pod)
    )
    return bool(made and now - made < _START_TAKES and calm and pod.spec.node_name)


def _lagging(unready: list[k8s.Pod], entity: Entity, now: datetime) -> set[str]:
    """Those that have run several times as long as any of their kind took to become ready."""
    running = {pod.metadata.name: began for pod in unready if (began := _running_since(pod))}
    if not running:
        return set()
    took = [
        ready.last_transition_time - began
        for other in entity.pods
        if health.is_ready(other) and (began := _running_since(other))
        if (ready := health.condition(other.status.conditions, "Ready"))
        and ready.last_transition_time
    ]
    if not took:
        return set()
    patience = max(_A_PROBE_TAKES, _LAGS * max(took))
    return {name for name, began in running.items() if now - began > patience}


def _running_since(pod: k8s.Pod) -> datetime | None:
    runs = [status.state.running for status in pod.status.container_statuses]
    starts = [run.started_at for run in runs if run and run.started_at]
    return max(starts) if starts and len(starts) == len(runs) else None


def _unmended_runs(entity: Entity) -> list[Raw]:
    """The Jobs since the last one that succeeded, oldest first."""
    runs = [raw for raw in entity.objects if raw["kind"] == "Job"]
    runs.sort(key=lambda raw: raw["metadata"].get("creationTimestamp", ""))
    done = [n for n, raw in enumerate(runs) if _succeeded(raw)]
    runs = runs[done[-1] + 1 :] if done else runs
    last = time_of(entity.objects[0].get("status", {}).get("lastSuccessfulTime")) if runs else None
    made = ((raw, time_of(raw["metadata"].get("creationTimestamp"))) for raw in runs)
    return [raw for raw, at in made if not (last and at and at < last)]


def _overdue(entity: Entity, now: datetime) -> Iterator[Said]:
    """A run that has taken far longer than any that finished."""
    times = [
        [time_of(raw.get("status", {}).get(key)) for key in ("startTime", "completionTime")]
        for raw in entity.objects
    ]
    usual = max((end - start for start, end in times if start and end), default=None)
    for run in _unmended_runs(entity)[:1]:
        start = time_of(run.get("status", {}).get("startTime"))
        if usual is not None and start and now - start > 3 * usual + health.RECENT:
            took, before = (duration(each.total_seconds()) for each in (now - start, usual))
            words = f"A run of {entity.title} is stuck: "
            words += f"it is still running after {took}, and others took {before}"
            alone = entity.objects[0].get("spec", {}).get("concurrencyPolicy") == "Forbid"
            words += ", and concurrencyPolicy Forbid lets no other start" * alone
            yield Said(words, "", start + usual, DIRECT)


def _succeeded(job: Raw) -> bool:
    conditions = job.get("status", {}).get("conditions", [])
    return any(c.get("type") == "Complete" and c.get("status") == "True" for c in conditions)
