"""The user's own word on tasks: labels, statements and exclusions, in a YAML or CSV file that mining never writes."""

import re
from collections.abc import Iterator, Sequence
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from runner.config.schema.tasks import Flag, Kind, OneOrMore, Size
from runner.errors import SetupError
from runner.records import Dropped
from runner.settings import Settings
from runner.storage.tables import plain, read_limited, read_table
from runner.tasks.selection import is_named
from runner.tasks.stages import Candidate, Labels

DEFAULT_NAMES = ("ownbench-tasks.yaml", "ownbench-tasks.yml", "ownbench-tasks.csv")
LARGEST_MB = 8
NAME_COLUMNS = ("task", "id", "taskid", "commit")
SCIENTIFIC_NUMBER = re.compile(r"\d(?:[.,]\d+)?E\+\d+")
NON_BREAKING_SPACE_AS_SYNTAX = re.compile(r"(?m)(?::|^ *)\xa0")


class TaskOverride(Settings):
    """One task's entry in the file."""

    statement: str | None = None
    title: str | None = None
    area: str | None = None
    size: Size | None = None
    kind: Kind | None = None
    context_size: Size | None = None
    trap: str | None = None
    flags: OneOrMore[Flag] | None = None
    exclude: bool = False
    note: str = ""

    def applied_to(self, labels: Labels) -> Labels:
        labels = labels._replace(**self.model_dump(exclude={"statement", "exclude", "note"}, exclude_none=True))
        notes = {flag: labels.flag_notes[flag] for flag in labels.flags if flag in labels.flag_notes}
        return labels._replace(flag_notes=notes)


class Overrides:
    """The whole file, by the names that it gives its tasks."""

    def __init__(self, setting: str | None, folder: Path) -> None:
        found = [folder / name for name in DEFAULT_NAMES if (folder / name).exists()]
        if not setting and len(found) > 1:
            raise SetupError(f"Both {found[0]} and {found[1].name} exist. Keep one, or set tasks.overrides.")
        self.path = users_file(setting, folder) if setting else next(iter(found), None)
        self.entries: dict[str, TaskOverride] = {}
        if self.path:
            text = read_limited(self.path, LARGEST_MB)
            read = _from_csv if self.path.suffix.lower() in (".csv", ".tsv") else _from_yaml
            for line, name, fields in read(self.path, text):
                if name in self.entries:
                    raise SetupError(f"{self.path}, line {line}: {name} is listed twice. Keep one entry.")
                self.entries[name] = _override(f"{self.path}, line {line} ({name})", fields)

    def of(self, candidate: Candidate) -> TaskOverride:
        names = [name for name in self.entries if is_named(candidate.id, candidate.commit, name)]
        if len(names) > 1:
            raise SetupError(f"{self.path}: {names[0]} and {names[1]} are the same task. Keep one entry.")
        return self.entries[names[0]] if names else TaskOverride()

    def unused(self, candidates: Sequence[Candidate], dropped: Sequence[Dropped]) -> list[str]:
        """The names that fit nothing, and so may be mistyped."""
        known = [(one.id, one.commit) for one in candidates] + [(one.commit, one.commit) for one in dropped]
        return [name for name in self.entries if not any(is_named(task_id, commit, name) for task_id, commit in known)]


def users_file(setting: str, folder: Path) -> Path:
    """As typed, from the working folder; failing that, from the repository."""
    path = Path(setting).expanduser()
    return path if path.exists() or not (folder / path).exists() else folder / path


def _typed_value(field: str, text: str) -> str | list[str]:
    if field == "flags":
        return [] if text.lower() == "none" else text.lower().replace(",", " ").replace(";", " ").split()
    return text.lower() if field in ("size", "kind", "context_size", "exclude") else text


def _override(place: str, fields: dict[str, Any]) -> TaskOverride:
    names = {plain(name): name for name in TaskOverride.model_fields}
    given = {}
    for typed_name, value in fields.items():
        name = names.get(plain(typed_name), typed_name)
        if not isinstance(value, str):
            given[name] = value
        elif value.strip() not in ("", "~", "null"):
            given[name] = _typed_value(name, value.strip())
    try:
        return TaskOverride.model_validate(given)
    except ValidationError as error:
        problem = error.errors()[0]
        name = str(problem["loc"][0])
        if problem["type"] == "extra_forbidden":
            raise SetupError(f"{place}: there is no field {name!r}. Use: {', '.join(names.values())}.") from None
        advice = "Write true or false" if name == "exclude" else problem["msg"]
        raise SetupError(f"{place}: {name} cannot be {problem['input']!r}. {advice}.") from None


def _from_csv(path: Path, text: str) -> Iterator[tuple[int, str, dict[str, Any]]]:
    fields = [plain(name) for name in TaskOverride.model_fields]
    for line, row in read_table(path, text, (NAME_COLUMNS, fields), "`task`, and fields such as `area` or `exclude`"):
        names = [row.pop(column)[0] for column in NAME_COLUMNS if column in row]
        # Columns of the user's own are passed over; one that looks like a mistyped field is reported.
        row = {name: cells for name, cells in row.items() if get_close_matches(name, fields, cutoff=0.75)}
        if not row:
            continue
        if not names:
            raise SetupError(f"{path}, line {line}: the row names no task.")
        if SCIENTIFIC_NUMBER.fullmatch(names[0]):
            raise SetupError(
                f"{path}, line {line}: a spreadsheet made the hash {names[0]} a number. Use the task's id."
            )
        yield line, names[0].removeprefix("'"), {name: cells[0] for name, cells in row.items()}


def _from_yaml(path: Path, text: str) -> Iterator[tuple[int, str, dict[str, Any]]]:
    """Every value is read as text: YAML would take the hash 0123456 for a number, and the area `no` for false."""
    import yaml

    try:
        loader = yaml.BaseLoader(text)
        root = loader.get_single_node()
        if root is None or root.value == "":
            return
        shape = "Write each task's id and a colon, with its fields indented beneath."
        if not isinstance(root, yaml.MappingNode):
            raise SetupError(f"{path} does not map tasks to their fields. {shape}")
        for key, value in root.value:
            line = key.start_mark.line + 1
            if not isinstance(key, yaml.ScalarNode) or not isinstance(value, yaml.MappingNode):
                raise SetupError(f"{path}, line {line}: this is not a task with fields. {shape}")
            fields = loader.construct_mapping(value, deep=True)
            if len(fields) < len(value.value):
                raise SetupError(f"{path}, line {line}: {key.value} has a field twice. Keep one.")
            yield line, key.value.strip(), {str(name): given for name, given in fields.items()}
    except (yaml.YAMLError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)
        place = f"{path}, line {mark.line + 1}" if mark else path
        problem = str(getattr(error, "problem", error))
        raise SetupError(f"{place}: {problem}. {_yaml_advice(text, problem)}") from None


def _yaml_advice(text: str, problem: str) -> str:
    if NON_BREAKING_SPACE_AS_SYNTAX.search(text):
        return "Retype its non-breaking spaces."
    if r"\t" in problem:
        return "Indent with spaces, not tabs."
    return "Put quotes around text with a colon."
