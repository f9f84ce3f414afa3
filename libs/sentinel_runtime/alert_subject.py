"""The entities that an alert is about, from the conventions of its labels.

A series carries two sets of labels: its own, and those of the target that was scraped. An
exporter's series describe something else, so its target's `pod`, `service` and sometimes
`namespace` say nothing about the trouble.
"""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from sentinel_contracts.base import WORKLOAD_KINDS, is_kind

from .alert_labels import named, namespace_of, plain, service_of, workload_of

_MOST_NAME = 253

# kube-state-metrics and the kubelet name an object in a label called after its kind.
_OBJECTS = {
    "job": ("job_name", "k8s_job_name"),
    "cronjob": ("cronjob", "k8s_cronjob_name"),
    "persistentvolumeclaim": ("persistentvolumeclaim", "k8s_persistentvolumeclaim_name"),
    "persistentvolume": ("persistentvolume",),
    "horizontalpodautoscaler": ("horizontalpodautoscaler", "hpa", "k8s_hpa_name"),
    "resourcequota": ("resourcequota",),
    "poddisruptionbudget": ("poddisruptionbudget",),
}
_WORKLOAD_KINDS = frozenset(kind.lower() for kind in WORKLOAD_KINDS)
_CLUSTER_KINDS = ("node/", "persistentvolume/", "apiservice/")
_PODS = ("pod", "pod_name", "kubernetes_pod_name", "k8s_pod_name")
_NODES = ("exported_node", "node", "nodename", "node_name", "kubernetes_node", "k8s_node_name")
# A proxy's series name the service behind it in one of these.
_BEHIND = ("destination_workload", "destination_service", "dst_deployment", "exported_service")

# These controllers put an object's name in `name`, and its kind only in the metric's name.
_KIND_BY_MARK = {
    "issuer_name": "Certificate",
    "sync_status": "Application",
    "health_status": "Application",
}
_KIND_BY_JOB = {"cert-manager": "Certificate"}
# Applications have labels called `kind` too, but Kubernetes capitalises its kinds.
_CAPITALISED = re.compile(r"[A-Z].*[a-z]")
_API_SERVICE = re.compile(r"v\d+(?:(?:alpha|beta)\d+)?\.[a-z0-9.-]+")
_SCHEDULED = re.compile(r"(.+)-\d{8,10}")

# Its scrape job names a part of the control plane. A rule that has summed every label away, or
# that fires on absence, still begins with the part's name.
_CONTROL_PLANE = {
    "kube-apiserver": ("(?:kube-|kubernetes-)?apiservers?", "KubeAPI|KubeClientCertificate"),
    "kube-scheduler": ("kube-scheduler", "KubeScheduler"),
    "kube-controller-manager": ("kube-controller-manager", "KubeControllerManager"),
    "kube-proxy": ("kube-proxy", "KubeProxy"),
    "etcd": ("kube-etcd", None),
}
_EXPORTS = re.compile(
    r"(?:^|[-_/])(?:kube[-_]state[-_]metrics|ksm|kubelet|cadvisor|black[-_]?box|pushgateway"
    r"|telegraf|statsd|grafana-agent|vmagent|(?:otel|opentelemetry)[-_]?col(?:lector)?"
    r"|[a-z]*exporters?)(?:$|[-_/])"
)
_ON_EACH_NODE = re.compile(r"(?:.*[-_/])?(?:node[-_]?exporter|kubelet|cadvisor|nodes?)")
_HOST = re.compile(r"\[(.+)\](?::\d+)?|([^:/]+)(?::\d+)?")


@dataclass(frozen=True)
class Subject:
    about: list[str]
    """Components, most exact first. None are named if it is a whole namespace or cluster."""
    service: str | None = None
    namespace: str | None = None

    @property
    def component(self) -> str | None:
        """The service if there is one, since that is what people and most tools ask about."""
        return f"service/{self.service}" if self.service else next(iter(self.about), None)


def subject_of(labels: Mapping[str, str]) -> Subject:
    labels = {key: value[:_MOST_NAME].replace("\0", "") for key, value in plain(labels).items()}
    service, namespace = service_of(labels), namespace_of(labels)
    if resource := _custom_resource(labels):
        kind, name = resource
        service = name if kind in _WORKLOAD_KINDS else None
        about = [f"service/{name}" if service else f"{kind}/{name}"]
    elif part := _control_plane(labels):
        return Subject([f"service/kube-system/{part}"], part, "kube-system")
    else:
        about = list(dict.fromkeys(_entities(labels, service))) or list(_node(labels))
    if about and all(component.startswith(_CLUSTER_KINDS) for component in about):
        namespace = None
    return Subject(about, service, namespace)


def _custom_resource(labels: Mapping[str, str]) -> tuple[str, str] | None:
    name = next(named(labels, ("exported_name", "name")), None)
    if name is None:
        return None
    kinds = [
        *named(labels, ("customresource_kind", "kind")),
        *(kind for mark, kind in _KIND_BY_MARK.items() if mark in labels),
        *(kind for job, kind in _KIND_BY_JOB.items() if job in labels.get("job", "")),
        *(["APIService"] if _API_SERVICE.fullmatch(name) else []),
    ]
    kind = next((one.lower() for one in kinds if is_kind(one) and _CAPITALISED.match(one)), None)
    return (kind, name) if kind else None


def _control_plane(labels: Mapping[str, str]) -> str | None:
    job, name = labels.get("job", ""), labels.get("alertname", "")
    for part, (jobs, rules) in _CONTROL_PLANE.items():
        if re.fullmatch(jobs, job) or (rules and re.match(rules, name)):
            return part
    return None


def _entities(labels: Mapping[str, str], service: str | None) -> Iterator[str]:
    objects = [(kind, name) for kind, keys in _OBJECTS.items() for name in named(labels, keys)]
    pod = _pod(labels, service)
    if pod:
        yield f"pod/{pod}"
    for kind, name in objects:
        yield f"{kind}/{name}"
        if kind == "job" and (scheduled := _SCHEDULED.fullmatch(name)):
            yield f"cronjob/{scheduled[1]}"
    if any(kind in ("job", "cronjob") for kind, _ in objects):
        return
    # The monitoring's own parts are never the Affected Service, yet alerts about them exist.
    down = labels.get("alertname") == "TargetDown"
    services = [
        *named(labels, tuple(sorted(_WORKLOAD_KINDS))),
        service,
        pod and workload_of(pod),
        *(n for n in named(labels, ("service",)) if not objects and (down or not _exports(n))),
    ]
    if workload := next(filter(None, services), None):
        yield f"service/{workload}"


def _pod(labels: Mapping[str, str], service: str | None) -> str | None:
    if exported := next(named(labels, ("exported_pod",)), None):
        return exported
    pod = next(named(labels, _PODS), None)
    job = labels.get("job", "")
    # A series about a pod has its uid, the kubelet is no pod, and a sum by pod has no instance.
    if pod is None or "uid" in labels or job in ("kubelet", "cadvisor"):
        return pod
    if any(named(labels, _BEHIND)) and not (service and pod.startswith(service)):
        return None
    summed = "instance" not in labels and not any(named(labels, _NODES))
    measuring = _exports(pod) or labels.get("container") == "kube-state-metrics"
    other = any(named(labels, (*_WORKLOAD_KINDS, *(k for ks in _OBJECTS.values() for k in ks))))
    return None if measuring and (other or not summed) else pod


def _node(labels: Mapping[str, str]) -> Iterator[str]:
    """A node that the labels do not name goes by the address at which it was scraped."""
    if name := next(named(labels, _NODES), None):
        yield f"node/{name}"
    elif _ON_EACH_NODE.fullmatch(labels.get("job", "").lower()) and (
        host := _HOST.fullmatch(labels.get("instance", ""))
    ):
        yield f"node/{host[1] or host[2]}"


def _exports(name: str) -> bool:
    return _EXPORTS.search(name.lower()) is not None
