"""How far a column has moved from the reference data."""

from functools import cache

import numpy as np

from evalsteps.metrics.axes import total_column
from evalsteps.metrics.base import NOT_NEGATIVE, Metric, View
from evalsteps.metrics.rows import ROWS, Sum
from evalsteps.support.arrays import Array, ratio

EVERY_COLUMN = "*"  # in a gate's metric
EMPTY_SHARE = 0.0001  # stands for a share of 0, whose logarithm is not finite


@cache
def bin_weights(column: str) -> Sum:
    """The weight in each of the column's bins: [bin, slice, 1]."""
    return Sum(
        f"bins of {column}", split=lambda rows: rows.bins[column], weighted_by="sample_weight", with_replicates=False
    )


def psi(name: str, column: str) -> Metric:
    weights = bin_weights(column)
    return Metric(
        name=name,
        meaning=f"How far the distribution of {column} is from the reference's. Below 0.1 is usually taken as stable.",
        needs="reference",
        direction=-1,
        range=NOT_NEGATIVE,
        sums=(weights,),
        reference_sums=(weights, ROWS),
        formula=lambda view: _stability_index(view[weights], view.reference(weights)),
        shape="none",
        undefined="the data or the reference has no rows here, or the column is empty in both",
        needs_labels=False,
        noise=lambda view: _noise(view, weights),
        family="psi",
        of_column=column,
    )


def _stability_index(current: Array, reference: Array) -> Array:
    """The population stability index, Σ (p − q) ln(p / q) over the bins: Jeffreys' (1946) divergence.

    Both are weights, [bin, slice, 1], and p and q their shares. The last bin is of empty cells. Returns [slice, 1].
    """
    p, q = _shares(current), _shares(reference)
    has_values = (current[:-1] + reference[:-1]).sum(axis=0) > 0
    return np.where(has_values, ((p - q) * np.log(p / q)).sum(axis=0), np.nan)


def _shares(weights: Array) -> Array:
    shares = ratio(weights, weights.sum(axis=0))
    return np.where(shares == 0, EMPTY_SHARE, shares)


def _noise(view: View, weights: Sum) -> Array:
    """What the index of two samples from one distribution stays under, 95 times in 100: [slice, 1].

    With n and m rows, the index is (1/n + 1/m) times a chi-square variable with one degree of freedom fewer than there
    are bins (Yurdakul, 2018). Its quantile is Wilson and Hilferty's (1931) approximation.
    """
    freedom = np.maximum(1, (view.reference(weights) > 0).sum(axis=0) - 1)
    quantile = freedom * (1 - 2 / (9 * freedom) + 1.645 * np.sqrt(2 / (9 * freedom))) ** 3
    return np.asarray(quantile * (ratio(1.0, total_column(view[ROWS])) + ratio(1.0, view.reference(ROWS))))
