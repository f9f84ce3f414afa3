"""`infra.*`: the state of workloads and nodes, and every Remediation."""

from typing import Literal, Self

from pydantic import Field, JsonValue, model_validator

from ..base import Component, Model, Time, optional
from ..changes import Difference, ObjectChange
from ..entity import Autoscaler, StuckPod
from ..evidence import EvidenceKind
from . import kubernetes as k8s
from .contract import (
    Filter,
    Permission,
    ReadOutput,
    Receipt,
    ToolContract,
    ToolInput,
    WriteInput,
    write_contract,
)


class ClusterQuery(Filter):
    namespace: str | None = Field(None, description="Null means the environment's own.")
    limit: int = Field(1000, ge=1, le=10_000)


class WorkloadQuery(ClusterQuery):
    """A node selects the workloads with a pod on it. The limit keeps unready ones first."""


class WorkloadStatus(Model):
    component: Component
    workload: k8s.Workload
    replica_sets: list[k8s.Workload] = []
    pods: list[k8s.Pod] = []


class WorkloadList(ReadOutput):
    workloads: list[WorkloadStatus] = []


class EventsQuery(ClusterQuery):
    start: Time | None = Field(None, description="Leave out Events last seen before this.")
    warnings_only: bool = False


class ComponentEvent(Model):
    component: Component | None = Field(description="Whose object the Event is about, if known.")
    event: k8s.Event


class EventList(ReadOutput):
    events: list[ComponentEvent] = Field([], description="Newest first.")


class NodeQuery(Filter):
    limit: int = Field(1000, ge=1, le=10_000)


class NodeList(ReadOutput):
    nodes: list[k8s.Node] = []


class RoutingQuery(ClusterQuery):
    pass


class ServiceRoute(Model):
    component: Component
    service: k8s.Service
    endpoints: k8s.Endpoints | None = None


class Routing(ReadOutput):
    services: list[ServiceRoute] = []
    network_policies: list[k8s.NetworkPolicy] = []


class NamespaceQuery(ToolInput):
    namespace: str | None = Field(None, description="Null means the environment's own.")
    limit: int = Field(1000, ge=1, le=10_000, description="Objects in each typed list.")
    every_kind: bool = Field(False, description="Answer with `listing`, and not the typed lists.")
    further: list[str] = Field(
        [], max_length=500, description="With `every_kind`: more namespaces, or `*` for all."
    )
    cluster_wide: bool = Field(True, description="With `every_kind`: objects of no namespace too.")


class Listing(Model):
    """Objects of every kind, custom resources and Events included, as the API prints them.

    Each is redacted. A Secret has only its key names. `managedFields` keeps, for each manager,
    its time and the fields that it set.
    """

    objects: list[dict[str, JsonValue]] = []
    kinds: list[str] = Field([], description="Those listed in full: what is not here is absent.")
    namespaces: dict[str, list[str]] = Field(
        {}, description="Each that can be read, with its Services and DaemonSets as `Kind/name`."
    )
    changes: list[ObjectChange] = Field([], description="To these objects, oldest first.")
    history_since: Time | None = Field(None, description="No Change after this was missed.")


class NamespaceResources(ReadOutput):
    namespace: str | None = None
    listing: Listing | None = None
    quotas: list[k8s.ResourceQuota] = []
    claims: list[k8s.PersistentVolumeClaim] = []
    volumes: list[k8s.PersistentVolume] = []
    storage_classes: list[k8s.StorageClass] = []
    config_maps: list[k8s.ConfigMap] = []
    service_accounts: list[str] = []
    secrets: dict[str, list[str] | None] | None = Field(
        None, description="Names, each with its key names if known. Null if they cannot be listed."
    )


class OperationQuery(ToolInput):
    operation_id: str
    tool: str = Field(description="The write that was sent; it selects the system to ask.")
    component: Component | None = None
    arguments: dict[str, JsonValue] | None = optional(None, "The write's own.")
    dry_run: bool = optional(False, "Say what it would change. Only the executor may ask.")


class OperationStatus(ReadOutput):
    state: Literal["applied", "in_progress", "failed", "not_found"] = Field(
        "not_found", description="`not_found` proves nothing: the request may be in flight."
    )
    idempotent: bool = Field(False, description="Sending the same id again cannot act twice.")
    reference: str | None = None
    unfinished: bool = Field(False, description="It was applied, and a resend would tidy up.")
    diff: list[Difference] | None = Field(None, description="Of a dry run.")
    pin: str | None = Field(
        None, description="Of a dry run: names the content that it would write."
    )


class Change(WriteInput):
    component: Component
    uid: str | None = optional(None, "The write is refused if the object has another.")


class GuardedChange(Change):
    expected_revision: str = Field(description="The write is refused unless this is current.")


class Rollback(GuardedChange):
    to_revision: str | None = optional(None)
    to_version: str | None = optional(None)
    resume: bool = optional(False, "A paused Deployment is resumed by the same write.")
    change: str | None = optional(None, "Undo this entry of the change history instead.")
    pin: str | None = optional(None, "As its dry run gave it. `change` needs it.")

    @model_validator(mode="after")
    def _names_what_to_return_to(self) -> Self:
        if (self.change is None) == (self.to_revision is None or self.to_version is None):
            raise ValueError("give either to_revision and to_version, or change")
        return self


class Redeploy(GuardedChange):
    to_revision: str
    to_version: str
    pin: str | None = optional(None, "As its dry run gave it.")


class Restart(GuardedChange):
    pod: StuckPod | None = optional(
        None, "Delete only this, if it is not ready. Its uid guards it."
    )


class Bounds(Autoscaler):
    to_least: int = Field(ge=1)
    to_most: int = Field(ge=1)


class Scale(GuardedChange):
    expected_replicas: int = Field(ge=0)
    replicas: int = Field(ge=0, le=10_000)
    autoscaler: Bounds | None = optional(None, "Move these bounds, and leave the count to it.")


class SetFlag(Change):
    flag: str
    enabled: bool


class PurgeCache(Change):
    pattern: str = "*"


class Failover(Change):
    from_region: str
    to_region: str


class SetSchedulable(Change):
    schedulable: bool


class RollbackReceipt(Receipt):
    revision: str | None = None


class RedeployReceipt(Receipt):
    revision: str | None = None


class RestartReceipt(Receipt):
    restarted_at: Time | None = None


class ScaleReceipt(Receipt):
    replicas: int | None = None


class FlagReceipt(Receipt):
    enabled: bool | None = None


class PurgeReceipt(Receipt):
    pattern: str | None = None


class FailoverReceipt(Receipt):
    region: str | None = None


class SchedulableReceipt(Receipt):
    schedulable: bool | None = None


GET_WORKLOAD_STATUS = ToolContract(
    "infra.get_workload_status",
    "Workloads with their ReplicaSets and pods.",
    WorkloadQuery,
    WorkloadList,
    evidence=EvidenceKind.STATE,
)
LIST_EVENTS = ToolContract(
    "infra.list_events", "Kubernetes Events.", EventsQuery, EventList, evidence=EvidenceKind.EVENT
)
GET_NODE_STATUS = ToolContract(
    "infra.get_node_status",
    "Nodes, with labels, taints, capacity and conditions.",
    NodeQuery,
    NodeList,
    evidence=EvidenceKind.STATE,
)
GET_SERVICE_ROUTING = ToolContract(
    "infra.get_service_routing",
    "Services with their endpoints, and network policies.",
    RoutingQuery,
    Routing,
    evidence=EvidenceKind.SPEC,
)
GET_NAMESPACE_RESOURCES = ToolContract(
    "infra.get_namespace_resources",
    "Quotas, storage, ConfigMaps, service accounts and Secrets' names, or objects of every kind.",
    NamespaceQuery,
    NamespaceResources,
    evidence=EvidenceKind.SPEC,
    timeout_seconds=90,
    max_result_bytes=512 * 2**20,
)
GET_OPERATION = ToolContract(
    "infra.get_operation",
    "What the downstream system knows of one write.",
    OperationQuery,
    OperationStatus,
)

ROLLBACK_DEPLOYMENT = write_contract(
    "infra.rollback_deployment",
    "Return a service to an exact earlier revision, or undo a Change to an object of any kind.",
    Rollback,
    RollbackReceipt,
    Permission.REMEDIATION,
)
REDEPLOY_VERSION = write_contract(
    "infra.redeploy_version",
    "Deploy an exact revision again; the reverse of a rollback.",
    Redeploy,
    RedeployReceipt,
    Permission.REMEDIATION,
)
RESTART_WORKLOAD = write_contract(
    "infra.restart_workload",
    "Replace a workload's pods, one after another, or one stuck pod.",
    Restart,
    RestartReceipt,
    Permission.REMEDIATION,
)
SCALE_WORKLOAD = write_contract(
    "infra.scale_workload",
    "Set a workload's replica count, or its autoscaler's bounds.",
    Scale,
    ScaleReceipt,
    Permission.REMEDIATION,
)
SET_FEATURE_FLAG = write_contract(
    "infra.set_feature_flag",
    "Turn a feature flag on or off, or the sync of a GitOps object.",
    SetFlag,
    FlagReceipt,
    Permission.REMEDIATION,
)
PURGE_CACHE = write_contract(
    "infra.purge_cache",
    "Drop a service's cached entries.",
    PurgeCache,
    PurgeReceipt,
    Permission.REMEDIATION,
)
FAILOVER_REGION = write_contract(
    "infra.failover_region",
    "Move a service's traffic to another region.",
    Failover,
    FailoverReceipt,
    Permission.REMEDIATION,
)
SET_NODE_SCHEDULABLE = write_contract(
    "infra.set_node_schedulable",
    "Cordon or uncordon a node.",
    SetSchedulable,
    SchedulableReceipt,
    Permission.REMEDIATION,
)
