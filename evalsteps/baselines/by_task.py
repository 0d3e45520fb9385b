"""The ways to do without a model, for each kind of task: what is summed for them, and their views."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, ClassVar

import numpy as np

from evalsteps.baselines.constants import CheapestConstant, ConstantSide, LabelMean, LabelMedian, LabelQuantile
from evalsteps.baselines.rationing import Rationing
from evalsteps.config.roles import cost_per_row_key, with_offer_named
from evalsteps.config.sections import Baseline
from evalsteps.engine.sides import SHARED, Side
from evalsteps.engine.study import Baselines, SumsBySide
from evalsteps.metrics import Metric
from evalsteps.metrics.axes import total
from evalsteps.metrics.base import HistogramOf, View
from evalsteps.metrics.built_in.decisions import FALSE_CALLS, NEGATIVE, OUTCOMES, POSITIVE
from evalsteps.metrics.built_in.money import COST, SPEND, always_cost, outlay, stated_cost
from evalsteps.metrics.rows import CLASS_WEIGHT, SAMPLE_WEIGHT, Sum
from evalsteps.policies.models import EVERYONE, ForecastSide, OneOfferSide, RuleSide
from evalsteps.policies.pricing import Pricing
from evalsteps.support.arrays import Array, Ints
from evalsteps.tasks import ALWAYS, ALWAYS_MEAN, ALWAYS_MEDIAN, BEST_CONSTANT, TREAT_ALL, TREAT_NONE, Task

if TYPE_CHECKING:
    from evalsteps.engine.views import Views

SPEND_ON_ALL = Sum("spend on all", term=outlay, weighted_by="sample_weight", shared=True)


@dataclass(frozen=True)
class RegressionBaselines(Baselines):
    """The config's forecasts, and in each slice the constants that do best."""

    differ_by_slice: ClassVar[bool] = True

    forecasts: tuple[ForecastSide, ...] = ()
    quantiles: tuple[float, ...] = ()  # of the labels, that some metric favours
    stated: tuple[str, ...] = ()  # the baselines that have a cost_per_row
    is_priced: bool = False

    def sums(self, of_model: Sequence[Sum]) -> SumsBySide:
        return dict.fromkeys(self._sides, of_model) | {SHARED: _shared_costs(0, self.stated)}

    def histograms(self, of_model: Sequence[HistogramOf]) -> Mapping[Side, Sequence[HistogramOf]]:
        return dict.fromkeys(self.forecasts, of_model)

    def views(self, views: "Views", of_class: int | None) -> Sequence[View]:
        return [views.of(side) for side in self._sides]

    def costs(self, views: "Views") -> dict[str, Array]:
        if not self.is_priced:
            return {}
        predicted = {name: views.of(side)[COST].sum(axis=0) for name, side in self._by_name.items()}
        return predicted | _stated_costs(views.of(SHARED), self.stated)

    @property
    def _by_name(self) -> dict[str, Side]:
        named: dict[str, Side] = {forecast.name: forecast for forecast in self.forecasts}
        if self.is_priced:
            named[BEST_CONSTANT] = ConstantSide(CheapestConstant())
        # R² is taken about the last of them.
        return named | {ALWAYS_MEAN: ConstantSide(LabelMean()), ALWAYS_MEDIAN: ConstantSide(LabelMedian())}

    @property
    def _sides(self) -> list[Side]:
        return [*(ConstantSide(LabelQuantile(share)) for share in self.quantiles), *self._by_name.values()]


@dataclass(frozen=True)
class MulticlassBaselines(Baselines):
    """Always one class."""

    classes: tuple[str, ...]
    stated: tuple[str, ...]  # the baselines that have a cost_per_row
    pricing: Pricing | None

    def sums(self, of_model: Sequence[Sum]) -> SumsBySide:
        return {SHARED: _shared_costs(len(self.classes), self.stated)} if self.pricing else {}

    def views(self, views: "Views", of_class: int | None) -> Sequence[View]:
        shared = views.of(SHARED)
        if of_class is not None:
            return [_always(shared, of_class)]
        # Only a slice's two commonest classes can be the best choice, or close to it.
        commonest = total(shared[CLASS_WEIGHT]).argsort(axis=0, kind="stable")[-2:]
        return shared.once(MulticlassBaselines, lambda: [_always(shared, chosen) for chosen in commonest])

    def costs(self, views: "Views") -> dict[str, Array]:
        if not self.pricing:
            return {}
        shared = views.of(SHARED)
        always = {ALWAYS + name: shared[always_cost(index)] for index, name in enumerate(self.classes)}
        return always | _stated_costs(shared, self.stated)


@dataclass(frozen=True)
class BinaryBaselines(Baselines):
    """Treating everyone, treating no one, and the config's rules.

    Without a model there is no telling who should get which of several offers, so each is then there once for each.
    """

    rules: tuple[RuleSide, ...]
    stated: tuple[str, ...]  # the baselines that have a cost_per_row
    pricing: Pricing | None

    @cached_property
    def rationing(self) -> Rationing:
        if not (self.pricing and self.pricing.offers):
            return Rationing(self.pricing, {TREAT_ALL: EVERYONE} | {rule.name: rule for rule in self.rules})
        sides: dict[str, Side] = {
            with_offer_named(rule.name if rule else TREAT_ALL, offer): OneOfferSide(offer, rule)
            for rule in (None, *self.rules)
            for offer in self.pricing.offers
        }
        return Rationing(self.pricing, sides)

    def sums(self, of_model: Sequence[Sum]) -> SumsBySide:
        shared, of_rules = [], [OUTCOMES]
        if self.pricing:
            shared += _shared_costs(2, self.stated)
            of_rules.append(COST)
        if self.pricing and self.pricing.is_campaign:
            shared += [SAMPLE_WEIGHT, SPEND_ON_ALL]
            of_rules.append(SPEND)
        deciding = [side for side in (*self.rules, *self.rationing.treating.values()) if side != EVERYONE]
        sums: dict[Side, Sequence[Sum]] = {SHARED: shared, **dict.fromkeys(deciding, of_rules)}
        return sums | {side: [*sums.get(side, ()), *more] for side, more in self.rationing.sums_of_labels.items()}

    def views(self, views: "Views", of_class: int | None) -> Sequence[View]:
        return list(self._by_name(views).values())

    def costs(self, views: "Views") -> dict[str, Array]:
        if not self.pricing:
            return {}
        decided = {name: view[COST].sum(axis=0) for name, view in self._by_name(views).items()}
        return decided | _stated_costs(views.of(SHARED), self.stated)

    def affordable_shares(self, views: "Views") -> dict[str, Array]:
        return self.rationing.shares(views)

    def _by_name(self, views: "Views") -> dict[str, View]:
        shared, treating = views.of(SHARED), self.rationing.treating

        def build() -> dict[str, View]:
            found = {TREAT_ALL: _always(shared, POSITIVE)} if TREAT_ALL in treating else {}
            found[TREAT_NONE] = _always(shared, NEGATIVE)
            found |= {name: views.of(side) for name, side in treating.items() if side != EVERYONE}
            return found | self.rationing.rationed(views, found, found[TREAT_NONE])

        return shared.once(BinaryBaselines, build)


def baselines_for(
    task: Task, own: Sequence[Baseline], pricing: Pricing | None, classes: tuple[str, ...], metrics: Sequence[Metric]
) -> Baselines:
    """The task's built-in baselines, with the config's `own`."""
    stated = tuple(baseline.name for baseline in own if baseline.cost_per_row is not None)
    match task:
        case Task.REGRESSION:
            forecasts = tuple(ForecastSide(baseline.name) for baseline in own if baseline.prediction)
            quantiles = sorted({metric.best_quantile for metric in metrics if metric.best_quantile is not None})
            return RegressionBaselines(forecasts, tuple(quantiles), stated, is_priced=pricing is not None)
        case Task.MULTICLASS:
            return MulticlassBaselines(classes, stated, pricing)
        case Task.BINARY:
            rules = tuple(RuleSide(baseline.name) for baseline in own if baseline.rule)
            return BinaryBaselines(rules, stated, pricing)


def _shared_costs(classes: int, stated: Sequence[str]) -> list[Sum]:
    return [*map(always_cost, range(classes)), *(stated_cost(cost_per_row_key(name)) for name in stated)]


def _stated_costs(shared: View, stated: Sequence[str]) -> dict[str, Array]:
    return {name: shared[stated_cost(cost_per_row_key(name))] for name in stated}


def _always(shared: View, chosen: int | Ints) -> View:
    """The view of always deciding for one class, which may differ by slice. It follows from the classes' weights."""

    def sums(wanted: Sum) -> Array:
        if wanted is COST:
            return shared[always_cost(int(chosen))][None]
        if wanted not in (OUTCOMES, FALSE_CALLS):
            return shared[wanted]
        weights = shared[CLASS_WEIGHT]  # [class, slice, replicate]
        is_chosen = (np.arange(len(weights))[:, None] == chosen)[..., None]
        if wanted is FALSE_CALLS:
            return np.asarray(is_chosen * (weights.sum(axis=0) - weights))
        found, missed = weights * is_chosen, weights * ~is_chosen
        return np.stack([found, missed], axis=1).reshape(-1, *weights.shape[1:])

    return replace(shared, sums=sums)
