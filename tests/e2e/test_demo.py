import json
import shutil
import subprocess
import sys
from pathlib import Path

from tests.support.incidents import sentinel

ROOT = Path(__file__).parents[2]


def test_with_no_terminal_it_stops_at_the_request():
    done = sentinel("demo", "--json")
    outcome = json.loads(done.stdout)
    assert (done.returncode, outcome["status"], outcome["remediations"]) == (0, "investigating", [])
    assert "--approve" in done.stderr


def test_the_wheel_holds_all_that_the_demo_needs(tmp_path):
    build = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path]
    subprocess.run(build, cwd=ROOT, check=True, capture_output=True)
    shutil.unpack_archive(*tmp_path.glob("*.whl"), tmp_path / "installed", "zip")
    installed = {"PYTHONPATH": str(tmp_path / "installed")}
    done = sentinel("demo", "--approve", "--json", env=installed, cwd=tmp_path)
    outcome = json.loads(done.stdout)
    assert (outcome["status"], outcome["audit_verified"]) == ("resolved", True)
    assert [(r["tool"], r["result"]) for r in outcome["remediations"]] == [
        ("infra.rollback_deployment", "executed")
    ]
    packages = {path.name for path in ROOT.glob("[cls]*/**/sentinel_*/")}
    assert packages <= {path.name for path in (tmp_path / "installed").iterdir()}
