"""The verdict, the gates, the money and the main metrics, on one screen."""

import errno
from collections import Counter
from collections.abc import Iterable
from typing import TextIO

from rich import box
from rich.console import Console, RenderableType
from rich.table import Table as Grid
from rich.text import Text

from evalsteps.reports.drawing.tables import TextTable
from evalsteps.reports.sections import causes, drift, gates, leaderboard, model, money, request, trial, verdict
from evalsteps.result import BaseResult
from evalsteps.result.causes_text import leading_cause
from evalsteps.result.condensed import condensed
from evalsteps.support.words import one_line

_STYLES = {
    "pass": "green",
    "warn": "yellow",
    "skipped": "dim",
    "note": "cyan",
    "doubt": "yellow",
    "why": "cyan",
    "choice": "cyan",
    "campaign": "cyan",
    "measured": "green",
}
MOST_GATES = 10


class _Console(Console):
    def on_broken_pipe(self) -> None:
        raise BrokenPipeError(errno.EPIPE, "Broken pipe")  # rich would exit 1, which means a breach


def console_on(file: TextIO) -> Console:
    # In a log, lines are left whole so that they can be searched.
    return _Console(file=file, highlight=False, markup=False, emoji=False, width=None if file.isatty() else 2000)


def style_of(status: str) -> str:
    return _STYLES.get(status, "red")


def show(result: BaseResult, file: TextIO) -> None:
    console = console_on(file)
    headline = Text(verdict.headline(result).upper(), f"bold {style_of(result.status)}")
    console.print(Text.assemble(headline, f"  {one_line(result.name)}: {verdict.tally(result)}"))
    _marked(console, _findings(result))
    if result.candidates:
        print_table(console, leaderboard.table(result))
    if measured := trial.sentences(result):
        _marked(console, [("measured", sentence) for sentence in measured])
    elif said := " ".join(request.request_sentences(result)):
        _marked(console, [("campaign", said)])
    for table in (
        *(table for _, table in trial.tables(result) or request.request_tables(result)),
        causes.segment_table(result),
        money.comparison_table(result),
        model.main_table(result),
        drift.leading_table(result),
    ):
        if table.rows:
            print_table(console, table)
    _marked(console, [("doubt" if note.is_doubt else "note", note.message) for note in result.notes])


def _findings(result: BaseResult) -> list[tuple[str, str]]:
    """A mark and a message for each problem, error and gate."""
    lines = [("problem", problem.message) for problem in result.problems]
    if result.error is not None:
        lines.append(("error", result.error))
    if result.candidates:
        lines.append(("choice", leaderboard.choice(result)))
    verdicts = gates.by_mark(condensed(result.gates))
    lines += [(each.mark, each.message) for each in verdicts[:MOST_GATES]]
    left_out = Counter(each.mark for each in verdicts[MOST_GATES:])
    if left_out:
        lines.append(("", "and " + ", ".join(f"{count:,} more: {mark}" for mark, count in left_out.items())))
    if cause := leading_cause(result):
        lines.append(("why", cause))
    return lines


def print_table(console: Console, table: TextTable, holds_figures: bool = True) -> None:
    grid = Grid(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True, padding=(0, 1))
    for at, name in enumerate(table.header):
        is_figure = holds_figures and at > 0
        grid.add_column(Text(one_line(name)), justify="right" if is_figure else "left", overflow="fold")
    for row in table.rows:
        grid.add_row(*(Text(one_line(cell.text)) for cell in row))
    _print(console, grid)


def _marked(console: Console, lines: Iterable[tuple[str, str]]) -> None:
    grid = Grid.grid(padding=(0, 2))
    grid.add_column(no_wrap=True)
    grid.add_column(overflow="fold")
    for mark, text in lines:
        grid.add_row(Text(mark, style_of(mark)), Text(one_line(text)))
    if grid.row_count:
        _print(console, grid)


def _print(console: Console, grid: Grid) -> None:
    console.file.write("\n")
    print_trimmed(console, grid)


def print_trimmed(console: Console, what: RenderableType) -> None:
    with console.capture() as captured:
        console.print(what)
    console.file.write("".join(f"{line.rstrip()}\n" for line in captured.get().splitlines()))
