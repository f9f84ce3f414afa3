"""How far back a rollback goes, which moves count as made, and what follows trouble elsewhere."""

from datetime import UTC, datetime

import pytest

from sentinel_contracts.evidence import Diagnosis, Phase
from sentinel_contracts.policy import Policy
from sentinel_contracts.remediation import Target, Verification
from sentinel_contracts.tools.contract import Actor
from sentinel_controller.core import moves
from sentinel_controller.core.state import Rules
from sentinel_executor.recovery import Health, judged
from sentinel_replay.world import World
from sentinel_tools.access import Caller
from sentinel_tools.gateway import Gateway
from sentinel_tools.rate_limit import RateLimiter
from sentinel_tools.target import read_target
from tests.support.rig import ENVIRONMENT, shipped_runbooks
from tests.support.worlds import WorldBackend, scenario_variant

PAYMENT, NOW = "service/payment-service", datetime(2026, 3, 10, 8, tzinfo=UTC)


def diagnosis(component=PAYMENT, **facts):
    about = {"hypothesis_id": "h", "cause": "bad_change", "summary": "It broke."}
    about |= {"confidence": "high", "confidence_reasons": [], "supporting": ["e"]}
    return Diagnosis(**about, component=component, facts=facts)


def first_move(found, target):
    rules = Rules(Policy(), shipped_runbooks())
    option = next(moves.options(rules, ENVIRONMENT, found))
    facts = moves.facts_for(found, found.component, target, released_since=False)
    return option, moves.action_for(
        option, ENVIRONMENT, found.component, target, facts, rules.policy
    )


async def payment(folder, **releases):
    """It runs r42, after r41 and r40."""
    changes = {"faults": None, "services": {"payment-service": {"releases": releases}}}
    world = World.load(scenario_variant(folder, "golden-path", changes))
    caller = Caller(
        "investigation", ENVIRONMENT, Actor.PARENT, Phase.RESPONSE_PROPOSAL, "job", None
    )
    gateway = Gateway(WorldBackend(world), RateLimiter(), caller, world.now())
    return await read_target(gateway, PAYMENT)


@pytest.mark.parametrize(
    ("facts", "revision", "version"),
    [
        ({}, "r41", "v2.3.1"),
        ({"return_to": "r41"}, "r41", "v2.3.1"),
        ({"return_to": "r40"}, "r40", "v2.3.0"),
    ],
)
async def test_a_rollback_goes_to_before_the_release_that_is_blamed(
    facts, revision, version, tmp_path
):
    found = diagnosis(changed_by_release="true", **facts)
    asked = first_move(found, await payment(tmp_path))[1].parameters
    assert (asked["to_revision"], asked["to_version"]) == (revision, version)


@pytest.mark.parametrize(
    ("return_to", "releases"),
    [("r39", {}), ("r40", {"v2.3.0": {"healthy": False}})],
    ids=["gone", "known to be bad"],
)
async def test_no_other_revision_stands_in_for_the_one_to_return_to(return_to, releases, tmp_path):
    found = diagnosis(changed_by_release="true", return_to=return_to)
    with pytest.raises(moves.InapplicableError, match="previous_revision is unknown"):
        first_move(found, await payment(tmp_path, **releases))


async def test_a_target_tells_of_five_earlier_revisions(tmp_path):
    older = {
        f"v1.{n}": {"revision": f"r{n}@x", "deployed_at": f"-{60 - n}d"} for n in range(35, 40)
    }
    facts = (await payment(tmp_path, **older)).facts
    assert facts["previous_revision"] == "r41"
    assert {name: value for name, value in facts.items() if name.startswith("earlier.")} == {
        "earlier.r40": "r40",
        "earlier.r39": "r39@x",
        "earlier.r38": "r38@x",
        "earlier.r37": "r37@x",
    }


def test_to_undo_another_change_of_the_same_object_is_another_move():
    target = Target(component="configmap/conf", as_of=NOW, facts={"revision": "r"})
    (first, made), (second, _) = (
        first_move(diagnosis("configmap/conf", change=change), target) for change in ("c1", "c2")
    )
    assert moves.key_of(made) == first.key != second.key


async def test_a_move_that_names_no_change_is_known_again_whatever_is_blamed(tmp_path):
    found = diagnosis(changed_by_release="true", change="c1")
    option, made = first_move(found, await payment(tmp_path))
    assert (option.runbook.name, option.key) == ("roll-back-release", moves.key_of(made))


@pytest.mark.parametrize(
    ("health", "elsewhere", "mended"),
    [
        (Health(trouble="errors", about="service/web", cured=True), True, True),
        (Health(trouble="errors", about="service/web"), True, False),
        (Health(trouble="errors", about=PAYMENT, cured=True), False, False),
        (Health(trouble="errors"), False, False),
        (Health(NOW, NOW, cured=True), False, False),
    ],
)
def test_only_what_is_seen_to_be_well_again_is_mended(health, elsewhere, mended):
    wanted = moves.recovery(PAYMENT, [], Policy()).model_copy(update={"was_unready": True})
    check = judged(
        Verification(id="v", investigation_id="i", environment=ENVIRONMENT, recovery=wanted),
        health,
        NOW,
    )
    assert (check.elsewhere, check.mended) == (elsewhere, mended)


@pytest.mark.parametrize(
    ("troubled", "elsewhere", "mended", "rounds"),
    [
        (["api-gateway"], True, True, 2),
        (["api-gateway", "payment-service"], False, False, 1),
    ],
)
async def test_only_trouble_that_remains_elsewhere_gets_a_fresh_look(
    one_rig, troubled, elsewhere, mended, rounds
):
    rig = one_rig
    await rig.begin("one-service-two-investigations")
    (whole,) = rig.open()
    rig.id = whole.id
    for name in troubled:
        stays = {"metric": "error_ratio", "value": 0.4, "seconds": 10_000}
        rig.change(kind="metric", component=f"service/{name}", **stays)
    await rig.answer(whole.pending[0])
    state = await rig.settle()

    (check,) = state.verifications
    assert (check.elsewhere, check.mended, state.rounds) == (elsewhere, mended, rounds)
