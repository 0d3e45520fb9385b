"""Names for the axes of sums and of figures.

Such an array ends in two axes: [..., slice, replicate]. Replicate 0 is taken over all of the slice's rows, and is
called the total. Each later one leaves one bucket of rows out: those are the jackknife's replicates.
"""

from evalsteps.support.arrays import Array

ALL_ROWS = 0  # the place of the one slice in the grouping that has no columns


def total(sums: Array) -> Array:
    """[..., slice]"""
    return sums[..., 0]


def total_column(sums: Array) -> Array:
    """[..., slice, 1]: the total, shaped to be combined with each replicate."""
    return sums[..., :1]


def replicates(sums: Array) -> Array:
    """[..., slice, bucket left out]"""
    return sums[..., 1:]


def overall(sums: Array) -> float:
    """The total of all rows, from a [slice, replicate] array of the grouping that has no columns."""
    return float(total(sums)[ALL_ROWS])
