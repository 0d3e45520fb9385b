"""The levels of an exact histogram: one for each distinct value among a slice's rows."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from evalsteps.metrics.histogram import Levels
from evalsteps.support.arrays import Array, Ints, run_starts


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


def exact_levels(kept: Sequence[Sequence[Any]], channels: int, slices: int) -> Iterator[Levels]:
    """The levels of every slice that has any weight, in groups of slices.

    `kept` has four arrays for each batch: the rows' values, slices, channels (None: all 0) and weights (None: all 1).

    The slices of a group are padded to one length, so that a formula takes them all at once. Their numbers of levels
    are within a factor of two, which bounds the padding.
    """
    distinct = _distinct_values(_concatenate(kept), channels, slices)
    lengths = np.bincount(distinct.codes, minlength=slices)
    starts = lengths.cumsum() - lengths
    _, bit_lengths = np.frexp(lengths)
    for bit_length in np.unique(bit_lengths[lengths > 0]):
        group = np.flatnonzero(bit_lengths == bit_length)
        yield _padded(distinct, group, starts[group], lengths[group])


def _concatenate(kept: Sequence[Sequence[Any]]) -> _KeptRows:
    batches = []
    for values, codes, channel, weight in kept:
        if channel is None:
            channel = np.zeros(len(values), np.int8)
        if weight is None:
            weight = np.ones(len(values))
        batches.append(_KeptRows(values=values, codes=codes, channel=channel, weight=weight))
    return _KeptRows(
        values=np.concatenate([batch.values for batch in batches]),
        codes=np.concatenate([batch.codes for batch in batches]),
        channel=np.concatenate([batch.channel for batch in batches]),
        weight=np.concatenate([batch.weight for batch in batches]),
    )


def _order_by_slice_and_value(rows: _KeptRows, slices: int) -> Ints:
    """The indexes of the rows that have weight."""
    order = rows.values.argsort()
    order = order[rows.weight[order] != 0]  # an amount that stands for the weight may be negative
    if slices > 1:
        # For 16-bit integers, numpy's stable sort is a radix sort, which takes linear time.
        order = order[rows.codes[order].astype(np.int16).argsort(kind="stable")]
    return np.asarray(order)


def _distinct_values(rows: _KeptRows, channels: int, slices: int) -> _DistinctValues:
    order = _order_by_slice_and_value(rows, slices)
    values = rows.values[order]
    codes = rows.codes[order]
    starts_level = run_starts(values) | run_starts(codes)
    level_count = int(starts_level.sum())
    level = starts_level.cumsum() - 1
    channel_and_level = rows.channel[order].astype(np.int64) * level_count + level
    mass = np.bincount(channel_and_level, weights=rows.weight[order], minlength=channels * level_count)
    return _DistinctValues(
        values=values[starts_level], codes=codes[starts_level], mass=mass.reshape(channels, level_count)
    )


def _padded(distinct: _DistinctValues, slices: Ints, starts: Ints, lengths: Ints) -> Levels:
    """These slices' levels, from their places in `distinct`. A shorter slice repeats its last value, with no mass."""
    level = np.arange(lengths.max())
    last_level = lengths[:, None] - 1
    places = starts[:, None] + np.minimum(level, last_level)  # [slice, level]
    mass = distinct.mass[:, places] * (level <= last_level)
    # The replicate axis holds the total alone.
    values = distinct.values[places][:, None, :]
    return Levels(slices=slices, mass=mass[:, :, None, :], low=values, high=values)
