"""The command line as people type it. Values stay text here; the schema decides what they mean."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from runner.config.loading.overrides import ConfigOverride, did_you_mean
from runner.config.loading.search_path import PRIMARY_CONFIG
from runner.errors import SetupError

VERBS = {
    "run": "attempt and grade the tasks (the default)",
    "mine": "find and validate tasks, and show why changes were dropped",
    "plan": "show what `run` would do and cost; calls no model",
    "compare": "is the candidate better or worse than the baseline?",
    "review": "judge patches in the browser, blind to the model, or import reviews",
    "report": "write the HTML, Markdown and CSV reports again",
    "export": "write tasks or patches in SWE-bench or Harbor form",
    "ui": "open MLflow at the trend of a run's repository",
    "doctor": "check git, sandboxes, toolchains, keys, disk and tracking",
    "clean": "reclaim environments and caches; never results",
}
FLAGS = {
    "-h": "help",
    "--help": "help",
    "--hydra-help": "help",
    "--version": "version",
    "-m": "multirun",
    "--multirun": "multirun",
    "-v": "verbose",
    "--verbose": "verbose",
    "--resolve": "resolve",  # `--cfg` always resolves
    "--completion": "completion",
    "--complete": "complete",
}
CONFIG_DIR = ("--config-dir", "-cd", "--config-path", "-cp")
CONFIG_NAME = ("--config-name", "-cn")
PRINT_CONFIG = ("--cfg", "-c")
OTHER_HYDRA_FLAGS = {
    ("--info", "-i"): "`--help` lists the choices, and `--cfg` prints the config.",
    ("--package", "-p"): "`--cfg` prints the whole config.",
    ("--run", "-r"): "One run is the default.",
    ("--shell-completion", "-sc"): "Use `--completion`.",
    ("--experimental-rerun",): "Repeat a run with `--config-dir FOLDER/.hydra --config-name config`.",
}
KEY = re.compile(r"(?P<prefix>\+\+?|~|--|)(?P<key>[A-Za-z_][\w./-]*)")


@dataclass
class Arguments:
    """A parsed command line."""

    verb: str = "run"
    flags: set[str] = field(default_factory=set)
    overrides: list[ConfigOverride] = field(default_factory=list)
    config_dirs: list[Path] = field(default_factory=list)
    config_name: str = PRIMARY_CONFIG


def parse(words: Sequence[str]) -> Arguments:
    """Not argparse, since any key can be given as `--key value`, which is how `mlflow run` passes parameters."""
    arguments = Arguments()
    rest = list(words)
    has_verb = False
    while rest:
        word = rest.pop(0)
        if word in FLAGS:
            arguments.flags.add(FLAGS[word])
        elif word in VERBS and not has_verb:
            arguments.verb = word
            has_verb = True
        elif word.startswith("-"):
            _read_option(word, rest, arguments)
        elif "=" in word or word.startswith("~"):
            name, _, text = word.partition("=")
            arguments.overrides.append(_override(name, text))
        else:
            hint = "" if has_verb else did_you_mean(word, VERBS)
            raise SetupError(
                f"`{word}` is neither a verb nor a key=value.{hint or ' Put quotes around a value with spaces.'}"
            )
    return arguments


def _read_option(word: str, rest: list[str], arguments: Arguments) -> None:
    """Take its value from after `=`, or else from `rest`."""
    name, equals, value = word.partition("=")
    for names, instead in OTHER_HYDRA_FLAGS.items():
        if name in names:
            raise SetupError(f"ownbench does not have Hydra's {name}. {instead}")
    if name in PRINT_CONFIG:
        if not equals and rest and rest[0] in ("job", "all", "hydra"):
            value = rest.pop(0)
        if value not in ("job", "all", ""):
            raise SetupError(f"`--cfg {value}` has nothing to show. `--cfg job` prints ownbench's config.")
        arguments.flags.add("config")
        return
    if not equals:
        if not rest:
            raise SetupError(f"`{name}` is no flag, or lacks its value.{did_you_mean(name, FLAGS)}")
        value = rest.pop(0)
    if name in CONFIG_DIR:
        arguments.config_dirs.append(Path(value).expanduser())
    elif name in CONFIG_NAME:
        arguments.config_name = value.removesuffix(".yaml")
    else:
        arguments.overrides.append(_override(name, value))


def _override(name: str, text: str) -> ConfigOverride:
    match = KEY.fullmatch(name)
    if not match:
        hint = " Choose a package in a file's `defaults:`." if "@" in name else ""
        raise SetupError(f"`{name}` is neither a flag nor a key.{hint}")
    return ConfigOverride(match["key"], text, match["prefix"].removeprefix("--"))
