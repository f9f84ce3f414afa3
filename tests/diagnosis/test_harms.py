"""An edit is blamed only for what an object of its kind can do. The ranking alone, on Signs."""

import pytest

from sentinel_contracts.changes import Difference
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


@pytest.mark.parametrize(("trouble", "proof"), [("busy", Proof.FOLLOWS), ("full", Proof.RECENT)])
def test_an_autoscaler_that_was_deleted_is_missed_only_once_demand_rises(trouble, proof):
    facts = {"kind": "HorizontalPodAutoscaler", "verb": "deleted"}
    signs = [sign(EDITED, Reader.CHANGE, 0, facts=facts), *TROUBLES[trouble]]
    assert proof_against(EDITED, signs, [(FRONT, Link.GOVERNED_BY, EDITED)]) is proof


@pytest.mark.parametrize(
    ("settings", "trouble", "proof"),
    [
        (["LOG_LEVEL"], "slow", Proof.FOLLOWS),
        (["logging.format"], "miscounts", Proof.RECENT),
        (["LOG_LEVEL", "ROUNDING"], "miscounts", Proof.FOLLOWS),
        (["CATALOG_FORMAT"], "miscounts", Proof.FOLLOWS),
    ],
)
def test_how_a_program_logs_can_burden_it_and_changes_no_answer(settings, trouble, proof):
    diff = [Difference(path=f"data.{name}", before="a", after="b") for name in settings]
    edit = sign(EDITED, Reader.CHANGE, 0, diff=diff, facts={"kind": "ConfigMap", "read_in": FRONT})
    links = [(FRONT, Link.REFERS_TO, EDITED)]
    assert proof_against(EDITED, [edit, *TROUBLES[trouble]], links) is proof


@pytest.mark.parametrize(("limit", "proof"), [("1Gi", Proof.NONE), ("64Mi", Proof.FOLLOWS)])
def test_a_callee_is_not_blamed_for_being_given_more_room(limit, proof):
    diff = [Difference(path="containers[a].resources.limits.memory", before="256Mi", after=limit)]
    signs = [
        sign(FRONT, Reader.COMPLAINT, 0.6, Trait.RELAYED, text="refused", points_to=[STORE]),
        sign(STORE, Reader.CHANGE, 0, Trait.RELEASE, diff=diff),
    ]
    assert proof_against(STORE, signs, [(FRONT, Link.CALLS, STORE)]) is proof


@pytest.mark.parametrize(("measured", "proof"), [(True, Proof.FOLLOWS), (False, Proof.FITS)])
def test_a_wait_is_put_down_to_the_release_of_the_only_callee_that_is_not_measured(measured, proof):
    signs = [
        sign(FRONT, Reader.SHIFT, 0.6, Trait.SLOW, Trait.WAITING),
        sign(STORE, Reader.CHANGE, 0, Trait.RELEASE),
        *[sign(OTHER, Reader.SHIFT, 0, Trait.STEADY)] * measured,
    ]
    links = [(FRONT, Link.CALLS, STORE), (FRONT, Link.CALLS, OTHER)]
    assert proof_against(STORE, signs, links) is proof
