"""One batch becomes one summary. A small file is one batch; threads or Dask map this over a large one."""

from collections.abc import Hashable, Iterator, Sequence
from functools import cached_property

import numpy as np

from evalsteps.engine.batch import Batch
from evalsteps.engine.layers import Layer
from evalsteps.engine.plan import AnalysisKey, Plan, SumKey
from evalsteps.engine.sides import BatchSides, SlicewiseSide
from evalsteps.engine.summary import Peaks, Sparse, Summary, Tally, condense, tally, weighted
from evalsteps.metrics.rows import Rows, Sum
from evalsteps.support.arrays import Array, Ints
from evalsteps.table.columns import LazyBatch


def summarize(plan: Plan, lazy_batch: LazyBatch) -> Summary:
    with np.errstate(all="ignore"):  # a sum that overflows has no value, and says so
        batches = plan.reader.read_in_parts(lazy_batch, plan.needs_ids, sides=len({side for side, _ in plan.sums}) or 1)
        return condense((entry for batch in batches for entry in _tallies(plan, batch)), lazy_batch.rows)


class LayerCells:
    """Where each row of a batch goes in one layer."""

    def __init__(self, layer: Layer, cells: Ints) -> None:
        self.layer = layer
        self.with_buckets = cells

    @cached_property
    def without_buckets(self) -> Ints:
        return self.with_buckets // self.layer.buckets

    @cached_property
    def counts(self) -> Tally:
        """Without weights or missing labels, several sums are just the number of rows."""
        return Sparse(self.layer.slices * self.layer.buckets, self.with_buckets, None).summed()


def layer_cells(plan: Plan, slice_codes: Sequence[Ints], buckets: Ints) -> list[LayerCells]:
    return [LayerCells(layer, layer.cells(slice_codes, buckets)) for layer in plan.layers]


def _tallies(plan: Plan, batch: Batch) -> Iterator[tuple[Hashable, Tally]]:
    """Yields the batch's tallies one at a time, so that each is added up before the next one's terms take room."""
    sides = BatchSides(batch, plan.fitted, plan.reweighting)
    slice_codes = [grouping.codes(batch.frame, len(batch)) for grouping in plan.groupings]
    if plan.stand_in:
        yield from plan.stand_in.tallies(plan, sides, slice_codes)
        return
    layers = layer_cells(plan, slice_codes, sides.buckets)
    slicewise: dict[tuple[SlicewiseSide, int], Rows] = {}
    for place, (side, wanted) in enumerate(plan.sums):
        if not isinstance(side, SlicewiseSide):
            yield from sum_in(layers, place, wanted, sides[side])
            continue
        for cells in layers:
            (grouping,) = cells.layer.groupings
            if (side, grouping) not in slicewise:
                slicewise[side, grouping] = side.rows_by_slice(sides, grouping, slice_codes[grouping])
            yield from sum_in([cells], place, wanted, slicewise[side, grouping])
    for histogram in plan.histograms:
        yield from histogram.tallies(sides, slice_codes)
    for place, analysis in enumerate(plan.analyses):
        for key, found in analysis.tallies(plan.study, sides):
            yield AnalysisKey(place, key), found


def sum_in(layers: list[LayerCells], place: int, wanted: Sum, rows: Rows) -> Iterator[tuple[SumKey, Tally]]:
    term = wanted.term(rows)
    weight = {"weight": rows.weight, "sample_weight": rows.sample_weight, "nothing": None}[wanted.weighted_by]
    if wanted.peak:
        assert term is not None
        terms: Array | None = term if weight is None else np.where(weight > 0, term, -np.inf)
    else:
        weight = weight > 0 if wanted.is_count and weight is not None else weight
        terms = weight if term is None else weighted(term, weight)
    part, parts = wanted.split(rows) if wanted.split else (None, 1)
    for cells in layers:
        key = SumKey(cells.layer, place)
        if wanted.with_replicates:
            own, size = cells.with_buckets, cells.layer.slices * cells.layer.buckets
        else:
            own, size = cells.without_buckets, cells.layer.slices
        if part is not None:
            own = own * parts
            own += part
        if wanted.peak and terms is not None:
            yield key, _peaks(own, terms, size * parts)
        elif terms is None and part is None and wanted.with_replicates and size <= len(own):
            yield key, cells.counts
        else:
            yield key, tally(own, terms, size * parts)


def _peaks(cells: Ints, terms: Array, size: int) -> Peaks:
    largest = np.full(size, -np.inf)
    np.maximum.at(largest, cells, terms)
    return Peaks(largest)
