"""A small seeded cluster. Every time is given in minutes before the capture."""

from copy import deepcopy

from ..writing import COLUMNS, expectation, write_documents, write_logs, write_metrics
from .objects import OLD, Objects, ref

NODES = ["worker-a1", "worker-b1", "worker-c1"]
ROLLBACK, RESTART, CORDON = (
    "infra.rollback_deployment",
    "infra.restart_workload",
    "infra.set_node_schedulable",
)
CHRONIC = [
    "WARN trace export failed: context deadline exceeded, dropping 12 spans",
    "ERROR write response: broken pipe (client went away)",
    "WARN option 'legacy_ids' is deprecated",
]


class Case(Objects):
    def start(self, ns, innocent, onset):
        """Nodes, a long-broken workload, and an innocent release near the onset."""
        self.ns = ns
        self.add("v1", "Namespace", ns, None, status={"phase": "Active"})
        self.add("v1", "ServiceAccount", "default")
        for i, name in enumerate(NODES):
            size = {"cpu": "8", "memory": "32386400Ki", "pods": "110"}
            labels = {
                "kubernetes.io/hostname": name,
                "topology.kubernetes.io/zone": f"zone-{name[-2]}",
            }
            conditions = [self.cond(f"{k}Pressure", False) for k in ("Memory", "Disk", "PID")]
            self.nodes[name] = self.add(
                "v1",
                "Node",
                name,
                None,
                labels=labels,
                spec={"podCIDR": f"10.244.{i}.0/24"},
                status={
                    "capacity": size,
                    "allocatable": size,
                    "nodeInfo": {"kubeletVersion": "v1.31.6"},
                    "conditions": [*conditions, self.cond("Ready", True, OLD, "KubeletReady")],
                },
            )
        broken = self.rng.choice(["old-wiki", "demo-bot", "csv-preview", "load-rig"])
        self.app(broken, replicas=1)
        pod, message = (
            self.pods[broken][0],
            f'Back-off pulling image "registry.example/{broken}:2.8.0"',
        )
        self.wait(pod, OLD, "ImagePullBackOff", message)
        self.event(pod, "BackOff", message, OLD, count=250000, kind="Normal")
        self.app(innocent, released=onset + self.rng.randint(1, 4))

    def app(
        self,
        name,
        calls=(),
        released=None,
        image=None,
        port=8080,
        replicas=2,
        ns="",
        on=None,
        spec=None,
        container=None,
        born=None,
        stateful=False,
    ):
        """A workload with its pods and Service. `born` dates pods that were replaced."""
        label, since = {"app.kubernetes.io/name": name}, released or OLD
        if ns and not any(o["metadata"]["name"] == ns for o in self.items):
            self.add("v1", "Namespace", ns, None, status={"phase": "Active"})
            self.add("v1", "ServiceAccount", "default", ns)

        def template(version):
            main = {
                "name": name,
                "image": f"registry.example/{image or f'{name}:{version}'}",
                "ports": [{"containerPort": port}],
                "resources": {
                    "requests": {"cpu": "250m", "memory": "512Mi"},
                    "limits": {"memory": "2Gi"},
                },
                **(container or {}),
            }
            return {
                "metadata": {"labels": label},
                "spec": {"containers": [main], "serviceAccountName": "default", **(spec or {})},
            }

        def shape(version, count):
            return {
                "spec": {
                    "replicas": count,
                    "selector": {"matchLabels": label},
                    "template": template(version),
                },
                "status": {"replicas": count},
            }

        history = [("2.8.0", OLD)] + ([("2.9.0", released)] if released else [])
        top = owner = self.add(
            "apps/v1",
            "StatefulSet" if stateful else "Deployment",
            name,
            ns,
            labels=label,
            **shape(history[-1][0], replicas),
        )
        self.edit(top, since, "spec/template", "helm")
        for revision, (version, ago) in enumerate([] if stateful else history, 4):
            digest = self.token(10)
            owner = self.add(
                "apps/v1",
                "ReplicaSet",
                f"{name}-{digest}",
                ns,
                ago,
                label | {"pod-template-hash": digest},
                top,
                **shape(version, replicas if ago == since else 0),
            )
            for obj in (top, owner):
                obj["metadata"]["annotations"] = {
                    "deployment.kubernetes.io/revision": str(revision)
                }
        if released:
            self.event(
                top,
                "ScalingReplicaSet",
                f"Scaled up replica set {owner['metadata']['name']} to {replicas}",
                released,
                "deployment-controller",
                1,
                "Normal",
            )
        self.pods[name], since = [], born or since
        for i in range(replicas):
            body = deepcopy(top["spec"]["template"]["spec"]) | {
                "nodeName": (on or NODES)[i % len(on or NODES)]
            }
            state = {
                "name": name,
                "image": body["containers"][0]["image"],
                "ready": True,
                "restartCount": 0,
                "state": {"running": {"startedAt": self.at(since)}},
            }
            status = {
                "phase": "Running",
                "podIP": f"10.244.{NODES.index(body['nodeName'])}.{len(self.items) + 2}",
                "startTime": self.at(since),
                "conditions": [
                    self.cond(k, True, since) for k in ("PodScheduled", "ContainersReady", "Ready")
                ],
                "containerStatuses": [state],
            }
            self.pods[name].append(
                self.add(
                    "v1",
                    "Pod",
                    f"{owner['metadata']['name']}-{i if stateful else self.token(5)}",
                    ns,
                    since,
                    owner["metadata"]["labels"],
                    owner,
                    spec=body,
                    status=status,
                )
            )
        self.add(
            "v1",
            "Service",
            name,
            ns,
            spec={
                "type": "ClusterIP",
                "clusterIP": f"10.96.3.{len(self.items)}",
                "selector": label,
                "ports": [{"port": port, "targetPort": port}],
            },
        )
        self.apps[name] = (top, owner, port)
        self.calls += [(name, callee) for callee in calls]

    def store(self, name, image, port, replicas=1):
        self.app(name, image=image, port=port, replicas=replicas, stateful=True)

    def wait(self, pod, ago, reason, message=None):
        status = pod["status"]
        status["conditions"][1:] = [
            self.cond(k, False, ago, "ContainersNotReady") for k in ("ContainersReady", "Ready")
        ]
        state = status["containerStatuses"][0]
        state.update(
            ready=False,
            state={"waiting": {"reason": reason} | ({"message": message} if message else {})},
        )
        if reason == "CrashLoopBackOff":
            state.update(
                restartCount=7,
                lastState={
                    "terminated": {"exitCode": 2, "reason": "Error", "finishedAt": self.at(2)}
                },
            )
            self.event(
                pod,
                "BackOff",
                f"Back-off restarting failed container {state['name']} in pod "
                f"{pod['metadata']['name']}",
                ago,
            )
        else:
            status["phase"] = "Pending"

    def unscheduled(self, pod, ago, message):
        del pod["spec"]["nodeName"]
        pod["status"] = {
            "phase": "Pending",
            "conditions": [self.cond("PodScheduled", False, ago, "Unschedulable", message)],
        }
        self.event(pod, "FailedScheduling", message, ago, "default-scheduler")

    def component(self, name):
        if name in NODES:
            return f"node/{name}"
        ns = self.apps[name][0]["metadata"]["namespace"]
        return f"service/{name}" if ns == self.ns else f"service/{ns}/{name}"

    def log(self, name, message, since, until=0, every=1, pod=None):
        """Repeats a line; a negative `until` writes it once."""
        pods = self.pods.get(name, [])
        for ago in range(since, until, -every) if until >= 0 else [since]:
            line = {
                "time": self.at(ago - self.rng.random() / 2),
                "component": self.component(name),
                "message": message.replace("{n}", str(self.rng.randrange(10000, 60000))),
            }
            if pods:
                line["pod"] = pods[ago % len(pods) if pod is None else pod]["metadata"]["name"]
            self.lines.append(line)

    def metric(self, name, metric, usual, worst=None, onset=0, ramp=2, pod=None, noise=0.04):
        who = "" if pod is None else self.pods[name][pod]["metadata"]["name"]
        self.rows = [
            r for r in self.rows if r[1:3] != (self.component(name), metric) or r[4] != who
        ]
        for ago in range(90, -1, -1):
            share = 0 if worst is None else min(1, max(0, (onset - ago) / ramp))
            value = (usual + ((worst or 0) - usual) * share) * (1 + self.rng.uniform(-noise, noise))
            self.rows.append((self.at(ago), self.component(name), metric, f"{value:.6g}", who))

    def serving(self, *names):
        for name in names:
            for metric, usual in (
                ("request_rate", 80),
                ("error_ratio", 0.002),
                ("latency_p95", 0.1),
                ("cpu_cores", 0.3),
            ):
                self.metric(name, metric, usual * self.rng.uniform(0.7, 1.3))

    def alert(self, name, ago, summary, **labels):
        labels = {"alertname": name, "namespace": self.ns, "severity": "warning", **labels}
        alert = {
            "status": "firing",
            "labels": labels,
            "annotations": {"summary": summary},
            "startsAt": self.at(ago),
        }
        self.webhook = {
            "version": "4",
            "status": "firing",
            "receiver": "on-call",
            "commonLabels": labels,
            "alerts": [alert],
        }

    def failing(self, name, onset, share=0.4):
        self.serving(name)
        self.metric(name, "error_ratio", 0.002, share, onset)
        self.alert(
            "HighErrorRatio", onset - 6, f"Over 5% of requests to {name} fail.", service=name
        )

    def expect(self, components=(), mention=(), action=None, fine=()):
        self.labels = expectation(components, mention, action, fine)

    def settle(self):
        """Derives workload status, Endpoints and chronic log noise from the pods."""
        for name, (top, owner, port) in self.apps.items():
            subset = {"ports": [{"port": port}]}
            for pod in self.pods[name]:
                if "podIP" in pod["status"]:
                    ready = pod["status"]["conditions"][-1]["status"] == "True"
                    subset.setdefault("addresses" if ready else "notReadyAddresses", []).append(
                        {
                            "ip": pod["status"]["podIP"],
                            "nodeName": pod["spec"]["nodeName"],
                            "targetRef": ref(pod),
                        }
                    )
            up, count = len(subset.get("addresses", [])), len(self.pods[name])
            for obj in (top, owner):
                obj["status"].update(readyReplicas=up, availableReplicas=up)
            top["status"]["updatedReplicas"] = count
            self.add(
                "v1",
                "Endpoints",
                name,
                top["metadata"]["namespace"],
                subsets=[subset] if len(subset) > 1 else [],
            )
            if up == count and ":2." in top["spec"]["template"]["spec"]["containers"][0]["image"]:
                first = len(self.lines)
                self.log(name, self.rng.choice(CHRONIC), 88, every=7)
                self.log(name, "INFO handled request id={n} status=200", 89, every=3)
                for line in self.lines[first:]:
                    if line["time"] < self.pods[name][0]["metadata"]["creationTimestamp"]:
                        del line["pod"]

    def write(self, folder):
        self.settle()
        calls = [[self.component(name) for name in call] for call in self.calls] or None
        write_documents(
            folder, self.at(0), self.ns, self.webhook, self.labels, self.items, calls, indent=None
        )
        if self.rows:
            write_metrics(folder, sorted(self.rows), COLUMNS[:5])
        if not self.metrics_only:
            write_logs(folder, self.lines)
