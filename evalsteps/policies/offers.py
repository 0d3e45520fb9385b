"""Which of several offers each customer would get. Whether they get any is then the policy's to say, as with one."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from evalsteps.config.campaign import TERMS, Caps
from evalsteps.config.roles import EXCLUDED, offer_key
from evalsteps.engine.batch import Batch
from evalsteps.engine.summary import weighted
from evalsteps.metrics.built_in.money import outlay
from evalsteps.metrics.rows import Rows
from evalsteps.policies.prices import expected_gain, two_way_prices
from evalsteps.support.arrays import Amount, Array, Ints

PLACE = "place"  # goes with an offer's terms, and is its place among the config's offers
_HALVINGS, _ROUNDS = 50, 12
_JITTER = 1e-9  # relative to a gain. It orders customers who are alike, so that a capacity can take some of them.


@dataclass(frozen=True)
class OfferChoice:
    """Each row gets the offer with the highest expected gain - λ × spend - μ."""

    offers: tuple[str, ...]
    price_of_budget: float = 0.0  # λ: what a unit of the budget gains where it is used last
    prices_of_places: tuple[float, ...] = ()  # μ, by offer: what its last place gains, where offers have capacities

    def applied_to(self, batch: Batch, model: str) -> Rows:
        """The rows, each with the terms and the prices of its offer."""
        rows = batch.outputs[model]
        if len(self.offers) == 1:
            return with_offer(rows, self.offers[0])
        by_offer = _gains_and_spends(batch, model, self.offers, bool(self.prices_of_places))
        return with_offers(rows, self.offers, self._best(by_offer, len(batch)))

    def _best(self, by_offer: Iterable[tuple[Array, Array]], rows: int) -> Ints:
        """Where none is worth its price, the nearest that has places left, in case some of the budget is left."""
        most, best = np.full((2, rows), -np.inf), np.zeros((2, rows), np.intp)  # by worth, and by gain per unit
        for place, (gain, spend) in enumerate(by_offer):
            price = self.prices_of_places[place] if self.prices_of_places else 0.0
            with np.errstate(all="ignore"):
                per_unit = np.where((spend > 0) & (price == 0), gain / spend, -np.inf)
            own = np.stack([gain - self.price_of_budget * spend - price, per_unit])
            np.putmask(best, own > most, place)
            np.maximum(most, own, out=most)
        return np.asarray(np.where(most[0] > 0, *best))


def terms_of(offer: str, amounts: Mapping[str, Amount]) -> dict[str, Amount]:
    """An offer's terms, under the keys of a campaign with one offer."""
    return {f"campaign.{term}": amounts[offer_key(offer, term)] for term in (*TERMS, PLACE)}


def with_offer(rows: Rows, offer: str) -> Rows:
    amounts = {**rows.amounts, **terms_of(offer, rows.amounts)}
    return replace(rows, amounts=amounts, prices=two_way_prices(amounts, rows.label))


def with_offers(rows: Rows, offers: Sequence[str], chosen: Ints) -> Rows:
    """`chosen` has each row's place among the offers."""
    amounts, with_each = dict(rows.amounts), [np.flatnonzero(chosen == place) for place in range(len(offers))]
    for term in (*TERMS, PLACE):
        by_offer = [np.broadcast_to(amounts[offer_key(name, term)], chosen.shape) for name in offers]
        amounts[f"campaign.{term}"] = own = np.empty(len(chosen), np.result_type(*by_offer))
        for amount, places in zip(by_offer, with_each, strict=True):
            own[places] = amount[places]
    return replace(rows, amounts=amounts, prices=two_way_prices(amounts, rows.label))


def choices_within(
    caps: Caps, offers: tuple[str, ...], sample: Batch, model: str, stands_for: Array
) -> list[OfferChoice]:
    """The choices that may be best: the two prices of the budget between which it runs out, and each offer by itself.

    The spend falls as λ rises, so bisection finds it (Everett, 1963). Where many customers are alike, it falls in one
    large step, and then a single offer can do better than either side of that step. With capacities, λ and each μ are
    found in turn, for a few rounds.
    """
    if caps.budget is None and not caps.of_offers:
        return [OfferChoice(offers)]
    gains, spends = np.empty((2, len(offers), len(sample)))
    for place, found in enumerate(_gains_and_spends(sample, model, offers, bool(caps.of_offers))):
        gains[place], spends[place] = found
    weight = weighted(stands_for * (1 - sample.rows.amounts.get(EXCLUDED, 0)), sample.rows.sample_weight)
    of_places, of_any, of_budget = np.zeros((len(offers), 1)), 0.0, [0.0]
    for _ in range(_ROUNDS if caps.of_offers or caps.capacity is not None else 1):
        of_budget = _prices_of_budget(caps.budget, gains - of_places - of_any, spends, weight)
        worth = gains - of_budget[0] * spends
        for name, capacity in caps.of_offers:
            at = offers.index(name)
            others = np.delete(worth - of_places, at, axis=0).max(axis=0, initial=of_any)
            of_places[at] = _price_of_place(worth[at] - others, weight, capacity)
        if caps.capacity is not None:
            of_any = _price_of_place((worth - of_places).max(axis=0), weight, caps.capacity)
    places = tuple(of_places.ravel().tolist()) if caps.of_offers else ()
    return [*(OfferChoice(offers, price, places) for price in of_budget), *(OfferChoice((name,)) for name in offers)]


def _prices_of_budget(budget: float | None, gains: Array, spends: Array, weight: Array) -> list[float]:
    """The least price at which the budget holds, and one just below, at which it does not."""
    every_row = np.arange(len(weight))

    def fits(price: float) -> bool:
        worth = gains - price * spends
        best = worth.argmax(axis=0)
        return bool((weight * spends[best, every_row])[worth[best, every_row] > 0].sum() <= (budget or 0))

    if budget is None or fits(0.0):
        return [0.0]
    too_low, high_enough = 0.0, float((gains[spends > 0] / spends[spends > 0]).max())
    for _ in range(_HALVINGS):
        middle = (too_low + high_enough) / 2
        too_low, high_enough = (too_low, middle) if fits(middle) else (middle, high_enough)
    return [high_enough, too_low]


def _price_of_place(lead: Array, weight: Array, capacity: int) -> float:
    """A price that as many customers exceed as there are places. `lead` is what each would gain by getting one."""
    order = np.argsort(-lead)
    first_left_out = int(weight[order].cumsum().searchsorted(capacity, "right"))
    if first_left_out == len(lead) or lead[order[first_left_out]] <= 0:
        return 0.0
    return float(lead[order[max(0, first_left_out - 1) : first_left_out + 1]].mean())


def _gains_and_spends(
    batch: Batch, model: str, offers: tuple[str, ...], with_jitter: bool
) -> Iterator[tuple[Array, Array]]:
    """One offer after the other, so that memory does not grow with their number."""
    drawn = batch.tie_breaks(np.arange(len(batch))).to_numpy() / 2.0**64 if with_jitter else None
    for place, offer in enumerate(offers):
        rows = with_offer(batch.outputs[model], offer)
        gain = expected_gain(rows, rows.scores[0])
        if drawn is not None:
            gain = gain + _JITTER * abs(gain) * (drawn * (2 * place + 1) % 1)
        yield gain, outlay(rows)
