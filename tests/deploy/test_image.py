"""The Dockerfile's installation, run without an engine."""

import json
import os
import re
import shutil
import sys
from pathlib import Path

import yaml

from tests.deploy.native import CHART, ROOT, run

STEPS = re.findall(r"^([A-Z]+) (.*)", (ROOT / "Dockerfile").read_text().replace("\\\n", ""), re.M)


def test_what_the_image_copies_installs_every_service_at_its_locked_versions(tmp_path):
    source, target = tmp_path / "src", tmp_path / "sentinel"
    source.mkdir()
    context = (ROOT / ".dockerignore").read_text().split()
    for *names, place in (s.split() for verb, s in STEPS if verb == "COPY" and "--from" not in s):
        for name in names:
            assert f"!{name}" in context
            (shutil.copytree if (ROOT / name).is_dir() else shutil.copy)(
                ROOT / name, source / place
            )
    (install,) = (step for verb, step in STEPS if verb == "RUN" and "uv venv" in step)
    variables = dict(step.split("=") for verb, step in STEPS if verb == "ARG")
    variables |= {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    # Compiling would take most of the time.
    project = source / "pyproject.toml"
    project.write_text(project.read_text().replace("compile-bytecode = true", ""))

    here = install.replace("/opt/sentinel", str(target))
    run("sh", "-c", here, cwd=source, env=os.environ | variables)

    lock = (ROOT / "requirements.lock").read_text()
    listed = json.loads(run("uv", "pip", "list", "-p", target, "--format=json", env=variables))
    installed = {package["name"]: package["version"] for package in listed}
    chart = yaml.safe_load((CHART / "Chart.yaml").read_text())
    assert installed.pop("sentinel-ir") == chart["appVersion"]
    assert not [name for name, version in installed.items() if f"{name}=={version} " not in lock]
    assert "opentelemetry-sdk" in installed and "pytest" not in installed
    (packages,) = target.glob("lib/*/site-packages")
    for package in (*source.glob("*/sentinel_*"), *source.glob("services/*/sentinel_*")):
        for file in package.rglob("*.*"):
            shipped = packages / file.relative_to(package.parent)
            assert shipped.exists() or "__pycache__" in file.parts, file


def test_it_runs_as_the_user_that_the_chart_names():
    (user,) = (step for verb, step in STEPS if verb == "USER")
    uid = int(user.partition(":")[0])
    assert uid and f"runAsUser: {uid}" in (CHART / "templates/_helpers.tpl").read_text()
