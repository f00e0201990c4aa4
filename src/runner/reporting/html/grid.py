"""The task-by-model grid, with what opens behind each of its marks."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from runner.analysis.results import standing_reviews
from runner.records import Run, Task, Trial
from runner.reporting.html.excerpts import allowance, pack_task, trial_excerpt
from runner.storage.runs import RunFolder


@dataclass(frozen=True)
class Row:
    task: Task
    cells: list[list[Trial]]  # one list a run
    packed: str  # its trials are in the order of `cells`

    @property
    def pattern(self) -> str:
        """What the report's filter goes by."""
        passed = {trial.outcome == "pass" for cell in self.cells for trial in cell if trial.outcome != "error"}
        return "mixed" if len(passed) == 2 else "always" if True in passed else "never" if passed else "unscored"


def grid_rows(folders: Sequence[RunFolder], runs: Sequence[Run]) -> list[Row]:
    homes: dict[tuple[str, str], tuple[RunFolder, Task]] = {}
    cells: dict[tuple[str, str], list[list[Trial]]] = defaultdict(lambda: [[] for _ in runs])
    for column, (folder, run) in enumerate(zip(folders, runs, strict=True)):
        digests = {task.id: task.digest for task in run.tasks}
        homes |= {(task.id, task.digest): (folder, task) for task in run.tasks}
        for trial in run.trials:
            cells[trial.task, digests[trial.task]][column].append(trial)

    most = allowance(len(homes), sum(len(run.trials) for run in runs))
    reviews = [standing_reviews(run) for run in runs]
    rows = []
    for key, (home, task) in homes.items():
        excerpts = [
            trial_excerpt(folder, trial, reviewed.get(trial.key), most)
            for folder, reviewed, cell in zip(folders, reviews, cells[key], strict=True)
            for trial in cell
        ]
        rows.append(Row(task, cells[key], pack_task(home, task, excerpts, most)))
    return sorted(rows, key=lambda row: row.task.area)
