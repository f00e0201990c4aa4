"""`plan`: what a command would run and what it could cost. It calls no model."""

import json
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

from runner.cli.invocation import Invocation
from runner.cli.log_file import LogFile
from runner.cli.status import ExitStatus
from runner.config.loading.building import load_toolchains
from runner.config.root import Config
from runner.errors import SetupError
from runner.records import TaskSet
from runner.storage.catalogue import RunCatalogue
from runner.tasks.selection import select
from runner.tasks.sources.origins import Origin
from runner.tasks.versions import LATEST, load_version

EARLIER_RUNS = 50


class CostForecast(NamedTuple):
    most_usd: float
    likely_usd: float | None  # None where no earlier run gives a price a trial


def plan(invocation: Invocation, log: LogFile) -> ExitStatus:
    log.write_in_out_or_home(invocation.config, "plan")
    forecasts = []
    for name, config in invocation.configs.items():
        model = config.model
        origin = config.tasks.origin(config.repo, config.open_home())
        if model.needs_provider and not config.harness.speaks_to(model):
            print(f"{name}: skipped, as the harness {config.harness.name} cannot speak to {model.id}.")
            continue
        tasks = len(select(_task_set(config, origin), config.select, config.only).tasks)
        trials = tasks * config.repeats
        harness = f" with {config.harness.name}" if model.needs_provider else ""
        print(f"{name}{harness} on {origin.name}: {tasks} tasks x {config.repeats} repeats = {trials} trials")
        if model.needs_provider:
            forecasts.append(_forecast(config, origin, trials))

    cap = invocation.config.limits.run_usd
    most = sum(forecast.most_usd for forecast in forecasts)
    likely = sum(forecast.likely_usd or 0 for forecast in forecasts)
    if most:
        all_known = all(forecast.likely_usd is not None for forecast in forecasts)
        expectation = f"; likely ${min(likely, cap):,.2f}" if all_known else ""
        print(f"In all: at most ${min(most, cap):,.2f} (limits.run_usd={cap:g}){expectation}.")
    if likely > cap:
        print(f"The cap is likely to leave trials unscored: all of them would cost about ${likely:,.2f}.")
    return ExitStatus.FINISHED


def _task_set(config: Config, origin: Origin) -> TaskSet:
    """The one that was mined last; failing that, it is made now."""
    if config.tasks.version:
        return load_version(config.open_home(), origin.store, config.tasks.version)
    if config.tasks.follows_history:
        with suppress(SetupError):
            latest = load_version(config.open_home(), origin.store, LATEST)
            if latest.made_with == config.task_settings():
                return latest
    from runner.pipeline.resources import shared_resources

    unpaid = config.model_copy(update={"tasks": config.tasks.model_copy(update={"rewrite_model": None})})
    with shared_resources(unpaid, load_toolchains()) as resources:
        return resources.task_set(unpaid, origin, resources.environments(unpaid, origin, model_code=False))


def _forecast(config: Config, origin: Origin, trials: int) -> CostForecast:
    from runner.providers import preflight

    model = config.model
    for warning in preflight.check(model, config.pricing, config.limits, need_key=False):
        print(f"  {warning}")
    if not preflight.is_priced(model, config.pricing):
        return CostForecast(0, None)
    most = trials * config.limits.trial_usd
    print(f"  At most ${most:,.2f} (limits.trial_usd={config.limits.trial_usd:g}).")

    spent = 0.0
    earlier_trials = 0
    for folder in islice(RunCatalogue(config.open_home()).finished(origin.name), EARLIER_RUNS):
        info = folder.info()
        summary = json.loads((folder.path / "summary.json").read_bytes())
        if info.model == model.id and info.harness == config.harness.name and summary["cost_usd"] is not None:
            spent += summary["cost_usd"]
            earlier_trials += summary["trials"]
    if not earlier_trials:
        print("  No earlier run of it here gives a likely cost. select.sample=3 repeats=1 makes a cheap one.")
        return CostForecast(most, None)
    each = spent / earlier_trials
    print(f"  Likely ${trials * each:,.2f}, at the ${each:,.3f} a trial of {earlier_trials} earlier trials.")
    return CostForecast(most, trials * each)
