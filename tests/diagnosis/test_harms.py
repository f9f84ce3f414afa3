"""An edit is blamed only for what an object of its kind can do. The ranking alone, on Signs."""

import pytest

from sentinel_contracts.jobs import TriageSummary
from sentinel_contracts.signs import Link, Reader, Trait
from sentinel_reasoning.ranking.origins import rank
from sentinel_reasoning.ranking.proof import Proof

from .test_ranking import FRONT, NOW, OTHER, sign

EDITED, STORE = "thing/edited", "service/store"


def said(text, *traits):
    return sign(FRONT, Reader.COMPLAINT, 0.6, *traits, text=text)


TROUBLES = {
    "unreached": [said("i/o timeout", Trait.RELAYED, Trait.SURROUNDINGS)],
    "forbidden": [said("403 Forbidden")],
    "miscounts": [said("totals do not add up")],
    "slow": [sign(FRONT, Reader.SHIFT, 0.6, Trait.SLOW)],
    "full": [sign(FRONT, Reader.SHIFT, 0.6, Trait.SATURATED)],
    "busy": [sign(FRONT, Reader.SHIFT, 0.6, Trait.SATURATED, Trait.LOAD)],
}


def proof_against(component, signs, links):
    summary = TriageSummary(as_of=NOW, since=NOW, alerted=[FRONT], links=links)
    return next(origin.proof for origin in rank(summary, signs) if origin.component == component)


@pytest.mark.parametrize(
    ("kind", "can", "cannot"),
    [
        ("NetworkPolicy", "unreached", "miscounts"),
        ("NetworkPolicy", "slow", "forbidden"),
        ("HorizontalPodAutoscaler", "full", "miscounts"),
        ("Role", "forbidden", "unreached"),
        ("RoleBinding", "forbidden", "miscounts"),
        ("ClusterRole", "forbidden", "miscounts"),
        ("ClusterRoleBinding", "forbidden", "unreached"),
        ("LimitRange", "full", "busy"),
        ("ResourceQuota", "full", "unreached"),
    ],
)
def test_an_edit_is_blamed_only_for_what_its_kind_can_do(kind, can, cannot):
    edit = sign(EDITED, Reader.CHANGE, 0, facts={"kind": kind, "verb": "edited"})
    links = [(FRONT, Link.GOVERNED_BY, EDITED)]
    assert proof_against(EDITED, [edit, *TROUBLES[can]], links) is Proof.FOLLOWS
    assert proof_against(EDITED, [edit, *TROUBLES[cannot]], links) is Proof.RECENT


@pytest.mark.parametrize("trouble", TROUBLES)
def test_a_kind_that_is_not_known_could_do_anything(trouble):
    edit = sign(EDITED, Reader.CHANGE, 0, facts={"kind": "Widget", "verb": "edited"})
    links = [(FRONT, Link.GOVERNED_BY, EDITED)]
    assert proof_against(EDITED, [edit, *TROUBLES[trouble]], links) is Proof.FOLLOWS


@pytest.mark.parametrize(("measured", "proof"), [(True, Proof.FOLLOWS), (False, Proof.FITS)])
def test_a_wait_is_put_down_to_the_release_of_the_only_callee_that_is_not_measured(measured, proof):
    signs = [
        sign(FRONT, Reader.SHIFT, 0.6, Trait.SLOW, Trait.WAITING),
        sign(STORE, Reader.CHANGE, 0, Trait.RELEASE),
        *[sign(OTHER, Reader.SHIFT, 0, Trait.STEADY)] * measured,
    ]
    links = [(FRONT, Link.CALLS, STORE), (FRONT, Link.CALLS, OTHER)]
    assert proof_against(STORE, signs, links) is proof
