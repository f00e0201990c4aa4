"""trials.csv: one row a trial. Its review columns can be filled in and imported."""

import csv
import io
from collections.abc import Sequence

from runner.analysis.results import latest_reviews
from runner.records import Run
from runner.reporting.text.escaping import escape_controls

LONGEST_CELL = 8000
REVIEW_COLUMNS = ("decision", "minutes", "rounds", "reviewer", "comment")

_TASK_COLUMNS = ("title", "area", "size", "kind", "flags", "evidence")
_TRIAL_COLUMNS = (
    *("outcome", "reason", "failing_tests", "repaired", "modified_tests", "lines_ratio", "files_ratio"),
    *("files_outside_area", "cost_usd", "calls", "attempt_seconds", "grading_seconds", "stopped_by", "diff"),
    "suspicions",
)
_FORMULA_STARTS = ("=", "+", "-", "@")


def as_cell(value: object) -> object:
    """A leading apostrophe keeps a spreadsheet from running text as a formula."""
    if isinstance(value, tuple):
        value = "\n".join(value)
    if not isinstance(value, str):
        return value
    text = escape_controls(value[:LONGEST_CELL])
    return f"'{text}" if text.lstrip().startswith(_FORMULA_STARTS) else text


def from_cell(cell: str) -> str:
    text = cell.strip()
    unquoted = text.removeprefix("'")
    return unquoted if unquoted.lstrip().startswith(_FORMULA_STARTS) else text


def trials_csv(runs: Sequence[Run]) -> bytes:
    text = io.StringIO()
    # Quoted throughout, so that a spreadsheet set to split on semicolons cannot cut a formula out of a title.
    writer = csv.writer(text, quoting=csv.QUOTE_NONNUMERIC)
    writer.writerow(["run", "name", "sample", "task", "repeat", *_TASK_COLUMNS, *_TRIAL_COLUMNS, *REVIEW_COLUMNS])
    for run in runs:
        tasks = {task.id: task for task in run.tasks}
        reviews = latest_reviews(run)
        for trial in run.trials:
            row = [run.info.id, run.info.name, run.info.sample, trial.task, trial.repeat]
            row += [getattr(tasks[trial.task], column) for column in _TASK_COLUMNS]
            row += [getattr(trial, column) for column in _TRIAL_COLUMNS]
            row += [getattr(reviews.get(trial.key), column, None) for column in REVIEW_COLUMNS]
            writer.writerow(map(as_cell, row))
    return text.getvalue().encode("utf-8-sig")  # Excel reads UTF-8 only behind a byte-order mark
