"""The interval of a gap between two figures, recovered from the interval of each, so that their skew carries over.

That is the method of variance estimates recovery (Zou and Donner, 2008; for ratios Donner and Zou, 2012). For two
independent proportions it is Newcombe's interval. All arrays broadcast against each other.
"""

from typing import NamedTuple

import numpy as np

from evalsteps.engine.intervals import Bounds
from evalsteps.support.arrays import Array, ratio


class Reach(NamedTuple):
    """A figure, and how far its interval reaches to either side."""

    value: Array
    down: Array
    up: Array

    def end(self, sign: int) -> Array:
        return self.value + self.up if sign > 0 else self.value - self.down

    def times(self, sign: Array | float) -> "Reach":
        """`sign` is 1 or -1."""
        is_kept = np.greater(sign, 0)
        return Reach(sign * self.value, np.where(is_kept, self.down, self.up), np.where(is_kept, self.up, self.down))


def correlation(first: Array, second: Array) -> Array:
    """The correlation of two figures, from each bucket's influence on them: [..., bucket].

    It is 0 where that does not tell.

    A grouping with fewer buckets has merged those whose numbers are equal modulo its count.
    """
    buckets = min(first.shape[-1], second.shape[-1])
    if buckets == 0:
        return np.zeros(second.shape[:-1])
    first, second = (each.reshape(*each.shape[:-1], -1, buckets).sum(axis=-2) for each in (first, second))
    spreads = np.sqrt(np.square(first).sum(axis=-1) * np.square(second).sum(axis=-1))
    return np.nan_to_num(ratio((first * second).sum(axis=-1), spreads)).clip(-1, 1)


def of_difference(own: Reach, other: Reach, related: Array) -> Bounds:
    """The interval of own - other.

    Each arm is √(a² + b² - 2 r a b), from one's arm a and the other's opposite arm b.
    """

    def arm(a: Array, b: Array) -> Array:
        return np.asarray(np.sqrt(np.maximum(a * a + b * b - 2 * related * a * b, 0)))

    difference = own.value - other.value
    return difference - arm(own.down, other.up), difference + arm(own.up, other.down)


def of_relative_difference(own: Reach, other: Reach, related: Array) -> Bounds:
    """The interval of (own - other) / |other|. An end is NaN where the other figure may be 0."""
    sign = np.sign(other.value)
    size, related = other.times(sign), related * sign
    low = -_highest_ratio(own.times(-1), size, -related)
    return low - sign, _highest_ratio(own, size, related) - sign


def _highest_ratio(top: Reach, bottom: Reach, related: Array) -> Array:
    """For a bottom above 0: the R at which the interval of top - R × bottom ends at 0.

    That is the larger root of a R² - 2 b R + c = 0, in whichever of its two forms does not cancel.
    """
    arm = np.where(top.end(1) >= 0, bottom.down, bottom.up)
    a = np.square(bottom.value) - np.square(arm)
    b = top.value * bottom.value - related * top.up * arm
    c = np.square(top.value) - np.square(top.up)
    root = np.sqrt(np.maximum(b * b - a * c, 0))
    highest = np.where(b >= 0, ratio(b + root, a), ratio(c, b - root))
    return np.where((bottom.end(-1) > 0) | ((top.end(1) <= 0) & (b <= 0)), highest, np.nan)
