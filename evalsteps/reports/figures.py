"""Which charts a result has, and what goes into each."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from markupsafe import Markup

from evalsteps.reports import charts
from evalsteps.reports.charts import BLUE, GREEN, GREY, INK, ORANGE, PALETTE, RED, SKY, Axis, Line, Range
from evalsteps.reports.content import currency_of, mark, supported, ways
from evalsteps.result import Result
from evalsteps.result.untyped import Row, overall
from evalsteps.support.words import figure

MOST_CLASSES, MOST_TRENDS, MOST_DRIFTS = 16, 4, 3
_UNIT = (0.0, 1.0)
_MARK_COLORS = {"pass": GREEN, "warn": ORANGE, "fail": RED, "skipped": GREY}
_CURVES = {
    "roc": ("ROC", "fpr", "false positive rate", "recall", "recall", "The nearer to the top left corner, the better."),
    "precision_recall": (
        "Precision and recall",
        "recall",
        "recall",
        "precision",
        "precision",
        "What finding more costs in false alarms.",
    ),
    "gains": (
        "Gains",
        "share",
        "share of rows, best scores first",
        "recall",
        "share of positives found",
        "How much of the problem a top share reaches.",
    ),
    "calibration": (
        "Calibration",
        "predicted",
        "predicted probability",
        "observed",
        "observed rate",
        "On the diagonal, scores can be taken at their word.",
    ),
}


@dataclass(frozen=True)
class Figure:
    title: str
    svg: Markup
    caption: str = ""


def money_axis(result: Result, title: str, unit: str = "money") -> Axis:
    return Axis(f"{title} ({currency})" if unit == "money" and (currency := currency_of(result)) else title, unit)


def slice_label(values: dict[str, str | None]) -> str:
    return ", ".join("(empty)" if value is None else value for value in values.values())


def gate_chart(result: Result, entries: Sequence[Row]) -> Markup | None:
    rows = [
        Range(slice_label(each["slice"]), each["value"], each["low"], each["high"], _MARK_COLORS[mark(each)])
        for each in entries
        if each["value"] is not None
    ]
    if not rows:
        return None
    gate = entries[0]
    limits = {gate[end]: f"{end} {figure(gate[end], gate['unit'])}" for end in ("min", "max") if gate[end] is not None}
    title = f"{gate['metric']}: model minus {gate['versus']}" if gate["versus"] else gate["metric"]
    return charts.ranges(rows, money_axis(result, title, gate["unit"]), limits)


def money_figures(result: Result) -> Iterator[Figure]:
    money, config = result.document.get("money", {}), result.document["config"]
    colors = {"model": BLUE, "champion": ORANGE, "advice": SKY, "baseline": GREY}
    rows = [
        Range(
            name.partition(" (cheapest")[0].replace("threshold ", "").removesuffix(": expected cost"),
            way["savings_amount"] or 0.0,
            way.get("low"),
            way.get("high"),
            colors[kind],
        )
        for name, kind, way in ways(result)
        if kind != "limit"
    ]
    if rows:
        svg = charts.ranges(rows, money_axis(result, "projected saving"), bars=True)
        yield Figure("Against the cheapest baseline", svg, "To the right is cheaper. Lines are 95% intervals.")
    saving = money_axis(result, "saving against doing nothing")
    if (curve := money.get("threshold_curve")) and len(curve["threshold"]) > 1:
        tuned, chosen = money["recommended"]["threshold"], config["model"].get("threshold")
        marks = {at: text for at, text in ((tuned, "tuned"), (chosen, "configured")) if at is not None}
        gains = curve["against_nothing"]
        baseline = money["cost_of_nothing"] - money["naive_cost"]
        # Deep losses at the lowest thresholds would flatten the part that matters.
        kept = (
            [at for at, gain in enumerate(gains) if gain >= -max(max(gains), baseline)]
            if max(gains) > 0
            else range(len(gains))
        )
        x = [curve["threshold"][at] for at in kept]
        series = [
            Line("model", x, [gains[at] for at in kept]),
            Line("cheapest baseline", [x[0], x[-1]], [baseline] * 2, GREY, True),
        ]
        yield Figure(
            "Saving over the threshold",
            charts.lines(series, Axis("threshold"), saving, marks, zero=True),
            _tuning(result),
        )
    if (curve := money.get("budget_curve")) and len(curve["budget"]) > 2:
        baseline_gain = [
            gain - saved for gain, saved in zip(curve["against_nothing"], curve["savings_amount"], strict=True)
        ]
        series = [
            Line("model", curve["budget"], curve["against_nothing"]),
            Line("cheapest baseline", curve["budget"], baseline_gain, GREY, True),
        ]
        marks = {budget: "budget"} if (budget := config["campaign"].get("budget")) is not None else {}
        svg = charts.lines(series, money_axis(result, "budget"), saving, marks, zero=True)
        yield Figure("Saving over the budget", svg, "Where the line flattens, more budget buys little.")
    if curve := money.get("sensitivity"):
        styles = {"held": ("policy as it is", BLUE), "reoptimised": ("policy adjusted", GREEN)}
        series = [
            Line(name, curve["acceptance"], curve[key]["against_nothing"], color, key != "held")
            for key, (name, color) in styles.items()
            if key in curve
        ]
        points = ((money["break_even_acceptance"], "break-even"), (config["campaign"]["acceptance"], "assumed"))
        marks = {at: text for at, text in points if isinstance(at, float) and at <= 1}
        svg = charts.lines(series, Axis("would-be leavers who accept", "share", _UNIT), saving, marks, zero=True)
        yield Figure(
            "Saving over the acceptance rate", svg, "The rate is an assumption until a control group measures it."
        )


def _tuning(result: Result) -> str:
    tuned = result.document["money"]["recommended"]
    if tuned["threshold"] is None:
        return "No threshold beats treating no one."
    saved = supported(tuned["savings_amount"], "money", tuned["low"], tuned["high"], currency_of(result))
    return f"On unseen rows, {tuned['threshold']!r} would save {saved} against the cheapest baseline."


def model_figures(result: Result) -> Iterator[Figure]:
    matrices = result.document.get("confusion", [])
    for matrix in matrices:
        counts = matrix["counts"]
        kept = sorted(sorted(range(len(counts)), key=lambda at: -sum(counts[at]))[:MOST_CLASSES])
        if sum(map(sum, counts)):
            svg = charts.heat([matrix["classes"][at] for at in kept], [[counts[a][p] for p in kept] for a in kept])
            part = f" These are the {len(kept)} largest of {len(counts):,} classes." if len(kept) < len(counts) else ""
            title = "Confusion matrix" + (f" of the {matrix['model']}" if len(matrices) > 1 else "")
            yield Figure(title, svg, "Shaded by the share of each actual class." + part)
    curves = result.document.get("curves", [])
    for kind, (title, x, x_title, y, y_title, caption) in _CURVES.items():
        if series := _series(result, [each for each in curves if each["curve"] == kind], x, y, kind == "calibration"):
            share = overall(result).get("prevalence", {}).get("value")
            if kind != "precision_recall" or share is not None:
                ideal = [share, share] if kind == "precision_recall" else [0, 1]
                series.append(Line("perfect" if kind == "calibration" else "chance", [0, 1], ideal, GREY, True))
            yield Figure(
                title, charts.lines(series, Axis(x_title, "share", _UNIT), Axis(y_title, "share", _UNIT)), caption
            )
    yield from _error_figures(curves)


def _series(result: Result, curves: Sequence[Row], x: str, y: str, points: bool) -> list[Line]:
    if result.document["config"]["task"] == "binary":
        return [Line(each["model"], each[x], each[y], *_style(each), points) for each in curves]
    classes = list(dict.fromkeys(each["class"] for each in curves))[: len(PALETTE)]
    return [
        Line(
            each["class"] + ", champion" * _style(each)[1],
            each[x],
            each[y],
            PALETTE[classes.index(each["class"])],
            _style(each)[1],
            points,
        )
        for each in curves
        if each["class"] in classes
    ]


def _style(curve: Row) -> tuple[str, bool]:
    return (BLUE, False) if curve["model"] == "model" else (ORANGE, True)


def _error_figures(curves: Sequence[Row]) -> Iterator[Figure]:
    histograms = [each for each in curves if each["curve"] == "error_histogram"]
    if not histograms:
        return
    edges = histograms[0]["edges"]
    x = Axis("error (label minus prediction)", domain=(edges[0], edges[-1]))
    marks = {0.0: "no error"} if edges[0] <= 0 <= edges[-1] else {}
    series = [
        Line(each["model"], edges, [*each["share"], each["share"][-1]], *_style(each), steps=True)
        for each in histograms
    ]
    svg = charts.lines(series, x, Axis("share of rows", "share", zero=True), marks)
    yield Figure(
        "Density of the errors", svg, "To the right of 0, predictions are too low. The outermost 1% is not shown."
    )
    series = []
    for each in (each for each in curves if each["curve"] == "error_cdf"):
        kept = [
            (error, share)
            for error, share in zip(each["error"], each["share"], strict=True)
            if edges[0] <= error <= edges[-1]
        ]
        series.append(
            Line(each["model"], [error for error, _ in kept], [share for _, share in kept], *_style(each), steps=True)
        )
    svg = charts.lines(series, x, Axis("share of rows up to this error", "share", _UNIT), marks)
    yield Figure("Cumulative distribution of the errors", svg, "The steeper around 0, the better.")


def time_figures(result: Result, main_metric: str | None) -> Iterator[Figure]:
    document = result.document
    periods = [
        row
        for row in document["metrics"]
        if list(row["slice"]) == ["period"] and (row["metric"], row["model"]) == (main_metric, "model")
    ]
    if (
        document.get("config", {}).get("data", {}).get("period")
        and sum(row["value"] is not None for row in periods) > 1
    ):
        unit, days = document["definitions"][main_metric]["unit"], [row["slice"]["period"] for row in periods[-120:]]
        svg = charts.lines(
            [_with_band(periods[-120:])], _run_axis("period", days), money_axis(result, str(main_metric), unit)
        )
        yield Figure(f"{main_metric} by period", svg, "Bars are 95% intervals.")
    yield from _trend_figures(result, document.get("trend", []))
    for drift in document.get("drift", [])[:MOST_DRIFTS]:
        rows = [
            Range(name, now, other=then)
            for name, now, then in zip(drift["bins"], drift["current"], drift["reference"], strict=True)
        ]
        svg = charts.ranges(rows, Axis("share of rows", "share"), bars=True)
        yield Figure(f"Drift of {drift['column']}", svg, "Bars are this run, and diamonds the reference.")


def _run_axis(title: str, labels: Sequence[str]) -> Axis:
    return Axis(title, domain=(-0.5, len(labels) - 0.5), labels=labels)


def _with_band(rows: Sequence[Row]) -> Line:
    value, low, high = ([row.get(key) for row in rows] for key in ("value", "low", "high"))
    return Line("model", range(len(rows)), value, points=True, low=low, high=high)


def _trend_figures(result: Result, runs: Sequence[Row]) -> Iterator[Figure]:
    if len(runs) < 2:
        return
    x = _run_axis("run, by as-of date", [run["as_of"] for run in runs])
    marks = {at - 0.5: f"{', '.join(run['changed'])} changed" for at, run in enumerate(runs) if run["changed"]}
    latest = next((run for run in reversed(runs) if run["gates"] or run["metrics"]), runs[-1])
    for gate in latest["gates"][:MOST_TRENDS]:
        rows = [_same_gate(gate, run["gates"]) for run in runs]
        if sum(row.get("value") is not None for row in rows) > 1:
            steps = [at + side for at in range(len(runs)) for side in (-0.5, 0.5)]
            limits = [
                Line(end, steps, [row.get(end) for row in rows for _ in "ab"], INK, True)
                for end in ("min", "max")
                if gate[end] is not None
            ]
            svg = charts.lines([_with_band(rows), *limits], x, money_axis(result, gate["metric"], gate["unit"]), marks)
            yield Figure(
                gate["name"],
                svg,
                f"{'The worst slice of each run. ' * bool(gate['slice'])}Bars are intervals; a gap had no figure.",
            )
    for name in () if latest["gates"] else latest["metrics"]:
        unit = "share" if name == "savings" else "number"
        yield Figure(
            name, charts.lines([_with_band([run["metrics"].get(name, {}) for run in runs])], x, Axis(name, unit), marks)
        )


def _same_gate(gate: Row, others: Sequence[Row]) -> Row:
    """A gate without a name is renamed by a new limit, and is still the same line."""

    def subject(each: Row) -> tuple[object, ...]:
        return each["metric"], each["unit"], list(each["slice"]), each["name"].partition(" vs ")[2].split(" ")[0]

    same = [each for each in others if each["name"] == gate["name"]] or [
        each for each in others if subject(each) == subject(gate)
    ]
    return same[0] if same else {}
