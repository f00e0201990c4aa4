"""Per-test results from TAP, versions 12 to 14.

An id is made of names alone. Numbers shift, and an assertion's message may quote a value, so the assertions of a
subtest, or those under one of tape's headings, count together as one test.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from runner.toolchains.base import UNFINISHED, Result, Status

TEST_POINT = re.compile(r"(?P<failed>not )?ok(?: +(?P<number>\d+))?(?: +(?P<dash>- ?)?(?P<description>.*))?")
DIRECTIVE = re.compile(r"(?:^|\s)#\s*(?:(?P<skip>skip)|(?P<todo>todo)|time=)", re.I)
ESCAPED_CHARACTER = re.compile(r"\\([#\\])")
PLAN = re.compile(r"1\.\.(?P<count>\d{1,9})(?:\s*#.*)?")
SUBTEST_HEADING = re.compile(r"# Subtest(?:: .*)?")
CUT_SHORT = "The TAP output was cut short, or does not match its plan."


class _Subtest(NamedTuple):
    indent: int
    result: Result


def _result_of(point: re.Match[str]) -> Result:
    name = point["description"] or ""
    status: Status = "failed" if point["failed"] else "passed"
    if directive := DIRECTIVE.search(name):
        name = name[: directive.start()]
        if directive["todo"] or (directive["skip"] and status == "passed"):
            status = "skipped"
    return Result(ESCAPED_CHARACTER.sub(r"\1", name).strip() or "(unnamed)", status)


@dataclass
class _TapStream:
    """The output of one test program."""

    has_version: bool = False
    planned: int | None = None
    points: int = 0  # top-level `ok` and `not ok` lines so far
    bailed_out: bool = False
    heading: str = ""  # the last top-level comment
    groups_by_heading: bool = False  # tape's style: a comment names a test, and the points are its assertions
    tests: list[Result] = field(default_factory=list)
    subtests: list[_Subtest] = field(default_factory=list)  # waiting for the point that names their parent
    open_subtests: set[int] = field(default_factory=set)  # the indents of headings whose point is still to come

    @property
    def is_complete(self) -> bool:
        return self.planned == self.points and not self.bailed_out

    def ends_before(self, indent: int, line: str) -> bool:
        """Whether a line must belong to the next stream."""
        if point := TEST_POINT.fullmatch(line):
            numbering_restarts = indent == 0 and point["number"] == "1" and self.points > 0
            return self.is_complete or numbering_restarts
        is_second_plan = self.planned is not None and PLAN.fullmatch(line) is not None
        return indent == 0 and (is_second_plan or line.startswith("TAP version "))

    def read(self, indent: int, line: str) -> None:
        if point := TEST_POINT.fullmatch(line):
            self._read_point(indent, point)
        elif SUBTEST_HEADING.fullmatch(line):
            self.open_subtests.add(indent)
        elif line.startswith("Bail out!"):
            self.bailed_out = True
        elif indent > 0:
            return
        elif plan := PLAN.fullmatch(line):
            self.planned = int(plan["count"])
        elif line.startswith("#"):
            self.heading = line.removeprefix("#").strip()
        elif line.startswith("TAP version "):
            self.has_version = True

    def _read_point(self, indent: int, point: re.Match[str]) -> None:
        result = _result_of(point)
        children = [subtest.result for subtest in self.subtests if subtest.indent > indent]
        with_children = [*(child._replace(test=f"{result.test} > {child.test}") for child in children), result]
        is_subtest = indent in self.open_subtests or bool(children)  # otherwise it may be a bare assertion
        self.subtests = [subtest for subtest in self.subtests if subtest.indent <= indent]
        self.open_subtests = {outer for outer in self.open_subtests if outer < indent}
        if indent > 0:
            if is_subtest:
                self.subtests += [_Subtest(indent, each) for each in with_children]
            return
        if self.points == 0:
            self.groups_by_heading = self.has_version and bool(self.heading) and not point["dash"] and not is_subtest
        self.points += 1
        if not self.groups_by_heading:
            self.tests += with_children
        elif result.status != "skipped":  # one skipped assertion does not make a skipped test
            self.tests.append(Result(self.heading, result.status, message=result.test if point["failed"] else ""))

    def results(self) -> Iterator[Result]:
        """Tests can share a name, so a stream that broke off may have hidden the failure of any that it passed."""
        for result in self.tests:
            is_doubtful = result.status == "passed" and not self.is_complete
            yield Result(result.test, "failed", message=CUT_SHORT) if is_doubtful else result
        has_begun = self.points or self.planned or self.has_version or self.bailed_out
        if has_begun and not self.is_complete:
            yield Result(UNFINISHED, "failed", message=CUT_SHORT)


def _lines(report: bytes) -> Iterator[tuple[int, str]]:
    """The indent and text of each line, without the YAML blocks, which may quote anything."""
    block_indent: int | None = None
    follows_point = False
    for raw in report.decode("utf-8-sig", errors="replace").split("\n"):
        line = raw.strip()
        indent = len(raw) - len(raw.lstrip())
        if line == "..." and indent == block_indent:
            block_indent = None
        elif block_indent is not None and (indent >= block_indent or not line):
            continue
        elif line == "---" and indent > 0 and follows_point:
            block_indent = indent
        else:
            block_indent = None
            follows_point = TEST_POINT.fullmatch(line) is not None
            yield indent, line


def read_tap(report: bytes) -> Iterator[Result]:
    """Reads the output of any number of test programs, one after another."""
    stream = _TapStream()
    for indent, line in _lines(report):
        if stream.ends_before(indent, line):
            yield from stream.results()
            stream = _TapStream()
        stream.read(indent, line)
    yield from stream.results()
