"""Metrics of numeric predictions. An error is the label minus the prediction."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from evalsteps.metrics.base import ANY_NUMBER, NOT_NEGATIVE, UNIT_RANGE, Formula, Metric, View, constant
from evalsteps.metrics.quantiles import ERROR, LIGHTEST, distribution, quantile, woodruff
from evalsteps.metrics.rows import WEIGHT, Rows, Sum
from evalsteps.support.arrays import Array, ratio

SIGNED = Sum("error", lambda rows: rows.error)
SQUARED = Sum("squared error", lambda rows: np.square(rows.error))
ABSOLUTE = Sum("absolute error", lambda rows: np.abs(rows.error))
LARGEST = Sum("largest error", lambda rows: np.abs(rows.error), peak=True)
RELATIVE = Sum("relative error", lambda rows: np.abs(rows.error / np.where(rows.label == 0, 1.0, rows.label)))
ZERO_LABELS = Sum("zero labels", lambda rows: rows.label == 0, shared=True)


def _mean(of: Sum) -> Formula:
    return lambda view: ratio(view[of], view[WEIGHT])


def _r2(view: View) -> Array:
    # Sums about the labels' median: raw sums of squares cancel to nonsense when labels are far from 0.
    about_median = view.baselines(None)[-1]
    spread = about_median[SQUARED] - ratio(np.square(about_median[SIGNED]), view[WEIGHT])
    return 1 - ratio(view[SQUARED], np.where(spread > 1e-12 * about_median[SQUARED][:, :1], spread, 0))


def _zero(view: View) -> Array:
    return np.zeros(len(view[WEIGHT]))


def _mad(view: View) -> Array:
    median = quantile(replace(view, bound_side=0), 0.5)
    centre = median[:, 0]
    mad = quantile(view, 0.5, centre)
    if view.bound_side:
        ends = [distribution(replace(view, bound_side=bound_side), 0.5).at(0.5) for bound_side in (-1, 1)]
        return np.asarray(mad + view.bound_side * (ends[1] - ends[0])[:, None])
    # With skewed errors, the distances move with the median that they are taken from.
    moved = median - median[:, :1]
    step = 2 * np.sqrt(np.square(moved).sum(-1))
    before, after = (distribution(view, 0.5, centre + side * step).at(0.5) for side in (-1, 1))
    return np.asarray(mad + np.nan_to_num(ratio(after - before, 2 * step))[:, None] * moved)


def _declare(name: str, meaning: str, sums: tuple[Sum, ...], formula: Formula, **rest: Any) -> Metric:
    settings: dict[str, Any] = {"direction": -1, "range": NOT_NEGATIVE, "shape": "linear", "naive": "baselines", **rest}
    return Metric(name, meaning, "errors", sums=sums, formula=formula, **settings)


def _of_ranks(name: str, meaning: str, formula: Formula, **rest: Any) -> Metric:
    return _declare(name, meaning, (LIGHTEST,), formula, histograms=lambda classes: [ERROR], **rest)


def absolute_error(name: str, share: float) -> Metric:
    return _of_ranks(
        name,
        f"The size of error that {100 * share:g}% of the rows stay within.",
        lambda view: quantile(view, share, _zero(view)),
        bounds=lambda view, z: woodruff(view, z, share, _zero(view)),
    )


def within(name: str, tolerance: float) -> Metric:
    def is_close(rows: Rows) -> Any:
        # 1.1 - 1.0 is a hair above 0.1 in floats.
        return np.abs(rows.error) <= tolerance + 4e-16 * (np.abs(rows.label) + tolerance)

    close = Sum(f"within {tolerance!r}", is_close)
    meaning = f"The share of rows with an error of at most {tolerance:g}."
    return _declare(name, meaning, (close,), _mean(close), direction=1, range=UNIT_RANGE, shape="proportion")


_UNSIGNED: dict[str, Any] = {"direction": 0, "range": ANY_NUMBER, "naive": constant(0.0)}

REGRESSION = (
    _declare(
        "r2",
        "The share of the labels' variance that is explained. Below 0 is worse than predicting the mean.",
        (SIGNED, SQUARED),
        _r2,
        direction=1,
        range=(-math.inf, 1.0),
        shape="log",
        remark=lambda value: "That is worse than always predicting the mean." if value < 0 else "",
        naive=constant(0.0),
        undefined="every label is the same, so there is no variance to explain",
    ),
    _declare("rmse", "The root of the mean squared error.", (SQUARED,), lambda v: np.sqrt(_mean(SQUARED)(v))),
    _declare("mae", "The mean size of the errors.", (ABSOLUTE,), _mean(ABSOLUTE)),
    _declare(
        "mape",
        "The mean size of the errors, each as a fraction of its label.",
        (RELATIVE, ZERO_LABELS),
        lambda view: np.where(view[ZERO_LABELS][:, :1] > 0, np.nan, _mean(RELATIVE)(view)),
        undefined="a label is 0, and an error cannot be a fraction of that",
    ),
    _declare("max_error", "The size of the largest error.", (LARGEST,), lambda view: view[LARGEST], shape="none"),
    _declare("mean_error", "The mean error: above 0, predictions are too low.", (SIGNED,), _mean(SIGNED), **_UNSIGNED),
    _of_ranks(
        "median_error",
        "The median error: above 0, most predictions are too low.",
        lambda view: quantile(view, 0.5),
        bounds=lambda view, z: woodruff(view, z, 0.5),
        **_UNSIGNED,
    ),
    _of_ranks("mad", "The median distance of the errors from their median: a spread that outliers leave alone.", _mad),
    absolute_error("median_absolute_error", 0.5),
)
