"""How weight is spread over scores or errors: finely for a metric's value, coarsely per bucket for its interval."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from evalsteps.support.arrays import Array, Ints, with_replicates

CELLS_AT_ONCE = 1 << 18


@dataclass(frozen=True)
class Levels:
    """Some slices' weight at each level, lowest level first.

    A level holds the values from `low` to `high`. Where those differ, the order within it is unknown: `bound_side` asks
    for the order that makes the metric largest (1) or smallest (-1), which bounds the error of the approximation.
    """

    slices: Ints
    mass: Array  # [channel, slice, replicate, level]; the channels are negatives and positives, or just one
    low: Array  # [slice or 1, 1, level]
    high: Array
    bound_side: int = 0

    @property
    def tilt(self) -> Array | float:
        """`bound_side` at the levels whose order is unknown, 0 at the others."""
        return self.bound_side * (self.high > self.low).astype(float) if self.bound_side else 0.0


@dataclass(frozen=True)
class Histogram:
    fine: tuple[Levels, ...]
    by_bucket: Array  # [channel, slice, bucket, coarse level]
    coarse_levels: Array  # [slice, coarse level]

    @property
    def slices(self) -> int:
        return int(self.by_bucket.shape[1])

    def coarse(self) -> Iterator[Levels]:
        count = max(1, CELLS_AT_ONCE // self.by_bucket[:, 0].size)
        for start in range(0, self.slices, count):
            slices = np.arange(start, min(start + count, self.slices))
            levels = self.coarse_levels[slices, None]
            yield Levels(slices, with_replicates(self.by_bucket[:, slices], axis=2), levels, levels)

    def measure(self, formula: Callable[[Levels], Array], bound_side: int) -> Array:
        """The fine value, then replicates that differ from it as the coarse ones differ from the coarse value."""
        value = np.full((self.slices, 1), np.nan)
        for steps in self.fine:
            value[steps.slices] = formula(replace(steps, bound_side=bound_side))
        if bound_side:
            return value
        rough = np.concatenate([formula(steps) for steps in self.coarse()])
        return np.concatenate([value, value + (rough[:, 1:] - rough[:, :1])], axis=1)

    def minus(self, constants: Array) -> "Histogram":
        """The same ranking with one constant per slice taken from its values."""
        shifts = [constants[steps.slices, None, None] for steps in self.fine]
        fine = (replace(s, low=s.low - by, high=s.high - by) for s, by in zip(self.fine, shifts, strict=True))
        return Histogram(tuple(fine), self.by_bucket, self.coarse_levels - constants[:, None])
