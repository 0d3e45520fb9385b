"""The section on drift: the watched columns in one table, breached ones first, and charts of the leading ones."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from evalsteps.reports.drawing import charts
from evalsteps.reports.drawing.charts import Axis, Chart, Range
from evalsteps.reports.drawing.labels import short
from evalsteps.reports.drawing.tables import Cell, TextTable
from evalsteps.result import BaseResult, leading
from evalsteps.result.curves import DriftHistogram
from evalsteps.result.rows import MARKS, MetricRow
from evalsteps.support.words import counted, figure

IN_VIEW = 24
MOST_ROWS = 500
MOST_CHARTS = 6
_NOTABLE_PSI = 0.1  # by the usual rule of thumb
IN_SUMMARIES = 5
_LEAST_SHOWN = 0.0005  # less rounds to 0


@dataclass(frozen=True)
class DriftSection:
    lead: str
    worst: TextTable
    rest: TextTable
    on_the_rest: str
    left_out: int
    charts: Sequence[Chart]


def section(result: BaseResult) -> DriftSection | None:
    columns, breached = _ranked(result), _breached(result)
    if not columns:
        return None
    in_breach = {each.column for each in columns if not breached.isdisjoint(_names(each))}
    drifted: list[DriftHistogram] = []
    steady: list[DriftHistogram] = []
    for each in columns:
        (drifted if each.column in in_breach or _is_notable(each, result) else steady).append(each)
    columns = drifted + steady
    in_view, table = min(len(drifted), IN_VIEW), _table(result, columns[:MOST_ROWS])
    rest = len(table.rows) - in_view
    return DriftSection(
        lead=f"Of {counted(len(columns), 'column')} watched, {len(in_breach) or 'none'} breached a gate.",
        worst=TextTable(table.header, table.rows[:in_view]),
        rest=TextTable(table.header, table.rows[in_view:]),
        on_the_rest=counted(rest, "more column")
        if len(drifted) > in_view
        else f"{counted(rest, 'column')} without drift",
        left_out=max(0, len(columns) - MOST_ROWS),
        charts=[_chart(histogram, result) for histogram in drifted[:MOST_CHARTS] if histogram.bins],
    )


def _is_notable(histogram: DriftHistogram, result: BaseResult) -> bool:
    psi = result.overall().get(_names(histogram)[0])
    return bool(histogram.has_vanished or (psi and (psi.value or 0) > max(_NOTABLE_PSI, psi.noise or 0)))


def leading_table(result: BaseResult) -> TextTable:
    """The drift table for the terminal and the summary. It is empty where the table of metrics has all its rows."""
    columns = _ranked(result) if metrics_apart(result) else []
    table = _table(result, columns[:IN_SUMMARIES])
    title = f"drift, {IN_SUMMARIES} of {len(columns):,} columns" if len(columns) > IN_SUMMARIES else "drift"
    return TextTable([title, *table.header[1:]], table.rows) if columns else table


def metrics_apart(result: BaseResult) -> set[str]:
    """The metrics that only this section shows: those of the columns that have a figure of each kind."""
    names = (_names(histogram) for histogram in result.drift)
    return {name for of_column in names if set(of_column) <= result.definitions.keys() for name in of_column}


def _names(histogram: DriftHistogram) -> list[str]:
    return [f"{family}[{histogram.column}]" for family in leading.OF_COLUMNS]


def _breached(result: BaseResult) -> set[str]:
    return {verdict.metric for verdict in result.breaches}


def _ranked(result: BaseResult) -> list[DriftHistogram]:
    """The columns in order: by the worst mark among their gates, then those that vanished, then by psi."""
    marks = {verdict.metric: MARKS.index(verdict.mark) for verdict in reversed(result.breaches)}

    def worst_first(histogram: DriftHistogram) -> tuple[object, ...]:
        names = _names(histogram)
        mark = min(marks.get(name, len(MARKS)) for name in names)
        return mark, not histogram.has_vanished, [-(result.value_of(name) or 0) for name in names]

    return sorted(result.drift, key=worst_first)


def _table(result: BaseResult, columns: Sequence[DriftHistogram]) -> TextTable:
    figures, breached, rows = result.overall(), _breached(result), []
    for histogram in columns:
        psi, missing, unseen = (figures.get(name) for name in _names(histogram))
        before = histogram.missing_in_reference
        noise = psi.noise if psi and psi.noise and psi.noise >= _LEAST_SHOWN else None
        rows.append(
            [
                Cell(short(histogram.column, 60), ("vanished",) if histogram.has_vanished else ()),
                _cell(psi, "number", breached, f"noise {_figure(noise, 'number')}" if noise else ""),
                _cell(missing, "share", breached, f"was {_figure(before, 'share')}" if before else ""),
                _cell(unseen, "share", breached, ""),
            ]
        )
    return TextTable(["column", *leading.OF_COLUMNS], rows).without_empty_columns()


def _cell(row: MetricRow | None, unit: str, breached: Collection[str], aside: str) -> Cell:
    if row is None:
        return Cell()
    mark = "✕ " if row.metric in breached else ""
    return Cell(mark + _figure(row.value, unit), (aside,) if aside else ())


def _figure(value: float | None, unit: str) -> str:
    """A figure with the same decimals all down a column. A share is never shown as 0 unless it is."""
    if value is None:
        return "no value"
    if unit == "share":
        return "under 0.1%" if 0 < value < _LEAST_SHOWN else figure(value, unit)
    return f"{value:,.3f}"


def _chart(histogram: DriftHistogram, result: BaseResult) -> Chart:
    bins = zip(histogram.bins, histogram.current, histogram.reference, strict=True)
    rows = [Range(name, current, other=reference) for name, current, reference in bins]
    svg = charts.ranges(rows, Axis("share of rows", "share"), bars=True)
    current = f"the rows up to {result.recent_window.last}" if result.recent_window else "this run"
    return Chart(f"Drift of {histogram.column}", svg, f"Bars are {current}, and diamonds the reference.")
