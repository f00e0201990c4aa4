"""Reads what run_target.sh keeps of each test program: its crate root, its list of tests and libtest's log."""

import posixpath
import re
from collections.abc import Iterator, Mapping

from runner.toolchains.base import OUTSIDE, UNFINISHED, Project, Result, Status

STATUSES: dict[str, Status] = {"ok": "passed", "failed": "failed", "ignored": "skipped"}
# A message of several lines can stand between the status and the name.
STATUS_AND_TEST = re.compile(r"^(ok|failed|ignored)\b(?:.|\n(?!ok |failed|ignored))* (\S+)$", re.M)


def read_results(project: Project, reports: Mapping[str, bytes], output: str) -> Iterator[Result]:
    """Ids are `<crate root>::<module>::<test>`. Paths in ids and in the reports start at the workspace."""
    texts = {name: content.decode(errors="replace") for name, content in reports.items()}
    chosen = {project.path(path) for path in texts.get("chosen", "").splitlines()}
    programs = [name.removesuffix(".log") for name in texts if name.endswith(".log")]
    for program in programs:
        root = texts.get(f"{program}.root", "").strip()
        listed = set(texts.get(f"{program}.listed", "").splitlines())
        results = [
            Result(f"{root}::{test}", STATUSES[status], _file_of(project, root, test), _panic_message(output, test))
            for status, test in STATUS_AND_TEST.findall(texts[f"{program}.log"])
            if test in listed
        ]
        # A library's tests are one program. If it did not compile, those of other files must not count as targets.
        in_chosen_files = [result for result in results if result.file in chosen]
        yield from in_chosen_files or results
        if f"{program}.outside" in texts:
            message = f"The test program ended with status {texts[f'{program}.outside'].strip()}."
            yield Result(f"{root}::{OUTSIDE}", "failed", message=message)
    if "unfinished" in texts:
        yield Result(UNFINISHED, "failed", message="A test program ended in an abort or an exit.")


def _file_of(project: Project, root: str, test: str) -> str:
    """The file of the innermost module that has one."""
    modules = [name.removeprefix("r#") for name in test.split("::")[:-1]]
    for depth in range(len(modules), 0, -1):
        stem = posixpath.join(posixpath.dirname(root), *modules[:depth])
        for path in (f"{stem}.rs", f"{stem}/mod.rs"):
            if project.has(path):
                return project.path(path)
    return project.path(root) if root else ""


def _panic_message(output: str, test: str) -> str:
    printed = output.partition(f"---- {test} stdout ----\n")[2].strip()
    first_paragraph = printed.partition("\n\n")[0]
    return first_paragraph.partition("\nnote: run with")[0][:2000]
