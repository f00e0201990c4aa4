"""Reads a CSV file as a tracker or a spreadsheet saves it."""

import csv
import io
import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

from runner.errors import SetupError
from runner.storage.files import read_text

DELIMITERS = ",;\t|"
MOST_LINES_ABOVE_HEADER = 20

Row = dict[str, list[str]]  # a column's plain name to its filled cells; Jira repeats columns


def plain(name: str) -> str:
    return re.sub(r"[\W_]", "", name).lower()


def read_limited(path: Path, megabytes: int) -> str:
    if path.is_file() and path.stat().st_size > megabytes * 2**20:
        raise SetupError(f"{path} is larger than the limit of {megabytes} MB.")
    return read_text(path)


def read_table(path: Path, text: str, required: Sequence[Collection[str]], expected: str) -> Iterator[tuple[int, Row]]:
    """Rows with their line numbers. The header is the first line to name one column of each required group."""
    csv.field_size_limit(max(csv.field_size_limit(), len(text)))
    lines = io.StringIO(text).readlines()
    above, delimiter, header = _header(path, lines, required, expected)
    reader = csv.reader(lines[above + 1 :], delimiter=delimiter, strict=True, skipinitialspace=True)
    number = above + 2
    try:
        for cells in reader:
            if any(cell.strip() for cell in cells[len(header) :]):
                raise SetupError(
                    f"{path}, line {number}: more cells than columns. Quote text that holds {delimiter!r}."
                )
            row = defaultdict(list)
            for name, cell in zip(header, cells, strict=False):
                if cell.strip():
                    row[name].append(cell.strip())
            if row and [plain(cell) for cell in cells] != header:
                yield number, dict(row)
            number = above + reader.line_num + 2
    except csv.Error as error:
        raise SetupError(f"{path}, line {number}: a quotation mark is out of place ({error}).") from None


def _header(
    path: Path, lines: Sequence[str], required: Sequence[Collection[str]], expected: str
) -> tuple[int, str, list[str]]:
    for number, line in enumerate(lines[:MOST_LINES_ABOVE_HEADER]):
        for delimiter in DELIMITERS:
            names = [plain(name) for name in next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))]
            if all(set(names) & set(group) for group in required):
                return number, delimiter, names
    raise SetupError(f"{path} needs a header row with {expected}.")
