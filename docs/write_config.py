"""Prints docs/config.md from the schema: python docs/write_config.py > docs/config.md"""

import json
from collections.abc import Iterable, Iterator
from pathlib import Path

from pydantic import BaseModel
from pydantic.fields import FieldInfo

from runner.config.loading.building import class_of, fields_of
from runner.config.loading.search_path import options
from runner.config.root import PLUGINS, Config
from runner.tasks.sources.folders import TaskDescription

OPENING = """# Config reference

Generated from the schema by `docs/write_config.py`. Every verb accepts every key, and `--cfg` prints the values in
force. [The guide](guide.md#keeping-settings) says where to keep your own.
"""
Fields = Iterable[tuple[str, FieldInfo]]


def default_of(field: FieldInfo) -> str:
    if field.is_required() or isinstance(field.default, BaseModel) or field.default in (None, (), {}):
        return ""
    return f"`{field.default if isinstance(field.default, str | Path) else json.dumps(field.default)}`"


def table(title: str, fields: Fields, opening: str = "") -> str:
    rows = (f"| `{key}` | {default_of(field)} | {field.description} |" for key, field in fields)
    return "\n".join(
        [
            f"## {title}",
            "",
            *([opening, ""] if opening else []),
            "| Key | Default | Meaning |",
            "|---|---|---|",
            *rows,
            "",
        ]
    )


def plugin_fields(group: str) -> Fields:
    """Each key once, with the choices that take it where not all do."""
    classes: dict[type, str] = {}
    for name in sorted(options(group), key=lambda name: name not in ("command", "auto")):
        if kind := class_of(group, name):
            classes.setdefault(kind, name)
    found: dict[tuple[str, str | None], tuple[FieldInfo, list[str]]] = {}
    for kind, name in classes.items():
        for key, field in fields_of(kind, f"{group}."):
            found.setdefault((key, field.description), (field, []))[1].append(name)
    for (key, description), (field, names) in sorted(found.items(), key=lambda item: item[0][0]):
        only = "" if len(names) == len(classes) else f" For {', '.join(f'`{name}`' for name in names)}."
        yield key, FieldInfo(default=field.default, description=f"{description}{only}")


def sections() -> Iterator[str]:
    fields = list(fields_of(Config))
    groups = [key for key, _ in fields if key in PLUGINS or any(other.startswith(f"{key}.") for other, _ in fields)]
    yield OPENING
    yield table("Top level", ((key, field) for key, field in fields if "." not in key and key not in groups))
    for group in (group for group in groups if "." not in group):
        own = plugin_fields(group) if group in PLUGINS else (one for one in fields if one[0].startswith(f"{group}."))
        choices = ", ".join(f"`{name}`" for name in options(group))
        opening = str(Config.model_fields[group].description)
        yield table(group, own, f"{opening} Choices: {choices}." if choices else opening)
    yield table("task.yaml", TaskDescription.model_fields.items(), "In a [task folder](task-folders.md).")


if __name__ == "__main__":
    print(*sections(), sep="\n", end="")
