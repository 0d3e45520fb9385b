"""A campaign with several offers: who gets which, and what each would gain by itself, all against doing nothing."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass, replace

import numpy as np

from evalsteps.campaigns.advice.assumptions import amount_tallies, mean_amounts
from evalsteps.campaigns.advice.review import costs_by_outcome
from evalsteps.engine.measure import Measurements
from evalsteps.engine.sides import BatchSides
from evalsteps.engine.study import Analysis, Findings, Study, SumsBySide
from evalsteps.engine.summary import Dense, Tally, weighted
from evalsteps.metrics.axes import overall
from evalsteps.metrics.built_in.money import COST, SPEND, TARGETED, always_cost, outlay
from evalsteps.metrics.rows import WEIGHT
from evalsteps.policies.models import ModelSide
from evalsteps.policies.offers import OfferChoice
from evalsteps.policies.policy import Policy
from evalsteps.result.encoding import number
from evalsteps.result.money import Money, OfferRow
from evalsteps.result.rows import MODEL


@dataclass(frozen=True)
class MoneyWithoutAdvice(Analysis):
    """Policies are compared only in a binary task, where there is someone to treat, and only on labels."""

    currency: str

    def findings(self, measurements: Measurements) -> Findings:
        return Findings({"money": Money(currency=self.currency, basis="projected", cells=())})


@dataclass(frozen=True)
class OfferAdvice(Analysis):
    currency: str
    policy: Policy  # the model's
    offers: tuple[str, ...]
    formulas: tuple[str, ...]  # the keys of the amounts that differ by row

    def without_labels(self) -> Analysis:
        return MoneyWithoutAdvice(self.currency)

    def sums(self, study: Study) -> SumsBySide:
        return {self._alone(offer): [COST, SPEND, TARGETED] for offer in self.offers}

    def tallies(self, study: Study, sides: BatchSides) -> Iterable[tuple[Hashable, Tally]]:
        rows = sides[study.sides[MODEL]]
        gain = weighted(rows.prices.always(0) - rows.prices.of(rows.decision), rows.weight)
        treated = weighted(rows.decision, rows.sample_weight)
        yield from amount_tallies(self.formulas, rows)
        for place, offer in enumerate(self.offers):
            gets_it = rows.offers[0] == place
            yield offer, Dense(np.array([each[gets_it].sum() for each in (treated, treated * outlay(rows), gain)]))

    def findings(self, measurements: Measurements) -> Findings:
        judged = measurements.judged
        model, tallies = judged.overall.models[MODEL], judged.tallies_of(self)
        known = 1.0 if overall(model[WEIGHT]) > 0 else np.nan
        rows = []
        for offer in self.offers:
            alone = judged.overall.views.of(self._alone(offer))
            treated, spend, gain = tallies[offer]
            row = OfferRow(
                name=offer,
                treated=number(treated),
                spend=number(spend),
                net_gain=number(known * gain),
                treated_alone=number(overall(alone[TARGETED])),
                spend_alone=number(overall(alone[SPEND])),
                net_gain_alone=number(known * overall(model[always_cost(0)] - alone[COST].sum(axis=0))),
            )
            rows.append(row)
        cells = costs_by_outcome(judged.estimators)
        money = Money(
            currency=self.currency,
            basis="projected",
            cells=cells,
            offers=tuple(rows),
            mean_amounts=mean_amounts(self.formulas, tallies),
        )
        return Findings({"money": money})

    def _alone(self, offer: str) -> ModelSide:
        return ModelSide(MODEL, replace(self.policy, offers=OfferChoice((offer,))))
