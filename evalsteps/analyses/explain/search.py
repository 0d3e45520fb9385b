"""Choosing candidate segments on a sample. Nothing here is evidence: `confirm` tests them on other rows.

Sums are [source, moment, ...]. The sources are the data and, if there is one, the reference. The moments are Σ w, Σ w²
and Σ w x, for a row's weight w and its value x in standard deviations.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

import numpy as np

from evalsteps.analyses.explain.bins import Bins, Condition, RuleRanges
from evalsteps.support.arrays import Array, Ints, Mask

MOST_CANDIDATES = 8
FEWEST_ROWS = 10  # of a segment in either half, in each source
LARGEST_SHARE = 2 / 3
LEAST_Z = 3.0
PAIRED_COLUMNS = 24  # of more columns than this, only the most telling are tried in pairs
PAIRED_CATEGORIES = 40
SEEDS = 4  # the pairs whose ranges are refined in each round
SECOND_BOUND = 6.0  # what a range with two ends must add to z² over one with a single end


@dataclass(frozen=True)
class Drawn:
    """One source's rows to choose on."""

    values: Array
    weights: Array
    places: Mapping[str, Ints]  # by column, each row's bin


@dataclass(frozen=True)
class Candidate:
    conditions: tuple[Condition, ...]
    sign: int  # 1 if its values are too high, -1 if too low


def is_new(rows: Array, all_rows: Array) -> Mask:
    """Whether the reference has too few such rows to compare with, and far fewer than it should. Both are by source."""
    expected = rows[0] / all_rows[0] * all_rows[1]
    return np.asarray((rows[1] < FEWEST_ROWS) & (rows[1] + 1 < expected / 10))


def candidates(sources: Sequence[Drawn], columns: Sequence[Bins], signs: Sequence[int]) -> list[Candidate]:
    """The candidate segments, strongest first.

    Each one's rows are set aside before the next is sought, so none repeats another.
    """
    search = _Search(sources, columns, signs)
    found: list[Candidate] = []
    while len(found) < MOST_CANDIDATES and (best := search.best()):
        found.append(best)
        search.set_aside(best)
    return found


def _z(inside: Array, whole: Array, may_be_new: bool) -> Array:
    """How many standard errors the segments' means are too high, or NaN for those that cannot be judged.

    That is against the other rows. With a reference it is the rise since then: the lesser of the segment's own, and of
    that beyond the other rows' rise, or 0 if they differ in sign. Only a single condition may be new: beside a new
    year, any old weakness would pass for new.
    """
    whole = whole.reshape(*whole.shape, *[1] * (inside.ndim - 2))
    (mean, variance), (rest, rest_variance) = _mean(inside), _mean(whole - inside)
    rows = np.nan_to_num(1 / variance)
    can_be_judged = (rows[0] >= FEWEST_ROWS) & (inside[0, 0] <= LARGEST_SHARE * whole[0, 0])
    z = (mean[0] - rest[0]) / np.sqrt(variance[0] + rest_variance[0])
    if len(inside) == 2:
        rise, of_rise = mean[0] - mean[1], variance[0] + variance[1]
        own = rise / np.sqrt(of_rise)
        beyond = (rise - (rest[0] - rest[1])) / np.sqrt(of_rise + rest_variance[0] + rest_variance[1])
        lesser = np.maximum(np.minimum(own, beyond), 0) + np.minimum(np.maximum(own, beyond), 0)
        compared = np.where(rows[1] >= FEWEST_ROWS, lesser, np.nan)
        z = np.where(is_new(rows, 1 / _mean(whole)[1]), z, compared) if may_be_new else compared
    return np.where(can_be_judged, z, np.nan)


def _mean(sums: Array) -> tuple[Array, Array]:
    """[source, ...]: the mean and its variance. Weights average 1, so next to none is what subtraction left over."""
    weight = np.where(sums[:, 0] > 1e-6, sums[:, 0], np.nan)
    return sums[:, 2] / weight, sums[:, 1] / np.square(weight)


class _Axis:
    """The conditions that are tried on a column, as runs of its cells. A cell is a bin, or a run of bins."""

    def __init__(self, bins: Bins, is_coarse: bool, columns: int) -> None:
        self.column = bins.column
        if isinstance(bins, RuleRanges):
            starts = bins.coarse_starts if is_coarse else np.arange(bins.empty)
            first, last = np.triu_indices(len(starts))
            has_two_ends = (first > 0) & (last < len(starts) - 1) & (first < last)
            cells = len(starts)
        else:
            first = last = np.arange(min(bins.empty, PAIRED_CATEGORIES) if is_coarse else bins.empty)
            starts = np.arange(min(bins.empty, len(first) + 1))  # the rarer categories share a cell
            has_two_ends, cells = np.zeros(len(first), bool), len(starts)
        self.starts = np.array([*starts, bins.empty, bins.empty + 1])
        self.first, self.last = np.append(first, cells), np.append(last, cells)  # and the empty cells
        self.cell_of_bin = self.starts.searchsorted(np.arange(bins.count), side="right") - 1
        # The best of n tries reaches a z² of about 2 ln n by chance, so a condition must add more than that.
        self.price = 2 * math.log(columns * cells) + 4 + SECOND_BOUND * np.append(has_two_ends, False)

    def runs(self, sums: Array, axis: int) -> Array:
        """From sums by cell along that axis, to sums by condition."""
        running = sums.cumsum(axis)
        return np.asarray(running.take(self.last, axis) - (running - sums).take(self.first, axis))

    def condition(self, place: int) -> Condition:
        return Condition(self.column, int(self.starts[self.first[place]]), int(self.starts[self.last[place] + 1]) - 1)


@dataclass(frozen=True)
class _Scored:
    score: float  # z², less the price of the conditions
    z: float
    conditions: tuple[Condition, ...]


class _Search:
    def __init__(self, sources: Sequence[Drawn], columns: Sequence[Bins], signs: Sequence[int]) -> None:
        self._sources, self._signs = sources, signs
        self._fine = {bins.column: _Axis(bins, False, len(columns)) for bins in columns}
        self._coarse = {bins.column: _Axis(bins, True, len(columns)) for bins in columns}
        values = np.concatenate([source.values for source in sources])
        self._moments = []
        for source in sources:
            weights = source.weights / source.weights.mean()
            self._moments.append(
                np.stack([weights, weights**2, weights * (source.values - values.mean()) / values.std()])
            )
        self._are_unweighted = all((source.weights == source.weights[0]).all() for source in sources)
        self._left = [np.ones(len(source.values), bool) for source in sources]
        self._whole = np.stack([moments.sum(axis=1) for moments in self._moments])
        self._singles = {column: self._tables([(axis,)], self._left)[0] for column, axis in self._fine.items()}

    @cached_property
    def _pairs(self) -> dict[tuple[_Axis, ...], Array]:
        def score(column: str) -> float:
            return self._best_in(self._singles[column], (self._fine[column],)).score

        telling = sorted(self._fine, key=score, reverse=True)[:PAIRED_COLUMNS]
        pairs = list(combinations([axis for column, axis in self._coarse.items() if column in telling], 2))
        return dict(zip(pairs, self._tables(pairs, self._left), strict=True))

    def best(self) -> Candidate | None:
        found = [
            self._best_in(table, (self._fine[column],), may_be_new=True) for column, table in self._singles.items()
        ]
        seeds = sorted(
            (self._best_in(table, axes) for axes, table in self._pairs.items()), key=lambda each: -each.score
        )
        found += [self._refined(seed) for seed in seeds[:SEEDS] if seed.z]
        best = max(found, key=lambda each: each.score)
        return (
            Candidate(best.conditions, 1 if best.z > 0 else -1) if abs(best.z) >= LEAST_Z and best.score > 0 else None
        )

    def set_aside(self, candidate: Candidate) -> None:
        taken = self._rows_in(candidate.conditions)
        for tables, keys in ((self._pairs.values(), self._pairs), (self._singles.values(), self._each_column())):
            for table, less in zip(tables, self._tables(list(keys), taken), strict=True):
                table -= less
        for source, rows in enumerate(taken):
            self._whole[source] -= self._moments[source][:, rows].sum(axis=1)
            self._left[source] &= ~rows

    def _each_column(self) -> Iterator[tuple[_Axis, ...]]:
        return ((axis,) for axis in self._fine.values())

    def _refined(self, seed: _Scored) -> _Scored:
        """Holds one condition and finds the best other among all its column's bins, in turn."""
        best, prices = seed, [0.0, 0.0]
        for turn in (0, 1, 0, 1):
            held, axis = best.conditions[1 - turn], self._fine[best.conditions[turn].column]
            free = self._best_in(self._tables([(axis,)], self._rows_in([held]))[0], (axis,))
            if not free.z:
                return seed
            prices[turn] = free.z**2 - free.score
            conditions = (held, *free.conditions) if turn else (*free.conditions, held)
            best = _Scored(free.z**2 - sum(prices), free.z, conditions)
        return best

    def _best_in(self, table: Array, axes: Sequence[_Axis], may_be_new: bool = False) -> _Scored:
        price = np.zeros(())
        for place, axis in enumerate(axes):
            table, price = axis.runs(table, 2 + place), np.add.outer(price, axis.price)
        z = np.nan_to_num(_z(table, self._whole, may_be_new), posinf=0, neginf=0)
        if len(self._signs) == 1:
            z = np.where(z * self._signs[0] > 0, z, 0)
        scores = np.square(z) - price
        at = np.unravel_index(scores.round(6).argmax(), scores.shape)  # so that rounding errors break no tie
        return _Scored(round(float(scores[at]), 6), float(z[at]), tuple(map(_Axis.condition, axes, map(int, at))))

    def _rows_in(self, conditions: Sequence[Condition]) -> list[Mask]:
        """For each source, the remaining rows that meet the conditions."""
        masks = [left.copy() for left in self._left]
        for mask, source in zip(masks, self._sources, strict=True):
            for each in conditions:
                mask &= (source.places[each.column] >= each.first) & (source.places[each.column] <= each.last)
        return masks

    def _tables(self, wanted: Sequence[tuple[_Axis, ...]], masks: Sequence[Mask]) -> list[Array]:
        """For each one or two axes, the sums of the marked rows: [source, moment, cell] or [..., cell, cell]."""
        tables = [np.zeros((len(masks), 3, *(len(axis.starts) for axis in axes))) for axes in wanted]
        for place, (source, mask) in enumerate(zip(self._sources, masks, strict=True)):
            rows = np.flatnonzero(mask)
            moments = self._moments[place].take(rows, axis=1)
            cells = {axis: axis.cell_of_bin[source.places[axis.column][rows]] for axis in set().union(*wanted)}
            for axes, table in zip(wanted, tables, strict=True):
                flat = cells[axes[0]] if len(axes) == 1 else cells[axes[0]] * table.shape[-1] + cells[axes[1]]
                sums = table[place].reshape(3, -1)
                for moment in (0, 2) if self._are_unweighted else (0, 1, 2):
                    sums[moment] = np.bincount(flat, moments[moment], sums.shape[1])
                if self._are_unweighted:
                    sums[1] = sums[0]
        return tables
