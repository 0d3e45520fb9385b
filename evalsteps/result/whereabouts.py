"""Where and since when a gate is breached, from the figures of the run's slices and periods."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from evalsteps.result.result import BaseResult
from evalsteps.result.rows import MODEL, PERIOD, MetricRow, Slice, Unit, Verdict

_FEWEST_ROWS = 30


@dataclass(frozen=True, kw_only=True)
class Whereabouts:
    worst: MetricRow | None = None  # of the slices that are beyond the limit
    best: MetricRow | None = None  # by the same columns, if it is within the limit
    since: str | None = None  # the period in which the breach began
    may_be_earlier: bool = False  # that is also the window's first
    until: str | None = None  # the period from which it is back within the limit


def level_of(limit: float | None, verdict: Verdict, unit: Unit) -> float | None:
    """A limit on the scale of the metric, whose `unit` this is. A window's total is no limit for one period."""
    if limit is None or (unit in ("count", "money") and not verdict.periods and PERIOD not in verdict.slice):
        return None
    if verdict.versus is None:
        return None if verdict.baseline else limit
    value, own, other = verdict.value, verdict.model_value, verdict.other_value
    if verdict.versus not in ("reference", "previous") or value is None or own is None or other is None:
        return None
    is_relative = verdict.unit != unit or not math.isclose(value, own - other, abs_tol=1e-12)
    return other + limit * (abs(other) if is_relative else 1)


def whereabouts_in(result: BaseResult, verdict: Verdict) -> Whereabouts:
    """Looks among the rows that the gate judged, which may be of a window or a version of its own."""
    own = verdict.model_value if verdict.versus else verdict.value
    sources: list[tuple[Sequence[MetricRow], Slice]] = [(result.metric_rows, {}), (result.recent_metrics or (), {})]
    sources += [(part.metric_rows, dict(part.version or {})) for part in result.parts or ()]
    for rows, version in sources:
        values = {column: value for column, value in verdict.slice.items() if column not in version}
        judged = (verdict.metric, MODEL, values, own)
        if own is not None and any((row.metric, row.model, row.slice, row.value) == judged for row in rows):
            return whereabouts(verdict, rows, result.definitions[verdict.metric].unit, values)
    return Whereabouts()


def whereabouts(verdict: Verdict, rows: Iterable[MetricRow], unit: Unit, values: Slice) -> Whereabouts:
    """`values` is the verdict's slice among these rows. Empty unless its value is beyond a limit."""
    if verdict.status != "fail" or verdict.value is None or verdict.margin >= 0:
        return Whereabouts()
    side = -1 if verdict.min is not None and verdict.value < verdict.min else 1
    if (level := level_of(verdict.min if side < 0 else verdict.max, verdict, unit)) is None:
        return Whereabouts()
    own = (row for row in rows if (row.metric, row.model) == (verdict.metric, MODEL))
    known = [row for row in own if row.value is not None and row.rows >= _FEWEST_ROWS]

    def excess(row: MetricRow) -> float:
        return side * ((row.value or 0) - (max(level, row.noise or level) if side > 0 else level))

    slices = [row for row in known if row.slice and PERIOD not in row.slice and not values]
    worst = max((row for row in slices if excess(row) > 0), key=lambda row: side * (row.value or 0), default=None)
    alike = [row for row in slices if worst and row.slice.keys() == worst.slice.keys() and excess(row) <= 0]
    periods = [row for row in known if PERIOD in row.slice and row.slice == {**values, PERIOD: row.slice[PERIOD]}]
    periods.sort(key=lambda row: row.slice[PERIOD] or "")
    start, end = _worst_stretch([excess(row) * row.rows for row in periods])
    return Whereabouts(
        worst=worst,
        best=min(alike, key=lambda row: side * (row.value or 0), default=None),
        since=periods[start].slice[PERIOD] if end else None,
        may_be_earlier=bool(end) and start == 0,
        until=periods[end].slice[PERIOD] if 0 < end < len(periods) and excess(periods[-1]) <= 0 else None,
    )


def _worst_stretch(excesses: Sequence[float]) -> tuple[int, int]:
    """The start and the end of the stretch with the largest sum, or (0, 0) if none is above 0 (Page, 1954).

    So one noisy period neither begins a breach nor ends it.
    """
    found, largest, start, running = (0, 0), 0.0, 0, 0.0
    for at, excess in enumerate(excesses):
        start, running = (start, running + excess) if running > 0 else (at, excess)
        if running > largest:
            found, largest = (start, at + 1), running
    return found
