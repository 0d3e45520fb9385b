"""The bins in which a watched column is counted: the reference's deciles, or categories."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
import polars as pl

from evalsteps.config.roles import WEIGHT, feature_key
from evalsteps.engine.fits import Fit
from evalsteps.engine.passes import Passes
from evalsteps.load.numbers import parse_numbers, parse_text
from evalsteps.metrics.quantiles import Distribution
from evalsteps.support.arrays import Array, Ints
from evalsteps.support.bad_data import BadData, bad_data
from evalsteps.support.spellings import one_spelling_each, plain_value
from evalsteps.support.words import figure
from evalsteps.validate import Population
from evalsteps.validate.columns import Columns, LazyBatch
from evalsteps.validate.faults import Fault, as_problems, fault_at

MAX_CATEGORIES = 10_000
FEW_NUMBERS = 10  # a column with no more distinct numbers than this is one of categories
VALUES_FOR_DECILES = 5_000_000
TIED_DECILES = 3


@dataclass(frozen=True)
class DriftBins:
    """A bin for each category, or for each range up to and with an edge. Then come `empty` and `unreadable`."""

    column: str
    edges: Array | None = None
    categories: tuple[str, ...] = ()

    @property
    def empty(self) -> int:
        return len(self.categories) if self.edges is None else len(self.edges) + 1

    @property
    def unreadable(self) -> int:
        return self.empty + 1

    @property
    def count(self) -> int:
        return self.unreadable + 1

    @property
    def names(self) -> list[str]:
        if self.edges is None:
            return [*self.categories, "(empty)"]
        names = []
        for edge, next_float in zip(self.edges, np.nextafter(self.edges, np.inf), strict=True):
            names.append(f"below {figure(next_float)}" if next_float in self.edges else f"up to {figure(edge)}")
        return [*names, f"above {figure(self.edges[-1])}", "(empty)"]

    def places(self, cells: pl.Series, decimal_mark: str) -> Ints:
        """Each cell's bin."""
        if self.edges is None:
            texts = parse_text(cells)
            spellings = texts.unique().drop_nulls()
            codes = [self._category_places[plain_value(spelling)] for spelling in spellings]
            return texts.replace_strict(spellings, codes, default=self.empty, return_dtype=pl.Int32).to_numpy()
        values, unreadable = _as_numbers(cells, decimal_mark)
        places = self.edges.searchsorted(values.to_numpy())
        if values.null_count():
            places[values.is_null().to_numpy()] = self.empty
        if unreadable is not None:
            places[unreadable.to_numpy()] = self.unreadable
        return places

    @cached_property
    def _category_places(self) -> dict[str, int]:
        return {plain_value(category): place for place, category in enumerate(self.categories)}


@dataclass(frozen=True)
class DriftBinsFit(Fit[DriftBins]):
    column: str
    is_score: bool
    reference: Population
    recent: Population

    @property
    def population(self) -> Population:
        return self.reference

    def run(self, passes: Passes) -> DriftBins:
        stride = -(-passes.table.rows // VALUES_FOR_DECILES)
        found = list(passes.map_lazily(partial(_numbers_in, self.column, stride), "Drift"))
        numeric = [pairs for pairs in found if pairs is not None]
        if numeric and (len(numeric) == len(found) or self.is_score):
            values, weights = np.concatenate(numeric, axis=1)
            if len(values) and (self.is_score or len(np.unique(values)) > FEW_NUMBERS):
                return DriftBins(self.column, edges=_decile_edges(values, weights))
        return DriftBins(self.column, categories=self._categories([passes.on(self.recent), passes]))

    def _categories(self, of_each: Sequence[Passes]) -> tuple[str, ...]:
        spellings: set[str] = set()
        for passes in of_each:
            for found in passes.map_lazily(partial(_spellings_in, self.column), "Drift"):
                spellings |= found
                if len(spellings) > MAX_CATEGORIES:
                    message = f"{self.column}: psi needs numbers, or at most {MAX_CATEGORIES:,} categories"
                    raise bad_data(message, self.column, code="too_many_categories")
        return tuple(sorted(set(one_spelling_each(spellings).values())))


def refuse_unreadable_cells(passes: Passes, faulty: Sequence[DriftBins]) -> None:
    """The fold has only counted them, so this reads them again for examples."""
    faults = []
    for bins in faulty:
        faults += [fault for fault in passes.map_lazily(partial(_fault_in, bins.column), "Drift") if fault]
    if faults:
        raise BadData(*as_problems(faults, passes.table.inputs))


def _decile_edges(values: Array, weights: Array) -> Array:
    order = values.argsort()
    values, weights = values[order], weights[order]
    distribution = Distribution.of_sorted(values, weights)
    deciles = np.array([distribution.at(tenth / 10)[0] for tenth in range(1, 10)])
    # A decile that falls on a value must be that value, or rounding decides which bin its ties are in.
    nearest = values[values.searchsorted(deciles - 1e-9 * abs(deciles)).clip(0, len(values) - 1)]
    deciles = np.where(np.isclose(nearest, deciles, rtol=1e-9, atol=0), nearest, deciles)
    edges, repeats = np.unique(deciles, return_counts=True)
    # A value that fills several deciles gets a bin of its own, or rows could fall below it unseen.
    return np.union1d(edges, np.nextafter(edges[repeats >= TIED_DECILES], -np.inf))


def _as_numbers(cells: pl.Series, decimal_mark: str) -> tuple[pl.Series, pl.Series | None]:
    """The numbers, and a mask of the cells that hold something else, if any do."""
    if cells.dtype == pl.Boolean or cells.dtype.is_temporal():
        return pl.repeat(None, len(cells), dtype=pl.Float64, eager=True), cells.is_not_null()
    return parse_numbers(cells, decimal_mark)


def _cells(column: str, columns: Columns, lazy_batch: LazyBatch) -> pl.Series:
    return columns.read(lazy_batch, [feature_key(column)]).frame[feature_key(column)]


def _numbers_in(column: str, stride: int, columns: Columns, lazy_batch: LazyBatch) -> Array | None:
    """[value or weight, row], thinned to every `stride`th in order. None if some cell is no number."""
    values, unreadable = _as_numbers(_cells(column, columns, lazy_batch), columns.decimal_marks.get(column, "."))
    if unreadable is not None:
        return None
    weights = np.ones(len(values))
    if WEIGHT in columns.roles:
        weights = columns.read(lazy_batch, [WEIGHT]).frame[WEIGHT].to_numpy()
    pairs = np.stack([values.to_numpy(), weights])
    pairs = pairs[:, np.isfinite(pairs[0]) & (weights > 0)]
    return pairs if stride == 1 else pairs[:, pairs[0].argsort()[stride // 2 :: stride]]


def _spellings_in(column: str, columns: Columns, lazy_batch: LazyBatch) -> set[str]:
    return set(parse_text(_cells(column, columns, lazy_batch).unique()).drop_nulls().head(2 * MAX_CATEGORIES))


def _fault_in(column: str, columns: Columns, lazy_batch: LazyBatch) -> Fault | None:
    cells = _cells(column, columns, lazy_batch)
    _, unreadable = _as_numbers(cells, columns.decimal_marks.get(column, "."))
    if unreadable is None:
        return None
    return fault_at(column, "with a value that is not a number", unreadable, [cells], lazy_batch, code="not_a_number")
