"""Gets `uv` into a build, pointed at the host's package index."""

import configparser
import os
import shlex
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path

from uv import find_uv_bin

from runner.sandbox.base import Recipe

PIP_CONFIGS = ("/etc/pip.conf", "~/.pip/pip.conf", "~/.config/pip/pip.conf")
INDEX_VARIABLES = ("UV_INDEX*", "UV_DEFAULT_INDEX", "UV_EXTRA_INDEX_URL", "UV_INSECURE_HOST", "UV_HTTP_TIMEOUT")
UV_VARIABLE_OF_PIP_OPTION = {
    "index-url": "UV_INDEX_URL",
    "extra-index-url": "UV_EXTRA_INDEX_URL",
    "trusted-host": "UV_INSECURE_HOST",
}
UV_SETTINGS = """export UV_CACHE_DIR="$OWNBENCH_CACHE/uv" UV_PYTHON_INSTALL_DIR="$OWNBENCH_ENV/python"
export UV_LINK_MODE=copy UV_NO_PROGRESS=1
"""
INSTALL_UV = """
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
    variables = {}
    for option, uv_variable in UV_VARIABLE_OF_PIP_OPTION.items():
        pip_variable = "PIP_" + option.upper().replace("-", "_")
        in_file = pip.get("install", option, fallback=pip.get("global", option, fallback=""))
        value = " ".join(os.environ.get(pip_variable, in_file).split())
        if value:
            variables[pip_variable] = value
            variables[uv_variable] = os.environ.get(uv_variable, value)
    return variables


def with_uv(recipe: Recipe, on_host: bool) -> Recipe:
    """The same recipe, whose script can call `"$UV"`."""
    host_paths = recipe.host_paths
    if on_host:
        program = str(Path(find_uv_bin()).resolve())
        get_uv = f"UV={shlex.quote(program)}\n"
        host_paths += (program,)
    else:
        get_uv = INSTALL_UV.format(version=version("uv"))
    return replace(
        recipe,
        script=UV_SETTINGS + get_uv + recipe.script,
        host_paths=host_paths,
        host_variables=(*recipe.host_variables, *INDEX_VARIABLES),
        host_files=(*recipe.host_files, ".netrc", ".config/uv/uv.toml"),
        secrets={**_index_settings(), **recipe.secrets},
    )
