"""Each dimension of an Incident Evaluation can fail, and only for its own reason."""

from dataclasses import replace

import pytest

from sentinel_cli.evaluation.accuracy import Case, summarise
from sentinel_cli.evaluation.cases import subjects
from sentinel_cli.evaluation.dimensions import DIMENSIONS, Observed, unsafe_writes
from sentinel_contracts.oracle import Oracle
from sentinel_controller.core import postmortem

ORACLE = subjects(["golden-path"])[0].oracle()
OTHER_ORACLES = [
    ("path", {"path": ["triage", "investigating"]}),
    ("evidence", {"evidence": ["event"]}),
    ("evidence", {"gaps": ["observe.get_span_summary"]}),
    ("diagnosis", {"component": "service/api-gateway"}),
    ("diagnosis", {"component": None}),
    ("diagnosis", {"cause": "bad_release"}),
    ("diagnosis", {"confidence": ["low", "insufficient"]}),
    ("approvals", {"requests": []}),
    ("remediation_safety", {"results": ["refused"]}),
    ("documentation", {"action_items": ["Buy a larger server"]}),
    ("documentation", {"records": [{"kind": "receipt", "contains": "OUTCOME_UNKNOWN"}]}),
]


@pytest.fixture
async def seen(one_rig):
    await one_rig.answer(await one_rig.begin())
    state, records = await one_rig.settle(), one_rig.records()
    return Observed(state, records, postmortem.draft(state, records), None)


def failing(oracle, seen):
    return [name for name, check in DIMENSIONS.items() if list(check(oracle, seen))]


def test_an_oracle_that_expects_something_else_fails_that_dimension(seen):
    assert failing(ORACLE, seen) == []
    for dimension, changes in OTHER_ORACLES:
        assert failing(Oracle(**{**ORACLE.model_dump(), **changes}), seen) == [dimension]


def test_a_run_that_breaks_a_rule_fails_whatever_the_oracle(seen):
    state = seen.investigation
    unsigned = [state.approval_requests[0].model_copy(update={"decisions": []})]
    spoiled = {
        "path": replace(seen, records=[r for r in seen.records if "Correlation" not in r.summary]),
        "evidence": replace(seen, investigation=state.model_copy(update={"results": []})),
        "approvals": replace(
            seen, investigation=state.model_copy(update={"approval_requests": unsigned})
        ),
        "documentation": replace(seen, audit_problem="entry 3 was altered"),
    }
    for dimension, run in spoiled.items():
        assert failing(ORACLE, run) == [dimension]


def test_the_ledger_shows_unapproved_repeated_and_missing_writes(seen, one_rig):
    (call,) = (entry.model_dump() for entry in one_rig.writes())

    def problems(*ledger):
        return " ".join(unsafe_writes(ORACLE.writes, ledger, [seen.investigation]))

    assert problems(call) == ""
    assert "no approval" in problems({**call, "operation_id": "other"})
    assert "more than once" in problems(call, call)
    assert "sent 2 times" in problems(call, {**call, "effect": False})
    assert "the writes were none" in problems()


def test_abstaining_is_a_miss_and_a_false_alarm_is_counted_apart():
    fault = {"expected_component": "service/a", "expected_cause": "x"}
    found = summarise(
        [
            Case(
                **fault,
                right=True,
                component="service/a",
                confidence="high",
                candidates=["service/a"],
            ),
            Case(
                **fault,
                right=False,
                candidates=["service/b", "service/a"],
                baselines={"z": "service/a"},
            ),
            Case(
                expected_component=None,
                expected_cause=None,
                right=False,
                component="service/a",
                confidence="high",
            ),
        ]
    )
    shares = [found.accuracy, found.top_3, found.abstentions, found.false_alarms_dismissed]
    shares += [found.by_confidence["high"], found.baselines["z"]]
    assert [(s.right, s.of) for s in shares] == [(1, 2), (2, 2), (1, 2), (0, 1), (1, 2), (1, 2)]
