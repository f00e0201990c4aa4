"""One command line, with the typed config of each of its runs."""

import os
import shlex
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import yaml

from runner.cli.arguments import Arguments
from runner.config.loading.building import LoadedRun, load_run
from runner.config.loading.interpolation import escape
from runner.config.loading.overrides import ConfigOverride
from runner.config.loading.saving import save_hydra_folder
from runner.config.loading.search_path import use_config_dirs
from runner.config.loading.sweeping import compose_runs
from runner.config.loading.values import quote, unescape
from runner.config.root import Config


def _run_name(run: LoadedRun) -> str:
    """The model, then the other values that the sweep varies."""
    varied = {override.key: unescape(override.text) for override in run.composed.varied}
    words = [varied.pop("model", None) or run.config.model.label or run.config.model.id]
    for key, text in varied.items():
        words.append(text if key == "harness" else f"{key}={_relative(text)}")
    return " ".join(words)


def _relative(text: str) -> str:
    """Shorten a path that is inside the working folder."""
    return os.path.relpath(text) if Path(text).is_relative_to(Path.cwd()) else text


def _word(key: str, path: Path) -> str:
    """The override that gives a key exactly this path."""
    text = escape(str(path))
    return f"{key}={quote(text)}" if "," in text or "\\" in text else f"{key}={text}"


@dataclass(frozen=True)
class Invocation:
    """What every verb is given."""

    runs: dict[str, LoadedRun]
    arguments: Arguments
    words: Sequence[str]

    @classmethod
    def of(cls, arguments: Arguments, words: Sequence[str]) -> Self:
        use_config_dirs(arguments.config_dirs)
        composed = compose_runs(arguments.overrides, arguments.config_name, "multirun" in arguments.flags)
        return cls({_run_name(run): run for run in map(load_run, composed)}, arguments, words)

    @property
    def configs(self) -> dict[str, Config]:
        """Each run's config, by the run's name."""
        return {name: run.config for name, run in self.runs.items()}

    @property
    def config(self) -> Config:
        """The first run's, for what all runs share."""
        return self._first.config

    @property
    def _first(self) -> LoadedRun:
        return next(iter(self.runs.values()))

    @property
    def program(self) -> str:
        """How the user starts ownbench."""
        if Path(sys.argv[0]).stem == "ownbench":
            return "ownbench"
        return f"{shlex.quote(_relative(sys.orig_argv[0]))} -m runner"

    def config_text(self) -> str:
        """What `--cfg` prints: one YAML document a run."""
        return yaml.safe_dump_all((config.as_stored() for config in self.configs.values()), sort_keys=False)

    def save_config(self, out: Path, run_folders: Mapping[str, Path] | None = None) -> None:
        """Write `.hydra/` in `out` and in each run's folder. A sweep's `out` gets its first run's config.yaml."""
        overrides = self.arguments.overrides
        if "multirun" in self.arguments.flags:
            overrides = [*overrides, ConfigOverride("hydra.mode", "MULTIRUN")]
        save_hydra_folder(out, self._first.values, overrides)
        for name, folder in (run_folders or {}).items():
            if folder != out:
                save_hydra_folder(folder, self.runs[name].values, self.runs[name].composed.overrides)

    def again(self, out: Path) -> str:
        """The command that resumes this one. An `out` such as `${now:%H}` would not lead to the same folder."""
        is_fixed = self.config.out and "${" not in str(self._first.values["out"])
        words = self.words if is_fixed else [*self.words, _word("out", out)]
        return f"{self.program} {shlex.join(words)}"

    def suggest(self, verb: str, *words: str) -> str:
        home = [_word("home", self.config.home)] if self.config.home else []
        return f"{self.program} {shlex.join([verb, *words, *home])}"
