"""What a config says that decisions cost, and the prices of a batch's rows that follow."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from evalsteps.config import Config
from evalsteps.config.campaign import Caps, UncertainShare
from evalsteps.config.roles import amounts, as_offer, matrix_key, offer_key, scenario_amounts
from evalsteps.engine.batch import BatchReader
from evalsteps.engine.study import Study
from evalsteps.metrics.acceptance import Acceptance
from evalsteps.metrics.rows import Prices
from evalsteps.policies.offers import PLACE, terms_of
from evalsteps.policies.prices import MatrixPrices, two_way_prices
from evalsteps.support.arrays import Amount, Ints
from evalsteps.table.classes import Classes


@dataclass(frozen=True, kw_only=True)
class Pricing:
    fixed: Mapping[str, float]  # the amounts that are the same in every row, by key; formulas are roles
    matrix_cells: tuple[tuple[str, str], ...]  # among many classes, the actual and predicted ones that have a price
    is_campaign: bool
    caps: Caps
    wave: str | None
    acceptances: tuple[Acceptance | None, ...]  # for each offer of a campaign, if it is uncertain
    offers: tuple[str, ...] = ()  # if there are several

    @classmethod
    def of(cls, config: Config) -> "Pricing | None":
        if not config.priced:
            return None
        matrix = (config.costs.matrix if config.costs else None) or {}
        rates = [each.acceptance for each in config.offers or filter(None, [config.campaign])]
        stated = amounts(config) | scenario_amounts(config) | _places(config)
        return cls(
            fixed={key: amount for key, amount in stated.items() if isinstance(amount, float)},
            matrix_cells=tuple((actual, predicted) for actual, row in matrix.items() for predicted in row),
            is_campaign=config.campaign is not None,
            caps=config.caps,
            wave=config.wave,
            acceptances=tuple(
                Acceptance(each.mean, each.sd) if isinstance(each, UncertainShare) else None for each in rates
            ),
            offers=tuple(offer.name for offer in config.offers or ()),
        )

    def amounts(self, of_rows: Mapping[str, Amount]) -> dict[str, Amount]:
        """Until a side chooses among the offers, every row has the first."""
        found: dict[str, Amount] = {**self.fixed, **of_rows}
        return found | terms_of(self.offers[0], found) if self.offers else found

    def prices(self, classes: Classes, label: Ints, row_amounts: Mapping[str, Amount]) -> Prices:
        if classes.binary:
            return two_way_prices(row_amounts, label)
        fixed = np.zeros((len(classes.names), len(classes.names)))
        varying = {}
        for actual, predicted in self.matrix_cells:
            cell = classes.index(actual), classes.index(predicted)
            amount = row_amounts[matrix_key(actual, predicted)]
            if isinstance(amount, np.ndarray):
                varying[cell] = amount
            else:
                fixed[cell] = amount
        return MatrixPrices(label, fixed, varying)


def _places(config: Config) -> dict[str, float]:
    """What `Rows.offers` reads."""
    places = {offer_key(offer.name, PLACE): float(at) for at, offer in enumerate(config.offers or ())}
    of_scenarios = {offer_key(as_offer(each.name), PLACE): 0.0 for each in config.scenarios or ()}
    return {f"campaign.{PLACE}": 0.0, "campaign.offers": float(len(places) or 1), **places, **of_scenarios}


def pricing_of(holder: Study | BatchReader) -> Pricing | None:
    """A study's pricing with its campaign, which the engine's `Priced` does not show."""
    assert holder.pricing is None or isinstance(holder.pricing, Pricing)
    return holder.pricing


def is_campaign(holder: Study | BatchReader) -> bool:
    pricing = pricing_of(holder)
    return pricing is not None and pricing.is_campaign
