"""A repository's packages, as their package.json files describe them."""

import json
import posixpath
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

from runner.storage.git import Tree
from runner.toolchains.base import folders_above
from runner.toolchains.file_roles import up_to_test_folder

MANIFEST = "package.json"
PNPM_WORKSPACE = "pnpm-workspace.yaml"
DEPENDENCIES = ("dependencies", "devDependencies", "optionalDependencies", "peerDependencies")
LOCKS = ("pnpm-lock.yaml", "yarn.lock", "npm-shrinkwrap.json", "package-lock.json")
LOCAL_DEPENDENCY = re.compile(r"(?:file:|link:|portal:|(?=\.\.?/))(?P<path>.+)")
CHECKER_SECTIONS = ("jest", "mocha", "ava", "tap", "babel", "nyc", "c8", "eslintConfig", "prettier", "xo", "standard")
CHECKER_SCRIPT = re.compile(r"test|spec|unit|cover|lint|check|types")
JSON_INDENT = re.compile(rb'^[ \t]+(?=")', re.M)
GLOB_TOKEN = re.compile(r"\{(?P<braces>[^{}]+)\}|(?P<repeat>[?*+@])?\((?P<group>[^()]+)\)|(?P<set>\[\w+\])|\*\*/?|.")
REGEX_OF_WILDCARD = {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]"}


def read_json(text: str | bytes | None) -> dict[str, Any]:
    """Empty for a file that is missing or broken."""
    try:
        data = json.loads(text or "{}")
    except (ValueError, RecursionError):
        return {}
    return data if isinstance(data, dict) else {}


@dataclass(frozen=True)
class NpmPackage:
    """A folder and its parsed package.json."""

    folder: str
    data: dict[str, Any]

    @classmethod
    def at(cls, tree: Tree, folder: str) -> Self:
        return cls(folder, read_json(tree.text(posixpath.join(folder, MANIFEST))))

    @property
    def name(self) -> str:
        return str(self.data.get("name") or "")

    @property
    def scripts(self) -> dict[str, str]:
        return self.section("scripts")

    @property
    def dependencies(self) -> dict[str, str]:
        return {name: spec for kind in reversed(DEPENDENCIES) for name, spec in self.section(kind).items()}

    def section(self, name: str) -> dict[str, str]:
        """The entries of a section whose values are strings."""
        section = self.data.get(name)
        if not isinstance(section, dict):
            return {}
        return {key: value for key, value in section.items() if isinstance(value, str)}

    def path(self, name: str) -> str:
        path = posixpath.normpath(posixpath.join(self.folder, name))
        return "" if path == "." else path

    def holds(self, path: str) -> bool:
        return not self.folder or path.startswith(f"{self.folder}/")

    def local_paths(self) -> list[str]:
        """The folders and archives in the repository that it depends on."""
        matches = map(LOCAL_DEPENDENCY.match, self.dependencies.values())
        return [self.path(match["path"]) for match in matches if match]


def glob_to_regex(glob: str) -> str:
    """Node.js tools allow `{a,b}` and `+(a|b)` in a glob, which `fnmatch` does not."""

    def translate(token: re.Match[str]) -> str:
        if alternatives := token["braces"] or token["group"]:
            regex = "|".join(map(glob_to_regex, alternatives.replace("|", ",").split(",")))
            repeat = (token["repeat"] or "").removeprefix("@")
            return f"(?:{regex}){repeat}"
        return token["set"] or REGEX_OF_WILDCARD.get(token[0]) or re.escape(token[0])

    return GLOB_TOKEN.sub(translate, glob)


def _workspace_globs(tree: Tree, package: NpmPackage) -> list[str]:
    import yaml

    listed = package.data.get("workspaces")
    if text := tree.text(package.path(PNPM_WORKSPACE)):
        try:
            listed = yaml.safe_load(text)
        except yaml.YAMLError:
            return []
    globs = listed.get("packages") if isinstance(listed, dict) else listed
    return [str(glob) for glob in globs] if isinstance(globs, list) else []


def _is_member(folder: str, workspace: NpmPackage, globs: Sequence[str]) -> bool:
    matching = [glob for glob in globs if re.fullmatch(glob_to_regex(workspace.path(glob.removeprefix("!"))), folder)]
    return bool(matching) and not any(glob.startswith("!") for glob in matching)


def project_root(tree: Tree, path: str) -> str | None:
    """The nearest package that holds a file, or the workspace that the package belongs to."""
    folders = folders_above(up_to_test_folder(path))
    above = [NpmPackage.at(tree, folder) for folder in folders if posixpath.join(folder, MANIFEST) in tree]
    if not above:
        return None
    # A manifest with no scripts or dependencies may be there only to set the module type.
    nearest = next((package for package in above if package.scripts or package.dependencies), above[-1])
    for outer in reversed(above):
        if outer is not nearest and _is_member(nearest.folder, outer, _workspace_globs(tree, outer)):
            return outer.folder
    return nearest.folder


def local_packages(tree: Tree, root: str) -> list[NpmPackage]:
    """The package at the root, then its workspace's members, then the folders that any of them depends on."""
    folders = [root]
    workspace = NpmPackage.at(tree, root)
    if globs := _workspace_globs(tree, workspace):
        manifests = [path for path in tree if path.endswith(f"/{MANIFEST}") and "node_modules/" not in path]
        folders += [folder for folder in map(posixpath.dirname, manifests) if _is_member(folder, workspace, globs)]
    packages: dict[str, NpmPackage] = {}
    while folders:
        folder = folders.pop(0)
        if folder not in packages:
            packages[folder] = NpmPackage.at(tree, folder)
            folders += [path for path in packages[folder].local_paths() if posixpath.join(path, MANIFEST) in tree]
    return list(packages.values())


def with_checkers_of(attempt: bytes, merged: bytes | None) -> bytes:
    """The attempt's manifest, with the merged one's scripts and sections for tests and linters."""
    patched, fixed = NpmPackage("", read_json(attempt)), NpmPackage("", read_json(merged))
    if not patched.data:
        return attempt  # a file that the patch broke stays broken
    mixed = {name: value for name, value in patched.data.items() if name not in CHECKER_SECTIONS}
    mixed |= {name: fixed.data[name] for name in CHECKER_SECTIONS if name in fixed.data}
    scripts = {name: script for name, script in patched.scripts.items() if not CHECKER_SCRIPT.search(name)}
    scripts |= {name: script for name, script in fixed.scripts.items() if CHECKER_SCRIPT.search(name)}
    if scripts != patched.scripts:
        mixed["scripts"] = scripts
    if mixed == patched.data:
        return attempt
    indent = JSON_INDENT.search(attempt)
    text = json.dumps(mixed, indent=indent[0].decode() if indent else 2, ensure_ascii=False)
    return f"{text}\n".encode(errors="backslashreplace")
