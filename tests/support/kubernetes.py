"""A real Kubernetes control plane on loopback: etcd, API server, controller manager, scheduler.

No container runs. `Kubelet` stands in for the one part that needs a container runtime.
"""

import json
import secrets
import signal
import ssl
import subprocess
import tempfile
import threading
from contextlib import ExitStack, contextmanager, suppress
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

import httpx

from tests.support.servers import answers, free_port, program, running, wait_until

_CONTROLLERS = (
    "deployment,replicaset,statefulset,daemonset,job,serviceaccount,resourcequota,endpoint,"
    "garbagecollector,namespace"
)
_GROUPS = {
    "apps/v1": "Deployment ReplicaSet StatefulSet DaemonSet ControllerRevision",
    "autoscaling/v1": "HorizontalPodAutoscaler",
    "batch/v1": "Job",
    "networking.k8s.io/v1": "NetworkPolicy",
    "rbac.authorization.k8s.io/v1": "Role RoleBinding ClusterRole ClusterRoleBinding",
}
_SCHEDULED = {"fieldSelector": "spec.nodeName!="}
_CLUSTER_WIDE = {"Node", "Namespace", "PersistentVolume", "ClusterRole", "ClusterRoleBinding"}


def deployment(name, image, *, replicas=1, annotations=None, kind="Deployment", **pod_spec):
    """A manifest. `annotations` go on the pod template, and other keywords into its spec."""
    labels = {"app": name}
    template = {
        "metadata": {"labels": labels, "annotations": annotations or {}},
        "spec": {"containers": [{"name": name, "image": image}], **pod_spec},
    }
    spec = {"replicas": replicas, "selector": {"matchLabels": labels}, "template": template}
    return {"kind": kind, "metadata": {"name": name}, "spec": spec}


class ControlPlane:
    """Acts as the cluster's administrator."""

    def __init__(self, folder, port):
        self.folder = folder
        self.url = f"https://127.0.0.1:{port}"
        self.certificate, self.key = folder / "tls.crt", folder / "tls.key"
        self.token = secrets.token_hex(16)
        self.client = httpx.Client(
            base_url=self.url,
            headers={"Authorization": f"Bearer {self.token}"},
            verify=ssl.create_default_context(cafile=self.certificate),
            trust_env=False,
            timeout=30,
        )
        self.kubeconfig = self.write_kubeconfig({"token": self.token})
        self.kubelet = None

    def write_kubeconfig(self, user, namespace="default", server=None):
        path = self.folder / f"kubeconfig-{secrets.token_hex(4)}"
        cluster = {"server": server or self.url, "certificate-authority": self.certificate.name}
        context = {"cluster": "test", "user": "test", "namespace": namespace}
        document = {
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "test",
            "clusters": [{"name": "test", "cluster": cluster}],
            "users": [{"name": "test", "user": user}],
            "contexts": [{"name": "test", "context": context}],
        }
        path.write_text(json.dumps(document))
        return path

    def config(self, namespace):
        """The `kubernetes` section of an environment's configuration."""
        return {"kubeconfig": str(self.kubeconfig), "namespace": namespace}

    def request(self, method, kind, name=None, namespace=None, *, body=None, patch=None, **params):
        version = _version(kind)
        plural = kind.lower().removesuffix("s") + "s"
        plural = plural.replace("policys", "policies")
        scope = f"/namespaces/{namespace}" if namespace and kind not in _CLUSTER_WIDE else ""
        path = f"/{'api' if version == 'v1' else 'apis'}/{version}{scope}/{plural}/{name or ''}"
        headers = {"Content-Type": f"application/{patch or 'json'}"}
        reply = self.client.request(
            method, path.rstrip("/"), json=body, params=params, headers=headers
        )
        if reply.is_error:
            raise httpx.HTTPStatusError(reply.text, request=reply.request, response=reply)
        return reply.json()

    def apply(self, manifest, namespace=None):
        kind, metadata = manifest["kind"], manifest["metadata"]
        return self.request(
            "PATCH",
            kind,
            metadata["name"],
            metadata.get("namespace", namespace),
            body={"apiVersion": _version(kind), **manifest},
            patch="apply-patch+yaml",
            fieldManager="test",
            force=True,
        )

    def get(self, kind, name, namespace=None):
        return self.request("GET", kind, name, namespace)

    def list(self, kind, namespace=None, **selectors):
        return self.request("GET", kind, None, namespace, **selectors)["items"]

    def patch(self, kind, name, body, namespace=None):
        """A merge patch. The name may end in a subresource, such as `/status`."""
        return self.request("PATCH", kind, name, namespace, body=body, patch="merge-patch+json")

    def delete(self, kind, name, namespace=None):
        self.request("DELETE", kind, name, namespace, gracePeriodSeconds=0)

    def namespace(self, name=None):
        """A new namespace that pods can be made in at once."""
        name = name or f"test-{secrets.token_hex(4)}"
        self.apply({"kind": "Namespace", "metadata": {"name": name}})
        self.apply({"kind": "ServiceAccount", "metadata": {"name": "default"}}, name)
        return name

    def account(self, name, namespace, rules, cluster_rules=()):
        """The token of a new service account that may do only what the rules say."""
        self.apply({"kind": "ServiceAccount", "metadata": {"name": name}}, namespace)
        metadata = {"name": f"{namespace}-{name}"}
        subjects = [{"kind": "ServiceAccount", "name": name, "namespace": namespace}]
        for kind, granted in (("Role", rules), ("ClusterRole", cluster_rules)):
            self.apply({"kind": kind, "metadata": metadata, "rules": list(granted)}, namespace)
            role = {"apiGroup": "rbac.authorization.k8s.io", "kind": kind, **metadata}
            binding = {"metadata": metadata, "subjects": subjects, "roleRef": role}
            self.apply({"kind": f"{kind}Binding", **binding}, namespace)
        issued = self.request("POST", "ServiceAccount", f"{name}/token", namespace, body={})
        return issued["status"]["token"]

    def add_node(self, name, *, labels=None, taints=()):
        room = {"cpu": "16", "memory": "64Gi", "pods": "500"}
        node = {
            "metadata": {
                "name": name,
                "labels": {"kubernetes.io/hostname": name, **(labels or {})},
            },
            "spec": {"taints": list(taints)},
            "status": {
                "capacity": room,
                "allocatable": room,
                "conditions": [{"type": "Ready", "status": "True"}],
                "addresses": [{"type": "InternalIP", "address": "127.0.0.1"}],
                "daemonEndpoints": {"kubeletEndpoint": {"Port": self.kubelet.port}},
            },
        }
        self.request("POST", "Node", body=node)

    def rolled_out(self, name, namespace, kind="Deployment"):
        """Waits until every replica runs the current template."""

        def complete():
            found = self.get(kind, name, namespace)
            status = found.get("status", {})
            counts = {status.get(k, 0) for k in ("replicas", "updatedReplicas", "readyReplicas")}
            seen = status.get("observedGeneration") == found["metadata"]["generation"]
            return seen and counts == {found["spec"]["replicas"]} and found

        return wait_until(complete, f"{name} to roll out")

    def ready(self):
        with suppress(httpx.TransportError):
            return self.client.get("/readyz").is_success


def _version(kind):
    return next((version for version, kinds in _GROUPS.items() if kind in kinds.split()), "v1")


class Kubelet:
    """Reports scheduled pods as ready, removes deleted ones, and serves their logs.

    `on_start(pod)` runs before a pod is reported ready, and `on_stop(pod)` before it is removed.
    `logs[namespace, pod, container, previous]` is a list of `(time, bytes)`.
    """

    def __init__(self, plane, port):
        self.port = port
        self.on_start = self.on_stop = lambda pod: None
        self.logs = {}
        self.stopping = threading.Event()
        self._plane = plane
        self._running = {}
        self._started = 0

    def run(self):
        while not self.stopping.wait(0.1):
            # A pod can go between the listing and the write. The next round sees that.
            with suppress(httpx.HTTPError):
                listed = self._plane.request("GET", "Pod", **_SCHEDULED)
                self._sync(listed["items"])
                self._await_change(listed["metadata"]["resourceVersion"])

    def _await_change(self, version):
        watch = {**_SCHEDULED, "watch": True, "resourceVersion": version, "timeoutSeconds": 1}
        while not self.stopping.is_set():
            with self._plane.client.stream("GET", "/api/v1/pods", params=watch) as events:
                if any(events.iter_lines()):
                    return

    def _sync(self, pods):
        live = {p["metadata"]["uid"]: p for p in pods if "deletionTimestamp" not in p["metadata"]}
        for uid in self._running.keys() - live.keys():
            self.on_stop(self._running.pop(uid))
        for pod in pods:
            meta = pod["metadata"]
            if meta["uid"] not in live:
                self._plane.delete("Pod", meta["name"], meta["namespace"])
            elif pod["status"]["phase"] == "Pending":
                if meta["uid"] not in self._running:
                    self._running[meta["uid"]] = pod
                    self.on_start(pod)
                status = {"status": self._ready(pod)}
                self._plane.patch("Pod", f"{meta['name']}/status", status, meta["namespace"])

    def _ready(self, pod):
        now = f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}"
        self._started += 1
        return {
            "phase": "Running",
            "startTime": now,
            # Endpoints refuse loopback addresses. Nothing connects to these.
            "podIP": f"192.0.2.{self._started % 250 + 1}",
            "conditions": [
                {"type": kind, "status": "True", "lastTransitionTime": now}
                for kind in ("PodScheduled", "Initialized", "ContainersReady", "Ready")
            ],
            "containerStatuses": [
                {
                    "name": container["name"],
                    "image": container["image"],
                    "ready": True,
                    "state": {"running": {"startedAt": now}},
                }
                for container in pod["spec"]["containers"]
            ],
        }

    def log(self, address):
        url = urlsplit(address)
        options = dict(parse_qsl(url.query))
        key = (*url.path.split("/")[2:], options.get("previous") == "true")
        since = datetime.fromisoformat(options.get("sinceTime", "1970-01-01T00:00:00Z"))
        lines = self.logs.get(key, [])[-int(options.get("tailLines", 0)) :]
        body = b"".join(
            f"{time:%Y-%m-%dT%H:%M:%S.%f}000Z ".encode() + line + b"\n"
            for time, line in lines
            if time >= since
        )
        return body[: int(options.get("limitBytes", len(body)))]


@contextmanager
def _kubelet(plane):
    class Handler(BaseHTTPRequestHandler):
        # As a real kubelet does, it keeps connections open and answers without delay.
        protocol_version, disable_nagle_algorithm = "HTTP/1.1", True

        def do_GET(self):
            body = kubelet.log(self.path)
            self.send_response(200)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_):
            pass

    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(plane.certificate, plane.key)
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.socket = tls.wrap_socket(server.socket, server_side=True)
        kubelet = Kubelet(plane, server.server_port)
        syncing = threading.Thread(target=kubelet.run, daemon=True)
        syncing.start()
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield kubelet
        finally:
            kubelet.stopping.set()
            syncing.join()
            server.shutdown()


@contextmanager
def control_plane(nodes=("node-a",)):
    with tempfile.TemporaryDirectory(prefix="sentinel-kubernetes-") as name, ExitStack() as stack:
        folder = Path(name)

        def start(binary, package, options, ready=lambda: True, stack=stack):
            # The state is thrown away, so nothing is gained by a graceful stop.
            command = [program(binary, package), *options.split()]
            stack.enter_context(running(command, ready, stop=signal.SIGKILL, cwd=folder))

        # One key pair serves TLS, signs account tokens and is the administrator's certificate.
        request = (
            "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 2 "
            "-keyout tls.key -out tls.crt -subj /O=system:masters/CN=admin "
            "-addext subjectAltName=IP:127.0.0.1 -addext keyUsage=digitalSignature,keyCertSign"
        )
        openssl = program("openssl", "openssl")
        subprocess.run([openssl, *request.split()], cwd=folder, check=True, capture_output=True)
        store, peer = (f"http://127.0.0.1:{free_port()}" for _ in range(2))
        start(
            "etcd",
            "etcd",
            f"--data-dir etcd --unsafe-no-fsync --listen-client-urls {store} "
            f"--advertise-client-urls {store} --listen-peer-urls {peer} "
            f"--initial-advertise-peer-urls {peer} --initial-cluster default={peer}",
            lambda: answers(f"{store}/health"),
        )
        port = free_port()
        plane = ControlPlane(folder, port)
        stack.callback(plane.client.close)
        (folder / "tokens.csv").write_text(f"{plane.token},admin,admin,system:masters\n")
        api_options = (
            f"--etcd-servers {store} --secure-port {port} --bind-address 127.0.0.1 "
            "--advertise-address 127.0.0.1 --endpoint-reconciler-type none "
            "--tls-cert-file tls.crt --tls-private-key-file tls.key --client-ca-file tls.crt "
            "--token-auth-file tokens.csv --authorization-mode RBAC "
            "--service-account-key-file tls.crt --service-account-signing-key-file tls.key "
            f"--service-account-issuer {plane.url} --service-cluster-ip-range 198.18.0.0/22 "
            "--kubelet-preferred-address-types InternalIP --enable-priority-and-fairness=false "
            "--enable-aggregator-routing --disable-admission-plugins TaintNodesByCondition"
        )
        api_server = stack.enter_context(ExitStack())

        def restart_api_server():
            api_server.close()
            start("kube-apiserver", "kubernetes-server", api_options, plane.ready, api_server)

        plane.restart_api_server = restart_api_server
        restart_api_server()
        controllers = stack.enter_context(ExitStack())
        client = f"--kubeconfig {plane.kubeconfig.name} --secure-port 0 --leader-elect=false"
        start(
            "kube-controller-manager",
            "kubernetes-server",
            f"{client} --controllers {_CONTROLLERS} --kube-api-qps 200 --kube-api-burst 200 "
            "--flex-volume-plugin-dir plugins",
            stack=controllers,
        )
        start("kube-scheduler", "kubernetes-server", client, stack=controllers)

        def stop_controllers():
            plane.kubelet.stopping.set()
            controllers.close()

        plane.etcd, plane.stop_controllers = store, stop_controllers
        plane.kubelet = stack.enter_context(_kubelet(plane))
        for node in nodes:
            plane.add_node(node)
        wait_until(lambda: plane.list("ServiceAccount", "default"), "the controller manager")
        yield plane
