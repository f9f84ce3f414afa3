"""Which service and severity an alert's labels name."""

import pytest

from sentinel_contracts.alerts import Severity
from sentinel_runtime.alert_labels import service_of, severity_of, severity_table

STATE = "job=kube-state-metrics service=kps-kube-state-metrics"


@pytest.mark.parametrize(
    ("labels", "service"),
    [
        ("service=cart app=shop job=web", "cart"),
        ("app.kubernetes.io/name=cart job=kubernetes-service-endpoints", "cart"),
        ("service.name=cart job=otel-collector", "cart"),
        ("service_name=unknown_service:java job=shop/cart", "cart"),
        ("job=serviceMonitor/shop/cart/0", "cart"),
        ("job=node-api", "node-api"),
        (f"{STATE} statefulset=ledger pod=kps-kube-state-metrics-6d8f7b9c54-q7wzr", "ledger"),
        (f"{STATE} daemonset=fluent-bit", "fluent-bit"),
        (f"{STATE} deployment=invoice-exporter", "invoice-exporter"),
        (f"{STATE} job_name=nightly-report-29012345", "nightly-report"),
        (f"{STATE} horizontalpodautoscaler=cart", "cart"),
        (f"{STATE} exported_pod=cart-5d4b9c7f8-abcde pod=kube-state-metrics-0", "cart"),
        (f"{STATE} pod=orders-db-2 container=postgres", "orders-db"),
        (f"{STATE} pod=fluent-bit-x7k2p", "fluent-bit"),
        (f"{STATE} pod=api-v2-7c9d5b6f48-x2kqp container=istio-proxy", "api-v2"),
        (f"{STATE} pod=debug-shell", "debug-shell"),
        ("job=kube-state-metrics service=monitoring-ksm pod=cart-7c9d5b6f48-x2kqp", "cart"),
        ("job=kubelet service=kps-kubelet pod=cart-7c9d5b6f48-x2kqp", "cart"),
        ("job=cadvisor container=cart", "cart"),
        ("service=ingress-nginx-controller-metrics exported_service=cart", "cart"),
        ("job=pushgateway exported_job=backup", "backup"),
        ("job=redis-metrics service=redis-metrics pod=redis-master-0", "redis-master"),
        ("service=billing-metrics", "billing-metrics"),
        ("source_workload=web destination_workload=cart app=web", "cart"),
        ("destination_workload=unknown destination_service=cart.shop.svc.cluster.local", "cart"),
        (f"{STATE} node=node-a", None),
        ("job=kubelet service=kubelet persistentvolumeclaim=data", None),
        ("job=node instance=web-01:9100", None),
        ("job=node_exporter service=node-exporter pod=node-exporter-x7k2p", None),
        ("job=blackbox-http instance=https://shop.example/health", None),
        ("job=postgres-exporter app=postgres_exporter", None),
        ("job=integrations/kubernetes/cadvisor service=", None),
    ],
)
def test_the_service_is_what_suffers_and_never_what_measured_it(labels, service):
    assert service_of(dict(pair.split("=") for pair in labels.split())) == service


def test_a_severity_is_read_however_it_is_spelled_and_configuration_wins():
    table = severity_table({"P2": Severity.CRITICAL, "Wake Me": Severity.CRITICAL})
    for labels, usual, configured in (
        ({"severity": " Crit "}, "critical", "critical"),
        ({"Severity": "SEV-3"}, "warning", "warning"),
        ({"severity": "", "priority": "p2"}, "error", "critical"),
        ({"severity": "wake_me"}, "unknown", "critical"),
        ({}, "unknown", "unknown"),
    ):
        assert (severity_of(labels), severity_of(labels, table)) == (usual, configured)
