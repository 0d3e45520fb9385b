"""The paragraph on money, for a reader who will read nothing else."""

from collections.abc import Mapping
from dataclasses import dataclass

from evalsteps.reports.drawing.numbers import rounded, size_give_or_take
from evalsteps.reports.sections import trial
from evalsteps.reports.sections.estimates import expected_saving
from evalsteps.reports.sections.request import request_sentences
from evalsteps.result import BaseResult, leading
from evalsteps.result.origin import CampaignTerms
from evalsteps.result.rows import MetricRow
from evalsteps.support.words import counted, figure

_BASELINES = {"treat_all": "treating everyone", "treat_none": "treating no one", "best_constant": "the best constant"}
_OUTCOMES = {"fn": "a miss", "fp": "a false alarm", "tp": "a hit", "tn": "a correct pass"}
_OUTCOMES |= {"over": "each unit too much", "under": "each unit too little"}


def sentences(result: BaseResult) -> list[str]:
    """The sentences on money; none where nothing is priced."""
    if result.trial:  # what was measured comes before any projection
        return trial.sentences(result) + expected_saving(result)
    projected = result.overall().get(leading.SAVINGS_AMOUNT)
    if projected is None or projected.value is None:
        return expected_saving(result)
    found = _projection(result, projected, is_saving=projected.value >= 0)
    measured = result.overall().get(leading.MEASURED_SAVINGS_AMOUNT)
    if measured is not None and measured.value is not None:  # of a stored run, which has no section on its trial
        verb = "save" if measured.value >= 0 else "lose"
        amount = size_give_or_take(measured, result.currency)
        found.append(f"Measured against its control group, treating all whom it targets would {verb} {amount}.")
    return found + expected_saving(result)


def _projection(result: BaseResult, saved: MetricRow, is_saving: bool) -> list[str]:
    rows = result.value_of(leading.ROWS) or 0
    campaign = result.settings.campaign
    cheapest = next(row for row in result.baselines if row.naive and not row.slice)
    against = _BASELINES.get(cheapest.name, f"“{cheapest.name}”")
    amount = size_give_or_take(saved, result.currency)
    found = [_who_is_treated(result, rows), *request_sentences(result)]
    if campaign is None:
        verb = "save" if is_saving else "lose"
        found.append(f"It is projected to {verb} {amount}, against {against}, the cheapest way to do without it.")
        if (share := result.value_of(leading.SAVINGS_SHARE)) is not None:
            found.append(f"That is {figure(abs(share), 'share')} of the cost.")
    else:
        change = f"adds {amount}, to" if is_saving else f"falls {amount}, short of"
        found.append(f"The model {change} {against}, the cheapest way to do without it.")
    if (cheapest.affordable_share or 1) < 1:
        found.append(f"The budget lets that reach {figure(cheapest.affordable_share, 'share')} of its customers.")
    if saved.low is not None and saved.high is not None and saved.low < 0 < saved.high:
        found.append("It is too close to tell from no difference.")
    has_control_group = campaign is not None and campaign.treated
    if saved.rows < rows and not has_control_group:
        found.append(f"The amounts cover the {saved.rows:,} whose outcome is known.")
    terms = _Terms(result.money.mean_amounts or {}, result.currency)
    found.append(
        _campaign_assumptions(campaign, terms) if campaign else _cost_assumptions(result.settings.costs, terms)
    )
    if result.money.break_even_acceptance is not None:
        found.append(_break_even(result.money.break_even_acceptance))
    return found


def _who_is_treated(result: BaseResult, rows: float) -> str:
    if result.settings.task == "regression":
        return f"The model predicts {counted(rows, 'row')}."
    choices = result.money.offers or (result.money.policies or ())[:1]
    if not choices:
        return f"The model decides on {counted(rows, 'row')}."
    if result.settings.has_weights:
        everyone = f"the customers that {counted(rows, 'weighted row')} stand for"
    else:
        everyone = counted(rows, "customer")
    return f"The model treats {sum(each.treated or 0 for each in choices):,.0f} of {everyone}."


def _break_even(acceptance: float) -> str:
    if acceptance > 1:
        return "It would not break even against doing nothing even if every would-be leaver accepted."
    return f"It breaks even against doing nothing if {figure(acceptance, 'share')} of would-be leavers accept."


@dataclass(frozen=True)
class _Terms:
    """Says a config's amounts. A formula is said as its mean, where the result has that."""

    means: Mapping[str, float]
    currency: str

    def amount(self, key: str, stated: float | str) -> str:
        if not isinstance(stated, str):
            return f"{figure(stated)} {self.currency}".rstrip()
        if key not in self.means:
            return _formula(stated)
        return f"{rounded(self.means[key], 'money', currency=self.currency)} on average"

    def rate(self, key: str, stated: float | str) -> str:
        if not isinstance(stated, str):
            return f"{100 * stated:g}%"
        return f"on average {figure(self.means[key], 'share')}" if key in self.means else _formula(stated)


def _campaign_assumptions(campaign: CampaignTerms, terms: _Terms) -> str:
    budget = "" if campaign.budget is None else f", within a budget of {terms.amount('', campaign.budget)}"
    leaver = f"This assumes that a targeted leaver costs {terms.amount('campaign.value', campaign.value or 0.0)}"
    if campaign.offer is None:
        return f"{leaver}, and each offer's own terms{budget}."
    contact = f", a contact {terms.amount('campaign.contact', campaign.contact)}" if campaign.contact else ""
    return (
        f"{leaver}{contact} and the offer {terms.amount('campaign.offer', campaign.offer)}, and that "
        f"{terms.rate('campaign.acceptance', campaign.acceptance)} of would-be leavers and "
        f"{terms.rate('campaign.redemption', campaign.redemption)} of loyal customers take it{budget}."
    )


def _cost_assumptions(costs: Mapping[str, float | str], terms: _Terms) -> str:
    amounts = {cell: terms.amount(f"costs.{cell}", amount) for cell, amount in costs.items()}
    stated = [f"{words} costs {amounts[cell]}" for cell, words in _OUTCOMES.items() if cell in costs]
    if not stated:
        return "This assumes the configured cost matrix."
    *others, last = stated
    if others:
        return f"This assumes that {', '.join(others)} and {last}."
    return f"This assumes that {last}."


def _formula(text: str) -> str:
    return f"“{text.replace(' * ', ' × ')}”"
