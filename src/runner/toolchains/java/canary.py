"""A test class whose tests must all fail, written for the framework that the tests beside it use."""

import re
from collections.abc import Iterable

from runner.storage.git import Tree

PACKAGE = "zz"  # classes run in alphabetical order, and source can only meddle once it has been loaded
TEST_SOURCES = re.compile(r"(.*?)(?<![^/])src/test/(?:java|kotlin|groovy|scala)/")
# A sign of the framework, its annotation or base class, and its assertions.
FRAMEWORKS = (
    ("org.junit.jupiter", "@org.junit.jupiter.api.Test", "", "org.junit.jupiter.api.Assertions"),
    ("org.testng", "@org.testng.annotations.Test", "", "org.testng.Assert"),
    ("org.junit.", "@org.junit.Test", "", "org.junit.Assert"),
    ("junit.framework", "", " extends junit.framework.TestCase", "junit.framework.TestCase"),
)
# One for each, as a patch may disarm only the assertions that stand in its way.
FAILURES = (
    "assertEquals(one.length(), 2)",
    'assertEquals(one, "2")',
    'assertEquals((Object) one, (Object) "2")',
    "assertTrue(one.isEmpty())",
    "assertFalse(!one.isEmpty())",
    "assertNull(one)",
    "fail(one)",
)
CLASS = """package {package};

@SuppressWarnings("all")
public class {name}{base} {{
    private final String one = String.valueOf(1);
{methods}
}}
"""


def class_name(letters: str) -> str:
    return f"Z{letters}Test"


def planted(tree: Tree, tests: Iterable[str], letters: str) -> dict[str, bytes]:
    """One class in each module that holds one of `tests`."""
    files: dict[str, bytes] = {}
    for test in tests:
        module = TEST_SOURCES.match(test)
        path = f"{module[1]}src/test/java/{PACKAGE}/{class_name(letters)}.java" if module else ""
        if path and path not in files and (source := _source(tree.text(test), class_name(letters))):
            files[path] = source.encode()
    return files


def _source(neighbour: str, name: str) -> str:
    for sign, annotation, base, assertions in FRAMEWORKS:
        if re.search(rf"^import\s+(static\s+)?{re.escape(sign)}", neighbour, re.M):
            methods = "\n".join(
                f"    {annotation} public void test{number}() {{ {assertions}.{failure}; }}"
                for number, failure in enumerate(FAILURES)
            )
            return CLASS.format(package=PACKAGE, name=name, base=base, methods=methods)
    return ""
