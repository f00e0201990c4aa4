"""Turns composed config into typed settings, refusing what is not in the schema."""

import json
import os
import sys
from collections.abc import Iterator, Mapping
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import Any, get_args, get_origin

import yaml
from pydantic import BaseModel, ValidationError
from pydantic.fields import FieldInfo

from runner.config.loading.search_path import GROUPS, options, own_folders
from runner.config.loading.values import did_you_mean, structure, unquote
from runner.config.root import PLUGINS, Config
from runner.errors import SetupError
from runner.storage.files import read_text

TARGET = "_target_"


def load_class(target: object, key: str) -> Any:
    module, _, name = str(target).rpartition(".")
    if not module.startswith("runner."):
        sys.dont_write_bytecode = True  # the user's repository is never written to
        sys.path += [
            str(path) for folder in own_folders() for path in (folder, folder / "conf") if str(path) not in sys.path
        ]
    try:
        return getattr(import_module(module), name)
    except (ImportError, AttributeError, ValueError) as error:
        raise SetupError(f"{key}.{TARGET}: cannot load {target} ({error}).") from None


def _kinds(annotation: Any) -> Iterator[Any]:
    """The types that a field accepts, unions and annotations opened."""
    origin = get_origin(annotation)
    if origin in (tuple, list, dict) or not get_args(annotation):
        yield origin or annotation
    else:
        for argument in get_args(annotation):
            yield from _kinds(argument)


def _is_settings(kind: Any) -> bool:
    return isinstance(kind, type) and issubclass(kind, BaseModel)


def fields_of(
    settings: Any, prefix: str = "", plugins: Mapping[str, Any] | None = None
) -> Iterator[tuple[str, FieldInfo]]:
    """Every dotted key with its field."""
    for name, field in settings.model_fields.items() if _is_settings(settings) else ():
        yield prefix + name, field
        nested = (plugins or {}).get(name) or next(filter(_is_settings, _kinds(field.annotation)), None)
        yield from fields_of(nested, f"{prefix}{name}.")


def _typed_value(text: str, kinds: set[Any]) -> Any:
    if text == "null" or (not text and type(None) in kinds):
        return None
    if kinds & {tuple, list}:
        return structure(text if text.startswith("[") and text.endswith("]") else f"[{text}]")
    if dict in kinds or any(map(_is_settings, kinds)):
        return structure(text)
    value = os.path.expanduser(unquote(text)) if unquote(text).startswith("~/") else unquote(text)
    return os.path.abspath(value) if Path in kinds else value


def _scalars(value: Any) -> Any:
    """Where the schema takes anything, numbers and booleans are read as JSON reads them."""
    if isinstance(value, dict):
        return {key: _scalars(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(_scalars, value))
    with suppress(ValueError, TypeError):
        return json.loads(value)
    return value


def _apply(data: dict[str, Any], key: str, text: str, fields: Mapping[str, FieldInfo]) -> None:
    parts = key.split(".")
    table = next((name for end in range(len(parts), 0, -1) if (name := ".".join(parts[:end])) in fields), "")
    annotation = fields[table].annotation if table else None
    if table == key:
        value = _typed_value(text, set(_kinds(annotation)))
    elif dict in _kinds(annotation):  # an entry of a table, whose name may hold dots
        entry = get_args(annotation)[-1]
        parts = [*table.split("."), key.removeprefix(f"{table}.")] if entry is not Any else parts
        value = structure(text) if entry is Any else _typed_value(text, set(_kinds(entry)))
    else:
        value = unquote(text)
    if Any in get_args(annotation):
        value = _scalars(value)
    for part in parts[:-1]:
        if not isinstance(data.get(part), dict):
            data[part] = {}
        data = data[part]
    merges = isinstance(value, dict) and isinstance(data.get(parts[-1]), dict)
    data[parts[-1]] = data[parts[-1]] | value if merges else value


def _refusal(error: ValidationError, prefix: str, known: list[str]) -> SetupError:
    problem = error.errors()[0]
    key = prefix + ".".join(map(str, problem["loc"]))
    if problem["type"] != "extra_forbidden":
        given = f"={problem['input']}" if isinstance(problem["input"], str | int | float) else ""
        return SetupError(f"{key.rstrip('.')}{given}: {problem['msg'].removeprefix('Value error, ')}.")
    group, _, name = key.partition(".")
    if group in PLUGINS and (owners := [option for option in options(group) if name in _keys_of(group, option)]):
        return SetupError(f"{key} goes with {group}={owners[0]}; add that.")
    inside = next(iter(problem["input"]), "") if isinstance(problem["input"], dict) else ""
    elsewhere = [other for other in known if other.endswith(f".{key.rpartition('.')[2]}")]
    hint = did_you_mean(f"{key}.{inside}".rstrip("."), known) or (f" Did you mean {elsewhere[0]}?" if elsewhere else "")
    return SetupError(f"There is no key `{key}`.{hint or ' `--cfg` lists the keys.'}")


def _read_yaml(file: Path) -> dict[str, Any]:
    try:
        content = yaml.safe_load(read_text(file))
    except yaml.YAMLError as error:
        raise SetupError(f"{file} is not valid YAML: {error}") from None
    return content if isinstance(content, dict) else {}


def class_of(group: str, option: str) -> Any:
    target = _read_yaml(options(group)[option]).get(TARGET)
    return target and load_class(target, group)


def _keys_of(group: str, option: str) -> list[str]:
    with suppress(SetupError):
        return [key for key, _ in fields_of(class_of(group, option))]
    return []


def _build(kind: Any, keys: Mapping[str, Any], prefix: str, known: list[str]) -> Any:
    try:
        return kind(**{str(name): value for name, value in keys.items() if name != TARGET})
    except ValidationError as error:
        raise _refusal(error, prefix, known) from None
    except TypeError as error:
        raise SetupError(f"{prefix.rstrip('.')}: {error}") from None


def build_config(from_files: dict[str, Any], typed: Mapping[str, str]) -> Config:
    for group in GROUPS:
        if not isinstance(from_files.setdefault(group, {}), dict):
            raise SetupError(
                f"In a file, choose {group} under `defaults:`, as `- override /{group}: {from_files[group]}`."
            )
    classes = {group: load_class(from_files[group].get(TARGET), group) for group in PLUGINS}
    fields = dict(fields_of(Config, plugins=classes))
    for key, text in typed.items():
        _apply(from_files, key, text, fields)
    plugins = {group: _build(kind, from_files[group], f"{group}.", list(fields)) for group, kind in classes.items()}
    config: Config = _build(Config, from_files | plugins, "", list(fields))
    return config


def load_toolchains() -> dict[str, Any]:
    """Every file in conf/toolchains/, the user's first."""
    toolchains = {}
    for name, file in options("toolchains").items():
        keys, prefix = _read_yaml(file), f"toolchains.{name}"
        toolchains[name] = _build(load_class(keys.get(TARGET), prefix), keys, f"{prefix}.", [])
    return toolchains
