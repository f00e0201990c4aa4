import csv
import random
from pathlib import Path
from typing import NamedTuple

import pytest
from markdown_it import MarkdownIt
from support.runs import diff_of, make_review, make_run, make_task, write_run

from runner.analysis.summary import summarise
from runner.config.schema.decision import DecisionSettings
from runner.records import Step
from runner.reporting.html import excerpts
from runner.reporting.html.excerpts import diff_excerpt
from runner.reporting.report import write_reports
from runner.storage.files import write_record

SETTINGS = DecisionSettings()
MARKUP = "</script><img src=x onerror=\"document.title='ran'\"> {{ 7*7 }} | **b** [l](https://a.test) @team #12"


class Reports(NamedTuple):
    html: Path
    markdown: Path
    csv: Path


def report(out, *folders, history=()):
    return Reports(*write_reports(folders, out, SETTINGS, 100, history))


def csv_rows(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


@pytest.fixture
def sweep(tmp_path):
    tasks = [make_task(number, area="billing" if number < 20 else "jobs") for number in range(28)]
    strong = make_run(*["PP"] * 20, "PF", *["FF"] * 7, name="strong", tasks=tasks, cost=0.4, day=9)
    weak = make_run(*["PG"] * 4, *["F-"] * 24, name="weak", tasks=tasks, cost=0.1, day=9)
    return [write_run(tmp_path / run.info.name, run) for run in (strong, weak)]


@pytest.fixture
def marked_up(tmp_path):
    task = make_task(
        1, id=MARKUP[:40], title=MARKUP, statement=MARKUP, area=MARKUP, flags=("thin",), flag_notes={"thin": MARKUP}
    )
    trial = {"detail": MARKUP, "log": MARKUP, "failing_tests": (MARKUP,)}
    run = make_run("PF", name=MARKUP, repository=MARKUP, tasks=[task], trial=trial, served=MARKUP)
    return write_run(tmp_path / "run", run, diff=diff_of(MARKUP), steps=[Step(role="tool", name=MARKUP, text=MARKUP)])


def test_a_sweep_reads_from_the_decision_down_to_one_diff(page, sweep, tmp_path):
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    page.goto(report(tmp_path, *sweep).html.as_uri())
    assert "weak is worse than strong" in page.inner_text("section >> nth=0")
    assert page.locator("#map td b").all_inner_texts() == ["Unattended", "Not yet", "Not yet", "Not yet"]
    cheap, dear = (
        page.locator("#cost g", has_text=name).locator("circle").bounding_box() for name in ("weak", "strong")
    )
    assert cheap["x"] < dear["x"]
    assert cheap["y"] > dear["y"]

    page.locator("#grid tbody tr").first.locator("button").nth(3).click()
    page.wait_for_selector("dialog[open]")
    assert page.inner_text("#trial-verdict") == "fail: regression"
    assert page.inner_text("#trial-facts").startswith("weak · repeat 2 · $0.10")
    assert page.inner_text("#failing") == "tests/test_cart.py::test_total"
    assert page.inner_text("#attempt .added") in (sweep[1].path / "diffs/t0/2.diff").read_text()
    assert page.inner_text("#fix .added") == "+    return sum(items)"
    page.click("text=Transcript >> nth=-1")
    assert page.inner_text("#steps pre") == "Done."
    page.keyboard.press("ArrowRight")
    page.wait_for_selector("#trial-title:text-is('Fix number 1')")
    assert page.is_hidden("#failing")
    assert len(requests) == 1


def test_trials_open_inside_a_sandboxed_frame_as_tracking_servers_show_it(page, sweep, tmp_path):
    html = report(tmp_path, *sweep).html.read_text()
    page.set_content('<iframe sandbox="allow-scripts" width="1200" height="800"></iframe>')
    page.locator("iframe").evaluate("(frame, html) => { frame.srcdoc = html; }", html)
    frame = page.frame_locator("iframe")
    frame.locator("#grid button").first.press("Enter")
    assert frame.locator("dialog[open] #fix .added").inner_text() == "+    return sum(items)"


def test_the_grid_filters(page, sweep, tmp_path):
    page.goto(report(tmp_path, *sweep).html.as_uri())
    page.fill("#search", "JOBS")
    assert page.locator("#grid tbody tr:visible").count() == 8
    page.select_option("#pattern", "mixed")
    assert page.locator("#grid tbody tr:visible .title").all_inner_texts() == ["Fix number 20"]


def test_the_trend_reads_only_summaries_and_marks_other_task_sets(page, sweep, tmp_path):
    history = [
        write_run(tmp_path / f"old-{day}", make_run(row, name="strong", day=day)) for day, row in enumerate("FPEP")
    ]
    for folder in history[:3]:
        write_record(folder.path / "summary.json", summarise(folder.load(), SETTINGS, 100))
        folder.journal.path.write_text("not a journal\n")
    page.goto(report(tmp_path, sweep[0], history=history).html.as_uri())
    marks = page.locator("#trend title").all_text_contents()
    assert [mark.split(" (")[0] for mark in marks] == [
        "strong, 1 Mar 2026: 0%",
        "strong, 2 Mar 2026: 100%",
        "strong, 10 Mar 2026: 73%",
    ]
    assert page.locator("#trend .hollow").count() == 2


def test_text_stays_text_in_the_page(page, marked_up, tmp_path):
    page.goto(report(tmp_path, marked_up, marked_up).html.as_uri())
    page.click("button.fail")
    page.wait_for_selector("dialog[open]")
    in_the_dialog = ("#trial-title", "#statement", "#flags", "#failing", "#log", "#attempt", "#steps")
    for part in ("h1", "#map tbody th", *in_the_dialog):
        assert MARKUP in page.text_content(part)
    assert page.locator("img").count() == 0


def test_text_stays_text_in_markdown(marked_up, tmp_path):
    markdown = report(tmp_path, marked_up, marked_up).markdown.read_text()
    html = MarkdownIt().enable("table").render(markdown)
    for active in ("<img", "<a ", "<strong>b", "@team", "#12", "https://"):
        assert active not in html
    assert html.count("<table>") == 3
    assert "{{ 7*7 }} | **b** [l](https:" in html


def test_the_csv_has_a_row_a_trial_and_no_formula(tmp_path):
    tasks = [make_task(1, title='=HYPERLINK("x")', area=" +é")]
    run = make_run("PE", tasks=tasks, sample=True, reviews=[make_review("t1", 1, minutes=2.5, comment="@a\nb")])
    first, second = csv_rows(report(tmp_path, write_run(tmp_path, run)).csv)
    assert first["title"] == '\'=HYPERLINK("x")'
    assert first["area"] == "' +é"
    assert first["comment"] == "'@a\nb"
    assert first["sample"] == "True"
    assert first["decision"] == "merge"
    assert first["minutes"] == "2.5"
    assert first["cost_usd"] == "0.1"
    assert second["outcome"] == "error"
    assert second["decision"] == ""


def test_samples_and_weaker_evidence_are_labelled(tmp_path):
    run = make_run("P", sample=True, tasks=[make_task(1, evidence="exit_status")])
    reports = report(tmp_path, write_run(tmp_path, run))
    for path in (reports.html, reports.markdown):
        assert "bundled sample patches" in path.read_text()
        assert "Weaker evidence" in path.read_text()


@pytest.mark.parametrize("rows", [(), ("..",), ("EE",)])
def test_a_run_with_nothing_scored_is_reported(tmp_path, sweep, rows):
    empty = write_run(tmp_path / "empty", make_run(*rows, cost=None))
    for folders in ([empty], [empty, *sweep]):
        assert "No trial was scored" in report(tmp_path, *folders).html.read_text()


def test_lost_files_and_bytes_that_are_not_text_do_not_cost_the_report(page, tmp_path):
    folder = write_run(tmp_path, make_run("P"), diff=diff_of("caf").encode() + b"+\xe9\xff\x00\n")
    (tmp_path / "transcripts/t1/1.json").unlink()
    folder.fix_path("t1").unlink()
    page.goto(report(tmp_path, folder).html.as_uri())
    page.click("#grid button")
    page.wait_for_selector("dialog[open]")
    assert r"+\xe9\xff\x00" in page.inner_text("#attempt")
    assert "no merged fix" in page.inner_text("#fix")
    assert "cannot be read" in page.text_content("#steps")


def test_long_text_is_cut_to_the_limit_and_says_where_the_rest_is(page, tmp_path, monkeypatch):
    monkeypatch.setattr(excerpts, "REPORT_TEXT_BYTES", 200_000)
    noise = random.Random(1).randbytes(150_000).hex()
    steps = [Step(role="tool", text=f"{number} {noise[number * 900 :][:900]}") for number in range(300)]
    folder = write_run(tmp_path, make_run("FFFFF", "FFFFF", trial={"log": noise}), diff=diff_of(noise), steps=steps)
    html = report(tmp_path, folder).html
    assert html.stat().st_size < 200_000
    page.goto(html.as_uri())
    page.click("#grid button")
    page.wait_for_selector("dialog[open]")
    assert "diffs/t1/1.diff" in page.inner_text("#attempt .notice")
    assert "steps left out; see transcripts/t1/1.json" in page.text_content("#steps")
    assert page.text_content("#steps pre >> nth=-1").startswith("299 ")


def test_a_diff_shows_its_code_before_its_prose(tmp_path):
    prose, code = (f"diff --git a/{name} b/{name}\n+line\n" for name in ("CHANGELOG", "shop.py"))
    (tmp_path / "1.diff").write_text(prose + code)
    assert diff_excerpt(tmp_path / "1.diff", 1000)["text"] == code + prose
