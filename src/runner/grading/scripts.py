"""Grades a tree by a task folder's own scripts."""

import re
import shlex
from typing import NamedTuple

from runner.environments.environment import TaskEnvironment
from runner.environments.testbed import Testbed, TestRun
from runner.errors import SetupError
from runner.grading.spec import INTENT, VERIFY, GradingSpec, TaskScripts
from runner.grading.verdicts import failure
from runner.records import Verdict
from runner.storage.git import EXECUTABLE, File
from runner.toolchains.base import UNFINISHED, TestCommand

PYTHON_TOOLS = "pytest|mypy|ruff|flake8|black|isort|pylint|pyright|coverage|tox|nox|bandit|pip|build"
MISSING_PROGRAM = re.compile(r"(?:^|: )([\w.+-]+): (?:command )?not found$|env: \W?([\w.+-]+)\W?: No such", re.M)
MISSING_MODULE = re.compile(rf": No module named ({PYTHON_TOOLS})$", re.M)
TOOL_CALL = re.compile(rf"^(?:[^#\n]*&&)?\s*(?P<as_module>python3? -m )?(?P<tool>{PYTHON_TOOLS})(?=\s|$)", re.M)
LOOKS_FOR_TOOLS = re.compile(r"command -v|\bwhich\b")
CALLS_GIT = re.compile(r"\bgit\s")
SHELL_SHEBANG = re.compile(r"#!.*\b(?:ba)?sh\b(?: +(?P<options>-[a-z]+))?")
# Notes the last command that the script itself ran, so that a failure can name it.
TRACE = b"""unset BASH_ENV
ownbench_last="$OWNBENCH_SCRATCH/task/.last"
trap 'case $BASH_COMMAND in exit*) ;; *) echo "line $LINENO: $BASH_COMMAND" >"$ownbench_last" ;; esac' DEBUG
"""
RUN = """cd "$OWNBENCH_WORK"; task="$OWNBENCH_SCRATCH/task"; ln -sfn "$PWD" "$task/repo"; rm -f "$task/.last"
BASH_ENV="$task/.trace" {shell} "$task/{name}"
"""


class ScriptOutcome(NamedTuple):
    verdict: Verdict
    failing_tests: tuple[str, ...] = ()  # of those that verify.sh ran, where the toolchain can see them


def script_command(name: str, text: str) -> str:
    """A script runs under bash, with the options of its first line, unless that line names another interpreter."""
    shebang = SHELL_SHEBANG.match(text)
    if text.startswith("#!") and not shebang:
        return RUN.format(shell="", name=name)
    options = shebang["options"] if shebang else None
    return RUN.format(shell=f"$(command -v bash || echo sh) {options or ''}", name=name)


def check_scripts(env: TaskEnvironment, spec: GradingSpec, tree: str, needs_tools: bool) -> ScriptOutcome:
    """With `needs_tools`, a program that the scripts cannot find is a fault of the set-up and not of the tree."""
    assert spec.scripts
    uses_git = any(CALLS_GIT.search(text) for text in spec.scripts.by_name().values())
    with env.open(spec.snapshot if uses_git else tree) as testbed:
        if uses_git:
            _leave_uncommitted(testbed, env.store.archive(tree))
        _copy_scripts(env, testbed, spec.scripts)
        if not testbed.prepared.ok:
            return ScriptOutcome(failure("gate", "The build failed.", testbed.prepared))

        run = _run_script(testbed, spec, VERIFY, spec.scripts.verify, needs_tools)
        failing = tuple(run.having("failed"))
        problem = _exit_problem(testbed, VERIFY, run) or _evasion(spec, run)
        if problem:
            return ScriptOutcome(failure("gate", problem, run.completed, failing), failing)
        if spec.scripts.intent is not None:
            run = _run_script(testbed, spec, INTENT, spec.scripts.intent, needs_tools)
            problem = _exit_problem(testbed, INTENT, run)
            if problem:
                return ScriptOutcome(failure("intent", problem, run.completed), failing)
    return ScriptOutcome(Verdict(outcome="pass"), failing)


def _leave_uncommitted(testbed: Testbed, archive: bytes) -> None:
    """Commit the snapshot and put the patched files over it, so that `git diff` shows the patch."""
    testbed.commit()
    testbed.session.run('find "$OWNBENCH_WORK" -path "$OWNBENCH_WORK/.git" -prune -o ! -type d -exec rm -f {} +', 600)
    testbed.session.extract(archive)


def _copy_scripts(env: TaskEnvironment, testbed: Testbed, scripts: TaskScripts) -> None:
    folder = f"{testbed.session.scratch}/task"
    if scripts.other_files:
        testbed.session.extract(env.store.archive(scripts.other_files), folder)
    files = {name: File(text.encode(), EXECUTABLE) for name, text in scripts.by_name().items()}
    testbed.session.write({".trace": File(TRACE), **files}, folder)


def _run_script(testbed: Testbed, spec: GradingSpec, name: str, text: str, needs_tools: bool) -> TestRun:
    observer = testbed.test_runner.observe(testbed.project) or TestCommand("")
    command = TestCommand(f"{observer.script}\n{script_command(name, text)}", observer.scratch_files)
    run = testbed.run_and_read_reports(command)
    if needs_tools and not run.completed.stopped_by:
        _require_tools(testbed, spec, name, text, run.completed.output)
    return run


def _require_tools(testbed: Testbed, spec: GradingSpec, name: str, text: str, output: str) -> None:
    """The output is the patch's to forge, so the script and the sandbox are asked as well."""
    programs = [found[1] or found[2] for found in MISSING_PROGRAM.finditer(output)]
    modules = MISSING_MODULE.findall(output)
    is_being_validated = not spec.fail_to_pass
    if is_being_validated and not LOOKS_FOR_TOOLS.search(text):
        # The untouched run stops at its first failure, before it comes to the later tools.
        calls = list(TOOL_CALL.finditer(text))
        programs += [call["tool"] for call in calls if not call["as_module"]]
        modules += [call["tool"] for call in calls if call["as_module"]]
    probes = {f"command -v {shlex.quote(tool)}": tool for tool in programs}
    probes |= {f"python3 -c \"import importlib.util as u; assert u.find_spec('{tool}')\"": tool for tool in modules}
    for probe, tool in probes.items():
        script_names_it = re.search(rf"(?<![\w/.-]){re.escape(tool)}\b", text)
        if script_names_it and not testbed.session.run(probe, 60).ok:
            raise SetupError(
                f"{spec.id}/{name} needs `{tool}`, which its environment lacks. Add it to the project's test "
                "dependencies, or to environment.packages or environment.system_packages in task.yaml."
            )


def _exit_problem(testbed: Testbed, name: str, run: TestRun) -> str | None:
    if run.completed.ok:
        return None
    problem = f"{name} ended with status {run.completed.status}"
    if not run.completed.stopped_by:
        last_command = testbed.session.run('cat "$OWNBENCH_SCRATCH/task/.last" 2>/dev/null', 60).output.strip()
        if last_command:
            return f"{problem} at {last_command[:500]}"
    return f"{problem}."


def _evasion(spec: GradingSpec, run: TestRun) -> str | None:
    """Status 0 is not enough where the tests that failed were cut short or skipped."""
    if UNFINISHED in run.results:
        return f"{VERIFY} ended with status 0, but its tests were cut short."
    skipped = set(run.having("skipped")).intersection(spec.fail_to_pass)
    if skipped:
        return f"{VERIFY} ended with status 0, but {min(skipped)} was skipped."
    return None
