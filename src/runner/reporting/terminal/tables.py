"""The closing tables of a run, a comparison and a sweep."""

from collections.abc import Iterable, Sequence
from textwrap import shorten

from rich.table import Table
from rich.text import Text

from runner.analysis.comparison import Comparison, Moved, Side, SweepComparison
from runner.analysis.summary import Summary
from runner.records import Run
from runner.reporting.terminal.console import console, plain
from runner.reporting.text import advice, figures, findings, wording
from runner.reporting.text.wording import count, percent, usd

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


def _print_heading(heading: Text, runs: Sequence[Summary | Side]) -> None:
    console.print()
    console.print(heading)
    if notice := advice.sample_notice(runs):
        console.print(plain(notice, "yellow"))


def _print_notes(notes: Iterable[str]) -> None:
    if text := "\n".join(filter(None, notes)):
        console.print()
        console.print(plain(text, "dim"))


def _print_map(summary: Summary) -> None:
    rows: list[list[str | Text]] = [
        [
            wording.area_name(name),
            str(area.tasks),
            wording.rate(area),
            plain(advice.DECISIONS[area.decision], _STYLES[area.decision]),
            advice.next_step(area),
        ]
        for name, area in summary.areas.items()
    ]
    _print_table(["Area", "Tasks", "Pass rate", "Decision", "Next"], rows)


def print_summary(run: Run, summary: Summary) -> None:
    _print_heading(plain(f"{summary.name} on {run.info.repository}: {wording.scope([run])}", "bold"), [summary])
    _print_table(["", ""], figures.side_by_side([figures.headline(summary)]))
    if summary.control:
        _print_notes([" ".join(advice.recommendation(summary)), *advice.caveats(summary)])
        return
    if summary.trials:
        _print_map(summary)
    by_area = (
        f"In {wording.area_name(name)}, {caveat}."
        for name, area in summary.areas.items()
        for caveat in advice.area_caveats(area)
    )
    _print_notes([*by_area, *advice.caveats(summary)])


def _moves(moves: Sequence[Moved]) -> str:
    lines = [
        f"{percent(m.baseline):>4} -> {percent(m.candidate):>4}  {m.task}  {shorten(m.title, 36, placeholder='...')}"
        for m in moves[:MOVES_SHOWN]
    ]
    heading = (count(len(moves), "task") if moves else "none") + (
        f", the largest {MOVES_SHOWN}:" if len(moves) > MOVES_SHOWN else ""
    )
    return "\n".join([heading, *lines])


def print_comparison(comparison: Comparison) -> None:
    sides = (comparison.baseline, comparison.candidate)
    _print_heading(plain(findings.finding(comparison), f"bold {_STYLES[comparison.verdict]}"), sides)
    facts = [
        ["Difference", f"{findings.difference(comparison)}, {comparison.confidence * 100:.3g}% interval"],
        ["Paired on", findings.pairing(comparison)],
        ["Could detect", findings.sensitivity(comparison)],
        ["What changed", "\n".join(map(findings.change, comparison.changed)) or "nothing that is recorded"],
        ["Lost", _moves(comparison.lost)],
        ["Gained", _moves(comparison.gained)],
    ]
    _print_table(["", ""], facts)
    _print_table(
        ["", f"Baseline\n{sides[0].name}", f"Candidate\n{sides[1].name}"],
        figures.side_by_side([figures.shifts(side) for side in sides]),
    )
    _print_notes(findings.side_caveats(sides))


def print_sweep(sweep: SweepComparison) -> None:
    if len(sweep.runs) == 2 and sweep.comparisons:
        print_comparison(sweep.comparisons[0])
        return
    _print_heading(plain(findings.sweep_finding(sweep), "bold"), sweep.runs)
    numbers = {side.runs: f"#{number}" for number, side in enumerate(sweep.runs, 1)}
    _print_table(
        ["", "Run", "Tasks", "Pass rate", "Cost", "A pass"],
        (
            [
                numbers[s.runs],
                s.name,
                str(s.tasks),
                wording.rate(s),
                usd(s.cost_usd, "unknown"),
                usd(s.cost_per_pass_usd),
            ]
            for s in sweep.runs
        ),
    )
    pairs: list[list[str | Text]] = [
        [
            f"{numbers[each.candidate.runs]} against {numbers[each.baseline.runs]}",
            plain(each.verdict, _STYLES[each.verdict]),
            findings.difference(each),
            str(each.paired_tasks),
            findings.gap(each),
        ]
        for each in sweep.comparisons
    ]
    if pairs:
        _print_table(["Pair", "Verdict", "Difference", "Tasks", "Could detect"], pairs)
    _print_notes([findings.correction(sweep.comparisons), *dict.fromkeys(map(advice.weak_evidence, sweep.runs))])
