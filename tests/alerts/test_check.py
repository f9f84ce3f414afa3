"""`sentinel alerts check`."""

import json

import pytest
from typer.testing import CliRunner

from sentinel_cli.main import build
from tests.support.incidents import sentinel

from .senders import PAYLOADS, alert, alertmanager, cloudevent, encoded

EXPECTED = json.loads((PAYLOADS / "expected.json").read_bytes())


def check(*arguments, payload=None):
    command = ["alerts", "check", *map(str, arguments)]
    return CliRunner().invoke(build("alerts"), command, input=payload and encoded(payload))


@pytest.mark.parametrize("name", EXPECTED)
def test_each_sample_is_understood_as_expected(name):
    result = check(PAYLOADS / name, "--json")

    assert result.exit_code == 0
    assert json.loads(result.stdout) == {k: v for k, v in EXPECTED[name].items() if k != "why"}


def test_people_get_a_table_and_hear_of_what_the_sender_cut():
    shown = check("-", payload=alertmanager(alert("Down\x1b[2J"), truncatedAlerts=37)).stdout

    assert "alertmanager: 1 firing, 0 resolved, 0 ignored" in shown
    assert "cart" in shown and "37 more" in shown and "\x1b[2J" not in shown


def test_configured_severities_apply_and_a_missing_start_is_null(tmp_path):
    (tmp_path / "own.yaml").write_text("policy: {severities: {critical: info}}")

    result = check("-", "--json", "--config", tmp_path / "own.yaml", payload=cloudevent(time=None))

    (firing,) = json.loads(result.stdout)["firing"]
    assert (firing["severity"], firing["started_at"]) == ("info", None)


def test_a_bad_alert_is_named_and_its_neighbour_is_shown():
    result = check("-", "--json", payload=alertmanager(alert(status="pending"), alert("Good")))

    assert result.exit_code == 1 and "alerts[0].status must be" in result.stderr
    assert [firing["name"] for firing in json.loads(result.stdout)["firing"]] == ["Good"]


def test_a_file_that_is_no_payload_gets_one_line(tmp_path):
    (tmp_path / "rules.yaml").write_text("groups: []")

    done = sentinel("alerts", "check", "rules.yaml", "--json", cwd=tmp_path)

    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (1, "", 1)
    assert "body is not JSON" in done.stderr
