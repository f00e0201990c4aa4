"""A real Chromium for tests. Give a module the `browser` and `page` fixtures by importing both."""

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
    problems = []
    with browser.new_context(viewport={"width": 1280, "height": 900}) as context:
        opened = context.new_page()
        opened.on("pageerror", lambda error: problems.append(str(error)))
        opened.on("console", lambda line: "Content Security Policy" in line.text and problems.append(line.text))
        yield opened
    assert problems == []
