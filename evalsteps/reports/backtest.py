"""A backtest in words, as a table, and as a page that draws each gate over time."""

from collections.abc import Iterator

from evalsteps.reports.drawing import charts
from evalsteps.reports.drawing.charts import Axis, Chart, Line
from evalsteps.reports.drawing.tables import Cell, TextTable
from evalsteps.reports.templates import template
from evalsteps.result.backtest import Backtest, GateAdvice, ReplayedRun
from evalsteps.support.words import counted, figure

MOST_CHARTS = 24
LEGEND = (
    "At the quiet limit, one year in twenty that is like these runs would alarm, with incidents set aside. "
    "The gate then finds that lasting change in four cases of five."
)


def headline(found: Backtest) -> str:
    runs = found.runs
    troubled = sum(run.status != "pass" for run in runs)
    return (
        f"{counted(len(runs), 'run')} from {runs[0].as_of} to {runs[-1].as_of}: {troubled:,} did not pass, and "
        f"{counted(sum(run.alerts for run in runs), 'message')} would have gone out."
    )


def gate_table(found: Backtest) -> TextTable:
    rows = []
    for gate in found.gates:
        quiet = ", ".join(f"{key} = {limit:.12g}" for key, limit in (gate.quiet or {}).items())
        set_aside = (f"{counted(gate.set_aside, 'run')} set aside",) if gate.set_aside else ()
        finds = "" if gate.finds is None else figure(gate.finds, gate.unit, found.currency)
        rows.append(
            [
                Cell(gate.name),
                Cell(f"{gate.breached_runs:,}"),
                Cell(quiet or f"none: {gate.reason}", set_aside),
                Cell(finds),
            ]
        )
    return TextTable(["gate", "breached runs", "quiet limit", "then finds"], rows)


def messages(found: Backtest) -> list[tuple[str, str, str]]:
    """The day, the status and the cause of each run that would have sent one."""
    return [(run.as_of, run.status, _breached_gates(run) or run.reason) for run in found.runs if run.alerts]


def _breached_gates(run: ReplayedRun) -> str:
    return "; ".join(dict.fromkeys(each.name for each in run.gates if each.is_breach))


def page(found: Backtest) -> str:
    return template("backtest.html").render(
        name=found.name,
        headline=headline(found),
        gates=gate_table(found),
        legend=LEGEND,
        charts=[chart for gate in found.gates[:MOST_CHARTS] for chart in _chart(found, gate)],
        messages=messages(found),
    )


def _chart(found: Backtest, gate: GateAdvice) -> Iterator[Chart]:
    worst = [run.worst_of(gate.name) for run in found.runs]
    known = [each for each in worst if each and each.value is not None]
    if not known:
        return
    values, lows, highs = ([getattr(each, part, None) for each in worst] for part in ("value", "low", "high"))
    series = [Line("figure", range(len(worst)), values, low=lows, high=highs, points=True)]
    ends = (-0.5, len(worst) - 0.5)
    for name, limit in (("min", known[-1].min), ("max", known[-1].max)):
        if limit is not None:
            series.append(Line(name, ends, (limit, limit), charts.INK, dashed=True))
    for name, limit in (gate.quiet or {}).items():
        # A margin is a size, and the figure is a difference.
        is_lower = known[-1].min is not None
        sign = {"worse_by_at_most": -1, "better_by_at_least": 1}.get(name)
        height = limit if sign is None else limit * sign * (1 if is_lower else -1)
        series.append(Line(f"quiet {name}", ends, (height, height), charts.GREEN))
    marks = {float(at): "" for at, run in enumerate(found.runs) if run.alerts}
    x = Axis("run, by as-of date", domain=ends, labels=[run.as_of for run in found.runs])
    y = charts.axis_in(gate.unit, known[-1].gated_metric, found.currency)
    of_slices = "The worst slice of each run. " if known[-1].slice or known[-1].column else ""
    yield Chart(
        gate.name, charts.lines(series, x, y, marks), f"{of_slices}An upright line is a message, about any gate."
    )
