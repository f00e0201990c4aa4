"""A test class whose tests must all fail, written for the framework that the tests beside it use."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from runner.storage.git import Tree
from runner.toolchains.syntax import parse, text_of, walk


class JavaFramework(NamedTuple):
    """How to write a test for one framework."""

    imported: str  # how its imports start
    assertions: str
    annotation: str = ""
    extends: str = ""


PACKAGE = "zz"  # classes run in alphabetical order, and source can only meddle once it has been loaded
TEST_SOURCES = re.compile(r"(.*?)(?<![^/])src/test/(?:java|kotlin|groovy|scala)/")
FRAMEWORKS = (
    JavaFramework("org.junit.jupiter", "org.junit.jupiter.api.Assertions", "@org.junit.jupiter.api.Test"),
    JavaFramework("org.testng", "org.testng.Assert", "@org.testng.annotations.Test"),
    JavaFramework("org.junit.", "org.junit.Assert", "@org.junit.Test"),
    JavaFramework("junit.framework", "junit.framework.TestCase", extends=" extends junit.framework.TestCase"),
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
        if not module:
            continue
        path = f"{module[1]}src/test/java/{PACKAGE}/{class_name(letters)}.java"
        framework = None if path in files else _framework_of(tree.read(test) or b"")
        if framework:
            files[path] = _source(framework, class_name(letters)).encode()
    return files


def _framework_of(source: bytes) -> JavaFramework | None:
    """Only tokens are read, which Java's grammar also finds in Kotlin, Groovy and Scala."""
    tokens = [text_of(node) for node in walk(parse("java", source)) if not node.child_count and not node.is_extra]
    imports = ["".join(tokens[index + 1 : index + 7]) for index, token in enumerate(tokens) if token == "import"]
    for framework in FRAMEWORKS:
        if any(name.removeprefix("static").startswith(framework.imported) for name in imports):
            return framework
    return None


def _source(framework: JavaFramework, name: str) -> str:
    methods = [
        f"    {framework.annotation} public void test{number}() {{ {framework.assertions}.{failure}; }}"
        for number, failure in enumerate(FAILURES)
    ]
    return CLASS.format(package=PACKAGE, name=name, base=framework.extends, methods="\n".join(methods))
