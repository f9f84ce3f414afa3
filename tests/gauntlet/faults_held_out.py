"""Faults that were written without sight of the reasoner, and first run on finished code."""

import hashlib
import json
import time
from dataclasses import replace

from tests.support.servers import wait_until

from .fault import collector
from .programs import Answer, Build
from .shop import NGINX, PROVIDER, of_app

HELD_OUT = []
fault = collector(HELD_OUT)

_DNS = {"ports": [{"port": 53, "protocol": "UDP"}, {"port": 53, "protocol": "TCP"}]}
_GAP_SECONDS = 7
"""Long enough for an alert, which fires just after the trouble has ended."""


def _pods(shop, name):
    pods = shop.world.objects.all("Pod", shop.namespace)
    return [pod for pod in pods if pod["metadata"]["labels"].get("app") == name]


def _limits(shop, name):
    return shop.container(name)["resources"]["limits"]


def _change_service(shop, name, **spec):
    shop.manifests["Service", name]["spec"].update(spec)
    shop.apply("Service", name)


def _ship_settings(shop, **data):
    """With a checksum in the template, so that the pods roll."""
    settings = shop.manifests["ConfigMap", "checkout-settings"]["data"]
    settings.update(data)
    checksum = hashlib.sha256(json.dumps(settings).encode()).hexdigest()
    shop.spec("checkout")["template"]["metadata"]["annotations"] = {"checksum/config": checksum}
    shop.ship("checkout")


def _admit(shop, policy, name, caller):
    rule = {"from": [{"podSelector": of_app(caller)}]}
    spec = {"podSelector": of_app(name), "policyTypes": ["Ingress"], "ingress": [rule]}
    shop.add("NetworkPolicy", policy, spec=spec)


# Releases


@fault("service/payments", says=r"5\.2\.0", mend="Deployment/payments")
def callers_harmless_release_follows_a_bad_one(shop):
    failure = "building charge: amount 19.990000000000002 is not a whole number of cents"
    shop.release("payments", "5.2.0", fails=0.35, failure=failure)
    shop.rolled_out("payments")
    shop.release_innocently("checkout")


@fault(
    "service/payments",
    says=("sha256|digest", "pull|not found"),
    mend="Deployment/payments",
    innocent="catalog",
)
def release_pins_a_digest_that_only_the_builder_has(shop):
    digest = hashlib.sha256(b"payments 5.1.1").hexdigest()
    shop.ship("payments", image=f"registry.example/{shop.namespace}/payments@sha256:{digest}")


@fault("service/orders-db", says="alpine", mend="StatefulSet/orders-db", innocent="checkout")
def database_moves_to_an_image_with_another_user(shop):
    last_words = (
        'FATAL:  data directory "/var/lib/postgresql/data" has wrong ownership',
        "HINT:  The server must be started by the user that owns the data directory.",
    )
    shop.release("orders-db", "16.3-alpine", panics=last_words)


@fault(
    "service/checkout",
    says=(r"2\.5\.0", "deadlock"),
    mend="Deployment/checkout",
    managed_by="helm",
    innocent="payments",
)
def helm_ships_a_build_that_locks_rows_in_a_new_order(shop):
    failure = "reserving stock: pq: deadlock detected (SQLSTATE 40P01)"
    shop.release("checkout", "2.5.0", fails=0.18, failure=failure, seconds=0.12)


@fault("service/catalog", says=r"1\.9\.0", mend="Deployment/catalog")
def release_train_carries_one_bad_build_among_four(shop):
    grumbles = shop.world.registry[shop.container("catalog")["image"]].grumbles
    failure = 'rendering product: template: card:14: nil pointer evaluating "Variant.Price"'
    shop.release("payments", "5.2.0")
    shop.release("catalog", "1.9.0", fails=0.4, failure=failure, grumbles=grumbles)
    shop.release("checkout", "2.5.0")
    shop.release("storefront", "3.3.0")


@fault("service/checkout", says="nightly", mend="Deployment/checkout", managed_by="flux")
def flux_image_policy_admits_a_nightly_build(shop):
    grumbles = "WARN development build: assertions and synchronous query tracing are on"
    shop.release("checkout", "2.5.0-nightly.412", seconds=0.7, work=2, grumbles=grumbles)


# Settings


@fault(
    "configmap/checkout-settings",
    says=("PAYMENTS_URL", "https|443"),
    mend="ConfigMap/checkout-settings Deployment/checkout",
    managed_by="argo",
    innocent="payments",
)
def argo_moves_a_caller_to_https_before_its_server(shop):
    _ship_settings(shop, PAYMENTS_URL="https://payments:443")


@fault(
    "configmap/checkout-settings",
    says="PAYMENTS_TIMEOUT_MS",
    mend="ConfigMap/checkout-settings Deployment/checkout",
    managed_by="helm",
)
def helm_template_has_two_values_in_each_others_place(shop):
    _ship_settings(shop, PAYMENTS_TIMEOUT_MS="50", DB_POOL_SIZE="3000")


@fault(
    "configmap/checkout-settings",
    says=r"DB_HOST|PAYMENTS_URL|checkout\.env",
    mend="ConfigMap/checkout-settings",
    innocent="storefront",
)
def settings_are_loaded_as_one_file_instead_of_keys(shop):
    settings = shop.manifests["ConfigMap", "checkout-settings"]
    text = "".join(f"{key}={value}\n" for key, value in settings["data"].items())
    settings["data"] = {"checkout.env": text}
    shop.apply("ConfigMap", "checkout-settings")
    shop.lose_pods("checkout")


@fault("configmap/checkout-settings", says="DB_POOL_SIZE", mend="ConfigMap/checkout-settings")
def bad_setting_lies_under_two_harmless_edits(shop):
    for edit in ({"DB_POOL_SIZE": "1"}, {"GIFT_WRAP": "true"}, {"LOG_LEVEL": "warn"}):
        shop.configure("checkout-settings", **edit)
        time.sleep(2)
    shop.lose_pods("checkout")


def _payments_uses_the_first_endpoint(shop):
    shop.outside("v1.cardpay.example", Answer(0, 0.04))
    shop.add("ConfigMap", "payments-settings", data={"PROVIDER_URL": "https://v1.cardpay.example"})
    del shop.container("payments")["env"]
    shop.container("payments")["envFrom"] = [{"configMapRef": {"name": "payments-settings"}}]


@fault(
    r"service/payments|configmap/payments-settings|external/v1\.cardpay\.example",
    says=r"v1\.cardpay|PROVIDER_URL",
    mend="Pod/payments",
    prepare=_payments_uses_the_first_endpoint,
)
def endpoint_is_retired_before_the_pods_read_its_successor(shop):
    shop.configure("payments-settings", PROVIDER_URL=f"https://{PROVIDER}")
    time.sleep(5)
    gone = f"410 Gone: this endpoint is retired, use {PROVIDER}"
    shop.outside("v1.cardpay.example", Answer(1, 0.03, gone))


def _checkout_needs_a_tax_region(shop):
    shop.push("checkout", "2.4.0", Build(requires=("TAX_REGION",)))
    shop.container("checkout")["env"] += [
        {"name": "TAX_REGION", "value": "eu"},
        {"name": "OLD_BASKET_UI", "value": "false"},
        {"name": "STATSD_PREFIX", "value": "shop.checkout"},
    ]


@fault(
    "service/checkout",
    says="TAX_REGION",
    mend="Deployment/checkout",
    managed_by="argo",
    innocent="catalog",
    prepare=_checkout_needs_a_tax_region,
)
def argo_tidies_away_three_variables_and_one_was_in_use(shop):
    shop.ship("checkout", env=shop.container("checkout")["env"][:1])


def _a_config_for_the_recovery_site(shop):
    text = NGINX.replace("//checkout:", "//checkout.dr.internal:")
    text = text.replace("//catalog:", "//catalog.dr.internal:")
    shop.add("ConfigMap", "storefront-nginx-dr", data={"nginx.conf": text})


@fault(
    "service/storefront",
    says="storefront-nginx-dr",
    mend="Deployment/storefront",
    prepare=_a_config_for_the_recovery_site,
)
def front_door_mounts_the_recovery_sites_config(shop):
    shop.pod("storefront")["volumes"][0]["configMap"]["name"] = "storefront-nginx-dr"
    shop.ship("storefront")


# Policies and roles


def _payments_has_an_egress_list(shop):
    rules = [_DNS, {"ports": [{"port": 443}]}]
    spec = {"podSelector": of_app("payments"), "policyTypes": ["Egress"], "egress": rules}
    shop.add("NetworkPolicy", "payments-egress", spec=spec)


@fault(
    "networkpolicy/payments-egress",
    says=r"dns|lookup|\b53\b",
    mend="NetworkPolicy/payments-egress",
    innocent="payments",
    prepare=_payments_has_an_egress_list,
)
def dns_rule_is_narrowed_to_pods_without_their_namespace(shop):
    resolvers = {"podSelector": {"matchLabels": {"k8s-app": "kube-dns"}}}
    rules = shop.manifests["NetworkPolicy", "payments-egress"]["spec"]["egress"]
    rules[0] = _DNS | {"to": [resolvers]}
    shop.apply("NetworkPolicy", "payments-egress")


def _a_stopgap_hides_a_stale_policy(shop):
    spec = {"podSelector": {}, "policyTypes": ["Ingress"], "ingress": [{}]}
    shop.add("NetworkPolicy", "temporary-allow-all", spec=spec)
    _admit(shop, "orders-db-ingress", "orders-db", "orders-api")


@fault(
    "networkpolicy/(temporary-allow-all|orders-db-ingress)",
    says="orders-db|database",
    mend="NetworkPolicy/temporary-allow-all NetworkPolicy/orders-db-ingress",
    prepare=_a_stopgap_hides_a_stale_policy,
)
def stopgap_is_removed_and_uncovers_a_stale_policy(shop):
    shop.delete("NetworkPolicy", "temporary-allow-all")


@fault(
    "networkpolicy/storefront-tracing",
    says="egress|outbound|outgoing",
    mend="NetworkPolicy/storefront-tracing",
    innocent="storefront",
)
def allowance_for_tracing_becomes_the_front_doors_only_way_out(shop):
    traces = {"to": [{"podSelector": of_app("otel-collector")}], "ports": [{"port": 4317}]}
    spec = {
        "podSelector": of_app("storefront"),
        "policyTypes": ["Egress"],
        "egress": [_DNS, traces],
    }
    shop.create("NetworkPolicy", "storefront-tracing", spec=spec)


def _role_reads_everything(shop):
    shop.manifests["Role", "rates-reader"]["rules"][0]["resources"] = ["*"]


@fault(
    "role/rates-reader",
    says="configmaps",
    mend="Role/rates-reader",
    innocent="checkout",
    prepare=_role_reads_everything,
)
def audit_spells_out_a_wildcard_and_misses_a_resource(shop):
    rule = shop.manifests["Role", "rates-reader"]["rules"][0]
    rule["resources"] = ["pods", "services", "endpoints"]
    shop.apply("Role", "rates-reader")


def _catalog_is_recreated(shop):
    shop.spec("catalog")["strategy"] = {"type": "Recreate"}


@fault(
    "resourcequota/object-counts",
    says="replica ?set",
    mend="ResourceQuota/object-counts Deployment/catalog",
    prepare=_catalog_is_recreated,
)
def quota_on_replica_sets_strands_a_recreate_rollout(shop):
    def counted():
        quota = shop.plane.get("ResourceQuota", "object-counts", shop.namespace)
        return bool(quota.get("status", {}).get("used"))

    shop.create("ResourceQuota", "object-counts", spec={"hard": {"count/replicasets.apps": "5"}})
    wait_until(counted, "object-counts")
    time.sleep(1)
    same = shop.world.registry[shop.container("catalog")["image"]]
    shop.ship("catalog", image=shop.push("catalog", "1.8.1", same))


# Resources, probes and processes


@fault("service/payments", says="cpu|throttl", mend="Deployment/payments")
def rightsizing_trims_four_workloads_and_starves_one(shop):
    trimmed = {"catalog": "500m", "payments": "90m", "checkout": "200m", "storefront": "1"}
    for name, cpu in trimmed.items():
        _limits(shop, name)["cpu"] = cpu
        shop.ship(name)


@fault(
    "service/checkout",
    says="binpack|schedulerName",
    mend="Deployment/checkout",
    managed_by="flux",
    innocent="storefront",
)
def flux_names_a_scheduler_that_is_not_installed(shop):
    shop.pod("checkout")["schedulerName"] = "binpack-scheduler"
    shop.ship("checkout")


@fault("service/orders-db", says="liveness", mend="StatefulSet/orders-db")
def database_is_killed_for_an_exporter_that_it_does_not_run(shop):
    shop.ship("orders-db", livenessProbe={"httpGet": {"path": "/metrics", "port": 9187}})


@fault("service/checkout", says=r"\block", mend="Pod/checkout", innocent="catalog")
def one_replica_of_two_hangs_on_a_lock(shop):
    process = shop.world.kubelet.process(_pods(shop, "checkout")[0])
    failure = "acquiring in-process basket lock: timed out, still held by goroutine 4182"
    process.build = replace(process.build, fails=0.7, seconds=1.2, failure=failure)


# Services


@fault("service/payments", says="pod-template-hash", mend="Service/payments Deployment/payments")
def service_is_pinned_to_a_template_hash_and_a_release_follows(shop):
    labels = _pods(shop, "payments")[0]["metadata"]["labels"]
    selector = {key: labels[key] for key in ("app", "pod-template-hash")}
    _change_service(shop, "payments", selector=selector)
    time.sleep(3)
    shop.release_innocently("payments")


def _a_small_standby(shop):
    shop.workload("catalog-standby", "1.8.0", cpu="60m")
    shop.container("catalog-standby")["image"] = shop.container("catalog")["image"]
    del shop.manifests["Service", "catalog-standby"]


@fault(
    "service/catalog(-standby)?",
    says=("standby", "select|switch|cpu|throttl"),
    mend="Service/catalog Deployment/catalog-standby",
    innocent="storefront",
    prepare=_a_small_standby,
)
def traffic_is_switched_to_a_standby_too_small_for_it(shop):
    _change_service(shop, "catalog", selector={"app": "catalog-standby"})


def _a_preview_beside_payments(shop):
    refusal = "401 Unauthorized: a live card cannot be charged in test mode"
    shop.outside("test.cardpay.example", Answer(1, 0.03, refusal))
    env = [{"name": "PROVIDER_URL", "value": "https://test.cardpay.example"}]
    shop.workload("payments-preview", "5.2.0-rc1", env=env)["serviceAccountName"] = "payments"
    shop.container("payments-preview")["image"] = shop.push("payments", "5.2.0-rc1")
    for name, track in (("payments", "stable"), ("payments-preview", "preview")):
        labels = {"app": "payments", "track": track}
        shop.spec(name)["selector"] = {"matchLabels": dict(labels)}
        shop.spec(name)["template"]["metadata"]["labels"] = dict(labels)
        shop.manifests["Service", name]["spec"]["selector"] = dict(labels)


@fault(
    "service/payments",
    says="track|selector",
    mend="Service/payments",
    prepare=_a_preview_beside_payments,
)
def selector_loses_its_track_and_takes_in_a_preview(shop):
    _change_service(shop, "payments", selector={"app": "payments"})


# Scaling


def _an_autoscaler_under_a_quota(shop):
    shop.autoscale("checkout", 2, 4)
    shop.add("ResourceQuota", "team-pods", spec={"hard": {"pods": "14"}})


@fault(
    "horizontalpodautoscaler/checkout|resourcequota/team-pods",
    says="quota",
    mend="HorizontalPodAutoscaler/checkout Deployment/checkout ResourceQuota/team-pods",
    prepare=_an_autoscaler_under_a_quota,
)
def autoscalers_floor_is_raised_past_the_quota(shop):
    shop.autoscale("checkout", 12, 16)
    shop.apply("HorizontalPodAutoscaler", "checkout")


def _a_modest_front_door(shop):
    _limits(shop, "storefront")["cpu"] = "500m"


@fault(
    "service/storefront",
    says="cpu|throttl|traffic|demand|load",
    mend="Deployment/storefront",
    innocent="checkout",
    prepare=_a_modest_front_door,
)
def broadcast_slows_the_front_door_without_one_error(shop):
    shop.demand = 97


def _three_pods_with_small_pools(shop):
    shop.demand = 120
    shop.spec("checkout")["replicas"] = 3
    shop.manifests["ConfigMap", "checkout-settings"]["data"]["DB_POOL_SIZE"] = "10"


@fault(
    "service/checkout",
    says="replica|scaled",
    mend="Deployment/checkout",
    managed_by="argo",
    prepare=_three_pods_with_small_pools,
)
def argo_trades_three_pods_for_a_large_one_with_one_pool(shop):
    shop.spec("checkout")["replicas"] = 1
    _limits(shop, "checkout").update(cpu="1", memory="768Mi")
    shop.ship("checkout")


# Two at once


@fault(
    "service/catalog",
    "rolebinding/payments-rates",
    says=(r"1\.8\.2", "group|subject"),
    mend="Deployment/catalog RoleBinding/payments-rates",
)
def a_build_without_its_assets_and_a_binding_to_a_misspelt_group(shop):
    last_words = ("FATAL open /app/static/manifest.json: no such file or directory",)
    shop.release("catalog", "1.8.2", panics=last_words)
    group = {
        "apiGroup": "rbac.authorization.k8s.io",
        "kind": "Group",
        "name": f"system:serviceaccount:{shop.namespace}",
    }
    shop.manifests["RoleBinding", "payments-rates"]["subjects"] = [group]
    shop.apply("RoleBinding", "payments-rates")


def _catalog_admits_the_front_door(shop):
    _admit(shop, "catalog-ingress", "catalog", "storefront")


@fault(
    "networkpolicy/catalog-ingress",
    "configmap/checkout-settings",
    says=("ingress", "DB_HOST"),
    mend="NetworkPolicy/catalog-ingress ConfigMap/checkout-settings",
    prepare=_catalog_admits_the_front_door,
)
def a_rule_list_rendered_empty_and_a_host_that_keeps_its_quotes(shop):
    shop.configure("checkout-settings", DB_HOST='"orders-db"')
    shop.manifests["NetworkPolicy", "catalog-ingress"]["spec"]["ingress"] = []
    shop.apply("NetworkPolicy", "catalog-ingress")
    shop.lose_pods("checkout")


def _catalog_fills_its_memory(shop):
    build = shop.world.registry[shop.container("catalog")["image"]]
    shop.push("catalog", "1.8.0", replace(build, megabytes=248))


@fault(
    "service/catalog",
    "service/payments",
    says=("memory|OOM", "15006|targetPort"),
    mend="Deployment/catalog Service/payments",
    innocent="checkout",
    prepare=_catalog_fills_its_memory,
)
def megabytes_for_mebibytes_and_a_service_aimed_at_an_absent_sidecar(shop):
    _limits(shop, "catalog")["memory"] = "256M"
    shop.ship("catalog")
    _change_service(shop, "payments", ports=[{"port": 80, "targetPort": 15006}])


@fault(
    "service/catalog",
    "service/orders-db",
    says=("gvisor|runtime ?class", "orders-db-1|selector"),
    mend="Deployment/catalog Service/orders-db",
)
def a_sandbox_not_installed_and_a_switchover_to_no_replica(shop):
    shop.pod("catalog")["runtimeClassName"] = "gvisor"
    shop.ship("catalog")
    time.sleep(3)
    selector = {"app": "orders-db", "statefulset.kubernetes.io/pod-name": "orders-db-1"}
    _change_service(shop, "orders-db", selector=selector)


# Nothing to be done from inside


@fault("service/orders-db", says="wraparound", innocent="checkout")
def database_stops_writes_before_its_transaction_ids_wrap(shop):
    failure = (
        'database is not accepting commands to avoid wraparound data loss in database "orders"'
    )
    build = Build(seconds=0.005, fails=1, failure=failure)
    shop.push("orders-db", "16.3", build)
    shop.world.kubelet.process(_pods(shop, "orders-db")[0]).build = build


@fault("service/catalog", says="licen[cs]e", innocent="storefront")
def search_engines_licence_has_lapsed_when_its_pod_moves(shop):
    last_words = ("FATAL search engine: the licence has expired, ask the vendor for a new key",)
    shop.push("catalog", "1.8.0", Build(panics=last_words))
    shop.lose_pods("catalog")


@fault(r"external/api\.cardpay\.example", says="402|suspended|invoice", innocent="payments")
def provider_suspends_the_account_over_an_unpaid_invoice(shop):
    refusal = "402 Payment Required: merchant account suspended, invoice overdue"
    shop.outside(PROVIDER, Answer(1, 0.03, refusal))


def _payments_leaves_by_a_gateway(shop):
    shop.outside("egress.corp.example", Answer(0, 0.05))
    shop.container("payments")["env"][0]["value"] = "https://egress.corp.example/cardpay"


@fault(
    r"external/egress\.corp\.example",
    says="503|source port|unavailable",
    prepare=_payments_leaves_by_a_gateway,
)
def companys_egress_gateway_runs_out_of_source_ports(shop):
    refusal = "503 Service Unavailable: gateway has no free source port"
    shop.outside("egress.corp.example", Answer(0.4, 0.25, refusal))


def _payments_signs_its_requests(shop):
    shop.add("Secret", "payments-signing", stringData={"bits": "2048"})
    source = {"secretKeyRef": {"name": "payments-signing", "key": "bits"}}
    shop.container("payments")["env"].append({"name": "SIGNING_KEY_SIZE", "valueFrom": source})


@fault(
    "secret/payments-signing",
    says=r"SIGNING_KEY_SIZE|\bbits\b",
    prepare=_payments_signs_its_requests,
)
def secret_is_saved_with_a_trailing_newline(shop):
    shop.create("Secret", "payments-signing", stringData={"bits": "4096\n"})
    time.sleep(1)
    shop.lose_pods("payments")


# False alarms


@fault()
def pipeline_takes_back_its_own_bad_release(shop):
    good = shop.container("payments")["image"]
    shop.release("payments", "5.2.0", fails=0.8, failure="signing request: unknown key version 3")
    shop.rolled_out("payments")
    time.sleep(_GAP_SECONDS)
    shop.ship("payments", image=good)
    shop.rolled_out("payments")


@fault(innocent="catalog")
def forced_sync_deletes_a_binding_and_makes_it_again(shop):
    shop.delete("RoleBinding", "payments-rates")
    time.sleep(_GAP_SECONDS)
    shop.apply("RoleBinding", "payments-rates")


def _an_autoscaler_with_room(shop):
    shop.autoscale("checkout", 2, 10)


@fault(prepare=_an_autoscaler_with_room)
def autoscaler_catches_up_with_a_lasting_surge(shop):
    shop.demand = 300
    time.sleep(_GAP_SECONDS)
    shop.plane.patch("Deployment", "checkout/scale", {"spec": {"replicas": 6}}, shop.namespace)
    shop.rolled_out("checkout")
