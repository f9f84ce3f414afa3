"""A Recording under construction: a cluster with background noise, telemetry and an alert."""

import random

from ..writing import expectation, write_documents, write_logs, write_metrics
from .cluster import Cluster
from .objects import DAY, at, digest, name_of

ROLLBACK = "infra.rollback_deployment"
SCALE = "infra.scale_workload"
CORDON = "infra.set_node_schedulable"
ROUTINE = [
    "WARN client closed connection before the response was written request_id={id}",
    "ERROR failed to export spans: context deadline exceeded, batch {id} dropped",
    "ERROR request {id} rejected: invalid cursor parameter",
]


def step(before, after, since, ramp=1.5):
    return lambda ago: before + (after - before) * min(1, max(0, (since - ago) / ramp))


class Case(Cluster):
    def __init__(self, namespace, neighbours, metrics_only=False, new_node=None, window=90):
        """`neighbours` maps two or more unrelated services to the age of their last release."""
        super().__init__(namespace)
        self.metrics_only, self.window = metrics_only, window
        self.random = random.Random(namespace)
        self.series, self.lines, self.calls = {}, [], []
        for number in (1, 2, 3):
            self.node(f"worker-{number}")
        self.node("worker-4", new_node or 70 * DAY)
        for node in self.nodes:
            born = new_node if node is self.nodes[3] else None
            for metric, level in (("cpu_ratio", 0.3), ("memory_ratio", 0.45)):
                self.metric(
                    f"node/{name_of(node)}", metric, self.random.uniform(0.8, 1.2) * level, born
                )
        system = {"ns": "kube-system", "on": [0, 1]}
        self.workload(
            "coredns",
            [("v1.11.3", 70 * DAY)],
            image="registry.k8s.io/coredns/coredns",
            port=53,
            **system,
        )
        for name, image, tag in (
            ("kube-proxy", "registry.k8s.io/kube-proxy", "v1.32.6"),
            ("calico-node", "docker.io/calico/node", "v3.29.3"),
        ):
            self.workload(
                name,
                [(tag, 70 * DAY)],
                "DaemonSet",
                image=image,
                box={"ports": []},
                spec={"hostNetwork": True},
                **system,
            )
        for name, age in neighbours.items():
            self.app(name, [("3.1.0", 9 * DAY), ("3.1.1", age)], on=[0, 1])
        stray = self.random.choice(["wiki-preview", "old-importer", "demo-portal", "load-tester"])
        self.workload(
            stray, [("0.3.0", 19 * DAY)], ns=self.random.choice(["", "sandbox"]), replicas=1, on=[2]
        )
        self.crashing(self.pods[stray][0], 19 * DAY - 1, 1, 5340)
        self.log(
            stray,
            "FATAL licence file /etc/app/licence.key not found",
            window,
            2,
            5.1,
            previous=True,
        )
        self.event(
            self.pods["coredns"][1],
            "DNSConfigForming",
            "Nameserver limits were exceeded, some nameservers have been omitted, the applied "
            "nameserver line is: 10.20.0.2 10.20.0.3 10.20.0.4",
            40 * DAY,
            1,
            46000,
        )
        self.log(
            "coredns",
            "[WARNING] No files matching import glob pattern: /etc/coredns/custom/*.server",
            window,
            0,
            6,
        )

    def component(self, name):
        if "/" in name:
            return name
        ns = self.pods[name][0]["metadata"]["namespace"]
        return f"service/{name}" if ns == self.namespace else f"service/{ns}/{name}"

    def app(self, name, history=None, calls=(), **options):
        """A workload with ordinary traffic, routine log lines and the addresses of its callees."""
        env = {}
        for callee in calls:
            port = self.pods[callee][0]["spec"]["containers"][0]["ports"][0]["containerPort"]
            env[f"{callee.upper().replace('-', '_')}_ADDR"] = f"{callee}:{port}"
        top = self.workload(name, history, env=env | options.pop("env", {}), **options)
        self.calls += [[self.component(name), self.component(c)] for c in calls]
        for metric, level in (
            ("request_rate", 40),
            ("error_ratio", 0.002),
            ("latency_p95", 0.11),
            ("cpu_ratio", 0.3),
            ("memory_ratio", 0.45),
        ):
            self.metric(name, metric, level * self.random.uniform(0.8, 1.2))
        self.log(name, "INFO request {id} completed status=200", self.window, 0, 3.1)
        self.log(name, self.random.choice(ROUTINE), self.window - 1, 0, self.random.uniform(8, 14))
        return top

    def store(self, name, image, tag, port, replicas=1, history=None, **options):
        size = {
            "resources": {
                "requests": {"cpu": "1", "memory": "4Gi"},
                "limits": {"cpu": "2", "memory": "4Gi"},
            }
        }
        top = self.workload(
            name,
            history or [(tag, 45 * DAY)],
            "StatefulSet",
            image=image,
            port=port,
            replicas=replicas,
            box=size | options.pop("box", {}),
            **options,
        )
        self.metric(name, "cpu_ratio", 0.25)
        self.metric(name, "memory_ratio", 0.55)
        return top

    def metric(self, name, metric, level, first=None, last=0, pod="", version="", exact=False):
        rows = []
        for ago in range(int(min(first or self.window, self.window)), int(last) - 1, -1):
            value = level(ago) if callable(level) else level
            value *= 1 if exact else self.random.uniform(0.96, 1.04)
            share = metric in ("error_ratio", "cpu_ratio", "memory_ratio")
            rows.append((at(ago), round(min(value, 1) if share else value, 5)))
        self.series[self.component(name), metric, pod, version] = rows

    def failing(self, name, share, since):
        self.metric(name, "error_ratio", step(0.002, share, since))

    def log(self, name, message, first, last=0, every=1.0, pod=None, **more):
        """An `every` of None writes one line. Lines from before a pod's birth name no pod."""
        ago, turn = first, 0
        while ago >= last:
            line = {
                "time": at(ago),
                "component": self.component(name),
                "message": message.replace("{id}", digest(f"{name}{ago}").hex()[:10]),
            }
            if name in self.pods:
                meta = self.pods[name][turn % len(self.pods[name]) if pod is None else pod][
                    "metadata"
                ]
                if meta["creationTimestamp"] <= at(ago):
                    line["pod"] = meta["name"]
            self.lines.append(line | more)
            if every is None:
                break
            ago, turn = ago - every, turn + 1

    def once(self, name, message, ago, **more):
        self.log(name, message, ago, every=None, **more)

    def alert(self, name, since, summary, **labels):
        labels = {"alertname": name, "severity": "critical", "namespace": self.namespace} | labels
        labels = {k: v for k, v in labels.items() if v}
        notes = {"summary": summary}
        self.webhook = {
            "version": "4",
            "status": "firing",
            "receiver": "sentinel",
            "groupKey": f'{{}}:{{alertname="{name}"}}',
            "groupLabels": {"alertname": name},
            "commonLabels": labels,
            "commonAnnotations": notes,
            "externalURL": "http://alertmanager.example.com",
            "alerts": [
                {
                    "status": "firing",
                    "labels": labels,
                    "annotations": notes,
                    "startsAt": at(since),
                    "endsAt": "0001-01-01T00:00:00Z",
                    "fingerprint": digest(str(labels)).hex()[:16],
                }
            ],
        }

    def expect(self, components=(), mention=(), action=None, fine=()):
        self.expected = expectation(components, mention, action, fine)
        return self

    def write(self, folder):
        self.settle()
        items = [o for o in self.items if not (self.metrics_only and o["kind"] == "Event")]
        write_documents(
            folder, at(0), self.namespace, self.webhook, self.expected, items, self.calls or None
        )
        rows = (
            [time, component, metric, value, pod, version]
            for (component, metric, pod, version), points in self.series.items()
            for time, value in points
        )
        write_metrics(folder, rows)
        if not self.metrics_only:
            write_logs(folder, self.lines)
