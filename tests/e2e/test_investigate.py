import json

from tests.support.incidents import sentinel

NOW = "2025-03-04T10:00:00Z"
STUCK = {"reason": "ImagePullBackOff", "message": 'Back-off pulling image "shop/cart:9"'}
TEMPLATE = {
    "metadata": {"labels": {"app": "cart"}},
    "spec": {"containers": [{"name": "cart", "image": "shop/cart:9"}]},
}
OBJECTS = [
    {
        "kind": "Deployment",
        "metadata": {"name": "cart", "namespace": "shop"},
        "spec": {"replicas": 1, "selector": {"matchLabels": {"app": "cart"}}, "template": TEMPLATE},
    },
    {
        "kind": "Pod",
        "metadata": {"name": "cart-1", "namespace": "shop", "labels": {"app": "cart"}},
        "spec": {**TEMPLATE["spec"], "nodeName": "a"},
        "status": {
            "phase": "Pending",
            "containerStatuses": [{"name": "cart", "state": {"waiting": STUCK}}],
        },
    },
    {
        "kind": "Event",
        "metadata": {"name": "e", "namespace": "shop"},
        "involvedObject": {"kind": "Pod", "name": "cart-1", "namespace": "shop"},
        "type": "Warning",
        "reason": "Failed",
        "message": 'Failed to pull image "shop/cart:9": manifest unknown',
        "lastTimestamp": NOW,
    },
]


def recordings(folder):
    alert = {"labels": {"alertname": "Errors", "severity": "critical"}, "startsAt": NOW}
    files = {
        "recording.json": {"format": 1, "now": NOW, "namespace": "shop"},
        "alert.json": {"version": "4", "alerts": [{**alert, "status": "firing"}]},
        "kubernetes.json": {"kind": "List", "items": OBJECTS},
        "oracle.json": {"component": "service/cart", "cause": "image_not_found"},
    }
    for name in ("broken", "whole"):
        (folder / name).mkdir()
        for file, content in files.items():
            (folder / name / file).write_text(json.dumps(content))
    (folder / "broken" / "logs.jsonl").write_text('\n{"component": ')
    return folder / "broken", folder / "whole"


def test_a_bad_recording_gets_its_line_and_does_not_stop_the_rest(tmp_path):
    done = sentinel("investigate", "--json", *recordings(tmp_path))
    broken, whole = map(json.loads, done.stdout.splitlines())
    assert (done.returncode, broken["recording"], broken["diagnosis"]) == (1, "broken", None)
    assert "logs.jsonl:2" in broken["error"]
    assert (whole["candidates"][0], whole["diagnosis"]["cause"]) == (
        "service/cart",
        "image_not_found",
    )
    assert all(item["citations"] for item in whole["diagnosis"]["evidence"])


def test_eval_measures_a_folder_of_recordings(tmp_path):
    recordings(tmp_path)
    done = sentinel("eval", "--json", "--min-accuracy", "0.5", tmp_path, cwd=tmp_path)
    broken, whole, total = map(json.loads, done.stdout.splitlines())
    assert (done.returncode, broken["passed"], whole["passed"]) == (0, False, True)
    half = {"right": 1, "of": 2}
    assert (
        total["summary"]["accuracy"]
        == total["summary"]["baselines"]["first_unready_workload"]
        == half
    )
