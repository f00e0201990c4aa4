"""One invocation: its jobs' typed configs, by name."""

import os
import shlex
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import yaml

from runner.cli.arguments import Arguments
from runner.config.loading.building import build_config
from runner.config.loading.composing import Composed, compose_jobs
from runner.config.loading.values import unquote
from runner.config.root import Config
from runner.errors import SetupError
from runner.storage.files import replace

SHARED_BY_A_SWEEP = ("home", "out", "executor", "workers", "tracking", "limits.run_usd", "limits.run_tokens")


def _name(config: Config, composed: Composed) -> str:
    varied = {key: unquote(text) for key, text in composed.varied.items()}
    model = varied.pop("model", None) or config.model.label or config.model.id
    return " ".join([model, *(text if key == "harness" else f"{key}={_short(text)}" for key, text in varied.items())])


def _short(text: str) -> str:
    return os.path.relpath(text) if os.path.isabs(text) and Path(text).is_relative_to(Path.cwd()) else text


@dataclass(frozen=True)
class Invocation:
    configs: dict[str, Config]
    words: Sequence[str]

    @classmethod
    def of(cls, arguments: Arguments, words: Sequence[str]) -> Self:
        configs = {}
        for composed in compose_jobs(arguments.overrides, "multirun" in arguments.flags):
            for key in composed.varied:
                if any(f"{key}.".startswith(f"{shared}.") for shared in SHARED_BY_A_SWEEP):
                    raise SetupError(
                        f"{key} holds for a whole sweep, so it takes one value. Put quotes around a comma in it."
                    )
            config = build_config(composed.from_files, composed.typed)
            configs[_name(config, composed)] = config
        return cls(configs, words)

    @property
    def config(self) -> Config:
        """The first job's, for what all jobs share."""
        return next(iter(self.configs.values()))

    @property
    def program(self) -> str:
        """How the user starts ownbench."""
        if Path(sys.argv[0]).stem == "ownbench":
            return "ownbench"
        python = sys.orig_argv[0]
        return f"{shlex.quote(_short(python))} -m runner"

    def config_text(self) -> str:
        """What `--cfg` prints: one YAML document a run."""
        return yaml.safe_dump_all((config.as_stored() for config in self.configs.values()), sort_keys=False)

    def save_config(self, out: Path, run_folders: Mapping[str, Path] | None = None) -> None:
        """Write `.hydra/` in each run's folder, or in `out` when there are no runs."""
        for name, folder in (run_folders or {next(iter(self.configs)): out}).items():
            text = yaml.safe_dump(self.configs[name].as_stored(), sort_keys=False)
            replace(folder / ".hydra/config.yaml", text.encode())

    def again(self, out: Path) -> str:
        """The command that resumes this one."""
        words = self.words if self.config.out else [*self.words, f"out={out}"]
        return f"{self.program} {shlex.join(words)}"

    def suggest(self, verb: str, *words: str) -> str:
        home = [f"home={self.config.home}"] if self.config.home else []
        return f"{self.program} {shlex.join([verb, *words, *home])}"
