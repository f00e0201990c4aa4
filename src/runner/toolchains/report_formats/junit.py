"""Per-test results from JUnit XML."""

from collections.abc import Iterator
from xml.etree.ElementTree import ParseError

from runner.toolchains.base import Result, Status


def read_junit(report: bytes) -> Iterator[Result]:
    """Ids are `class::name`. A report that is cut short gives nothing."""
    from junitparser import JUnitXml, JUnitXmlError, Skipped

    try:
        suites = list(JUnitXml.fromstring(report))
    except (ParseError, JUnitXmlError, SyntaxError):
        return
    for suite in suites:
        for case in suite:
            problems = [entry for entry in case.result if not isinstance(entry, Skipped)]
            status: Status = "failed" if problems else "skipped" if case.result else "passed"
            message = (problems[0].message or problems[0].text or "") if problems else ""
            yield Result(f"{case.classname or suite.name or ''}::{case.name}", status, message=message[:2000])
