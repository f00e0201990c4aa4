"""The reports of a run or a sweep: one HTML file, Markdown for a pull request, and CSV."""

from collections.abc import Sequence
from pathlib import Path

from runner.analysis.comparison import compare_sweep
from runner.analysis.summary import Summary, summarise
from runner.config.schema.decision import DecisionSettings
from runner.errors import SetupError
from runner.reporting.html import charts
from runner.reporting.html.grid import grid_rows
from runner.reporting.pages import render_markdown, render_page
from runner.reporting.spreadsheet import trials_csv
from runner.reporting.text import advice, wording
from runner.storage.files import replace
from runner.storage.runs import RunFolder


def _areas_by_size(summaries: Sequence[Summary]) -> list[str]:
    areas = {name for summary in summaries for name in summary.areas}
    return sorted(areas, key=lambda name: (-max(s.areas[name].tasks for s in summaries if name in s.areas), name))


def write_reports(
    folders: Sequence[RunFolder],
    out: Path,
    settings: DecisionSettings,
    hourly_usd: float,
    history: Sequence[RunFolder] = (),
) -> list[Path]:
    if not folders:
        raise SetupError("There is no run to report on. Give the folder of a run or a sweep as `out`.")
    runs = [folder.load() for folder in folders]
    summaries = [summarise(run, settings, hourly_usd) for run in runs]
    common = {
        "repository": wording.listed(dict.fromkeys(run.info.repository for run in runs)),
        "scope": wording.scope(runs),
        "sample": advice.sample_notice(summaries),
        "summaries": summaries,
        "sweep": compare_sweep(runs, settings, hourly_usd) if len(runs) > 1 else None,
        "areas": _areas_by_size(summaries),
        "settings": settings,
        "caveats": advice.shared_caveats(summaries),
    }
    results = charts.results_of(summaries)
    trend = charts.trend_chart(results, charts.earlier_results(history))
    labels = dict.fromkeys([*map(wording.run_name, summaries), *(mark.result.label for mark in trend.marks)])
    html = render_page(
        "report",
        **common,
        cost=charts.cost_chart(results),
        trend=trend,
        colours={label: place for place, label in enumerate(labels)},
        rows=grid_rows(folders, runs),
    )
    reports: dict[Path, str | bytes] = {
        out / "report.html": html,
        out / "report.md": render_markdown("report", **common),
        out / "trials.csv": trials_csv(runs),
    }
    for path, content in reports.items():
        replace(path, content)
    return list(reports)
