"""What is installed, and by which package manager. The install sees manifests and locks, and no source."""

import json
import posixpath
import re
import shlex
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from runner.storage.git import Tree
from runner.toolchains.base import Project, folders_above
from runner.toolchains.javascript.manifests import (
    DEPENDENCIES,
    LOCKS,
    MANIFEST,
    PNPM_WORKSPACE,
    NpmPackage,
    local_packages,
    read_json,
)

INSTALL_FIELDS = (
    *DEPENDENCIES,
    *("name", "private", "workspaces", "overrides", "resolutions", "pnpm", "peerDependenciesMeta", "dependenciesMeta"),
    *("installConfig", "allowScripts"),
)
INDEX_FILES = (".npmrc", ".yarnrc", ".yarnrc.yml")
INDEX_VARIABLES = ("npm_config_*", "NPM_CONFIG_*", "NPM_TOKEN", "NODE_AUTH_TOKEN", "YARN_NPM_*", "YARN_REGISTRY")
MANAGER_FILES = (*LOCKS, *INDEX_FILES, PNPM_WORKSPACE, ".pnpmfile.cjs", ".pnpmfile.mjs")
MANAGER_FOLDERS = ("patches/", ".yarn/releases/", ".yarn/plugins/", ".yarn/patches/")
OLDEST_PNPM = 7  # earlier ones cannot download on Node.js 20
PNPM_OF_LOCK_FORMAT = {5: 7, 6: 8}
# Locks run to megabytes, and Yarn 1's is not YAML, so only the line that gives the format is read.
PNPM_LOCK_FORMAT = re.compile(r"\AlockfileVersion: \W?(\d+)")
YARN_LOCK_FORMAT = re.compile(r"^__metadata:\s+version: (\d+)", re.M)
DECLARED_MANAGER = re.compile(r"(?P<name>npm|pnpm|yarn)@\D*(?P<major>\d+)")
VARIABLE_REFERENCE = re.compile(r"\$\{([A-Za-z_]\w*)")
PACKAGE_NAME = re.compile(r"(@[\w.-]+/)?\w[\w.-]*")


class NodePackageManager(NamedTuple):
    name: str  # npm, pnpm, yarn, or berry for Yarn from 2 on
    major: int | None = None


def dependency_files(tree: Tree, root: str) -> list[str]:
    named = {posixpath.join(root, name) for name in MANAGER_FILES}
    for package in local_packages(tree, root):
        named.update([package.path(MANIFEST), *package.local_paths()])
    folders = tuple(posixpath.join(root, folder) for folder in MANAGER_FOLDERS)
    return sorted(path for path in tree if path in named or path.startswith(folders))


def install_content(tree: Tree, path: str) -> bytes:
    """A dependency file without what does not affect the install: scripts, descriptions and the project's version."""
    content = tree.read(path) or b""
    folder, name = posixpath.split(path)
    if name == MANIFEST:
        data = read_json(content)
        is_nested = any(posixpath.join(outer, MANIFEST) in tree for outer in folders_above(folder))
        is_workspace = "workspaces" in data or posixpath.join(folder, PNPM_WORKSPACE) in tree
        # Packages that can depend on one another do so by version.
        fields = (*INSTALL_FIELDS, "version") if is_nested or is_workspace else INSTALL_FIELDS
        return json.dumps({field: data[field] for field in fields if field in data}).encode()
    if name in LOCKS and (data := read_json(content)):
        data.pop("version", None)
        data.get("packages", {}).get("", {}).pop("version", None)
        return json.dumps(data).encode()
    return content


def skeleton(tree: Tree, paths: Sequence[str], packages: Sequence[NpmPackage]) -> dict[str, bytes]:
    """The files that the package manager gets. Each manifest names its folder, so that copies of it can be found."""
    files = {path: install_content(tree, path) for path in paths}
    for package in packages:
        path = package.path(MANIFEST)
        files[path] = json.dumps(read_json(files.get(path)) | {"ownbenchFolder": package.folder}).encode()
    return files


def dropped_dependencies(project: Project) -> list[str]:
    """Those of the snapshot that the fix did away with, where they come from an index. Another fix may keep them."""
    dropped: dict[str, str] = {}
    for package in local_packages(project.snapshot, project.root):
        kept = NpmPackage.at(project.tree, package.folder).dependencies
        dropped |= {name: wanted for name, wanted in package.section("dependencies").items() if name not in kept}
    own = {package.name for package in local_packages(project.snapshot, project.root)}
    return [f"{name}@{wanted}" for name, wanted in dropped.items() if name not in own and not set(":/") & set(wanted)]


def package_manager(project: Project) -> NodePackageManager:
    """The one that package.json declares, else the one whose lock is there."""
    declared = DECLARED_MANAGER.match(str(NpmPackage.at(project.tree, project.root).data.get("packageManager")))
    name = declared["name"] if declared else _manager_of_lock(project)
    major = int(declared["major"]) if declared else 0
    if name == "npm":
        return NodePackageManager("npm")
    if name == "pnpm":
        lock_format = _lock_format(PNPM_LOCK_FORMAT, project.text("pnpm-lock.yaml"))
        return NodePackageManager("pnpm", max(major or PNPM_OF_LOCK_FORMAT.get(lock_format, 10), OLDEST_PNPM))
    lock_format = _lock_format(YARN_LOCK_FORMAT, project.text("yarn.lock"))
    if major <= 1 and not lock_format:
        return NodePackageManager("yarn", 1)
    major_of_lock = 4 if lock_format > 6 else 3
    return NodePackageManager("berry", max(major or major_of_lock, 3))


def _manager_of_lock(project: Project) -> str:
    if project.has("pnpm-lock.yaml") or project.has(PNPM_WORKSPACE):
        return "pnpm"
    return "yarn" if project.has("yarn.lock") and not project.has("package-lock.json") else "npm"


def _lock_format(pattern: re.Pattern[str], lock: str) -> int:
    found = pattern.search(lock)
    return int(found[1]) if found else 0


def variables_named_in(texts: Iterable[str]) -> list[str]:
    return sorted({name for text in texts for name in VARIABLE_REFERENCE.findall(text)})


def index_variables() -> tuple[str, ...]:
    """The usual names, and those that the user's own settings refer to. A repository cannot add to them."""
    paths = [Path.home() / name for name in INDEX_FILES]
    return (*INDEX_VARIABLES, *variables_named_in(path.read_text(errors="replace") for path in paths if path.is_file()))


def system_copies(packages: Sequence[NpmPackage], prefixes: Sequence[str]) -> list[str]:
    """Globs of where the system may hold a later release of the project, or an index's credentials."""
    names = [package.name for package in packages if PACKAGE_NAME.fullmatch(package.name)]
    globs = []
    for prefix in dict.fromkeys(("/usr", "/usr/local", *map(shlex.quote, prefixes))):
        modules = f"{prefix}/lib/node_modules"
        folders = (modules, f"{modules}/*/node_modules", f"{modules}/@*/*/node_modules", f"{prefix}/share/nodejs")
        globs += [f"{folder}/{name}" for name in names for folder in folders]
        globs.append(f"{prefix}/etc/npmrc")
    return globs
