"""What differs between two runs apart from their results."""

import json
from collections.abc import Callable, Iterable, Sequence

from runner.analysis.results import TaskResult
from runner.analysis.summary import served_models
from runner.records import Record, Run, Trial

Pair = tuple[TaskResult, TaskResult]

_CONFIG_THAT_SWAYS_RESULTS = ("model", "harness", "limits")


class Changed(Record):
    what: str
    baseline: str
    candidate: str
    tasks: int | None = None  # how many paired tasks it touches, where that can differ


def _listed(values: Iterable[str]) -> str:
    return ", ".join(sorted(set(values) - {""}))


def _facts(runs: Sequence[Run]) -> dict[str, str]:
    return {
        "model": _listed(run.info.model for run in runs),
        "served model version": _listed(served_models(runs)),
        "harness": _listed(run.info.harness for run in runs),
        "harness version": _listed(trial.harness_version for run in runs for trial in run.trials),
        "sandbox": _listed(run.info.sandbox for run in runs),
        "task set": _listed(run.info.task_set[:8] for run in runs),
        "repeats": _listed(str(run.info.repeats) for run in runs),
    }


def _settings(runs: Sequence[Run], group: str) -> dict[str, str]:
    configs = [config for run in runs if isinstance(config := run.info.config.get(group), dict)]
    return {
        f"{group}.{key}": _listed(json.dumps(config.get(key), ensure_ascii=False).strip('"') for config in configs)
        for key in sorted({key for config in configs for key in config})
    }


def _per_task(what: str, pairs: Sequence[Pair], digest: Callable[[Trial], str]) -> list[Changed]:
    """Digests that belong to a task are compared task by task, where both sides recorded one."""
    seen = ([_listed(digest(each.trial)[:8] for each in side.scored) for side in pair] for pair in pairs)
    differing = [(old, new) for old, new in seen if old and new and old != new]
    if not differing:
        return []
    return [Changed(what=what, baseline=differing[0][0], candidate=differing[0][1], tasks=len(differing))]


def what_changed(baseline: Sequence[Run], candidate: Sequence[Run], pairs: Sequence[Pair]) -> tuple[Changed, ...]:
    old, new = _facts(baseline), _facts(candidate)
    for group in _CONFIG_THAT_SWAYS_RESULTS:
        if old.get(group) == new.get(group):  # another model or harness has other settings as a matter of course
            old |= _settings(baseline, group)
            new |= _settings(candidate, group)
    return (
        *(
            Changed(what=key, baseline=old[key], candidate=new[key])
            for key in old
            if new.get(key, old[key]) != old[key]
        ),
        *_per_task("prompt", pairs, lambda trial: trial.prompt_digest),
        *_per_task("environment", pairs, lambda trial: trial.environment_digest),
    )


def served_version_warning(run: Run, earlier: Sequence[Run]) -> str | None:
    """Says so when the model id is answered by a version that did not answer it the last time."""
    now = served_models([run])
    alike = [each for each in earlier if each.info.model == run.info.model and each.info.id != run.info.id]
    for last in sorted(alike, key=lambda each: each.info.started_at, reverse=True):
        if before := served_models([last]):
            if set(now) <= set(before):
                return None
            return (
                f"{run.info.model} is now served by {_listed(now)}. On {last.info.started_at:%Y-%m-%d} it was "
                f"{_listed(before)}, so a change in the results may be the provider's."
            )
    return f"{run.info.model} was served by several versions in this run: {_listed(now)}." if len(now) > 1 else None
