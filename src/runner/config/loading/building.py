"""Builds the typed config of a run, refusing what is not in the schema."""

import os
from collections.abc import Collection, Mapping
from contextlib import suppress
from copy import deepcopy
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml
from pydantic import ValidationError

from runner.config.loading.assigning import apply_override
from runner.config.loading.interpolation import resolve, resolve_alone
from runner.config.loading.keys import TARGET, ConfigSchema, fields_of, load_class
from runner.config.loading.overrides import did_you_mean
from runner.config.loading.search_path import GROUPS, options
from runner.config.loading.sweeping import RunInputs
from runner.config.loading.values import unquote
from runner.config.root import PLUGINS, Config
from runner.errors import SetupError
from runner.storage.files import read_text


@dataclass(frozen=True)
class LoadedRun:
    """A run's config, and what it was made from."""

    config: Config
    values: dict[str, Any]  # the files with the overrides applied, and nothing resolved
    composed: RunInputs


def load_run(run: RunInputs) -> LoadedRun:
    values = deepcopy(run.files.values)
    for group in GROUPS:
        if not isinstance(values.setdefault(group, {}), dict):
            raise SetupError(f"In a file, choose {group} under `defaults:`, as `- override /{group}: {values[group]}`.")
    schema = ConfigSchema({group: _plugin_class(group, values[group], run) for group in PLUGINS})
    for override in run.assignments:
        apply_override(values, override, schema)

    hydra = {"job": {"name": "ownbench"}, "runtime": {"cwd": os.getcwd(), "choices": run.files.choices}}
    resolved = resolve(values, schema, hydra)
    plugins = {
        group: _build(kind, resolved[group], f"{group}.", schema.fields) for group, kind in schema.plugins.items()
    }
    return LoadedRun(_build(Config, resolved | plugins, "", schema.fields), values, run)


def load_toolchains() -> dict[str, Any]:
    """Every file in conf/toolchains/, the user's first."""
    toolchains = {}
    for name, file in options("toolchains").items():
        values = _read_yaml(file)
        key = f"toolchains.{name}"
        toolchains[name] = _build(load_class(values.get(TARGET), key), values, f"{key}.", known=())
    return toolchains


def class_of(group: str, option: str) -> Any:
    """The class that a group's file names, if any."""
    target = _read_yaml(options(group)[option]).get(TARGET)
    return load_class(target, group) if target else None


def _plugin_class(group: str, values: Mapping[str, Any], run: RunInputs) -> Any:
    target = values.get(TARGET)
    for override in run.assignments:
        if override.key in (group, f"{group}.{TARGET}"):
            target = None if override.deletes else unquote(override.text)
    if not target:
        raise SetupError(f"Every run needs a choice of {group}, with a `{TARGET}`: {', '.join(options(group))}.")
    return load_class(resolve_alone(group, str(target)), group)


def _read_yaml(file: Path) -> dict[str, Any]:
    try:
        content = yaml.safe_load(read_text(file))
    except yaml.YAMLError as error:
        raise SetupError(f"{file} is not valid YAML: {error}") from None
    return content if isinstance(content, dict) else {}


def _build(kind: Any, values: Mapping[str, Any], prefix: str, known: Collection[str]) -> Any:
    try:
        return kind(**{str(name): value for name, value in values.items() if name != TARGET})
    except ValidationError as error:
        raise SetupError(_explain(error, prefix, known)) from None
    except TypeError as error:
        raise SetupError(f"{prefix.rstrip('.')}: {error}") from None


def _explain(error: ValidationError, prefix: str, known: Collection[str]) -> str:
    problem = error.errors()[0]
    key = (prefix + ".".join(map(str, problem["loc"]))).rstrip(".")
    value = problem["input"]
    if problem["type"] == "extra_forbidden":
        return _explain_unknown_key(key, value, known)
    given = f"={value}" if isinstance(value, str | int | float) else ""
    hint = " To sweep over several, add -m." if problem["type"].endswith("_parsing") and "," in given else ""
    return f"{key}{given}: {problem['msg'].removeprefix('Value error, ')}.{hint}"


def _explain_unknown_key(key: str, value: object, known: Collection[str]) -> str:
    group, _, name = key.partition(".")
    if group in PLUGINS:
        for option in options(group):
            with suppress(SetupError):  # another plug-in that cannot be loaded is beside the point
                if name in dict(fields_of(class_of(group, option))):
                    return f"{key} goes with {group}={option}; add that."
    # `limit.run_usd=3` is refused at `limit`, with the rest of the key in its value.
    typed = f"{key}.{next(iter(value))}" if isinstance(value, dict) and value else key
    hint = did_you_mean(typed, known)
    same_name = [other for other in known if other.endswith(f".{key.rpartition('.')[2]}")]
    if not hint and same_name:
        hint = f" Did you mean {same_name[0]}?"
    return f"There is no key `{key}`.{hint or ' `--cfg` lists the keys.'}"
