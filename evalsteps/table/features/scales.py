"""How a watched column's cells become numbers, where they are ordered: as numbers, or as days."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import polars as pl

from evalsteps.config.sections import Data
from evalsteps.sources.cells.numbers import Clues, parse_numbers, parse_text, settle_mark
from evalsteps.support.arrays import Array, Ints
from evalsteps.support.bad_data import BadData
from evalsteps.support.spellings import MISSING_WORDS
from evalsteps.support.words import figure
from evalsteps.table.days.dates import Calendar, days_of

_CELLS_GLANCED_AT = 2_000


class Scaled(NamedTuple):
    values: Array  # NaN where a cell is empty or unreadable
    unreadable: pl.Series | None  # marks the cells that hold something else, if any do


class Scale(Protocol):
    @property
    def noun(self) -> str:
        """What each cell should be."""

    def read(self, cells: pl.Series) -> Scaled: ...

    def shown(self, value: float) -> str: ...


@dataclass(frozen=True)
class Numbers:
    decimal_mark: str = "."
    noun = "a number"

    def read(self, cells: pl.Series) -> Scaled:
        if cells.dtype == pl.Time:
            return Scaled((cells.cast(pl.Int64) / 1e9).to_numpy(), None)  # in seconds, as durations are
        if cells.dtype == pl.Float64:  # a NaN and a null both come out as NaN
            return Scaled(cells.to_numpy(), None)
        return _each_once(self._read, cells)

    def _read(self, cells: pl.Series) -> Scaled:
        numbers, unreadable = parse_numbers(cells, self.decimal_mark)
        return Scaled(numbers.to_numpy(), unreadable)

    def shown(self, value: float) -> str:
        return figure(value)


def numbers_with(column: str, clues: Clues, stated_mark: str | None) -> Numbers:
    """A scale of numbers with the decimal mark that the column's clues show.

    Where that is in doubt, cells with a comma are strays.
    """
    try:
        return Numbers(settle_mark(column, clues, stated_mark, dot_is_doubtful=False, section="data")[0])
    except BadData:
        return Numbers()


@dataclass(frozen=True)
class Days:
    """Dates as days since 1970. A time of day is dropped, which lets a typed column and its text agree."""

    settings: Data  # for the time zone
    calendar: Calendar
    noun = "a date"

    def read(self, cells: pl.Series) -> Scaled:
        return _each_once(self._read, cells)

    def _read(self, cells: pl.Series) -> Scaled:
        days = days_of(cells, self.settings, self.calendar)
        values = days.cast(pl.Int32).cast(pl.Float64).to_numpy()
        if not days.null_count():
            return Scaled(values, None)
        unreadable = days.is_null() & ~parse_text(cells).str.to_lowercase().is_in(MISSING_WORDS).fill_null(True)
        return Scaled(values, unreadable if unreadable.any() else None)

    def shown(self, value: float) -> str:
        return str(pl.Series([int(value // 1)]).cast(pl.Date).cast(pl.String).item())


def category_texts(cells: pl.Series) -> pl.Series:
    """A long fraction keeps the digits that 32 bits hold, so that 0.1 is one category with 0.10000000149."""
    texts = parse_text(cells)
    is_long = texts.str.contains(r"^-?[0-9]+\.[0-9]{7,}$").fill_null(False)
    if not is_long.any():
        return texts
    return texts.cast(pl.Float32, strict=False).cast(pl.String).zip_with(is_long, texts)


def factorized(cells: pl.Series) -> tuple[pl.Series, Ints]:
    """The distinct cells, null among them, and each cell's place among those."""
    keys = cells.to_physical() if cells.dtype in (pl.Enum, pl.Categorical) else cells
    if not keys.dtype.is_integer() and keys.dtype not in (pl.String, pl.Float64):
        keys = cells.cast(pl.String)
    first = keys.arg_unique()
    places = keys.replace_strict(keys.gather(first), pl.int_range(len(first), eager=True), return_dtype=pl.Int32)
    return cells.gather(first), places.to_numpy()


def _each_once(read: Callable[[pl.Series], Scaled], cells: pl.Series) -> Scaled:
    """Text is slow to read, so where it repeats, each spelling is read once."""
    start = cells.head(_CELLS_GLANCED_AT)
    if cells.dtype not in (pl.String, pl.Categorical, pl.Enum) or 2 * start.n_unique() >= len(start):
        return read(cells)
    distinct, places = factorized(cells)
    values, unreadable = read(distinct)
    return Scaled(values.take(places), None if unreadable is None else unreadable.gather(places))
