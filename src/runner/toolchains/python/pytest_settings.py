"""Reads a project's settings for pytest."""

import posixpath
import shlex
from contextlib import suppress
from fnmatch import fnmatchcase
from functools import lru_cache
from typing import Any

from runner.storage.git import Tree
from runner.toolchains.python.project_files import dig, read_ini, read_toml

FILES = ("pytest.ini", "tox.ini", "setup.cfg", "pyproject.toml")


def pytest_setting(tree: Tree, root: str, name: str) -> list[str]:
    """Its words, from every file that sets it."""
    words: list[str] = []
    for section in _sections(*(tree.text(posixpath.join(root, file)) for file in FILES)):
        value = dig(section, name) or ""
        with suppress(ValueError):  # an unclosed quote
            words += map(str, value) if isinstance(value, list) else shlex.split(str(value))
    return words


@lru_cache(maxsize=64)
def _sections(pytest_ini: str, tox_ini: str, setup_cfg: str, pyproject: str) -> list[Any]:
    tools, setup = dig(read_toml(pyproject), "tool"), read_ini(setup_cfg)
    return [
        dig(read_ini(pytest_ini), "pytest"),
        dig(read_ini(tox_ini or dig(tools, "tox", "legacy_tox_ini") or ""), "pytest"),
        dig(setup, "tool:pytest"),
        dig(setup, "pytest"),
        dig(tools, "pytest", "ini_options"),
        dig(tools, "pytest"),
    ]


def is_in_python_files(tree: Tree, root: str, path: str) -> bool:
    """A pattern that takes every module says nothing of this one."""
    return any(
        fnmatchcase(f"/{path}", f"*/{pattern}") if "/" in pattern else fnmatchcase(posixpath.basename(path), pattern)
        for pattern in pytest_setting(tree, root, "python_files")
        if pattern != "*.py"
    )
