"""From advice's merged tallies to the money section."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import replace
from operator import itemgetter

import numpy as np

from evalsteps.baselines.by_task import SPEND_ON_ALL, BinaryBaselines
from evalsteps.campaigns.advice.alternatives import Alternatives
from evalsteps.campaigns.advice.tallies import Key
from evalsteps.engine.estimator import Estimator, ViewAmong
from evalsteps.engine.layers import BUCKETS
from evalsteps.engine.tables import once_each
from evalsteps.metrics.axes import ALL_ROWS, overall, total
from evalsteps.metrics.built_in import decisions, money
from evalsteps.metrics.built_in.money import COST, SPEND, TARGETED
from evalsteps.policies.pricing import pricing_of
from evalsteps.result.encoding import number, numbers
from evalsteps.result.money import (
    AcceptanceRange,
    BudgetCurve,
    CostsByOutcome,
    Money,
    OutcomeCost,
    PolicyRow,
    SavingsCurve,
    Sensitivity,
    ThresholdCurve,
)
from evalsteps.result.rows import MODEL
from evalsteps.support.arrays import Array, ratio, with_replicates
from evalsteps.tasks import TREAT_ALL, TREAT_NONE

FOLDS = 10
_ALTERNATIVES_IN_WORDS = {"perfect": "knowing every outcome", "expected_cost": "expected cost"}


def costs_by_outcome(estimators: Sequence[Estimator]) -> tuple[CostsByOutcome, ...]:
    """The cost of each outcome, for each slice of every grouping."""
    return tuple(once_each((row for each in estimators for row in _costs_in(each)), lambda row: None))


def _costs_in(estimator: Estimator) -> Iterator[CostsByOutcome]:
    view = estimator.models[MODEL]
    customers, costs = total(view[decisions.OUTCOMES]), total(view[COST])  # [cell, slice]

    def cell(outcome: int, cost: int, place: int) -> OutcomeCost:
        return OutcomeCost(customers=number(customers[outcome, place]), cost=number(costs[cost, place]))

    for place, values in enumerate(estimator.slices):
        yield CostsByOutcome(
            slice=values,
            tn=cell(decisions.OUTCOME_TN, money.COST_TN, place),
            fp=cell(decisions.OUTCOME_FP, money.COST_FP, place),
            fn=cell(decisions.OUTCOME_FN, money.COST_FN, place),
            tp=cell(decisions.OUTCOME_TP, money.COST_TP, place),
        )


class Review:
    def __init__(self, estimator: Estimator, alternatives: Alternatives, tallies: Mapping[Hashable, Array]) -> None:
        """`estimator` is that of all rows."""
        study = estimator.study
        pricing = pricing_of(study)
        assert pricing and isinstance(study.baselines, BinaryBaselines)
        self._estimator = estimator
        self._alternatives = alternatives
        self._tallies = tallies
        self._pricing = pricing
        self._baselines = study.baselines
        self._model = estimator.models[MODEL]
        self._cost_of_nothing = overall(self._model.baseline_costs[TREAT_NONE])
        self._naive_cost = min(map(overall, self._model.baseline_costs.values()))

    def money(self, policies_in_words: Mapping[str, str]) -> Money:
        policies = {name: self._configured(name, words) for name, words in policies_in_words.items()}
        for policy in self._alternatives.policies:
            kind = policy.kind
            treated, spend = self._tallies[Key.POLICY_USE, kind]
            gain = self._tallies[Key.POLICY_GAIN, kind]
            policies[kind] = self._alternative(kind, _ALTERNATIVES_IN_WORDS[kind], gain, treated, spend)
        reached, possible = policies[MODEL].savings_amount or 0.0, policies["perfect"].savings_amount or 0.0
        section = Money(
            cost_of_nothing=number(self._cost_of_nothing),
            naive_cost=number(self._naive_cost),
            wasted=number(overall(self._model[COST][money.COST_FP])),
            share_of_perfect=number(reached / possible) if possible > 0 else None,
        )
        if self._alternatives.thresholds:
            tuned, curve = self._tuned_threshold(self._alternatives.thresholds.edges)
            policies[tuned.name] = tuned
            section = replace(section, recommended=tuned, threshold_curve=curve)
        if self._alternatives.priorities is not None:
            section = replace(section, budget_curve=self._budget_curve())
        if self._alternatives.acceptances is not None:
            kept, paid = self._tallies[Key.MODEL_LINE]
            sensitivity = self._sensitivity(self._alternatives.acceptances)
            break_even = number(paid / kept) if kept > 0 else None
            section = replace(section, sensitivity=sensitivity, break_even_acceptance=break_even)
            if uncertain := self._pricing.acceptances[0]:
                low, high = uncertain.quantile(0.05), uncertain.quantile(0.95)
                span = AcceptanceRange(acceptance=(low, high), net_gain=numbers(np.array([low, high]) * kept - paid))
                section = replace(section, acceptance_range=span)
        return replace(section, policies=tuple(policies.values()))

    def _configured(self, name: str, words: str) -> PolicyRow:
        view = self._estimator.models[name]
        spend = overall(view[SPEND]) if self._pricing.is_campaign else 0.0
        return self._policy_row(name, words, itemgetter(name), overall(view[TARGETED]), spend)

    def _alternative(self, name: str, words: str, gain_by_bucket: Array, treated: float, spend: float) -> PolicyRow:
        cost = (self._model.baseline_costs[TREAT_NONE] - with_replicates(gain_by_bucket))[None]
        view = replace(self._model, sums=lambda wanted: cost if wanted is COST else self._model[wanted])
        row = self._policy_row(name, words, lambda _: view, treated, spend)
        # Only the configured policies know how their cut-off moves with the sample, and their gain with the acceptance.
        lacks_interval = self._pricing.caps.are_set or any(self._pricing.acceptances)
        return replace(row, low=None, high=None) if lacks_interval else row

    def _policy_row(self, name: str, words: str, seen_in: ViewAmong, treated: float, spend: float) -> PolicyRow:
        view = seen_in(self._estimator.models)
        share, amount = (self._estimator.of_view(saving, seen_in) for saving in money.savings())
        low, high = amount.bounds()
        cost = overall(view[COST].sum(axis=0))
        return PolicyRow(
            name=name,
            policy=words,
            treated=number(treated),
            spend=number(spend) if self._pricing.is_campaign else None,
            cost=number(cost),
            savings=number(share.value[ALL_ROWS]),
            savings_amount=number(amount.value[ALL_ROWS]),
            low=number(low[ALL_ROWS]),
            high=number(high[ALL_ROWS]),
            against_nothing=number(self._cost_of_nothing - cost),
        )

    def _tuned_threshold(self, thresholds: Array) -> tuple[PolicyRow, ThresholdCurve]:
        """The best threshold. Each tenth of the buckets is judged at the one that is best for the other nine."""
        weight = _from_the_top(self._tallies[Key.THRESHOLD_WEIGHT])
        spend = _from_the_top(self._tallies[Key.THRESHOLD_SPEND])
        gain = _from_the_top(self._tallies[Key.THRESHOLD_GAIN].reshape(-1, BUCKETS))
        affordable = np.ones(len(weight))
        if self._pricing.caps.budget is not None:
            left = self._pricing.caps.budget - (spend.cumsum() - spend)
            affordable = np.where(spend > 0, ratio(left, spend).clip(0, 1), left >= 0)
        # Option 0 treats no one, and each later one goes a threshold lower.
        gains = _running_total(gain * affordable[:, None])  # [option, bucket]
        treated, spent = _running_total(weight * affordable), _running_total(spend * affordable)
        fold_of_bucket = np.arange(BUCKETS) % FOLDS
        best_without_fold = np.array([gains[:, fold_of_bucket != fold].sum(axis=1).argmax() for fold in range(FOLDS)])
        unseen_gain = gains[best_without_fold[fold_of_bucket], np.arange(BUCKETS)]

        total_gain = gains.sum(axis=1)
        best = int(total_gain.argmax())
        threshold = float(thresholds[::-1][best - 1]) if best else None
        words = "treat no one" if threshold is None else f"threshold {threshold!r}"
        baseline_gain = self._cost_of_nothing - self._naive_cost
        row = self._alternative("recommended", words, unseen_gain, treated[best], spent[best])
        row = replace(row, threshold=threshold, savings_amount_in_sample=number(total_gain[best] - baseline_gain))
        by_threshold = total_gain[1:][::-1]
        curve = ThresholdCurve(
            threshold=numbers(thresholds),
            treated=numbers(treated[1:][::-1]),
            against_nothing=numbers(by_threshold),
            savings_amount=numbers(by_threshold - baseline_gain),
        )
        return row, curve

    def _budget_curve(self) -> BudgetCurve:
        spend_by_step, gain_by_step = self._tallies[Key.BUDGET_STEPS]
        spend, gain = _running_total(spend_by_step[::-1]), _running_total(gain_by_step[::-1])
        baseline_gain = np.array([self._best_baseline_gain(budget) for budget in spend])
        return BudgetCurve(
            budget=numbers(spend), against_nothing=numbers(gain), savings_amount=numbers(gain - baseline_gain)
        )

    def _sensitivity(self, acceptances: Array) -> Sensitivity:
        baseline_gain = np.array([self._best_baseline_gain(acceptance=rate) for rate in acceptances])

        def curve(gain: Array) -> SavingsCurve:
            return SavingsCurve(against_nothing=numbers(gain), savings_amount=numbers(gain - baseline_gain))

        kept, paid = self._tallies[Key.MODEL_LINE]
        adjusted = self._tallies.get(Key.ADJUSTED_GAIN)
        return Sensitivity(
            acceptance=numbers(acceptances),
            held=curve(acceptances * kept - paid),
            reoptimised=None if adjusted is None else curve(adjusted),
        )

    def _best_baseline_gain(self, budget: float | None = None, acceptance: float | None = None) -> float:
        """What the cheapest baseline gains against treating no one, at another budget or acceptance."""
        gains = [self._cost_of_nothing - overall(self._model.baseline_costs[name]) for name in self._baselines.stated]
        unlimited = {TREAT_ALL: (self._model[money.always_cost(decisions.POSITIVE)], self._model[SPEND_ON_ALL])}
        for rule in self._baselines.rules:
            view = self._estimator.views.of(rule)
            unlimited[rule.name] = view[COST].sum(axis=0), view[SPEND]
        affordable = self._baselines.affordable_shares(self._estimator.views) if budget is None else {}
        for name, (cost, spend) in unlimited.items():
            if acceptance is None:
                gain = self._cost_of_nothing - overall(cost)
            else:
                kept, paid = self._tallies[Key.BASELINE_LINE, name]
                gain = acceptance * kept - paid
            if budget is not None and overall(spend) > budget:
                gain *= budget / overall(spend)
            gains.append(gain * (overall(affordable[name]) if name in affordable else 1))
        return float(max(0.0, *gains))


def _from_the_top(by_level: Array) -> Array:
    """The sums by level, highest scores first and without the level below every threshold."""
    return by_level[1:][::-1]


def _running_total(steps: Array) -> Array:
    """The cumulative sum along the first axis, starting from 0."""
    return np.concatenate([np.zeros((1, *steps.shape[1:])), steps.cumsum(axis=0)])
