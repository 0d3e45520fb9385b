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
_YEARS = 20_000  # simulated, where periods are correlated
_RAREST_SIMULATED = 0.002  # a chance; rarer ones are extrapolated
_NORMAL_QUANTILES = special.ndtri((np.arange(20_000) + 0.5) / 20_000)


@dataclass(frozen=True)
class Course:
    """Places are among the periods that were added up."""

    height: float  # of the sum after the last period, as a share of the bound
    since: int | None  # where the breach began, if it lasts
    recovered: int | None  # where the last breach ended, if one did


def follow(shortfalls: Sequence[float], bound: float, allowance: float = ALLOWANCE) -> Course:
    """sum = max(0, sum + shortfall - allowance). A breach lasts from the bound until the sum is back at 0.

    The sum is held at the bound, so that the time that recovery takes does not grow with the length of the fault.
    """
    height, start, is_breached, recovered = 0.0, 0, False, None
    for place, shortfall in enumerate(shortfalls):
        height = min(bound, max(0.0, height + max(shortfall, -MOST_CREDIT) - allowance))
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
def allowance_for(false_alarms: float, correlations: tuple[float, ...]) -> float:
    """The allowance that keeps the chance of a false alarm, given the shortfalls' correlation at lag 1, 2 and so on.

    A higher bound would keep it too, but would be slow to find even a large drop. Both simulations take the same random
    numbers, so most of their own error cancels.
    """
    if not any(correlations):
        return ALLOWANCE
    correlated, independent = (_simulated_allowance(false_alarms, each) for each in (correlations, ()))
    return ALLOWANCE + max(0.0, correlated - independent)


@cache
def _simulated_allowance(false_alarms: float, correlations: tuple[float, ...]) -> float:
    """A year alarms if the allowance is below the largest (Σ shortfalls - bound) / periods of any stretch of it."""
    by_lag = np.array([1.0, *correlations, *[0.0] * PERIODS])
    variances, directions = np.linalg.eigh(by_lag[abs(np.arange(PERIODS)[:, None] - np.arange(PERIODS))])
    mixing = directions * np.sqrt(variances.clip(0)) @ directions.T  # measured correlations need not fit together
    mixing /= np.linalg.norm(mixing, axis=1, keepdims=True)
    shortfalls = mixing @ np.random.default_rng(0).normal(size=(PERIODS, _YEARS))
    sums = np.pad(shortfalls.cumsum(axis=0), ((1, 0), (0, 0)))
    bound = bound_for(false_alarms)
    needed = np.max([((sums[n:] - sums[:-n]).max(axis=0) - bound) / n for n in range(1, PERIODS + 1)], axis=0)
    if false_alarms >= _RAREST_SIMULATED:
        return float(np.quantile(needed, 1 - false_alarms))
    known = np.array([0.05, _RAREST_SIMULATED])
    line = np.polyfit(special.ndtri(known), np.quantile(needed, 1 - known), 1)
    return float(np.polyval(line, special.ndtri(false_alarms)))


@cache
def _log_chances(bound: float) -> Array:
    return np.asarray(np.log(np.maximum([chance_of_alarm(bound, drift) for drift in _DRIFTS], 1e-15)))


def _where_it_falls_to(level: float, falling: Callable[[float], float], most: float) -> float:
    from scipy.optimize import brentq  # slow to import, and only these gates need it

    least = 1e-3
    if falling(least) <= level:
        return least
    return most if falling(most) >= level else float(brentq(lambda at: falling(at) - level, least, most, xtol=1e-4))
