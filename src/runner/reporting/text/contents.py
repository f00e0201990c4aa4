"""What the Markdown report and the HTML report both show."""

from collections.abc import Sequence

from runner.analysis.comparison import compare_sweep
from runner.analysis.summary import summarise
from runner.config.schema.decision import DecisionSettings
from runner.records import Run
from runner.reporting.text import advice, wording


class ReportContents:
    """The analysis of a run or a sweep. Each attribute is a variable in the reports' templates."""

    def __init__(self, runs: Sequence[Run], settings: DecisionSettings, hourly_usd: float) -> None:
        self.runs = runs
        self.settings = settings
        self.summaries = [summarise(run, settings, hourly_usd) for run in runs]
        self.sweep = compare_sweep(runs, settings, hourly_usd) if len(runs) > 1 else None
        self.repository = wording.join_names(dict.fromkeys(run.info.repository for run in runs))
        self.scope = wording.scope(runs)
        self.sample_notice = advice.sample_notice(self.summaries)
        self.caveats = advice.shared_caveats(self.summaries)
        areas = {area for summary in self.summaries for area in summary.areas}
        self.areas = sorted(areas, key=lambda area: (-self._most_tasks_in(area), area))

    def _most_tasks_in(self, area: str) -> int:
        return max(summary.areas[area].tasks for summary in self.summaries if area in summary.areas)
