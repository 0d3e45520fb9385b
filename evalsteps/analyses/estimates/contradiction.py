"""Holds each gated estimate of the labelled rows against what their labels show.

The calibration can hold on average while an estimate is far off, as when it fails for the customers who are worth most.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from evalsteps.engine.estimator import Estimator
from evalsteps.engine.gap_intervals import Reach, of_difference
from evalsteps.engine.measure import Measurement
from evalsteps.metrics import Metric
from evalsteps.result import doubts
from evalsteps.result.doubts import Doubt
from evalsteps.result.rows import MODEL, PERIOD, Slice
from evalsteps.support.words import figures_apart, slice_name
from evalsteps.table.slices import Cut, sharing_rows_with, slice_identity

FALSE_ALARMS = 0.001  # at most, in a run whose calibration holds
WAY_OUT = "Replace the reference with recent labelled rows."
_FEWEST_ROWS = 30
_OF_RANGE, _OF_VALUE = 0.01, 0.05  # a miss below the first, or without a range below the second, does not matter


class Gated(NamedTuple):
    metric: str
    cut: Cut


def contradictions(
    gated: Sequence[Gated], estimated: Measurement, measured: Measurement, known: Sequence[Doubt]
) -> Iterator[Doubt]:
    """Both measurements are of the same rows. A miss that the `known` doubts touch is not said again."""
    for name, cut in gated:
        estimate = next(each for each in estimated.study.metrics[MODEL] if each.name == name)
        metric = next((each for each in measured.study.metrics[MODEL] if each.name == estimate.estimate_of), None)
        expected, observed = estimated.estimator_for(cut), measured.estimator_for(cut)
        if not (metric and expected and observed) or (metric.is_total and measured.passes.selection.unlabelled):
            continue
        misses = list(_misses(estimate, expected, metric, observed, cut, FALSE_ALARMS / len(gated)))
        if misses := [miss for miss in misses if not any(doubt.touches(miss[0]) for doubt in known)]:
            values, value, labels_show = misses[0]
            shown = figures_apart(value, labels_show, metric.unit)
            message = (
                f"The labels refute {name}: for the mature rows{f' in {slice_name(values)}' if values else ''} it "
                f"is {shown[0]}, and they show {shown[1]}. {WAY_OUT}"
            )
            slices = [without_period(values) for values, _, _ in misses]
            found = doubts.doubt("estimate_refuted", message, [doubts.estimate(name)], sharing_rows_with(slices))
            yield replace(found, rests_on=doubts.LABELLED_AT_RANDOM)


def without_period(values: Slice) -> Slice:
    """What fails in a period whose labels have come is no better in the periods that are estimated."""
    return {column: value for column, value in values.items() if column != PERIOD}


def _misses(
    estimate: Metric, expected: Estimator, metric: Metric, observed: Estimator, cut: Cut, false_alarms: float
) -> Iterator[tuple[Slice, float, float]]:
    """Both intervals count, since not every row need have a label."""
    places = cut.places_among(expected.slices)
    counterparts = {slice_identity(values): place for place, values in enumerate(observed.slices)}
    others = [counterparts[slice_identity(expected.slices[place])] for place in places]

    def reach(estimator: Estimator, of: Metric, at: Sequence[int]) -> Reach:
        found = estimator.of(of)
        low, high = found.bounds(1 - false_alarms / max(1, len(places)))
        return Reach(*(each[list(at)] for each in (found.value, found.value - low, high - found.value)))

    own, theirs = reach(expected, estimate, places), reach(observed, metric, others)
    low, high = of_difference(own, theirs, np.zeros(1))
    span = metric.range[1] - metric.range[0]
    trivial = _OF_RANGE * span if math.isfinite(span) else _OF_VALUE * abs(theirs.value)
    is_off = ((low > 0) | (high < 0)) & (abs(own.value - theirs.value) > trivial)
    for at in np.flatnonzero(is_off & (observed.labelled_rows(metric)[others] >= _FEWEST_ROWS)):
        yield expected.slices[places[at]], float(own.value[at]), float(theirs.value[at])
