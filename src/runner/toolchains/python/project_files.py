"""Readers for the files that describe a Python project. What is missing or broken reads as empty."""

import configparser
import re
import tomllib
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from typing import Any

from packaging.version import InvalidVersion, Version
from tree_sitter import Node

from runner.toolchains.syntax import parse, text_of, walk

UNRELEASED_SOURCES = {"editable", "virtual", "directory", "git"}  # of a package in uv.lock
SPACE_BETWEEN_BOUNDS = re.compile(r"(?<=\d) +(?=[<>!])")


def read_toml(text: str) -> dict[str, Any]:
    with suppress(tomllib.TOMLDecodeError):
        return tomllib.loads(text)
    return {}


def read_ini(text: str) -> dict[str, dict[str, str]]:
    parser = configparser.RawConfigParser(strict=False, inline_comment_prefixes=("#",))
    with suppress(configparser.Error):
        parser.read_string(text)
    return {name: dict(parser[name]) for name in parser.sections()}


def dig(data: Any, *keys: str) -> Any:
    """A nested value, or an empty table."""
    for key in keys:
        data = data.get(key, {}) if isinstance(data, dict) else {}
    return data


@lru_cache(maxsize=16)  # locks are large, and many tasks share one
def locked_versions(lock: str) -> dict[str, str]:
    """The releases in a lock of uv, Poetry or PDM, except of packages that it lists twice, as for two platforms."""
    packages = [
        package
        for package in dig(read_toml(lock), "package")
        if dig(package, "name") and dig(package, "version") and UNRELEASED_SOURCES.isdisjoint(dig(package, "source"))
    ]
    counts = Counter(package["name"] for package in packages)
    return {package["name"]: package["version"] for package in packages if counts[package["name"]] == 1}


def poetry_requirements(table: dict[str, Any]) -> Iterator[str]:
    """A dependency table of Poetry or Pipenv as standard requirements, except those that come from no index."""
    for name, constraint in table.items():
        if name == "python" or any(dig(constraint, source) for source in ("path", "git", "url")):
            continue
        extras = ",".join(dig(constraint, "extras"))
        yield f"{name}[{extras}]{poetry_range(constraint)}"


def poetry_range(constraint: Any) -> str:
    """A Poetry version constraint in standard form, which has no way to write alternatives."""
    text = constraint.get("version") if isinstance(constraint, dict) else constraint
    if not isinstance(text, str) or "|" in text or text in ("", "*"):
        return ""
    if text[0].isdigit():
        return f"=={text}"
    return ",".join(map(_expand_caret_or_tilde, SPACE_BETWEEN_BOUNDS.sub(",", text).split(",")))


def _expand_caret_or_tilde(clause: str) -> str:
    operator, lowest = clause[:1], clause[1:].strip()
    try:
        release = Version(lowest).release
    except InvalidVersion:
        return clause
    last = len(release) - 1
    if operator == "^":  # keeps the first number that is not zero
        position = next((index for index, number in enumerate(release) if number), last)
    elif operator == "~":  # keeps the minor version, if one is given
        position = min(1, last)
    else:
        return clause
    limit = ".".join(map(str, [*release[:position], release[position] + 1]))
    return f">={lowest},<{limit}"


class SetupScript:
    """The literals in a setup.py, which is never run on the host. Unlike `ast`, tree-sitter also reads Python 2."""

    def __init__(self, source: str) -> None:
        self._nodes = list(walk(parse("python", source.encode())))

    def string(self, name: str) -> str:
        literal = self._literal(name, "string")
        return _unquoted(literal) if literal else ""

    def strings(self, name: str) -> list[str]:
        literal = self._literal(name, "list")
        return [_unquoted(item) for item in literal.children if item.type == "string"] if literal else []

    def extras(self) -> Iterator[str]:
        """The keys in `extras_require={"test": ...}`, `EXTRAS["test"] = ...`, `extras.update(...)` and the like."""
        for node in self._nodes:
            if node.type in ("keyword_argument", "assignment", "call") and "extra" in text_of(node.child(0)).lower():
                for inner in walk(node):
                    key = inner.child_by_field_name("key") or inner.child_by_field_name("subscript")
                    if key and key.type == "string":
                        yield _unquoted(key)

    def _literal(self, name: str, kind: str) -> Node | None:
        """The first literal of a kind that is given to a keyword argument or a variable of that name."""
        for node in self._nodes:
            if node.type in ("keyword_argument", "assignment") and text_of(node.child(0)) == name:
                value = node.children[-1]
                while value.type in ("binary_operator", "conditional_expression", "concatenated_string"):
                    value = value.children[0]
                if value.type == kind:
                    return value
        return None


def _unquoted(string: Node) -> str:
    return "".join(text_of(part) for part in string.children[1:-1])
