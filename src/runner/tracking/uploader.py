"""Makes one MLflow run equal to one run folder. Every step may be repeated, so a kill at any moment is harmless."""

import getpass
import json
import logging
import re
import shutil
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from mlflow.entities import Dataset, DatasetInput, InputTag, Metric, Param, RunTag, Trace

from runner.analysis.summary import Summary
from runner.records import Call, Review, RunInfo, Trial, TrialKey, digest
from runner.redaction import without_credentials
from runner.storage.files import read_record
from runner.storage.runs import RunFolder
from runner.tracking.archive import ARCHIVE, SHOWN_FILES, pack
from runner.tracking.store import LONGEST_NAME, TrackingStore, ignoring_missing
from runner.tracking.traces import SIZE_KEY, TraceBuilder

logger = logging.getLogger(__name__)

POSITION_TAG = "ownbench.journal"  # the last entry logged. It lives in the store, so the two cannot disagree.
# The trend page opens on the five metrics that were logged first, and draws them as percentages.
CHARTED = ("pass_rate", "pass_rate_low", "pass_rate_high", "apply_rate", "no_patch_rate")
BATCH_TRIALS = 100
BATCH_CHARACTERS = 500_000
LONGEST_PARAMETER = 6000
_UNSAFE_IN_FILE_NAME = re.compile(r"[^A-Za-z0-9_.-]|^\.")
_UNSAFE_IN_PARAMETER_NAME = re.compile(r"[^\w -]")


@dataclass
class _TraceBatch:
    """Journal entries that are sent together. A later entry for a trial takes the place of an earlier one."""

    trials: dict[TrialKey, Trial] = field(default_factory=dict)
    traces: dict[TrialKey, Trace] = field(default_factory=dict)
    reviews: dict[TrialKey, Review] = field(default_factory=dict)
    replaced_trace_ids: list[str] = field(default_factory=list)
    characters: int = 0
    position: str = ""  # of the last entry

    def add(self, trial: Trial, trace: Trace, is_redone: bool) -> None:
        self.trials[trial.key] = trial
        self.traces[trial.key] = trace
        self.characters += int(trace.info.trace_metadata[SIZE_KEY])
        if is_redone:
            self.replaced_trace_ids.append(trace.info.trace_id)


class RunUploader:
    """Logs one run folder to its MLflow run, going on from where the store stands."""

    def __init__(
        self, store: TrackingStore, folder: RunFolder, experiment: str | None, project_run_id: str | None
    ) -> None:
        self._client = store.client
        self._tracing = store.tracing
        self._folder = folder
        info = folder.info()
        tasks = folder.task_set().tasks
        self._run = store.find_or_create(info, experiment, project_run_id)
        self._id = self._run.info.run_id
        self._status = self._run.info.status
        self._builder = TraceBuilder(folder, tasks, self._run.info.experiment_id, self._id)
        self._logged_offset = self._offset_in_store()
        self._read_offset = 0
        self._trials_read: set[TrialKey] = set()
        self._calls: dict[TrialKey, list[Call]] = defaultdict(list)
        self._log_config(info)
        self._log_dataset(info.task_set, len(tasks))

    def follow(self) -> None:
        if self._status != "RUNNING":
            self._client.update_run(self._id, status="RUNNING")
            self._status = "RUNNING"
        self._log_journal()

    def finish(self) -> None:
        try:
            self._log_journal()
        finally:  # a trace that the server refuses must not cost the run its results
            self._log_results()
        logger.info("%s is logged as MLflow run %s, %s", self._folder.path, self._id, self._status)

    def attach(self, files: Iterable[Path]) -> None:
        with self._artifact_folder() as artifacts:
            for file in files:
                _copy_if_present(file, artifacts / "sweep" / _safe_file_name(file.name))

    def _offset_in_store(self) -> int:
        """Zero if the store was last written from a copy of the folder that has since gone another way."""
        if position := self._run.data.tags.get(POSITION_TAG):
            for entry, end in self._folder.journal.read():
                if position.startswith(f"{end}:") and position == _position(entry, end):
                    return end
        return 0

    def _log_config(self, info: RunInfo) -> None:
        values = dict(_parameters(info.config))
        values |= {"model": info.model, "repository": info.repository, "task_set": info.task_set}
        if info.harness:
            values["harness"] = info.harness
        tags = {"ownbench.id": info.id, "ownbench.model": info.model, "ownbench.harness": info.harness}
        if info.sample:
            tags["mlflow.note.content"] = "Bundled sample patches, not a real model's work."
        logged = self._run.data
        with suppress(KeyError, OSError):  # a container's user may have no name
            tags["mlflow.user"] = logged.tags.get("mlflow.user") or getpass.getuser()
        new_params = [Param(key, text[:LONGEST_PARAMETER]) for key, text in values.items() if key not in logged.params]
        new_tags = [RunTag(key, text) for key, text in tags.items() if logged.tags.get(key) != text]
        if new_params or new_tags:
            self._client.log_batch(self._id, params=new_params, tags=new_tags)

    def _log_dataset(self, task_set: str, size: int) -> None:
        if self._run.inputs and self._run.inputs.dataset_inputs:
            return
        profile = json.dumps({"num_rows": size})
        dataset = Dataset(f"{size} tasks", task_set[:36], "code", source='{"tags": {}}', profile=profile)
        self._client.log_inputs(self._id, [DatasetInput(dataset, [InputTag("mlflow.data.context", "eval")])])

    def _log_journal(self) -> None:
        batch = _TraceBatch()
        for entry, end in self._folder.journal.read(self._read_offset):
            self._read_offset = end
            is_new = end > self._logged_offset
            if isinstance(entry, Call):
                self._calls[entry.key].append(entry)
            elif isinstance(entry, Trial):
                if is_new:
                    trace = self._builder.trace(entry, self._calls[entry.key])
                    batch.add(entry, trace, is_redone=entry.key in self._trials_read)
                    batch.position = _position(entry, end)
                self._trials_read.add(entry.key)
                if entry.outcome != "error":  # an unscored trial is redone, and its calls count then too
                    self._calls.pop(entry.key, None)
            elif isinstance(entry, Review) and is_new:
                batch.reviews[entry.key] = entry
                batch.position = _position(entry, end)
            if len(batch.traces) >= BATCH_TRIALS or batch.characters >= BATCH_CHARACTERS:
                self._send(batch)
                batch = _TraceBatch()
        if batch.position:
            self._send(batch)

    def _send(self, batch: _TraceBatch) -> None:
        experiment_id = self._run.info.experiment_id
        if batch.replaced_trace_ids:
            self._client.delete_traces(experiment_id, trace_ids=batch.replaced_trace_ids)
        for trace in batch.traces.values():
            self._tracing.start_trace(trace.info)
        self._tracing.log_spans(experiment_id, [span for trace in batch.traces.values() for span in trace.data.spans])
        with self._artifact_folder() as artifacts:
            for trial in batch.trials.values():
                if trial.diff:  # MLflow previews .txt, but not .diff
                    name = f"diffs/{_safe_file_name(trial.task)}/{trial.repeat}.diff.txt"
                    _copy_if_present(self._folder.path / trial.diff, artifacts / name)
        for review in batch.reviews.values():
            feedback = self._builder.review(review)
            assert feedback.trace_id
            assert feedback.assessment_id
            with ignoring_missing():  # a trace that someone has deleted stays deleted
                self._tracing.delete_assessment(feedback.trace_id, feedback.assessment_id)
                self._tracing.log_assessment(feedback.trace_id, feedback)
        self._client.set_tag(self._id, POSITION_TAG, batch.position)

    def _log_results(self) -> None:
        with self._artifact_folder() as artifacts:
            pack(self._folder, artifacts / ARCHIVE)
            for name in SHOWN_FILES:
                _copy_if_present(self._folder.path / name, artifacts / name)
        status = "KILLED"
        if (path := self._folder.path / "summary.json").exists():
            summary = read_record(path, Summary)
            self._log_summary(summary)
            if summary.trials + summary.errors >= summary.planned_trials:
                status = "FAILED" if summary.pass_rate is None else "FINISHED"
        if status != self._status:
            self._client.set_terminated(self._id, status)
            self._status = status

    def _log_summary(self, summary: Summary) -> None:
        now_ms = int(time.time() * 1000)
        logged = self._run.data.metrics
        metrics = [
            Metric(key, value, now_ms, 0) for key, value in summary.metrics().items() if logged.get(key) != value
        ]
        metrics.sort(key=lambda metric: metric.key not in CHARTED)
        tags = [RunTag("served_model", ", ".join(summary.served_models))] if summary.served_models else []
        self._client.log_batch(self._id, metrics=metrics, tags=tags)

    @contextmanager
    def _artifact_folder(self) -> Iterator[Path]:
        """What is put in the folder becomes the run's artifacts."""
        with TemporaryDirectory() as folder:
            yield Path(folder)
            if any(Path(folder).iterdir()):
                self._client.log_artifacts(self._id, folder)


def _position(entry: object, end: int) -> str:
    return f"{end}:{digest(entry)}"


def _copy_if_present(source: Path, target: Path) -> None:
    if source.exists():
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(source, target)


def _safe_file_name(name: str) -> str:
    """A name that every artifact store and URL takes as it is."""
    safe = _UNSAFE_IN_FILE_NAME.sub("_", name)
    return name if safe == name else f"{digest(name)[:6]}-{safe[-100:]}"


def _parameters(config: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    """The dotted name and the text of each value that is set."""
    for key, value in config.items():
        name = prefix + _UNSAFE_IN_PARAMETER_NAME.sub("_", str(key))
        if isinstance(value, Mapping):
            yield from _parameters(value, f"{name}.")
        elif value not in (None, "", [], ()):
            text = value if isinstance(value, str) else json.dumps(value)
            yield name[:LONGEST_NAME], without_credentials(text)
