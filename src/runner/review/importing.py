"""Reviews made elsewhere, read from a CSV as a spreadsheet saves it."""

import re
from collections.abc import Iterator, Sequence
from difflib import get_close_matches
from pathlib import Path

from pydantic import ValidationError

from runner.analysis.results import standing_reviews
from runner.errors import SetupError
from runner.records import Review, Run, TrialKey
from runner.reporting.spreadsheet import REVIEW_COLUMNS, as_cell, from_cell
from runner.reporting.text import wording
from runner.review.queue import Judgement
from runner.storage.runs import RunFolder
from runner.storage.tables import read_limited, read_table

LARGEST_FILE_MB = 64

_READ_COLUMNS = ("run", "task", "repeat", *REVIEW_COLUMNS)
_DECISIONS = {
    **dict.fromkeys(["merge", "merged", "approve", "approved", "accept", "accepted"], "merge"),
    **dict.fromkeys(["request_changes", "requested_changes", "changes_requested", "changes"], "request_changes"),
    **dict.fromkeys(["reject", "rejected"], "reject"),
}


class _RowError(Exception):
    """What is wrong with one row. The caller adds where it is."""


def _word(cell: str) -> str:
    return re.sub(r"[\W_]+", "_", cell.lower()).strip("_")


def _column(name: str) -> str:
    name = name.removeprefix("review").removesuffix("id") if name != "reviewer" else name
    return {"comments": "comment", "mins": "minutes"}.get(name, name)


def _rows(path: Path) -> Iterator[tuple[int, dict[str, str]]]:
    required = (("task", "taskid"), ("decision", "reviewdecision"))
    expected = "the columns `task` and `decision`, as in a report's trials.csv"
    for line, row in read_table(path, read_limited(path, LARGEST_FILE_MB), required, expected):
        cells = [(_column(name), from_cell(cell)) for name, filled in row.items() for cell in filled]
        if twice := [name for name in _READ_COLUMNS if len({cell for column, cell in cells if column == name}) > 1]:
            raise SetupError(f"{path}, line {line}: two columns named `{twice[0]}` differ. Remove one.")
        yield line, dict(cells)


def _number(row: dict[str, str], column: str) -> float | None:
    if column not in row:
        return None
    digits = re.sub(r"\s*min(ute)?s?\.?$", "", row[column], flags=re.IGNORECASE)
    if re.fullmatch(r"[1-9],\d{3}", digits):
        raise _RowError(f"{column} {row[column]!r} could be read two ways. Use a decimal point and no thousands mark.")
    if not re.fullmatch(r"\+?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d{1,2})?", digits):
        raise _RowError(f"{column} is {row[column]!r}. Write a plain number, or leave it empty.")
    return float(digits.replace(",", "."))


def _judgement(row: dict[str, str]) -> Judgement:
    if not (decision := _DECISIONS.get(_word(written := row.get("decision", "")))):
        raise _RowError(f"the decision is {written!r}. Write merge, request changes or reject.")
    numbers = {column: _number(row, column) for column in ("minutes", "rounds")}
    try:
        return Judgement.model_validate(row | numbers | {"decision": decision})
    except ValidationError as error:
        column, problem = str(error.errors()[0]["loc"][0]), error.errors()[0]["msg"]
        raise _RowError(f"{column} is {row[column]!r}. {problem}.") from None


class _Reviewed:
    """A run, indexed for finding the trial that a row means."""

    def __init__(self, folder: RunFolder, run: Run) -> None:
        self.folder, self.info, self.reviews = folder, run.info, standing_reviews(run)
        self.tasks = {task.id for task in run.tasks}
        self.trials = {trial.key: trial for trial in run.trials}

    def find(self, row: dict[str, str]) -> TrialKey:
        if (task := row.get("task", "")) not in self.tasks:
            close = "".join(f" Is it {name!r}?" for name in get_close_matches(task, self.tasks, n=1))
            mangled = " A spreadsheet may have made its id a number: open that column as text."
            hint = mangled if re.fullmatch(r"[\d.,/-]+([eE]\+?\d+)?", task) else close
            raise _RowError(f"{self.info.name} has no task {task!r}.{hint}")
        repeat = _number(row, "repeat")
        if repeat is None and self.info.repeats > 1:
            raise _RowError(f"no repeat is given, and the run has {self.info.repeats}. Add a `repeat` column.")
        if repeat is not None and not (repeat.is_integer() and (task, int(repeat)) in self.trials):
            raise _RowError(f"task {task!r} has no repeat {row['repeat']}. Repeats count from 1.")
        key = (task, int(repeat or 1))
        if key not in self.trials or self.trials[key].outcome in ("no_patch", "error"):
            raise _RowError(f"task {task!r}, repeat {key[1]}, has no graded patch to review. Empty its decision.")
        return key


def _run_meant(row: dict[str, str], runs: Sequence[_Reviewed]) -> _Reviewed:
    meant = [run for run in runs if "run" not in row or row["run"] in (run.info.id, run.info.name)]
    if len(meant) != 1:
        given = f"the run is {row['run']!r}" if "run" in row else "no run is given"
        raise _RowError(f"{given}. The `run` column must hold one of: {wording.listed(run.info.id for run in runs)}.")
    return meant[0]


def _same(review: Review, other: Review | None) -> bool:
    """Compared as trials.csv shows them, so that a review that went out in it comes back unchanged."""
    return other is not None and all(
        str(as_cell(getattr(review, column))).strip() == str(as_cell(getattr(other, column))).strip()
        for column in REVIEW_COLUMNS
    )


def import_reviews(folders: Sequence[RunFolder], path: Path) -> int:
    """Checks every row before storing any, and returns how many reviews were new or changed."""
    runs = [_Reviewed(folder, folder.load()) for folder in folders]
    tasks = {task for run in runs for task in run.tasks}
    # A timed task without a decision is an oversight; a row of totals is not.
    rows = [(n, row) for n, row in _rows(path) if "decision" in row or ("minutes" in row and row.get("task") in tasks)]
    if not rows:
        raise SetupError(f"{path} holds no review: no row has a decision (merge, request changes or reject).")
    found: dict[tuple[_Reviewed, TrialKey], tuple[int, Review]] = {}
    for number, row in rows:
        try:
            run = _run_meant(row, runs)
            review = _judgement(row).of(run.find(row))
            first, earlier = found.setdefault((run, review.key), (number, review))
            if not _same(review, earlier):
                raise _RowError(f"line {first} gives another review of the same patch. Keep one.")
        except _RowError as error:
            raise SetupError(f"{path}, line {number}: {error} Nothing was imported.") from None
    new = [(run, review) for (run, key), (_, review) in found.items() if not _same(review, run.reviews.get(key))]
    for run, review in new:
        run.folder.journal.append(review)
    return len(new)
