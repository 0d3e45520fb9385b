"""The section on time: this run's periods, and the runs before it."""

from collections.abc import Iterator, Mapping, Sequence

from evalsteps.reports import charts
from evalsteps.reports.charts import INK, Axis, Chart, Line
from evalsteps.reports.numbers import Estimate
from evalsteps.reports.slices import telling_metrics
from evalsteps.result import Result
from evalsteps.result.rows import Figure, GateOutcome
from evalsteps.result.trend import TrendRun

MOST_PERIODS = 120
MOST_TRENDS = 4
_GAP = Figure(value=None)


def time_charts(result: Result) -> Iterator[Chart]:
    yield from _period_charts(result)
    yield from _trend_charts(result)


def _period_charts(result: Result) -> Iterator[Chart]:
    metrics = telling_metrics(result)
    if not metrics or not result.settings.has_periods:
        return
    metric = metrics[0]
    rows = [
        row
        for row in result.metric_rows
        if row.metric == metric and row.model == "model" and list(row.slice) == ["period"]
    ]
    if not _make_a_line(rows):
        return
    rows = rows[-MOST_PERIODS:]
    x = _labelled_axis("period", [row.slice["period"] or "" for row in rows])
    y = charts.axis_in(result.definitions[metric].unit, metric, result.currency)
    yield Chart(f"{metric} by period", charts.lines([_line_with_intervals(rows)], x, y), "Bars are 95% intervals.")


def _trend_charts(result: Result) -> Iterator[Chart]:
    """A chart for each gate, or without gates for the leading metrics."""
    runs = result.trend or ()
    judged = [run for run in runs if run.gates or run.metrics]
    if len(runs) < 2 or not judged:
        return
    latest = judged[-1]
    x = _labelled_axis("run, by as-of date", [run.as_of for run in runs])
    changes = {at - 0.5: f"{', '.join(run.changed)} changed" for at, run in enumerate(runs) if run.changed}
    if latest.gates:
        for gate in latest.gates[:MOST_TRENDS]:
            yield from _gate_trend(gate, runs, x, changes, result.currency)
        return
    for name in latest.metrics:
        line = _line_with_intervals([run.metrics.get(name, _GAP) for run in runs])
        y = charts.axis_in(result.definitions[name].unit, name, result.currency)
        yield Chart(name, charts.lines([line], x, y, changes))


def _gate_trend(
    gate: GateOutcome, runs: Sequence[TrendRun], x: Axis, changes: Mapping[float, str], currency: str
) -> Iterator[Chart]:
    outcomes = [_same_gate(gate, run.gates) for run in runs]
    figures = [outcome or _GAP for outcome in outcomes]
    if not _make_a_line(figures):
        return
    series = [_line_with_intervals(figures)]
    if gate.min is not None:
        series.append(_limit_line("min", [outcome.min if outcome else None for outcome in outcomes]))
    if gate.max is not None:
        series.append(_limit_line("max", [outcome.max if outcome else None for outcome in outcomes]))
    caption = "Bars are intervals; a gap had no figure."
    if gate.slice or gate.column is not None:
        caption = f"The worst {'slice' if gate.column is None else 'column'} of each run. {caption}"
    yield Chart(
        gate.name, charts.lines(series, x, charts.axis_in(gate.unit, gate.gated_metric, currency), changes), caption
    )


def _same_gate(gate: GateOutcome, others: Sequence[GateOutcome]) -> GateOutcome | None:
    """A gate without a name is renamed by a new limit, and is still the same line."""
    for other in others:
        if other.name == gate.name:
            return other
    for other in others:
        if _subject(other) == _subject(gate):
            return other
    return None


def _subject(gate: GateOutcome) -> tuple[object, ...]:
    return gate.gated_metric, gate.unit, list(gate.slice), gate.versus, gate.baseline


def _make_a_line(figures: Sequence[Estimate]) -> bool:
    return sum(figure.value is not None for figure in figures) > 1


def _labelled_axis(title: str, labels: Sequence[str]) -> Axis:
    return Axis(title, domain=(-0.5, len(labels) - 0.5), labels=labels)


def _line_with_intervals(figures: Sequence[Estimate]) -> Line:
    return Line(
        "model",
        x=range(len(figures)),
        y=[figure.value for figure in figures],
        low=[figure.low for figure in figures],
        high=[figure.high for figure in figures],
        points=True,
    )


def _limit_line(name: str, limits: Sequence[float | None]) -> Line:
    """Level across each run, so that a changed limit is a step."""
    x: list[float] = []
    y: list[float | None] = []
    for at, limit in enumerate(limits):
        x += [at - 0.5, at + 0.5]
        y += [limit, limit]
    return Line(name, x, y, INK, dashed=True)
