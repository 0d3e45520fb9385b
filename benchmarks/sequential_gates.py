"""How often sequential gates alarm in simulated years of weeks: sequential_gates.py [--repeats N]

A year counts as an alarm if the gate is breached at its end, or says that it has recovered from a breach.
"""

import argparse
import datetime
import os
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import numpy as np
import polars as pl
from scipy.special import ndtr

from evalsteps import evaluate

MONDAY = datetime.date(2024, 1, 1)
ROWS = 400  # in a week
APART = 1.2  # how much higher a positive row scores, in standard deviations
AUC = ndtr(APART / 2**0.5)
AUC_ERROR = 0.0217  # of a week with 200 rows of each class, by Hanley and McNeil's formula for normal scores
AUC_SLOPE = 0.197  # of the AUC in APART


def rows_of(random, weeks, drop=0.0):
    """Each row serves every gate. From the 14th week on, all figures are `drop` standard errors worse."""
    week = np.repeat(np.arange(weeks), ROWS)
    drops, y = drop * (week >= 13), np.arange(len(week)) % 2
    is_thin = np.arange(len(week)) % ROWS < 80  # with 40 positives a week
    recall = np.where(is_thin, 0.95 - drops * (0.95 * 0.05 / 40) ** 0.5, 0.8 - drops * (0.8 * 0.2 / 160) ** 0.5)
    return pl.DataFrame(
        {
            "id": random.integers(2**62, size=len(week)),
            "at": np.datetime64(MONDAY) + 7 * week,
            "y": y,
            "called": (random.random(len(week)) < recall).astype(int),
            "score": random.normal(size=len(week)) + y * (APART - drops * AUC_ERROR / AUC_SLOPE),
            "loss": random.exponential(size=len(week)) + drops / ROWS**0.5,
            "thin": is_thin,
        }
    )


GATES = {
    "recall of 0.8, 160 positives a week": {"metric": "recall", "where": {"thin": False}, "min": 0.8},
    "recall of 0.95, 40 positives a week": {"metric": "recall", "where": {"thin": True}, "min": 0.95},
    "roc_auc": {"metric": "roc_auc", "min": float(AUC)},
    "a skewed mean": {"metric": "loss", "max": 1},
    "roc_auc against a reference": {"metric": "roc_auc", "versus": "reference", "worse_by_at_most": 0},
}


def alarms(weeks, drop, reference_weeks, seed):
    random = np.random.default_rng([seed, weeks, reference_weeks])
    config = {
        "data": {"label": "y", "id": "id", "time": "at", "period": "1w"},
        "model": {"score": "score", "score_kind": "rank", "prediction": "called"},
        "metrics": {"loss": {"formula": "mean(loss)", "better": "lower"}},
        "gates": [gate | {"name": name, "judge": "sequential"} for name, gate in GATES.items()],
    }
    rows = rows_of(random, weeks, drop)
    result = evaluate(config, rows, reference=rows_of(random, reference_weeks), as_of=rows["at"].max())
    return [gate.status != "pass" or "recovered" in gate.message for gate in result.gates]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=1000)
    repeats = parser.parse_args().repeats
    os.environ |= {"POLARS_MAX_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    # With a reference as small as a week, its error matters most; with a large one, a drop can be found.
    trials = {"% of years on the limit that alarm": (52, 0.0, 1), "% that find the drop in 13 weeks": (26, 1.0, 100)}
    shares = []
    with ProcessPoolExecutor(mp_context=get_context("spawn")) as pool:
        for settings in trials.values():
            tries = [pool.submit(alarms, *settings, seed) for seed in range(repeats)]
            shares.append(100 * np.mean([each.result() for each in tries], axis=0))
    print(f"| | {' | '.join(trials)} |\n|---|--:|--:|")
    for name, *cells in zip(GATES, *shares, strict=True):
        print(f"| {name} | {' | '.join(f'{cell:.1f}' for cell in cells)} |")


if __name__ == "__main__":
    main()
