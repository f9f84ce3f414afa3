"""A real Chromium. Run as a module, it installs one if the machine has none."""

import os
import shutil
import subprocess
import sys
from contextlib import contextmanager

from playwright.sync_api import expect, sync_playwright

DESKTOP = {"width": 1280, "height": 860}
PHONE = {"width": 390, "height": 740}

expect.set_options(timeout=45_000)


def installed():
    return next(filter(None, map(shutil.which, ("chromium", "google-chrome"))), None)


def install():
    """Answers the program, or None for the build that Playwright keeps in the user's cache."""
    if not installed() and os.geteuid() == 0 and shutil.which("apt-get"):
        apt = ["apt-get", "-qq", "-oDPkg::Lock::Timeout=300"]
        quiet = {**os.environ, "DEBIAN_FRONTEND": "noninteractive"}
        packages = ["--no-install-recommends", "chromium", "fonts-inter"]
        # Where this fails, as on a system with no such package, Playwright's build is next.
        subprocess.run([*apt, "update"], check=False)
        subprocess.run([*apt, "install", "-y", *packages], env=quiet, stdout=subprocess.DEVNULL)
    if not installed():
        command = [sys.executable, "-m", "playwright", "install", "--only-shell", "chromium"]
        subprocess.run(command, check=True)
    return installed()


@contextmanager
def chromium():
    # It resolves no name, so that a page can reach nothing but loopback.
    options = ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost"]
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=install(), args=[*options, "--disable-gpu"]
        )
        try:
            yield browser
        finally:
            browser.close()


def sign_in(page, address, token):
    page.goto(address)
    page.get_by_label("Token").fill(token)
    page.keyboard.press("Enter")
    expect(page.locator(".connection")).to_have_text("Live")


if __name__ == "__main__":
    install()
