"""Objects that the API server refuses to create."""

import re
from collections.abc import Iterator

from sentinel_contracts.base import kind_of, name_of
from sentinel_contracts.causes import Cause
from sentinel_contracts.evidence import Basis, Evidence, EvidenceKind
from sentinel_contracts.tools import infra
from sentinel_contracts.tools import kubernetes as k8s
from sentinel_contracts.tools.contract import ToolResult

from ...kube import health, reads
from ...kube.case import Case, Warning, workload_detector
from ...kube.rules import amount, carries, requested
from ...registry import survey
from ...scene import Scene

_NO_ACCOUNT = re.compile(r'serviceaccount "([^"]+)" not found')
_REFUSAL = re.compile(r"exceeded quota: ([^\s,]+), requested: (\S+)")
_UNSPECIFIED = re.compile(r"failed quota: ([^\s:]+): must specify ([\w./-]+)")

_CAUSES = (
    (r"cpu$", Cause.QUOTA_CPU_EXCEEDED),
    (r"memory$", Cause.QUOTA_MEMORY_EXCEEDED),
    (r"storage$|persistentvolumeclaims$", Cause.QUOTA_STORAGE_EXCEEDED),
    (r"pods$", Cause.QUOTA_PODS_EXCEEDED),
    (r"^(?:count/)?services", Cause.QUOTA_SERVICES_EXCEEDED),
)

Resources = ToolResult[infra.NamespaceResources]


@workload_detector
async def service_account(case: Case) -> None:
    if not health.is_unwell(case.status, case.scene.now):
        return
    account = case.template.service_account_name or "default"
    refusals = await _refusals(case)
    said = next((w for w in refusals if account in _NO_ACCOUNT.findall(w.message)), None)
    if not health.lacks_pods(case.status):
        if said:
            case.rule_out(
                Cause.SERVICE_ACCOUNT_MISSING,
                f"Pods of {case.name} were refused for want of the service account {account}.",
                [case.quote(said, f"The service account {account} was once not found.")],
                "Its pods have been created since.",
            )
        return
    result = await reads.resources(case.scene)
    accounts = result.output.service_accounts if result.output else []
    # Every namespace has an account, so an empty list means that they were not read.
    if account in accounts or not (accounts or (said and said == refusals[0])):
        return
    if not said and account == "default":
        return
    claim = f"{case.name} runs as the service account {account}, which does not exist."
    case.conclude(
        Cause.SERVICE_ACCOUNT_MISSING,
        f"No pod of {case.name} can be created: its service account {account} does not exist.",
        [
            case.note(EvidenceKind.SPEC, claim, case.source, result) if accounts else None,
            case.quote(said, f"The API server refuses its pods: {account} is not found."),
            case.state(),
        ],
        f"Create the service account {account}, or correct serviceAccountName in {case.name}.",
        strength=0.95 if said else 0.8,
        part=lambda spec: spec.service_account_name,
    )


@workload_detector
async def pods_over_quota(case: Case) -> None:
    if not health.lacks_pods(case.status):
        return
    result = await reads.resources(case.scene)
    quotas = {quota.metadata.name: quota for quota in _quotas(result)}
    for warning in await _refusals(case):
        for name, key, asked in _refused(warning.message):
            quota = quotas.get(name)
            # With no quota in sight, they were either all removed or not read.
            if (quota and _exceeds(quota, key, asked)) or not quotas:
                said = case.quote(warning, f"The quota {name} refuses pods of {case.name} ({key}).")
                spec = _usage(case.scene, case.namespace, result, quota, key) if quota else None
                blocked = f"pods of {case.name} cannot be created"
                _over(case, name, key, blocked, [said, spec], 0.95 if quota else 0.65)
                return
    for name, quota in quotas.items():
        for key in _hard(quota):
            if (asked := _pod_needs(case.template, key)) and _exceeds(quota, key, asked):
                spec = _usage(case.scene, case.namespace, result, quota, key)
                _over(case, name, key, f"no further pod of {case.name} fits", [spec], 0.8)
                return


@workload_detector
async def claim_over_quota(case: Case) -> None:
    """A refused claim leaves no Event of its own, only a pod that waits for it."""
    wanted = {
        claim.claim_name
        for pod in case.failing
        if health.is_unplaced(pod)
        for volume in pod.spec.volumes
        if (claim := volume.persistent_volume_claim) and claim.claim_name
    }
    if not wanted:
        return
    result = await reads.resources(case.scene)
    missing = wanted - {c.metadata.name for c in (result.output.claims if result.output else [])}
    bounds = [
        (quota, key)
        for quota in _quotas(result)
        for key in _hard(quota)
        if _cause(key) is Cause.QUOTA_STORAGE_EXCEEDED and "ephemeral" not in key
    ]
    if not missing or not bounds:
        return
    quota, key = max(bounds, key=lambda bound: _share_used(*bound))
    if key.endswith("claims") and _share_used(quota, key) < 1:
        return
    warnings = await case.warnings(case.failing, "FailedScheduling")
    absent = f"The claim {min(missing)}, which {case.name} mounts, does not exist."
    evidence = [
        _usage(case.scene, case.namespace, result, quota, key),
        case.note(EvidenceKind.SPEC, absent, case.source, result),
        case.quote(next(iter(warnings), None), "The scheduler cannot find the pod's claim."),
    ]
    blocked = f"the claim {min(missing)} of {case.name} cannot be created"
    _over(case, quota.metadata.name, key, blocked, evidence, 0.85)


@survey
async def services_over_quota(scene: Scene) -> None:
    """A refused Service leaves no Event either, only a workload that nothing routes to."""
    result = await reads.resources(scene)
    for quota in _quotas(result):
        for key in _hard(quota):
            if _cause(key) is Cause.QUOTA_SERVICES_EXCEEDED and _share_used(quota, key) >= 1:
                for component in await _without_service(scene):
                    scene.suspect(component, 1.3, "it has no Service, and the quota is used up")


@workload_detector
async def service_over_quota(case: Case) -> None:
    routing = await reads.routing(case.scene)
    if not routing.output or not _needs_service(case.status, routing.output):
        return
    result = await reads.resources(case.scene)
    reached, probe = await case.reachability()
    called = any(callee == case.status.component for _, callee in case.scene.calls)
    if reached or (reached is None and not called):
        return
    claim = f"The Service of {case.name} does not exist."
    evidence = [case.note(EvidenceKind.STATE, claim, routing, case.source), probe]
    for quota in _quotas(result):
        for key in _hard(quota):
            if _cause(key) is Cause.QUOTA_SERVICES_EXCEEDED and _share_used(quota, key) >= 1:
                usage = _usage(case.scene, case.namespace, result, quota, key)
                blocked = f"the Service of {case.name} cannot be created"
                _over(case, quota.metadata.name, key, blocked, [usage, *evidence], 0.9)
                return
    if reached is False:
        summary = f"Nothing routes to {case.name}: its Service does not exist."
        correction = f"Create the Service of {case.name} again."
        case.conclude(
            Cause.SERVICE_DEGRADED, summary, evidence, correction, basis=Basis.SIGNAL, strength=0.7
        )


@survey
async def new_quota_used_up(scene: Scene) -> None:
    """A full quota is ordinary, unless it arrived with the trouble."""
    result = await reads.resources(scene)
    for quota in _quotas(result):
        made, namespace = quota.metadata.creation_timestamp, quota.metadata.namespace
        for key in _hard(quota):
            cause, name = _cause(key), quota.metadata.name
            new = made is not None and made >= scene.since - health.RECENT
            if cause and namespace and new and _share_used(quota, key) >= 1:
                scene.propose(
                    f"namespace/{namespace}",
                    cause,
                    f"The new quota {name} leaves no room for {key}.",
                    basis=Basis.SYMPTOM,
                    strength=0.6,
                    supporting=[_usage(scene, namespace, result, quota, key)],
                    correction=f"Raise {key} in the ResourceQuota {name}.",
                )


async def _without_service(scene: Scene) -> list[str]:
    workloads, routing = await reads.workloads(scene), await reads.routing(scene)
    if not workloads.output or not routing.output:
        return []
    return [s.component for s in workloads.output.workloads if _needs_service(s, routing.output)]


def _needs_service(status: infra.WorkloadStatus, routing: infra.Routing) -> bool:
    """It serves a port, and has no Service that callers in the cluster would use."""
    if kind_of(status.component) != "service" or not routing.services:
        return False
    labels = status.workload.spec.template.metadata.labels
    for route in routing.services:
        spec = route.service.spec
        inside = spec.type == "ClusterIP" and spec.selector and carries(labels, spec.selector)
        if inside or route.service.metadata.name == name_of(status.component):
            return False
    return any(container.ports for container in health.template(status).containers)


async def _refusals(case: Case) -> list[Warning]:
    return await case.warnings([case.status.workload, *case.status.replica_sets], "FailedCreate")


def _refused(message: str) -> Iterator[tuple[str, str, float]]:
    """The quota, the key, and how much was asked for. An unstated request counts as unbounded."""
    if match := _REFUSAL.search(message):
        for key, quantity in re.findall(r"([^=,]+)=([^,]+)", match[2]):
            if _cause(key):
                yield match[1], key, amount(quantity)
    elif (match := _UNSPECIFIED.search(message)) and _cause(match[2]):
        yield match[1], match[2], float("inf")


def _quotas(result: Resources) -> list[k8s.ResourceQuota]:
    return result.output.quotas if result.output else []


def _hard(quota: k8s.ResourceQuota) -> dict[str, str]:
    return quota.spec.hard or quota.status.hard


def _cause(key: str) -> Cause | None:
    return next((cause for pattern, cause in _CAUSES if re.search(pattern, key)), None)


def _exceeds(quota: k8s.ResourceQuota, key: str, asked: float) -> bool:
    hard = _hard(quota)
    return key in hard and round(amount(quota.status.used.get(key)) + asked, 9) > amount(hard[key])


def _share_used(quota: k8s.ResourceQuota, key: str) -> float:
    hard = amount(_hard(quota)[key])
    return amount(quota.status.used.get(key)) / hard if hard else 1.0


def _pod_needs(spec: k8s.PodSpec, key: str) -> float:
    if _cause(key) is Cause.QUOTA_PODS_EXCEEDED:
        return 1
    bound, _, resource = key.rpartition(".")
    return requested(spec, resource, limit=bound == "limits")


def _usage(
    scene: Scene, namespace: str, result: Resources, quota: k8s.ResourceQuota, key: str
) -> Evidence:
    claim = f"The quota {quota.metadata.name} limits {key} to {_hard(quota)[key]}, "
    claim += f"with {quota.status.used.get(key, '0')} in use."
    return scene.observe(f"namespace/{namespace}", EvidenceKind.SPEC, claim, result)


def _over(
    case: Case, quota: str, key: str, blocked: str, evidence: list[Evidence | None], strength: float
) -> None:
    case.conclude(
        _cause(key) or Cause.SERVICE_DEGRADED,
        f"The namespace {case.namespace} has reached its quota of {key} ({quota}), so {blocked}.",
        [*evidence, case.state() if health.is_unwell(case.status, case.scene.now) else None],
        f"Raise the limit on {key} in the ResourceQuota {quota}, or remove what "
        f"{case.namespace} no longer needs.",
        component=f"namespace/{case.namespace}",
        strength=strength,
        facts={"quota": quota},
    )
