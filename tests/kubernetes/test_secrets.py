"""Secrets planted in a real cluster reach nothing that SENTINEL prints, stores or sends."""

import json
import os
import subprocess
from base64 import b64encode

import pytest

from sentinel_cli.local.home import Home
from sentinel_cli.local.suite import Suite
from sentinel_contracts.changes import ChangeHistory
from sentinel_contracts.tools import infra
from sentinel_replay.world import World
from sentinel_runtime import clock
from tests.kubernetes import custom
from tests.support import incidents
from tests.support.kubernetes import deployment
from tests.support.servers import program, wait_until

pytestmark = pytest.mark.xdist_group("kubernetes")

PLACES = ("line", "variable", "argument", "annotation", "custom", "helm", "secret")


def planted(place, round):
    """Invented, and of no vendor's shape."""
    return f"Zq7wXk29fLm{PLACES.index(place)}Rt{round}Vb4N"


def plant(plane, namespace, queue, chart, round):
    value = {place: planted(place, round) for place in PLACES}
    conf = f"upstream db.shop:543{round};\ngreeting {value['line']};\n"
    settings = {"kind": "ConfigMap", "metadata": {"name": "conf"}, "data": {"app.conf": conf}}
    settings["metadata"]["annotations"] = {"shop.example/note": value["annotation"]}
    plane.apply(settings, namespace)
    secret = {"kind": "Secret", "metadata": {"name": "login"}, "stringData": {"a": value["secret"]}}
    plane.apply(secret, namespace)
    queue("orders", namespace, spec={"broker": value["custom"]})
    container = {
        "name": "cart",
        "image": f"cart:v{round}",
        "args": ["--greeting", value["argument"]],
        "env": [{"name": "GREETING", "value": value["variable"]}],
        "envFrom": [{"configMapRef": {"name": "conf"}}],
    }
    unmet = {"nodeSelector": {"pool": "none"}} if round > 1 else {}
    plane.apply(deployment("cart", "", containers=[container], **unmet), namespace)
    helm = [program("helm", "kubernetes-helm"), "upgrade", "--install", "mail", chart]
    helm += ["-n", namespace, "--kubeconfig", plane.kubeconfig, "--set", f"word={value['helm']}"]
    private = {"PATH": os.environ["PATH"], "HOME": str(chart.parent)}
    subprocess.run(helm, check=True, capture_output=True, env=private)


@pytest.fixture
def chart(tmp_path):
    (folder := tmp_path / "helm" / "chart" / "templates").mkdir(parents=True)
    (folder.parent / "Chart.yaml").write_text("{apiVersion: v2, name: mail, version: 1.0.0}")
    (folder / "settings.yaml").write_text(
        "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: mail}\ndata:\n  word: {{ .Values.word }}"
    )
    return folder.parent


def test_no_planted_secret_is_in_any_output_store_stream_or_history(
    plane, namespace, chart, tmp_path
):
    queue = custom.define(plane, "Queue")
    plant(plane, namespace, queue, chart, 1)
    plane.rolled_out("cart", namespace)
    (kept := tmp_path / "kept").mkdir()
    config = kept / "sentinel.yaml"
    environment = {"kubernetes": plane.config(namespace), "writes": ["*", "configmap/*"]}
    policy = {"default_commander": "zoe"}
    config.write_text(json.dumps({"environments": {"production": environment}, "policy": policy}))

    with Suite(Home(kept / "home"), config=config) as suite:
        client = suite.client("zoe")

        def history():
            return client.get(ChangeHistory, "changes")

        def sentinel(*arguments, status=0):
            done = incidents.sentinel(*arguments, client=client, cwd=kept)
            assert done.returncode == status, done.stderr
            (kept / f"{arguments[0]}.out").write_text(done.stdout + done.stderr)
            return done.stdout

        wait_until(lambda: history().history_since, "the watch")
        plant(plane, namespace, queue, chart, 2)
        edited = {"conf", "login", "orders", "cart", "mail"}
        wait_until(lambda: {c.name for c in history().changes} >= edited, "the Changes")
        labels = {"alertname": "Stuck", "deployment": "cart", "severity": "critical"}
        alert = {"labels": labels | {"namespace": namespace}, "startsAt": clock.now().isoformat()}
        found = client.wait(client.alert({"alerts": [alert]}, "production").investigations[0])
        read = {"tool": infra.GET_NAMESPACE_RESOURCES.name, "arguments": {"every_kind": True}}
        listing = client.send("POST", "reads", json=read).text
        (kept / "api.out").write_text(
            listing + found.model_dump_json() + history().model_dump_json()
        )
        printed = sentinel("changes", "--since", "10m")
        where = ("--kubeconfig", plane.kubeconfig, "-n", namespace, "deploy/cart")
        explained = sentinel("diagnose", *where, "--json", status=1)
        sentinel("record", "recording", "--investigation", found.id)

    assert f"configmap/{namespace}/conf edited by test  (" in printed
    assert "- upstream db.shop:5431;" in printed and "+ upstream db.shop:5432;" in printed
    assert "greeting [REDACTED];" in printed
    assert "spec.broker: a hidden value changed" in printed and "Earlier Changes may" in printed
    assert "cart:v2" in explained
    assert '"broker":"[REDACTED-' in listing
    replayed = World.load(kept / "recording").call(
        infra.GET_NAMESPACE_RESOURCES, infra.NamespaceQuery(every_kind=True)
    )
    assert "Queue" in replayed.listing.kinds
    assert {change.name for change in replayed.listing.changes} >= edited
    files = {path: path.read_bytes() for path in kept.rglob("*") if path.is_file()}
    assert any("nats" in path.parts and b"db.shop:5432" in data for path, data in files.items())
    for secret in (planted(place, round).encode() for place in PLACES for round in (1, 2)):
        forms = (secret, b64encode(secret))
        assert not [path for path, data in files.items() if any(form in data for form in forms)]
