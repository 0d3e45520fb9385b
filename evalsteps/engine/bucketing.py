"""Other ways to put the rows into the jackknife's buckets than by the hash of their cluster or id."""

from dataclasses import dataclass

import numpy as np

from evalsteps.engine.layers import BUCKETS
from evalsteps.support.arrays import Ints


@dataclass(frozen=True)
class Rehashed:
    """Other random buckets. Each `salt` gives a draw of its own."""

    salt: int


@dataclass(frozen=True)
class ByRow:
    """Each row by itself, whatever its cluster."""


@dataclass(frozen=True, eq=False)
class ByDay:
    """Each bucket holds a day, or neighbouring days where there are more days than buckets."""

    ages: Ints  # of the days that have rows, in ascending order
    in_halves: bool = False  # every other block goes to the upper half of the buckets, for a split that spans all times

    def buckets(self, ages: Ints) -> Ints:
        if self.in_halves:
            blocks = self.ages.searchsorted(ages) * min(BUCKETS, len(self.ages)) // len(self.ages)
            return np.asarray(blocks // 2 + blocks % 2 * (BUCKETS // 2), np.uint8)
        places = self.ages.searchsorted(ages) * BUCKETS // len(self.ages)
        return in_order_of_time(BUCKETS).astype(np.uint8).take(places)


def in_order_of_time(buckets: int) -> Ints:
    """The numbers of `ByDay`'s buckets, from the newest days to the oldest.

    A bucket's number is its place with the bits reversed. So a layer with fewer buckets, which keeps the lowest bits,
    merges neighbours.
    """
    bits = buckets.bit_length() - 1
    return np.array([int(f"{place:0{bits}b}"[::-1], 2) for place in range(buckets)])


Bucketing = Rehashed | ByRow | ByDay | None
