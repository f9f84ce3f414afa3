"""A case: a cluster, its telemetry, its background noise, an alert and what is expected."""

import math

from ..writing import COLUMNS, expectation, firing, write_documents, write_logs, write_metrics
from .cluster import DAY, HOUR, Cluster, name_of
from .workload import Workload

ROLLBACK = "infra.rollback_deployment"
RESTART = "infra.restart_workload"
SCALE = "infra.scale_workload"
CORDON = "infra.set_node_schedulable"
REGISTRY = "registry.example.com"
WINDOW = 120
ROUTINE = (
    'level=error msg="write response" error="write: broken pipe" request_id=<id>',
    'level=warn msg="deprecated parameter per_page used" client=android/7.<n>',
    'level=error msg="request aborted" error="context canceled" request_id=<id>',
    'level=warn msg="rejected request" status=400 error="invalid cursor" request_id=<id>',
    'level=error msg="failed to export traces" error="context deadline exceeded" dropped=<n>',
)


def level(base, steps, ago):
    """A step is (time, value) or (time, value, minutes that it takes)."""
    value = base(ago) if callable(base) else base
    for when, target, *ramp in steps:
        share = min(1, max(0, (when - ago) / (ramp[0] if ramp else 1.5)))
        value += ((target(ago) if callable(target) else target) - value) * share
    return value


class Case(Cluster):
    def __init__(self, namespace, workers=None, masters=0, topology=True):
        super().__init__(namespace)
        self.workloads, self.lines, self.calls = [], [], []
        self.series = {}
        self.topology = topology
        self.metrics_only = False
        self.webhook = self.expected = None
        self.masters = [f"cp-{number + 1}" for number in range(masters)]
        for name in self.masters:
            self.node(name, master=True)
        for name in workers or [f"pool-a-{self.suffix(5)}" for _ in range(4)]:
            self.node(name)

    def run(self, name, image, calls=(), **options):
        """A workload that reports only its use of resources."""
        workload = Workload(self, name, image, **options)
        self.workloads.append(workload)
        self.calls += [[workload.component, callee.component] for callee in calls]
        self.metric(workload, "cpu_ratio", self.random.uniform(0.12, 0.35))
        self.metric(workload, "memory_ratio", self.random.uniform(0.3, 0.55), noise=0.008)
        return workload

    def store(self, name, image, port, rate=400, replicas=1, **options):
        resources = {
            "requests": {"cpu": "2", "memory": "8Gi"},
            "limits": {"cpu": "4", "memory": "8Gi"},
        }
        store = self.run(
            name,
            image,
            kind="StatefulSet",
            port=port,
            replicas=replicas,
            container={"resources": resources},
            **options,
        )
        self.metric(store, "request_rate", rate)
        return store

    def app(self, name, calls=(), rate=40, p95=0.12, released=None, env=None, **options):
        """An instrumented application. `released` gives it a new image at that time."""
        major, minor = self.random.randint(1, 5), self.random.randint(2, 40)
        if released:
            options["releases"] = [(released, {"tag": f"{major}.{minor + 1}.0"})]
        addresses = {
            f"{callee.name.upper().replace('-', '_')}_ADDR": (
                f"{callee.name}.{callee.ns}.svc.cluster.local:{callee.port}"
            )
            for callee in calls
        }
        image = options.pop("image", f"{REGISTRY}/{self.namespace}/{name}:{major}.{minor}.2")
        app = self.run(name, image, calls, env=addresses | (env or {}), **options)
        self.metric(app, "request_rate", lambda ago: rate * (1 + 0.05 * math.sin(ago / 37)))
        self.metric(app, "error_ratio", 0.002, noise=0.35)
        self.metric(app, "latency_p95", p95, noise=0.06)
        if image.startswith(REGISTRY):
            self.log(app, self.random.choice(ROUTINE), WINDOW, every=self.random.uniform(3, 8))
            self.log(app, 'level=info msg="requests served" count=<n>', WINDOW, every=5)
        return app

    def metric(self, source, name, base, *steps, noise=0.035, pod="", version="", alive=None):
        """Sets a series, replacing any of the same name. `alive` is its (first, last) time."""
        component = getattr(source, "component", source)
        first, last = alive or (WINDOW, 0)
        rows = []
        for ago in range(WINDOW, -1, -1):
            if first >= ago >= last:
                value = max(0, level(base, steps, ago) * self.random.gauss(1, noise))
                rows.append((ago, min(1, value) if name.endswith("_ratio") else value))
        self.series[component, name, pod, version] = rows

    def by_version(self, app, name, old, new, per_pod=False, noise=0.05):
        """A series for each pod across the last rollout, and the whole service's beside them."""
        before, after = app.revisions[-2:]
        count = len(app.pods)
        whole = count if per_pod else 1
        self.metric(
            app, name, old * whole, (after["ago"] - 0.2, new * whole, 0.4 * count), noise=noise
        )
        for index in range(count):
            swap = after["ago"] - 0.4 * index - 0.2
            for revision, value, alive in ((before, old, (WINDOW, swap)), (after, new, (swap, 0))):
                self.metric(
                    app,
                    name,
                    value,
                    noise=noise,
                    pod=revision["pods"][index],
                    version=revision["tag"],
                    alive=alive,
                )

    def log(self, source, text, first, last=0, every=None, pod=None, **more):
        """One line, or one each `every` minutes. `<id>` and `<n>` vary; `pod` is an index."""
        ago = first
        while ago >= last:
            message = text.replace("<id>", self.hex(12))
            message = message.replace("<n>", str(self.random.randint(11, 980)))
            line = {"time": self.at(ago), "component": getattr(source, "component", source)}
            if isinstance(source, Workload):
                index = self.random.randrange(len(source.pods)) if pod is None else pod
                line["pod"] = source.pod_at(ago, index)
            if line["time"] >= self.born(source, line):
                self.lines.append(line | {"message": message} | more)
            if every is None:
                return
            ago -= every * self.random.uniform(0.8, 1.2)

    def born(self, source, line):
        """No line is older than the pod or the workload that wrote it."""
        if not isinstance(source, Workload):
            return ""
        pods = [pod for pod in source.pods if name_of(pod) == line["pod"]]
        return (pods or [source.item])[0]["metadata"]["creationTimestamp"]

    def control_plane(self, etcd="3.5.15-0"):
        place = {"ns": "kube-system", "kind": "Static", "on": self.masters}
        place["pod"] = {"hostNetwork": True, "priorityClassName": "system-node-critical"}
        store = self.run(
            "etcd",
            f"registry.k8s.io/etcd:{etcd}",
            port=2379,
            args=["--data-dir=/var/lib/etcd", "--snapshot-count=10000"],
            container={"resources": {"requests": {"cpu": "100m", "memory": "100Mi"}}},
            **place,
        )
        api = self.run(
            "kube-apiserver",
            "registry.k8s.io/kube-apiserver:v1.31.6",
            [store],
            port=6443,
            args=["--etcd-servers=https://127.0.0.1:2379"],
            **place,
        )
        self.metric(api, "request_rate", 210)
        self.metric(api, "error_ratio", 0.0004, noise=0.3)
        self.metric(api, "latency_p99", 0.09, noise=0.08)
        self.metric(store, "etcd_server_has_leader", 1, noise=0)
        self.metric(store, "etcd_disk_wal_fsync_p99_seconds", 0.004, noise=0.1)
        return store, api

    def background(self, seen=1):
        """kube-system, and things that were broken long before. `seen` dates their last Event."""
        system = {"ns": "kube-system"}
        dns = self.run("coredns", "registry.k8s.io/coredns/coredns:v1.11.3", port=53, **system)
        self.log(
            dns, "[WARNING] No files matching import glob pattern: custom/*.server", WINDOW, every=6
        )
        for name, image in (
            ("kube-proxy", "registry.k8s.io/kube-proxy:v1.31.6"),
            ("calico-node", "docker.io/calico/node:v3.29.1"),
        ):
            self.run(name, image, kind="DaemonSet", port=None, pod={"hostNetwork": True}, **system)
        for name, node in self.nodes.items():
            for metric, usual in (("cpu_ratio", 0.3), ("memory_ratio", 0.5)):
                if (f"node/{name}", metric, "", "") not in self.series:
                    base = usual * self.random.uniform(0.8, 1.2)
                    self.metric(f"node/{name}", metric, base, alive=(node["age"], 0))
        for noise in self.random.sample([self.old_crash, self.old_image, self.old_claim], 2):
            noise(seen)
        ago = self.random.randint(3, 20) * HOUR
        runs = [(ago + 11 * DAY, False), (ago + DAY, True), (ago, True)]
        image = f"{REGISTRY}/tools/tidy:1.3.0"
        self.cron("tidy-exports", self.daily(ago), image, ["--older-than=30d"], runs)
        said = "Readiness probe failed: dial tcp: i/o timeout"
        self.event(dns.pods[0], "Unhealthy", said, 6 * DAY, 52, 7)

    def abandoned(self, names, ns):
        name = self.random.choice(names)
        image = f"{REGISTRY}/tools/{name}:0.{self.random.randint(2, 9)}.1"
        workload = self.run(name, image, ns=ns, on=[self.workers[0]], port=None)
        self.series = {k: v for k, v in self.series.items() if k[0] != workload.component}
        return workload, workload.revisions[0]["ago"]

    def old_crash(self, seen):
        workload, since = self.abandoned(["wiki-sync", "survey-bot", "badge-printer"], None)
        self.crash(workload.pods[0], since - 2 * DAY, seen=seen)
        said = "FATAL workspace T04 is archived; nothing to do, exiting"
        self.log(workload, said, WINDOW, every=5.2, previous=True)

    def old_image(self, seen):
        workload, since = self.abandoned(["storybook", "load-demo", "docs-preview"], "sandbox")
        pod = workload.pods[0]
        state = self.unready(pod, since)
        said = f'Back-off pulling image "{state["image"]}"'
        state |= {"started": False, "state": {"waiting": {"reason": "ImagePullBackOff"}}}
        state["state"]["waiting"]["message"] = said
        del state["containerID"]
        pod["status"]["phase"] = "Pending"
        self.event(pod, "Failed", "Error: ImagePullBackOff", since - 1, seen, int(since * 4))

    def old_claim(self, seen):
        spec = {"accessModes": ["ReadWriteOnce"], "storageClassName": "fast-old"}
        spec["resources"] = {"requests": {"storage": "20Gi"}}
        claim = self.add(
            "v1",
            "PersistentVolumeClaim",
            "scratch-import",
            age=44 * DAY,
            by="kubectl-create",
            spec=spec,
            status={"phase": "Pending"},
        )
        said = 'storageclass.storage.k8s.io "fast-old" not found'
        self.event(
            claim,
            "ProvisioningFailed",
            said,
            44 * DAY,
            seen,
            253_000,
            by="persistentvolume-controller",
        )

    def alert(self, name, since, summary, severity="critical", **labels):
        labels = {"alertname": name, "severity": severity, "namespace": self.namespace} | labels
        labels = {key: value for key, value in labels.items() if value is not None}
        annotations = {"summary": summary}
        one = firing(labels, summary, self.at(since), fingerprint=self.hex(16))
        self.webhook = {
            "version": "4",
            "groupKey": f'{{}}:{{alertname="{name}"}}',
            "status": "firing",
            "receiver": "on-call",
            "groupLabels": {"alertname": name},
            "commonLabels": labels,
            "commonAnnotations": annotations,
            "externalURL": "https://alertmanager.example.com",
            "alerts": [one],
        }

    def expect(self, components=(), mention=(), action=None, also=(), seen=1):
        """Completes the case. With no components it is a false alarm."""
        self.expected = expectation(components, mention, action, also)
        self.background(seen)
        for workload in self.workloads:
            workload.settle()
        return self

    def write(self, folder):
        def shown(value):
            return f"{value:.0f}" if value > 9999 else f"{value:.6f}".rstrip("0").rstrip(".")

        items = [i for i in self.items if not (self.metrics_only and i["kind"] == "Event")]
        items.sort(key=lambda i: (i["kind"], i["metadata"].get("namespace", ""), name_of(i)))
        calls = self.calls if self.topology and self.calls and not self.metrics_only else None
        write_documents(
            folder, self.at(0), self.namespace, self.webhook, self.expected, items, calls
        )
        rows = (
            (self.at(ago), component, name, shown(value), pod, version)
            for (component, name, pod, version), points in sorted(self.series.items())
            for ago, value in points
        )
        split = any(pod for _, _, pod, _ in self.series)
        write_metrics(folder, rows, COLUMNS if split else COLUMNS[:4])
        if not self.metrics_only:
            write_logs(folder, self.lines)
