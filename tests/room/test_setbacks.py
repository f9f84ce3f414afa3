"""The control room when things do not go straight: failures, races, and small screens."""

import re
from datetime import timedelta

import pytest
from playwright.sync_api import expect
from sqlalchemy import update

from sentinel_cli.client import ApiError
from sentinel_contracts.command import Role
from sentinel_runtime import clock
from sentinel_runtime.store import credentials, tables
from tests.support.incidents import begin
from tests.support.servers import wait_until

from .acts import (
    ROLLBACK,
    assert_plain,
    assert_usable,
    confirm,
    page_of,
    press,
    region,
    submit,
    tab,
)
from .browser import sign_in

pytestmark = pytest.mark.xdist_group("room")

CUT_OFF = """() => [...document.querySelectorAll("body *:not(svg *, .unseen, .unseen *)")]
    .filter((one) => one.checkVisibility() && (one.getBoundingClientRect().right > innerWidth + 1
        || one.matches("dialog") && one.scrollWidth > one.clientWidth))
    .concat(document.documentElement.scrollWidth > innerWidth ? [document.documentElement] : [])
    .map((one) => `${one.tagName}.${one.getAttribute("class")}`)"""
UNREACHABLE = """() => [...document.querySelectorAll("body *")]
    .filter((one) => (one.onclick || one.matches("a, button, input, select")) && one.tabIndex < 0)
    .map((one) => one.outerHTML)"""


def resolved(room):
    incident = begin(room)
    incident.approve()
    incident.client.wait(incident.id, lambda found: not found.active)
    return incident


def given_up(room, incident):
    """Each pause between the executor's looks at the target is cut short."""
    rows = tables.operations
    pausing = (rows.c.investigation_id == incident.id) & (rows.c.wake_at > clock.now())
    unknown = rows.c.body.contains("OUTCOME_UNKNOWN")
    hurry = update(rows).where(pausing, unknown).values(wake_at=clock.now())
    room.store.transact_now(lambda c: c.execute(hurry))
    return incident.client.investigation(incident.id).activity == "needs_person"


def race(loser, name, first, **fields):
    """The loser's answer is already on its way when `first` happens."""
    held = []
    loser.route(re.compile(r"/api/v1/.*/(approve|promote)"), lambda route: held.append(route))
    with loser.expect_request(lambda request: request.method == "POST"):
        dialog = submit(loser, name, **fields)
    first()
    wait_until(lambda: loser.title() and held, "the answer to be held")
    held[0].continue_()
    return dialog


def test_a_rollback_that_does_not_help_leads_the_page_and_the_overview(room, visit):
    incident = begin(room, "rollback-does-not-help")
    incident.approve()
    page = visit()
    first = region(page, "Needs attention first").get_by_role("link")
    expect(first.filter(has_text=incident.environment)).to_contain_text("did not help")
    expect(page.locator("h1")).to_contain_text("attention now")
    first.filter(has_text=incident.environment).click()

    expect(page.locator(".standing")).to_contain_text("must decide whether to undo it")
    expect(region(page, "Diagnosis")).to_contain_text("In doubt")
    expect(region(page, "Diagnosis")).not_to_contain_text("High confidence")
    expect(region(page, "Redeploy payment-service")).to_contain_text(f"It undoes “{ROLLBACK}”")
    assert_plain(page)
    press(page, "Approve…")
    confirm(page, "Approve")
    steps = region(page, "Remediation").get_by_role("listitem")
    expect(steps).to_contain_text([re.compile("Roll back.*Did not help"), "An undo"])
    expect(page.get_by_text("Did not recover")).to_have_count(0)
    expect(page.locator(".standing")).to_contain_text("maya must choose what to try next")
    tab(page, "Timeline")
    page.get_by_role("link", name="Show every record").click()
    expect(region(page, "Every record")).to_contain_text("No recovery")
    assert_plain(page)
    incident.client.command(incident.id, "cancel", {"reason": "Enough"})


def test_of_two_who_promote_or_approve_at_once_the_second_is_told_who_did(room, visit):
    incident = begin(room, "watch")
    maya, olga = visit(page_of(incident)), visit(page_of(incident), "olga")
    for offer, answer, told in (
        ("Promote to Incident…", "Promote", "maya (acted on this first|promoted it)"),
        ("Approve…", "Approve", "was approved by maya. Your answer"),
    ):
        press(maya, offer)
        press(olga, offer)
        dialog = race(olga, answer, lambda answer=answer: confirm(maya, answer))
        expect(dialog).to_contain_text(re.compile(told))
        olga.keyboard.press("Escape")
    assert [one.approver for one in incident.rest().approval_requests[0].decisions] == ["maya"]


def test_an_open_dialog_says_when_someone_else_promotes_or_settles(room, visit):
    lost = {"tool": "infra.rollback_deployment", "kind": "ack_lost", "count": 1}
    incident = begin(
        room, "watch", faults=[lost, {"tool": "infra.get_operation", "kind": "denied"}]
    )
    maya, olga = visit(page_of(incident)), visit(page_of(incident), "olga")
    dialog = olga.get_by_role("dialog")
    for page in (olga, maya):
        press(page, "Promote to Incident…")
    confirm(maya, "Promote")
    expect(dialog).to_contain_text("maya promoted it while this was open.")
    expect(dialog.get_by_role("button", name="Promote")).to_be_disabled()
    press(olga, "Close")

    incident.approve()
    wait_until(lambda: given_up(room, incident), "the executor to give up")
    expect(maya.locator(".standing.urgent")).to_contain_text("It is not known whether")
    for page in (olga, maya):
        press(page, "Settle the outcome…")
    assert_plain(maya)
    maya.get_by_label("What you found").select_option("executed")
    confirm(maya, "Settle", know="I looked")
    expect(dialog).to_contain_text("maya settled it while this was open.")


def test_someone_whose_token_is_revoked_is_told_why_and_no_longer_counts(room, visit):
    incident = begin(room, environment="paired")
    maya, rita = visit(page_of(incident)), visit(page_of(incident), "rita")
    press(rita, "Approve…")
    confirm(rita, "Approve")
    expect(region(maya, ROLLBACK)).to_contain_text("1 of 2 approvals: rita")
    press(rita, "Add an observation…")
    room.store.transact_now(lambda c: credentials.revoke(c, "rita", clock.now()))

    expect(rita.get_by_role("alert")).to_contain_text("Your access was revoked.")
    expect(rita.get_by_role("alert")).to_contain_text("was not sent")
    expect(region(maya, ROLLBACK)).to_contain_text("0 of 2 approvals")
    expect(region(maya, ROLLBACK)).to_contain_text("approval of rita no longer counts")


def test_forms_refuse_blanks_keep_drafts_and_correct_an_observation(room, visit):
    incident = begin(room)
    page = visit(page_of(incident))
    press(page, "Reject…")
    expect(submit(page, "Reject", Reason="   ")).to_contain_text("Fill in “Reason”.")
    assert incident.request().decisions == []
    press(page, "Cancel")

    press(page, "Add an observation…")
    confirm(page, "Add", saw="It began at noon")
    region(page, "Evidence").get_by_text("maya observed: It began at noon").click()
    press(page, "Correct…")
    confirm(page, "Correct it", saw="It began at one")
    expect(region(page, "Evidence")).to_contain_text("It began at one")
    expect(region(page, "Evidence")).not_to_contain_text("noon")

    tab(page, "Command")
    press(page, "Draft an external update…")
    draft, text = page.get_by_role("dialog").get_by_label("Text"), "Card payments are slow."
    draft.fill(text)
    room.client("tomas").command(incident.id, "external-updates", {"text": "Another draft."})
    expect(region(page, "Status updates")).to_contain_text("Another draft.")
    expect(draft).to_have_value(text)
    page.reload()
    press(page, "Draft an external update…")
    expect(draft).to_have_value(text)
    confirm(page, "Request approval")

    incident.approve()
    expect(region(page, "Update not published")).to_contain_text("the situation has changed")
    expect(page.locator(".masthead")).to_contain_text("Resolved")
    press(page, "Revise and ask again…")
    expect(draft).to_have_value(text)


def test_a_handoff_reaches_someone_who_can_take_it_and_can_be_declined_or_withdrawn(room, visit):
    incident = begin(room)
    room.client("vic", Role.VIEWER)
    incident.request()
    tomas, maya = visit("/history", "tomas"), visit(f"{page_of(incident)}/command")

    def offer():
        press(maya, "Hand off…")
        people = maya.get_by_role("dialog").get_by_label("To")
        assert {"vic", "maya"}.isdisjoint(people.locator("option").all_inner_texts())
        people.select_option("tomas")
        confirm(maya, "Offer command")

    offer()
    tomas.locator(".offer").get_by_role("link").click()
    press(tomas, "Read and take command…")
    incident.client.command(incident.id, "observations", {"text": "The queue is growing"})
    expect(tomas.get_by_role("dialog")).to_contain_text("read the new briefing")
    press(tomas, "Close")
    press(tomas, "Read and take command…")
    expect(tomas.get_by_role("dialog")).to_contain_text("The queue is growing")
    press(tomas, "Cancel")
    press(tomas, "Decline…")
    confirm(tomas, "Decline", Reason="I am driving")
    expect(
        maya.locator(".notice", has_text="tomas declined command: I am driving.")
    ).to_be_visible()

    with pytest.raises(ApiError, match="vic cannot take command"):
        incident.client.command(incident.id, "handoff", {"to": "vic"})
    assert incident.client.command(incident.id, "handoff", {"to": "TOMAS"}).handoff.to == "tomas"
    expect(tomas.locator(".offer")).to_be_visible()
    press(maya, "Withdraw the offer…")
    confirm(maya, "Withdraw")
    expect(tomas.locator(".offer")).to_have_count(0)

    def chat():
        return str(room.worlds.ledger(incident.environment))

    wait_until(lambda: "is withdrawn" in chat(), "the last chat message")
    assert "tomas: maya offers you command" in chat() and "tomas declined" in chat()


def test_a_post_mortem_is_edited_approved_published_later_followed_up_and_found(room, visit):
    incident, stopped = resolved(room), begin(room)
    stopped.rest()
    stopped.client.command(stopped.id, "cancel", {"reason": "A drill"})
    page = visit(f"{page_of(incident)}/postmortem")
    press(page, "Edit…")
    confirm(page, "Save a revision", Title="Payments stalled")
    expect(region(page, "Summary")).to_contain_text("Payments stalled")
    press(page, "Approve the Post-Mortem…")
    confirm(page, "Approve", Note="Read the plan first")
    press(page, "Publish…")
    confirm(page, "Request approval")
    press(page, "Approve…")
    confirm(page, "Approve")
    expect(region(page, "Review")).to_contain_text("It is published.")
    with page.expect_download() as saved:
        page.get_by_role("link", name="Export HTML").click()
    assert "<h1>Payments stalled</h1>" in saved.value.path().read_text()

    page.get_by_role("link", name="Action items").click()
    item = page.get_by_role("listitem").filter(has=page.locator(f"[href*='{incident.id}']"))
    for offer, answer, owner, days in (
        ("Accept…", "Accept", "ines", 7),
        ("Change…", "Save", "ravi", 9),
    ):
        due = clock.now() + timedelta(days=days)
        item.get_by_role("button", name=offer).click()
        confirm(page, answer, Owner=owner, Due=f"{due:%Y-%m-%d}")
        expect(item).to_contain_text(re.compile(f"{owner}.*due {due:%b} {due.day},"))

    page.get_by_role("link", name="History").click()
    ours = page.locator(f".row[href$='{incident.id}'], .row[href$='{stopped.id}']")
    for words, status, chips in (
        ("whole table", "", ["Closed", "Reviewed"]),
        ("HighLatency", "closed", ["Closed"]),
        ("HighLatency", "investigating", []),
        ("stalled", "", ["Reviewed"]),
    ):
        page.get_by_role("searchbox").fill(words)
        with page.expect_response(re.compile(f"q={words[:5]}")):
            page.get_by_label("Status").select_option(status)
        expect(ours.locator(".trail")).to_have_text(chips)

    again = begin(room)
    page.goto(room.url + page_of(again))
    for told in ("Seen before", ROLLBACK, "maya: “Read the plan first”", "Add an index"):
        expect(page.locator(".precedent").first).to_contain_text(told)


def test_a_person_merges_and_splits_proposes_an_action_and_reports_a_fix(room, visit):
    incident = begin(room)
    labels = {"alertname": "Other", "service": "mail", "severity": "critical"}
    alert = {"alerts": [{"labels": labels, "startsAt": clock.now().isoformat()}]}
    incident.request()
    (other,) = incident.client.alert(alert, incident.environment).investigations
    page = visit(f"/investigations/{other}/command")
    press(page, "Merge…")
    page.get_by_role("dialog").get_by_label("Into").select_option(incident.id)
    confirm(page, "Merge")
    expect(page.get_by_text("It took in the alerts of")).to_be_visible()

    tab(page, "Command")
    press(page, "Propose an action…")
    action = page.get_by_role("dialog").get_by_role("combobox")
    action.select_option(action.locator("option", has_text="Double").get_attribute("value"))
    expect(submit(page, "Propose", Values="eight")).to_contain_text("as NAME=VALUE")
    confirm(page, "Propose", Values="replicas = 8")
    tab(page, "Summary")
    expect(page.locator(".request")).to_contain_text(re.compile("To8 replicas.*Proposed bymaya"))
    tab(page, "Timeline")
    expect(region(page, "Key events")).to_contain_text("Merged in")
    assert_plain(page)

    tab(page, "Command")
    press(page, "Split…")
    dialog = submit(page, "Split")
    expect(dialog).to_contain_text("Tick at least one.")
    for name in ("mail", "payment-service"):
        dialog.get_by_label(name).check()
    expect(submit(page, "Split").get_by_role("alert")).to_contain_text("leaves some on each side")
    assert_plain(page)
    dialog.get_by_label("payment-service").uncheck()
    confirm(page, "Split")
    expect(page.locator("h1")).to_contain_text("Other")
    page.get_by_role("link", name="another Investigation").click()

    incident.change(kind="fix", trouble="slow-lookup")
    incident.rest()
    tab(page, "Command")
    press(page, "I fixed it by hand…")
    confirm(page, "Measure", changed="Added the index")
    tab(page, "Post-Mortem")
    expect(region(page, "Summary")).to_contain_text("maya made a fix by hand: Added the index.")


@pytest.mark.parametrize("text", [16, 32])
def test_every_page_fits_320_pixels_and_large_text_and_is_reached_by_keyboard(room, blank, text):
    incident = begin(room)
    incident.request()
    page = blank(viewport={"width": 320, "height": 640})
    sizes = {"fontSizes": {"standard": text, "fixed": text}}
    page.context.new_cdp_session(page).send("Page.setFontSizes", sizes)

    def assert_fits(what):
        assert page.evaluate("getComputedStyle(document.documentElement).fontSize") == f"{text}px"
        assert page.evaluate(CUT_OFF) == [], what
        if text == 16:
            assert_usable(page)
            assert page.evaluate(UNREACHABLE) == [], what

    page.goto(room.url)
    page.get_by_label("Token").fill("not a token")
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("That token is unknown")
    assert_fits("signing in")
    sign_in(page, f"{room.url}/investigations/", incident.client.token)
    expect(page.get_by_role("heading", name="History")).to_be_visible()
    tabs = [
        f"{page_of(incident)}/{name}" for name in ("timeline", "command", "postmortem", "audit")
    ]
    for path in (
        "/nowhere",
        "/",
        "/history",
        "/changes",
        "/action-items",
        *tabs,
        page_of(incident),
    ):
        page.goto(room.url + path)
        expect(page.locator("h1")).not_to_have_text("Cannot show this page")
        assert_fits(path)
        if path == "/changes":
            expect(page.get_by_text("No cluster is configured")).to_be_visible()
    press(page, "Approve…")
    assert page.evaluate(CUT_OFF) == []
