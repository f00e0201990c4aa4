"""report.md, for a pull request."""

from jinja2 import Environment, PackageLoader, StrictUndefined

from runner.reporting.text import advice, figures, findings, wording
from runner.reporting.text.contents import ReportContents
from runner.reporting.text.escaping import escape_markdown


def markdown_report(contents: ReportContents) -> str:
    loader = PackageLoader("runner.reporting.text")
    templates = Environment(loader=loader, finalize=escape_markdown, undefined=StrictUndefined, trim_blocks=True)
    templates.globals.update(advice=advice, figures=figures, findings=findings, wording=wording)
    return templates.get_template("report.md").render(vars(contents))
