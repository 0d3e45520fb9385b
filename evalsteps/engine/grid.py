"""Bins for scores and errors. They follow the sample's quantiles, so tiny or crowded values lose nothing."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from evalsteps.support.arrays import Array, Ints, ratio, run_starts


@dataclass(frozen=True)
class Grid:
    """Level i holds the values from edges[i - 1] up to, but without, edges[i].

    A binary search over that many edges is slow, so most values are looked up by their leading bits.
    """

    edges: Array
    table: NDArray[np.int32] | None = None  # the level of each run of bits; -1 where an edge lies within it
    first: int = 0
    shift: int = 0

    def levels(self, values: Array) -> Ints:
        if self.table is None:
            return self.edges.searchsorted(values, "right").astype(np.int32)
        cells = _ordered_bits(values) >> self.shift
        cells -= self.first
        levels: Ints = self.table.take(cells, mode="clip")
        unsure = np.flatnonzero(levels < 0)
        levels[unsure] = self.edges.searchsorted(values[unsure], "right")
        return levels


@dataclass(frozen=True)
class LevelBins:
    """One grouping's share of a grid: fewer levels if it has many slices, and for each slice a few coarse ones."""

    thinned: Ints | None  # from the grid's levels to these
    low: Array
    high: Array
    coarse: NDArray[np.uint8]  # [slice, level]
    coarse_levels: Array  # [slice, coarse level]: a typical value


def make_grid(values: Array, channel: Ints, count: int, with_table: bool) -> Grid:
    """About `count` levels, as many for the rarer channel as for the other. A tied value gets a level of its own."""
    if not len(values):
        return Grid(np.zeros(1))
    order = values.argsort()
    ordered = values[order] + 0.0
    starts = np.flatnonzero(run_starts(ordered))
    distinct, tied = ordered[starts], np.diff(starts, append=len(values)) > 1
    mass = np.add.reduceat(_even_shares(channel)[order], starts)
    chosen = np.diff(np.floor(mass.cumsum() / mass.sum() * count + 0.5), prepend=0) > 0
    chosen[[0, -1]] = True
    fixed = np.concatenate([distinct[chosen & tied], np.nextafter(distinct[chosen & tied], np.inf)])
    free = distinct[chosen & ~tied]
    return grid_with_table(fixed, free, 16 * count) if with_table else Grid(np.unique(np.append(fixed, free)))


def grid_with_table(fixed: Array, free: Array, entries: int) -> Grid:
    """The `free` edges, which are sorted, move to where a table entry starts, so that no search is needed there."""
    # The table covers the bulk. A few zeros or outliers must not stretch it over hundreds of powers of two.
    span = _ordered_bits(np.quantile(*((free, [0.001, 0.999]) if len(free) else (fixed, [0.02, 1])), method="nearest"))
    shift = max(1, (int(span[1]) - int(span[0])).bit_length() - entries.bit_length())
    first, last = int(span[0] >> shift) - 1, int(span[1] >> shift) + 1
    cells = _ordered_bits(free) >> shift
    alone = run_starts(cells) & run_starts(cells[::-1])[::-1]
    edges = np.unique(np.append(fixed, np.where(alone, _from_bits(cells << shift), free)))
    borders = np.clip(_ordered_bits(edges), first << shift, last << shift)
    table = np.bincount((borders >> shift) - first, minlength=last - first + 1).cumsum().astype(np.int32)
    table[(borders[borders & ((1 << shift) - 1) > 0] >> shift) - first] = -1
    table[[0, -1]] = -1
    return Grid(edges, table, first, shift)


def make_bins(grid: Grid, levels: Ints, channel: Ints, codes: Ints, slices: int, fine: int, coarse: int) -> LevelBins:
    """`levels`, `channel` and `codes` are the sample's."""
    low, high = np.append(-np.inf, grid.edges), np.append(np.nextafter(grid.edges, -np.inf), np.inf)
    overall = np.bincount(levels, _even_shares(channel), len(low))
    thinned = None
    if len(low) > fine and len(levels):
        starts = run_starts(np.floor(_midpoints(overall) * fine))
        # A tied value keeps its level to itself, also from unsampled neighbours.
        heavy = (overall > overall.sum() / fine) & (low == high)
        starts |= heavy | np.append(False, heavy[:-1])
        thinned, at = (starts.cumsum() - 1).astype(np.int32), np.flatnonzero(starts)
        levels, overall = thinned[levels], np.add.reduceat(overall, at)
        low, high = low[at], high[np.append(at[1:] - 1, -1)]
    typical = np.clip(low, grid.edges[0], None)
    seen = np.bincount(codes, minlength=slices)[:, None]
    own = np.bincount(codes * len(low) + levels, _even_shares(2 * codes + channel), slices * len(low))
    # A slice with few sampled rows leans on the overall distribution.
    mass = own.reshape(slices, -1) + 10 / (seen + 10) * overall + 1e-12
    position = _midpoints(mass)
    # Half of the bins go by the logit, which makes them narrow in the tails, where top shares and rare cases are.
    edge = 0.5 / (seen + 1)
    odds = np.clip(position, edge, 1 - edge)
    position += np.nan_to_num(ratio(np.log(odds / (1 - odds)), 2 * np.log((1 - edge) / edge))) + 0.5
    table = np.clip(position * (coarse / 2), 0, coarse - 1).astype(np.uint8)
    cells = (table + coarse * np.arange(slices)[:, None]).ravel()
    sums = [np.bincount(cells, each.ravel(), slices * coarse) for each in (mass * typical, mass)]
    return LevelBins(thinned, low, high, table, np.nan_to_num(ratio(*sums)).reshape(slices, coarse))


def _even_shares(groups: Ints) -> Array:
    return np.asarray(1 / np.bincount(groups)[groups])


def _midpoints(mass: Array) -> Array:
    up_to = mass.cumsum(-1)
    return np.asarray((up_to - mass / 2) / up_to[..., -1:])


def _ordered_bits(values: Array) -> NDArray[Any]:
    """Integers in the same order as the floats; -0 and 0 are one."""
    bits = values.view(np.int64)
    if not len(bits) or bits.min() >= 0:
        return bits
    return np.where(bits < 0, np.iinfo(np.int64).min - bits, bits)


def _from_bits(bits: NDArray[Any]) -> Array:
    return np.where(bits < 0, np.iinfo(np.int64).min - bits, bits).view(np.float64)
