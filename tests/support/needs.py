"""Tests that need a program skip without it on a user's machine, and fail without it in CI."""

import os

import pytest


def need(condition, reason):
    if not condition:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(reason)
