"""report.html: one file with the decision, the map, the charts and every trial."""

from collections.abc import Sequence

from runner.reporting.html.charts import ChartedRun, cost_chart, earlier_runs, trend_chart
from runner.reporting.html.grid import grid_rows
from runner.reporting.html.page import render_page
from runner.reporting.text import wording
from runner.reporting.text.contents import ReportContents
from runner.storage.runs import RunFolder


def html_report(contents: ReportContents, folders: Sequence[RunFolder], history: Sequence[RunFolder]) -> str:
    scored = [ChartedRun.model_validate(each, from_attributes=True) for each in contents.summaries if each.trials]
    trend = trend_chart(scored, earlier_runs(history))
    labels = [wording.run_name(summary) for summary in contents.summaries] + [point.run.label for point in trend.points]
    return render_page(
        "runner.reporting.html",
        "report",
        **vars(contents),
        cost=cost_chart(scored),
        trend=trend,
        colours={label: number for number, label in enumerate(dict.fromkeys(labels))},
        rows=grid_rows(folders, contents.runs),
    )
