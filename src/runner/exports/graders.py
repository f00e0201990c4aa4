"""A task's tests as files that grade a patch inside its image, without ownbench."""

import json
from pathlib import Path

from runner.environments.environment import TaskEnvironment
from runner.grading.scripts import script_command
from runner.grading.spec import GradingSpec, TaskScripts
from runner.records import Task
from runner.sandbox.session import tar_of
from runner.storage.git import EXECUTABLE, File
from runner.storage.trees import EMPTY_TREE
from runner.toolchains.base import Selection, TestCommand
from runner.toolchains.file_roles import HELD_OUT

ENTRY = "grade.sh"
EXIT_STATUS = "exit status"


def can_grade(env: TaskEnvironment, task: Task) -> bool:
    return task.verify is not None or task.evidence == "exit_status" or env.test_runner.writes_result_lines(env.project)


def required_tests(task: Task) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """Those that must start passing, and those that must go on passing."""
    return ((EXIT_STATUS,), ()) if task.verify is not None else (task.fail_to_pass, task.pass_to_pass)


def printed_name(test: str) -> str:
    """As SWE-bench reads it back from a log."""
    return " ".join("".join(letter if letter.isprintable() else " " for letter in test).split())


def grader_files(env: TaskEnvironment, task: Task) -> dict[str, File]:
    spec = GradingSpec.of(task)
    if spec.scripts:
        command = _scripts_command(env, spec.scripts)
    else:
        command = env.test_runner.test(env.project, Selection(canary="planted"))
    scratch = {name: File(data, EXECUTABLE) for name, data in command.scratch_files.items()}
    # Python's reporter escapes what is not ASCII, and Node's does not.
    required = (
        f"{printed_name(test)}\t{json.dumps(test)}\t{json.dumps(test, ensure_ascii=False)}\n"
        for group in required_tests(task)
        for test in group
    )
    test = f"{env.entry}\n(\n{env.preparation(with_service=True)}\n)\n[ $? = 0 ] || exit 1\n{command.script}\n"
    files = {
        ENTRY: File(Path(__file__).with_name(ENTRY).read_bytes()),
        "test.sh": File(test.encode()),
        "required.tsv": File("".join(required).encode(errors="replace")),
        "scratch.tar": File(tar_of(scratch)),
    }
    return files if spec.writes_tests else files | _held_out(env, task)


def _scripts_command(env: TaskEnvironment, scripts: TaskScripts) -> TestCommand:
    other_files = env.store.tree(scripts.other_files or EMPTY_TREE)
    files = {f"task/{name}": other_files.read(name) or b"" for name in other_files}
    files |= {f"task/{name}": text.encode() for name, text in scripts.by_name().items()}
    steps = [f"(\n{script_command(name, text)}\n)" for name, text in scripts.by_name().items()]
    return TestCommand(" && ".join(steps), files)


def _held_out(env: TaskEnvironment, task: Task) -> dict[str, File]:
    project, roles = env.project, env.roles
    donor = project.snapshot if task.source == "dir" else project.tree
    paths = sorted({path for path in (*donor, *project.snapshot) if roles.role(path) in HELD_OUT})
    tests = env.store.edit(EMPTY_TREE, {path: donor.entries[path] for path in paths if path in donor})
    return {
        "held_out.list": File("".join(f"{path}\n" for path in paths).encode(errors="surrogateescape")),
        "held_out.tar": File(env.store.archive(tests)),
    }
