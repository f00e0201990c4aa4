"""Finished run folders, a real tracking server, and what MLflow holds of a run."""

import json
import os
import signal
import socket
import subprocess
import sys
import zipfile
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil
from support.cluster import wait_until
from support.runs import write_run

from runner.analysis.summary import summarise
from runner.config.schema.decision import DecisionSettings
from runner.storage.files import write_record
from runner.tracking.connecting import open_store
from runner.tracking.location import TrackingLocation
from runner.tracking.mlflow_logger import MlflowLogger


def write_results(folder):
    run = folder.load()
    folder.write_trials(run.trials)
    write_record(folder.path / "summary.json", summarise(run, DecisionSettings(), 100))
    (folder.path / "report.html").write_text(f"<h1>{run.info.id}</h1>")
    return folder


def finished(path, run, **files):
    return write_results(write_run(path, run, **files))


def log(settings, home, *folders):
    with MlflowLogger(settings, home) as mlflow_logger:
        for folder in folders:
            mlflow_logger.finish(folder)
    return mlflow_logger.warnings


def connect(settings, home):
    return open_store(TrackingLocation.of(settings, home))


def traces_of(store, run):
    """Without their spans, in the order of the trials."""
    found, token = [], None
    while True:
        page = store.client.search_traces(
            locations=[run.info.experiment_id],
            run_id=run.info.run_id,
            include_spans=False,
            max_results=500,
            page_token=token,
        )
        found += [trace.info for trace in page]
        token = page.token
        if not token:
            return sorted(found, key=lambda trace: (trace.tags["task"], int(trace.tags["repeat"])))


def assessments(trace):
    assert len({each.name for each in trace.assessments}) == len(trace.assessments)
    return {each.name: each.value for each in trace.assessments}


def assert_logged(store, folder):
    """One run, one whole trace a trial, every diff, and the folder's own journal and figures."""
    record = folder.load()
    (run,) = [each for each in store.runs_of(record.info.repository) if each.data.tags["ownbench.id"] == record.info.id]
    traces = traces_of(store, run)
    assert [(trace.tags["task"], int(trace.tags["repeat"])) for trace in traces] == [t.key for t in record.trials]
    assert [assessments(trace)["outcome"].partition(":")[0] for trace in traces] == [t.outcome for t in record.trials]
    whole = store.tracing.batch_get_traces([trace.trace_id for trace in traces]) if traces else []
    assert [[span.name for span in trace.data.spans].count("grade") for trace in whole] == [1] * len(traces)
    with TemporaryDirectory() as scratch:
        files = Path(store.client.download_artifacts(run.info.run_id, "", scratch))
        diffs = sorted((folder.path / trial.diff).read_bytes() for trial in record.trials if trial.diff)
        assert sorted(path.read_bytes() for path in files.glob("diffs/*/*.diff.txt")) == diffs
        assert zipfile.Path(files / "run.zip", "journal.jsonl").read_bytes() == folder.journal.path.read_bytes()
    if (summary := folder.path / "summary.json").exists():
        assert run.data.metrics.get("pass_rate") == json.loads(summary.read_bytes())["pass_rate"]
    return run


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def answers(port):
    import httpx2

    try:
        return httpx2.get(f"http://127.0.0.1:{port}/health", trust_env=False).is_success
    except httpx2.TransportError:
        return False


@contextmanager
def tracking_server(folder, port):
    """With nothing on its PATH, so that it finds no Docker engine to tidy and no coding agent to offer."""
    quiet = {"MLFLOW_DISABLE_TELEMETRY": "true", "MLFLOW_MODEL_CATALOG_URI": ""}
    with subprocess.Popen(
        [sys.executable, "-m", "mlflow", "server", f"--port={port}", "--workers=1", "--backend-store-uri=sqlite:///db"],
        env={"PATH": str(folder), "HOME": str(folder), "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false", **quiet},
        cwd=folder,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    ) as server:
        try:
            wait_until(lambda: answers(port) or server.poll() is not None)
            assert server.poll() is None
            yield
        finally:
            os.killpg(server.pid, signal.SIGKILL)
