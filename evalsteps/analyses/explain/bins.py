"""The bins that a rule may select, and their formulas. The table says what the cells hold."""

import keyword
import math
import re
import unicodedata
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl

from evalsteps.support.arrays import Array, Ints
from evalsteps.support.spellings import LARGE, canonical
from evalsteps.table.features import bins as table_bins
from evalsteps.table.features import quoting
from evalsteps.table.features.sampled import category_rows, holds_single_values, plain_numbers
from evalsteps.table.features.scales import Numbers

FINE_BINS, COARSE_BINS = 64, 12
FEW_NUMBERS = 32  # with no more distinct numbers than this, each is a bin
MOST_CATEGORIES = 1_000
COMMON_SHARE = 0.005  # a value with this share of the rows is worth a bin of its own, as a -999 for "unknown" is


class Unusable(Exception):
    """Why a column cannot be binned, completing "it ..."."""


@dataclass(frozen=True)
class Condition:
    """The bins from `first` to `last` of one column."""

    column: str
    first: int
    last: int


def name_in_formula(column: str) -> str:
    is_plain = column.isidentifier() and not keyword.iskeyword(column) and column not in ("true", "false", "row")
    # Python reads a name in its normal form, in which µ is another letter.
    return column if is_plain and unicodedata.is_normalized("NFKC", column) else f"col({column!r})"


def _literal(number: float) -> str:
    return str(int(number)) if number == int(number) and abs(number) < LARGE else repr(float(number))


@dataclass(frozen=True, kw_only=True)
class Bins(ABC):
    """After the bins of values comes one for empty cells, and last one for all others, which no rule selects."""

    column: str
    scales: tuple[Numbers, ...] = ()  # if the column holds numbers, how each source writes them

    @property
    @abstractmethod
    def empty(self) -> int:
        """The bin of empty cells, and so the number of bins of values."""

    @abstractmethod
    def places(self, cells: pl.Series, source: int) -> Ints:
        """Each cell's bin."""

    @abstractmethod
    def _of_values(self, first: int, last: int) -> str: ...

    @property
    def count(self) -> int:
        return self.empty + 2

    @property
    def name(self) -> str:
        return name_in_formula(self.column)

    def formula(self, first: int, last: int) -> str:
        return f"empty({self.name})" if first == self.empty else self._of_values(first, last)


@dataclass(frozen=True, kw_only=True)
class RuleRanges(Bins):
    """A bin below each edge, and one from the last on."""

    edges: Array
    only_values: Array  # [bin]: the one value that it was seen to hold, or NaN
    coarse_starts: Ints  # the first bin of each of a few wider ranges
    has_words_for_empty: bool  # such as NA, which is empty only where it is read as a number

    @property
    def empty(self) -> int:
        return len(self.edges) + 1

    def places(self, cells: pl.Series, source: int) -> Ints:
        values, unreadable = self.scales[source].read(cells)
        # Counting the edges at or below each value is several times quicker than a binary search among so few.
        places = np.zeros(len(values), np.int8)
        for edge in self.edges:
            places += (values >= edge).view(np.int8)
        places = places.astype(np.int16)
        places[~np.isfinite(values)] = self.empty
        if unreadable is not None:
            places[unreadable.to_numpy()] = self.empty + 1
        return places

    def coarse(self) -> "RuleRanges":
        starts = self.coarse_starts
        is_one_bin = np.diff(starts, append=self.empty) == 1
        return replace(
            self,
            edges=self.edges[starts[1:] - 1],
            only_values=np.where(is_one_bin, self.only_values[starts], np.nan),
            coarse_starts=np.arange(len(starts)),
        )

    def formula(self, first: int, last: int) -> str:
        if first == self.empty and self.has_words_for_empty:
            return f"empty(+{self.name})"
        return super().formula(first, last)

    def _of_values(self, first: int, last: int) -> str:
        if first == last and np.isfinite(self.only_values[first]):
            return f"{self.name} == {_literal(self.only_values[first])}"
        if first == 0 and last == len(self.edges):
            return f"not {self.formula(self.empty, self.empty)}"
        if first == 0:
            return f"{self.name} < {_literal(self.edges[last])}"
        if last == len(self.edges):
            return f"{self.name} >= {_literal(self.edges[first - 1])}"
        return f"{_literal(self.edges[first - 1])} <= {self.name} < {_literal(self.edges[last])}"


@dataclass(frozen=True, kw_only=True)
class RuleCategories(Bins):
    values: tuple[str, ...]  # the commonest first
    are_quoted: bool  # a derived column of numbers, or of true and false, cannot be compared with text

    @property
    def empty(self) -> int:
        return len(self.values)

    def places(self, cells: pl.Series, source: int) -> Ints:
        bins, _ = self._of_table.place(cells, in_reference=source > 0)
        return np.array([*range(self.empty), self.empty + 1, self.empty], np.int16).take(bins)  # there, empty is last

    @cached_property
    def _of_table(self) -> table_bins.Categories:
        return table_bins.Categories(categories=self.values)

    def _of_values(self, first: int, last: int) -> str:
        value = self.values[first]
        if self.are_quoted:
            return f"{self.name} == {value!r}"
        return f"{self.name} == {value.lower() if value.isalpha() else canonical(value)}"


def bins_of(column: str, samples: Sequence[pl.Series], is_categorical: bool, is_named: bool) -> Bins:
    """A column's bins, from a sample of each source.

    Raises Unusable. Unless the config names the column, no rule quotes a person.
    """
    if not all(map(holds_single_values, samples)):
        raise Unusable("holds neither numbers nor text")
    if not is_categorical and (ranges := _ranges_of(column, samples, is_named)):
        return ranges
    return _categories_of(column, samples, is_named)


def _ranges_of(column: str, samples: Sequence[pl.Series], is_named: bool) -> RuleRanges | None:
    numbers = plain_numbers(column, samples)
    if numbers is None:
        return None
    values, counts = np.unique(numbers.values, return_counts=True)
    if not len(values) or (len(values) <= MOST_CATEGORIES and abs(values).max() >= LARGE):
        return None
    is_quoted = is_named or quoting.is_harmless(len(values), counts.min())
    if not is_quoted:
        values, counts = np.unique(quoting.shortened(numbers.values), return_counts=True)
    starts = _starts(counts)
    is_alone = (np.diff(starts, append=len(values)) == 1) & (counts[starts] > 1)
    is_alone &= is_quoted | (abs(values[starts]) < quoting.LONG)
    has_few = len(values) <= FEW_NUMBERS
    return RuleRanges(
        column=column,
        scales=numbers.scales,
        edges=np.array([_roundest(values[start - 1], values[start]) for start in starts[1:]]),
        only_values=np.where(is_alone, values[starts], np.nan),
        coarse_starts=np.arange(len(starts)) if has_few else _even_starts(np.add.reduceat(counts, starts), COARSE_BINS),
        has_words_for_empty=numbers.has_words_for_empty,
    )


def _starts(counts: Ints) -> Ints:
    """Among the distinct values in order, the first of each bin. There are fewer than 128 bins."""
    if len(counts) <= 100:
        return np.arange(len(counts))
    commonest = np.argsort(-counts, kind="stable")[:16]
    common = commonest[counts[commonest] >= COMMON_SHARE * counts.sum()]
    starts = np.union1d(_even_starts(counts, FINE_BINS), [*common, *(common + 1)]).astype(int)
    return starts[starts < len(counts)]


def _even_starts(counts: Ints, parts: int) -> Ints:
    """Where to start `parts` runs of about the same total count."""
    middles = counts.cumsum() - counts / 2
    return np.unique((middles * parts // counts.sum()), return_index=True)[1]


def _roundest(below: float, value: float) -> float:
    """The number with the fewest digits that is above `below` and at most `value`."""
    if below < 0 <= value:
        return 0.0
    magnitude = math.floor(math.log10(max(abs(below), abs(value))))
    for decimals in range(-magnitude, 16 - magnitude):
        for near in (below / 2 + value / 2, value):
            if below < (rounded := round(float(near), decimals)) <= value:
                return rounded
    return value


def _categories_of(column: str, samples: Sequence[pl.Series], is_named: bool) -> RuleCategories:
    counts, filled = category_rows(samples, 4 * MOST_CATEGORIES)
    if not counts:
        raise Unusable("is empty")
    values = sorted(counts, key=lambda value: (-counts[value], value))[:MOST_CATEGORIES]
    is_mostly_unique = counts[values[0]] <= 2 and len(values) > FEW_NUMBERS
    if is_mostly_unique or sum(counts[value] for value in values) < filled / 2:
        raise Unusable(f"holds neither numbers alone nor at most {MOST_CATEGORIES:,} categories that repeat")
    if not is_named:
        values = [value for value in values if quoting.is_harmless(len(counts), counts[value])]
    if not values:
        raise Unusable("has many or rare values, which may name people; to use it, list it in explain.columns")
    are_truths = all(value.lower() in ("true", "false") for value in values)
    are_numbers = samples[0].dtype.is_numeric() and all(re.fullmatch(r"[-+.,e0-9]+", value) for value in values)
    return RuleCategories(column=column, values=tuple(values), are_quoted=not (are_truths or are_numbers))
