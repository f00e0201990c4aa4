"""The grid of tasks by runs, with one button a trial and the details that each button opens."""

from collections.abc import Sequence
from dataclasses import dataclass

from runner.analysis.results import grouped, latest_reviews
from runner.records import Run, Task, Trial
from runner.reporting.html.excerpts import pack_task, text_budget, trial_excerpt
from runner.storage.runs import RunFolder


@dataclass(frozen=True)
class GridRow:
    """One task's trials in each run."""

    task: Task
    cells: list[list[Trial]]  # one list a run
    packed: str  # the excerpts of the task, and of its trials in the order of `cells`

    @property
    def pattern(self) -> str:
        """How often the task passed, for the report's filter."""
        passed = [trial.outcome == "pass" for cell in self.cells for trial in cell if trial.outcome != "error"]
        if not passed:
            return "unscored"
        if all(passed):
            return "always"
        return "mixed" if any(passed) else "never"


def grid_rows(folders: Sequence[RunFolder], runs: Sequence[Run]) -> list[GridRow]:
    """Runs share a row only where their tasks have the same id and the same content."""
    tasks: dict[tuple[str, str], tuple[Task, RunFolder]] = {}
    columns = []
    for folder, run in zip(folders, runs, strict=True):
        trials = grouped(run.trials, lambda trial: trial.task)
        tasks.update({(task.id, task.digest): (task, folder) for task in run.tasks})
        columns.append({(task.id, task.digest): trials[task.id] for task in run.tasks})

    budget = text_budget(len(tasks), sum(len(run.trials) for run in runs))
    reviews_by_run = [latest_reviews(run) for run in runs]
    rows = []
    for key, (task, task_folder) in tasks.items():
        cells = [column.get(key, []) for column in columns]
        excerpts = []
        for folder, reviews, cell in zip(folders, reviews_by_run, cells, strict=True):
            excerpts += [trial_excerpt(folder, trial, reviews.get(trial.key), budget) for trial in cell]
        rows.append(GridRow(task, cells, pack_task(task_folder, task, excerpts, budget)))
    return sorted(rows, key=lambda row: row.task.area)
