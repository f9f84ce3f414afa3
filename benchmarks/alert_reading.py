"""How reading alerts and redacting text grow with their size.

Run from the repository's root: `.venv/bin/python -m benchmarks.alert_reading`.
"""

import json
import time
from functools import partial

from sentinel_controller import formats
from sentinel_runtime import clock
from sentinel_runtime.redaction import redact

EVERY_HINT = '@ authorization bearer cookie password mysql curl redis-cli sig= auth" eyj hooks key '
TEXTS = {
    "log lines": ["INFO GET /cart/42 200 in 12 ms\n"],
    "log lines with secrets": ["ERROR dial postgres://app:hunter2@db failed, token=a1b2c3\n"],
    "worst repetitive text": [
        EVERY_HINT + unit * 2**16
        for unit in ("://a:", "a:", "\\", " ", "-", " --", "-eyJ", "token=a&", "<", "curl ")
    ],
}


def seconds(work) -> float:
    started = time.process_time()
    work()
    return time.process_time() - started


def sized(sample: str, length: int) -> str:
    return (sample + sample.removeprefix(EVERY_HINT) * (length // len(sample) + 1))[:length]


def group(count: int) -> bytes:
    alerts = [
        {
            "labels": {"alertname": "Down", "pod": f"app{n}-7c9d5b6f48-x2kqp", "severity": "P1"},
            "annotations": {"summary": f"app{n} fails 7% of its requests"},
            "startsAt": "2026-03-10T08:15:00.123456789Z",
        }
        for n in range(count)
    ]
    return json.dumps({"alerts": alerts}).encode()


def main() -> None:
    for name, samples in TEXTS.items():
        for mebibytes in (1, 4):
            worst = max(seconds(partial(redact, sized(s, mebibytes * 2**20))) for s in samples)
            print(f"redact {mebibytes} MiB of {name}: {worst:.2f} s")
    for count in (10_000, 100_000):
        read = partial(formats.parse, "alertmanager", group(count), {})
        taken = seconds(partial(read, environment="production", now=clock.now()))
        print(f"read {count:,} alerts in one delivery: {taken:.2f} s")


if __name__ == "__main__":
    main()
