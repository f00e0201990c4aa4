"""Per-test results from JUnit XML."""

from collections.abc import Iterator
from xml.etree.ElementTree import ParseError

from runner.toolchains.base import Result


def read_junit(report: bytes) -> Iterator[Result]:
    """Ids are `class::name`. A report that is cut short gives nothing."""
    from junitparser import JUnitXml, JUnitXmlError, Skipped

    try:
        suites = list(JUnitXml.fromstring(report))
    except (ParseError, JUnitXmlError, SyntaxError):
        return
    for suite in suites:
        for case in suite:
            test = f"{case.classname or suite.name or ''}::{case.name}"
            failures = [entry for entry in case.result if not isinstance(entry, Skipped)]
            if failures:
                message = failures[0].message or failures[0].text or ""
                yield Result(test, "failed", message=message[:2000])
            else:
                yield Result(test, "skipped" if case.result else "passed")
