"""The bins in which a watched column is counted: ranges of an ordered column, or categories."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import polars as pl

from evalsteps.metrics.built_in.drift import EMPTY, SEEN, UNSEEN
from evalsteps.metrics.built_in.quantiles import quantiles_of_sorted
from evalsteps.sources.cells.numbers import parse_text
from evalsteps.support.arrays import Array, Ints
from evalsteps.support.spellings import MISSING_WORDS, canonical
from evalsteps.table.features import quoting
from evalsteps.table.features.scales import Numbers, Scale, category_texts, factorized
from evalsteps.table.ids.hashing import hash_key

TIED_DECILES = 3
_HASHED_BINS = 2  # with more, chance alone would raise psi on few rows


class Placed(NamedTuple):
    """Each cell's bin and state."""

    bins: Ints
    states: Ints  # SEEN, UNSEEN or EMPTY


class DriftBins(ABC):
    """The last bin is for empty cells."""

    @property
    @abstractmethod
    def names(self) -> list[str]: ...

    @abstractmethod
    def place(self, cells: pl.Series, in_reference: bool) -> Placed: ...

    @cached_property
    def count(self) -> int:
        return len(self.names)


@dataclass(frozen=True)
class Unbinned(DriftBins):
    """Values that are too many for a bin each share a few by their hash, which shows if they collapse into one."""

    reason: str  # completes "columns with ..."
    are_numbers: bool = False

    @property
    def names(self) -> list[str]:
        return [*["(filled)"] * _HASHED_BINS, "(empty)"]

    def place(self, cells: pl.Series, in_reference: bool) -> Placed:
        texts = _texts(cells, self.are_numbers)
        is_empty, hashed = texts.is_null().to_numpy(), (hash_key(texts) % _HASHED_BINS).astype(np.int8)
        return Placed(np.where(is_empty, _HASHED_BINS, hashed), np.where(is_empty, EMPTY, SEEN))


@dataclass(frozen=True, kw_only=True)
class Categories(DriftBins):
    """A bin for each, and one for new values that are too many for that."""

    categories: tuple[str, ...]
    unquoted: frozenset[int] = frozenset()  # the bins whose value a result must not show
    known: frozenset[str] = frozenset()  # those of the reference, in their canonical spelling
    are_numbers: bool = False  # then NA is an empty cell, and not a category

    @property
    def names(self) -> list[str]:
        return [*self.categories, "(new values)", "(empty)"]

    def place(self, cells: pl.Series, in_reference: bool) -> Placed:
        distinct, among_distinct = factorized(cells)
        new, empty = self.count - 2, self.count - 1
        texts = _texts(category_texts(distinct), self.are_numbers)
        codes = np.array([empty if text is None else self._places.get(canonical(text), new) for text in texts])
        return Placed(codes.take(among_distinct), self._states.take(codes).take(among_distinct))

    @cached_property
    def _places(self) -> dict[str, int]:
        return {canonical(category): place for place, category in enumerate(self.categories)}

    @cached_property
    def _states(self) -> Ints:
        """The state of the cells in each bin."""
        return np.array([*(SEEN if each in self.known else UNSEEN for each in self._places), UNSEEN, EMPTY], np.int8)


def _texts(cells: pl.Series, are_numbers: bool) -> pl.Series:
    texts = parse_text(cells)
    return texts.set(texts.str.to_lowercase().is_in(MISSING_WORDS), None) if are_numbers else texts


@dataclass(frozen=True, kw_only=True)
class Ranges(DriftBins):
    """A bin up to and with each edge, one above them, and one for stray cells such as a ? among numbers."""

    edges: Array
    least_gap: float  # between two of the reference's values
    least: float  # of the reference's finite values
    most: float
    infinities: frozenset[float]  # those that the reference has
    recent_scale: Scale  # each source may have its own decimal mark, or form of date
    reference_scale: Scale
    is_named: bool  # by the config
    known_strays: tuple[str, ...] | None  # the reference's, or None if they are too many to tell new ones from

    @property
    def allows_strays(self) -> bool:
        return self.known_strays != ()

    @property
    def strays(self) -> int:
        return len(self.edges) + 1

    @property
    def names(self) -> list[str]:
        shown, names = self._shown, []
        for edge, next_float in zip(self.edges, np.nextafter(self.edges, np.inf), strict=True):
            names.append(f"below {shown(next_float)}" if next_float in self.edges else f"up to {shown(edge)}")
        names.append(f"above {shown(self.edges[-1])}")
        if len(set(names)) < len(names) and not self.is_named:
            names = [f"range {number} of {len(names)}" for number in range(1, len(names) + 1)]
        return [*names, f"(not {self.reference_scale.noun})", "(empty)"]

    def _shown(self, edge: float) -> str:
        """An edge is often a cell's value, so a long one is rounded."""
        is_long = abs(edge) >= quoting.LONG and not self.is_named and isinstance(self.reference_scale, Numbers)
        return self.reference_scale.shown(float(f"{edge:.3g}") if is_long else edge)

    def place(self, cells: pl.Series, in_reference: bool) -> Placed:
        values, unreadable = (self.reference_scale if in_reference else self.recent_scale).read(cells)
        # With so few edges, comparing with each is several times quicker than a binary search.
        places = np.zeros(len(values), np.int8)
        is_below_a_value = np.isin(np.nextafter(self.edges, np.inf), self.edges)
        for edge in self.edges + np.where(is_below_a_value, -1, 1) * self._slack(self.edges):
            places += (values > edge).view(np.int8)
        states = np.full(len(values), SEEN, np.int8)
        states[(values < self.least - self._slack(self.least)) | (values > self.most + self._slack(self.most))] = UNSEEN
        for infinity in self.infinities:
            states[values == infinity] = SEEN
        if (is_empty := np.isnan(values)).any():
            places[is_empty], states[is_empty] = self.strays + 1, EMPTY
        if unreadable is not None:
            is_stray = unreadable.to_numpy()
            places[is_stray], states[is_stray] = self.strays, self._states_of_strays(cells.filter(unreadable))
        return Placed(places, states)

    def _slack(self, values: Array | float) -> Array:
        """How far a trip through 32 bits may move a value, where that cannot make it another of the reference's."""
        return np.asarray(np.minimum(np.abs(values) * np.finfo(np.float32).eps, self.least_gap / 4))

    def _states_of_strays(self, cells: pl.Series) -> Ints | int:
        if self.known_strays is None:
            return SEEN
        is_known = parse_text(cells).is_in(pl.Series(self.known_strays, dtype=pl.String).implode())
        return np.where(is_known.to_numpy(), SEEN, UNSEEN)


def edges_of(values: Array, weights: Array) -> Array:
    """The deciles. Where one value has most of the weight, as 0 has in a sparse column, the others' deciles too.

    `values` are in order.
    """
    edges = _decile_edges(values, weights)
    median = values[weights.cumsum().searchsorted(weights.sum() / 2)]
    others = values != median
    if others.any() and weights[others].sum() < weights.sum() / 2:
        return np.union1d([np.nextafter(median, -np.inf), median], _decile_edges(values[others], weights[others]))
    return edges


def _decile_edges(values: Array, weights: Array) -> Array:
    """`values` are in order."""
    deciles = quantiles_of_sorted(values, weights, np.arange(1, 10) / 10)
    # A decile that falls on a value must be that value, or rounding decides which bin its ties are in.
    nearest = values[values.searchsorted(deciles - 1e-9 * abs(deciles)).clip(0, len(values) - 1)]
    deciles = np.where(np.isclose(nearest, deciles, rtol=1e-9, atol=0), nearest, deciles)
    edges, repeats = np.unique(deciles, return_counts=True)
    # A value that fills several deciles gets a bin of its own, or rows could fall below it unseen.
    return np.union1d(edges, np.nextafter(edges[repeats >= TIED_DECILES], -np.inf))
