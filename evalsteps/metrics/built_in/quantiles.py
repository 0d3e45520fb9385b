"""Quantiles of the errors, or of their distance from a centre.

A jackknife of a quantile is erratic, so the uncertainty is found for the share of rows below it, and carried over
through the distribution (Woodruff, 1952). Throughout, p is `share`, and `centre` has one value per slice.
"""

from dataclasses import dataclass

import numpy as np

from evalsteps.metrics.axes import replicates, total, total_column
from evalsteps.metrics.base import HistogramOf, View
from evalsteps.metrics.histogram import Levels
from evalsteps.metrics.rows import EVIDENCE, Rows, Sum
from evalsteps.support.arrays import Array, Ints, ratio

ERROR = HistogramOf("error")

_Z_FOR_SLOPE = 1.96  # the slope of the quantile function is taken across the 95% interval
_ROWS_TO_TRUST_A_TIE = 30  # with fewer rows, an interval of no width is withheld
_LEAST_UNIT = 1e-9  # as a share of all weight; a narrower window would be lost in rounding
_ROUNDING = 1e-12  # a share this close to 0 or 1 is taken for it


def _negated_weight(rows: Rows) -> Array:
    if rows.weight is None:
        return -np.ones(len(rows.label))
    return -rows.weight


# Minus the smallest weight, since a peak is a maximum.
LIGHTEST = Sum("lightest", term=_negated_weight, shared=True, peak=True)


@dataclass(frozen=True)
class Distribution:
    """Each slice's weighted distribution function."""

    # Groups of slices: which they are, their values in order, and the weight up to each value, both [slice, level].
    parts: list[tuple[Ints, Array, Array]]
    unit: Array  # [slice]: the weight that counts as one row
    # [slice, bucket left out]: how the share below the quantile deviates, divided by √(p (1 - p)).
    share_deviations: Array

    def at(self, share: Array | float) -> Array:
        """[slice]: the quantile at `share`, which is one number or one per slice.

        It is the mean value in a window of one row's weight, which starts at p × (all weight - one row's). When
        weights are repetitions, that is numpy's linear quantile (Hyndman and Fan, 1996, definition 7).
        """
        quantiles = np.full(len(self.unit), np.nan)
        shares = np.broadcast_to(share, quantiles.shape)
        for slices, values, weight_up_to in self.parts:
            all_weight = weight_up_to[:, -1:]
            width = np.maximum(self.unit[slices, None], _LEAST_UNIT * all_weight)
            start = shares[slices, None] * (all_weight - width)
            in_window_up_to = np.clip(weight_up_to - start, 0, width)
            in_window = np.diff(in_window_up_to, prepend=0)
            share_of_window = ratio(in_window, in_window.sum(axis=-1, keepdims=True))
            quantiles[slices] = (share_of_window * values).sum(axis=-1)
        return quantiles


def quantiles_of_sorted(values: Array, weights: Array, shares: Array) -> Array:
    """One slice's quantiles, defined as in `Distribution.at`."""
    weight_up_to, unit = weights.cumsum(), min(1.0, weights.min())
    # Only the values in a quantile's window count, so the others are left out. The last one tells all the weight.
    reach = 2 * max(unit, _LEAST_UNIT * weight_up_to[-1])
    firsts, lasts = (weight_up_to.searchsorted(shares * weight_up_to[-1] + side * reach) for side in (-1, 1))
    near = np.unique(np.concatenate([*map(np.arange, firsts, lasts + 1), [len(values)]]).clip(0, len(values) - 1))
    part = (np.zeros(1, int), values[None, near], weight_up_to[None, near])
    few = Distribution(parts=[part], unit=np.array([unit]), share_deviations=np.empty(0))
    return np.array([few.at(share)[0] for share in shares])


def distribution(view: View, share: float, centre: Array | None = None, of: HistogramOf = ERROR) -> Distribution:
    """The distribution of a histogram's values, or of their distances from `centre`, with a jackknife at `share`."""
    histogram = view.histogram(of)
    parts = []
    for levels in histogram.fine:
        values, mass = _in_order(levels, centre, view.bound_side)
        # Fine levels have the total as their only replicate.
        parts.append((levels.slices, values.squeeze(axis=1), mass.squeeze(axis=1).cumsum(axis=-1)))
    deviations = []
    for levels in histogram.coarse():
        _, mass = _in_order(levels, centre, bound_side=0)
        deviations.append(_share_deviations(mass, share))
    smallest_weight = -total(view[LIGHTEST])
    return Distribution(parts=parts, unit=np.minimum(1.0, smallest_weight), share_deviations=np.concatenate(deviations))


def quantile(view: View, share: float, centre: Array | None = None) -> Array:
    """[slice, replicate]: the quantile, with linearised replicates.

    replicate = quantile - slope × the deviation of the share below it (Bahadur, 1966), where the slope is that of the
    quantile function across Woodruff's interval.
    """
    values = distribution(view, share, centre)
    value = values.at(share)
    low_share, high_share = _share_bounds(view, values, share, _Z_FOR_SLOPE)
    down = value - values.at(low_share)
    up = values.at(high_share) - value
    # At the edge of a tie one side is flat; the step on the other side is what may happen.
    rise = np.where(np.minimum(down, up) > 0, down + up, 2 * np.maximum(down, up))
    slope = ratio(rise, high_share - low_share)
    moved = slope[:, None] * np.sqrt(share * (1 - share)) * values.share_deviations
    return np.concatenate([value[:, None], value[:, None] - moved], axis=1)


def woodruff(view: View, z: float, share: float, centre: Array | None = None) -> tuple[Array, Array]:
    """Woodruff's (1952) interval: the quantiles at the ends of the interval of p. Each bound is [slice], or NaN."""
    values = distribution(view, share, centre)
    low_share, high_share = _share_bounds(view, values, share, z)
    low = values.at(low_share)
    high = values.at(high_share)
    rows = total(view[EVIDENCE])
    # If all rows may well lie on one side of the true quantile, the sample's extreme is no bound for it.
    chance_all_on_one_side = max(share, 1 - share) ** rows
    too_few_rows = chance_all_on_one_side > np.exp(-z * z)
    thin_tie = (low == high) & (rows < _ROWS_TO_TRUST_A_TIE)
    withheld = too_few_rows | thin_tie
    return np.where(withheld, np.nan, low), np.where(withheld, np.nan, high)


def _share_bounds(view: View, values: Distribution, share: float, z: float) -> tuple[Array, Array]:
    """p ± (z √(p (1 - p) / n) + 1 / 2n), each [slice]: the normal interval, with a continuity correction.

    n is the effective number of rows that the jackknife implies, and at most the number of rows.
    """
    jackknife_variance = np.square(values.share_deviations).sum(axis=-1)
    one_over_n = np.maximum(jackknife_variance, ratio(1.0, total(view[EVIDENCE])))
    margin = z * np.sqrt(share * (1 - share) * one_over_n) + one_over_n / 2
    return np.clip(share - margin, 0, 1), np.clip(share + margin, 0, 1)


def _share_deviations(mass: Array, share: float) -> Array:
    """From [slice, replicate, coarse level] to [slice, bucket left out]: (F of the replicate - F) / √(F (1 - F)).

    F is the share of the weight below the coarse edge that is nearest to `share`. Dividing by its binomial spread lets
    the result stand for `share` itself. It is 0 where no edge has weight on both sides.
    """
    below = ratio(mass.cumsum(axis=-1), mass.sum(axis=-1, keepdims=True))
    below = below.swapaxes(1, 2)  # [slice, edge, replicate]
    of_all_rows = total(below)
    divides = (of_all_rows > _ROUNDING) & (of_all_rows < 1 - _ROUNDING)
    nearest_edge = np.where(divides, abs(of_all_rows - share), np.inf).argmin(axis=-1)
    at_edge = below[np.arange(len(below)), nearest_edge]
    overall = total_column(at_edge)
    binomial_spread = np.sqrt(np.maximum(overall * (1 - overall), 0))
    deviations = ratio(replicates(at_edge) - overall, binomial_spread)
    return np.where(divides.any(axis=-1, keepdims=True), deviations, 0.0)


def _in_order(levels: Levels, centre: Array | None, bound_side: int) -> tuple[Array, Array]:
    """Each level's value, or distance from `centre`, lowest first; and its weight, [slice, replicate, level]."""
    (mass,) = levels.mass
    if centre is None:
        return _value_between(levels.low, levels.high, bound_side), mass
    low = levels.low - centre[levels.slices, None, None]
    high = levels.high - centre[levels.slices, None, None]
    nearest = np.maximum(0, np.maximum(low, -high))  # 0 for the level that holds the centre
    farthest = np.maximum(abs(low), abs(high))
    distances = _value_between(nearest, farthest, bound_side)
    order = distances.argsort(axis=-1, kind="stable")
    return np.take_along_axis(distances, order, axis=-1), np.take_along_axis(mass, order, axis=-1)


def _value_between(low: Array, high: Array, bound_side: int) -> Array:
    """The value that stands for a level: its middle, or for a bound one of its ends."""
    if bound_side < 0:
        return low
    if bound_side > 0:
        return high
    return np.asarray(low + (high - low) / 2)
