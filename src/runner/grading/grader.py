"""A patch in, a verdict out. Grading never calls a model."""

import threading
import time
from datetime import date
from functools import cached_property
from weakref import WeakValueDictionary

from runner.environments.factory import EnvironmentFactory
from runner.grading.applying import apply_patch
from runner.grading.measures import counted_lines, without_tests, writes_tests
from runner.grading.reading import PatchError
from runner.grading.scripts import check_scripts
from runner.grading.suites import check_suite, check_targets
from runner.grading.verdicts import hit_a_limit
from runner.records import Task, Verdict, digest
from runner.sandbox.session import MB, SandboxLostError
from runner.toolchains.base import Selection

VERSION = 1  # raise it with any change that could alter a verdict
SET_ASIDE = "task_broken"
GRADING_LIMITS = {"test_seconds", "memory_mb", "disk_mb", "processes", "output_mb", "report_mb"}

_turns: "WeakValueDictionary[str, threading.Condition]" = WeakValueDictionary()
_turns_lock = threading.Lock()


def _turn(key: str) -> threading.Condition:
    """Equal work waits for the first of its kind, and then finds the result in the cache."""
    with _turns_lock:
        return _turns.setdefault(key, threading.Condition())


def grade(environments: EnvironmentFactory, task: Task, patch: bytes) -> Verdict:
    started = time.monotonic()
    verdict = Grader(environments, task).grade(patch)
    return verdict.model_copy(update={"grading_seconds": time.monotonic() - started})


class Grader:
    def __init__(self, environments: EnvironmentFactory, task: Task) -> None:
        self._environments, self._task = environments, task
        self.env = environments.for_task(task)
        self._home = environments.home

    def grade(self, patch: bytes) -> Verdict:
        task, env = self._task, self.env
        if len(patch) > env.limits.patch_mb * MB:
            return Verdict(
                outcome="patch_rejected", detail=f"The patch is over limits.patch_mb={env.limits.patch_mb:g}."
            )
        try:
            patched, repaired = (
                apply_patch(env.store, task.snapshot, patch) if patch.strip() else (task.snapshot, False)
            )
        except PatchError as error:
            return Verdict(outcome="patch_rejected", detail=str(error)[:2000])
        if patched == task.snapshot:
            return Verdict(outcome="no_patch")
        source = without_tests(env, patched)
        lines = counted_lines(env, patched if writes_tests(task) else source)
        measures = {
            "repaired": repaired,
            "modified_tests": source != patched,
            "changed_files": tuple(lines),
            "changed_lines": sum(lines.values()),
            "environment_digest": env.layer.digest,
        }
        return self.judge(self.tree_to_test(patched)).model_copy(update=measures)

    def tree_to_test(self, patched: str) -> str:
        task, env = self._task, self.env
        if writes_tests(task):
            return patched
        if task.source == "dir":
            return env.roles.with_tests_of(env.store, patched, task.snapshot, keep_new_tests=True)
        return env.roles.with_tests_of(env.store, patched, env.project.tree.id)

    def judge(self, tree: str) -> Verdict:
        """The verdict on a tree that already holds the task's tests."""
        key, cache = digest(self._conditions, tree), self._home.cache("verdicts")
        with _turn(key):
            if self._environments.reuse_verdicts and (known := cache.get(key, Verdict)):
                return known.model_copy(update={"cached": True})
            try:
                verdict, repeatable = self._check(tree), True
            except SandboxLostError:
                verdict, repeatable = self._check_after_loss(tree), False
            if verdict.outcome == "fail" and (fault := self._fault_of_the_task(verdict)):
                detail = f"The merged fix no longer passes, so the task is set aside. {fault.detail}"
                return Verdict(outcome="error", reason=SET_ASIDE, detail=detail, log=fault.log)
            if repeatable and not hit_a_limit(verdict):
                cache.put(key, verdict)
            return verdict

    def note_that_the_fix_passes(self) -> None:
        for whole in (False, True):
            self._home.cache("controls").put(self._control_key(whole), Verdict(outcome="pass"))

    def _check(self, tree: str) -> Verdict:
        if self._task.verify is not None:
            # Where a solution passes, a tool that is missing under another patch is one that the solution brings.
            return check_scripts(self.env, self._task, tree, needs_tools=not self._task.solution)[0]
        return check_suite(self.env, self._task, tree)

    def _check_after_loss(self, tree: str) -> Verdict:
        """A sandbox that dies twice under a patch, and lives under the task's own code, was killed by the patch."""
        try:
            return self._check(tree)
        except SandboxLostError as loss:
            self._check(self.env.project.tree.id)
            try:
                return self._check(tree)
            except SandboxLostError:
                reason = "target_tests" if self._task.verify is None else "gate"
                return Verdict(outcome="fail", reason=reason, detail=f"The patch brings down its sandbox. {loss}")

    def _fault_of_the_task(self, verdict: Verdict) -> Verdict | None:
        """Before a patch is blamed, the merged fix must pass the same check, today, under the same limits."""
        task, limited = self._task, hit_a_limit(verdict)
        if not task.solution or (verdict.reason == "regression" and not limited):  # those were tried against it
            return None
        whole = limited or verdict.reason != "target_tests"
        key, cache = self._control_key(whole), self._home.cache("controls")
        with _turn(key):
            if cache.get(key, Verdict):
                return None
            if whole:
                control = self._check(self.tree_to_test(task.solution))
            else:
                with self.env.open(task.solution) as testbed:
                    control = check_targets(testbed, task)[1] or Verdict(outcome="pass")
            if control.outcome != "pass":
                return control
            cache.put(key, control)
            return None

    def _control_key(self, whole: bool) -> str:
        return digest(self._conditions, self._task.solution, date.today(), whole)

    @cached_property
    def _conditions(self) -> str:
        """Everything but the tree that a verdict depends on."""
        task, env = self._task, self.env
        project = env.project
        tests = (task.target_files, task.fail_to_pass, task.pass_to_pass, task.canary_reported, task.gates)
        scripts = (task.verify, task.intent, task.checks)
        commands = (env.toolchain.build(project), env.runner.test(project, Selection(canary="canary")))
        limits = env.limits.model_dump(include=GRADING_LIMITS)
        return digest(
            VERSION, tests, scripts, commands, task.environment, env.layer.digest, self._environments.sandbox, limits
        )
