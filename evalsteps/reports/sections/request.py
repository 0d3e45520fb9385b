"""A campaign as a budget request: the net gain, the cash that goes out, other budgets, and each offer."""

from collections.abc import Iterator

import numpy as np

from evalsteps.reports.drawing.numbers import rounded, size_give_or_take, without_interval
from evalsteps.reports.drawing.tables import Cell, TextTable, amounts_header
from evalsteps.result import BaseResult, leading
from evalsteps.support.words import figure

_SHARES_OF_SPEND = (0.25, 0.5, 1.5, 2.0)


def request_sentences(result: BaseResult) -> Iterator[str]:
    """What the campaign brings against doing nothing, whichever way its customers are chosen."""
    rows, currency = result.overall(), result.currency
    gain = rows.get(leading.NET_GAIN)
    if result.settings.campaign is None or gain is None or gain.value is None:
        return
    verb = "gain" if gain.value >= 0 else "lose"
    yield f"Against doing nothing, the campaign is projected to {verb} {size_give_or_take(gain, currency)}."
    cash_out, roi = rows[leading.CASH_OUT], rows[leading.ROI].value
    if roi is not None:
        yield (
            f"That is what is left after it pays out {without_interval(cash_out, 'money', currency)}: "
            f"a net {figure(roi, digits=2)} on each 1. "
            f"It keeps about {rows[leading.CUSTOMERS_KEPT].value or 0:,.0f} customers."
        )
    if span := result.money.acceptance_range:
        low, high = (rounded(amount, "money", gain.low, gain.high) for amount in span.net_gain)
        rates = " and ".join(figure(rate, "share") for rate in span.acceptance)
        yield f"The acceptance is uncertain: 9 times in 10 it is between {rates}, for a net gain of {low} to {high}."
    if (chance := result.value_of(leading.CHANCE_OF_LOSS)) is not None:
        yield f"The chance of a loss is {'below 0.1%' if chance < 0.001 else figure(chance, 'share')}."


def request_tables(result: BaseResult) -> list[tuple[str, TextTable]]:
    """Each with its title."""
    tables = {"Other budgets": _budget_table(result), "Offers, against doing nothing": _offer_table(result)}
    return [(title, table) for title, table in tables.items() if table]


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
    rows, last_budget, last_gain = [], 0.0, 0.0
    for budget, gain in sorted(by_budget.items()):
        name = f"{budget:,.0f} (as planned)" if budget == spend else f"{budget:,.0f}"
        added = f"{(gain - last_gain) / (budget - last_budget):,.2f}"
        rows.append([Cell(name), Cell(rounded(gain, "money")), Cell(added)])
        last_budget, last_gain = budget, gain
    reserved = amounts_header("reserved", result.currency)
    return TextTable([reserved, "net gain", "gain on each 1 more"], rows)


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
