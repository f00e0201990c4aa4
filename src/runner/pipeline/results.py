"""Derives everything else in a run's folder from its journal, and tells MLflow."""

from collections.abc import Sequence
from itertools import islice
from pathlib import Path

from runner.analysis.comparison import compare_sweep, served_version_warning
from runner.analysis.summary import summarise
from runner.config.root import Config
from runner.records import Run
from runner.reporting.report import write_reports
from runner.reporting.terminal.progress import notice
from runner.reporting.terminal.tables import print_summary, print_sweep
from runner.storage.catalogue import RunCatalogue
from runner.storage.files import write_record
from runner.storage.runs import RunFolder
from runner.tracking.mirror import MlflowLogger

TREND_RUNS = 200


def publish(folders: Sequence[RunFolder], out: Path, config: Config, mirror: MlflowLogger) -> list[Run]:
    """`out` is the one run's folder, or the sweep's."""
    rules = config.decision, config.pricing.reviewer_hourly_usd
    runs = [folder.load() for folder in folders]
    own = {folder.path.resolve() for folder in folders}
    listed = RunCatalogue(config.open_home()).finished(runs[0].info.repository)
    history = list(islice((folder for folder in listed if folder.path.resolve() not in own), TREND_RUNS))
    for folder, run in zip(folders, runs, strict=True):
        summary = summarise(run, *rules)
        folder.write_trials(run.trials)
        write_record(folder.path / "summary.json", summary)
        write_reports([folder], folder.path, *rules, history)
        mirror.finish(folder)
        print_summary(run, summary)
        _warn_of_a_new_version(run, history)
    if len(runs) == 1 and out.resolve() not in own:
        write_reports(folders, out, *rules, history)
    if len(runs) > 1:
        sweep = compare_sweep(runs, *rules)
        write_record(out / "comparison.json", sweep)
        files = [out / "comparison.json", *write_reports(folders, out, *rules, history)]
        for folder in folders:
            mirror.log_files(folder, files)
        print_sweep(sweep)
    return runs


def _warn_of_a_new_version(run: Run, history: Sequence[RunFolder]) -> None:
    if run.calls:
        same_model = islice((folder for folder in history if folder.info().model == run.info.model), 1)
        if warning := served_version_warning(run, [folder.load() for folder in same_model]):
            notice(warning)
