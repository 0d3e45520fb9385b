"""Notes that catch common mistakes. They never change a verdict."""

import math
from collections.abc import Iterator

import numpy as np

from evalsteps.config import Config
from evalsteps.engine.prices import TwoWayPrices
from evalsteps.metrics.rows import Rows
from evalsteps.result import Note, Result
from evalsteps.result.untyped import overall
from evalsteps.support.words import figure, listing

FEW = 30


def notes_on_prices(config: Config, sample: Rows) -> Iterator[Note]:
    if config.costs and isinstance(sample.prices, TwoWayPrices):
        cells = sample.prices.cells
        if np.mean(np.less(cells.tp, 0) & np.greater(cells.fn, 0)) > 0.5:
            yield Note(
                "double_counted_gain",
                "tp is a gain and fn a loss. If both are the customer's value, keeping a customer counts twice and "
                "savings are overstated: enter it in one of the two cells, or use [campaign].",
            )


def notes_on_config(config: Config) -> Iterator[Note]:
    if not config.gates:
        yield Note("no_gates", "There are no gates, so no figure can fail this run. Add one under [[gates]].")
    for side, model in config.models.items():
        if model.cut is not None and model.threshold is None and (config.priced or model.score_kind == "rank"):
            why = "scores that only rank have no natural middle"
            why = "it is the cheapest only if both kinds of mistake cost the same" if config.priced else why
            yield Note("default_threshold", f"The {side} decides at 0.5 because no threshold is set, and {why}.")


def notes_on_figures(config: Config, result: Result) -> Iterator[Note]:
    for side in config.models:
        value = {name: row["value"] for name, row in overall(result, side).items() if row["value"] is not None}
        if (auc := value.get("roc_auc", value.get("roc_auc_macro", 1))) < 0.5 - 1e-9:
            advice = "Are the labels swapped, or is the score that of the other class?"
            yield Note("auc_below_half", f"The {side}'s AUC is {figure(auc)}, below the 0.5 of guessing. {advice}")
        if value.get("r2", 0) < 0:
            yield Note(
                "worse_than_mean", f"The {side} is worse than always predicting the mean: R² is {figure(value['r2'])}."
            )
        if config.models[side].policy and "ece" in value:
            yield from _on_calibration(side, value["ece"], value["prevalence"], overall(result, side)["ece"]["rows"])
    for matrix in result.document["confusion"][:1]:
        yield from _on_decisions(config, matrix["classes"], np.array(matrix["counts"]))
    if any("approximate_within" in row for row in result.document["metrics"]):
        names = dict.fromkeys(row["metric"] for row in result.document["metrics"] if "approximate_within" in row)
        most = max((row.get("approximate_within", 0.0) for row in overall(result).values()), default=0.0)
        yield Note(
            "approximate",
            f"{listing(names)} come from fine bins, and over all rows are off by {most:.2g} at most. Each "
            "figure's bound is its approximate_within; exact = true under [compute] turns this off.",
        )


def _on_calibration(side: str, ece: float, prevalence: float, rows: int) -> Iterator[Note]:
    noise = math.sqrt(10 * prevalence * (1 - prevalence) / rows)
    if ece > noise + 0.15 * min(prevalence, 1 - prevalence):
        yield Note(
            "poorly_calibrated",
            f"expected_cost takes the {side}'s scores as probabilities, but they are off by {figure(ece, digits=2)} "
            f"on average, where {figure(prevalence, 'share')} are positive. Calibrate them, or use a threshold.",
        )


def _on_decisions(config: Config, classes: list[str], counts: np.ndarray) -> Iterator[Note]:
    actual, total = counts.sum(1), counts.sum()
    if np.count_nonzero(actual) > 1 and counts.trace() <= actual.max() * (1 + 1e-12):
        yield Note(
            "no_better_than_majority",
            f"Accuracy is {figure(counts.trace() / total, 'share')}, and always guessing {classes[actual.argmax()]!r} "
            f"gives {figure(actual.max() / total, 'share')}. Judge the model by its costs, or by recall and precision.",
        )
    never = [name for name, rows, called in zip(classes, actual, counts.sum(0), strict=True) if rows and not called]
    if never and config.task == "multiclass":
        yield Note("class_never_predicted", f"Never predicted: {listing(never)}. In averages their precision is 0.")
    if config.task == "binary" and not config.data.weight and 0 < actual.min() < FEW <= total:
        yield Note(
            "few_in_class",
            f"Only {actual.min():,.0f} of the rows are {classes[actual.argmin()]!r}, and most figures rest on those. "
            'Mind the intervals, or gate with judge = "pessimistic".',
        )
