"""Which of several offers each customer would get. Whether they get any is then the policy's to say, as with one."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from evalsteps.config.campaign import TERMS
from evalsteps.config.roles import offer_key
from evalsteps.engine.summary import weighted
from evalsteps.metrics.built_in.money import outlay
from evalsteps.metrics.rows import Rows
from evalsteps.policies.prices import expected_gain, two_way_prices
from evalsteps.support.arrays import Amount, Array, Ints

_HALVINGS = 50


@dataclass(frozen=True)
class OfferChoice:
    """Each row gets the offer with the highest expected gain - λ × spend."""

    offers: tuple[str, ...]
    price_of_budget: float = 0.0  # λ: what a unit of the budget gains where it is used last

    def applied_to(self, rows: Rows) -> Rows:
        """The rows, each with the terms and the prices of its offer."""
        if len(self.offers) == 1:
            return with_offer(rows, self.offers[0])
        chosen = self._best(*_gains_and_spends(rows, self.offers))
        amounts, every_row = dict(rows.amounts), np.arange(len(chosen))
        for term in TERMS:
            by_offer = [np.broadcast_to(amounts[offer_key(name, term)], chosen.shape) for name in self.offers]
            amounts[f"campaign.{term}"] = np.stack(by_offer)[chosen, every_row]
        return replace(rows, amounts=amounts, prices=two_way_prices(amounts, rows.label), offer=chosen)

    def _best(self, gains: Array, spends: Array) -> Ints:
        """Where none is worth its price, the one that comes nearest, in case some of the budget is left."""
        worth = gains - self.price_of_budget * spends
        with np.errstate(all="ignore"):
            per_unit = np.where(spends > 0, gains / spends, -np.inf)
        return np.asarray(np.where(worth.max(axis=0) > 0, worth.argmax(axis=0), per_unit.argmax(axis=0)))


def terms_of(offer: str, amounts: Mapping[str, Amount]) -> dict[str, Amount]:
    """An offer's terms, under the keys of a campaign with one offer."""
    return {f"campaign.{term}": amounts[offer_key(offer, term)] for term in TERMS}


def with_offer(rows: Rows, offer: str) -> Rows:
    amounts = {**rows.amounts, **terms_of(offer, rows.amounts)}
    return replace(rows, amounts=amounts, prices=two_way_prices(amounts, rows.label))


def choices_within(budget: float, offers: tuple[str, ...], sampled: Rows, stands_for: Array) -> list[OfferChoice]:
    """The choices that may be best: the two prices of the budget between which it runs out, and each offer by itself.

    The spend falls as λ rises, so bisection finds it (Everett, 1963). Where many customers are alike, it falls in one
    large step, and then a single offer can do better than either side of that step.
    """
    gains, spends = _gains_and_spends(sampled, offers)
    weight = weighted(stands_for, sampled.sample_weight)
    every_row = np.arange(len(weight))

    def fits(price: float) -> bool:
        worth = gains - price * spends
        best = worth.argmax(axis=0)
        return bool((weight * spends[best, every_row])[worth[best, every_row] > 0].sum() <= budget)

    singles = [OfferChoice((offer,)) for offer in offers]
    if fits(0.0):
        return [OfferChoice(offers), *singles]
    too_low, high_enough = 0.0, float((gains[spends > 0] / spends[spends > 0]).max())
    for _ in range(_HALVINGS):
        middle = (too_low + high_enough) / 2
        too_low, high_enough = (too_low, middle) if fits(middle) else (middle, high_enough)
    return [OfferChoice(offers, high_enough), OfferChoice(offers, too_low), *singles]


def _gains_and_spends(rows: Rows, offers: tuple[str, ...]) -> tuple[Array, Array]:
    """Each is [offer, row]."""
    by_offer = [with_offer(rows, offer) for offer in offers]
    return np.stack([expected_gain(each, rows.scores[0]) for each in by_offer]), np.stack(list(map(outlay, by_offer)))
