"""Telemetry, the alert and the files of one case. Every time is in minutes before the capture."""

import hashlib
import json
from datetime import datetime, timedelta

from ..writing import COLUMNS, expectation, firing, write_documents, write_logs, write_metrics

HOUR = 60
DAY = 24 * HOUR
WINDOW = 90
ROLLBACK = "infra.rollback_deployment"
RESTART = "infra.restart_workload"
SCALE = "infra.scale_workload"
CORDON = "infra.set_node_schedulable"


def digest(*parts):
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()


def chance(*parts):
    """A number from 0 to 1 that depends only on its arguments."""
    return int(digest(*parts)[:8], 16) / 2**32


def step(before, after, since, ramp=2):
    return lambda ago: before + (after - before) * min(1, max(0, (since - ago) / ramp))


class Recording:
    def __init__(self, namespace, now):
        self.namespace = namespace
        self.now = datetime.fromisoformat(now)
        self.objects = []
        self.lines = []
        self.series = {}
        self.calls = []
        self.metrics_only = False
        self.webhook = None
        self.expectation = None

    def at(self, ago):
        return (self.now - timedelta(minutes=ago)).strftime("%Y-%m-%dT%H:%M:%SZ")

    def metric(self, component, name, level, *, pod="", version="", noise=0.05):
        """`level` is a number, or a function of minutes ago that gives None for a hole."""
        curve = level if callable(level) else lambda _: level
        self.series[component, name, pod, version] = curve, noise

    def shift(self, workload, since, ramp=2, **levels):
        for name, level in levels.items():
            usual, _ = self.series[workload.component, name, "", ""]
            self.metric(workload.component, name, step(usual(WINDOW), level, since, ramp))

    def line(self, component, message, ago, **fields):
        time = self.at(ago)
        number = 10000 + int(chance(component, message, ago) * 89999)
        text = message.replace("<n>", str(number)).replace("<t>", time)
        self.lines.append({"time": time, "component": component, "message": text, **fields})

    def log(self, workload, message, since=WINDOW, until=0, every=1.0, pods=None, **fields):
        """Repeats a line on the workload's pods in turn; `<n>` and `<t>` vary from line to line."""
        for turn in range(max(1, int((since - until) / every))):
            ago = since - every * (turn + (0.6 * chance(message, turn) if turn else 0))
            names = [pod["metadata"]["name"] for pod in pods or workload.alive(ago)]
            names = names or workload.former_pods(ago)
            if names:
                self.line(workload.component, message, ago, pod=names[turn % len(names)], **fields)

    def once(self, workload, message, ago, pod=None, **fields):
        self.log(workload, message, ago, ago, pods=[pod] if pod else None, **fields)

    def alert(self, name, since, summary, severity="critical", **labels):
        labels = {"alertname": name, "severity": severity, "prometheus": "monitoring/k8s", **labels}
        annotations = {"summary": summary}
        one = firing(
            labels,
            summary,
            self.at(since),
            generatorURL="https://prometheus.example/graph",
            fingerprint=digest(labels)[:16],
        )
        self.webhook = {
            "version": "4",
            "groupKey": f'{{}}:{{alertname="{name}"}}',
            "truncatedAlerts": 0,
            "status": "firing",
            "receiver": "on-call",
            "groupLabels": {"alertname": name},
            "commonLabels": labels,
            "commonAnnotations": annotations,
            "externalURL": "https://alertmanager.example",
            "alerts": [one],
        }

    def expect(self, components=(), must_mention=(), action=None, also_fine=()):
        self.expectation = expectation(components, must_mention, action, also_fine)
        return self

    def samples(self):
        for ago in range(WINDOW, -1, -1):
            for (component, name, pod, version), (curve, noise) in self.series.items():
                level = curve(ago)
                if level is None:
                    continue
                wobble = 2 * chance(self.namespace, component, name, pod, version, ago) - 1
                value = level * (1 + noise * wobble)
                value = min(value, 1) if name.endswith("_ratio") else value
                yield [self.at(ago), component, name, round(value, 5), pod, version]

    def write(self, folder):
        items = [o for o in self.objects if not (self.metrics_only and o["kind"] == "Event")]
        write_documents(
            folder,
            self.at(0),
            self.namespace,
            self.webhook,
            self.expectation,
            items,
            self.calls or None,
        )
        split = any(pod or version for _, _, pod, version in self.series)
        write_metrics(folder, self.samples(), COLUMNS if split else COLUMNS[:4])
        if not self.metrics_only:
            write_logs(folder, self.lines)
