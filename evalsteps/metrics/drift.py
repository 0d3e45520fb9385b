"""How far a column has moved from the reference data."""

import numpy as np

from evalsteps.metrics.base import NOT_NEGATIVE, Metric, View
from evalsteps.metrics.rows import Sum
from evalsteps.support.arrays import Array, ratio

EMPTY_SHARE = 0.0001
# The drift step takes these sums itself, since its rows need be neither labelled nor mature.
DRIFT_ROWS = Sum("drift rows", shared=True)
REFERENCE_ROWS = Sum("reference rows", shared=True)


def histogram(column: str, of: str = "current") -> Sum:
    """The weight in each of the column's bins."""
    return Sum(f"{of} histogram of {column}", shared=True)


def noise(view: View, column: str) -> Array:
    """What the PSI of two samples from one distribution stays under, 95 times in 100.

    That PSI is (1/n + 1/m) times a chi-square variable, whose quantile is Wilson and Hilferty's approximation.
    """
    freedom = np.maximum(1, (view[histogram(column, "reference")] > 0).sum(0) - 1)
    quantile = freedom * (1 - 2 / (9 * freedom) + 1.645 * np.sqrt(2 / (9 * freedom))) ** 3
    return np.asarray(quantile * (ratio(1.0, view[DRIFT_ROWS]) + ratio(1.0, view[REFERENCE_ROWS])))


def psi(name: str, column: str) -> Metric:
    def formula(view: View) -> Array:
        """Σ (p - q) ln(p / q)."""
        shares = [ratio(each, each.sum(0)) for each in (view[histogram(column)], view[histogram(column, "reference")])]
        now, then = (np.where(each == 0, EMPTY_SHARE, each) for each in shares)
        return np.asarray(((now - then) * np.log(now / then)).sum(0))

    meaning = f"How far the distribution of {column} is from the reference's. Below 0.1 is usually taken as stable."
    undefined = "the data or the reference has no rows here"
    return Metric(
        name,
        meaning,
        "reference",
        -1,
        NOT_NEGATIVE,
        (),
        formula,
        "none",
        undefined=undefined,
        needs_labels=False,
        family="psi",
        of_column=column,
        noise=lambda view: noise(view, column),
    )
