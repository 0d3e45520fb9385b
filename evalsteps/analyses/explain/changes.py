"""A change since the reference, split into a shifted mix and a change among like rows."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np

from evalsteps.analyses.explain.bins import Bins, RuleRanges
from evalsteps.result.causes import Change, Shift
from evalsteps.support.arrays import Array, ratio

LEAST_SHARED = 0.5  # of the weight. A column such as the year, whose values are all new, says nothing of a mix.


@dataclass(frozen=True)
class Split:
    bins: Bins
    shares: Array  # [source, bin], the data first
    means: Array

    @classmethod
    def of(cls, bins: Bins, sums: Array) -> "Split":
        """`sums` is [source, Σ w and Σ w x, bin].

        A bin that is on one side only has no change of its own, so it is given the same mean on the other.
        """
        weights = sums[:, 0]
        means = ratio(sums[:, 1], weights)
        means = np.nan_to_num(np.where(weights > 0, means, means[::-1]))
        return cls(bins, weights / weights.sum(axis=1, keepdims=True), means)

    @property
    def change(self) -> Change:
        """Kitagawa's (1955) decomposition: Σ Δshare × the mean of the two values, and Σ Δvalue × that of the shares."""
        mix = (self.shares[0] - self.shares[1]) @ self.means.mean(axis=0)
        within = (self.means[0] - self.means[1]) @ self.shares.mean(axis=0)
        return Change(column=self.bins.column, mix=float(mix) + 0.0, within=float(within) + 0.0)

    @property
    def is_comparable(self) -> bool:
        return bool(self.shares[:, (self.shares > 0).all(axis=0)].sum(axis=1).min() >= LEAST_SHARED)

    def shift(self, sign: int) -> Shift:
        """The bin, or the run of ranges, that moves the mix furthest in the direction of `sign`."""
        values, moved = self.means.mean(axis=0), self.shares[0] - self.shares[1]
        effects = sign * moved * (values - values @ self.shares.mean(axis=0))
        runs = [(place, place) for place in range(self.bins.empty + 1)]
        if isinstance(self.bins, RuleRanges):
            longer = combinations(range(self.bins.empty), 2)
            runs += [
                (first, last) for first, last in longer if abs(np.sign(moved[first : last + 1]).sum()) > last - first
            ]
        # Rows that became more common are the plainer story, so they count double.
        first, last = max(runs, key=lambda run: effects[run[0] : run[1] + 1].sum() * (1 + (moved[run[0]] > 0)))
        share, reference_share = self.shares[:, first : last + 1].sum(axis=1).tolist()
        rule = self.bins.formula(first, last)
        return Shift(column=self.bins.column, rule=rule, share=share, reference_share=reference_share)
