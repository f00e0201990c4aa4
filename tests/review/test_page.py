import signal
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import httpx2
import pytest
from playwright.sync_api import expect
from support.runs import diff_of, make_review, make_run, make_task, write_run

from runner.config.schema.review import ReviewSettings
from runner.errors import SetupError
from runner.redaction import redact
from runner.review.queue import awaiting_review
from runner.review.server import serve_reviews

SERVE = """
import signal, sys
from pathlib import Path
from runner.config.schema.review import ReviewSettings
from runner.review.server import serve_reviews
from runner.storage.runs import RunFolder

signal.signal(signal.SIGINT, signal.default_int_handler)
settings = ReviewSettings(open_browser=False, reviewer="lead", idle_seconds=60)
print(serve_reviews([RunFolder(Path(path)) for path in sys.argv[1:]], settings))
"""


@pytest.fixture
def serve():
    started = []

    def start(*folders):
        command = [sys.executable, "-c", SERVE, *(folder.path for folder in folders)]
        process = subprocess.Popen(command, stdout=subprocess.PIPE, text=True)
        started.append(process)
        return process, next(line.strip() for line in process.stdout if line.startswith("http"))

    yield start
    for process in started:
        process.kill()
        process.communicate()


def test_a_review_by_keyboard_is_blind_and_saved_as_it_goes(page, serve, tmp_path):
    statement = "<img src=x onerror=alert(1)> Fix it."
    tasks = [make_task(number, statement=statement) for number in (1, 2, 3)]
    folder = write_run(tmp_path / "secret-model", make_run("PF", "P-", "PE", name="secret-model", tasks=tasks))
    process, link = serve(folder)
    page.goto(link)
    titles = []
    for place, key in enumerate("mcr", 1):
        expect(page.locator("#progress")).to_contain_text(f"Patch {place} of 3")
        assert page.inner_text("#statement") == statement
        assert page.inner_text("#diff .removed") == "-    return 0"
        assert "secret-model" not in page.content() + page.request.get(f"{link}patches/{place - 1}").text()
        titles.append(page.inner_text("#title"))
        if key == "c":
            page.keyboard.type("nrename m\n")
            page.keyboard.press("Control+c")
        assert len(folder.load().reviews) == place - 1
        page.keyboard.press(key)
    expect(page.locator("#ending")).to_contain_text("3 of 3 reviewed")

    page.keyboard.press("b")
    expect(page.locator("button[aria-pressed=true]")).to_contain_text("Reject")
    page.click("button[value=merge]")
    expect(page.locator("#ending")).to_be_visible()
    page.click("#finish")
    expect(page.locator("#ending")).to_contain_text("Saved")
    assert process.communicate(timeout=30)[0].split() == ["3"]
    reviews = folder.load().reviews
    title_of = {task.id: task.title for task in tasks}
    assert [title_of[review.task] for review in reviews] == [*titles, titles[-1]]
    assert [review.decision for review in reviews] == ["merge", "request_changes", "reject", "merge"]
    assert [review.rounds for review in reviews] == [1, 2, 1, 1]
    assert [review.comment for review in reviews] == ["", "rename m", "", ""]
    assert {review.reviewer for review in reviews} == {"lead"}


def test_the_timer_pauses_when_idle_and_a_lost_server_is_noticed(page, serve, tmp_path):
    folder = write_run(tmp_path, make_run("PP", sample=True))
    process, link = serve(folder)
    page.clock.install(time=0)
    page.goto(link)
    expect(page.locator("#progress")).to_contain_text("Patch 1")
    expect(page.locator(".notice.small")).to_contain_text("sample patches")
    page.clock.fast_forward("30:00")
    expect(page.locator("#timer")).to_contain_text("paused")
    page.mouse.move(300, 300)
    page.clock.fast_forward("00:30")
    page.keyboard.press("m")
    expect(page.locator("#progress")).to_contain_text("Patch 2")
    assert folder.load().reviews[0].minutes == pytest.approx(1.5, abs=0.25)

    process.send_signal(signal.SIGINT)
    assert process.communicate(timeout=30)[0].split() == ["1"]
    page.keyboard.press("m")
    expect(page.locator("#problem")).to_contain_text("did not go through")
    expect(page.locator("#progress")).to_contain_text("1 reviewed")


def test_the_server_needs_its_token_and_a_sound_review(serve, tmp_path):
    folder = write_run(tmp_path, make_run("P"))
    _, link = serve(folder)
    assert link.startswith("http://127.0.0.1:")
    with httpx2.Client(base_url=link, trust_env=False) as client:
        origin = link.rsplit("/", 2)[0]
        assert client.get(f"{origin}/").status_code == 404
        assert client.post(f"{origin}/guess/patches/0", json={"decision": "merge"}).status_code == 404
        assert client.post("patches/1", json={"decision": "merge"}).status_code == 404
        assert client.post("patches/0", json={"decision": "merge", "minutes": -1}).status_code == 400
        assert client.post("patches/0", content=b"{").status_code == 400
    assert folder.load().reviews == ()


def test_the_queue_shows_each_task_before_any_twice_and_skips_what_is_reviewed(tmp_path):
    folder = write_run(tmp_path, make_run("PPP", "PPP", "PPF", "FR-", reviews=[make_review("t3", 1)]))
    tasks = [patch.task.id for patch in awaiting_review([folder], failing=False)]
    assert sorted(tasks[:3]) == ["t1", "t2", "t3"]
    assert sorted(tasks[3:5]) == ["t1", "t2"]
    assert len(tasks) == 7
    assert len(awaiting_review([folder], failing=True)) == 9


def test_the_same_diff_is_reviewed_once_for_all_who_gave_it(serve, tmp_path):
    folders = [write_run(tmp_path / name, make_run("PP", name=name), diff=diff_of("same")) for name in "ab"]
    process, link = serve(*folders)
    with httpx2.Client(base_url=link, trust_env=False) as client:
        client.post("patches/0", json={"decision": "reject"})
        client.post("finish")
    assert process.communicate(timeout=30)[0].split() == ["4"]
    assert [len(folder.load().reviews) for folder in folders] == [2, 2]
    assert serve_reviews(folders, ReviewSettings(open_browser=False)) == 0


def test_a_port_in_use_is_a_set_up_error(tmp_path):
    folder = write_run(tmp_path, make_run("P"))
    with socket.create_server(("127.0.0.1", 0)) as taken, pytest.raises(SetupError, match=r"review\.port"):
        serve_reviews([folder], ReviewSettings(open_browser=False, port=taken.getsockname()[1]))


def test_the_secret_path_is_printed_but_kept_out_of_the_log(tmp_path, capsys):
    folder = write_run(tmp_path, make_run("P"))
    with ThreadPoolExecutor() as pool:
        serving = pool.submit(serve_reviews, [folder], ReviewSettings(open_browser=False))
        printed = ""
        while "http" not in printed and not serving.done():
            time.sleep(0.01)
            printed += capsys.readouterr().out
        link = printed.split()[-1]
        httpx2.post(f"{link}finish", trust_env=False).raise_for_status()
    assert redact(link).endswith("/[hidden]/")
