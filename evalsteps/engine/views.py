"""From a merged summary to what metrics read: a view for each side, over the slices of one grouping."""

from collections.abc import Callable, Hashable, Sequence
from functools import lru_cache, partial
from typing import Any

import numpy as np

from evalsteps.engine.fits import Fit, Value
from evalsteps.engine.plan import AnalysisKey, Plan, SumKey
from evalsteps.engine.sides import SHARED, MovingCutoff, Side, SlicewiseSide
from evalsteps.engine.study import Analysis
from evalsteps.engine.summary import Merged
from evalsteps.metrics.axes import total_column
from evalsteps.metrics.base import HistogramOf, View
from evalsteps.metrics.histogram import Histogram
from evalsteps.metrics.rows import WEIGHT, Sum
from evalsteps.support.arrays import Amount, Array, Mask, ratio, with_replicates

_HISTOGRAMS_KEPT = 4  # two models and two constants. Exact histograms are as large as the data.


class Folded:
    """What one fold gave."""

    def __init__(self, plan: Plan, merged: Merged, value_of: Callable[[Fit[Any]], Any]) -> None:
        self.plan = plan
        self.merged = merged
        self.value_of = value_of
        self.histogram = lru_cache(_HISTOGRAMS_KEPT)(self._histogram)

    def tallies_of(self, analysis: Analysis) -> dict[Hashable, Any]:
        place = next(place for place, planned in enumerate(self.plan.analyses) if planned is analysis)
        return {
            key.own: sums for key, sums in self.merged.items() if isinstance(key, AnalysisKey) and key.analysis == place
        }

    def _histogram(self, views: "Views", side: Side, of: HistogramOf) -> Histogram:
        if isinstance(side, SlicewiseSide):
            return side.histogram(views, of)
        plain = of._replace(balanced=False, for_pairs=False)
        planned = next(each for each in self.plan.histograms if each.side == side and each.of == plain)
        return planned.histogram(self.merged, views.index, of.balanced, of.for_pairs)


class Views:
    def __init__(self, folded: Folded, index: int, counted: Array | None = None) -> None:
        """`counted` is how many times each [slice, bucket] counts, if not once."""
        self._counted = counted
        self.folded = folded
        self.plan = folded.plan
        self.index = index  # the grouping's place among the table's
        self.grouping = folded.plan.groupings[index]
        self._views: dict[Side, View] = {}

    def without(self, left_out: Mask) -> "Views":
        """The other buckets of each slice stand in for those that are left out, so that totals keep their size."""
        weight = self.by_bucket(SHARED, WEIGHT)
        growth = ratio(weight.sum(axis=-1), (weight * ~left_out).sum(axis=-1))
        return Views(self.folded, self.index, ~left_out * np.nan_to_num(growth, nan=1.0)[:, None])

    def value_of(self, fit: Fit[Value]) -> Value:
        value: Value = self.folded.value_of(fit)
        return value

    def of(self, side: Side) -> View:
        """A side's view, without baselines or a reference: the Estimator adds those."""
        if side not in self._views:
            histogram = partial(self.folded.histogram, self, side)
            self._views[side] = View(partial(self._sums, side), histogram, self.plan.reader.roles.classes.names)
        return self._views[side]

    def by_bucket(self, side: Side, wanted: Sum) -> Array:
        """[part, slice, bucket]; without the first axis if the sum is not split."""
        layer, place = self.plan.layer_of(self.index), self.plan.place_of(side, wanted)
        assert place is not None, f"{wanted.name} was not taken for {side}"
        buckets = layer.buckets if wanted.with_replicates else 1
        sums = self.folded.merged[SumKey(layer, place)].reshape(*layer.sizes, buckets, -1)
        crossed = tuple(axis for axis, grouping in enumerate(layer.groupings) if grouping != self.index)
        sums = sums.max(axis=crossed) if wanted.peak else sums.sum(axis=crossed)
        return np.asarray(np.moveaxis(sums, -1, 0) if wanted.split else sums[..., 0])

    def over_all_slices(self, side: Side, wanted: Sum) -> Array:
        """A sum over all rows, but in this grouping's buckets, which may be fewer: [..., 1, replicate]."""
        sums = Views(self.folded, 0).by_bucket(side, wanted)
        buckets = self.plan.layer_of(self.index).buckets
        return with_replicates(sums.reshape(*sums.shape[:-2], -1, buckets).sum(axis=-2, keepdims=True))

    def scenarios(self, side: Side, wanted: Sum, z: float) -> Sequence[Array]:
        """What each scenario of the sum's tail adds to it. There are none unless the fold took the tail's sums."""
        tail, view = wanted.tail, self.of(SHARED if wanted.shared else side)
        needed = tail.sums(len(view.classes)) if tail else ()
        if not (tail and needed) or any(self.plan.place_of(side, each) is None for each in (wanted, *needed)):
            return ()
        return view.once((wanted, z), partial(tail.scenarios, view, wanted, z))

    def count_scenarios(self, side: Side, wanted: Sum, z: float) -> int:
        """A sum that this side lacks may be a baseline's, as in a trial without a model."""
        if self.plan.place_of(side, wanted) is None:
            side = next((other for other, taken in self.plan.sums if taken == wanted), side)
        return len(self.scenarios(side, wanted, z))

    def in_scenario(self, scenario: int, z: float) -> "Views":
        """The totals as they would be in one scenario of their sums' tails."""

        def added(side: Side, wanted: Sum) -> Amount:
            scenarios = self.scenarios(side, wanted, z)
            return scenarios[scenario] if scenario < len(scenarios) else 0.0

        return _MovedViews(self, added)

    def at_acceptance(self, changes: Array) -> "Views":
        """The totals for the same customers, were each offer's acceptance higher by so much: [offer]."""

        def added(side: Side, wanted: Sum) -> Amount:
            if wanted.slope is None or self.plan.place_of(side, wanted.slope) is None:
                return 0.0
            view = self.of(side)
            change = np.tensordot(changes, view[wanted.slope], axes=1)
            # The parts of a cost are only ever added up.
            return change * (np.arange(len(view[wanted]))[:, None, None] == 0) if wanted.split else change

        return _MovedViews(self, added)

    def _sums(self, side: Side, wanted: Sum) -> Array:
        if wanted.shared and side != SHARED:
            return self.of(SHARED)[wanted]
        by_bucket = self.by_bucket(side, wanted)
        if wanted.peak:
            largest = by_bucket.max(axis=-1, keepdims=True)
            return np.where(np.isneginf(largest), np.nan, largest)
        if not wanted.with_replicates:
            return by_bucket
        sums = with_replicates(by_bucket if self._counted is None else by_bucket * self._counted)
        cutoff = self.plan.moving_cutoffs.get(side)
        if cutoff and self.plan.place_of(cutoff.looser, wanted) is not None:
            in_band = self.by_bucket(cutoff.looser, wanted) - self.by_bucket(cutoff.tighter, wanted)
            sums += in_band.sum(axis=-1, keepdims=True) * self._cutoff_shifts(side, cutoff)
        return sums

    def _cutoff_shifts(self, side: Side, cutoff: MovingCutoff) -> Array:
        """How far each replicate's cut-off moves, in widths of the band between the variants: [1, replicate].

        A replicate has its own share of the rows, and so of what may be used. The shift makes up the difference
        between that and what its rows use at the common cut-off.
        """
        used, rows = self.over_all_slices(side, cutoff.used), self.over_all_slices(SHARED, cutoff.rows)
        allowed = total_column(used) * ratio(rows, total_column(rows))
        band = self.over_all_slices(cutoff.looser, cutoff.used) - self.over_all_slices(cutoff.tighter, cutoff.used)
        return np.nan_to_num(ratio(allowed - used, total_column(band)))


class _MovedViews(Views):
    """The observed totals, each with something added. There are no replicates."""

    def __init__(self, observed: Views, added: Callable[[Side, Sum], Amount]) -> None:
        super().__init__(observed.folded, observed.index)
        self._observed, self._added = observed, added

    def over_all_slices(self, side: Side, wanted: Sum) -> Array:
        return total_column(self._observed.over_all_slices(side, wanted))

    def _sums(self, side: Side, wanted: Sum) -> Array:
        return np.asarray(total_column(self._observed.of(side)[wanted]) + self._added(side, wanted))
