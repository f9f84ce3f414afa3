"""How loading and diagnosing a Recording grow with its log lines and its services.

Run from the repository's root: `.venv/bin/python -m benchmarks.replay_scaling`.
"""

import asyncio
import json
import random
import tempfile
import time
import tracemalloc
from pathlib import Path

from sentinel_tools import dumps
from tests.support.worlds import diagnose

NOW = 1_900_000_000
WORDS = ["order", "cart", "cache", "user", "stock", "price", "queue", "token", "page", "mail"]


def write_recording(folder: Path, services: int, lines: int) -> None:
    chance, names = random.Random(1), [f"app{number}" for number in range(services)]
    objects, rows = [], ["time,component,metric,value"]
    for name in names:
        labels = {"app": name}
        template = {"metadata": {"labels": labels}, "spec": {"containers": [{"name": name}]}}
        ready = {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}
        objects += [
            {"kind": "Deployment", "metadata": {"name": name}, "spec": {"template": template}},
            {"kind": "Pod", "metadata": {"name": f"{name}-a", "labels": labels}, "status": ready},
            {"kind": "Service", "metadata": {"name": name}, "spec": {"selector": labels}},
        ]
        for metric in ("latency_p95", "cpu_ratio", "request_rate"):
            for age in range(0, 1800, 30):
                value = 0.95 if name == names[0] and age < 240 else chance.uniform(0.1, 0.12)
                rows.append(f"{NOW - age},service/{name},{metric},{value:.3f}")
    logs = (
        {
            "time": NOW - chance.randrange(1800),
            "component": f"service/{chance.choice(names)}",
            "message": f"INFO {' '.join(chance.sample(WORDS, 2))} done id={number}",
        }
        for number in range(lines)
    )
    alert = {"status": "firing", "labels": {"alertname": "Slow"}}
    calls = [[f"service/{names[n]}", f"service/{names[n // 2]}"] for n in range(1, services)]
    for name, text in {
        "recording.json": json.dumps({"format": 1, "now": NOW}),
        "alert.json": json.dumps({"status": "firing", "alerts": [alert]}),
        "kubernetes.json": json.dumps({"items": objects}),
        "topology.json": json.dumps({"calls": calls}),
        "metrics.csv": "\n".join(rows),
        "logs.jsonl": "\n".join(map(json.dumps, logs)),
    }.items():
        (folder / name).write_text(text)


def measure(services: int, lines: int) -> tuple[float, float]:
    """The least CPU seconds of three runs, and the peak MiB allocated in a fourth."""
    with tempfile.TemporaryDirectory() as name:
        write_recording(folder := Path(name), services, lines)
        # A read reserves the whole limit without touching it, which would hide the real peak.
        dumps.MAX_BYTES = (folder / "kubernetes.json").stat().st_size
        seconds = []
        for _ in range(3):
            began = time.process_time()
            asyncio.run(diagnose(folder))
            seconds.append(time.process_time() - began)
        tracemalloc.start()
        asyncio.run(diagnose(folder))
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    return min(seconds), peak / 2**20


if __name__ == "__main__":
    for what, small, large in (
        ("log lines", (10, 10_000), (10, 100_000)),
        ("services", (40, 400), (400, 4000)),
    ):
        (time_1, memory_1), (time_10, memory_10) = measure(*small), measure(*large)
        print(
            f"ten times the {what}: {time_1:.2f} s to {time_10:.2f} s ({time_10 / time_1:.1f}x), "
            f"{memory_1:.0f} MiB to {memory_10:.0f} MiB ({memory_10 / memory_1:.1f}x)"
        )
