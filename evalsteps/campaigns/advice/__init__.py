"""The money section of a result: where it goes, and what other policies, budgets and acceptance rates would bring."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from evalsteps.campaigns.advice.alternatives import AlternativesFit
from evalsteps.campaigns.advice.assumptions import amount_tallies, mean_amounts
from evalsteps.campaigns.advice.offers import MoneyWithoutAdvice, OfferAdvice
from evalsteps.campaigns.advice.review import Review, costs_by_outcome
from evalsteps.campaigns.advice.tallies import advice_tallies
from evalsteps.config import Config, Model
from evalsteps.config.roles import amounts
from evalsteps.engine.fits import Fit
from evalsteps.engine.measure import Measurements
from evalsteps.engine.sides import BatchSides
from evalsteps.engine.study import Analysis, Findings, Study, SumsBySide
from evalsteps.engine.summary import Tally
from evalsteps.metrics.axes import overall
from evalsteps.metrics.built_in.money import TARGETED
from evalsteps.metrics.rows import WEIGHT
from evalsteps.policies.policy import policy_of
from evalsteps.result.money import Money
from evalsteps.result.rows import MODEL


def advice_for(config: Config) -> Analysis | None:
    if not config.priced:
        return None
    # Advice rests on a chance of leaving and a value, and on an effect that is the same for all.
    if not config.task.has_policy or not config.models or config.lacks_value or config.model.score_kind == "uplift":
        return MoneyWithoutAdvice(config.currency)
    model, campaign = config.model, config.campaign
    formulas = tuple(key for key, amount in amounts(config).items() if isinstance(amount, str))
    if config.offers:
        offers = tuple(offer.name for offer in config.offers)
        return OfferAdvice(config.currency, policy_of(MODEL, model, config.caps), offers, formulas)
    acceptance = campaign.amounts["acceptance"] if campaign else None
    alternatives = AlternativesFit(
        policy=policy_of(MODEL, model, config.caps),
        has_scores=model.score is not None,
        has_probabilities=model.score is not None and model.score_kind == "probability",
        is_campaign=campaign is not None,
        acceptance=acceptance if isinstance(acceptance, float) else None,
    )
    return Advice(
        config.currency, alternatives, {name: _in_words(each) for name, each in config.models.items()}, formulas
    )


@dataclass(frozen=True)
class Advice(Analysis):
    """The gates judge the configured policy alone, so nothing here changes a verdict."""

    currency: str
    alternatives: AlternativesFit
    policies_in_words: Mapping[str, str]  # by model
    formulas: tuple[str, ...]  # the keys of the amounts that differ by row

    def without_labels(self) -> Analysis:
        return MoneyWithoutAdvice(self.currency)

    def fits(self, study: Study) -> Sequence[Fit[Any]]:
        return [self.alternatives]

    def sums(self, study: Study) -> SumsBySide:
        return {side: [TARGETED] for side in study.sides.values()}

    def tallies(self, study: Study, sides: BatchSides) -> Iterable[tuple[Hashable, Tally]]:
        yield from advice_tallies(sides.fitted[self.alternatives], study, sides)
        yield from amount_tallies(self.formulas, sides[study.sides[MODEL]])

    def findings(self, measurements: Measurements) -> Findings:
        judged, money = measurements.judged, Money()
        if overall(judged.overall.models[MODEL][WEIGHT]) > 0:
            review = Review(judged.overall, judged.passes.value_of(self.alternatives), judged.tallies_of(self))
            money = review.money(self.policies_in_words)
        money = replace(money, mean_amounts=mean_amounts(self.formulas, judged.tallies_of(self)))
        cells = costs_by_outcome(judged.estimators)
        return Findings({"money": replace(money, currency=self.currency, basis="projected", cells=cells)})


def _in_words(model: Model) -> str:
    if model.prediction:
        return f"as {model.prediction} says"
    if model.top is not None:
        return f"the top {100 * model.top:g}%"
    if model.score_kind == "uplift" and model.cut is None:
        return "where the effect pays"
    return "expected cost" if model.policy else f"threshold {model.cut:g}"
