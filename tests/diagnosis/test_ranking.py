"""The ranking alone, on Signs as the readers give them."""

from datetime import UTC, datetime

import pytest

from sentinel_contracts.evidence import Basis
from sentinel_contracts.jobs import TriageSummary
from sentinel_contracts.signs import Link, Reader, Sign, Trait
from sentinel_reasoning.ranking.origins import rank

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
