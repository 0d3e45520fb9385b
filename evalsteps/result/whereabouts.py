"""Where and since when a column has drifted, from the figures of the run's slices and periods."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import takewhile

from evalsteps.result.rows import MODEL, PERIOD, MetricRow, Verdict

_FEWEST_ROWS = 30


@dataclass(frozen=True, kw_only=True)
class Whereabouts:
    worst: MetricRow | None = None  # of the slices that are beyond the limit
    best: MetricRow | None = None  # by the same columns, if it is within the limit
    since: str | None = None  # the first period beyond the limit
    may_be_earlier: bool = False  # that is also the window's first
    until: str | None = None  # the period from which it is back within the limit


def whereabouts(verdict: Verdict, rows: Iterable[MetricRow]) -> Whereabouts:
    """Empty unless the verdict is a failure of all rows against a maximum."""
    if verdict.status != "fail" or verdict.slice or verdict.versus or (limit := verdict.max) is None:
        return Whereabouts()
    own = (row for row in rows if (row.metric, row.model) == (verdict.metric, MODEL))
    known = [row for row in own if row.value is not None and row.rows >= _FEWEST_ROWS]

    def is_beyond(row: MetricRow) -> bool:
        return (row.value or 0) > max(limit, row.noise or 0)

    slices = [row for row in known if row.slice and PERIOD not in row.slice]
    worst = max(filter(is_beyond, slices), key=lambda row: row.value or 0, default=None)
    alike = [row for row in slices if worst and row.slice.keys() == worst.slice.keys() and not is_beyond(row)]
    periods = sorted((row for row in known if list(row.slice) == [PERIOD]), key=lambda row: row.slice[PERIOD] or "")
    first = next(filter(is_beyond, periods), None)
    ended = list(takewhile(lambda row: not is_beyond(row), reversed(periods)))
    return Whereabouts(
        worst=worst,
        best=min(alike, key=lambda row: row.value or 0, default=None),
        since=first.slice[PERIOD] if first else None,
        may_be_earlier=first is not None and first is periods[0],
        until=ended[-1].slice[PERIOD] if first and ended else None,
    )
