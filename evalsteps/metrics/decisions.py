"""Metrics of the confusion matrix, for two classes or many."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, Literal, NamedTuple

import numpy as np

from evalsteps.metrics.base import NOT_NEGATIVE, UNIT_RANGE, Formula, Metric, View, rarest_class
from evalsteps.metrics.rows import CLASS_WEIGHT, WEIGHT, Sum
from evalsteps.support.arrays import Array, ratio

NEGATIVE, POSITIVE = 0, 1
OUTCOMES = Sum("outcomes", split=lambda rows: (2 * rows.label + (rows.decision != rows.label), 2 * rows.classes))
FALSE_CALLS = Sum("false calls", lambda rows: rows.decision != rows.label, lambda rows: (rows.decision, rows.classes))
FLIPS = Sum("flips", lambda rows: rows.decision != rows.rival)


class Counts(NamedTuple):
    """Per class: the weight that was found, that was missed, and that was taken for it wrongly."""

    hit: Array
    missed: Array
    false: Array

    @property
    def actual(self) -> Array:
        return self.hit + self.missed

    @property
    def called(self) -> Array:
        return self.hit + self.false


def counts(view: View, index: int | slice = slice(None)) -> Counts:
    hit, missed = view[OUTCOMES][0::2], view[OUTCOMES][1::2]
    false = missed[::-1] if len(hit) == 2 else view[FALSE_CALLS]
    return Counts(hit[index], missed[index], false[index])


def precision(of: Counts) -> Array:
    return ratio(of.hit, of.called)


def recall(of: Counts) -> Array:
    return ratio(of.hit, of.actual)


def f_score(of: Counts, beta: float = 1.0) -> Array:
    """(1 + b²) tp / ((1 + b²) tp + b² fn + fp)."""
    return ratio(of.hit, of.hit + (beta**2 * of.missed + of.false) / (1 + beta**2))


def _above_chance(view: View) -> Array:
    of = counts(view)
    return np.asarray(of.hit.sum(0) * of.actual.sum(0) - (of.actual * of.called).sum(0))


def _unlike_pairs(first: Array, second: Array) -> Array:
    # n² - Σ a b, in a form that is exactly 0 when there is one class only.
    return np.asarray((first * (second.sum(0) - second)).sum(0))


def _mcc(view: View) -> Array:
    of = counts(view)
    spreads = np.sqrt(_unlike_pairs(of.actual, of.actual)) * np.sqrt(_unlike_pairs(of.called, of.called))
    return ratio(_above_chance(view), spreads)


def _kappa(view: View) -> Array:
    of = counts(view)
    return ratio(_above_chance(view), _unlike_pairs(of.actual, of.called))


def average(view: View, per_class: Array, how: str) -> Array:
    """Over the classes among the labels."""
    weights = view[CLASS_WEIGHT] if how == "weighted" else (view[CLASS_WEIGHT] > 0).astype(float)
    return ratio(np.where(weights > 0, weights * per_class, 0).sum(0), weights.sum(0))


def _declare(name: str, meaning: str, direction: Literal[1, -1, 0], formula: Formula, **rest: Any) -> Metric:
    settings: dict[str, Any] = {"range": UNIT_RANGE, "shape": "proportion", "sums": (OUTCOMES,), **rest}
    naive: Literal["baselines"] | None = "baselines" if direction else None
    return Metric(name, meaning, "decisions", direction, formula=formula, naive=naive, **settings)


def _rate(name: str, meaning: str, direction: Literal[1, -1], index: int, part: str, whole: str, none: str) -> Metric:
    def of(attribute: str, view: View) -> Array:
        return np.asarray(getattr(counts(view, index), attribute))

    top, bottom = partial(of, part), partial(of, whole)
    return _declare(name, meaning, direction, lambda v: ratio(top(v), bottom(v)), evidence=bottom, undefined=none)


def _cell(name: str, meaning: str, direction: Literal[1, -1], at: int) -> Metric:
    def weight(view: View) -> Array:
        return np.where(view[WEIGHT] > 0, view[OUTCOMES][at], np.nan)

    return _declare(
        name, meaning, direction, weight, range=NOT_NEGATIVE, shape="count", unit="count", grows_with_rows=True
    )


def f_beta(name: str, beta: float) -> Metric:
    return _declare(
        name,
        "The harmonic mean of precision and recall." + ("" if beta == 1 else f" Recall counts {beta:g} times as much."),
        1,
        lambda view: f_score(counts(view, POSITIVE), beta),
        shape="logit",
        evidence=lambda view: counts(view, POSITIVE).actual + counts(view, POSITIVE).false,
        undefined="no row is positive, and none was predicted to be",
    )


_OVERALL = (
    _declare(
        "accuracy",
        "The share of rows decided rightly. High without any skill when one class is rare.",
        1,
        lambda view: ratio(counts(view).hit.sum(0), counts(view).actual.sum(0)),
    ),
    _declare(
        "mcc",
        "The correlation between decisions and labels: 0 is chance, 1 is perfect.",
        1,
        _mcc,
        range=(-1.0, 1.0),
        shape="logit",
        evidence=rarest_class,
        no_skill=0.0,
        undefined="the labels, or the decisions, are all of one class",
    ),
    _declare(
        "kappa",
        "Agreement with the labels beyond chance (Cohen): 0 is chance, 1 is perfect.",
        1,
        _kappa,
        range=(-1.0, 1.0),
        shape="logit",
        evidence=rarest_class,
        undefined="labels and decisions are all of the same class",
    ),
    Metric(
        "flip_rate",
        "The share of rows that the model and the champion decide differently.",
        "champion",
        0,
        UNIT_RANGE,
        (FLIPS,),
        lambda view: ratio(view[FLIPS], view[WEIGHT]),
        "proportion",
    ),
)
_BALANCED = _declare(
    "balanced_accuracy",
    "The mean of the classes' recalls, so a rare class counts as much as a common one.",
    1,
    lambda view: recall(counts(view)).mean(0),
    shape="logit",
    evidence=rarest_class,
    undefined="the labels are all of one class",
)
_NO_POSITIVE, _NO_NEGATIVE = "no row is positive", "no row is negative"

BINARY = (
    _cell("tp", "Positive rows that were predicted positive.", 1, 2),
    _cell("fp", "Negative rows that were predicted positive: false alarms.", -1, 1),
    _cell("fn", "Positive rows that were predicted negative: misses.", -1, 3),
    _cell("tn", "Negative rows that were predicted negative.", 1, 0),
    _rate("precision", "The share of flagged rows that are positive.", 1, 1, "hit", "called", "no row was flagged"),
    _rate("recall", "The share of positive rows that were flagged.", 1, 1, "hit", "actual", _NO_POSITIVE),
    _rate("specificity", "The share of negative rows that were left alone.", 1, 0, "hit", "actual", _NO_NEGATIVE),
    _rate("fpr", "The share of negative rows that were flagged.", -1, 0, "missed", "actual", _NO_NEGATIVE),
    _rate("fnr", "The share of positive rows that were missed.", -1, 1, "missed", "actual", _NO_POSITIVE),
    _rate("npv", "The share of rows left alone that are negative.", 1, 0, "hit", "called", "every row was flagged"),
    f_beta("f1", 1.0),
    _BALANCED,
    *_OVERALL,
    _declare("prevalence", "The share of rows that are positive.", 0, lambda v: ratio(v[CLASS_WEIGHT][1], v[WEIGHT])),
    _declare(
        "positive_rate", "The share of rows that were flagged.", 0, lambda v: ratio(counts(v, 1).called, v[WEIGHT])
    ),
)

_BY_CLASS: dict[str, Callable[[Counts], Array]] = {"precision": precision, "recall": recall, "f1": f_score}
AVERAGES = {"macro": "each class counting the same", "weighted": "each class counting by its size"}


def _averaged(name: str, how: str) -> Metric:
    def formula(view: View) -> Array:
        # A class that is never predicted enters with precision 0.
        return average(view, np.nan_to_num(_BY_CLASS[name](counts(view))), how)

    meaning = f"The mean {name} over the classes, {AVERAGES[how]}."
    if how == "macro":
        return _declare(f"{name}_macro", meaning, 1, formula, shape="logit", evidence=rarest_class)
    return _declare(f"{name}_weighted", meaning, 1, formula, shape="proportion" if name == "recall" else "logit")


def _of_many(metric: Metric) -> Metric:
    return replace(metric, sums=(*metric.sums, FALSE_CALLS))


def of_class(name: str, index: int) -> list[Metric]:
    found = _rate("", f"The share of {name} rows that were found.", 1, index, "hit", "actual", f"no row is {name}")
    never = f"{name} was never predicted"
    right = _rate("", f"The share of rows called {name} that are.", 1, index, "hit", "called", never)
    both = _declare(
        "",
        f"The harmonic mean of precision and recall for {name}.",
        1,
        lambda view: f_score(counts(view, index)),
        shape="logit",
        evidence=lambda view: counts(view, index).actual + counts(view, index).false,
        undefined=f"no row is {name}, and none was predicted to be",
    )
    named = zip(_BY_CLASS, (right, found, both), strict=True)
    return [_of_many(replace(metric, name=f"{kind}[{name}]", family=kind, of_class=name)) for kind, metric in named]


MULTICLASS = tuple(
    map(
        _of_many,
        [
            *_OVERALL,
            replace(_BALANCED, formula=_averaged("recall", "macro").formula),
            *(_averaged(name, how) for name in _BY_CLASS for how in AVERAGES),
        ],
    )
)
