"""How well a score ranks customers by the effect that the treatment has on them."""

from typing import NamedTuple

import numpy as np

from evalsteps.metrics.base import View
from evalsteps.metrics.built_in.trial import ARM_ROWS, CONTROL, IN_TRIAL, MOST_THIN, TREATMENT, Overlap, resting_on
from evalsteps.metrics.rows import Rows, Sum
from evalsteps.support.arrays import Array, Ints, ratio


def _by_bin_and_arm(rows: Rows) -> tuple[Ints, int]:
    assert rows.trial.score_bin is not None
    score_bin, bins = rows.trial.score_bin
    return 2 * score_bin + (rows.trial.arm == TREATMENT), 2 * bins


def _weight(rows: Rows) -> Array:
    return np.asarray(rows.trial.weight * (rows.trial.arm <= TREATMENT))


_BIN_WEIGHT = Sum("weight by score and arm", term=_weight, split=_by_bin_and_arm, weighted_by="sample_weight")
_BIN_OUTCOME = Sum(
    "outcome by score and arm",
    term=lambda rows: _weight(rows) * (rows.trial.outcome - rows.trial.centre),
    split=_by_bin_and_arm,
    weighted_by="sample_weight",
)
_BIN_SIZE = Sum(
    "rows by score",
    term=lambda rows: rows.trial.arm >= CONTROL,
    split=lambda rows: rows.trial.score_bin,  # type: ignore[arg-type, return-value]
    weighted_by="sample_weight",
)


class ScoreBins(NamedTuple):
    """The trial's rows in bins by score, the highest first."""

    size: Array  # [bin, slice, replicate]
    weight: Array  # [bin, control or treated, slice, replicate]
    outcome: Array

    @classmethod
    def of(cls, view: View) -> "ScoreBins":
        size = view[_BIN_SIZE]
        shape = (len(size), 2, *size.shape[1:])
        return cls(size, view[_BIN_WEIGHT].reshape(shape), view[_BIN_OUTCOME].reshape(shape))

    @property
    def effect(self) -> Array:
        """[bin, slice, replicate]"""
        means = ratio(self.outcome, self.weight)
        return np.asarray(means[:, 1] - means[:, 0])


def qini_curve(view: View) -> tuple[Array, Array]:
    """q, and G(q) = q × the effect among the top share q, at 0 and at the end of each bin: [point, slice, replicate].

    Until the top share holds both arms, G follows the line of a random order.
    """
    top = ScoreBins(*(sums.cumsum(axis=0) for sums in ScoreBins.of(view)))
    share, effect = ratio(top.size, top.size[-1]), top.effect
    gain = share * np.where(np.isnan(effect), effect[-1], effect)
    start = np.zeros_like(share[:1])
    return np.concatenate([start, share]), np.concatenate([start, gain])


def _qini(view: View) -> Array:
    """∫ (G(q) - q G(1)) dq, by trapezoids, so that equal scores count as in a random order."""
    share, gain = qini_curve(view)
    area = (np.diff(share, axis=0) * (gain[1:] + gain[:-1]) / 2).sum(axis=0) - gain[-1] / 2
    weights = view[IN_TRIAL]
    is_covered = weights[Overlap.THIN] <= MOST_THIN * (weights[Overlap.SOUND] + weights[Overlap.THIN])
    return np.where(is_covered, area, np.nan)


QINI = resting_on(lambda view: view[ARM_ROWS])(
    name="qini",
    meaning="How much more of the treatment's effect the top scores hold than a random order would, per customer.",
    needs="trial_of_scores",
    sums=(ARM_ROWS, IN_TRIAL, _BIN_SIZE, _BIN_WEIGHT, _BIN_OUTCOME),
    formula=_qini,
    undefined="the control group or the treated group is empty, here or in too many strata",
)
