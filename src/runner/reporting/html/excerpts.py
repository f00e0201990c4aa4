"""Diffs, logs and transcripts, cut to size as the JSON that the pages' scripts read."""

import gzip
import json
import logging
import re
from base64 import b64encode
from collections.abc import Sequence
from pathlib import Path
from typing import TypedDict

from runner.errors import SetupError
from runner.records import Review, Step, Task, Trial
from runner.reporting.text import wording
from runner.reporting.text.escaping import escape_controls
from runner.storage.runs import RunFolder
from runner.toolchains.file_roles import CHANGELOG, DOCS

logger = logging.getLogger(__name__)

REPORT_TEXT_BYTES = 48_000_000
TRIAL_TEXT_BYTES = 400_000
SHORTEST_STEP = 300

_START_OF_FILE_DIFF = re.compile(r"^(?=diff --git )", re.MULTILINE)
_FILE_DIFF_HEADER = re.compile(r"diff --git a/(?P<path>\S+)")


class DiffExcerpt(TypedDict):
    text: str
    cut: bool
    path: str  # of the whole diff in the run folder, if the page may say


def text_budget(tasks: int, trials: int) -> int:
    """How much text each trial and each task may add to a report."""
    return min(TRIAL_TEXT_BYTES, REPORT_TEXT_BYTES // max(1, tasks + trials))


def _clip(text: str, limit: int) -> str:
    """Keep both ends, since a log says what it is at the start and what went wrong at the end."""
    if len(text) > limit:
        half = limit // 2
        text = f"{text[:half]}\n[... {len(text) - 2 * half:,} characters left out ...]\n{text[len(text) - half :]}"
    return escape_controls(text)


def _is_prose(file_diff: str) -> bool:
    header = _FILE_DIFF_HEADER.match(file_diff)
    return header is not None and any(pattern.search(header["path"]) for pattern in (DOCS, CHANGELOG))


def diff_excerpt(path: Path, limit: int, shown_path: str = "") -> DiffExcerpt:
    """The start of a diff, with its code moved ahead of its docs and changelog."""
    try:
        with path.open("rb") as file:
            data = file.read(limit + 1)
    except FileNotFoundError:
        data = b""
    text = escape_controls(data[:limit].decode(errors="backslashreplace"))
    if text.endswith("\n"):  # a file that is cut in mid-line has to stay last
        text = "".join(sorted(_START_OF_FILE_DIFF.split(text), key=_is_prose))
    return DiffExcerpt(text=text, cut=len(data) > limit, path=shown_path)


def _transcript_excerpt(folder: RunFolder, trial: Trial, budget: int) -> list[dict[str, str]]:
    try:
        steps = list(folder.transcript(trial))
    except (OSError, SetupError) as error:  # one lost transcript must not cost the report
        logger.warning("The report lacks the transcript of %s, repeat %d: %s", trial.task, trial.repeat, error)
        steps = [Step(role="log", text=f"The transcript cannot be read: {error}")]
    half = max(1, budget // SHORTEST_STEP // 2)
    if len(steps) > 2 * half + 1:
        gap = Step(role="log", text=f"[... {len(steps) - 2 * half:,} steps left out; see {trial.transcript} ...]")
        steps = [*steps[:half], gap, *steps[-half:]]
    limit = budget
    if steps and sum(len(step.text) for step in steps) > budget:
        limit = max(SHORTEST_STEP, budget // len(steps))
    return [{"role": s.role, "name": escape_controls(s.name[:80]), "text": _clip(s.text, limit)} for s in steps]


def _trial_facts(trial: Trial, review: Review | None) -> list[str]:
    facts = []
    if trial.cost_usd:
        facts.append(wording.usd(trial.cost_usd))
    if trial.attempt_seconds >= 0.05:
        facts.append(wording.duration(trial.attempt_seconds))
    if trial.lines_ratio is not None:
        facts.append(f"{wording.multiple(trial.lines_ratio)} the fix's lines")
    if trial.files_outside_area:
        facts.append(f"{wording.count(trial.files_outside_area, 'file')} outside the area")
    if trial.modified_tests:
        facts.append("edited tests")
    if trial.repaired:
        facts.append("patch repaired")
    if trial.stopped_by:
        facts.append(f"stopped by the limit on {trial.stopped_by}")
    if review:
        facts.append(f"review: {wording.in_words(review.decision)}")
    return facts


def trial_excerpt(folder: RunFolder, trial: Trial, review: Review | None, budget: int) -> dict[str, object]:
    """The diff and the test output each get a fixed share of the budget, and the transcript what they leave."""
    diff = DiffExcerpt(text="", cut=False, path="")
    if trial.diff:
        diff = diff_excerpt(folder.path / trial.diff, budget * 3 // 5, trial.diff)
    evidence = {
        "failing": _clip("\n".join(trial.failing_tests), budget // 16),
        "detail": _clip(trial.detail or "\n".join(trial.suspicions), budget // 16),
        "log": _clip(trial.log, budget // 8),
        "comment": _clip(review.comment if review else "", budget // 16),
    }
    remaining = budget - len(diff["text"]) - sum(map(len, evidence.values()))
    return {
        "outcome": trial.outcome,
        "verdict": wording.verdict(trial),
        "facts": _trial_facts(trial, review),
        "diff": diff,
        "steps": _transcript_excerpt(folder, trial, remaining),
        **evidence,
    }


def pack_task(folder: RunFolder, task: Task, trials: Sequence[dict[str, object]], budget: int) -> str:
    """A task and its trials' excerpts as gzipped JSON in base64, so that a browser parses only what is opened."""
    fix = folder.fix_path(task.id)
    flags = [wording.join_parts(": ", wording.in_words(flag), task.flag_notes.get(flag, "")) for flag in task.flags]
    excerpt = {
        "statement": _clip(task.statement, budget * 3 // 10),
        "flags": _clip("\n".join(flags), budget // 10),
        "fix": diff_excerpt(fix, budget * 3 // 5, str(fix.relative_to(folder.path))),
        "trials": trials,
    }
    return b64encode(gzip.compress(json.dumps(excerpt).encode(), compresslevel=4, mtime=0)).decode()
