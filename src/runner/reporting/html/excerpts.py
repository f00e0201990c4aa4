"""Diffs, logs and transcripts, cut to size and packed for the pages."""

import gzip
import json
import re
from base64 import b64encode
from collections.abc import Sequence
from pathlib import Path

from runner.errors import SetupError
from runner.records import Review, Step, Task, Trial
from runner.reporting.terminal.console import inert
from runner.reporting.text import wording
from runner.storage.runs import RunFolder
from runner.toolchains.file_roles import CHANGELOG, DOCS

REPORT_TEXT_BYTES = 48_000_000
TRIAL_TEXT_BYTES = 400_000
SHORTEST_STEP = 300


def allowance(tasks: int, trials: int) -> int:
    """The text that each trial and each task may bring to a report."""
    return min(TRIAL_TEXT_BYTES, REPORT_TEXT_BYTES // max(1, tasks + trials))


def clip(text: str, most: int) -> str:
    """Keeps both ends, since a log says what it is at the start and what went wrong at the end."""
    if len(text) > most:
        half = most // 2
        text = f"{text[:half]}\n[... {len(text) - 2 * half:,} characters left out ...]\n{text[len(text) - half :]}"
    return inert(text)


def read_diff(path: Path, most: int) -> dict[str, str | bool]:
    try:
        with path.open("rb") as file:
            data = file.read(most + 1)
    except FileNotFoundError:
        data = b""
    return {"text": _code_first(inert(data[:most].decode(errors="backslashreplace"))), "cut": len(data) > most}


def _code_first(diff: str) -> str:
    """By name, a changelog and the docs would come before the change that they describe."""

    def is_prose(section: str) -> bool:
        named = re.match(r"diff --git a/(\S+)", section)
        return bool(named and (DOCS.search(named[1]) or CHANGELOG.search(named[1])))

    return "".join(sorted(re.split(r"(?m)^(?=diff --git )", diff), key=is_prose)) if diff.endswith("\n") else diff


def _steps(folder: RunFolder, trial: Trial, most: int) -> list[dict[str, str]]:
    try:
        steps = list(folder.transcript(trial))
    except (OSError, SetupError) as error:  # one lost transcript must not cost the report
        steps = [Step(role="log", text=f"The transcript cannot be read: {error}")]
    half = max(1, most // SHORTEST_STEP // 2)
    if len(steps) > 2 * half + 1:
        gap = Step(role="log", text=f"[... {len(steps) - 2 * half:,} steps left out; see {trial.transcript} ...]")
        steps = [*steps[:half], gap, *steps[-half:]]
    fits = sum(len(step.text) for step in steps) <= most
    each = most if fits else max(SHORTEST_STEP, most // len(steps))
    return [{"role": step.role, "name": inert(step.name[:80]), "text": clip(step.text, each)} for step in steps]


def _facts(trial: Trial, review: Review | None) -> list[str]:
    facts = {
        wording.usd(trial.cost_usd): trial.cost_usd,
        wording.duration(trial.attempt_seconds): trial.attempt_seconds >= 0.05,
        f"{wording.times(trial.lines_ratio)} the fix's lines": trial.lines_ratio is not None,
        f"{wording.count(trial.files_outside_area or 0, 'file')} outside the area": trial.files_outside_area,
        "edited tests": trial.modified_tests,
        "patch repaired": trial.repaired,
        f"stopped by the limit on {trial.stopped_by}": trial.stopped_by,
    }
    reviewed = [f"review: {wording.spoken(review.decision)}"] if review else []
    return [*(fact for fact, holds in facts.items() if holds), *reviewed]


def trial_excerpt(folder: RunFolder, trial: Trial, review: Review | None, most: int) -> dict[str, object]:
    """The diff has first call on the allowance, and the transcript gets what is left."""
    diff = read_diff(folder.path / trial.diff, most * 3 // 5) if trial.diff else {"text": "", "cut": False}
    evidence = {
        "failing": clip("\n".join(trial.failing_tests), most // 16),
        "detail": clip(trial.detail, most // 16),
        "log": clip(trial.log, most // 8),
        "comment": clip(review.comment if review else "", most // 16),
    }
    left = most - len(str(diff["text"])) - sum(map(len, evidence.values()))
    return {
        "outcome": trial.outcome,
        "verdict": wording.verdict(trial),
        "facts": _facts(trial, review),
        "diff": diff | {"path": trial.diff or ""},
        "steps": _steps(folder, trial, left),
        **evidence,
    }


def pack_task(folder: RunFolder, task: Task, trials: Sequence[dict[str, object]], most: int) -> str:
    """Compressed, so that a browser parses only the task that is opened."""
    fix = folder.fix_path(task.id)
    flags = (": ".join(filter(None, [wording.spoken(flag), task.flag_notes.get(flag)])) for flag in task.flags)
    excerpt = {
        "statement": clip(task.statement, most * 3 // 10),
        "flags": clip("\n".join(flags), most // 10),
        "fix": read_diff(fix, most * 3 // 5) | {"path": str(fix.relative_to(folder.path))},
        "trials": trials,
    }
    return b64encode(gzip.compress(json.dumps(excerpt).encode(), compresslevel=4, mtime=0)).decode()
