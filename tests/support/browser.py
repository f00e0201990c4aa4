"""A real Chromium for tests."""

import os
import shutil
from contextlib import contextmanager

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
