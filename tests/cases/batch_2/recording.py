"""The files of one Recording: objects, Events, series, lines, the alert and the expectation."""

import copy
import json
import random
import uuid
from datetime import UTC, datetime, timedelta

from ..writing import expectation, firing, write_documents, write_logs, write_metrics

HOUR = 60
DAY = 24 * HOUR
ROLLBACK = "infra.rollback_deployment"
CORDON = "infra.set_node_schedulable"
SCALE = "infra.scale_workload"
CONTROLLER = "kube-controller-manager"


def fields(value):
    """The `fieldsV1` form of a value, with lists taken as atomic."""
    if not isinstance(value, dict):
        return {}
    return {f"f:{key}": fields(inner) for key, inner in value.items()}


def merge(target, patch):
    for key, value in patch.items():
        if isinstance(value, dict) and isinstance(target.get(key), dict):
            merge(target[key], value)
        else:
            target[key] = copy.deepcopy(value)


class Recording:
    def __init__(self, namespace, *, metrics_only=False):
        self.ns = namespace
        self.metrics_only = metrics_only
        self.random = random.Random(namespace)
        self.now = datetime(2026, 3, 2, tzinfo=UTC) + timedelta(
            minutes=self.random.randrange(200 * DAY)
        )
        self.items, self.lines, self.calls = [], [], []
        self.series = {}
        self.webhook = self.expected = None

    def at(self, ago):
        return (self.now - timedelta(minutes=ago)).strftime("%Y-%m-%dT%H:%M:%SZ")

    def token(self, length, alphabet="bcdfghjklmnpqrstvwxz2456789"):
        return "".join(self.random.choices(alphabet, k=length))

    def digest(self, length):
        return self.token(length, "0123456789abcdef")

    def component(self, name):
        """`NAME` and `NAMESPACE/NAME` are workloads; `node/NAME` is a node."""
        return name if name.startswith("node/") else f"service/{name.removeprefix(self.ns + '/')}"

    def add(self, api, kind, name, *, ns=None, age=90 * DAY, by="helm", owner=None, **body):
        """Adds an object. An empty `ns` makes it cluster-scoped."""
        meta = {
            "name": name,
            "uid": str(uuid.UUID(int=self.random.getrandbits(128), version=4)),
            "resourceVersion": str(int(90_000_000 - age * 150) + self.random.randrange(99)),
            "creationTimestamp": self.at(age),
            "managedFields": [],
        }
        if ns != "":
            meta["namespace"] = ns or self.ns
        for key in ("labels", "annotations"):
            if value := body.pop(key, None):
                meta[key] = dict(value)
        if "spec" in body and (api != "v1" or kind == "Pod"):
            meta["generation"] = 1
        if owner:
            meta["ownerReferences"] = [
                {key: owner[key] for key in ("apiVersion", "kind")}
                | {key: owner["metadata"][key] for key in ("name", "uid")}
                | {"controller": True, "blockOwnerDeletion": True}
            ]
        made = {"apiVersion": api, "kind": kind, "metadata": meta, **copy.deepcopy(body)}
        self.managed(made, by, age, {k: v for k, v in body.items() if k != "status"})
        self.items.append(made)
        return made

    def managed(self, made, by, ago, wrote, subresource=None):
        entry = {
            "manager": by,
            "operation": "Update",
            "apiVersion": made["apiVersion"],
            "time": self.at(ago),
            "fieldsType": "FieldsV1",
            "fieldsV1": fields(wrote),
        }
        if subresource:
            entry["subresource"] = subresource
        entries = made["metadata"]["managedFields"]
        for old in entries:
            if (old["manager"], old.get("subresource")) == (by, subresource):
                merge(old, entry)
                return
        entries.append(entry)

    def change(self, made, ago, by, patch, subresource=None):
        merge(made, patch)
        self.managed(made, by, ago, patch, subresource)
        if "spec" in patch and "generation" in made["metadata"]:
            made["metadata"]["generation"] += 1

    def applied(self, made):
        """Keeps the present form as `kubectl apply` does."""
        meta = made["metadata"]
        kept = {key: made[key] for key in ("apiVersion", "kind", "spec")}
        kept["metadata"] = {key: meta[key] for key in ("name", "namespace") if key in meta}
        meta["managedFields"][0]["manager"] = "kubectl-client-side-apply"
        meta.setdefault("annotations", {})["kubectl.kubernetes.io/last-applied-configuration"] = (
            json.dumps(kept, sort_keys=True, separators=(",", ":")) + "\n"
        )

    def condition(self, kind, holds, ago, reason=None, message=None):
        said = {"type": kind, "status": str(holds), "lastTransitionTime": self.at(ago)}
        return said | {k: v for k, v in (("reason", reason), ("message", message)) if v}

    def event(self, about, reason, message, first, last=None, count=1, by="kubelet", warn=True):
        """The API server forgets an Event an hour after it was last seen."""
        last = first if last is None else last
        if self.metrics_only or last > HOUR:
            return
        meta = about["metadata"]
        source = {"component": by}
        if by == "kubelet":
            source["host"] = about.get("spec", {}).get("nodeName", meta["name"])
        event = self.add(
            "v1",
            "Event",
            f"{meta['name']}.18{self.digest(14)}",
            ns=meta.get("namespace", "default"),
            age=first,
            involvedObject={key: about[key] for key in ("apiVersion", "kind")}
            | {key: meta[key] for key in ("name", "namespace", "uid") if key in meta},
            reason=reason,
            message=message,
            type="Warning" if warn else "Normal",
            count=count,
            firstTimestamp=self.at(first),
            lastTimestamp=self.at(last),
            source=source,
            reportingComponent=by,
        )
        del event["metadata"]["managedFields"]

    def log(self, name, message, first, last=None, every=1.0, *, pods=(), **more):
        """One line at `first`, or one about `every` so many minutes until `last`."""
        ago, turn = first, 0
        while ago >= (first if last is None else last):
            text = message.replace("<n>", str(self.random.randrange(10_000, 99_999)))
            line = {
                "component": self.component(name),
                "time": self.at(ago),
                "message": text.replace("<time>", self.at(ago)),
                **more,
            }
            live = [p for p in pods if p["metadata"]["creationTimestamp"] <= self.at(ago)]
            if live:
                line["pod"] = live[turn % len(live)]["metadata"]["name"]
            self.lines.append(line)
            ago -= every * self.random.uniform(0.7, 1.3)
            turn += 1

    def metric(self, name, metric, level, *steps, noise=0.05, pod="", version="", span=(90, 0)):
        """Sets a series: `level` is a number or a function of time, a step is (time, level)."""
        points = []
        for ago in range(int(span[0]), int(span[1]) - 1, -1):
            value = level(ago) if callable(level) else level
            for since, reached in steps:
                value = reached if ago < since else value
            value *= max(0, self.random.gauss(1, noise))
            points.append((ago, min(value, 1) if metric.endswith("_ratio") else value))
        self.series[self.component(name), metric, pod, version] = points

    def alert(self, name, since, summary, severity="warning", /, **labels):
        """An empty value leaves a label out."""
        labels = {"alertname": name, "namespace": self.ns, "severity": severity, **labels}
        labels = {key: value for key, value in labels.items() if value}
        self.webhook = {
            "version": "4",
            "groupKey": f'{{}}:{{alertname="{name}"}}',
            "truncatedAlerts": 0,
            "status": "firing",
            "receiver": "on-call",
            "groupLabels": {"alertname": name},
            "commonLabels": labels,
            "commonAnnotations": {"summary": summary},
            "externalURL": "https://alertmanager.example.com",
            "alerts": [
                firing(
                    labels,
                    summary,
                    self.at(since),
                    generatorURL="https://prometheus.example.com/graph",
                    fingerprint=self.digest(16),
                )
            ],
        }

    def expect(self, components=(), must_mention=(), action=None, also_fine=()):
        self.expected = expectation(components, must_mention, action, also_fine)
        return self

    def write(self, folder):
        items = sorted(
            self.items,
            key=lambda o: (o["kind"], o["metadata"].get("namespace", ""), o["metadata"]["name"]),
        )
        write_documents(
            folder, self.at(0), self.ns, self.webhook, self.expected, items, self.calls or None
        )
        rows = (
            [self.at(ago), component, metric, f"{value:.5f}".rstrip("0").rstrip("."), pod, version]
            for (component, metric, pod, version), points in sorted(self.series.items())
            for ago, value in points
        )
        write_metrics(folder, rows)
        if not self.metrics_only:
            write_logs(folder, self.lines)
