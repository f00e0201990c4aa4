"""Finds the runs that the user means: by folder, by MLflow id, or as `latest` and `previous`."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Literal

from runner.config.root import Config
from runner.errors import SetupError
from runner.storage.catalogue import RunCatalogue
from runner.storage.runs import RunFolder, runs_in


class NoRunError(SetupError):
    """There is no run that `latest` or `previous` could mean."""


def find_runs(config: Config, key: Literal["baseline", "candidate"], after: RunFolder | None = None) -> list[RunFolder]:
    """`previous` is the run before `after`, else before the latest: of the same model and harness, if there is one."""
    names = getattr(config, key)
    if Path(",".join(names)).is_dir():
        names = [",".join(names)]  # one folder with commas in its name
    found: list[RunFolder] = []
    for name in names:
        path = Path(name).expanduser()
        if name == "latest":
            found.append(_latest(config))
        elif name == "previous":
            found.append(_previous(config, after or _latest(config)))
        elif path.is_dir():
            if not runs_in(path):
                raise SetupError(f"{key}: {name} holds no run.")
            found += runs_in(path)
        elif name.isalnum():
            from runner.tracking.runs import fetch_run

            found.append(fetch_run(config.tracking, config.open_home(), name))
        else:
            raise SetupError(f"{key}: {name} does not exist.")
    return found


def runs_meant(config: Config) -> tuple[list[RunFolder], Path]:
    """Those in `out`; else `candidate`, by default the latest run or sweep. Also the folder for their reports."""
    if config.out and runs_in(config.out):
        return runs_in(config.out), config.out
    if "candidate" in config.model_fields_set:
        runs = find_runs(config, "candidate")
        folder = runs[0].path.parent if len(runs) > 1 else runs[0].path
    else:
        folder = _latest(config).path
        if (folder.parent / "comparison.json").exists():
            folder = folder.parent  # the whole sweep
        runs = runs_in(folder)
    return runs, config.out or folder


def with_stored_rules(config: Config, folder: RunFolder) -> Config:
    """The thresholds and rates that a run was made with stand, unless the user gives others."""
    stored_config = folder.info().config
    for key in ("decision", "pricing"):
        given = getattr(config, key)
        schema = type(given)
        stored = {name: value for name, value in stored_config.get(key, {}).items() if name in schema.model_fields}
        config = config.model_copy(update={key: schema(**stored | given.model_dump(exclude_unset=True))})
    return config


def _newest_first(config: Config, repository: str | None) -> Iterator[RunFolder]:
    """A tracking server also knows colleagues' runs, and those of machines that are gone."""
    home = config.open_home()
    if repository and (config.tracking.uri or config.tracking.shared) and config.tracking.enabled:
        from runner.tracking.runs import fetch_run, recent_run_ids

        yield from (fetch_run(config.tracking, home, run) for run in recent_run_ids(config.tracking, home, repository))
    yield from RunCatalogue(home).finished(repository)


def _latest(config: Config) -> RunFolder:
    """Of the repository named or stood in; failing that, unless one is named, of any."""
    repository = None
    with suppress(SetupError):
        origin = config.tasks.origin(config.repo, config.open_home())
        repository = None if origin.notice else origin.name
    latest = next(_newest_first(config, repository), None)
    if not latest and not config.repo:
        latest = next(_newest_first(config, None), None)
    if not latest:
        raise NoRunError(f"There is no finished run in {config.open_home().path} yet.")
    return latest


def _previous(config: Config, later: RunFolder) -> RunFolder:
    info = later.info()
    of_another_model = None
    for folder in _newest_first(config, info.repository):
        other = folder.info()
        if other.id == info.id or other.started_at > info.started_at:
            continue
        if other.model == info.model and other.harness == info.harness:
            return folder
        if not of_another_model and other.model not in ("reference", "noop"):
            of_another_model = folder
    if not of_another_model:
        raise NoRunError(f"There is no run on {info.repository} before {info.name}. Give one as baseline=FOLDER.")
    return of_another_model
