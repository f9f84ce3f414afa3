"""The faults that SENTINEL's development may study."""

from .fault import collector
from .programs import Answer
from .shop import NGINX, PROVIDER

FAULTS = []
fault = collector(FAULTS)

CHECKOUT, PAYMENTS, CATALOG = "service/checkout", "service/payments", "service/catalog"
SETTINGS = "configmap/checkout-settings"
PANIC = (
    "panic: assignment to entry in nil map",
    "goroutine 1 [running]:",
    "main.loadCoupons(...) /src/coupons.go:41",
)
TYPE_ERROR = "TypeError: Cannot read properties of undefined (reading 'currency')"


@fault(CHECKOUT, says=("nil map", r"2\.5\.0"), mend="Deployment/checkout")
def release_panics(shop):
    shop.release("checkout", "2.5.0", panics=PANIC)


@fault(PAYMENTS, says=("TypeError", r"5\.2\.0"), mend="Deployment/payments")
def release_fails_requests(shop):
    shop.release("payments", "5.2.0", fails=0.4, failure=TYPE_ERROR)
    shop.release_innocently("storefront")


@fault(CATALOG, says=r"1\.9\.0", mend="Deployment/catalog")
def release_is_slow(shop):
    shop.release("catalog", "1.9.0", seconds=1.4)


@fault(PAYMENTS, says="not found|pull", mend="Deployment/payments")
def image_was_never_pushed(shop):
    shop.ship("payments", image=shop.image("payments", "5.2.O"))


@fault(CHECKOUT, says="OOM|memory", mend="Deployment/checkout", innocent="catalog")
def memory_limit_lowered(shop):
    shop.container("checkout")["resources"]["limits"]["memory"] = "96Mi"
    shop.ship("checkout")


@fault(CATALOG, says="probe", mend="Deployment/catalog")
def readiness_path_is_wrong(shop):
    shop.ship("catalog", readinessProbe={"httpGet": {"path": "/ready", "port": 8080}})


@fault("service/orders-db", says="not found|pull", mend="StatefulSet/orders-db")
def statefulset_image_is_missing(shop):
    shop.ship("orders-db", image=shop.image("orders-db", "16.40"))


@fault(
    "configmap/storefront-nginx",
    says="worker_processes",
    mend="ConfigMap/storefront-nginx",
    innocent="catalog",
)
def config_loses_a_semicolon(shop):
    shop.configure("storefront-nginx", **{"nginx.conf": NGINX.replace("2;", "4", 1)})
    shop.lose_pods("storefront")


@fault(
    SETTINGS,
    says="PAYMENTS_URL|payment-api",
    mend="ConfigMap/checkout-settings",
)
def config_names_a_wrong_host(shop):
    shop.configure("checkout-settings", PAYMENTS_URL="http://payment-api:80")
    shop.lose_pods("checkout")


@fault(SETTINGS, says="not found|deleted", mend="ConfigMap/checkout-settings")
def config_is_deleted(shop):
    shop.delete("ConfigMap", "checkout-settings")
    shop.lose_pods("checkout")


@fault(
    "networkpolicy/lockdown", says="lockdown", mend="NetworkPolicy/lockdown", innocent="checkout"
)
def policy_blocks_a_caller(shop):
    peers = [{"from": [{"podSelector": {"matchLabels": {"app": "storefront"}}}]}]
    spec = {"podSelector": {"matchLabels": {"app": "payments"}}, "ingress": peers}
    shop.create("NetworkPolicy", "lockdown", spec=spec)


@fault(PAYMENTS, says="select", mend="Service/payments", innocent="catalog")
def service_selects_nothing(shop):
    shop.manifests["Service", "payments"]["spec"]["selector"] = {"app": "payments-v2"}
    shop.apply("Service", "payments")


@fault("rolebinding/payments-rates", says="forbidden|deleted", mend="RoleBinding/payments-rates")
def role_binding_is_deleted(shop):
    shop.delete("RoleBinding", "payments-rates")


@fault(
    f"secret/orders-db|{CHECKOUT}", says="password|Secret", innocent="catalog", mend="Pod/checkout"
)
def password_is_rotated(shop):
    shop.create("Secret", "orders-db", stringData={"password": "rotated-5f1c9e07b2d44a68"})


def _autoscaled(shop):
    shop.autoscale("checkout", 1, 2)


@fault(
    f"{CHECKOUT}|horizontalpodautoscaler/checkout",
    says="traffic|demand|load|request rate|saturat",
    mend="Deployment/checkout HorizontalPodAutoscaler/checkout",
    prepare=_autoscaled,
)
def demand_outgrows_the_autoscaler(shop):
    shop.demand = 230


@fault(CHECKOUT, says=("nil map", r"2\.5\.0"), mend="Deployment/checkout", managed_by="argo")
def argo_ships_a_panic(shop):
    shop.release("checkout", "2.5.0", panics=PANIC)


@fault(
    SETTINGS,
    says="DB_POOL_SIZE",
    mend="ConfigMap/checkout-settings",
    managed_by="flux",
)
def flux_ships_a_bad_setting(shop):
    shop.configure("checkout-settings", DB_POOL_SIZE="fifty")
    shop.lose_pods("checkout")


@fault(
    f"{CHECKOUT}|configmap/checkout-settings",
    says="DB_HOST|orders-primary",
    mend="Deployment/checkout ConfigMap/checkout-settings",
    managed_by="helm",
)
def helm_changes_image_and_setting(shop):
    shop.manifests["ConfigMap", "checkout-settings"]["data"]["DB_HOST"] = "orders-primary"
    shop.release("checkout", "2.5.0")


@fault(f"external/{PROVIDER}", says="503|Unavailable", innocent="payments")
def provider_is_down(shop):
    shop.outside(PROVIDER, Answer(1, 0.03, "503 Service Unavailable"))


@fault(innocent="storefront")
def prober_is_broken(shop):
    shop.prober_works = False


@fault(
    *(CATALOG, PAYMENTS),
    says=("nil map", "port"),
    mend="Deployment/catalog Service/payments",
)
def a_panic_and_a_wrong_port(shop):
    shop.release("catalog", "1.9.0", panics=PANIC)
    shop.manifests["Service", "payments"]["spec"]["ports"][0]["targetPort"] = 8443
    shop.apply("Service", "payments")


@fault(PAYMENTS, says="FRAUD_API_URL", mend="Deployment/payments", innocent="storefront")
def release_needs_a_new_variable(shop):
    shop.release("payments", "6.0.0", requires=("FRAUD_API_URL",))


@fault(CATALOG, says=("OOM|memory", r"2\.0\.0"), mend="Deployment/catalog", shows_in=14)
def release_leaks_memory(shop):
    shop.release("catalog", "2.0.0", leaks=14)
    shop.release_innocently("checkout")


@fault("service/storefront", says="liveness", mend="Deployment/storefront")
def liveness_port_is_wrong(shop):
    shop.ship("storefront", livenessProbe={"httpGet": {"path": "/healthz", "port": 9090}})


@fault(CHECKOUT, says="cpu|throttl", mend="Deployment/checkout", innocent="payments")
def cpu_limit_lowered(shop):
    shop.container("checkout")["resources"]["limits"]["cpu"] = "50m"
    shop.ship("checkout")


@fault(CHECKOUT, says="schedul|selector|affinity", mend="Deployment/checkout", managed_by="helm")
def helm_asks_for_absent_nodes(shop):
    shop.pod("checkout")["nodeSelector"] = {"pool": "compute-optimised"}
    shop.ship("checkout")


@fault(
    "networkpolicy/checkout-egress", says="checkout-egress", mend="NetworkPolicy/checkout-egress"
)
def egress_policy_forgets_dns(shop):
    peers = [{"podSelector": {"matchLabels": {"app": name}}} for name in ("payments", "orders-db")]
    spec = {"podSelector": {"matchLabels": {"app": "checkout"}}, "policyTypes": ["Egress"]}
    shop.create("NetworkPolicy", "checkout-egress", spec=spec | {"egress": [{"to": peers}]})


@fault("role/rates-reader", says="forbidden|verbs", mend="Role/rates-reader", innocent="payments")
def role_loses_a_verb(shop):
    shop.manifests["Role", "rates-reader"]["rules"][0]["verbs"] = ["list"]
    shop.apply("Role", "rates-reader")


@fault(CATALOG, says="deleted|no such host", mend="Service/catalog")
def service_is_deleted(shop):
    shop.delete("Service", "catalog")


@fault(PAYMENTS, says="replicas|scaled", mend="Deployment/payments", innocent="checkout")
def scaled_to_nothing(shop):
    shop.spec("payments")["replicas"] = 0
    shop.apply("Deployment", "payments")


@fault("resourcequota/team-budget", says="quota", mend="ResourceQuota/team-budget")
def quota_refuses_a_replacement(shop):
    shop.create("ResourceQuota", "team-budget", spec={"hard": {"pods": "4"}})
    shop.lose_pods("payments")


@fault(SETTINGS, says="PAYMENTS_TIMEOUT_MS", mend="ConfigMap/checkout-settings", managed_by="argo")
def argo_ships_a_short_timeout(shop):
    shop.configure("checkout-settings", PAYMENTS_TIMEOUT_MS="30")
    shop.lose_pods("checkout")


@fault("secret/orders-db", says="key", innocent="checkout")
def secret_key_is_renamed(shop):
    password = shop.plane.get("Secret", "orders-db", shop.namespace)["data"]["password"]
    renamed = {"data": {"password": None, "db-password": password}}
    shop.plane.patch("Secret", "orders-db", renamed, shop.namespace)
    shop.lose_pods("checkout")


@fault(f"external/{PROVIDER}", says="certificate|x509")
def providers_certificate_expires(shop):
    shop.configure("checkout-settings", LOG_LEVEL="debug")
    expired = "tls: failed to verify certificate: x509: certificate has expired or is not yet valid"
    shop.outside(PROVIDER, Answer(1, 0.02, expired))


@fault()
def false_alarm_after_an_edit(shop):
    shop.configure("rates", USD="1.09")
    shop.prober_works = False


@fault(
    *(SETTINGS, CATALOG),
    says=("DB_POOL_SIZE", "not found|pull"),
    mend="ConfigMap/checkout-settings Deployment/catalog",
)
def a_small_pool_and_a_missing_image(shop):
    shop.ship("catalog", image=shop.image("catalog", "1.8.1-rc"))
    shop.configure("checkout-settings", DB_POOL_SIZE="1")
    shop.lose_pods("checkout")


@fault("serviceaccount/payments", says="account", mend="ServiceAccount/payments")
def service_account_is_deleted(shop):
    shop.delete("ServiceAccount", "payments")
    shop.lose_pods("payments")


@fault(CHECKOUT, says=r"2\.6\.0", mend="Deployment/checkout", managed_by="flux")
def release_burns_cpu(shop):
    shop.release("checkout", "2.6.0", work=6)


@fault(CATALOG, says="PORT", mend="Deployment/catalog")
def program_listens_on_another_port(shop):
    shop.ship("catalog", env=[{"name": "PORT", "value": "9000"}])


@fault(SETTINGS, says="PAYMENTS_URL", mend="ConfigMap/checkout-settings")
def config_loses_a_key(shop):
    del shop.manifests["ConfigMap", "checkout-settings"]["data"]["PAYMENTS_URL"]
    shop.apply("ConfigMap", "checkout-settings")
    shop.lose_pods("checkout")


@fault(CATALOG, says="deleted", mend="Deployment/catalog")
def deployment_is_deleted(shop):
    shop.delete("Deployment", "catalog")
