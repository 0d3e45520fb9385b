"""From jackknife replicates to an interval, in the shape that the metric declares."""

from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from evalsteps.support.arrays import Amount, Array, ratio

Bounds = tuple[Array, Array]
FEW_EVENTS = 10


@dataclass(frozen=True)
class Spread:
    error: Array  # the standard error; NaN where leaving a bucket out leaves no value
    freedom: Array  # degrees of freedom
    skew: Array


def z_for(confidence: float) -> float:
    return -NormalDist().inv_cdf((1 - confidence) / 2)


def student(z: float, freedom: Amount) -> Array:
    """The t quantile with the tail of the normal quantile z, by Hill's transformation. Within 1% from 3 degrees."""
    half = np.maximum(freedom, 1.0) - 0.5
    root, scale = np.full(np.shape(half), z), 48 * half**2
    for _ in range(6):
        root -= (root + (root**3 + 3 * root) / scale - z) / (1 + (3 * root**2 + 3) / scale)
    return np.asarray(np.sqrt((half + 0.5) * np.expm1(root**2 / half)))


def jackknife(curve: Array, buckets: Array) -> Spread:
    """`buckets` is how many of them hold evidence."""
    influence = curve[..., :1] - curve[..., 1:]
    squares = np.square(influence)
    total = squares.sum(-1)
    shares = squares * ratio(1.0, total)[..., None]
    # Satterthwaite: where a few buckets make up the variance, it is known only as well as from a few rows.
    freedom = ratio(2.0, np.maximum(np.square(shares).sum(-1) - 1 / max(1, curve.shape[-1] - 1), 1e-9))
    skew = ratio((shares * influence).sum(-1), np.sqrt(total))
    error = np.where((buckets > 1) & (curve.shape[-1] > 1), np.sqrt(total * ratio(buckets - 1, buckets)), np.nan)
    return Spread(error, np.fmin(freedom, buckets - 1), np.nan_to_num(skew))


def effective_rows(weight: Array) -> Array:
    """How many independent rows of equal weight would be as much evidence (Kish).

    Buckets are random, so their weights scatter by the sum of the squared weights of the rows, or of the clusters.
    """
    by_bucket = weight[..., :1] - weight[..., 1:]
    count = by_bucket.shape[-1]
    return np.nan_to_num(ratio(np.square(weight[..., 0]), by_bucket.var(-1) * count**2 / (count - 1)))


def wilson(share: Array, rows: Array, z: Amount) -> Bounds:
    pull = ratio(np.square(z), rows)
    centre, reach = share + pull / 2, np.sqrt(pull * share * (1 - share) + np.square(pull) / 4)
    low, high = (centre - reach) / (1 + pull), (centre + reach) / (1 + pull)
    return np.where(share == 0, 0 * low, low), np.where(share == 1, 1 + 0 * high, high)


def of_proportion(share: Array, spread: Spread | None, rows: Array, z: float) -> Bounds:
    """Wilson's interval. Without `spread`, the rows are independent and of equal weight."""
    if spread is None:
        return wilson(share, rows, z)
    measured = ratio(share * (1 - share), np.square(spread.error) * np.square(student(z, spread.freedom) / z))
    # A handful of events says little about their variance, so it is trusted by degrees.
    trust = np.nan_to_num(rows * np.minimum(share, 1 - share) / FEW_EVENTS).clip(0, 1)
    trusted = np.clip(measured, np.where(trust < 1, rows, 0), rows * (1 + 3 * trust**2))
    return wilson(share, np.where(np.isnan(measured), rows, trusted), z)


def on_logit_scale(share: Array, spread: Spread, rows: Array, z: float) -> Bounds:
    reach = student(z, np.fmin(spread.freedom, rows - 1)) * ratio(spread.error, share * (1 - share))
    odds = ratio(share, 1 - share)
    low, high = (1 / (1 + np.exp(side * reach) / odds) for side in (1, -1))
    # No spread, or a value at the end of its range, is not certainty: other rows could have looked otherwise.
    is_flat = (spread.error < 1e-12) | (np.minimum(share, 1 - share) < 1e-12)
    widest = wilson(share, rows, z)
    return np.where(is_flat, widest[0], low), np.where(is_flat, widest[1], high)


def on_line(value: Array, spread: Spread, z: float, scale: Array, rows: Array) -> Bounds:
    """With no spread at all, z² / (rows + z²) of the rows might still differ, each by `scale`."""
    quantile = student(z, spread.freedom)
    # Cornish-Fisher: a sample that lacks its share of large values also looks less variable than it is.
    skew = spread.skew * spread.freedom / (spread.freedom + FEW_EVENTS)  # from a few buckets, it is mostly noise
    shift = np.clip(skew * (2 * z * z + 1) / 6, -quantile / 2, quantile / 2)
    unseen = np.where(scale > 0, scale * z * z / (rows + z * z), np.nan)
    is_flat = spread.error <= 1e-11 * np.nan_to_num(scale)
    down, up = (np.where(is_flat, unseen, spread.error * (quantile + side * shift)) for side in (-1, 1))
    return value - down, value + up


def on_log_scale(distance: Array, spread: Spread, z: float) -> Bounds:
    """For the distance from a best value that cannot be passed."""
    reach = student(z, spread.freedom) * ratio(spread.error, distance)
    reach = np.where(reach > 1e-12, reach, np.nan)
    return distance * np.exp(-reach), distance * np.exp(reach)
