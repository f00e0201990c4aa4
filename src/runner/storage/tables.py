"""Reads a CSV file as a tracker or a spreadsheet saves it."""

import csv
import io
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

from runner.errors import SetupError
from runner.storage.files import read_text

DELIMITERS = ",;\t|"
MOST_LINES_ABOVE_HEADER = 20

Row = dict[str, list[str]]  # a column's plain name to its filled cells; Jira repeats columns


def plain(name: str) -> str:
    """A column's name without case, spaces or punctuation."""
    return "".join(filter(str.isalnum, name)).lower()


def read_limited(path: Path, megabytes: int) -> str:
    if path.is_file() and path.stat().st_size > megabytes * 2**20:
        raise SetupError(f"{path} is larger than the limit of {megabytes} MB.")
    return read_text(path)


def read_table(path: Path, text: str, required: Sequence[Collection[str]], expected: str) -> Iterator[tuple[int, Row]]:
    """Rows with their line numbers. The header is the first line to name one column of each required group."""
    csv.field_size_limit(max(csv.field_size_limit(), len(text)))
    lines = io.StringIO(text).readlines()
    for index, line in enumerate(lines[:MOST_LINES_ABOVE_HEADER]):
        for delimiter in DELIMITERS:
            cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
            columns = [plain(cell) for cell in cells]
            if all(set(columns) & set(group) for group in required):
                return _rows(path, lines[index + 1 :], index + 2, delimiter, columns)
    raise SetupError(f"{path} needs a header row with {expected}.")


def _rows(path: Path, lines: list[str], first: int, delimiter: str, columns: list[str]) -> Iterator[tuple[int, Row]]:
    """The rows below the header. `first` is the number of the first line."""
    reader = csv.reader(lines, delimiter=delimiter, strict=True, skipinitialspace=True)
    number = first
    try:
        for cells in reader:
            if any(cell.strip() for cell in cells[len(columns) :]):
                raise SetupError(
                    f"{path}, line {number}: more cells than columns. Quote text that holds {delimiter!r}."
                )
            row: Row = {}
            for column, cell in zip(columns, cells, strict=False):
                if cell.strip():
                    row.setdefault(column, []).append(cell.strip())
            repeats_header = [plain(cell) for cell in cells] == columns
            if row and not repeats_header:
                yield number, row
            number = first + reader.line_num
    except csv.Error as error:
        raise SetupError(f"{path}, line {number}: a quotation mark is out of place ({error}).") from None
