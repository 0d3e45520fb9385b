"""The section on time: this run's periods, and the runs before it."""

from collections.abc import Iterator, Mapping, Sequence

from evalsteps.reports.drawing import charts
from evalsteps.reports.drawing.charts import INK, Axis, Chart, Line
from evalsteps.reports.drawing.numbers import Estimate
from evalsteps.reports.sections import estimates
from evalsteps.reports.sections.slices import telling_metrics
from evalsteps.result import BaseResult
from evalsteps.result.rows import Figure, GateOutcome
from evalsteps.result.trend import TrendRun

MOST_PERIODS = 120
MOST_TRENDS = 4
_GAP = Figure(value=None)
_AHEAD = f"Each measured figure stands at the run that estimated the same rows. {estimates.BLIND_SPOT}"


def time_charts(result: BaseResult) -> Iterator[Chart]:
    yield from _period_charts(result)
    yield from _trend_charts(result)


def _period_charts(result: BaseResult) -> Iterator[Chart]:
    """Charts by period for the most telling metric, and for those whose estimates are gated."""
    if not result.settings.has_periods:
        return
    estimate_names, gated = estimates.estimates_in(result), {verdict.metric for verdict in result.gates}
    estimated = [metric for metric, name in estimate_names.items() if name in gated]
    for metric in dict.fromkeys([*telling_metrics(result)[:1], *estimated[:MOST_TRENDS]]):
        name = estimate_names.get(metric, metric)
        measured = _by_period(result, metric)
        expected = _by_period(result, name) if name != metric else {}
        periods = sorted(measured.keys() | expected.keys())[-MOST_PERIODS:]
        if len(periods) < 2 or not _make_a_line([*measured.values(), *expected.values()]):
            continue
        series = [_line_with_intervals([measured.get(period, _GAP) for period in periods])]
        caption = "Bars are 95% intervals."
        if expected:
            series = estimates.beside(
                series[0], _line_with_intervals([expected.get(period, _GAP) for period in periods])
            )
            caption += f" {estimates.BLIND_SPOT}"
        y = charts.axis_in(result.definitions[name].unit, metric, result.currency)
        yield Chart(f"{metric} by period", charts.lines(series, _labelled_axis("period", periods), y), caption)


def _by_period(result: BaseResult, metric: str) -> dict[str, Figure]:
    rows = (row for row in result.metric_rows if row.metric == metric and row.model == "model")
    return {row.slice["period"] or "": row.figure for row in rows if list(row.slice) == ["period"]}


def _trend_charts(result: BaseResult) -> Iterator[Chart]:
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
            yield from _gate_trend(gate, result, x, changes)
        yield from _estimate_trends(result, latest, x, changes)
        return
    for name in latest.metrics:
        line = _line_with_intervals([run.metrics.get(name, _GAP) for run in runs])
        y = charts.axis_in(result.definitions[name].unit, name, result.currency)
        yield Chart(name, charts.lines([line], x, y, changes))


def _estimate_trends(result: BaseResult, latest: TrendRun, x: Axis, changes: Mapping[float, str]) -> Iterator[Chart]:
    """Trends of the gated estimates whose gates' charts show something else: a difference, or the worst slice."""
    drawn = {gate.metric for gate in latest.gates[:MOST_TRENDS] if _is_of_all_rows(gate)}
    wanted = {gate.metric for gate in latest.gates} - drawn
    pairs = [(metric, name) for metric, name in estimates.estimates_in(result).items() if name in wanted]
    for metric, name in pairs[:MOST_TRENDS]:
        figures = [run.metrics.get(name, _GAP) for run in result.trend or ()]
        if _make_a_line(figures):
            series = _ahead_of_measured(_line_with_intervals(figures), metric, result)
            y = charts.axis_in(result.definitions[name].unit, metric, result.currency)
            yield Chart(f"{metric}, estimated and measured", charts.lines(series, x, y, changes), _AHEAD)


def _ahead_of_measured(estimated: Line, metric: str, result: BaseResult) -> list[Line]:
    measured = _line_with_intervals([run.metrics.get(metric, _GAP) for run in result.trend or ()])
    return estimates.beside(estimates.moved_back(measured, result), estimated)


def _is_of_all_rows(gate: GateOutcome) -> bool:
    """Whether its value is the metric's own."""
    return not (gate.slice or gate.versus or gate.baseline)


def _gate_trend(gate: GateOutcome, result: BaseResult, x: Axis, changes: Mapping[float, str]) -> Iterator[Chart]:
    runs, currency = result.trend or (), result.currency
    outcomes = [_same_gate(gate, run.gates) for run in runs]
    figures = [outcome or _GAP for outcome in outcomes]
    if not _make_a_line(figures):
        return
    series, caption = [_line_with_intervals(figures)], "Bars are intervals; a gap had no figure."
    measured = result.definitions[gate.metric].estimate_of if gate.metric in result.definitions else None
    if measured and _is_of_all_rows(gate):
        series, caption = _ahead_of_measured(series[0], measured, result), f"{caption} {_AHEAD}"
    elif measured:
        caption += f" {estimates.BLIND_SPOT}"
    if gate.min is not None:
        series.append(_limit_line("min", [outcome.min if outcome else None for outcome in outcomes]))
    if gate.max is not None:
        series.append(_limit_line("max", [outcome.max if outcome else None for outcome in outcomes]))
    if gate.slice or gate.column is not None:
        caption = f"The worst {'slice' if gate.column is None else gate.column_noun} of each run. {caption}"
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
    """The limit as a line that is level across each run, so that a changed limit is a step."""
    x: list[float] = []
    y: list[float | None] = []
    for at, limit in enumerate(limits):
        x += [at - 0.5, at + 0.5]
        y += [limit, limit]
    return Line(name, x, y, INK, dashed=True)
