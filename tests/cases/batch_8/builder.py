"""A small noisy cluster, written as a Recording. Times are minutes before the capture."""

import random
import uuid
from datetime import UTC, datetime, timedelta

from ..writing import COLUMNS, expectation, firing, write_documents, write_logs, write_metrics
from .workloads import NODES, Workload, render

DAY = 1440
ROLLBACK = "infra.rollback_deployment"
RESTART = "infra.restart_workload"
CORDON = "infra.set_node_schedulable"
USUAL = {
    "request_rate": 40,
    "error_ratio": 0.002,
    "latency_p95": 0.09,
    "cpu_cores": 0.3,
    "memory_bytes": 3e8,
}
CHRONIC = [
    "ERROR trace exporter: batch dropped, context deadline exceeded",
    "WARN setting 'legacy_locale' is deprecated and will be ignored",
    "ERROR response not delivered: write: broken pipe",
]


class World:
    def __init__(self, name):
        self.random = random.Random(name)
        self.now = datetime(2026, 10, 5, tzinfo=UTC) + timedelta(
            minutes=self.random.randrange(60 * DAY)
        )
        self.ns, self.only_metrics = "", False
        self.apps, self.series = {}, {}
        self.objects, self.lines, self.rows = [], [], []

    def at(self, ago):
        return (self.now - timedelta(minutes=ago)).strftime("%Y-%m-%dT%H:%M:%SZ")

    def word(self, length):
        return "".join(self.random.choices("bcdfghjklmnpqrstvwxz2456789", k=length))

    def uid(self):
        return str(uuid.UUID(int=self.random.getrandbits(128), version=4))

    def start(self, ns, *names, innocent=None):
        """Healthy applications, of which the last was released harmlessly near the onset."""
        self.ns = ns
        for name in names:
            self.app(name)
        if innocent:
            self.app(names[-1], released=innocent)

    def app(self, name, **options):
        minor = self.random.randrange(2, 30)
        options = {"versions": (f"1.{minor}.0", f"1.{minor}.1"), "ns": self.ns, **options}
        self.apps[name] = Workload(name, **options)

    def store(self, name, image, port, **options):
        repository, tag = image.split(":")
        options = {"replicas": 1, "released": 33 * DAY, **options}
        self.app(
            name, repository=repository, versions=(tag, tag), port=port, stateful=True, **options
        )

    def add(self, api, kind, name, ns="", age=90 * DAY, edit=None, meta=None, **body):
        """`ns` None is cluster-wide. `edit` is (minutes ago, manager, dotted path or keys)."""
        metadata = {
            "name": name,
            "uid": self.uid(),
            "creationTimestamp": self.at(age),
            "resourceVersion": str(self.random.randrange(10**7, 10**8)),
            **(meta or {}),
        }
        if ns is not None:
            metadata["namespace"] = ns or self.ns
        if edit:
            ago, manager, path = edit
            fields = {}
            for key in reversed(path.split(".") if isinstance(path, str) else path):
                fields = {f"f:{key}": fields}
            metadata["managedFields"] = [
                {
                    "manager": manager,
                    "operation": "Update",
                    "apiVersion": api,
                    "time": self.at(ago),
                    "fieldsType": "FieldsV1",
                    "fieldsV1": fields,
                }
            ]
        made = {"apiVersion": api, "kind": kind, "metadata": metadata, **body}
        self.objects.append(made)
        return made

    def config(self, name, data, edited=40 * DAY):
        manager = "kubectl-edit" if edited < DAY else "helm"
        self.add(
            "v1", "ConfigMap", name, edit=(edited, manager, ["data", next(iter(data))]), data=data
        )

    def event(self, about, reason, message, since, count=1, source="kubelet", kind="Warning"):
        meta = about["metadata"]
        involved = {key: about[key] for key in ("apiVersion", "kind")}
        involved |= {key: meta[key] for key in ("name", "namespace", "uid") if key in meta}
        name = f"{meta['name']}.{self.random.getrandbits(64):016x}"
        self.add(
            "v1",
            "Event",
            name,
            meta.get("namespace", "default"),
            since,
            involvedObject=involved,
            reason=reason,
            message=message,
            type=kind,
            count=count,
            firstTimestamp=self.at(since),
            lastTimestamp=self.at(0.5 if count > 1 else since),
            source={"component": source},
        )

    def log(self, name, message, since, until=0, every=0.8, pod=None):
        """`{n}` and `{t}` vary from line to line. `pod` is the index of the only pod to say it."""
        self.lines.append((name, message, since, until, every, pod))

    def once(self, name, message, ago):
        self.log(name, message, ago, ago, pod=0)

    def metric(self, name, metric, usual, worst=None, since=0, ramp=2, noise=0.04):
        def level(ago):
            share = 0 if worst is None else min(1, max(0, (since - ago) / ramp))
            return usual + ((worst or 0) - usual) * share

        self.series[name, metric] = (level, noise)

    def alert(self, name, summary, since, **labels):
        labels = {"alertname": name, "namespace": self.ns, "severity": "warning", **labels}
        alert = firing(labels, summary, self.at(since))
        self.webhook = {
            "version": "4",
            "status": "firing",
            "receiver": "on-call",
            "alerts": [alert],
        }

    def failing(self, name, ratio, since):
        self.metric(name, "error_ratio", 0.002, ratio, since)
        self.alert(
            "HighErrorRatio",
            f"More than 1% of requests to {name} fail.",
            since - 6,
            service=name,
            severity="critical",
        )

    def expect(self, components=(), mention=(), action=None, fine=()):
        self.expected = expectation(components, mention, action, fine)

    def component(self, name):
        if "/" in name:
            return name
        ns = self.apps[name].ns
        return f"service/{name}" if ns == self.ns else f"service/{ns}/{name}"

    def sample(self, ago, name, metric, value, noise=0.04, pod="", version=""):
        value *= 1 + self.random.uniform(-noise, noise)
        self.rows.append(
            [self.at(ago), self.component(name), metric, round(value, 6), pod, version]
        )

    def node(self, name, index, age=70 * DAY, pods="110", labels=None):
        states = [
            ("MemoryPressure", "False", "KubeletHasSufficientMemory"),
            ("DiskPressure", "False", "KubeletHasNoDiskPressure"),
            ("PIDPressure", "False", "KubeletHasSufficientPID"),
            ("Ready", "True", "KubeletReady"),
        ]
        conditions = [
            {
                "type": kind,
                "status": status,
                "reason": reason,
                "lastTransitionTime": self.at(age),
                "lastHeartbeatTime": self.at(0.4),
            }
            for kind, status, reason in states
        ]
        room = {"cpu": "8", "memory": "32386400Ki", "pods": pods}
        status = {
            "capacity": room,
            "allocatable": room,
            "conditions": conditions,
            "addresses": [{"type": "InternalIP", "address": f"10.20.0.{10 + index}"}],
            "nodeInfo": {"kubeletVersion": "v1.32.4", "architecture": "amd64"},
        }
        labels = {"kubernetes.io/hostname": name, **(labels or {})}
        return self.add(
            "v1", "Node", name, None, age, meta={"labels": labels}, spec={}, status=status
        )

    def background(self):
        for index, name in enumerate(NODES):
            self.node(name, index)
            self.metric(f"node/{name}", "cpu_ratio", 0.3 + 0.04 * index)
        for app in self.apps.values():
            if app.stateful or not app.replicas or app.ns != self.ns:
                continue
            self.log(app.name, self.random.choice(CHRONIC), 60, every=self.random.uniform(4, 7))
            self.log(app.name, "INFO GET /v1/items/{n} 200", 60, every=3)
            for metric, usual in USUAL.items():
                if (app.name, metric) not in self.series:
                    self.metric(app.name, metric, usual * self.random.uniform(0.7, 1.4))
        relic = self.random.choice(["wiki-preview", "old-reports", "demo-seeder"])
        self.app(relic, replicas=1, released=19 * DAY, state="crashing")
        self.log(relic, "FATAL required variable LICENCE_FILE is not set", 60, every=5.1)
        for ns in sorted({app.ns for app in self.apps.values()}):
            self.add("v1", "Namespace", ns, None, 300 * DAY, status={"phase": "Active"})
            self.add("v1", "ServiceAccount", "default", ns, 300 * DAY)
        self.add(
            "storage.k8s.io/v1", "StorageClass", "standard", None, provisioner="disk.csi.example"
        )
        for app in self.apps.values():
            render(self, app)

    def logs(self):
        found = []
        for name, message, ago, until, every, only in self.lines:
            while ago >= until:
                text = message.replace("{n}", str(self.random.randrange(1000, 99999))).replace(
                    "{t}", self.at(ago)
                )
                line = {"time": self.at(ago), "component": self.component(name), "message": text}
                pods = self.apps[name].pods if name in self.apps else []
                live = [pod for pod, born, gone in pods if born >= ago > gone]
                if live:
                    line["pod"] = self.random.choice(live) if only is None else live[only]
                found.append(line)
                ago -= every * self.random.uniform(0.8, 1.2)
        return sorted(found, key=lambda line: line["time"])

    def write(self, folder):
        if not self.only_metrics:
            self.background()
        objects = None if self.only_metrics else self.objects
        write_documents(folder, self.at(0), self.ns, self.webhook, self.expected, objects, None)
        if not self.only_metrics:
            write_logs(folder, self.logs())
        for (name, metric), (level, noise) in self.series.items():
            for ago in range(75, -1, -1):
                self.sample(ago, name, metric, level(ago), noise)
        columns = COLUMNS if self.only_metrics else COLUMNS[:4]
        write_metrics(folder, sorted(self.rows), columns, end="\r\n")
