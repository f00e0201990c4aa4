"""What is installed, and by which package manager. The install sees manifests and locks, and no source."""

import json
import posixpath
import re
import shlex
from collections.abc import Sequence
from pathlib import Path

from runner.storage.git import Tree
from runner.toolchains.base import Project
from runner.toolchains.javascript.manifests import (
    DEPENDENCIES,
    LOCKS,
    MANIFEST,
    PNPM_WORKSPACE,
    Package,
    folders_above,
    local_packages,
    parse,
)

INSTALL_FIELDS = (
    *DEPENDENCIES,
    *("name", "private", "workspaces", "overrides", "resolutions", "pnpm", "peerDependenciesMeta", "dependenciesMeta"),
    *("installConfig", "allowScripts"),
)
INDEX_FILES = (".npmrc", ".yarnrc", ".yarnrc.yml")
INDEX_VARIABLES = ("npm_config_*", "NPM_CONFIG_*", "NPM_TOKEN", "NODE_AUTH_TOKEN", "YARN_NPM_*", "YARN_REGISTRY")
MANAGER_FILES = (*LOCKS, *INDEX_FILES, PNPM_WORKSPACE, ".pnpmfile.cjs", ".pnpmfile.mjs")
MANAGER_FOLDERS = ("patches", ".yarn/releases", ".yarn/plugins", ".yarn/patches")
PNPM_OF_LOCK = {"5": 7, "6": 8}
OLDEST_PNPM = 7  # earlier ones cannot download on Node.js 20


def dependency_files(tree: Tree, root: str) -> list[str]:
    packages = local_packages(tree, root)
    named = [packages[0].path(name) for name in MANAGER_FILES]
    named += [path for package in packages for path in (package.path(MANIFEST), *package.local_paths())]
    folders = tuple(f"{packages[0].path(folder)}/" for folder in MANAGER_FOLDERS)
    return sorted({path for path in named if path in tree} | {path for path in tree if path.startswith(folders)})


def essentials(tree: Tree, path: str) -> bytes:
    """A dependency file without what leaves the install alone: scripts, descriptions and the project's version."""
    content, name = tree.read(path) or b"", posixpath.basename(path)
    if name == MANIFEST:
        data = parse(content)
        is_root = not any(posixpath.join(folder, MANIFEST) in tree for folder in folders_above(posixpath.dirname(path)))
        stands_alone = is_root and "workspaces" not in data and path.replace(MANIFEST, PNPM_WORKSPACE) not in tree
        fields = INSTALL_FIELDS if stands_alone else (*INSTALL_FIELDS, "version")
        return json.dumps({field: data[field] for field in fields if field in data}).encode()
    if name in LOCKS and (data := parse(content)):
        for part in (data, data.get("packages", {}).get("", {})):
            part.pop("version", None)
        return json.dumps(data).encode()
    return content


def skeleton(project: Project, paths: Sequence[str]) -> dict[str, bytes]:
    """The files that the package manager gets. Each manifest names its folder, so that copies of it can be found."""
    files = {path: essentials(project.tree, path) for path in paths}
    for package in local_packages(project.tree, project.root):
        data = parse(files.get(path := package.path(MANIFEST)))
        files[path] = json.dumps(data | {"ownbenchFolder": package.folder}).encode()
    return files


def manager(project: Project) -> tuple[str, str]:
    """The kind of package manager, and its major version where that matters."""
    declared = re.match(
        r"(npm|pnpm|yarn)@\D*(\d+)", str(Package.at(project.tree, project.root).data.get("packageManager"))
    )
    name, major = (declared[1], int(declared[2])) if declared else ("", 0)
    if name == "pnpm" or (not name and (project.has("pnpm-lock.yaml") or project.has(PNPM_WORKSPACE))):
        lock = re.match(r"lockfileVersion: \W?(\d+)", project.text("pnpm-lock.yaml"))
        return "pnpm", str(max(major or PNPM_OF_LOCK.get(lock[1] if lock else "", 10), OLDEST_PNPM))
    if name == "yarn" or (not name and project.has("yarn.lock") and not project.has("package-lock.json")):
        lock = re.search(r"^__metadata:\s+version: (\d+)", project.text("yarn.lock"), re.M)
        if major > 1 or lock:
            return "berry", str(max(major or (4 if lock and int(lock[1]) > 6 else 3), 3))
        return "yarn", "1"
    return "npm", ""


def variables_named_in(text: str) -> list[str]:
    return sorted(set(re.findall(r"\$\{([A-Za-z_]\w*)", text)))


def index_variables() -> tuple[str, ...]:
    """The usual names, and those that the user's own settings refer to. A repository cannot add to them."""
    own = (path.read_text(errors="replace") for name in INDEX_FILES if (path := Path.home() / name).is_file())
    return (*INDEX_VARIABLES, *variables_named_in("\n".join(own)))


def other_copies(packages: Sequence[Package], prefixes: Sequence[str]) -> list[str]:
    """Where the system may hold a later release of the project, or an index's credentials."""
    globs = []
    for prefix in dict.fromkeys(("/usr", "/usr/local", *map(shlex.quote, prefixes))):
        modules = f"{prefix}/lib/node_modules"
        folders = (modules, f"{modules}/*/node_modules", f"{modules}/@*/*/node_modules", f"{prefix}/share/nodejs")
        names = (package.name for package in packages if re.fullmatch(r"(@[\w.-]+/)?\w[\w.-]*", package.name))
        globs += [f"{folder}/{name}" for name in names for folder in folders]
        globs.append(f"{prefix}/etc/npmrc")
    return globs
