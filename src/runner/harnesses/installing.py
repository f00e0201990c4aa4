"""Installs an agent program, once, into a layer of its own."""

import configparser
import json
import re
import tomllib
from contextlib import suppress
from dataclasses import replace
from datetime import date
from pathlib import Path

from packaging.utils import canonicalize_name

from runner.environments.workspace import WorkspaceFactory
from runner.errors import SetupError
from runner.providers.protocols.fields import value_at
from runner.sandbox.base import Recipe
from runner.sandbox.layers import BuildError, Layer
from runner.storage.git import Tree
from runner.toolchains.host import install_folder
from runner.toolchains.python import interpreters
from runner.toolchains.python.uv import with_uv

NPM_VARIABLES = ("npm_config_*", "NPM_CONFIG_*", "NPM_TOKEN")
# An old setup.py may be Python 2, which `ast` cannot read.
NAME_IN_SETUP_PY = re.compile(r"""(?:^|setup\()\s*"?name"?\s*[=:]\s*["']([\w.-]+)""", re.MULTILINE | re.IGNORECASE)


def install(
    workspaces: WorkspaceFactory, program: str, version: str, script: str, python: str | None, node: int | None
) -> Layer:
    recipe = Recipe(
        name=f"agent-{program}",
        script=f"{Path(__file__).with_name('install.sh').read_text()}\n{script}",
        key=(date.today().isoformat(),) if version == "latest" else (),
        variables={"VERSION": version},
    )
    if node is not None:
        recipe = _with_node(recipe, node, workspaces.on_host)
    if python is not None:
        recipe = with_uv(_with_python(recipe, python, workspaces.on_host), workspaces.on_host)
    try:
        return workspaces.install(recipe)
    except BuildError as error:
        raise SetupError(f"Cannot install {program} {version}. {error}") from None


def _with_node(recipe: Recipe, oldest: int, on_host: bool) -> Recipe:
    host_node = install_folder("node") if on_host else ""
    return replace(
        recipe,
        variables={**recipe.variables, "OLDEST_NODE": str(oldest), "HOST_NODE": host_node},
        host_paths=(*recipe.host_paths, host_node) if on_host else recipe.host_paths,
        host_variables=NPM_VARIABLES,
        host_files=(".npmrc",),
    )


def _with_python(recipe: Recipe, versions: str, on_host: bool) -> Recipe:
    """The host's interpreter if one suits; otherwise uv finds or fetches one."""
    installed = interpreters.installed() if on_host else {}
    python = installed.get(interpreters.choose(list(installed), versions, "", "") or "")
    if python:
        recipe = replace(recipe, host_paths=(*recipe.host_paths, str(python.parent.parent)))
    return replace(recipe, variables={**recipe.variables, "PYTHON": str(python or versions)})


def project_copy(lock: str, snapshot: Tree) -> str | None:
    """The line of a program's lock, if any, whose package is the one that this repository publishes."""
    names = {canonicalize_name(name) for name in _published_names(snapshot) if isinstance(name, str)}
    packages = lock.splitlines()[1:]  # after the program's own version
    return next((line for line in packages if canonicalize_name(line.partition("==")[0]) in names), None)


def _published_names(snapshot: Tree) -> list[object]:
    names: list[object] = NAME_IN_SETUP_PY.findall(snapshot.text("setup.py"))
    with suppress(ValueError):
        pyproject = tomllib.loads(snapshot.text("pyproject.toml"))
        names += [value_at(pyproject, "project", "name"), value_at(pyproject, "tool", "poetry", "name")]
    with suppress(ValueError):
        names.append(value_at(json.loads(snapshot.read("package.json") or b""), "name"))
    with suppress(configparser.Error):
        setup_cfg = configparser.RawConfigParser(strict=False)
        setup_cfg.read_string(snapshot.text("setup.cfg"))
        names.append(setup_cfg.get("metadata", "name"))
    return names
