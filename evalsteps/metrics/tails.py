"""What a sum may lack, where a few large rows decide it.

A sample that happens to lack its large rows has a low sum and a small standard error at once, so the jackknife cannot
see the gap. A kind of row that was seen 0 times may be expected up to k = -ln(α / 2) times, which is 3.7 at 95%
(Garwood, 1936). So an interval reaches at least as far as k more of the largest rows that could have occurred would
move the figure. Fay and Feuer (1997) allow for the largest weight in the same way.

A sum's `Tail` lists the *scenarios*: what those rows would add to it. All sums of a formula take the scenario of the
same place together, so that one missed fraud adds to the model's cost and to that of treating no one.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from evalsteps.metrics.axes import replicates, total_column
from evalsteps.metrics.base import View
from evalsteps.metrics.rows import Rows, Sum
from evalsteps.support.arrays import Array, Ints, ratio

peak = partial(Sum, peak=True, with_replicates=False)


def unseen_rows(z: float) -> float:
    """The k of the module's formula, given the normal quantile z."""
    return -math.log(math.erfc(z / math.sqrt(2)) / 2)


def _regret(rows: Rows) -> Array:
    return rows.costliest.regret if rows.weight is None else rows.costliest.regret * rows.weight


_STAKE = peak("largest mistake", term=_regret, split=lambda rows: (rows.costliest.decision, rows.classes), shared=True)


@dataclass(frozen=True)
class CostlyMistakes:
    """The tail of a cost: the mistakes that would have cost most, whether they were made or avoided.

    There is a scenario for each of a slice's two costliest wrong decisions. Every policy is taken to make the mistake,
    so a comparison of two is left as it is. `always` is the one decision of a baseline that can make no other.
    """

    always: int | None = None

    def sums(self, classes: int) -> Sequence[Sum]:
        return [_STAKE] if classes else []

    def scenarios(self, view: View, of: Sum, z: float) -> Sequence[Array]:
        stakes = np.nan_to_num(view[_STAKE])  # [wrong decision, slice, 1]
        decisions = view.once(CostlyMistakes, lambda: np.argsort(-stakes, axis=0, kind="stable")[:2])
        amounts = unseen_rows(z) * np.take_along_axis(stakes, decisions, axis=0)
        if self.always is not None:
            return list(amounts * (decisions == self.always))
        is_first_part = np.arange(len(view[of]))[:, None, None] == 0  # the parts of a cost are only ever added up
        return [amount * is_first_part for amount in amounts]


def _by_binary_label(rows: Rows) -> tuple[Ints, int]:
    return (rows.label, 2) if rows.classes == 2 else (np.zeros(len(rows.label), np.int8), 1)


@dataclass(frozen=True)
class LargeTerms:
    """The tail of an own metric's sum: its highest and its lowest term, among the rows of each binary label.

    Such a row takes the place of an average one: k × its class's mean weight × (its term - the mean term).
    """

    highest: Sum
    negated_lowest: Sum
    weight: Sum
    rows: Sum

    @classmethod
    def of(cls, term: Callable[[Rows], Array], weight: Sum) -> "LargeTerms":
        by_label = partial(Sum, split=_by_binary_label, weighted_by=weight.weighted_by, with_replicates=False)

        def counts(rows: Rows) -> Array | None:
            weights = rows.weight if weight.weighted_by == "weight" else rows.sample_weight
            return None if weights is None else weights > 0

        return cls(
            highest=by_label("highest term", term=term, peak=True),
            negated_lowest=by_label("lowest term", term=lambda rows: -term(rows), peak=True),
            weight=by_label("weight by label", shared=True),
            rows=by_label("rows by label", term=counts, weighted_by="nothing", shared=True),
        )

    def sums(self, classes: int) -> Sequence[Sum]:
        return [self.highest, self.negated_lowest, self.weight, self.rows]

    def scenarios(self, view: View, of: Sum, z: float) -> Sequence[Array]:
        weights = view[self.weight]  # [label, slice, 1]
        mean = ratio(total_column(view[of]), weights.sum(axis=0))
        extremes = np.stack([view[self.highest], -view[self.negated_lowest]])
        added = unseen_rows(z) * ratio(weights, view[self.rows]) * (extremes - mean)
        return list(np.nan_to_num(added, posinf=0, neginf=0).reshape(-1, *mean.shape))


@dataclass(frozen=True)
class QuietArms:
    """The tail of a sum by a trial's arm. A thin arm that lacks its large buyers looks quieter than it is.

    An arm of n rows may move its mean by z σ / √n, with the σ of all arms pooled, but by no more than k of the trial's
    most extreme outcomes would move it. That cap keeps the move to the tail's side, and away from light tails. The
    scenarios move the control's mean, or else the other arms', up or down.
    """

    control: int  # its place among the arms. The parts before it are not compared.
    extremes: tuple[Sum, Sum]  # the highest outcome of any arm, and the negated lowest
    weight: Sum  # by arm, like the rows
    rows: Sum

    def sums(self, classes: int) -> Sequence[Sum]:
        return self.extremes

    def scenarios(self, view: View, of: Sum, z: float) -> Sequence[Array]:
        weight = total_column(view[self.weight])  # [arm, slice, 1]
        arm = np.arange(len(weight))[:, None, None]
        rows = total_column(view[self.rows]) * (weight > 0) * (arm >= self.control)
        mean = ratio(total_column(view[of]), weight)
        residuals = replicates(view[of] - mean * view[self.weight])  # each bucket's, negated
        variances = rows * ratio(np.square(residuals).sum(axis=-1, keepdims=True), np.square(weight))
        pooled = ratio(np.nansum(rows * variances, axis=0), rows.sum(axis=0))
        most = z * np.sqrt(ratio(pooled, rows))
        extremes = np.stack([view[self.extremes[0]], -view[self.extremes[1]]])[:, None]
        moves = np.clip(unseen_rows(z) * ratio(extremes - mean, rows), -most, most)
        moved = (arm == self.control, arm > self.control)
        return [added * arms for added in np.nan_to_num(moves * weight) for arms in moved]
