"""Reads what run_target.sh keeps of each test program: its first file, its list of tests and libtest's log."""

import posixpath
import re
from collections.abc import Callable, Iterator, Mapping

from runner.toolchains.base import UNFINISHED, Result, Status

STATUSES: dict[str, Status] = {"ok": "passed", "failed": "failed", "ignored": "skipped"}
# A message of several lines can stand between the verdict and the name.
ENTRY = re.compile(r"^(ok|failed|ignored)\b(?:.|\n(?!ok |failed|ignored))* (\S+)$", re.M)


def _file_of(root: str, test: str, exists: Callable[[str], bool]) -> str:
    """The file of the innermost module that has one."""
    modules = [name.removeprefix("r#") for name in test.split("::")[:-1]]
    for depth in range(len(modules), 0, -1):
        stem = posixpath.join(posixpath.dirname(root), *modules[:depth])
        if found := next(filter(exists, (f"{stem}.rs", f"{stem}/mod.rs")), None):
            return found
    return root


def results(reports: Mapping[str, bytes], exists: Callable[[str], bool], output: str) -> Iterator[Result]:
    """Ids are `<the target's first file>::<module>::<test>`. Paths start at the workspace."""
    texts = {name: content.decode(errors="replace") for name, content in reports.items()}
    chosen = texts.get("chosen", "").splitlines()
    for program in (name.removesuffix(".log") for name in texts if name.endswith(".log")):
        root = texts.get(f"{program}.root", "").strip()
        listed = set(texts.get(f"{program}.listed", "").splitlines())
        found = [
            Result(f"{root}::{test}", STATUSES[verdict], _file_of(root, test, exists), _panic(output, test))
            for verdict, test in ENTRY.findall(texts[f"{program}.log"])
            if test in listed
        ]
        # A library's tests are one program. If it did not compile, those of other files must not count as targets.
        yield from [result for result in found if result.file in chosen] or found
    if "unfinished" in texts:
        yield Result(UNFINISHED, "failed", message="A test program ended in an abort or an exit.")


def _panic(output: str, test: str) -> str:
    printed = output.partition(f"---- {test} stdout ----\n")[2]
    return re.split(r"\n\n|\nnote: run with", printed.strip(), maxsplit=1)[0][:2000]
