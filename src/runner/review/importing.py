"""Reviews made elsewhere, read from a CSV as a spreadsheet saves it."""

import logging
import re
from collections.abc import Sequence
from difflib import get_close_matches
from pathlib import Path

from pydantic import ValidationError

from runner.analysis.results import latest_reviews
from runner.errors import SetupError
from runner.records import Review, TrialKey
from runner.reporting.text import wording
from runner.reporting.text.spreadsheet import REVIEW_COLUMNS, as_cell, from_cell
from runner.review.queue import ReviewForm
from runner.storage.runs import RunFolder
from runner.storage.tables import read_limited, read_table

logger = logging.getLogger(__name__)

LARGEST_FILE_MB = 64

_READ_COLUMNS = ("run", "task", "repeat", *REVIEW_COLUMNS)
_DECISIONS = {
    **dict.fromkeys(["merge", "merged", "approve", "approved", "accept", "accepted"], "merge"),
    **dict.fromkeys(["request_changes", "requested_changes", "changes_requested", "changes"], "request_changes"),
    **dict.fromkeys(["reject", "rejected"], "reject"),
}
_COLUMN_SYNONYMS = {"comments": "comment", "mins": "minutes"}
_WORD = re.compile(r"[^\W_]+")
_MINUTES_UNIT = re.compile(r"\s*min(ute)?s?\.?$", re.IGNORECASE)
_THOUSANDS_OR_DECIMAL = re.compile(r"[1-9],\d{3}")
_UNSIGNED_NUMBER = re.compile(r"\+?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d{1,2})?")
_NUMBER_OR_DATE = re.compile(r"[\d.,/-]+([eE]\+?\d+)?")


class _RowError(Exception):
    """What is wrong with one row. The caller adds where it is."""


def _column(header: str) -> str:
    """The column that a header such as "Task ID" or "Review minutes" means. It comes in lower case, without spaces."""
    if header == "reviewer":
        return header
    name = header.removeprefix("review").removesuffix("id")
    return _COLUMN_SYNONYMS.get(name, name)


def _review_rows(path: Path, tasks: set[str]) -> dict[int, dict[str, str]]:
    """The filled cells of each row that is meant as a review, by line number."""
    required = (("task", "taskid"), ("decision", "reviewdecision"))
    expected = "the columns `task` and `decision`, as in a report's trials.csv"
    rows = {}
    for line, cells_by_header in read_table(path, read_limited(path, LARGEST_FILE_MB), required, expected):
        row: dict[str, str] = {}
        for header, cells in cells_by_header.items():
            column = _column(header)
            for cell in map(from_cell, cells):
                if row.setdefault(column, cell) != cell and column in _READ_COLUMNS:
                    raise SetupError(f"{path}, line {line}: two columns named `{column}` differ. Remove one.")
        # A timed task without a decision is an oversight, to be reported; a row of totals is not.
        if "decision" in row or ("minutes" in row and row.get("task") in tasks):
            rows[line] = row
    return rows


def _number(row: dict[str, str], column: str) -> float | None:
    if column not in row:
        return None
    digits = _MINUTES_UNIT.sub("", row[column])
    if _THOUSANDS_OR_DECIMAL.fullmatch(digits):
        raise _RowError(f"{column} {row[column]!r} could be read two ways. Use a decimal point and no thousands mark.")
    if not _UNSIGNED_NUMBER.fullmatch(digits):
        raise _RowError(f"{column} is {row[column]!r}. Write a plain number, or leave it empty.")
    return float(digits.replace(",", "."))


def _form(row: dict[str, str]) -> ReviewForm:
    written = row.get("decision", "")
    decision = _DECISIONS.get("_".join(_WORD.findall(written.lower())))
    if decision is None:
        raise _RowError(f"the decision is {written!r}. Write merge, request changes or reject.")
    parsed = {"decision": decision, "minutes": _number(row, "minutes"), "rounds": _number(row, "rounds")}
    try:
        return ReviewForm.model_validate(row | parsed)
    except ValidationError as error:
        problem = error.errors()[0]
        column = str(problem["loc"][0])
        raise _RowError(f"{column} is {row[column]!r}. {problem['msg']}.") from None


class _IndexedRun:
    """A run, indexed for finding the trial that a row means."""

    def __init__(self, folder: RunFolder) -> None:
        run = folder.load()
        self.folder = folder
        self.info = run.info
        self.reviews = latest_reviews(run)
        self.tasks = {task.id for task in run.tasks}
        self.trials = {trial.key: trial for trial in run.trials}

    def trial_meant(self, row: dict[str, str]) -> TrialKey:
        task = row.get("task", "")
        if task not in self.tasks:
            hint = "".join(f" Is it {name!r}?" for name in get_close_matches(task, self.tasks, n=1))
            if _NUMBER_OR_DATE.fullmatch(task):
                hint = " A spreadsheet may have made its id a number: open that column as text."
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


def _run_meant(row: dict[str, str], runs: Sequence[_IndexedRun]) -> _IndexedRun:
    meant = [run for run in runs if "run" not in row or row["run"] in (run.info.id, run.info.name)]
    if len(meant) != 1:
        given = f"the run is {row['run']!r}" if "run" in row else "no run is given"
        choices = wording.join_names(run.info.id for run in runs)
        raise _RowError(f"{given}. The `run` column must hold one of: {choices}.")
    return meant[0]


def _same(review: Review, other: Review | None) -> bool:
    """Compared as trials.csv shows them, so that a review that went out in it comes back unchanged."""
    return other is not None and all(
        str(as_cell(getattr(review, column))).strip() == str(as_cell(getattr(other, column))).strip()
        for column in REVIEW_COLUMNS
    )


def import_reviews(folders: Sequence[RunFolder], path: Path) -> int:
    """Check every row before storing any, and return how many reviews were new or changed."""
    runs = [_IndexedRun(folder) for folder in folders]
    rows = _review_rows(path, {task for run in runs for task in run.tasks})
    if not rows:
        raise SetupError(f"{path} holds no review: no row has a decision (merge, request changes or reject).")
    first_seen: dict[tuple[_IndexedRun, TrialKey], tuple[int, Review]] = {}
    new = []
    for line, row in rows.items():
        try:
            run = _run_meant(row, runs)
            review = _form(row).as_review(run.trial_meant(row))
            first_line, first_review = first_seen.setdefault((run, review.key), (line, review))
            if not _same(review, first_review):
                raise _RowError(f"line {first_line} gives another review of the same patch. Keep one.")
        except _RowError as error:
            raise SetupError(f"{path}, line {line}: {error} Nothing was imported.") from None
        if line == first_line and not _same(review, run.reviews.get(review.key)):
            new.append((run, review))
    for run, review in new:
        run.folder.journal.append(review)
    logger.info("%s holds %d reviews, of which %d are new or changed", path, len(first_seen), len(new))
    return len(new)
