"""A real browser for the pages that medroute writes."""

import shutil

import pytest

QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    program = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)
    if not program:
        pytest.skip("install Chromium to test the pages")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=QUIET)


@pytest.fixture
def open_page(browser):
    """`open_page(path)` gives a Playwright page. Any other request, script error or dialog fails the test."""
    context = browser.new_context(viewport={"width": 1200, "height": 900}, offline=True)
    faults = []

    def show(path):
        address = path.resolve().as_uri()
        page = context.new_page()
        page.on("request", lambda request: request.url == address or faults.append(request.url))
        page.on("pageerror", lambda error: faults.append(str(error)))
        page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
        page.goto(address)
        return page

    yield show
    context.close()
    assert not faults
