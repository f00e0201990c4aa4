"""Derives summaries, reports and comparisons from runs' journals, and tells MLflow."""

from collections.abc import Sequence
from itertools import islice
from pathlib import Path

from runner.analysis.changes import served_version_warning
from runner.analysis.comparison import Comparison, compare, compare_sweep
from runner.analysis.summary import summarise
from runner.config.root import Config
from runner.log import phase
from runner.pipeline.finding import with_stored_rules
from runner.records import Run
from runner.reporting.report import write_reports
from runner.reporting.terminal.progress import notice, say
from runner.reporting.terminal.tables import print_comparison, print_summary, print_sweep
from runner.storage.catalogue import RunCatalogue
from runner.storage.files import write_record
from runner.storage.runs import RunFolder
from runner.tracking.mlflow_logger import MlflowLogger

TREND_RUNS = 200


@phase("Reports")
def publish(folders: Sequence[RunFolder], out: Path, config: Config, mlflow: MlflowLogger) -> None:
    """`out` is the one run's folder, or the sweep's."""
    hourly_usd = config.pricing.reviewer_hourly_usd
    runs = [folder.load() for folder in folders]
    own_paths = {folder.path.resolve() for folder in folders}
    finished = RunCatalogue(config.open_home()).finished(runs[0].info.repository)
    history = list(islice((folder for folder in finished if folder.path.resolve() not in own_paths), TREND_RUNS))
    for folder, run in zip(folders, runs, strict=True):
        summary = summarise(run, config.decision, hourly_usd)
        folder.write_trials(run.trials)
        write_record(folder.path / "summary.json", summary)
        write_reports([folder], folder.path, config.decision, hourly_usd, history)
        mlflow.finish(folder)
        print_summary(run, summary)
        _warn_of_a_new_version(run, history)
    if len(runs) > 1:
        sweep = compare_sweep(runs, config.decision, hourly_usd)
        write_record(out / "comparison.json", sweep)
        reports = write_reports(folders, out, config.decision, hourly_usd, history)
        for folder in folders:
            mlflow.log_files(folder, [out / "comparison.json", *reports])
        print_sweep(sweep)
    elif out.resolve() not in own_paths:
        write_reports(folders, out, config.decision, hourly_usd, history)


def _warn_of_a_new_version(run: Run, history: Sequence[RunFolder]) -> None:
    if not run.calls:
        return
    last_of_this_model = islice((folder for folder in history if folder.info().model == run.info.model), 1)
    warning = served_version_warning(run, [folder.load() for folder in last_of_this_model])
    if warning:
        notice(warning)


def compare_runs(
    config: Config, baseline: Sequence[RunFolder], candidate: Sequence[RunFolder], out: Path | None
) -> Comparison:
    """Print the comparison, and save it if there is an `out`."""
    config = with_stored_rules(config, candidate[0])
    before = [folder.load() for folder in baseline]
    after = [folder.load() for folder in candidate]
    comparison = compare(before, after, config.decision, config.pricing.reviewer_hourly_usd)
    print_comparison(comparison)
    if out:
        write_record(out / "comparison.json", comparison)
        say(f"\nSaved as {out / 'comparison.json'}")
    return comparison
