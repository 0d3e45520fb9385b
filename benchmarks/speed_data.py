"""Writes those of speed.py's data that FOLDER lacks: speed_data.py FOLDER ROWS [NAME...]"""

import sys
from pathlib import Path

import numpy as np
import polars as pl
from make_churn import make

from evalsteps.cli.demo.retention import write_demo

LABEL_COLUMNS = ["customer_id", "churned"]


def many_classes(rows, classes=100):
    rng = np.random.default_rng(7)
    label, logits = rng.integers(0, classes, rows), rng.normal(size=(classes, rows))
    logits[label, np.arange(rows)] += 3
    chances = np.exp(logits) / np.exp(logits).sum(axis=0)
    names = pl.Series([f"c{at}" for at in range(classes)])
    columns = {"id": np.arange(rows), "label": names.gather(label), "region": rng.integers(0, 5, rows)}
    return pl.DataFrame(columns | dict(zip(names, chances, strict=True)))


def write(name, path, rows, scan):
    """`scan` gives other data by its name."""
    match name:
        case "small":
            write_demo(path)
        case "churn.parquet":
            make(rows).write_parquet(path)
        case "churn.csv":
            scan("churn.parquet").sink_csv(path)
        case "slices.parquet":
            store = pl.format("s{}", pl.col("customer_id") % 997)
            scan("churn.parquet").with_columns(region=store).collect().write_parquet(path)
        case "classes.parquet":
            many_classes(rows // 50).write_parquet(path)
        case "reference.parquet":
            make(rows // 10, seed=99).write_parquet(path)
        case "parts":
            path.mkdir(exist_ok=True)
            for part in range(10):
                make(rows, part, part * rows).write_parquet(path / f"{part}.parquet")
        case "large.parquet":
            scan("parts").sink_parquet(path)
        case "text_ids.parquet":
            scan("parts").with_columns(customer_id=pl.format("customer-{}", "customer_id")).sink_parquet(path)
        case "1x_scores.parquet" | "10x_scores.parquet":
            scan("parts" if name.startswith("10x") else "churn.parquet").drop("churned").sink_parquet(path)
        case "1x_labels.parquet" | "10x_labels.parquet":
            labels = scan("parts" if name.startswith("10x") else "churn.parquet").select(LABEL_COLUMNS).collect()
            labels.sample(fraction=1, shuffle=True, seed=0).write_parquet(path)


def main(folder, rows, names):
    def made(name):
        # Under another name until it is whole, so that a run which was stopped leaves nothing that looks done.
        if not (folder / name).exists():
            write(name, folder / f"unfinished_{name}", rows, lambda other: pl.scan_parquet(made(other)))
            (folder / f"unfinished_{name}").rename(folder / name)
        return folder / name

    for name in names:
        made(name)


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]), sys.argv[3:])
