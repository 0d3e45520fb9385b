"""`evalsteps backtest`: what it found, in the terminal, as JSON and as a page."""

import datetime
import json
import sys
from contextlib import redirect_stdout
from pathlib import Path

from rich.text import Text

from evalsteps.pipeline.backtest import backtest
from evalsteps.reports import backtest as shown
from evalsteps.reports.terminal import console_on, print_table, print_trimmed
from evalsteps.support.files import write_atomically, writing_to
from evalsteps.support.words import one_line

PAGE, DOCUMENT = "backtest.html", "backtest.json"


def show_backtest(
    path: Path, first: datetime.date, last: datetime.date | None, every: str, as_json: bool, out: Path | None
) -> None:
    with redirect_stdout(sys.stderr):  # a user's schema may print
        found = backtest(path, first=first, last=last, every=every)
    document = json.dumps(found.to_dict())
    if out:
        with writing_to(out):
            out.mkdir(parents=True, exist_ok=True)
            write_atomically(out / DOCUMENT, document.encode())
            write_atomically(out / PAGE, shown.page(found).encode(errors="replace"))
    if as_json:
        print(document)
        return
    console = console_on(sys.stdout)
    print_trimmed(console, Text(one_line(f"{found.name}, {shown.headline(found)}"), "bold"))
    print_table(console, shown.gate_table(found), True)
    print_trimmed(console, Text(f"{shown.LEGEND}\n"))
    for day, status, reason in shown.messages(found):
        print_trimmed(console, Text(one_line(f"{day} {status}: {reason}")))
    if out:
        print(f"\nPage: {one_line(str(out / PAGE))}")
