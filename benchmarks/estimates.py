"""Estimates without labels, on seeded data whose calibration holds: estimates.py coverage|time [RUNS]."""

import itertools
import sys
import tempfile
import time
import tomllib
from collections import defaultdict
from pathlib import Path

import numpy as np
import polars as pl
from make_churn import make

from evalsteps import evaluate

METRICS = (
    *("roc_auc", "average_precision", "accuracy", "precision", "recall", "f2", "mcc", "fp"),
    *("lift@0.1", "recall_at_fpr@0.05", "cost", "savings"),
)
COSTS = {"tp": "0.3 * fee", "fp": "0.3 * fee", "fn": "fee"}
PARTS = 4
# The reference's rows, the rows of each part, and the settings.
SCENARIOS = {
    "large reference": (20_000, 1_000, {}),
    "small reference": (2_000, 2_000, {}),
    "weights, top share": (5_000, 1_000, {"data": {"weight": "w"}, "model": {"top": 0.2}}),
    "clusters": (5_000, 1_000, {"data": {"cluster": "home"}}),
}


def draw(random, rows, skill, is_clustered=False):
    """The score is the square of the true chance, so it needs calibrating. Five rows of a home may share their luck."""
    chance = 1 / (1 + np.exp(1 - skill * random.normal(size=rows)))
    home, luck = np.arange(rows) // 5, random.random(rows)
    if is_clustered:
        luck = np.where(random.random(rows) < 0.6, random.random(rows)[home], luck)
    return pl.DataFrame(
        {
            "y": (luck < chance).astype(int),
            "score": chance**2,
            "fee": random.choice([120.0, 300.0, 900.0], rows),
            "w": random.integers(1, 6, rows),
            "home": home,
            "part": home % PARTS,
        }
    )


def run(scenario, seed, metrics):
    """The labels stay in the data, so that one run has the estimates and what they are of."""
    in_reference, in_part, settings = SCENARIOS[scenario]
    random, is_clustered = np.random.default_rng([seed, in_reference]), scenario == "clusters"
    config = {
        "data": {"label": "y", **settings.get("data", {})},
        "model": {"score": "score", **settings.get("model", {"threshold": 0.09})},
        "costs": COSTS,
        "gates": [{"metric": f"estimated_{name}", "by": "part", "min": -1} for name in metrics],
    }
    rows = draw(random, PARTS * in_part, 1.2, is_clustered)
    return evaluate(config, rows, reference=draw(random, in_reference, 1.5, is_clustered))


def is_refuted(result):
    return any(note.code == "estimate_refuted" for note in result.notes)


def coverage(runs=100):
    """How often the 95% interval holds what the labels show, and how often they refute a calibration that is right."""
    covered, alarms = defaultdict(list), defaultdict(int)
    for scenario, seed in itertools.product(SCENARIOS, range(runs)):
        result = run(scenario, seed, METRICS)
        alarms[scenario] += is_refuted(result)
        rows = {(row.metric, row.slice.get("part")): row for row in result.metric_rows if row.model == "model"}
        for name, part in itertools.product(METRICS, map(str, range(PARTS))):
            estimate = rows[f"estimated_{name}", part]
            for key in ((name, scenario), (name, "all"), ("all", scenario), ("all", "all")):
                covered[key].append(estimate.low <= rows[name, part].value <= estimate.high)
    columns = [*SCENARIOS, "all"]
    print(f"| Metric | {' | '.join(columns)} |")
    for name in (*METRICS, "all"):
        print(f"| {name} | {' | '.join(f'{np.mean(covered[name, column]):.1%}' for column in columns)} |")
    print(f"Refuted, of {runs} runs each: {dict(alarms)}")


def timing(runs=3):
    """CPU time of the workload of speed.py on 2M rows, and with three estimates from a reference of 200,000."""
    plain = tomllib.loads(Path(__file__).with_name("churn.toml").read_text())
    gates = [
        {"metric": "estimated_roc_auc", "by": "region", "min": 0.7},
        {"metric": "estimated_f1", "min": 0.1},
        {"metric": "estimated_savings", "min": 0.1},
    ]
    with tempfile.TemporaryDirectory() as folder:
        plain["data"]["path"], reference = f"{folder}/churn.parquet", f"{folder}/reference.parquet"
        make(2_000_000).write_parquet(plain["data"]["path"])
        make(200_000, seed=8).write_parquet(reference)
        estimating = plain | {"reference": {"path": reference}, "gates": plain["gates"] + gates}
        seconds = defaultdict(list)
        for _ in range(runs):
            for name, config in (("plain", plain), ("estimates", estimating)):
                start = time.process_time()
                assert evaluate(config).status == "pass"
                seconds[name].append(time.process_time() - start)
    without, with_estimates = min(seconds["plain"]), min(seconds["estimates"])
    print(f"plain {without:.2f} s, with estimates {with_estimates:.2f} s: {with_estimates / without:.2f} times")


if __name__ == "__main__":
    {"coverage": coverage, "time": timing}[sys.argv[1]](*map(int, sys.argv[2:]))
