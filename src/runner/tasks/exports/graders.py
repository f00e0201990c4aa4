"""A task's tests as files that grade a patch inside its image, without ownbench."""

import json
from pathlib import Path

from runner.grading.measures import writes_tests
from runner.grading.scripts import script_command, scripts_of
from runner.records import Task
from runner.sandbox.session import tar_of
from runner.storage.git import EXECUTABLE, File
from runner.storage.trees import EMPTY_TREE
from runner.toolchains.base import Selection, TestCommand
from runner.toolchains.bench import Bench
from runner.toolchains.layout import HELD_OUT

ENTRY = "grade.sh"
EXIT_STATUS = "exit status"


def can_grade(bench: Bench, task: Task) -> bool:
    return task.verify is not None or task.evidence == "exit_status" or bench.runner.writes_result_lines(bench.project)


def required_tests(task: Task) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """Those that must start passing, and those that must go on passing."""
    return ((EXIT_STATUS,), ()) if task.verify is not None else (task.fail_to_pass, task.pass_to_pass)


def printed_name(test: str) -> str:
    """As SWE-bench reads it back from a log."""
    return " ".join("".join(letter if letter.isprintable() else " " for letter in test).split())


def grader_files(bench: Bench, task: Task) -> dict[str, File]:
    command = (
        bench.runner.test(bench.project, Selection(canary="planted")) if task.verify is None else _scripts(bench, task)
    )
    scratch = {name: File(data, EXECUTABLE) for name, data in command.scratch_files.items()}
    # Python's reporter escapes what is not ASCII, and Node's does not.
    required = (
        f"{printed_name(test)}\t{json.dumps(test)}\t{json.dumps(test, ensure_ascii=False)}\n"
        for group in required_tests(task)
        for test in group
    )
    test = f"{bench.entry}\n(\n{bench.preparation(with_service=True)}\n)\n[ $? = 0 ] || exit 1\n{command.script}\n"
    return {
        ENTRY: File(Path(__file__).with_name(ENTRY).read_bytes()),
        "test.sh": File(test.encode()),
        "required.tsv": File("".join(required).encode(errors="replace")),
        "scratch.tar": File(tar_of(scratch)),
        **({} if writes_tests(task) else _held_out(bench, task)),
    }


def _scripts(bench: Bench, task: Task) -> TestCommand:
    scripts = scripts_of(task)
    checks = bench.store.tree(task.checks or EMPTY_TREE)
    files = {name: checks.read(name) or b"" for name in checks} | {
        name: text.encode() for name, text in scripts.items()
    }
    script = " && ".join(f"(\n{script_command(name, text)}\n)" for name, text in scripts.items())
    return TestCommand(script, {f"task/{name}": data for name, data in files.items()})


def _held_out(bench: Bench, task: Task) -> dict[str, File]:
    project, layout = bench.project, bench.layout
    donor = project.snapshot if task.source == "dir" else project.tree
    paths = sorted({path for path in (*donor, *project.snapshot) if layout.role(path) in HELD_OUT})
    tests = bench.store.edit(EMPTY_TREE, {path: donor.entries[path] for path in paths if path in donor})
    return {
        "held_out.list": File("".join(f"{path}\n" for path in paths).encode(errors="surrogateescape")),
        "held_out.tar": File(bench.store.archive(tests)),
    }
