"""The paragraph on money, for a reader who will read nothing else."""

from collections.abc import Mapping

from evalsteps.reports.numbers import size_give_or_take
from evalsteps.result import Result, leading
from evalsteps.result.origin import CampaignTerms
from evalsteps.result.rows import MetricRow
from evalsteps.support.words import counted, figure

_BASELINES = {"treat_all": "treating everyone", "treat_none": "treating no one", "best_constant": "the best constant"}
_OUTCOMES = {"fn": "a miss", "fp": "a false alarm", "tp": "a hit", "tn": "a correct pass"}
_OUTCOMES |= {"over": "each unit too much", "under": "each unit too little"}


def sentences(result: Result) -> list[str]:
    """Empty where nothing is priced."""
    found = []
    projected = result.overall().get(leading.SAVINGS_AMOUNT)
    if projected is not None and projected.value is not None:
        found += _projection(result, projected, is_saving=projected.value >= 0)
    measured = result.overall().get(leading.MEASURED_SAVINGS_AMOUNT)
    if measured is not None and measured.value is not None:
        verb = "saved" if measured.value >= 0 else "lost"
        amount = size_give_or_take(measured, result.currency)
        found.append(f"Measured against its control group, the campaign {verb} {amount}.")
    return found


def _projection(result: Result, saved: MetricRow, is_saving: bool) -> list[str]:
    rows = result.value_of(leading.ROWS) or 0
    campaign = result.settings.campaign
    cheapest = next(row.name for row in result.baselines if row.naive and not row.slice)
    against = _BASELINES.get(cheapest, f"“{cheapest}”")
    found = [
        _who_is_treated(result, rows),
        f"It is projected to {'save' if is_saving else 'lose'} {size_give_or_take(saved, result.currency)}, "
        f"against {against}, the cheapest way to do without it.",
    ]
    share = result.value_of(leading.SAVINGS_SHARE)
    if share is not None:
        found.append(f"That is {figure(abs(share), 'share')} of the cost.")
    if saved.low is not None and saved.high is not None and saved.low < 0 < saved.high:
        found.append("It is too close to tell from no difference.")
    has_control_group = campaign is not None and campaign.treated
    if saved.rows < rows and not has_control_group:
        found.append(f"The amounts cover the {saved.rows:,} whose outcome is known.")
    if campaign is not None:
        found.append(_campaign_assumptions(campaign, result.currency))
    else:
        found.append(_cost_assumptions(result.settings.costs, result.currency))
    if result.money.break_even_acceptance is not None:
        found.append(_break_even(result.money.break_even_acceptance))
    return found


def _who_is_treated(result: Result, rows: float) -> str:
    if result.settings.task == "regression":
        return f"The model predicts {counted(rows, 'row')}."
    if not result.money.policies:
        return f"The model decides on {counted(rows, 'row')}."
    if result.settings.has_weights:
        everyone = f"the customers that {counted(rows, 'weighted row')} stand for"
    else:
        everyone = counted(rows, "customer")
    return f"The model treats {result.money.policies[0].treated:,.0f} of {everyone}."


def _break_even(acceptance: float) -> str:
    if acceptance > 1:
        return "It would not break even against doing nothing even if every would-be leaver accepted."
    return f"It breaks even against doing nothing if {figure(acceptance, 'share')} of would-be leavers accept."


def _campaign_assumptions(campaign: CampaignTerms, currency: str) -> str:
    contact = f", a contact {_amount(campaign.contact, currency)}" if campaign.contact else ""
    budget = "" if campaign.budget is None else f", within a budget of {_amount(campaign.budget, currency)}"
    return (
        f"This assumes that a leaver costs {_amount(campaign.value, currency)}{contact} and the offer "
        f"{_amount(campaign.offer, currency)}, and that {_rate(campaign.acceptance)} of would-be leavers and "
        f"{_rate(campaign.redemption)} of loyal customers take it{budget}."
    )


def _cost_assumptions(costs: Mapping[str, float | str], currency: str) -> str:
    stated = [f"{words} costs {_amount(costs[cell], currency)}" for cell, words in _OUTCOMES.items() if cell in costs]
    if not stated:
        return "This assumes the configured cost matrix."
    *others, last = stated
    if others:
        return f"This assumes that {', '.join(others)} and {last}."
    return f"This assumes that {last}."


def _amount(amount: float | str, currency: str) -> str:
    return _formula(amount) if isinstance(amount, str) else f"{figure(amount)} {currency}".rstrip()


def _rate(rate: float | str) -> str:
    return _formula(rate) if isinstance(rate, str) else f"{100 * rate:g}%"


def _formula(text: str) -> str:
    return f"“{text.replace(' * ', ' × ')}”"
