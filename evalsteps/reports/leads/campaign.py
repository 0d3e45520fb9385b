"""A campaign leads with money: its plan, or what it did against that. Every amount is against doing nothing."""

from dataclasses import replace

from evalsteps.reports.drawing import charts
from evalsteps.reports.drawing.charts import BLUE, GREY, Axis, Chart, Range
from evalsteps.reports.drawing.labels import few_words, slice_label
from evalsteps.reports.drawing.numbers import as_tile, rounded, with_interval, without_interval
from evalsteps.reports.drawing.tables import Tile
from evalsteps.reports.leads import breach
from evalsteps.reports.sections import against_plan, money, trial
from evalsteps.reports.sections.money_text import cheapest_baseline
from evalsteps.reports.sections.request import whole_budget
from evalsteps.reports.sections.verdict import gates_counted
from evalsteps.result import BaseResult, leading
from evalsteps.result.money import Outlook
from evalsteps.result.rows import Figure
from evalsteps.result.trial import TrialSummary
from evalsteps.support.words import counted

SECTIONS = dict.fromkeys(("plan", "trial", "terms", "gates", "notes"), True)
SECTIONS |= dict.fromkeys(("money", "slices", "model", "causes", "drift", "time", "candidates"), False)
MOST_TILES, MOST_BARS = 4, 12


def has_gain(result: BaseResult) -> bool:
    return result.value_of(leading.NET_GAIN) is not None


def sentence(result: BaseResult) -> str:
    text, worst = verdict_on_money(result), breach.leading_breach(result)
    text += f"; {gates_counted(result)}" if result.gates else ""
    return f"{text}, on {few_words(worst.metric, 1)}." if worst else f"{text}."


def verdict_on_money(result: BaseResult) -> str:
    """At most 33 words."""
    if result.trial:
        return _measured(result, result.trial)
    if result.money.outlook:
        return _expected(result, result.money.outlook)
    gain, cash = (result.overall()[name].figure for name in (leading.NET_GAIN, leading.CASH_OUT))
    if not (gain.value or cash.value):
        return "The campaign treats no one"
    verb = _verb(result, gain, "is projected to pay off", "is projected to lose money", "may or may not pay off")
    text = f"The campaign {verb}: {_net_gain(result, gain, 'is')}"
    if (result.value_of(leading.SAVINGS_AMOUNT) or 0) < 0 < (gain.value or 0):
        return f"{text}, but {cheapest_baseline(result)} would gain more"
    return f"{text}, after {without_interval(cash, 'money')} paid out"


def _expected(result: BaseResult, outlook: Outlook) -> str:
    if outlook.net_gain.value is None or not result.money.plans:
        return "The campaign's gain cannot be estimated"
    if not result.money.plans[0].treated:
        return "The campaign treats no one"
    budget = whole_budget(result)
    subject = "the campaign" if budget is None else f"a budget of {rounded(budget, 'money')}"
    subject = subject.capitalize() if outlook.is_calibrated else f"By uncalibrated scores, {subject}"
    gain, cash = outlook.net_gain, without_interval(outlook.cash_out, "money")
    verb = _verb(result, gain, "is expected to pay off", "is expected to lose money", "may or may not pay off")
    return f"{subject} {verb}: {_net_gain(result, gain, 'is')}, after {cash} paid out"


def _measured(result: BaseResult, summary: TrialSummary) -> str:
    opening = "So far, the" if summary.interim else "The"
    realised = result.overall().get(leading.REALISED_SAVINGS_AMOUNT)
    if summary.refusal:
        return "The trial shows nothing about the campaign"
    arm = summary.arms[1]
    its_arm = f"arm “{few_words(arm.name, 3)}”"
    if realised is None or realised.value is None:
        if arm.effect is None or arm.effect.value is None:
            return f"{opening} {its_arm} cannot be compared with a control group"
        on = f"“{few_words(summary.outcome, 5)}”" if summary.outcome else "staying"
        effect = "a doubted effect" if _doubts(result) else "an effect"
        return f"{opening} {its_arm} had {effect} on {on} of {trial.effect_in_words(summary, arm.effect)}"
    others = [each for each in summary.arms[1:] if each.is_the_campaign is False]
    verb = _verb(result, realised.figure, "paid off", "lost money", "may or may not have paid off")
    text = f"{opening} {its_arm if others else 'campaign'} {verb}: {_net_gain(result, realised.figure, 'was')}"
    if losing := sum(bool(each.saving and (each.saving.value or 0) < 0) for each in others):
        return f"{text}, and {counted(losing, 'other arm')} lost money"
    if plan := summary.parts and summary.parts[0].plan:
        text += f", where the plan was {rounded(plan.net_gain, 'money', realised.low, realised.high)}"
    return text


def _doubts(result: BaseResult) -> tuple[str, ...]:
    """The codes of those that touch the figure which leads. An expectation has no row, and takes every doubt."""
    if result.trial and not result.trial.refusal:
        names = [leading.REALISED_SAVINGS_AMOUNT, f"{leading.EFFECT}[{result.trial.arms[1].name}]"]
    elif result.money.outlook:
        return tuple(dict.fromkeys(note.code for note in result.notes if note.is_doubt))
    else:
        names = [leading.NET_GAIN]
    return next((row.doubts or () for name in names if (row := result.overall().get(name))), ())


def _verb(result: BaseResult, gain: Figure, if_gain: str, if_loss: str, if_unclear: str) -> str:
    if _doubts(result):
        return "rests on figures that are in doubt"
    if gain.low is None or gain.high is None or gain.low <= 0 <= gain.high:
        return if_unclear
    return if_gain if gain.low > 0 else if_loss


def _net_gain(result: BaseResult, gain: Figure, verb: str) -> str:
    amount = with_interval(gain, "money", few_words(result.currency, 1)).text
    return f"against doing nothing its net gain {verb} {amount}"


def tiles(result: BaseResult) -> list[Tile]:
    outlook, plans = result.money.outlook, result.money.plans
    if result.trial:
        figures = trial.leading_figures(result)
    elif outlook:
        budget = whole_budget(result)
        figures = [("Budget", Figure(value=budget), "money")]
        figures += [("Budget needed", Figure(value=plans[0].spend), "money")] if plans and budget is None else []
        figures += [("Expected net gain", outlook.net_gain, "money")]
        figures += [(leading.IN_REQUEST_TILES[leading.CASH_OUT], outlook.cash_out, "money")]
    else:
        figures = [
            (title, result.overall()[name].figure, "share" if name == leading.ROI else result.definitions[name].unit)
            for name, title in leading.IN_REQUEST_TILES.items()
        ]
    found = [as_tile(*each, result.currency) for each in figures if each[1].value is not None][:MOST_TILES]
    found = [replace(tile, doubts=_doubts(result)) if tile.aside else tile for tile in found]  # those are estimates
    worst = breach.leading_breach(result)
    return [*found[: MOST_TILES - 1], breach.tile(worst, result.currency)] if worst else found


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
