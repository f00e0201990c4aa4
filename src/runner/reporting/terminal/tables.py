"""The closing tables of a run, a comparison and a sweep."""

from collections.abc import Iterable, Sequence
from textwrap import shorten

from rich.table import Table
from rich.text import Text

from runner.analysis.comparison import Comparison, MovedTask, SweepComparison
from runner.analysis.summary import Summary
from runner.records import Run
from runner.reporting.terminal.console import console, plain
from runner.reporting.text import advice, figures, findings, wording
from runner.reporting.text.wording import count, percent, rate, usd

MOVES_SHOWN = 5

_STYLES = {
    "unattended": "green",
    "assist": "cyan",
    "not_yet": "red",
    "unknown": "dim",
    "better": "green",
    "worse": "red",
    "equivalent": "cyan",
    "undecided": "yellow",
}


def _print_table(headers: Sequence[str], rows: Iterable[Sequence[str | Text]]) -> None:
    table = Table(box=None, pad_edge=False, show_header=any(headers), header_style="bold")
    for header in headers:
        table.add_column(plain(header), overflow="fold")
    for row in rows:
        table.add_row(*(plain(cell) if isinstance(cell, str) else cell for cell in row))
    console.print()
    console.print(table)


def _print_heading(heading: str, style: str, runs: Sequence[wording.NamedRun]) -> None:
    console.print()
    console.print(plain(heading, style))
    if notice := advice.sample_notice(runs):
        console.print(plain(notice, "yellow"))


def _print_notes(*notes: str) -> None:
    if any(notes):
        console.print()
        console.print(plain(wording.join_parts("\n", *notes), "dim"))


def _coloured(code: str) -> Text:
    return plain(wording.in_words(code), _STYLES[code])


def print_summary(run: Run, summary: Summary) -> None:
    _print_heading(f"{summary.name} on {run.info.repository}: {wording.scope([run])}", "bold", [summary])
    _print_table(["", ""], figures.side_by_side([figures.headline(summary)]))
    if summary.control:
        _print_notes(" ".join(advice.recommendation(summary)), *advice.caveats(summary))
        return
    rows, area_notes = [], []
    for key, area in summary.areas.items():
        name = wording.area_name(key)
        rows.append((name, str(area.tasks), rate(area), _coloured(area.decision), advice.next_step(area)))
        area_notes += [f"In {name}, {caveat}." for caveat in advice.area_caveats(area)]
    if summary.trials:
        _print_table(["Area", "Tasks", "Pass rate", "Decision", "Next"], rows)
    _print_notes(*area_notes, *advice.caveats(summary))


def _moved_tasks(moves: Sequence[MovedTask]) -> str:
    lines = [count(len(moves), "task") if moves else "none"]
    if len(moves) > MOVES_SHOWN:
        lines[0] += f", the largest {MOVES_SHOWN}:"
    for move in moves[:MOVES_SHOWN]:
        title = shorten(move.title, 36, placeholder="...")
        lines.append(f"{percent(move.baseline):>4} -> {percent(move.candidate):>4}  {move.task}  {title}")
    return "\n".join(lines)


def print_comparison(comparison: Comparison) -> None:
    sides = (comparison.baseline, comparison.candidate)
    _print_heading(findings.finding(comparison), f"bold {_STYLES[comparison.verdict]}", sides)
    facts = [
        ["Difference", f"{findings.difference(comparison)}, {comparison.confidence * 100:.3g}% interval"],
        ["Paired on", findings.pairing(comparison)],
        ["Could detect", findings.sensitivity(comparison)],
        ["What changed", "\n".join(map(findings.setup_change, comparison.changed)) or "nothing that is recorded"],
        ["Lost", _moved_tasks(comparison.lost)],
        ["Gained", _moved_tasks(comparison.gained)],
    ]
    _print_table(["", ""], facts)
    headers = ["", f"Baseline\n{comparison.baseline.name}", f"Candidate\n{comparison.candidate.name}"]
    _print_table(headers, figures.side_by_side([figures.compared(side) for side in sides]))
    _print_notes(*findings.side_caveats(sides))


def print_sweep(sweep: SweepComparison) -> None:
    if len(sweep.runs) == 2 and sweep.comparisons:
        print_comparison(sweep.comparisons[0])
        return
    _print_heading(findings.sweep_finding(sweep), "bold", sweep.runs)
    numbers = {side.runs: f"#{number}" for number, side in enumerate(sweep.runs, 1)}
    run_rows = []
    for side in sweep.runs:
        costs = (usd(side.cost_usd, missing="unknown"), usd(side.cost_per_pass_usd))
        run_rows.append((numbers[side.runs], side.name, str(side.tasks), rate(side), *costs))
    _print_table(["", "Run", "Tasks", "Pass rate", "Cost", "A pass"], run_rows)
    pair_rows = []
    for each in sweep.comparisons:
        pair = f"{numbers[each.candidate.runs]} against {numbers[each.baseline.runs]}"
        gap = findings.detectable_gap(each)
        pair_rows.append((pair, _coloured(each.verdict), findings.difference(each), str(each.paired_tasks), gap))
    if pair_rows:
        _print_table(["Pair", "Verdict", "Difference", "Tasks", "Could detect"], pair_rows)
    _print_notes(findings.correction_note(sweep.comparisons), *dict.fromkeys(map(advice.weak_evidence, sweep.runs)))
