"""Metrics of the confusion matrix, for two classes or many.

A formula returns [slice, replicate] unless it says otherwise. tp, fp, fn and tn are sums of weight, not of rows.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Literal, NamedTuple

import numpy as np

from evalsteps.metrics.base import (
    NOT_NEGATIVE,
    UNIT_RANGE,
    Metric,
    Need,
    Shape,
    View,
    outside_commonest_class,
    rarest_class,
)
from evalsteps.metrics.built_in.money import TARGETED
from evalsteps.metrics.rows import CLASS_WEIGHT, SAMPLE_WEIGHT, WEIGHED, WEIGHT, Rows, Sum
from evalsteps.support.arrays import Array, Ints, Mask, ratio

NEGATIVE, POSITIVE = 0, 1  # the classes of a binary task
EVERY_CLASS = slice(None)

# OUTCOMES has two parts for each actual class: the rows that were decided rightly, then those decided wrongly.
OUTCOME_HITS = slice(0, None, 2)
OUTCOME_MISSES = slice(1, None, 2)
# In a binary task, those four parts are the confusion matrix. money.COST has its cells in another order.
OUTCOME_TN, OUTCOME_FP, OUTCOME_TP, OUTCOME_FN = range(4)


def _is_wrong(rows: Rows) -> Mask:
    return np.asarray(rows.decision != rows.label)


def _by_outcome(rows: Rows) -> tuple[Ints, int]:
    return 2 * rows.label + _is_wrong(rows), 2 * rows.classes


def _by_decision(rows: Rows) -> tuple[Ints, int]:
    return rows.decision, rows.classes


OUTCOMES = Sum("outcomes", split=_by_outcome, counts_rows=True)
# Each class's false positives.
FALSE_CALLS = Sum("false calls", term=_is_wrong, split=_by_decision, counts_rows=True)
FLIPS = Sum("flips", term=lambda rows: rows.decision != rows.rival, weighted_by="sample_weight")


class Counts(NamedTuple):
    """Each class against the rest: [class, slice, replicate], or [slice, replicate] for one class."""

    hit: Array  # tp: of the class, and predicted to be
    missed: Array  # fn: of the class, but predicted to be another
    false: Array  # fp: of another class, but predicted to be this one

    @property
    def actual(self) -> Array:
        """tp + fn"""
        return self.hit + self.missed

    @property
    def called(self) -> Array:
        """tp + fp"""
        return self.hit + self.false

    @property
    def actual_or_called(self) -> Array:
        """tp + fn + fp"""
        return self.actual + self.false


def counts(view: View, index: int | slice = EVERY_CLASS) -> Counts:
    """The counts of the class at `index`, or of every class."""
    hit = view[OUTCOMES][OUTCOME_HITS]
    missed = view[OUTCOMES][OUTCOME_MISSES]
    if len(hit) == 2:
        # What is missed of one class is a false positive of the other, so no further sum is needed.
        false = missed[::-1]
    else:
        false = view[FALSE_CALLS]
    return Counts(hit=hit[index], missed=missed[index], false=false[index])


def precision(of: Counts) -> Array:
    """tp / (tp + fp), in the shape of the counts."""
    return ratio(of.hit, of.called)


def recall(of: Counts) -> Array:
    """tp / (tp + fn), in the shape of the counts."""
    return ratio(of.hit, of.actual)


def f_score(of: Counts, beta: float = 1.0) -> Array:
    """(1 + β²) tp / ((1 + β²) tp + β² fn + fp), in the shape of the counts (van Rijsbergen, 1979)."""
    mistakes = (beta**2 * of.missed + of.false) / (1 + beta**2)
    return ratio(of.hit, of.hit + mistakes)


def prevalence(view: View) -> Array:
    """The positive rows' share of the weight."""
    return ratio(view[CLASS_WEIGHT][POSITIVE], view[WEIGHT])


def _accuracy(view: View) -> Array:
    """Σ tp / n, summed over the classes."""
    by_class = counts(view)
    return ratio(by_class.hit.sum(axis=0), by_class.actual.sum(axis=0))


def _agreement_above_chance(by_class: Counts) -> Array:
    """n Σ tp - Σ actual × called: n² times the accuracy, less that of decisions independent of the labels."""
    observed = by_class.hit.sum(axis=0) * by_class.actual.sum(axis=0)
    by_chance = (by_class.actual * by_class.called).sum(axis=0)
    return np.asarray(observed - by_chance)


def _unlike_pairs(first: Array, second: Array) -> Array:
    """n² - Σ first × second, of two [class, slice, replicate] arrays that each sum to n over the classes.

    It is computed as Σ first × (n - second), which is exactly 0 when there is only one class.
    """
    of_other_classes = second.sum(axis=0) - second
    return np.asarray((first * of_other_classes).sum(axis=0))


def _mcc(view: View) -> Array:
    """Matthews' (1975) correlation, in Gorodkin's (2004) form for any number of classes.

    (n Σ tp - Σ actual × called) / √((n² - Σ actual²) (n² - Σ called²))
    """
    by_class = counts(view)
    label_spread = np.sqrt(_unlike_pairs(by_class.actual, by_class.actual))
    decision_spread = np.sqrt(_unlike_pairs(by_class.called, by_class.called))
    return ratio(_agreement_above_chance(by_class), label_spread * decision_spread)


def _kappa(view: View) -> Array:
    """Cohen's (1960) kappa: (n Σ tp - Σ actual × called) / (n² - Σ actual × called)."""
    by_class = counts(view)
    return ratio(_agreement_above_chance(by_class), _unlike_pairs(by_class.actual, by_class.called))


def average(view: View, per_class: Array, how: str) -> Array:
    """The mean of [class, slice, replicate] over the classes among the labels. `how` is a key of AVERAGES."""
    if how == "weighted":
        weights = view[CLASS_WEIGHT]
    else:
        weights = (view[CLASS_WEIGHT] > 0).astype(float)
    # An absent class may have a NaN, which a weight of 0 would not remove.
    weighted = np.where(weights > 0, weights * per_class, 0)
    return ratio(weighted.sum(axis=0), weights.sum(axis=0))


# What these metrics share, unless their declarations say otherwise.
_decision_metric = partial(
    Metric,
    needs="decisions",
    direction=1,
    range=UNIT_RANGE,
    sums=(OUTCOMES,),
    shape="proportion",
    naive="baselines",
)


def _share_of_all_rows(*, name: str, meaning: str, needs: Need, part: Sum) -> Metric:
    """A share of all rows, labelled or not.

    Which rows have one depends on the outcome, and often on the decision itself.
    """
    return Metric(
        name=name,
        meaning=meaning,
        needs=needs,
        direction=0,
        range=UNIT_RANGE,
        sums=(part, SAMPLE_WEIGHT, WEIGHED),
        formula=lambda view: ratio(view[part], view[SAMPLE_WEIGHT]),
        per_row=part.term,
        shape="proportion",
        undefined="no row has a weight above 0",
        needs_labels=False,
        needs_min_rows=True,
        rows=lambda view: view[WEIGHED],
        evidence=lambda view: view[SAMPLE_WEIGHT],
    )


def _confusion_cell(*, name: str, meaning: str, direction: Literal[1, -1], cell: int) -> Metric:
    return _decision_metric(
        name=name,
        meaning=meaning,
        direction=direction,
        range=NOT_NEGATIVE,
        formula=lambda view: np.where(view[WEIGHT] > 0, view[OUTCOMES][cell], np.nan),
        shape="count",
        unit="count",
        grows_with_rows=True,
    )


def _class_precision(*, name: str, meaning: str, index: int, undefined: str) -> Metric:
    return _decision_metric(
        name=name,
        meaning=meaning,
        formula=lambda view: precision(counts(view, index)),
        evidence=lambda view: counts(view, index).called,
        among_decision=index,
        undefined=undefined,
    )


def _class_recall(*, name: str, meaning: str, index: int, undefined: str) -> Metric:
    return _decision_metric(
        name=name,
        meaning=meaning,
        formula=lambda view: recall(counts(view, index)),
        evidence=lambda view: counts(view, index).actual,
        undefined=undefined,
    )


def _class_miss_rate(*, name: str, meaning: str, index: int, undefined: str) -> Metric:
    def miss_rate(view: View) -> Array:
        """fn / (tp + fn)"""
        of_this_class = counts(view, index)
        return ratio(of_this_class.missed, of_this_class.actual)

    return _decision_metric(
        name=name,
        meaning=meaning,
        direction=-1,
        formula=miss_rate,
        evidence=lambda view: counts(view, index).actual,
        undefined=undefined,
    )


def _class_f_score(*, name: str, meaning: str, index: int, undefined: str, beta: float = 1.0) -> Metric:
    return _decision_metric(
        name=name,
        meaning=meaning,
        formula=lambda view: f_score(counts(view, index), beta),
        shape="logit",
        evidence=lambda view: counts(view, index).actual_or_called,
        undefined=undefined,
    )


def f_beta(name: str, beta: float) -> Metric:
    """The F score of the positive class."""
    meaning = "The harmonic mean of precision and recall."
    if beta != 1:
        meaning += f" Recall counts {beta:g} times as much."
    return _class_f_score(
        name=name,
        meaning=meaning,
        index=POSITIVE,
        beta=beta,
        undefined="no row is positive, and none was predicted to be",
    )


_FOR_ANY_CLASSES = (
    _decision_metric(
        name="accuracy",
        meaning="The share of rows decided rightly. High without any skill when one class is rare.",
        formula=_accuracy,
        per_row=lambda rows: ~_is_wrong(rows),
    ),
    _decision_metric(
        name="mcc",
        meaning="The correlation between decisions and labels: 0 is chance, 1 is perfect.",
        range=(-1.0, 1.0),
        formula=_mcc,
        shape="logit",
        evidence=rarest_class,
        support=outside_commonest_class,
        no_skill=0.0,
        undefined="the labels, or the decisions, are all of one class",
    ),
    _decision_metric(
        name="kappa",
        meaning="Agreement with the labels beyond chance (Cohen): 0 is chance, 1 is perfect.",
        range=(-1.0, 1.0),
        formula=_kappa,
        shape="logit",
        evidence=rarest_class,
        support=outside_commonest_class,
        undefined="labels and decisions are all of the same class",
    ),
    _share_of_all_rows(
        name="flip_rate",
        meaning="The share of rows that the model and the champion decide differently.",
        needs="champion",
        part=FLIPS,
    ),
)
_BALANCED_ACCURACY = _decision_metric(
    name="balanced_accuracy",
    meaning="The mean of the classes' recalls, so a rare class counts as much as a common one.",
    formula=lambda view: recall(counts(view)).mean(axis=0),
    shape="logit",
    evidence=rarest_class,
    undefined="the labels are all of one class",
)

BINARY = (
    _confusion_cell(name="tp", meaning="Positive rows that were predicted positive.", direction=1, cell=OUTCOME_TP),
    _confusion_cell(
        name="fp", meaning="Negative rows that were predicted positive: false alarms.", direction=-1, cell=OUTCOME_FP
    ),
    _confusion_cell(
        name="fn", meaning="Positive rows that were predicted negative: misses.", direction=-1, cell=OUTCOME_FN
    ),
    _confusion_cell(name="tn", meaning="Negative rows that were predicted negative.", direction=1, cell=OUTCOME_TN),
    _class_precision(
        name="precision",
        meaning="The share of flagged rows that are positive.",
        index=POSITIVE,
        undefined="no row was flagged",
    ),
    _class_recall(
        name="recall",
        meaning="The share of positive rows that were flagged.",
        index=POSITIVE,
        undefined="no row is positive",
    ),
    _class_recall(
        name="specificity",
        meaning="The share of negative rows that were left alone.",
        index=NEGATIVE,
        undefined="no row is negative",
    ),
    _class_miss_rate(
        name="fpr",
        meaning="The share of negative rows that were flagged.",
        index=NEGATIVE,
        undefined="no row is negative",
    ),
    _class_miss_rate(
        name="fnr",
        meaning="The share of positive rows that were missed.",
        index=POSITIVE,
        undefined="no row is positive",
    ),
    _class_precision(
        name="npv",
        meaning="The share of rows left alone that are negative.",
        index=NEGATIVE,
        undefined="every row was flagged",
    ),
    f_beta("f1", beta=1.0),
    _BALANCED_ACCURACY,
    *_FOR_ANY_CLASSES,
    _decision_metric(
        name="prevalence",
        meaning="The share of rows that are positive.",
        direction=0,
        formula=prevalence,
        per_row=lambda rows: rows.label,
        naive=None,
        is_of_model=False,
    ),
    _share_of_all_rows(
        name="positive_rate",
        meaning="The share of rows that were flagged.",
        needs="decisions",
        part=TARGETED,
    ),
)

AVERAGES = {"macro": "each class counting the same", "weighted": "each class counting by its size"}


def _for_many_classes(metric: Metric) -> Metric:
    """With more than two classes, the false positives need a sum of their own."""
    return replace(metric, sums=(*metric.sums, FALSE_CALLS))


def _mean_over_classes(view: View, per_class: Callable[[Counts], Array], how: str) -> Array:
    """A class that is never predicted enters with precision 0."""
    return average(view, np.nan_to_num(per_class(counts(view))), how)


def _macro_and_weighted(*, name: str, per_class: Callable[[Counts], Array], weighted_shape: Shape) -> list[Metric]:
    macro = _decision_metric(
        name=f"{name}_macro",
        meaning=f"The mean {name} over the classes, {AVERAGES['macro']}.",
        formula=lambda view: _mean_over_classes(view, per_class, "macro"),
        shape="logit",
        evidence=rarest_class,
    )
    weighted = _decision_metric(
        name=f"{name}_weighted",
        meaning=f"The mean {name} over the classes, {AVERAGES['weighted']}.",
        formula=lambda view: _mean_over_classes(view, per_class, "weighted"),
        shape=weighted_shape,
    )
    return [macro, weighted]


MULTICLASS = tuple(
    _for_many_classes(metric)
    for metric in (
        *_FOR_ANY_CLASSES,
        # Unlike the binary one, it leaves out a class that is not among the labels.
        replace(_BALANCED_ACCURACY, formula=lambda view: _mean_over_classes(view, recall, "macro")),
        *_macro_and_weighted(name="precision", per_class=precision, weighted_shape="logit"),
        # Weighted recall equals accuracy, and so is a proportion.
        *_macro_and_weighted(name="recall", per_class=recall, weighted_shape="proportion"),
        *_macro_and_weighted(name="f1", per_class=f_score, weighted_shape="logit"),
    )
)


def precision_of_class(name: str, class_name: str, index: int) -> Metric:
    metric = _class_precision(
        name=name,
        meaning=f"The share of rows called {class_name} that are.",
        index=index,
        undefined=f"{class_name} was never predicted",
    )
    return _for_many_classes(metric)


def recall_of_class(name: str, class_name: str, index: int) -> Metric:
    metric = _class_recall(
        name=name,
        meaning=f"The share of {class_name} rows that were found.",
        index=index,
        undefined=f"no row is {class_name}",
    )
    return _for_many_classes(metric)


def f1_of_class(name: str, class_name: str, index: int) -> Metric:
    metric = _class_f_score(
        name=name,
        meaning=f"The harmonic mean of precision and recall for {class_name}.",
        index=index,
        undefined=f"no row is {class_name}, and none was predicted to be",
    )
    return _for_many_classes(metric)
