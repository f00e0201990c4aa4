"""Installs an agent program, once, into a layer of its own."""

import re
from dataclasses import replace
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING

from packaging.utils import canonicalize_name

from runner.errors import SetupError
from runner.harnesses.base import Assignment
from runner.sandbox.base import Recipe
from runner.sandbox.layers import BuildError, Layer
from runner.storage.git import Tree
from runner.toolchains.host import install_folder
from runner.toolchains.python import interpreters
from runner.toolchains.python.uv import with_uv

if TYPE_CHECKING:
    from runner.harnesses.command import Command

NPM_VARIABLES = ("npm_config_*", "NPM_CONFIG_*", "NPM_TOKEN")


def install(harness: "Command", assignment: Assignment) -> Layer:
    on_host = assignment.workspaces.on_host
    recipe = Recipe(
        name=f"agent-{harness.program}",
        script=f"{Path(__file__).with_name('install.sh').read_text()}\n{harness.install}",
        key=(date.today().isoformat(),) if harness.version == "latest" else (),
        variables={"VERSION": harness.version},
    )
    if harness.node is not None:
        recipe = _with_node(recipe, harness.node, on_host)
    if harness.python is not None:
        recipe = with_uv(_with_python(recipe, harness.python, on_host), on_host)
    try:
        layer = assignment.workspaces.install(recipe)
    except BuildError as error:
        raise SetupError(f"Cannot install {harness.program} {harness.version}. {error}") from None
    if not harness.allow_project_copy and (copy := _project_copy(layer.lock, assignment.snapshot)):
        raise SetupError(
            f"{harness.program} itself needs {copy}, a release of the project under test in which the agent could read "
            "the fixes. Use another harness, or accept that with harness.allow_project_copy=true."
        )
    return layer


def _with_node(recipe: Recipe, oldest: int, on_host: bool) -> Recipe:
    folders = (install_folder("node"),) if on_host else ()
    return replace(
        recipe,
        variables={**recipe.variables, "OLDEST_NODE": str(oldest), "HOST_NODE": "".join(folders)},
        host_paths=(*recipe.host_paths, *folders),
        host_variables=NPM_VARIABLES,
        host_files=(".npmrc",),
    )


def _with_python(recipe: Recipe, versions: str, on_host: bool) -> Recipe:
    """The host's interpreter if one suits; otherwise uv finds or fetches one."""
    installed = interpreters.installed() if on_host else {}
    found = installed.get(interpreters.choose(list(installed), versions, "", "") or "")
    return replace(
        recipe,
        variables={**recipe.variables, "PYTHON": str(found or versions)},
        host_paths=(*recipe.host_paths, *([str(found.parent.parent)] if found else [])),
    )


def _project_copy(lock: str, snapshot: Tree) -> str | None:
    """The line of the lock, if any, whose package is the one that this repository publishes."""
    declared = (
        re.search(r"""^\s*"?name"?\s*[=:]\s*["']?([@\w./-]+)""", snapshot.text(path), re.MULTILINE)
        for path in ("pyproject.toml", "setup.cfg", "setup.py", "package.json")
    )
    names = {canonicalize_name(found[1]) for found in declared if found}
    return next((line for line in lock.splitlines()[1:] if canonicalize_name(line.split("==")[0]) in names), None)
