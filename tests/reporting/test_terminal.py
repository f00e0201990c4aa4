import subprocess
import sys

import pytest
from support.runs import make_review, make_run, make_task

from runner.analysis.comparison import compare, compare_sweep
from runner.analysis.summary import summarise
from runner.config.schema.decision import DecisionSettings
from runner.reporting.terminal.console import console
from runner.reporting.terminal.progress import notice
from runner.reporting.terminal.tables import print_comparison, print_summary, print_sweep
from runner.reporting.text.wording import percent, usd

SETTINGS = DecisionSettings()


@pytest.fixture
def printed():
    """What a call prints at 80 columns, with wrapping undone."""
    width = console.width
    console.width = 80

    def capture(show, *values):
        with console.capture() as captured:
            show(*values)
        assert "…" not in captured.get()
        return " ".join(captured.get().split())

    yield capture
    console.width = width


def show_run(run):
    print_summary(run, summarise(run, SETTINGS, 100))


def test_the_closing_table(printed):
    text = printed(show_run, make_run("PP", "PP", "PP", "PF", "PF", "P-", "FF", "F-"))
    for fact in ("56% (95% interval 27-81%)", "38-75%; 3 flaky tasks", "9 pass, 5 fail, 2 no patch", "$1.60"):
        assert fact in text
    assert "(estimate)" in text
    assert "Passing tests is not being mergeable" in text
    assert "sample" not in text
    assert "Weaker" not in text


def test_samples_and_weaker_evidence_are_labelled_everywhere(printed):
    runs = [make_run("P", name=name, sample=True, tasks=[make_task(1, evidence="exit_status")]) for name in "abc"]
    for text in (
        printed(show_run, runs[0]),
        printed(print_comparison, compare(runs[:1], runs[1:2], SETTINGS, 100)),
        printed(print_sweep, compare_sweep(runs, SETTINGS, 100)),
    ):
        assert "bundled sample patches, not a real model's" in text
        assert "Weaker evidence" in text


def test_the_merged_fixes_are_not_offered_as_an_agent(printed):
    text = printed(show_run, make_run(*["P"] * 30, name="reference", cost=0))
    assert "A control, not a model: 30 of 30 trials passed" in text
    assert "unattended" not in text


def test_a_decision_lowered_by_reviews_says_why_and_asks_for_more(printed):
    text = printed(show_run, make_run(*["P"] * 30, reviews=[make_review("t1", 1, "reject")]))
    assert "unknown needs more reviews" in text
    assert "In core, reviewers would merge 0% of passing patches" in text


def test_an_unfinished_run_says_so(printed):
    text = printed(show_run, make_run("E.", cost=None))
    assert "nothing scored" in text
    assert "2 of 2 trials (1 ended in an error, 1 did not finish)" in text
    assert "Model cost unknown" in text


def test_names_stay_text(printed):
    name = "[/red]\x1b[2J:tada:\u202e"
    runs = [make_run(row, name=name, tasks=[make_task(1, area=name, title=name)]) for row in "PF"]
    for text in (printed(show_run, runs[0]), printed(print_comparison, compare(runs[:1], runs[1:], SETTINGS, 100))):
        assert r"[/red]\x1b[2J:tada:\u202e" in text
        assert "\x1b[2J" not in text


def test_a_sweep_names_a_winner_only_when_it_beats_all(printed):
    def sweep(*passes):
        runs = [make_run(*"P" * n, *"F" * (40 - n), name=name) for name, n in zip("abc", passes, strict=True)]
        return printed(print_sweep, compare_sweep(runs, SETTINGS, 100))

    assert "b is better than every other run" in sweep(5, 35, 10)
    assert "No run is shown to beat b and c" in sweep(5, 35, 33)
    assert "cannot tell the runs apart" in sweep(20, 22, 24)


def test_a_notice_is_printed_and_logged_as_a_warning(printed, caplog):
    assert printed(notice, "The disk is 95% full.") == "The disk is 95% full."
    assert caplog.messages == ["The disk is 95% full."]
    assert caplog.records[0].levelname == "WARNING"


def test_rounding_never_claims_all_none_or_free():
    assert [percent(share) for share in (0, 0.004, 0.995, 1)] == ["0%", "<1%", ">99%", "100%"]
    assert [usd(cost) for cost in (0, 0.00001, 0.004, 1234.5)] == ["$0.00", "<$0.0001", "$0.0040", "$1,234.50"]


def test_ending_a_run_imports_nothing_heavy():
    check = "import sys, runner.reporting.terminal.tables, runner.reporting.report; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", check], capture_output=True, text=True, check=True).stdout.split()
    assert not {"numpy", "scipy", "aiohttp", "git"} & set(loaded)
