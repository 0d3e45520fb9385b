"""Confusion matrices and curves over all rows, thinned to what a chart can show."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from evalsteps.engine.estimate import Estimator
from evalsteps.metrics.base import HistogramOf, View
from evalsteps.metrics.probabilities import CALIBRATION_BINS
from evalsteps.metrics.quantiles import ERROR
from evalsteps.result.untyped import Row
from evalsteps.support.arrays import Array, Ints, ratio

POINTS = 250
CLASSES_WITH_CURVES = 20
HISTOGRAM_BINS = 40


def confusion_matrices(estimator: Estimator) -> Iterator[Row]:
    """A row of `counts` is an actual class, and a column a predicted one."""
    views = estimator.views
    for side in views.plan.config.models:
        if classes := list(views.plan.reader.classes.names):
            yield {"model": side, "classes": classes, "counts": _rounded(views.pairs(side))}


def curves(estimator: Estimator) -> Iterator[Row]:
    config = estimator.views.plan.config
    if config.task == "regression":
        yield from _error_curves({side: estimator.models[side] for side in config.models})
    for side, model in config.models.items():
        view = estimator.models[side]
        names = view.classes[1:] if model.score else view.classes if model.scores else ()
        for index, name in enumerate(names if len(names) <= CLASSES_WITH_CURVES else ()):
            values, mass = _steps(view, HistogramOf("score", index))
            points = POINTS if model.score else POINTS // 4
            found = _score_curves(values, mass, points, model.score_kind == "probability")
            yield from ({"curve": kind, "model": side, "class": name, **axes} for kind, axes in found)


def _steps(view: View, ranked: HistogramOf) -> tuple[Array, Array]:
    for steps in view.histogram(ranked).fine:
        mass = steps.mass[:, 0, 0]
        return steps.low[0, 0][mass.sum(0) > 0], mass[:, mass.sum(0) > 0]
    return np.empty(0), np.empty((2, 0))


def _score_curves(values: Array, mass: Array, points: int, are_chances: bool) -> Iterator[tuple[str, Row]]:
    false, found = mass[:, ::-1].cumsum(1)
    if are_chances and len(values):
        bins = np.minimum((values * CALIBRATION_BINS).astype(int), CALIBRATION_BINS - 1)
        weight, predicted, observed = (np.bincount(bins, each) for each in (mass.sum(0), mass.sum(0) * values, mass[1]))
        axes = {"predicted": ratio(predicted, weight), "observed": ratio(observed, weight), "weight": weight}
        yield "calibration", {name: _rounded(each[weight > 0]) for name, each in axes.items()}
    if not (len(values) and false[-1] and found[-1]):
        return
    recall, called = found / found[-1], false + found
    for kind, (x_name, x), (y_name, y) in (
        ("roc", ("fpr", false / false[-1]), ("recall", recall)),
        ("precision_recall", ("recall", recall), ("precision", found / called)),
        ("gains", ("share", called / called[-1]), ("recall", recall)),
    ):
        at = _evenly_along(x, y, points)
        origin = [] if kind == "precision_recall" else [0.0]
        thresholds = [None] * len(origin) + values[::-1][at].tolist()
        yield kind, {x_name: origin + _rounded(x[at]), y_name: origin + _rounded(y[at]), "threshold": thresholds}


def _error_curves(views: Mapping[str, View]) -> Iterator[Row]:
    spreads = {}
    for side, view in views.items():
        values, mass = _steps(view, ERROR)
        if len(values) and np.isfinite(values).all():
            spreads[side] = values, mass[0] / mass[0].sum()
    if not spreads:
        return
    # The outer half percent on each side would squeeze the rest into one bar.
    ends = [values[share.cumsum().searchsorted([0.005, 0.995 - 1e-12])] for values, share in spreads.values()]
    low, high = np.min(ends), np.max(ends)
    pad = 0.0 if high - low > 1e-9 * abs(high) else max(0.5, 1e-6 * abs(high))
    edges = np.linspace(low - pad, high + pad, HISTOGRAM_BINS + 1)
    for side, (values, share) in spreads.items():
        outside = {"below": float(share[values < edges[0]].sum()), "above": float(share[values > edges[-1]].sum())}
        inside = np.histogram(values, edges, weights=share)[0]
        yield {"curve": "error_histogram", "model": side, "edges": edges.tolist(), "share": _rounded(inside), **outside}
        at = _evenly_along(
            (values.clip(edges[0], edges[-1]) - edges[0]) / (edges[-1] - edges[0]), share.cumsum(), POINTS
        )
        yield {"curve": "error_cdf", "model": side, "error": values[at].tolist(), "share": _rounded(share.cumsum()[at])}


def _evenly_along(x: Array, y: Array, points: int) -> Ints:
    if len(x) <= points:
        return np.arange(len(x))
    length = (abs(np.diff(x, prepend=x[0])) + abs(np.diff(y, prepend=y[0]))).cumsum()
    after = length.searchsorted(np.linspace(0, length[-1], points)).clip(0, len(x) - 1)
    # A long step is a tie, and its start is a corner of the curve too.
    return np.unique([*after, *(after[:-1][np.diff(after) == 0] - 1).clip(0), len(x) - 1])


def _rounded(values: Array) -> list[Any]:
    return list(np.nan_to_num(values).round(9).tolist())
