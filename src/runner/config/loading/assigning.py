"""Applies `key=value` and `~key` to the composed files. The key's type decides what the text means."""

import json
import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from types import NoneType
from typing import Any

from runner.config.loading.interpolation import ESCAPED_SHELL_VARIABLE, escape, map_text
from runner.config.loading.keys import ConfigSchema, ValueType
from runner.config.loading.overrides import ConfigOverride, did_you_mean
from runner.config.loading.values import evaluate, parse_nested, unescape, unquote
from runner.errors import SetupError


def apply_override(values: dict[str, Any], override: ConfigOverride, schema: ConfigSchema) -> None:
    """`+key` and `++key` mean `key`: the schema says which keys exist, whether or not a file sets them."""
    path, kind = schema.locate(override.key)
    table, name = _parent(values, path), path[-1]
    if override.deletes:
        _delete(table, name, override, schema)
        return
    value = _read(override, kind, schema)
    if isinstance(value, dict) and isinstance(table.get(name), dict):
        value = table[name] | value
    table[name] = value


def _parent(values: dict[str, Any], path: Sequence[str]) -> dict[str, Any]:
    for name in path[:-1]:
        if not isinstance(values.get(name), dict):
            values[name] = {}
        values = values[name]
    return values


def _delete(table: dict[str, Any], name: str, override: ConfigOverride, schema: ConfigSchema) -> None:
    """The key goes back to its default."""
    if name not in table and override.key not in schema.fields:
        raise SetupError(f"{override}: there is no such key to delete.{did_you_mean(override.key, schema.fields)}")
    value = table.pop(name, None)
    if override.text and str(value) != str(_read(override, schema.locate(override.key)[1], schema)):
        raise SetupError(f"{override}: its value is not {override.text}. Leave the value out: ~{override.key}.")


def _read(override: ConfigOverride, kind: ValueType, schema: ConfigSchema) -> Any:
    if kind.is_shell_code:
        return _typed_value(override.text, kind, keep_backslashes=True)
    if not schema.is_near_the_shell(override.key):
        return _typed_value(evaluate(override), kind, keep_backslashes=False)
    value = _typed_value(evaluate(override), kind, keep_backslashes=True)
    return map_text(value, lambda _, text: escape(text, ESCAPED_SHELL_VARIABLE))


def _typed_value(text: str, kind: ValueType, keep_backslashes: bool) -> Any:
    if text == "null" or (not text and kind.accepts(NoneType)):
        return None
    if (kind.entries or kind).accepts(Any):
        return map_text(parse_nested(text), lambda _, item: _json_or_text(item))
    if kind.accepts(tuple, list):
        is_bracketed = text.startswith("[") and text.endswith("]")
        return parse_nested(text if is_bracketed else f"[{text}]")
    if kind.accepts(dict) or kind.settings:
        return parse_nested(text)
    text = unquote(text) if keep_backslashes else unescape(text)
    if text.startswith("~/"):
        text = os.path.expanduser(text)
    if kind.accepts(Path) and not text.startswith("${"):
        return os.path.normpath(os.path.join(escape(os.getcwd()), text))
    value = _json_or_text(text)
    is_number_or_flag = type(value) in (int, float, bool) and kind.accepts(type(value)) and not kind.accepts(str)
    return value if is_number_or_flag else text


def _json_or_text(text: str) -> Any:
    with suppress(ValueError):
        return json.loads(text)
    return text
