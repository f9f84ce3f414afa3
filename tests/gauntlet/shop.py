"""One copy of the shop, in a namespace of its own, and the means by which people change it.

shoppers → storefront → catalog
                      → checkout → orders-db
                                 → payments → api.cardpay.example
"""

import json
import os
import secrets
import subprocess
import threading
from copy import deepcopy

from tests.support import gitops
from tests.support.servers import program, wait_until

from .objects import is_whole
from .programs import Answer, Build

PROVIDER = "api.cardpay.example"
NGINX = """worker_processes 2;
events { worker_connections 1024; }
http {
  server {
    listen 8080;
    location /checkout { proxy_pass http://checkout:80; }
    location /products { proxy_pass http://catalog:8080; }
  }
}
"""
_VERSIONS = {
    "apps/v1": "Deployment StatefulSet",
    "networking.k8s.io/v1": "NetworkPolicy",
    "rbac.authorization.k8s.io/v1": "Role RoleBinding",
    "autoscaling/v2": "HorizontalPodAutoscaler",
}
_GRUMBLE = "ERROR refreshing thumbnails: cache entry expired before it was read, retrying"


def of_app(name):
    return {"matchLabels": {"app": name}}


class Shop:
    def __init__(self, world, namespace, folder, managed_by=None):
        """`managed_by` is helm, argo or flux, which then ships checkout and its ConfigMap."""
        self.world, self.plane, self.namespace = world, world.plane, namespace
        self.demand, self.answer, self.prober_works, self.closed = 40, Answer(1), True, False
        self.neglected = {"reports"}
        """Broken for hours, with its alerts muted."""
        self.manifests, self._managed_by, self._folder = {}, managed_by, folder / namespace
        self.shipped = []
        self._git, self._syncing = None, threading.RLock()
        self.outside(PROVIDER, Answer(0, 0.04))
        self._design()

    def _design(self):
        self.add("ConfigMap", "storefront-nginx", data={"nginx.conf": NGINX})
        settings = {"PAYMENTS_URL": "http://payments:80", "PAYMENTS_TIMEOUT_MS": "3000"}
        settings |= {"DB_HOST": "orders-db", "DB_POOL_SIZE": "50", "LOG_LEVEL": "info"}
        self.add("ConfigMap", "checkout-settings", data=settings)
        self.add("ConfigMap", "rates", data={"EUR": "1.00", "USD": "1.08"})
        self.add("Secret", "orders-db", stringData={"password": secrets.token_hex(12)})
        self.add("ServiceAccount", "payments")
        reads = {"apiGroups": [""], "resources": ["configmaps"], "verbs": ["get", "list"]}
        self.add("Role", "rates-reader", rules=[reads])
        self.add(
            *("RoleBinding", "payments-rates"),
            roleRef={
                "apiGroup": "rbac.authorization.k8s.io",
                "kind": "Role",
                "name": "rates-reader",
            },
            subjects=[{"kind": "ServiceAccount", "name": "payments", "namespace": self.namespace}],
        )
        mounts = [{"name": "nginx", "mountPath": "/etc/nginx"}]
        self.workload("storefront", "3.2.0", cpu="4", volumeMounts=mounts)["volumes"] = [
            {"name": "nginx", "configMap": {"name": "storefront-nginx"}}
        ]
        self.workload("catalog", "1.8.0", Build(grumbles=_GRUMBLE), cpu="2", headless=8080)
        password = {"secretKeyRef": {"name": "orders-db", "key": "password"}}
        self.workload(
            *("checkout", "2.4.0"),
            replicas=2,
            cpu="250m",
            envFrom=[{"configMapRef": {"name": "checkout-settings"}}],
            env=[{"name": "DB_PASSWORD", "valueFrom": password}],
        )
        provider = [{"name": "PROVIDER_URL", "value": f"https://{PROVIDER}"}]
        self.workload("payments", "5.1.0", cpu="2", env=provider)["serviceAccountName"] = "payments"
        self.workload("orders-db", "16.3", Build(seconds=0.005), cpu="2", headless=5432)
        broken = Build(panics=("FATAL template monthly.tmpl: unexpected EOF",))
        self.workload("reports", "0.9.1", broken)
        del self.manifests["Service", "reports"]

    def add(self, kind, name, **content):
        version = next((v for v, kinds in _VERSIONS.items() if kind in kinds.split()), "v1")
        metadata = {"name": name, "namespace": self.namespace}
        self.manifests[kind, name] = {
            "apiVersion": version,
            "kind": kind,
            "metadata": metadata,
            **content,
        }
        return self.manifests[kind, name]

    def workload(self, name, tag, build=None, *, replicas=1, cpu="500m", headless=None, **more):
        """Adds it with its Service, and returns its pod's spec."""
        kind, labels = _kind(name), {"app": name}
        resources = {
            "requests": {"cpu": "20m", "memory": "64Mi"},
            "limits": {"cpu": cpu, "memory": "256Mi"},
        }
        container = {
            "name": name,
            "image": self.push(name, tag, build),
            "resources": resources,
            **more,
        }
        container["ports"] = [{"containerPort": headless or 8080}]
        if kind == "Deployment":
            container["readinessProbe"] = {"httpGet": {"path": "/healthz", "port": 8080}}
        pod = {"containers": [container]}
        spec = {"replicas": replicas, "selector": {"matchLabels": labels}}
        spec["template"] = {"metadata": {"labels": dict(labels)}, "spec": pod}
        self.add(kind, name, spec=spec | ({"serviceName": name} if kind == "StatefulSet" else {}))
        ports = [{"port": headless or 80, "targetPort": headless or 8080}]
        address = {"clusterIP": "None"} if headless else {}
        self.add("Service", name, spec={"selector": dict(labels), "ports": ports, **address})
        return pod

    def image(self, name, tag):
        name = "postgres" if name == "orders-db" else name
        return f"registry.example/{self.namespace}/{name}:{tag}"

    def push(self, name, tag, build=None):
        self.world.registry[self.image(name, tag)] = build or Build()
        return self.image(name, tag)

    def outside(self, host, answer):
        self.world.network.outside[self.namespace, host] = answer

    def open(self):
        self.plane.namespace(self.namespace)
        if self._managed_by in ("argo", "flux"):
            argo = self._managed_by == "argo"
            git = gitops.GitOps(self.plane, "argocd" if argo else "flux-system")
            flux = git.make("Kustomization", self.namespace, {"interval": "1m", "prune": True})
            self._owner = git.application(self.namespace) if argo else flux
            gitops.apply(self.plane, self._owner)
            self._git = git
        for key in self.manifests:
            if key not in self._managed():
                self.apply(*key)
        if self._managed():
            self.apply(*self._managed()[0])

    def _managed(self):
        both = [("ConfigMap", "checkout-settings"), ("Deployment", "checkout")]
        return both if self._managed_by else []

    def apply(self, kind, name):
        """Ships the manifest by its usual road."""
        if (kind, name) not in self._managed():
            gitops.apply(self.plane, self.manifests[kind, name], "kubectl")
        elif self._git:
            with self._syncing:
                for key in self._managed():
                    self._git.commit(self._owner, deepcopy(self.manifests[key]))
        else:
            self._upgrade()

    def _upgrade(self):
        chart = self._folder / "chart"
        (chart / "templates").mkdir(parents=True, exist_ok=True)
        (chart / "Chart.yaml").write_text("{apiVersion: v2, name: checkout, version: 1.0.0}")
        for kind, name in self._managed():
            (chart / "templates" / f"{name}.yaml").write_text(
                json.dumps(self.manifests[kind, name])
            )
        command = [program("helm", "kubernetes-helm"), "upgrade", "--install", "checkout", chart]
        variables = {"KUBECONFIG": str(self.plane.kubeconfig), "HOME": str(self._folder)}
        command += ["-n", self.namespace]
        subprocess.run(command, env=os.environ | variables, check=True, capture_output=True)

    def sync(self):
        if self._git:
            with self._syncing:
                self._git.sync()

    def spec(self, name):
        return self.manifests[_kind(name), name]["spec"]

    def pod(self, name):
        return self.spec(name)["template"]["spec"]

    def container(self, name):
        return self.pod(name)["containers"][0]

    def ship(self, name, **container):
        self.container(name).update(container)
        self.shipped.append(name)
        self.apply(_kind(name), name)

    def release(self, name, tag, **build):
        self.ship(name, image=self.push(name, tag, Build(**build)))

    def release_innocently(self, name):
        """A new version that behaves just as the last did."""
        image = self.container(name)["image"]
        self.ship(
            name,
            image=self.push(name, image.rpartition(":")[2][:-1] + "7", self.world.registry[image]),
        )
        self.rolled_out(name)

    def rolled_out(self, name):
        wait_until(lambda: is_whole(self.plane.get(_kind(name), name, self.namespace)), name)

    def autoscale(self, name, least, most):
        target = {"apiVersion": "apps/v1", "kind": "Deployment", "name": name}
        spec = {"scaleTargetRef": target, "minReplicas": least, "maxReplicas": most}
        self.add("HorizontalPodAutoscaler", name, spec=spec)

    def configure(self, name, **data):
        self.manifests["ConfigMap", name]["data"].update(data)
        self.apply("ConfigMap", name)

    def create(self, kind, name, **content):
        self.add(kind, name, **content)
        self.apply(kind, name)

    def delete(self, kind, name):
        self.plane.delete(kind, name, self.namespace)

    def lose_pods(self, name=None):
        """As a node's drain would."""
        chosen = f"app={name}" if name else "app notin (reports)"
        self.plane.request("DELETE", "Pod", None, self.namespace, labelSelector=chosen)


def _kind(name):
    return "StatefulSet" if name == "orders-db" else "Deployment"
