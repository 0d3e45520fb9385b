"""Bins for scores and errors. They follow the sample's quantiles, so tiny or crowded values lose nothing.

There are three resolutions. A `Grid` cuts the values into many levels. For each grouping, `LevelBins` merges those into
as many fine levels as its slices have room for, from which a metric's value is computed; and the fine levels into a few
coarse ones for each slice, from which the jackknife is.

A channel is 0 for a negative row and 1 for a positive one. Where the values are not scores, it is always 0.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from evalsteps.support.arrays import Array, Ints, Mask, ratio, run_starts

_SEARCH = -1  # in a lookup table: these values' levels have to be searched for
_ENTRIES_PER_LEVEL = 16  # a lookup table this much larger than its grid has few entries with an edge inside
_PRIOR_ROWS = 10  # in a slice with this many sampled rows, the overall distribution has half the weight of its own
_LEAST_MASS = 1e-12  # given to every level, so that an empty sample still yields quantiles
_LOWEST_INT = np.iinfo(np.int64).min


@dataclass(frozen=True)
class Grid:
    """Level i holds the values from edges[i - 1] up to, but without, edges[i].

    A binary search over that many edges is slow, so most values are looked up in a table by their leading bits.
    """

    edges: Array
    table: NDArray[np.int32] | None = None  # the level of all values with the same leading bits, or _SEARCH
    first: int = 0  # the leading bits of the table's first entry
    shift: int = 0  # how many trailing bits the table ignores

    def levels(self, values: Array) -> Ints:
        """[row]: each value's level."""
        if self.table is None:
            return self.edges.searchsorted(values, "right").astype(np.int32)
        entries = _ordered_bits(values) >> self.shift
        entries -= self.first
        levels: Ints = self.table.take(entries, mode="clip")
        to_search = np.flatnonzero(levels == _SEARCH)
        levels[to_search] = self.edges.searchsorted(values[to_search], "right")
        return levels

    def levels_of_sorted(self, values: Array) -> Ints:
        """The same, with a search for each edge instead of one for each value."""
        rows_in_level = np.diff(values.searchsorted(self.edges), prepend=0, append=len(values))
        return np.arange(len(rows_in_level)).repeat(rows_in_level)


@dataclass(frozen=True)
class LevelBins:
    """One grouping's use of a grid: fewer fine levels if it has many slices, and for each slice a few coarse ones."""

    thinned: Ints | None  # [grid level]: its fine level; None where the two are the same
    low: Array  # [fine level]: the lowest value that it can hold
    high: Array  # [fine level]: the highest
    coarse: NDArray[np.uint8]  # [slice, fine level]: its coarse level
    coarse_levels: Array  # [slice, coarse level]: a typical value


def make_grid(values: Array, channel: Ints, count: int, may_move: bool) -> Grid:
    """About `count` levels, as many for the rarer channel as for the other. A tied value gets a level of its own.

    `values` and `channel` are the sample's, each [row] and in order of value. Edges that `may_move` a little are
    quicker to look up.
    """
    if not len(values):
        return Grid(np.zeros(1))
    distinct = _distinct_values(values, channel)
    is_edge = _at_quantiles(distinct.mass, count)
    tied = distinct.values[is_edge & distinct.is_tied]
    # With one edge at a tied value and one at the next float, its level holds no other value.
    fixed = np.concatenate([tied, np.nextafter(tied, np.inf)])
    free = distinct.values[is_edge & ~distinct.is_tied]
    if may_move:
        return grid_with_table(fixed, free, entries=_ENTRIES_PER_LEVEL * count)
    return grid_of(np.union1d(fixed, free))


def grid_of(edges: Array) -> Grid:
    """A grid with exactly these edges."""
    return grid_with_table(edges, np.empty(0), entries=_ENTRIES_PER_LEVEL * len(edges))


class _DistinctValues(NamedTuple):
    """Each field is [distinct value], lowest first."""

    values: Array
    is_tied: Mask  # whether several rows have it
    mass: Array  # its weight, when each channel weighs 1 in all


def _distinct_values(values: Array, channel: Ints) -> _DistinctValues:
    ordered = values + 0.0  # which turns -0.0 into 0.0
    is_start, weights = run_starts(ordered), _balancing_weights(channel)
    if is_start.all():
        return _DistinctValues(values=ordered, is_tied=~is_start, mass=weights)
    starts = np.flatnonzero(is_start)
    rows_of_each = np.diff(starts, append=len(values))
    mass = np.add.reduceat(weights, starts)
    return _DistinctValues(values=ordered[starts], is_tied=rows_of_each > 1, mass=mass)


def _at_quantiles(mass: Array, count: int) -> Mask:
    """Marks the first value, the last, and each at which the cumulative share rounds to a new multiple of 1 / count."""
    nearest_multiple = np.floor(mass.cumsum() / mass.sum() * count + 0.5)
    chosen: Mask = np.diff(nearest_multiple, prepend=0) > 0
    chosen[0] = chosen[-1] = True
    return chosen


def grid_with_table(fixed: Array, free: Array, entries: int) -> Grid:
    """A grid with a lookup table of about `entries` entries.

    The `fixed` edges stay where they are. The `free` ones, which are sorted, may move a little to suit the table.
    """
    lowest, highest = _bits_of_bulk(fixed, free)
    shift = max(1, (highest - lowest).bit_length() - entries.bit_length())
    # One more entry at either end takes all values beyond the bulk.
    first = (lowest >> shift) - 1
    last = (highest >> shift) + 1
    edges = np.unique(np.append(fixed, _moved_to_entry_starts(free, shift)))
    return Grid(edges=edges, table=_lookup_table(edges, first, last, shift), first=first, shift=shift)


def _bits_of_bulk(fixed: Array, free: Array) -> tuple[int, int]:
    """The range that the table covers, as ordered bits.

    It leaves out the extreme edges: a few zeros or outliers would stretch it over hundreds of powers of two.
    """
    if len(free):
        ends = np.quantile(free, [0.001, 0.999], method="nearest")
    else:
        ends = np.quantile(fixed, [0.02, 1], method="nearest")
    lowest, highest = _ordered_bits(ends)
    return int(lowest), int(highest)


def _moved_to_entry_starts(edges: Array, shift: int) -> Array:
    """An edge that is alone in its table entry moves to the entry's start, so that no search is needed there."""
    entries = _ordered_bits(edges) >> shift
    first_in_entry = run_starts(entries)
    last_in_entry = run_starts(entries[::-1])[::-1]
    return np.where(first_in_entry & last_in_entry, _from_bits(entries << shift), edges)


def _lookup_table(edges: Array, first: int, last: int, shift: int) -> NDArray[np.int32]:
    """For the leading bits from `first` to `last`: the level, which is the number of edges up to there, or _SEARCH."""
    edge_bits = np.clip(_ordered_bits(edges), first << shift, last << shift)
    entry_of_edge = (edge_bits >> shift) - first
    table = np.bincount(entry_of_edge, minlength=last - first + 1).cumsum().astype(np.int32)
    trailing_bits = edge_bits & ((1 << shift) - 1)
    # An edge inside an entry, rather than at its start, divides it between two levels.
    table[entry_of_edge[trailing_bits > 0]] = _SEARCH
    table[0] = table[-1] = _SEARCH
    return table


def make_bins(grid: Grid, levels: Ints, channel: Ints, codes: Ints, slices: int, fine: int, coarse: int) -> LevelBins:
    """Bins for a grouping of `slices` slices, with up to about `fine` fine levels, and `coarse` coarse ones.

    `levels`, `channel` and `codes` give each sampled row's grid level, channel and slice.
    """
    low = np.append(-np.inf, grid.edges)
    high = np.append(np.nextafter(grid.edges, -np.inf), np.inf)
    overall = _balanced(np.bincount(channel * len(low) + levels, minlength=2 * len(low)).reshape(2, -1))

    thinned = None
    if len(low) > fine and len(levels):
        is_start = _fine_level_starts(overall, holds_one_value=low == high, fine=fine)
        starts = np.flatnonzero(is_start)
        ends = np.append(starts[1:], len(low)) - 1
        thinned = (is_start.cumsum() - 1).astype(np.int32)
        levels = thinned.take(levels)
        overall = np.add.reduceat(overall, starts)
        low = low[starts]
        high = high[ends]

    cells = (channel * slices + codes) * len(low) + levels
    rows = np.bincount(cells, minlength=2 * slices * len(low)).reshape(2, slices, -1)
    sampled_rows = rows.sum(axis=(0, 2))[:, None]
    # Each slice's sampled distribution is shrunk towards the overall one where it has few rows.
    mass = _balanced(rows) + _PRIOR_ROWS / (sampled_rows + _PRIOR_ROWS) * overall + _LEAST_MASS
    to_coarse = _coarse_level_of(mass, sampled_rows, coarse)
    finite_low = np.clip(low, grid.edges[0], None)
    typical = _mean_by_coarse_level(finite_low, mass, to_coarse, coarse)
    return LevelBins(thinned=thinned, low=low, high=high, coarse=to_coarse, coarse_levels=typical)


def _fine_level_starts(mass: Array, holds_one_value: Mask, fine: int) -> Mask:
    """[grid level]: where each of about `fine` levels of equal mass starts."""
    at_quantile = run_starts(np.floor(_mid_ranks(mass) * fine))
    # A tied value that would fill a fine level keeps one to itself, also from neighbours that the sample lacks.
    is_heavy_tie = (mass > mass.sum() / fine) & holds_one_value
    follows_heavy_tie = np.append(False, is_heavy_tie[:-1])
    return np.asarray(at_quantile | is_heavy_tie | follows_heavy_tie)


def _coarse_level_of(mass: Array, sampled_rows: Ints, coarse: int) -> NDArray[np.uint8]:
    """[slice, fine level]: equal steps in the sum of a level's rank and of that rank's logit, each scaled to 0..1.

    The logit makes coarse levels narrow in the tails, where top shares and rare cases are.
    """
    rank = _mid_ranks(mass)
    least_rank = 0.5 / (sampled_rows + 1)  # the sample cannot tell ranks apart that are nearer to 0 or 1
    clipped = np.clip(rank, least_rank, 1 - least_rank)
    logit = np.log(clipped / (1 - clipped))
    largest_logit = np.log((1 - least_rank) / least_rank)  # 0 for a slice without sampled rows
    scaled_logit = np.nan_to_num(ratio(logit, 2 * largest_logit)) + 0.5
    position = (rank + scaled_logit) * (coarse / 2)
    return np.asarray(np.clip(position, 0, coarse - 1), dtype=np.uint8)


def _mean_by_coarse_level(values: Array, mass: Array, to_coarse: NDArray[np.uint8], coarse: int) -> Array:
    """[slice, coarse level]: the mean of the fine levels' `values`, weighted by `mass`; 0 where there are none."""
    slices = len(mass)
    cells = (to_coarse + coarse * np.arange(slices)[:, None]).ravel()
    value_sums = np.bincount(cells, weights=(mass * values).ravel(), minlength=slices * coarse)
    mass_sums = np.bincount(cells, weights=mass.ravel(), minlength=slices * coarse)
    return np.nan_to_num(ratio(value_sums, mass_sums)).reshape(slices, coarse)


def _balancing_weights(groups: Ints) -> Array:
    """[row]: 1 / the size of the row's group, so that every group weighs 1."""
    return np.asarray(ratio(1.0, np.bincount(groups)).take(groups))


def _balanced(rows: Ints) -> Array:
    """From the rows in [channel, ..., level] to the mass in [..., level], when each channel weighs 1 in all."""
    return np.asarray((rows / np.maximum(1, rows.sum(axis=-1, keepdims=True))).sum(axis=0))


def _mid_ranks(mass: Array) -> Array:
    """[..., level]: the share of the mass that lies below each level's middle."""
    up_to = mass.cumsum(axis=-1)
    all_mass = up_to[..., -1:]
    return np.asarray((up_to - mass / 2) / all_mass)


def _ordered_bits(values: Array) -> Ints:
    """Integers in the same order as the floats; -0 and 0 are one.

    Read as integers, the bits of positive floats are in order already, and those of negative ones in reverse.
    """
    bits = values.view(np.int64)
    if not len(bits) or bits.min() >= 0:
        return bits
    return np.where(bits < 0, _LOWEST_INT - bits, bits)


def _from_bits(bits: Ints) -> Array:
    """The inverse of `_ordered_bits`."""
    return np.where(bits < 0, _LOWEST_INT - bits, bits).view(np.float64)
