"""Which rows an audit looks at: those of its window, once their labels have had time to arrive."""

import datetime
import zoneinfo
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import polars as pl

from evalsteps.config import Config
from evalsteps.config.roles import PERIOD, TIME
from evalsteps.config.sections import Data
from evalsteps.config.spans import before
from evalsteps.metrics.built_in.freshness import AGE
from evalsteps.result.origin import WindowRow
from evalsteps.schemas import Problem
from evalsteps.sources import Dataset
from evalsteps.sources.assembly.derived import derive
from evalsteps.sources.dataset import RowGroup
from evalsteps.support.bad_data import BadData
from evalsteps.support.spill import Spill
from evalsteps.support.workers import Workers
from evalsteps.table.columns import Columns, LazyBatch
from evalsteps.table.days.dates import Calendar, day_texts, days_of, make_calendar
from evalsteps.table.faults import Fault, as_problems, fault_at

_NO_DATE = 'with no date, or one that cannot be read; for another form, set date_format under [data], as in "%d/%m/%y"'
_MOST_SPELLINGS = 1_000_000


@dataclass(frozen=True)
class Window:
    """Both ends are within it. An end that is None is open."""

    first: datetime.date | None = None
    last: datetime.date | None = None

    def __str__(self) -> str:
        return f"up to {self.last}" if self.first is None else f"from {self.first} to {self.last}"

    def holds(self, days: pl.Series) -> pl.Series:
        return days.is_between(self.first or datetime.date.min, self.last or datetime.date.max).fill_null(False)

    def described(self, rows: int, all_rows: int) -> WindowRow:
        first, last = (None if day is None else day.isoformat() for day in (self.first, self.last))
        return WindowRow(first=first, last=last, rows=rows, rows_outside=all_rows - rows)


def today(config: Config) -> datetime.date:
    return datetime.datetime.now(zoneinfo.ZoneInfo(config.data.timezone)).date()


def window_ending(last: datetime.date, span: str | None) -> Window:
    if span is None:
        return Window(last=last)
    return Window(before(last, span) + datetime.timedelta(1), last)


@dataclass(frozen=True)
class Selection:
    datasets: list[Dataset]  # for each window, with no row group if it is empty
    days: pl.Series  # the distinct days of all rows, in order


def select(
    data: Data,
    columns: Columns,
    dataset: Dataset,
    windows: Sequence[Window],
    as_of: datetime.date,
    spill: Spill,
    workers: Workers,
) -> Selection:
    """The rows in each window, with their age and their period."""
    if any(read.name in dataset.absent for read in columns.recipes[TIME].reads):
        raise BadData(*dataset.problems)
    dated = partial(_days, columns, data, _calendar_of(data, columns, dataset, workers))
    selected: list[list[RowGroup]] = [[] for _ in windows]
    faults: list[Fault] = []
    distinct_days: list[pl.Series] = []
    found = workers.map(dated, dataset.row_groups, "Dating")
    for row_group, (days, fault) in zip(dataset.row_groups, found, strict=True):
        if fault:
            faults.append(fault)
            continue
        distinct_days.append(days.unique())
        added = {AGE: (as_of - datetime.date(1970, 1, 1)).days - days.cast(pl.Int32)}
        if data.period:
            added[PERIOD] = days.dt.truncate(data.period)
        with_time = derive(row_group, spill, added=added)
        for row_groups, window in zip(selected, windows, strict=True):
            rows = np.flatnonzero(window.holds(days).to_numpy())
            if len(rows):
                row_groups.append(derive(with_time, spill, rows))
    if faults:
        raise BadData(*dataset.problems, *as_problems(faults, dataset.inputs))
    datasets = [replace(dataset, row_groups=tuple(row_groups)) for row_groups in selected]
    return Selection(datasets, pl.concat(distinct_days).unique().sort())


def empty_window(column: str | None, window: Window, days: pl.Series) -> Problem:
    message = f"{column}: no row is in the window {window}; the rows are from {days[0]} to {days[-1]}"
    return Problem(column, 1, (), message, "empty_window")


def _calendar_of(data: Data, columns: Columns, dataset: Dataset, workers: Workers) -> Calendar:
    spellings: set[str] = set()
    for found in workers.map(partial(_day_texts, columns, data), dataset.row_groups, "Reading dates"):
        if len(spellings) < _MOST_SPELLINGS:
            spellings |= found
    return make_calendar(spellings, str(data.time))


def _day_texts(columns: Columns, data: Data, row_group: RowGroup) -> set[str]:
    return day_texts(columns.read(LazyBatch((row_group,)), [TIME]).frame[TIME], data)


def _days(columns: Columns, data: Data, calendar: Calendar, row_group: RowGroup) -> tuple[pl.Series, Fault | None]:
    lazy_batch = LazyBatch((row_group,))
    cells = columns.read(lazy_batch, [TIME]).frame[TIME]
    days = days_of(cells, data, calendar)
    if not days.null_count():
        return days, None
    return days, fault_at(data.time, _NO_DATE, days.is_null(), [cells], lazy_batch, code="not_a_date")
