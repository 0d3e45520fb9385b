"""How far a column has moved from the reference data."""

from functools import cache

import numpy as np

from evalsteps.metrics.axes import total_column
from evalsteps.metrics.base import NOT_NEGATIVE, UNIT_RANGE, Metric, View
from evalsteps.metrics.rows import ROWS, SAMPLE_WEIGHT, Sum
from evalsteps.support.arrays import Array, ratio

PSI, MISSING, UNSEEN_SHARE = FAMILIES = ("psi", "missing", "unseen")
SEEN, UNSEEN, EMPTY = STATES = range(3)  # of a cell: whether the reference has its like
EVERY_COLUMN = "*"  # in a gate's metric
EMPTY_SHARE = 0.0001  # stands for a share of 0, whose logarithm is not finite


def name_of(family: str, column: str) -> str:
    return f"{family}[{column}]"


@cache
def bin_weights(column: str) -> Sum:
    """The weight in each of the column's bins: [bin, slice, 1]."""
    return Sum(
        f"bins of {column}",
        split=lambda rows: rows.bins[column],
        weighted_by="sample_weight",
        with_replicates=False,
        of_column=column,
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
        family=PSI,
        of_column=column,
    )


@cache
def state_weights(column: str, with_replicates: bool) -> Sum:
    """The weight of the column's cells in each state: [state, slice, replicate]."""
    return Sum(
        f"states of {column}",
        split=lambda rows: (rows.states[column], len(STATES)),
        weighted_by="sample_weight",
        with_replicates=with_replicates,
        of_column=column,
    )


def share(family: str, name: str, column: str, with_replicates: bool = True) -> Metric:
    """`missing` or `unseen`."""
    weights, is_missing = state_weights(column, with_replicates), family == MISSING
    return Metric(
        name=name,
        meaning=(
            f"The share of rows in which {column} is empty; 1 if the column has vanished."
            if is_missing
            else f"The share of rows in which {column} is outside the reference's range or categories."
        ),
        needs="columns" if is_missing else "reference",
        direction=-1,
        range=UNIT_RANGE,
        sums=(weights, SAMPLE_WEIGHT),
        formula=lambda view: _missing(view[weights]) if is_missing else _unseen(view[weights]),
        shape="proportion",
        evidence=lambda view: view[SAMPLE_WEIGHT],
        undefined="no row has a weight above 0" if is_missing else "the column has no values here",
        needs_labels=False,
        family=family,
        of_column=column,
    )


def _missing(weights: Array) -> Array:
    return ratio(weights[EMPTY], weights.sum(axis=0))


def _unseen(weights: Array) -> Array:
    """The share of all rows that hold a new value. A column without values is no evidence that none is new."""
    return np.where(weights[SEEN] + weights[UNSEEN] > 0, ratio(weights[UNSEEN], weights.sum(axis=0)), np.nan)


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
