"""Metrics that take scores at their word, as probabilities."""

import numpy as np

from evalsteps.metrics.base import NOT_NEGATIVE, UNIT_RANGE, Metric, View, constant, rarest_class
from evalsteps.metrics.rows import CLASS_WEIGHT, WEIGHT, Rows, Sum
from evalsteps.support.arrays import Array, Ints, ratio

EPSILON = float(np.finfo(np.float64).eps)
CALIBRATION_BINS = 10


def _log_likelihood(rows: Rows) -> Array:
    if len(rows.scores) == 1:
        given = np.abs(rows.scores[0] + (rows.label - 1))
    else:
        given = np.zeros(len(rows.label))
        for index, score in enumerate(rows.scores):
            given += score * (rows.label == index)
    return np.asarray(np.log(np.clip(given, EPSILON, 1 - EPSILON, out=given), out=given))


def _squared_miss(rows: Rows) -> Array:
    if len(rows.scores) == 1:
        return np.asarray(np.square(rows.scores[0] - rows.label))
    return np.asarray(sum(np.square(score - (rows.label == index)) for index, score in enumerate(rows.scores)))


def calibration_bins(rows: Rows) -> tuple[Ints, int]:
    return np.minimum((rows.scores[0] * CALIBRATION_BINS).astype(np.int8), CALIBRATION_BINS - 1), CALIBRATION_BINS


LOG_LIKELIHOOD = Sum("log likelihood", _log_likelihood)
SQUARED_MISS = Sum("squared miss", _squared_miss)
OVERESTIMATE = Sum("overestimate", lambda rows: rows.scores[0] - rows.label, calibration_bins)


def _shares(view: View) -> Array:
    return ratio(view[CLASS_WEIGHT], view[WEIGHT])


def _entropy(view: View) -> Array:
    return np.asarray(-(_shares(view) * np.log(np.clip(_shares(view), EPSILON, 1 - EPSILON))).sum(0))


def _gini(view: View) -> Array:
    return np.asarray(1 - np.square(_shares(view)).sum(0))


def _brier(meaning: str, highest: float, naive_share: float) -> Metric:
    return Metric(
        "brier",
        meaning,
        "probabilities",
        -1,
        (0.0, highest),
        (SQUARED_MISS,),
        lambda view: ratio(view[SQUARED_MISS], view[WEIGHT]),
        "linear",
        naive=lambda view: naive_share * _gini(view),
    )


_LOG_LOSS = Metric(
    "log_loss",
    "The mean surprise at the true class, in natural logarithms. Confident mistakes weigh heavily.",
    "probabilities",
    -1,
    NOT_NEGATIVE,
    (LOG_LIKELIHOOD,),
    lambda view: ratio(-view[LOG_LIKELIHOOD], view[WEIGHT]),
    "linear",
    evidence=rarest_class,
    naive=_entropy,
)

BINARY = (
    _LOG_LOSS,
    _brier("The mean squared difference between probability and outcome.", 1.0, 0.5),
    Metric(
        "ece",
        "The mean gap between predicted and observed rates, over ten score bins of equal width.",
        "probabilities",
        -1,
        UNIT_RANGE,
        (OVERESTIMATE,),
        lambda view: ratio(abs(view[OVERESTIMATE]).sum(0), view[WEIGHT]),
        "none",
        naive=constant(0.0),
    ),
)
# Probabilities may sum to 1.02, which takes the worst row a hair above 2.
MULTICLASS = (_LOG_LOSS, _brier("The squared differences between probabilities and outcome, summed.", 2.0004, 1.0))
