"""The run folder, which is the record of one run."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

from runner.errors import SetupError
from runner.records import Attempt, Call, Review, Run, RunInfo, Step, Stored, Task, TaskSet, Trial, TrialKey
from runner.storage.files import read_record, read_rows, replace, write_record, write_rows
from runner.storage.journal import Journal


class Transcript(Stored):
    """The file that holds the steps of one attempt."""

    steps: tuple[Step, ...]


def trial_file(folder: str, key: TrialKey, suffix: str) -> str:
    """Where a trial's file goes, relative to the run folder."""
    task, repeat = key
    return f"{folder}/{quote(task, safe=' ')}/{repeat}{suffix}"


@dataclass(frozen=True)
class RunFolder:
    """Reads and writes the files of one run."""

    path: Path

    @property
    def journal(self) -> Journal:
        return Journal(self.path / "journal.jsonl")

    def exists(self) -> bool:
        return (self.path / "run.json").exists()

    def info(self) -> RunInfo:
        if not self.exists():
            raise SetupError(f"{self.path} is not a run folder: it has no run.json.")
        return read_record(self.path / "run.json", RunInfo)

    def write_info(self, info: RunInfo) -> None:
        write_record(self.path / "run.json", info)

    def write_task_set(self, task_set: TaskSet) -> None:
        write_rows(self.path / "tasks.jsonl", task_set.tasks)
        write_rows(self.path / "dropped.jsonl", task_set.dropped)
        write_record(self.path / "task_set.json", task_set.model_copy(update={"tasks": (), "dropped": ()}))

    def task_set(self) -> TaskSet:
        """The tasks of this run, without the dropped candidates."""
        tasks = tuple(read_rows(self.path / "tasks.jsonl", Task))
        return read_record(self.path / "task_set.json", TaskSet).model_copy(update={"tasks": tasks})

    def fix_path(self, task: str) -> Path:
        """The merged fix without its tests. A task folder may have none."""
        return self.path / "fixes" / f"{quote(task, safe=' ')}.diff"

    def write_diff(self, key: TrialKey, diff: bytes) -> str:
        name = trial_file("diffs", key, ".diff")
        replace(self.path / name, diff)
        return name

    def write_transcript(self, key: TrialKey, steps: Sequence[Step]) -> str:
        name = trial_file("transcripts", key, ".json")
        write_record(self.path / name, Transcript(steps=tuple(steps)))
        return name

    def transcript(self, trial: Trial) -> tuple[Step, ...]:
        return read_record(self.path / trial.transcript, Transcript).steps if trial.transcript else ()

    def write_trials(self, trials: Iterable[Trial]) -> None:
        write_rows(self.path / "trials.jsonl", trials)

    def load(self) -> Run:
        info = self.info()
        entries = list(self.journal)
        last_attempts = {entry.key: place for place, entry in enumerate(entries) if isinstance(entry, Attempt)}
        # A review is of the patch that was there at the time.
        reviews = [
            entry
            for place, entry in enumerate(entries)
            if isinstance(entry, Review) and place > last_attempts.get(entry.key, -1)
        ]
        latest = {entry.key: entry for entry in entries if isinstance(entry, Trial)}
        return Run(
            info=info,
            tasks=self.task_set().tasks,
            trials=tuple(latest[key] for key in sorted(latest)),
            calls=tuple(entry for entry in entries if isinstance(entry, Call)),
            reviews=tuple(reviews),
        )


def runs_in(folder: Path) -> list[RunFolder]:
    """The run in a folder, or the runs of the sweep in it."""
    if RunFolder(folder).exists():
        return [RunFolder(folder)]
    return [RunFolder(info.parent) for info in sorted(folder.glob("*/run.json"))]
