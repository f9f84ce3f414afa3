"""The parts of Kubernetes API objects that diagnosis reads.

An API object validates as it is, and `model_dump(by_alias=True)` gives one back.
"""

from pydantic import AliasGenerator, ConfigDict, Field, JsonValue
from pydantic.alias_generators import to_camel

from ..base import Model, Time

DEFAULT_CONTAINER = "kubectl.kubernetes.io/default-container"
"""An annotation that names the application, where a sidecar is listed first."""


class Part(Model):
    # A default of `[]` or `{}` would be deep-copied for each of a cluster's objects.
    model_config = ConfigDict(
        alias_generator=AliasGenerator(alias=to_camel),
        validate_by_name=True,
        serialize_by_alias=True,
        coerce_numbers_to_str=True,
    )


class Reference(Part):
    kind: str | None = None
    name: str = ""
    namespace: str | None = None
    uid: str | None = None
    field_path: str | None = None


class Metadata(Part):
    name: str = ""
    namespace: str | None = None
    uid: str | None = None
    generation: int | None = None
    labels: dict[str, str] = Field(default_factory=dict)
    annotations: dict[str, str] = Field(default_factory=dict)
    owner_references: list[Reference] = Field(default_factory=list)
    finalizers: list[str] = Field(default_factory=list)
    creation_timestamp: Time | None = None
    deletion_timestamp: Time | None = None


class Object(Part):
    kind: str | None = None
    metadata: Metadata = Field(default_factory=Metadata)


class Condition(Part):
    type: str
    status: str
    reason: str | None = None
    message: str | None = None
    last_transition_time: Time | None = None


class Requirement(Part):
    key: str
    operator: str
    values: list[str] = Field(default_factory=list)


class LabelSelector(Part):
    match_labels: dict[str, str] = Field(default_factory=dict)
    match_expressions: list[Requirement] = Field(default_factory=list)


class Handler(Part):
    port: int | str | None = None
    path: str | None = None
    scheme: str | None = None
    command: list[str] = Field(default_factory=list)


class Probe(Part):
    http_get: Handler | None = None
    tcp_socket: Handler | None = None
    grpc: Handler | None = None
    exec: Handler | None = None
    initial_delay_seconds: int = 0
    period_seconds: int = 10
    timeout_seconds: int = 1
    failure_threshold: int = 3


class KeyReference(Part):
    name: str = ""
    key: str | None = None
    optional: bool = False


class ValueSource(Part):
    secret_key_ref: KeyReference | None = None
    config_map_key_ref: KeyReference | None = None


class EnvVar(Part):
    name: str
    value: str | None = None
    value_from: ValueSource | None = None


class EnvSource(Part):
    secret_ref: KeyReference | None = None
    config_map_ref: KeyReference | None = None


class ContainerPort(Part):
    container_port: int
    host_port: int | None = None
    name: str | None = None
    protocol: str = "TCP"


class Resources(Part):
    requests: dict[str, str] = Field(default_factory=dict)
    limits: dict[str, str] = Field(default_factory=dict)


class VolumeMount(Part):
    name: str
    mount_path: str = ""
    read_only: bool = False


class SecurityContext(Part):
    run_as_user: int | None = None
    run_as_non_root: bool | None = None
    fs_group: int | None = None
    read_only_root_filesystem: bool | None = None


class Container(Part):
    name: str
    image: str = ""
    command: list[str] = Field(default_factory=list)
    args: list[str] = Field(default_factory=list)
    env: list[EnvVar] = Field(default_factory=list)
    env_from: list[EnvSource] = Field(default_factory=list)
    ports: list[ContainerPort] = Field(default_factory=list)
    resources: Resources = Field(default_factory=Resources)
    volume_mounts: list[VolumeMount] = Field(default_factory=list)
    liveness_probe: Probe | None = None
    readiness_probe: Probe | None = None
    startup_probe: Probe | None = None
    security_context: SecurityContext | None = None


class VolumeSource(Part):
    name: str | None = None
    claim_name: str | None = None
    secret_name: str | None = None
    optional: bool = False
    read_only: bool = False


class Volume(Part):
    name: str
    persistent_volume_claim: VolumeSource | None = None
    secret: VolumeSource | None = None
    config_map: VolumeSource | None = None
    host_path: dict[str, JsonValue] | None = None


class Taint(Part):
    """A taint, or with `operator` a toleration."""

    key: str | None = None
    value: str | None = None
    effect: str | None = None
    operator: str | None = None


class NodeSelectorTerm(Part):
    match_expressions: list[Requirement] = Field(default_factory=list)
    match_fields: list[Requirement] = Field(default_factory=list)


class NodeSelector(Part):
    node_selector_terms: list[NodeSelectorTerm] = Field(default_factory=list)


class NodeAffinity(Part):
    required_during_scheduling_ignored_during_execution: NodeSelector | None = None


class PodAffinityTerm(Part):
    label_selector: LabelSelector | None = None
    topology_key: str = ""


class PodAffinity(Part):
    required_during_scheduling_ignored_during_execution: list[PodAffinityTerm] = Field(
        default_factory=list
    )


class Affinity(Part):
    node_affinity: NodeAffinity | None = None
    pod_affinity: PodAffinity | None = None
    pod_anti_affinity: PodAffinity | None = None


class PodSpec(Part):
    containers: list[Container] = Field(default_factory=list)
    init_containers: list[Container] = Field(default_factory=list)
    volumes: list[Volume] = Field(default_factory=list)
    node_name: str | None = None
    node_selector: dict[str, str] = Field(default_factory=dict)
    affinity: Affinity | None = None
    tolerations: list[Taint] = Field(default_factory=list)
    service_account_name: str | None = None
    scheduler_name: str | None = None
    priority: int | None = None
    image_pull_secrets: list[Reference] = Field(default_factory=list)
    security_context: SecurityContext | None = None
    host_network: bool = False
    dns_policy: str | None = None
    dns_config: dict[str, JsonValue] | None = None
    host_aliases: list[dict[str, JsonValue]] = Field(default_factory=list)


class StateDetail(Part):
    reason: str | None = None
    message: str | None = None
    exit_code: int | None = None
    started_at: Time | None = None
    finished_at: Time | None = None


class ContainerState(Part):
    waiting: StateDetail | None = None
    running: StateDetail | None = None
    terminated: StateDetail | None = None


class ContainerStatus(Part):
    name: str
    ready: bool = False
    restart_count: int = 0
    state: ContainerState = Field(default_factory=ContainerState)
    last_state: ContainerState = Field(default_factory=ContainerState)


class PodStatus(Part):
    phase: str | None = None
    reason: str | None = None
    message: str | None = None
    pod_ip: str | None = Field(default=None, alias="podIP")
    start_time: Time | None = None
    conditions: list[Condition] = Field(default_factory=list)
    container_statuses: list[ContainerStatus] = Field(default_factory=list)
    init_container_statuses: list[ContainerStatus] = Field(default_factory=list)


class Pod(Object):
    spec: PodSpec = Field(default_factory=PodSpec)
    status: PodStatus = Field(default_factory=PodStatus)


class PodTemplate(Object):
    spec: PodSpec = Field(default_factory=PodSpec)


class WorkloadSpec(Part):
    replicas: int | None = None
    paused: bool = False
    selector: LabelSelector | None = None
    template: PodTemplate = Field(default_factory=PodTemplate)


class WorkloadState(Part):
    replicas: int = 0
    ready_replicas: int = 0
    available_replicas: int = 0
    updated_replicas: int = 0
    observed_generation: int | None = None
    desired_number_scheduled: int | None = None
    number_ready: int | None = None
    conditions: list[Condition] = Field(default_factory=list)


class Workload(Object):
    """A Deployment, StatefulSet, DaemonSet or ReplicaSet."""

    spec: WorkloadSpec = Field(default_factory=WorkloadSpec)
    status: WorkloadState = Field(default_factory=WorkloadState)


class Event(Object):
    involved_object: Reference = Field(default_factory=Reference)
    type: str = "Normal"
    reason: str = ""
    message: str = ""
    count: int | None = None
    first_timestamp: Time | None = None
    last_timestamp: Time | None = None
    event_time: Time | None = None


class NodeSpec(Part):
    unschedulable: bool = False
    taints: list[Taint] = Field(default_factory=list)


class NodeStatus(Part):
    allocatable: dict[str, str] = Field(default_factory=dict)
    capacity: dict[str, str] = Field(default_factory=dict)
    conditions: list[Condition] = Field(default_factory=list)
    node_info: dict[str, JsonValue] = Field(default_factory=dict)


class Node(Object):
    spec: NodeSpec = Field(default_factory=NodeSpec)
    status: NodeStatus = Field(default_factory=NodeStatus)


class ServicePort(Part):
    port: int
    target_port: int | str | None = None
    name: str | None = None
    protocol: str = "TCP"
    app_protocol: str | None = None


class ServiceSpec(Part):
    type: str = "ClusterIP"
    cluster_ip: str | None = Field(default=None, alias="clusterIP")
    selector: dict[str, str] = Field(default_factory=dict)
    ports: list[ServicePort] = Field(default_factory=list)


class Service(Object):
    spec: ServiceSpec = Field(default_factory=ServiceSpec)


class Address(Part):
    ip: str
    node_name: str | None = None
    target_ref: Reference | None = None


class Subset(Part):
    addresses: list[Address] = Field(default_factory=list)
    not_ready_addresses: list[Address] = Field(default_factory=list)
    ports: list[ServicePort] = Field(default_factory=list)


class Endpoints(Object):
    subsets: list[Subset] = Field(default_factory=list)


class NetworkPolicy(Object):
    spec: dict[str, JsonValue] = Field(default_factory=dict)


class QuotaAmounts(Part):
    hard: dict[str, str] = Field(default_factory=dict)
    used: dict[str, str] = Field(default_factory=dict)


class ResourceQuota(Object):
    spec: QuotaAmounts = Field(default_factory=QuotaAmounts)
    status: QuotaAmounts = Field(default_factory=QuotaAmounts)


class StorageSpec(Part):
    """Of a claim or of a volume."""

    access_modes: list[str] = Field(default_factory=list)
    storage_class_name: str | None = None
    resources: Resources = Field(default_factory=Resources)
    capacity: dict[str, str] = Field(default_factory=dict)
    selector: LabelSelector | None = None
    volume_name: str | None = None
    claim_ref: Reference | None = None


class StorageStatus(Part):
    phase: str | None = None


class PersistentVolumeClaim(Object):
    spec: StorageSpec = Field(default_factory=StorageSpec)
    status: StorageStatus = Field(default_factory=StorageStatus)


class PersistentVolume(Object):
    spec: StorageSpec = Field(default_factory=StorageSpec)
    status: StorageStatus = Field(default_factory=StorageStatus)


class StorageClass(Object):
    provisioner: str = ""
    volume_binding_mode: str | None = None


class ConfigMap(Object):
    data: dict[str, str] = Field(default_factory=dict)
