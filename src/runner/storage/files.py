"""Locks, reads and writes files. A crash during a write leaves either the old file or the new one."""

import fcntl
import json
import os
import re
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from runner.errors import SetupError

Model = TypeVar("Model", bound=BaseModel)
NOT_BLANK = re.compile(r"\S")


@contextmanager
def locked(path: Path, shared: bool = False, busy: str | None = None) -> Iterator[None]:
    """Held across threads and processes, and freed when its holder dies. With `busy`, raises that rather than wait."""
    operation = fcntl.LOCK_SH if shared else fcntl.LOCK_EX
    if busy:
        operation |= fcntl.LOCK_NB
    with path.open("ab") as file:
        try:
            fcntl.flock(file, operation)
        except BlockingIOError:
            raise SetupError(busy) from None
        try:
            yield
        finally:
            fcntl.flock(file, fcntl.LOCK_UN)  # a child that is being started may share the descriptor


def replace(path: Path, data: bytes | str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(f".{path.name}.{os.getpid()}.{threading.get_ident()}")
    try:
        temporary.write_bytes(data.encode() if isinstance(data, str) else data)
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


def write_record(path: Path, record: BaseModel) -> None:
    replace(path, record.model_dump_json(indent=1) + "\n")


def write_rows(path: Path, records: Iterable[BaseModel]) -> None:
    replace(path, "".join(record.model_dump_json() + "\n" for record in records))


def read_record(path: Path, kind: type[Model]) -> Model:
    try:
        return kind.model_validate_json(path.read_bytes())
    except ValidationError as error:
        raise unreadable(path, error) from None


def read_rows(path: Path, kind: type[Model]) -> list[Model]:
    try:
        return [kind.model_validate_json(line) for line in path.read_bytes().splitlines()]
    except ValidationError as error:
        raise unreadable(path, error) from None


def unreadable(path: Path, error: ValidationError) -> SetupError:
    problem = error.errors()[0]
    if "format" in problem["loc"]:
        return SetupError(f"{path} was written by a newer ownbench (format {problem['input']}). Upgrade to read it.")
    return SetupError(f"{path} is damaged: {'.'.join(map(str, problem['loc']))} {problem['msg']}")


def read_text(path: Path) -> str:
    """A file that a user wrote: UTF-8, with or without a byte-order mark, with any line endings."""
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise SetupError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    except OSError as error:
        raise SetupError(f"Cannot read {path}: {error.strerror}.") from None


def json_documents(path: Path, text: str) -> list[Any]:
    """One document or several in a row, as JSON Lines and page-by-page downloads are."""
    values = []
    end = 0
    try:
        while start := NOT_BLANK.search(text, end):
            value, end = json.JSONDecoder().raw_decode(text, start.start())
            values.append(value)
    except (ValueError, RecursionError) as error:
        raise SetupError(f"{path} is not valid JSON: {error}.") from None
    return values


def read_json_rows(path: Path) -> list[dict[str, Any]]:
    """Objects from JSON Lines, from a list, or from a table whose keys are their `instance_id`."""
    rows = json_documents(path, read_text(path))
    match rows:
        case [list(items)]:
            rows = items
        case [dict(table)] if all(isinstance(row, dict) for row in table.values()):
            rows = [{"instance_id": name, **row} for name, row in table.items()]
    if not rows or not all(isinstance(row, dict) for row in rows):
        raise SetupError(f"{path} should hold JSON objects: one a line, or in a list.")
    return rows
