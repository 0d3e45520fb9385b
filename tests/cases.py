"""Cases for the laws. Each seed draws a task, a metric, slices, periods, labels, weights and formats.

A new feature joins the laws by becoming one more draw in `draw`.
"""

import datetime
import os
import random
import shutil
from dataclasses import dataclass
from pathlib import Path

import polars as pl
import pytest
from deltalake import write_deltalake

from evalsteps import Config, metrics

from helpers import ANIMALS, COSTS, OWN, binary, judged, multiclass, regression, settings

DAY = datetime.date(2026, 3, 29)
_TIMES = int(os.environ.get("EVALSTEPS_TEST_SWEEP", 1))


def seeds(count):
    """So many cases, or with EVALSTEPS_TEST_SWEEP=N, N times as many. `make test` takes the first third."""
    cases = [pytest.param(seed, marks=[pytest.mark.slow] * (3 * seed >= count)) for seed in range(count * _TIMES)]
    return pytest.mark.parametrize("seed", cases)


SEEDS = seeds(12)
MAKERS = {"binary": binary, "multiclass": multiclass, "regression": regression}
MATRIX = {"owl": {"cat": "fee", "dog": 9}, "cat": {"owl": 20}, "dog": {"cat": 5}}


@dataclass(frozen=True)
class Case:
    rows: pl.DataFrame
    data: dict
    sections: dict
    gate: dict  # without versus and limits
    labels_apart: bool
    formats: tuple  # of the data, the labels and the reference

    @property
    def metric(self):
        return Config(**settings(self.data, **self.sections)).catalog.find(self.gate["metric"])

    @property
    def far(self):
        """A difference that is possible, and far beyond any in these rows."""
        least, most = self.metric.range
        return min(1e6, 0.9 * (most - least))

    def against(self, versus, **more):
        limit = {"worse_by_at_most": 0} if self.metric.direction else {"min": 0, "max": 0}
        return self.gate | {"versus": versus, "name": "the gate"} | limit | more

    def run(self, gate, rows=None, reference=None):
        rows, sections = self.rows if rows is None else rows, dict(self.sections)
        if self.labels_apart:
            labels = write(rows.select("id", "y", "^model$").drop_nulls().reverse(), "labels", self.formats[1])
            sections["labels"] = sections.get("labels", {}) | {"path": labels}
            rows = rows.drop("y")
        sections["reference"] = {
            "path": write(self.rows if reference is None else reference, "before", self.formats[2])
        }
        Path("history").mkdir(exist_ok=True)
        path = write(rows, "now", self.formats[0])
        return judged(path, self.data, DAY, name="m", history={"path": "history"}, gates=[gate], **sections)


def write(rows, stem, form):
    """Besides the usual formats, each as another tool would spell the same values."""
    floats = [name for name, dtype in rows.schema.items() if dtype == pl.Float64]
    match form:
        case "parquet":
            rows.write_parquet(path := f"{stem}.parquet")
        case "narrow":
            narrow = [pl.col(name).cast(pl.Float32) for name in floats]
            rows.with_columns(*narrow, pl.col("id").cast(pl.Decimal(20, 4))).write_parquet(path := f"{stem}.parquet")
        case "delta":  # an earlier version's rows are still in its folder
            shutil.rmtree(path := f"{stem}.delta", ignore_errors=True)
            write_deltalake(path, rows.head(50).to_arrow())
            write_deltalake(path, rows.to_arrow(), mode="overwrite")
        case "csv":
            rows.write_csv(path := f"{stem}.csv")
        case "padded":
            as_floats = rows.with_columns(pl.col(pl.Int64).cast(pl.Float64))
            as_floats.write_csv(path := f"{stem}.csv", float_precision=5)
        case "german":
            rows.write_csv(path := f"{stem}.csv", separator=";", decimal_comma=True, float_precision=4)
        case "json":
            rows.write_ndjson(path := f"{stem}.jsonl")
    return path


FORMATS = ("parquet", "narrow", "csv", "padded", "german", "json", "delta")


def draw(seed):
    choose = random.Random(seed).choice
    task = list(MAKERS)[seed % 3]
    rows = MAKERS[task](1200, seed).with_columns(pl.col(pl.Float64).round(4))
    rows = rows.with_columns(price=pl.col("id") % 3 * 9.5 + 0.4, got=pl.col("id") // 10 % 4 == 0)
    data, sections = {"id": "id", "min_label_coverage": 0}, {"task": task, "metrics": OWN[task]}
    data |= choose([{}, {"weight": "w"}, {"cluster": "fee"}, {"slices": ["tier"]}])
    if task == "binary":
        campaign = {"value": "fee", "offer": "0.2 * fee", "acceptance": 0.01}  # the offer does nothing in these rows
        sections |= choose([{}, {"costs": COSTS}, {"campaign": campaign | {"treated": "got"}}])
        sections["model"] = {"score": "p"} | choose([{"threshold": 0.3}, {"top": 0.4}])
    elif task == "multiclass":
        sections |= choose([{}, {"costs": {"matrix": MATRIX}}])
    else:
        sections |= choose(
            [{}, {"costs": {"over": 1, "under": "fee"}, "baselines": [{"name": "b", "prediction": "old"}]}]
        )
    if choose([False, True]):
        rows = rows.with_columns(y=pl.when(pl.col("id") % 10 > 0).then("y"))
    if choose([False, True]):
        rows = rows.with_columns(at=DAY - pl.duration(days=7 + pl.col("id") % 14))
        data |= {"time": "at", "window": "28d", "period": "1w"}
        sections["labels"] = {"mature_after": "7d"}

    can_draw_on = {"rows", "errors", "decisions", "scores", "probabilities"}
    if sections.keys() & {"costs", "campaign"}:
        can_draw_on.add("costs")
    names = [metric.name for metric in metrics.defaults(task, ANIMALS) if metric.needs in can_draw_on]
    names += [name for name in metrics.EXAMPLES[task] if "[" not in name]
    if task == "regression" and seed % 2:
        rows = rows.with_columns(low=pl.col("p").round() - 6, high=pl.col("p").round() + 4)
        sections["model"] = {"prediction": "p", "quantiles": {"0.1": "low", "0.9": "high"}}
        names += ["band_coverage", "band_width"] * 3
    name = choose(names if seed % 4 else ["mine"]).replace("[cat]", "[Cat]")
    gate = {"metric": name} | choose([{}, {"by": "tier"}, {"by": "price"}, {"where": {"price": "9.90"}}])
    return Case(rows, data, sections, gate, choose([False, True]), tuple(choose(FORMATS) for _ in range(3)))
