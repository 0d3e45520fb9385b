"""The levels of an exact histogram: one for each distinct value among a slice's rows."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from evalsteps.engine.grid import grid_of
from evalsteps.metrics.histogram import Levels
from evalsteps.support.arrays import Array, Ints, run_starts

# Four arrays for each batch: the rows' values, slices, channels (None: all 0) and weights (None: all 1).
KeptBatches = Sequence[Sequence[Any]]
_FEWEST_ROWS_PER_LEVEL = 4  # with fewer, sorting the rows is as quick as looking them up


class _KeptRows(NamedTuple):
    """Each field is [row]."""

    values: Array
    codes: Ints  # the row's slice
    channel: Ints
    weight: Array


class _DistinctValues(NamedTuple):
    """The levels of all slices end to end, ordered by slice and then by value."""

    values: Array  # [level]
    codes: Ints  # [level]: its slice
    mass: Array  # [channel, level]


class ExactValues:
    """The rows' values, and what is worked out from them once for every grouping and all weights."""

    def __init__(self, kept: KeptBatches) -> None:
        self._kept = kept

    def levels(self, kept: KeptBatches, channels: int, slices: int) -> Iterator[Levels]:
        """The levels of every slice that has any weight, in groups of slices. `kept` is of the same rows.

        The slices of a group are padded to one length, so that a formula takes them all at once. Their numbers of
        levels are within a factor of two, which bounds the padding.
        """
        distinct = _distinct_values(_by_slice_and_value(_concatenate(kept), self._by_value, slices), channels)
        starts = distinct.codes.searchsorted(np.arange(slices, dtype=np.int16))
        lengths = np.diff(starts, append=len(distinct.codes))
        _, bit_lengths = np.frexp(lengths)
        for bit_length in np.unique(bit_lengths[lengths > 0]):
            group = np.flatnonzero(bit_lengths == bit_length)
            yield _padded(distinct, group, starts[group], lengths[group])

    def levels_for_pairs(self, kept: KeptBatches, slices: int) -> Iterator[Levels]:
        """Enough to compare each positive row with each negative one: those between two positives are one level.

        For one class among many these levels are few, and the rows need no sorting. They do not tell their values.
        """
        count = len(self._edges_of_positives) + 1
        if count == 1 or count * max(slices, _FEWEST_ROWS_PER_LEVEL) > sum(len(values) for values, *_ in kept):
            yield from self.levels(kept, 2, slices)
            return
        mass = np.zeros(2 * slices * count)
        for level, (_, codes, channel, weight) in zip(self._among_positives, kept, strict=True):
            cells = (channel * np.int32(slices) + codes) * np.intp(count) + level
            np.add.at(mass, cells, 1.0 if weight is None else weight)
        unknown = np.zeros((1, 1, count))
        yield Levels(slices=np.arange(slices), mass=mass.reshape(2, slices, 1, count), low=unknown, high=unknown)

    @cached_property
    def _by_value(self) -> Ints:
        values = np.concatenate([values for values, *_ in self._kept])
        return values.argsort().astype(np.min_scalar_type(len(values)))

    @cached_property
    def _edges_of_positives(self) -> Array:
        """With one edge at a value and one at the next float, its level holds no other value."""
        scores = np.concatenate([values[channel == 1] for values, _, channel, _ in self._kept])
        return np.union1d(scores, np.nextafter(scores, np.inf))

    @cached_property
    def _among_positives(self) -> list[Ints]:
        """For each batch, its rows' levels."""
        edges = self._edges_of_positives
        grid = grid_of(edges)
        return [grid.levels(values).astype(np.min_scalar_type(len(edges))) for values, *_ in self._kept]


def _concatenate(kept: KeptBatches) -> _KeptRows:
    batches = []
    for values, codes, channel, weight in kept:
        if channel is None:
            channel = np.zeros(len(values), np.int8)
        if weight is None:
            weight = np.ones(len(values))
        batches.append(_KeptRows(values=values, codes=codes, channel=channel, weight=weight))
    return _KeptRows(
        values=np.concatenate([batch.values for batch in batches]),
        codes=np.concatenate([batch.codes for batch in batches], dtype=np.int16),
        channel=np.concatenate([batch.channel for batch in batches]),
        weight=np.concatenate([batch.weight for batch in batches]),
    )


def _by_slice_and_value(rows: _KeptRows, by_value: Ints, slices: int) -> _KeptRows:
    """The rows that have weight."""
    order = by_value.astype(np.intp)
    if not rows.weight.all():  # an amount that stands for the weight may be negative
        order = order[rows.weight.take(order) != 0]
    if slices > 1:
        # For 16-bit integers, numpy's stable sort is a radix sort, which takes linear time.
        order = order.take(rows.codes.take(order).argsort(kind="stable"))
    return _KeptRows(*(field.take(order) for field in rows))


def _distinct_values(ordered: _KeptRows, channels: int) -> _DistinctValues:
    mass = np.empty((channels, len(ordered.values)))
    for channel in range(channels):
        np.multiply(ordered.weight, ordered.channel == channel, out=mass[channel])
    starts_level = run_starts(ordered.values) | run_starts(ordered.codes)
    if starts_level.all():
        return _DistinctValues(values=ordered.values, codes=ordered.codes, mass=mass)
    starts = np.flatnonzero(starts_level)
    return _DistinctValues(
        values=ordered.values.take(starts), codes=ordered.codes.take(starts), mass=np.add.reduceat(mass, starts, axis=1)
    )


def _padded(distinct: _DistinctValues, slices: Ints, starts: Ints, lengths: Ints) -> Levels:
    """These slices' levels, from their places in `distinct`. A shorter slice repeats its last value, with no mass."""
    # The replicate axis holds the total alone.
    values = np.empty((len(slices), 1, lengths.max()))
    mass = np.zeros((len(distinct.mass), *values.shape))
    for at, (start, length) in enumerate(zip(starts.tolist(), lengths.tolist(), strict=True)):
        mass[:, at, 0, :length] = distinct.mass[:, start : start + length]
        values[at, 0, :length] = distinct.values[start : start + length]
        values[at, 0, length:] = distinct.values[start + length - 1]
    return Levels(slices=slices, mass=mass, low=values, high=values)
