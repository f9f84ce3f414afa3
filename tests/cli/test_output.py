"""What the commands print, for a person and for a pipe."""

import json
from pathlib import Path

from sentinel_cli.terminal import out
from sentinel_cli.views.investigation import particulars
from sentinel_contracts.changes import differences
from sentinel_contracts.evidence import Diagnosis

from .test_diagnose import diagnose  # noqa: F401

SAVED = Path(__file__).parents[2] / "examples" / "bad-rollout.yaml"


def test_no_line_for_a_pipe_ends_in_a_space(diagnose):  # noqa: F811
    printed = diagnose(f"--from {SAVED}").stdout

    assert "Cause" in printed and " \n" not in printed


def test_json_defines_each_read_that_it_cites(diagnose):  # noqa: F811
    found = json.loads(diagnose(f"--from {SAVED} --json").stdout)["diagnosis"]

    cited = {citation for item in found["evidence"] for citation in item["citations"]}
    assert cited and cited == found["reads"].keys()
    assert all(read["tool"].startswith("infra.") for read in found["reads"].values())


def test_a_change_of_several_lines_keeps_them_and_their_indentation(capsys):
    before, after = "a:\n  b: 1\n", "a:\n  b:\n    c: 2\n"
    (edit,) = differences({"conf": before}, {"conf": after})

    for _, cell in particulars(Diagnosis.model_construct(diff=[edit], correction=None)):
        out.print(cell)

    assert capsys.readouterr().out.splitlines() == ["conf:2:", "- b: 1", "+ b:", "+   c: 2"]
    assert str(edit) == "conf:2: b: 1 → b: c: 2"
