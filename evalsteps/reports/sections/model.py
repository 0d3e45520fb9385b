"""The model's section: its metrics beside the champion's, its confusion matrix and its curves."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from evalsteps.reports.drawing import charts
from evalsteps.reports.drawing.charts import BLUE, GREY, ORANGE, PALETTE, ZERO_TO_ONE, Axis, Chart, Line
from evalsteps.reports.drawing.numbers import with_interval, without_interval
from evalsteps.reports.drawing.tables import Cell, TextTable
from evalsteps.reports.sections.drift import metrics_apart
from evalsteps.result import BaseResult, leading
from evalsteps.result.curves import (
    CalibrationCurve,
    Confusion,
    Curve,
    DecisionCurve,
    ErrorDistribution,
    ErrorHistogram,
    GainsCurve,
    Points,
    PrecisionRecallCurve,
    RocCurve,
    ScoreCurve,
)
from evalsteps.result.rows import MetricRow
from evalsteps.support.words import figure

MOST_LEADING_METRICS = 7
MOST_MAIN_METRICS = 10
MOST_OTHER_METRICS = 150
MOST_CLASSES = 16
_COLUMNS = ("model", "champion", "difference", "naive")


def main_metrics(result: BaseResult) -> list[str]:
    """The leading metrics, then the gated ones. Amounts of money have a section of their own."""
    usual = [name for name in leading.IN_TABLES if name in result.overall()][:MOST_LEADING_METRICS]
    if all(result.value_of(name) is None for name in usual):
        usual = [name for name in leading.WITHOUT_LABELS if name in result.overall()]
    apart = metrics_apart(result)
    gated = [verdict.metric for verdict in result.gates if verdict.basis is None and verdict.metric not in apart]
    return list(dict.fromkeys(usual + gated))[:MOST_MAIN_METRICS]


def main_table(result: BaseResult) -> TextTable:
    return _metric_table(result, main_metrics(result))


def other_table(result: BaseResult) -> TextTable | None:
    shown = {*main_metrics(result), *metrics_apart(result)}
    others = [name for name in result.definitions if name not in shown][:MOST_OTHER_METRICS]
    return _metric_table(result, others) if others else None


def meanings(result: BaseResult) -> dict[str, str]:
    """Each metric's meaning, and why it has no value where it has none."""
    found = {name: definition.meaning for name, definition in result.definitions.items()}
    for name, row in result.overall().items():
        if row.reason and name in found:
            found[name] += f" No value: {row.reason}."
    return found


def model_charts(result: BaseResult) -> Iterator[Chart]:
    for matrix in result.confusion:
        if any(sum(row) for row in matrix.counts):
            yield _confusion_chart(matrix, is_only_one=len(result.confusion) == 1)
    yield from _score_charts(result.curves, result.value_of(leading.PREVALENCE), result.settings.task == "binary")
    yield from _decision_chart(result.decision_curves or ())
    yield from _error_charts(result.curves)


def _metric_table(result: BaseResult, names: Sequence[str]) -> TextTable:
    models = [model for model in _COLUMNS if result.overall(model)]
    rows = []
    for name in names:
        if name in result.overall():
            unit = result.definitions[name].unit
            cells = [_metric_cell(result.overall(model).get(name), unit, result.currency) for model in models]
            rows.append([Cell(name), *cells])
    titles = ["model (95% interval)" if model == "model" else model for model in models]
    table = TextTable(["metric", *titles], rows)
    return table.without_empty_columns() if result.trial and rows else table


def _metric_cell(row: MetricRow | None, unit: str, currency: str) -> Cell:
    if row is None:
        return Cell()
    if row.model in ("naive", "champion") and row.value is not None:
        return Cell(without_interval(row, unit, currency))
    cell = with_interval(row, unit, currency)
    if row.noise is None:
        return cell
    return Cell(cell.value, (*cell.asides, f"noise: up to {figure(row.noise, digits=2)}"))


def _confusion_chart(matrix: Confusion, is_only_one: bool) -> Chart:
    total = len(matrix.classes)
    largest_first = sorted(range(total), key=lambda actual: -sum(matrix.counts[actual]))
    kept = sorted(largest_first[:MOST_CLASSES])
    counts = [[matrix.counts[actual][predicted] for predicted in kept] for actual in kept]
    svg = charts.heat([matrix.classes[at] for at in kept], counts)
    caption = "Shaded by the share of each actual class."
    if len(kept) < total:
        caption += f" These are the {len(kept)} largest of {total:,} classes."
    return Chart("Confusion matrix" if is_only_one else f"Confusion matrix of the {matrix.model}", svg, caption)


def _score_charts(curves: Sequence[Curve], prevalence: float | None, is_binary: bool) -> Iterator[Chart]:
    chance = Line("chance", [0, 1], [0, 1], GREY, dashed=True)

    roc = [(each, each.fpr, each.recall) for each in curves if isinstance(each, RocCurve)]
    if roc:
        series = [*_score_lines(roc, is_binary), chance]
        caption = "The nearer to the top left corner, the better."
        yield _unit_square("ROC", series, "false positive rate", "recall", caption)

    precision = [(each, each.recall, each.precision) for each in curves if isinstance(each, PrecisionRecallCurve)]
    if precision:
        series = _score_lines(precision, is_binary)
        if prevalence is not None:
            series.append(replace(chance, y=[prevalence, prevalence]))
        caption = "What finding more costs in false alarms."
        yield _unit_square("Precision and recall", series, "recall", "precision", caption)

    gains = [(each, each.share, each.recall) for each in curves if isinstance(each, GainsCurve)]
    if gains:
        series = [*_score_lines(gains, is_binary), chance]
        caption = "How much of the problem a top share reaches."
        yield _unit_square("Gains", series, "share of rows, best scores first", "share of positives found", caption)

    calibration = [(each, each.predicted, each.observed) for each in curves if isinstance(each, CalibrationCurve)]
    if calibration:
        series = [replace(line, points=True) for line in _score_lines(calibration, is_binary)]
        series.append(replace(chance, name="perfect"))
        caption = "On the diagonal, scores can be taken at their word."
        yield _unit_square("Calibration", series, "predicted probability", "observed rate", caption)


def _decision_chart(curves: Sequence[DecisionCurve]) -> Iterator[Chart]:
    if not curves or max(curves[0].net_benefit) <= 0:
        return
    floor = -0.1 * max(curves[0].net_benefit)  # treating everyone falls without end

    def above_floor(benefits: Points) -> list[float | None]:
        return [benefit if benefit >= floor else None for benefit in benefits]

    series = [replace(_model_line(each.model, each.threshold, ()), y=above_floor(each.net_benefit)) for each in curves]
    series.append(
        Line("treat everyone", curves[0].threshold, above_floor(curves[0].of_treating_all), GREY, dashed=True)
    )
    svg = charts.lines(series, Axis("threshold", "share", ZERO_TO_ONE), Axis("net benefit"), zero=True)
    yield Chart(
        "Decision curve", svg, "True positives per row, less the false ones at the odds that a threshold implies."
    )


def _unit_square(title: str, series: Sequence[Line], x_title: str, y_title: str, caption: str) -> Chart:
    svg = charts.lines(series, Axis(x_title, "share", ZERO_TO_ONE), Axis(y_title, "share", ZERO_TO_ONE))
    return Chart(title, svg, caption)


def _score_lines(curves: Sequence[tuple[ScoreCurve, Points, Points]], is_binary: bool) -> list[Line]:
    """Each curve comes with its x and y. With several classes, as many are drawn as there are colours."""
    if is_binary:
        return [_model_line(curve.model, x, y) for curve, x, y in curves]
    classes = dict.fromkeys(curve.of_class for curve, _, _ in curves)
    colors = dict(zip(classes, PALETTE, strict=False))
    lines = []
    for curve, x, y in curves:
        if curve.of_class in colors:
            is_champion = curve.model != "model"
            name = f"{curve.of_class}, champion" if is_champion else curve.of_class
            lines.append(Line(name, x, y, colors[curve.of_class], dashed=is_champion))
    return lines


def _model_line(model: str, x: Sequence[float], y: Sequence[float], steps: bool = False) -> Line:
    is_champion = model != "model"
    return Line(model, x, y, ORANGE if is_champion else BLUE, dashed=is_champion, steps=steps)


def _error_charts(curves: Sequence[Curve]) -> Iterator[Chart]:
    histograms = [each for each in curves if isinstance(each, ErrorHistogram)]
    if not histograms:
        return
    edges = histograms[0].edges
    lowest, highest = edges[0], edges[-1]
    x = Axis("error (label minus prediction)", domain=(lowest, highest))
    marks = {0.0: "no error"} if lowest <= 0 <= highest else {}

    # The last share is repeated, so that its step reaches the last edge.
    series = [_model_line(each.model, edges, [*each.share, each.share[-1]], steps=True) for each in histograms]
    svg = charts.lines(series, x, Axis("share of rows", "share", zero=True), marks)
    caption = "To the right of 0, predictions are too low. The outermost 1% is not shown."
    yield Chart("Density of the errors", svg, caption)

    series = [_distribution_line(each, lowest, highest) for each in curves if isinstance(each, ErrorDistribution)]
    svg = charts.lines(series, x, Axis("share of rows up to this error", "share", ZERO_TO_ONE), marks)
    yield Chart("Cumulative distribution of the errors", svg, "The steeper around 0, the better.")


def _distribution_line(curve: ErrorDistribution, lowest: float, highest: float) -> Line:
    kept = [at for at, error in enumerate(curve.error) if lowest <= error <= highest]
    return _model_line(curve.model, [curve.error[at] for at in kept], [curve.share[at] for at in kept], steps=True)
