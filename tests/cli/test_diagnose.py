"""`sentinel diagnose --from`, and its exit statuses. `tests/kubernetes` runs it on a cluster."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
import yaml
from typer.testing import CliRunner

from sentinel_cli.main import build
from sentinel_contracts.base import component_of
from sentinel_runtime.targets import Targets
from tests.support.servers import free_port, program

SECRET = "Zq7wXk29fLm4Rt81"


def queue(ready):
    said = {"reason": "Refused", "message": "the broker has no room for another queue"}
    condition = {"type": "Ready", "status": ready, "lastTransitionTime": "2021-03-01T10:00:00Z"}
    return {
        "apiVersion": "mail.example/v1",
        "kind": "Queue",
        "metadata": {"name": "orders", "namespace": "shop"},
        "spec": {"greeting": SECRET},
        "status": {"conditions": [condition | (said if ready == "False" else {})]},
    }


@pytest.fixture
def diagnose(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("KUBECONFIG", str(tmp_path / "kubeconfig"))
    monkeypatch.delenv("KUBERNETES_SERVICE_HOST", raising=False)
    monkeypatch.setattr("gc.disable", lambda: None)
    monkeypatch.setattr("structlog.configure", lambda **_: None)
    (tmp_path / "well.json").write_text(json.dumps(queue("True")))
    (tmp_path / "ill.yaml").write_text(yaml.safe_dump(queue("False")))
    (tmp_path / "cut.json").write_text(json.dumps(queue("False"), indent=1)[:-40])

    def run(arguments, **options):
        return CliRunner().invoke(build("diagnose"), ["diagnose", *arguments.split()], **options)

    return run


def test_saved_objects_are_explained_as_of_their_own_time(diagnose):
    done = diagnose("--from - --json", input=Path("ill.yaml").read_text())

    [line] = map(json.loads, done.stdout.splitlines())
    assert (done.exit_code, line["diagnosis"]["component"]) == (1, "queue/orders")
    assert "no room for another queue" in line["diagnosis"]["summary"]
    assert line["proposal"] is None and SECRET not in done.output


@pytest.mark.parametrize(
    ("arguments", "status", "words"),
    [
        ("--from well.json", 0, "Nothing is wrong with the namespace shop"),
        ("--from ill.yaml queues/orders", 1, "queue/orders: reported failure"),
        ("--from ill.yaml queue/other", 2, "There is no queue/other"),
        ("--from ill.yaml -n bank", 2, "nothing in the namespace bank"),
        ("--from ill.yaml --from cut.json", 2, "the file is cut short"),
        ("--from absent", 2, "absent: No such file"),
        ("-A -n shop", 2, "Give it neither"),
        ("", 2, "There is no kubeconfig"),
    ],
)
def test_the_exit_status_tells_well_from_ill_from_unseen(diagnose, arguments, status, words):
    done = diagnose(arguments)

    assert (done.exit_code, words in done.output) == (status, True), done.output


def test_a_cluster_that_does_not_answer_is_no_finding(diagnose):
    cluster = {"server": f"https://127.0.0.1:{free_port()}"}
    contexts = [{"name": "a", "context": {"cluster": "a"}}]
    config = {"clusters": [{"name": "a", "cluster": cluster}], "contexts": contexts}
    Path("kubeconfig").write_text(json.dumps(config))

    done = diagnose("--context a")

    assert done.exit_code == 2 and "cannot connect to Kubernetes" in done.output


def test_kubectl_runs_it_as_a_plugin(diagnose):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    command = [program("kubectl", "kubernetes-client"), "sentinel", "--from", "ill.yaml"]

    done = subprocess.run(command, env=os.environ | {"PATH": path}, capture_output=True, text=True)

    assert (done.returncode, done.stdout.split(":")[0]) == (1, "queue/orders"), done.stderr


def written(name, *objects):
    Path(name).write_text(json.dumps({"apiVersion": "v1", "kind": "List", "items": objects}))
    return f"--from {name}"


def test_a_deployment_whose_pods_were_not_saved_is_judged_by_its_status(diagnose):
    stuck = {"type": "Progressing", "status": "False", "reason": "ProgressDeadlineExceeded"}
    stuck |= {"lastTransitionTime": "2021-03-01T10:00:00Z"}
    deployment = queue("False") | {"apiVersion": "apps/v1", "kind": "Deployment"}
    deployment |= {"spec": {"replicas": 1}, "status": {"conditions": [stuck]}}

    done = diagnose(written("alone.json", deployment))

    assert (done.exit_code, "ProgressDeadlineExceeded" in done.stdout) == (1, True)


def test_a_target_that_is_well_is_not_laid_to_an_unrelated_object(diagnose):
    other = queue("True") | {"kind": "Topic"}

    done = diagnose(f"{written('both.json', queue('False'), other)} topic/orders")

    assert (done.exit_code, done.stdout[:16]) == (0, "Nothing is wrong")


@pytest.mark.parametrize(("kind", "status"), [("Mail-Queue", 1), ("Queue.", 2)])
def test_a_kind_may_hold_a_hyphen_and_a_bad_one_is_named(diagnose, kind, status):
    done = diagnose(written("odd.json", queue("False") | {"kind": kind}))

    assert done.exit_code == status
    assert ("mail-queue/orders" if status == 1 else "letters, digits") in done.output


def test_a_kind_with_a_hyphen_can_be_the_target_and_be_written_to_in_a_namespace(diagnose):
    saved = written("odd.json", queue("False") | {"kind": "Mail-Queue"})
    assert diagnose(f"{saved} mail-queues.mail.example/orders").exit_code == 1

    targets = Targets(writes=["mail-queue/shop/*"])
    assert targets.write_denial(component_of("Mail-Queue", "shop", "orders")) is None
    assert targets.write_denial(component_of("Mail-Queue", "bank", "orders"))
