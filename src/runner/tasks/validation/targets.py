"""Which tests tell a fix from its snapshot, given runs of both."""

import re
from collections.abc import Sequence

from runner.environments.environment import TestRun
from runner.grading.suites import files_with
from runner.toolchains.base import Result


def short_name(test: str) -> str:
    """As its file spells it: without its file, its class and its parameters."""
    return str(re.split(r"::| > ", test.partition("[")[0])[-1]).removesuffix("()")


def agrees(whole: TestRun, staged: Sequence[TestRun]) -> bool:
    return whole.canary == staged[0].canary and all(
        whole.passed(test) for run in staged for test in run.having("passed")
    )


def missed(run: TestRun, tests: Sequence[Result]) -> list[str]:
    """Those that a run did not pass. One that is absent where nothing went wrong was made by the fix, not mended."""
    clean = files_with("passed", run.results) - files_with("failed", run.results)
    clean |= {""} if run.completed.ok and not run.having("failed") else set()
    functions = {test.partition("[")[0] for test in run.results if test.endswith("]")}

    def is_generated(one: Result) -> bool:
        return one.test not in run.results and (one.file in clean or one.test.partition("[")[0] in functions)

    return [one.test for one in tests if not run.passed(one.test) and not is_generated(one)]


def bystanders_among(targets: Sequence[str], before: TestRun, test_diff: str) -> set[str]:
    """Tests that the fix left alone, and that never ran without it as their file did not load or another hung.

    They must still pass, but like any other test they get another try if they are flaky.
    """
    absent = {test: short_name(test) for test in targets if test not in before.results}
    named = {name for name in set(absent.values()) if re.search(rf"(?<!\w){re.escape(name)}(?!\w)", test_diff)}
    found = {test for test, name in absent.items() if name not in named}
    return found if len(found) < len(targets) else set()
