"""The part of a task that decides a verdict."""

from typing import Self

from runner.records import EnvironmentSpec, Record, Task

VERIFY = "verify.sh"
INTENT = "intent.sh"


class TaskScripts(Record):
    """A task folder's own checks, which grade it in place of a test suite."""

    verify: str
    intent: str | None = None
    other_files: str | None = None  # git tree of the files beside them
    writes_tests: bool = False  # the task is to write tests, so the patch's tests are kept

    def by_name(self) -> dict[str, str]:
        if self.intent is None:
            return {VERIFY: self.verify}
        return {VERIFY: self.verify, INTENT: self.intent}


class GradingSpec(Record):
    """Validation finds it, a `Task` stores it, and the `Grader` holds patches to it. The fields are a task's."""

    id: str
    snapshot: str
    solution: str | None
    environment: EnvironmentSpec
    target_files: tuple[str, ...] = ()
    fail_to_pass: tuple[str, ...] = ()
    pass_to_pass: tuple[str, ...] = ()
    excused_tests: tuple[str, ...] | None = None
    canary_reported: bool = False
    gates: dict[str, str] = {}
    scripts: TaskScripts | None = None

    @classmethod
    def of(cls, task: Task) -> Self:
        return cls(
            id=task.id,
            snapshot=task.snapshot,
            solution=task.solution,
            environment=task.environment,
            target_files=task.target_files,
            fail_to_pass=task.fail_to_pass,
            pass_to_pass=task.pass_to_pass,
            excused_tests=task.excused_tests,
            canary_reported=task.canary_reported,
            gates=task.gates,
            scripts=scripts_in(task),
        )

    @property
    def writes_tests(self) -> bool:
        return self.scripts is not None and self.scripts.writes_tests


def scripts_in(task: Task) -> TaskScripts | None:
    if task.verify is None:
        return None
    writes_tests = task.kind == "test-writing"
    return TaskScripts(verify=task.verify, intent=task.intent, other_files=task.checks, writes_tests=writes_tests)
