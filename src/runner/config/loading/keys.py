"""What the schema says of each dotted key. Its keys depend on the plug-in classes that are chosen."""

import sys
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from importlib import import_module
from typing import Any, Self, get_args, get_origin

from pydantic import BaseModel
from pydantic.fields import FieldInfo

from runner.config.loading.search_path import module_folders
from runner.config.root import Config
from runner.errors import SetupError
from runner.settings import SHELL_CODE

TARGET = "_target_"
# Any text under these keys may reach a shell or a prompt, as `harness.run` and a plug-in's own keys do.
NEAR_THE_SHELL = ("harness", "environment")


def load_class(target: object, key: str) -> Any:
    module, _, name = str(target).rpartition(".")
    if not module.startswith("runner."):
        sys.dont_write_bytecode = True  # the user's repository is never written to
        sys.path += [str(folder) for folder in module_folders() if str(folder) not in sys.path]
    try:
        return getattr(import_module(module), name)
    except (ImportError, AttributeError, ValueError) as error:
        raise SetupError(f"{key}.{TARGET}: cannot load {target} ({error}).") from None


def _alternatives(annotation: Any) -> Iterator[Any]:
    """The members of a union, and what `Annotated` holds."""
    if get_origin(annotation) in (tuple, list, dict) or not get_args(annotation):
        yield annotation
    else:
        for argument in get_args(annotation):
            yield from _alternatives(argument)


def _is_settings(kind: Any) -> bool:
    return isinstance(kind, type) and issubclass(kind, BaseModel)


@dataclass(frozen=True)
class ValueType:
    """The type of a key."""

    annotation: Any

    def accepts(self, *kinds: Any) -> bool:
        return any((get_origin(option) or option) in kinds for option in _alternatives(self.annotation))

    @property
    def settings(self) -> Any:
        """The class of a key that holds more keys."""
        return next(filter(_is_settings, _alternatives(self.annotation)), None)

    @property
    def entries(self) -> Self | None:
        """The type of a table's entries."""
        for option in _alternatives(self.annotation):
            if get_origin(option) is dict:
                return type(self)(get_args(option)[-1])
        return None

    @property
    def is_shell_code(self) -> bool:
        return (self.entries or self).accepts(SHELL_CODE)


def fields_of(
    settings: Any, prefix: str = "", plugins: Mapping[str, Any] | None = None
) -> Iterator[tuple[str, FieldInfo]]:
    """Every dotted key of a class, with its field."""
    if not _is_settings(settings):
        return
    for name, field in settings.model_fields.items():
        yield prefix + name, field
        nested = (plugins or {}).get(name) or ValueType(field.annotation).settings
        yield from fields_of(nested, f"{prefix}{name}.")


class ConfigSchema:
    """The keys of `Config`, with those of one class for each kind of plug-in."""

    def __init__(self, plugins: Mapping[str, Any]) -> None:
        self.plugins = plugins
        self.fields = dict(fields_of(Config, plugins=plugins))

    def locate(self, key: str) -> tuple[Sequence[str], ValueType]:
        """A key's path in the config, and its type. An unknown key is text, and is refused when the config is built."""
        path = key.split(".")
        if key in self.fields:
            return path, ValueType(self.fields[key].rebuild_annotation())
        for table, field in self.fields.items():
            if key.startswith(f"{table}.") and (entries := ValueType(field.annotation).entries):
                if entries.accepts(Any):
                    return path, entries
                return [*table.split("."), key.removeprefix(f"{table}.")], entries  # an entry's name may hold dots
        return path, ValueType(str)

    def is_shell_code(self, key: str) -> bool:
        return self.locate(key)[1].is_shell_code

    def is_near_the_shell(self, key: str) -> bool:
        return key.partition(".")[0] in NEAR_THE_SHELL

    def defaults(self, settings: Any = Config) -> dict[str, Any]:
        """The values of the keys that are not set."""
        found = {}
        for name, field in settings.model_fields.items():
            if settings is Config and _is_settings(self.plugins.get(name)):
                found[name] = self.defaults(self.plugins[name])
            elif isinstance(field.default, BaseModel):
                found[name] = self.defaults(type(field.default))
            elif not field.is_required():
                found[name] = field.default
        return found
