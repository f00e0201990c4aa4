"""A patch in, a verdict out. Grading never calls a model."""

import logging
import threading
from datetime import date
from functools import cached_property
from weakref import WeakValueDictionary

from runner.environments.factory import EnvironmentFactory
from runner.grading.applying import apply_patch
from runner.grading.diffs import PatchError
from runner.grading.measures import counted_lines, without_tests
from runner.grading.scripts import check_scripts
from runner.grading.spec import GradingSpec
from runner.grading.suites import check_suite, check_targets
from runner.grading.verdicts import hit_a_limit, may_be_the_machines
from runner.records import Verdict, digest
from runner.sandbox.session import MB, SandboxLostError
from runner.toolchains.base import Selection

logger = logging.getLogger(__name__)

VERSION = 3  # raise it with any change that could alter a verdict
TASK_BROKEN = "task_broken"
GRADING_LIMITS = {"test_seconds", "memory_mb", "disk_mb", "processes", "output_mb", "report_mb"}

_locks: "WeakValueDictionary[str, threading.Condition]" = WeakValueDictionary()
_locks_guard = threading.Lock()


def _lock_for(cache_key: str) -> threading.Condition:
    """Equal work waits for the first of its kind, and then finds the result in the cache."""
    with _locks_guard:
        return _locks.setdefault(cache_key, threading.Condition())


class Grader:
    """Grades patches for one task. A control run tries the merged fix, to show that the task itself is sound."""

    def __init__(self, environments: EnvironmentFactory, spec: GradingSpec) -> None:
        self._environments = environments
        self._spec = spec
        self.env = environments.for_trees(spec.environment, spec.snapshot, spec.solution)
        if spec.scripts:
            environments.fetch([spec.scripts.other_files])

    def grade(self, patch: bytes) -> Verdict:
        env = self.env
        if not patch.strip():
            return Verdict(outcome="no_patch")
        if len(patch) > env.limits.patch_mb * MB:
            detail = f"The patch is over limits.patch_mb={env.limits.patch_mb:g}."
            return Verdict(outcome="patch_rejected", detail=detail)
        try:
            patched, repaired = apply_patch(env.store, self._spec.snapshot, patch)
        except PatchError as error:
            return Verdict(outcome="patch_rejected", detail=str(error)[:2000])
        if patched == self._spec.snapshot:
            return Verdict(outcome="no_patch")

        source_only = without_tests(env, patched)
        lines = counted_lines(env, patched if self._spec.writes_tests else source_only)
        return self.grade_tree(self.with_held_out_tests(patched)).model_copy(
            update={
                "repaired": repaired,
                "modified_tests": source_only != patched,
                "changed_files": tuple(lines),
                "changed_lines": sum(lines.values()),
                "environment_digest": env.layer.digest,
            }
        )

    def with_held_out_tests(self, patched: str) -> str:
        env = self.env
        if self._spec.writes_tests:
            return patched
        if self._spec.scripts:
            return env.roles.with_tests_of(env.store, patched, self._spec.snapshot, keep_new_tests=True)
        return env.with_held_out_tests(patched)

    def grade_tree(self, tree: str) -> Verdict:
        """The verdict on a tree that already holds the task's tests."""
        key = digest(self._conditions, tree)
        cache = self._environments.home.cache("verdicts")
        with _lock_for(key):
            known = cache.get(key, Verdict) if self._environments.reuse_verdicts else None
            if known:
                return known.model_copy(update={"cached": True})
            repeatable = True
            try:
                verdict = self._check(tree)
            except SandboxLostError as loss:
                logger.warning("Task %s lost its sandbox, and is graded again: %s", self._spec.id, loss)
                repeatable = False
                verdict = self._check_after_loss(tree)
            failed_control = self._failed_control(verdict)
            if failed_control:
                detail = f"The merged fix no longer passes, so the task is set aside. {failed_control.detail}"
                return Verdict(outcome="error", reason=TASK_BROKEN, detail=detail, log=failed_control.log)
            if repeatable and not may_be_the_machines(verdict):
                cache.put(key, verdict)
            return verdict

    def record_passing_control(self) -> None:
        """Validation has just seen the merged fix pass, which spares today's control runs."""
        for targets_only in (True, False):
            self._environments.home.cache("controls").put(self._control_key(targets_only), Verdict(outcome="pass"))

    def _check(self, tree: str) -> Verdict:
        if self._spec.scripts:
            # Where a solution passes, a tool that is missing under another patch is one that the solution brings.
            return check_scripts(self.env, self._spec, tree, needs_tools=not self._spec.solution).verdict
        return check_suite(self.env, self._spec, tree)

    def _check_after_loss(self, tree: str) -> Verdict:
        """A sandbox that keeps dying under a patch, and lives under the task's own code, was killed by the patch."""
        try:
            return self._check(tree)
        except SandboxLostError:
            self._check(self.env.project.tree.id)  # raises if the fault is not the patch's
        try:
            return self._check(tree)
        except SandboxLostError as loss:
            reason = "gate" if self._spec.scripts else "target_tests"
            return Verdict(outcome="fail", reason=reason, detail=f"The patch brings down its sandbox. {loss}")

    def _failed_control(self, verdict: Verdict) -> Verdict | None:
        """Before a patch is blamed, the merged fix must pass the same check, today, under the same limits."""
        solution = self._spec.solution
        if verdict.outcome != "fail" or not solution:
            return None
        if verdict.reason == "regression" and not hit_a_limit(verdict):
            return None  # those tests have had their own control runs
        targets_only = verdict.reason == "target_tests" and not hit_a_limit(verdict)
        key = self._control_key(targets_only)
        cache = self._environments.home.cache("controls")
        with _lock_for(key):
            # A limit may have been passed because the machine is busy now, which an earlier control cannot show.
            if cache.get(key, Verdict) and not hit_a_limit(verdict):
                return None
            logger.info("Task %s: control run of the merged fix", self._spec.id)
            if targets_only:
                run = self.env.run_tests(solution, Selection(self._spec.target_files))
                control = check_targets(self._spec, run) or Verdict(outcome="pass")
            else:
                control = self._check(self.with_held_out_tests(solution))
            if control.outcome != "pass":
                return control
            cache.put(key, control)
            return None

    def _control_key(self, targets_only: bool) -> str:
        return digest(self._conditions, self._spec.solution, date.today(), targets_only)

    @cached_property
    def _conditions(self) -> str:
        """Everything but the tree that a verdict depends on."""
        env = self.env
        spec = self._spec.model_dump(mode="json", exclude={"id", "snapshot", "solution"})
        commands = (env.toolchain.build(env.project), env.test_runner.test(env.project, Selection(canary="canary")))
        limits = env.limits.model_dump(include=GRADING_LIMITS)
        return digest(VERSION, spec, commands, env.layer.digest, self._environments.sandbox, limits)
