"""Tells tests from source, and gives one tree the tests of another."""

import re
from collections.abc import Callable, Sequence

from runner.config.schema.environment import EnvironmentSettings
from runner.storage.git import LINK, File, GitStore, Tree
from runner.storage.trees import Entry, FileChange
from runner.toolchains.base import Project, Role, Toolchain
from runner.toolchains.ownership import Ownership

TESTS = ("test", "support")
HELD_OUT = (*TESTS, "settings")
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


def _matcher(patterns: Sequence[str]) -> Callable[[str], bool]:
    """Tells whether a path matches patterns in .gitignore syntax."""
    if not patterns:
        return lambda _: False
    from pathspec import GitIgnoreSpec

    return GitIgnoreSpec.from_lines(patterns).match_file


def as_pattern(path: str) -> str:
    """In .gitignore syntax, for that path alone."""
    return "/" + re.sub(r"[][*?\\ ]", r"\\\g<0>", path)


class FileRoles:
    """The role of each file: by the user's settings, else by what `tree` shows, else by the file's name."""

    def __init__(self, toolchain: Toolchain, settings: EnvironmentSettings, tree: Tree | None = None) -> None:
        self._toolchain = toolchain
        self._settings = settings
        self._tree = tree
        self._is_listed_as_test = _matcher(settings.tests)
        self._is_listed_as_source = _matcher(settings.sources)
        self._ownership = Ownership(toolchain, tree, self._role_by_name) if tree else None

    def role(self, path: str) -> Role:
        if self._is_listed_as_source(path):
            return "source"
        role = self._role_by_name(path)
        if self._is_listed_as_test(path):
            return role if role in HELD_OUT else "support"
        if self._ownership and role in TESTS:
            role = self._role_by_name(self._ownership.as_shipped(path))
        if self._ownership and role in ("source", "docs") and self._ownership.belongs_to_tests(path):
            role = "support"
        if self._ownership and role in ("source", "support") and self._ownership.is_collected(path):
            return "test"
        return role

    def is_source_despite_its_name(self, path: str) -> bool:
        return self._role_by_name(path) in TESTS and self.role(path) in ("source", "mixed")

    def _role_by_name(self, path: str) -> Role:
        role = self._toolchain.role(path)
        if role:
            return role
        if TEST_FOLDER.search(path) or (self._settings.test and TEST_NAME.search(path) and not DOCS.search(path)):
            return "support"
        if CHANGELOG.search(path) or LOCK.search(path):
            return "notes"
        return "docs" if DOCS.search(path) else "source"

    def with_tests_of(self, store: GitStore, tree: str, donor: str, keep_new_tests: bool = False) -> str:
        """`tree`, with its held-out files replaced by the donor's. `keep_new_tests` keeps tests that only it has."""
        edits: dict[str, Entry | File | None] = {}
        for change in store.changes(tree, donor):
            role = self.role(change.path)
            if (
                role in TESTS
                and change.after is None
                and (keep_new_tests or self._is_new_source(store.tree(tree), change.path))
            ):
                continue
            if role in HELD_OUT:
                edits[change.path] = change.after
            elif role == "mixed" and (mixed := self._mixed_file(store, change)) != change.before:
                edits[change.path] = mixed
        return store.edit(tree, edits)

    def _is_new_source(self, patched: Tree, path: str) -> bool:
        """A patch may add a package called `spec`, or data beside tests. Only the patched tree shows what it is."""
        if not self._tree or self._tree.under(up_to_test_folder(path)) or path in self._tree:
            return False
        return FileRoles(self._toolchain, self._settings, patched).role(path) in ("source", "mixed")

    def _mixed_file(self, store: GitStore, change: FileChange) -> Entry | File | None:
        modes = [entry.mode for entry in (change.before, change.after) if entry]
        if LINK in modes:
            return change.after  # a link could bring in settings from any file
        attempt = _content(store, change.before)
        mixed = self._toolchain.hold_out(change.path, attempt, _content(store, change.after))
        if mixed == attempt:
            return change.before
        return None if mixed is None else File(mixed, modes[0])

    def test_change(self, store: GitStore, change: FileChange) -> Role | None:
        """`test` or `support` if a change adds or edits tests, else None."""
        if change.after is None:
            return None
        role = self.role(change.path)
        if role == "mixed":
            before, after = _content(store, change.before), _content(store, change.after)
            has_tests = self._toolchain.has_tests(change.path, after or b"")
            if has_tests and self._toolchain.hold_out(change.path, before, after) != before:
                return "test"
        return role if role in TESTS else None


def _content(store: GitStore, entry: Entry | None) -> bytes | None:
    return store.read(entry.blob) if entry else None


def up_to_test_folder(path: str) -> str:
    """A path cut after its first folder of tests, inside which a manifest is test data and marks no project."""
    folder = TEST_FOLDER.search(path)
    return path[: folder.end()].removesuffix("/") if folder else path


def dependency_files(toolchain: Toolchain, project: Project) -> list[str]:
    """The toolchain's dependency files, and those that the user lists."""
    listed = filter(_matcher(project.settings.dependency_files), project.tree)
    return sorted({*toolchain.dependency_files(project.tree, project.root), *listed})
