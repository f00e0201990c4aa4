"""Finds development tools that the tests do not need: linters, bundlers and release scripts.

Without a lock, resolving them takes most of an install's time and is its likeliest way to fail.
"""

import json
import os
import posixpath
import re
from itertools import product

from runner.toolchains.base import Project
from runner.toolchains.javascript.manifests import DEPENDENCIES, LOCKS, MANIFEST, NpmPackage

SECTIONS_THAT_LOAD_NOTHING = (*DEPENDENCIES, "scripts", "eslintConfig", "keywords", "description")
FILE_THAT_LOADS_NOTHING = re.compile(r"eslint[^/]*$|\.(md|ya?ml)$")
RUNNER_SETTINGS = (".mocharc.yml", ".mocharc.yaml", "test/mocha.opts", ".taprc")


def unused_tools(project: Project, builds: bool) -> list[str]:
    """The development dependencies that only other scripts than the tests' name, and that no file imports."""
    package = NpmPackage.at(project.tree, project.root)
    if any(map(project.has, LOCKS)) or "workspaces" in package.data or "test" not in package.scripts:
        return []
    sections = {name: value for name, value in package.data.items() if name not in SECTIONS_THAT_LOAD_NOTHING}
    scripts = _reachable_scripts(package, ["test", "pretest", "prebuild", "build"] if builds else ["test"])
    needed = "\n".join([*scripts, json.dumps(sections), *map(project.text, RUNNER_SETTINGS)])
    all_scripts = "\n".join(package.scripts.values())
    tools = package.section("devDependencies")
    unused = {name for name in tools if _mentions(all_scripts, name) and not _mentions(needed, name)}
    if not unused:
        return []
    if "eslint" in unused:
        unused |= {name for name in tools if "eslint" in name}  # its plugins and shared settings
    return sorted(unused - _quoted_in_files(project, unused))


def _mentions(text: str, name: str) -> bool:
    return bool(re.search(rf"(?<![\w@-]){re.escape(name)}(?![\w-])", text))


def _reachable_scripts(package: NpmPackage, names: list[str]) -> list[str]:
    """The text of some scripts, and of all that they may call."""
    pending, reached = list(names), {}
    while pending:
        name = pending.pop()
        if name in reached:
            continue
        text = reached[name] = package.scripts.get(name, "")
        for other in package.scripts.keys() - {"test"}:
            if _mentions(text, other) or f"{other.partition(':')[0]}:*" in text:
                pending += [f"pre{other}", other, f"post{other}"]
    return list(reached.values())


def _quoted_in_files(project: Project, names: set[str]) -> set[str]:
    """A search of the text, as settings files load tools by name without importing them."""
    patterns = []
    for name, quote in product(sorted(names), "'\""):
        patterns += ["-e", f"{quote}{name}{quote}", "-e", f"{quote}{name}/"]
    output = project.tree.store.git("grep", "-IFoz", *patterns, project.tree.id, "--", project.root or ".", allow=1)
    quoted = set()
    for line in output.splitlines():
        path, _, match = os.fsdecode(line).removeprefix(f"{project.tree.id}:").partition("\0")
        if posixpath.basename(path) != MANIFEST and not FILE_THAT_LOADS_NOTHING.search(path):
            quoted.add(match[1:-1])
    return quoted
