"""The overview in a terminal: a line for each audit, then its reason, and the report of one that needs a look."""

from collections.abc import Sequence
from typing import TextIO

from rich.padding import Padding
from rich.text import Text

from evalsteps.reports.drawing.labels import short
from evalsteps.reports.overview import lines
from evalsteps.reports.terminal import console_on, print_trimmed, style_of
from evalsteps.result.standing import Standing
from evalsteps.support.words import one_line

_BARS = "▁▂▃▄▅▆▇█"
_ASCII_BARS = "_.-^"  # for a log that is not in Unicode
_INDENT = 2 + max(map(len, lines.WORDS))
_LONGEST_REASON = 300
_WIDEST_ALIGNED_NAME = 32


def show(standings: Sequence[Standing], file: TextIO) -> None:
    console = console_on(file)
    tally = ", ".join(f"{count:,} {lines.WORDS[mark]}" for mark, count in lines.counts(standings).items())
    console.print(Text.assemble((lines.headline(standings), "bold"), f": {tally}\n"))
    width = min(max(len(one_line(standing.name)) for standing in standings), _WIDEST_ALIGNED_NAME)
    for standing in standings:
        mark = lines.mark_of(standing)
        line = Text.assemble(
            ((lines.WORDS[mark] if mark == lines.UNGATED else mark).ljust(_INDENT), style_of(mark)),
            (one_line(standing.name).ljust(width), "bold"),
            f"  {standing.run.as_of}  " if standing.run else "",
            _bars(standing, _ASCII_BARS if console.options.ascii_only else _BARS),
            one_line(f"  {money.value} {money.title.lower()}") if (money := lines.amount(standing)) else "",
        )
        print_trimmed(console, line)
        for text in filter(None, [lines.caution(standing), short(standing.reason, _LONGEST_REASON)]):
            print_trimmed(console, Padding(Text(one_line(text)), (0, 0, 0, _INDENT)))
        for pointer in filter(None, [standing.report, standing.runbook] if standing.mark != "pass" else []):
            # Never broken over lines, or it could not be opened.
            console.print(Text(" " * _INDENT + one_line(pointer), "dim"), soft_wrap=True)


def _bars(standing: Standing, levels: str) -> Text:
    bars = Text(" " * (lines.TREND_RUNS - len(standing.recent)))
    for run, height in zip(standing.recent, lines.trend(standing).heights(), strict=True):
        bars.append("x" if height is None else levels[round(height * (len(levels) - 1))], style_of(run.status))
    return bars
