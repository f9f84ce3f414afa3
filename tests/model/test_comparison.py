"""`sentinel eval --model`, as someone with a key compares it with the built-in reasoner."""

import json

from tests.model.scripted import as_parent, call, claim, scripted_model, verdict
from tests.support.incidents import sentinel

CART = "service/cart"
EARLIER, NOW = "2026-01-01T11:58:00Z", "2026-01-01T12:00:00Z"


def record(folder, message):
    alert = {
        "status": "firing",
        "startsAt": EARLIER,
        "labels": {"alertname": "Down", "service": "cart"},
    }
    files = {
        "recording.json": {"format": 1, "now": NOW},
        "alert.json": {"alerts": [alert]},
        "logs.jsonl": {"component": CART, "time": EARLIER, "message": message},
        "oracle.json": {"component": CART, "cause": message.replace(" ", "_")},
    }
    folder.mkdir(parents=True)
    for name, content in files.items():
        (folder / name).write_text(json.dumps(content))


def test_eval_gives_the_models_own_accuracy_and_its_usage(tmp_path):
    record(tmp_path / "set" / "seen", "licence expired")
    record(tmp_path / "set" / "missed", "clock skewed")
    with scripted_model() as server:
        guess = verdict(CART, "licence_expired", claim("r1", "licence expired"))
        server.script = as_parent(call("observe_search_logs"), guess)
        chosen = ["--model", "openai:scripted", "--model-url", server.url]
        done = sentinel("eval", "set", "--json", *chosen, cwd=tmp_path)

    assert done.stdout, done.stderr
    missed, seen, whole = map(json.loads, done.stdout.splitlines())
    assert seen["detail"]["model"]["verdict"] == [CART, "licence_expired"]
    assert missed["detail"]["model"]["usage"]["dropped_claims"] == 1
    assert whole["model"]["right"] == {"right": 1, "of": 2}
    assert whole["model"]["usage"]["calls"] == len(server.prompts)
