"""The tightest limit at which a year like the replayed runs would seldom alarm, and what the gate then finds.

Real weeks vary by more than their sampling noise, and overlapping windows make them alike. So the figure is taken as a
normal AR(1) series with the runs' own mean, spread and correlation. Past and future are simulated together. The limit
is a quantile of (the future's lowest figure - the past's mean) / the past's spread, so it allows for the past's error.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from evalsteps.config import Gate
from evalsteps.engine.intervals import z_for
from evalsteps.gates import cusum
from evalsteps.metrics import Metric
from evalsteps.result.backtest import GateAdvice
from evalsteps.result.rows import Verdict
from evalsteps.support.arrays import Array

FEWEST_RUNS = 8
_ALARMS, _POWER = 0.05, 0.8  # in a healthy year, and after a lasting change
_SOON = 13  # runs, within which a sequential gate is to find that change
_INCIDENT = 4.0  # robust standard deviations from the median
_MOST_LOPSIDED = 2  # how many times the good side's deviations that of both sides may be
_MOST_CORRELATION = 0.95
_YEARS = 4_000
_MOST_RUNS = 366  # simulated, of the past and of a year
_MAD_TO_SD = 1.4826
_DIGITS = 2  # of the spread, to which a limit is rounded


class _Offer(NamedTuple):
    limit: float
    finds: float
    set_aside: int


def advice_for(gate: Gate, metric: Metric, runs: Sequence[Sequence[Verdict]], runs_a_year: float) -> GateAdvice:
    """`runs` has the gate's verdicts in each run, oldest first. The worst slice of a run counts."""
    breached = sum(any(each.is_breach for each in verdicts) for verdicts in runs)
    unit = "share" if gate.relative else metric.unit
    offers = {}
    for sign, limit in zip((1, -1), gate.limits(metric.direction), strict=True):
        if math.isfinite(limit):
            offers[sign] = _Side(gate, metric, sign, runs_a_year).offer(runs)
    known = {sign: offer for sign, offer in offers.items() if offer}
    if len(known) < len(offers):
        reason = f"it needs a figure in {FEWEST_RUNS} or more runs that are no incidents, and are alike enough"
        return GateAdvice(name=gate.title, breached_runs=breached, unit=unit, reason=reason)
    return GateAdvice(
        name=gate.title,
        breached_runs=breached,
        unit=unit,
        quiet=dict(_as_setting(gate, metric, sign, offer.limit) for sign, offer in known.items()),
        finds=max(offer.finds for offer in known.values()),
        set_aside=sum(offer.set_aside for offer in known.values()),
    )


def _as_setting(gate: Gate, metric: Metric, sign: int, limit: float) -> tuple[str, float]:
    if not gate.has_margin:
        return "min" if sign > 0 else "max", limit
    gain = limit * metric.direction
    if gate.better_by_at_least is not None and gain >= 0:
        return "better_by_at_least", gain + 0.0
    return "worse_by_at_most", max(0.0, -gain)


@dataclass(frozen=True)
class _Side:
    """One limit of a gate. Figures are multiplied by `sign`, so that a low one is bad."""

    gate: Gate
    metric: Metric
    sign: int
    runs_a_year: float

    def offer(self, runs: Sequence[Sequence[Verdict]]) -> _Offer | None:
        judged = [min(held) for verdicts in runs if (held := [pair for each in verdicts if (pair := self._held(each))])]
        if len(judged) < FEWEST_RUNS:
            return None
        figures, errors = np.transpose(judged)
        series = self._evened(figures)
        median = np.median(series)
        distances = abs(series - median)
        usual = min(np.median(distances), _MOST_LOPSIDED * np.median(distances[series >= median]))
        deviation = _MAD_TO_SD * usual or distances.mean()
        is_healthy = series >= median - _INCIDENT * deviation
        if is_healthy.sum() < FEWEST_RUNS:
            return None
        healthy, set_aside = series[is_healthy], int((~is_healthy).sum())
        mean, spread = float(healthy.mean()), float(healthy.std(ddof=1))
        if np.ptp(healthy) == 0:
            return _Offer(self.sign * float(figures[is_healthy][0]), 0.0, set_aside)

        past, future = self._simulated(healthy)
        error = float(np.median(errors[is_healthy])) / spread
        reach = (self._tightest_limits(future, error) - past.mean(axis=0)) / past.std(axis=0, ddof=1)
        limit = mean + spread * float(np.quantile(reach, _ALARMS / self._sides))
        soon = future[: _SOON if self.gate.judge == "sequential" else 1]
        lowest = mean + spread * float(np.quantile(self._tightest_limits(soon, error), _POWER))
        limit, lowest = self._unevened(limit), self._unevened(lowest)
        if not self.gate.versus and limit <= self.sign * self.metric.range[self.sign < 0]:
            return None
        step = 10.0 ** (math.floor(math.log10(figures[is_healthy].std())) - _DIGITS + 1)
        limit = math.floor(limit / step) * step
        return _Offer(float(f"{self.sign * limit + 0.0:.12g}"), float(f"{lowest - limit:.{_DIGITS}g}"), set_aside)

    @property
    def _sides(self) -> int:
        return sum(map(math.isfinite, self.gate.limits(self.metric.direction)))

    def _held(self, verdict: Verdict) -> tuple[float, float] | None:
        """What is held against the limit, and the figure's standard error."""
        if verdict.status not in ("pass", "fail") or verdict.value is None or verdict.slice == verdict.compared_with:
            return None
        if self.gate.judge == "estimate" or verdict.low is None or verdict.high is None:
            return self.sign * verdict.value, 0.0
        worse, better = sorted([self.sign * verdict.low, self.sign * verdict.high])
        held = {"pessimistic": worse, "optimistic": better}.get(self.gate.judge, self.sign * verdict.value)
        return held, (better - worse) / 2 / z_for(verdict.confidence)

    @property
    def _best(self) -> float | None:
        """The end of the range that faces away from the limit, where that skews the figure."""
        best = self.sign * self.metric.range[self.sign > 0]
        return best if math.isfinite(best) and not self.gate.versus and self.gate.judge != "sequential" else None

    def _evened(self, figures: Array) -> Array:
        """A figure near its best value, such as a small psi, has a long tail. Its cube root is nearly normal."""
        return figures if self._best is None else np.asarray(-np.cbrt(self._best - figures))

    def _unevened(self, evened: float) -> float:
        return evened if self._best is None else self._best + evened**3

    def _simulated(self, healthy: Array) -> tuple[Array, Array]:
        """[run, year] twice, in standard deviations: as many runs as were replayed, and then a year's."""
        centred, count = healthy - healthy.mean(), len(healthy)
        related = float(centred[1:] @ centred[:-1] / (centred @ centred))
        related = float(np.clip(related + (1 + 3 * related) / count, 0, _MOST_CORRELATION))  # Kendall's (1954) bias
        past, ahead = min(count, _MOST_RUNS), int(np.clip(round(self.runs_a_year), 1, _MOST_RUNS))
        years = np.random.default_rng(0).normal(size=(past + ahead, _YEARS))
        for run in range(1, len(years)):
            years[run] = related * years[run - 1] + math.sqrt(1 - related**2) * years[run]
        return years[:past], years[past:]

    def _tightest_limits(self, years: Array, error: float) -> Array:
        """[year]: the highest limit at which it has no alarm. `error` is a period's standard error.

        A sequential gate alarms once a stretch of n periods has a mean that is (allowance + bound / n) errors short.
        """
        if self.gate.judge != "sequential":
            return np.asarray(years.min(axis=0))
        bound = cusum.bound_for((1 - self.gate.confidence) / self._sides)
        sums = np.pad(years.cumsum(axis=0), ((1, 0), (0, 0)))
        limits = (
            (sums[n:] - sums[:-n]).min(axis=0) / n + error * (cusum.ALLOWANCE + bound / n)
            for n in range(1, min(len(years), cusum.PERIODS) + 1)
        )
        return np.asarray(np.min(list(limits), axis=0))
