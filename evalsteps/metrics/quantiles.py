"""Quantiles of the errors, or of their distance from a centre.

A jackknife of a quantile is erratic, so the uncertainty is found for the share of rows below it, and carried over
through the distribution (Woodruff).
"""

from dataclasses import dataclass

import numpy as np

from evalsteps.metrics.base import HistogramOf, View
from evalsteps.metrics.histogram import Levels
from evalsteps.metrics.rows import EVIDENCE, Sum
from evalsteps.support.arrays import Array, Ints, ratio

ERROR = HistogramOf("error")
LIGHTEST = Sum(
    "lightest", lambda rows: -np.ones(len(rows.label)) if rows.weight is None else -rows.weight, shared=True, peak=True
)
_Z = 1.96
_THIN = 30


@dataclass(frozen=True)
class Distribution:
    parts: list[tuple[Ints, Array, Array]]  # slices, their values in order, and the weight up to each
    unit: Array  # the weight that counts as one row, per slice
    drift: Array  # how far the share below a value moves in each replicate, per sqrt(share * (1 - share))

    def at(self, share: Array | float) -> Array:
        """The mean value over one row's worth of weight: numpy's linear quantile, when weights are repetitions."""
        found = np.full(len(self.unit), np.nan)
        shares = np.broadcast_to(share, found.shape)
        for slices, values, up_to in self.parts:
            total = up_to[:, -1:]
            unit = np.maximum(self.unit[slices, None], 1e-9 * total)
            start = shares[slices, None] * (total - unit)
            overlap = np.diff(np.clip(up_to - start, 0, unit), prepend=0)
            found[slices] = (ratio(overlap, overlap.sum(-1, keepdims=True)) * values).sum(-1)
        return found


def distribution(view: View, share: float, centre: Array | None = None, ranked: HistogramOf = ERROR) -> Distribution:
    histogram = view.histogram(ranked)
    parts = []
    for steps in histogram.fine:
        values, mass = _in_order(steps, centre, view.bound_side)
        parts.append((steps.slices, values[:, 0], mass[:, 0].cumsum(-1)))
    drift = [_drift(_in_order(steps, centre, 0)[1], share) for steps in histogram.coarse()]
    return Distribution(parts, np.minimum(1.0, -view[LIGHTEST][:, 0]), np.concatenate(drift))


def quantile(view: View, share: float, centre: Array | None = None) -> Array:
    """With replicates along the line that the distribution follows around the quantile."""
    spread = distribution(view, share, centre)
    value = spread.at(share)
    lower, upper = _share_bounds(view, spread, share, _Z)
    down, up = value - spread.at(lower), spread.at(upper) - value
    # At the edge of a tie one side is flat; the step on the other side is what may happen.
    reach = np.where(np.minimum(down, up) > 0, down + up, 2 * np.maximum(down, up))
    moved = ratio(reach, upper - lower)[:, None] * np.sqrt(share * (1 - share)) * spread.drift
    return np.concatenate([value[:, None], value[:, None] - moved], axis=1)


def woodruff(view: View, z: float, share: float, centre: Array | None = None) -> tuple[Array, Array]:
    spread = distribution(view, share, centre)
    lower, upper = _share_bounds(view, spread, share, z)
    low, high = spread.at(lower), spread.at(upper)
    rows = view[EVIDENCE][:, 0]
    # Too few rows on one side, and the sample's extreme is no bound for the quantile.
    unsure = (max(share, 1 - share) ** rows > np.exp(-z * z)) | ((low == high) & (rows < _THIN))
    return np.where(unsure, np.nan, low), np.where(unsure, np.nan, high)


def _share_bounds(view: View, spread: Distribution, share: float, z: float) -> tuple[Array, Array]:
    # The variance of the share is share * (1 - share) / n for this n. Rows can be less evidence, not more.
    per_row = np.maximum(np.square(spread.drift).sum(-1), ratio(1.0, view[EVIDENCE][:, 0]))
    reach = z * np.sqrt(share * (1 - share) * per_row) + per_row / 2
    return np.clip(share - reach, 0, 1), np.clip(share + reach, 0, 1)


def _drift(mass: Array, share: float) -> Array:
    """Taken at the coarse edge that is nearest to `share`."""
    below = ratio(mass.cumsum(-1), mass.sum(-1, keepdims=True))
    overall = below[:, :1]
    inside = (overall > 1e-12) & (overall < 1 - 1e-12)
    nearest = np.where(inside, abs(overall - share), np.inf).argmin(-1, keepdims=True)
    there = np.take_along_axis(below, nearest, -1)[..., 0]
    drift = ratio(there[:, 1:] - there[:, :1], np.sqrt(np.maximum(there[:, :1] * (1 - there[:, :1]), 0)))
    return np.where(inside.any(-1), drift, 0.0)


def _in_order(steps: Levels, centre: Array | None, bound_side: int) -> tuple[Array, Array]:
    low, high, mass = steps.low, steps.high, steps.mass[0]
    if centre is not None:
        low, high = low - centre[steps.slices, None, None], high - centre[steps.slices, None, None]
        low, high = np.maximum(0, np.maximum(low, -high)), np.maximum(abs(low), abs(high))
    values = (low, low + (high - low) / 2, high)[bound_side + 1]
    if centre is None:
        return values, mass
    order = values.argsort(-1, kind="stable")
    return np.take_along_axis(values, order, -1), np.take_along_axis(mass, order, -1)
