"""Writes the three reports of a run or a sweep into a folder."""

from collections.abc import Sequence
from pathlib import Path

from runner.config.schema.decision import DecisionSettings
from runner.errors import SetupError
from runner.log import phase
from runner.reporting.html.report import html_report
from runner.reporting.text.contents import ReportContents
from runner.reporting.text.markdown import markdown_report
from runner.reporting.text.spreadsheet import trials_csv
from runner.storage.files import replace
from runner.storage.runs import RunFolder


def write_reports(
    folders: Sequence[RunFolder],
    out: Path,
    settings: DecisionSettings,
    hourly_usd: float,
    history: Sequence[RunFolder] = (),
) -> list[Path]:
    if not folders:
        raise SetupError("There is no run to report on. Give the folder of a run or a sweep as `out`.")
    with phase(f"reports in {out}"):
        contents = ReportContents([folder.load() for folder in folders], settings, hourly_usd)
        reports: dict[Path, str | bytes] = {
            out / "report.html": html_report(contents, folders, history),
            out / "report.md": markdown_report(contents),
            out / "trials.csv": trials_csv(contents.runs),
        }
        for path, report in reports.items():
            replace(path, report)
    return list(reports)
