"""The ways to do without a model, for each kind of task: what is summed for them, and their views."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, ClassVar

import numpy as np

from evalsteps.baselines.constants import CheapestConstant, ConstantSide, LabelMean, LabelMedian, LabelQuantile
from evalsteps.config.roles import cost_per_row_key, with_offer_named
from evalsteps.config.sections import Baseline
from evalsteps.engine.sides import SHARED, Side
from evalsteps.engine.study import Baselines, SumsBySide
from evalsteps.metrics import Metric
from evalsteps.metrics.axes import total, total_column
from evalsteps.metrics.base import HistogramOf, View
from evalsteps.metrics.built_in.decisions import FALSE_CALLS, NEGATIVE, OUTCOMES, POSITIVE
from evalsteps.metrics.built_in.money import COST, SPEND, always_cost, outlay, stated_cost
from evalsteps.metrics.rows import CLASS_WEIGHT, SAMPLE_WEIGHT, Sum
from evalsteps.policies.models import ForecastSide, OneOfferSide, RuleSide
from evalsteps.policies.pricing import Pricing
from evalsteps.support.arrays import Array, Ints, ratio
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
    """Treating everyone, treating no one, and the config's rules."""

    rules: tuple[RuleSide, ...]
    stated: tuple[str, ...]  # the baselines that have a cost_per_row
    pricing: Pricing | None

    def sums(self, of_model: Sequence[Sum]) -> SumsBySide:
        shared, of_rules = [], [OUTCOMES]
        if self.pricing:
            shared += _shared_costs(2, self.stated)
            of_rules.append(COST)
        if self.pricing and self.pricing.is_campaign:
            shared += [SAMPLE_WEIGHT, SPEND_ON_ALL]
            of_rules.append(SPEND)
        return {SHARED: shared, **dict.fromkeys(self.rules, of_rules)}

    def views(self, views: "Views", of_class: int | None) -> Sequence[View]:
        return list(self._by_name(views).values())

    def costs(self, views: "Views") -> dict[str, Array]:
        if not self.pricing:
            return {}
        decided = {name: view[COST].sum(axis=0) for name, view in self._by_name(views).items()}
        return decided | _stated_costs(views.of(SHARED), self.stated)

    def affordable_shares(self, views: "Views") -> dict[str, Array]:
        if self.pricing is None or self.pricing.budget is None:
            return {}
        weight = views.over_all_slices(SHARED, SAMPLE_WEIGHT)
        budget = self.pricing.budget * ratio(weight, total_column(weight))  # a replicate has fewer rows to spend it on
        return {name: np.fmin(1, ratio(budget, spend)) for name, spend in self._spends(views).items()}

    def _spends(self, views: "Views") -> dict[str, Array]:
        spends = {TREAT_ALL: views.over_all_slices(SHARED, SPEND_ON_ALL)}
        return spends | {rule.name: views.over_all_slices(rule, SPEND) for rule in self.rules}

    def _unrationed(self, views: "Views") -> dict[str, View]:
        shared = views.of(SHARED)
        found = {TREAT_ALL: _always(shared, POSITIVE), TREAT_NONE: _always(shared, NEGATIVE)}
        return found | {rule.name: views.of(rule) for rule in self.rules}

    def _by_name(self, views: "Views") -> dict[str, View]:
        shared = views.of(SHARED)

        def build() -> dict[str, View]:
            found = self._unrationed(views)
            for name, share in self.affordable_shares(views).items():
                found[name] = _in_part(found[name], found[TREAT_NONE], share)
            return found

        return shared.once(BinaryBaselines, build)


@dataclass(frozen=True)
class OfferBaselines(BinaryBaselines):
    """Without a model there is no telling who should get which offer, so each baseline is there once for each."""

    def sums(self, of_model: Sequence[Sum]) -> SumsBySide:
        of_offers = dict.fromkeys(self._sides.values(), (OUTCOMES, COST, SPEND))
        return {**super().sums(of_model), **of_offers}

    def _spends(self, views: "Views") -> dict[str, Array]:
        return {name: views.over_all_slices(side, SPEND) for name, side in self._sides.items()}

    def _unrationed(self, views: "Views") -> dict[str, View]:
        nobody = {TREAT_NONE: _always(views.of(SHARED), NEGATIVE)}
        return nobody | {name: views.of(side) for name, side in self._sides.items()}

    @property
    def _sides(self) -> dict[str, Side]:
        assert self.pricing is not None
        return {
            with_offer_named(rule.name if rule else TREAT_ALL, offer): OneOfferSide(offer, rule)
            for rule in (None, *self.rules)
            for offer in self.pricing.offers
        }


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
            return (OfferBaselines if pricing and pricing.offers else BinaryBaselines)(rules, stated, pricing)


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


def _in_part(baseline: View, nobody: View, share: Array) -> View:
    """The view of a baseline that treats a random `share` of its customers, and leaves the others alone."""

    def sums(wanted: Sum) -> Array:
        if wanted.shared:
            return baseline[wanted]
        in_full = baseline[wanted].sum(axis=0, keepdims=True) if wanted is COST else baseline[wanted]
        return np.asarray(share * in_full + (1 - share) * nobody[wanted])

    return replace(baseline, sums=sums)
