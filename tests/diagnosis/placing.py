"""Pods that are not admitted, not scheduled, or left without storage or a node."""

from .cases import fault, near_miss
from .shop import CONTROL, WORKERS

REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
MARKET = "namespace/market"
CLOSED = "1 node(s) were unschedulable"
MISMATCH = "node(s) didn't match Pod's node affinity/selector"
NO_ACCOUNT = 'error looking up service account market/robot: serviceaccount "robot" not found'


def over(key, asked, hard):
    return (
        f"exceeded quota: cap, requested: {key}={asked}, used: {key}={hard}, limited: {key}={hard}"
    )


@fault("basket", "service_account_missing", unlike=["scaled_to_zero"])
def account_absent(shop):
    shop["basket"].spec["serviceAccountName"] = "robot"
    shop.refuse("basket", NO_ACCOUNT)


@near_miss("service_account_missing")
def account_created_just_after_the_deployment(shop):
    shop["basket"].spec["serviceAccountName"] = "robot"
    shop.add("ServiceAccount", "robot")
    shop.event("basket", "FailedCreate", NO_ACCOUNT, kind="ReplicaSet")


@fault(MARKET, "quota_cpu_exceeded", unlike=["service_account_missing", "quota_memory_exceeded"])
def cpu_quota_behind_a_stale_refusal(shop):
    shop["basket"].spec["serviceAccountName"] = "robot"
    shop.add("ServiceAccount", "robot")
    shop.event("basket", "FailedCreate", NO_ACCOUNT, kind="ReplicaSet", ago=200)
    shop.quota("requests.cpu", "500m", "500m")
    shop.refuse("basket", over("requests.cpu", "100m", "500m"))


@fault(MARKET, "quota_memory_exceeded")
def memory_quota(shop):
    shop.quota("limits.memory", "1280Mi", "1280Mi")
    shop.refuse("billing", over("limits.memory", "256Mi", "1280Mi"))


@fault(MARKET, "quota_cpu_exceeded")
def quota_demands_a_limit(shop):
    shop.quota("limits.cpu", "8", "0")
    shop.refuse("billing", "failed quota: cap: must specify limits.cpu for: main")


@fault(MARKET, "quota_pods_exceeded")
def pod_quota(shop):
    shop.quota("pods", "5", "5")
    shop.refuse("billing", over("pods", "1", "5"))


@near_miss("quota_cpu_exceeded", "quota_pods_exceeded", "quota_services_exceeded")
def full_quotas_that_block_nothing(shop):
    hard = {"pods": "6", "services": "6", "requests.cpu": "600m"}
    shop.add("ResourceQuota", "cap", spec={"hard": hard}, status={"hard": hard, "used": hard})
    shop.event("billing", "FailedCreate", over("pods", "1", "5"), kind="ReplicaSet")


@fault(MARKET, "quota_services_exceeded", unlike=["dependency_address_wrong"])
def service_refused(shop):
    shop.quota("services", "5", "5")
    shop["stash"].service = None
    shop.unreachable["stash"] = WORKERS
    shop.crashing("basket")
    shop.log("basket", "dial tcp: lookup stash on 10.96.0.10:53: no such host")


@near_miss("quota_services_exceeded", unwell="stash")
def service_deleted_under_a_roomy_quota(shop):
    shop.quota("services", "20", "5")
    shop["stash"].service = None
    shop.unreachable["stash"] = WORKERS


@fault(MARKET, "quota_storage_exceeded")
def claim_refused(shop):
    shop.quota("requests.storage", "500Mi", "0")
    shop.objects.remove(shop.claim)
    shop.pending("stash", 'persistentvolumeclaim "stash-claim" not found')


@fault(MARKET, "quota_storage_exceeded")
def ephemeral_storage_quota(shop):
    shop.quota("requests.ephemeral-storage", "1Gi", "1Gi")
    shop.refuse("billing", over("requests.ephemeral-storage", "200Mi", "1Gi"))


@near_miss("quota_storage_exceeded", unwell="stash")
def claim_deleted_under_a_roomy_quota(shop):
    shop.quota("persistentvolumeclaims", "5", "0")
    shop.objects.remove(shop.claim)
    shop.pending("stash", 'persistentvolumeclaim "stash-claim" not found')


@fault("billing", "cpu_request_unschedulable", unlike=["nodes_cordoned", "scheduler_down"])
def too_much_cpu(shop):
    shop["billing"].container["resources"]["requests"]["cpu"] = "3950m"
    shop.pending("billing", f"{CLOSED}, 2 Insufficient cpu")


@fault("billing", "memory_request_unschedulable", unlike=["cpu_request_unschedulable"])
def too_much_memory(shop):
    shop["billing"].container["resources"]["limits"]["memory"] = "9Gi"
    shop.pending("billing", f"{CLOSED}, 2 Insufficient memory")


@near_miss("memory_request_unschedulable", "nodes_cordoned", unwell="billing")
def device_that_no_node_has(shop):
    shop.pending("billing", f"{CLOSED}, 2 Insufficient example.com/gpu")


@fault("basket", "node_selector_unmet", unlike=["node_affinity_unmet"])
def selector_unmet_beside_an_affinity_that_is_met(shop):
    require_label(shop["basket"], "kubernetes.io/hostname", WORKERS)
    shop["basket"].spec["nodeSelector"] = {"disk": "ssd"}
    shop.pending("basket", f"{CLOSED}, 2 {MISMATCH}")


@fault("basket", "node_affinity_unmet", unlike=["node_selector_unmet"])
def affinity_unmet_beside_a_selector_that_is_met(shop):
    require_label(shop["basket"], "zone", ["north"])
    shop["basket"].spec["nodeSelector"] = {"kubernetes.io/hostname": WORKERS[0]}
    shop.pending("basket", f"{CLOSED}, 2 {MISMATCH}")


def require_label(workload, key, values):
    term = {"matchExpressions": [{"key": key, "operator": "In", "values": values}]}
    workload.spec["affinity"] = {"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": [term]}}}


@fault("basket", "nodes_cordoned", unlike=["node_selector_unmet", "taint_not_tolerated"])
def its_only_node_is_cordoned(shop):
    taint = {"key": "node.kubernetes.io/unschedulable", "effect": "NoSchedule"}
    shop.nodes[WORKERS[0]]["spec"] = {"unschedulable": True, "taints": [taint]}
    shop["basket"].spec["nodeSelector"] = {"kubernetes.io/hostname": WORKERS[0]}
    shop.pending("basket", f"1 {MISMATCH}, 2 node(s) were unschedulable")


@fault("basket", "taint_not_tolerated")
def toleration_of_another_value(shop):
    for node in WORKERS:
        shop.nodes[node]["spec"]["taints"] = [{"key": "pool", "value": "a", "effect": "NoSchedule"}]
    shop["basket"].spec["tolerations"] = [{"key": "pool", "value": "b"}]
    shop.pending("basket", f"{CLOSED}, 2 node(s) had untolerated taint {{pool: a}}")


@near_miss("taint_not_tolerated", "nodes_cordoned")
def closed_nodes_that_no_pod_waits_for(shop):
    shop.nodes[WORKERS[0]]["spec"]["unschedulable"] = True
    shop.nodes[WORKERS[1]]["spec"]["taints"] = [{"key": "pool", "effect": "NoSchedule"}]


def shun(workload, *apps):
    selector = {"matchExpressions": [{"key": "app", "operator": "In", "values": apps}]}
    term = {"labelSelector": selector, "topologyKey": "kubernetes.io/hostname"}
    workload.spec["affinity"] = {"podAntiAffinity": {REQUIRED: [term]}}


@fault("basket", "pod_anti_affinity_unmet")
def more_replicas_than_nodes(shop):
    basket = shop["basket"]
    shun(basket, "basket")
    basket.replicas = 3
    basket.pods += [basket.pods[0] | {"node": node} for node in WORKERS]
    shop.pending("basket", f"{CLOSED}, 2 node(s) didn't match pod anti-affinity rules")


@fault("basket", "pod_anti_affinity_unmet", unlike=["node_selector_unmet"])
def shunned_by_a_pod_on_its_only_node(shop):
    shun(shop["edge"], "basket")
    shop["basket"].spec["nodeSelector"] = {"kubernetes.io/hostname": WORKERS[0]}
    rules = "node(s) didn't satisfy existing pods anti-affinity rules"
    shop.pending("basket", f"1 {MISMATCH}, 1 {rules}, {CLOSED}")


@fault("basket", "cpu_request_unschedulable", unlike=["pod_anti_affinity_unmet"])
def anti_affinity_that_could_be_met(shop):
    shun(shop["basket"], "basket")
    shop["basket"].container["resources"]["requests"]["cpu"] = "6"
    shop.pending("basket", f"{CLOSED}, 2 Insufficient cpu")


def unbind(shop, **asked):
    shop.claim["spec"] |= asked
    shop.claim["status"] = {"phase": "Pending"}
    shop.volume["spec"]["claimRef"] = None
    shop.volume["status"] = {"phase": "Available"}
    shop.pending("stash", "pod has unbound immediate PersistentVolumeClaims")


@fault("stash", "volume_already_bound")
def volume_taken_beside_a_free_one_of_another_class(shop):
    unbind(shop)
    shop.add("PersistentVolume", "archive", spec=shop.volume["spec"] | {"storageClassName": "tape"})
    shop.volume["spec"]["claimRef"] = {"name": "earlier"}


@fault("stash", "volume_already_bound")
def volume_attached_elsewhere(shop):
    message = 'Multi-Attach error for volume "stash-volume" Volume is already used by pod(s) old'
    shop.waiting("stash", "ContainerCreating", message, "FailedAttachVolume")


@fault("stash", "volume_access_mode_mismatch", unlike=["volume_capacity_mismatch"])
def mode_not_offered_by_a_volume_that_is_large_enough(shop):
    unbind(shop, accessModes=["ReadWriteMany"], resources={"requests": {"storage": "1000M"}})


@fault("stash", "volume_access_mode_mismatch", unlike=["volume_storage_class_mismatch"])
def mode_refused_by_the_provisioner(shop):
    unbind(shop, accessModes=["ReadWriteMany"], storageClassName="cloud")
    message = 'failed to provision volume with StorageClass "cloud": Volume capabilities '
    message += "MULTI_NODE_MULTI_WRITER not supported"
    shop.event("stash-claim", "ProvisioningFailed", message, kind="PersistentVolumeClaim")


@fault("stash", "volume_capacity_mismatch", unlike=["volume_already_bound"])
def volume_too_small_beside_a_taken_one(shop):
    unbind(shop, resources={"requests": {"storage": "5Gi"}})
    large = {"capacity": {"storage": "9Gi"}, "claimRef": {"name": "other"}}
    shop.add("PersistentVolume", "archive", spec=shop.volume["spec"] | large)


@fault("stash", "volume_selector_mismatch")
def volume_labelled_otherwise(shop):
    unbind(shop, selector={"matchLabels": {"tier": "gold"}})
    shop.volume["metadata"]["labels"] = {"tier": "tin"}


@fault("stash", "volume_storage_class_mismatch", unlike=["volume_selector_mismatch"])
def volume_of_another_class_with_the_right_labels(shop):
    unbind(shop, storageClassName="", selector={"matchLabels": {"tier": "gold"}})
    shop.volume["metadata"]["labels"] = {"tier": "gold"}


@fault("stash", "volume_storage_class_mismatch")
def class_that_does_not_exist(shop):
    unbind(shop, storageClassName="fast")
    shop.objects.remove(shop.volume)


@near_miss("volume_access_mode_mismatch", "volume_storage_class_mismatch", unwell="stash")
def claim_waits_for_its_provisioner(shop):
    unbind(shop, storageClassName="cloud", accessModes=["ReadWriteMany"])


@fault("stash", "volume_permission_denied")
def exits_when_it_cannot_write(shop):
    shop["stash"].spec["securityContext"] = {"runAsUser": 1000}
    shop.crashing("stash")
    shop.log("stash", "# Can't open the append-only file: Permission denied", previous=True)


@fault("stash", "volume_permission_denied")
def stays_ready_on_a_read_only_mount(shop):
    shop["stash"].container["volumeMounts"][0]["readOnly"] = True
    shop.log("stash", "# Failed opening the temp RDB file (in /data): Read-only file system")


@near_miss("volume_permission_denied", unwell="stash")
def denied_a_port_and_not_a_file(shop):
    shop.crashing("stash")
    shop.log("stash", "listen tcp :80: bind: permission denied")


@fault(f"node/{WORKERS[0]}", "kubelet_down", unlike=["container_runtime_down"])
def kubelet_stopped(shop):
    shop.units[WORKERS[0], "kubelet"] = 0
    shop.lose_node(WORKERS[0], "Unknown", "Kubelet stopped posting node status.")


@fault(f"node/{WORKERS[1]}", "container_runtime_down", unlike=["kubelet_down"])
def runtime_stopped_and_took_the_kubelet_with_it(shop):
    shop.units |= {(WORKERS[1], "containerd"): 0, (WORKERS[1], "kubelet"): 0}
    shop.lose_node(WORKERS[1], "Unknown", "Kubelet stopped posting node status.")


@near_miss("container_runtime_down")
def runtime_that_the_node_does_not_use(shop):
    shop.units[WORKERS[1], "docker"] = 0


@fault(f"node/{WORKERS[1]}", "kube_proxy_down")
def kube_proxy_stopped(shop):
    shop.units[WORKERS[1], "kube-proxy"] = 0
    shop.unreachable = dict.fromkeys(shop.workloads, WORKERS[1:])


@near_miss("kube_proxy_down")
def one_probe_from_one_node_fails(shop):
    shop.unreachable["billing"] = WORKERS[1:]


@fault(f"node/{CONTROL}", "scheduler_down")
def scheduler_stopped(shop):
    shop.units[CONTROL, "kube-scheduler"] = 0
    shop.pending("billing")
