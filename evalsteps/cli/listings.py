"""The commands that only list: past runs, and the metrics."""

import json
import sys
from collections.abc import Sequence
from itertools import islice
from pathlib import Path

from evalsteps.config import read_config
from evalsteps.history.runs import History, Run
from evalsteps.history.trend import changed_settings
from evalsteps.reports.drawing.numbers import with_interval
from evalsteps.reports.drawing.tables import Cell, TextTable
from evalsteps.result.encoding import encode
from evalsteps.result.entry import Entry
from evalsteps.support.words import listing, one_line

RUNS_SHOWN = 30
GATES_SHOWN = 3
COLUMNS_NAMED = 5
_DIRECTIONS = {1: "higher", -1: "lower", 0: "neither"}
ListedRun = tuple[Run, tuple[str, ...]]  # with the settings that changed since the run before


def show_history(path: Path, as_json: bool, last: int | None, out: Path | None = None) -> None:
    config = read_config(path)
    history = History.of(config)
    if last is None and not (as_json or out):
        last = RUNS_SHOWN
    runs = _latest_runs(history, last)
    if out:
        from evalsteps.cli.export import write_figures

        write_figures([run for run, _ in runs], history, out)
    for sentence in history.passed_over:
        print(one_line(sentence), file=sys.stderr)
    if out:
        print(one_line(f"Wrote the figures of {config.name} to {out}."))
    elif as_json:
        _print_json(runs, history)
    elif runs:
        print(one_line(f"{config.name}, from {history.store.location()}"))
        _print_table(_history_table(runs))
        for outage in dict.fromkeys(each for run, _ in runs for each in run.entry.outages or ()):
            print(one_line(outage))
    else:
        print(one_line(f"No runs of {config.name} in {history.store.location()} yet. `evalsteps run` records them."))


def _latest_runs(history: History, count: int | None) -> list[ListedRun]:
    """The latest runs, oldest first, and all of them without a `count`."""
    # One more than is shown, to see what changed in the first.
    runs = list(islice(history.newest_first(), None if count is None else count + 1))
    runs.reverse()
    listed = list(zip(runs, changed_settings([run.entry for run in runs]), strict=True))
    return listed if count is None else listed[-count:]


def _print_json(runs: Sequence[ListedRun], history: History) -> None:
    lines = []
    for run, changed in runs:
        context = {"run": run.folder, "location": history.store.location(run.folder), "changed": changed}
        lines.append(json.dumps(encode(run.entry) | context))
    print("[" + ",\n ".join(lines) + "]")


def _history_table(runs: Sequence[ListedRun]) -> TextTable:
    newest_gates_first = [gate.name for run, _ in reversed(runs) for gate in run.entry.gates]
    breached = [gate.name for run, _ in reversed(runs) for gate in run.entry.gates if gate.is_breach]
    shown = list(dict.fromkeys(breached + newest_gates_first))[:GATES_SHOWN]
    names = [name for name in dict.fromkeys(newest_gates_first) if name in shown]
    rows = []
    for run, changed in runs:
        entry = run.entry
        figures = {gate.name: with_interval(gate, gate.unit) for gate in entry.gates}
        status = "no gates" if entry.status == "pass" and not entry.gates else entry.status
        row = [Cell(entry.as_of), Cell(status), Cell(f"{entry.rows:,}" if entry.rows else "")]
        row += [figures.get(name, Cell()) for name in names]
        row.append(Cell(_breached_gates(entry)))
        remarks = [
            f"{' and '.join(changed)} changed" if changed else "",
            "an outage is left out" if entry.outages else "",
        ]
        row.append(Cell("; ".join(filter(None, remarks))))
        rows.append(row)
    has_breaches = any(gate.is_breach for run, _ in runs for gate in run.entry.gates)
    return TextTable(["as of", "status", "rows", *names, "breached" if has_breaches else "", ""], rows)


def _breached_gates(entry: Entry) -> str:
    """Names every breached gate, since only a few have a column of figures."""
    found = []
    for gate in (gate for gate in entry.gates if gate.is_breach):
        columns = [each.column for each in entry.breached_columns or () if each.name == gate.name]
        name = f"{gate.name} in {listing(columns, COLUMNS_NAMED)}" if columns else gate.name
        found.append(f"{name} (waived until {gate.waived_until})" if gate.waived_until else name)
    return "; ".join(found)


def show_metrics() -> None:
    from evalsteps import metrics

    for task, fixed in metrics.FIXED.items():
        examples = [metrics.find(name, task) for name in metrics.EXAMPLES[task]]
        rows = [
            [Cell(metric.name), Cell(_DIRECTIONS[metric.direction]), Cell(metric.meaning)]
            for metric in [*fixed, *examples]
        ]
        _print_table(TextTable([task, "better", "meaning"], rows), holds_figures=False)
    print("\nThe numbers in f2, lift@0.1, absolute_error@0.9 and within@5 are yours to choose.")
    print("In a gate, * in place of COLUMN stands for every column of [drift].")


def _print_table(table: TextTable, holds_figures: bool = True) -> None:
    from evalsteps.reports.terminal import console_on, print_table  # JSON need not wait for rich

    print_table(console_on(sys.stdout), table, holds_figures)
