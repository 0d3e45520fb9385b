"""The section on time: this run's periods, and the runs before it."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain, takewhile

from evalsteps.reports.drawing import charts
from evalsteps.reports.drawing.charts import INK, Axis, Chart, Line
from evalsteps.reports.drawing.numbers import Estimate
from evalsteps.reports.sections import estimates
from evalsteps.reports.sections.slices import telling_metrics
from evalsteps.result import BaseResult
from evalsteps.result.rows import DIFFERENCE, MODEL, PERIOD, Figure, GateOutcome, Slice, Verdict
from evalsteps.result.trend import TrendRun
from evalsteps.result.whereabouts import level_of, whereabouts_in
from evalsteps.support.words import slice_name

MOST_PERIODS = 120
MOST_TRENDS = 4
_GAP = Figure(value=None)
_AHEAD = "Each measured figure stands at the run that estimated the same rows."
_RUNS_FOR_A_TREND = 4  # with fewer, this run's periods show more


def time_charts(result: BaseResult) -> Iterator[Chart]:
    """The breached gates come first."""
    breached = [min(own, key=lambda each: each.worst_first) for own in result.verdicts_by_gate().values()]
    breached = sorted((each for each in breached if each.is_breach), key=lambda each: each.worst_first[0])
    drawn = list(filter(None, (chart_of_gate(result, verdict) for verdict in breached[:MOST_TRENDS])))
    yield from drawn
    titles = {chart.title for chart in drawn}
    yield from (chart for chart in chain(_period_charts(result), _trend_charts(result)) if chart.title not in titles)


def chart_of_gate(result: BaseResult, verdict: Verdict) -> Chart | None:
    """The gate over the runs so far, or over this run's periods. A sequential gate judges those."""
    runs = result.trend or ()
    by_run = next(_gate_trend(verdict, result, *_axis_of_runs(runs)), None) if runs else None
    if by_run and len(runs) >= _RUNS_FOR_A_TREND and not verdict.periods and PERIOD not in verdict.slice:
        return by_run
    return _gate_by_period(result, verdict) or by_run


def first_breached_run(result: BaseResult, verdict: Verdict) -> str | None:
    """The as-of day of the first of the latest runs that all breached the gate. None without an earlier run."""
    runs = result.trend or ()
    judged = [(run.as_of, outcome) for run in runs if (outcome := _same_gate(verdict, run.gates))]
    streak = list(takewhile(lambda each: each[1].status != "pass", reversed(judged)))
    days = [day for day, outcome in streak if outcome.is_breach]
    return days[-1] if days and len(runs) > 1 else None


def _gate_by_period(result: BaseResult, verdict: Verdict) -> Chart | None:
    values = {column: value for column, value in verdict.slice.items() if column != PERIOD}
    if verdict.metric not in result.definitions:
        return None
    is_paired = verdict.versus == "champion" and verdict.unit == result.definitions[verdict.metric].unit
    figures = _by_period(result, verdict.metric, values, DIFFERENCE if is_paired else MODEL)
    periods = sorted(figures)[-MOST_PERIODS:]
    if not _make_a_line(list(figures.values())) or verdict.baseline:
        return None
    series = [_line_with_intervals([figures[period] for period in periods])]
    for word, limit in (("min", verdict.min), ("max", verdict.max)):
        if (
            level := limit if is_paired else level_of(limit, verdict, result.definitions[verdict.metric].unit)
        ) is not None:
            series.append(_limit_line(word, [level] * len(periods)))
    since = verdict.since or whereabouts_in(result, verdict).since
    marks = {periods.index(since) - 0.5: "since"} if since in periods else {}
    name = f"{verdict.metric} minus the champion's" if is_paired else verdict.metric
    y = charts.axis_in(result.definitions[verdict.metric].unit, name, result.currency)
    title = f"{verdict.metric} by period" + (f", for {slice_name(values)}" if values else "")
    return Chart(title, charts.lines(series, _labelled_axis("period", periods), y, marks), "Bars are 95% intervals.")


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
        if expected:
            series = estimates.beside(
                series[0], _line_with_intervals([expected.get(period, _GAP) for period in periods])
            )
        y = charts.axis_in(result.definitions[name].unit, metric, result.currency)
        yield Chart(
            f"{metric} by period", charts.lines(series, _labelled_axis("period", periods), y), "Bars are 95% intervals."
        )


def _by_period(result: BaseResult, metric: str, within: Slice | None = None, model: str = MODEL) -> dict[str, Figure]:
    rows = (row for row in result.metric_rows if (row.metric, row.model) == (metric, model) and PERIOD in row.slice)
    return {
        row.slice[PERIOD] or "": row.figure
        for row in rows
        if row.slice == {**(within or {}), PERIOD: row.slice[PERIOD]}
    }


def _trend_charts(result: BaseResult) -> Iterator[Chart]:
    """A chart for each gate, or without gates for the leading metrics."""
    runs = result.trend or ()
    judged = [run for run in runs if run.gates or run.metrics]
    if len(runs) < 2 or not judged:
        return
    latest = judged[-1]
    x, changes = _axis_of_runs(runs)
    if latest.gates:
        latest = replace(latest, gates=tuple(sorted(latest.gates, key=lambda gate: gate.most_telling_first)))
        for gate in latest.gates[:MOST_TRENDS]:
            yield from _gate_trend(gate, result, x, changes)
        yield from _estimate_trends(result, latest, x, changes)
        return
    for name in latest.metrics:
        line = _line_with_intervals([run.metrics.get(name, _GAP) for run in runs])
        y = charts.axis_in(result.definitions[name].unit, name, result.currency)
        yield Chart(name, charts.lines([line], x, y, changes))


def _axis_of_runs(runs: Sequence[TrendRun]) -> tuple[Axis, dict[float, str]]:
    """The axis, and a mark wherever the settings changed."""
    changes = {at - 0.5: f"{', '.join(run.changed)} changed" for at, run in enumerate(runs) if run.changed}
    return _labelled_axis("run, by as-of date", [run.as_of for run in runs]), changes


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
