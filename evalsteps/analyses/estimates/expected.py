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
from typing import Any, Literal, NamedTuple

import numpy as np

from evalsteps.analyses.estimates.calibrator import BANDS, Calibrator
from evalsteps.config.roles import CLUSTER
from evalsteps.engine.batch import Batch
from evalsteps.engine.fits import Fit
from evalsteps.engine.histograms import HistogramKey, HistogramPlan
from evalsteps.engine.plan import Plan, SumKey
from evalsteps.engine.sides import BatchSides, Side
from evalsteps.engine.summarize import LayerCells, layer_cells, sum_in
from evalsteps.engine.summary import Kept, Merged, Peaks, Tally, tally, weighted
from evalsteps.metrics.estimated import FOOTING, Footing
from evalsteps.metrics.rows import Prices, Rows, Sum
from evalsteps.result.rows import MODEL
from evalsteps.support.arrays import Amount, Array, Ints, ratio
from evalsteps.table.ids.hashing import hash_key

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
        chance = batch.outputs[MODEL].scores[0] if calibrator.trusts_scores else calibrator.chance.take(levels)
        spread = np.sqrt(chance * (1 - chance)) * _signs(batch, calibrator)
        own = batch.rows.sample_weight
        if own is None:
            return cls(chance, 1 - chance, spread, np.ones(len(batch)))
        return cls(own * chance, own * (1 - chance), own * spread, own)

    def moves(self, difference: Amount) -> tuple[Array, Array]:
        """The terms of chance and of leverage, given t(1) - t(0). A row of weight 0 adds nothing."""
        if not isinstance(difference, np.ndarray):
            return (self.chance, self.own) if difference == 1 else (difference * self.chance, difference * self.own)
        return weighted(difference, self.chance), weighted(difference, self.own)


@dataclass(frozen=True)
class ExpectedLabels:
    """A study's `StandIn`."""

    calibrator: Fit[Calibrator]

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
            if wanted.weighted_by != "weight":  # it does not depend on the label
                yield from sum_in(by_bucket, place, wanted, replace(sides[side], bins=footing))
                continue
            for terms in _terms_of(wanted, as_negative[side], as_positive[side], weights):
                for layer_by_bucket, layer_by_band in zip(by_bucket, by_band, strict=True):
                    yield from _tallies_of(terms, place, wanted, layer_by_bucket, layer_by_band)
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
                moves = _moves(merged, key, shape, errors) if _Part("chance", key) in merged else np.zeros(sums.shape)
                found[key] = (sums.mean(axis=1, keepdims=True) + moves).ravel()
        for histogram in plan.histograms:
            for grouping, (bins, buckets) in enumerate(zip(histogram.bins, histogram.buckets, strict=True)):
                coarse, shape = HistogramKey(histogram.place, "coarse", grouping), (len(bins.coarse), buckets, -1)
                moves = _moves(merged, coarse, shape, errors)
                positive, both = (
                    merged[each].reshape(shape).mean(axis=1, keepdims=True)
                    for each in (coarse, _Part("leverage", coarse))
                )
                found[coarse] = np.stack([both - positive - moves, positive + moves]).ravel()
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


class _Terms(NamedTuple):
    """What each row adds to a sum's three tallies: [row]. Without the last two, the labels do not move the sum."""

    expected: Array
    chance: Array | None = None
    leverage: Array | None = None
    split: tuple[Ints, int] | None = None


def _terms_of(wanted: Sum, as_negative: Rows, as_positive: Rows, weights: _Weights) -> Iterator[_Terms]:
    """A split sum has terms for each label, since the label may decide a row's part."""
    negative, positive = weights.negative, weights.positive
    if wanted.is_count:  # the expected number of rows, whatever their weights
        negative, positive = (np.nan_to_num(ratio(each, weights.own)) for each in (negative, positive))
    if_negative, if_positive = wanted.term(as_negative), wanted.term(as_positive)
    if wanted.split:
        for rows, term, expected, sign in (
            (as_negative, if_negative, negative, -1),
            (as_positive, if_positive, positive, 1),
        ):
            moves = weights.moves(sign if term is None else sign * term.astype(float, copy=False))
            yield _Terms(expected if term is None else weighted(term, expected), *moves, wanted.split(rows))
    elif if_negative is None or if_positive is None:
        yield _Terms(negative + positive)
    else:
        expected = weighted(if_negative, negative) + weighted(if_positive, positive)
        yield _Terms(expected, *weights.moves(np.subtract(if_positive, if_negative, dtype=float)))


def _tallies_of(
    terms: _Terms, place: int, wanted: Sum, by_bucket: LayerCells, by_band: LayerCells
) -> Iterator[tuple[Hashable, Tally]]:
    layer, key = by_bucket.layer, SumKey(by_bucket.layer, place)
    part, parts = terms.split or (None, 1)

    def within(cells: Ints) -> Ints:
        return cells if part is None else cells * parts + part

    if not wanted.with_replicates:
        yield key, tally(within(by_bucket.without_buckets), terms.expected, layer.slices * parts)
        return
    cells, size = within(by_bucket.with_buckets).astype(np.intp), layer.slices * layer.buckets * parts
    yield key, tally(cells, terms.expected, size)
    if terms.chance is not None:
        yield _Part("chance", key), tally(cells, terms.chance, size)
        yield _Part("leverage", key), tally(within(by_band.with_buckets), terms.leverage, size)


def _histogram_of_both(
    histogram: HistogramPlan, sides: BatchSides, slice_codes: Sequence[Ints], bands: Ints, weights: _Weights
) -> Iterator[tuple[Hashable, Tally]]:
    """The coarse levels are tallied for the positives alone: the negatives are the rest of the weight."""
    scores = sides[histogram.side].scores[0]
    levels = histogram.grid.levels(scores)
    if not histogram.exact:
        yield HistogramKey(histogram.place, "extremes"), Peaks(np.array([-scores.min(), scores.max()]))
    for grouping, (bins, codes) in enumerate(zip(histogram.bins, slice_codes, strict=True)):
        fine, coarse = (HistogramKey(histogram.place, kind, grouping) for kind in ("fine", "coarse"))
        fine_cells, cells = histogram.cells(grouping, levels, None, codes, sides.buckets)
        buckets = sides.buckets & np.uint8(histogram.buckets[grouping] - 1)
        cells_by_band = cells + np.subtract(bands, buckets, dtype=np.int32) * bins.coarse_levels.shape[1]
        fine_size, size = bins.coarse.size, histogram.buckets[grouping] * bins.coarse_levels.size
        for channel, weight in enumerate((weights.negative, weights.positive)):
            if histogram.exact:
                yield fine, Kept((scores, codes, np.full(len(scores), channel, np.int8), weight))
            else:
                yield fine, tally(fine_cells + channel * fine_size, weight, 2 * fine_size)
        yield coarse, tally(cells, weights.positive, size)
        yield _Part("chance", coarse), tally(cells, weights.chance, size)
        yield _Part("leverage", coarse), tally(cells_by_band, weights.own, size)


def _moves(merged: Merged, key: Hashable, shape: tuple[int, int, int], errors: Array) -> Array:
    """Both disturbances of a sum, centred so that they leave its total alone: [slice, bucket, part]."""
    buckets = shape[1]
    errors = errors.reshape(BANDS, -1, buckets).sum(axis=1)  # as a layer with fewer buckets merges them
    leverage = merged[_Part("leverage", key)].reshape(shape)[:, :BANDS]
    moves = merged[_Part("chance", key)].reshape(shape) + errors.T @ leverage
    return np.asarray(moves - moves.mean(axis=1, keepdims=True))
