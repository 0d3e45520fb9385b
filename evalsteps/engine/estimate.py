"""A figure in every slice of a grouping, and its interval at any confidence."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from evalsteps.engine.intervals import Bounds, z_for
from evalsteps.metrics.axes import ALL_ROWS
from evalsteps.result.encoding import number
from evalsteps.result.rows import Figure
from evalsteps.support.arrays import Array, Mask

_NOTABLY_WIDER = 1.1


class Interval(NamedTuple):
    """Each array is [slice]. The ends always hold the value."""

    low: Array
    high: Array
    has_runs: Mask  # whether it is notably wider because errors come in runs
    has_tail: Mask  # likewise, because of large rows that the sample may lack


@dataclass(frozen=True, kw_only=True)
class Estimate:
    """Each array is [slice]. NaN stands for no value, or no interval. The functions take the normal quantile z."""

    value: Array
    rows: Array
    approximation_error: Array  # how far approximation can have moved the value
    rounding: Array  # how far floating point can have
    influence: Array  # [slice, bucket]: how far each bucket of rows moves the value
    range: tuple[float, float]
    bounds_at: Callable[[float], Bounds]  # from the jackknife
    stretch_at: Callable[[float], Array] | None = None  # for errors in runs; see runs.py
    scenarios_at: Callable[[float], Sequence[Array]] = lambda z: ()  # the values with more large rows; see tails.py

    def interval(self, confidence: float = 0.95) -> Interval:
        z, value = z_for(confidence), self.value
        with np.errstate(all="ignore"):
            low, high = self.bounds_at(z)
            known = np.isfinite(low) & np.isfinite(high) & np.isfinite(value)
            low, high = np.fmin(low, value), np.fmax(high, value)

            stretch = self.stretch_at(z) if self.stretch_at else np.ones(len(value))
            if (stretch > 1).any():
                low = np.fmax(low - (stretch - 1) * (value - low), self.range[0])
                high = np.fmin(high + (stretch - 1) * (high - value), self.range[1])

            width = high - low
            for moved in self.scenarios_at(z):
                moved = np.where(np.isfinite(moved), moved, value).clip(*self.range)
                low, high = np.fmin(low, moved), np.fmax(high, moved)
            has_tail = high - low > _NOTABLY_WIDER * width
        return Interval(np.where(known, low, np.nan), np.where(known, high, np.nan), stretch > _NOTABLY_WIDER, has_tail)

    def bounds(self, confidence: float = 0.95) -> Bounds:
        return self.interval(confidence)[:2]

    def overall(self) -> Figure:
        """The figure of all rows, from the grouping that has no columns."""
        value, low, high = (number(each[ALL_ROWS]) for each in (self.value, *self.bounds()))
        return Figure(value=value, low=low, high=high)
