"""A small healthy cluster, the ways its pods can fare, and how to write it as a Recording."""

import json
import random
import re
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta

NOW = datetime(2031, 3, 4, 5, 6, tzinfo=UTC)
CONTROL, WORKERS = "atlas", ("boreal", "cirrus")
CALLS = [
    ("edge", "storefront"),
    ("edge", "billing"),
    ("storefront", "basket"),
    ("storefront", "billing"),
    ("basket", "stash"),
]
ROUTES = """
routes:
- {id: storefront, uri: "http://storefront:8080", predicates: ["Path=/storefront/**"]}
- {id: billing, uri: "http://billing:9000", predicates: ["Path=/api/v1/billing/**"]}
"""


@dataclass
class Workload:
    spec: dict
    service: dict | None
    pods: list[dict]
    replicas: int = 1
    annotations: dict = field(default_factory=dict)

    @property
    def container(self):
        return self.spec["containers"][0]


class Shop:
    """Times are given as seconds before now."""

    def __init__(self, now=NOW):
        self.now = now
        self.events, self.logs, self.objects = [], [], []
        self.alerting = None
        self.unreachable = {}
        self.units = {(CONTROL, "kube-scheduler"): 1}
        self.nodes = {name: self._node(name) for name in (CONTROL, *WORKERS)}
        self.workloads = {}
        self._add("edge", 8000, "http", "httpGet")
        self._add("storefront", 8080, "http", "httpGet")
        self._add("basket", 7070, "grpc", "grpc")
        self._add("billing", 9000, "grpc", "grpc")
        self._add("stash", 6379, "tcp-cache", "tcpSocket")
        self._add("ledger", 3306, "mysql", "tcpSocket")
        self.env("storefront", BASKET_ADDR="basket:7070", BILLING_ADDR="billing:9000")
        self.env("basket", STASH_ADDR="stash:6379")
        self["billing"].container["envFrom"] = [{"secretRef": {"name": "billing-login"}}]
        self["edge"].spec["volumes"] = [{"name": "table", "configMap": {"name": "table"}}]
        self["stash"].spec["volumes"] = [
            {"name": "data", "persistentVolumeClaim": {"claimName": "stash-claim"}}
        ]
        self["stash"].container["volumeMounts"] = [{"name": "data", "mountPath": "/data"}]
        self.table = self.add("ConfigMap", "table", data={"routes.yaml": ROUTES})
        self.secret = self.add("Secret", "billing-login", data={"password": ""})
        self.add("ServiceAccount", "default")
        self.add("StorageClass", "disks", provisioner="kubernetes.io/no-provisioner")
        self.add("StorageClass", "cloud", provisioner="disk.csi.example.com")
        storage = {"accessModes": ["ReadWriteOnce"], "storageClassName": "disks"}
        self.claim = self.add(
            "PersistentVolumeClaim",
            "stash-claim",
            spec=storage | {"resources": {"requests": {"storage": "1Gi"}}},
            status={"phase": "Bound"},
        )
        self.volume = self.add(
            "PersistentVolume",
            "stash-volume",
            spec=storage | {"capacity": {"storage": "1Gi"}, "claimRef": {"name": "stash-claim"}},
            status={"phase": "Bound"},
        )

    def __getitem__(self, name):
        return self.workloads[name]

    def ago(self, seconds):
        return (self.now - timedelta(seconds=seconds)).strftime("%Y-%m-%dT%H:%M:%SZ")

    def add(self, kind, name, *, age=86_400, **fields):
        self.objects.append(self._object(kind, name, age) | fields)
        return self.objects[-1]

    def env(self, name, **variables):
        known = {v["name"]: v["value"] for v in self[name].container.get("env", [])} | variables
        self[name].container["env"] = [{"name": k, "value": v} for k, v in known.items()]

    def quota(self, key, hard, used, age=86_400):
        status = {"hard": {key: hard}, "used": {key: used}}
        self.add("ResourceQuota", "cap", age=age, spec={"hard": {key: hard}}, status=status)

    def event(self, name, reason, message, *, kind="Pod", ago=30, first=280, type="Warning"):
        suffix = {"Pod": "-5d8f-0", "ReplicaSet": "-5d8f"}.get(kind, "")
        self.events.append(
            self._object("Event", f"event-{len(self.events)}", ago)
            | {"involvedObject": {"kind": kind, "name": name + suffix, "namespace": "market"}}
            | {"type": type, "reason": reason, "message": message, "count": 8}
            | {"firstTimestamp": self.ago(max(first, ago)), "lastTimestamp": self.ago(ago)}
        )

    def log(self, name, message, *, ago=20, previous=False):
        time = None if previous else self.ago(ago)
        line = {"component": f"service/{name}", "message": message, "time": time}
        self.logs.append(line | {"previous": previous})

    def refuse(self, name, message):
        """The API server turns its pods away."""
        self[name].pods = []
        self.unreachable[name] = WORKERS
        text = f'Error creating: pods "{name}-5d8f-" is forbidden: {message}'
        self.event(name, "FailedCreate", text, kind="ReplicaSet")

    def pending(self, name, verdict=None):
        """With no verdict, the scheduler has not looked at the pod."""
        refused = [{"type": "PodScheduled", "status": "False"}] if verdict else []
        self._replace(name, None, {"phase": "Pending", "conditions": refused})
        if verdict:
            text = f"0/3 nodes are available: {verdict}. preemption: 0/3 nodes are available."
            self.event(name, "FailedScheduling", text)

    def waiting(self, name, reason, message=None, event="Failed"):
        self._fare(name, {"waiting": {"reason": reason}}, phase="Pending")
        if message:
            self.event(name, event, message)

    def unready(self, name, started=290):
        self._fare(name, {"running": {"startedAt": self.ago(started)}})

    def crashing(self, name, *, code=1, reason="Error", lived=2, age=300):
        run = self._run(code, reason, lived, 40)
        self._fare(name, {"waiting": {"reason": "CrashLoopBackOff"}}, run, 4, age=age)

    def restarted(self, name, *, ago, code=1, reason="Error", lived=30, times=1):
        """It is running and ready now."""
        pod = self[name].pods[0]
        pod["age"] = ago + 100
        pod["status"]["containerStatuses"][0] |= {
            "restartCount": times,
            "state": {"running": {"startedAt": self.ago(ago)}},
            "lastState": self._run(code, reason, lived, ago),
        }

    def lose_node(self, node, status, message, ago=120):
        ready = {"type": "Ready", "status": status, "message": message}
        self.nodes[node]["status"]["conditions"] = [ready | {"lastTransitionTime": self.ago(ago)}]
        for name, workload in self.workloads.items():
            if workload.pods[0]["node"] == node:
                workload.pods[0]["status"]["conditions"] = [{"type": "Ready", "status": "False"}]
                self.unreachable[name] = WORKERS

    def write(self, folder, *, rename=None, seed=None, without=()):
        """`rename` maps lower-case names, and renames their upper-case forms with them."""
        objects = [*self.nodes.values(), *self.objects, *self.events]
        for name, workload in self.workloads.items():
            objects += self._objects_of(name, workload)
        if "events" in without:
            objects = [item for item in objects if item["kind"] != "Event"]
        rows, logs = self._metrics(), [json.dumps(line) for line in self.logs]
        calls = [[f"service/{name}" for name in call] for call in CALLS]
        for items in (objects, rows, logs, calls) if seed is not None else ():
            random.Random(seed).shuffle(items)
        labels = {"alertname": "Trouble", "namespace": "market"}
        labels |= {"service": self.alerting} if self.alerting else {}
        alert = {"status": "firing", "labels": labels, "startsAt": self.ago(0)}
        files = {
            "recording.json": json.dumps({"format": 1, "now": self.ago(0), "namespace": "market"}),
            "alert.json": json.dumps({"version": "4", "status": "firing", "alerts": [alert]}),
            "kubernetes.json": json.dumps({"apiVersion": "v1", "kind": "List", "items": objects}),
            "metrics.csv": "\n".join(["time,component,metric,value", *rows]),
            "logs.jsonl": "\n".join(logs),
            "topology.json": json.dumps({"calls": calls}),
        }
        folder.mkdir(parents=True, exist_ok=True)
        for file in files.keys() - set(without):
            (folder / file).write_text(renamed(files[file], rename or {}))
        return folder

    def _object(self, kind, name, age, **metadata):
        metadata |= {"name": name, "creationTimestamp": self.ago(age)}
        if kind not in ("Node", "PersistentVolume", "StorageClass"):
            metadata["namespace"] = "market"
        return {"kind": kind, "metadata": metadata}

    def _node(self, name):
        self.units |= {(name, unit): 1 for unit in ("kubelet", "containerd", "kube-proxy")}
        labels, spec = {"kubernetes.io/hostname": name}, {}
        if name == CONTROL:
            labels["node-role.kubernetes.io/control-plane"] = ""
            spec["unschedulable"] = True
        status = {
            "allocatable": {"cpu": "4", "memory": "8Gi"},
            "conditions": [{"type": "Ready", "status": "True"}],
            "nodeInfo": {"containerRuntimeVersion": "containerd://1.7.20"},
        }
        return self._object("Node", name, 10**7, labels=labels) | {"spec": spec, "status": status}

    def _add(self, name, port, port_name, handler):
        container = {
            "name": "main",
            "image": f"images.example.com/team/{name}:1.0",
            "ports": [{"containerPort": port}],
            "resources": {"requests": {"cpu": "100m"}, "limits": {"memory": "256Mi"}},
            "livenessProbe": {handler: {"port": port}, "initialDelaySeconds": 10},
            "readinessProbe": {handler: {"port": port}},
        }
        service = {"selector": {"app": name}, "ports": [{"name": port_name, "port": port}]}
        running = {"name": "main", "ready": True, "state": {"running": {}}}
        status = {"phase": "Running", "containerStatuses": [running]}
        status["conditions"] = [{"type": "Ready", "status": "True"}]
        pod = {"node": WORKERS[len(self.workloads) % 2], "age": 7200, "status": status}
        self.workloads[name] = Workload({"containers": [container]}, service, [pod])

    def _run(self, code, reason, lived, ago):
        times = {"startedAt": self.ago(ago + lived), "finishedAt": self.ago(ago)}
        return {"terminated": {"exitCode": code, "reason": reason} | times}

    def _fare(self, name, state, last=None, restarts=0, phase="Running", age=300):
        container = {"name": "main", "state": state, "lastState": last, "restartCount": restarts}
        status = {"phase": phase, "containerStatuses": [container]}
        status["conditions"] = [{"type": "Ready", "status": "False"}]
        self._replace(name, self[name].pods[0]["node"], status, age)

    def _replace(self, name, node, status, age=300):
        self[name].pods[0] = {"node": node, "age": age, "status": status}
        if len(self[name].pods) == 1:
            self.unreachable[name] = WORKERS

    def _objects_of(self, name, workload):
        labels = {"app": name}
        template = {"metadata": {"labels": labels}, "spec": workload.spec}
        spec = {"replicas": workload.replicas, "template": template}
        ready = [
            pod
            for pod in workload.pods
            if {"type": "Ready", "status": "True"} in pod["status"]["conditions"]
        ]
        body = {"spec": spec, "status": {"replicas": len(workload.pods)}}
        owner = [{"kind": "Deployment", "name": name}]
        yield self._object("Deployment", name, 86_400) | body
        yield self._object("ReplicaSet", f"{name}-5d8f", 7200, ownerReferences=owner) | body
        for index, pod in enumerate(workload.pods):
            metadata = {"labels": labels, "annotations": workload.annotations}
            metadata["ownerReferences"] = [{"kind": "ReplicaSet", "name": f"{name}-5d8f"}]
            placed = {"spec": workload.spec | {"nodeName": pod["node"]}, "status": pod["status"]}
            yield self._object("Pod", f"{name}-5d8f-{index}", pod["age"], **metadata) | placed
        if service := workload.service:
            subset = {"addresses": [{"ip": "10.1.0.7"}], "ports": service["ports"]}
            subsets = [subset] if ready and service["selector"] == labels else []
            yield self._object("Service", name, 86_400) | {"spec": service}
            yield self._object("Endpoints", name, 86_400) | {"subsets": subsets}

    def _metrics(self):
        rows = [(f"node/{n}", f"unit_active:{unit}", up) for (n, unit), up in self.units.items()]
        for name in self.workloads:
            failed = self.unreachable.get(name, ())
            rows.append((f"service/{name}", "probe_success", int(not failed)))
            rows += [
                (f"service/{name}", f"probe_success_from:{node}", int(node not in failed))
                for node in WORKERS
            ]
        return [",".join(map(str, (self.ago(0), *row))) for row in rows]


def renamed(text, names):
    """All at once, so that two names can be swapped."""
    names = names | {old.upper(): new.upper() for old, new in names.items()}
    return re.sub("|".join(names), lambda found: names[found[0]], text) if names else text
