"""SWE-bench's instances and predictions."""

import base64
import gzip
import json
from collections import defaultdict
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from runner.environments.environment import TaskEnvironment
from runner.exports.graders import ENTRY, grader_files, printed_name, required_tests
from runner.grading.applying import apply_patch
from runner.grading.diffs import PatchError
from runner.grading.measures import reference_patch, without_tests
from runner.records import Task
from runner.sandbox.session import tar_of
from runner.storage.files import replace
from runner.storage.git import GitStore
from runner.storage.home import Home
from runner.storage.runs import RunFolder

EVAL_SCRIPT = """#!/bin/bash
set -uxo pipefail
grader=$(mktemp -d)
base64 -d <<'GRADER' | tar -xzmof - -C "$grader"
{archive}GRADER
: '>>>>> Start Test Output'
bash "$grader/{entry}"
: '>>>>> End Test Output'
"""


def _text(patch: bytes) -> str:
    return patch.decode(errors="surrogateescape")


def write_lines(path: Path, rows: Iterable[Mapping[str, Any]]) -> None:
    replace(path, "".join(json.dumps(row) + "\n" for row in rows))


def instance(env: TaskEnvironment, task: Task, repository: str, image: str | None) -> dict[str, Any]:
    mined = task.solution if task.source != "dir" else None
    targets, others = (json.dumps(list(map(printed_name, tests))) for tests in required_tests(task))
    row = {
        "instance_id": task.id,
        "repo": repository,
        "base_commit": task.base_commit or "",
        "version": task.environment.version,
        "created_at": task.change.merged_at.isoformat() if task.change else "",
        "problem_statement": task.statement,
        "patch": _text(reference_patch(env, task)),
        "test_patch": _text(env.store.diff(without_tests(env, mined), mined)) if mined else "",
        "FAIL_TO_PASS": targets,
        "PASS_TO_PASS": others,
    }
    if not image:
        return row
    archive = base64.encodebytes(gzip.compress(tar_of(grader_files(env, task)), mtime=0)).decode()
    script = EVAL_SCRIPT.format(archive=archive, entry=ENTRY)
    grading = {"log_parser": "parse_log_pytest_v2", "eval_type": "pass_and_fail", "eval_script": script}
    return row | {"image": image, **grading}


def write_predictions(folder: RunFolder, home: Home, out: Path) -> list[Path]:
    """One file a repeat. Trials that were never attempted are left out, rather than given as empty patches."""
    run, store = folder.load(), GitStore(home, folder.task_set().store)
    snapshots = {task.id: task.snapshot for task in run.tasks}
    repeats = defaultdict(list)
    for trial in (trial for trial in run.trials if trial.diff or trial.outcome != "error"):
        patch = (folder.path / trial.diff).read_bytes() if trial.diff else b""
        snapshot = snapshots[trial.task]
        if patch and store.read(snapshot) is not None:
            with suppress(PatchError):  # as we graded it: out of its reply, and mended
                patch = store.diff(snapshot, apply_patch(store, snapshot, patch)[0])
        row = {"instance_id": trial.task, "model_name_or_path": run.info.name, "model_patch": _text(patch)}
        repeats[out / f"predictions-{trial.repeat}.jsonl"].append(row)
    for path, rows in repeats.items():
        write_lines(path, rows)
    return sorted(repeats)
