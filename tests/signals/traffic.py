"""Requests through the small healthy cluster, and the spans, logs and metrics that they leave."""

import json
import random
from collections import defaultdict
from dataclasses import dataclass, field
from datetime import timedelta
from statistics import fmean

from tests.diagnosis.shop import CALLS, NOW, WORKERS, Shop, renamed

SERVICES = sorted({name for call in CALLS for name in call})
_LENGTH, _ALERT, _STEP = 600, 420, 30
_SECONDS_APART = 5


@dataclass(frozen=True)
class Traffic:
    """What goes wrong from `onset` on, counted in seconds after the alert."""

    onset: int = -30
    alerting: str | None = "edge"
    traced: bool = True
    busy: dict = field(default_factory=dict)
    """Seconds of its own that a service adds to each request."""
    transit: dict = field(default_factory=dict)
    """Seconds added to each call into a service, or across the edge of a node."""
    lossy: bool = False
    """Only every fourth request is held up in transit."""
    throws: dict = field(default_factory=dict)
    """The error that a service logs as it fails a request."""
    returns: tuple = ()
    """Services that answer before they have done their work."""
    mutes: tuple = ()
    """Services that do their work, but no longer reach their last log statement."""
    unscraped: tuple = ()
    """Services whose own count of requests no longer arrives."""
    gauges: dict = field(default_factory=dict)
    """For a component and a metric: its value before, and from the onset."""
    lines: tuple = ()
    """A service, a line that it logs for each request, and from when, counted as `onset` is."""
    always: bool = False
    """It was like this from the start."""
    apart: int = _SECONDS_APART
    """Seconds between requests, from the onset."""
    nodes: dict = field(default_factory=dict)

    def write(self, folder, *, now=NOW, rename=None, seed=None, without=()):
        shop = Shop(now)
        for name, node in self.nodes.items():
            shop[name].pods[0]["node"] = node
        shop.write(folder, rename=rename, seed=seed, without=without)
        run = _Run(self, shop)
        labels = {"alertname": "Trouble", "namespace": "market"}
        labels |= {"service": self.alerting} if self.alerting else {}
        alert = {"status": "firing", "labels": labels, "startsAt": run.at(_ALERT)}
        columns = "trace_id,span_id,parent_id,component,operation,start,duration_seconds,error"
        files = {
            "alert.json": ([], [json.dumps({"version": "4", "alerts": [alert]})]),
            "metrics.csv": (["time,component,metric,value"], list(run.metrics())),
            "logs.jsonl": ([], run.logs),
            "spans.csv": ([columns], run.spans),
        }
        for file in files.keys() - {*without, *([] if self.traced else ["spans.csv"])}:
            header, rows = files[file]
            if seed is not None:
                random.Random(seed).shuffle(rows)
            (folder / file).write_text(renamed("\n".join(header + rows), rename or {}))
        return folder


class _Run:
    def __init__(self, traffic, shop):
        self.traffic, self.shop, self.random = traffic, shop, random.Random(0)
        self.spans, self.logs, self.served = [], [], defaultdict(list)
        self.trace, self.ids, time = 0, 0, 0
        while time < _LENGTH - _SECONDS_APART:
            self.trace += 1
            self.now = traffic if self._struck(time) else Traffic()
            self._serve("edge", "", time)
            time += self.now.apart

    def at(self, seconds):
        return (self.shop.now + timedelta(seconds=seconds - _LENGTH)).isoformat()

    def metrics(self):
        steady = {(f"service/{name}", "cpu_ratio"): (0.1, 0.1) for name in SERVICES}
        steady |= {(f"node/{name}", "tcp_retransmits"): (0.1, 0.1) for name in WORKERS}
        for time in range(0, _LENGTH, _STEP):
            for (component, metric), levels in (steady | self.traffic.gauges).items():
                level = levels[self._struck(time)] * self.random.uniform(0.95, 1)
                yield f"{self.at(time)},{component},{metric},{level}"
        for (name, step), requests in self.served.items():
            seconds = sorted(seconds for seconds, _ in requests)
            lost = name in self.traffic.unscraped and self._struck(step * _STEP)
            values = {
                "request_rate": 0 if lost else len(requests) / _STEP,
                "error_ratio": fmean(failed for _, failed in requests),
                "latency_p50": seconds[len(seconds) // 2],
                "latency_p95": seconds[-1],
            }
            for metric, value in values.items():
                yield f"{self.at(step * _STEP)},service/{name},{metric},{value}"

    def _struck(self, time):
        return self.traffic.always or time >= _ALERT + self.traffic.onset

    def _serve(self, name, parent, start, transit=0.0):
        """Latency is measured from the calling side, as a service mesh does."""
        id, now = self._id(), self.now
        time = start + self.random.uniform(0.01, 0.015) + now.busy.get(name, 0)
        self._log(name, start, f"INFO received request {self.trace}")
        for service, message, began in self.traffic.lines:
            if service == name and start >= _ALERT + began:
                self._log(name, start, message)
        failed = name in now.throws
        if failed:
            self._log(name, time, now.throws[name])
        elif name not in now.returns:
            for callee in (callee for caller, callee in CALLS if caller == name):
                client, gap = self._id(), self._transit(name, callee)
                end, failed = self._serve(callee, client, time + gap, gap)
                self._span(client, id, name, "client", time, end, failed)
                time = end
                if failed:
                    self._log(name, time, f"ERROR call to {callee} answered 500")
                    break
            if not failed and name not in now.mutes:
                self._log(name, time, "INFO the work is done and saved")
        self._span(id, parent, name, "serve", start, time, failed)
        self.served[name, int(start // _STEP)].append((time - start + transit, failed))
        return time, failed

    def _transit(self, caller, callee):
        nodes = {self.shop[name].pods[0]["node"] for name in (caller, callee)}
        crossed = {callee, *(nodes if len(nodes) > 1 else ())}
        spared = self.now.lossy and self.trace % 4
        return 0.002 + (0 if spared else sum(self.now.transit.get(c, 0) for c in crossed))

    def _id(self):
        self.ids += 1
        return str(self.ids)

    def _span(self, id, parent, name, operation, start, end, failed):
        row = (self.trace, id, parent, f"service/{name}", operation, self.at(start))
        self.spans.append(",".join(map(str, (*row, round(end - start, 6), int(failed)))))

    def _log(self, name, time, message):
        line = {"component": f"service/{name}", "time": self.at(time), "message": message}
        self.logs.append(json.dumps(line))
