"""What a newcomer sees first, and what a shell is offered."""

import os
import re
import subprocess
import sys
from importlib.metadata import version

import pytest
from typer.testing import CliRunner

from sentinel_cli.main import build, kubectl_plugin


def test_the_help_begins_with_what_a_new_user_needs():
    shown = CliRunner().invoke(build(), ["--help"], terminal_width=200).output
    first = next(panel for panel in shown.split("╭─ ")[1:] if not panel.startswith("Options"))
    assert first.startswith("Start here")
    assert re.findall(r"(?m)^│ (\w+)", first) == ["diagnose", "demo", "init", "up", "approve"]


@pytest.mark.parametrize("command", ["", "diagnose", "eval", "token create", "alerts check"])
def test_help_names_no_python_type_and_pads_no_line(command):
    shown = CliRunner().invoke(build(), [*command.split(), "--help"]).output

    assert "Usage" in shown and not re.search(r"<[a-zA-Z]| \n", shown)


def test_the_kubectl_plugin_gives_its_version(monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", ["kubectl-sentinel", "--version"])
    monkeypatch.setattr("signal.signal", lambda *_: None)

    with pytest.raises(SystemExit, match="0"):
        kubectl_plugin()

    assert capsys.readouterr().out.strip() == version("sentinel-ir")


@pytest.mark.parametrize(
    ("typed", "offered"), [("sentinel app", ["approve"]), ("sentinel token cr", ["create"])]
)
def test_a_shell_is_offered_commands(typed, offered):
    asking = {"_SENTINEL_COMPLETE": "complete_bash", "COMP_WORDS": typed}
    asking["COMP_CWORD"] = str(typed.count(" "))
    command = [sys.executable, "-m", "sentinel_cli"]
    answer = subprocess.run(command, env=os.environ | asking, capture_output=True, text=True)
    assert answer.stdout.split() == offered
