"""A summary is a dict of tallies, and tallies merge."""

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from evalsteps.support.arrays import Array, Ints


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
        if self.terms is not None:
            sums = sums.astype(float, copy=False)  # earlier batches may have had no weights
        np.add.at(sums, self.cells, sums.dtype.type(1) if self.terms is None else self.terms)
        return sums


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
    return Sparse(size, cells, None if terms is None else terms.astype(float, copy=False))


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
        with np.errstate(all="ignore"):
            merged |= {key: part.added_to(merged.get(key)) for key, part in summary.items()}
    return merged


def condense(entries: Iterable[tuple[Hashable, Tally]], rows: int) -> Summary:
    """Adds up tallies with the same key. Sums with more cells than there are `rows` are shorter left row by row."""
    sums: dict[Hashable, Array] = {}
    others: dict[Hashable, Several] = {}
    for key, part in entries:
        is_worth_adding = isinstance(part, Dense) or (isinstance(part, Sparse) and part.size <= rows)
        if not is_worth_adding:
            others.setdefault(key, Several([])).parts.append(part)
            continue
        if key not in sums and isinstance(part, Sparse) and part.terms is None:
            sums[key] = np.zeros(part.size, np.int32)  # half the size, so more of it stays in the cache
        sums[key] = part.added_to(sums.get(key))
    return {**{key: Dense(each) for key, each in sums.items()}, **others}
