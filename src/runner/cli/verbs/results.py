"""The verbs on finished runs: `compare`, `review`, `report` and `ui`."""

from collections.abc import Sequence
from pathlib import Path

from runner.cli.invocation import Invocation
from runner.cli.program import FINISHED, WORSE
from runner.config.root import Config
from runner.pipeline.finding import find_runs, runs_meant, with_stored_rules
from runner.reporting.terminal.progress import notice, say
from runner.storage.catalogue import new_folder
from runner.storage.files import write_record
from runner.storage.runs import RunFolder
from runner.tracking.mirror import MlflowLogger


def compare(command: Invocation) -> int:
    config = command.config
    candidate = find_runs(config, "candidate")
    baseline = find_runs(config, "baseline", candidate[0])
    return compare_folders(config, baseline, candidate, config.out or new_folder(config.open_home(), "comparison"))


def compare_folders(
    config: Config, baseline: Sequence[RunFolder], candidate: Sequence[RunFolder], out: Path | None
) -> int:
    from runner.analysis import comparison
    from runner.reporting.terminal.tables import print_comparison

    config = with_stored_rules(config, candidate[0])
    before, after = ([folder.load() for folder in group] for group in (baseline, candidate))
    found = comparison.compare(before, after, config.decision, config.pricing.reviewer_hourly_usd)
    print_comparison(found)
    if out:
        write_record(out / "comparison.json", found)
        say(f"\nSaved as {out / 'comparison.json'}")
    return WORSE if found.verdict == "worse" else FINISHED


def review(command: Invocation) -> int:
    settings, (folders, out) = command.config.review, runs_meant(command.config)
    if settings.path:
        from runner.review.importing import import_reviews

        count = import_reviews(folders, Path(settings.path))
    else:
        from runner.review.server import serve_reviews

        count = serve_reviews(folders, settings)
    say(f"{count} {'review' if count == 1 else 'reviews'} recorded.")
    return _publish(command, folders, out)


def report(command: Invocation) -> int:
    return _publish(command, *runs_meant(command.config))


def _publish(command: Invocation, folders: Sequence[RunFolder], out: Path) -> int:
    from runner.pipeline.results import publish

    config = with_stored_rules(command.config, folders[0])
    with MlflowLogger(config.tracking, config.open_home()) as mirror:
        publish(folders, out, config, mirror)
    for warning in mirror.warnings:
        notice(warning)
    say(f"\nReport   {out / 'report.html'} (also report.md and trials.csv)")
    return FINISHED


def ui(command: Invocation) -> int:
    import webbrowser

    from runner.tracking.ui import serve_ui

    def announce(link: str) -> None:
        say(f"MLflow is at {link}")
        if command.config.review.open_browser:
            webbrowser.open(link)

    serve_ui(command.config.tracking, command.config.open_home(), runs_meant(command.config)[0], announce)
    return FINISHED
