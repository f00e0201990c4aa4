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
from runner.toolchains.mixed_files import Keys, find_value

DESCRIPTIVE = ("version", "authors", "categories", "description", "documentation", "keywords", "metadata", "readme")
RUNNER_KEYS: tuple[Keys, ...] = (
    *((name,) for name in ("test", "bench", "example", "dev-dependencies", "profile", "patch", "replace", "lints")),
    *(("lib", name) for name in ("test", "harness", "doctest")),
    *(("package", name) for name in ("autotests", "version", "edition")),
    *(("workspace", name) for name in ("members", "exclude", "default-members", "package", "lints")),
)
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


def runner_parts(attempt: dict[str, Any], merged: dict[str, Any]) -> Iterator[Keys]:
    """What decides how tests are built and run, and any dependency or feature that only the merged fix has."""
    yield from RUNNER_KEYS
    tables: list[Keys] = [("dependencies",), ("build-dependencies",), ("features",), ("workspace", "dependencies")]
    for target in {**attempt.get("target", {}), **merged.get("target", {})}:
        yield "target", target, "dev-dependencies"
        tables.append(("target", target, "dependencies"))
    for table in tables:
        for name in find_value(merged, table) or ():
            keys = (*table, name)
            # Of a dependency, the environment has the merged fix's version.
            other_version = table != ("features",) and _version(attempt, keys) != _version(merged, keys)
            if other_version or find_value(attempt, keys) is None:
                yield keys


def _version(manifest: dict[str, Any], keys: Keys) -> object:
    dependency = find_value(manifest, keys)
    return dependency.get("version") if isinstance(dependency, dict) else dependency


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
