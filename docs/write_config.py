"""Prints docs/config.md from the schema: python docs/write_config.py > docs/config.md"""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from pydantic import BaseModel
from pydantic.fields import FieldInfo

from runner.config.loading.building import class_of
from runner.config.loading.keys import fields_of
from runner.config.loading.search_path import options
from runner.config.root import PLUGINS, Config
from runner.tasks.sources.folders import TaskDescription

OPENING = """# Config reference

Generated from the schema by `docs/write_config.py`. Every verb accepts every key, and `--cfg` prints the values in
force. [The guide](guide.md#keeping-settings) says where to keep your own.
"""
# Where several files name one class, it goes by the name of the plainest.
PLAINEST_OPTIONS = ("command", "auto")


class Row(NamedTuple):
    key: str
    default: str
    meaning: str


def default_of(field: FieldInfo) -> str:
    if field.is_required() or isinstance(field.default, BaseModel) or field.default in (None, (), {}):
        return ""
    return f"`{field.default if isinstance(field.default, str | Path) else json.dumps(field.default)}`"


def rows_of(settings: type, prefix: str = "") -> list[Row]:
    return [Row(key, default_of(field), str(field.description)) for key, field in fields_of(settings, prefix)]


def listing(names: Iterable[str]) -> str:
    return ", ".join(f"`{name}`" for name in names)


def table(title: str, rows: Iterable[Row], opening: str = "") -> str:
    lines = [f"## {title}", ""]
    if opening:
        lines += [opening, ""]
    lines += ["| Key | Default | Meaning |", "|---|---|---|"]
    lines += [f"| `{row.key}` | {row.default} | {row.meaning} |" for row in rows]
    return "\n".join(lines) + "\n"


def plugin_rows(group: str) -> Iterator[Row]:
    """Each key once, with the choices that take it where not all do."""
    classes: dict[type, str] = {}
    for name in sorted(options(group), key=lambda name: name not in PLAINEST_OPTIONS):
        classes.setdefault(class_of(group, name), name)
    owners = defaultdict(list)
    for kind, name in classes.items():
        for row in rows_of(kind, f"{group}."):
            owners[row].append(name)
    for row in sorted(owners, key=lambda row: row.key):
        only = "" if len(owners[row]) == len(classes) else f" For {listing(owners[row])}."
        yield Row(row.key, row.default, row.meaning + only)


def sections() -> Iterator[str]:
    rows = rows_of(Config)
    parents = {row.key.partition(".")[0] for row in rows if "." in row.key}.union(PLUGINS)
    top = [row for row in rows if "." not in row.key]
    yield OPENING
    yield table("Top level", [row for row in top if row.key not in parents])
    for group, _, opening in (row for row in top if row.key in parents):
        if options(group):
            opening += f" Choices: {listing(options(group))}."
        own = plugin_rows(group) if group in PLUGINS else [row for row in rows if row.key.startswith(f"{group}.")]
        yield table(group, own, opening)
    task_keys = [row for row in rows_of(TaskDescription) if "." not in row.key]
    yield table("task.yaml", task_keys, "In a [task folder](task-folders.md).")


if __name__ == "__main__":
    print(*sections(), sep="\n", end="")
