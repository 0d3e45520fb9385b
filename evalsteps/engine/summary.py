"""A summary is a dict of tallies, and tallies merge."""

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from evalsteps.support.arrays import Array, Ints

CELLS_PER_ROW = 1  # a sum with more cells is shorter left row by row


class Tally(Protocol):
    def added_to(self, earlier: Any) -> Any:
        """`earlier` is None for the first. It belongs to the merge, and may be changed in place."""


Summary = Mapping[Hashable, Tally]
Merged = Mapping[Hashable, Any]


@dataclass(frozen=True)
class Dense:
    """A sum for each cell."""

    sums: NDArray[Any]

    def added_to(self, earlier: Array | None) -> Array:
        if earlier is None:
            return self.sums.astype(float)
        earlier += self.sums
        return earlier


@dataclass(frozen=True)
class Sparse:
    """Sums that are still to be taken: each row's cell, and its term."""

    size: int
    cells: Ints
    terms: Array | None

    def added_to(self, earlier: Array | None) -> Array:
        sums = np.zeros(self.size) if earlier is None else earlier
        np.add.at(sums, self.cells, 1.0 if self.terms is None else self.terms.astype(float, copy=False))
        return sums

    def summed(self) -> Dense:
        """Sums the terms as a sparse matrix of one row, whose repeated entries add up.

        Unlike numpy, scipy lets other threads run.
        """
        cells = self.cells.astype(np.int32, copy=False)
        # scipy does not check this. Without its sign, a negative cell is a large one.
        assert cells.view(np.uint32).max(initial=0) < self.size
        terms = _ones(len(cells)) if self.terms is None else np.broadcast_to(self.terms, cells.shape)
        row = csr_array((terms, cells, np.array([0, len(cells)], np.int32)), shape=(1, self.size))
        return Dense(row.toarray()[0])


@lru_cache(maxsize=4)
def _ones(count: int) -> Ints:
    return np.ones(count, np.int32)


@dataclass(frozen=True)
class Peaks:
    """The largest term in each cell."""

    largest: Array

    def added_to(self, earlier: Array | None) -> Array:
        return self.largest if earlier is None else np.maximum(earlier, self.largest)


@dataclass(frozen=True)
class Kept:
    """Columns that are kept whole, for exact ranks."""

    columns: tuple[NDArray[Any] | None, ...]

    def added_to(self, earlier: list[Any] | None) -> list[Any]:
        return [*(earlier or ()), self.columns]


@dataclass(frozen=True)
class Several:
    """Tallies under one key that have not been added up yet."""

    parts: list[Tally]

    def added_to(self, earlier: Any) -> Any:
        for part in self.parts:
            earlier = part.added_to(earlier)
        return earlier


def tally(cells: Ints, terms: NDArray[Any] | None, size: int) -> Tally:
    """The sum of the terms in each of `size` cells; without terms, the count."""
    if terms is None:
        return Sparse(size, cells, None)
    return Sparse(size, cells, terms.astype(np.int32 if terms.dtype == bool else float, copy=False))


def weighted(terms: NDArray[Any], weight: Array | None) -> NDArray[Any]:
    """A row of weight 0 adds 0, even if its term is not finite, as it may be where there is no label."""
    if weight is None:
        return terms
    product: NDArray[Any] = terms * weight
    if terms.dtype.kind == "f" and not np.isfinite(product.sum()):
        product[weight == 0] = 0
    return product


def merge(summaries: Iterable[Summary]) -> Merged:
    merged: dict[Hashable, Any] = {}
    for summary in summaries:
        add_to(merged, summary)
    return merged


def add_to(merged: dict[Hashable, Any], summary: Summary) -> None:
    with np.errstate(all="ignore"):
        merged |= {key: part.added_to(merged.get(key)) for key, part in summary.items()}


def condense(entries: Iterable[tuple[Hashable, Tally]], rows: int) -> Summary:
    """Adds up the tallies of a batch of so many `rows` that have the same key."""
    summary: dict[Hashable, Tally] = {}
    for key, part in entries:
        if isinstance(part, Sparse) and part.size <= CELLS_PER_ROW * rows:
            part = part.summed()
        earlier = summary.get(key)
        if isinstance(earlier, Dense) and isinstance(part, Dense):
            summary[key] = Dense(earlier.sums + part.sums)
        else:
            summary[key] = part if earlier is None else Several([earlier, part])
    return summary
