"""Reads Cargo's files."""

import posixpath
import re
import tomllib
from collections.abc import Iterator
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from runner.records import digest
from runner.storage.git import Tree

DESCRIPTIVE = ("version", "authors", "categories", "description", "documentation", "keywords", "metadata", "readme")
DEPENDENCIES = ("dependencies", "build-dependencies", "features")
NEEDS_NIGHTLY = re.compile(r"nightly|unstable")


def table(text: str) -> dict[str, Any]:
    try:
        return tomllib.loads(text.removeprefix("\ufeff"))
    except tomllib.TOMLDecodeError:
        return {}


def manifest(tree: Tree, folder: str) -> dict[str, Any]:
    return table(tree.text(posixpath.join(folder, "Cargo.toml")))


def workspace_of(tree: Tree, package: str) -> str:
    """The nearest workspace that does not leave the package out, else the package itself."""
    folder = package
    while "workspace" not in (found := manifest(tree, folder)):
        if not folder:
            return package
        folder = posixpath.dirname(folder)
    inside = package[len(folder) :].strip("/")
    excluded = any(
        fnmatchcase(f"{inside}/", f"{posixpath.normpath(name)}/*") for name in found["workspace"].get("exclude", ())
    )
    return package if excluded and inside not in found["workspace"].get("members", ()) else folder


def _without_descriptions(data: dict[str, Any]) -> dict[str, Any]:
    for package in (data.get("package"), data.get("workspace", {}).get("package")):
        if isinstance(package, dict):
            for name in DESCRIPTIVE:
                package.pop(name, None)
    return data


def essence(path: str, text: str) -> str:
    """Equal for two versions of a file that differ only in how they describe and number the project."""
    data = table(text)
    if path.endswith("Cargo.lock") and data:
        return digest([package for package in data.get("package", ()) if "source" in package])
    return digest(_without_descriptions(data) if path.endswith("Cargo.toml") and data else text)


def hold_out(attempt: bytes | None, merged: bytes | None) -> bytes | None:
    """The attempt's manifest stands if all that it adds to the merged one is dependencies and features."""
    if attempt is None or merged is None:
        return merged if attempt is None else attempt
    ours, theirs = (_without_descriptions(table(side.decode(errors="replace"))) for side in (attempt, merged))
    for section in DEPENDENCIES:
        own, needed = ours.pop(section, {}), theirs.pop(section, {})
        if not isinstance(own, dict) or any(own.get(name) != value for name, value in needed.items()):
            return merged
    return attempt if ours == theirs else merged


def features_named(package: dict[str, Any], test_name: str, tests: str) -> Iterator[str]:
    """The features that some tests are switched on by, as `package/feature`."""
    text = re.sub(r'not\s*\(\s*feature\s*=\s*"[^"]*"', "", tests)
    named = re.findall(r'\bfeature\s*=\s*"([^"]+)"', text)
    named += [
        name
        for target in package.get("test", ())
        if target.get("name") == test_name
        for name in target.get("required-features", ())
    ]
    optional = [
        name
        for name, spec in package.get("dependencies", {}).items()
        if isinstance(spec, dict) and spec.get("optional")
    ]
    for name in named:
        if name in (*package.get("features", ()), *optional) and not NEEDS_NIGHTLY.search(name):
            yield f"{package.get('package', {}).get('name')}/{name}"


def offline_settings(project_settings: dict[str, Any]) -> str:
    """Cargo settings that point the project's mirrors at the layer, and name the user's registries without secrets."""
    own = Path.home() / ".cargo/config.toml"
    registries = table(own.read_text(errors="replace")).get("registries", {}) if own.is_file() else {}
    lines = ["[net]", "offline = true"]
    for name, registry in registries.items():
        if index := registry.get("index"):
            lines += [f"[registries.{name}]", f"index = '{re.sub(r'(?<=://)[^/@]*:[^/@]*@', '', index)}'"]
    for name, source in project_settings.get("source", {}).items():
        if "registry" in source and "replace-with" not in source:
            lines += [f"[source.'{name}']", "replace-with = 'vendored-sources'"]
    return "\n".join([*lines, ""])
