"""Which folders and modules a Python project ships."""

import posixpath
import re
from collections.abc import Iterator

from runner.storage.git import Tree
from runner.toolchains.file_roles import TEST_FOLDER
from runner.toolchains.syntax import parse, text_of

TEST_FILE = re.compile(r"(^|/)(test_[^/]*|[^/]*_tests?|tests)\.py$")
DECLARES_TESTS = re.compile(r"^\s*(async )?def test", re.M)
ONLY_EVER_TESTS = re.compile(r"(\w+[-_])?tests")
SOURCE_FOLDERS = ("src", "lib")
PACKAGE_IN_SRC = re.compile(r"src/\w+/__init__\.py")
NOT_THE_PRODUCT = ("setup.py", "noxfile.py", "conftest.py", "runtests.py", "tasks.py")


def ships(tree: Tree, path: str) -> bool | None:
    """True of what the product imports, and of a folder without tests inside one of its packages."""
    parent, name = posixpath.split(path)
    in_package = f"{parent}/__init__.py" in tree or posixpath.basename(parent) in SOURCE_FOLDERS
    if path in tree:
        return path.endswith(".py") and _is_imported(tree, path.removesuffix(".py"), within=parent)
    modules = [file.removeprefix(f"{path}/") for file in tree.under(path) if file.endswith(".py")]
    if not tree.under(path) or (ONLY_EVER_TESTS.fullmatch(name) and _declare_tests(tree, path, modules)):
        return None
    own = [module for module in modules if not TEST_FOLDER.search(module)]
    code = [module for module in own if posixpath.basename(module) not in ("__init__.py", "conftest.py")]
    # Its own folder of tests does not count against it, unless it has no code beside that.
    if not _declare_tests(tree, path, own if code else modules):
        return (in_package and "data" not in name) or _is_imported(tree, path, within="") or None
    if in_package:
        return _is_imported(tree, path, within=path.partition("/")[0]) or None
    beside = (other.removeprefix(parent).lstrip("/") for other in tree.under(posixpath.join(parent, "src")))
    if name != "src" and all(map(TEST_FILE.search, code)) and any(map(PACKAGE_IN_SRC.fullmatch, beside)):
        return False
    return None


def _declare_tests(tree: Tree, folder: str, modules: list[str]) -> bool:
    named = (module for module in modules if "test" in posixpath.basename(module))
    return any(DECLARES_TESTS.search(tree.text(f"{folder}/{module}")) for module in named)


def _is_imported(tree: Tree, module: str, within: str) -> bool:
    """Whether code that is no test imports it as that code loads."""
    name = posixpath.basename(module)
    if not name.isidentifier():
        return False
    for path in tree.search(rf"^(from|import) .*[ .,]{name}([ .,]|$)|^    {name},"):
        is_test = TEST_FOLDER.search(path) or TEST_FILE.search(path) or path.startswith(f"{module}/")
        if (
            is_test
            or not path.endswith(".py")
            or not path.startswith(within)
            or posixpath.basename(path) in NOT_THE_PRODUCT
        ):
            continue
        if any(_leads_into(imported, module) for imported in _imports(tree, path)):
            return True
    return False


def _leads_into(imported: str, module: str) -> bool:
    """An import starts at a folder on the import path, which may be any above the module."""
    parts = module.split("/")
    starts = range(len(parts) - 1) if len(parts) > 1 and parts[-2] not in SOURCE_FOLDERS else range(len(parts))
    return any(f"{imported}/".startswith("/".join(parts[start:]) + "/") for start in starts)


def _imports(tree: Tree, path: str) -> Iterator[str]:
    """With slashes for dots. A relative import is given from the top of the repository."""
    for node in parse("python", tree.read(path) or b"").named_children:
        if node.type not in ("import_statement", "import_from_statement"):
            continue
        origin = text_of(node.child_by_field_name("module_name"))
        dots = len(origin) - len(origin.lstrip("."))
        above = path.split("/")[:-dots] if dots else []
        for name in [text_of(child) for child in node.children_by_field_name("name")] or [""]:
            dotted = f"{origin}.{name.partition(' ')[0]}"
            yield "/".join(filter(None, [*above, *dotted.split(".")]))
