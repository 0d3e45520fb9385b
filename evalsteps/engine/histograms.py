"""Histograms of scores, errors or labels: planned on the sample, tallied from each batch, and put together.

Each is taken twice. Fine levels give a metric's value, and coarse ones, kept per bucket, its jackknife. In an exact
run the values themselves are kept in place of the fine levels.
"""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal

import numpy as np

from evalsteps.engine.batch import Batch
from evalsteps.engine.exact_levels import ExactValues
from evalsteps.engine.fits import Fit
from evalsteps.engine.grid import Grid, LevelBins, make_bins, make_grid
from evalsteps.engine.sides import SHARED, BatchSides, Side
from evalsteps.engine.summary import Kept, Merged, Peaks, Tally, tally, weighted
from evalsteps.metrics.axes import total
from evalsteps.metrics.base import HistogramOf
from evalsteps.metrics.built_in.campaign import acceptance_line
from evalsteps.metrics.histogram import CELLS_AT_ONCE, Histogram, Levels
from evalsteps.metrics.rows import CLASS_WEIGHT, Rows
from evalsteps.support.arrays import Array, Ints
from evalsteps.table.slices import Grouping

if TYPE_CHECKING:
    from evalsteps.engine.passes import Passes

_FINE_LEVELS = 1 << 15  # at most, over all rows
_FINE_LEVELS_IN_A_SLICE = 1 << 13
_FINE_CELLS = 1 << 22  # what one side's fine levels may take in all


@dataclass(frozen=True)
class ClassWeights(Fit[Sequence[Array]]):
    """The weight of each class, for each grouping: [class, slice]."""

    def run(self, passes: "Passes") -> Sequence[Array]:
        return [total(views.of(SHARED)[CLASS_WEIGHT]) for views in passes.fold("Counting", {SHARED: [CLASS_WEIGHT]})]


@dataclass(frozen=True)
class HistogramKey:
    histogram: int  # its place in the plan
    kind: Literal["fine", "coarse", "extremes"]
    grouping: int = 0
    balanced: bool = False


@dataclass(frozen=True, kw_only=True)
class HistogramPlan:
    """How to bin one side's values of one kind.

    The plain histogram and the one with balanced classes share their levels.
    """

    place: int
    side: Side
    of: HistogramOf
    balanced: tuple[bool, ...]  # which of the two are taken
    exact: bool
    grid: Grid
    bins: tuple[LevelBins, ...]  # for each grouping
    buckets: tuple[int, ...]  # likewise
    _exact_values: list[ExactValues] = field(default_factory=list)  # one, made when it is first needed

    @property
    def channels(self) -> int:
        """Scores are kept apart for the rows that are of their class and those that are not."""
        return 2 if self.of.of in ("score", "gain") else 1

    def tallies(self, sides: BatchSides, slice_codes: Sequence[Ints]) -> Iterator[tuple[Hashable, Tally]]:
        rows = sides[self.side]
        values, channel = _values_of(rows, self.of)
        levels = self.grid.levels(values)
        if not self.exact:
            yield HistogramKey(self.place, "extremes"), Peaks(np.array([-values.min(), values.max()]))
        if self.of.of != "gain":
            yield from self._of_weight(sides, slice_codes, values, levels, channel, rows.weight)
            return
        # Each row is in both channels, with an amount for its weight.
        for part, amounts in enumerate(acceptance_line(rows, rows.label)):
            channel = np.full(len(values), part, np.int8)
            yield from self._of_weight(sides, slice_codes, values, levels, channel, weighted(amounts, rows.weight))

    def _of_weight(
        self,
        sides: BatchSides,
        slice_codes: Sequence[Ints],
        values: Array,
        levels: Ints,
        channel: Ints | None,
        own_weight: Array | None,
    ) -> Iterator[tuple[Hashable, Tally]]:
        for grouping, (bins, codes) in enumerate(zip(self.bins, slice_codes, strict=True)):
            fine_cells, coarse_cells = self.cells(grouping, levels, channel, codes, sides.buckets)
            for balanced in self.balanced:
                weight = own_weight
                if balanced:
                    class_weight = sides.fitted[ClassWeights()][grouping][sides[self.side].label, codes]
                    weight = (1.0 if weight is None else weight) / np.where(class_weight > 0, class_weight, 1.0)
                coarse_size = self.channels * self.buckets[grouping] * bins.coarse_levels.size
                yield HistogramKey(self.place, "coarse", grouping, balanced), tally(coarse_cells, weight, coarse_size)
                if self.exact:
                    fine: Tally = Kept((values, codes, channel, weight))
                else:
                    fine = tally(fine_cells, weight, self.channels * bins.coarse.size)
                yield HistogramKey(self.place, "fine", grouping, balanced), fine

    def histogram(self, merged: Merged, grouping: int, balanced: bool, for_pairs: bool) -> Histogram:
        bins = self.bins[grouping]
        slices, coarse = bins.coarse_levels.shape
        by_bucket = merged[HistogramKey(self.place, "coarse", grouping, balanced)].reshape(
            self.channels, slices, -1, coarse
        )
        fine = merged[HistogramKey(self.place, "fine", grouping, balanced)]
        if self.exact:
            if not self._exact_values:
                self._exact_values.append(ExactValues(fine))
            (values,) = self._exact_values
            levels = values.levels_for_pairs(fine, slices) if for_pairs else values.levels(fine, self.channels, slices)
            return Histogram(tuple(levels), by_bucket, bins.coarse_levels)
        negated_least, most = merged[HistogramKey(self.place, "extremes")]
        low = np.clip(bins.low, -negated_least, most)[None, None]
        high = np.clip(bins.high, -negated_least, most)[None, None]
        mass = fine.reshape(self.channels, slices, 1, -1)
        at_once = max(1, CELLS_AT_ONCE // low.size // 4)
        parts = [
            Levels(np.arange(start, min(start + at_once, slices)), mass[:, start : start + at_once], low, high)
            for start in range(0, slices, at_once)
        ]
        return Histogram(tuple(parts), by_bucket, bins.coarse_levels)

    def cells(self, grouping: int, levels: Ints, channel: Ints | None, codes: Ints, buckets: Ints) -> tuple[Ints, Ints]:
        """Each row's place in [channel, slice, fine level], and in [channel, slice, bucket, coarse level]."""
        bins, bucket_count = self.bins[grouping], self.buckets[grouping]
        slices, fine_count = bins.coarse.shape
        coarse_count = bins.coarse_levels.shape[1]
        # In place, since this runs on every row for every model and grouping.
        fine = codes * np.int32(fine_count)
        fine += levels if bins.thinned is None else bins.thinned.take(levels)
        coarse_level = bins.coarse.take(fine)
        if channel is None:
            coarse = codes * np.int32(bucket_count)
        else:
            fine += channel * np.int32(slices * fine_count)
            coarse = channel * np.int32(slices)
            coarse += codes
            coarse *= bucket_count
        coarse += buckets & np.uint8(bucket_count - 1)
        coarse *= coarse_count
        coarse += coarse_level
        return fine, coarse


class HistogramPlanner:
    """Chooses levels that follow the quantiles of the sample's labelled rows."""

    def __init__(self, sample: Batch, groupings: Sequence[Grouping], buckets: Sequence[int], exact: bool) -> None:
        weight = sample.rows.weight
        self._is_evidence = True if weight is None else weight > 0
        self._codes = [grouping.codes(sample.frame, len(sample)) for grouping in groupings]
        self._sizes = [grouping.size for grouping in groupings]
        self._buckets = tuple(buckets)
        self._exact = exact

    def plan(
        self, place: int, side: Side, sampled: Rows, of: HistogramOf, wanted: Sequence[HistogramOf]
    ) -> HistogramPlan:
        """`wanted` are all of that side's histograms, which share its memory."""
        values, channel = _values_of(sampled, of)
        usable = self._is_evidence & np.isfinite(values)
        rows = values.argsort()
        if not usable.all():
            rows = rows[usable.take(rows)]
        values = values.take(rows)
        channel = np.zeros(len(values), np.intp) if channel is None else channel.take(rows).astype(np.intp)
        count = max(1024, min(_FINE_LEVELS, _FINE_CELLS // len(wanted) // 2))
        grid = make_grid(values, channel, count, may_move=not self._exact)
        levels = grid.levels_of_sorted(values)
        bins = [
            make_bins(grid, levels, channel, codes.take(rows), self._sizes[at], *self._level_counts(at, len(wanted)))
            for at, codes in enumerate(self._codes)
        ]
        return HistogramPlan(
            place=place,
            side=side,
            of=of,
            balanced=tuple(balanced for balanced in (False, True) if of._replace(balanced=balanced) in wanted),
            exact=self._exact,
            grid=grid,
            bins=tuple(bins),
            buckets=self._buckets,
        )

    def _level_counts(self, grouping: int, histograms: int) -> tuple[int, int]:
        """The numbers of fine and of coarse levels: fewer where there are many slices, groupings or histograms."""
        slices = self._sizes[grouping]
        fine = max(64, _FINE_CELLS // (2 * histograms * slices * max(1, len(self._sizes) // 3)))
        if grouping > 0:
            fine = min(fine, _FINE_LEVELS_IN_A_SLICE)
        cells = histograms * slices * self._buckets[grouping]
        if cells <= 1 << 12:
            return fine, 64
        return fine, 32 if cells <= 1 << 18 else 16


def _values_of(rows: Rows, of: HistogramOf) -> tuple[Array, Ints | None]:
    """The values, and for scores whether each row is of their class."""
    if of.of == "error":
        return rows.error, None
    if of.of == "label":
        return rows.label, None
    if len(rows.scores) == 1:
        return rows.scores[0], rows.label
    return rows.scores[of.of_class], (rows.label == of.of_class).view(np.int8)
