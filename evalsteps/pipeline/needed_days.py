"""Loads only the partitions whose days a run needs, unless the others could have a say in its result."""

import datetime
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from evalsteps.config import Config
from evalsteps.config.roles import TIME
from evalsteps.metrics.built_in.freshness import AGE
from evalsteps.pipeline.query_window import LONG_AGO, parameters_for
from evalsteps.pipeline.windows import window_of
from evalsteps.sources import Dataset
from evalsteps.sources.dataset import RowGroup
from evalsteps.sources.sql.queries import WINDOW_START
from evalsteps.support.arrays import Ints
from evalsteps.support.bad_data import BadData
from evalsteps.support.spill import Spill
from evalsteps.support.workers import Threads
from evalsteps.table import TableSpec
from evalsteps.table.columns import LazyBatch
from evalsteps.table.days.window import dated

if TYPE_CHECKING:
    from evalsteps.pipeline.inputs import Loaded

_EVERY_AGE = datetime.date.max.toordinal()
_DAY_OR_MONTH_FIRST = r"^\s*\d\d?[./-]"


@dataclass(kw_only=True)
class NeededDays:
    config: Config
    spec: TableSpec
    as_of: datetime.date
    spill: Spill
    first: datetime.date  # of the windows
    oldest: int  # the greatest age that is read, in days
    with_later_days: bool  # than the as-of day
    # What the partitions have shown:
    has_left_out: bool = False
    has_later_days: bool = False
    next_older: int | None = None  # the least age beyond `oldest`

    def __call__(self, partitions: RowGroup) -> Ints:
        dataset = Dataset(row_groups=(partitions,), inputs=(), header=tuple(partitions.columns), decimal_marks={})
        columns, every = self.spec.columns([TIME], dataset), np.arange(partitions.rows)
        times = columns.read(LazyBatch((partitions,)), [TIME]).frame[TIME].cast(pl.String)
        if not self.config.data.date_format and times.str.contains(_DAY_OR_MONTH_FIRST).any():
            return every  # which of the two it is takes all dates to tell
        try:
            (found,) = dated(self.config.data, columns, dataset, self.as_of, self.spill, Threads()).dataset.row_groups
        except BadData:  # reading them names the rows
            return every
        ages = found.read([AGE])[AGE].to_numpy()
        if older := ages[ages > self.oldest].tolist():
            self.next_older = min([*older, *filter(None, [self.next_older])])
        self.has_later_days |= bool((ages < 0).any())
        is_needed = (ages <= self.oldest) & ((ages >= 0) | self.with_later_days)
        self.has_left_out |= not is_needed.all()
        return np.flatnonzero(is_needed)

    def widened_for(self, loaded: "Loaded") -> "NeededDays | None":
        """The days to read instead, if those that were left out may hold what the run needs."""
        assert loaded.dated
        anew = replace(self, has_left_out=False, has_later_days=False, next_older=None)
        # Rows that state their own time may have come late, and lie in a later day's folder.
        times = set(self.spec.names([TIME]))
        has_own_times = any(times & each.columns.keys() for each in loaded.dataset.row_groups)
        if self.has_later_days and has_own_times and not self.with_later_days:
            return replace(anew, with_later_days=True)
        # Periods are due from a feed's first row on, so one row must show that it began before the window.
        if self.config.data.period and self.next_older is not None and loaded.dated.days[0] > self.first:
            is_second_try = self.oldest > (self.as_of - self.first).days
            return replace(anew, oldest=_EVERY_AGE if is_second_try else self.next_older)
        return None


def from_needed_days(
    config: Config, spec: TableSpec, as_of: datetime.date, spill: Spill, load: Callable[[NeededDays | None], "Loaded"]
) -> "Loaded":
    first = parameters_for(config, as_of, spec.populations).get(WINDOW_START, LONG_AGO)
    if first == LONG_AGO:
        return load(None)
    days = NeededDays(
        config=config,
        spec=spec,
        as_of=as_of,
        spill=spill,
        first=first,
        oldest=(as_of - first).days,
        with_later_days=config.has_trial,  # whose rows are still to come
    )
    while True:
        loaded = load(days)
        if not (days.has_left_out and loaded.dated):
            return loaded
        if not loaded.dated.rows_in(window_of(config, spec.populations[0].source, as_of)):
            return load(None)  # so that the message can say which days there are
        if (wider := days.widened_for(loaded)) is None:
            return loaded
        days = wider
