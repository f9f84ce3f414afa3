"""A team's rules: what they match, what they give, and what a mistake in one is told."""

import re
from pathlib import Path

import pytest

from sentinel_contracts.policy import Policy
from sentinel_controller.core import moves
from sentinel_controller.core.state import Rules
from sentinel_controller.runbooks import load_with_rules
from sentinel_runtime.errors import UserError
from tests.support.worlds import diagnose

LEDGER = Path(__file__).parent / "locked-ledger"
MANUAL = (Path(__file__).parents[2] / "docs" / "teaching.md").read_text()
RULE, RUNBOOK = re.findall(r"(?s)```yaml\n(.*?)```", MANUAL)[:2]


@pytest.fixture
def load(tmp_path):
    def both(rule, runbook=RUNBOOK):
        (tmp_path / "rules.yaml").write_bytes(rule if isinstance(rule, bytes) else rule.encode())
        (tmp_path / "runbook.yaml").write_text(runbook)
        return load_with_rules([tmp_path / "runbook.yaml"], [tmp_path / "rules.yaml"])

    return both


def labelling(match):
    return f"rules:\n  - name: ours\n    match: {match}\n    label: ledger_locked\n"


async def test_the_manuals_rule_gives_its_label_advice_and_runbook_and_no_confidence(load):
    runbooks, rules = load(RULE)
    before, after = (await diagnose(LEDGER)).diagnosis, (await diagnose(LEDGER, rules)).diagnosis

    assert (before.cause, after.cause) == ("reported_failure", "ledger_locked")
    assert (after.component, after.confidence) == (before.component, before.confidence)
    assert after.advice == rules[0].advice
    known = Rules(Policy(), runbooks)
    assert moves.advice(known, "production", before) == []
    assert moves.advice(known, "production", after) == [
        "Stop the batch that holds the ledger of inventory-service."
    ]
    assert next(moves.options(known, "production", after)).step.tool == "infra.restart_workload"


@pytest.mark.parametrize(
    ("match", "holds"),
    [
        ("{alert: higherror*}", True),
        ("{alert: HighError}", False),
        ("{labels: {team: SH*}}", True),
        ("{labels: {team: shop, tier: '*'}}", False),
        ("{kind: deployment}", True),
        ("{kind: Certificate}", False),
        ("{name: inventory-*, complaint: [LOCKED, 'batch \\d+']}", True),
        ("{complaint: [locked, unlocked]}", False),
        ("{name: checkout-service}", False),
    ],
)
async def test_all_that_a_rule_asks_must_hold_of_the_origin(load, match, holds):
    found = (await diagnose(LEDGER, load(labelling(match))[1])).diagnosis
    assert (found.cause == "ledger_locked") is holds


@pytest.mark.parametrize(
    ("written", "line", "cause"),
    [
        (labelling("{complaint: '(a'}"), 3, "not an RE2 pattern: missing )"),
        (labelling(r"{complaint: '(a)\1'}"), 3, "not an RE2 pattern"),
        (labelling("{complaint: '((a{1000}){1000}){1000}'}"), 3, "not an RE2 pattern"),
        (labelling("{complant: a}"), 3, "Did you mean complaint?"),
        (labelling("{kind: Deployment.}"), 3, "only ASCII letters, digits"),
        (labelling("{alert: A, kind: }"), 3, "give it a value"),
        (labelling("{}"), 3, "give at least one of alert"),
        (labelling("{causes: [reported_falure]}"), 3, "Did you mean reported_failure?"),
        (labelling("{labels: {tier: 1}}"), 3, "put it in quotes"),
        (labelling("{alert: A}").replace("ledger_locked", "Ledger Locked"), 4, "label"),
        (labelling("{alert: A}") + "    runbook: unlock-leger\n", 5, "mean unlock-ledger?"),
        (labelling("{alert: A}") + "  - {name: ours, match: {alert: B}}\n", 5, "already named"),
        (labelling("{alert: A}") + "  - {name: b, match: {alert: B}}\n", 5, "one of label"),
        (labelling("{alert: A}").replace("    label", "\tlabel"), 4, "no tab"),
    ],
)
def test_a_bad_rule_gets_its_file_line_and_cause(load, tmp_path, written, line, cause):
    with pytest.raises(UserError) as refused:
        load(written)
    assert str(refused.value).startswith(f"{tmp_path / 'rules.yaml'}:{line}: ")
    assert cause in str(refused.value)


def test_a_runbook_may_name_only_a_label_that_something_gives(load):
    runbook = RUNBOOK + "applies_to: {causes: [ledger_locked]}\n"
    assert load(RULE, runbook)[0][0].applies_to.causes == ["ledger_locked"]
    with pytest.raises(UserError, match="no cause ledger_locked"):
        load(RULE.replace("ledger_locked", "ledger_held"), runbook)


@pytest.mark.parametrize(
    "saved",
    [
        RULE.encode("utf-8-sig"),
        RULE.encode("utf-16"),
        RULE.replace("\n", "\r\n").encode(),
        RULE.replace("\n", "  \n").rstrip().encode(),
    ],
    ids=["BOM", "UTF-16", "CRLF", "trailing spaces"],
)
def test_a_rule_file_reads_the_same_however_it_was_saved(load, saved):
    assert load(saved) == load(RULE)


async def test_no_pattern_hangs_on_a_line_made_to_hang_it(load, tmp_path):
    """A matcher that backtracks would need some 2**200 steps for each of the first three."""
    line = f"ERROR cannot reserve {'a' * 200}!"
    text = re.sub(r'message: ".*"', f'message: "{line}"', (LEDGER / "scenario.yaml").read_text())
    (tmp_path / "scenario.yaml").write_text(text.replace("HighErrorRatio", "a" * 200))
    matches = ["{complaint: '(a+)+b'}", "{complaint: '(a|aa)*b'}", f"{{alert: '{'*a' * 100}*b'}}"]
    rules = [f"  - {{name: r{n}, match: {m}, label: hung}}\n" for n, m in enumerate(matches)]
    written = "".join(["rules:\n", *rules, labelling("{complaint: '(a+)+!'}").partition("\n")[2]])

    assert (await diagnose(tmp_path, load(written)[1])).diagnosis.cause == "ledger_locked"
