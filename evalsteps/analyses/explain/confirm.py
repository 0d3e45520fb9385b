"""Testing the candidates on the half of the buckets that did not choose them, and their figures on all rows."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import special

from evalsteps.analyses.explain.passes import BUCKETS
from evalsteps.analyses.explain.search import FEWEST_ROWS, is_new
from evalsteps.engine import intervals
from evalsteps.metrics import Metric
from evalsteps.support.arrays import Array, ratio, with_replicates

CHOOSING_BUCKETS = BUCKETS // 2  # the first ones
FALSE_FINDINGS = 0.025  # the most that the chance of confirming any candidate may be, where none is worse
_ROUNDING = 1e-10


@dataclass(frozen=True)
class Group:
    """Some rows of one source."""

    moments: Array  # [moment, bucket]: their number, Σ w, Σ w², Σ w x and Σ w x²

    def __sub__(self, other: "Group") -> "Group":
        return Group(self.moments - other.moments)

    @property
    def confirming(self) -> "Group":
        return Group(self.moments[:, CHOOSING_BUCKETS:])

    @property
    def rows(self) -> int:
        return int(self.moments[0].sum())

    @property
    def weight(self) -> float:
        return float(self.moments[1].sum())

    @property
    def mean(self) -> float:
        return float(ratio(self.moments[3].sum(), self.weight))

    @property
    def effective_rows(self) -> float:
        """(Σ w)² / Σ w² (Kish, 1965)."""
        return float(ratio(np.square(self.weight), self.moments[2].sum()))

    def variance_of_rows(self, centre: float) -> float:
        return float(ratio(self.moments[4].sum(), self.weight)) - 2 * centre * self.mean + centre * centre

    def variance_of_mean(self, centre: float) -> float:
        """Σ (Σ w (x - centre))² / (Σ w)², with the inner sums by bucket, which allows for weights and clusters."""
        return float(ratio(np.square(self.moments[3] - centre * self.moments[1]).sum(), np.square(self.weight)))


def gap(first: Group, second: Group) -> tuple[float, float]:
    """The first mean minus the second, and the variance that this has if they are really the same.

    Deviations are from the common mean, as in a score test, so a few clusters that are all wrong prove little. Neither
    group is taken to vary less than independent rows of both would, or a few rows without an error would seem certain.
    """
    both = Group(first.moments + second.moments)
    centre = both.mean
    of_a_row = both.variance_of_rows(centre)
    variance = sum(max(each.variance_of_mean(centre), of_a_row / each.effective_rows) for each in (first, second))
    difference = first.mean - second.mean
    return difference if abs(difference) > _ROUNDING * abs(centre) else 0.0, variance


def lacks_reference(inside: Sequence[Group], whole: Sequence[Group]) -> bool:
    """Whether the segment is new since the reference. Each argument has a group for each source."""
    rows = [np.array([each.confirming.rows for each in groups], float) for groups in (inside, whole)]
    return len(inside) == 2 and bool(is_new(*rows))


def is_confirmed(inside: Sequence[Group], among: Sequence[Group], sign: int, tested: int) -> bool:
    """Whether the rows `inside` are worse than the others `among` them. Both are by source.

    Given a reference, they must instead be worse than they were there, and by more than the others are. The tests are
    one-sided, at FALSE_FINDINGS / tested (Bonferroni).
    """
    rest = [(whole - part).confirming for whole, part in zip(among, inside, strict=True)]
    inside = [part.confirming for part in inside]
    if min(group.rows for group in (*inside, *rest)) < FEWEST_ROWS:
        return False
    if len(inside) == 1:
        tests = [gap(inside[0], rest[0])]
    else:
        (own, variance), (others, their_variance) = gap(*inside), gap(*rest)
        tests = [(own, variance), (own - others, variance + their_variance)]
    least = -special.ndtri(FALSE_FINDINGS / tested)
    return all(sign * difference > least * np.sqrt(variance) for difference, variance in tests)


def interval_of(group: Group, metric: Metric, are_rows_equal: bool) -> tuple[float, float]:
    """The 95% interval of its mean, in the metric's shape."""
    counts, weights, _, sums, _ = group.moments
    spread = intervals.jackknife(ratio(with_replicates(sums), with_replicates(weights))[None], (counts > 0).sum()[None])
    mean, z = np.array([group.mean]), intervals.z_for(0.95)
    rows = np.array([group.rows], float)
    if not are_rows_equal:
        rows = np.minimum(rows, intervals.effective_rows(with_replicates(weights)[None]))
    if metric.shape == "proportion":
        low, high = intervals.of_proportion(mean.clip(0, 1), None if are_rows_equal else spread, rows, z)
    else:
        low, high = intervals.on_line(mean, spread, z, abs(mean), rows)
    return float(low.clip(*metric.range)[0]), float(high.clip(*metric.range)[0])


def interval_of_change(now: Group, then: Group) -> tuple[float, float]:
    """The 95% interval of the difference between the means of two independent sources."""
    buckets = min(int((each.moments[0] > 0).sum()) for each in (now, then))
    variance = sum(each.variance_of_mean(each.mean) for each in (now, then)) * ratio(buckets, buckets - 1)
    margin = float(intervals.student(intervals.z_for(0.95), buckets - 1) * np.sqrt(variance))
    margin += _ROUNDING * abs(then.mean)
    return now.mean - then.mean - margin, now.mean - then.mean + margin
