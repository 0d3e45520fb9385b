"""Times `evalsteps status` on many long histories, and the commands that read a history of very large results.

python benchmarks/many_audits.py FOLDER [--audits 30] [--runs 1000] [--slices 9900]
"""

import argparse
import datetime
import os
import statistics
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl

from evalsteps import evaluate
from evalsteps.config import read_config
from evalsteps.history.runs import History
from evalsteps.result import to_json
from evalsteps.result.entry import Entry

BASE = """
data = { path = "rows.parquet", label = "y" }
model = { score = "p", threshold = 0.3 }
costs = { tp = 20, fp = 20, fn = 100, currency = "EUR" }
gates = [{ name = "ranks", metric = "roc_auc", min = 0.7 }]
schedule = { cron = "0 0 * * *" }
history = { path = "history" }
"""
SLICED = """
extends = "base.toml"
name = "sliced"
data = { path = "sliced.parquet", slices = ["shop"] }
"""
PREVIOUS = 'gates = [{ metric = "recall", versus = "previous", worse_by_at_most = 0.9, by = "shop", min_rows = 5 }]'
LIMIT = 'gates = [{ metric = "recall", min = 0, by = "shop", min_rows = 5 }]'


def rows(count, shops=1):
    random = np.random.default_rng(0)
    p = random.random(count)
    return pl.DataFrame({"y": random.random(count) < p, "p": p, "shop": np.arange(count) % shops})


def write_history(config, runs):
    """A run for each day up to today. They share one result.json, by hard links, to spare the disk."""
    result = evaluate(config)
    root = Path(History.of(read_config(config)).store.location())
    root.mkdir(parents=True)
    (shared := root / ".result").write_text(to_json(result))
    entry = Entry.of(result)
    for age in range(runs):
        moment = datetime.datetime.now(datetime.UTC) - datetime.timedelta(days=age)
        (folder := root / f"{moment:%Y-%m-%d_%Y%m%dT%H%M%S%fZ}_00000000").mkdir()
        os.link(shared, folder / "result.json")
        dated = replace(entry, as_of=moment.date().isoformat(), created=moment.isoformat())
        (folder / "entry.json").write_bytes(dated.to_json(shared.stat().st_size))


def prepare(options):
    Path("base.toml").write_text(BASE)
    rows(2_000).write_parquet("rows.parquet")
    for number in range(options.audits):
        (config := Path(f"audit-{number}.toml")).write_text(f'extends = "base.toml"\nname = "audit-{number}"\n')
        write_history(config, options.runs)
    rows(40 * options.slices, options.slices).write_parquet("sliced.parquet")
    Path("limit.toml").write_text(SLICED + LIMIT)
    Path("previous.toml").write_text(SLICED + PREVIOUS)
    write_history(Path("limit.toml"), 30)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="It is filled once, and used as it is after that.")
    for name, default in (("audits", 30), ("runs", 1_000), ("slices", 9_900), ("repeats", 5)):
        parser.add_argument(f"--{name}", type=int, default=default)
    options = parser.parse_args()
    options.folder.mkdir(exist_ok=True)
    os.chdir(options.folder)
    if not Path("history").exists():
        prepare(options)
    status = ["-m", "evalsteps", "status", *map(str, Path().glob("audit-*.toml"))]
    commands = {
        "import evalsteps": ["-c", "import evalsteps"],
        "from evalsteps import Config": ["-c", "from evalsteps import Config"],
        "from evalsteps import evaluate": ["-c", "from evalsteps import evaluate"],
        "status": status,
        "status --json": [*status, "--json"],
        "status --out": [*status, "--out", "status.html"],
        "sliced: status": ["-m", "evalsteps", "status", "limit.toml"],
        "sliced: history": ["-m", "evalsteps", "history", "limit.toml"],
        "sliced: check with a limit": ["-m", "evalsteps", "check", "limit.toml"],
        "sliced: check versus previous": ["-m", "evalsteps", "check", "previous.toml"],
    }
    seconds = {name: [] for name in commands}
    for _ in range(options.repeats):  # in rounds, so that a busy moment slows them all alike
        for name, arguments in commands.items():
            start = os.times()
            subprocess.run([sys.executable, *arguments], stdout=subprocess.DEVNULL, check=True)
            end = os.times()
            used = end.children_user + end.children_system - start.children_user - start.children_system
            seconds[name].append((end.elapsed - start.elapsed, used))
    print(f"A sliced result.json has {Path('history/sliced/.result').stat().st_size / 1e6:,.0f} MB.\n")
    print("| Process | Seconds | Processor seconds |\n|---|--:|--:|")
    for name, times in seconds.items():
        elapsed, used = map(statistics.median, zip(*times, strict=True))
        print(f"| {name} | {elapsed:.2f} | {used:.2f} |")


if __name__ == "__main__":
    main()
