"""Sequential gates: each period's shortfall against the limit is put in standard errors, and those are added up."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from evalsteps.engine.gap_intervals import correlation
from evalsteps.engine.intervals import z_for
from evalsteps.gates import cusum
from evalsteps.gates.comparators import Context, compare
from evalsteps.gates.evidence import Accumulated, Comparison, Evidence, Question, Support
from evalsteps.result.rows import PERIOD, Slice
from evalsteps.support.arrays import Array
from evalsteps.table.slices import SliceIdentity, slice_identity

# A shortfall is the z at which the period's interval just reaches the limit, so it has the interval's shape and skew.
# It is interpolated between the intervals at these.
_LADDER = (0.5, 1.0, 1.5, 2.0, 3.0, 4.0, 5.5, 7.0)
_BELOW_MINIMUM, _ABOVE_MAXIMUM = 1, -1
_MOST_EMPTY_PERIODS = 2  # in a row, as a weekend is among days
_SOON, _FEW_PERIODS = 13, 8


@dataclass(frozen=True)
class _Period:
    found: Evidence  # as the gate's comparator has it
    # At each step of the ladder. Against the reference they are of the model's figure alone, and not the difference.
    ladder: Sequence[Evidence]

    @property
    def name(self) -> str:
        return str(self.found.slice[PERIOD])

    @property
    def has_intervals(self) -> bool:
        return self.found.low is not None and self.ladder[0].low is not None

    @property
    def standard_error(self) -> float:
        step = self.ladder[_LADDER.index(1.0)]
        return 0.0 if step.low is None or step.high is None else (step.high - step.low) / 2

    def shortfall(self, limit: float, side: int) -> float:
        """How many standard errors the figure is beyond the limit; negative on the right side of the limit."""
        value = self.ladder[0].value
        assert value is not None
        ends = [step.high if limit > value else step.low for step in self.ladder]
        arms = np.maximum.accumulate([0.0, *(math.inf if end is None else abs(end - value) for end in ends)])
        distance = abs(limit - value)
        if distance <= self.found.rounding:
            return 0.0
        if distance <= arms[-1]:
            size = float(np.interp(distance, arms, (0.0, *_LADDER)))
        else:
            size = _LADDER[-1] * distance / arms[-1] if arms[-1] else math.inf
        return math.copysign(size, side * (limit - value))


def over_periods(question: Question, context: Context) -> Comparison:
    """One piece of evidence for all periods of each slice."""
    comparison = compare(question, context)
    ladder = [_with_usual_stretch(_evidence_at(z, question, context)) for z in _LADDER]
    by_slice: dict[SliceIdentity, list[_Period]] = {}
    for at, found in enumerate(comparison.evidence[: len(question.places)]):
        period = _Period(found, [step[at] for step in ladder])
        by_slice.setdefault(slice_identity(found.slice, ignoring=[PERIOD]), []).append(period)
    latest = _latest_periods(question, context)
    tested = sum(any(each.found.rows >= question.needed_rows for each in periods) for periods in by_slice.values())
    sides = sum(map(math.isfinite, question.gate.limits(question.metric.direction)))
    false_alarms = (1 - question.gate.confidence) / max(1, tested) / sides  # Bonferroni's correction
    evidence = [
        _added_up(question, sorted(periods, key=lambda period: period.name), latest, false_alarms)
        for periods in by_slice.values()
    ]
    return replace(comparison, evidence=[*evidence, *comparison.evidence[len(question.places) :]])


def _latest_periods(question: Question, context: Context) -> list[str]:
    """The latest periods of all the data, since the gate's own slices may be the ones that have stopped.

    The last may have only just begun, so the one before it counts too, unless a stray row has followed a long silence.
    """
    measurement = question.measurement
    slices = (each for estimator in measurement.estimators for each in estimator.slices)
    latest = sorted({str(each[PERIOD]) for each in slices if PERIOD in each})[-2:]
    due = context.expected.periods.get(measurement.study.population.source, ())
    is_stray = sum(latest[0] < period < latest[-1] for period in due) > _MOST_EMPTY_PERIODS if latest else False
    return latest[-1:] if is_stray else latest


def _evidence_at(z: float, question: Question, context: Context) -> Sequence[Evidence]:
    confidence = float(special.erf(z / math.sqrt(2)))
    if question.gate.versus in (None, "reference"):
        return question.evidence(confidence=confidence)
    return compare(
        replace(question, gate=question.gate.model_copy(update={"confidence": confidence})), context
    ).evidence


def _with_usual_stretch(evidence: Sequence[Evidence]) -> list[Evidence]:
    """No period is widened for errors in runs by more than its slice's median one, or a fault would excuse itself."""
    slices = [slice_identity(found.slice, ignoring=[PERIOD]) for found in evidence]
    stretches: dict[SliceIdentity, list[tuple[float, float]]] = {}
    for identity, found in zip(slices, evidence, strict=True):
        stretches.setdefault(identity, []).append(found.stretch)
    usual = {identity: np.median(own, axis=0) for identity, own in stretches.items()}

    def narrowed(found: Evidence, most: Array) -> Evidence:
        if found.value is None or found.low is None or found.high is None or found.stretch == (1.0, 1.0):
            return found
        down, up = np.minimum(1, most / found.stretch).tolist()
        value = found.value
        return replace(found, low=value - down * (value - found.low), high=value + up * (found.high - value))

    return [narrowed(found, usual[identity]) for identity, found in zip(slices, evidence, strict=True)]


def _added_up(question: Question, periods: Sequence[_Period], latest: Sequence[str], false_alarms: float) -> Evidence:
    """The evidence of all of a slice's periods. One of the `latest` periods must be judged."""
    large = [period for period in periods if period.found.rows >= question.needed_rows]
    judged = [period for period in large if period.has_intervals]
    last = (judged or large or periods)[-1].found
    whole = replace(
        last,
        slice=_without_period(last.slice),
        compared_with=None if last.compared_with is None else _without_period(last.compared_with),
        rows=sum(period.found.rows for period in large or periods),
        actual_rows=sum(period.found.actual_rows for period in periods),
        support=Support(sum(period.found.support.rows for period in judged or periods), last.support.whose),
        doubts=tuple(dict.fromkeys(doubt for period in large for doubt in period.found.doubts)),
    )
    nothing = replace(whole, value=None, low=None, high=None, compared_with=None)
    if not large:
        return replace(nothing, lack=f"no period has the {question.needed_rows:,} rows that it needs (min_rows)")
    if whole.is_compared_with:
        return whole
    accumulated = _accumulate(question, judged, false_alarms) if judged else None
    if accumulated and accumulated.since:  # a breach stands, whatever else is missing
        return replace(whole, accumulated=accumulated)
    if lacking := [period for period in large if not period.has_intervals]:
        why = lacking[-1].found.reason or "it has no interval"
        return replace(nothing, reason=f"in the period of {lacking[-1].name}, {why}")
    if judged[-1].name not in latest:
        return replace(nothing, lack=f"no period since that of {judged[-1].name} has enough rows")
    if 2 * sum(period.found.actual_rows for period in judged) < whole.actual_rows:
        return replace(nothing, lack="the periods that can be judged hold less than half of the rows")
    return replace(whole, accumulated=accumulated)


def _accumulate(question: Question, periods: Sequence[_Period], false_alarms: float) -> Accumulated:
    """The sum of the shortfalls against the limit that is breached, or else nearest to it."""
    found, bound = [], cusum.bound_for(false_alarms)
    correlations = () if question.estimator.are_slices_independent else _correlations_by_lag(periods)
    allowance = cusum.allowance_for(false_alarms, correlations)
    has_runs = 2 * sum(period.found.has_runs for period in periods) > len(periods)
    findable = (allowance + bound / min(_SOON, len(periods))) * float(
        np.median([period.standard_error for period in periods])
    )
    for side, limit in zip(
        (_BELOW_MINIMUM, _ABOVE_MAXIMUM), question.gate.limits(question.metric.direction), strict=True
    ):
        if not math.isfinite(limit):
            continue
        if question.gate.versus == "reference":
            limit = _limit_from_reference(question, periods, limit, side, false_alarms)
        shortfalls = [period.shortfall(limit, side) for period in periods]
        if question.metric.shape == "proportion" and question.gate.versus in (None, "reference"):
            shortfalls = [_without_skew(z, each.found.own, limit) for z, each in zip(shortfalls, periods, strict=True)]
        course = cusum.follow(shortfalls, bound, allowance)
        accumulated = Accumulated(
            periods=len(periods),
            latest=periods[-1].name,
            is_of_minimum=side == _BELOW_MINIMUM,
            height=course.height,
            since=None if course.since is None else periods[course.since].name,
            recovered=None if course.recovered is None else periods[course.recovered].name,
            findable=findable if allowance > cusum.ALLOWANCE or has_runs or len(periods) < _FEW_PERIODS else None,
            is_short=len(periods) < _FEW_PERIODS,
        )
        found.append(accumulated)
    return max(found, key=lambda each: (each.since is not None, each.height))


def _correlations_by_lag(periods: Sequence[_Period]) -> tuple[float, ...]:
    """Periods that share units share jackknife buckets, which show how their figures correlate.

    Each is the mean over the pairs of periods so far apart, and is 0 unless it stands out from the noise. Beyond the
    periods that there are, the last one is taken to hold.
    """
    influence = np.nan_to_num([period.found.influence for period in periods[-cusum.PERIODS :]])
    by_lag = []
    for lag in range(1, len(influence)):
        pairs = correlation(influence[lag:], influence[:-lag])
        stands_out = pairs.mean() > 3 / math.sqrt(len(pairs) * influence.shape[1])
        by_lag.append(round(float(pairs.mean()), 2) if stands_out else 0.0)
    return (*by_lag, *by_lag[-1:] * (cusum.PERIODS - len(influence)))


def _limit_from_reference(
    question: Question, periods: Sequence[_Period], margin: float, side: int, false_alarms: float
) -> float:
    """The limit for the model's own figure, eased for the reference's error, which all periods share."""
    found = periods[0].found
    assert found.other is not None and found.other_interval is not None
    lenient_end = min(found.other_interval) if side == _BELOW_MINIMUM else max(found.other_interval)
    error = abs(lenient_end - found.other) / z_for(0.95)
    shared = np.mean([error / period.standard_error for period in periods if period.standard_error] or [0.0])
    eased = found.other - side * error * cusum.leeway_for(false_alarms, float(f"{shared:.2g}"))
    return eased + margin * (abs(eased) if question.gate.relative else 1.0)


def _without_skew(z: float, share: float | None, limit: float) -> float:
    """From the score statistic of a proportion to the signed root of its likelihood ratio, which is nearer to normal.

    Near 0 or 1 the first has a long tail, which on thin periods would double the false alarms. Their squares are
    n (p - limit)² / (limit (1 - limit)) and 2 n KL(p, limit), so n cancels.
    """
    if share is None or z == 0 or not 0 < limit < 1:
        return z
    divergence = special.rel_entr(share, limit) + special.rel_entr(1 - share, 1 - limit)
    return z * math.sqrt(2 * max(divergence, 0.0) * limit * (1 - limit)) / abs(share - limit)


def _without_period(values: Slice) -> Slice:
    return {column: value for column, value in values.items() if column != PERIOD}
