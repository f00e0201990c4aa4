"""Grades a tree by a task folder's own scripts."""

import re
import shlex
from functools import partial

from runner.environments.environment import TaskEnvironment, Testbed, TestRun
from runner.errors import SetupError
from runner.grading.verdicts import failure
from runner.records import Task, Verdict
from runner.storage.git import EXECUTABLE, File
from runner.toolchains.base import UNFINISHED, TestCommand

VERIFY, INTENT = "verify.sh", "intent.sh"
TOOLS = "pytest|mypy|ruff|flake8|black|isort|pylint|pyright|coverage|tox|nox|bandit|pip|build"
MISSING = re.compile(
    rf"(?:^|: )([\w.+-]+): (?:command )?not found$|: No module named ({TOOLS})$|env: \W?([\w.+-]+)\W?: No such", re.M
)
CALLED = re.compile(rf"^(?:[^#\n]*&&)?\s*(python3? -m )?({TOOLS})(?=\s|$)", re.M)
# Notes the last command that the script itself ran, so that a failure can name it.
TRACE = b"""unset BASH_ENV
ownbench_last="$OWNBENCH_SCRATCH/task/.last"
trap 'case $BASH_COMMAND in exit*) ;; *) echo "line $LINENO: $BASH_COMMAND" >"$ownbench_last" ;; esac' DEBUG
"""
RUN = """cd "$OWNBENCH_WORK"; task="$OWNBENCH_SCRATCH/task"; ln -sfn "$PWD" "$task/repo"; rm -f "$task/.last"
BASH_ENV="$task/.trace" {shell} "$task/{name}"
"""


def scripts_of(task: Task) -> dict[str, str]:
    return {name: text for name, text in ((VERIFY, task.verify), (INTENT, task.intent)) if text is not None}


def script_command(name: str, text: str) -> str:
    own_interpreter = text.startswith("#!") and not re.match(r"#!.*\b(ba)?sh\b", text)
    # As the first line may carry options such as -e, they are passed on.
    options = found[1] if (found := re.match(r"#!.*\b(?:ba)?sh +(-[a-z]+)", text)) else ""
    return RUN.format(shell="" if own_interpreter else f"$(command -v bash || echo sh) {options}", name=name)


def check_scripts(env: TaskEnvironment, task: Task, tree: str, needs_tools: bool) -> tuple[Verdict, TestRun]:
    """The verdict, and the results of the tests that verify.sh ran, where the toolchain can see them.

    With `needs_tools`, a program that the scripts cannot find is a fault of the set-up and not of the tree.
    """
    scripts = scripts_of(task)
    uses_git = any(re.search(r"\bgit\s", text) for text in scripts.values())
    with env.open(task.snapshot if uses_git else tree) as testbed:
        if uses_git:
            _change_in_place(testbed, tree)
        folder = f"{testbed.session.scratch}/task"
        if task.checks:
            testbed.session.extract(env.store.archive(task.checks), folder)
        testbed.session.write(
            {".trace": File(TRACE)} | {name: File(text.encode(), EXECUTABLE) for name, text in scripts.items()}, folder
        )
        if not testbed.prepared.ok:
            return failure("gate", "The build failed.", testbed.prepared), TestRun({}, testbed.prepared)
        run_script = partial(_run, testbed, task, needs_tools=needs_tools)
        run = run_script(VERIFY, scripts[VERIFY])
        if problem := _problem(testbed, VERIFY, run) or _evasion(task, run):
            return failure("gate", problem, run.completed, run.having("failed")), run
        if INTENT in scripts and (problem := _problem(testbed, INTENT, intent := run_script(INTENT, scripts[INTENT]))):
            return failure("intent", problem, intent.completed), run
    return Verdict(outcome="pass"), run


def _change_in_place(testbed: Testbed, tree: str) -> None:
    """Leave the patch as uncommitted work on the snapshot, where `git diff` shows it."""
    testbed.commit()
    testbed.session.run('find "$OWNBENCH_WORK" -path "$OWNBENCH_WORK/.git" -prune -o ! -type d -exec rm -f {} +', 600)
    testbed.session.extract(testbed.env.store.archive(tree))


def _run(testbed: Testbed, task: Task, name: str, text: str, needs_tools: bool) -> TestRun:
    observer = testbed.env.runner.observe(testbed.env.project) or TestCommand("")
    run = testbed.report(TestCommand(f"{observer.script}\n{script_command(name, text)}", observer.scratch_files))
    if needs_tools and not run.completed.stopped_by:
        _require_tools(testbed, task, name, text, run.completed.output)
    return run


def _require_tools(testbed: Testbed, task: Task, name: str, text: str, output: str) -> None:
    """The output is the patch's to forge, so the script and the sandbox are asked as well."""
    suspects = [(found[found.lastindex or 0], bool(found[2])) for found in MISSING.finditer(output)]
    if not task.fail_to_pass and not re.search(r"command -v|\bwhich\b", text):
        # The untouched run stops at its first failure, before it comes to the later tools.
        suspects += [(found[2], bool(found[1])) for found in CALLED.finditer(text)]
    for tool, is_module in dict.fromkeys(suspects):
        finder = f"import importlib.util as u; assert u.find_spec('{tool}')"
        probe = f'python3 -c "{finder}"' if is_module else f"command -v {shlex.quote(tool)}"
        if re.search(rf"(?<![\w/.-]){re.escape(tool)}\b", text) and not testbed.session.run(probe, 60).ok:
            raise SetupError(
                f"{task.id}/{name} needs `{tool}`, which its environment lacks. Add it to the project's test "
                "dependencies, or to environment.packages or environment.system_packages in task.yaml."
            )


def _problem(testbed: Testbed, name: str, run: TestRun) -> str | None:
    if run.completed.ok:
        return None
    last = (
        ""
        if run.completed.stopped_by
        else testbed.session.run('cat "$OWNBENCH_SCRATCH/task/.last" 2>/dev/null', 60).output
    )
    return f"{name} ended with status {run.completed.status}" + (f" at {last.strip()[:500]}" if last.strip() else ".")


def _evasion(task: Task, run: TestRun) -> str | None:
    """Status 0 is not enough where the tests that failed were cut short or skipped."""
    if UNFINISHED in run.results:
        return f"{VERIFY} ended with status 0, but its tests were cut short."
    skipped = set(run.having("skipped")).intersection(task.fail_to_pass)
    return f"{VERIFY} ended with status 0, but {min(skipped)} was skipped." if skipped else None
