"""A metric's figures in every slice of a grouping: for a model, for no skill, or as a paired difference.

A metric may be the lowest of several candidates, as savings are against each baseline, and the naive figure is the
best of several. So figures are worked out as [candidate, slice, replicate], and the extreme is taken last.
"""

import math
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import replace
from functools import cache, cached_property, partial
from operator import itemgetter
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from evalsteps.engine import intervals
from evalsteps.engine.bucketing import ByRow
from evalsteps.engine.estimate import Estimate
from evalsteps.engine.intervals import Bounds, jackknife
from evalsteps.engine.outliers import despite_outliers
from evalsteps.engine.runs import Runs
from evalsteps.engine.sides import SHARED
from evalsteps.engine.views import Views
from evalsteps.metrics import Metric
from evalsteps.metrics.acceptance import Acceptance
from evalsteps.metrics.axes import replicates, total, total_column
from evalsteps.metrics.base import Formula, View
from evalsteps.metrics.rows import EVIDENCE, ROWS, SAMPLE_WEIGHT, WEIGHT, Sum, as_count
from evalsteps.result.rows import MODEL, Slice
from evalsteps.support.arrays import Array, Mask, ratio
from evalsteps.table.ids.units import FEWEST_UNITS

ROUNDING = 1e-11  # relative to a figure's size
LOWEST, HIGHEST = -1, 1
FEWEST_SUPPORTING_ROWS = 5  # a figure whose denominator or rarer class has fewer rows proves nothing

Models = Mapping[str, View]  # by name
ViewAmong = Callable[[Models], View]  # picks a view, or makes one, so that it can be had again without some rows


class _Figure(NamedTuple):
    """How to work out one figure again, from other sums."""

    metric: Metric
    among: Callable[[Models], Array]  # [slice, replicate]
    estimated_by: Callable[["Estimator"], Estimate]


class Estimator:
    def __init__(
        self,
        views: Views,
        exact: bool,
        in_reference: Callable[[Sum], Array],
        by_day: Views | None = None,
        by_row: Views | None = None,
    ) -> None:
        """The last two have the same sums in other buckets. `by_row` serves the slices that have few units."""
        self.views = views
        self._by_day = None if by_day is None else Estimator(by_day, exact, in_reference)
        self._by_row = None if by_row is None else Estimator(by_row, exact, in_reference, by_day)
        self._redrawn: dict[Hashable, list[Estimator]] = {}
        self._in_scenario = cache(lambda scenario, z: self._models_in(views.in_scenario(scenario, z)))
        self._at_acceptance = cache(self._models_at_acceptance)
        self.study = views.plan.study
        self.grouping = views.grouping
        self._in_reference = in_reference
        self.models = self._models_in(views)
        self._model = self.models[MODEL]
        self._exact = exact
        reader = views.plan.reader
        self.is_clustered = bool(reader.roles.keys_for("cluster")) and not isinstance(reader.bucketing, ByRow)
        self._is_plain_sample = not (self.is_clustered or reader.roles.keys_for("weight"))

    def _models_in(self, views: Views) -> Models:
        baselines = self.study.baselines
        costs = baselines.costs(views)
        models = {
            name: replace(
                views.of(side),
                baseline_costs=costs,
                baselines=partial(baselines.views, views),
                reference=self._in_reference,
                acceptance=next(iter(self._acceptances), None),
            )
            for name, side in self.study.sides.items()
        }
        if self.study.controls:
            trial = self.study.controls.view(views)
            return {name: replace(view, trial=trial) for name, view in models.items()}
        return models

    @property
    def _acceptances(self) -> Sequence[Acceptance | None]:
        return self.study.pricing.acceptances if self.study.pricing else ()

    def _models_at_acceptance(self, z: float) -> Models:
        """With every offer's acceptance at the quantile of the normal z. That they err together is the worse case."""
        share = NormalDist().cdf(z)
        changes = [each.quantile(share) - each.mean if each else 0.0 for each in self._acceptances]
        return self._models_in(self.views.at_acceptance(np.array(changes)))

    @cached_property
    def slices(self) -> list[Slice]:
        return [self.grouping.values(place) for place in range(len(self.grouping.slices))]

    def redrawn(self, metric: Metric) -> list["Estimator"]:
        """The estimators of the same sums in other random buckets. Intervals are the mean of theirs and this one's.

        Metrics of the same sums share the one list, so that a saving's share and its amount agree.
        """
        return self._redrawn.setdefault((metric.sums, *metric.histograms(len(self._model.classes))), [])

    def of(self, metric: Metric, name: str = MODEL) -> Estimate:
        cutoff_moves = self.study.sides[name] in self.views.plan.moving_cutoffs
        return self.of_view(metric, itemgetter(name), cutoff_moves)

    def of_view(self, metric: Metric, seen_in: ViewAmong, cutoff_moves: bool = False) -> Estimate:
        view = seen_in(self.models)
        candidates = _candidates(metric, metric.formula, view)
        error = self._approximation_error(metric, view, partial(_candidates, metric, metric.formula), LOWEST)
        scale = self._scale(metric, _extreme(candidates, LOWEST))
        bounds = partial(self._bounds_of_model, metric, seen_in, candidates, scale, cutoff_moves)
        figure = _Figure(
            metric,
            among=lambda models: _extreme(_candidates(metric, metric.formula, seen_in(models)), LOWEST),
            estimated_by=lambda other: other.of_view(metric, seen_in, cutoff_moves),
        )
        estimate = self._estimate(figure, _extreme(candidates, LOWEST), error, scale, bounds)
        return replace(estimate, rows=total(self._rows(metric, view)))

    def naive(self, metric: Metric) -> Estimate:
        """The best figure that is reached without a model."""
        candidates, best = _naive_candidates(metric, self._model), metric.direction
        error = self._approximation_error(metric, self._model, partial(_naive_candidates, metric), best)

        def bounds(z: float) -> Bounds:
            spread, values = jackknife(candidates, self._buckets(metric)), total(candidates)
            lows, highs = intervals.on_line(values, spread, z, np.zeros(1), self._evidence(metric, self._model))
            # A figure that no row can move, such as an AUC of 0.5, is no estimate and has no interval.
            is_fixed = spread.error == 0
            low = _extreme_bound(np.where(is_fixed, values, lows), values, best)
            high = _extreme_bound(np.where(is_fixed, values, highs), values, best)
            has_width = high - low > ROUNDING * abs(high)
            return np.where(has_width, np.clip(low, *metric.range), np.nan), np.clip(high, *metric.range)

        scale = self._scale(metric, _extreme(candidates, best))
        figure = _Figure(
            metric,
            among=lambda models: _extreme(_naive_candidates(metric, models[MODEL]), best),
            estimated_by=lambda other: other.naive(metric),
        )
        return self._estimate(figure, _extreme(candidates, best), error, scale, bounds)

    def minus(self, metric: Metric, first: str, second: str, relative: bool = False) -> Estimate:
        """One named model's figure minus another's, paired on the same rows."""

        def sides(models: Models) -> tuple[Array, Array]:
            own, other = (_candidates(metric, metric.formula, models[name]) for name in (first, second))
            return _extreme(own, LOWEST)[None], _extreme(other, LOWEST)[None]

        error = self.of(metric, first).approximation_error + self.of(metric, second).approximation_error
        return self._difference(metric, sides, HIGHEST, error, relative)

    def minus_naive(self, metric: Metric, relative: bool = False) -> Estimate:
        def sides(models: Models) -> tuple[Array, Array]:
            return _candidates(metric, metric.formula, models[MODEL]), _naive_candidates(metric, models[MODEL])

        error = self.of(metric).approximation_error + self.naive(metric).approximation_error
        return self._difference(metric, sides, metric.direction, error, relative)

    @property
    def are_slices_independent(self) -> bool:
        """A cluster may span slices, and they share a moving cut-off, a control group's weights and a calibrator."""
        plan = self.views.plan
        return not (
            plan.reader.roles.keys_for("cluster") or plan.moving_cutoffs or self.study.controls or plan.stand_in
        )

    def labelled_rows(self, metric: Metric) -> Array:
        """What a gate's min_rows is held against: [slice]."""
        return total(self._rows(metric))

    def size(self, metric: Metric) -> tuple[Array, Array]:
        """The weight of the rows that a total is of, and its relative standard error: each is [slice]."""
        if metric.is_of_trial:
            return _with_relative_error(self._rows(metric))
        return self.size_of(WEIGHT if metric.needs_labels else SAMPLE_WEIGHT)

    def size_of(self, weight: Sum) -> tuple[Array, Array]:
        if self.study.stand_in or self._is_plain_sample:  # an estimate's buckets do not show the rows' own scatter
            return total(self._model[weight]), ratio(
                1.0, np.sqrt(total(self._model[EVIDENCE if weight is WEIGHT else ROWS]))
            )
        return _with_relative_error(self._model[weight])

    def support(self, metric: Metric, name: str = MODEL) -> Array:
        """The rows in the figure's own denominator, or in its rarer class, whatever their weights: [slice]."""
        view = self.models[name]

        def counted(wanted: Sum) -> Array:
            return view[as_count(wanted) if wanted.counts_rows and self.views.plan.has_counts else wanted]

        return total((metric.support or metric.evidence)(replace(view, sums=counted)))

    def effective_rows(self, metric: Metric) -> Array:
        """After a randomised campaign, how many rows of equal weight would be as much evidence. Otherwise NaN."""
        if metric.effective_rows:
            return total(metric.effective_rows(self._model))
        if self.study.controls and metric.needs_labels:
            return self.study.controls.effective_rows(self.views)
        return np.full(self.grouping.size, np.nan)

    def _difference(
        self, metric: Metric, sides: Callable[[Models], tuple[Array, Array]], best: int, error: Array, relative: bool
    ) -> Estimate:
        """The model's figure minus the `best` of the others. Both are of the same rows, so replicates pair up."""

        def differences(own: Array, others: Array) -> Array:
            return ratio(own - others, abs(_extreme(others, best))) if relative else own - others

        own, others = sides(self.models)
        other, worst, candidates = _extreme(others, best), -best, differences(own, others)
        scales = np.stack([self._scale(metric, _extreme(own, LOWEST)), self._scale(metric, other)])
        widest = metric.range[1] - metric.range[0]
        if relative:
            scales = ratio(scales, abs(total(other)))
            error = ratio(error, abs(total(other)))
            widest = math.inf
        scale = _extreme(scales, HIGHEST)

        def bounds(z: float) -> Bounds:
            buckets, rows, values = self._buckets(metric), self._evidence(metric, self._model), total(candidates)

            def interval(figures: Array) -> Bounds:
                # Without its outliers, the larger side is only as large as the other and their difference.
                size = np.fmin(scale, _extreme(scales, LOWEST) + abs(total(figures)))
                return intervals.on_line(total(figures), jackknife(figures, buckets), z, size, rows)

            lows, highs = self._despite_outliers(metric, candidates, lambda of: differences(*sides(of)), interval, z)
            low, high = _extreme_bound(lows, values, worst), _extreme_bound(highs, values, worst)
            return low.clip(-widest, None), high.clip(None, widest)

        figure = _Figure(
            metric,
            among=lambda models: _extreme(differences(*sides(models)), worst),
            estimated_by=lambda other: other._difference(metric, sides, best, error, relative),
        )
        estimate = self._estimate(figure, _extreme(candidates, worst), error, scale, bounds)
        return replace(estimate, range=(-widest, widest))

    def _despite_outliers(
        self,
        metric: Metric,
        candidates: Array,
        work_out: Callable[[Models], Array],
        interval: Callable[[Array], Bounds],
        z: float,
    ) -> Bounds:
        """One row cannot pull a rank, a quantile or a share far. An estimate's buckets hold no rows to leave out."""
        is_bounded = metric.shape not in ("linear", "log") or metric.histograms(len(self._model.classes))
        if is_bounded or self.study.stand_in:
            return interval(candidates)

        def without(left_out: Mask) -> Array:
            return work_out(self._models_in(self.views.without(left_out)))

        return despite_outliers(candidates, without, interval, self._buckets(metric), z)

    def _estimate(
        self, figure: _Figure, found: Array, error: Array, scale: Array, bounds: Callable[[float], Bounds]
    ) -> Estimate:
        """`found` is the figure's [slice, replicate]."""
        metric, value = figure.metric, total(found)
        if metric.scale:  # two sums of the same costs, taken in another order, differ by rounding alone
            value = np.where(abs(value) < ROUNDING * 1e-2 * scale, 0.0, value)
        value = np.where(np.isfinite(value), value + 0.0, np.nan)  # adding 0 turns -0 into 0
        nothing = np.full(len(value), np.nan)
        estimate = Estimate(
            value=value,
            rows=total(self._rows(metric)),
            approximation_error=np.nan_to_num(error),
            rounding=ROUNDING * np.fmax(abs(value), np.nan_to_num(scale) / 100),
            influence=total_column(found) - replicates(found),
            range=metric.range,
            bounds_at=lambda z: (nothing, nothing),
        )
        if metric.shape == "none":
            return estimate
        runs = cache(partial(self._runs, figure, found))
        is_assumed = any(self._acceptances) and any(wanted.slope for wanted in metric.sums)
        if self._by_row and (few := has_few_units(self.views)).any():
            of_rows = figure.estimated_by(self._by_row)
            influence = np.where(few[:, None], of_rows.influence, estimate.influence)
            estimate = replace(estimate, influence=influence, instead=(few, of_rows))
        return replace(
            estimate,
            bounds_at=partial(self._mean_bounds, figure, bounds),
            stretch_at=(lambda z: runs().stretch(z)) if self._by_day else None,
            scenarios_at=partial(self._in_scenarios, figure),
            assumed_at=partial(self._at_acceptances, figure) if is_assumed else None,
            interim_rows=self._interim_rows if metric.is_of_trial else None,
        )

    def _mean_bounds(self, figure: _Figure, bounds: Callable[[float], Bounds], z: float) -> Bounds:
        own, redrawn = bounds(z), self.redrawn(figure.metric)
        if not redrawn:
            return own
        others = np.array([figure.estimated_by(other).bounds_at(z) for other in redrawn])  # [draw, end, slice]
        low, high = np.add(own, np.where(np.isfinite(others), others, own).sum(axis=0)) / (1 + len(others))
        return low, high

    def _runs(self, figure: _Figure, found: Array) -> Runs:
        assert self._by_day is not None
        by_rows = jackknife(found, self._buckets(figure.metric))
        return Runs.of(by_rows, figure.among(self._by_day.models), self._by_day._rows(figure.metric))

    def _in_scenarios(self, figure: _Figure, z: float) -> list[Array]:
        side = self.study.sides[MODEL]
        count = max((self.views.count_scenarios(side, wanted, z) for wanted in figure.metric.sums), default=0)
        return [total(figure.among(self._in_scenario(scenario, z))) for scenario in range(count)]

    def _at_acceptances(self, figure: _Figure, z: float) -> list[Array]:
        return [total(figure.among(self._at_acceptance(each))) for each in (-z, z)]

    @cached_property
    def _interim_rows(self) -> float | None:
        """While a trial waits for outcomes, the rows that it has."""
        return float(total(self.views.over_all_slices(SHARED, ROWS))[0]) if self.study.waiting else None

    def _approximation_error(self, metric: Metric, view: View, candidates_of: Formula, end: int) -> Array:
        """How far the value is from those that the least and the most favourable order within each level give."""
        if self._exact or not metric.histograms(len(view.classes)):
            return np.zeros(self.grouping.size)
        value = _extreme(total(candidates_of(view)), end)
        least = _extreme(total(candidates_of(_at_bound(view, LOWEST))), end)
        most = _extreme(total(candidates_of(_at_bound(view, HIGHEST))), end)
        return np.asarray(np.fmax(abs(most - value), abs(value - least)))

    def _rows(self, metric: Metric, view: View | None = None) -> Array:
        """The rows that the metric rests on: [slice, replicate]."""
        if metric.rows:
            # In a trial, each policy rests on those whom it targets.
            return metric.rows(view if view and metric.is_of_trial else self._model)
        return self._model[EVIDENCE if metric.needs_labels else ROWS]

    def _buckets(self, metric: Metric, view: View | None = None) -> Array:
        """How many buckets hold any of those rows: [slice]."""
        rows = self._rows(metric, view)
        return np.asarray((replicates(rows) < total_column(rows)).sum(axis=-1), float)

    def _are_rows_equal(self, metric: Metric) -> bool:
        """A control group is reweighted only for the figures of its labels."""
        return self._is_plain_sample and not (self.study.controls and metric.needs_labels)

    def _evidence(self, metric: Metric, view: View) -> Array:
        """The number of independent rows of equal weight that the metric's evidence is worth: [slice]."""
        weight = metric.evidence(view)
        if self._are_rows_equal(metric):
            return total(weight)
        return np.minimum(intervals.effective_rows(weight), total(self._rows(metric, view)))

    def _scale(self, metric: Metric, figures: Array) -> Array:
        """How far the metric could move if every row changed: [slice]. `figures` is [slice, replicate]."""
        if metric.scale:
            return total(metric.scale(self._model))
        if metric.shape == "count":
            return total(self._model[WEIGHT])
        span = metric.range[1] - metric.range[0]
        size = np.full(len(figures), span) if math.isfinite(span) else abs(total(figures))
        if metric.scale_at_zero and not size.all():
            return np.where(size == 0, total(metric.scale_at_zero(self._model)), size)
        return size

    def _bounds_of_model(
        self, metric: Metric, seen_in: ViewAmong, candidates: Array, scale: Array, cutoff_moves: bool, z: float
    ) -> Bounds:
        """A model's interval, in the shape that the metric declares; docs/intervals.md lists them."""
        view = seen_in(self.models)
        if metric.bounds:
            return metric.bounds(view, z)
        least, most = metric.range
        buckets, rows = self._buckets(metric, view), self._evidence(metric, view)

        def interval(figures: Array) -> Bounds:
            spread = jackknife(figures, buckets)
            if metric.shape == "linear":
                return intervals.on_line(
                    total(figures), spread, z, self._scale(metric, _extreme(figures, LOWEST)), rows
                )
            near, far = intervals.on_log_scale(most - total(figures), spread, z, rows)
            return most - far, most - near

        def work_out(models: Models) -> Array:
            return _candidates(metric, metric.formula, seen_in(models))

        if metric.shape in ("linear", "log"):
            lows, highs = self._despite_outliers(metric, candidates, work_out, interval, z)
            low, high = (_extreme_bound(ends, total(candidates), LOWEST) for ends in (lows, highs))
            return low.clip(least, None), high.clip(None, most)
        (figures,) = candidates
        shares = ratio(figures - least, scale[:, None])
        share = total(shares).clip(0, 1)
        if metric.shape == "logit":
            low, high = intervals.on_logit_scale(share, jackknife(shares, buckets), rows, z)
        elif self._are_rows_equal(metric) and not cutoff_moves:
            low, high = intervals.of_proportion(share, None, rows, z)
        else:
            low, high = intervals.of_proportion(share, jackknife(shares, buckets), rows, z)
        return least + low * scale, least + high * scale


def has_few_units(views: Views) -> Mask:
    """[slice]: whether it has rows in so few buckets that its units are fixed groups, and no sample."""
    filled = (views.by_bucket(SHARED, ROWS) > 0).sum(axis=-1)
    return np.asarray((filled > 0) & (filled < FEWEST_UNITS))


def _with_relative_error(weight: Array) -> tuple[Array, Array]:
    return total(weight), ratio(1.0, np.sqrt(intervals.effective_rows(weight)))


def _candidates(metric: Metric, formula: Formula, view: View) -> Array:
    """[candidate, slice, replicate]. A total's replicates are brought back to the weight of all rows."""
    figures = formula(view)
    if figures.ndim == 2:
        figures = figures[None]
    if metric.grows_with_rows and figures.shape[-1] > 1:
        return figures * ratio(total_column(view[WEIGHT]), view[WEIGHT])
    return figures


def _naive_candidates(metric: Metric, view: View) -> Array:
    if callable(metric.naive):
        return _candidates(metric, metric.naive, view)
    of_class = view.classes.index(metric.of_class) if metric.of_class else None
    found = [_candidates(metric, metric.formula, baseline) for baseline in view.baselines(of_class)]
    if metric.no_skill is not None:
        found.append(np.where(view[WEIGHT] > 0, metric.no_skill, np.nan)[None])
    return np.concatenate(found)


def _at_bound(view: View, bound_side: int) -> View:
    """The view, and those of its baselines, with the order within levels that bounds a metric on that side."""

    def baselines(of_class: int | None) -> list[View]:
        return [_at_bound(baseline, bound_side) for baseline in view.baselines(of_class)]

    return view.once((_at_bound, bound_side), lambda: replace(view, bound_side=bound_side, baselines=baselines))


def _extreme(candidates: Array, end: int) -> Array:
    """Along the first axis, the highest (end > 0) or else the lowest of the candidates that have a value."""
    return np.asarray((np.fmax if end > 0 else np.fmin).reduce(candidates, axis=0))


def _extreme_bound(bounds: Array, values: Array, end: int) -> Array:
    """A minimum is bounded by the least of its candidates' bounds, whichever is the least in this sample.

    Both are [candidate, slice]. If a candidate has a value but no bound, then neither has the extreme.
    """
    is_unbounded = (np.isnan(bounds) & ~np.isnan(values)).any(axis=0)
    return np.where(is_unbounded, np.nan, _extreme(bounds, end))
