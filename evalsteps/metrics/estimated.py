"""`estimated_NAME`: what a metric is expected to be, once the labels come.

It has the metric's own formula. What differs is the sums, in which each row counts as a positive with its calibrated
chance and as a negative with the rest; see analyses/estimates.
"""

from dataclasses import replace
from enum import IntEnum

import numpy as np

from evalsteps.metrics.axes import total, total_column
from evalsteps.metrics.base import Formula, Metric, Need, View, all_weight
from evalsteps.metrics.rows import EVIDENCE, WEIGHT, Sum
from evalsteps.support.arrays import Array, ratio

PREFIX = "estimated_"
CAVEAT = (
    "Estimates come from scores calibrated on the reference, and cannot see a change in how outcomes follow from the "
    "scores."
)
FEWEST_ROWS, FEWEST_OF_A_CLASS = 100, 10  # that a calibrator is fitted on
MOST_OUTSIDE = 0.05  # of a slice's weight, with scores far outside the reference's range

_ESTIMABLE: frozenset[Need] = frozenset(
    {"decisions", "scores", "probabilities", "costs", "campaign", "uncertain_acceptance"}
)


class Footing(IntEnum):
    """What the reference can say of a row."""

    SOUND = 0
    OUTSIDE = 1
    ONE_CLASS = 2
    TOO_FEW = 3


_WHY_NOT = {
    Footing.OUTSIDE: (
        f"more than {MOST_OUTSIDE:.0%} of the scores lie far outside the reference's range, where nothing says what "
        "they mean; check that the reference is of this model"
    ),
    Footing.ONE_CLASS: "the reference's labels are all of one class, so scores cannot be calibrated on it",
    Footing.TOO_FEW: (
        f"the reference is too small to calibrate scores on: that takes {FEWEST_ROWS} labelled rows, "
        f"and {FEWEST_OF_A_CLASS} of each class"
    ),
}
FOOTING = "\0footing"  # among a row's bins. No column can have this name.
_BY_FOOTING = Sum(
    "weight by footing",
    split=lambda rows: rows.bins[FOOTING],
    weighted_by="sample_weight",
    shared=True,
    with_replicates=False,
)


def estimated(metric: Metric) -> Metric:
    """Raises LookupError if that metric has no estimate."""
    is_biased = metric.needs == "probabilities" and metric.shape == "none"  # chance alone raises it
    if metric.needs not in _ESTIMABLE or is_biased:
        advice = "" if metric.needs_labels else "; it needs no labels, so gate it as it is"
        raise LookupError(f"{metric.name} has no estimate{advice}")
    against = metric.against_baseline
    return replace(
        metric,
        name=PREFIX + metric.name,
        meaning=f"{metric.meaning} {CAVEAT}",
        estimate_of=metric.name,
        family=metric.family and PREFIX + metric.family,
        sums=(*metric.sums, _BY_FOOTING),
        formula=_where_sound(metric.formula),
        naive=_where_sound(metric.naive) if callable(metric.naive) else metric.naive,
        per_row=None,
        why_undefined=_why_undefined,
        needs_labels=False,
        needs_min_rows=True,
        rows=lambda view: view[EVIDENCE],
        evidence=lambda view: view[EVIDENCE] * total_column(ratio(metric.evidence(view), view[WEIGHT])),
        support=metric.support or metric.evidence,
        against_baseline=(lambda name: estimated(against(name))) if against else None,
        # Wilson's interval is for rows that are drawn anew. Here they are given, and only their labels are open.
        shape="logit" if metric.shape in ("proportion", "count") else metric.shape,
        scale=all_weight if metric.shape == "count" else metric.scale,
    )


def _is_sound(view: View) -> Array:
    """[slice, 1]"""
    weights = view[_BY_FOOTING]
    return np.asarray(weights[Footing.SOUND] >= (1 - MOST_OUTSIDE) * weights.sum(axis=0))


def _where_sound(formula: Formula) -> Formula:
    return lambda view: np.where(_is_sound(view), formula(view), np.nan)


def _why_undefined(view: View, place: int) -> str | None:
    if total(view[EVIDENCE])[place] == 0:
        return "no row has a weight above 0"
    if total(_is_sound(view))[place]:
        return None
    weights = total(view[_BY_FOOTING])[:, place]
    return _WHY_NOT[max(_WHY_NOT, key=lambda footing: weights[footing])]
