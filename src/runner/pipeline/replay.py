"""Patches that exist already: in a folder, in a predictions file, or in an earlier run."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple, Protocol

from runner.errors import InfrastructureError, SetupError
from runner.harnesses.base import Submission
from runner.records import Attempt, Call, Task, TrialKey
from runner.storage.files import read_json_rows, read_record
from runner.storage.runs import RunFolder, Transcript
from runner.tasks.selection import is_named

SUFFIXES = (".diff", ".patch")
UTF16_MARKS = (b"\xff\xfe", b"\xfe\xff")


class ReadyMadeAttempt(NamedTuple):
    submission: Submission
    calls: Sequence[Call] = ()  # what it cost, if that is known


class Replay(Protocol):
    """What `model=patches` takes its attempts from."""

    repeats: int | None  # how many it holds, if it says

    def covers(self, task: Task) -> bool: ...

    def get(self, task: Task, repeat: int) -> ReadyMadeAttempt: ...


def open_replay(path: Path | None, limit_bytes: int) -> Replay:
    if path is None:
        raise SetupError("model=patches needs model.path: a folder of diffs, a predictions file or an earlier run.")
    if RunFolder(path).exists():
        return EarlierRun(RunFolder(path))
    if path.is_dir():
        return PatchFolder(path, limit_bytes)
    if path.is_file():
        return PredictionsFile(path)
    raise SetupError(f"model.path: there is no {path}.")


class PatchFolder:
    """`<task>.diff` for every repeat, or `<task>/<repeat>.diff`."""

    def __init__(self, path: Path, limit_bytes: int) -> None:
        self._limit = limit_bytes
        self._files: dict[str, dict[int | None, Path]] = defaultdict(dict)
        for file in sorted([*path.glob("[!.]*"), *path.glob("[!.]*/[!.]*")]):
            if file.suffix.lower() not in SUFFIXES or not file.is_file():
                continue
            if file.parent == path:
                name, repeat = file.stem, None
            elif file.stem.isdecimal() and int(file.stem) > 0:
                name, repeat = file.parent.name, int(file.stem)
            else:
                raise SetupError(f"{file}: a patch in a task's folder is named for its repeat, from 1: 1.diff.")
            if self._files[name].setdefault(repeat, file) != file:
                raise SetupError(f"{file} and {self._files[name][repeat]} are both the same trial's patch.")
            with file.open("rb") as stream:
                if stream.read(2) in UTF16_MARKS:
                    raise SetupError(f"{file} is UTF-16, as PowerShell's `>` writes. Use `git diff --output=FILE`.")
        self.repeats = max((repeat for files in self._files.values() for repeat in files if repeat), default=None)

    def _of(self, task: Task) -> dict[int | None, Path]:
        named = (files for name, files in self._files.items() if is_named(task.id, task.commit, name))
        return self._files.get(task.id) or next(named, {})

    def covers(self, task: Task) -> bool:
        return bool(self._of(task))

    def get(self, task: Task, repeat: int) -> ReadyMadeAttempt:
        files = self._of(task)
        file = files.get(repeat) or files.get(None)
        if not file:
            return ReadyMadeAttempt(Submission())
        with file.open("rb") as stream:
            return ReadyMadeAttempt(Submission(stream.read(self._limit + 1)))  # enough for grading to refuse it


class PredictionsFile:
    """SWE-bench's format: JSON Lines, a list, or a table by instance id."""

    repeats: int | None = 1

    def __init__(self, path: Path) -> None:
        self._patches: dict[str, str] = {}
        for number, row in enumerate(read_json_rows(path), 1):
            name = row.get("instance_id")
            patch = row.get("model_patch")
            if not isinstance(name, str) or "model_patch" not in row or not isinstance(patch, str | None):
                raise SetupError(f"{path}: prediction {number} needs `instance_id` and `model_patch`, as text.")
            if self._patches.setdefault(name.strip(), patch or "") != (patch or ""):
                raise SetupError(f"{path} has two patches for {name}. Use one file for each repeat.")

    def covers(self, task: Task) -> bool:
        return task.id in self._patches

    def get(self, task: Task, repeat: int) -> ReadyMadeAttempt:
        return ReadyMadeAttempt(Submission(self._patches.get(task.id, "").encode(errors="surrogateescape")))


class EarlierRun:
    """Another run's attempts, with their transcripts and costs, to be graded again."""

    def __init__(self, folder: RunFolder) -> None:
        self._folder = folder
        self.repeats: int | None = folder.info().repeats
        self._snapshots = {task.id: task.snapshot for task in folder.task_set().tasks}
        self._attempts: dict[TrialKey, Attempt] = {}
        self._calls: dict[TrialKey, list[Call]] = defaultdict(list)
        for entry in folder.journal:
            if isinstance(entry, Attempt):
                self._attempts[entry.key] = entry
            elif isinstance(entry, Call):
                self._calls[entry.key].append(entry)

    def covers(self, task: Task) -> bool:
        return self._snapshots.get(task.id) == task.snapshot

    def get(self, task: Task, repeat: int) -> ReadyMadeAttempt:
        attempt = self._attempts.get((task.id, repeat))
        if not attempt:
            raise InfrastructureError(f"{self._folder.path} holds no attempt for this trial.")
        path = self._folder.path
        submission = Submission(
            patch=(path / attempt.diff).read_bytes() if attempt.diff else b"",
            transcript=read_record(path / attempt.transcript, Transcript).steps if attempt.transcript else (),
            **attempt.model_dump(include={"rejection", "stopped_by", "harness_version", "prompt_digest"}),
        )
        return ReadyMadeAttempt(submission, self._calls[attempt.key])
