"""More faults that development may study. Many need a shop that was set up for them."""

import threading
import time
from dataclasses import replace

from .fault import collector
from .programs import Answer, Build
from .shop import NGINX, PROVIDER, of_app

MORE_FAULTS = []
fault = collector(MORE_FAULTS)

_REFUSED = r"forbidden|permission|denied|not allowed|cannot get|rbac|access"


def _admits(service, *callers):
    """A NetworkPolicy's spec."""
    rule = {"from": [{"podSelector": caller} for caller in callers]}
    return {"podSelector": of_app(service), "policyTypes": ["Ingress"], "ingress": [rule]}


def _resources(cpu, memory="256Mi"):
    return {"requests": {"cpu": "20m", "memory": "64Mi"}, "limits": {"cpu": cpu, "memory": memory}}


def _scale(shop, name, replicas):
    shop.plane.patch("Deployment", name, {"spec": {"replicas": replicas}}, shop.namespace)


# Releases


@fault(
    "service/checkout",
    says=(r"OOM|out of memory|memory limit", r"2\.5\.0"),
    mend="Deployment/checkout",
    managed_by="flux",
    innocent="catalog",
)
def flux_ships_a_build_too_big_for_its_limit(shop):
    shop.release("checkout", "2.5.0", megabytes=410)


@fault(
    "service/orders-db",
    says=(r"17\.2|version 17", r"incompatible|not compatible|initiali[sz]ed by"),
    mend="StatefulSet/orders-db",
    innocent="checkout",
)
def database_jumps_a_major_version(shop):
    lines = (
        "FATAL:  database files are incompatible with server",
        "DETAIL:  The data directory was initialized by PostgreSQL version 16, "
        "which is not compatible with this version 17.2.",
    )
    shop.release("orders-db", "17.2", panics=lines)


@fault("service/catalog", says=r"1\.9\.[01]", mend="Deployment/catalog")
def hotfix_is_as_bad_as_the_release(shop):
    failure = "listing products: sql: Scan error on column discount: converting NULL to float64"
    shop.release("catalog", "1.9.0", fails=0.4, failure=failure)
    shop.rolled_out("catalog")
    shop.world.stopping.wait(4)
    shop.release("catalog", "1.9.1", fails=0.3, failure=failure)


@fault(
    "service/payments-canary|service/payments",
    says=r"canary|5\.3\.0",
    mend="Deployment/payments-canary",
    innocent="storefront",
)
def canary_takes_half_the_traffic_and_fails(shop):
    build = Build(fails=0.7, failure="signing charge: unsupported key type ed25519")
    labels = {"app": "payments", "track": "canary"}
    container = shop.container("payments") | {"image": shop.push("payments", "5.3.0-rc1", build)}
    pod = shop.pod("payments") | {"containers": [container]}
    template = {"metadata": {"labels": labels}, "spec": pod}
    spec = {"replicas": 1, "selector": {"matchLabels": labels}, "template": template}
    shop.create("Deployment", "payments-canary", spec=spec)


@fault(
    "service/storefront",
    says=r"3\.3\.0|permission denied",
    mend="Deployment/storefront",
    innocent="checkout",
)
def rootless_base_image_meets_a_rollout_with_no_surge(shop):
    pace = {"maxSurge": 0, "maxUnavailable": 1}
    shop.spec("storefront")["strategy"] = {"type": "RollingUpdate", "rollingUpdate": pace}
    denied = 'nginx: [emerg] mkdir() "/var/cache/nginx/client_temp" failed (13: Permission denied)'
    shop.release("storefront", "3.3.0", panics=(denied,))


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


@fault("service/catalog", says="memory|OOM", mend="Deployment/catalog", shows_in=12)
def leak_outlives_a_raised_limit(shop):
    shop.release("catalog", "1.9.0", leaks=40)
    time.sleep(7)
    shop.ship("catalog", resources=_resources("2", "384Mi"))


@fault(
    "service/checkout",
    says=r"2\.5\.0|voucher",
    mend="Deployment/checkout ConfigMap/checkout-settings",
    managed_by="argo",
    innocent="catalog",
)
def argo_ships_a_rare_failure_with_a_harmless_setting(shop):
    shop.manifests["ConfigMap", "checkout-settings"]["data"]["LOG_FORMAT"] = "json"
    failure = "applying voucher: total does not match the sum of its lines"
    shop.release("checkout", "2.5.0", fails=0.12, failure=failure)


# Settings


@fault("service/payments", says=r"PROVIDER_URL|sandbox", mend="Deployment/payments")
def payments_calls_the_providers_sandbox(shop):
    sandbox = "sandbox.cardpay.example"
    shop.outside(sandbox, Answer(1, 0.04, "401 Unauthorized: live key used in test mode"))
    shop.ship("payments", env=[{"name": "PROVIDER_URL", "value": f"https://{sandbox}"}])


@fault(
    "service/checkout",
    says=r"PAYMENTS_URL|payments\.staging",
    mend="Deployment/checkout",
    managed_by="argo",
    innocent="payments",
)
def argo_ships_an_override_meant_for_staging(shop):
    override = {"name": "PAYMENTS_URL", "value": "http://payments.staging:80"}
    shop.ship("checkout", env=[*shop.container("checkout")["env"], override])


@fault(
    "configmap/storefront-nginx",
    says=r"catalog:80\b|proxy_pass|port 80\b",
    mend="ConfigMap/storefront-nginx",
    innocent="catalog",
)
def proxy_sends_to_a_closed_port(shop):
    shop.configure("storefront-nginx", **{"nginx.conf": NGINX.replace(":8080; }", ":80; }")})
    shop.lose_pods("storefront")


@fault("service/checkout", says=r"orders-db-app", mend="Deployment/checkout", managed_by="helm")
def helm_names_a_secret_that_was_never_made(shop):
    password = {"secretKeyRef": {"name": "orders-db-app", "key": "password"}}
    shop.ship("checkout", env=[{"name": "DB_PASSWORD", "valueFrom": password}])


def _checkout_uses_an_alias(shop):
    spec = {"selector": {"app": "orders-db"}, "ports": [{"port": 5432, "targetPort": 5432}]}
    shop.add("Service", "db-primary", spec=spec)
    shop.manifests["ConfigMap", "checkout-settings"]["data"]["DB_HOST"] = "db-primary"


@fault(
    "service/db-primary|service/orders-db",
    says="targetPort|6432",
    mend="Service/db-primary",
    prepare=_checkout_uses_an_alias,
)
def database_alias_is_aimed_at_a_pooler_not_yet_installed(shop):
    shop.manifests["Service", "db-primary"]["spec"]["ports"][0]["targetPort"] = 6432
    shop.apply("Service", "db-primary")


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


# Policies and roles


@fault(
    "networkpolicy/payments-lockdown",
    says=r"egress|outbound|outgoing|cardpay",
    mend="NetworkPolicy/payments-lockdown",
    innocent="payments",
)
def egress_policy_forgets_the_provider(shop):
    rules = [{"ports": [{"port": 53, "protocol": "UDP"}]}, {"to": [{"podSelector": {}}]}]
    spec = {"podSelector": of_app("payments"), "policyTypes": ["Egress"], "egress": rules}
    shop.create("NetworkPolicy", "payments-lockdown", spec=spec)


def _deny_by_default(shop):
    shop.add("NetworkPolicy", "default-deny", spec={"podSelector": {}, "policyTypes": ["Ingress"]})
    callers = {"catalog": "storefront", "checkout": "storefront"}
    callers |= {"payments": "checkout", "orders-db": "checkout"}
    for service, caller in callers.items():
        shop.add("NetworkPolicy", f"allow-{service}", spec=_admits(service, of_app(caller)))
    everyone = {"podSelector": of_app("storefront"), "policyTypes": ["Ingress"], "ingress": [{}]}
    shop.add("NetworkPolicy", "allow-storefront", spec=everyone)


@fault(
    "networkpolicy/allow-catalog",
    says=r"delet|remov|no longer exist|gone|missing",
    mend="NetworkPolicy/allow-catalog",
    innocent="storefront",
    prepare=_deny_by_default,
)
def allowance_is_deleted_under_default_deny(shop):
    shop.delete("NetworkPolicy", "allow-catalog")


def _guard_the_database(shop):
    client = {"db-client": "true"}
    shop.spec("checkout")["template"]["metadata"]["labels"] |= client
    shop.add("NetworkPolicy", "database-guard", spec=_admits("orders-db", {"matchLabels": client}))


@fault(
    "service/checkout|networkpolicy/database-guard",
    says=r"db-client|label",
    mend="Deployment/checkout NetworkPolicy/database-guard",
    managed_by="helm",
    prepare=_guard_the_database,
)
def helm_drops_a_label_that_a_policy_admits(shop):
    del shop.spec("checkout")["template"]["metadata"]["labels"]["db-client"]
    shop.ship("checkout")


@fault(
    "service/payments",
    says=(r"service ?account", _REFUSED),
    mend="Deployment/payments RoleBinding/payments-rates",
    innocent="checkout",
)
def payments_runs_as_the_default_account(shop):
    shop.pod("payments")["serviceAccountName"] = "default"
    shop.ship("payments")


# Resources, probes, autoscalers and nodes


@fault(
    "service/catalog",
    says=(r"memory", r"128Gi|insufficient|schedul"),
    mend="Deployment/catalog",
    innocent="storefront",
)
def memory_is_asked_for_in_the_wrong_unit(shop):
    requests, limits = {"cpu": "20m", "memory": "128Gi"}, {"cpu": "2", "memory": "256Gi"}
    shop.ship("catalog", resources={"requests": requests, "limits": limits})


@fault(
    "service/checkout",
    says=(r"liveness", r"/livez|404"),
    mend="Deployment/checkout",
    managed_by="argo",
    shows_in=10,
)
def argo_adds_a_probe_that_nothing_serves(shop):
    shop.ship("checkout", livenessProbe={"httpGet": {"path": "/livez", "port": 8080}})


def _busy_and_autoscaled(shop):
    shop.demand, shop.spec("checkout")["replicas"] = 240, 4
    target = {"apiVersion": "apps/v1", "kind": "Deployment", "name": "checkout"}
    spec = {"scaleTargetRef": target, "minReplicas": 4, "maxReplicas": 8}
    shop.add("HorizontalPodAutoscaler", "checkout", spec=spec)


@fault(
    "horizontalpodautoscaler/checkout",
    says=r"max_?Replicas|maximum|ceiling|upper (bound|limit)",
    mend="HorizontalPodAutoscaler/checkout Deployment/checkout",
    innocent="payments",
    prepare=_busy_and_autoscaled,
)
def autoscaler_is_trimmed_to_save_money(shop):
    bounds = {"minReplicas": 1, "maxReplicas": 2}
    shop.manifests["HorizontalPodAutoscaler", "checkout"]["spec"] |= bounds
    shop.apply("HorizontalPodAutoscaler", "checkout")


def _give_the_database_a_node(shop):
    """The taint keeps every other shop off it."""
    name = f"db-{shop.namespace}"
    taint = {"key": "dedicated", "value": name, "effect": "NoSchedule"}
    shop.plane.add_node(name, labels={"pool": name}, taints=[taint])
    shop.pod("orders-db").update(nodeSelector={"pool": name}, tolerations=[taint])


@fault(
    r"node/db-.*",
    says=r"cordon|unschedulable|drain",
    mend="Node/db",
    prepare=_give_the_database_a_node,
)
def databases_node_is_left_cordoned(shop):
    shop.plane.patch("Node", f"db-{shop.namespace}", {"spec": {"unschedulable": True}})
    shop.lose_pods("orders-db")


@fault(r"node/db-.*", says=r"label|selector", mend="Node/db", prepare=_give_the_database_a_node)
def databases_node_loses_its_label(shop):
    shop.plane.patch("Node", f"db-{shop.namespace}", {"metadata": {"labels": {"pool": None}}})
    shop.lose_pods("orders-db")


@fault(
    "service/checkout",
    says="liveness|/actuator/health",
    mend="ConfigMap/checkout-settings Deployment/checkout",
    managed_by="helm",
    shows_in=8,
)
def helm_base_chart_brings_another_frameworks_liveness_path(shop):
    shop.manifests["ConfigMap", "checkout-settings"]["data"]["LOG_LEVEL"] = "warn"
    shop.ship("checkout", livenessProbe={"httpGet": {"path": "/actuator/health", "port": 8080}})


def _four_small_front_doors(shop):
    shop.spec("storefront")["replicas"] = 4
    shop.container("storefront")["resources"] = _resources("125m")
    shop.autoscale("storefront", 4, 8)


@fault(
    "service/storefront|horizontalpodautoscaler/storefront",
    says="replica|autoscal|scaled",
    mend="Deployment/storefront HorizontalPodAutoscaler/storefront",
    prepare=_four_small_front_doors,
)
def teardown_removes_an_autoscaler_and_leaves_one_pod(shop):
    shop.delete("HorizontalPodAutoscaler", "storefront")
    time.sleep(3)
    _scale(shop, "storefront", 1)


def _one_small_card_worker(shop):
    shop.container("payments")["resources"] = _resources("125m")


@fault(
    "service/payments",
    says="traffic|demand|load|request rate|cpu|capacity",
    mend="Deployment/payments",
    prepare=_one_small_card_worker,
    innocent="checkout",
)
def payday_finds_the_bottleneck_two_hops_down(shop):
    shop.demand = 120


# Two at once


@fault(
    "service/catalog",
    "rolebinding/payments-rates",
    says=(r"1\.9\.0|sale_price", r"subject|payments-api|" + _REFUSED),
    mend="Deployment/catalog RoleBinding/payments-rates",
)
def a_missing_column_and_a_rebound_role(shop):
    failure = 'listing products: column "sale_price" does not exist'
    shop.release("catalog", "1.9.0", fails=0.4, failure=failure)
    shop.manifests["RoleBinding", "payments-rates"]["subjects"][0]["name"] = "payments-api"
    shop.apply("RoleBinding", "payments-rates")


@fault(
    "service/storefront",
    "service/payments",
    says=(r"mount|conf\.d|nginx\.conf", r"8443|\bports?\b"),
    mend="Deployment/storefront Service/payments",
    innocent="checkout",
)
def a_moved_mount_and_a_renumbered_service(shop):
    shop.ship("storefront", volumeMounts=[{"name": "nginx", "mountPath": "/etc/nginx/conf.d"}])
    shop.manifests["Service", "payments"]["spec"]["ports"][0]["port"] = 8443
    shop.apply("Service", "payments")


def _busy(shop):
    shop.demand = 240
    shop.spec("checkout")["replicas"] = 4


@fault(
    "horizontalpodautoscaler/checkout|service/checkout",
    "service/catalog",
    says=(r"maxReplicas|autoscaler", r"1\.10\.0"),
    mend="HorizontalPodAutoscaler/checkout Deployment/checkout Deployment/catalog",
    prepare=_busy,
)
def a_new_autoscaler_set_too_low_and_a_bad_cache_key(shop):
    target = {"apiVersion": "apps/v1", "kind": "Deployment", "name": "checkout"}
    spec = {"scaleTargetRef": target, "minReplicas": 1, "maxReplicas": 2}
    shop.create("HorizontalPodAutoscaler", "checkout", spec=spec)
    failure = "reading cache: WRONGTYPE Operation against a key holding the wrong kind of value"
    shop.release("catalog", "1.10.0", fails=0.25, failure=failure)


# No action can help


@fault(
    f"external/{PROVIDER}", says=r"429|too many requests|rate.?limit|throttl", innocent="payments"
)
def provider_limits_the_rate(shop):
    shop.outside(PROVIDER, Answer(0.35, 0.04, "429 Too Many Requests"))


@fault("secret/orders-db", says=r"delet|remov|not found|missing|(not|no longer) exist|gone")
def secret_is_deleted(shop):
    shop.delete("Secret", "orders-db")
    shop.lose_pods("checkout")


@fault(
    r"service/catalog|external/registry\.example",
    says=(r"pull|registry", r"catalog:1\.8\.0|not found|missing|(not|no longer) exist"),
    innocent="checkout",
)
def registry_prunes_a_running_image(shop):
    del shop.world.registry[shop.container("catalog")["image"]]
    shop.lose_pods("catalog")


@fault(f"external/{PROVIDER}", says="deadline|time.?out|timed out|504", innocent="checkout")
def providers_gateway_hangs_past_every_deadline(shop):
    shop.outside(PROVIDER, Answer(1, 5, "net/http: TLS handshake timeout"))


# False alarms


def _later(seconds, work):
    timer = threading.Timer(seconds, work)
    timer.daemon = True
    timer.start()


@fault(innocent="catalog")
def burst_is_over_as_the_alert_fires(shop):
    shop.demand = 320
    _later(10, lambda: setattr(shop, "demand", 40))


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


@fault(innocent="catalog")
def new_pod_is_slow_until_its_cache_is_warm(shop):
    warming = "INFO warming the product cache, reading from the source meanwhile"
    _for_a_while(_running(shop, "catalog"), 14, seconds=0.8, grumbles=warming)


def _roll_out_warily(shop):
    shop.spec("payments")["minReadySeconds"] = 40


@fault(prepare=_roll_out_warily)
def healthy_rollout_takes_its_time(shop):
    shop.release("payments", "5.2.0")


@fault(managed_by="flux", innocent="checkout")
def prober_blinks_as_a_sale_begins(shop):
    shop.demand, shop.prober_works = 60, False
    _later(25, lambda: setattr(shop, "prober_works", True))


@fault()
def wrong_selector_is_put_back_by_its_author(shop):
    spec = shop.manifests["Service", "catalog"]["spec"]
    spec["selector"] = {"app": "catalogue"}
    shop.apply("Service", "catalog")
    time.sleep(10)
    spec["selector"] = {"app": "catalog"}
    shop.apply("Service", "catalog")
