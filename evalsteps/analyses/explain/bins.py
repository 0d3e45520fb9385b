"""A column's bins, and the formulas that select them."""

import keyword
import math
import re
import unicodedata
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from evalsteps.analyses import quoting
from evalsteps.sources.cells.numbers import gather_clues, parse_numbers, parse_text, settle_mark
from evalsteps.support.arrays import Array, Ints
from evalsteps.support.bad_data import BadData
from evalsteps.support.spellings import LARGE, canonical, one_spelling_each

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
    marks: tuple[str, ...] = ()  # if it holds numbers, the decimal mark of each source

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
class Ranges(Bins):
    """A bin below each edge, and one from the last on."""

    edges: Array
    only_values: Array  # [bin]: the one value that it was seen to hold, or NaN
    coarse_starts: Ints  # the first bin of each of a few wider ranges
    has_words_for_empty: bool  # such as NA, which is empty only where it is read as a number

    @property
    def empty(self) -> int:
        return len(self.edges) + 1

    def places(self, cells: pl.Series, source: int) -> Ints:
        numbers, unreadable = _as_numbers(cells, self.marks[source])
        values = numbers.to_numpy()
        # Counting the edges at or below each value is several times quicker than a binary search among so few.
        places = np.zeros(len(values), np.int8)
        for edge in self.edges:
            places += (values >= edge).view(np.int8)
        places = places.astype(np.int16)
        places[~np.isfinite(values)] = self.empty
        if unreadable is not None:
            places[unreadable.to_numpy()] = self.empty + 1
        return places

    def coarse(self) -> "Ranges":
        starts = self.coarse_starts
        is_one_bin = np.diff(starts, append=self.empty) == 1
        return Ranges(
            column=self.column,
            marks=self.marks,
            edges=self.edges[starts[1:] - 1],
            only_values=np.where(is_one_bin, self.only_values[starts], np.nan),
            coarse_starts=np.arange(len(starts)),
            has_words_for_empty=self.has_words_for_empty,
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
class Categories(Bins):
    values: tuple[str, ...]  # the commonest first
    are_quoted: bool  # a derived column of numbers, or of true and false, cannot be compared with text

    @property
    def empty(self) -> int:
        return len(self.values)

    def places(self, cells: pl.Series, source: int) -> Ints:
        # Most cells are spelt as their category is, and a cast finds those quickly.
        texts = cells if cells.dtype == pl.String else parse_text(cells)
        found = texts.cast(pl.Enum(self.values), strict=False).to_physical().cast(pl.Int16)
        if found.null_count():
            others = found.is_null().arg_true()
            found = found.scatter(others, self._places_of_others(texts.gather(others)))
        return found.to_numpy()

    def _places_of_others(self, cells: pl.Series) -> Ints:
        distinct = cells.unique().drop_nulls()
        codes = [
            self.empty if text is None else self._places.get(canonical(text), self.empty + 1)
            for text in parse_text(distinct)
        ]
        if not codes:
            return np.full(len(cells), self.empty, np.int16)
        return cells.replace_strict(distinct, codes, default=self.empty, return_dtype=pl.Int16).to_numpy()

    @cached_property
    def _places(self) -> dict[str, int]:
        return {canonical(value): place for place, value in enumerate(self.values)}

    def _of_values(self, first: int, last: int) -> str:
        value = self.values[first]
        if self.are_quoted:
            return f"{self.name} == {value!r}"
        return f"{self.name} == {value.lower() if value.isalpha() else canonical(value)}"


def bins_of(column: str, samples: Sequence[pl.Series], is_categorical: bool, is_named: bool) -> Bins:
    """From a sample of each source. Raises Unusable. Unless the config names the column, no rule quotes a person."""
    if any(cells.dtype.is_nested() or cells.dtype in (pl.Binary, pl.Object) for cells in samples):
        raise Unusable("holds neither numbers nor text")
    if not is_categorical and (ranges := _ranges_of(column, samples, is_named)):
        return ranges
    return _categories_of(column, samples, is_named)


def _as_numbers(cells: pl.Series, mark: str) -> tuple[pl.Series, pl.Series | None]:
    if cells.dtype.is_temporal() or cells.dtype == pl.Boolean:
        cells = parse_text(cells)
    return parse_numbers(cells, mark)


def _decimal_mark(column: str, cells: pl.Series) -> str | None:
    """None unless a formula can read the cells as numbers. 007 is a code."""
    if cells.dtype.is_numeric():
        return "."
    texts = parse_text(cells.unique()).drop_nulls()
    if texts.str.contains(r"^0[0-9]").any():
        return None
    with_comma = texts.str.contains(",", literal=True)
    if not with_comma.any():
        return "."
    try:
        return settle_mark(column, gather_clues(texts, 0), None, dot_is_doubtful=False, section="data")[0]
    except BadData:
        return None


def _ranges_of(column: str, samples: Sequence[pl.Series], is_named: bool) -> Ranges | None:
    marks, parts, has_words = [], [], False
    for cells in samples:
        # Most columns of text show it in their first cells, which spares parsing the rest.
        if _as_numbers(cells.head(50), ".")[1] is not None and _as_numbers(cells.head(50), ",")[1] is not None:
            return None
        if (mark := _decimal_mark(column, cells)) is None:
            return None
        numbers, unreadable = _as_numbers(cells, mark)
        if unreadable is not None:
            return None
        is_number = numbers.is_finite().fill_null(False)
        has_words |= parse_text(cells.filter(~is_number)).count() > 0
        marks.append(mark)
        parts.append(numbers.filter(is_number).to_numpy())
    values, counts = np.unique(np.concatenate(parts), return_counts=True)
    if not len(values) or (len(values) <= MOST_CATEGORIES and abs(values).max() >= LARGE):
        return None
    is_quoted = is_named or quoting.is_harmless(len(values), counts.min())
    if not is_quoted:
        values, counts = np.unique(quoting.shortened(np.concatenate(parts)), return_counts=True)
    starts = _starts(counts)
    is_alone = (np.diff(starts, append=len(values)) == 1) & (counts[starts] > 1)
    is_alone &= is_quoted | (abs(values[starts]) < quoting.LONG)
    has_few = len(values) <= FEW_NUMBERS
    return Ranges(
        column=column,
        marks=tuple(marks),
        edges=np.array([_roundest(values[start - 1], values[start]) for start in starts[1:]]),
        only_values=np.where(is_alone, values[starts], np.nan),
        coarse_starts=np.arange(len(starts)) if has_few else _even_starts(np.add.reduceat(counts, starts), COARSE_BINS),
        has_words_for_empty=has_words,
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


def _categories_of(column: str, samples: Sequence[pl.Series], is_named: bool) -> Categories:
    spellings: Counter[str] = Counter()
    filled = 0
    for cells in samples:
        counted = parse_text(cells).drop_nulls().rename("text").value_counts()
        filled += int(counted["count"].sum())
        commonest = counted.sort("count", "text", descending=[True, False]).head(4 * MOST_CATEGORIES)
        spellings.update(dict(commonest.iter_rows()))
    counts: Counter[str] = Counter()
    for text, shortest in one_spelling_each(spellings).items():
        counts[shortest] += spellings[text]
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
    return Categories(column=column, values=tuple(values), are_quoted=not (are_truths or are_numbers))
