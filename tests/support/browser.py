"""A real Chromium for tests, and the `page` fixture that drives it."""

import os
import shutil
from contextlib import contextmanager

import pytest
from support.needs import need

QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]


@contextmanager
def chromium():
    names = (os.environ.get("OWNBENCH_TEST_BROWSER", "chromium"), "chromium-browser", "google-chrome")
    program = next(filter(None, map(shutil.which, names)), None)
    need(program, "needs Chromium on PATH, or its path in OWNBENCH_TEST_BROWSER")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=program, args=QUIET) as launched:
        yield launched


@pytest.fixture(scope="module")
def browser():
    with chromium() as launched:
        yield launched


@pytest.fixture
def page(browser):
    """Fails the test if a script throws or the page's content policy is broken."""
    errors, messages = [], []
    with browser.new_context(viewport={"width": 1280, "height": 900}) as context:
        opened = context.new_page()
        opened.on("pageerror", lambda error: errors.append(str(error)))
        opened.on("console", lambda message: messages.append(message.text))
        yield opened
    assert errors == []
    assert [message for message in messages if "Content Security Policy" in message] == []
