"""From a merged summary to what metrics read: the views of one grouping, for models and baselines alike."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache, lru_cache, partial

import numpy as np

from evalsteps.engine.histograms import histogram_of
from evalsteps.engine.plan import Plan
from evalsteps.engine.summary import Merged
from evalsteps.metrics.base import HistogramOf, View
from evalsteps.metrics.decisions import FALSE_CALLS, OUTCOMES
from evalsteps.metrics.histogram import Histogram
from evalsteps.metrics.money import COST, SPEND, always_cost, outlay, stated_cost
from evalsteps.metrics.rows import CLASS_WEIGHT, ROWS, SAMPLE_WEIGHT, WEIGHT, Sum
from evalsteps.support.arrays import Array, Ints, ratio, with_replicates

TAKEN = Sum("taken", lambda rows: rows.decision, weighted_by="nothing")
SPEND_ON_ALL = Sum("spend on all", outlay, weighted_by="sample_weight", shared=True)
LABEL = HistogramOf("label")


@dataclass(frozen=True)
class Views:
    plan: Plan
    merged: Merged
    grouping: int

    def by_bucket(self, side: str, wanted: Sum) -> Array:
        """[part, slice, bucket]; without the first axis if the sum is not split."""
        layer = self.plan.layer_of(self.grouping)
        sums = self.merged[layer, "" if wanted.shared else side, wanted].reshape(*layer.sizes, layer.buckets, -1)
        others = tuple(at for at, index in enumerate(layer.groupings) if index != self.grouping)
        sums = sums.max(others) if wanted.peak else sums.sum(others)
        return np.asarray(np.moveaxis(sums, -1, 0) if wanted.split else sums[..., 0])

    def overall(self, side: str, wanted: Sum) -> Array:
        """Over all rows, in this grouping's buckets: [1, replicate]."""
        sums = replace(self, grouping=0).by_bucket(side, wanted)
        return with_replicates(sums.reshape(-1, self.plan.layer_of(self.grouping).buckets).sum(0, keepdims=True))

    def sums(self, side: str, wanted: Sum) -> Array:
        if (self.grouping, wanted) in self.merged:  # taken by a step of its own, without buckets
            return np.asarray(self.merged[self.grouping, wanted])
        if wanted.peak:
            largest = self.by_bucket(side, wanted).max(-1, keepdims=True)
            return np.where(np.isneginf(largest), np.nan, largest)
        sums = with_replicates(self.by_bucket(side, wanted))
        if not wanted.shared and wanted in self.plan.sums.get(f"{side}+", ()):
            band = (self.by_bucket(f"{side}+", wanted) - self.by_bucket(f"{side}-", wanted)).sum(-1, keepdims=True)
            sums += band * self._cutoff_moves(side)
        return sums

    def _cutoff_moves(self, side: str) -> Array:
        """How far each replicate's cut-off moves, in widths of the band, to keep the share or budget per row."""
        used, rows = (SPEND, SAMPLE_WEIGHT) if self.plan.policies[side].by_budget else (TAKEN, ROWS)
        spent, size = self.overall(side, used), self.overall("", rows)
        band = self.overall(f"{side}+", used)[:, :1] - self.overall(f"{side}-", used)[:, :1]
        return np.nan_to_num(ratio(spent[:, :1] * ratio(size, size[:, :1]) - spent, band))

    def pairs(self, side: str) -> Array:
        """The confusion matrix of all rows: [actual, predicted]."""
        if self.plan.config.task == "binary":
            return np.asarray(self.by_bucket(side, OUTCOMES).sum((1, 2))[[[0, 1], [3, 2]]])
        return np.asarray(self.merged["pairs", side].reshape(len(self.plan.reader.classes.names), -1))

    def plain(self, side: str) -> View:
        """A view that knows of no baselines."""

        # Exact rankings are as large as the data, so only the one in use is kept.
        @lru_cache(maxsize=1)
        def histogram(ranked: HistogramOf) -> Histogram:
            if side not in self.plan.constants:
                return histogram_of(self.plan, self.merged, self.grouping, side, ranked)
            labels = histogram_of(self.plan, self.merged, self.grouping, "model", LABEL)
            return labels.minus(self.plan.constants[side][self.grouping])

        return View(cache(partial(self.sums, side)), histogram, self.plan.reader.classes.names)

    def of_models(self) -> dict[str, View]:
        config, shared = self.plan.config, self.plain("")
        ways: dict[str, View] = {}
        naive: Callable[[int | None], Sequence[View]]
        if config.task == "multiclass":
            naive = partial(_likeliest, shared)
            priced = enumerate(shared.classes if config.priced else ())
            costs = {f"always_{name}": shared[always_cost(index)] for index, name in priced}
        else:
            ways = self._two_way(shared) if config.task == "binary" else {n: self.plain(n) for n in self.plan.constants}
            costs = {name: way[COST].sum(0) for name, way in ways.items() if config.priced}

            def naive(index: int | None) -> Sequence[View]:
                return list(ways.values())

        for each in config.baselines:
            if each.cost_per_row is not None:
                costs[each.name] = shared[stated_cost(f"baselines.{each.name}.cost_per_row")]
        return {side: replace(self.plain(side), baseline_costs=costs, baselines=naive) for side in config.models}

    def affordable(self) -> dict[str, Array]:
        """The share of its customers that each baseline can treat: [1, replicate]."""
        budget = self.plan.config.budget
        if budget is None:
            return {}
        size = self.overall("", SAMPLE_WEIGHT)
        rules = [each.name for each in self.plan.config.baselines if each.rule]
        spends = {"treat_all": self.overall("", SPEND_ON_ALL)} | {n: self.overall(f"rule:{n}", SPEND) for n in rules}
        return {name: np.fmin(1, ratio(budget * ratio(size, size[:, :1]), spend)) for name, spend in spends.items()}

    def _two_way(self, shared: View) -> dict[str, View]:
        nobody = _always(shared, 0)
        ways = {"treat_all": _always(shared, 1), "treat_none": nobody}
        ways |= {each.name: self.plain(f"rule:{each.name}") for each in self.plan.config.baselines if each.rule}
        return ways | {name: _in_part(ways[name], nobody, share) for name, share in self.affordable().items()}


def _always(shared: View, chosen: int | Ints) -> View:
    """The view of always deciding for one class, which may differ by slice."""

    def sums(wanted: Sum) -> Array:
        if wanted == COST:
            return shared[always_cost(int(chosen))][None]
        if wanted not in (OUTCOMES, FALSE_CALLS):
            return shared[wanted]
        weights = shared[CLASS_WEIGHT]
        is_chosen = (np.arange(len(weights))[:, None] == chosen)[..., None]
        if wanted == FALSE_CALLS:
            return np.asarray(is_chosen * (weights.sum(0) - weights))
        return np.stack([weights * is_chosen, weights * ~is_chosen], axis=1).reshape(-1, *weights.shape[1:])

    return replace(shared, sums=sums)


def _likeliest(shared: View, index: int | None) -> Sequence[View]:
    """Of all always-one-class ways, only these can be the best or close to it."""
    if index is not None:
        return [_always(shared, index)]
    commonest = shared[CLASS_WEIGHT][..., 0].argsort(axis=0, kind="stable")[-2:]
    return shared.once("likeliest", lambda: [_always(shared, each) for each in commonest])


def _in_part(way: View, nobody: View, share: Array) -> View:
    def sums(wanted: Sum) -> Array:
        if wanted.shared:
            return way[wanted]
        full = way[wanted].sum(0, keepdims=True) if wanted == COST else way[wanted]
        return np.asarray(share * full + (1 - share) * nobody[wanted])

    return replace(way, sums=sums)


def rescaled(curve: Array, view: View) -> Array:
    """A total's replicates, brought back to the weight of all rows."""
    return curve if curve.shape[-1] == 1 else curve * ratio(view[WEIGHT][:, :1], view[WEIGHT])
