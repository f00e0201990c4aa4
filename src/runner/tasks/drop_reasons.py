"""Why a candidate does not become a task. To add a reason: add a member here, and a row to docs/grading.md."""

from enum import Enum
from typing import NamedTuple

from runner.records import Dropped

LOG_CHARACTERS = 6000


class DropTraits(NamedTuple):
    meaning: str
    advice: str = ""  # what would help, where the set-up may be at fault; `mine` tries such a candidate again
    transient: bool = False  # another try may end otherwise, so it is never cached
    widen: bool = False  # worth another try with development and optional dependencies installed


class DropReason(Enum):
    """`dropped.jsonl` holds a member's name in lower case."""

    # Seen in history, or in the files given
    REVERTED = DropTraits("undone later")
    REVERT = DropTraits("only undoes a change")
    DUPLICATE = DropTraits("the same fix as another")
    TOO_LARGE = DropTraits("too many files")
    NO_COMMIT = DropTraits("the repository lacks its base commit")
    SOLUTION_REJECTED = DropTraits("its patch does not apply")
    NO_TOOLCHAIN = DropTraits(
        "language not recognised",
        "Give the commands: environment.test, with environment.install and environment.report.",
    )

    # Seen by running its tests
    PASSES_BEFORE = DropTraits("tests pass without the fix, as in a refactor")
    PASSES_UNTOUCHED = DropTraits("its scripts pass with no change made")
    SOLUTION_FAILS = DropTraits("its scripts fail with its solution")
    BREAKS_TESTS = DropTraits("the fix breaks tests that passed")
    FLAKY = DropTraits("its tests come and go", "Run `mine` again when the machine is less busy.")
    CANNOT_FAIL = DropTraits("the test runner passes anything", "Check environment.test and environment.report.")
    SNAPSHOT_BROKEN = DropTraits("the snapshot does not build", "Try environment.build=COMMAND.")
    SKIPPED = DropTraits(
        "its tests are skipped here", "If they need a package, add environment.packages=[NAME].", widen=True
    )
    NO_TESTS = DropTraits(
        "no tests were seen",
        "Try environment.packages=[NAME], environment.generate=COMMAND or environment.root=FOLDER.",
        widen=True,
    )
    FAILS_WITH_FIX = DropTraits(
        "its tests fail even with the fix",
        "Try environment.packages=[NAME], environment.service=COMMAND or environment.variables.NAME=VALUE.",
        widen=True,
    )
    SUITE_BROKEN = DropTraits(
        "the rest of the suite does not run", "Leave out what cannot run with environment.test_args=[...].", widen=True
    )
    ENVIRONMENT = DropTraits(
        "dependencies did not install",
        "Try environment.runtime=VERSION, environment.system_packages=[NAME] or environment.install=COMMAND.",
        transient=True,
        widen=True,
    )
    LIMIT = DropTraits(
        "the tests passed a limit",
        "Raise the limit named, or leave out slow tests with environment.test_args=[...].",
        transient=True,
    )
    SANDBOX = DropTraits("the sandbox failed", "Run `doctor`, then `mine` again.", transient=True)

    # The user's choice
    EXCLUDED = DropTraits("excluded in the overrides file")
    RETIRED = DropTraits("beyond tasks.keep or tasks.max_age_days")
    NO_ISSUE = DropTraits("no closed issue was found, and tasks.require_issue is set")

    @property
    def code(self) -> str:
        return self.name.lower()


def traits_of(dropped: Dropped) -> DropTraits:
    """A plug-in source may give reasons of its own, which their details explain."""
    reason = DropReason.__members__.get(dropped.reason.upper())
    return reason.value if reason else DropTraits(dropped.detail)


class DropError(Exception):
    """Raised by the check that finds a candidate unusable. `output` is that of the command which showed it."""

    def __init__(self, reason: DropReason, detail: str, output: str = "") -> None:
        super().__init__(reason, detail, output)
        self.reason = reason
        self.detail = detail
        self.output = output
        self.transient = reason.value.transient

    def record(self, name: str, title: str = "") -> Dropped:
        """`name` is the candidate's commit, or its id if it has none."""
        log = self.output[-LOG_CHARACTERS:]
        return Dropped(commit=name, reason=self.reason.code, detail=self.detail, title=title, log=log)
