"""The verdict, the gates, the money and the main metrics, on one screen."""

import errno
from collections.abc import Iterable
from typing import TextIO

from rich import box
from rich.console import Console
from rich.table import Table as Grid
from rich.text import Text

from evalsteps.reports import content
from evalsteps.reports.content import TextTable
from evalsteps.result import Result
from evalsteps.result.untyped import overall
from evalsteps.support.words import one_line

_STYLES = {"pass": "green", "warn": "yellow", "skipped": "dim", "note": "cyan"}
MOST_GATES = 10


class _Console(Console):
    def on_broken_pipe(self) -> None:
        raise BrokenPipeError(errno.EPIPE, "Broken pipe")  # rich would exit 1, which means a breach


def console_on(file: TextIO) -> Console:
    # In a log, lines are left whole so that they can be searched.
    return _Console(file=file, highlight=False, markup=False, emoji=False, width=None if file.isatty() else 2000)


def style_of(status: str) -> str:
    return _STYLES.get(status, "red")


def show(result: Result, file: TextIO) -> None:
    console, document = console_on(file), result.document
    headline = Text(content.HEADLINES[result.status].upper(), f"bold {style_of(result.status)}")
    console.print(Text.assemble(headline, f"  {one_line(result.name)}: {content.tally_of_gates(result)}"))
    gates = content.gates_in_order(result)
    lines = [("problem", each["message"]) for each in document["problems"]]
    lines += [("error", document["error"])] if result.status == "error" else []
    lines += [(content.mark(gate), gate["message"]) for gate in gates[:MOST_GATES]]
    if rest := [content.mark(gate) for gate in gates[MOST_GATES:]]:
        lines.append(("", "and " + ", ".join(f"{rest.count(mark):,} more: {mark}" for mark in dict.fromkeys(rest))))
    _marked(console, lines)
    for table in (content.money_table(result), content.metric_table(result, content.main_metrics(result))):
        if table.rows:
            print_table(console, table)
    if measured := overall(result).get("measured_savings_amount"):
        saved = content.with_interval(measured, "money", content.currency_of(result))
        _marked(console, [("measured", f"Against its control group, the campaign saved {saved}")])
    _marked(console, [("note", note["message"]) for note in document["notes"]])


def print_table(console: Console, table: TextTable, justify: str = "right") -> None:
    grid = Grid(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True, padding=(0, 1))
    for at, name in enumerate(table.header):
        grid.add_column(Text(one_line(name)), justify="right" if at and justify == "right" else "left", overflow="fold")
    for row in table.rows:
        grid.add_row(*(Text(one_line(cell)) for cell in row))
    _print(console, grid)


def _marked(console: Console, lines: Iterable[tuple[str, str]]) -> None:
    grid = Grid.grid(padding=(0, 2))
    grid.add_column(no_wrap=True)
    grid.add_column(overflow="fold")
    for mark, text in lines:
        grid.add_row(Text(mark, style_of("pass" if mark == "measured" else mark)), Text(one_line(text)))
    if grid.row_count:
        _print(console, grid)


def _print(console: Console, grid: Grid) -> None:
    with console.capture() as captured:
        console.print(grid)
    console.file.write("\n" + "".join(f"{line.rstrip()}\n" for line in captured.get().splitlines()))
