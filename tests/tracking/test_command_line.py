import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import psutil
import pytest
from support.browser import chromium
from support.cluster import wait_until
from support.folders import SOLVED, write_tasks
from support.product import Product
from support.tracking import assert_logged, connect, has_ended

from runner.config.schema.tracking import TrackingSettings
from runner.storage.home import Home
from runner.storage.runs import RunFolder, runs_in

CHECKOUT = Path(__file__).parents[2]
PROMPT = "Turn the light green.\n\n![seen](http://127.0.0.1/picture.png)\n"


@pytest.fixture
def product(tmp_path):
    return Product(tmp_path, tmp_path / "home", ("sandbox=local", "tracking=local", "review.open_browser=false"))


def test_a_sweep_is_read_in_the_browser_from_the_trend_to_a_diff(product, tmp_path):
    sweep = product(
        "-m", "model=noop,reference", "repeats=2", *write_tasks(tmp_path / "tasks", 3, {"prompt.md": PROMPT, **SOLVED})
    )
    assert sweep.status == 0, sweep.output
    for folder in runs_in(sweep.out):
        assert_logged(connect(TrackingSettings(), Home(product.home)), folder)

    command = product.command("ui", "tracking.port=0", out=sweep.out)
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as ui:
        try:
            link = re.search(r"(http://127\.0\.0\.1:\d+)/\S+", ui.stdout.readline())
            with chromium() as browser:
                read_the_pages(browser.new_page(viewport={"width": 1600, "height": 1000}), link[0], link[1])
            servers = psutil.Process(ui.pid).children(recursive=True)
            ui.send_signal(signal.SIGINT)
            assert ui.stdout.read() == ""
            assert ui.wait() == 0
        finally:
            ui.kill()
    wait_until(lambda: all(map(has_ended, servers)), 10)


def read_the_pages(page, link, origin):
    elsewhere = []
    page.set_default_timeout(120_000)
    page.route(
        lambda url: not url.startswith(origin), lambda route: (elsewhere.append(route.request.url), route.abort())
    )

    page.goto(link)
    page.get_by_role("row").filter(has_text="passed").filter(has_text="100%").wait_for()
    page.get_by_text("Compare traces row by row").first.click()
    page.get_by_text("6 comparison rows").wait_for()

    page.goto(link.partition("evaluation-runs")[0] + "evaluation-runs")
    for line in ("pass_rate", "pass_rate_low", "pass_rate_high", "apply_rate", "no_patch_rate"):
        page.get_by_text(line, exact=True).first.wait_for()
    page.get_by_role("link", name="reference").click()
    page.get_by_text("(light-2 #1)").first.click()
    trace = page.get_by_role("dialog")
    trace.get_by_text("+green").wait_for()
    assert "![seen](http://127.0.0.1/picture.png)" in trace.inner_text()

    assert elsewhere == []
    assert page.request.get(f"{origin}/ajax-api/3.0/mlflow/assistant/config").status == 404
    assert page.request.get(origin, headers={"Host": "elsewhere.invalid"}).status == 403


def test_mlflow_run_fills_the_run_that_it_made(tmp_path):
    uri, out = f"sqlite:///{tmp_path}/theirs.db", tmp_path / "out"
    store = connect(TrackingSettings(uri=uri), Home(tmp_path / "home"))
    experiment = store.client.create_experiment("nightly", (tmp_path / "files").as_uri())
    keys = [
        *write_tasks(tmp_path / "tasks", 2, SOLVED),
        "repeats=01",
        "sandbox=local",
        f"home={tmp_path}/home",
        f"out={out}",
    ]
    done = subprocess.run(
        [sys.executable, "-m", "mlflow", "run", CHECKOUT, "--env-manager=local", "--experiment-name=nightly"]
        + [f"-P{key}" for key in keys],
        env={**os.environ, "MLFLOW_TRACKING_URI": uri, "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"},
        cwd=tmp_path,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    (only,) = store.client.search_runs([each.experiment_id for each in store.client.search_experiments()])
    assert assert_logged(store, RunFolder(out)).info.run_id == only.info.run_id
    assert only.info.experiment_id == experiment
    assert only.info.run_name == "reference"
    assert only.info.status == "FINISHED"
    assert only.data.tags["mlflow.source.type"] == "PROJECT"
