"""The commands that only list: past runs, and the metrics."""

import json
import sys
from itertools import islice
from pathlib import Path

from evalsteps.reports.content import TextTable, with_interval
from evalsteps.reports.terminal import console_on, print_table
from evalsteps.support.words import one_line

RUNS_SHOWN, GATES_SHOWN = 30, 3
_DIRECTIONS = {1: "higher", -1: "lower", 0: "neither"}


def show_history(path: Path, as_json: bool, last: int | None) -> None:
    from evalsteps.config import read_config
    from evalsteps.history.runs import History, with_changes

    config = read_config(path)
    history, count = History.of(config), last or (None if as_json else RUNS_SHOWN)
    # One more than is shown, to see what changed in the first.
    entries = with_changes(list(islice(history.newest_first(), count and count + 1))[::-1])[-(count or 0) :]
    for where, why in history.unreadable.items():
        print(one_line(f"Passed over the run in {where}: {why}."), file=sys.stderr)
    if as_json:
        print("[" + ",\n ".join(map(json.dumps, entries)) + "]")
        return
    if not entries:
        print(one_line(f"No runs of {config.name} in {history.store.location()} yet. `evalsteps run` records them."))
        return
    names = list(dict.fromkeys(gate["name"] for entry in reversed(entries) for gate in entry["gates"]))[:GATES_SHOWN]
    rows = []
    for entry in entries:
        gates = {gate["name"]: with_interval(gate, gate["unit"]) for gate in entry["gates"]}
        changed = f"{' and '.join(entry['changed'])} changed" if entry["changed"] else ""
        figures = [gates.get(name, "") for name in names]
        rows.append([entry["as_of"], entry["status"], f"{entry['rows']:,}" if entry["rows"] else "", *figures, changed])
    print(one_line(f"{config.name}, from {history.store.location()}"))
    print_table(console_on(sys.stdout), TextTable(["as of", "status", "rows", *names, ""], rows))


def show_metrics() -> None:
    from evalsteps import metrics

    console = console_on(sys.stdout)
    for task, fixed in metrics.FIXED.items():
        found = [*fixed, *(metrics.find(name, task) for name in metrics.EXAMPLES[task])]
        rows = [[metric.name, _DIRECTIONS[metric.direction], metric.meaning] for metric in found]
        print_table(console, TextTable([task, "better", "meaning"], rows), justify="left")
    print("\nThe numbers in f2, lift@0.1, absolute_error@0.9 and within@5 are yours to choose.")
