"""What differs between two runs apart from their results."""

import json
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from runner.analysis.results import TaskResult
from runner.analysis.summary import served_models
from runner.records import Record, Run

_CONFIG_GROUPS_THAT_AFFECT_RESULTS = ("model", "harness", "limits")


class PairedResults(NamedTuple):
    """One task's results on the two sides of a comparison."""

    baseline: TaskResult
    candidate: TaskResult

    @property
    def difference(self) -> float:
        return self.candidate.pass_rate - self.baseline.pass_rate


class SetupChange(Record):
    """A part of the set-up, such as the model or a limit, that differs between baseline and candidate."""

    what: str
    baseline: str
    candidate: str
    tasks: int | None = None  # how many paired tasks it touches, where that can differ


def _distinct(values: Iterable[str]) -> str:
    return ", ".join(sorted(set(values) - {""}))


def _setup(runs: Sequence[Run]) -> dict[str, str]:
    return {
        "model": _distinct(run.info.model for run in runs),
        "served model version": _distinct(served_models(runs)),
        "harness": _distinct(run.info.harness for run in runs),
        "harness version": _distinct(trial.harness_version for run in runs for trial in run.trials),
        "sandbox": _distinct(run.info.sandbox for run in runs),
        "task set": _distinct(run.info.task_set[:8] for run in runs),
        "repeats": _distinct(str(run.info.repeats) for run in runs),
    }


def _settings(runs: Sequence[Run], group: str) -> dict[str, str]:
    configs = [run.info.config[group] for run in runs if isinstance(run.info.config.get(group), dict)]
    return {
        f"{group}.{key}": _distinct(json.dumps(config.get(key), ensure_ascii=False).strip('"') for config in configs)
        for key in sorted(set().union(*configs))
    }


def _digests(result: TaskResult, field: str) -> str:
    return _distinct(getattr(each.trial, field)[:8] for each in result.scored)


def setup_changes(
    baseline: Sequence[Run], candidate: Sequence[Run], pairs: Sequence[PairedResults]
) -> tuple[SetupChange, ...]:
    old, new = _setup(baseline), _setup(candidate)
    for group in _CONFIG_GROUPS_THAT_AFFECT_RESULTS:
        if old.get(group) == new.get(group):  # another model or harness has other settings as a matter of course
            old |= _settings(baseline, group)
            new |= _settings(candidate, group)
    changed_keys = [key for key in old if key in new and old[key] != new[key]]
    changes = [SetupChange(what=key, baseline=old[key], candidate=new[key]) for key in changed_keys]

    # Each task has its own prompt and environment, so these are compared task by task, where both sides recorded one.
    for what, field in (("prompt", "prompt_digest"), ("environment", "environment_digest")):
        digests = [(_digests(pair.baseline, field), _digests(pair.candidate, field)) for pair in pairs]
        differing = [(before, after) for before, after in digests if before and after and before != after]
        if differing:
            before, after = differing[0]
            changes.append(SetupChange(what=what, baseline=before, candidate=after, tasks=len(differing)))
    return tuple(changes)


def served_version_warning(run: Run, earlier: Sequence[Run]) -> str | None:
    """A warning if the model id is answered by a version that did not answer it the last time, or by several."""
    versions = served_models([run])
    same_model = [each for each in earlier if each.info.model == run.info.model and each.info.id != run.info.id]
    with_versions = [each for each in same_model if served_models([each])]
    if with_versions:
        last = max(with_versions, key=lambda each: each.info.started_at)
        last_versions = served_models([last])
        if set(versions) <= set(last_versions):
            return None
        return (
            f"{run.info.model} is now served by {_distinct(versions)}. On {last.info.started_at:%Y-%m-%d} it was "
            f"{_distinct(last_versions)}, so a change in the results may be the provider's."
        )
    if len(versions) > 1:
        return f"{run.info.model} was served by several versions in this run: {_distinct(versions)}."
    return None
