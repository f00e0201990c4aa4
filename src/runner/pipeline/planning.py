"""Checks the runs of a command before anything is built or paid for."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from runner.config.root import FREE_ON_RESUME, Config
from runner.errors import SetupError
from runner.pipeline.replay import Replay, open_replay
from runner.providers import preflight
from runner.reporting.terminal.progress import notice
from runner.sandbox.session import MB
from runner.storage.home import Home
from runner.storage.runs import RunFolder, runs_in
from runner.tasks.sources.demo import build_demo
from runner.tasks.sources.origins import Origin


@dataclass(frozen=True)
class PlannedRun:
    """One config of a command, with its tasks' origin and its ready-made patches found."""

    name: str
    config: Config
    origin: Origin
    replay: Replay | None

    @property
    def slug(self) -> str:
        return re.sub(r"[^\w.=-]+", "_", self.name).strip("._")[:120]

    @property
    def repeats(self) -> int:
        """Unless the user chose, ready-made patches say how many repeats there are."""
        if self.replay and self.replay.repeats and "repeats" not in self.config.model_fields_set:
            return self.replay.repeats
        return self.config.repeats


def plan_run(name: str, config: Config, home: Home) -> PlannedRun:
    model = config.model
    replay = None
    if model.id == "patches":
        path = model.path
        if model.sample and not path:
            path = build_demo(home) / "patches" / str(model.label)
        replay = open_replay(path, int(config.limits.patch_mb * MB))
    elif model.path:
        raise SetupError(f"model.path is for model=patches, and the model is {model.id}.")
    return PlannedRun(name, config, config.tasks.origin(config.repo, home), replay)


def runnable(planned: Sequence[PlannedRun]) -> tuple[list[PlannedRun], bool]:
    """The runs that can start, and whether any was refused for its set-up. In a sweep, the others go on."""
    ready, refusals, warnings = [], [], []
    for run in planned:
        model, harness = run.config.model, run.config.harness
        try:
            its_warnings = preflight.check(model, run.config.pricing, run.config.limits, need_key=True)
        except SetupError as error:
            refusals.append(f"{run.name}: {error}" if len(planned) > 1 else str(error))
            continue
        if model.needs_provider and not harness.speaks_to(model):
            notice(f"Skipped: the harness {harness.name} cannot speak to {model.id}.")
            continue
        warnings += its_warnings
        ready.append(run)
    if not ready:
        raise SetupError("\n".join(refusals) or "No harness here can speak to its model's provider. Try harness=agent.")
    for warning in dict.fromkeys(warnings):
        notice(warning)
    for refusal in refusals:
        notice(f"Skipped {refusal}")
    return ready, bool(refusals)


def run_folders(planned: Sequence[PlannedRun], out: Path) -> dict[str, Path]:
    """Each run's folder, by its name. Refuses an `out` that holds any other run."""
    folders = {run.name: out / f"{number}-{run.slug}" for number, run in enumerate(planned, 1)}
    if len(planned) == 1:
        folders = {planned[0].name: out}
    for existing in runs_in(out):
        if existing.path not in folders.values():
            raise SetupError(f"{out} holds a run with another config, in {existing.path.name}. Give a new out.")
    for run in planned:
        _refuse_another_config(run, RunFolder(folders[run.name]))
    return folders


def _refuse_another_config(run: PlannedRun, folder: RunFolder) -> None:
    if not folder.exists():
        return
    changes = sorted(_differences(folder.info().config, run.config.as_stored(), FREE_ON_RESUME))
    if folder.task_set().store != run.origin.store:
        changes.append(f"its tasks came from {folder.info().repository}")
    if changes:
        raise SetupError(f"{folder.path} holds a run with another config: {'; '.join(changes[:3])}. Give a new out.")


def _differences(old: Any, new: Any, free: Any, prefix: str = "") -> Iterator[str]:
    """`free` is True where any value will do; else it holds the keys beneath which some will."""
    if free is True:
        return
    if not (isinstance(old, dict) and isinstance(new, dict)):
        if old != new:
            yield f"{prefix.removesuffix('.')} was {old!r} and is now {new!r}"
        return
    # A version of ownbench may add top-level keys and limits that a stored run lacks.
    names = old.keys() & new.keys() if prefix in ("", "limits.") else old.keys() | new.keys()
    for name in names:
        free_beneath = free.get(name) if isinstance(free, Mapping) else name in (free or ())
        yield from _differences(old.get(name), new.get(name), free_beneath, f"{prefix}{name}.")
