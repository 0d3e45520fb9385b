"""The test of the calibration against the labels that have come."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from evalsteps.analyses.estimates.calibrator import BANDS, Calibrator, CalibratorFit
from evalsteps.analyses.estimates.contradiction import WAY_OUT, without_period
from evalsteps.engine.estimator import Estimator
from evalsteps.engine.fits import Fit
from evalsteps.engine.intervals import jackknife, student, z_for
from evalsteps.engine.sides import BatchSides, Side
from evalsteps.metrics.axes import replicates, total, total_column
from evalsteps.metrics.rows import EVIDENCE, Rows, Sum
from evalsteps.result.doubts import CALIBRATION, Doubt, doubt
from evalsteps.result.rows import MODEL, Slice
from evalsteps.support.arrays import Array, Ints, ratio
from evalsteps.support.words import figures_apart, slice_name
from evalsteps.table.slices import sharing_rows_with

FALSE_ALARMS = 0.003  # at most, in a run whose calibration holds
_FEWEST_ROWS = 30
# A miss is trivial below both this share of a label's standard deviation, and that share of the rarer class.
_OF_DEVIATION, _OF_RARER_CLASS = 0.04, 0.25
# The bands are tested in groups, and all together.
_GROUPS = ("the lowest scores", "low scores", "high scores", "the highest scores")
_CHANCE, _BAND = "\0chance", "\0band"


def _by_group(rows: Rows) -> tuple[Ints, int]:
    return rows.bins[_BAND][0] // (BANDS // len(_GROUPS)), len(_GROUPS)


def _weighted_variance(rows: Rows) -> Array:
    chance = np.asarray(rows.amounts[_CHANCE])
    return np.asarray(chance * (1 - chance) * (1.0 if rows.weight is None else rows.weight))


_MISS = Sum("label less chance", term=lambda rows: rows.label - rows.amounts[_CHANCE], split=_by_group)
_POSITIVES = Sum("positives", term=lambda rows: rows.label, split=_by_group, with_replicates=False)
_VARIANCE = Sum("variance of the labels", term=_weighted_variance, split=_by_group, with_replicates=False)
_BAND_WEIGHT = Sum("weight by band", split=lambda rows: rows.bins[_BAND], with_replicates=False)
SUMS = (_MISS, _POSITIVES, _VARIANCE, _BAND_WEIGHT)


@dataclass(frozen=True)
class CalibratedSide(Side):
    """The rows with their calibrated chances."""

    calibrator: CalibratorFit

    @property
    def fits(self) -> Sequence[Fit[Any]]:
        return [self.calibrator]

    def rows(self, sides: BatchSides) -> Rows:
        rows, calibrator = sides.batch.outputs[MODEL], sides.fitted[self.calibrator]
        levels = calibrator.grid.levels(rows.scores[0])
        bands = calibrator.band.take(levels), BANDS
        return replace(rows, amounts={_CHANCE: calibrator.chance.take(levels)}, bins={_BAND: bands})


class _Miss(NamedTuple):
    excess: float  # in standard errors, beyond what is trivial
    where: str
    slice: Slice
    expected: float  # the share of positives
    observed: float


def refutation(side: CalibratedSide, overall: Estimator, sliced: Sequence[Estimator]) -> list[Doubt]:
    """Half of the false alarms are allowed to all rows, and half to the slices, each with Bonferroni's correction."""
    calibrator = overall.views.value_of(side.calibrator)
    if not calibrator.is_usable:
        return []
    misses = list(_misses(side, calibrator, overall, slices=1))
    slices = sum(len(estimator.slices) for estimator in sliced)
    misses = misses or [miss for estimator in sliced for miss in _misses(side, calibrator, estimator, slices)]
    if not misses:
        return []
    worst = max(misses, key=lambda miss: miss.excess)
    observed, expected = figures_apart(worst.observed, worst.expected, "share")
    message = (
        f"The labels refute the calibration that the estimates rest on: of {worst.where}, {observed} are positive, "
        f"where the reference leads one to expect {expected}. {WAY_OUT}"
    )
    touches = sharing_rows_with(without_period(miss.slice) for miss in misses)
    return [doubt("estimate_refuted", message, [CALIBRATION], touches)]


def _misses(side: CalibratedSide, calibrator: Calibrator, estimator: Estimator, slices: int) -> Iterator[_Miss]:
    """Where |Σ w (label - chance)| exceeds what is trivial by more than the labels' and the calibrator's error.

    The labels' variance is the larger of Σ w² p (1 - p) and the jackknife's, which sees clusters and surprises.
    Arrays are [group, slice], with a last group of all scores.
    """
    view = estimator.views.of(side)
    by_band = total(view[_BAND_WEIGHT]).reshape(len(_GROUPS), -1, estimator.grouping.size)
    errors = calibrator.errors.reshape(len(_GROUPS), by_band.shape[1], -1)
    of_calibrator = np.square(_and_all(by_band.transpose(0, 2, 1) @ errors)).sum(axis=-1)
    buckets = (replicates(view[EVIDENCE]) < total_column(view[EVIDENCE])).sum(axis=-1).astype(float)
    of_labels = np.fmax(_and_all(total(view[_VARIANCE])), np.square(jackknife(_and_all(view[_MISS]), buckets).error))

    weight, miss = _and_all(by_band.sum(axis=1)), _and_all(total(view[_MISS]))
    observed = ratio(_and_all(total(view[_POSITIVES])), weight)
    expected = (observed - ratio(miss, weight)).clip(0, 1)
    rarer_class = np.minimum(expected[-1], 1 - expected[-1])
    trivial = np.minimum(_OF_DEVIATION * np.sqrt(expected * (1 - expected)), _OF_RARER_CLASS * rarer_class)
    excess = ratio(abs(miss) - trivial * weight, np.sqrt(of_labels + of_calibrator))
    limit = student(z_for(1 - FALSE_ALARMS / 2 / slices / len(weight)), buckets - 1)
    for group, place in np.argwhere((excess > limit) & (total(view[EVIDENCE]) >= _FEWEST_ROWS)):
        where = "the labelled rows"
        if values := estimator.slices[place] if place < len(estimator.slices) else None:
            where += f" in {slice_name(values)}"
        elif estimator.grouping.cut.columns:
            continue  # the rows that no `where` matches
        if group < len(_GROUPS):
            where += f" with {_GROUPS[group]}"
        yield _Miss(excess[group, place], where, values or {}, expected[group, place], observed[group, place])


def _and_all(by_group: Array) -> Array:
    return np.concatenate([by_group, by_group.sum(axis=0, keepdims=True)])
