"""The days that a query is given as :window_start, :window_end and :as_of, and the proof that they hid no row.

To a database a date is a midnight, in a zone of its own. So `scored_at <= :window_end` leaves out most of the last
day, and in another zone both ends are off by some hours. Only the rows can tell whether that happened.
"""

import datetime
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import polars as pl

from evalsteps.config import Config
from evalsteps.config.roles import TIME
from evalsteps.config.sections import Source
from evalsteps.config.spans import before
from evalsteps.pipeline.windows import window_of
from evalsteps.result import Note
from evalsteps.result.doubts import doubt
from evalsteps.sources import Dataset, Request, wanted_by
from evalsteps.sources.sql import query_of
from evalsteps.sources.sql.queries import AS_OF, WINDOW_END, WINDOW_START, Query
from evalsteps.support.bad_data import BadData, bad_data
from evalsteps.support.words import counted
from evalsteps.table import Population, TableSpec
from evalsteps.table.days.window import Window, dated, window_ending

Parameters = Mapping[str, datetime.date]

LONG_AGO = datetime.date(1900, 1, 1)  # every database can hold it
_NO_ROWS = {"no_rows", "filter_keeps_nothing"}


def parameters_by_section(
    config: Config, as_of: datetime.date, populations: Sequence[Population]
) -> dict[str, Parameters]:
    """The labels have no time by which to see that a day was cut short, so they always get the wider dates."""
    needed = parameters_for(config, as_of, populations)
    of_others = parameters_for(config, as_of)
    return {"data": needed, "labels": widened(needed), "reference": of_others, "training": of_others}


def parameters_for(config: Config, as_of: datetime.date, populations: Sequence[Population] | None = None) -> Parameters:
    """The window spans the days of these populations, and by default those of the mature and the recent rows."""
    if not config.data.window:
        return {AS_OF: as_of}
    wait = config.labels.mature_after if config.labels else None
    waits = populations is None or any(each.source == "mature" for each in populations)
    last = before(as_of, wait) if wait and waits else as_of
    # The reference's dates are those of the audit's own window.
    spans = [config.data.window, *(gate.window for gate in config.gates if gate.window and populations is not None)]
    start = min(window_ending(last, span).first or LONG_AGO for span in spans)
    # A slice whose newest row is older than the window would vanish, and its age could then breach no gate.
    if any(each.source == "all" and each.cuts for each in populations or ()):
        start = LONG_AGO
    return {WINDOW_START: start, WINDOW_END: as_of, AS_OF: as_of}


def uses_the_window(source: Source) -> bool:
    return bool(query_of(source).parameters & {WINDOW_START, WINDOW_END})


def widened(parameters: Parameters) -> Parameters:
    """The dates, moved so that the first and the last day are whole in zones up to 24 hours apart."""
    margins = {WINDOW_START: -1, WINDOW_END: 2, AS_OF: 0}
    return {name: _moved(day, margins[name]) for name, day in parameters.items()}


def _moved(day: datetime.date, days: int) -> datetime.date:
    return datetime.date.fromordinal(min(max(1, day.toordinal() + days), datetime.date.max.toordinal()))


@dataclass(frozen=True)
class WholeDays:
    """Loads the predictions from a query, so that no day that the run needs is cut short by its parameters."""

    config: Config
    spec: TableSpec
    request: Request
    load: Callable[[Request], Dataset]

    def rows(self) -> Dataset:
        query, exact = query_of(self.request.source), self.request.parameters
        if not query.parameters or not self.config.data.time:
            return self.load(self.request)
        found = self._fetched(self.request)
        if isinstance(found, Dataset) and found.problems:
            return found
        if uses_the_window(self.request.source):
            found = self._with_whole_ends(query, found)
        if isinstance(found, Dataset):
            self._refuse_dates_compared_as_text(query, found)
            return replace(found, notes=(*found.notes, *self._doubts_on_as_of(query, found)))
        bound = ", ".join(f":{name} = {exact[name]}" for name in dict.fromkeys(query.names))
        raise BadData(*(replace(each, message=f"{each.message} (with {bound})") for each in found.problems))

    def _with_whole_ends(self, query: Query, found: Dataset | BadData) -> Dataset | BadData:
        exact = self.request.parameters
        ends = [exact[name] for name in (WINDOW_END, WINDOW_START) if name in query.parameters]
        if not any(self._missed(day, exact[AS_OF], found) for day in ends if day != LONG_AGO):
            return found
        wider = self._fetched(replace(self.request, parameters=widened(exact)))
        window = Window(exact[WINDOW_START], exact[WINDOW_END])
        gained = self._count(wider, window) - self._count(found, window)
        # A query that picks among its rows, such as each customer's latest, may give fewer of the window's instead.
        if isinstance(wider, BadData) or gained <= 0:
            return found
        message = (
            f"The query left out {counted(gained, 'row')} at the ends of the window, so it was run again with wider "
            f"dates. To save that run, compare the day in {self.config.data.timezone} with the window, not the time."
        )
        return replace(wider, notes=(*wider.notes, Note("query_widened", message)))

    def _doubts_on_as_of(self, query: Query, found: Dataset) -> Iterator[Note]:
        """:as_of is never moved, since a query may go by it in any way."""
        as_of = self.request.parameters[AS_OF]
        if AS_OF not in query.parameters or self._ends_the_day_before(query, found):
            return
        if missed := self._missed(as_of, _moved(as_of, 2), found):
            raised = doubt(
                "query_cuts_a_day",
                f"The query leaves out {counted(missed, 'row')} up to the end of {as_of} that a later :as_of finds. To "
                "a database, :as_of is the start of that day. Write :window_end instead, or drop the condition.",
            )
            is_mature = window_of(self.config, "mature", as_of).last in (None, as_of, _moved(as_of, -1))
            yield raised if is_mature else replace(raised, sources=raised.sources - {"mature"})

    def _ends_the_day_before(self, query: Query, found: Dataset) -> bool:
        """Among plain dates, `day < :as_of` leaves the as-of day out on purpose."""
        before_it = [piece for piece, name in zip(query.pieces, query.names, strict=False) if name == AS_OF]
        has_times = self._first_times(found).cast(pl.String).str.contains(":").any()
        return all(piece.rstrip().endswith("<") for piece in before_it) and not has_times

    def _first_times(self, found: Dataset) -> pl.Series:
        time = str(self.config.data.time)
        return found.row_groups[0].read([time])[time].drop_nulls()

    def _refuse_dates_compared_as_text(self, query: Query, found: Dataset) -> None:
        """As text, 31.01.2026 comes after 2026-03-01 and 15.03.2026 before it. Rows far outside give that away."""
        time, bounds = str(self.config.data.time), widened(widened(self.request.parameters))
        cells = self._first_times(found)
        if cells.dtype != pl.String or cells.str.contains(r"^\s*\d{4}-\d\d-\d\d").all():
            return
        first, last = (bounds[name] if name in query.parameters else None for name in (WINDOW_START, WINDOW_END))
        if outside := found.rows - self._count(found, Window(first, last)):
            raise bad_data(
                f"{time}: the query gives {counted(outside, 'row')} from outside the window, so it seems to compare "
                f"text such as {cells[0]!r} with a date, and may miss rows; convert the column to a date in the query",
                time,
                code="query_compares_text",
                summary=f"{time}: the query seems to compare text with a date; convert the column to a date in it",
            )

    def _missed(self, day: datetime.date, as_of: datetime.date, found: Dataset | BadData) -> int:
        """How many of the window's rows about that day are not in `found`. Only a few days' times are fetched."""
        exact = self.request.parameters
        first, last = max(_moved(day, -1), exact.get(WINDOW_START, LONG_AGO)), min(_moved(day, 1), exact[AS_OF])
        around = widened({WINDOW_START: day, WINDOW_END: day, AS_OF: as_of})
        times = wanted_by(self.spec.reads([TIME]))
        probe = self._fetched(replace(self.request, wanted=times, everything=False, parameters=around))
        there = self._count(probe, Window(first, last))
        return max(0, there - self._count(found, Window(first, last))) if there else 0

    def _fetched(self, request: Request) -> Dataset | BadData:
        """The query's rows, or the complaint that there are none, which other dates may yet answer."""
        try:
            return self.load(request)
        except BadData as error:
            if {problem.code for problem in error.problems} <= _NO_ROWS:
                return error
            raise

    def _count(self, found: Dataset | BadData, window: Window) -> int:
        if isinstance(found, BadData):
            return 0
        request, columns = self.request, self.spec.columns([TIME], found)
        as_of = request.parameters[AS_OF]
        return dated(self.config.data, columns, found, as_of, request.spill, request.workers).rows_in(window)
