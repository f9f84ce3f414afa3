"""What a person does on a page, and what every page must be."""

import re

import httpx
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

ROLLBACK = "Roll back payment-service from v2.3.2 to v2.3.1"
JARGON = re.compile(r"\b(inv|ev|hy)-[0-9a-f]{8}|\b[A-Z]+_[A-Z_]+\b|error_ratio|\bbody\.\w+:")


def region(page, name):
    return page.get_by_role("region", name=name)


def press(page, name):
    page.get_by_role("button", name=name).click()


def submit(page, name, **fields):
    dialog = page.get_by_role("dialog")
    for label, value in fields.items():
        dialog.get_by_label(label).first.fill(value)
    dialog.get_by_role("button", name=name, exact=True).click()
    return dialog


def confirm(page, name, **fields):
    expect(submit(page, name, **fields)).to_be_hidden()


def tab(page, name):
    page.locator(".tabs").get_by_role("link", name=name).click()


def page_of(incident):
    return f"/investigations/{incident.id}"


def assert_usable(page):
    """Contrast, names and structure by axe-core, and nothing wider than the screen."""
    results = Axe().run(page)
    assert results.violations_count == 0, results.generate_report()
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def assert_plain(page):
    """A scenario's own source code, which a diff quotes, has the one constant."""
    shown = {found[0] for found in JARGON.finditer(page.locator("body").inner_text())}
    assert shown <= {"END_OF_TIME"}, shown


def single_sign_on(page, provider, address, groups):
    claims = {"email": "ana@example.test", "groups": groups}
    httpx.put(f"{provider}/users/ana", json=claims, trust_env=False).raise_for_status()
    # The provider's page names a style sheet elsewhere, which is never fetched.
    page.route(re.compile("^https://(?!127.0.0.1)"), lambda route: route.abort())
    page.goto(address)
    page.get_by_role("link", name="Continue with single sign-on").click()
    page.get_by_placeholder("sub").fill("ana")
    page.keyboard.press("Enter")
