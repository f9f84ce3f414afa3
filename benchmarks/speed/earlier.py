"""The same measures, taken by an earlier commit's own benchmark on its own source."""

import json
import os
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

from .bench import Figure

ROOT = Path(__file__).resolve().parents[2]


@contextmanager
def source_at(commit):
    """The options with which a subprocess runs on that commit's source."""
    with tempfile.TemporaryDirectory() as folder:
        tree = subprocess.run(["git", "archive", commit], cwd=ROOT, check=True, capture_output=True)
        subprocess.run(["tar", "-x", "-C", folder], input=tree.stdout, check=True)
        packages = {str(path.parents[1]) for path in Path(folder).glob("**/sentinel_*/__init__.py")}
        yield {"cwd": folder, "env": os.environ | {"PYTHONPATH": os.pathsep.join(sorted(packages))}}


def figures_at(commit, names):
    with source_at(commit) as there:
        command = [sys.executable, "-m", "benchmarks.speed", *names]
        done = subprocess.run(command, stdout=subprocess.PIPE, **there)
    return {figure["measure"]: figure["value"] for figure in json.loads(done.stdout)}


def compared(figures, commit, earlier):
    """No figure with a target may be worse than it was, and some must be better."""
    for figure in figures:
        if figure.met is not None and (before := earlier.get(figure.measure)):
            bound = {"at_least": figure.gain} if figure.at_least is not None else {"at_most": 1}
            yield Figure(f"{figure.measure}, at {commit}", before, figure.unit)
            yield Figure(
                f"{figure.measure}, now against then", figure.value / before, "times", **bound
            )
