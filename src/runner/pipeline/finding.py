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
    pass


def find_runs(config: Config, key: Literal["baseline", "candidate"], after: RunFolder | None = None) -> list[RunFolder]:
    """`previous` is the run before `after`, else before the latest: of the same model and harness, if there is one."""
    found: list[RunFolder] = []
    names = getattr(config, key)
    for name in [",".join(names)] if Path(",".join(names)).is_dir() else names:
        if name == "latest":
            found.append(_latest(config))
        elif name == "previous":
            found.append(_previous(config, after or _latest(config)))
        elif (path := Path(name).expanduser()).is_dir() or not name.isalnum():
            if not (inside := runs_in(path)):
                raise SetupError(f"{key}: {name} " + ("holds no run." if path.is_dir() else "does not exist."))
            found += inside
        else:
            from runner.tracking.runs import fetch_run

            found.append(fetch_run(config.tracking, config.open_home(), name))
    return found


def runs_meant(config: Config) -> tuple[list[RunFolder], Path]:
    """Those in `out`; else `candidate`, by default the latest run or sweep. Also the folder for their reports."""
    if config.out and (inside := runs_in(config.out)):
        return inside, config.out
    if "candidate" in config.model_fields_set:
        found = find_runs(config, "candidate")
        return found, config.out or (found[0].path.parent if found[1:] else found[0].path)
    latest = _latest(config)
    sweep = latest.path.parent if (latest.path.parent / "comparison.json").exists() else latest.path
    return runs_in(sweep), config.out or sweep


def with_stored_rules(config: Config, folder: RunFolder) -> Config:
    """The thresholds and rates that a run was made with stand, unless the user gives others."""
    stored, changes = folder.info().config, {}
    for key in ("decision", "pricing"):
        given = getattr(config, key)
        known = {name: value for name, value in stored.get(key, {}).items() if name in type(given).model_fields}
        changes[key] = type(given)(**known | given.model_dump(exclude_unset=True))
    return config.model_copy(update=changes)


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
    for wanted in [repository] if config.repo else [repository, None]:
        if latest := next(_newest_first(config, wanted), None):
            return latest
    raise NoRunError(f"There is no finished run in {config.open_home().path} yet.")


def _previous(config: Config, later: RunFolder) -> RunFolder:
    info, nearest = later.info(), None
    for folder in _newest_first(config, info.repository):
        other = folder.info()
        if other.id != info.id and other.started_at <= info.started_at:
            if (other.model, other.harness) == (info.model, info.harness):
                return folder
            is_control = other.model in ("reference", "noop")
            nearest = nearest or (None if is_control else folder)
    if not nearest:
        raise NoRunError(f"There is no run on {info.repository} before {info.name}. Give one as baseline=FOLDER.")
    return nearest
