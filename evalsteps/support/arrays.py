"""Names for arrays, and the few operations on them that several modules share."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]  # of 64-bit floats, which numpy's own annotations often cannot tell
Ints = NDArray[Any]  # of integers
Mask = NDArray[np.bool_]
Amount = Array | float  # per row, or the same for all


def ratio(top: Amount, bottom: Amount) -> Array:
    """top / bottom, with NaN, never 0 or infinity, where the denominator is 0."""
    with np.errstate(all="ignore"):
        return np.where(np.equal(bottom, 0), np.nan, np.divide(top, bottom))


def pick(mask: Mask, chosen: Amount, other: Amount) -> Array:
    """np.where for finite numbers. Multiplying is as exact, and much faster on a mask without pattern."""
    if chosen is other:
        return np.broadcast_to(chosen, mask.shape)
    picked: Array = mask * chosen
    adds_nothing = not isinstance(other, np.ndarray) and other == 0
    if not adds_nothing:
        picked += ~mask * other
    return picked


def with_replicates(by_bucket: Array, axis: int = -1) -> Array:
    """From a sum per bucket to the total, followed by the total without each bucket in turn.

    Along `axis`, G buckets become 1 + G replicates.
    """
    total = by_bucket.sum(axis, keepdims=True)
    return np.concatenate([total, total - by_bucket], axis)


def run_starts(ordered: NDArray[Any]) -> Mask:
    """Marks the first of each run of equal values: [3, 3, 5] gives [True, False, True]."""
    starts = np.ones(len(ordered), bool)
    np.not_equal(ordered[1:], ordered[:-1], out=starts[1:])
    return starts
