"""Workloads that are not running as declared, whatever the reason."""

from sentinel_contracts.causes import Cause
from sentinel_contracts.evidence import Basis

from ...kube import health, reads
from ...kube.case import Case, incidental, workload_detector
from ...registry import survey
from ...scene import Scene


@survey
async def unwell_workloads(scene: Scene) -> None:
    result = await reads.workloads(scene)
    for status in result.output.workloads if result.output else []:
        component, pods = status.component, health.live_pods(status)
        failing = health.failing_pods(status, scene.now)
        restarts = [
            container.restart_count
            for pod in pods
            for container in pod.status.container_statuses
            if health.restarted_since(container, scene.since - health.RECENT)
        ]
        if failing or health.lacks_pods(status):
            scene.affected.add(component)
            serving = len(pods) - len(failing)
            # Among many broken workloads, those that broke last are likeliest to be the news.
            made = [t for pod in failing if (t := pod.metadata.creation_timestamp)]
            old = incidental(scene, {component}, max(made, default=None))
            priority = (1.1 if old else 1.5) + (0 if serving else 0.1)
            scene.suspect(component, priority, f"{serving} of {health.desired(status)} pods ready")
        elif restarts:
            scene.suspect(component, 1.05 if max(restarts) > 1 else 0.3, "it restarted recently")


@survey
async def failing_probes(scene: Scene) -> None:
    result = await reads.probes(scene)
    failed = {p.component for p in (result.output.probes if result.output else []) if not p.success}
    for component in failed:
        scene.affected.add(component)
        scene.suspect(component, 1.2, "connection probes fail")


@workload_detector
async def unexplained_outage(case: Case) -> None:
    """Names the component when no other detector can name the cause."""
    reached, probe = await case.reachability()
    unwell = health.is_unwell(case.status, case.scene.now)
    if not unwell and reached is not False:
        return
    objects = [*case.failing, *case.status.replica_sets, case.status.workload]
    latest = next(iter(await case.warnings(objects)), None) if unwell else None
    said = case.quote(latest, f"Kubernetes warns of {latest.event.reason}.") if latest else None
    # A pod that is only unready may be waiting for a dependency, or for its own start-up.
    # One that the kubelet kills for answering late may be starved, or behind a slow network.
    probed = await case.warnings(case.failing, "Unhealthy") if case.crashing else []
    killed = any(warning.message.startswith("Liveness") for warning in probed)
    stuck = (bool(case.crashing) and not killed) or health.lacks_pods(case.status)
    stuck |= bool(latest) and any(pod.status.phase == "Pending" for pod in case.failing)
    serving = len(health.live_pods(case.status)) > len(case.failing)
    state = case.state()
    case.conclude(
        Cause.SERVICE_DEGRADED,
        state.claim if unwell else f"{case.name} refuses connections although its pods are ready.",
        [state, said, None if reached else probe],
        f"Read the Events and the last logs of the pods of {case.name}.",
        basis=Basis.SIGNAL if stuck else Basis.SYMPTOM,
        strength=(0.55 if stuck else 0.5) * (0.35 if serving and not stuck and unwell else 1),
    )
