"""Composes the config files with Hydra."""

import io
import logging
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hydra import compose, initialize
from hydra.core.config_search_path import ConfigSearchPath
from hydra.core.global_hydra import GlobalHydra
from hydra.core.object_type import ObjectType
from hydra.core.plugins import Plugins
from hydra.errors import HydraException
from hydra.plugins.config_source import ConfigResult, ConfigSource
from hydra.plugins.search_path_plugin import SearchPathPlugin
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException
from yaml import YAMLError

from runner.config.loading.interpolation import map_text
from runner.config.loading.keys import TARGET
from runner.config.loading.overrides import ConfigOverride
from runner.config.loading.search_path import (
    EXPERIMENT,
    EXPERIMENT_FOLDERS,
    GROUPS,
    PRIMARY_CONFIG,
    candidates,
    find_file,
)
from runner.config.loading.values import quote
from runner.config.root import PLUGINS
from runner.errors import SetupError
from runner.storage.files import read_text

logger = logging.getLogger(__name__)

# OmegaConf refuses to hold shell code such as `${1:-x}`, so inside it a private-use character stands for the `$`.
DISGUISED = "\ue000{"
PACKAGE_HEADER = re.compile(r"\s*#\s*@package +(\S+)")
LAUNCHER_OR_SWEEPER = re.compile(r"hydra[./](launcher|sweeper)(?!\.params)")
NO_LAUNCHERS = (
    "ownbench takes no Hydra launcher or sweeper plug-in, because the runs of a sweep share one budget. "
    "To spread the work over machines, use executor=ray."
)


def _plain(config: Any) -> Any:
    return map_text(OmegaConf.to_container(config), lambda _, text: text.replace(DISGUISED, "${"))


def to_yaml(value: Any) -> str:
    """YAML as Hydra writes it, which quotes the text that it would read back as a number."""
    disguised = map_text(value, lambda _, text: text.replace("${", DISGUISED))
    return OmegaConf.to_yaml(disguised).replace(DISGUISED, "${")


class SearchPathSource(ConfigSource):
    """Shows Hydra the folders of `search_path` as one."""

    @staticmethod
    def scheme() -> str:
        return "ownbench"

    def available(self) -> bool:
        return True

    def is_group(self, config_path: str) -> bool:
        return any(map(Path.is_dir, candidates(config_path)))

    def is_config(self, config_path: str) -> bool:
        return find_file(config_path) is not None

    def list(self, config_path: str, results_filter: ObjectType | None) -> list[str]:
        pattern = "*/" if results_filter == ObjectType.GROUP else "*.yaml"
        return sorted({path.stem for folder in candidates(config_path) for path in folder.glob(pattern)})

    def load_config(self, config_path: str) -> ConfigResult:
        file = find_file(config_path)
        assert file, "Hydra asks is_config first"
        logger.debug("Reading %s", file)
        text = read_text(file)
        try:
            config = OmegaConf.load(io.StringIO(text.replace("${", DISGUISED)))
        except (YAMLError, OmegaConfBaseException, OSError) as error:
            raise SetupError(f"{file} cannot be read: {error}".replace(DISGUISED, "${")) from None
        if isinstance(config, DictConfig) and OmegaConf.is_list(config.get("defaults")):
            config.defaults = _plain(config.defaults)  # Hydra resolves these itself
        header = PACKAGE_HEADER.match(text)
        return ConfigResult(self.provider, self.full_path(), config, {"package": header[1] if header else None})


class OwnbenchSearchPath(SearchPathPlugin):
    def manipulate_search_path(self, search_path: ConfigSearchPath) -> None:
        search_path.append("ownbench", "ownbench://")


Plugins.instance().register(SearchPathSource)
Plugins.instance().register(OwnbenchSearchPath)


@dataclass(frozen=True)
class ComposedFiles:
    """What the files say, with nothing resolved. The last four fields come from their `hydra` key."""

    values: dict[str, Any]
    choices: dict[str, str]  # the file that was chosen in each group
    mode: str | None
    sweep: dict[str, Any]
    run_dir: str | None
    sweep_dir: str | None


@contextmanager
def _hydra() -> Iterator[None]:
    try:
        with initialize(version_base="1.3", job_name="ownbench"):
            yield
    except (HydraException, OmegaConfBaseException, ValueError) as error:
        message = str(error).split("\nConfig search path")[0].split("\n    object_type")[0].strip()
        if LAUNCHER_OR_SWEEPER.search(message):
            raise SetupError(NO_LAUNCHERS) from None
        raise SetupError(f"The config cannot be read: {message or error.__cause__}") from None


def _compose(name: str, choices: Sequence[ConfigOverride]) -> ComposedFiles:
    overrides = [f"{choice.prefix}{choice.key}={quote(choice.text)}" for choice in choices]
    with _hydra():
        config = compose(name, overrides, return_hydra_config=True)
    values = _plain(config)
    hydra = values.pop("hydra")
    if values.keys() & EXPERIMENT_FOLDERS:
        raise SetupError("An experiment's file must start with the line `# @package _global_`.")
    for part, basic in (("launcher", ".BasicLauncher"), ("sweeper", ".BasicSweeper")):
        if not hydra[part].get(TARGET, "").endswith(basic):
            raise SetupError(NO_LAUNCHERS)

    def own_dir(part: str) -> str | None:
        """Only Hydra's own default holds an interpolation that is not disguised."""
        if OmegaConf.is_interpolation(config.hydra[part], "dir"):
            return None
        return str(hydra[part]["dir"])

    mode = config.hydra.mode
    return ComposedFiles(
        values=values,
        choices=hydra["runtime"]["choices"],
        mode=mode.name if mode else None,
        sweep=hydra["sweeper"]["params"] or {},
        run_dir=own_dir("run"),
        sweep_dir=own_dir("sweep"),
    )


def _groups_in_defaults(name: str) -> set[str]:
    with _hydra():  # as a sweep, in which a group may still be `???`
        config = GlobalHydra.instance().config_loader().load_configuration(name, [], RunMode.MULTIRUN)
    return set(config.hydra.runtime.choices)


def compose_files(name: str, choices: Sequence[ConfigOverride]) -> ComposedFiles:
    """`name` is the primary config, and each choice names a file of a group."""
    if name == PRIMARY_CONFIG:
        return _compose(name, choices)
    if not find_file(name):
        raise SetupError(f"There is no config `{name}`. Give the folder that holds it with --config-dir.")
    listed = _groups_in_defaults(name)
    unlisted = set(GROUPS) - listed
    own = [choice for choice in choices if choice.key not in unlisted]
    if EXPERIMENT in listed:
        own = [ConfigOverride(EXPERIMENT, choice.text) if choice.key == EXPERIMENT else choice for choice in own]
    files = _compose(name, own)

    # A saved config has no defaults list. A group that is chosen then replaces its part whole.
    replacing = {choice.key: choice for choice in choices if choice.key in unlisted}
    standard = _compose(PRIMARY_CONFIG, list(replacing.values())).values
    for group in unlisted:
        part = files.values.get(group) or {}
        if group in replacing:
            files.values[group] = standard[group]
        elif group in PLUGINS and isinstance(part, dict) and TARGET not in part:
            files.values[group] = standard[group] | part
    return files
