"""What ownbench stores. Every record is frozen, and those written to disk carry a format version."""

import hashlib
import json
from collections.abc import Iterable
from datetime import datetime
from functools import cached_property
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict

from runner.config.schema.environment import EnvironmentSettings
from runner.config.schema.tasks import Kind, Size

FORMAT = 1

Outcome = Literal["pass", "fail", "patch_rejected", "no_patch", "error"]
TrialKey = tuple[str, int]


def digest(*parts: object) -> str:
    """A short content hash of values that JSON can hold, records and settings included."""

    def plain(value: object) -> object:
        return value.model_dump(mode="json") if isinstance(value, BaseModel) else repr(value)

    return hashlib.sha256(json.dumps(parts, sort_keys=True, default=plain).encode()).hexdigest()[:24]


class Record(BaseModel):
    """An immutable value that can be written as JSON."""

    model_config = ConfigDict(frozen=True, defer_build=True)


class Stored(Record):
    """A record that users keep, and that later releases must open."""

    format: Literal[1] = 1


class Change(Record):
    """One merged change, as history tells it."""

    commit: str
    base_commit: str
    message: str
    branch_messages: tuple[str, ...] = ()  # of the commits that a merge brought in, oldest first
    started_at: datetime  # the earliest author date among its commits
    merged_at: datetime


class EnvironmentSpec(Record):
    """With a task's trees, all that is needed to build its environment again."""

    toolchain: str
    root: str = ""
    date: str = ""
    wide: bool = False  # development and optional dependencies too, as the test ones were not enough
    version: str = ""  # the newest tag before the change, for builds that read it from git
    settings: EnvironmentSettings = EnvironmentSettings.model_construct()


class UncheckedTests(Record):
    """The part of a suite that does not pass with the merged fix, and so checks no patch."""

    failed: int = 0
    skipped: int = 0
    cause: str = ""  # the commonest message of those that fail, or failing that of those skipped


class Task(Stored):
    """One row of tasks.jsonl: what a model is asked, and how its patch is graded. `tasks/stages.py` builds it."""

    id: str
    source: Literal["git", "dir", "swebench"]
    commit: str | None = None
    base_commit: str | None = None
    change: Change | None = None

    snapshot: str  # git tree that the model starts from
    solution: str | None = None  # git tree after the merged fix, its tests included
    environment: EnvironmentSpec
    source_files: tuple[str, ...] = ()  # changed by the fix; tests, changelogs and locks left out
    test_files: tuple[str, ...] = ()  # changed by the fix, and held out
    fix_lines: int = 0  # added plus removed, in `source_files`

    target_files: tuple[str, ...] = ()  # test files that run first; empty where the suite runs as one
    fail_to_pass: tuple[str, ...] = ()
    pass_to_pass: tuple[str, ...] = ()
    # Tests that fail with the merged fix or on the snapshot. None in tasks that were validated without noting them.
    excused_tests: tuple[str, ...] | None = None
    unchecked: UncheckedTests = UncheckedTests.model_construct()
    gates: dict[str, str] = {}  # name to command; only those that the merged fix passes
    verify: str | None = None  # a task folder's scripts
    intent: str | None = None
    checks: str | None = None  # git tree of the other files beside them
    evidence: Literal["tests", "exit_status"] = "tests"
    canary_reported: bool = False  # the planted failing test was seen under the merged fix

    title: str = ""
    statement: str = ""
    statement_source: str = ""
    references: tuple[str, ...] = ()  # issues and pull requests behind the change
    area: str = ""
    size: Size = "small"
    kind: Kind = "fix"
    context_size: Size = "small"
    sharpness: float | None = None  # share of the fix's hunks whose undoing the tests notice
    trap: str | None = None
    flags: tuple[str, ...] = ()
    flag_notes: dict[str, str] = {}  # what raised each flag; for the team, as it may quote tests

    @cached_property
    def digest(self) -> str:
        """Equal for tasks that ask the same thing and hold the same tests; labels do not count."""
        graded_by = (self.fail_to_pass, self.gates, self.verify, self.intent, self.checks)
        return digest(self.snapshot, self.solution, self.statement, graded_by)


class Dropped(Stored):
    """A candidate that did not become a task. `tasks/drop_reasons.py` lists the reasons."""

    commit: str  # the folder's name or the instance's id where there is no commit
    reason: str
    detail: str = ""
    title: str = ""
    log: str = ""  # the end of the output that explains it


class TaskSet(Stored):
    """The tasks of one repository, or those selected from them."""

    repository: str  # a name for people
    store: str  # name of the git store that holds the trees
    tasks: tuple[Task, ...] = ()
    dropped: tuple[Dropped, ...] = ()
    made_with: str = ""  # a digest of the settings that decide which tasks it has
    scanned: int = 0  # changes looked at, candidates or not
    areas: tuple[tuple[str, str], ...] = ()  # (.gitignore pattern, area); the last match wins
    work_mix: dict[str, float] = {}  # area to its share of recent changes, tasks or not

    @cached_property
    def digest(self) -> str:
        return digest(sorted((task.id, task.digest) for task in self.tasks))

    def with_tasks(self, tasks: Iterable[Task]) -> "TaskSet":
        """Built anew, as a copy would keep the digest."""
        return TaskSet.model_validate(dict(self) | {"tasks": tasks})


class Usage(Record):
    """Each token is in one bucket, except `reasoning`, which is the part of `output` spent thinking."""

    input: int = 0
    cache_read: int = 0
    cache_write: int = 0
    output: int = 0
    reasoning: int = 0

    @property
    def total(self) -> int:
        return self.input + self.cache_read + self.cache_write + self.output


class OfTrial(Stored):
    """A record about one trial: one repeat of one task."""

    task: str
    repeat: int

    @property
    def key(self) -> TrialKey:
        return self.task, self.repeat


class Call(OfTrial):
    """One request to a model, with its tokens and its price."""

    entry: Literal["call"] = "call"
    model: str
    served_model: str | None = None
    started_at: datetime
    seconds: float
    usage: Usage
    raw_usage: dict[str, Any] = {}
    estimated: bool = False  # the provider gave no usage, as when a stream is cut
    prices: dict[str, Any] = {}
    cost_usd: float | None


class Step(Record):
    """One entry of a transcript."""

    role: Literal["system", "user", "assistant", "tool", "log"]
    text: str
    name: str = ""  # the tool or the model
    started_at: datetime | None = None
    seconds: float = 0


class Attempt(OfTrial):
    """What a harness left. It is on disk before grading starts."""

    entry: Literal["attempt"] = "attempt"
    diff: str | None = None  # relative to the run folder, like `transcript`
    transcript: str | None = None
    rejection: str | None = None  # why the reply's edits could not be turned into a patch
    stopped_by: str | None = None  # the limit that ended it
    harness_version: str = ""
    prompt_digest: str = ""
    started_at: datetime
    seconds: float = 0


class Verdict(Stored):
    """What grading made of one patch."""

    outcome: Outcome
    reason: str | None = None
    detail: str = ""
    failing_tests: tuple[str, ...] = ()
    flaky_tests: tuple[str, ...] = ()  # failed once, then cleared by re-runs
    suspicions: tuple[str, ...] = ()  # signs that a passing patch games its tests
    log: str = ""
    repaired: bool = False
    modified_tests: bool = False
    changed_files: tuple[str, ...] = ()  # tests, changelogs and locks left out
    changed_lines: int = 0
    environment_digest: str = ""
    grading_seconds: float = 0
    cached: bool = False


class Trial(OfTrial, Verdict):
    """An attempt with its verdict and cost: one row of trials.jsonl."""

    entry: Literal["trial"] = "trial"
    diff: str | None = None
    transcript: str | None = None
    lines_ratio: float | None = None
    files_ratio: float | None = None
    files_outside_area: int | None = None
    cost_usd: float | None = None  # of every call made for it, failed attempts included
    usage: Usage = Usage.model_construct()
    calls: int = 0
    served_models: tuple[str, ...] = ()
    stopped_by: str | None = None
    harness_version: str = ""
    prompt_digest: str = ""
    started_at: datetime
    attempt_seconds: float = 0


class Review(OfTrial):
    """A person's judgement of a trial's patch."""

    entry: Literal["review"] = "review"
    decision: Literal["merge", "request_changes", "reject"]
    minutes: float | None = None
    rounds: int = 1
    comment: str = ""
    reviewer: str = ""
    reviewed_at: datetime


class RunInfo(Stored):
    """run.json: which model ran on which tasks, with what config."""

    id: str
    name: str  # the model, and whatever else a sweep varied
    repository: str
    model: str
    harness: str  # empty for models that need no provider
    sandbox: str
    sample: bool = False  # bundled sample patches, not a real model's work
    training_cutoff: str | None = None
    repeats: int
    task_set: str
    work_mix: dict[str, float] = {}
    started_at: datetime
    config: dict[str, Any]


class Run(Record):
    """One evaluation, whole, as analysis and reporting take it."""

    info: RunInfo
    tasks: tuple[Task, ...]
    trials: tuple[Trial, ...]
    calls: tuple[Call, ...] = ()
    reviews: tuple[Review, ...] = ()  # oldest first; a trial's last review stands
