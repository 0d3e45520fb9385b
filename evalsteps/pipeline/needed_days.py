"""Loads only the partitions whose days a run needs, unless the others could have a say in its result."""

import datetime
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from evalsteps.config import Config
from evalsteps.config.roles import TIME
from evalsteps.metrics.built_in.freshness import AGE
from evalsteps.pipeline.query_window import LONG_AGO, parameters_for
from evalsteps.pipeline.windows import window_of
from evalsteps.result.doubts import Doubt
from evalsteps.sources import Dataset
from evalsteps.sources.dataset import RowGroup
from evalsteps.sources.sql.queries import WINDOW_START
from evalsteps.support.arrays import Ints
from evalsteps.support.bad_data import BadData
from evalsteps.support.spill import Spill
from evalsteps.support.workers import Threads
from evalsteps.table import TableSpec
from evalsteps.table.days.window import dated

if TYPE_CHECKING:
    from evalsteps.pipeline.inputs import Loaded

# The problems that the rows of other days may settle.
_FOR_LACK_OF_ROWS = frozenset(
    {"no_files", "no_rows", "filter_keeps_nothing", "ambiguous_dates", "ambiguous_decimal_mark"}
)


@dataclass(kw_only=True)
class NeededDays:
    config: Config
    spec: TableSpec
    as_of: datetime.date
    spill: Spill
    oldest: int  # the greatest age that is needed, in days
    has_left_out: bool = False
    next_older: int | None = None  # the least age beyond it that a partition has

    def __call__(self, partitions: RowGroup) -> Ints:
        dataset = Dataset(row_groups=(partitions,), inputs=(), header=tuple(partitions.columns), decimal_marks={})
        try:
            columns = self.spec.columns([TIME], dataset)
            (found,) = dated(self.config.data, columns, dataset, self.as_of, self.spill, Threads()).dataset.row_groups
        except BadData:  # reading them names the rows
            return np.arange(partitions.rows)
        ages = found.read([AGE])[AGE].to_numpy()
        if older := ages[ages > self.oldest].tolist():
            self.next_older = min([*older, *filter(None, [self.next_older])])
        # A trial counts the rows that are still to come.
        is_needed = (ages <= self.oldest) & ((ages >= 0) | self.config.has_trial)
        self.has_left_out |= not is_needed.all()
        return np.flatnonzero(is_needed)


def from_needed_days(
    config: Config, spec: TableSpec, as_of: datetime.date, spill: Spill, load: Callable[[NeededDays | None], "Loaded"]
) -> "Loaded":
    """Periods are due from a feed's first row on, so with them one row must show that it began before the window."""
    first = parameters_for(config, as_of, spec.populations).get(WINDOW_START, LONG_AGO)
    if first == LONG_AGO:
        return load(None)
    days = NeededDays(config=config, spec=spec, as_of=as_of, spill=spill, oldest=(as_of - first).days)
    for _ in range(2):
        try:
            loaded = load(days)
        except BadData as error:
            if days.has_left_out and any(problem.code in _FOR_LACK_OF_ROWS for problem in error.problems):
                break
            raise
        if not days.has_left_out:
            return loaded
        assert loaded.dated
        lacks_a_value = any(
            isinstance(note, Doubt) and note.code == "value_matches_nothing" for note in loaded.dataset.notes
        )
        if lacks_a_value or not loaded.dated.rows_in(window_of(config, spec.populations[0].source, as_of)):
            break
        if not config.data.period or days.next_older is None or loaded.dated.days[0] <= first:
            return loaded
        days = replace(days, oldest=days.next_older, has_left_out=False, next_older=None)
    return load(None)
