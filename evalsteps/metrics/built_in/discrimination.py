"""Metrics of the order that scores put the rows in.

A function of `Levels` reads the negatives' and the positives' weight, each [slice, replicate, level] with the lowest
score first, and returns [slice, replicate]. Rows within a level count as tied, unless `bound_side` asks for a bound.
"""

from functools import partial

import numpy as np

from evalsteps.metrics.base import UNIT_RANGE, Formula, HistogramOf, Metric, View, constant, rarest_class
from evalsteps.metrics.built_in.decisions import AVERAGES, POSITIVE, average, prevalence
from evalsteps.metrics.histogram import Levels
from evalsteps.metrics.rows import CLASS_WEIGHT, WEIGHT
from evalsteps.support.arrays import Array, ratio

SCORE = HistogramOf("score")
_TINY = 1e-300  # as the least denominator, it makes an empty level's 0 / 0 a 0


def at_or_above(mass: Array) -> Array:
    """[..., level]: the weight in each level and all higher ones."""
    return mass[..., ::-1].cumsum(axis=-1)[..., ::-1]


def _auc(levels: Levels) -> Array:
    """The chance that a positive row outscores a negative one, a tie counting half.

    Σ positives × (negatives below + ½ negatives tied) / (all positives × all negatives): Mann and Whitney's U as a
    share of all pairs (Hanley and McNeil, 1982). For a bound, the pairs of unknown order are all won or all lost.
    """
    negative, positive = levels.mass
    negatives_up_to = negative.cumsum(axis=-1)
    all_negatives = negatives_up_to[..., -1]
    share_of_ties_lost = 0.5 - 0.5 * levels.bound_side_by_level
    negatives_beaten = negatives_up_to - negative * share_of_ties_lost
    pairs_won = (positive * negatives_beaten).sum(axis=-1)
    return ratio(pairs_won, positive.sum(axis=-1) * all_negatives)


def _average_precision(levels: Levels) -> Array:
    """The mean, over the positive rows, of the precision with that row's score as the threshold.

    Σ positives × tp / (tp + fp) / all positives. That is the step-wise area, without interpolation, which
    scikit-learn's average_precision_score gives.
    """
    negative, positive = levels.mass
    fp, tp = at_or_above(levels.mass)
    unordered = levels.order_unknown
    if unordered.any():
        # Of a level's rows, half are above the average one; at best only positives are, at worst only negatives.
        fp = fp - negative * (unordered * (1 + levels.bound_side) / 2)
        tp = tp - positive * (unordered * (1 - levels.bound_side) / 2)
    weighted_precision = positive * tp / np.maximum(tp + fp, _TINY)
    return ratio(weighted_precision.sum(axis=-1), positive.sum(axis=-1))


def _ks(levels: Levels) -> Array:
    """The two-sample Kolmogorov-Smirnov statistic: max |F₀ - F₁| of the classes' distribution functions.

    The gaps at the levels' ends are exact, so the widest of them is also the lower bound.
    """
    class_totals = levels.mass.sum(axis=-1, keepdims=True)
    negative, positive = levels.mass * ratio(1.0, class_totals)
    gap = (negative - positive).cumsum(axis=-1)
    if levels.bound_side <= 0:
        return np.asarray(abs(gap).max(axis=-1))
    # Inside a level, the gap is widest if all of one class comes before all of the other.
    negatives_first = gap + positive * levels.order_unknown
    positives_first = gap - negative * levels.order_unknown
    return np.asarray(np.maximum(abs(negatives_first), abs(positives_first)).max(axis=-1))


def _positives_in_top(share: float, levels: Levels) -> Array:
    """The positives among the top `share` of the weight, as a share of all weight.

    Levels are taken from the highest down. The one at the cut-off is taken in part, and its positives pro rata.
    """
    negative, positive = levels.mass
    weight = negative + positive
    from_the_top = at_or_above(weight)
    all_weight = from_the_top[..., 0]  # at or above the lowest level
    room_left = share * all_weight[..., None] - (from_the_top - weight)
    taken = np.clip(room_left, 0, weight)
    found = taken * positive / np.maximum(weight, _TINY)
    if levels.bound_side > 0:
        positives_first = np.minimum(taken, positive)
        found = np.where(levels.order_unknown, positives_first, found)
    elif levels.bound_side < 0:
        negatives_first = np.maximum(taken - negative, 0)
        found = np.where(levels.order_unknown, negatives_first, found)
    return ratio(found.sum(axis=-1), all_weight)


def _found_in_top(share: float) -> Formula:
    # Made once, since a view keeps its results by formula.
    of_levels = partial(_positives_in_top, share)
    return lambda view: view.over_levels(of_levels, SCORE)


def _positive_weight(view: View) -> Array:
    return np.asarray(view[CLASS_WEIGHT][POSITIVE])


def _top_in_words(share: float) -> str:
    return f"the top {100 * share:g}% by score"


# What these metrics share, unless their declarations say otherwise.
_score_metric = partial(
    Metric,
    needs="scores",
    direction=1,
    range=UNIT_RANGE,
    sums=(),
    shape="logit",
    evidence=rarest_class,
    histograms=lambda classes: [SCORE],
    undefined="the labels are all of one class",
)


def precision_at_top(name: str, share: float) -> Metric:
    """Positives in the top / weight in the top."""
    found = _found_in_top(share)
    return _score_metric(
        name=name,
        meaning=f"The share of {_top_in_words(share)} that is positive.",
        formula=lambda view: found(view) / share,
        naive=prevalence,
        evidence=lambda view: share * view[WEIGHT],
    )


def recall_at_top(name: str, share: float) -> Metric:
    """Positives in the top / all positives."""
    found = _found_in_top(share)
    return _score_metric(
        name=name,
        meaning=f"The share of the positive rows that are in {_top_in_words(share)}.",
        formula=lambda view: ratio(found(view), prevalence(view)),
        naive=constant(share),
        evidence=_positive_weight,
        undefined="no row is positive",
    )


def lift_at_top(name: str, share: float) -> Metric:
    """Recall in the top / share, which equals precision in the top / prevalence."""
    found = _found_in_top(share)
    return _score_metric(
        name=name,
        meaning=f"How many times as common positives are in {_top_in_words(share)} as overall.",
        range=(0.0, 1 / share),
        formula=lambda view: ratio(found(view), prevalence(view)) / share,
        naive=constant(1.0),
        evidence=_positive_weight,
        undefined="no row is positive",
    )


BINARY = (
    _score_metric(
        name="roc_auc",
        meaning="The chance that a positive row scores above a negative one: 0.5 is chance.",
        formula=lambda view: view.over_levels(_auc, SCORE),
        naive=constant(0.5),
    ),
    _score_metric(
        name="average_precision",
        meaning="Precision averaged over all thresholds: the area under the precision-recall curve.",
        formula=lambda view: view.over_levels(_average_precision, SCORE),
        naive=prevalence,
        undefined="no row is positive",
    ),
    _score_metric(
        name="ks",
        meaning="The widest gap between the score distributions of the two classes (Kolmogorov-Smirnov).",
        formula=lambda view: view.over_levels(_ks, SCORE),
        naive=constant(0.0),
        shape="none",
    ),
)


def _auc_of_class(scores: HistogramOf, view: View) -> Array:
    return view.over_levels(_auc, scores._replace(for_pairs=True))


def roc_auc_of_class(name: str, class_name: str, index: int) -> Metric:
    """The AUC of one class against the rest."""
    scores = HistogramOf("score", of_class=index)

    def rarer_side(view: View) -> Array:
        of_this_class = view[CLASS_WEIGHT][index]
        return np.asarray(np.minimum(of_this_class, view[WEIGHT] - of_this_class))

    return _score_metric(
        name=name,
        meaning=f"The chance that a {class_name} row has a higher probability of {class_name} than another row.",
        formula=partial(_auc_of_class, scores),
        naive=constant(0.5),
        histograms=lambda classes: [scores],
        evidence=rarer_side,
        undefined=f"no row is {class_name}, or every row is",
    )


def _mean_auc(*, name: str, meaning: str, how: str, balanced: bool = False) -> Metric:
    def histograms(classes: int) -> list[HistogramOf]:
        return [HistogramOf("score", of_class=index, balanced=balanced) for index in range(classes)]

    def formula(view: View) -> Array:
        per_class = [_auc_of_class(scores, view) for scores in histograms(len(view.classes))]
        return average(view, np.stack(per_class), how)

    return _score_metric(name=name, meaning=meaning, formula=formula, naive=constant(0.5), histograms=histograms)


MULTICLASS = (
    _mean_auc(
        name="roc_auc_macro",
        meaning=f"The mean AUC of each class against the rest, {AVERAGES['macro']}.",
        how="macro",
    ),
    _mean_auc(
        name="roc_auc_weighted",
        meaning=f"The mean AUC of each class against the rest, {AVERAGES['weighted']}.",
        how="weighted",
    ),
    # The mean over all pairs (Hand and Till, 2001) equals that of each class against the rest, once every class has
    # the same weight.
    _mean_auc(
        name="roc_auc_ovo",
        meaning="The mean AUC over all pairs of classes (Hand and Till).",
        how="macro",
        balanced=True,
    ),
)
