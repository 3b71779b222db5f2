"""Headless Chromium: found on the PATH, or named by DONBURIKO_BROWSER, which may also name a Firefox."""

import os
import shutil

import pytest

from tests.experiments.human.web.serving import PATIENCE

BROWSER = os.environ.get("DONBURIKO_BROWSER") or next(
    filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None
)
QUIET = "--disable-gpu --disable-quic --disable-background-networking --disable-component-update --disable-sync"
OFFLINE = {"network.dns.disabled": True}  # keeps Firefox from calling its maker


@pytest.fixture(scope="module")
def browser():
    if not BROWSER:
        pytest.skip("the browser tests need chromium on the PATH, or DONBURIKO_BROWSER")
    from playwright.sync_api import expect, sync_playwright

    expect.set_options(timeout=60_000)
    with sync_playwright() as playwright:
        if "firefox" in BROWSER:
            yield playwright.firefox.launch(channel="moz-firefox", executable_path=BROWSER, firefox_user_prefs=OFFLINE)
        else:
            yield playwright.chromium.launch(executable_path=BROWSER, args=QUIET.split())


@pytest.fixture
def page(browser):
    """One that must end with no console error, dialog or request to anywhere else."""
    with browser.new_context(viewport={"width": 1280, "height": 800}, reduced_motion="reduce") as context:
        page = context.new_page()
        page.set_default_timeout(PATIENCE * 1000)
        page.faults, urls = [], []
        page.on("console", lambda message: page.faults.append(message.text))
        page.on("pageerror", lambda error: page.faults.append(str(error)))
        page.on("dialog", lambda dialog: (page.faults.append(dialog.message), dialog.accept()))
        page.on("request", lambda request: urls.append(request.url))
        yield page
        assert page.faults == []
        assert all(url.startswith(("http://127.0.0.1:", "file:", "data:")) for url in urls)
