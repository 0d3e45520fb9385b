"""Page's (1954) cumulative sum of shortfalls, each in standard errors, and the bound that makes false alarms rare."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy import special

from evalsteps.support.arrays import Array

PERIODS = 52  # that the chance of a false alarm is stated for
ALLOWANCE = 0.5  # taken off each shortfall. Half of a drop is what finds that drop soonest.
MOST_CREDIT = 3.0  # so that one lucky period does not undo many bad ones

_STATES = 40
_DRIFTS = np.linspace(-3, 3, 61)  # beyond these, an alarm is as good as impossible or certain
_NORMAL_QUANTILES = special.ndtri((np.arange(20_000) + 0.5) / 20_000)


@dataclass(frozen=True)
class Course:
    """Places are among the periods that were added up."""

    height: float  # of the sum after the last period, as a share of the bound
    since: int | None  # where the breach began, if it lasts
    recovered: int | None  # where the last breach ended, if one did


def follow(shortfalls: Sequence[float], bound: float) -> Course:
    """sum = max(0, sum + shortfall - allowance). A breach lasts from the bound until the sum is back at 0.

    The sum is held at the bound, so that the time that recovery takes does not grow with the length of the fault.
    """
    height, start, is_breached, recovered = 0.0, 0, False, None
    for place, shortfall in enumerate(shortfalls):
        height = min(bound, max(0.0, height + max(shortfall, -MOST_CREDIT) - ALLOWANCE))
        is_breached |= height == bound
        if height == 0:
            start, recovered, is_breached = place + 1, place if is_breached else recovered, False
    return Course(height / bound, start if is_breached else None, recovered)


def chance_of_alarm(bound: float, drift: float = 0.0) -> float:
    """The chance of an alarm in PERIODS normal shortfalls of mean `drift`: a Markov chain (Brook and Evans, 1972)."""
    step = bound / (_STATES - 0.5)
    heights = step * np.arange(_STATES)
    at_or_below = special.ndtr(heights[None] + step / 2 - heights[:, None] + ALLOWANCE - drift)  # [from, to]
    moves = np.diff(at_or_below, axis=1, prepend=0)
    return float(1 - np.linalg.matrix_power(moves, PERIODS)[0].sum())


@cache
def bound_for(false_alarms: float) -> float:
    return _where_it_falls_to(false_alarms, chance_of_alarm, most=30.0)


@cache
def leeway_for(false_alarms: float, shared_error: float) -> float:
    """By how many of its own standard errors to ease a limit that is itself estimated, as from the reference.

    Its error, `shared_error` times a period's, shifts all shortfalls alike and does not average out. The leeway brings
    the chance of an alarm, averaged over that shift, back to `false_alarms`.
    """
    log_chances = _log_chances(bound_for(false_alarms))

    def chance(leeway: float) -> float:
        drifts = shared_error * (_NORMAL_QUANTILES - leeway)
        return float(np.exp(np.interp(drifts, _DRIFTS, log_chances)).mean())

    return _where_it_falls_to(false_alarms, chance, most=8.0)


@cache
def _log_chances(bound: float) -> Array:
    return np.asarray(np.log(np.maximum([chance_of_alarm(bound, drift) for drift in _DRIFTS], 1e-15)))


def _where_it_falls_to(level: float, falling: Callable[[float], float], most: float) -> float:
    from scipy.optimize import brentq  # slow to import, and only these gates need it

    least = 1e-3
    if falling(least) <= level:
        return least
    return most if falling(most) >= level else float(brentq(lambda at: falling(at) - level, least, most, xtol=1e-4))
