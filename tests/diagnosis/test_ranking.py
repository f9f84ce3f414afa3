"""The ranking alone, on Signs as the readers give them."""

from datetime import UTC, datetime

import pytest

from sentinel_contracts.evidence import Basis
from sentinel_contracts.jobs import TriageSummary
from sentinel_contracts.signs import Link, Reader, Sign, Trait
from sentinel_reasoning.ranking.origins import rank
from sentinel_reasoning.ranking.proof import Proof

NOW = datetime(2026, 3, 10, 8, tzinfo=UTC)
FRONT, STUCK, OTHER = "service/front", "service/stuck", "service/other"


def sign(component, reader, weight, *traits, **more):
    told = {"words": "", "evidence": ["e"], "start": NOW, "traits": list(traits)}
    return Sign(component=component, reader=reader, weight=weight, **told, **more)


@pytest.mark.parametrize(("old_pods_serve", "origin"), [(True, OTHER), (False, STUCK)])
def test_a_stuck_rollout_is_not_blamed_for_calls_that_fail_elsewhere(old_pods_serve, origin):
    links = [(FRONT, Link.CALLS, STUCK), (FRONT, Link.CALLS, OTHER)]
    summary = TriageSummary(as_of=NOW, since=NOW, alerted=[FRONT], links=links)
    signs = [
        sign(FRONT, Reader.COMPLAINT, 0.45, Trait.RELAYED, text="500", points_to=[OTHER]),
        sign(OTHER, Reader.SHIFT, 0.7, Trait.FAILING),
        sign(STUCK, Reader.CHECK, 1.95, Trait.OWN, basis=Basis.MECHANISM),
        sign(STUCK, Reader.COMPLAINT, 0.85, Trait.PLATFORM),
        *[sign(STUCK, Reader.CONTRAST, 0.45, Trait.NEW_REVISION)] * old_pods_serve,
    ]
    assert rank(summary, signs)[0].component == origin


@pytest.mark.parametrize(("weight", "proof"), [(0.08, Proof.FITS), (0.6, Proof.FOLLOWS)])
def test_a_release_is_not_blamed_by_its_timing_for_the_slightest_shift(weight, proof):
    summary = TriageSummary(as_of=NOW, since=NOW, alerted=[OTHER])
    signs = [
        sign(OTHER, Reader.SHIFT, weight, Trait.SLOW),
        sign(OTHER, Reader.CHANGE, 0, Trait.RELEASE),
    ]
    assert rank(summary, signs)[0].proof is proof


def test_an_edit_of_a_node_does_not_reach_what_runs_elsewhere():
    summary = TriageSummary(as_of=NOW, since=NOW, alerted=[FRONT])
    signs = [
        sign(FRONT, Reader.COMPLAINT, 0.5, Trait.SURROUNDINGS, text="i/o timeout"),
        sign("node/far", Reader.CHANGE, 0, facts={"verb": "edited"}),
    ]
    assert {origin.component for origin in rank(summary, signs) if origin.reach} == {FRONT}
