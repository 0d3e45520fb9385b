"""What ten candidates cost, and how often luck gets one through: candidates.py speed FOLDER | luck [REPEATS]"""

import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import polars as pl
from scipy.special import ndtr

from evalsteps import evaluate

MANY, ROWS, PREVALENCE = 20, 1000, 0.25
APART = 1.0  # the classes' distance in the scores' normal scale, which the threshold halves
FOUND = float(ndtr(APART / 2))
# Each gate is right on its true value.
LIMITS = {
    "roc_auc": {"min": float(ndtr(APART / 2**0.5))},
    "recall": {"min": FOUND},
    "cost": {"max": ROWS * (1 - FOUND) * (5 * PREVALENCE + 1 - PREVALENCE)},
}


def equals(random, rows, count):
    """Candidates of equal skill whose errors are independent, which gives luck the most room."""
    y = random.random(rows) < PREVALENCE
    scores = {f"m{at}": ndtr(random.normal(size=rows) + APART * (y - 0.5)) for at in range(count)}
    return pl.DataFrame({"y": y, "tier": random.choice(["basic", "plus", "pro"], rows), **scores}).with_row_index("id")


def speed(folder):
    folder.mkdir(exist_ok=True)
    equals(np.random.default_rng(0), 2_000_000, 10).write_parquet(folder / "candidates.parquet")
    rest = (
        '[data]\npath = "candidates.parquet"\nid = "id"\nlabel = "y"\nslices = ["tier"]\n[costs]\nfp = 1\nfn = 5\n'
        '[[gates]]\nmetric = "roc_auc"\nmin = 0.7\njudge = "pessimistic"\n[[gates]]\nmetric = "recall"\nmin = 0.5\n'
    )

    def seconds(models):
        (folder / "choice.toml").write_text(rest + models)
        start = time.perf_counter()
        subprocess.run(
            [sys.executable, "-m", "evalsteps", "check", folder / "choice.toml"], capture_output=True, check=True
        )
        return time.perf_counter() - start

    configs = ['[model]\nscore = "m0"\n', "".join(f'[candidates.m{at}]\nscore = "m{at}"\n' for at in range(10))]
    one, ten = np.median([list(map(seconds, configs)) for _ in range(3)], axis=0)
    print(f"One model: {one:.1f} s. Ten candidates: {ten:.1f} s, {ten / one:.1f} times as long.")


def lucky(metric, seed):
    """Whether any candidate passes, and whether any is called surely behind."""
    config = {
        "data": {"id": "id", "label": "y"},
        "candidates": {f"m{at}": {"score": f"m{at}"} for at in range(MANY)},
        "choose_by": metric,
        "costs": {"fp": 1, "fn": 5},
        "gates": [{"metric": metric, "judge": "pessimistic", **LIMITS[metric]}],
    }
    result = evaluate(config, equals(np.random.default_rng(seed), ROWS, MANY))
    return result.passed, any(each.behind for each in result.candidates)


if __name__ == "__main__":
    if sys.argv[1] == "speed":
        speed(Path(sys.argv[2]))
    else:
        with ProcessPoolExecutor(mp_context=get_context("spawn")) as pool:
            for metric in LIMITS:
                seeds = range(int(sys.argv[2]) if sys.argv[2:] else 500)
                passes, behind = 100 * np.mean(list(pool.map(partial(lucky, metric), seeds, chunksize=10)), axis=0)
                print(f"| `{metric}` | {passes:.1f} | {behind:.1f} |", flush=True)
