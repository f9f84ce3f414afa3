"""Pods that cannot look up names."""

import re

from sentinel_contracts.causes import Cause
from sentinel_contracts.evidence import Basis, EvidenceKind
from sentinel_contracts.tools import kubernetes as k8s

from ...kube import health, reads
from ...kube.addresses import Directory
from ...kube.case import Case, workload_detector
from ...kube.rules import listed
from ...registry import survey
from ...scene import Scene

LOOKUP_FAILED = re.compile(
    r"UnknownHostException:? ?([\w.-]*)|lookup ([\w.-]+)(?: on \S+)?: "
    r"|(?:ENOTFOUND|EAI_AGAIN) ([\w.-]+)"
    r"|(?:[Cc]ould not (?:resolve|translate) host(?: name)?:?|DNS resolution failed for"
    r"|host not found in upstream|Unknown (?:MySQL )?server host) [\"']?([\w.-]+)"
    r"|failure in name resolution|Name or service not known|Name does not resolve"
)


@survey
async def own_resolvers(scene: Scene) -> None:
    result = await reads.workloads(scene)
    for status in result.output.workloads if result.output else []:
        if health.template(status).dns_policy in ("None", "Default"):
            scene.suspect(status.component, 0.6, "it does not use the cluster's DNS")


@workload_detector
async def name_resolution(case: Case) -> None:
    spec = case.failing[0].spec if case.failing else case.template
    bypass = _bypass(spec) or _bypass(case.template)
    if not bypass and not case.crashing:
        return
    logged = await case.logged(LOOKUP_FAILED)
    time = logged.line.time if logged else None
    if not case.failing and not (time and time >= case.scene.since - health.RECENT):
        return
    started = any(pod.status.phase == "Running" for pod in case.failing)
    if not logged and not (bypass and (case.crashing or started)):
        return
    host = next(filter(None, logged.match.groups()), "") if logged else ""
    routing = await reads.routing(case.scene)
    directory = Directory(routing.output.services if routing.output else [], case.namespace)
    said = case.quote(logged, f"{case.name} logs that it cannot look up {host or 'a name'}.")
    state = case.state() if case.failing else None

    if not bypass and host and directory.routes and not directory.resolve(host):
        claim = f"No Service in {case.namespace} is named {host}."
        case.conclude(
            Cause.DEPENDENCY_ADDRESS_WRONG,
            f"{case.name} exits because it looks for {host}, a name that does not exist.",
            [said, case.note(EvidenceKind.SPEC, claim, routing), state],
            f"Correct the address {host} in the configuration of {case.name}.",
            basis=Basis.SIGNAL,
            strength=0.72,
            part=lambda template: [(c.env, c.env_from, c.args) for c in template.containers],
        )
        return
    case.conclude(
        Cause.DNS_RESOLUTION_FAILURE,
        f"{case.name} cannot look up names: {bypass}."
        if bypass
        else f"{case.name} cannot look up {host or 'names'}.",
        [
            case.note(EvidenceKind.SPEC, f"In the pods of {case.name}, {bypass}.")
            if bypass
            else None,
            said,
            state,
        ],
        f"Give {case.name} the cluster's DNS again (dnsPolicy ClusterFirst)."
        if bypass
        else f"Check the cluster's DNS, and that network policies let {case.name} reach it.",
        # Without a setting to blame, the name may have been missing only while the pod started.
        basis=Basis.MECHANISM if bypass and (logged or case.crashing) else Basis.SIGNAL,
        strength=0.94 if bypass and logged else 0.7,
        part=lambda template: (template.dns_policy, template.dns_config, template.host_network),
    )


def _bypass(spec: k8s.PodSpec) -> str | None:
    servers = (spec.dns_config or {}).get("nameservers")
    if spec.dns_policy == "None":
        names = listed(map(str, servers)) if isinstance(servers, list) else "no server"
        return f"dnsPolicy None sends lookups to {names} instead of the cluster's DNS"
    if spec.dns_policy == "Default":
        return "dnsPolicy Default sends lookups to the node's resolver, which knows no Services"
    if spec.host_network and spec.dns_policy in (None, "ClusterFirst"):
        return "hostNetwork without ClusterFirstWithHostNet sends lookups to the node's resolver"
    return None
