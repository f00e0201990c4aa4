"""Per-test results from TAP, versions 12 to 14.

An id is made of names alone. Numbers shift, and an assertion's message may quote a value, so the assertions of a
subtest, or those under one of tape's headings, count together as one test.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from runner.toolchains.base import UNFINISHED, Result, Status

POINT = re.compile(r"(not )?ok(?: +(\d+))?(?: +(- ?)?(.*))?")
DIRECTIVE = re.compile(r"(?:^|\s)#\s*(skip|todo|time=)", re.I)
PLAN = re.compile(r"1\.\.(\d{1,9})(?:\s*#.*)?")
SUBTEST = re.compile(r"# Subtest(?:: (.*))?")
UNNAMED = "(unnamed)"
CUT_SHORT = "The TAP output was cut short, or does not match its plan."


@dataclass
class _Stream:
    """The output of one test program."""

    tests: list[Result] = field(default_factory=list)
    planned: int | None = None
    points: int = 0
    bailed_out: bool = False
    has_version: bool = False
    uses_headings: bool | None = None
    heading: str = ""
    inner: list[tuple[int, Result]] = field(default_factory=list)  # by indent, until the point that names their parent
    announced: set[int] = field(default_factory=set)  # indents at which a subtest has begun

    @property
    def is_whole(self) -> bool:
        return self.planned == self.points and not self.bailed_out

    def comment(self, indent: int, line: str) -> None:
        if SUBTEST.fullmatch(line):
            self.announced.add(indent)
        elif not indent:
            self.heading = line[1:].strip()

    def point(self, indent: int, found: re.Match[str]) -> None:
        text = found[4] or ""
        directive = DIRECTIVE.search(text)
        name = re.sub(r"\\([#\\])", r"\1", text[: directive.start()] if directive else text).strip() or UNNAMED
        is_skipped = directive and directive[1].lower() != "time=" and not (found[1] and directive[1].lower() == "skip")
        status: Status = "skipped" if is_skipped else "failed" if found[1] else "passed"
        children = [result for depth, result in self.inner if depth > indent]
        self.inner = [entry for entry in self.inner if entry[0] <= indent]
        is_test = indent in self.announced or bool(children)
        self.announced = {depth for depth in self.announced if depth < indent}
        results = [child._replace(test=f"{name} > {child.test}") for child in children]
        if indent:
            self.inner += [(indent, result) for result in [*results, Result(name, status)] if is_test]
            return
        self.points += 1
        if self.uses_headings is None:
            self.uses_headings = bool(self.heading) and self.has_version and not found[3] and not is_test
        if self.uses_headings:
            # One skipped assertion does not make a skipped test.
            self.tests += [Result(self.heading, status, message=name if found[1] else "")] if not is_skipped else []
        else:
            self.tests += [*results, Result(name, status)]

    def results(self) -> Iterator[Result]:
        """Tests can share a name, so a stream that broke off may have hidden the failure of any that it passed."""
        for result in self.tests:
            is_doubtful = result.status == "passed" and not self.is_whole
            yield result._replace(status="failed", message=CUT_SHORT) if is_doubtful else result
        if not self.is_whole and (self.points or self.planned or self.has_version or self.bailed_out):
            yield Result(UNFINISHED, "failed", message=CUT_SHORT)


def _lines(report: bytes) -> Iterator[tuple[int, str]]:
    """Each line and its indent, without the YAML blocks, which may quote anything."""
    block: int | None = None
    follows_point = False
    for raw in report.decode("utf-8-sig", errors="replace").split("\n"):
        line = raw.strip()
        indent = len(raw) - len(raw.lstrip())
        if block is not None and (indent >= block or not line):
            block = None if line == "..." and indent == block else block
        elif line == "---" and indent and follows_point:
            block = indent
        else:
            block, follows_point = None, bool(POINT.fullmatch(line))
            yield indent, line


def read_tap(report: bytes) -> Iterator[Result]:
    """Reads any number of streams, one after another."""
    streams = [_Stream()]
    for indent, line in _lines(report):
        point, plan = POINT.fullmatch(line), None if indent else PLAN.fullmatch(line)
        version = not indent and line.startswith("TAP version ")
        restarts = point and not indent and point[2] == "1" and streams[-1].points
        if version or restarts or (plan and streams[-1].planned is not None) or (point and streams[-1].is_whole):
            streams.append(_Stream(has_version=version))
        stream = streams[-1]
        if point:
            stream.point(indent, point)
        elif plan:
            stream.planned = int(plan[1])
        elif line.startswith("#"):
            stream.comment(indent, line)
        elif line.startswith("Bail out!"):
            stream.bailed_out = True
    for stream in streams:
        yield from stream.results()
