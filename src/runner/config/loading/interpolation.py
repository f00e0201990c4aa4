"""Resolves `${...}` with OmegaConf, except where it is the shell's."""

import json
import re
from collections.abc import Callable, Mapping
from typing import Any

from omegaconf import MISSING, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from runner.config.loading.keys import ConfigSchema
from runner.errors import SetupError

OPENING = re.compile(r"(\\*)\$\{")
# No shell variable has a dot in its name, which tells `${HOME}` from `${model.id}` and `${oc.env:HOME}`.
SHELL_VARIABLE = re.compile(r"(?<!\\)\$\{(?![\w.]*\.)")
ESCAPED_SHELL_VARIABLE = re.compile(r"(\\+)\$\{(?![\w.]*\.)")


def map_text(value: Any, change: Callable[[str, str], Any], key: str = "") -> Any:
    """A copy of nested tables and lists, with `change(key, text)` in place of each text."""
    if isinstance(value, dict):
        prefix = f"{key}." if key else ""
        return {name: map_text(item, change, f"{prefix}{name}") for name, item in value.items()}
    if isinstance(value, list):
        return [map_text(item, change, key) for item in value]
    if isinstance(value, str):
        return change(key, value)
    return value


def escape(text: str, openings: re.Pattern[str] = OPENING) -> str:
    """The text that OmegaConf resolves to this one."""
    return openings.sub(r"\1\1\\${", text)


def _resolved(*layers: Mapping[str, Any]) -> Any:
    try:
        return OmegaConf.to_container(OmegaConf.merge(*map(dict, layers)), resolve=True)
    except OmegaConfBaseException as error:
        cause = str(error).partition("\n")[0].rstrip(".")
        raise SetupError(rf"{error.full_key}: {cause}. Write \${{ where ${{ is meant as text.") from None


def resolve_alone(key: str, text: str) -> str:
    """For a value that is needed before there is a config, and so can name no key: `model=${oc.env:MODEL}`."""
    return str(_resolved({key: text})[key]) if "${" in text else text


def _same_shape(resolved: Any, given: Any) -> Any:
    """Without the defaults, since some verbs ask whether a key was set."""
    if isinstance(given, dict):
        return {name: _same_shape(resolved[name], item) for name, item in given.items()}
    return resolved


def resolve(values: dict[str, Any], schema: ConfigSchema, hydra: Mapping[str, Any]) -> dict[str, Any]:
    """An interpolation may also name a key that is not set, and gives its default."""

    def for_omegaconf(key: str, text: str) -> str:
        if text == MISSING:
            raise SetupError(f"{key} is `{MISSING}`, so it must be given: {key}=VALUE.")
        if schema.is_shell_code(key):
            return escape(text)
        names_a_key = text.removeprefix("${").removesuffix("}") in schema.fields
        if schema.is_near_the_shell(key) and not names_a_key:
            return SHELL_VARIABLE.sub(r"\\${", text)
        return text.replace("${hydra:", "${hydra.")

    given = map_text(values, for_omegaconf)
    if "${" not in str(given):
        return values
    defaults = json.loads(json.dumps(schema.defaults(), default=str))
    context = map_text({**defaults, "hydra": dict(hydra)}, lambda _, text: escape(text))
    resolved: dict[str, Any] = _same_shape(_resolved(context, given), given)
    return resolved
