"""A repository's packages, as their package.json files describe them."""

import json
import posixpath
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from runner.storage.git import Tree
from runner.toolchains.file_roles import TEST_FOLDER

MANIFEST, PNPM_WORKSPACE = "package.json", "pnpm-workspace.yaml"
DEPENDENCIES = ("dependencies", "devDependencies", "optionalDependencies", "peerDependencies")
LOCKS = ("pnpm-lock.yaml", "yarn.lock", "npm-shrinkwrap.json", "package-lock.json")
LOCAL = re.compile(r"(?:file:|link:|portal:|(?=\.\.?/))(.+)")
CHECKER_SECTIONS = ("jest", "mocha", "ava", "tap", "babel", "nyc", "c8", "eslintConfig", "prettier", "xo", "standard")
CHECKER_SCRIPT = re.compile(r"test|spec|unit|cover|lint|check|types")


def parse(text: str | bytes | None) -> dict[str, Any]:
    """Empty for a file that is missing or broken."""
    try:
        data = json.loads(text or "{}")
    except (ValueError, RecursionError):
        return {}
    return data if isinstance(data, dict) else {}


def table(data: dict[str, Any], name: str) -> dict[str, str]:
    found = data.get(name)
    return {key: value for key, value in found.items() if isinstance(value, str)} if isinstance(found, dict) else {}


@dataclass(frozen=True)
class Package:
    folder: str
    data: dict[str, Any]

    @classmethod
    def at(cls, tree: Tree, folder: str) -> "Package":
        return cls(folder, parse(tree.text(posixpath.join(folder, MANIFEST))))

    @property
    def name(self) -> str:
        return str(self.data.get("name") or "")

    @property
    def scripts(self) -> dict[str, str]:
        return table(self.data, "scripts")

    @property
    def dependencies(self) -> dict[str, str]:
        return {name: spec for kind in reversed(DEPENDENCIES) for name, spec in table(self.data, kind).items()}

    def path(self, name: str) -> str:
        path = posixpath.normpath(posixpath.join(self.folder, name))
        return "" if path == "." else path

    def holds(self, path: str) -> bool:
        return not self.folder or path.startswith(f"{self.folder}/")

    def local_paths(self) -> list[str]:
        """The folders and archives in the repository that it depends on."""
        return [self.path(found[1]) for spec in self.dependencies.values() if (found := LOCAL.match(spec))]


def glob_pattern(glob: str) -> str:
    """A regular expression for a glob as Node.js tools read it, with braces and groups."""
    pieces = {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]"}

    def translate(found: re.Match[str]) -> str:
        if choices := found["braces"] or found["group"]:
            repeat = (found["repeat"] or "").strip("@")
            return f"(?:{'|'.join(map(glob_pattern, re.split('[,|]', choices)))}){repeat}"
        if found["set"]:
            return f"[{re.escape(found['set'])}]"
        return pieces.get(found[0]) or re.escape(found[0])

    parts = r"\{(?P<braces>[^{}]+)\}|(?P<repeat>[?*+@])?\((?P<group>[^()]+)\)|\[(?P<set>\w+)\]|\*\*/|\*\*|."
    return re.sub(parts, translate, glob)


def folders_above(path: str) -> Iterator[str]:
    while path:
        path = posixpath.dirname(path)
        yield path


def _workspace_globs(tree: Tree, package: Package) -> list[str]:
    import yaml

    listed = package.data.get("workspaces")
    if text := tree.text(package.path(PNPM_WORKSPACE)):
        try:
            listed = yaml.safe_load(text)
        except yaml.YAMLError:
            return []
    globs = listed.get("packages") if isinstance(listed, dict) else listed
    return [str(glob) for glob in globs] if isinstance(globs, list) else []


def _is_member(folder: str, workspace: Package, globs: Sequence[str]) -> bool:
    matching = [glob for glob in globs if re.fullmatch(glob_pattern(workspace.path(glob.removeprefix("!"))), folder)]
    return bool(matching) and not any(glob.startswith("!") for glob in matching)


def project_root(tree: Tree, path: str) -> str | None:
    """The nearest package that holds a file, or the workspace that the package belongs to."""
    in_tests = TEST_FOLDER.search(path)  # a manifest among tests is a fixture
    folders = folders_above(path[: in_tests.end() - 1] if in_tests else path)
    above = [Package.at(tree, folder) for folder in folders if posixpath.join(folder, MANIFEST) in tree]
    # A manifest may be there only to set the module type.
    packages = [package for package in above if package.scripts or package.dependencies or package is above[-1]]
    if not packages:
        return None
    nearest = packages[0]
    for outer in reversed(above):
        if outer is not nearest and _is_member(nearest.folder, outer, _workspace_globs(tree, outer)):
            return outer.folder
    return nearest.folder


def local_packages(tree: Tree, root: str) -> list[Package]:
    """The package at the root, its workspace's members, and the folders that any of them depends on."""
    found = {root: Package.at(tree, root)}
    if globs := _workspace_globs(tree, found[root]):
        manifests = (path for path in tree if path.endswith(f"/{MANIFEST}") and "node_modules/" not in path)
        folders = (folder for folder in map(posixpath.dirname, manifests) if _is_member(folder, found[root], globs))
        found |= {folder: Package.at(tree, folder) for folder in folders}
    packages = list(found.values())
    for package in packages:
        for folder in package.local_paths():
            if folder not in found and posixpath.join(folder, MANIFEST) in tree:
                packages.append(found.setdefault(folder, Package.at(tree, folder)))
    return packages


def with_checkers_of(attempt: bytes, merged: bytes | None) -> bytes:
    """The attempt's manifest, with the merged one's scripts and sections for tests and linters."""
    mine, theirs = parse(attempt), parse(merged)
    mixed = {name: value for name, value in mine.items() if name not in CHECKER_SECTIONS}
    mixed |= {name: theirs[name] for name in CHECKER_SECTIONS if name in theirs}
    scripts = {name: script for name, script in table(mine, "scripts").items() if not CHECKER_SCRIPT.search(name)}
    scripts |= {name: script for name, script in table(theirs, "scripts").items() if CHECKER_SCRIPT.search(name)}
    if scripts != table(mine, "scripts"):
        mixed["scripts"] = scripts
    if not mine or mixed == mine:
        return attempt  # a file that the patch broke stays broken
    indent = re.search(rb'^([ \t]+)"', attempt, re.M)
    text = json.dumps(mixed, indent=indent[1].decode() if indent else 2, ensure_ascii=False)
    return f"{text}\n".encode(errors="backslashreplace")
