"""A campaign as a budget request: the net gain, the cash that goes out, other budgets, and each offer."""

from collections.abc import Iterator, Sequence
from itertools import zip_longest

import numpy as np

from evalsteps.reports.drawing.labels import slice_label
from evalsteps.reports.drawing.numbers import interval, rounded, without_interval
from evalsteps.reports.drawing.tables import Cell, TextTable, amounts_header
from evalsteps.reports.sections.against_plan import is_wave
from evalsteps.reports.sections.terms import basis
from evalsteps.result import BaseResult, leading
from evalsteps.result.money import Outlook, Plan, ScenarioRow
from evalsteps.result.rows import Figure
from evalsteps.support.words import counted, figure

GRID_OFFERS = (0.5, 0.75, 1.0, 1.25, 1.5)
_SHARES_OF_SPEND = (0.25, 0.5, 1.5, 2.0)


def request_sentences(result: BaseResult) -> Iterator[str]:
    """What there is to say besides the net gain, which the report leads with."""
    if result.money.outlook:
        yield from _on_outlook(result, result.money.outlook)
        return
    rows, currency = result.overall(), result.currency
    gain = rows.get(leading.NET_GAIN)
    if result.settings.campaign is None or gain is None or gain.value is None:
        return
    if gain.interval_of_rows:
        alone = interval(Figure(value=gain.value, low=gain.interval_of_rows[0], high=gain.interval_of_rows[1]), "money")
        yield f"Were the acceptance known, the net gain's range would be {alone}."
    yield from _on_cash(rows[leading.CASH_OUT].figure, gain.value, rows[leading.CUSTOMERS_KEPT].value or 0, currency)
    if (chance := result.value_of(leading.CHANCE_OF_LOSS)) is not None:
        yield f"The chance of a loss is {'below 0.1%' if chance < 0.001 else figure(chance, 'share')}."


def _on_outlook(result: BaseResult, outlook: Outlook) -> Iterator[str]:
    currency, plans = result.currency, result.money.plans
    if outlook.net_gain.value is None or not plans:
        yield f"The campaign's gain cannot be estimated: {outlook.reason}."
        return
    reserved, budget = rounded(plans[0].spend, "money", currency=currency), whole_budget(result)
    whom = f"{plans[0].treated:,.0f} of {counted(outlook.rows, 'customer')}"
    if budget is None:
        yield f"The campaign needs a budget of {reserved}, for {whom}."
    else:
        allowed = rounded(budget, "money", currency=currency)
        yield f"Of a budget of {allowed}, the campaign reserves {reserved}, for {whom}."
    yield from _on_cash(outlook.cash_out, outlook.net_gain.value, plans[0].customers_kept, currency)
    yield from basis(result)


def whole_budget(result: BaseResult) -> float | None:
    """That of all waves together."""
    campaign = result.settings.campaign
    waves = sum(is_wave(result, plan.slice) for plan in result.money.plans or ())
    return campaign.budget * max(1, waves) if campaign and campaign.budget is not None else None


def _on_cash(cash_out: Figure, gain: float, kept: float, currency: str) -> Iterator[str]:
    if cash_out.value:
        yield (
            f"It keeps about {kept:,.0f} customers, for a return of {gain / cash_out.value:.0%} on the "
            f"{without_interval(cash_out, 'money', currency)} that it pays out."
        )


def request_tables(result: BaseResult) -> list[tuple[str, TextTable]]:
    """Each with its title."""
    waves = [
        ScenarioRow.of(slice_label(plan.slice), plan)
        for plan in result.money.plans or ()
        if is_wave(result, plan.slice)
    ]
    tables = {
        "Waves": _plan_table("wave", [*waves, *scenarios(result, "all")[:1]], result.currency) if waves else None,
        "Scenarios": _plan_table("scenario", scenarios(result), result.currency) if result.money.scenarios else None,
        "Other budgets": _budget_table(result),
        "Offers, against doing nothing": _offer_table(result),
    }
    return [(title, table) for title, table in tables.items() if table]


def scenarios(result: BaseResult, own_name: str = "the terms as they are") -> list[ScenarioRow]:
    """The campaign's own terms first."""
    plans = result.money.plans
    return [ScenarioRow.of(own_name, plans[0]), *(result.money.scenarios or ())] if plans else []


def _plan_table(noun: str, rows: Sequence[ScenarioRow], currency: str) -> TextTable:
    cells = [
        [Cell(each.name)]
        + [
            Cell(f"{amount:,.0f}")
            for amount in (each.treated, each.spend, each.cash_out, each.customers_kept, each.net_gain)
        ]
        for each in rows
    ]
    return TextTable([amounts_header(noun, currency), "treated", "reserved", "cash out", "kept", "net gain"], cells)


def grid_acceptances(plan: Plan) -> list[float]:
    """Rates around the planned one."""
    if not plan.customers_kept:
        return []
    return list(dict.fromkeys(min(1.0, times * plan.customers_kept / plan.leavers) for times in GRID_OFFERS))


def grid_row(plan: Plan, offer: float) -> list[float]:
    return [plan.net_gain_with(offer, rate * plan.leavers / plan.customers_kept) for rate in grid_acceptances(plan)]


def grid_table(result: BaseResult) -> TextTable | None:
    """The net gain for the same customers, by the size of the offer and the acceptance."""
    plans = result.money.plans
    if not plans or not (rates := grid_acceptances(plans[0])):
        return None
    rows = [
        [
            Cell("as planned" if size == 1 else f"{size:.0%} of it"),
            *(Cell(f"{gain:,.0f}") for gain in grid_row(plans[0], size)),
        ]
        for size in GRID_OFFERS
    ]
    return TextTable(["the offer", *(f"{figure(rate, 'share')} accept" for rate in rates)], rows)


def _budget_table(result: BaseResult) -> TextTable | None:
    """A table of budgets, read off their curve up to where the policy has no one left to treat."""
    curve, spend = result.money.budget_curve, result.value_of(leading.SPEND)
    if curve is None or not spend or None in (*curve.budget, *curve.against_nothing):
        return None
    budgets, gains = np.array(curve.budget, float), np.array(curve.against_nothing, float)
    others = {min(float(f"{share * spend:.2g}"), budgets[-1]) for share in _SHARES_OF_SPEND}
    by_budget = {
        budget: float(np.interp(budget, budgets, gains)) for budget in others if abs(budget / spend - 1) > 0.01
    }
    by_budget[spend] = result.value_of(leading.NET_GAIN) or 0.0
    steps, rows = sorted(by_budget.items()), []
    for (budget, gain), further in zip_longest(steps, steps[1:]):
        name = f"{budget:,.0f} (as planned)" if budget == spend else f"{budget:,.0f}"
        added = f"{(further[1] - gain) / (further[0] - budget):,.2f}" if further else ""
        rows.append([Cell(name), Cell(rounded(gain, "money")), Cell(added)])
    per_unit = f"gain per extra 1 {result.currency}".rstrip()
    return TextTable([amounts_header("reserved", result.currency), "net gain", f"{per_unit}, up to the next row"], rows)


def _offer_table(result: BaseResult) -> TextTable | None:
    offers = result.money.offers
    if not offers:
        return None

    def row(name: str, treated: float | None, spend: float | None, gain: float | None) -> list[Cell]:
        return [Cell(name), Cell(f"{treated or 0:,.0f}"), Cell(rounded(spend, "money")), Cell(rounded(gain, "money"))]

    everyone = sum(offer.treated or 0 for offer in offers)
    rows = [row("the best for each", everyone, result.value_of(leading.SPEND), result.value_of(leading.NET_GAIN))]
    rows += [row(f"of which {each.name}", each.treated, each.spend, each.net_gain) for each in offers]
    rows += [row(f"only {each.name}", each.treated_alone, each.spend_alone, each.net_gain_alone) for each in offers]
    projected = amounts_header("projected", result.currency)
    return TextTable([projected, "treated", "reserved", "net gain"], rows)
