"""Metrics that read scores as probabilities.

A function of `Rows` returns [row], and one of a `View` returns [slice, replicate]. p is a predicted probability, y is 1
for the row's own class and 0 for the others, and π is a class's share of the weight.
"""

from functools import partial

import numpy as np

from evalsteps.metrics.base import NOT_NEGATIVE, UNIT_RANGE, Metric, View, all_weight, constant, rarest_class
from evalsteps.metrics.rows import CLASS_WEIGHT, WEIGHT, Rows, Sum
from evalsteps.support.arrays import Array, Ints, ratio

EPSILON = float(np.finfo(np.float64).eps)  # probabilities are kept this far from 0 and 1 before a logarithm
CALIBRATION_BINS = 10
# A row's probabilities may sum to 1.02, which takes the worst row to 1² + 1² + 0.02².
_WORST_MULTICLASS_BRIER = 2.0004


def _probability_of_label(rows: Rows) -> Array:
    """The probability of each row's own class, in a new array, which the caller may overwrite."""
    if len(rows.scores) == 1:
        # p for a positive row and 1 - p for a negative one, faster than np.where.
        return np.asarray(np.abs(rows.scores[0] + (rows.label - 1)))
    probability = np.zeros(len(rows.label))
    for index, score in enumerate(rows.scores):
        probability += score * (rows.label == index)
    return probability


def _log_likelihood(rows: Rows) -> Array:
    """ln p of the row's own class."""
    probability = _probability_of_label(rows)
    np.clip(probability, EPSILON, 1 - EPSILON, out=probability)
    return np.asarray(np.log(probability, out=probability))


def _squared_miss(rows: Rows) -> Array:
    """Σ (p - y)² over the classes; in a binary task, of the positive class alone."""
    if len(rows.scores) == 1:
        return np.asarray(np.square(rows.overestimate))
    by_class = (np.square(score - (rows.label == index)) for index, score in enumerate(rows.scores))
    return np.asarray(sum(by_class))


def calibration_bins(rows: Rows) -> tuple[Ints, int]:
    """Bins of equal width. A score of 1 is in the last one."""
    bins = (rows.scores[0] * CALIBRATION_BINS).astype(np.int8)
    return np.minimum(bins, CALIBRATION_BINS - 1), CALIBRATION_BINS


LOG_LIKELIHOOD = Sum("log likelihood", term=_log_likelihood)
SQUARED_MISS = Sum("squared miss", term=_squared_miss)
OVERESTIMATE = Sum("overestimate", term=lambda rows: rows.overestimate, split=calibration_bins)


def _log_loss(view: View) -> Array:
    """The mean of -ln p of the row's own class: the logarithmic score (Good, 1952)."""
    return ratio(-view[LOG_LIKELIHOOD], view[WEIGHT])


def _brier(view: View) -> Array:
    """The mean of Σ (p - y)² (Brier, 1950)."""
    return ratio(view[SQUARED_MISS], view[WEIGHT])


def _expected_calibration_error(view: View) -> Array:
    """Σ |Σ (p - y)| / n, the outer sum over the bins and the inner one over a bin's rows (Naeini et al., 2015)."""
    return ratio(abs(view[OVERESTIMATE]).sum(axis=0), view[WEIGHT])


def _class_shares(view: View) -> Array:
    """π: [class, slice, replicate]"""
    return ratio(view[CLASS_WEIGHT], view[WEIGHT])


def _entropy(view: View) -> Array:
    """-Σ π ln π: the log loss of predicting π for every row."""
    shares = _class_shares(view)
    log_shares = np.log(np.clip(shares, EPSILON, 1 - EPSILON))
    return np.asarray(-(shares * log_shares).sum(axis=0))


def _gini_impurity(view: View) -> Array:
    """1 - Σ π²: the Brier score, summed over all classes, of predicting π for every row."""
    return np.asarray(1 - np.square(_class_shares(view)).sum(axis=0))


_probability_metric = partial(Metric, needs="probabilities", direction=-1)

_LOG_LOSS = _probability_metric(
    name="log_loss",
    meaning="The mean surprise at the true class, in natural logarithms. Confident mistakes weigh heavily.",
    range=NOT_NEGATIVE,
    sums=(LOG_LIKELIHOOD,),
    formula=_log_loss,
    per_row=lambda rows: -_log_likelihood(rows),
    shape="linear",
    evidence=rarest_class,
    support=all_weight,
    naive=_entropy,
)

BINARY = (
    _LOG_LOSS,
    _probability_metric(
        name="brier",
        meaning="The mean squared difference between probability and outcome.",
        range=UNIT_RANGE,
        sums=(SQUARED_MISS,),
        formula=_brier,
        per_row=_squared_miss,
        shape="linear",
        naive=lambda view: 0.5 * _gini_impurity(view),  # only one of the two classes counts
    ),
    _probability_metric(
        name="ece",
        meaning="The mean gap between predicted and observed rates, over ten score bins of equal width.",
        range=UNIT_RANGE,
        sums=(OVERESTIMATE,),
        formula=_expected_calibration_error,
        shape="none",
        naive=constant(0.0),
    ),
)
MULTICLASS = (
    _LOG_LOSS,
    _probability_metric(
        name="brier",
        meaning="The squared differences between probabilities and outcome, summed.",
        range=(0.0, _WORST_MULTICLASS_BRIER),
        sums=(SQUARED_MISS,),
        formula=_brier,
        per_row=_squared_miss,
        shape="linear",
        naive=_gini_impurity,
    ),
)
