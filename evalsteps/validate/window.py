"""Which rows an audit looks at: those of its window, once their labels have had time to arrive."""

import datetime
import zoneinfo
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import polars as pl

from evalsteps.config import Config
from evalsteps.config.roles import PERIOD
from evalsteps.config.sections import Data
from evalsteps.config.spans import before
from evalsteps.load import Dataset
from evalsteps.load.dataset import RowGroup
from evalsteps.load.derived import derive
from evalsteps.result import Note
from evalsteps.result.untyped import Row
from evalsteps.support.bad_data import BadData, bad_data
from evalsteps.support.spill import Spill
from evalsteps.support.words import listing
from evalsteps.support.workers import Workers
from evalsteps.validate.columns import Columns, LazyBatch
from evalsteps.validate.dates import Calendar, day_texts, days_of, make_calendar
from evalsteps.validate.faults import Fault, as_problems, fault_at

_NO_DATE = 'with no date, or one that cannot be read; for another form, set date_format under [data], as in "%d/%m/%y"'


@dataclass(frozen=True)
class Window:
    first: datetime.date = datetime.date.min
    last: datetime.date = datetime.date.max

    def __str__(self) -> str:
        return f"up to {self.last}" if self.first == datetime.date.min else f"from {self.first} to {self.last}"


def today(config: Config) -> datetime.date:
    return datetime.datetime.now(zoneinfo.ZoneInfo(config.data.timezone)).date()


def window_of(config: Config, as_of: datetime.date, mature: bool) -> Window:
    wait = config.labels.mature_after if config.labels else None
    if not (config.data.window or wait):
        return Window()
    last = before(as_of, wait) if wait and mature else as_of
    return (
        Window(before(last, config.data.window) + datetime.timedelta(1), last)
        if config.data.window
        else Window(last=last)
    )


def describe(window: Window, rows: int, all_rows: int) -> Row:
    ends = {"first": window.first, "last": window.last}
    shown = {
        end: None if day in (datetime.date.min, datetime.date.max) else day.isoformat() for end, day in ends.items()
    }
    return {**shown, "rows": rows, "rows_outside": all_rows - rows}


def select(config: Config, dataset: Dataset, windows: list[Window], spill: Spill, workers: Workers) -> list[Dataset]:
    """The rows in each window, with their period. An empty window is invalid, so a stale file never passes."""
    columns = Columns.of(config, dataset)
    if any(read.name in dataset.absent for read in columns.recipes["time"].reads):
        raise BadData(*dataset.problems)
    name, texts = str(config.data.time), set[str]()
    for found in workers.map(partial(_day_texts, columns, config.data), dataset.row_groups, "Reading dates"):
        texts |= found if len(texts) < 1_000_000 else set()
    days_in = partial(_days, columns, config.data, make_calendar(texts, name))
    selected: list[list[RowGroup]] = [[] for _ in windows]
    faults, ends, seen = [], [], set[datetime.date]()
    for row_group, (days, fault) in zip(
        dataset.row_groups, workers.map(days_in, dataset.row_groups, "Dating"), strict=True
    ):
        faults += [fault] if fault else []
        ends += [] if fault else [str(days.min()), str(days.max())]
        periods = {PERIOD: days.dt.truncate(config.data.period)} if config.data.period else None
        seen |= set(days.unique()) if periods else set()
        for row_groups, window in zip(selected, windows, strict=True):
            rows = np.flatnonzero(days.is_between(window.first, window.last).fill_null(False).to_numpy())
            row_groups += [derive(row_group, spill, rows, periods)] if len(rows) else []
    if faults:
        raise BadData(*dataset.problems, *as_problems(faults, dataset.inputs))
    for row_groups, window in zip(selected, windows, strict=True):
        if not row_groups:
            stale = f"{name}: no row is in the window {window}; the rows are from {min(ends)} to {max(ends)}"
            raise BadData(*dataset.problems, *bad_data(stale, name).problems)
    notes = (*dataset.notes, *_empty_periods(config.data, windows[0], seen))
    return [replace(dataset, row_groups=tuple(row_groups), notes=notes) for row_groups in selected]


def _empty_periods(data: Data, window: Window, days: set[datetime.date]) -> list[Note]:
    """They have no slice, so a gate by period cannot speak of them."""
    if not data.period:
        return []
    inside = pl.Series(sorted(day for day in days if window.first <= day <= window.last))
    ends = (window.first, window.last) if data.window else (inside[0], inside[-1])
    periods = pl.date_range(*ends, eager=True).dt.truncate(data.period)
    empty = sorted(set(periods.unique()) - set(inside.dt.truncate(data.period).unique()))
    message = f"No row is in the periods that start on {listing(map(str, empty))}, so they are not judged."
    return [Note("empty_periods", message)] if empty else []


def _day_texts(columns: Columns, data: Data, row_group: RowGroup) -> set[str]:
    return day_texts(columns.read(LazyBatch((row_group,)), ["time"]).frame["time"], data)


def _days(columns: Columns, data: Data, calendar: Calendar, row_group: RowGroup) -> tuple[pl.Series, Fault | None]:
    cells = columns.read(lazy_batch := LazyBatch((row_group,)), ["time"]).frame["time"]
    days = days_of(cells, data, calendar)
    return days, fault_at(data.time, _NO_DATE, days.is_null(), [cells], lazy_batch) if days.null_count() else None
