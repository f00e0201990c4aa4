"""Which files of a repository are tests, and trees that take their tests from another tree."""

import re
from collections.abc import Callable, Sequence

from runner.config.schema.environment import EnvironmentSettings
from runner.storage.git import LINK, REGULAR, File, GitStore
from runner.storage.trees import Entry, FileChange
from runner.toolchains.base import Project, Role, Toolchain

HELD_OUT = ("test", "support", "settings")
TEST_FOLDER = re.compile(
    r"(^|/)(tests?|spec|testdata|test[-_]data|\w+[-_]tests|__(tests|mocks|snapshots|fixtures)__)/", re.I
)
# For test commands of the user's own, in any language.
TEST_NAME = re.compile(
    r"(^|/)((run[-_]?)?tests?|test[-_][^/]*|[^/]*([._-](tests?|spec)|[a-z\d]Tests?))\.\w+$|\.(t|bats)$"
)
CHANGELOG = re.compile(
    r"(^|/)(change(s|log)|history|news|release[-_]?notes|releases)(\.(md|rst|txt|adoc))?$"
    r"|(^|/)(changelog\.d|\.changeset|newsfragments|releasenotes)/|(^|/)(changes|changelogs?|news)/.*\.(md|rst|txt)$",
    re.I,
)
LOCK = re.compile(r"\.lockb?$|(^|/)(package-lock\.json|npm-shrinkwrap\.json|pnpm-lock\.yaml|go\.sum|gradle\.lockfile)$")
DOCS = re.compile(
    r"^(docs?|\.github|\.circleci)/|\.(md|rst|adoc)$|(^|/)(AUTHORS|LICEN[CS]E|\.gitignore|\.pre-commit)[^/]*$"
)


def matcher(patterns: Sequence[str]) -> Callable[[str], bool]:
    if not patterns:
        return lambda _: False
    from pathspec import GitIgnoreSpec

    return GitIgnoreSpec.from_lines(patterns).match_file


class FileRoles:
    def __init__(self, toolchain: Toolchain, settings: EnvironmentSettings) -> None:
        self._toolchain, self._has_own_command = toolchain, bool(settings.test)
        self._named_test, self._named_source = matcher(settings.tests), matcher(settings.sources)

    def role(self, path: str) -> Role:
        if self._named_source(path):
            return "source"
        role = self._toolchain.role(path)
        if self._named_test(path):
            return role if role in HELD_OUT else "support"
        if role:
            return role
        if TEST_FOLDER.search(path) or (self._has_own_command and TEST_NAME.search(path) and not DOCS.search(path)):
            return "support"
        if CHANGELOG.search(path) or LOCK.search(path):
            return "notes"
        return "docs" if DOCS.search(path) else "source"

    def with_tests_of(self, store: GitStore, tree: str, donor: str, keep_new_tests: bool = False) -> str:
        """`tree`, with its tests and test-runner settings replaced by the donor's."""
        edits: dict[str, Entry | File | None] = {}
        for change in store.changes(tree, donor):
            role = self.role(change.path)
            if role == "mixed":
                edits |= self._mix(store, change)
            elif role in HELD_OUT and not (keep_new_tests and change.after is None and role != "settings"):
                edits[change.path] = change.after
        return store.edit(tree, edits)

    def _mix(self, store: GitStore, change: FileChange) -> dict[str, Entry | File | None]:
        if any(side and side.mode == LINK for side in (change.before, change.after)):
            return {change.path: change.after}  # a link could bring in settings from any file
        attempt, merged = contents(store, change)
        mixed = self._toolchain.hold_out(change.path, attempt, merged)
        if mixed == attempt:
            return {}
        side = change.before or change.after
        return {change.path: None if mixed is None else File(mixed, side.mode if side else REGULAR)}

    def test_change(self, store: GitStore, change: FileChange) -> Role | None:
        """`test` or `support` if a change alters tests, else None."""
        role = self.role(change.path)
        if role == "mixed" and change.after:
            before, after = contents(store, change)
            if self._toolchain.has_tests(change.path, after or b""):
                return "test" if self._toolchain.hold_out(change.path, before, after) != before else None
        return role if change.after and role in ("test", "support") else None


def contents(store: GitStore, change: FileChange) -> tuple[bytes | None, bytes | None]:
    before, after = (store.read(side.blob) if side else None for side in (change.before, change.after))
    return before, after


def dependency_files(toolchain: Toolchain, project: Project) -> list[str]:
    patterns = project.settings.dependency_files
    named = filter(matcher(patterns), project.tree) if patterns else ()
    return sorted({*toolchain.dependency_files(project.tree, project.root), *named})
