"""Reads Cargo's files."""

import posixpath
import re
import tomllib
from collections.abc import Iterable, Iterator
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from runner.records import digest
from runner.storage.git import Tree

DESCRIPTIVE = ("version", "authors", "categories", "description", "documentation", "keywords", "metadata", "readme")
DEPENDENCIES = ("dependencies", "build-dependencies", "features")
USER_AND_PASSWORD = re.compile(r"(?<=://)[^/@]*:[^/@]*@")


def read_toml(text: str) -> dict[str, Any]:
    try:
        return tomllib.loads(text.removeprefix("\ufeff"))
    except tomllib.TOMLDecodeError:
        return {}


def read_manifest(tree: Tree, folder: str) -> dict[str, Any]:
    return read_toml(tree.text(posixpath.join(folder, "Cargo.toml")))


def workspace_of(tree: Tree, package: str) -> str:
    """The nearest workspace, unless it leaves the package out; else the package itself."""
    folder = package
    while "workspace" not in read_manifest(tree, folder):
        if not folder:
            return package
        folder = posixpath.dirname(folder)
    workspace = read_manifest(tree, folder)["workspace"]
    member = package.removeprefix(folder).strip("/")
    excluded = any(fnmatchcase(f"{member}/", f"{posixpath.normpath(name)}/*") for name in workspace.get("exclude", ()))
    if excluded and member not in workspace.get("members", ()):
        return package
    return folder


def _without_descriptions(manifest: dict[str, Any]) -> dict[str, Any]:
    for package in (manifest.get("package"), manifest.get("workspace", {}).get("package")):
        if isinstance(package, dict):
            for name in DESCRIPTIVE:
                package.pop(name, None)
    return manifest


def dependency_key(path: str, text: str) -> str:
    """Equal for two versions of a file that differ only in how they describe and number the project."""
    data = read_toml(text)
    if data and path.endswith("Cargo.lock"):
        return digest([package for package in data.get("package", ()) if "source" in package])
    if data and path.endswith("Cargo.toml"):
        return digest(_without_descriptions(data))
    return digest(text)


def hold_out(attempt: bytes | None, merged: bytes | None) -> bytes | None:
    """The attempt's manifest stands if all that it adds to the merged one is dependencies and features."""
    if attempt is None:
        return merged
    if merged is None:
        return attempt
    attempt_manifest = _without_descriptions(read_toml(attempt.decode(errors="replace")))
    merged_manifest = _without_descriptions(read_toml(merged.decode(errors="replace")))
    for section in DEPENDENCIES:
        given = attempt_manifest.pop(section, {})
        needed = merged_manifest.pop(section, {})
        if not isinstance(given, dict) or any(given.get(name) != value for name, value in needed.items()):
            return merged
    return attempt if attempt_manifest == merged_manifest else merged


def features_to_enable(manifest: dict[str, Any], test_target: str, named_in_tests: Iterable[str]) -> Iterator[str]:
    """The features that a file's tests need and a stable compiler can build, as `package/feature`."""
    needed = list(named_in_tests)
    for target in manifest.get("test", ()):
        if target.get("name") == test_target:
            needed += target.get("required-features", ())
    declared = set(manifest.get("features", ()))
    for name, dependency in manifest.get("dependencies", {}).items():
        if isinstance(dependency, dict) and dependency.get("optional"):
            declared.add(name)
    for name in needed:
        if name in declared and "nightly" not in name and "unstable" not in name:
            yield f"{manifest.get('package', {}).get('name')}/{name}"


def offline_config(project_config: dict[str, Any]) -> str:
    """Cargo settings that point the project's mirrors at the layer, and name the user's registries without secrets."""
    path = Path.home() / ".cargo/config.toml"
    user_config = read_toml(path.read_text(errors="replace")) if path.is_file() else {}
    lines = ["[net]", "offline = true"]
    for name, registry in user_config.get("registries", {}).items():
        if index := registry.get("index"):
            lines += [f"[registries.{name}]", f"index = '{USER_AND_PASSWORD.sub('', index)}'"]
    for name, source in project_config.get("source", {}).items():
        if "registry" in source and "replace-with" not in source:
            lines += [f"[source.'{name}']", "replace-with = 'vendored-sources'"]
    return "\n".join([*lines, ""])
