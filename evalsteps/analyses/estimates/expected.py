"""The sums that the labels are expected to give, with buckets whose jackknife has the variance of the real ones.

With chance p, weight w, and a sum's term t(1) if the row is positive and t(0) if not, three things are added up:

    expected     Σ w (p t(1) + (1 - p) t(0))
    chance       Σ w ε √(p (1 - p)) (t(1) - t(0))   in each bucket, with a sign ε = ±1 from the row's hash
    leverage     Σ w (t(1) - t(0))                  in each band of scores

The squares of the second add up to the labels' own variance, as in a wild bootstrap (Wu, 1986). The third, times the
calibrator's error in each band, is that error's effect on the sum. Each bucket then gets an equal part of the expected
sum, plus both disturbances. So every formula, interval and comparison works as it does on labelled rows.
"""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Literal, NamedTuple

import numpy as np

from evalsteps.analyses.estimates.calibrator import BANDS, Calibrator, CalibratorFit
from evalsteps.config.roles import CLUSTER
from evalsteps.engine.batch import Batch
from evalsteps.engine.fits import Fit
from evalsteps.engine.histograms import HistogramKey, HistogramPlan
from evalsteps.engine.plan import Plan, SumKey
from evalsteps.engine.sides import BatchSides, Side
from evalsteps.engine.study import MODEL
from evalsteps.engine.summarize import LayerCells, layer_cells, sum_in
from evalsteps.engine.summary import Kept, Merged, Peaks, Tally, tally
from evalsteps.metrics.estimated import FOOTING, Footing
from evalsteps.metrics.rows import Prices, Rows, Sum
from evalsteps.support.arrays import Array, Ints, ratio
from evalsteps.validate.hashing import hash_key

_SIGN_BIT = 8  # of a hash; the lower ones are the bucket


class _Part(NamedTuple):
    """The key of a tally that goes into the one under `key`."""

    kind: Literal["chance", "leverage"]
    key: Hashable


@dataclass(frozen=True)
class _Weights:
    """What each row's terms are multiplied by: [row]."""

    positive: Array
    negative: Array
    chance: Array
    own: Array

    @classmethod
    def of(cls, batch: Batch, calibrator: Calibrator, levels: Ints) -> "_Weights":
        chance = calibrator.chance.take(levels)
        spread = np.sqrt(calibrator.chance * (1 - calibrator.chance)).take(levels) * _signs(batch, calibrator)
        own = batch.rows.sample_weight
        if own is None:
            return cls(chance, 1 - chance, spread, np.ones(len(batch)))
        return cls(own * chance, own * (1 - chance), own * spread, own)


@dataclass(frozen=True)
class ExpectedLabels:
    """A study's `StandIn`."""

    calibrator: CalibratorFit

    @property
    def fits(self) -> Sequence[Fit[Any]]:
        return [self.calibrator]

    def tallies(self, plan: Plan, sides: BatchSides, slice_codes: Sequence[Ints]) -> Iterator[tuple[Hashable, Tally]]:
        batch, calibrator = sides.batch, sides.fitted[self.calibrator]
        levels = calibrator.grid.levels(batch.outputs[MODEL].scores[0])
        weights, bands = _Weights.of(batch, calibrator, levels), calibrator.band.take(levels)
        by_bucket, by_band = layer_cells(plan, slice_codes, sides.buckets), layer_cells(plan, slice_codes, bands)
        footing = {FOOTING: (calibrator.footing.take(levels), len(Footing))}
        as_negative, as_positive = _AsIf(plan, sides, 0), _AsIf(plan, sides, 1)
        for place, (side, wanted) in enumerate(plan.sums):
            if wanted.weighted_by == "weight":
                yield from _sum_of_both(
                    by_bucket, by_band, place, wanted, as_negative[side], as_positive[side], weights
                )
            else:
                yield from sum_in(by_bucket, place, wanted, replace(sides[side], bins=footing))
        for histogram in plan.histograms:
            yield from _histogram_of_both(histogram, sides, slice_codes, bands, weights)

    def completed(self, plan: Plan, merged: Merged) -> Merged:
        errors = plan.fitted[self.calibrator].errors
        found = {key: sums for key, sums in merged.items() if not isinstance(key, _Part)}
        for layer in plan.layers:
            for place, (_, wanted) in enumerate(plan.sums):
                if wanted.weighted_by == "nothing" or not wanted.with_replicates:
                    continue  # counts of rows keep their buckets, which say how much evidence there is
                key, shape = SumKey(layer, place), (layer.slices, layer.buckets, -1)
                sums = merged[key].reshape(shape)
                moves = _moves(merged, key, shape, errors) if wanted.weighted_by == "weight" else np.zeros(sums.shape)
                found[key] = (sums.mean(axis=1, keepdims=True) + moves).ravel()
        for histogram in plan.histograms:
            for grouping, (bins, buckets) in enumerate(zip(histogram.bins, histogram.buckets, strict=True)):
                coarse, shape = HistogramKey(histogram.place, "coarse", grouping), (len(bins.coarse), buckets, -1)
                moves = _moves(merged, coarse, shape, errors)
                expected = merged[coarse].reshape(2, *shape).mean(axis=2, keepdims=True)
                found[coarse] = (expected + np.stack([-moves, moves])).ravel()
        return found


class _AsIf:
    """A batch in which every row has the same label."""

    def __init__(self, plan: Plan, sides: BatchSides, label: int) -> None:
        self._sides = sides
        self._reader = plan.reader
        self._label = np.full(len(sides.batch), label, np.int8)
        self._prices: dict[int, Prices] = {}  # by the id of the amounts, which differ by side only among several offers

    def __getitem__(self, side: Side) -> Rows:
        rows, pricing = replace(self._sides[side], label=self._label), self._reader.pricing
        if pricing is None:
            return rows
        if id(rows.amounts) not in self._prices:
            self._prices[id(rows.amounts)] = pricing.prices(self._reader.roles.classes, self._label, rows.amounts)
        return replace(rows, prices=self._prices[id(rows.amounts)])


def _signs(batch: Batch, calibrator: Calibrator) -> Array:
    """[row]: of mean 0 and variance 1, and as correlated within a cluster as labels are."""

    def from_hashes(hashes: Ints) -> Array:
        return np.asarray(((hashes >> _SIGN_BIT) & 1) * 2.0 - 1)

    own = from_hashes(batch.tags)
    if CLUSTER not in batch.frame:
        return own
    # From another bit, since the cluster may be the id.
    shared = from_hashes(hash_key(batch.frame[CLUSTER]) >> 1)
    return np.asarray(np.sqrt(calibrator.correlation) * shared + np.sqrt(1 - calibrator.correlation) * own)


def _sum_of_both(
    by_bucket: list[LayerCells],
    by_band: list[LayerCells],
    place: int,
    wanted: Sum,
    as_negative: Rows,
    as_positive: Rows,
    weights: _Weights,
) -> Iterator[tuple[Hashable, Tally]]:
    for rows, expected, sign in ((as_negative, weights.negative, -1), (as_positive, weights.positive, 1)):
        term, split = wanted.term(rows), wanted.split(rows) if wanted.split else None
        # Worked out once for all three tallies.
        known = replace(wanted, term=partial(_given, term), split=split and partial(_given, split), is_count=False)
        if wanted.is_count:  # the expected number of rows, whatever their weights
            expected = np.nan_to_num(ratio(expected, weights.own))
        yield from sum_in(by_bucket, place, known, replace(rows, weight=expected))
        if not wanted.with_replicates:
            continue
        for key, found in sum_in(by_bucket, place, known, replace(rows, weight=sign * weights.chance)):
            yield _Part("chance", key), found
        for key, found in sum_in(by_band, place, known, replace(rows, weight=sign * weights.own)):
            yield _Part("leverage", key), found


def _given(value: Any, rows: Rows) -> Any:
    return value


def _histogram_of_both(
    histogram: HistogramPlan, sides: BatchSides, slice_codes: Sequence[Ints], bands: Ints, weights: _Weights
) -> Iterator[tuple[Hashable, Tally]]:
    """What moves the positives moves the negatives as far the other way, so the disturbances have one channel."""
    scores = sides[histogram.side].scores[0]
    levels = histogram.grid.levels(scores)
    if not histogram.exact:
        yield HistogramKey(histogram.place, "extremes"), Peaks(np.array([-scores.min(), scores.max()]))
    for grouping, (bins, codes) in enumerate(zip(histogram.bins, slice_codes, strict=True)):
        fine, coarse = (HistogramKey(histogram.place, kind, grouping) for kind in ("fine", "coarse"))
        fine_cells, cells = histogram.cells(grouping, levels, None, codes, sides.buckets)
        _, cells_by_band = histogram.cells(grouping, levels, None, codes, bands)
        fine_size, size = bins.coarse.size, histogram.buckets[grouping] * bins.coarse_levels.size
        for channel, weight in enumerate((weights.negative, weights.positive)):
            yield coarse, tally(cells + channel * size, weight, 2 * size)
            if histogram.exact:
                yield fine, Kept((scores, codes, np.full(len(scores), channel, np.int8), weight))
            else:
                yield fine, tally(fine_cells + channel * fine_size, weight, 2 * fine_size)
        yield _Part("chance", coarse), tally(cells, weights.chance, size)
        yield _Part("leverage", coarse), tally(cells_by_band, weights.own, size)


def _moves(merged: Merged, key: Hashable, shape: tuple[int, int, int], errors: Array) -> Array:
    """Both disturbances of a sum, centred so that they leave its total alone: [slice, bucket, part]."""
    buckets = shape[1]
    errors = errors.reshape(BANDS, -1, buckets).sum(axis=1)  # as a layer with fewer buckets merges them
    leverage = merged[_Part("leverage", key)].reshape(shape)[:, :BANDS]
    moves = merged[_Part("chance", key)].reshape(shape) + errors.T @ leverage
    return np.asarray(moves - moves.mean(axis=1, keepdims=True))
