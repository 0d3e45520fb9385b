"""Keeps a few extreme rows from widening an interval on the side that they speak against.

One huge error raises a mean error by d and its standard error by d too, so Student's lower bound falls by (t - 1) d:
the worse model would look more likely to be good. Capping values from above can only lower their mean, so a lower
bound for the capped mean is one for the mean itself (Tukey and McLaughlin, 1963, on Winsorising). Each end of the
interval is therefore the tightest of the plain one and those with the most extreme buckets capped.
"""

from collections.abc import Callable

import numpy as np
from scipy import special

from evalsteps.engine.intervals import Bounds, jackknife
from evalsteps.metrics.axes import replicates, total, total_column
from evalsteps.support.arrays import Array, Mask, ratio

# A bucket starts to widen the far side of an interval once its influence is about one standard error divided by z.
_SUSPECT, _CAP = 0.9, 1.1
_MOST_BUCKETS = 16  # so many extreme buckets hold a bound up by themselves
_FEWEST_LEFT = 10  # buckets. Among fewer the largest is always suspect, so it must also fail Grubbs' (1950) test.
_GRUBBS_LEVEL = 0.001


def despite_outliers(
    figures: Array, without: Callable[[Mask], Array], interval: Callable[[Array], Bounds], buckets: Array, z: float
) -> Bounds:
    """`figures` is [candidate, slice, replicate], and `without` gives them without the marked [slice, bucket].

    `buckets` says how many of each slice's hold evidence.
    """
    ends = list(interval(figures))
    for end, sign in enumerate((1, -1)):  # the lower end suffers from high values, and the upper from low ones
        left_out, rest = np.zeros(replicates(figures[0]).shape, bool), figures
        for _ in range(_MOST_BUCKETS):
            extreme = _most_extreme(sign * rest, buckets - left_out.sum(axis=-1), z)
            if not extreme.any():
                break
            left_out = left_out | extreme
            rest = without(left_out)
            tighter = sign * interval(sign * _capped(sign * figures, sign * rest, left_out, buckets, z))[end]
            ends[end] = np.where(left_out.any(axis=-1) & (tighter > sign * ends[end]), sign * tighter, ends[end])
    return ends[0], ends[1]


def _most_extreme(figures: Array, buckets: Array, z: float) -> Mask:
    """[slice, bucket]: marks the bucket that raises a slice's figure most, if that is enough to be suspect."""
    influence = total_column(figures) - replicates(figures)
    in_errors = np.nan_to_num(ratio(influence, np.linalg.norm(influence, axis=-1, keepdims=True))).max(axis=0)
    is_largest = np.arange(in_errors.shape[-1]) == in_errors.argmax(axis=-1)[:, None]
    is_gross = in_errors > np.where(buckets > _FEWEST_LEFT, 0, _grubbs_limit(buckets))[:, None]
    return np.asarray(is_largest & is_gross & (in_errors * z > _SUSPECT))


def _grubbs_limit(count: Array) -> Array:
    """For the largest deviation over the root of the sum of their squares: √((n - 1) / n × t² / (n - 2 + t²))."""
    n = count.clip(3, _FEWEST_LEFT)
    t = special.stdtrit(n - 2, _GRUBBS_LEVEL / n)
    return np.where(count >= 3, np.sqrt((n - 1) / n * t**2 / (n - 2 + t**2)), np.inf)


def _capped(figures: Array, rest: Array, left_out: Mask, buckets: Array, z: float) -> Array:
    """The figures of the `rest`, with each bucket that was left out put back at a capped influence.

    They are NaN for a candidate that those buckets had lowered, since the cap would then raise it.
    """
    count = left_out.sum(axis=-1)
    influence = ratio(total(figures) - total(rest), count)
    error = jackknife(rest, buckets).error
    is_trusted = (buckets > _FEWEST_LEFT) | (error > 1e-9 * abs(total(rest)))  # a few buckets may agree by chance
    capped = np.where((influence > 0) & is_trusted, np.minimum(influence, _CAP / z * error), np.nan)
    is_left_out = np.pad(left_out, ((0, 0), (1, 0)))
    return np.asarray(rest + capped[..., None] * (count[:, None] - is_left_out))
