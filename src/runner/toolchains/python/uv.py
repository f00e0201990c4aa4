"""Gets `uv` into a build, pointed at the host's package index."""

import configparser
import os
import shlex
from dataclasses import replace
from functools import cache
from importlib.metadata import version
from pathlib import Path

from runner.sandbox.base import Recipe

PIP_CONFIGS = ("/etc/pip.conf", "~/.pip/pip.conf", "~/.config/pip/pip.conf")
INDEX_VARIABLES = ("UV_INDEX*", "UV_DEFAULT_INDEX", "UV_EXTRA_INDEX_URL", "UV_INSECURE_HOST", "UV_HTTP_TIMEOUT")
PIP_VARIABLES = ("PIP_INDEX_URL", "PIP_EXTRA_INDEX_URL", "PIP_TRUSTED_HOST")
SETTINGS = """export UV_CACHE_DIR="$OWNBENCH_CACHE/uv" UV_PYTHON_INSTALL_DIR="$OWNBENCH_ENV/python"
export UV_LINK_MODE=copy UV_NO_PROGRESS=1
"""
FROM_INDEX = """
UV="$OWNBENCH_CACHE/uv-{version}/bin/uv"
if ! "$UV" --version >/dev/null 2>&1; then
  command -v python3 >/dev/null || {{ echo "The image has no python3: set sandbox.base_image." >&2; exit 1; }}
  python3 -m pip install --quiet --disable-pip-version-check --target /tmp/uv uv=={version}
  mkdir -p "$(dirname "$UV")"; cp /tmp/uv/bin/uv "$UV.$HOSTNAME"; mv "$UV.$HOSTNAME" "$UV"
fi
"""


def _index_settings() -> dict[str, str]:
    """uv does not read pip's settings, and that is where most teams keep their index."""
    pip = configparser.RawConfigParser(strict=False)
    pip.read([*map(os.path.expanduser, PIP_CONFIGS), os.environ.get("PIP_CONFIG_FILE", os.devnull)])
    found: dict[str, str] = {}
    for name, variable in zip(PIP_VARIABLES, ("UV_INDEX_URL", "UV_EXTRA_INDEX_URL", "UV_INSECURE_HOST"), strict=True):
        option = name.removeprefix("PIP_").lower().replace("_", "-")
        in_file = pip.get("install", option, fallback=pip.get("global", option, fallback=""))
        if value := " ".join(os.environ.get(name, in_file).split()):
            found |= {name: value, variable: os.environ.get(variable, value)}
    return found


@cache
def _find_uv(on_host: bool) -> tuple[str, tuple[str, ...]]:
    if not on_host:
        return FROM_INDEX.format(version=version("uv")), ()
    from uv import find_uv_bin

    path = str(Path(find_uv_bin()).resolve())
    return f"UV={shlex.quote(path)}\n", (path,)


def with_uv(recipe: Recipe, on_host: bool) -> Recipe:
    """The same recipe, whose script can call `"$UV"`."""
    script, paths = _find_uv(on_host)
    return replace(
        recipe,
        script=SETTINGS + script + recipe.script,
        host_paths=(*recipe.host_paths, *paths),
        host_variables=(*recipe.host_variables, *INDEX_VARIABLES),
        host_files=(*recipe.host_files, ".netrc", ".config/uv/uv.toml"),
        secrets={**_index_settings(), **recipe.secrets},
    )
