"""Metrics of the order that scores put the rows in."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from evalsteps.metrics.base import NOT_NEGATIVE, UNIT_RANGE, Formula, HistogramOf, Metric, View, constant, rarest_class
from evalsteps.metrics.decisions import AVERAGES, average
from evalsteps.metrics.histogram import Levels
from evalsteps.metrics.rows import CLASS_WEIGHT, WEIGHT
from evalsteps.support.arrays import Array, ratio

SCORE = HistogramOf("score")


def _auc(steps: Levels) -> Array:
    """The chance that a positive row outscores a negative one, a tie counting half."""
    negative, positive = steps.mass
    up_to = negative.cumsum(-1)
    beaten = up_to - negative * (0.5 - 0.5 * steps.tilt)
    return ratio((positive * beaten).sum(-1), positive.sum(-1) * up_to[..., -1])


def _from_the_top(mass: Array) -> Array:
    return mass[..., ::-1].cumsum(-1)[..., ::-1]


def _average_precision(steps: Levels) -> Array:
    """The mean, over the positive rows, of the precision with that row's score as the threshold."""
    negative, positive = steps.mass
    false, found = _from_the_top(steps.mass)
    if (unknown := steps.high > steps.low).any():
        # Of a level's rows, half are above the average one; at best only positives are, at worst only negatives.
        false = false - negative * (unknown * (1 + steps.bound_side) / 2)
        found = found - positive * (unknown * (1 - steps.bound_side) / 2)
    return ratio((positive * found / np.maximum(found + false, 1e-300)).sum(-1), positive.sum(-1))


def _ks(steps: Levels) -> Array:
    negative, positive = steps.mass * ratio(1.0, steps.mass.sum(-1, keepdims=True))
    gap = (negative - positive).cumsum(-1)
    if steps.bound_side > 0:
        return np.asarray(np.maximum(abs(gap + positive * steps.tilt), abs(gap - negative * steps.tilt)).max(-1))
    return np.asarray(abs(gap).max(-1))


def _found_in_top(share: float, steps: Levels) -> Array:
    """The positives among the top `share` of the weight, as a share of all weight. Ties count pro rata."""
    negative, positive = steps.mass
    weight = negative + positive
    above = _from_the_top(weight)
    taken = np.clip(share * above[..., :1] - (above - weight), 0, weight)
    found = taken * positive / np.maximum(weight, 1e-300)
    if steps.bound_side:
        extreme = np.minimum(taken, positive) if steps.bound_side > 0 else np.maximum(taken - negative, 0)
        found = np.where(steps.tilt, extreme, found)
    return ratio(found.sum(-1), above[..., 0])


def _prevalence(view: View) -> Array:
    return ratio(view[CLASS_WEIGHT][1], view[WEIGHT])


def _positives(view: View) -> Array:
    return np.asarray(view[CLASS_WEIGHT][1])


def _declare(name: str, meaning: str, formula: Formula, naive: Formula, **rest: Any) -> Metric:
    settings: dict[str, Any] = {
        "range": UNIT_RANGE,
        "shape": "logit",
        "evidence": rarest_class,
        "histograms": lambda classes: [SCORE],
        "undefined": "the labels are all of one class",
        **rest,
    }
    return Metric(name, meaning, "scores", 1, sums=(), formula=formula, naive=naive, **settings)


def at_top(name: str, kind: str, share: float) -> Metric:
    in_top = partial(_found_in_top, share)

    def found(view: View) -> Array:
        return view.over_levels(in_top, SCORE)

    top = f"the top {100 * share:g}% by score"
    if kind == "precision":
        meaning = f"The share of {top} that is positive."
        return _declare(name, meaning, lambda v: found(v) / share, _prevalence, evidence=lambda v: share * v[WEIGHT])
    caught = _declare(
        name,
        f"The share of the positive rows that are in {top}.",
        lambda view: ratio(found(view), _prevalence(view)),
        constant(share),
        evidence=_positives,
        undefined="no row is positive",
    )
    if kind == "recall":
        return caught
    return replace(
        caught,
        meaning=f"How many times as common positives are in {top} as overall.",
        formula=lambda view: caught.formula(view) / share,
        naive=constant(1.0),
        range=(NOT_NEGATIVE[0], 1 / share),
    )


BINARY = (
    _declare(
        "roc_auc",
        "The chance that a positive row scores above a negative one: 0.5 is chance.",
        lambda view: view.over_levels(_auc, SCORE),
        constant(0.5),
    ),
    _declare(
        "average_precision",
        "Precision averaged over all thresholds: the area under the precision-recall curve.",
        lambda view: view.over_levels(_average_precision, SCORE),
        _prevalence,
        undefined="no row is positive",
    ),
    _declare(
        "ks",
        "The widest gap between the score distributions of the two classes (Kolmogorov-Smirnov).",
        lambda view: view.over_levels(_ks, SCORE),
        constant(0.0),
        shape="none",
    ),
)


def of_class(name: str, index: int) -> list[Metric]:
    metric = _declare(
        f"roc_auc[{name}]",
        f"The chance that a {name} row has a higher probability of {name} than another row.",
        lambda view: view.over_levels(_auc, HistogramOf("score", index)),
        constant(0.5),
        histograms=lambda classes: [HistogramOf("score", index)],
        evidence=lambda view: np.minimum(view[CLASS_WEIGHT][index], view[WEIGHT] - view[CLASS_WEIGHT][index]),
        undefined=f"no row is {name}, or every row is",
        family="roc_auc",
        of_class=name,
    )
    return [metric]


def _averaged(name: str, meaning: str, how: str, balanced: bool = False) -> Metric:
    def histograms(classes: int) -> list[HistogramOf]:
        return [HistogramOf("score", index, balanced) for index in range(classes)]

    def formula(view: View) -> Array:
        return average(view, np.stack([view.over_levels(_auc, each) for each in histograms(len(view.classes))]), how)

    return _declare(name, meaning, formula, constant(0.5), histograms=histograms)


MULTICLASS = (
    *(
        _averaged(f"roc_auc_{how}", f"The mean AUC of each class against the rest, {words}.", how)
        for how, words in AVERAGES.items()
    ),
    # The mean over all pairs equals each class against the rest, once every class has the same weight.
    _averaged("roc_auc_ovo", "The mean AUC over all pairs of classes (Hand and Till).", "macro", balanced=True),
)
