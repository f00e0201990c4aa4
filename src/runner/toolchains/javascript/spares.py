"""Development tools that the tests do not need: linters, bundlers and release scripts.

Without a lock, resolving them takes most of an install's time and is its likeliest way to fail.
"""

import json
import os
import posixpath
import re

from runner.toolchains.base import Project
from runner.toolchains.javascript.manifests import DEPENDENCIES, LOCKS, MANIFEST, Package, table

OTHER_SECTIONS = (*DEPENDENCIES, "scripts", "eslintConfig", "keywords", "description")
RUNNER_SETTINGS = (".mocharc.yml", ".mocharc.yaml", "test/mocha.opts", ".taprc")
IMPORTS_NOTHING = re.compile(r"eslint[^/]*$|\.(md|ya?ml)$")


def _mentions(text: str, name: str) -> bool:
    return bool(re.search(rf"(?<![\w@-]){re.escape(name)}(?![\w-])", text))


def _reached(package: Package, first: list[str]) -> str:
    """The text of some scripts, and of all that they may call."""
    scripts, names = package.scripts, list(first)
    for name in names:
        text = scripts.get(name, "")
        called = [other for other in scripts if _mentions(text, other) or f"{other.partition(':')[0]}:*" in text]
        hooked = (f"{hook}{other}" for other in called if other != "test" for hook in ("pre", "", "post"))
        names += [other for other in hooked if other not in names]
    return "\n".join(scripts.get(name, "") for name in names)


def _imported(project: Project, names: set[str]) -> set[str]:
    quoted = [
        word for name in sorted(names) for quote in "'\"" for end in (quote, "/") for word in ("-e", quote + name + end)
    ]
    found = project.tree.store.git("grep", "-IFoz", *quoted, project.tree.id, "--", project.root or ".", allow=1)
    hits = (os.fsdecode(line).partition(":")[2].partition("\0") for line in found.splitlines())
    return {
        text[1:-1]
        for path, _, text in hits
        if posixpath.basename(path) != MANIFEST and not IMPORTS_NOTHING.search(path)
    }


def spare_tools(project: Project, builds: bool) -> list[str]:
    """Those that only other scripts name, and that no file imports."""
    package = Package.at(project.tree, project.root)
    if any(map(project.has, LOCKS)) or "workspaces" in package.data or "test" not in package.scripts:
        return []
    sections = {name: value for name, value in package.data.items() if name not in OTHER_SECTIONS}
    scripts = _reached(package, ["test", "pretest", "prebuild", "build"] if builds else ["test"])
    needed = "\n".join([scripts, json.dumps(sections), *map(project.text, RUNNER_SETTINGS)])
    tools, all_scripts = table(package.data, "devDependencies"), "\n".join(package.scripts.values())
    spare = {name for name in tools if _mentions(all_scripts, name) and not _mentions(needed, name)}
    spare |= {name for name in tools if "eslint" in name and "eslint" in spare}
    return sorted(spare - _imported(project, spare)) if spare else []
