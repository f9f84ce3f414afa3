"""Objects that the API server refuses to create."""

import re
from collections.abc import Iterator

from sentinel_contracts.base import name_of
from sentinel_contracts.causes import Cause
from sentinel_contracts.evidence import Basis, Evidence, EvidenceKind
from sentinel_contracts.tools import infra
from sentinel_contracts.tools import kubernetes as k8s

from ...estate import health
from ...estate.matching import amount, carries, requested
from .case import Case
from .place import Place

_NO_ACCOUNT = re.compile(r'serviceaccount "([^"]+)" not found')
_REFUSAL = re.compile(r"exceeded quota: ([^\s,]+), requested: (\S+)")
_UNSPECIFIED = re.compile(r"failed quota: ([^\s:]+): must specify ([\w./-]+)")

_DEMANDS = ("replicas", "minReplicas", "resources")
_CAUSES = (
    (r"cpu$", Cause.QUOTA_CPU_EXCEEDED),
    (r"memory$", Cause.QUOTA_MEMORY_EXCEEDED),
    (r"storage$|persistentvolumeclaims$", Cause.QUOTA_STORAGE_EXCEEDED),
    (r"pods$", Cause.QUOTA_PODS_EXCEEDED),
    (r"^(?:count/)?services", Cause.QUOTA_SERVICES_EXCEEDED),
)


def service_account(case: Case) -> None:
    if not health.is_unwell(case.status, case.scene.now):
        return
    account = case.template.service_account_name or "default"
    refusals = _refusals(case)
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
    accounts = case.place.known("ServiceAccount") or {}
    if account in accounts or not (accounts or (said and said == refusals[0])):
        return
    if not said and account == "default":
        return
    claim = f"{case.name} runs as the service account {account}, which does not exist."
    case.conclude(
        Cause.SERVICE_ACCOUNT_MISSING,
        f"No pod of {case.name} can be created: its service account {account} does not exist.",
        [
            case.note(EvidenceKind.SPEC, claim) if accounts else None,
            case.quote(said, f"The API server refuses its pods: {account} is not found."),
            case.state(),
        ],
        f"Create the service account {account}, or correct serviceAccountName in {case.name}.",
        strength=0.95 if said else 0.8,
        fields=["serviceAccountName"],
        blames=("ServiceAccount", account),
    )


def pods_over_quota(case: Case) -> None:
    if not health.lacks_pods(case.status):
        return
    quotas = {quota.metadata.name: quota for quota in case.place.of("ResourceQuota")}
    for warning in _refusals(case):
        for name, key, asked in _refused(warning.message):
            quota = quotas.get(name)
            # With no quota in sight, they were either all removed or not read.
            if (quota and _exceeds(quota, key, asked)) or not quotas:
                said = case.quote(warning, f"The quota {name} refuses pods of {case.name} ({key}).")
                spec = _usage(case, quota, key) if quota else None
                blocked = f"pods of {case.name} cannot be created"
                _over(case, name, key, blocked, [said, spec], 0.95 if quota else 0.65)
                return
    for name, quota in quotas.items():
        for key in _hard(quota):
            if (asked := _pod_needs(case.template, key)) and _exceeds(quota, key, asked):
                spec = _usage(case, quota, key)
                _over(case, name, key, f"no further pod of {case.name} fits", [spec], 0.8)
                return


def claim_over_quota(case: Case) -> None:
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
    missing = wanted - {claim.metadata.name for claim in case.place.of("PersistentVolumeClaim")}
    bounds = [
        (quota, key)
        for quota in case.place.of("ResourceQuota")
        for key in _hard(quota)
        if _cause(key) is Cause.QUOTA_STORAGE_EXCEEDED and "ephemeral" not in key
    ]
    if not missing or not bounds:
        return
    quota, key = max(bounds, key=lambda bound: _share_used(*bound))
    if key.endswith("claims") and _share_used(quota, key) < 1:
        return
    warnings = case.warnings(case.failing, "FailedScheduling")
    absent = f"The claim {min(missing)}, which {case.name} mounts, does not exist."
    evidence = [
        _usage(case, quota, key),
        case.note(EvidenceKind.SPEC, absent),
        case.quote(next(iter(warnings), None), "The scheduler cannot find the pod's claim."),
    ]
    blocked = f"the claim {min(missing)} of {case.name} cannot be created"
    _over(case, quota.metadata.name, key, blocked, evidence, 0.85)


def service_over_quota(case: Case) -> None:
    if not case.place.routes or not _needs_service(case.status, case.place):
        return
    reached, probe = case.reachability()
    called = any(callee == case.status.component for _, callee in case.place.calls)
    if reached or (reached is None and not called):
        return
    claim = f"The Service of {case.name} does not exist."
    evidence = [case.note(EvidenceKind.STATE, claim), probe]
    for quota in case.place.of("ResourceQuota"):
        for key in _hard(quota):
            if _cause(key) is Cause.QUOTA_SERVICES_EXCEEDED and _share_used(quota, key) >= 1:
                usage = _usage(case, quota, key)
                blocked = f"the Service of {case.name} cannot be created"
                _over(case, quota.metadata.name, key, blocked, [usage, *evidence], 0.9)
                return
    if reached is False:
        summary = f"Nothing routes to {case.name}: its Service does not exist."
        correction = f"Create the Service of {case.name} again."
        case.conclude(
            Cause.SERVICE_DEGRADED, summary, evidence, correction, basis=Basis.SIGNAL, strength=0.7
        )


def _needs_service(status: infra.WorkloadStatus, place: Place) -> bool:
    """It serves a port, and has no Service that callers in the cluster would use."""
    serves = any(container.ports for container in health.template(status).containers)
    if not serves or name_of(status.component) in place.service_names:
        return False
    labels = status.workload.spec.template.metadata.labels
    specs = (r.service.spec for r in (*place.routes_of[status.component], *place.routes))
    return not any(
        s.type == "ClusterIP" and s.selector and carries(labels, s.selector) for s in specs
    )


def _refusals(case: Case) -> list[k8s.Event]:
    return case.warnings([case.status.workload, *case.status.replica_sets], "FailedCreate")


def _refused(message: str) -> Iterator[tuple[str, str, float]]:
    """The quota, the key, and how much was asked for. An unstated request counts as unbounded."""
    if match := _REFUSAL.search(message):
        for key, quantity in re.findall(r"([^=,]+)=([^,]+)", match[2]):
            if _cause(key):
                yield match[1], key, amount(quantity)
    elif (match := _UNSPECIFIED.search(message)) and _cause(match[2]):
        yield match[1], match[2], float("inf")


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


def _usage(case: Case, quota: k8s.ResourceQuota, key: str) -> Evidence:
    claim = f"The quota {quota.metadata.name} limits {key} to {_hard(quota)[key]}, "
    claim += f"with {quota.status.used.get(key, '0')} in use."
    sources = case.place.estate.sources
    return case.scene.observe(f"namespace/{case.namespace}", EvidenceKind.SPEC, claim, *sources)


def _grew(case: Case, quota: str) -> bool:
    """The quota is as it was, and the workload has just been changed to ask for more."""
    estate, own = case.place.estate, {case.entity.name}
    own |= {raw["metadata"]["name"] for raw in case.autoscalers}
    lately = [
        change
        for change in estate.changes
        if change.namespace == case.namespace and change.at >= case.scene.since - health.RECENT
    ]
    if any((change.kind, change.name) == ("ResourceQuota", quota) for change in lately):
        return False
    asked = (each for change in lately if change.name in own for each in change.differences)
    return any(
        set(each.path.split(".")) & set(_DEMANDS) and amount(each.after) > amount(each.before)
        for each in asked
        if not (case.autoscalers and each.path == "spec.replicas")
    )


def _over(
    case: Case, quota: str, key: str, blocked: str, evidence: list[Evidence | None], strength: float
) -> None:
    grew = _grew(case, quota)
    case.conclude(
        _cause(key) or Cause.SERVICE_DEGRADED,
        f"The namespace {case.namespace} has reached its quota of {key} ({quota}), so {blocked}.",
        [*evidence, case.state() if health.is_unwell(case.status, case.scene.now) else None],
        f"Raise the limit on {key} in the ResourceQuota {quota}, or remove what "
        f"{case.namespace} no longer needs.",
        component=None if grew else f"namespace/{case.namespace}",
        fields=_DEMANDS if grew else (),
        strength=strength,
        facts={"quota": quota},
        blames=("ResourceQuota", quota),
    )
