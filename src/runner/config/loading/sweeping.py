"""Expands a command line into its runs, and composes the files of each."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any

from runner.config.loading.composing import LAUNCHER_OR_SWEEPER, NO_LAUNCHERS, ComposedFiles, compose_files
from runner.config.loading.interpolation import resolve_alone
from runner.config.loading.overrides import ConfigOverride, did_you_mean
from runner.config.loading.search_path import EXPERIMENT, GROUPS, options
from runner.config.loading.values import (
    FUNCTION_CALL,
    MOST_RUNS,
    parse_nested,
    quote,
    split_commas,
    sweep_values,
    unescape,
)
from runner.errors import SetupError

SHARED_BY_A_SWEEP = ("home", "out", "executor", "workers", "tracking", "limits.run_usd", "limits.run_tokens")
SWEEP_KEY = "hydra.sweeper.params"


@dataclass(frozen=True)
class RunInputs:
    """One run's files and overrides, before they are put together."""

    files: ComposedFiles
    overrides: Sequence[ConfigOverride]  # all that make this run
    assignments: Sequence[ConfigOverride]  # those that set or delete a value, rather than choose a file
    varied: Sequence[ConfigOverride]  # those that are swept


def compose_runs(typed: Sequence[ConfigOverride], config_name: str, multirun: bool) -> list[RunInputs]:
    latest = {(override.key, override.deletes): override for override in typed}.values()
    for_hydra = [override for override in latest if override.key.startswith(("hydra.", "hydra/"))]
    given = [override for override in latest if override not in for_hydra]
    compose = cache(partial(compose_files, config_name))

    # The files can ask for a sweep, so they are read once before it is known.
    files = compose(_separate(_before_sweeping(given))[0])
    for override in for_hydra:
        files = _override_hydra(files, override)
    multirun = multirun or files.mode == "MULTIRUN"
    axes = _axes_of(given) if multirun else {}
    is_asked_for = any(override.key.startswith((EXPERIMENT, SWEEP_KEY)) for override in latest)
    if multirun or (is_asked_for and files.mode != "RUN"):
        axes = _axes_in(files, given) | axes
    _check(axes)
    out = (files.sweep_dir if axes else None) or files.run_dir
    if out and not files.values.get("out") and all(override.key != "out" for override in given):
        given.append(ConfigOverride("out", quote(out)))

    runs = []
    for varied in itertools.product(*axes.values()):
        overrides = list({(override.key, override.deletes): override for override in (*given, *varied)}.values())
        choices, assignments = _separate(overrides)
        runs.append(RunInputs(compose(choices), overrides, assignments, varied))
    return runs


def _before_sweeping(given: Sequence[ConfigOverride]) -> list[ConfigOverride]:
    """The choices, each swept one at its first value. Swept experiments have no say in the sweep."""
    choices = []
    for override in given:
        if override.key not in (*GROUPS, EXPERIMENT) and not _chooses_a_file(override):
            continue
        values = sweep_values(override, list(options(override.key)))
        if not values:
            choices.append(override)
        elif override.key != EXPERIMENT and values[0] in options(override.key):
            choices.append(replace(override, text=values[0]))
    return choices


def _override_hydra(files: ComposedFiles, override: ConfigOverride) -> ComposedFiles:
    key = override.key
    text = "" if override.deletes else unescape(override.text)
    if key == "hydra.mode":
        if text not in ("RUN", "MULTIRUN", ""):
            raise SetupError(f"{override}: the modes are RUN and MULTIRUN.")
        return replace(files, mode=text)
    if key == "hydra.run.dir":
        return replace(files, run_dir=text)
    if key == "hydra.sweep.dir":
        return replace(files, sweep_dir=text)
    if key == SWEEP_KEY:
        table = parse_nested(text or "{}")
        if not isinstance(table, dict):
            raise SetupError(f"{override} should look like {{key:'a,b'}}.")
        return replace(files, sweep=files.sweep | table if table else {})
    if key.startswith(f"{SWEEP_KEY}."):
        sweep: dict[str, Any] = files.sweep | {key.removeprefix(f"{SWEEP_KEY}."): text}
        return replace(files, sweep={name: values for name, values in sweep.items() if values != ""})
    if not LAUNCHER_OR_SWEEPER.match(key):
        raise SetupError(
            f"{key} has no effect in ownbench. Hydra's keys that do are hydra.mode, hydra.run.dir, hydra.sweep.dir "
            f"and {SWEEP_KEY}; -v shows the log."
        )
    if text != "basic":
        raise SetupError(NO_LAUNCHERS)
    return files


def _axes_of(overrides: Sequence[ConfigOverride]) -> dict[str, list[ConfigOverride]]:
    """Each swept key, with one override for each of its values."""
    axes = {}
    for override in overrides:
        if not override.deletes and (values := sweep_values(override, list(options(override.key)))):
            axes[override.key] = [replace(override, text=text) for text in dict.fromkeys(values)]
    return axes


def _axes_in(files: ComposedFiles, given: Sequence[ConfigOverride]) -> dict[str, list[ConfigOverride]]:
    """Those of `hydra.sweeper.params`. A key that is typed wins."""
    axes: dict[str, list[ConfigOverride]] = {}
    for name, value in files.sweep.items():
        key, text = name.lstrip("+"), str(value)
        if text.startswith("${oc.env:"):  # the variable may hold several values
            text = resolve_alone(key, text)
        if all(override.key != key for override in given):
            override = ConfigOverride(key, text, prefix=name.removesuffix(key))
            axes |= _axes_of([override]) or {key: [override]}
    return axes


def _check(axes: dict[str, list[ConfigOverride]]) -> None:
    size = 1
    for key, overrides in axes.items():
        if any(f"{key}.".startswith(f"{shared}.") for shared in SHARED_BY_A_SWEEP):
            raise SetupError(f"{key} holds for a whole sweep, so it takes one value. Put quotes around a comma in it.")
        size *= len(overrides)
    if size > MOST_RUNS:
        raise SetupError(f"The sweep has more than {MOST_RUNS} runs. Vary less at once.")


def _chooses_a_file(override: ConfigOverride) -> bool:
    """For the user's own groups, such as `+limits=tight` for conf/limits/tight.yaml."""
    return unescape(override.text) in options(override.key)


def _separate(overrides: Sequence[ConfigOverride]) -> tuple[tuple[ConfigOverride, ...], list[ConfigOverride]]:
    """The choices of files, which Hydra applies, and the assignments."""
    choices: dict[str, ConfigOverride] = {}
    assignments = []
    for override in overrides:
        group = override.key
        if override.deletes:
            choices.pop(group, None)
            if group != EXPERIMENT:
                assignments.append(override)
        elif group in (*GROUPS, EXPERIMENT):
            name = resolve_alone(group, unescape(override.text)).removesuffix(".yaml")
            if group == "model" and _is_model_id(name):
                assignments.insert(0, ConfigOverride("model.id", name))
                name = "reference"  # the file that sets nothing else
            _check_option(group, name)
            choices[group] = ConfigOverride(group, name, prefix="+" if group == EXPERIMENT else "")
        elif _chooses_a_file(override):
            choices[group] = replace(override, text=unescape(override.text))
        else:
            assignments.append(override)
    return tuple(choices.values()), assignments


def _is_sweep(text: str) -> bool:
    return len(split_commas(text)) > 1 or bool(FUNCTION_CALL.fullmatch(text))


def _is_model_id(name: str) -> bool:
    return "/" in name and not _is_sweep(name) and name not in options("model")


def _check_option(group: str, name: str) -> None:
    known = options(group)
    if name not in known:
        hint = " To sweep over several, add -m." if _is_sweep(name) else did_you_mean(name, known)
        other = ", or any provider/id" if group == "model" else ""
        raise SetupError(f"There is no {group} `{name}`.{hint} Known: {', '.join(known)}{other}.")
