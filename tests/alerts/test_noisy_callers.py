"""The alert and every error line come from the callers of a service that is only slow."""

import json
import random
from datetime import UTC, datetime

import pytest

from tests.support.worlds import diagnose

from .senders import alert, alertmanager

NOW = 1_900_000_000
TROUBLE_SECONDS = 300


@pytest.mark.parametrize("chain", [("web", "cart", "stock"), ("stock", "web", "cart")])
async def test_the_slow_callee_is_named(tmp_path, chain):
    front, middle, slow = (f"service/{name}" for name in chain)
    chance, rows, lines = random.Random(1), ["time,component,metric,value"], []
    for age in range(0, 1800, 15):
        troubled = age < TROUBLE_SECONDS
        for component, callee in ((front, chain[1]), (middle, chain[2]), (slow, None)):
            failing = troubled and callee
            levels = {
                "request_rate": 40,
                "latency_p95": 2.5 if troubled else 0.05,
                "error_ratio": 0.2 if failing else 0.001,
            }
            for metric, level in levels.items():
                rows.append(f"{NOW - age},{component},{metric},{level * chance.uniform(0.95, 1)}")
            said = f"ERROR call to {callee} failed: deadline exceeded" if failing else "INFO served"
            lines.append({"time": NOW - age, "component": component, "message": said})
    began = datetime.fromtimestamp(NOW - 120, UTC).isoformat()
    files = {
        "recording.json": {"format": 1, "now": datetime.fromtimestamp(NOW, UTC).isoformat()},
        "alert.json": alertmanager(alert(labels={"service": chain[0]}, startsAt=began)),
        "topology.json": {"calls": [[front, middle], [middle, slow]]},
    }
    for name, document in files.items():
        (tmp_path / name).write_text(json.dumps(document))
    (tmp_path / "metrics.csv").write_text("\n".join(rows))
    (tmp_path / "logs.jsonl").write_text("\n".join(map(json.dumps, lines)))

    result = await diagnose(tmp_path)

    assert result.diagnosis and result.diagnosis.component == slow, result.reconciliation.reason
