from datetime import date, timedelta
from functools import partial

import pytest

from sentinel_contracts import api
from sentinel_controller import queries
from sentinel_controller.core import postmortem, postmortem_text


async def resolve(rig):
    request = await rig.begin()
    rig.wait(40)
    await rig.answer(request)
    return await rig.settle()


def draft(rig):
    return postmortem.draft(rig.state(), rig.records())


async def test_the_postmortem_separates_facts_inferences_and_items(one_rig):
    state = await resolve(one_rig)
    document, evidence = draft(one_rig), {item.id for item in state.evidence}
    assert {f.topic for f in document.facts} == {
        "impact",
        "detection",
        "evidence",
        "mitigation",
        "recovery",
    }
    assert {i.topic for i in document.inferences} == {
        "trigger",
        "root_cause",
        "contributing_factor",
        "ruled_out",
    }
    assert all(evidence >= set(inference.evidence) for inference in document.inferences)
    assert [(item.state, item.owner) for item in document.action_items] == [
        ("proposed", "payments-team")
    ]
    for record in one_rig.records("transition"):
        assert record.detail["reason"] and record.actor
        assert record.policy_revision == one_rig.policy.revision


async def test_the_timeline_is_frozen_and_later_text_stays_text(one_rig):
    await resolve(one_rig)
    frozen = draft(one_rig).timeline
    await one_rig.ask(api.Observe(text="<img src=x>\n# Root cause: [me](http://x)"))
    document = draft(one_rig)
    assert (document.timeline, len(document.addenda)) == (frozen, 1)
    assert r"\<img src=x\> \# Root cause: \[me\](http\://x)" in postmortem_text.markdown(document)


@pytest.mark.parametrize("review", [None, False, True])
async def test_only_an_approved_conclusion_is_cited_later(rig, review):
    earlier = await resolve(rig)
    if review is not None:
        assert (await rig.ask(api.Review(diagnosis_confirmed=review))).status == "review"
    rig.wait(86_400)
    await rig.begin()
    cited = [(p.investigation_id, p.mitigation) for p in rig.state().precedents]
    assert cited == ([(earlier.id, earlier.approval_requests[0].summary)] if review else [])


async def test_an_action_item_is_tracked_to_closure_and_measured(rig):
    (item,) = (await resolve(rig)).action_items
    terms = {"owner": "ines", "priority": "high", "due": date(2031, 1, 9), "ticket": True}
    state = await rig.ask(api.AcceptItem(item_id=item.id, **terms))
    await rig.answer(state.pending[0])
    await rig.settle()
    assert len(rig.writes("comms.create_ticket")) == 1
    open_items = partial(rig.store.read_now, partial(queries.open_items, api.Paging()))
    assert [(i.id, i.owner) for i in open_items().items] == [(item.id, "ines")]

    await rig.ask(api.CloseItem(item_id=item.id, outcome="the plan uses the index"))
    report = rig.store.read_now(partial(queries.report, rig.now - timedelta(days=1)))
    assert (open_items().total, report.counts["action_items_closed"]) == (0, 1)
    assert report.seconds["to_mitigation"].median == 40
