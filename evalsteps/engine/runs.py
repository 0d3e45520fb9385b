"""Errors that come in runs: how much wider an interval must be, where rows that are near in time are alike.

A figure's variance is taken three times: from the rows' own buckets, from whole days, and from the slow swings across
days. A coarser one counts only where a test finds that the finer one misses something, so independent rows keep their
interval. Arrays are [slice, block] or [slice], where a block is a day or a few neighbouring days.
"""

from dataclasses import dataclass

import numpy as np
from scipy import special

from evalsteps.engine.bucketing import in_order_of_time
from evalsteps.engine.intervals import Spread, student
from evalsteps.metrics.axes import replicates, total_column
from evalsteps.support.arrays import Array, Mask, ratio

_LEVEL = 0.02  # of each test
_MOST_LOPSIDED = 3  # how many times the spread on one side of the median block that of all blocks may be
_FEWEST_FOR_SWINGS = 12  # blocks
_FEWEST_COSINES = 4
# Many slices together make any small bias significant, so what they show must also be this large.
_LEAST_POOLED_RATIO, _LEAST_POOLED_CORRELATION = 1.3, 0.15
_STEP_SHARE, _STEP_F = 0.75, 30  # of the variance that one step must explain, and its F statistic


@dataclass(frozen=True)
class Runs:
    by_rows: Spread
    variances: Array  # [days or swings, slice]; NaN where the test found nothing
    degrees_of_freedom: Array  # likewise
    trust: Array  # [down or up, slice]: the share of their standard errors that counts for each arm

    @classmethod
    def of(cls, by_rows: Spread, figure: Array, rows: Array) -> "Runs":
        """`figure` and its number of `rows` are [slice, replicate], and each replicate leaves one block out."""
        residuals, shares = _in_order(figure, rows)
        residuals = _without_step(residuals, shares)
        of_days, of_swings = _of_days(residuals, shares, by_rows), _of_swings(residuals, shares)
        variances, degrees = np.stack([of_days, of_swings], axis=1)
        return cls(by_rows, variances, degrees, np.stack([_trust(sign * residuals, shares) for sign in (1, -1)]))

    def stretch(self, z: float) -> Array:
        """[down or up, slice]: the factor for each arm of the interval, which is at least 1."""
        arms = student(z, self.degrees_of_freedom) * np.sqrt(self.variances)
        own = student(z, self.by_rows.degrees_of_freedom) * self.by_rows.error
        return np.asarray(np.fmax(1, self.trust * ratio(np.fmax.reduce(arms), own)))


def _in_order(figure: Array, rows: Array) -> tuple[Array, Array]:
    """Each block's part of the figure's error, and its share of the rows. The blocks that have rows come first."""
    order = in_order_of_time(replicates(rows).shape[-1])
    shares = np.nan_to_num(1 - ratio(replicates(rows), total_column(rows)))[:, order]
    # Leaving out a block moves a mean by its part, divided by the share of the rows that remain.
    parts = (total_column(figure) - replicates(figure))[:, order] * (1 - shares)
    filled_first = np.argsort(shares == 0, axis=-1, kind="stable")[:, : max(2, (shares > 0).sum(axis=-1).max())]
    parts, shares = (np.take_along_axis(each, filled_first, axis=-1) for each in (parts, shares))
    parts = np.where(shares > 0, parts, 0)
    return parts - shares * parts.sum(axis=-1, keepdims=True), shares


def _without_step(residuals: Array, shares: Array) -> Array:
    """Takes out one overwhelming change of level. A model that broke last week must not be excused as noisy."""
    before, weight = residuals.cumsum(axis=-1), shares.cumsum(axis=-1)
    gains = np.where(weight < 1 - 1e-9, np.square(before) * ratio(1.0, weight * (1 - weight)), 0)
    last = np.nan_to_num(gains).argmax(axis=-1, keepdims=True)  # the last block before the step
    before, weight = (np.take_along_axis(each, last, axis=-1) for each in (before, weight))
    levels = np.where(np.arange(shares.shape[-1]) <= last, ratio(before, weight), ratio(-before, 1 - weight))
    rest = residuals - shares * levels
    whole, left = (np.square(each).sum(axis=-1) for each in (residuals, rest))
    blocks = (shares > 0).sum(axis=-1)
    is_step = (whole - left > _STEP_SHARE * whole) & ((whole - left) * (blocks - 2) > _STEP_F * left) & (blocks > 3)
    return np.where(is_step[:, None], rest, residuals)


def _trust(residuals: Array, shares: Array) -> Array:
    """For the lower arm. Some broken days raise the variance as much as the figure, and would so excuse themselves.

    They cannot raise the spread of the lower half of the blocks about their median, so that sets a limit.
    """
    blocks = (shares > 0).sum(axis=-1, keepdims=True)
    levels = ratio(residuals, shares)  # NaN without rows, which sorts last
    median = np.take_along_axis(np.sort(levels, axis=-1), np.maximum(blocks - 1, 0) // 2, axis=-1)
    below = np.nansum(np.square(shares * np.minimum(levels - median, 0)), axis=-1)
    return np.asarray(np.fmin(1, _MOST_LOPSIDED * np.sqrt(ratio(2 * below, np.square(residuals).sum(axis=-1)))))


def _of_days(residuals: Array, shares: Array, by_rows: Spread) -> tuple[Array, Array]:
    """With blocks as clusters: Σ residual² / (1 - share) (Bell and McCaffrey, 2002), if an F test finds it larger."""
    variance = ratio(np.square(residuals), 1 - shares).sum(axis=-1)
    degrees = np.maximum(ratio(1.0, np.square(shares).sum(axis=-1)) - 1, 1)
    times = ratio(variance, np.square(by_rows.error))
    is_found = special.fdtrc(degrees, by_rows.degrees_of_freedom, times) < _LEVEL
    if len(known := np.flatnonzero(np.isfinite(times))) > 1:
        pooled, all_degrees = np.average(times[known], weights=degrees[known]), degrees[known].sum()
        is_common = np.median(times[known]) > _LEAST_POOLED_RATIO  # one broken slice says nothing of the others
        is_found |= is_common and special.chdtrc(all_degrees, pooled * all_degrees) < _LEVEL
    return np.where(is_found, variance, np.nan), degrees


def _of_swings(residuals: Array, shares: Array) -> tuple[Array, Array]:
    """The equal-weighted cosine estimate (Lazarus, Lewis, Stock and Watson, 2018), if neighbouring blocks correlate.

    With g blocks, it is the mean over j = 1 ... ν of 2 (Σ residual_b cos(π j (b + ½) / g))², where ν = 0.4 g^(2/3).
    """
    blocks = (shares > 0).sum(axis=-1)
    cosines = np.maximum(np.round(0.4 * blocks ** (2 / 3)), _FEWEST_COSINES)
    angles = np.pi * ratio(np.arange(shares.shape[-1]) + 0.5, blocks[:, None])
    squares = [
        2 * np.square((residuals * np.cos(j * angles)).sum(axis=-1)) * (j <= cosines)
        for j in range(1, int(cosines.max()) + 1)
    ]
    return np.where(_neighbours_correlate(residuals, blocks), np.sum(squares, axis=0) / cosines, np.nan), cosines


def _neighbours_correlate(residuals: Array, blocks: Array) -> Mask:
    """Among g independent blocks, the correlation at lag 1 has a standard error of 1 / √g."""
    related = ratio((residuals[:, 1:] * residuals[:, :-1]).sum(axis=-1), np.square(residuals).sum(axis=-1))
    is_known, least = np.isfinite(related) & (blocks >= _FEWEST_FOR_SWINGS), -special.ndtri(_LEVEL)
    is_found = related * np.sqrt(blocks) > least
    if is_known.sum() > 1:
        pooled = np.average(related[is_known], weights=blocks[is_known])
        is_found |= pooled > _LEAST_POOLED_CORRELATION and pooled * np.sqrt(blocks[is_known].sum()) > least
    return np.asarray(is_found & is_known)
