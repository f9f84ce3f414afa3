"""`sentinel diagnose` with nothing but a kubeconfig, on a real control plane of its own."""

import json
import time
from datetime import UTC, datetime, timedelta
from unittest.mock import patch

import pytest
from typer.testing import CliRunner

from sentinel_cli.main import build
from tests.kubernetes import custom
from tests.support import etcd, monitoring
from tests.support.kubernetes import control_plane, deployment
from tests.support.servers import wait_until

pytestmark = pytest.mark.xdist_group("diagnose")

DIRECTIVE = 'nginx: [emerg] directive "worker_processes" is not terminated by ";"'
REFUSED = "the broker refused it: quota of 3 queues is used up"


def now(**later):
    return f"{datetime.now(UTC) + timedelta(**later):%FT%TZ}"


def diagnose(kubeconfig, *arguments, status=1):
    with patch("gc.disable"), patch("structlog.configure"):
        done = CliRunner().invoke(
            build("diagnose"),
            ["diagnose", *arguments],
            env={"KUBECONFIG": str(kubeconfig)},
            catch_exceptions=False,
        )
    assert done.exit_code == status, done.output
    return done


def findings(done):
    lines = map(json.loads, done.stdout.splitlines())
    return {line["diagnosis"]["component"]: line for line in lines}


def unready(plane, pod, **container):
    meta = pod["metadata"]
    status = {"conditions": [{"type": "Ready", "status": "False", "lastTransitionTime": now()}]}
    if container:
        name = pod["spec"]["containers"][0]["name"]
        status["containerStatuses"] = [{"name": name, "image": "", "ready": False, **container}]
    plane.patch("Pod", f"{meta['name']}/status", {"status": status}, meta["namespace"])


def crash(plane, pod, last_words):
    exited = {"exitCode": 1, "reason": "Error", "startedAt": now(), "finishedAt": now()}
    waiting = {"waiting": {"reason": "CrashLoopBackOff"}, "running": None}
    unready(plane, pod, restartCount=2, state=waiting, lastState={"terminated": exited})
    meta, container = pod["metadata"], pod["spec"]["containers"][0]["name"]
    line = (datetime.now(UTC), last_words.encode())
    plane.kubelet.logs[meta["namespace"], meta["name"], container, True] = [line]


def run(plane, namespace, name, node="node-a", **spec):
    where = {"nodeSelector": {"kubernetes.io/hostname": node}}
    plane.apply(deployment(name, f"shop/{name}:v1", **where, **spec), namespace)
    plane.rolled_out(name, namespace)
    return plane.list("Pod", namespace, labelSelector=f"app={name}")


def proxy(plane, namespace):
    conf = {"kind": "ConfigMap", "metadata": {"name": "proxy-conf"}}
    plane.apply(conf | {"data": {"nginx.conf": "user nginx;\nworker_processes 4;\n"}}, namespace)
    mount = {"name": "conf", "mountPath": "/etc/nginx"}
    container = {"name": "proxy", "image": "nginx:1.27", "volumeMounts": [mount]}
    volume = {"name": "conf", "configMap": {"name": "proxy-conf"}}
    run(plane, namespace, "proxy", containers=[container], volumes=[volume])


def broken_config_map(plane, namespace):
    [pod] = plane.list("Pod", namespace)
    plane.request(
        *("PATCH", "ConfigMap", "proxy-conf", namespace),
        body={"data": {"nginx.conf": "user nginx;\nworker_processes 4\n"}},
        patch="merge-patch+json",
        fieldManager="kubectl-edit",
    )
    crash(plane, pod, f"{DIRECTIVE} in /etc/nginx/nginx.conf:2")


def webhook(plane, namespace, elsewhere):
    run(plane, elsewhere, "gate")
    run(plane, namespace, "checkout")
    route = {"selector": {"app": "gate"}, "ports": [{"port": 443}]}
    plane.apply({"kind": "Service", "metadata": {"name": "gate"}, "spec": route}, elsewhere)
    hook = {
        "name": "pods.policy.example",
        "clientConfig": {"service": {"namespace": elsewhere, "name": "gate"}},
        "rules": [
            {
                "apiGroups": [""],
                "apiVersions": ["v1"],
                "operations": ["CREATE"],
                "resources": ["pods"],
            }
        ],
        "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": namespace}},
        "admissionReviewVersions": ["v1"],
        "sideEffects": "None",
    }
    configuration = {
        "apiVersion": "admissionregistration.k8s.io/v1",
        "kind": "ValidatingWebhookConfiguration",
        "metadata": {"name": "policy"},
        "webhooks": [hook],
    }
    return custom.apply(plane, "validatingwebhookconfigurations", configuration)


def failing_webhook(plane, namespace, elsewhere):
    """Its Service has no pod behind it, and the API server says so when it cannot call it."""
    [pod] = plane.list("Pod", elsewhere)
    crash(plane, pod, "fatal: cannot load /policies/base.rego: permission denied")
    wait_until(lambda: "'addresses'" not in str(plane.list("Endpoints", elsewhere)), "no route")
    trial = {"metadata": {"name": "a"}, "spec": {"containers": [{"name": "a", "image": "a"}]}}
    pods = f"/api/v1/namespaces/{namespace}/pods?dryRun=All"
    wait_until(lambda: plane.client.post(pods, json=trial).is_error, "the webhook to apply")
    plane.delete("Pod", plane.list("Pod", namespace)[0]["metadata"]["name"], namespace)
    wait_until(lambda: "webhook" in str(plane.list("Event", namespace)), "the refusal")


def degraded_custom_resource(plane, namespace):
    ready = {"type": "Ready", "status": "False", "lastTransitionTime": now()}
    status = {"conditions": [ready | {"reason": "Refused", "message": REFUSED}]}
    custom.define(plane, "Queue")("orders", namespace, spec={"size": 3}, status=status)


def dead_node(plane, namespace):
    """As the node controller leaves a node whose kubelet has gone silent."""
    silent = {"reason": "NodeStatusUnknown", "message": "Kubelet stopped posting node status."}
    unknown = {"type": "Ready", "status": "Unknown", "lastTransitionTime": now(), **silent}
    plane.patch("Node", "node-b/status", {"status": {"conditions": [unknown]}})
    taint = {"key": "node.kubernetes.io/unreachable", "effect": "NoSchedule"}
    plane.patch("Node", "node-b", {"spec": {"taints": [taint]}})
    for pod in plane.list("Pod", namespace):
        unready(plane, pod)


@pytest.fixture(scope="module")
def plane():
    with control_plane(nodes=("node-a", "node-b")) as plane:
        for name in ("well", "edge", "shop", "policy", "mail", "batch"):
            plane.namespace(name)
        run(plane, "well", "web")
        proxy(plane, "edge")
        configuration = webhook(plane, "shop", "policy")
        for name in ("billing", "export"):
            run(plane, "batch", name, "node-b", replicas=2)
        etcd.age(plane, timedelta(days=2), configuration)
        broken_config_map(plane, "edge")
        failing_webhook(plane, "shop", "policy")
        degraded_custom_resource(plane, "mail")
        dead_node(plane, "batch")
        yield plane


def test_one_command_explains_four_faults_once_each(plane):
    found = findings(diagnose(plane.kubeconfig, "-A", "--json"))

    def said(component):
        return found[component]["diagnosis"]["summary"]

    assert found.keys() == {
        "configmap/edge/proxy-conf",
        "service/policy/gate",
        "queue/mail/orders",
        "node/node-b",
    }
    assert "kubectl-edit" in said("configmap/edge/proxy-conf")
    assert "is not terminated" in said("configmap/edge/proxy-conf")
    assert "base.rego" in said("service/policy/gate")
    assert "service/shop/checkout" in found["service/policy/gate"]["suffering"]
    assert REFUSED in said("queue/mail/orders")
    assert found["node/node-b"]["suffering"] == ["service/batch/billing", "service/batch/export"]
    assert found["node/node-b"]["command"] == "kubectl cordon node-b"


def test_a_bad_release_comes_with_the_command_that_undoes_it(plane):
    plane.namespace("released")
    try:
        [old] = run(plane, "released", "web")
        [new] = (
            pod
            for pod in run(
                plane, "released", "web", containers=[{"name": "web", "image": "web:v2"}]
            )
            if pod["metadata"]["name"] != old["metadata"]["name"]
        )
        crash(plane, new, "panic: assignment to entry in nil map")
        found = findings(diagnose(plane.kubeconfig, "-n", "released", "--json"))
    finally:
        plane.delete("Deployment", "web", "released")
        wait_until(lambda: not plane.list("Pod", "released"), "the pods to go")
    undo = "kubectl rollout undo deployment/web --to-revision=1 --namespace released"
    assert found["service/web"]["command"] == undo


@pytest.mark.parametrize(
    ("arguments", "origin"),
    [
        ("-n shop deploy/checkout", "service/policy/gate"),
        ("-n edge deploy/proxy", "configmap/proxy-conf"),
        ("-n mail", "queue/orders"),
        ("-n batch", "node/node-b"),
    ],
)
def test_a_target_or_a_namespace_gets_only_its_own_origin(plane, arguments, origin):
    assert list(findings(diagnose(plane.kubeconfig, *arguments.split(), "--json"))) == [origin]


def test_a_healthy_namespace_gets_one_line_and_a_mistyped_one_an_error(plane):
    [line] = diagnose(plane.kubeconfig, "-n", "well", status=0).stdout.splitlines()

    assert line.startswith("Nothing is wrong with the namespace well")
    assert "no namespace wel" in diagnose(plane.kubeconfig, "-n", "wel", status=2).stderr


def test_a_confined_reader_gets_an_answer_and_one_line_on_what_it_lacks(plane):
    def reader(name, *resources):
        rule = {"apiGroups": ["", "apps"], "resources": resources, "verbs": ["get", "list"]}
        return plane.write_kubeconfig({"token": plane.account(name, "edge", [rule])}, "edge")

    usual = ("pods", "pods/log", "configmaps", "deployments", "replicasets")
    done = diagnose(reader("developer", *usual))
    blind = diagnose(reader("clerk", "configmaps"), status=2)

    assert done.stdout.startswith("configmap/proxy-conf")
    [line] = done.stderr.splitlines()
    assert line.startswith("Not read: ") and "secrets, nodes" in line
    assert "Cannot tell without the pods" in blind.stderr


def test_a_prometheus_in_the_cluster_is_found_and_read(plane, tmp_path):
    """Nothing but its metrics shows that `web` began to fail ten minutes ago."""
    namespace = plane.namespace("monitoring")
    end, samples = int(time.time()), []
    for code, before, after in ((200, 100, 50), (500, 0, 50)):
        for at in range(end - 3600, end, 15):
            total = before * (min(at, end - 600) - end + 3600) + after * max(0, at - end + 600)
            series = f'http_requests_total{{namespace="well",service="web",code="{code}"}}'
            samples.append(f"{series} {total} {at}\n")

    with monitoring.prometheus(tmp_path, history="".join(samples)) as url:
        [pod] = run(plane, namespace, "prometheus")
        ports = [{"name": "web", "port": 9090}]
        for name in ("prometheus-operated", "prometheus-node-exporter"):
            route = {"kind": "Service", "metadata": {"name": name}, "spec": {"ports": ports}}
            plane.apply(route, namespace)
        # The API refuses a loopback address for a pod or an endpoint.
        pod |= {"apiVersion": "v1", "kind": "Pod"}
        pod["status"] |= {"podIP": "127.0.0.1", "podIPs": [{"ip": "127.0.0.1"}]}
        backing = {"kind": "Pod", "namespace": namespace, "name": pod["metadata"]["name"]}
        subset = {"addresses": [{"ip": "127.0.0.1", "targetRef": backing}]}
        subset["ports"] = [{"name": "web", "port": int(url.rpartition(":")[2])}]
        metadata = {"name": "prometheus-operated", "namespace": namespace}
        endpoints = {"apiVersion": "v1", "kind": "Endpoints", "metadata": metadata}
        etcd.put(plane, [pod, endpoints | {"subsets": [subset]}])

        done = diagnose(plane.kubeconfig, "-n", "well", "--json")

    plane.delete("Service", "prometheus-operated", namespace)
    assert "Prometheus at monitoring/prometheus-operated" in done.stderr
    assert "error" in findings(done)["service/web"]["diagnosis"]["summary"]
