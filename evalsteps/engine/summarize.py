"""One batch becomes one summary. A small file is one batch; threads or Dask map this over a large one."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from evalsteps.engine.batch import Batch, read_batches
from evalsteps.engine.plan import Layer, Plan, ranked_values
from evalsteps.engine.policy import decide
from evalsteps.engine.summary import Dense, Kept, Key, Peaks, Summary, Tally, condense, tally
from evalsteps.metrics.base import HistogramOf
from evalsteps.metrics.money import TREATED
from evalsteps.metrics.rows import Rows, Sum
from evalsteps.support.arrays import Array, Ints
from evalsteps.validate.columns import LazyBatch


def summarize(plan: Plan, lazy_batch: LazyBatch) -> Summary:
    has_cutoff = any(each.policy.is_limited for each in plan.policies.values())
    with np.errstate(all="ignore"):  # a sum that overflows has no value, and says so
        batches = read_batches(plan.config, plan.reader, lazy_batch, with_ids=has_cutoff)
        return condense((entry for batch in batches for entry in _of_batch(plan, batch)), lazy_batch.rows)


def _of_batch(plan: Plan, batch: Batch) -> Iterator[tuple[Key, Tally]]:
    """One tally at a time, so that each is added up while its terms are still in the cache."""
    codes, buckets = [each.codes(batch.frame, len(batch)) for each in plan.groupings], batch.buckets()
    cells, sides = {layer: _cells(layer, codes, buckets) for layer in plan.layers}, _sides(plan, batch)
    for side, sums in plan.sums.items():
        if side not in plan.constants:
            yield from _sums(side, sums, sides[side], cells)
            continue
        for index, constants in enumerate(plan.constants[side]):
            rows, layer = replace(sides[""], error=sides[""].label - constants[codes[index]]), plan.layer_of(index)
            yield from _sums(side, sums, rows, {layer: cells[layer]})
    for (side, ranked), scale in plan.scales.items():
        levels = scale.grid.levels(ranked_values(sides[side], ranked)[0])
        yield from _rankings(plan, side, ranked, sides[side], levels, codes, buckets)
    for side in plan.config.models if plan.config.task == "multiclass" else ():
        rows = sides[side]
        yield ("pairs", side), tally(rows.label * np.int32(rows.classes) + rows.decision, rows.weight, rows.classes**2)
    if plan.extra:
        yield from plan.extra(batch, sides, buckets)


def _sides(plan: Plan, batch: Batch) -> dict[str, Rows]:
    """The rows as each model, baseline and variant of a policy sees them."""
    sides = {"": batch.rows, **batch.sides}
    for side, settled in plan.policies.items():
        variants = {side: settled.policy, f"{side}+": settled.looser, f"{side}-": settled.tighter}
        sides |= {name: replace(sides[side], decision=decide(each, batch)) for name, each in variants.items() if each}
    rules = {key: flags for key, flags in batch.rows.amounts.items() if key.startswith("rule:")}
    sides |= {key: replace(batch.rows, decision=np.asarray(flags)) for key, flags in rules.items()}
    changes: dict[str, Any] = {"rival": sides["champion"].decision} if "champion" in sides else {}
    if plan.control_weights is not None:
        # Treated customers' labels show the offer's effect, not what the model predicts.
        weight = plan.control_weights[sides["model"].decision] * (1 - batch.rows.amounts[TREATED])
        changes["weight"] = weight if batch.rows.weight is None else weight * batch.rows.weight
    return {side: replace(rows, **changes) for side, rows in sides.items()}


def _cells(layer: Layer, codes: Sequence[Ints], buckets: Ints) -> Ints:
    cells = (buckets & np.uint8(layer.buckets - 1)).astype(np.int32)
    for at, index in enumerate(layer.groupings):
        if layer.sizes[at] > 1:
            cells += codes[index] * (math.prod(layer.sizes[at + 1 :]) * layer.buckets)
    return cells


def _sums(side: str, sums: Sequence[Sum], rows: Rows, cells: Mapping[Layer, Ints]) -> Iterator[tuple[Key, Tally]]:
    counts: dict[Layer, Tally] = {}  # without weights or gaps, several sums are just the number of rows
    for wanted in sums:
        term = wanted.term(rows)
        weight = None if wanted.weighted_by == "nothing" or wanted.peak else getattr(rows, wanted.weighted_by)
        terms = weight if term is None else term if weight is None else term * weight
        part, parts = wanted.split(rows) if wanted.split else (None, 1)
        for layer, own in cells.items():
            size = math.prod(layer.sizes) * layer.buckets
            if wanted.peak:
                yield (layer, side, wanted), _peaks(own, np.asarray(terms), rows.weight, size)
            elif terms is None and part is None and size <= len(own):
                counts[layer] = counts.get(layer) or Dense(np.bincount(own, minlength=size))
                yield (layer, side, wanted), counts[layer]
            else:
                yield (layer, side, wanted), tally(own if part is None else own * parts + part, terms, size * parts)


def _peaks(cells: Ints, terms: NDArray[Any], weight: Array | None, size: int) -> Peaks:
    largest = np.full(size, -np.inf)
    np.maximum.at(largest, cells, terms if weight is None else np.where(weight > 0, terms, -np.inf))
    return Peaks(largest)


def _rankings(
    plan: Plan, side: str, ranked: HistogramOf, rows: Rows, levels: Ints, codes: Sequence[Ints], buckets: Ints
) -> Iterator[tuple[Key, Tally]]:
    values, channel = ranked_values(rows, ranked)
    channels = 1 if channel is None else 2
    if not plan.exact:
        yield ("extremes", side, ranked), Peaks(np.array([-values.min(), values.max()]))
    for index, bins in enumerate(plan.scales[side, ranked].bins):
        (slices, fine), coarse, count = bins.coarse.shape, bins.coarse_levels.shape[1], plan.layer_of(index).buckets
        in_slice = levels if bins.thinned is None else bins.thinned.take(levels)
        by_bucket = (buckets & np.uint8(count - 1)) * np.int32(coarse)
        if slices > 1:
            in_slice = in_slice + codes[index] * fine
            by_bucket += codes[index] * (count * coarse)
        by_bucket += bins.coarse.take(in_slice)
        if channel is not None:
            in_slice = in_slice + channel * np.int32(slices * fine)
            by_bucket += channel * np.int32(slices * count * coarse)
        for wanted in {ranked, ranked._replace(balanced=True)} & set(plan.ranks[side]):
            weight = rows.weight
            if wanted.balanced:
                totals = plan.class_weights[index][rows.label, codes[index]]
                weight = (1.0 if weight is None else weight) / np.where(totals > 0, totals, 1.0)
            yield ("coarse", index, side, wanted), tally(by_bucket, weight, channels * slices * count * coarse)
            if plan.exact:
                yield ("fine", index, side, wanted), Kept((values, codes[index], channel, weight))
            else:
                yield ("fine", index, side, wanted), tally(in_slice, weight, channels * slices * fine)
