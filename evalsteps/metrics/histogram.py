"""How weight is spread over scores or errors: finely for a metric's value, coarsely per bucket for its interval."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from evalsteps.metrics.axes import replicates, total_column
from evalsteps.support.arrays import Array, Ints, Mask, with_replicates

CELLS_AT_ONCE = 1 << 18  # slices are worked on in groups of about this many array cells, to bound the memory


@dataclass(frozen=True)
class Levels:
    """Some slices' weight at each level, lowest level first.

    A level holds the values from `low` to `high`. Where those differ, the order within it is unknown: `bound_side` asks
    for the order that makes the metric largest (1) or smallest (-1), which bounds the error of the approximation.
    """

    slices: Ints  # which slices of the grouping these are
    mass: Array  # [channel, slice, replicate, level]; the channels are negatives and positives, or just one
    low: Array  # [slice or 1, 1, level]
    high: Array
    bound_side: int = 0

    @property
    def order_unknown(self) -> Mask:
        """[slice or 1, 1, level]: whether a level may hold different values."""
        return self.high > self.low

    @property
    def bound_side_by_level(self) -> Array | float:
        """`bound_side` at the levels whose order is unknown, 0 at the others."""
        if not self.bound_side:
            return 0.0
        return np.where(self.order_unknown, float(self.bound_side), 0.0)


@dataclass(frozen=True)
class Histogram:
    """One grouping's weight by value, at two resolutions. Fine levels for every bucket would be too large."""

    fine: tuple[Levels, ...]  # with the total as their only replicate; a slice is in at most one of them
    by_bucket: Array  # [channel, slice, bucket, coarse level]
    coarse_levels: Array  # [slice, coarse level]: a typical value

    @property
    def slices(self) -> int:
        return int(self.by_bucket.shape[1])

    def coarse(self) -> Iterator[Levels]:
        """The coarse levels with all of their replicates, a few slices at a time and in order."""
        cells_per_slice = self.by_bucket.size // self.slices
        slices_at_once = max(1, CELLS_AT_ONCE // cells_per_slice)
        for start in range(0, self.slices, slices_at_once):
            slices = np.arange(start, min(start + slices_at_once, self.slices))
            mass = with_replicates(self.by_bucket[:, slices], axis=2)
            values = self.coarse_levels[slices, None]
            yield Levels(slices=slices, mass=mass, low=values, high=values)

    def measure(self, formula: Callable[[Levels], Array], bound_side: int) -> Array:
        """A formula's value and its jackknife: [slice, replicate]. A bound has no replicates, and is [slice, 1].

        replicate = fine value + (coarse replicate - coarse value), in which the error of coarse levels mostly cancels.
        """
        value = np.full((self.slices, 1), np.nan)
        for levels in self.fine:
            value[levels.slices] = formula(replace(levels, bound_side=bound_side))
        if bound_side:
            return value
        coarse = np.concatenate([formula(levels) for levels in self.coarse()])
        deviations = replicates(coarse) - total_column(coarse)
        return np.concatenate([value, value + deviations], axis=1)

    def minus(self, constants: Array) -> "Histogram":
        """The same histogram with one constant per slice taken from its values."""
        fine = []
        for levels in self.fine:
            shift = constants[levels.slices, None, None]
            fine.append(replace(levels, low=levels.low - shift, high=levels.high - shift))
        return replace(self, fine=tuple(fine), coarse_levels=self.coarse_levels - constants[:, None])
