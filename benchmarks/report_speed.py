"""Time and size of the report of a large run, and how quickly Chromium shows it.

PYTHONPATH=tests python benchmarks/report_speed.py [TRIALS]
"""

import random
import sys
import sysconfig
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from support.browser import chromium
from support.runs import diff_of, make_run, make_task, write_run

from runner.analysis.summary import summarise
from runner.config.schema.decision import DecisionSettings
from runner.records import Step
from runner.reporting.report import write_reports

REPEATS = 5
AREAS = 12
STEPS = 40
STEP_CHARACTERS = 1500


@contextmanager
def timed(what: str) -> Iterator[None]:
    start = time.perf_counter()
    yield
    print(f"{what}: {time.perf_counter() - start:.2f} s")


def main(trials: int, out: Path) -> None:
    seeded = random.Random(0)
    code = (Path(sysconfig.get_path("stdlib")) / "argparse.py").read_text()

    def some_code(length: int) -> str:
        start = seeded.randrange(len(code) - length)
        return code[start : start + length]

    tasks = [make_task(n, area=f"area-{n % AREAS}", statement=some_code(800)) for n in range(trials // REPEATS)]
    run = make_run(*("".join(seeded.choices("PPF", k=REPEATS)) for _ in tasks), tasks=tasks)
    folder = write_run(out, run)
    for trial in run.trials:
        folder.write_diff(trial.key, diff_of(some_code(2000)).encode())
        folder.write_transcript(trial.key, [Step(role="tool", text=some_code(STEP_CHARACTERS)) for _ in range(STEPS)])

    with timed("summary"):
        summarise(run, DecisionSettings(), 100)
    with timed("reports"):
        html = write_reports([folder], out, DecisionSettings(), 100)[0]
    print(f"report.html: {html.stat().st_size / 1e6:.1f} MB")
    with chromium() as browser:
        page = browser.new_page()
        with timed("open the report"):
            page.goto(html.as_uri())
            page.screenshot()
        with timed("open a trial"):
            page.locator("#grid button").last.click()
            page.wait_for_selector("dialog[open]")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(int(sys.argv[1]) if len(sys.argv) > 1 else 5000, Path(scratch))
