"""The records that a task passes through, in order. Each stage reads those before it and changes none.

sources/, mining/  ->  Candidate
validation/        ->  ValidatedCandidate
statements/        ->  Statement
audit/             ->  Audit
labels/            ->  Labels
`build_task` then lays them flat in the `Task` that is stored.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal, NamedTuple

from runner.config.schema.tasks import Kind, Size
from runner.grading.spec import GradingSpec, TaskScripts
from runner.records import Change, EnvironmentSpec, Record, Task, UncheckedTests


class GivenLabels(NamedTuple):
    """Labels that the author of a task chose. The others are worked out."""

    area: str | None = None
    size: Size | None = None
    kind: Kind | None = None
    trap: str | None = None


@dataclass(frozen=True)
class Candidate:
    """What may become a task: a merged change, a task folder or a SWE-bench instance. None of its code has run."""

    id: str
    source: Literal["git", "dir", "swebench"]
    snapshot: str  # git tree that the model starts from
    environment: EnvironmentSpec  # not yet dated
    solution: str | None = None  # git tree after the fix, its tests included
    base_commit: str | None = None
    change: Change | None = None  # of a mined candidate
    statement: str = ""  # of one that came with its own
    labels: GivenLabels = GivenLabels()  # noqa: RUF009
    scripts: TaskScripts | None = None  # a task folder's
    solution_patch: bytes | None = None  # a task folder's solution.diff
    published_targets: tuple[str, ...] = ()  # an instance's FAIL_TO_PASS

    @property
    def commit(self) -> str | None:
        return self.change.commit if self.change else None


class FixFiles(Record):
    """The trees before and after a fix, and which of its changed files are source and which are tests."""

    commit: str | None = None
    snapshot: str
    solution: str | None = None
    source_files: tuple[str, ...] = ()
    test_files: tuple[str, ...] = ()
    fix_lines: int = 0  # added plus removed, in `source_files`


class Validation(Record):
    """What running a candidate's tests established."""

    grading: GradingSpec
    files: FixFiles
    evidence: Literal["tests", "exit_status"] = "tests"
    unchecked: UncheckedTests = UncheckedTests.model_construct()


class ValidatedCandidate(NamedTuple):
    candidate: Candidate
    validation: Validation


class Statement(Record):
    """What a model is asked to do."""

    text: str
    request: str  # the text without the list of names that the tests need
    source: str  # where its words came from, such as `issue` or `commit`
    topics: int = 1  # issues closed or changelog entries added by the change
    references: tuple[str, ...] = ()  # issues and pull requests behind the change


class Audit(Record):
    """What reading the statement beside the fix and its tests showed."""

    flags: dict[str, str]  # each with what raised it
    adds_public_names: bool
    changed_lines: dict[str, int]  # in each source file
    bytes_to_read: int  # the size of those files in the snapshot


class Labels(NamedTuple):
    """How results and selections sort the task, after the user's overrides."""

    title: str
    area: str
    size: Size
    kind: Kind
    context_size: Size
    trap: str | None
    sharpness: float | None
    flags: tuple[str, ...]
    flag_notes: Mapping[str, str]
    references: tuple[str, ...]


def build_task(validated: ValidatedCandidate, statement: Statement, labels: Labels) -> Task:
    candidate, validation = validated
    grading = validation.grading
    scripts = grading.scripts
    return Task(
        id=candidate.id,
        source=candidate.source,
        commit=candidate.commit,
        base_commit=candidate.base_commit,
        change=candidate.change,
        snapshot=grading.snapshot,
        solution=grading.solution,
        environment=grading.environment,
        source_files=validation.files.source_files,
        test_files=validation.files.test_files,
        fix_lines=validation.files.fix_lines,
        target_files=grading.target_files,
        fail_to_pass=grading.fail_to_pass,
        pass_to_pass=grading.pass_to_pass,
        excused_tests=grading.excused_tests,
        unchecked=validation.unchecked,
        gates=grading.gates,
        verify=scripts.verify if scripts else None,
        intent=scripts.intent if scripts else None,
        checks=scripts.other_files if scripts else None,
        evidence=validation.evidence,
        canary_reported=grading.canary_reported,
        statement=statement.text,
        statement_source=statement.source,
        **labels._asdict(),
    )
