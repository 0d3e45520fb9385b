"""A figure in every slice of a grouping, and its interval at any confidence."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from evalsteps.engine.intervals import Bounds, z_at_every_look, z_for
from evalsteps.metrics.axes import ALL_ROWS
from evalsteps.result.encoding import number
from evalsteps.result.rows import Figure
from evalsteps.support.arrays import Array, Mask, ratio

NOTABLY_WIDER = 1.1


class Interval(NamedTuple):
    """Each array is [slice]. The ends always hold the value."""

    low: Array
    high: Array
    stretch: Array  # [down or up, slice]: how many times as long each arm is because errors come in runs
    has_tail: Mask  # whether it is notably wider because of large rows that the sample may lack

    @property
    def has_runs(self) -> Mask:
        return np.asarray(self.stretch.max(axis=0) > NOTABLY_WIDER)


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
    assumed_at: Callable[[float], Sequence[Array]] | None = None  # the values at both ends of an uncertain acceptance
    interim_rows: float | None = None  # so far, of a trial that may be looked at again
    instead: tuple[Mask, "Estimate"] | None = None  # the slices that take their interval from another estimate

    def interval(self, confidence: float = 0.95) -> Interval:
        with np.errstate(all="ignore"):
            rows = self.interim_rows
            own = self._widened(z_for(confidence) if rows is None else z_at_every_look(confidence, rows))
        if self.instead is None:
            return own
        slices, other = self.instead
        return Interval(*(np.where(slices, *pair) for pair in zip(other.interval(confidence), own, strict=True)))

    def _widened(self, z: float) -> Interval:
        value, (least, most) = self.value, self.range
        low, high = self.bounds_at(z)
        known = np.isfinite(low) & np.isfinite(high) & np.isfinite(value)
        low, high = np.fmin(low, value), np.fmax(high, value)

        arms = np.stack([value - low, high - value])
        if self.stretch_at:
            down, up = self.stretch_at(z)
            low, high = _stretched(value, low, down, least), _stretched(value, high, up, most)
        stretch = np.fmax(1, ratio(np.stack([value - low, high - value]), arms))

        width = high - low
        for moved in self.scenarios_at(z):
            moved = np.where(np.isfinite(moved), moved, value).clip(least, most)
            low, high = np.fmin(low, moved), np.fmax(high, moved)
        has_tail = high - low > NOTABLY_WIDER * width
        if self.assumed_at:  # independent of the rows, so the two add up as variances do
            moves = np.nan_to_num(np.array(self.assumed_at(z)) - value)
            low = np.fmax(least, value - np.hypot(value - low, moves.min(axis=0).clip(None, 0)))
            high = np.fmin(most, value + np.hypot(high - value, moves.max(axis=0).clip(0, None)))
        return Interval(np.where(known, low, np.nan), np.where(known, high, np.nan), stretch, has_tail)

    @property
    def of_rows_alone(self) -> "Estimate":
        """The estimate with the acceptance taken as known, as it must be between two figures that both assume it."""
        return replace(self, assumed_at=None, instead=self.instead and (self.instead[0], self.instead[1].of_rows_alone))

    def bounds(self, confidence: float = 0.95) -> Bounds:
        return self.interval(confidence)[:2]

    def overall(self) -> Figure:
        """The figure of all rows, from the grouping that has no columns."""
        value, low, high = (number(each[ALL_ROWS]) for each in (self.value, *self.bounds()))
        return Figure(value=value, low=low, high=high)


def _stretched(value: Array, end: Array, times: Array, bound: float) -> Array:
    """The end, so many times as far from the value. Towards a finite bound, that is on a logarithmic scale."""
    if math.isfinite(bound):
        moved = bound + (value - bound) * np.power(ratio(end - bound, value - bound), times)
    else:
        moved = value + times * (end - value)
    return np.where((times > 1) & np.isfinite(moved), moved, end)
