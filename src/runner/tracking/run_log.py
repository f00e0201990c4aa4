"""Makes one MLflow run equal to one run folder. Every step may be repeated, so a kill at any moment is harmless."""

import getpass
import json
import re
import shutil
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from mlflow.entities import Dataset, DatasetInput, InputTag, Metric, Param, RunTag, Trace

from runner.analysis.summary import Summary
from runner.records import Call, Review, Trial, TrialKey, digest
from runner.redaction import without_credentials
from runner.storage.files import read_record
from runner.storage.runs import RunFolder
from runner.tracking.archive import ARCHIVE, READABLE, pack
from runner.tracking.store import TrackingStore, is_missing
from runner.tracking.traces import TraceMaker

POSITION = "ownbench.journal"  # the last entry logged. It lives in the store, so the two cannot disagree.
# The trend page opens on the five metrics that were logged first, and draws them as percentages.
CHARTED = ("pass_rate", "pass_rate_low", "pass_rate_high", "apply_rate", "no_patch_rate")
BATCH_TRIALS = 100
BATCH_CHARACTERS = 500_000


class RunLog:
    def __init__(
        self, store: TrackingStore, folder: RunFolder, experiment: str | None, project_run: str | None
    ) -> None:
        self._store, self._client, self._folder = store, store.client, folder
        self._info, self._task_set = folder.info(), folder.task_set()
        self._run = store.find_or_create(self._info, experiment, project_run)
        self._id, self._experiment = self._run.info.run_id, self._run.info.experiment_id
        self._maker = TraceMaker(folder, self._task_set.tasks, self._experiment, self._id)
        self._status = self._run.info.status
        self._logged = self._position(self._run.data.tags.get(POSITION, ""))
        self._read = 0
        self._outcomes: dict[TrialKey, str] = {}
        self._calls: dict[TrialKey, list[Call]] = defaultdict(list)
        self._describe()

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

    def attach(self, files: Iterable[Path]) -> None:
        with self._uploading() as staging:
            for file in filter(Path.exists, files):
                _stage(file, staging / "sweep" / _plain_name(file.name))

    def _position(self, tag: str) -> int:
        """Zero if the store was last written from a copy of the folder that has since gone another way."""
        offset, _, mark = tag.partition(":")
        entries = self._folder.journal.read() if tag else ()
        return next((end for entry, end in entries if str(end) == offset and digest(entry) == mark), 0)

    def _describe(self) -> None:
        info, tasks = self._info, len(self._task_set.tasks)
        harness = {"harness": info.harness} if info.harness else {}
        labels = {"model": info.model, **harness, "repository": info.repository, "task_set": info.task_set}
        values = dict(_flatten(info.config)) | labels
        params = [Param(key, value[:6000]) for key, value in values.items() if key not in self._run.data.params]
        tags = {"ownbench.id": info.id, "ownbench.model": info.model, "ownbench.harness": info.harness}
        with suppress(KeyError, OSError):  # a container's user may have no name
            tags["mlflow.user"] = self._run.data.tags.get("mlflow.user") or getpass.getuser()
        if info.sample:
            tags["mlflow.note.content"] = "Bundled sample patches, not a real model's work."
        new_tags = [RunTag(key, value) for key, value in tags.items() if self._run.data.tags.get(key) != value]
        if params or new_tags:
            self._client.log_batch(self._id, params=params, tags=new_tags)
        if not (self._run.inputs and self._run.inputs.dataset_inputs):
            source, profile = json.dumps({"tags": {}}), json.dumps({"num_rows": tasks})
            dataset = Dataset(f"{tasks} tasks", info.task_set[:36], "code", source, profile=profile)
            self._client.log_inputs(self._id, [DatasetInput(dataset, [InputTag("mlflow.data.context", "eval")])])

    def _log_journal(self) -> None:
        batch = _Batch()
        for entry, end in self._folder.journal.read(self._read):
            self._read = end
            if isinstance(entry, Call):
                self._calls[entry.key].append(entry)
            elif isinstance(entry, Trial):
                calls = self._calls[entry.key] if entry.outcome == "error" else self._calls.pop(entry.key, [])
                if end > self._logged:
                    batch.add(entry, self._maker.trace(entry, calls), replaces=entry.key in self._outcomes)
                self._outcomes[entry.key] = entry.outcome
            elif isinstance(entry, Review) and end > self._logged:
                batch.reviews[entry.key] = entry
            if isinstance(entry, Trial | Review) and end > self._logged:
                batch.last = entry, end
            if len(batch.traces) >= BATCH_TRIALS or batch.characters >= BATCH_CHARACTERS:
                self._send(batch)
                batch = _Batch()
        self._send(batch)

    def _send(self, batch: "_Batch") -> None:
        if not batch.last:
            return
        store, traces = self._store.traces, [trace for _, trace in batch.traces.values()]
        if batch.replaced:
            store.delete_traces(self._experiment, trace_ids=batch.replaced)
        for trace in traces:
            store.start_trace(trace.info)
        store.log_spans(self._experiment, [span for trace in traces for span in trace.data.spans])
        with self._uploading() as staging:
            for trial, _ in batch.traces.values():
                if trial.diff:  # MLflow previews .txt, but not .diff
                    name = f"diffs/{_plain_name(trial.task)}/{trial.repeat}.diff.txt"
                    _stage(self._folder.path / trial.diff, staging / name)
        for review in batch.reviews.values():
            self._log_review(review)
        entry, end = batch.last
        self._client.set_tag(self._id, POSITION, f"{end}:{digest(entry)}")

    def _log_review(self, review: Review) -> None:
        feedback = self._maker.review(review)
        try:
            self._store.traces.delete_assessment(feedback.trace_id, feedback.assessment_id)
            self._store.traces.create_assessment(feedback)
        except Exception as error:
            if not is_missing(error):  # a trace that someone has deleted stays deleted
                raise

    def _log_results(self) -> None:
        path, now = self._folder.path, int(time.time() * 1000)
        with self._uploading() as staging:
            pack(self._folder, staging / ARCHIVE)
            for name in READABLE:
                _stage(path / name, staging / name)
        status = "KILLED"
        if (path / "summary.json").exists():
            summary = read_record(path / "summary.json", Summary)
            changed = [pair for pair in summary.metrics().items() if pair not in self._run.data.metrics.items()]
            metrics = [Metric(*pair, now, 0) for pair in sorted(changed, key=lambda pair: pair[0] not in CHARTED)]
            served = [RunTag("served_model", ", ".join(summary.served_models))] if summary.served_models else []
            self._client.log_batch(self._id, metrics=metrics, tags=served)
            if summary.trials + summary.errors >= summary.planned_trials:
                status = "FAILED" if summary.pass_rate is None else "FINISHED"
        if status != self._status:
            self._client.set_terminated(self._id, status)
            self._status = status

    @contextmanager
    def _uploading(self) -> Iterator[Path]:
        """What is put in the folder becomes the run's artifacts."""
        with TemporaryDirectory() as staging:
            yield Path(staging)
            if any(Path(staging).iterdir()):
                self._client.log_artifacts(self._id, staging)


class _Batch:
    def __init__(self) -> None:
        self.traces: dict[TrialKey, tuple[Trial, Trace]] = {}
        self.replaced: list[str] = []
        self.reviews: dict[TrialKey, Review] = {}
        self.last: tuple[Trial | Review, int] | None = None
        self.characters = 0

    def add(self, trial: Trial, trace: Trace, replaces: bool) -> None:
        self.traces[trial.key] = trial, trace
        self.replaced += [trace.info.trace_id] if replaces else []
        self.characters += int(trace.info.trace_metadata["mlflow.trace.sizeBytes"])


def _stage(source: Path, target: Path) -> None:
    if source.exists():
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(source, target)


def _plain_name(name: str) -> str:
    """A name that every artifact store and URL takes as it is."""
    plain = re.sub(r"[^A-Za-z0-9_.-]|^\.", "_", name)
    return name if plain == name else f"{digest(name)[:6]}-{plain[-100:]}"


def _flatten(config: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    for key, value in config.items():
        name = prefix + re.sub(r"[^\w -]", "_", str(key))
        if isinstance(value, Mapping):
            yield from _flatten(value, f"{name}.")
        elif value not in (None, "", [], ()):
            yield name[:250], without_credentials(value if isinstance(value, str) else json.dumps(value))
