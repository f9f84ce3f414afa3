"""A small cluster with ordinary noise. Every time is given in minutes before the capture."""

from itertools import pairwise

from ..writing import COLUMNS, expectation, firing, write_documents, write_logs, write_metrics
from .objects import DAY, NODES, Objects

ROLLBACK = "infra.rollback_deployment"
RESTART = "infra.restart_workload"
CORDON = "infra.set_node_schedulable"
RELEASE = "releas|rollout|deploy|version|new image"
CHRONIC = [
    "ERROR usage report not sent: lookup stats.vendor.example: no such host",
    "WARN client closed the connection before the reply was written: broken pipe",
    "ERROR optional theme file custom.css not found; using the default",
]
CASES = []


def case(namespace):
    def register(describe):
        def build(folder):
            name = describe.__name__.replace("_", "-")
            cluster = Cluster(name, namespace)
            describe(cluster)
            cluster.write(folder / name)

        CASES.append(build)
        return describe

    return register


class Cluster(Objects):
    def component(self, name):
        if name in NODES:
            return f"node/{name}"
        return (
            f"service/{name}"
            if self.spaces[name] == self.ns
            else f"service/{self.spaces[name]}/{name}"
        )

    def log(self, name, message, since=55, until=0, every=1.0, pod=None, **more):
        """Repeats a line; <n>, <id> and <t> vary. With every=0 it is written once."""
        ago = since
        while ago > until:
            text = (
                message.replace("<n>", str(self.rng.randrange(100, 999)))
                .replace("<id>", f"{self.rng.getrandbits(32):08x}")
                .replace("<t>", self.at(ago))
            )
            line = {
                "time": self.at(ago),
                "component": self.component(name),
                "message": text,
                **more,
            }
            if name in self.pods:
                source = self.rng.choice(self.pods[name]) if pod is None else self.pods[name][pod]
                if source["metadata"]["creationTimestamp"] <= line["time"]:
                    line["pod"] = source["metadata"]["name"]
            self.lines.append(line)
            ago = ago - every * self.rng.uniform(0.7, 1.3) if every else until

    def metric(self, name, metric, usual, worst=None, since=0, ramp=2):
        for ago in range(75, -1, -1):
            share = 0 if worst is None else min(1, max(0, (since - ago) / ramp))
            value = (usual + share * ((worst or 0) - usual)) * self.rng.gauss(1, 0.025)
            value = min(value, 1) if metric.endswith("ratio") else value
            self.rows.append(f"{self.at(ago)},{self.component(name)},{metric},{value:.6g}")

    def serves(self, name, since=0, ramp=2, **worst):
        """The usual signals, of which those named move to the level given."""
        usual = {
            "request_rate": self.rng.uniform(35, 50),
            "error_ratio": 0.002,
            "latency_p95": self.rng.uniform(0.08, 0.13),
            "cpu_cores": 0.5,
            "memory_bytes": 4.2e8,
        }
        for metric, level in usual.items():
            self.metric(name, metric, level, worst.get(metric), since, ramp)

    def chain(self, *names):
        self.calls += [[self.component(a), self.component(b)] for a, b in pairwise(names)]

    def noise(self, bystander, released, broken):
        """An innocent release, chronic errors, and a workload that has been broken for days."""
        self.app(bystander, released)
        self.serves(bystander)
        self.app(broken, on=(1,))
        self.crash(broken, 3 * DAY)
        self.log(
            broken,
            "FATAL cannot open report template quarterly.tmpl: no such file",
            every=5,
            previous=True,
        )
        for name, pods in self.pods.items():
            if (
                name != broken
                and f"example/{self.ns}/" in pods[0]["spec"]["containers"][0]["image"]
            ):
                self.log(name, self.rng.choice(CHRONIC), every=5)
                self.log(name, "INFO GET /healthz 200 in 2 ms", every=4)
                if self.releases[name]:
                    self.log(
                        name, "INFO started; listening on :8080", self.releases[name] - 0.1, every=0
                    )

    def alert(self, name, summary, ago, /, **labels):
        labels = {"alertname": name, "namespace": self.ns, "severity": "warning", **labels}
        self.alerts.append(
            firing(labels, summary, self.at(ago), fingerprint=f"{self.rng.getrandbits(64):016x}")
        )

    def failing(self, name, since, share):
        self.serves(name, since, error_ratio=share)
        self.alert(
            "HighErrorRatio",
            f"More than 5% of requests to {name} fail.",
            since - 6,
            service=name,
            severity="critical",
        )

    def expect(self, components=(), mention=(), action=None, fine=()):
        self.expected = expectation(components, mention, action, fine)

    def write(self, folder):
        first = self.alerts[0]
        webhook = {
            "version": "4",
            "status": "firing",
            "receiver": "on-call",
            "commonLabels": first["labels"],
            "commonAnnotations": first["annotations"],
            "alerts": self.alerts,
        }
        write_documents(
            folder, self.at(0), self.ns, webhook, self.expected, self.objects, self.calls or None
        )
        write_metrics(folder, (row.split(",") for row in self.rows), COLUMNS[:4])
        if self.with_logs:
            write_logs(folder, self.lines)
