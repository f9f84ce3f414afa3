"""The cluster's objects as they stand, kept current by watches. The stand-ins go by these."""

import json
import threading
from collections import defaultdict
from contextlib import suppress

import httpx

PATHS = {
    "Pod": "/api/v1/pods",
    "Service": "/api/v1/services",
    "ConfigMap": "/api/v1/configmaps",
    "Secret": "/api/v1/secrets",
    "ResourceQuota": "/api/v1/resourcequotas",
    "ServiceAccount": "/api/v1/serviceaccounts",
    "Deployment": "/apis/apps/v1/deployments",
    "StatefulSet": "/apis/apps/v1/statefulsets",
    "NetworkPolicy": "/apis/networking.k8s.io/v1/networkpolicies",
    "Role": "/apis/rbac.authorization.k8s.io/v1/roles",
    "RoleBinding": "/apis/rbac.authorization.k8s.io/v1/rolebindings",
    "HorizontalPodAutoscaler": "/apis/autoscaling/v2/horizontalpodautoscalers",
}


class Objects:
    def __init__(self, plane, stopping):
        self._plane, self._stopping = plane, stopping
        self._held = {kind: defaultdict(dict) for kind in PATHS}
        for kind in PATHS:
            threading.Thread(target=self._watch, args=[kind], daemon=True).start()

    def all(self, kind, namespace):
        return list(self._held[kind][namespace].values())

    def stored(self, kind, namespace):
        """From the server, and so ahead of the watches."""
        group, _, plural = PATHS[kind].rpartition("/")
        answer = self._plane.client.get(f"{group}/namespaces/{namespace}/{plural}")
        return answer.raise_for_status().json()["items"]

    def get(self, kind, name, namespace):
        return self._held[kind][namespace].get(name)

    def workloads(self, namespace):
        return self.all("Deployment", namespace) + self.all("StatefulSet", namespace)

    def _watch(self, kind):
        while not self._stopping.wait(0.1):
            with suppress(httpx.HTTPError):
                self._follow(kind)

    def _follow(self, kind):
        client, held = self._plane.client, defaultdict(dict)
        listed = client.get(PATHS[kind]).raise_for_status().json()
        for item in listed["items"]:
            held[item["metadata"]["namespace"]][item["metadata"]["name"]] = item
        self._held[kind] = held
        since = {"watch": "true", "resourceVersion": listed["metadata"]["resourceVersion"]}
        with client.stream("GET", PATHS[kind], params=since, timeout=None) as news:
            for event in map(json.loads, news.raise_for_status().iter_lines()):
                if event["type"] == "ERROR":
                    return
                meta = event["object"]["metadata"]
                if event["type"] == "DELETED":
                    held[meta["namespace"]].pop(meta["name"], None)
                else:
                    held[meta["namespace"]][meta["name"]] = event["object"]


def selects(labels, item):
    return labels.items() <= item["metadata"].get("labels", {}).items()


def is_ready(pod):
    conditions = pod["status"].get("conditions", [])
    ready = any(c["type"] == "Ready" and c["status"] == "True" for c in conditions)
    return ready and "deletionTimestamp" not in pod["metadata"]


def is_whole(workload):
    """Every replica is ready, and runs the current template."""
    status = workload.get("status", {})
    counts = {status.get(key, 0) for key in ("replicas", "updatedReplicas", "readyReplicas")}
    seen = status.get("observedGeneration") == workload["metadata"]["generation"]
    return seen and counts == {workload["spec"]["replicas"]}
