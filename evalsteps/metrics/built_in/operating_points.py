"""The recall that scores reach within a false positive rate."""

from dataclasses import replace

import numpy as np

from evalsteps.metrics.axes import replicates, total_column
from evalsteps.metrics.base import UNIT_RANGE, Metric, View, constant, rarest_class
from evalsteps.metrics.built_in.decisions import NEGATIVE, POSITIVE
from evalsteps.metrics.built_in.discrimination import SCORE, at_or_above
from evalsteps.metrics.histogram import Histogram, Levels
from evalsteps.metrics.rows import CLASS_WEIGHT
from evalsteps.support.arrays import Array, ratio

_Z_FOR_SLOPE = 1.96  # the slope of the ROC curve is taken across the rate's 95% interval
_SLACK = 1.2  # on the rate's standard error, which equals the rate at one false positive
_ROUNDING = 1e-12  # so that 5 of 100 negatives are within 0.05


def recall_at_fpr(name: str, rate: float) -> Metric:
    return Metric(
        name=name,
        meaning=f"The highest recall of any threshold that flags at most {100 * rate:g}% of the negative rows.",
        needs="scores",
        direction=1,
        range=UNIT_RANGE,
        sums=(),
        formula=lambda view: view.once((recall_at_fpr, rate), lambda: _with_replicates(view, rate)),
        shape="logit",
        evidence=rarest_class,
        # The cut-off is found from the negatives above it.
        support=lambda view: np.minimum(
            view[CLASS_WEIGHT][POSITIVE], (rate + _ROUNDING) * view[CLASS_WEIGHT][NEGATIVE]
        ),
        support_in_words="positive class or allowance of false positives",
        histograms=lambda classes: [SCORE],
        naive=constant(rate),
        undefined="the labels are all of one class",
    )


def _with_replicates(view: View, rate: float) -> Array:
    """[slice, replicate]. The jackknife of a step function is erratic, so the replicates are linearised:

    replicate = recall + Δ recall - slope × Δ rate (Hsieh and Turnbull, 1996),

    with both Δ taken at the fixed cut-off. The last term is the cut-off's move, which holds the rate where it is.
    """
    histogram = view.histogram(SCORE)
    rates = np.full(histogram.slices, rate)
    recall = _recall_within(histogram, rates, view.bound_side)
    if view.bound_side:
        return recall[:, None]
    rate_moves = np.concatenate([_share_moves(each.mass[0], rates[each.slices]) for each in histogram.coarse()])
    recall_moves = np.concatenate([_share_moves(each.mass[1], recall[each.slices]) for each in histogram.coarse()])
    reach = _Z_FOR_SLOPE * np.sqrt(np.square(rate_moves).sum(axis=-1))
    lowest, highest = (rates - reach).clip(0, 1), (rates + reach).clip(0, 1)
    rise = _recall_within(histogram, highest) - _recall_within(histogram, lowest)
    slope = np.nan_to_num(ratio(rise, highest - lowest))
    # Where the rate allows not even one false positive, nothing says how far the cut-off is from its true place.
    slope = np.where(reach <= _Z_FOR_SLOPE * rates * _SLACK, slope, np.nan) if rate else np.full_like(slope, np.nan)
    moved = recall[:, None] + recall_moves - slope[:, None] * rate_moves
    return np.concatenate([recall[:, None], moved], axis=1)


def _recall_within(histogram: Histogram, rates: Array, bound_side: int = 0) -> Array:
    """[slice], and so is `rates`."""
    recall = np.full(histogram.slices, np.nan)
    for levels in histogram.fine:
        recall[levels.slices] = _recall_of_levels(replace(levels, bound_side=bound_side), rates[levels.slices])
    return recall


def _recall_of_levels(levels: Levels, rates: Array) -> Array:
    """[slice]. No threshold splits a tie. A level that holds different scores is split pro rata, or for a bound."""
    negative, positive = levels.mass  # each [slice, 1, level]
    all_negatives = negative.sum(axis=-1, keepdims=True)
    room_left = (rates[:, None, None] + _ROUNDING) * all_negatives - (at_or_above(negative) - negative)
    is_whole = negative <= room_left
    is_split = levels.order_unknown & (room_left >= 0) & ~is_whole
    share_if_split = ratio(room_left, negative) if levels.bound_side == 0 else float(levels.bound_side > 0)
    found = (positive * np.where(is_split, share_if_split, is_whole)).sum(axis=-1)
    return np.where(all_negatives[..., 0] > 0, ratio(found, positive.sum(axis=-1)), np.nan)[:, 0]


def _share_moves(mass: Array, shares: Array) -> Array:
    """[slice, bucket left out]: how the share above a cut-off moves, for the cut-off that has `shares` above it.

    `mass` is one class's [slice, replicate, level]. Every row of the level at the cut-off counts in part, which varies
    less than rows that count in whole or not at all, so the moves are stretched to make up for that.
    """
    of_all_rows = ratio(mass[:, :1], mass[:, :1].sum(axis=-1, keepdims=True))
    share = shares[:, None]
    room_left = share[..., None] - (at_or_above(of_all_rows) - of_all_rows)
    counted = np.nan_to_num(ratio(room_left, of_all_rows)).clip(0, 1)
    above = ratio((mass * counted).sum(axis=-1), mass.sum(axis=-1))
    variance = (of_all_rows * np.square(counted)).sum(axis=-1) - np.square(share)
    stretch = np.sqrt(np.where(variance > _ROUNDING, ratio(share * (1 - share), variance), 0))
    return np.asarray(stretch * (replicates(above) - total_column(above)))
