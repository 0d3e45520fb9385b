"""How the sums of all groupings are laid out: small groupings are crossed and summed as one layer."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from evalsteps.support.arrays import Ints
from evalsteps.support.errors import ConfigError

BUCKETS, FEWEST_BUCKETS = 256, 32
MAX_SLICES_BY_CLASSES = 50_000
_MOST_CROSSED_SLICES = 128
_CELLS_PER_SUM = 2 * BUCKETS**2  # of slices, classes and buckets


@dataclass(frozen=True)
class Layer:
    """Crossing saves a pass over the rows for each grouping. A sum is laid out as [slice, slice, ..., bucket]."""

    groupings: tuple[int, ...]  # their places among the table's
    sizes: tuple[int, ...]
    buckets: int

    @property
    def slices(self) -> int:
        return math.prod(self.sizes)

    def cells(self, slice_codes: Sequence[Ints], buckets: Ints) -> Ints:
        """Each row's place in that layout. `slice_codes` has each row's slice, for every grouping of the table."""
        cells = (buckets & np.uint8(self.buckets - 1)).astype(np.int32)
        for axis, grouping in enumerate(self.groupings):
            if self.sizes[axis] > 1:
                stride = math.prod(self.sizes[axis + 1 :]) * self.buckets
                cells += slice_codes[grouping] * stride
        return cells


def layers_of(sizes: Sequence[int], classes: int, may_cross: bool) -> tuple[Layer, ...]:
    """`sizes` has the number of slices in each grouping."""
    classes = max(2, classes)
    if sum(sizes) * classes > MAX_SLICES_BY_CLASSES:
        raise ConfigError(
            f"{sum(sizes):,} slices of {classes:,} classes are more than {MAX_SLICES_BY_CLASSES:,} combinations, "
            "the limit"
        )
    layers: list[Layer] = []
    for grouping in sorted(range(len(sizes)), key=lambda grouping: sizes[grouping]):
        size = sizes[grouping]
        if layers and may_cross and _fits_one_layer(layers[-1].slices * size, classes):
            last = layers.pop()
            layers.append(Layer((*last.groupings, grouping), (*last.sizes, size), BUCKETS))
        else:
            layers.append(Layer((grouping,), (size,), _buckets_for(size, classes)))
    return tuple(layers)


def _fits_one_layer(slices: int, classes: int) -> bool:
    return slices <= _MOST_CROSSED_SLICES and _buckets_for(slices, classes) == BUCKETS


def _buckets_for(slices: int, classes: int) -> int:
    """A power of two: fewer where there are many slices, which bounds the memory."""
    affordable = 1 << int(math.log2(_CELLS_PER_SUM / (slices * classes)))
    return min(BUCKETS, max(FEWEST_BUCKETS, affordable))
