"""The verbs on finished runs: `compare`, `review`, `report` and `ui`."""

import webbrowser
from collections.abc import Sequence
from pathlib import Path

from runner.cli.invocation import Invocation
from runner.cli.log_file import LogFile
from runner.cli.status import ExitStatus
from runner.config.root import Config
from runner.pipeline.finding import find_runs, runs_meant, with_stored_rules
from runner.pipeline.results import compare_runs, publish
from runner.reporting.terminal.progress import notice, say
from runner.storage.catalogue import new_folder
from runner.storage.runs import RunFolder
from runner.tracking.mlflow_logger import MlflowLogger


def compare(invocation: Invocation, log: LogFile) -> ExitStatus:
    config = invocation.config
    candidate = find_runs(config, "candidate")
    baseline = find_runs(config, "baseline", candidate[0])
    out = config.out or new_folder(config.open_home(), "comparison")
    log.write_in(out)
    if compare_runs(config, baseline, candidate, out).verdict == "worse":
        return ExitStatus.WORSE
    return ExitStatus.FINISHED


def review(invocation: Invocation, log: LogFile) -> ExitStatus:
    settings = invocation.config.review
    folders, out = runs_meant(invocation.config)
    log.write_in(out)
    if settings.path:
        from runner.review.importing import import_reviews

        count = import_reviews(folders, Path(settings.path))
    else:
        from runner.review.server import serve_reviews

        count = serve_reviews(folders, settings)
    say(f"{count} {'review' if count == 1 else 'reviews'} recorded.")
    return _publish_again(invocation.config, folders, out)


def report(invocation: Invocation, log: LogFile) -> ExitStatus:
    folders, out = runs_meant(invocation.config)
    log.write_in(out)
    return _publish_again(invocation.config, folders, out)


def _publish_again(config: Config, folders: Sequence[RunFolder], out: Path) -> ExitStatus:
    config = with_stored_rules(config, folders[0])
    with MlflowLogger(config.tracking, config.open_home()) as mlflow:
        publish(folders, out, config, mlflow)
    for warning in mlflow.warnings:
        notice(warning)
    say(f"\nReport   {out / 'report.html'} (also report.md and trials.csv)")
    return ExitStatus.FINISHED


def ui(invocation: Invocation, log: LogFile) -> ExitStatus:
    from runner.tracking.ui import serve_ui

    config = invocation.config
    folders, _ = runs_meant(config)
    log.write_in_out_or_home(config, "ui")

    def announce(link: str) -> None:
        say(f"MLflow is at {link}")
        if config.review.open_browser:
            webbrowser.open(link)

    serve_ui(config.tracking, config.open_home(), folders, announce)
    return ExitStatus.FINISHED
