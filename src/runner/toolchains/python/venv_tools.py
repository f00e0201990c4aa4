"""Runs inside an environment's build, on its interpreter, which may be as old as 3.8."""

from __future__ import annotations

import compileall
import json
import os
import re
import subprocess
import sys
import sysconfig
import tempfile
from importlib.metadata import distributions
from pathlib import Path
from urllib.parse import unquote

PACKAGES = Path(sysconfig.get_path("purelib"))
# Each tree's own install goes in the sandbox's scratch folder, as the environment is read-only.
LINK = (
    "import os, site; site.addsitedir(os.environ.get('OWNBENCH_SCRATCH', '/sandbox/scratch')"
    " + '/project/lib/python{}.{}/site-packages')\n".format(*sys.version_info)
)
# Running pytest once compiles the few modules of these that it uses.
COMPILED_BY_USE = re.compile(r"/(pygments|_pytest|pip|setuptools|pkg_resources|sphinx|babel|docutils|mypyc?|tests?)/")
WARM_UP = """import contextlib, pytest
with contextlib.suppress(ImportError): import setuptools.build_meta
pytest.main(["--color=yes"])"""


def date(wanted: str, usable_from: str) -> None:
    print(wanted and max(wanted, json.loads(usable_from).get("{}.{}".format(*sys.version_info), "")))


def local_projects() -> None:
    """List the folders installed from the repository; on descriptors 3 and 4, their names and build requirements."""
    work = os.environ["OWNBENCH_WORK"]
    with open(3, "w") as names, open(4, "w") as build:
        for distribution in distributions(path=[str(PACKAGES)]):
            folder = Path(unquote(json.loads(distribution.read_text("direct_url.json") or "{}").get("url", ""))[7:])
            if str(folder).startswith(work) and folder.is_dir():
                print(os.path.relpath(folder, work))
                print(distribution.metadata["Name"], file=names)
                print(*build_requirements(folder / "pyproject.toml"), sep="\n", file=build)


def build_requirements(pyproject: Path) -> list[str]:
    text = pyproject.read_text("utf-8") if pyproject.exists() else ""
    table = re.search(r"""(?ms)^\[build-system\].*?^requires\s*=\s*\[((?:"[^"]*"|'[^']*'|#[^\n]*|[^\]"'#])*)\]""", text)
    entries = re.findall(r""""([^"]*)"|'([^']*)'|#[^\n]*""", table[1]) if table else [("setuptools", "")]
    listed = [double or single for double, single in entries if double or single]
    implied = {"hatchling": "editables", "pdm": "editables", "setuptools": "wheel", "meson": "ninja"}
    return listed + [extra for tool, extra in implied.items() if any(name.startswith(tool) for name in listed)]


def outdated_pytest() -> None:
    """If pytest cannot run here, print what to upgrade, and fail. Version 4.6 is the last to run old suites."""
    versions = {one.metadata["Name"].lower(): one.version for one in distributions(path=[str(PACKAGES)])}
    major = int(versions.get("pytest", "0").partition(".")[0])
    if major >= 3 and b"1 failed" in run_pytest():
        return
    print(f"pytest=={versions['pytest']}" if major >= 5 else "pytest>=4.6,<5")
    print(*(name for name in versions if name.startswith(("pytest-", "pytest_"))), sep="\n")
    sys.exit(1)


def run_pytest() -> bytes:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "test_warm.py").write_text("def test_fails():\n    assert [1] == [2]\n")
        return subprocess.run([sys.executable, "-c", WARM_UP], cwd=folder, capture_output=True).stdout


def link_project() -> None:
    (PACKAGES / "ownbench_project.pth").write_text(LINK)


def compile_packages() -> None:
    compileall.compile_dir(PACKAGES, quiet=2, rx=COMPILED_BY_USE)
    run_pytest()


if __name__ == "__main__":
    commands = {
        "date": date,
        "local-projects": local_projects,
        "outdated-pytest": outdated_pytest,
        "link-project": link_project,
        "compile": compile_packages,
    }
    commands[sys.argv[1]](*sys.argv[2:])  # type: ignore[operator]
