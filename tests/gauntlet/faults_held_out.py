"""Faults that were written without sight of the reasoner, and first run on finished code."""

import time
from dataclasses import replace

from .fault import collector
from .programs import Answer
from .shop import NGINX, PROVIDER

HELD_OUT = []
fault = collector(HELD_OUT)

_DATABASE = "orders.pg.cloudbase.example"
_REVIEWS = "widgets.starrate.example"
_RBAC = "rbac.authorization.k8s.io"


def _pods(**labels):
    return {"podSelector": {"matchLabels": labels}}


def _ingress(app, port, /, **callers):
    rule = {"from": [_pods(**callers)], "ports": [{"port": port}]}
    return {**_pods(app=app), "policyTypes": ["Ingress"], "ingress": [rule]}


def _resources(cpu, memory="256Mi"):
    return {"requests": {"cpu": "20m", "memory": "64Mi"}, "limits": {"cpu": cpu, "memory": memory}}


def _scale(shop, name, replicas):
    shop.plane.patch("Deployment", name, {"spec": {"replicas": replicas}}, shop.namespace)


def _autoscaler(shop, name, least, most):
    target = {"apiVersion": "apps/v1", "kind": "Deployment", "name": name}
    spec = {"scaleTargetRef": target, "minReplicas": least, "maxReplicas": most}
    shop.add("HorizontalPodAutoscaler", name, spec=spec)


def _running(shop, name):
    pods = shop.world.objects.all("Pod", shop.namespace)
    chosen = [pod for pod in pods if pod["metadata"].get("labels", {}).get("app") == name]
    return [process for pod in chosen if (process := shop.world.kubelet.process(pod))]


@fault(
    "service/catalog",
    says="pull|not found|no tag|without a tag",
    mend="Deployment/catalog",
    innocent="payments",
)
def pipeline_drops_the_tag_from_the_image(shop):
    shop.ship("catalog", image=shop.container("catalog")["image"].rpartition(":")[0])


@fault("service/payments", says="WEBHOOK_(CALLBACK|CALBACK)_URL", mend="Deployment/payments")
def releases_new_variable_is_misspelt_in_its_manifest(shop):
    url = "https://shop.example/hooks/cardpay"
    shop.container("payments")["env"].append({"name": "WEBHOOK_CALBACK_URL", "value": url})
    shop.release("payments", "5.2.0", requires=("WEBHOOK_CALLBACK_URL",))


@fault(
    "service/orders-db",
    says="pg_partman|alpine",
    mend="StatefulSet/orders-db",
    innocent="checkout",
)
def database_image_lacks_a_preloaded_extension(shop):
    lines = (
        'FATAL:  could not access file "pg_partman_bgw": No such file or directory',
        "LOG:  database system is shut down",
    )
    shop.release("orders-db", "16.3-alpine", panics=lines)


@fault("service/catalog", says="memory|OOM", mend="Deployment/catalog", shows_in=12)
def leak_outlives_a_raised_limit(shop):
    shop.release("catalog", "1.9.0", leaks=40)
    time.sleep(7)
    shop.ship("catalog", resources=_resources("2", "384Mi"))


@fault("service/catalog", says=r"1\.10\.0", mend="Deployment/catalog", innocent="storefront")
def slow_release_is_scaled_up_in_hope(shop):
    shop.release("catalog", "1.10.0", seconds=1.1)
    time.sleep(4)
    _scale(shop, "catalog", 3)


@fault("service/payments", says=r"5\.3\.0|idempotency", mend="Deployment/payments")
def reverted_release_is_shipped_again(shop):
    good = shop.container("payments")["image"]
    failure = "building charge: idempotency key is longer than 64 bytes"
    shop.release("payments", "5.3.0", fails=0.45, failure=failure)
    bad = shop.container("payments")["image"]
    time.sleep(1)
    shop.ship("payments", image=good)
    time.sleep(8)
    shop.ship("payments", image=bad)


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


@fault("service/storefront", says=r"3\.3\.0|brotli", mend="Deployment/storefront")
def front_doors_module_is_built_for_another_nginx(shop):
    shop.spec("storefront")["strategy"] = {
        "type": "RollingUpdate",
        "rollingUpdate": {"maxUnavailable": "100%", "maxSurge": 1},
    }
    line = (
        'nginx: [emerg] module "/usr/lib/nginx/modules/ngx_http_brotli_filter_module.so" '
        "version 1025004 instead of 1027002"
    )
    shop.release("storefront", "3.3.0", panics=(line,))


@fault(
    "configmap/checkout-settings",
    says="DB_POOL_SIZE",
    mend="ConfigMap/checkout-settings Deployment/checkout",
    managed_by="flux",
    innocent="payments",
)
def flux_sets_the_pool_to_zero_meaning_no_limit(shop):
    shop.configure("checkout-settings", DB_POOL_SIZE="0")
    time.sleep(3)
    shop.lose_pods("checkout")


@fault(
    "service/checkout",
    says="password",
    mend="Deployment/checkout ConfigMap/checkout-settings",
    managed_by="helm",
)
def helm_falls_back_to_the_charts_sample_password(shop):
    shop.ship("checkout", env=[{"name": "DB_PASSWORD", "value": "changeme"}])


@fault(
    "configmap/storefront-nginx",
    says="<<<<<<<|conflict|not terminated",
    mend="ConfigMap/storefront-nginx",
    innocent="catalog",
)
def merge_markers_are_left_in_the_proxys_config(shop):
    conflict = (
        "<<<<<<< HEAD\n    listen 8080;\n=======\n    listen 8080 reuseport;\n>>>>>>> tuning\n"
    )
    text = NGINX.replace("    listen 8080;\n", conflict)
    shop.configure("storefront-nginx", **{"nginx.conf": text})
    shop.lose_pods("storefront")


def _provider_in_a_config(shop):
    shop.add("ConfigMap", "endpoints", data={"cardpay": f"https://{PROVIDER}", "region": "eu"})
    source = {"configMapKeyRef": {"name": "endpoints", "key": "cardpay"}}
    shop.container("payments")["env"] = [{"name": "PROVIDER_URL", "valueFrom": source}]


@fault(
    "configmap/endpoints",
    says=r"cardpay\.exmaple",
    mend="ConfigMap/endpoints",
    prepare=_provider_in_a_config,
)
def harmless_release_picks_up_a_mistyped_endpoint(shop):
    shop.configure("endpoints", cardpay="https://api.cardpay.exmaple")
    time.sleep(5)
    shop.release("payments", "5.1.1")


@fault(
    "configmap/checkout-settings",
    says=r"\bPORT\b.*5432|5432.*\bPORT\b",
    mend="ConfigMap/checkout-settings",
    innocent="storefront",
)
def databases_port_is_added_under_the_listeners_name(shop):
    shop.configure("checkout-settings", PORT="5432")
    shop.lose_pods("checkout")


def _checkouts_egress(shop):
    rules = [
        {"ports": [{"port": 53, "protocol": "UDP"}]},
        {"to": [_pods(app="orders-db")], "ports": [{"port": 5432}]},
        {"to": [_pods(app="payments")], "ports": [{"port": 8080}]},
    ]
    spec = {**_pods(app="checkout"), "policyTypes": ["Egress"], "egress": rules}
    shop.add("NetworkPolicy", "checkout-egress", spec=spec)


@fault(
    "networkpolicy/checkout-egress",
    says="6432|5432",
    mend="NetworkPolicy/checkout-egress",
    prepare=_checkouts_egress,
    innocent="checkout",
)
def egress_moves_to_the_poolers_port_ahead_of_the_program(shop):
    rules = shop.manifests["NetworkPolicy", "checkout-egress"]["spec"]["egress"]
    rules[1]["ports"] = [{"port": 6432}]
    shop.apply("NetworkPolicy", "checkout-egress")


def _guarded_database(shop):
    shop.add("NetworkPolicy", "database-clients", spec=_ingress("orders-db", 5432, app="checkout"))


@fault(
    "networkpolicy/database-clients",
    says="reports",
    mend="NetworkPolicy/database-clients",
    prepare=_guarded_database,
)
def new_client_replaces_the_old_one_in_a_policy(shop):
    shop.create(
        "NetworkPolicy", "database-clients", spec=_ingress("orders-db", 5432, app="reports")
    )


@fault("role/rates-reader", says="configmap", mend="Role/rates-reader", innocent="payments")
def role_names_its_resource_in_the_singular(shop):
    shop.manifests["Role", "rates-reader"]["rules"][0]["resources"] = ["configmap"]
    shop.apply("Role", "rates-reader")


def _rights_as_a_user(shop):
    binding = shop.manifests.pop(("RoleBinding", "payments-rates"))
    subjects = [
        {"kind": "User", "apiGroup": _RBAC, "name": "deploy-bot"},
        {
            "kind": "User",
            "apiGroup": _RBAC,
            "name": f"system:serviceaccount:{shop.namespace}:payments",
        },
    ]
    shop.add("RoleBinding", "legacy-readers", roleRef=binding["roleRef"], subjects=subjects)


@fault(
    "rolebinding/legacy-readers",
    says="payments",
    mend="RoleBinding/legacy-readers",
    prepare=_rights_as_a_user,
)
def access_review_prunes_a_user_that_is_a_service_account(shop):
    shop.manifests["RoleBinding", "legacy-readers"]["subjects"].pop()
    shop.apply("RoleBinding", "legacy-readers")


@fault(
    "networkpolicy/quarantine-drill",
    says="payments",
    mend="NetworkPolicy/quarantine-drill",
    innocent="checkout",
)
def quarantine_drill_is_run_in_production(shop):
    spec = {**_pods(app="payments"), "policyTypes": ["Ingress", "Egress"]}
    shop.create("NetworkPolicy", "quarantine-drill", spec=spec)


@fault(
    "service/checkout",
    says="gpu",
    mend="Deployment/checkout ConfigMap/checkout-settings",
    managed_by="flux",
)
def flux_patch_for_a_model_server_asks_for_a_gpu(shop):
    resources = _resources("250m")
    resources["requests"]["nvidia.com/gpu"] = resources["limits"]["nvidia.com/gpu"] = "1"
    shop.ship("checkout", resources=resources)


@fault(
    "limitrange/burst-ratio",
    says="ratio",
    mend="LimitRange/burst-ratio",
    innocent="storefront",
)
def overcommit_ratio_refuses_a_replacement(shop):
    limits = [{"type": "Container", "maxLimitRequestRatio": {"cpu": "20"}}]
    shop.create("LimitRange", "burst-ratio", spec={"limits": limits})
    time.sleep(2)
    shop.lose_pods("payments")


def _small_defaults(shop):
    defaults = {"default": {"memory": "96Mi"}, "defaultRequest": {"memory": "64Mi"}}
    shop.add("LimitRange", "defaults", spec={"limits": [{"type": "Container", **defaults}]})


@fault(
    "service/catalog",
    says="memory|OOM",
    mend="Deployment/catalog",
    prepare=_small_defaults,
)
def limits_are_dropped_under_a_standing_default(shop):
    shop.ship("catalog", resources={"requests": {"cpu": "20m", "memory": "64Mi"}})


@fault("service/payments", says="port", mend="Service/payments", innocent="checkout")
def services_two_ports_change_places(shop):
    ports = [{"port": 8080, "targetPort": 80}]
    shop.plane.patch("Service", "payments", {"spec": {"ports": ports}}, shop.namespace)


@fault("service/orders-db", says="selector|selects", mend="Service/orders-db")
def copied_service_sends_the_databases_callers_to_the_catalog(shop):
    shop.manifests["Service", "orders-db"]["spec"]["selector"] = {"app": "catalog"}
    shop.apply("Service", "orders-db")


@fault(
    "service/payments",
    says="delet|remov|renam|no such host|missing",
    mend="Service/payments Service/payments-api",
    innocent="catalog",
)
def service_is_renamed_ahead_of_its_caller(shop):
    spec = {"selector": {"app": "payments"}, "ports": [{"port": 80, "targetPort": 8080}]}
    shop.create("Service", "payments-api", spec=spec)
    shop.delete("Service", "payments")


def _four_small_front_doors(shop):
    shop.spec("storefront")["replicas"] = 4
    shop.container("storefront")["resources"] = _resources("125m")
    _autoscaler(shop, "storefront", 4, 8)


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


@fault(f"external/{PROVIDER}", says="tls|protocol version", innocent="payments")
def provider_retires_a_tls_version(shop):
    shop.outside(PROVIDER, Answer(1, 0.03, "remote error: tls: protocol version not supported"))


def _pool_size_in_a_secret(shop):
    shop.add("Secret", "checkout-vault", stringData={"pool": "50"})
    source = {"secretKeyRef": {"name": "checkout-vault", "key": "pool"}}
    shop.container("checkout")["env"].append({"name": "DB_POOL_SIZE", "valueFrom": source})


@fault(
    "secret/checkout-vault",
    says="DB_POOL_SIZE|checkout-vault",
    prepare=_pool_size_in_a_secret,
)
def vault_sync_writes_an_unrendered_value(shop):
    body = {"stringData": {"pool": "<no value>"}}
    shop.plane.patch("Secret", "checkout-vault", body, shop.namespace)
    time.sleep(1)
    shop.lose_pods("checkout")


def _hosted_database(shop):
    shop.outside(_DATABASE, Answer(0, 0.008))
    shop.manifests["ConfigMap", "checkout-settings"]["data"]["DB_HOST"] = _DATABASE


@fault(
    f"external/{_DATABASE}",
    says="connection slots|too many connections",
    prepare=_hosted_database,
    innocent="catalog",
)
def neighbour_uses_up_the_hosted_databases_connections(shop):
    error = (
        f"connecting to {_DATABASE}:5432: pq: remaining connection slots are reserved for "
        "non-replication superuser connections"
    )
    shop.outside(_DATABASE, Answer(0.6, 0.01, error))


def _reviews_from_a_vendor(shop):
    shop.outside(_REVIEWS, Answer(0, 0.05))
    route = f"    location /reviews {{ proxy_pass https://{_REVIEWS}; }}\n"
    text = NGINX.replace("    location /products", route + "    location /products")
    shop.manifests["ConfigMap", "storefront-nginx"]["data"]["nginx.conf"] = text


@fault(f"external/{_REVIEWS}", says="too big|header", prepare=_reviews_from_a_vendor)
def reviews_vendor_sends_headers_too_big_to_proxy(shop):
    shop.outside(_REVIEWS, Answer(0.8, 0.06, "upstream sent too big header"))


@fault("service/orders-db", says="invalid page|corrupt")
def orders_table_has_a_corrupt_page(shop):
    image = shop.container("orders-db")["image"]
    failure = "pq: invalid page in block 48213 of relation base/16384/24601"
    shop.world.registry[image] = replace(shop.world.registry[image], fails=0.3, failure=failure)
    for process in _running(shop, "orders-db"):
        process.build = shop.world.registry[image]


@fault(innocent="payments")
def prober_sticks_on_a_front_door_that_has_moved(shop):
    _scale(shop, "storefront", 2)
    time.sleep(3)
    _scale(shop, "storefront", 1)
    shop.prober_works = False


@fault()
def nightly_backup_slows_the_database_and_ends(shop):
    builds = [(process, process.build) for process in _running(shop, "orders-db")]
    for process, build in builds:
        process.build = replace(build, seconds=1.2, grumbles="LOG:  base backup in progress")
    time.sleep(10)
    for process, build in builds:
        process.build = build


@fault()
def wrong_selector_is_put_back_by_its_author(shop):
    spec = shop.manifests["Service", "catalog"]["spec"]
    spec["selector"] = {"app": "catalogue"}
    shop.apply("Service", "catalog")
    time.sleep(10)
    spec["selector"] = {"app": "catalog"}
    shop.apply("Service", "catalog")


@fault(
    "service/catalog",
    "role/rates-reader",
    says=(r"replica|scaled", "secrets|configmaps"),
    mend="Deployment/catalog Role/rates-reader",
)
def a_parked_catalog_and_a_role_moved_to_secrets(shop):
    _scale(shop, "catalog", 0)
    shop.manifests["Role", "rates-reader"]["rules"][0]["resources"] = ["secrets"]
    shop.apply("Role", "rates-reader")


@fault(
    "networkpolicy/catalog-metrics",
    "service/payments",
    says=("9090|8080|ingress", r"5\.4\.0|tzdata|time zone"),
    mend="NetworkPolicy/catalog-metrics Deployment/payments",
    innocent="storefront",
)
def a_policy_for_the_metrics_port_and_an_image_without_time_zones(shop):
    shop.create("NetworkPolicy", "catalog-metrics", spec=_ingress("catalog", 9090))
    failure = "stamping charge: unknown time zone Europe/Berlin"
    shop.release("payments", "5.4.0", fails=0.7, failure=failure)


@fault(
    "service/catalog",
    "configmap/checkout-settings|service/checkout",
    says=("delet|remov|no such host|missing", "PAYMENTS_TIMEOUT_MS"),
    mend="Service/catalog ConfigMap/checkout-settings Deployment/checkout",
    managed_by="helm",
)
def a_swept_headless_service_and_a_timeout_rendered_empty(shop):
    shop.manifests["ConfigMap", "checkout-settings"]["data"]["PAYMENTS_TIMEOUT_MS"] = ""
    shop.spec("checkout")["template"]["metadata"]["annotations"] = {"checksum/config": "7be41c90"}
    shop.ship("checkout")
    shop.delete("Service", "catalog")


@fault(
    "service/catalog",
    "service/payments",
    says=("cpu|throttl", "payments-irsa"),
    mend="Deployment/catalog Deployment/payments",
)
def a_cpu_limit_short_of_a_digit_and_an_account_not_yet_made(shop):
    shop.ship("catalog", resources=_resources("20m"))
    shop.pod("payments")["serviceAccountName"] = "payments-irsa"
    shop.ship("payments")
