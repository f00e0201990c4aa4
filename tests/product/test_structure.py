"""Rules of the source that import-linter does not hold."""

import ast
import sys
import tomllib
from collections import Counter
from graphlib import TopologicalSorter
from importlib.metadata import packages_distributions
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from runner.tasks.drop_reasons import DropReason

CHECKOUT = Path(__file__).parents[2]
RUNS_IN_THE_SANDBOX = {"runner.toolchains.python.pytest_driver"}


def module_name(path):
    return ".".join(path.relative_to(CHECKOUT / "src").with_suffix("").parts).removesuffix(".__init__")


MODULES = {module_name(path): ast.parse(path.read_text()) for path in (CHECKOUT / "src").rglob("*.py")}


def imports(tree):
    """Those inside functions and under TYPE_CHECKING too."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            for alias in node.names:
                name = f"{node.module}.{alias.name}"
                yield name if name in MODULES or not node.module.startswith("runner") else node.module


def test_no_two_classes_share_a_name():
    names = Counter(node.name for tree in MODULES.values() for node in ast.walk(tree) if isinstance(node, ast.ClassDef))
    assert [name for name, count in names.items() if count > 1] == []


def test_no_files_import_each_other():
    graph = {name: MODULES.keys() & imports(tree) for name, tree in MODULES.items()}
    assert len(list(TopologicalSorter(graph).static_order())) == len(MODULES)


def test_no_private_part_of_a_library_is_imported():
    names = {name for tree in MODULES.values() for name in imports(tree)} - {"__future__.annotations"}
    assert [name for name in names if "._" in name] == []


def test_every_imported_library_is_declared():
    project = tomllib.loads((CHECKOUT / "pyproject.toml").read_text())["project"]
    declared = {canonicalize_name(Requirement(line).name) for line in project["dependencies"]} | {"ray"}
    declared |= {"openai", "anthropic"}  # as extras of pydantic-ai
    trees = [tree for name, tree in MODULES.items() if name not in RUNS_IN_THE_SANDBOX]
    libraries = {name.partition(".")[0] for tree in trees for name in imports(tree)}
    providers = packages_distributions()
    for library in libraries - sys.stdlib_module_names - {"runner"}:
        assert declared.intersection(map(canonicalize_name, providers[library])), library


def test_every_drop_reason_is_in_the_manual():
    manual = (CHECKOUT / "docs/grading.md").read_text()
    assert [reason.code for reason in DropReason if f"`{reason.code}`" not in manual] == []
