"""Fixtures for tests in Chromium. A console error or a request fails a test."""

import os
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium")
    if chromium is None:
        leave_out = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        leave_out("the browser tests were left out: they need `chromium` on the PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def visit(browser):
    """Opens an address. Any request that does not start with `allowed` is stopped, and fails."""
    troubles, context = [], browser.new_context(viewport={"width": 900, "height": 900})

    def open_page(address, allowed):
        def refuse(route):
            troubles.append(route.request.url)
            route.abort()

        page = context.new_page()
        page.route(lambda url: not url.startswith(allowed), refuse)
        page.on("console", lambda note: note.type == "error" and troubles.append(note.text))
        page.on("pageerror", lambda error: troubles.append(str(error)))
        page.goto(address)
        return page

    yield open_page
    context.close()
    assert troubles == []
