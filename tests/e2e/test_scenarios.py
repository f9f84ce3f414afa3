"""Every Incident Scenario through the real services."""

import json

import pytest

from sentinel_cli.evaluation.cases import subjects
from sentinel_cli.evaluation.drill import Drill
from sentinel_replay.catalog import scenario_names
from tests.support.incidents import sentinel

ON_BOTH_STORES = [
    "golden-path",
    "tool-degraded",
    "watch",
    "drill-handoff",
    "one-service-two-investigations",
]


@pytest.mark.parametrize("name", ON_BOTH_STORES)
def test_a_scenario_meets_its_oracle(suite, name):
    (subject,) = subjects([name])
    assert not any((problems := Drill(suite, subject.folder, subject.oracle()).play()).values()), (
        problems
    )


def test_eval_passes_every_scenario_and_stores_the_results(tmp_path):
    done = sentinel("eval", "--json", cwd=tmp_path)
    results = [json.loads(line) for line in done.stdout.splitlines()]
    assert {r["scenario"]: r["dimensions"] for r in results if not r["passed"]} == {}
    assert (done.returncode, sorted(r["scenario"] for r in results)) == (0, scenario_names())
    assert all(all(result["versions"].values()) for result in results)
    assert sentinel("eval", "--history", "--json", cwd=tmp_path).stdout.count("\n") == len(results)
