"""A metric's figures in every slice of a grouping: for a model, for no skill, or as a paired difference."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from evalsteps.engine import intervals
from evalsteps.engine.intervals import Bounds, jackknife, z_for
from evalsteps.engine.views import Views, rescaled
from evalsteps.metrics import Metric
from evalsteps.metrics.base import View
from evalsteps.metrics.drift import DRIFT_ROWS
from evalsteps.metrics.money import ARM_ROWS
from evalsteps.metrics.rows import EVIDENCE, ROWS, WEIGHT
from evalsteps.support.arrays import Array, ratio

ROUNDING = 1e-11


@dataclass(frozen=True)
class Estimate:
    """One entry per slice. NaN stands for no value, or no interval."""

    value: Array
    rows: Array
    approximation_error: Array  # how far approximation can have moved the value
    rounding: Array  # how far floating point can have
    bounds_at: Callable[[float], Bounds]

    def bounds(self, confidence: float = 0.95) -> Bounds:
        with np.errstate(all="ignore"):
            low, high = self.bounds_at(z_for(confidence))
        known = np.isfinite(low) & np.isfinite(high) & np.isfinite(self.value)
        return np.where(known, np.fmin(low, self.value), np.nan), np.where(known, np.fmax(high, self.value), np.nan)


class Estimator:
    def __init__(self, views: Views) -> None:
        plan = views.plan
        self.views = views
        self.models = views.of_models()
        leans = () if plan.exact else (-1, 1)
        self._leaning = {
            bound_side: {side: _leaning(view, bound_side) for side, view in self.models.items()} for bound_side in leans
        }
        self._equal_rows = not (plan.config.data.weight or plan.config.data.cluster) and plan.control_weights is None

    def of(self, metric: Metric, side: str) -> Estimate:
        view = self.models[side]
        curve = self._curve(metric, metric.formula, view)
        approximation_error = self._slack(
            metric, lambda models: _extreme(self._curve(metric, metric.formula, models[side]), -1)
        )
        scale = self._scale(metric, _extreme(curve, -1))
        return self._estimate(
            metric, curve, -1, approximation_error, scale, partial(self._own_bounds, metric, side, curve, scale)
        )

    def naive(self, metric: Metric) -> Estimate:
        curve = self._naive_curve(metric, self.models["model"])
        best = metric.direction
        approximation_error = self._slack(
            metric, lambda models: _extreme(self._naive_curve(metric, models["model"]), best)
        )

        def bounds(z: float) -> Bounds:
            spread, value = jackknife(curve, self._buckets(metric)), curve[..., 0]
            low, high = intervals.on_line(value, spread, z, np.zeros(1), self._evidence(metric, "model"))
            # A figure such as an AUC of 0.5 is no estimate.
            low, high = (_extreme_bound(np.where(spread.error == 0, value, each), value, best) for each in (low, high))
            return np.where(high - low > ROUNDING * abs(high), np.clip(low, *metric.range), np.nan), np.clip(
                high, *metric.range
            )

        return self._estimate(
            metric, curve, best, approximation_error, self._scale(metric, _extreme(curve, best)), bounds
        )

    def difference(self, metric: Metric, versus: str, relative: bool = False) -> Estimate:
        """The model's figure minus the other side's, on the same rows."""
        own = self._curve(metric, metric.formula, self.models["model"])
        if versus == "naive":
            other, worst = self._naive_curve(metric, self.models["model"]), -metric.direction
            approximation_error = self.of(metric, "model").approximation_error + self.naive(metric).approximation_error
        else:
            other, worst = self._curve(metric, metric.formula, self.models["champion"]), -1
            own, other = _extreme(own, -1)[None], _extreme(other, -1)[None]
            approximation_error = (
                self.of(metric, "model").approximation_error + self.of(metric, "champion").approximation_error
            )
        size = _extreme(other, -worst)
        curve, scale = own - other, np.fmax(self._scale(metric, _extreme(own, -1)), self._scale(metric, size))
        if relative:
            curve, scale, approximation_error = (
                ratio(curve, abs(size)),
                ratio(scale, abs(size[:, 0])),
                ratio(approximation_error, abs(size[:, 0])),
            )

        def bounds(z: float) -> Bounds:
            spread, value = jackknife(curve, self._buckets(metric)), curve[..., 0]
            low, high = intervals.on_line(value, spread, z, scale, self._evidence(metric, "model"))
            span = math.inf if relative else metric.range[1] - metric.range[0]
            return _extreme_bound(low, value, worst).clip(-span), _extreme_bound(high, value, worst).clip(None, span)

        return self._estimate(metric, curve, worst, approximation_error, scale, bounds)

    def labelled_rows(self, metric: Metric) -> Array:
        """What a gate's min_rows is held against."""
        return (self._rows(metric) if metric.needs == "treated" else self.models["model"][EVIDENCE])[:, 0]

    def worth_of_controls(self, metric: Metric) -> Array:
        """After a randomised campaign, how many rows of equal weight would be as much evidence. Otherwise NaN."""
        weights, rows = self.views.plan.control_weights, self.labelled_rows(metric)
        if weights is None or not metric.needs_labels:
            return np.full(len(rows), np.nan)
        controls, treated = self.views.by_bucket("model", ARM_ROWS)[1:].sum(-1)
        if metric.needs == "treated":
            return ratio(4 * controls * treated, controls + treated)
        counts = np.stack([rows - controls, controls])
        return ratio(np.square(weights @ counts), np.square(weights) @ counts)

    def _estimate(
        self,
        metric: Metric,
        curve: Array,
        end: int,
        approximation_error: Array,
        scale: Array,
        bounds: Callable[[float], Bounds],
    ) -> Estimate:
        value = _extreme(curve[..., :1], end)[:, 0]
        if metric.scale:  # two sums of the same costs, taken in another order, differ by rounding alone
            value = np.where(abs(value) < ROUNDING * 1e-2 * scale, 0.0, value)
        value = np.where(np.isfinite(value), value + 0.0, np.nan)
        nothing = np.full(len(value), np.nan)
        bounds_at = (lambda z: (nothing, nothing)) if metric.shape == "none" else bounds
        rounding = ROUNDING * np.fmax(abs(value), np.nan_to_num(scale) / 100)
        return Estimate(value, self._rows(metric)[:, 0], np.nan_to_num(approximation_error), rounding, bounds_at)

    def _curve(self, metric: Metric, formula: Callable[[View], Array], view: View) -> Array:
        """[candidate, slice, replicate]"""
        curve = formula(view)
        curve = curve if curve.ndim == 3 else curve[None]
        return rescaled(curve, view) if metric.grows_with_rows else curve

    def _naive_curve(self, metric: Metric, view: View) -> Array:
        if callable(metric.naive):
            return self._curve(metric, metric.naive, view)
        index = view.classes.index(metric.of_class) if metric.of_class else None
        curves = [self._curve(metric, metric.formula, way) for way in view.baselines(index)]
        if metric.no_skill is not None:
            curves.append(np.where(view[WEIGHT] > 0, metric.no_skill, np.nan)[None])
        return np.concatenate(curves)

    def _slack(self, metric: Metric, curve_of: Callable[[Mapping[str, View]], Array]) -> Array:
        if not (self._leaning and metric.histograms(len(self.models["model"].classes))):
            return np.zeros(len(self._rows(metric)))
        least, most = (curve_of(models)[:, 0] for models in self._leaning.values())
        value = curve_of(self.models)[:, 0]
        return np.asarray(np.fmax(abs(most - value), abs(value - least)))

    def _rows(self, metric: Metric) -> Array:
        if metric.needs == "treated":
            return np.asarray(self._arm_rows().sum(-1, keepdims=True))
        if metric.needs == "reference":
            return self.models["model"][DRIFT_ROWS]
        return self.models["model"][EVIDENCE if metric.needs_labels else ROWS]

    def _arm_rows(self) -> Array:
        return np.asarray(self.views.by_bucket("model", ARM_ROWS)[1:].sum(0))

    def _buckets(self, metric: Metric) -> Array:
        if metric.needs == "treated":
            return np.asarray((self._arm_rows() > 0).sum(-1), float)
        rows = self._rows(metric)
        return np.asarray((rows[:, 1:] < rows[:, :1]).sum(-1), float)

    def _evidence(self, metric: Metric, side: str) -> Array:
        weight = metric.evidence(self.models[side])
        return (
            weight[:, 0] if self._equal_rows else np.minimum(intervals.effective_rows(weight), self._rows(metric)[:, 0])
        )

    def _scale(self, metric: Metric, curve: Array) -> Array:
        if metric.scale:
            return metric.scale(self.models["model"])[:, 0]
        if metric.shape == "count":
            return self.models["model"][WEIGHT][:, 0]
        span = metric.range[1] - metric.range[0]
        return np.full(len(curve), span) if math.isfinite(span) else abs(curve[:, 0])

    def _own_bounds(self, metric: Metric, side: str, curve: Array, scale: Array, z: float) -> Bounds:
        view, (least, most) = self.models[side], metric.range
        if metric.bounds:
            return metric.bounds(view, z)
        buckets, rows = self._buckets(metric), self._evidence(metric, side)
        if metric.shape == "linear":
            value = curve[..., 0]
            low, high = intervals.on_line(value, jackknife(curve, buckets), z, scale, rows)
            return _extreme_bound(low, value, -1).clip(least), _extreme_bound(high, value, -1).clip(None, most)
        if metric.shape == "log":
            near, far = intervals.on_log_scale(most - curve[0, :, 0], jackknife(curve[0], buckets), z)
            return most - far, most - near
        shares = ratio(curve[0] - least, scale[:, None])
        share = shares[:, 0].clip(0, 1)
        settled = self.views.plan.policies.get(side)
        if metric.shape == "logit":
            low, high = intervals.on_logit_scale(share, jackknife(shares, buckets), rows, z)
        elif self._equal_rows and not (settled and settled.looser):
            low, high = intervals.of_proportion(share, None, rows, z)
        else:
            low, high = intervals.of_proportion(share, jackknife(shares, buckets), rows, z)
        return least + low * scale, least + high * scale


def _leaning(view: View, bound_side: int) -> View:
    ways = [replace(way, bound_side=bound_side) for way in view.baselines(None)] if not view.classes else None
    return replace(view, bound_side=bound_side, baselines=view.baselines if ways is None else lambda index: ways)


def _extreme(candidates: Array, end: int) -> Array:
    """The highest (1) or else the lowest of the candidates that have a value."""
    return np.asarray((np.fmax if end > 0 else np.fmin).reduce(candidates, axis=0))


def _extreme_bound(bounds: Array, values: Array, end: int) -> Array:
    """A minimum is bounded by the least of its candidates' bounds, whichever is the least in this sample."""
    return np.where((np.isnan(bounds) & ~np.isnan(values)).any(0), np.nan, _extreme(bounds, end))
