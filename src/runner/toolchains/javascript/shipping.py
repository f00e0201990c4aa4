"""Whether a package ships a folder or a file."""

import json
import posixpath
import re
from collections.abc import Callable

from runner.storage.git import Tree
from runner.toolchains.base import folders_above
from runner.toolchains.javascript.imports import imported_modules
from runner.toolchains.javascript.manifests import MANIFEST, NpmPackage

SCRIPT = re.compile(r"\.([cm]?[jt]s|[jt]sx)$")
TOOL = re.compile(
    r"(^|/)(scripts?|bench\w*|examples?|tools|build|\.\w+)/|stories|\.conf|file\.\w+$"
    r"|test[-_]?(util|helper|setup)|setup[-_]?test|mock|fixture",
    re.I,
)
OUTPUT_FOLDER = re.compile(r"^(src|lib|dist|build)/")


def is_shipped(tree: Tree, path: str, is_source: Callable[[str], bool]) -> bool:
    """It is if package.json offers it, or if source imports it. A top folder of tests is never so."""
    folder = next((above for above in folders_above(path) if posixpath.join(above, MANIFEST) in tree), "")
    inside = SCRIPT.sub("", path.removeprefix(folder).lstrip("/"))
    if inside in ("test", "tests"):
        return False
    manifest = NpmPackage.at(tree, folder).data
    offered = json.dumps([manifest.get(field) for field in ("main", "module", "bin", "exports")])
    if re.search(rf'"(\./)?(\w+/)?{re.escape(OUTPUT_FOLDER.sub("", inside))}(/|\.[cm]?[jt]s)', offered):
        return True
    module = SCRIPT.sub("", path)
    for file in tree.search(f"""/{re.escape(posixpath.basename(module))}["'/.]"""):
        if SCRIPT.search(file) and is_source(file) and not TOOL.search(file.removeprefix(folder)):
            for name in imported_modules(tree, file):
                if f"{_resolve(file, name, folder)}/".startswith(f"{module}/"):
                    return True
    return False


def _resolve(importer: str, name: str, package: str) -> str:
    """`@/` and `~/` are the usual aliases of a package's src/."""
    if name.startswith(("@/", "~/")):
        path = posixpath.join(package, "src", name[2:])
    else:
        path = posixpath.join(posixpath.dirname(importer), name) if name.startswith(".") else ""
    return SCRIPT.sub("", posixpath.normpath(path))
