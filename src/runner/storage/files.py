"""Reading and writing records so that a crash leaves either the old file or the new one."""

import os
import threading
from collections.abc import Iterable
from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel, ValidationError

from runner.errors import SetupError

Model = TypeVar("Model", bound=BaseModel)


def replace(path: Path, data: bytes | str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{os.getpid()}.{threading.get_ident()}")
    try:
        draft.write_bytes(data.encode() if isinstance(data, str) else data)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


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
