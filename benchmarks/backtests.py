"""How long a backtest takes, and how quiet its limits stay: backtests.py speed FOLDER | quiet [REPEATS]"""

import datetime
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import polars as pl
from scipy.special import ndtr, ndtri

from evalsteps import backtest

SUNDAY = datetime.date(2025, 1, 5)
WEEKS, AUC, WOBBLE = 52, 0.8, 0.01
DATA = '[data]\npath = "year.parquet"\nid = "id"\nlabel = "y"\ntime = "at"\n'
REST = '[model]\nscore = "score"\n[[gates]]\nmetric = "roc_auc"\nmin = 0.7\n'


def weeks_of(random, weeks, rows):
    """Each week's true AUC wobbles about 0.8."""
    week = np.repeat(np.arange(weeks), rows)
    y = random.random(len(week)) < 0.25
    apart = 2**0.5 * ndtri(random.normal(AUC, WOBBLE, weeks))[week]
    columns = {"y": y, "score": ndtr(random.normal(size=len(week)) + y * apart), "at": np.datetime64(SUNDAY) + 7 * week}
    return pl.DataFrame(columns).with_row_index("id")


def last_of(weeks):
    return SUNDAY + datetime.timedelta(weeks=weeks - 1)


def speed(folder):
    folder.mkdir(exist_ok=True)
    weeks_of(np.random.default_rng(0), WEEKS, 2_000_000 // WEEKS).write_parquet(folder / "year.parquet")

    def seconds(setting, *arguments):
        (folder / "audit.toml").write_text(f"{DATA}{setting}\n{REST}")
        start = time.perf_counter()
        command = [sys.executable, "-m", "evalsteps", arguments[0], folder / "audit.toml", *map(str, arguments[1:])]
        subprocess.run(command, capture_output=True, check=True)
        return time.perf_counter() - start

    check = seconds('period = "1w"', "check", "--as-of", last_of(WEEKS))
    print(f"check by period: {check:.1f} s")
    for window in ("7d", "28d"):
        taken = seconds(f'window = "{window}"', "backtest", "--from", SUNDAY, "--to", last_of(WEEKS))
        print(f"backtest with a window of {window}: {taken:.1f} s, {taken / check:.1f} times as long")


def later_alarms(seed, window, years=20):
    """The share of later years in which the limit from one replayed year alarms. Their AUCs are simulated."""
    random, rows = np.random.default_rng(seed), 1000
    config = {
        "data": {"id": "id", "label": "y", "time": "at", "window": f"{window}w"},
        "model": {"score": "score"},
        "gates": [{"metric": "roc_auc", "min": 0.7}],
    }
    past = weeks_of(random, WEEKS + window - 1, rows)
    (offered,) = backtest(config, past, first=last_of(window), last=last_of(WEEKS + window - 1)).gates
    alarms = []
    for _ in range(years):
        later = weeks_of(random, WEEKS + window - 1, rows)
        aucs = [auc_of(later.slice(rows * week, rows * window)) for week in range(WEEKS)]
        alarms.append(min(aucs) < offered.quiet["min"])
    return np.mean(alarms)


def auc_of(rows):
    positives, ranks = rows["y"].sum(), rows["score"].rank().filter(rows["y"]).sum()
    return (ranks - positives * (positives + 1) / 2) / (positives * (len(rows) - positives))


if __name__ == "__main__":
    if sys.argv[1] == "speed":
        speed(Path(sys.argv[2]))
    else:
        for window in (1, 4):
            shares = [later_alarms(seed, window) for seed in range(int(sys.argv[2]) if sys.argv[2:] else 40)]
            print(f"A window of {window}w: {100 * np.mean(shares):.1f}% of later years alarm")
