"""`plan`: what a command would run and what it could cost. It calls no model."""

import json
from contextlib import suppress
from itertools import islice

from runner.cli.invocation import Invocation
from runner.cli.program import FINISHED
from runner.config.root import Config
from runner.errors import SetupError
from runner.storage.catalogue import RunCatalogue
from runner.tasks.sources.origins import Origin

EARLIER_RUNS = 50


def plan(command: Invocation) -> int:
    ceiling, likely, unknown = 0.0, 0.0, False
    for name, config in command.configs.items():
        model, origin = config.model, config.tasks.origin(config.repo, config.open_home())
        if model.needs_provider and not config.harness.speaks_to(model):
            print(f"{name}: skipped, as the harness {config.harness.name} cannot speak to {model.id}.")
            continue
        tasks = _task_count(config, origin)
        trials = tasks * config.repeats
        harness = f" with {config.harness.name}" if model.needs_provider else ""
        print(f"{name}{harness} on {origin.name}: {tasks} tasks x {config.repeats} repeats = {trials} trials")
        if model.needs_provider:
            most, expected = _costs(config, origin, trials)
            ceiling, likely, unknown = ceiling + most, likely + (expected or 0), unknown or expected is None
    cap = command.config.limits.run_usd
    if ceiling:
        expectation = "" if unknown else f"; likely ${min(likely, cap):,.2f}"
        print(f"In all: at most ${min(ceiling, cap):,.2f} (limits.run_usd={cap:g}){expectation}.")
    if likely > cap:
        print(f"The cap is likely to leave trials unscored: all of them would cost about ${likely:,.2f}.")
    return FINISHED


def _task_count(config: Config, origin: Origin) -> int:
    """From the set that was mined last; failing that, the set is made now."""
    from runner.tasks.selection import select
    from runner.tasks.versions import LATEST, load_version

    home = config.open_home()
    if config.tasks.follows_history or config.tasks.version:
        with suppress(SetupError):
            stored = load_version(home, origin.store, config.tasks.version or LATEST)
            if config.tasks.version or stored.made_with == config.task_settings():
                return len(select(stored, config.select, config.only).tasks)
    from runner.config.loading.building import load_toolchains
    from runner.pipeline.sweep import supplied

    unpaid = config.model_copy(update={"tasks": config.tasks.model_copy(update={"rewrite_model": None})})
    with supplied(unpaid, load_toolchains()) as resources:
        task_set = resources.task_set(unpaid, origin, resources.environments(unpaid, origin, model_code=False))
    return len(select(task_set, config.select, config.only).tasks)


def _costs(config: Config, origin: Origin, trials: int) -> tuple[float, float | None]:
    from runner.providers import preflight

    model, limits = config.model, config.limits
    for warning in preflight.check(model, config.pricing, limits, need_key=False):
        print(f"  {warning}")
    if not preflight.is_priced(model, config.pricing):
        return 0, None
    print(f"  At most ${trials * limits.trial_usd:,.2f} (limits.trial_usd={limits.trial_usd:g}).")
    spent, done = 0.0, 0
    for folder in islice(RunCatalogue(config.open_home()).finished(origin.name), EARLIER_RUNS):
        info, summary = folder.info(), json.loads((folder.path / "summary.json").read_bytes())
        if (info.model, info.harness) == (model.id, config.harness.name) and summary["cost_usd"] is not None:
            spent, done = spent + summary["cost_usd"], done + summary["trials"]
    if not done:
        print("  No earlier run of it here gives a likely cost. select.sample=3 repeats=1 makes a cheap one.")
        return trials * limits.trial_usd, None
    print(f"  Likely ${trials * spent / done:,.2f}, at the ${spent / done:,.3f} a trial of {done} earlier trials.")
    return trials * limits.trial_usd, trials * spent / done
