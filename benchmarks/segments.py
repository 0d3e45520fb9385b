"""How often [explain] finds a planted segment, how often it finds one in healthy data, and what it costs.

python benchmarks/segments.py [--runs 20] [--rows 2000000]
"""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl

from evalsteps import evaluate

NUMBERS, CATEGORIES = [f"x{at}" for at in range(10)], [f"c{at}" for at in range(10)]
PLAIN = {"data": {"id": "id", "label": "y"}, "model": {"score": "p"}}
EXPLAIN = {"explain": {"metric": "accuracy", "columns": NUMBERS + CATEGORIES}}
# Each holds 2% of the rows.
PLANTED = {
    "two categories": (pl.col("c2") == "v1") & (pl.col("c7") == "v3"),
    "a category and a range": (pl.col("c2") == "v1") & pl.col("x0").is_between(0.33, 0.43),
    "two ranges": pl.col("x1").is_between(0.27, 0.41) & pl.col("x2").is_between(0.52, 0.663),
    "one narrow range": pl.col("x3").is_between(0.61, 0.63),
}
LEAST_OVERLAP = 0.5  # of the rows in either segment, those in both
NOWHERE = pl.lit(False)


def predictions(rows, seed, weak=NOWHERE, cluster_size=1):
    """20% are wrong, and 40% where `weak` holds. The rows of a cluster are alike in everything."""
    random, count = np.random.default_rng(seed), rows // cluster_size
    columns = {name: random.random(count).round(4) for name in NUMBERS}
    for at, name in enumerate(CATEGORIES):
        columns[name] = pl.Series([f"v{value}" for value in range(at + 3)]).gather(random.integers(0, at + 3, count))
    frame = pl.DataFrame(columns | {"y": random.integers(0, 2, count), "luck": random.random(count)})
    is_wrong = pl.col("luck") < 0.2 + 0.2 * weak
    margin = pl.Series(random.uniform(0.01, 0.49, count))
    frame = frame.with_columns(p=0.5 + pl.when(is_wrong != (pl.col("y") == 1)).then(margin).otherwise(-margin))
    frame = frame.with_row_index("cluster")[np.arange(rows) // cluster_size]
    return frame.with_row_index("id").with_columns(w=random.lognormal(0, 1, rows))


def is_found(weak, seed, with_reference):
    """Whether the first segment is mostly the planted one."""
    rows = predictions(50_000, seed, weak)
    reference = predictions(50_000, seed + 10_000) if with_reference else None
    segments = evaluate(PLAIN | EXPLAIN, rows, reference=reference).segments
    if not segments:
        return False
    data = PLAIN["data"] | {"slices": ["both"]}
    pasted = PLAIN | {"data": data, "columns": {"both": f"planted and {segments[0].rule}"}}
    counts = evaluate(pasted, rows.with_columns(planted=weak)).metrics.filter(metric="rows", slice="both=true")
    both = counts["value"].sum()
    return both / (segments[0].rows + rows.filter(weak).height - both) >= LEAST_OVERLAP


def healthy_cases(seed):
    """By name: the data's settings, its rows and the reference."""
    always_weak = pl.col("c0") == "v0"
    return {
        "independent rows": ({}, predictions(10_000, seed), None),
        "clusters of 10, and weights": (
            {"cluster": "cluster", "weight": "w"},
            predictions(10_000, seed, NOWHERE, 10),
            None,
        ),
        "as weak in the reference": (
            {},
            predictions(10_000, seed, always_weak),
            predictions(5_000, seed + 10_000, always_weak),
        ),
    }


def seconds(config):
    """Of processor time, the best of two runs."""
    taken = []
    for _ in range(2):
        start = time.process_time()
        assert evaluate(config).passed
        taken.append(time.process_time() - start)
    return min(taken)


def time_ratios(rows):
    """The plain workload is that of churn.toml: two models, costs, two slicings and every default metric."""
    with tempfile.TemporaryDirectory() as folder:
        path = str(Path(folder, "rows.parquet"))
        frame = predictions(rows, 0, PLANTED["two ranges"])
        frame.with_columns(old=1 - pl.col("luck"), fee=100 + 800 * pl.col("x9")).write_parquet(path)
        reference = str(Path(folder, "reference.parquet"))
        predictions(rows // 10, 1).write_parquet(reference)
        plain = PLAIN | {
            "data": PLAIN["data"] | {"path": path, "slices": ["c0", "c9"]},
            "champion": {"score": "old"},
            "costs": {"tp": "0.2 * fee", "fp": "0.2 * fee", "fn": "fee"},
        }
        base = seconds(plain)
        for name, more in {
            "alone": {},
            "with a reference a tenth as large": {"reference": {"path": reference}},
        }.items():
            taken = seconds(plain | EXPLAIN | more)
            print(f"time, {name}: {taken:.2f} s against {base:.2f} s, {taken / base:.1f} times")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=20, help="of each kind of healthy data, and of all planted shapes")
    parser.add_argument("--rows", type=int, default=2_000_000, help="for the timing; 0 leaves it out")
    options = parser.parse_args()
    each = options.runs // len(PLANTED)
    for with_reference in (False, True):
        for place, (name, weak) in enumerate(PLANTED.items()):
            found = sum(is_found(weak, 1000 * place + seed, with_reference) for seed in range(each))
            print(f"found, {name}{', against a reference' if with_reference else ''}: {found} of {each}", flush=True)
    false = {}
    for seed in range(options.runs):
        for name, (data, rows, reference) in healthy_cases(seed).items():
            result = evaluate(PLAIN | EXPLAIN | {"data": PLAIN["data"] | data}, rows, reference=reference)
            false[name] = false.get(name, 0) + bool(result.segments)
    for name, count in false.items():
        print(f"false findings, {name}: {count} of {options.runs}")
    if options.rows:
        time_ratios(options.rows)


if __name__ == "__main__":
    main()
