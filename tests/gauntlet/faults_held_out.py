"""Faults that were written without sight of the reasoner, and first run on finished code."""

import time
from dataclasses import replace

from .fault import collector
from .programs import Answer, Build
from .shop import NGINX, PROVIDER

HELD_OUT = []
fault = collector(HELD_OUT)

_ASSETS = "assets.objectstore.example"
_CHECKOUT = "configmap/checkout-settings|service/checkout"
_BOTH = "ConfigMap/checkout-settings Deployment/checkout"


def _settings(shop):
    return shop.manifests["ConfigMap", "checkout-settings"]["data"]


def _ship_settings(shop, checksum):
    shop.spec("checkout")["template"]["metadata"]["annotations"] = {"checksum/config": checksum}
    shop.ship("checkout")


def _running(shop, name):
    """The process in one of its pods."""
    for pod in shop.world.objects.all("Pod", shop.namespace):
        meta = pod["metadata"]
        wanted = meta["labels"].get("app") == name and "deletionTimestamp" not in meta
        if wanted and (process := shop.world.kubelet.process(pod)):
            return process
    raise LookupError(name)


def _for_a_while(process, duration, **build):
    usual = process.build
    process.build = replace(usual, **build)
    time.sleep(duration)
    process.build = usual


def _app(name):
    return {"podSelector": {"matchLabels": {"app": name}}}


def _busy(shop):
    shop.demand = 140


@fault(
    "service/payments",
    says=r"x509|certificate|5\.2\.0",
    mend="Deployment/payments",
    innocent="checkout",
)
def slimmer_image_has_no_root_certificates(shop):
    failure = (
        f'authorising: Post "https://{PROVIDER}/v1/charges": tls: failed to verify certificate: '
        "x509: failed to load system roots and no roots provided"
    )
    shop.release("payments", "5.2.0", megabytes=70, fails=1, failure=failure)


@fault("service/catalog", says=r"1\.9\.0|discount", mend="Deployment/catalog")
def debug_logging_is_turned_on_over_a_bad_release(shop):
    failure = "listing products: TypeError: cannot read properties of null (reading 'discount')"
    shop.release("catalog", "1.9.0", fails=0.35, failure=failure)
    shop.rolled_out("catalog")
    shop.ship("catalog", env=[{"name": "LOG_LEVEL", "value": "debug"}])


@fault("service/payments", says=r"5\.3\.0|duplicate metrics", mend="Deployment/payments")
def crashing_rollout_is_paused_and_left(shop):
    panic = ("panic: duplicate metrics collector registration attempted", "goroutine 1 [running]:")
    shop.release("payments", "5.3.0", panics=panic)
    time.sleep(4)
    shop.spec("payments")["paused"] = True
    shop.apply("Deployment", "payments")


def _keep_no_revisions(shop):
    shop.spec("storefront")["revisionHistoryLimit"] = 0


@fault(
    "service/storefront",
    says=r"3\.3\.0|session",
    mend="Deployment/storefront",
    innocent="catalog",
    prepare=_keep_no_revisions,
)
def bad_release_leaves_no_revision_to_go_back_to(shop):
    failure = "lua entry thread aborted: session.lua:88: attempt to index a nil value"
    shop.release("storefront", "3.3.0", fails=0.22, failure=failure)


@fault(
    "service/catalog|persistentvolumeclaim/catalog-index",
    says="catalog-index",
    mend="Deployment/catalog",
    innocent="payments",
)
def release_mounts_a_claim_that_nobody_made(shop):
    claim = {"name": "index", "persistentVolumeClaim": {"claimName": "catalog-index"}}
    shop.pod("catalog")["volumes"] = [claim]
    shop.container("catalog")["volumeMounts"] = [{"name": "index", "mountPath": "/var/lib/index"}]
    shop.release("catalog", "1.10.0")


@fault(_CHECKOUT, says=r"3\.0\.0|NoSuchMethod", mend=_BOTH, managed_by="argo")
def argo_ships_a_crashing_rewrite_with_renamed_settings(shop):
    settings = _settings(shop)
    settings["DATABASE_HOST"] = settings.pop("DB_HOST")
    settings["DATABASE_POOL_SIZE"] = settings.pop("DB_POOL_SIZE")
    panic = 'Exception in thread "main" java.lang.NoSuchMethodError: ObjectMapper.readerForMapOf'
    shop.release("checkout", "3.0.0", panics=(panic,))


@fault(_CHECKOUT, says="DB_HOST", mend=_BOTH, managed_by="flux", innocent="payments")
def flux_leaves_a_placeholder_unfilled(shop):
    _settings(shop)["DB_HOST"] = "${ORDERS_DB_HOST}"
    _ship_settings(shop, "9c41f0e7")


def _roomy_and_busy(shop):
    shop.demand = 260
    shop.container("checkout")["resources"]["limits"]["cpu"] = "1"


@fault(
    "configmap/checkout-settings",
    says="DB_POOL_?SIZE",
    mend="ConfigMap/checkout-settings",
    prepare=_roomy_and_busy,
)
def misspelt_key_leaves_the_pool_at_its_default(shop):
    del _settings(shop)["DB_POOL_SIZE"]
    shop.configure("checkout-settings", DB_POOLSIZE="80")
    shop.lose_pods("checkout")


@fault(
    "configmap/storefront-nginx",
    says="products|catalog",
    mend="ConfigMap/storefront-nginx",
    prepare=_busy,
)
def browsing_is_routed_to_checkout_and_swamps_it(shop):
    pasted = NGINX.replace("http://catalog:8080", "http://checkout:80")
    shop.configure("storefront-nginx", **{"nginx.conf": pasted})
    shop.lose_pods("storefront")


@fault(
    "configmap/checkout-settings",
    says="DB_HOST|read.only",
    mend="ConfigMap/checkout-settings",
    innocent="checkout",
)
def orders_are_written_to_a_read_replica(shop):
    replica = "orders-ro.dbcloud.example"
    shop.outside(replica, Answer(1, 0.008, "pq: cannot execute INSERT in a read-only transaction"))
    shop.configure("checkout-settings", DB_HOST=replica)
    shop.lose_pods("checkout")


@fault(_CHECKOUT, says="PAYMENTS_URL|ap-south", mend=_BOTH, managed_by="helm", innocent="catalog")
def helm_takes_another_regions_values(shop):
    far = "payments.ap-south.shop.example"
    shop.outside(far, Answer(0, 0.9))
    _settings(shop).update(PAYMENTS_URL=f"https://{far}", REGION="ap-south")
    _ship_settings(shop, "51be77d2")


def _fence_the_internal_tier(shop):
    spec = {
        "podSelector": {"matchLabels": {"tier": "internal"}},
        "policyTypes": ["Egress"],
        "egress": [{"ports": [{"port": 53, "protocol": "UDP"}]}, {"to": [{"podSelector": {}}]}],
    }
    shop.add("NetworkPolicy", "no-internet", spec=spec)


@fault(
    "service/payments|networkpolicy/no-internet",
    says="tier|no-internet",
    mend="Deployment/payments",
    prepare=_fence_the_internal_tier,
)
def new_label_brings_payments_under_an_old_policy(shop):
    shop.spec("payments")["template"]["metadata"]["labels"].update(tier="internal", team="billing")
    shop.ship("payments")


@fault(
    "networkpolicy/checkout-to-database",
    says="ingress|storefront|block|den(y|ies)",
    mend="NetworkPolicy/checkout-to-database",
    innocent="storefront",
)
def policy_has_its_two_ends_swapped(shop):
    rule = {"from": [_app("orders-db")], "ports": [{"port": 5432}]}
    spec = _app("checkout") | {"policyTypes": ["Ingress"], "ingress": [rule]}
    shop.create("NetworkPolicy", "checkout-to-database", spec=spec)


@fault(
    "rolebinding/payments-rates",
    says="User|subject",
    mend="RoleBinding/payments-rates",
    innocent="payments",
)
def binding_names_a_user_in_place_of_the_account(shop):
    user = {"kind": "User", "apiGroup": "rbac.authorization.k8s.io", "name": "payments"}
    shop.manifests["RoleBinding", "payments-rates"]["subjects"] = [user]
    shop.apply("RoleBinding", "payments-rates")


@fault("role/rates-reader", says="configmaps", mend="Role/rates-reader")
def copied_manifest_overwrites_a_role_of_the_same_name(shop):
    rules = [
        {"apiGroups": ["coordination.k8s.io"], "resources": ["leases"], "verbs": ["get", "update"]},
        {"apiGroups": [""], "resources": ["events"], "verbs": ["create", "patch"]},
    ]
    shop.create("ServiceAccount", "rates-importer")
    shop.create("Role", "rates-reader", rules=rules)


def _budget_memory(shop):
    shop.add("ResourceQuota", "team-budget", spec={"hard": {"requests.memory": "2Gi"}})


@fault(
    "service/checkout|resourcequota/team-budget",
    says=("quota", "memory"),
    mend="Deployment/checkout",
    managed_by="helm",
    prepare=_budget_memory,
)
def helm_raises_requests_beyond_a_standing_quota(shop):
    resources = shop.container("checkout")["resources"]
    resources["requests"]["memory"] = resources["limits"]["memory"] = "2Gi"
    shop.ship("checkout")


@fault(
    "service/checkout",
    says="topology|spread",
    mend="Deployment/checkout",
    managed_by="flux",
    innocent="storefront",
)
def flux_spreads_pods_over_a_retired_zone_label(shop):
    spread = {
        "maxSkew": 1,
        "topologyKey": "failure-domain.beta.kubernetes.io/zone",
        "whenUnsatisfiable": "DoNotSchedule",
        "labelSelector": {"matchLabels": {"app": "checkout"}},
    }
    shop.pod("checkout")["topologySpreadConstraints"] = [spread]
    shop.ship("checkout")


def _leave_catalogs_cpu_unlimited(shop):
    del shop.container("catalog")["resources"]["limits"]["cpu"]


@fault(
    "limitrange/defaults",
    says="cpu",
    mend="LimitRange/defaults",
    prepare=_leave_catalogs_cpu_unlimited,
)
def default_cpu_limit_throttles_the_next_pod(shop):
    limit = {"type": "Container", "default": {"cpu": "75m"}, "defaultRequest": {"cpu": "20m"}}
    shop.create("LimitRange", "defaults", spec={"limits": [limit]})
    time.sleep(2)
    shop.lose_pods("catalog")


@fault(
    "service/checkout",
    says="target.?port|named port",
    mend="Service/checkout",
    innocent="checkout",
)
def service_targets_a_port_name_that_no_pod_declares(shop):
    shop.manifests["Service", "checkout"]["spec"]["ports"] = [{"port": 80, "targetPort": "web"}]
    shop.apply("Service", "checkout")


@fault("service/payments", says="headless|cluster.?IP", mend="Service/payments")
def service_is_made_again_as_headless(shop):
    shop.delete("Service", "payments")
    shop.manifests["Service", "payments"]["spec"]["clusterIP"] = "None"
    shop.apply("Service", "payments")


@fault(
    "service/refund-worker|service/payments",
    says="refund-worker",
    mend="Deployment/refund-worker Service/payments",
    innocent="catalog",
)
def new_worker_wears_the_label_that_a_service_selects(shop):
    shop.workload("refund-worker", "0.1.0", env=[{"name": "PORT", "value": "9090"}])
    del shop.manifests["Service", "refund-worker"]
    labels, spec = {"app": "payments", "component": "refunds"}, shop.spec("refund-worker")
    spec["selector"] = {"matchLabels": dict(labels)}
    spec["template"]["metadata"]["labels"] = labels
    shop.container("refund-worker").update(
        ports=[{"containerPort": 9090}],
        readinessProbe={"httpGet": {"path": "/healthz", "port": 9090}},
    )
    shop.apply("Deployment", "refund-worker")


def _four_checkouts(shop):
    shop.demand = 200
    shop.spec("checkout")["replicas"] = 4


@fault(
    "service/checkout",
    says="replica",
    mend="Deployment/checkout",
    managed_by="helm",
    prepare=_four_checkouts,
)
def helm_omits_replicas_for_an_autoscaler_that_is_not_there(shop):
    del shop.spec("checkout")["replicas"]
    shop.apply("Deployment", "checkout")


@fault(
    "service/checkout",
    says="traffic|demand|load|requests|cpu|capacity",
    mend="Deployment/checkout",
    managed_by="argo",
    innocent="payments",
)
def newsletter_outgrows_the_replicas_that_argo_pins(shop):
    shop.demand = 250


@fault("service/payments", says="open files|descriptor", mend="Pod/payments", innocent="storefront")
def long_lived_process_runs_out_of_file_descriptors(shop):
    process = _running(shop, "payments")
    failure = "http: Accept error: accept tcp [::]:8080: accept4: too many open files"
    process.build = replace(process.build, fails=0.7, failure=failure)


@fault("namespace/.+|service/payments", says="Pod.?Security|restricted")
def namespace_begins_to_enforce_restricted_pods(shop):
    labels = {"pod-security.kubernetes.io/enforce": "restricted"}
    shop.plane.patch("Namespace", shop.namespace, {"metadata": {"labels": labels}})
    time.sleep(2)
    shop.lose_pods("payments")


@fault(f"external/{PROVIDER}", says="deadline|time.?out|timed out|504", innocent="checkout")
def providers_gateway_hangs_past_every_deadline(shop):
    shop.outside(PROVIDER, Answer(1, 5, "net/http: TLS handshake timeout"))


@fault("service/orders-db", says="checkpoint|corrupt|WAL", innocent="catalog")
def database_cannot_replay_its_log_after_a_crash(shop):
    lines = (
        "LOG: database system was interrupted; last known up a minute ago",
        "LOG: invalid record length at 3/5A0002D8: expected at least 24, got 0",
        "PANIC: could not locate a valid checkpoint record",
    )
    shop.push("orders-db", "16.3", Build(panics=lines))
    shop.lose_pods("orders-db")


def _serve_images_from_a_bucket(shop):
    route = f"    location /images {{ proxy_pass https://{_ASSETS}; }}\n    location /products"
    routes = NGINX.replace("    location /products", route)
    shop.manifests["ConfigMap", "storefront-nginx"]["data"]["nginx.conf"] = routes
    shop.outside(_ASSETS, Answer(0, 0.03))


@fault(f"external/{_ASSETS}", says="403|denied|forbidden", prepare=_serve_images_from_a_bucket)
def image_bucket_is_made_private(shop):
    shop.outside(_ASSETS, Answer(1, 0.03, "403 Forbidden: AccessDenied"))


@fault()
def database_recovers_from_a_crashed_backend_by_itself(shop):
    failure = "pq: the database system is in recovery mode"
    _for_a_while(_running(shop, "orders-db"), 12, fails=1, failure=failure)


@fault(innocent="catalog")
def new_pod_is_slow_until_its_cache_is_warm(shop):
    warming = "INFO warming the product cache, reading from the source meanwhile"
    _for_a_while(_running(shop, "catalog"), 14, seconds=0.8, grumbles=warming)


@fault()
def one_replica_is_killed_once_and_comes_back(shop):
    process = _running(shop, "checkout")
    process.build = replace(process.build, megabytes=300)


@fault(
    "service/catalog",
    "service/payments",
    says=r"shopkit|1\.8\.1|5\.1\.1",
    mend="Deployment/catalog Deployment/payments",
)
def a_library_bump_breaks_two_services_at_once(shop):
    failure = "shopkit/middleware v4.0.0: rejecting request: malformed baggage header"
    shop.release("catalog", "1.8.1", fails=0.4, failure=failure)
    shop.release("payments", "5.1.1", fails=0.4, failure=failure)


@fault(
    "secret/orders-db|service/checkout",
    "service/catalog",
    says=("password", "selector|app.kubernetes.io/name"),
    mend="Pod/checkout Service/catalog",
)
def a_stale_password_and_a_selector_moved_to_standard_labels(shop):
    shop.manifests["Secret", "orders-db"]["stringData"]["password"] += "-2"
    shop.apply("Secret", "orders-db")
    selector = {"app.kubernetes.io/name": "catalog"}
    shop.manifests["Service", "catalog"]["spec"]["selector"] = selector
    shop.apply("Service", "catalog")


@fault(
    "service/catalog",
    "service/orders-db",
    says=("liveness|/livez", "delet|no such host|missing|removed"),
    mend="Deployment/catalog Service/orders-db",
    innocent="storefront",
)
def a_liveness_path_from_a_later_version_and_a_pruned_database_service(shop):
    shop.spec("catalog")["strategy"] = {"rollingUpdate": {"maxSurge": 0, "maxUnavailable": 1}}
    shop.ship("catalog", livenessProbe={"httpGet": {"path": "/livez", "port": 8080}})
    time.sleep(4)
    shop.delete("Service", "orders-db")


@fault(
    "service/payments",
    "networkpolicy/catalog-monitoring",
    says=("PROVIDER_URL", "ingress|prometheus|storefront|block"),
    mend="Deployment/payments NetworkPolicy/catalog-monitoring",
)
def an_emptied_variable_and_a_policy_that_admits_only_monitoring(shop):
    shop.ship("payments", env=[{"name": "PROVIDER_URL", "value": ""}])
    shop.rolled_out("payments")
    spec = _app("catalog") | {
        "policyTypes": ["Ingress"],
        "ingress": [{"from": [_app("prometheus")]}],
    }
    shop.create("NetworkPolicy", "catalog-monitoring", spec=spec)
