"""The bins in which a watched column is counted: ranges of an ordered column, or categories."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from evalsteps.analyses.drift.scales import Scale
from evalsteps.load.numbers import parse_text
from evalsteps.metrics.quantiles import Distribution
from evalsteps.support.arrays import Array, Ints
from evalsteps.support.spellings import MISSING_WORDS, canonical

TIED_DECILES = 3


class DriftBins(ABC):
    """The last bin is for empty cells."""

    @property
    @abstractmethod
    def names(self) -> list[str]: ...

    @abstractmethod
    def places(self, cells: pl.Series, in_reference: bool) -> Ints:
        """Each cell's bin."""

    @cached_property
    def count(self) -> int:
        return len(self.names)


@dataclass(frozen=True)
class Categories(DriftBins):
    categories: tuple[str, ...]
    are_numbers: bool  # then NA is an empty cell, and not a category

    @property
    def names(self) -> list[str]:
        return [*self.categories, "(empty)"]

    def places(self, cells: pl.Series, in_reference: bool) -> Ints:
        texts, empty = parse_text(cells), len(self.categories)
        spellings = texts.unique().drop_nulls()
        codes = [
            empty if self.are_numbers and spelling.lower() in MISSING_WORDS else self._places[canonical(spelling)]
            for spelling in spellings
        ]
        return texts.replace_strict(spellings, codes, default=empty, return_dtype=pl.Int32).to_numpy()

    @cached_property
    def _places(self) -> dict[str, int]:
        return {canonical(category): place for place, category in enumerate(self.categories)}


@dataclass(frozen=True, kw_only=True)
class Ranges(DriftBins):
    """A bin up to and with each edge, one above them, and one for stray cells such as a ? among numbers."""

    edges: Array
    recent_scale: Scale  # each source may have its own decimal mark, or form of date
    reference_scale: Scale
    allows_strays: bool  # if the reference has none, they are a fault in the data

    @property
    def strays(self) -> int:
        return len(self.edges) + 1

    @property
    def names(self) -> list[str]:
        shown, names = self.reference_scale.shown, []
        for edge, next_float in zip(self.edges, np.nextafter(self.edges, np.inf), strict=True):
            names.append(f"below {shown(next_float)}" if next_float in self.edges else f"up to {shown(edge)}")
        return [*names, f"above {shown(self.edges[-1])}", f"(not {self.reference_scale.noun})", "(empty)"]

    def places(self, cells: pl.Series, in_reference: bool) -> Ints:
        values, unreadable = (self.reference_scale if in_reference else self.recent_scale).read(cells)
        places = self.edges.searchsorted(values.to_numpy())
        if values.null_count():
            places[values.is_null().to_numpy()] = self.strays + 1
        if unreadable is not None:
            places[unreadable.to_numpy()] = self.strays
        return places


def edges_of(values: Array, weights: Array) -> Array:
    """The deciles. Where one value has most of the weight, as 0 has in a sparse column, the others' deciles too."""
    order = values.argsort()
    values, weights = values[order], weights[order]
    edges = _decile_edges(values, weights)
    median = values[weights.cumsum().searchsorted(weights.sum() / 2)]
    others = values != median
    if others.any() and weights[others].sum() < weights.sum() / 2:
        return np.union1d([np.nextafter(median, -np.inf), median], _decile_edges(values[others], weights[others]))
    return edges


def _decile_edges(values: Array, weights: Array) -> Array:
    """`values` are in order."""
    distribution = Distribution.of_sorted(values, weights)
    deciles = np.array([distribution.at(tenth / 10)[0] for tenth in range(1, 10)])
    # A decile that falls on a value must be that value, or rounding decides which bin its ties are in.
    nearest = values[values.searchsorted(deciles - 1e-9 * abs(deciles)).clip(0, len(values) - 1)]
    deciles = np.where(np.isclose(nearest, deciles, rtol=1e-9, atol=0), nearest, deciles)
    edges, repeats = np.unique(deciles, return_counts=True)
    # A value that fills several deciles gets a bin of its own, or rows could fall below it unseen.
    return np.union1d(edges, np.nextafter(edges[repeats >= TIED_DECILES], -np.inf))
