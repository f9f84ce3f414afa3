"""The logs, metrics, alert and labels of a case, and how it is written out."""

from ..writing import COLUMNS, expectation, firing, write_documents, write_logs, write_metrics


class Telemetry:
    """The half of `Case` that is not Kubernetes objects."""

    def log(self, key, message, start, every=1.0, end=0.0, pod=None):
        """Repeats a line from `start` to `end`; once if `every` is 0."""
        ago, pods = start, self.pods.get(key)
        while ago > end:
            text = message.replace("{n}", str(self.rng.randrange(10000, 99999))).replace(
                "{t}", self.at(ago)
            )
            line = {"time": self.at(ago), "component": self.component(key), "message": text}
            if pods:
                chosen = pod or self.rng.choice(pods)
                if chosen["metadata"]["creationTimestamp"] <= line["time"]:
                    line["pod"] = chosen["metadata"]["name"]
            self.lines.append(line)
            ago -= every * self.rng.uniform(0.7, 1.3) if every else start

    def component(self, key):
        return key if key.startswith("node/") else f"service/{key}"

    def metric(self, key, name, usual, worst=None, start=0, ramp=1.5, noise=0.04, top=None):
        values = []
        for step in range(120, -1, -1):
            share = 0 if worst is None else min(1, max(0, (start - step / 2) / ramp))
            value = (usual + share * ((worst or 0) - usual)) * self.rng.gauss(1, noise)
            values.append((step / 2, min(value, top or (1 if name.endswith("ratio") else value))))
        self.series[key, name] = values

    def fails(self, key, share, start):
        self.metric(key, "error_ratio", 0.002, share, start)

    def alert(self, name, summary, ago, /, **labels):
        labels = {"alertname": name, "namespace": self.ns, "severity": "warning", **labels}
        one = firing(labels, summary, self.at(ago))
        self.webhook = {
            "version": "4",
            "status": "firing",
            "receiver": "on-call",
            "commonLabels": labels,
            "alerts": [one],
        }

    def errors(self, service, share, start):
        self.fails(service, share, start)
        self.alert(
            "HighErrorRatio",
            f"Over 5% of requests to {service} fail.",
            start - 6,
            service=service,
            severity="critical",
        )

    def expect(self, components=(), mention=(), action=None, fine=()):
        self.expected = expectation(components, mention, action, fine)
        return self

    def write(self, folder):
        objects, calls = self.objects, self.calls or None
        write_documents(
            folder, self.at(0), self.ns, self.webhook, self.expected, objects, calls, indent=None
        )
        rows = []
        for (key, name), values in self.series.items():
            when, old, new = self.rolls.get(key, (0, "", ""))
            for ago, value in values:
                version = old if ago >= when else new
                rows.append([self.at(ago), self.component(key), name, f"{value:.6g}", version])
        write_metrics(folder, rows, [*COLUMNS[:4], "version"])
        if not self.metrics_only:
            write_logs(folder, self.lines)
