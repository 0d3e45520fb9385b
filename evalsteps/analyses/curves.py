"""Confusion matrices and curves over all rows, thinned to what a chart can show."""

from collections.abc import Hashable, Iterable, Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from evalsteps.config import Config, Model
from evalsteps.engine.measure import Measurement, Measurements
from evalsteps.engine.sides import BatchSides
from evalsteps.engine.study import Analysis, Findings, Study
from evalsteps.engine.summary import Tally, tally
from evalsteps.metrics.axes import ALL_ROWS, total
from evalsteps.metrics.base import HistogramOf, View
from evalsteps.metrics.built_in.decisions import OUTCOME_FN, OUTCOME_FP, OUTCOME_TN, OUTCOME_TP, OUTCOMES
from evalsteps.metrics.built_in.discrimination import at_or_above
from evalsteps.metrics.built_in.probabilities import CALIBRATION_BINS
from evalsteps.metrics.built_in.quantiles import ERROR
from evalsteps.result.curves import (
    CalibrationCurve,
    Confusion,
    Curve,
    DecisionCurve,
    ErrorDistribution,
    ErrorHistogram,
    GainsCurve,
    Points,
    PrecisionRecallCurve,
    RocCurve,
)
from evalsteps.support.arrays import Array, Ints, ratio
from evalsteps.tasks import Task

POINTS = 250
CLASSES_WITH_CURVES = 20
HISTOGRAM_BINS = 40


def curves_for(config: Config) -> Analysis | None:
    if not config.models:
        return None
    return Curves(config.task)


@dataclass(frozen=True)
class Curves(Analysis):
    task: Task

    def without_labels(self) -> None:
        return None

    def tallies(self, study: Study, sides: BatchSides) -> Iterable[tuple[Hashable, Tally]]:
        """A matrix of many classes is too large to keep for every slice and bucket, as the metrics' sums are."""
        if self.task.has_named_classes:
            for name, side in study.sides.items():
                rows = sides[side]
                yield name, tally(rows.label * np.int32(rows.classes) + rows.decision, rows.weight, rows.classes**2)

    def findings(self, measurements: Measurements) -> Findings:
        judged = measurements.judged
        views = judged.overall.models
        if not self.task.has_classes:
            return Findings({"curves": tuple(_error_curves(views))})
        matrices = [self._confusion(judged, name) for name in views]
        curves = [curve for name, view in views.items() for curve in _of_model(name, judged.study.outputs[name], view)]
        of_probabilities = [
            name for name, model in judged.study.outputs.items() if model.score and model.score_kind == "probability"
        ]
        decisions = tuple(curve for name in of_probabilities for curve in _decision_curve(name, views[name]))
        return Findings({"confusion": tuple(matrices), "curves": tuple(curves), "decision_curves": decisions or None})

    def _confusion(self, judged: Measurement, name: str) -> Confusion:
        view = judged.overall.models[name]
        if self.task.has_named_classes:
            counts = judged.tallies_of(self)[name].reshape(len(view.classes), -1)
        else:
            outcomes = total(view[OUTCOMES])[:, ALL_ROWS]
            counts = outcomes[np.array([[OUTCOME_TN, OUTCOME_FP], [OUTCOME_FN, OUTCOME_TP]])]
        return Confusion(model=name, classes=tuple(view.classes), counts=tuple(map(_rounded, counts)))


def _of_model(name: str, model: Model, view: View) -> Iterator[Curve]:
    if model.score and model.score_kind != "uplift":
        scored, points = view.classes[1:], POINTS
    elif model.scores and len(view.classes) <= CLASSES_WITH_CURVES:
        scored, points = view.classes, POINTS // 4
    else:
        return
    for index, of_class in enumerate(scored):
        scores, mass = _levels(view, HistogramOf("score", index))
        if len(scores) and model.score_kind == "probability":
            yield _calibration(name, of_class, scores, mass)
        if mass.sum(axis=1).all():  # both classes occur
            yield from _threshold_curves(name, of_class, scores, mass, points)


def _levels(view: View, of: HistogramOf) -> tuple[Array, Array]:
    """Over all rows: the value of each level that has any weight, in order, and that weight as [channel, level]."""
    fine = view.histogram(of).fine
    if not fine:
        return np.empty(0), np.empty((2, 0))
    mass = fine[0].mass[:, ALL_ROWS].squeeze(axis=1)
    filled = mass.sum(axis=0) > 0
    return fine[0].low[ALL_ROWS].squeeze(axis=0)[filled], mass[:, filled]


def _calibration(model: str, of_class: str, scores: Array, mass: Array) -> CalibrationCurve:
    bins = np.minimum((scores * CALIBRATION_BINS).astype(int), CALIBRATION_BINS - 1)
    _, positive = mass
    weight = np.bincount(bins, mass.sum(axis=0))
    predicted = ratio(np.bincount(bins, mass.sum(axis=0) * scores), weight)
    observed = ratio(np.bincount(bins, positive), weight)
    filled = weight > 0
    return CalibrationCurve(
        model=model,
        of_class=of_class,
        predicted=_rounded(predicted[filled]),
        observed=_rounded(observed[filled]),
        weight=_rounded(weight[filled]),
    )


def _decision_curve(model: str, view: View) -> Iterator[DecisionCurve]:
    """The net benefit at threshold t is (tp - fp × t / (1 - t)) / rows (Vickers and Elkin, 2006)."""
    scores, mass = _levels(view, HistogramOf("score"))
    if not len(scores):
        return
    thresholds = np.arange(1, 100) / 100
    odds = thresholds / (1 - thresholds)
    flagged = np.pad(at_or_above(mass), ((0, 0), (0, 1))) / mass.sum()  # with 0 above the highest level
    false_positives, true_positives = flagged[:, scores.searchsorted(thresholds)]
    negatives, positives = flagged[:, 0]
    yield DecisionCurve(
        model=model,
        of_class=view.classes[1],
        threshold=_rounded(thresholds),
        net_benefit=_rounded(true_positives - odds * false_positives),
        of_treating_all=_rounded(positives - odds * negatives),
    )


def _threshold_curves(model: str, of_class: str, scores: Array, mass: Array, points: int) -> Iterator[Curve]:
    thresholds = scores[::-1]
    false_positives, true_positives = mass[:, ::-1].cumsum(axis=1)
    flagged = false_positives + true_positives
    recall = true_positives / true_positives[-1]

    def thinned(x: Array, y: Array) -> tuple[Points, Points, Points]:
        kept = _evenly_along(x, y, points)
        return _rounded(x[kept]), _rounded(y[kept]), tuple(thresholds[kept].tolist())

    x, y, at = thinned(false_positives / false_positives[-1], recall)
    yield RocCurve(model=model, of_class=of_class, fpr=(0.0, *x), recall=(0.0, *y), threshold=(None, *at))
    x, y, at = thinned(recall, true_positives / flagged)
    yield PrecisionRecallCurve(model=model, of_class=of_class, recall=x, precision=y, threshold=at)
    x, y, at = thinned(flagged / flagged[-1], recall)
    yield GainsCurve(model=model, of_class=of_class, share=(0.0, *x), recall=(0.0, *y), threshold=(None, *at))


def _error_curves(views: Mapping[str, View]) -> Iterator[Curve]:
    distributions = {}
    for name, view in views.items():
        errors, mass = _levels(view, ERROR)
        if len(errors) and np.isfinite(errors).all():
            distributions[name] = errors, mass[0] / mass[0].sum()
    if not distributions:
        return
    edges = _common_edges(distributions.values())
    for name, (errors, share) in distributions.items():
        yield ErrorHistogram(
            model=name,
            edges=tuple(edges.tolist()),
            share=_rounded(np.histogram(errors, edges, weights=share)[0]),
            below=float(share[errors < edges[0]].sum()),
            above=float(share[errors > edges[-1]].sum()),
        )
        across_chart = (errors.clip(edges[0], edges[-1]) - edges[0]) / (edges[-1] - edges[0])
        kept = _evenly_along(across_chart, share.cumsum(), POINTS)
        yield ErrorDistribution(model=name, error=tuple(errors[kept].tolist()), share=_rounded(share.cumsum()[kept]))


def _common_edges(distributions: Iterable[tuple[Array, Array]]) -> Array:
    """Without the outer half percent on each side, which would squeeze the rest into one bar."""
    ends = [errors[share.cumsum().searchsorted([0.005, 0.995 - 1e-12])] for errors, share in distributions]
    low, high = np.min(ends), np.max(ends)
    are_all_equal = high - low <= 1e-9 * abs(high)
    padding = max(0.5, 1e-6 * abs(high)) if are_all_equal else 0.0
    return np.linspace(low - padding, high + padding, HISTOGRAM_BINS + 1)


def _evenly_along(x: Array, y: Array, points: int) -> Ints:
    """The places of about `points` points that are evenly spaced along the curve."""
    if len(x) <= points:
        return np.arange(len(x))
    length = (abs(np.diff(x, prepend=x[0])) + abs(np.diff(y, prepend=y[0]))).cumsum()
    chosen = length.searchsorted(np.linspace(0, length[-1], points)).clip(0, len(x) - 1)
    # A long step is a tie, and its start is a corner of the curve too.
    after_long_steps = chosen[:-1][np.diff(chosen) == 0]
    return np.unique([*chosen, *(after_long_steps - 1).clip(0), len(x) - 1])


def _rounded(values: Array) -> Points:
    return tuple(np.nan_to_num(values).round(9).tolist())
