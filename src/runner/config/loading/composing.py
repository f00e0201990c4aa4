"""Composes config files with Hydra, and expands a sweep into its jobs."""

import itertools
from collections.abc import Mapping
from typing import Any, NamedTuple

from hydra import version
from hydra._internal.config_loader_impl import ConfigLoaderImpl
from hydra._internal.config_search_path_impl import ConfigSearchPathImpl
from hydra.core.plugins import Plugins
from hydra.errors import HydraException
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException
from yaml import YAMLError

from runner.config.loading.search_path import EXPERIMENT, GROUPS, bundled, options, own_folders
from runner.config.loading.values import did_you_mean, split_commas, unquote
from runner.errors import SetupError

# Shell code lives under these keys, and its ${...} is the shell's.
UNRESOLVED = ("environment", "gates")
MOST_JOBS = 256
UNREADABLE = (HydraException, OmegaConfBaseException, YAMLError, ValueError, OSError)


class Composed(NamedTuple):
    from_files: dict[str, Any]
    typed: dict[str, str]  # the overrides that are values, not choices of a file
    varied: dict[str, str]  # those that differ between the jobs of a sweep


def compose_jobs(given: Mapping[str, str], multirun: bool) -> list[Composed]:
    axes = {}
    if multirun:
        axes = {
            key: list(dict.fromkeys(values)) for key, text in given.items() if len(values := split_commas(text)) > 1
        }
    if EXPERIMENT in given and EXPERIMENT not in axes:
        swept = _load(_choices({EXPERIMENT: given[EXPERIMENT]})[0]).hydra.sweeper.params or {}
        axes = {key.lstrip("+"): split_commas(str(text)) for key, text in swept.items() if key not in given} | axes
    if len(grid := list(itertools.islice(itertools.product(*axes.values()), MOST_JOBS + 1))) > MOST_JOBS:
        raise SetupError(f"The sweep has more than {MOST_JOBS} jobs. Vary less at once.")
    return [_compose(given, dict(zip(axes, values, strict=True))) for values in grid]


def _compose(given: Mapping[str, str], varied: dict[str, str]) -> Composed:
    choices, typed = _choices({**given, **varied})
    config = _load(choices)
    try:
        for key, text in typed.items():  # so that ${...} in the files sees them
            is_plain = "${" not in text and key.count(".") < 2 and key.partition(".")[0] not in UNRESOLVED
            if is_plain and not OmegaConf.is_config(OmegaConf.select(config, key, throw_on_resolution_failure=False)):
                OmegaConf.update(config, key, unquote(text), force_add=True)
        from_files = {str(key): _plain(config, str(key)) for key in config if key != "hydra"}
    except UNREADABLE as error:
        raise _unreadable(error) from None
    return Composed(from_files, typed, varied)


def _plain(config: DictConfig, key: str) -> Any:
    value = config[key]
    return (
        OmegaConf.to_container(value, resolve=key not in UNRESOLVED, throw_on_missing=True)
        if OmegaConf.is_config(value)
        else value
    )


def _choices(overrides: Mapping[str, str]) -> tuple[list[str], dict[str, str]]:
    """Hydra's overrides, which choose files; and the rest."""
    choices, typed = [], {}
    for key, text in overrides.items():
        if key not in (*GROUPS, EXPERIMENT):
            typed[key] = text
            continue
        name, known = unquote(text).removesuffix(".yaml"), options(key)
        if name in known:
            choices.append(f"+experiments='{name}'" if key == EXPERIMENT else f"{key}='{name}'")
        elif key == "model" and "/" in name and "," not in name:
            choices.append("model=reference")  # the file that sets nothing
            typed = {"model.id": name, **typed}
        else:
            hint = " To sweep over several, add -m." if "," in name else did_you_mean(name, list(known))
            other = ", or any provider/id" if key == "model" else ""
            raise SetupError(f"There is no {key} `{name}`.{hint} Known: {', '.join(known)}{other}.")
    return choices, typed


def _load(choices: list[str]) -> DictConfig:
    version.setbase("1.3")
    Plugins.instance()
    search_path = ConfigSearchPathImpl()
    search_path.append("hydra", "pkg://hydra.conf")
    for folder in (*own_folders(), bundled()):
        if (folder / "conf").is_dir():
            search_path.append("main" if folder == bundled() else "user", f"file://{folder / 'conf'}")
        if any(choice.startswith("+experiments=") for choice in choices) and (folder / "experiments").is_dir():
            search_path.append("experiments", f"file://{folder}")
    search_path.append("schema", "structured://")
    try:
        config = ConfigLoaderImpl(search_path).load_configuration("runner", choices, RunMode.RUN, from_shell=False)
    except UNREADABLE as error:
        raise _unreadable(error) from None
    OmegaConf.set_struct(config, False)
    if "experiments" in config:
        raise SetupError("An experiment's file must start with the line `# @package _global_`.")
    return config


def _unreadable(error: Exception) -> SetupError:
    if isinstance(error, UnicodeDecodeError):
        return SetupError("A file in conf/ or experiments/ is not UTF-8 text. Save it as UTF-8.")
    message = str(error).split("\nConfig search path")[0].split("\n    object_type")[0].strip()
    hint = r" Write \${ where ${ is meant as text." if isinstance(error, OmegaConfBaseException) else ""
    return SetupError(f"The config cannot be read: {message}{hint}")
