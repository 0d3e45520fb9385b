"""From jackknife replicates to an interval, in the shape that the metric declares.

Unless a function says otherwise, its arrays are [..., slice], and so are its bounds. `z` is the normal quantile of the
confidence level, t is Student's with the same tail, and `rows` is the effective number of rows.
"""

import math
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np
from scipy import special

from evalsteps.metrics.axes import replicates, total_column
from evalsteps.support.arrays import Amount, Array, ratio

Bounds = tuple[Array, Array]
FEW_EVENTS = 10  # a variance or a skew from fewer events or buckets than this is mostly noise

_MIXTURE_ROWS = 500  # ρ, which makes the intervals at interim looks narrowest at some 4,000 rows
_LEAST_UNEVENNESS = 1e-9  # keeps the degrees of freedom finite when all buckets have the same influence
_MOST_EXTRA_ROWS = 3  # a proportion's jackknife may count each row as up to this many more
_ROUNDING = 1e-12  # on a scale of 1, anything smaller is taken for 0
_ROUNDING_OF_SUMS = 1e-11  # the same for the standard error of a sum, relative to its scale


@dataclass(frozen=True)
class Spread:
    """What the jackknife says of a figure's sampling distribution."""

    error: Array  # the standard error; NaN where leaving a bucket out leaves no value
    degrees_of_freedom: Array
    skew: Array


def z_for(confidence: float) -> float:
    """The normal quantile for a two-sided interval: 1.96 for 0.95."""
    return -NormalDist().inv_cdf((1 - confidence) / 2)


def z_at_every_look(confidence: float, rows: float) -> float:
    """The quantile for intervals that all hold together, however often one looks as rows come in.

    That is Robbins's (1970) normal mixture: √((1 + ρ / n) ln((1 + n / ρ) / α²)). At 95% it is never below 3.03.
    """
    growth = 1 + max(rows, 1) / _MIXTURE_ROWS
    return math.sqrt(growth / (growth - 1) * math.log(growth / (1 - confidence) ** 2))


def student(z: float, degrees_of_freedom: Amount) -> Array:
    """The quantile of Student's t that leaves the same tail as the normal quantile z, for at least one degree."""
    return np.asarray(-special.stdtrit(np.maximum(degrees_of_freedom, 1.0), special.ndtr(-z)))


def jackknife(curve: Array, buckets: Array) -> Spread:
    """The delete-a-group jackknife (Kott, 2001) of a figure that is given as [..., slice, replicate].

    `buckets` is g, how many of a slice's G buckets hold evidence. With d = the total - a bucket's replicate:

        error = √((g - 1) / g × Σ d²)
        skew = Σ d³ / (Σ d²)^(3/2)
        degrees of freedom = 2 / (Σ d⁴ / (Σ d²)² - 1 / G), and at most g - 1

    The last is Satterthwaite's (1946) 2 variance² / Var(variance), with the denominator estimated from the scatter of
    d². Where a few buckets make up the variance, it is known only as well as from a few rows.
    """
    influence = total_column(curve) - replicates(curve)
    all_buckets = influence.shape[-1]
    squares = np.square(influence)
    sum_of_squares = squares.sum(axis=-1)
    variance = sum_of_squares * ratio(buckets - 1, buckets)
    has_variance = (buckets > 1) & (all_buckets > 0)

    variance_shares = squares * ratio(1.0, sum_of_squares)[..., None]
    unevenness = np.square(variance_shares).sum(axis=-1) - 1 / max(1, all_buckets)
    satterthwaite = ratio(2.0, np.maximum(unevenness, _LEAST_UNEVENNESS))
    skew = ratio((variance_shares * influence).sum(axis=-1), np.sqrt(sum_of_squares))
    return Spread(
        error=np.where(has_variance, np.sqrt(variance), np.nan),
        degrees_of_freedom=np.fmin(satterthwaite, buckets - 1),
        skew=np.nan_to_num(skew),
    )


def effective_rows(weight: Array) -> Array:
    """How many independent rows of equal weight would be as much evidence: (Σ w)² / Σ w² (Kish, 1965).

    `weight` is [..., slice, replicate]. Rows, or clusters, fall into the G buckets at random, so the variance of the
    buckets' weights is Σ w² (G - 1) / G², which gives Σ w² without a sum of its own.
    """
    shares = 1 - ratio(replicates(weight), total_column(weight))
    buckets = shares.shape[-1]
    return np.nan_to_num(ratio(1.0, shares.var(axis=-1) * buckets**2 / (buckets - 1)))


def wilson(share: Array, rows: Array, z: Amount) -> Bounds:
    """Wilson's (1927) score interval: (p + k / 2 ± √(k p (1 - p) + k² / 4)) / (1 + k), with k = z² / rows."""
    k = ratio(np.square(z), rows)
    centre = share + k / 2
    margin = np.sqrt(k * share * (1 - share) + np.square(k) / 4)
    low = (centre - margin) / (1 + k)
    high = (centre + margin) / (1 + k)
    # At an end of the range the bound is that end, without rounding. Multiplying by 0 keeps a NaN.
    low = np.where(share == 0, 0 * low, low)
    high = np.where(share == 1, 1 + 0 * high, high)
    return low, high


def of_proportion(share: Array, spread: Spread | None, rows: Array, z: float) -> Bounds:
    """Wilson's interval. Without `spread`, the rows are independent and of equal weight.

    With it, their number is the one that the jackknife implies: p (1 - p) / error² × (z / t)², as Korn and Graubard
    (1998) do for surveys. A handful of events says little about their variance. So below FEW_EVENTS that number may
    not fall short of `rows`, and how far it may exceed `rows` grows with the events.
    """
    if spread is None:
        return wilson(share, rows, z)
    t = student(z, spread.degrees_of_freedom)
    implied_rows = ratio(share * (1 - share), np.square(spread.error) * np.square(t / z))
    events = rows * np.minimum(share, 1 - share)
    trust = np.nan_to_num(events / FEW_EVENTS).clip(0, 1)
    fewest_rows = np.where(trust < 1, rows, 0)
    most_rows = rows * (1 + _MOST_EXTRA_ROWS * trust**2)
    trusted_rows = np.where(np.isnan(implied_rows), rows, np.clip(implied_rows, fewest_rows, most_rows))
    return wilson(share, trusted_rows, z)


def on_logit_scale(share: Array, spread: Spread, rows: Array, z: float) -> Bounds:
    """For a figure between 0 and 1: logit p ± t × error / (p (1 - p)), by the delta method, transformed back."""
    t = student(z, np.fmin(spread.degrees_of_freedom, rows - 1))
    margin = t * ratio(spread.error, share * (1 - share))
    odds = ratio(share, 1 - share)
    low = 1 / (1 + np.exp(margin) / odds)
    high = 1 / (1 + np.exp(-margin) / odds)
    # No spread, or a value at the end of its range, is not certainty: other rows could have looked otherwise.
    is_degenerate = (spread.error < _ROUNDING) | (np.minimum(share, 1 - share) < _ROUNDING)
    wilson_low, wilson_high = wilson(share, rows, z)
    return np.where(is_degenerate, wilson_low, low), np.where(is_degenerate, wilson_high, high)


def on_line(value: Array, spread: Spread, z: float, scale: Array, rows: Array) -> Bounds:
    """Student's interval, shifted for skew: value + error × (shift ± t).

    A sample that lacks its share of large values also looks less variable than it is. The shift, skew × (2 z² + 1) / 6,
    is the first Cornish-Fisher term of a studentised mean (Johnson, 1978), here limited to t / 2.

    With no spread at all, z² / (rows + z²) of the rows might still differ, each by `scale`: that is Wilson's bound
    for a proportion of 0.
    """
    degrees = spread.degrees_of_freedom
    t = student(z, degrees)
    shrunk_skew = spread.skew * degrees / (degrees + FEW_EVENTS)  # from a few buckets, it is mostly noise
    shift = np.clip(shrunk_skew * (2 * z * z + 1) / 6, -t / 2, t / 2)

    has_no_spread = spread.error <= _ROUNDING_OF_SUMS * np.nan_to_num(scale)
    margin_without_spread = np.where(scale > 0, scale * z * z / (rows + z * z), np.nan)
    down = np.where(has_no_spread, margin_without_spread, spread.error * (t - shift))
    up = np.where(has_no_spread, margin_without_spread, spread.error * (t + shift))
    return value - down, value + up


def on_log_scale(distance: Array, spread: Spread, z: float, rows: Array) -> Bounds:
    """For the distance from a best value that cannot be passed: distance × exp(± t × error / distance).

    That is Student's interval for its logarithm, by the delta method. With no spread there is no interval, but at a
    distance of 0, where z² / (rows + z²) of the rows might still be as far off as a whole unit.
    """
    margin = student(z, spread.degrees_of_freedom) * ratio(spread.error, distance)
    margin = np.where(margin > _ROUNDING, margin, np.nan)
    is_perfect = (distance == 0) & (spread.error == 0)
    far = np.where(is_perfect, z * z / (rows + z * z), distance * np.exp(margin))
    return np.where(is_perfect, 0.0, distance * np.exp(-margin)), far
