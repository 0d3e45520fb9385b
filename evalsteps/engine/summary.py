"""A summary is a dict of tallies, and tallies merge."""

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from evalsteps.arrays import Array, Ints

Key = tuple[Hashable, ...]


class Tally(Protocol):
    def added_to(self, earlier: Any) -> Any:
        """`earlier` is None for the first. It belongs to the merge, and may be changed in place."""


Summary = Mapping[Key, Tally]
Merged = Mapping[Key, Any]


@dataclass(frozen=True)
class Dense:
    sums: NDArray[Any]

    def added_to(self, earlier: Array | None) -> Array:
        return self.sums.astype(float) if earlier is None else np.add(earlier, self.sums, out=earlier)


@dataclass(frozen=True)
class Sparse:
    """Sums with more cells than a batch has rows: the rows' cells are the shorter way to say them."""

    size: int
    cells: Ints
    terms: Array | None

    def added_to(self, earlier: Array | None) -> Array:
        sums = np.zeros(self.size) if earlier is None else earlier
        np.add.at(sums, self.cells, 1.0 if self.terms is None else self.terms)
        return sums


@dataclass(frozen=True)
class Peaks:
    largest: Array

    def added_to(self, earlier: Array | None) -> Array:
        return self.largest if earlier is None else np.maximum(earlier, self.largest)


@dataclass(frozen=True)
class Kept:
    """Columns that are kept whole, for exact ranks."""

    columns: tuple[NDArray[Any] | None, ...]

    def added_to(self, earlier: list[Any] | None) -> list[Any]:
        return [*(earlier or ()), self.columns]


def tally(cells: Ints, terms: NDArray[Any] | None, size: int) -> Tally:
    if size <= 2 * len(cells):
        return Dense(np.bincount(cells, terms, size))
    return Sparse(size, cells.astype(np.int32, copy=False), None if terms is None else terms.astype(float, copy=False))


def merge(summaries: Iterable[Summary]) -> Merged:
    merged: dict[Key, Any] = {}
    for summary in summaries:
        for key, part in summary.items():
            with np.errstate(all="ignore"):
                merged[key] = part.added_to(merged.get(key))
    return merged
