"""Looks at many watched columns in one pass. What is found of each merges from batch to batch."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Protocol, Self, TypeVar

import numpy as np
import polars as pl

from evalsteps.config.roles import WEIGHT, feature_key
from evalsteps.config.sections import Data
from evalsteps.sources.cells.numbers import Clues, gather_clues, parse_text
from evalsteps.support.arrays import Array
from evalsteps.table.columns import Columns, LazyBatch
from evalsteps.table.days.dates import day_texts
from evalsteps.table.features import quoting
from evalsteps.table.features.scales import Scale, category_texts
from evalsteps.table.selection import Selection

MAX_CATEGORIES = 10_000
VALUES_FOR_DECILES = 5_000_000  # of one column
VALUES_AT_ONCE = 10_000_000  # of all the columns whose values are in memory together


class Mergeable(Protocol):
    def merge(self, other: Self) -> Self: ...


Found = TypeVar("Found", bound=Mergeable)
Look = Callable[[pl.Series, Array | None], Found]  # given a batch's cells of one column, and its weights


def survey(selection: Selection, looks: Mapping[str, Look[Found]]) -> dict[str, Found]:
    """What one pass over the rows shows of each column."""
    merged: dict[str, Found] = {}
    if looks:
        for found in selection.map(partial(_look_at_batch, looks, selection.reader.columns), "Drift"):
            merged = {column: merged[column].merge(each) if merged else each for column, each in found.items()}
    return merged


def _look_at_batch(looks: Mapping[str, Look[Found]], columns: Columns, lazy_batch: LazyBatch) -> dict[str, Found]:
    weights = columns.read(lazy_batch, [WEIGHT]).frame[WEIGHT].to_numpy() if WEIGHT in columns.roles else None
    return {column: look(cells_of(column, columns, lazy_batch), weights) for column, look in looks.items()}


def cells_of(column: str, columns: Columns, lazy_batch: LazyBatch) -> pl.Series:
    return columns.read(lazy_batch, [feature_key(column)]).frame[feature_key(column)]


def may_hold_text(selection: Selection, column: str) -> bool:
    """Whether the column may hold text, going by the source's types alone."""
    recipe = selection.reader.columns.recipes[feature_key(column)]
    if recipe.steps:
        return True
    (read,) = recipe.reads
    row_groups = (row_group for lazy_batch in selection.lazy_batches for row_group in lazy_batch.row_groups)
    return any(read.name in each.text or read.name not in each.columns for each in row_groups)


def clues_in(cells: pl.Series, weights: Array | None = None) -> Clues:
    """What the cells show of their decimal mark."""
    if cells.dtype not in (pl.String, pl.Categorical, pl.Enum):
        return Clues()
    texts = parse_text(cells)
    if texts.str.contains(",", literal=True).any():
        return gather_clues(texts.unique(), 0)
    # Without a comma, all that matters is whether points are decimal ones, and a few cells show that.
    return gather_clues(texts.drop_nulls().head(1000), 0)


@dataclass(frozen=True)
class Spellings:
    """The distinct texts of a column. Once they are too many, no more are kept."""

    texts: frozenset[str]
    filled: int  # cells
    rows: Counter[str] = field(default_factory=Counter)  # of each text; complete while they are few enough to quote

    @classmethod
    def of(cls, cells: pl.Series, weights: Array | None = None) -> Self:
        counted = cells.rename("cell").value_counts()
        texts = category_texts(counted["cell"])
        filled = counted["count"].filter(texts.is_not_null()).sum()
        distinct = frozenset(texts.drop_nulls().unique().head(2 * MAX_CATEGORIES))
        rows: Counter[str] = Counter()
        if len(distinct) <= quoting.MOST_CATEGORIES:
            for text, count in zip(texts, counted["count"], strict=True):
                rows[text] += count
        return cls(distinct, int(filled), rows)

    def merge(self, other: Self) -> Self:
        texts = self.texts if len(self.texts) >= 2 * MAX_CATEGORIES else self.texts | other.texts
        rows = self.rows + other.rows if len(texts) <= quoting.MOST_CATEGORIES else Counter()
        return type(self)(texts, self.filled + other.filled, rows)


@dataclass(frozen=True)
class DayTexts:
    texts: frozenset[str]

    @classmethod
    def of(cls, settings: Data, cells: pl.Series, weights: Array | None) -> Self:
        # A date has a digit, so words need not be kept.
        return cls(frozenset(text for text in day_texts(cells, settings) if any(map(str.isdigit, text))))

    def merge(self, other: Self) -> Self:
        return type(self)(self.texts | other.texts)


@dataclass(frozen=True, kw_only=True)
class Ordered:
    """What a scale makes of a column. Values without weight are left out."""

    parts: tuple[tuple[Array, Array | None], ...]  # each batch's finite values and their weights
    least: float  # of the finite values
    most: float
    infinities: frozenset[float]
    readable: int
    strays: Spellings  # the cells that hold something else

    @classmethod
    def of(cls, scale: Scale, stride: int, cells: pl.Series, weights: Array | None) -> Self:
        """The values in order, thinned to every `stride`th value in order."""
        values, unreadable = scale.read(cells)
        is_readable = ~np.isnan(values)
        # One infinity would stretch the range over every number, and nothing could be unseen.
        counts = np.isfinite(values) if weights is None else np.isfinite(values) & (weights > 0)
        least, most = values.min(initial=np.inf, where=counts), values.max(initial=-np.inf, where=counts)
        kept = np.flatnonzero(counts)
        if stride > 1:
            kept = kept[values[kept].argsort()[stride // 2 :: stride]]
        return cls(
            parts=((values[kept], None if weights is None else weights[kept]),),
            least=float(least),
            most=float(most),
            infinities=frozenset(np.unique(values[np.isinf(values)]).tolist()),
            readable=int(np.count_nonzero(is_readable)),
            strays=Spellings(frozenset(), 0) if unreadable is None else Spellings.of(cells.filter(unreadable)),
        )

    def merge(self, other: Self) -> Self:
        return type(self)(
            parts=self.parts + other.parts,
            least=min(self.least, other.least),
            most=max(self.most, other.most),
            infinities=self.infinities | other.infinities,
            readable=self.readable + other.readable,
            strays=self.strays.merge(other.strays),
        )

    @cached_property
    def in_order(self) -> tuple[Array, Array]:
        """The values, and their weights."""
        values = np.concatenate([values for values, _ in self.parts])
        weights = [weights for _, weights in self.parts if weights is not None]
        if not weights:
            return np.sort(values), np.ones(len(values))
        order = values.argsort()
        return values[order], np.concatenate(weights)[order]

    @property
    def least_gap(self) -> float:
        """The least gap between two different values."""
        gaps = np.diff(self.in_order[0])
        return float(gaps.min(initial=np.inf, where=gaps > 0))

    @cached_property
    def distinct(self) -> int:
        values, _ = self.in_order
        return int(np.count_nonzero(values[1:] != values[:-1])) + bool(len(values))


def ordered_columns(selection: Selection, scales: Mapping[str, Scale]) -> Iterator[tuple[str, Ordered]]:
    """Each pass takes as many columns as VALUES_AT_ONCE allows, so no column is read twice and memory is bounded."""
    rows, columns = selection.rows, list(scales)
    stride = -(-rows // VALUES_FOR_DECILES)
    at_once = max(1, VALUES_AT_ONCE * stride // rows)
    for start in range(0, len(columns), at_once):
        some = columns[start : start + at_once]
        found = survey(selection, {column: partial(Ordered.of, scales[column], stride) for column in some})
        for column in some:
            yield column, found.pop(column)
