"""Whether a file is the product's or the tests', going by a tree's contents where its name would mislead."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Callable
from functools import cache, cached_property

from runner.storage.git import Tree
from runner.toolchains.base import Role, Toolchain, folders_above

TEST_WORD = re.compile(r"test|spec|snapshot|e2e", re.I)
LIKELY_TEST_FOLDER = re.compile(r"testing|specs|e2e|unittests?|cypress", re.I)
CODE_FILE = re.compile(
    r"\.(py[ix]?|[cm]?[jt]sx?|vue|svelte|go|rs|java|kts?|scala|groovy|[ch](pp)?|cc|cs|rb|php|swift|exs?|sh)$"
)


class Ownership:
    """Corrects `role_by_name` both ways: for source named like tests, and for tests' files named like source."""

    def __init__(self, toolchain: Toolchain, tree: Tree, role_by_name: Callable[[str], Role]) -> None:
        self._toolchain = toolchain
        self._tree = tree
        self._role_by_name = role_by_name
        self._ships = cache(lambda path: toolchain.ships(tree, path))
        self.is_collected = cache(lambda path: toolchain.collects(tree, path))
        self._tests_mention = cache(self._is_mentioned_by_tests)
        self._source_mentions = cache(self._is_mentioned_by_source)

    def as_shipped(self, path: str) -> str:
        """The path, with the test-like words taken out of the names of what the product ships."""
        parts = path.split("/")
        plain = list(parts)
        for depth, name in enumerate(parts):
            if not TEST_WORD.search(name) or name.startswith("__"):
                continue
            if self._ships("/".join(parts[: depth + 1])):
                plain[depth] = TEST_WORD.sub("x", name)
            elif self._role_by_name("/".join([*plain[: depth + 1], "file"])) == "support":
                break  # all that is inside a folder of tests is theirs
        return "/".join(plain)

    def belongs_to_tests(self, path: str) -> bool:
        if self._toolchain.role(path):
            return False
        folders = list(folders_above(path))
        return any(map(self._is_test_folder, folders[:-1])) or self._is_test_data(path, folders)

    def _is_test_folder(self, folder: str) -> bool:
        """One at the top of a project that holds tests, and is not shipped."""
        if folder not in self._folders_with_tests:
            return False
        parent, name = posixpath.split(folder)
        if parent and not any(f"{parent}/{marker}" in self._tree for marker in self._toolchain.markers):
            return False
        ships = self._ships(folder)
        return ships is False or (ships is None and bool(LIKELY_TEST_FOLDER.fullmatch(name)))

    def _is_test_data(self, path: str, folders: list[str]) -> bool:
        """The nearest tests name it, its folder or its suffix, and the product's code does not."""
        nearest = next((folder for folder in folders if folder in self._tests), None)
        if nearest is None or CODE_FILE.search(path):
            return False
        name = re.escape(posixpath.basename(path))
        subfolder, slash, _ = path.removeprefix(nearest).lstrip("/").partition("/")
        suffix = posixpath.splitext(path)[1]
        if slash:
            signs = [f"[\"'`/ ]{re.escape(subfolder)}[\"'`/]"]
        else:
            signs = [name, f"[\"'`*}}]{re.escape(suffix)}[\"'`]"] if suffix else [f"[\"'`/]{name}[\"'`]"]
        if not self._tests_mention(nearest, "|".join(signs)):
            return False
        return not self._source_mentions("|".join([*signs, name]))

    def _is_mentioned_by_tests(self, folder: str, pattern: str) -> bool:
        return any(re.search(pattern, self._tree.text(path)) for path in self._tests[folder])

    def _is_mentioned_by_source(self, pattern: str) -> bool:
        found = filter(CODE_FILE.search, self._tree.search(pattern))
        return any(self._role_by_name(self.as_shipped(path)) in ("source", "mixed") for path in found)

    @cached_property
    def _tests(self) -> dict[str, list[str]]:
        """The test files that are directly in each folder."""
        tests = defaultdict(list)
        for path in self._tree:
            if TEST_WORD.search(path) and self._toolchain.role(path) == "test":
                tests[posixpath.dirname(path)].append(path)
        return dict(tests)

    @cached_property
    def _folders_with_tests(self) -> set[str]:
        return {folder for paths in self._tests.values() for folder in folders_above(paths[0])}
