"""How a watched column's cells become numbers, where they are ordered: as numbers, or as days."""

from dataclasses import dataclass
from typing import NamedTuple, Protocol

import polars as pl

from evalsteps.config.sections import Data
from evalsteps.load.numbers import parse_numbers, parse_text
from evalsteps.support.spellings import MISSING_WORDS
from evalsteps.support.words import figure
from evalsteps.validate.dates import Calendar, days_of


class Scaled(NamedTuple):
    values: pl.Series  # null where a cell is empty or unreadable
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
            return Scaled(cells.cast(pl.Int64) / 1e9, None)  # in seconds, as durations are
        return Scaled(*parse_numbers(cells, self.decimal_mark))

    def shown(self, value: float) -> str:
        return figure(value)


@dataclass(frozen=True)
class Days:
    """Since 1970. A time of day is dropped, which lets a typed column and its text agree."""

    settings: Data  # for the time zone
    calendar: Calendar
    noun = "a date"

    def read(self, cells: pl.Series) -> Scaled:
        days = days_of(cells, self.settings, self.calendar)
        values = days.cast(pl.Int32).cast(pl.Float64)
        if not days.null_count():
            return Scaled(values, None)
        unreadable = days.is_null() & ~parse_text(cells).str.to_lowercase().is_in(MISSING_WORDS).fill_null(True)
        return Scaled(values, unreadable if unreadable.any() else None)

    def shown(self, value: float) -> str:
        return str(pl.Series([int(value // 1)]).cast(pl.Date).cast(pl.String).item())
