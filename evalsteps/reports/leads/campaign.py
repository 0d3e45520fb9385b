"""A campaign leads with money: its plan, or what it did against that. Every amount is against doing nothing."""

from evalsteps.reports.drawing import charts
from evalsteps.reports.drawing.charts import BLUE, GREY, Axis, Chart, Range
from evalsteps.reports.drawing.labels import few_words, slice_label
from evalsteps.reports.drawing.numbers import as_tile, rounded, with_interval, without_interval
from evalsteps.reports.drawing.tables import Tile
from evalsteps.reports.sections import against_plan, money, trial
from evalsteps.reports.sections.request import whole_budget
from evalsteps.reports.sections.verdict import gates_counted
from evalsteps.result import BaseResult, leading
from evalsteps.result.money import Outlook, Plan
from evalsteps.result.rows import Figure
from evalsteps.result.trial import TrialSummary

SECTIONS = dict.fromkeys(("plan", "trial", "terms", "gates", "notes"), True)
SECTIONS |= dict.fromkeys(("money", "slices", "model", "causes", "drift", "time", "candidates"), False)
MOST_TILES, MOST_BARS = 4, 12


def has_gain(result: BaseResult) -> bool:
    return result.value_of(leading.NET_GAIN) is not None


def sentence(result: BaseResult) -> str:
    return f"{verdict_on_money(result)}; {gates_counted(result)}." if result.gates else f"{verdict_on_money(result)}."


def verdict_on_money(result: BaseResult) -> str:
    if result.trial:
        return _measured(result, result.trial)
    if result.money.outlook:
        return _expected(result, result.money.outlook)
    gain, cash = (result.overall()[name].figure for name in (leading.NET_GAIN, leading.CASH_OUT))
    verb = _by_sign(gain, "is projected to pay off", "is projected to lose money", "may or may not pay off")
    return f"The campaign {verb}: {_net_gain(result, gain, 'is')}, after {without_interval(cash, 'money')} paid out"


def _expected(result: BaseResult, outlook: Outlook) -> str:
    if outlook.net_gain.value is None or not result.money.plans:
        return "The campaign's gain cannot be estimated"
    budget = rounded(_budget(result, result.money.plans[0]), "money")
    scores = "" if outlook.is_calibrated else " and uncalibrated scores"
    verb = _by_sign(outlook.net_gain, "is expected to pay off", "is expected to lose money", "may or may not pay off")
    cash = without_interval(outlook.cash_out, "money")
    gain = _net_gain(result, outlook.net_gain, "is")
    return f"On a budget of {budget}{scores}, the campaign {verb}: {gain}, after {cash} paid out"


def _measured(result: BaseResult, summary: TrialSummary) -> str:
    opening = "So far, the" if summary.interim else "The"
    realised = result.overall().get(leading.REALISED_SAVINGS_AMOUNT)
    if summary.refusal:
        return "The trial shows nothing about the campaign"
    arm = summary.arms[1]
    if realised is None or realised.value is None:
        if arm.effect is None or arm.effect.value is None:
            return f"{opening} arm “{few_words(arm.name, 4)}” cannot be compared with a control group"
        return f"{opening} arm “{few_words(arm.name, 4)}” had an effect of {trial.effect_in_words(summary, arm.effect)}"
    is_one_of_several = any(each.is_the_campaign is False for each in summary.arms[1:])
    what = f"arm “{few_words(arm.name, 4)}”" if is_one_of_several else "campaign"
    verb = _by_sign(realised.figure, "paid off", "lost money", "may or may not have paid off")
    text = f"{opening} {what} {verb}: {_net_gain(result, realised.figure, 'was')}"
    if plan := summary.parts and summary.parts[0].plan:
        text += f", where the plan was {rounded(plan.net_gain, 'money', realised.low, realised.high)}"
    return text


def _by_sign(gain: Figure, if_gain: str, if_loss: str, if_unclear: str) -> str:
    if gain.low is None or gain.high is None or gain.low <= 0 <= gain.high:
        return if_unclear
    return if_gain if gain.low > 0 else if_loss


def _net_gain(result: BaseResult, gain: Figure, verb: str) -> str:
    amount = with_interval(gain, "money", few_words(result.currency, 1)).text
    return f"against doing nothing its net gain {verb} {amount}"


def _budget(result: BaseResult, plan: Plan) -> float:
    budget = whole_budget(result)
    return plan.spend if budget is None else budget


def tiles(result: BaseResult) -> list[Tile]:
    outlook, plans = result.money.outlook, result.money.plans
    if result.trial:
        figures = trial.leading_figures(result)
    elif outlook:
        figures = [("Budget", Figure(value=_budget(result, plans[0])), "money")] if plans else []
        figures += [("Expected net gain", outlook.net_gain, "money")]
        figures += [(leading.IN_REQUEST_TILES[leading.CASH_OUT], outlook.cash_out, "money")]
    else:
        figures = [
            (title, result.overall()[name].figure, "share" if name == leading.ROI else result.definitions[name].unit)
            for name, title in leading.IN_REQUEST_TILES.items()
        ]
    return [as_tile(*each, result.currency) for each in figures if each[1].value is not None][:MOST_TILES]


def chart(result: BaseResult) -> Chart | None:
    if result.trial:
        return _against_plan(result) or _effects(result.trial)
    outlook, plans = result.money.outlook, result.money.plans
    if outlook is None:
        return money.comparison_chart(result)
    if outlook.net_gain.value is None or not plans:
        return None
    rows = [
        Range("value kept", plans[0].value_kept, color=GREY),
        _bar("less cash out", outlook.cash_out, GREY),
        _bar("net gain", outlook.net_gain),
    ]
    svg = charts.ranges(rows, charts.axis_in("money", "expected", result.currency), bars=True)
    return Chart("Where the net gain comes from", svg, "Lines are 95% intervals.")


def _against_plan(result: BaseResult) -> Chart | None:
    parts = against_plan.comparisons(result)
    whole = next(parts, None)
    if whole is None or whole.net_gain.actual.value is None:
        return None
    waves = [each for each in parts if against_plan.is_wave(result, each.part.slice)][-MOST_BARS:]
    items = [(f"wave {slice_label(each.part.slice)}", each.net_gain) for each in waves]
    items += [("all waves", whole.net_gain)] if waves else [("cash out", whole.cash_out), ("net gain", whole.net_gain)]
    rows = [_bar(name, item.actual, GREY if item is whole.cash_out else BLUE, item.planned) for name, item in items]
    svg = charts.ranges(rows, charts.axis_in("money", "net gain" if waves else "amount", result.currency), bars=True)
    caption = "Bars are what happened, with 95% intervals."
    return Chart("Plan against actual", svg, caption + (" Diamonds are the plan." if whole.part.plan else ""))


def _effects(summary: TrialSummary) -> Chart | None:
    rows = [_bar(arm.name, arm.effect) for arm in summary.arms if arm.effect and arm.effect.value is not None]
    if summary.refusal or not rows:
        return None
    svg = charts.ranges(rows, Axis("effect against the control group", trial.unit_of(summary)), bars=True)
    return Chart("Each arm's effect", svg, "Lines are 95% intervals.")


def _bar(name: str, amount: Figure, color: str = BLUE, planned: float | None = None) -> Range:
    return Range(name, amount.value, amount.low, amount.high, color, planned)
