"""A config's costs and a campaign's terms, in words."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from evalsteps.reports.drawing.numbers import rounded
from evalsteps.result import BaseResult
from evalsteps.result.origin import CampaignTerms
from evalsteps.support.words import counted, figure

BASELINES = {"treat_all": "treating everyone", "treat_none": "treating no one", "best_constant": "the best constant"}
_OUTCOMES = {"fn": "a miss", "fp": "a false alarm", "tp": "a hit", "tn": "a correct pass"}
_OUTCOMES |= {"over": "each unit too much", "under": "each unit too little"}


def assumptions(result: BaseResult) -> str:
    campaign, terms = result.settings.campaign, _Terms(result.money.mean_amounts or {}, result.currency)
    return _campaign_assumptions(campaign, terms) if campaign else _cost_assumptions(result.settings.costs, terms)


def basis(result: BaseResult) -> list[str]:
    """What says who would leave, in a campaign's plan."""
    trial, outlook = result.trial, result.money.outlook
    if trial:
        if trial.is_planned_by_score is None or trial.refusal:
            return []
        source = "their scores, taken at their word" if trial.is_planned_by_score else "the control group's leavers"
        source = "their scores, calibrated on the reference" if trial.is_plan_calibrated else source
        return [f"The plan is for the customers who were treated, and follows from {source}."]
    if outlook and outlook.is_calibrated:
        return ["No outcome is known yet, so this rests on the scores, calibrated on the reference."]
    if outlook:
        return [
            "No outcome is known yet, and the scores are taken at their word. To calibrate them, add a [reference] "
            "with its label."
        ]
    return ["The plan is projected from customers whose outcomes are known."] if result.money.plans else []


def as_stated(result: BaseResult) -> Iterator[tuple[str, float | str]]:
    """Each of a campaign's terms: a number, or a formula."""
    campaign, offers = result.settings.campaign, result.settings.offers
    for name, stated in vars(campaign).items() if campaign else ():
        if stated is not None and not (offers and name in ("contact", "acceptance", "redemption")):
            yield name, stated
    for offer, terms in offers.items():
        yield from ((f"{offer}: {name}", stated) for name, stated in vars(terms).items() if stated is not None)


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
    caps = [f"a budget of {terms.amount('', campaign.budget)}"] if campaign.budget is not None else []
    caps += [f"a capacity of {counted(campaign.capacity, 'customer')}"] if campaign.capacity is not None else []
    budget = f", within {' and '.join(caps)}{' in each wave' if campaign.wave else ''}" if caps else ""
    leaver = f"This assumes that a targeted leaver costs {terms.amount('campaign.value', campaign.value or 0.0)}"
    if campaign.offer is None:
        return f"{leaver}, and each offer's own terms{budget}."
    contact = f", a contact {terms.amount('campaign.contact', campaign.contact)}" if campaign.contact else ""
    spread = f", give or take {100 * campaign.acceptance_sd:g} points," if campaign.acceptance_sd else ""
    return (
        f"{leaver}{contact} and the offer {terms.amount('campaign.offer', campaign.offer)}, and that "
        f"{terms.rate('campaign.acceptance', campaign.acceptance)} of would-be leavers{spread} and "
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
