"""A small seeded cluster. Times are minutes before the capture."""

import random
import uuid
from copy import deepcopy
from datetime import UTC, datetime, timedelta

from ..writing import COLUMNS, expectation, write_documents, write_logs, write_metrics

CASES = []
OLD = 60000
NODES = ["worker-a", "worker-b", "worker-c"]
ROLLBACK, RESTART = "infra.rollback_deployment", "infra.restart_workload"


def case(build):
    CASES.append(build)
    return build


class Case:
    def __init__(self, name):
        self.name, self.random = name, random.Random(name)
        self.now = datetime(2026, 10, 1, tzinfo=UTC) + timedelta(
            minutes=self.random.randrange(80000)
        )
        self.ns = self.random.choice(["booking", "market", "rentals", "tickets"])
        self.objects, self.lines, self.series, self.calls = [], [], {}, []
        self.pods, self.metrics_only = {}, False
        self.add("v1", "Namespace", self.ns, ns="", status={"phase": "Active"})
        for node in NODES:
            room = {"cpu": "8", "memory": "32386400Ki", "pods": "110"}
            self.add(
                "v1",
                "Node",
                node,
                ns="",
                labels={"kubernetes.io/hostname": node},
                spec={},
                status={
                    "capacity": room,
                    "allocatable": room,
                    "conditions": [self.condition("Ready", True, OLD, reason="KubeletReady")],
                },
            )
        self.app("web", "5.2.0", calls=["api"])
        self.app("newsletter", "1.8.1", released=self.random.randint(21, 29))
        self.app("old-reports", "0.4.0", replicas=1, crashing=30000)
        self.log("old-reports", "FATAL template directory /app/legacy is empty", 58, every=5)
        self.log("web", "WARN source map not found for vendor.js", 59, every=4)
        self.log("newsletter", "ERROR bounce for subscriber {n}: mailbox unknown", 59, every=6)

    def at(self, ago):
        return (self.now - timedelta(minutes=ago)).strftime("%Y-%m-%dT%H:%M:%SZ")

    def word(self, size):
        return "".join(self.random.choices("bcdfghjklmnpqrstvwxz2456789", k=size))

    def condition(self, kind, holds, ago, **more):
        return {"type": kind, "status": str(holds), "lastTransitionTime": self.at(ago), **more}

    def add(
        self,
        api,
        kind,
        name,
        *,
        ns=None,
        born=OLD,
        edited=None,
        labels=None,
        owner=None,
        notes=None,
        **body,
    ):
        meta = {
            "name": name,
            "uid": str(uuid.UUID(int=self.random.getrandbits(128), version=4)),
            "creationTimestamp": self.at(born),
            "labels": labels or {},
            "annotations": notes or {},
        }
        if ns != "":
            meta["namespace"] = ns or self.ns
        if edited:
            part = "data" if "data" in body else "spec"
            meta["managedFields"] = [
                {
                    "manager": "helm",
                    "operation": "Update",
                    "apiVersion": api,
                    "time": self.at(edited),
                    "fieldsType": "FieldsV1",
                    "fieldsV1": {f"f:{part}": {f"f:{key}": {} for key in body[part]}},
                }
            ]
        if owner:
            meta["ownerReferences"] = [{**self.ref(owner), "controller": True}]
        self.objects.append({"apiVersion": api, "kind": kind, "metadata": meta, **deepcopy(body)})
        return self.objects[-1]

    def ref(self, item):
        return {key: item[key] for key in ("apiVersion", "kind")} | {
            key: item["metadata"][key] for key in ("name", "uid")
        }

    def event(self, item, reason, message, first, count=9, source="kubelet", kind="Warning"):
        about = self.ref(item) | {
            key: value for key, value in item["metadata"].items() if key == "namespace"
        }
        self.add(
            "v1",
            "Event",
            f"{about['name']}.{self.random.getrandbits(64):016x}",
            born=first,
            involvedObject=about,
            reason=reason,
            message=message,
            type=kind,
            count=count,
            firstTimestamp=self.at(first),
            lastTimestamp=self.at(1 if count > 1 else first),
            source={"component": source},
        )

    def app(
        self,
        name,
        version,
        *,
        released=None,
        restarted=None,
        image=None,
        port=8080,
        store=False,
        replicas=2,
        crashing=None,
        calls=(),
        config=None,
        secret=None,
        pod=None,
    ):
        labels, since = {"app": name}, released or restarted or 40000
        repo = f"registry.example/{image or name}"
        box = {
            "name": name,
            "image": f"{repo}:{version}",
            "ports": [{"containerPort": port}],
            "resources": {
                "requests": {"cpu": "250m", "memory": "512Mi"},
                "limits": {"memory": "2Gi"},
            },
        }
        if config or secret:
            box["envFrom"] = [
                {"configMapRef" if config else "secretRef": {"name": config or secret}}
            ]
        template = {"metadata": {"labels": labels}, "spec": {"containers": [box], **(pod or {})}}
        before = deepcopy(template)
        if restarted:
            template["metadata"]["annotations"] = {
                "kubectl.kubernetes.io/restartedAt": self.at(since)
            }
        else:
            major, minor, _ = version.split(".")
            before["spec"]["containers"][0]["image"] = f"{repo}:{major}.{int(minor) - 1}.3"
        ready = 0 if crashing else replicas
        spec = {"replicas": replicas, "selector": {"matchLabels": labels}, "template": template}
        status = {
            "replicas": replicas,
            "readyReplicas": ready,
            "availableReplicas": ready,
            "updatedReplicas": replicas,
        }
        revision = "deployment.kubernetes.io/revision"
        top = owner = self.add(
            "apps/v1",
            "StatefulSet" if store else "Deployment",
            name,
            edited=since,
            labels=labels,
            notes={} if store else {revision: "8"},
            spec=spec,
            status=status,
        )
        if not store:
            self.add(
                "apps/v1",
                "ReplicaSet",
                f"{name}-{self.word(10)}",
                born=since + 9000,
                labels=labels,
                owner=top,
                notes={revision: "7"},
                spec={**spec, "replicas": 0, "template": before},
                status={"replicas": 0},
            )
            owner = self.add(
                "apps/v1",
                "ReplicaSet",
                f"{name}-{self.word(10)}",
                born=since,
                labels=labels,
                owner=top,
                notes={revision: "8"},
                spec=spec,
                status=status,
            )
            if since < 60:
                self.event(
                    top,
                    "ScalingReplicaSet",
                    f"Scaled up replica set {owner['metadata']['name']} to {replicas}",
                    since,
                    1,
                    "deployment-controller",
                    "Normal",
                )
        self.pods[name], addresses = [], []
        for index in range(replicas):
            state = {
                "name": name,
                "image": box["image"],
                "ready": not crashing,
                "restartCount": 0,
                "state": {"running": {"startedAt": self.at(since)}},
            }
            if crashing:
                state |= {
                    "restartCount": crashing // 5 + 4,
                    "state": {"waiting": {"reason": "CrashLoopBackOff"}},
                    "lastState": {
                        "terminated": {
                            "exitCode": 1,
                            "reason": "Error",
                            "startedAt": self.at(2.1),
                            "finishedAt": self.at(2),
                        }
                    },
                }
            ip = f"10.244.{index % 3}.{len(self.pods) + 10}"
            called = f"{owner['metadata']['name']}-{index if store else self.word(5)}"
            made = self.add(
                "v1",
                "Pod",
                called,
                born=since,
                labels=labels,
                owner=owner,
                spec={**template["spec"], "nodeName": NODES[index % 3]},
                status={
                    "phase": "Running",
                    "podIP": ip,
                    "containerStatuses": [state],
                    "conditions": [self.condition("Ready", not crashing, crashing or since)],
                },
            )
            if crashing:
                self.event(
                    made,
                    "BackOff",
                    f"Back-off restarting failed container {name} in pod {called}",
                    crashing,
                    crashing * 4,
                )
            self.pods[name].append(called)
            addresses.append({"ip": ip, "targetRef": self.ref(made)})
        self.add(
            "v1",
            "Service",
            name,
            spec={
                "type": "ClusterIP",
                "clusterIP": f"10.96.4.{len(self.pods)}",
                "selector": labels,
                "ports": [{"port": port, "targetPort": port}],
            },
        )
        self.add(
            "v1",
            "Endpoints",
            name,
            subsets=[
                {
                    "notReadyAddresses" if crashing else "addresses": addresses,
                    "ports": [{"port": port}],
                }
            ],
        )
        self.calls += [[f"service/{name}", self.component(callee)] for callee in calls]
        if not crashing and not store:
            for metric, level in {
                "request_rate": 40,
                "error_ratio": 0.002,
                "latency_p95": 0.12,
                "cpu_cores": 0.2,
                "memory_bytes": 4e8,
            }.items():
                self.metric(name, metric, level * self.random.uniform(0.8, 1.2))
        return top

    def store(self, name, image, version, port, replicas=1, **more):
        return self.app(
            name, version, image=image, port=port, replicas=replicas, store=True, **more
        )

    def component(self, name):
        return name if "/" in name else f"service/{name}"

    def log(self, name, message, first, every=1, pod=None, once=False):
        pods = self.pods.get(name)
        for ago in [first] if once else range(first, 0, -every):
            line = {
                "time": self.at(ago - self.random.random() / 5),
                "component": self.component(name),
                "message": message.replace("{n}", str(self.random.randint(1000, 9999))),
            }
            if pods:
                line["pod"] = self.random.choice(pods) if pod is None else pods[pod]
            self.lines.append(line)

    def metric(self, name, metric, usual, worst=None, onset=0, ramp=2, noise=0.04):
        values = []
        for ago in range(90, -1, -1):
            share = 0 if worst is None else min(1, max(0, (onset - ago) / ramp))
            value = (usual + ((worst or 0) - usual) * share) * (
                1 + self.random.uniform(-noise, noise)
            )
            values.append((ago, min(value, 1) if metric.endswith("_ratio") else value))
        self.series[self.component(name), metric] = values

    def alert(self, name, service, summary, since=14, **labels):
        labels = {"alertname": name, "namespace": self.ns, "severity": "warning", **labels} | (
            {"service": service} if service else {}
        )
        self.alerts = [
            {
                "status": "firing",
                "labels": labels,
                "annotations": {"summary": summary},
                "startsAt": self.at(since),
            }
        ]

    def failing(self, onset=20, share=0.3, names=("api", "web")):
        for depth, name in enumerate(names):
            self.metric(name, "error_ratio", 0.002, share * 0.7**depth, onset)
        self.alert("HighErrorRatio", names[-1], "More than 5% of requests fail.", onset - 6)

    def expect(self, components=(), mention=(), action=None, fine=()):
        self.expected = expectation(components, mention, action, fine)

    def write(self, folder):
        objects = [o for o in self.objects if not (self.metrics_only and o["kind"] == "Event")]
        webhook = {"version": "4", "status": "firing", "alerts": self.alerts}
        write_documents(
            folder, self.at(0), self.ns, webhook, self.expected, objects, self.calls, end=""
        )
        rows = (
            [self.at(ago), name, metric, f"{value:.5f}"]
            for (name, metric), values in self.series.items()
            for ago, value in values
        )
        write_metrics(folder, rows, COLUMNS[:4])
        if not self.metrics_only:
            write_logs(folder, self.lines)
