import socket

import pytest
from support.runs import make_review, make_run, make_task, make_trial
from support.tracking import (
    assert_logged,
    assessments,
    connect,
    finished,
    free_port,
    log,
    traces_of,
    tracking_server,
    write_results,
)

from runner.config.schema.tracking import TrackingSettings
from runner.errors import SetupError
from runner.redaction import redact, without_credentials
from runner.storage.home import Home
from runner.tracking.mlflow_logger import MlflowLogger
from runner.tracking.runs import fetch_run, recent_run_ids
from runner.tracking.ui import check, serve_ui


def test_a_server_that_was_down_catches_up_and_serves_a_colleague(tmp_path, caplog):
    port, home, colleague = free_port(), Home(tmp_path / "home"), Home(tmp_path / "colleague")
    settings = TrackingSettings(uri=f"http://me:hunter2@127.0.0.1:{port}/")
    tasks = [make_task(1, id="naïve %2F [x]?"), make_task(2)]
    run = make_run("PE", "F-", tasks=tasks, config={"tracking": settings.model_dump()})
    folder = finished(tmp_path / "run", run)

    (warning,) = log(settings, home, folder)
    assert f"http://127.0.0.1:{port} is behind" in warning
    assert "refused" in warning
    assert "Writing to MLflow failed (try 1)" in caplog.text
    assert "Traceback" in caplog.text
    assert "hunter2" not in caplog.text
    with pytest.raises(SetupError, match="Cannot use MLflow") as refusal:
        check(settings, home)
    assert "hunter2" not in warning + str(refusal.value) + repr(settings)

    with tracking_server(tmp_path, port):
        links = []
        serve_ui(settings, home, [], links.append)
        store = connect(settings, colleague)
        assert_logged(store, folder)

        for entry in (make_trial(tasks[0].id, 2, "P"), make_review(tasks[0].id, 1, "reject")):
            folder.journal.append(entry)
        assert log(settings, home, write_results(folder)) == []
        folder.journal.append(make_review(tasks[0].id, 1, "merge"))
        assert log(settings, home, write_results(folder)) == []
        logged = assert_logged(store, folder)
        assert assessments(traces_of(store, logged)[0])["review"] == "merge"

        (run_id,) = recent_run_ids(settings, colleague, "shop")
        assert fetch_run(settings, colleague, run_id).load() == folder.load()
        serve_ui(settings, colleague, [folder], links.append)
    assert links[1] == f"http://127.0.0.1:{port}/#/experiments/{logged.info.experiment_id}/evaluation-runs"
    assert [path for path in tmp_path.rglob("*") if path.is_file() and b"hunter2" in path.read_bytes()] == []


def test_a_server_that_stalls_does_not_stall_the_command(tmp_path):
    home = Home(tmp_path / "home")
    with socket.create_server(("127.0.0.1", 0)) as silent:
        settings = TrackingSettings(uri=f"http://127.0.0.1:{silent.getsockname()[1]}", patience_seconds=1)
        (warning,) = log(settings, home, finished(tmp_path / "run", make_run("P")))
    assert "no answer in 1 s" in warning
    assert log(TrackingSettings(), home) == []
    assert len(list(home.path.glob("mlflow/backlog/*/*.jsonl"))) == 1  # still meant for that server alone


@pytest.mark.parametrize(
    "keys", [{"uri": "localhost:5000"}, {"uri": "./mlruns"}, {"uri": "file:///x"}, {"shared": True}]
)
def test_an_address_that_cannot_work_is_refused_before_the_run(tmp_path, keys):
    with pytest.raises(SetupError, match=r"tracking\.uri"):
        MlflowLogger(TrackingSettings(**keys), Home(tmp_path))


def test_a_stores_password_and_token_are_hidden_from_the_log(tmp_path, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_TOKEN", "token-of-the-store")
    MlflowLogger(TrackingSettings(uri="postgresql://me:pass%2Fword/of?store@db.invalid/mlflow"), Home(tmp_path))
    for secret in ("token-of-the-store", "pass%2Fword/of?store", "pass/word/of?store"):
        assert redact(f"refused {secret}") == "refused [hidden]"


@pytest.mark.parametrize(
    ("text", "safe"),
    [
        ("postgresql+psycopg2://me:p@ss/w?rd@db:5432/mlflow", "postgresql+psycopg2://db:5432/mlflow"),
        ("at https://token@host/path?key=secret failed", "at https://host/path failed"),
        ("mssql+pyodbc:///?odbc_connect=PWD%3Dsecret", "mssql+pyodbc:///"),
        ("sqlite:////home/me@work/runs.db", "sqlite:////home/me@work/runs.db"),
    ],
)
def test_credentials_are_cut_from_uris(text, safe):
    assert without_credentials(text) == safe
