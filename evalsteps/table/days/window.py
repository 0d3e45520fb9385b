"""Which rows an audit looks at: those of its window, once their labels have had time to arrive."""

import datetime
import zoneinfo
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial

import polars as pl

from evalsteps.config import Config
from evalsteps.config.roles import TIME
from evalsteps.config.sections import Data
from evalsteps.config.spans import before
from evalsteps.metrics.built_in.freshness import AGE
from evalsteps.result.doubts import RowSource
from evalsteps.result.origin import WindowRow
from evalsteps.result.rows import PERIOD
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
from evalsteps.table.masks import Masked

_NO_DATE = 'with no date, or one that cannot be read; for another form, set date_format under [data], as in "%d/%m/%y"'
_MOST_SPELLINGS = 1_000_000


@dataclass(frozen=True)
class Window:
    """Both ends are within it. An end that is None is open."""

    first: datetime.date | None = None
    last: datetime.date | None = None
    gaps: tuple[tuple[datetime.date, datetime.date], ...] = ()  # stretches that are left out, each with both ends

    def __str__(self) -> str:
        return f"up to {self.last}" if self.first is None else f"from {self.first} to {self.last}"

    def holds(self, days: pl.Series) -> pl.Series:
        inside = days.is_between(self.first or datetime.date.min, self.last or datetime.date.max)
        for gap in self.gaps:
            inside &= ~days.is_between(*gap)
        return inside.fill_null(False)

    @property
    def day_count(self) -> int:
        """For a window with both ends."""
        assert self.first and self.last
        return int(self.holds(pl.date_range(self.first, self.last, eager=True)).sum())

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
class Dated:
    """A source whose rows have their age in days and their period. A window is a mask over those ages."""

    dataset: Dataset
    as_of: datetime.date
    days: pl.Series  # those with rows, in order
    rows_by_day: pl.Series  # 0 on a day whose rows `narrowed` has left out, which is no pause of the feed

    def narrowed(self, dataset: Dataset) -> "Dated":
        """`dataset` has some of these rows."""
        counts = pl.concat(each.read([AGE])[AGE].rename("age").value_counts() for each in dataset.row_groups)
        counts = counts.group_by("age").agg(pl.col("count").cast(pl.Int64).sum())
        rows_by_day = _ages(self.days, self.as_of).replace_strict(counts["age"], counts["count"], default=0)
        return replace(self, dataset=dataset, rows_by_day=rows_by_day)

    def as_of_day(self, as_of: datetime.date, spill: Spill) -> "Dated":
        """The same rows, with their ages on another day."""
        if not (later := (as_of - self.as_of).days):
            return self
        row_groups = (
            derive(each, spill, added={AGE: each.read([AGE])[AGE] + later}) for each in self.dataset.row_groups
        )
        return replace(self, dataset=replace(self.dataset, row_groups=tuple(row_groups)), as_of=as_of)

    def rows_in(self, window: Window) -> int:
        return int(self.rows_by_day.filter(window.holds(self.days)).sum())

    def masked(self, windows: Mapping[RowSource, Window], spill: Spill) -> Masked:
        """The rows that are in any of the windows."""
        ages = _ages(self.days, self.as_of)
        inside = {mask: window.holds(self.days) for mask, window in windows.items()}
        # The ends of the windows cut the days into runs, and all days of a run lie under the same masks.
        runs = pl.DataFrame(inside).with_columns(age=ages).group_by(pl.struct(*inside).rle_id().alias("run"))
        spans = runs.agg(pl.col(*inside).first(), oldest=pl.max("age"), newest=pl.min("age")).sort("run")
        row_groups, masks = [], []
        for row_group in self.dataset.row_groups:
            age = row_group.read([AGE])[AGE]
            for span in spans.iter_rows(named=True):
                holding = frozenset(mask for mask in windows if span[mask])
                if holding and len(rows := age.is_between(span["newest"], span["oldest"]).arg_true()):
                    row_groups.append(derive(row_group, spill, rows.to_numpy()))
                    masks.append(holding)
        return Masked(replace(self.dataset, row_groups=tuple(row_groups)), tuple(masks))


def dated(
    data: Data, columns: Columns, dataset: Dataset, as_of: datetime.date, spill: Spill, workers: Workers
) -> Dated:
    """Reads the time of every row. Raises BadData for those that have none."""
    if any(read.name in dataset.absent for read in columns.recipes[TIME].reads):
        raise BadData(*dataset.problems)
    days_in = partial(_days, columns, data, _calendar_of(data, columns, dataset, workers))
    row_groups, faults, counts = [], [], []
    found = workers.map(days_in, dataset.row_groups, "Dating")
    for row_group, (days, fault) in zip(dataset.row_groups, found, strict=True):
        if fault:
            faults.append(fault)
            continue
        counts.append(days.rename("day").value_counts())
        added = {AGE: _ages(days, as_of)}
        if data.period:
            added[PERIOD] = days.dt.truncate(data.period)
        row_groups.append(derive(row_group, spill, added=added))
    if faults:
        raise BadData(*dataset.problems, *as_problems(faults, dataset.inputs))
    by_day = pl.concat(counts).group_by("day").agg(pl.col("count").cast(pl.Int64).sum()).sort("day")
    return Dated(replace(dataset, row_groups=tuple(row_groups)), as_of, by_day["day"], by_day["count"])


def _ages(days: pl.Series, as_of: datetime.date) -> pl.Series:
    return (as_of - datetime.date(1970, 1, 1)).days - days.cast(pl.Int32)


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
