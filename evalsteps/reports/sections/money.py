"""The money section: the model beside other policies and the baselines, and where the money goes."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from evalsteps.reports.drawing import charts
from evalsteps.reports.drawing.charts import BLUE, GREEN, GREY, ORANGE, SKY, ZERO_TO_ONE, Axis, Chart, Line, Range
from evalsteps.reports.drawing.numbers import rounded, with_interval
from evalsteps.reports.drawing.tables import Cell, TextTable, amounts_header
from evalsteps.reports.sections.terms import BASELINES
from evalsteps.result import BaseResult, leading
from evalsteps.result.money import BudgetCurve, PolicyRow, Sensitivity, ThresholdCurve
from evalsteps.result.rows import BaselineRow, Figure
from evalsteps.support.words import figure
from evalsteps.tasks import TREAT_NONE

Kind = Literal["model", "champion", "advice", "limit", "baseline"]
MOST_BASELINES = 8
_MODELS: tuple[Kind, ...] = ("model", "champion")
_COLORS = {"model": BLUE, "champion": ORANGE, "advice": SKY, "baseline": GREY}
_POLICIES: dict[str, tuple[str, Kind]] = {
    "model": ("model", "model"),
    "champion": ("champion", "champion"),
    "expected_cost": ("per customer", "advice"),
    "recommended": ("tuned", "advice"),
    "perfect": ("perfect", "limit"),
}
_OUTCOMES = {
    "tp": "treated, positive",
    "fp": "treated, negative",
    "fn": "not treated, positive",
    "tn": "not treated, negative",
}
_CAMPAIGN_OUTCOMES = {
    "tp": "would leave, treated",
    "fp": "would stay, treated",
    "fn": "would leave, missed",
    "tn": "would stay, left alone",
}


@dataclass(frozen=True, kw_only=True)
class Option:
    """A policy or a baseline, as a row of the comparison.

    A page has one yardstick for `saved`: doing nothing in a campaign, and otherwise the cheapest baseline.
    """

    name: str
    short_name: str  # for a chart
    kind: Kind
    cost: float | None
    saved: Figure
    saved_share: float | None = None
    treated: float | None = None


def comparison_table(result: BaseResult, with_limit: bool = False) -> TextTable:
    """The limit is what knowing every outcome would save."""
    rows = [_comparison_row(option) for option in _options(result) if with_limit or option.kind != "limit"]
    header = [
        amounts_header("projected", result.currency),
        "treated",
        "cost",
        f"{_gain(result)} (95% interval)",
        "share",
    ]
    return TextTable(header, rows).without_empty_columns()


def outcome_table(result: BaseResult) -> TextTable | None:
    if not result.money.cells:
        return None
    all_rows = result.money.cells[0]
    outcomes = {"tp": all_rows.tp, "fp": all_rows.fp, "fn": all_rows.fn, "tn": all_rows.tn}
    if not any(outcome.customers for outcome in outcomes.values()):
        return None
    names = _CAMPAIGN_OUTCOMES if result.settings.campaign else _OUTCOMES
    rows = []
    for key, outcome in outcomes.items():
        cost_each = ""
        if outcome.customers and outcome.cost is not None:
            cost_each = rounded(outcome.cost / outcome.customers, "money")
        texts = [f"{names[key]} ({key})", f"{outcome.customers or 0:,.0f}", cost_each, rounded(outcome.cost, "money")]
        rows.append([Cell(text) for text in texts])
    return TextTable([amounts_header("projected", result.currency), "customers", "cost each", "cost"], rows)


def money_charts(result: BaseResult) -> Iterator[Chart]:
    money = result.money
    campaign = result.settings.campaign
    if chart := comparison_chart(result):
        yield chart
    if money.threshold_curve and money.recommended and len(money.threshold_curve.threshold) > 1:
        yield _threshold_chart(result, money.threshold_curve, money.recommended)
    if campaign and money.budget_curve and len(money.budget_curve.budget) > 2:
        yield _budget_chart(money.budget_curve, campaign.budget, result.currency)
    if campaign and money.sensitivity:
        yield _acceptance_chart(money.sensitivity, money.break_even_acceptance, campaign.acceptance, result.currency)


def _options(result: BaseResult) -> list[Option]:
    if result.money.policies:
        options = [_policy_option(policy) for policy in result.money.policies]
        options.sort(key=lambda option: option.kind == "limit")
    else:
        options = list(_model_options(result))
    options += _baseline_options(result.baselines)
    return [_against_nothing(option, result) for option in options] if result.settings.campaign else options


def _against_nothing(option: Option, result: BaseResult) -> Option:
    nothing = next((row.cost for row in result.baselines if row.name == TREAT_NONE and not row.slice), None)
    measured = result.overall(option.kind).get(leading.NET_GAIN)
    gain = measured.figure if measured else Figure(value=_difference(nothing, option.cost))
    return replace(option, saved=gain, saved_share=None)


def _gain(result: BaseResult) -> str:
    return "net gain" if result.settings.campaign else "saving"


def _policy_option(policy: PolicyRow) -> Option:
    title, kind = _POLICIES.get(policy.name, (policy.name, "advice"))
    name = f"{title}: {policy.policy}"
    return Option(
        name=name,
        # Only to fit a chart's narrow margin: other wording is shown whole.
        short_name=name.replace("threshold ", "").removesuffix(": expected cost"),
        kind=kind,
        cost=policy.cost,
        saved=Figure(value=policy.savings_amount, low=policy.low, high=policy.high),
        saved_share=policy.savings,
        treated=policy.treated,
    )


def _model_options(result: BaseResult) -> Iterator[Option]:
    """The rows of the comparison, for tasks that have costs but no policies."""
    for model in _MODELS:
        rows = result.overall(model)
        if leading.COST in rows and rows[leading.COST].value is not None:
            yield Option(
                name=model,
                short_name=model,
                kind=model,
                cost=rows[leading.COST].value,
                saved=rows[leading.SAVINGS_AMOUNT].figure,
                saved_share=rows[leading.SAVINGS_SHARE].value,
            )


def _baseline_options(baselines: Sequence[BaselineRow]) -> Iterator[Option]:
    priced = [(row.cost, row) for row in baselines if not row.slice and row.cost is not None]
    priced.sort(key=lambda pair: pair[0])
    for cost, row in priced[:MOST_BASELINES]:
        lowest_cost = priced[0][0]
        name = row.name
        if (row.affordable_share or 1) < 1:
            name += f", {figure(row.affordable_share, 'share')} within the budget"
        yield Option(
            name=f"{name} (cheapest baseline)" if row.naive else name,
            short_name=BASELINES.get(row.name, row.name),
            kind="baseline",
            cost=cost,
            saved=Figure(value=None if row.naive else lowest_cost - cost),
        )


def _comparison_row(option: Option) -> list[Cell]:
    return [
        Cell(option.name),
        Cell() if option.treated is None else Cell(f"{option.treated:,.0f}"),
        Cell(rounded(option.cost, "money")),
        Cell() if option.saved.value is None else with_interval(option.saved, "money"),
        Cell() if option.saved_share is None else Cell(figure(option.saved_share, "share")),
    ]


def _gain_axis(currency: str) -> Axis:
    return charts.axis_in("money", "net gain against doing nothing", currency)


def comparison_chart(result: BaseResult) -> Chart | None:
    if not (options := [option for option in _options(result) if option.kind != "limit"]):
        return None
    rows = [
        Range(option.short_name, option.saved.value or 0.0, option.saved.low, option.saved.high, _COLORS[option.kind])
        for option in options
    ]
    svg = charts.ranges(rows, charts.axis_in("money", f"projected {_gain(result)}", result.currency), bars=True)
    title = "Each way to choose, against doing nothing" if result.settings.campaign else "Against the cheapest baseline"
    return Chart(title, svg, "To the right is better. Lines are 95% intervals.")


def _threshold_chart(result: BaseResult, curve: ThresholdCurve, tuned: PolicyRow) -> Chart:
    baseline_gain = _difference(result.money.cost_of_nothing, result.money.naive_cost)
    pairs = zip(curve.threshold, curve.against_nothing, strict=True)
    points = [(threshold, gain) for threshold, gain in pairs if gain is not None]
    best_gain = max((gain for _, gain in points), default=0)
    if best_gain > 0:
        # Deep losses at the lowest thresholds would flatten the part that matters.
        floor = -max(best_gain, baseline_gain or 0)
        points = [(threshold, gain) for threshold, gain in points if gain >= floor]
    thresholds = [threshold for threshold, _ in points]
    if result.settings.campaign:
        ends, y = thresholds[:1] + thresholds[-1:], _gain_axis(result.currency)
        series = [
            Line("model", thresholds, [gain for _, gain in points]),
            Line("cheapest baseline", ends, [baseline_gain] * len(ends), GREY, dashed=True),
        ]
    else:
        y = charts.axis_in("money", "saving against the cheapest baseline", result.currency)
        series = [Line("model", thresholds, [gain - (baseline_gain or 0) for _, gain in points])]
    marks = {}
    for threshold, word in ((tuned.threshold, "tuned"), (result.threshold, "configured")):
        if threshold is not None:
            marks[threshold] = word
    svg = charts.lines(series, Axis("threshold"), y, marks, zero=True)
    return Chart(f"{_gain(result).capitalize()} over the threshold", svg, _tuning_caption(tuned, result))


def _tuning_caption(tuned: PolicyRow, result: BaseResult) -> str:
    if tuned.threshold is None:
        return "No threshold beats treating no one."
    amount = tuned.against_nothing if result.settings.campaign else tuned.savings_amount
    shown = rounded(amount, "money", tuned.low, tuned.high, result.currency)
    return f"On unseen rows, {tuned.threshold!r} would have a {_gain(result)} of {shown}."


def _budget_chart(curve: BudgetCurve, budget: float | None, currency: str) -> Chart:
    pairs = zip(curve.against_nothing, curve.savings_amount, strict=True)
    baseline_gains = [_difference(gain, saved) for gain, saved in pairs]
    series = [
        Line("model", curve.budget, curve.against_nothing),
        Line("cheapest baseline", curve.budget, baseline_gains, GREY, dashed=True),
    ]
    marks = {} if budget is None else {budget: "budget"}
    svg = charts.lines(series, charts.axis_in("money", "budget", currency), _gain_axis(currency), marks, zero=True)
    return Chart("Net gain over the budget", svg, "Where the line flattens, more budget buys little.")


def _acceptance_chart(curve: Sensitivity, break_even: float | None, assumed: float | str, currency: str) -> Chart:
    series = [Line("policy as it is", curve.acceptance, curve.held.against_nothing)]
    if curve.reoptimised:
        series.append(Line("policy adjusted", curve.acceptance, curve.reoptimised.against_nothing, GREEN, dashed=True))
    marks = {}
    for rate, word in ((break_even, "break-even"), (assumed, "assumed")):
        if isinstance(rate, float) and rate <= 1:  # a formula has no one place on the axis
            marks[rate] = word
    x = Axis("would-be leavers who accept", "share", ZERO_TO_ONE)
    svg = charts.lines(series, x, _gain_axis(currency), marks, zero=True)
    return Chart("Net gain over the acceptance", svg, "The rate is an assumption until a control group measures it.")


def _difference(first: float | None, second: float | None) -> float | None:
    return None if first is None or second is None else first - second
