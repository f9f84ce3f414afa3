"""From a corrected review to an evaluation that holds SENTINEL to it, through the real services."""

import json
import re
import shutil
from contextlib import asynccontextmanager
from pathlib import Path

from typer.testing import CliRunner

from sentinel_cli.live import recorder
from sentinel_cli.local.suite import scratch_suite
from sentinel_cli.main import build
from sentinel_replay.world import World
from tests.support.incidents import begin, signed_in
from tests.support.worlds import WorldBackend

LEDGER = Path(__file__).parent / "locked-ledger"
MANUAL = (Path(__file__).parents[2] / "docs" / "teaching.md").read_text()
RULE, RUNBOOK = re.findall(r"(?s)```yaml\n(.*?)```", MANUAL)[:2]
ADVICE_ONLY = RUNBOOK.partition("  - name: restart")[0]
STEP = "Stop the batch that holds the ledger of inventory-service."
LIVE = "environments: {production: {prometheus: {url: 'http://127.0.0.1:1'}}}\n"


def run(*arguments, client=None):
    arguments = list(map(str, arguments))
    return CliRunner().invoke(build(arguments[0]), arguments, env=signed_in(client))


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_a_corrected_review_becomes_a_rule_that_eval_holds_sentinel_to(tmp_path, monkeypatch):
    @asynccontextmanager
    async def the_same_world(*_, **__):
        yield WorldBackend(World.load(LEDGER))

    monkeypatch.setattr(recorder, "connected", the_same_world)
    monkeypatch.chdir(tmp_path)
    Path("runbook.yaml").write_text(ADVICE_ONLY)
    Path("live.yaml").write_text(LIVE + "runbooks: [runbook.yaml]")
    with scratch_suite() as suite:
        incident = begin(suite, LEDGER, environment="production")
        client, name = incident.client, incident.rest().id

        def teach(*more):
            given = ("--label", "ledger_locked", "--runbook", "unlock-ledger", *more)
            return run("teach", name, "--config", "live.yaml", *given, client=client)

        assert "has not ended" in str(teach().exception)
        client.command(name, "cancel", {"reason": "The batch was stopped by hand."})
        correction = {"cause": "A batch held the ledger.", "corrects_diagnosis": True}
        client.command(name, "postmortem/revisions", correction)
        client.command(name, "review", {})
        assert "no runbook unlock" in str(teach("--runbook", "unlock").exception)
        assert "pattern" in str(teach("--name", "../outside").exception)
        assert not Path("taught").exists()

        assert (done := teach()).exit_code == 0, done.exception
        written = contents(Path("taught"))
        assert "already exists" in str(teach("--advice", "Other.").exception)
        assert contents(Path("taught")) == written
        [recording] = Path("taught/recordings").iterdir()
        assert teach("--into", "copied", "--recording", recording).exit_code == 0
        assert sorted(contents(Path("copied")).values()) == sorted(written.values())

    everything = b"".join(written.values())
    assert b"token=" in everything and b"password=" in everything
    assert b"s3cr3t" not in everything and b"hunter2" not in everything

    untaught = run("eval", "taught/recordings")
    assert untaught.exit_code == 1
    assert "ledger_locked, and got service/inventory-service reported_failure" in untaught.output

    Path("runbook.yaml").write_text(ADVICE_ONLY + "applies_to: {causes: [ledger_locked]}\n")
    Path("team.yaml").write_text("runbooks: [runbook.yaml]\nrules: [taught/rules]")
    assert run("eval", "taught/recordings", "--config", "team.yaml").exit_code == 0
    assert "the rule ledger-locked" in run("runbook", "check", "--config", "team.yaml").output
    listed = run("runbook", "list", "--json", "--config", "team.yaml").stdout
    assert json.loads(listed)[0]["name"] == "unlock-ledger"

    found = json.loads(run("investigate", recording, "--json", "--config", "team.yaml").stdout)
    assert "A batch held the ledger." in found["diagnosis"]["advice"]
    assert (found["steps_for_a_person"], found["proposal"]) == ([STEP], None)


def test_the_demo_plays_ones_own_scenario_with_its_rules_and_runbooks(tmp_path):
    folder = shutil.copytree(LEDGER, tmp_path / "our scenario")
    for name, text in {"rules": RULE, "runbooks": RUNBOOK}.items():
        (folder / name).mkdir()
        (folder / name / "ours.yaml").write_text(text)
    (tmp_path / "sentinel.yaml").write_text("policy: {minimum_confidence: low}")

    done = run("demo", folder / "scenario.yaml", "--json", "--config", tmp_path / "sentinel.yaml")

    outcome = json.loads(done.stdout)
    assert (outcome["diagnosis"]["cause"], outcome["audit_verified"]) == ("ledger_locked", True)
    assert outcome["proposal"]["tool"] == "infra.restart_workload"
    assert outcome["steps_for_a_person"] == [STEP]
    assert "holds scenario.yaml" in str(run("demo", tmp_path).exception)


def test_diagnose_takes_a_teams_rules_and_runbooks(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("gc.disable", lambda: None)
    monkeypatch.setattr("structlog.configure", lambda **_: None)
    said = {"type": "Ready", "status": "False", "message": "the ledger is locked by batch 7"}
    ledger = {"apiVersion": "books.example/v1", "kind": "Ledger", "status": {"conditions": [said]}}
    ledger["metadata"] = {"name": "stock", "namespace": "shop"}
    Path("saved.json").write_text(json.dumps(ledger))
    Path("rule.yaml").write_text(RULE.replace("Deployment", "Ledger"))
    Path("runbook.yaml").write_text(ADVICE_ONLY + "applies_to: {causes: [ledger_locked]}\n")

    def diagnosis(*more):
        done = run("diagnose", "--from", "saved.json", "--json", "--rules", "rule.yaml", *more)
        return json.loads(done.stdout)["diagnosis"]

    assert diagnosis()["cause"] == "ledger_locked"
    advice = diagnosis("--runbooks", "runbook.yaml")["advice"]
    assert advice.endswith("can be stopped. Stop the batch that holds the ledger of stock.")

    alone = run("diagnose", "--from", "saved.json", "--rules", "rule.yaml")
    assert re.search(r"rule.yaml:8.*there is no runbook unlock-ledger", alone.stderr)
    both = run("diagnose", "--from=saved.json", "--rules=rule.yaml", "--runbooks=runbook.yaml")
    assert both.stdout.count("A batch has overrun") == both.stdout.count("Stop the batch") == 1
    assert "no runbook" not in both.stderr


def test_runbook_check_takes_rules_and_runbooks_alike(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("rule.yaml").write_text(RULE)
    Path("runbook.yaml").write_text(ADVICE_ONLY + "applies_to: {causes: [ledger_locked]}\n")

    together, alone = run("runbook", "check", "."), run("runbook", "check", "rule.yaml")
    Path("team.yaml").write_text("runbooks: [runbook.yaml]")
    configured = run("runbook", "check", "rule.yaml", "--config", "team.yaml")

    assert together.exit_code == 0 and "ok  unlock-ledger" in together.stdout
    assert (configured.exit_code, configured.stdout) == (0, "ok  the rule ledger-locked\n")
    assert alone.exit_code == 1 and "there is no runbook unlock-ledger" in alone.stderr
