"""The verdict, the gates, and the cause or the money. The tables are for --verbose."""

import errno
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import TextIO

from rich import box
from rich.console import Console, RenderableType
from rich.table import Table as Grid
from rich.text import Text

from evalsteps.reports.drawing.tables import TextTable
from evalsteps.reports.leads import campaign, lead_for
from evalsteps.reports.sections import (
    causes,
    drift,
    gates,
    leaderboard,
    model,
    money,
    money_text,
    request,
    terms,
    trial,
    verdict,
)
from evalsteps.result import BaseResult
from evalsteps.result.causes_text import leading_cause
from evalsteps.result.condensed import condensed, each_gates_worst_first
from evalsteps.result.origin import ESTIMATE_SUSPECT, OUTAGE
from evalsteps.result.remarks import caveats_of
from evalsteps.support.words import counted, one_line

_STYLES = {
    "pass": "green",
    "warn": "yellow",
    "skipped": "dim",
    "note": "cyan",
    "doubt": "yellow",
    "why": "cyan",
    "choice": "cyan",
    "money": "cyan",
    "trial": "cyan",
    "ungated": "none",
    "": "none",
}
MOST_GATES, MOST_NOTES = 10, 3
_NEVER_CUT = (OUTAGE, ESTIMATE_SUSPECT)
Marked = tuple[str, str]  # a line of text, after a word that says what it is


class _Console(Console):
    def on_broken_pipe(self) -> None:
        raise BrokenPipeError(errno.EPIPE, "Broken pipe")  # rich would exit 1, which means a breach


def console_on(file: TextIO) -> Console:
    # In a log, lines are left whole so that they can be searched.
    return _Console(file=file, highlight=False, markup=False, emoji=False, width=None if file.isatty() else 2000)


def style_of(status: str) -> str:
    return _STYLES.get(status, "red")


def show(result: BaseResult, file: TextIO, verbose: bool = False) -> None:
    console, tone = console_on(file), verdict.tone(result)
    headline = Text(verdict.headline(result).upper(), "bold" if tone == verdict.UNJUDGED else f"bold {style_of(tone)}")
    console.print(Text.assemble(headline, f"  {one_line(result.name)}: {verdict.tally(result)}"))
    _marked(console, [*_gates(result, verbose), *_cause_or_money(result, verbose), *_notes(result, verbose)])
    for table in [leaderboard.table(result), *(_tables(result) if verbose else ())]:
        if table.rows:
            print_table(console, table)


def _gates(result: BaseResult, verbose: bool) -> Iterator[Marked]:
    yield from (("problem", problem.message) for problem in result.problems)
    if result.error is not None:
        yield "error", result.error
    if result.candidates:
        yield "choice", leaderboard.choice(result)
    verdicts = gates.by_mark(condensed(result.gates))
    shown = len(verdicts) if verbose else MOST_GATES
    verdicts = each_gates_worst_first(verdicts, shown)
    for each in verdicts[:shown]:
        yield each.mark, each.message
        if each.remarks and (each.is_breach or verbose):
            yield "", " ".join(each.remarks)
    if left_out := Counter(each.mark for each in verdicts[shown:]):
        yield "", "and " + ", ".join(f"{count:,} more: {mark}" for mark, count in left_out.items())


def _cause_or_money(result: BaseResult, verbose: bool) -> Iterator[Marked]:
    if cause := leading_cause(result):
        yield "why", cause
    if lead_for(result) is campaign:
        yield "money" if result.settings.campaign else "trial", campaign.verdict_on_money(result) + "."
        if not verbose:
            basis = terms.basis(result) if result.money.outlook and not result.trial else []
            yield from (("", sentence) for sentence in [*trial.cautions(result), *basis])
    elif (saving := money_text.projected_saving(result)) and not (verbose or (cause and result.breaches)):
        yield "money", f"{saving[0].upper()}{saving[1:]}."
    if verbose:
        yield from (("money", sentence) for sentence in money_text.sentences(result))


def _notes(result: BaseResult, verbose: bool) -> Iterator[Marked]:
    """Every doubt and caveat once, and the first few notes."""
    caveats = caveats_of(result.gates)
    for note in (note for note in result.notes if note.is_doubt):
        fuller = next((each for each in caveats if each.startswith(note.without_cells)), note.without_cells)
        caveats = [each for each in caveats if each != fuller]
        yield "doubt", note.message + fuller.removeprefix(note.without_cells)
    caveats += [note.message for note in result.notes if note.code in _NEVER_CUT and note.message not in caveats]
    yield from (("note", caveat) for caveat in caveats)
    notes = [note.message for note in result.notes if not note.is_doubt and note.message not in caveats]
    shown = len(notes) if verbose or len(notes) == MOST_NOTES + 1 else MOST_NOTES
    yield from (("note", message) for message in notes[:shown])
    if len(notes) > shown:
        yield "", f"and {counted(len(notes) - shown, 'more note')}, with --verbose"


def _tables(result: BaseResult) -> Iterator[TextTable]:
    yield from (table for _, table in trial.tables(result) or request.request_tables(result))
    yield from (causes.segment_table(result), money.comparison_table(result))
    yield from (model.main_table(result), drift.leading_table(result))


def print_table(console: Console, table: TextTable, holds_figures: bool = True) -> None:
    grid = Grid(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True, padding=(0, 1))
    for at, name in enumerate(table.header):
        is_figure = holds_figures and at > 0
        grid.add_column(Text(one_line(name)), justify="right" if is_figure else "left", overflow="fold")
    for row in table.rows:
        grid.add_row(*(Text(one_line(cell.text)) for cell in row))
    _print(console, grid)


def _marked(console: Console, lines: Iterable[Marked]) -> None:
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
