import os
import re
from datetime import date, timedelta
from functools import partial
from pathlib import Path

import pytest
from sqlalchemy import update

from sentinel_contracts import api
from sentinel_controller import queries
from sentinel_controller.core import memory, postmortem, postmortem_html, postmortem_text
from sentinel_controller.core.inputs import RefusedError
from sentinel_runtime.store.tables import investigations

EXAMPLE = Path(__file__).parents[2] / "docs" / "postmortem-example.md"


async def resolve(rig):
    request = await rig.begin()
    rig.wait(40)
    await rig.answer(request)
    return await rig.settle()


def draft(rig, revision=None):
    return postmortem.draft(rig.state(), rig.records(), revision)


async def fix_by_hand(rig, what="Added the index by hand"):
    rig.wait(120)
    rig.change(kind="fix", trouble="slow-lookup")
    await rig.ask(api.VerifyRecovery(reason=what), "tomas")
    assert (await rig.settle()).status == "resolved"


async def roll_back_in_vain(rig):
    """Ends with the rollback undone."""
    for request in (await rig.begin("rollback-does-not-help"), None):
        rig.wait(40)
        await rig.answer(request or rig.state().pending[0])
        await rig.settle()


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
    open_items = partial(rig.store.read_now, partial(queries.open_items, api.ItemFilter()))
    assert [(i.id, i.owner) for i in open_items().items] == [(item.id, "ines")]

    await rig.ask(api.CloseItem(item_id=item.id, outcome="the plan uses the index"))
    report = rig.store.read_now(partial(queries.report, rig.now - timedelta(days=1)))
    assert (open_items().total, report.counts["action_items_closed"]) == (0, 1)
    assert report.seconds["to_mitigation"].median == 40


async def test_an_approved_postmortem_never_changes(rig):
    found = (await resolve(rig)).diagnosis
    await rig.ask(api.Review())
    approved = draft(rig).model_dump(exclude={"addenda"})
    against = {"challenges": found.hypothesis_id, "rules_out": True}
    await rig.ask(api.Observe(text="It was the network.", **against), "tomas")
    terms = {"owner": "ines", "priority": "low", "due": date(2031, 1, 9)}
    await rig.ask(api.AcceptItem(item_id=approved["action_items"][0]["id"], **terms))
    assert draft(rig).model_dump(exclude={"addenda"}) == approved
    assert "tomas observed: It was the network." in [r.summary for r in draft(rig).addenda]


async def test_one_that_the_first_release_approved_is_frozen_before_anything_changes(one_rig):
    state = await resolve(one_rig)
    stored = state.model_copy(update={"reviewed_by": "olga"}).model_dump_json()
    one_rig.sql(update(investigations).values(body=stored))
    approved = draft(one_rig).model_dump(exclude={"addenda", "revisions"})
    await one_rig.ask(api.Observe(text="No.", challenges=state.diagnosis.hypothesis_id))
    assert draft(one_rig).model_dump(exclude={"addenda", "revisions"}) == approved
    await one_rig.ask(api.RevisePostMortem())
    assert draft(one_rig, 1).model_dump(exclude={"addenda", "revisions"}) == approved


async def test_each_revision_is_kept_and_needs_its_own_approval(one_rig):
    await resolve(one_rig)
    first = draft(one_rig)
    await one_rig.ask(api.RevisePostMortem(title="Payments stalled"), "tomas")
    with pytest.raises(RefusedError, match="changed since you read it"):
        await one_rig.ask(api.Review(digest=first.digest))
    with pytest.raises(RefusedError, match="Only an approved"):
        await one_rig.ask(api.PublishPostMortem())
    await one_rig.ask(api.Review(digest=draft(one_rig).digest))
    with pytest.raises(RefusedError, match="maya has already approved"):
        await one_rig.ask(api.Review(digest=draft(one_rig).digest), "olga")
    older = (await one_rig.ask(api.PublishPostMortem())).pending[0]
    assert older.action.parameters["title"] == "Payments stalled"

    cause = "The database lost a disk."
    await one_rig.ask(api.RevisePostMortem(cause=cause, corrects_diagnosis=True), "tomas")
    third = draft(one_rig)
    assert (third.state, third.reviewed_by, third.overview.cause) == ("draft", None, cause)
    assert "root_cause" not in {one.topic for one in third.inferences}
    assert third.action_items == []
    assert [(draft(one_rig, n).title, draft(one_rig, n).reviewed_by) for n in (1, 2)] == [
        (first.title, None),
        ("Payments stalled", "maya"),
    ]
    state = await one_rig.ask(api.Review(), "olga")
    assert (state.conclusion.summary, state.request(older.id).state) == (cause, "stale")


async def test_the_summary_says_what_happened_with_measured_impact(one_rig):
    await resolve(one_rig)
    document = draft(one_rig)
    assert re.fullmatch(r"payment-service was failing and slow for \d+ minutes: .+", document.title)
    assert len(document.summary.splitlines()) == 5
    failed = int(re.search(r"About ([\d,]+) requests", document.summary)[1].replace(",", ""))
    # The scenario has about 7% of 165 requests a second fail, for about eight minutes.
    assert failed == pytest.approx(0.07 * 165 * 480, rel=0.25)
    assert "api-gateway" in document.overview.impact
    assert len(document.story) <= 8
    assert not re.search(r"\b(inv|ev|hy)-|error_ratio|→", postmortem_text.markdown(document))


async def test_mitigation_lists_only_what_ran(one_rig):
    await one_rig.answer(await one_rig.begin(), approve=False)
    await fix_by_hand(one_rig)
    document = draft(one_rig)
    (mitigation,) = (fact.statement for fact in document.facts if fact.topic == "mitigation")
    assert mitigation == "tomas made a fix by hand: Added the index by hand. Recovery followed."
    assert "Roll back" not in document.summary
    assert document.overview.still_open.startswith("Make permanent the fix by hand for payment")


async def test_the_summary_of_a_failed_rollback_leads_with_what_is_still_wrong(one_rig):
    await roll_back_in_vain(one_rig)
    await one_rig.ask(api.Cancel(reason="Handed over"))
    document = draft(one_rig)
    assert document.overview.fix.endswith("to v2.3.1” did not help. It was then undone.")
    assert re.match("payment-service had not recovered.*Find out why", document.overview.still_open)
    assert document.story[-1].text == "The Investigation was cancelled by maya: Handed over."


async def test_the_example_in_the_manual_is_what_is_drafted_but_for_times_and_samples(one_rig):
    def wording(text):
        return re.sub(r"\d+ [A-Z]\w+ \d{4}|\d[\d,.:-]*|[▁-█·]+", "", text)

    one_rig.now = one_rig.now.replace(hour=12)
    await resolve(one_rig)
    drafted = postmortem_text.markdown(draft(one_rig))
    if os.environ.get("WRITE_EXAMPLE"):
        EXAMPLE.write_text(drafted, "utf-8")
    assert wording(EXAMPLE.read_text("utf-8")) == wording(drafted), "WRITE_EXAMPLE=1 renews it"


async def test_a_rollback_that_did_not_help_casts_doubt_and_is_remembered(one_rig):
    await roll_back_in_vain(one_rig)
    await fix_by_hand(one_rig)
    document = draft(one_rig)
    assert document.overview.cause.startswith("Not confirmed.")
    assert {one.confidence for one in document.inferences if one.topic == "root_cause"} == {"low"}
    told = " ".join(moment.text for moment in document.story)
    assert re.search("Roll back.*had not recovered.*undo.*by hand.*healthy again", told)

    await one_rig.ask(api.Review(note="Check the index first."))
    await one_rig.ask(api.CloseItem(item_id=document.action_items[0].id, outcome="Done"))
    one_rig.wait(86_400)
    await one_rig.begin()
    (earlier,) = one_rig.state().precedents
    assert "Added the index by hand" in earlier.mitigation
    assert earlier.did_not_help == ["Roll back payment-service from v2.3.2 to v2.3.1"]
    assert (earlier.note, earlier.seconds_to_recovery > 1200) == ("Check the index first.", True)
    assert earlier.open_items == [item.summary for item in document.action_items[1:]]


async def test_memory_goes_by_origin_and_complaint_and_never_by_the_label_alone(one_rig):
    await resolve(one_rig)
    state = await one_rig.ask(api.Review())
    assert "timeout" in state.conclusion.complaint

    def recalled(**differences):
        return bool(memory.precedents(state, [state.conclusion.model_copy(update=differences)]))

    assert recalled(cause="another_label") and recalled(component="service/other")
    assert not recalled(complaint=["certificate", "has", "expired"])
    assert not recalled(component="service/other", complaint=[])


async def test_the_html_export_is_one_file_in_which_text_stays_text(one_rig):
    await resolve(one_rig)
    markup = "<script>alert(1)</script> `0` ![](http://x/y.png)"
    await one_rig.ask(api.RevisePostMortem(title=markup, lessons=f"{markup}\n`0`\n---\n1. Plan"))
    page = postmortem_html.html(draft(one_rig))
    assert page.count("<svg") == len(draft(one_rig).plots) == 2
    assert "<p>---</p>\n<p>1. Plan</p>" in page
    assert not re.search(r"<(script|img|link|a)\b|(?<!<pre>)<code", page)
    assert '<pre><code class="language-diff">+ recent = db.execute(\n+     &quot;SELECT' in page
