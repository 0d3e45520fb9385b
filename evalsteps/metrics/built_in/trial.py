"""What a randomised trial measured: each arm's effect, and what a policy saves.

Every figure is a difference between two arms' means, in which a row counts by the inverse of the chance of its arm
(Hájek's estimator). A formula returns [slice, replicate] unless it says otherwise.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from enum import IntEnum
from functools import partial

import numpy as np

from evalsteps.metrics.axes import total, total_column
from evalsteps.metrics.base import ANY_NUMBER, Metric, View
from evalsteps.metrics.rows import Rows, Sum
from evalsteps.metrics.tails import QuietArms, peak
from evalsteps.result.rows import CHAMPION, DIFFERENCE, MODEL, NAIVE
from evalsteps.support.arrays import Amount, Array, Ints, Mask, ratio

ARM, PROPENSITY, OUTCOME = "trial.arm", "trial.propensity", "trial.outcome"
DELIVERED, OFFER_MADE = "trial.delivered", "trial.offer"
OUTCOME_WORTH = "trial.worth"  # among the amounts where there is an outcome, which is money already

NO_ARM, CONTROL, TREATMENT = range(3)  # further arms follow
BOTH_ARMS = slice(CONTROL, TREATMENT + 1)
MOST_THIN = 0.05  # of a figure's rows may be in thin strata, and are taken to be like the others


class Overlap(IntEnum):
    """Whether a row's stratum has both arms to compare."""

    OUTSIDE = 0  # the row is not in the trial
    SOUND = 1
    THIN = 2  # it lacks an arm, as a stratum so small may by chance
    ONE_SIDED = 3


@dataclass(frozen=True, kw_only=True)
class TrialRows:
    """Every array has an entry per row."""

    arms: int  # with NO_ARM
    arm: Ints  # NO_ARM also without an outcome, and in a stratum that is not sound
    assigned: Ints  # its arm, whatever else is known of the row
    is_known: Mask  # whether it is in the trial, with an outcome
    is_reached: Mask  # False where an offer was sent and never arrived
    overlap: Ints
    weight: Array  # the inverse of its arm's chance; 0 if the trial was not random
    weight_as: Callable[[int], Array]  # given an arm: so that the controls too stand for those who are in it
    outcome: Array  # or 1 for staying
    foreseen: Amount  # the part of the outcome that follows from trial.adjust
    centre: Array  # that, and the centre of its stratum's outcomes. Taking it off moves no effect.
    gain: Array  # what it brought in less what it cost, centred likewise
    cash: Array  # what it cost
    terms: Mapping[str, Amount]  # the rows' amounts, with the terms of the offer that each was made or listed for
    control_weight: Array  # in the figures of labels
    score_bin: tuple[Ints, int] | None = None  # of n, the highest scores first


@dataclass(frozen=True)
class TrialView:
    """What formulas know of the trial as a whole."""

    refusal: str | None  # why it shows nothing
    baselines: Mapping[str, tuple[View, Array | float]]  # each with the share of its customers that it can afford


def _by_arm(rows: Rows) -> tuple[Ints, int]:
    return rows.trial.arm, rows.trial.arms


def targeted_by_arm(rows: Rows) -> tuple[Ints, int]:
    return rows.trial.arm * rows.decision, rows.trial.arms


def _extremes(of: Callable[[Rows], Array]) -> tuple[Sum, Sum]:
    """The highest and the negated lowest value among the rows that are compared."""

    def signed(sign: int, rows: Rows) -> Array:
        return np.where(rows.trial.weight > 0, sign * of(rows), -np.inf)

    shared = partial(peak, weighted_by="sample_weight", shared=True)
    return shared("highest", term=partial(signed, 1)), shared("negated lowest", term=partial(signed, -1))


def centred_outcome(rows: Rows) -> Array:
    return rows.trial.outcome - rows.trial.centre


tail_of_outcomes = partial(QuietArms, CONTROL, _extremes(centred_outcome))
tail_of_gains = partial(QuietArms, CONTROL, _extremes(lambda rows: rows.trial.gain))

of_all = partial(Sum, split=_by_arm, weighted_by="sample_weight", shared=True)
ARM_ROWS = of_all("arm rows", weighted_by="nothing")
ARM_WEIGHT = of_all("arm weight", term=lambda rows: rows.trial.weight)
ARM_OUTCOME = of_all(
    "arm outcome",
    term=lambda rows: rows.trial.weight * centred_outcome(rows),
    tail=tail_of_outcomes(ARM_WEIGHT, ARM_ROWS),
)

by_overlap = partial(
    Sum, split=lambda rows: (rows.trial.overlap, len(Overlap)), weighted_by="sample_weight", with_replicates=False
)
IN_TRIAL = by_overlap("in the trial", shared=True)
TARGETED_IN_TRIAL = by_overlap("targeted in the trial", term=lambda rows: rows.decision)

of_targeted = partial(Sum, split=targeted_by_arm, weighted_by="sample_weight")
TARGETED_ROWS = of_targeted("targeted rows", weighted_by="nothing")
TARGETED_WEIGHT = of_targeted("targeted weight", term=lambda rows: rows.trial.weight)
TARGETED_GAIN = of_targeted(
    "targeted gain",
    term=lambda rows: rows.trial.weight * rows.trial.gain,
    tail=tail_of_gains(TARGETED_WEIGHT, TARGETED_ROWS),
)
POLICY_SUMS = (TARGETED_ROWS, TARGETED_WEIGHT, TARGETED_GAIN, TARGETED_IN_TRIAL)


def against_control(sums: Array, weights: Array, arm: int = TREATMENT) -> Array:
    """An arm's weighted mean minus the control's. Both arguments have the arm as their first axis."""
    return np.asarray(ratio(sums[arm], weights[arm]) - ratio(sums[CONTROL], weights[CONTROL]))


def size_in_trial(weights_by_overlap: Array) -> Array:
    """[slice, 1]: the weight of the rows that a total is scaled to, or NaN if the trial cannot speak for them."""
    weights = total_column(weights_by_overlap)
    size = weights[Overlap.SOUND :].sum(axis=0)
    is_covered = (weights[Overlap.ONE_SIDED] == 0) & (weights[Overlap.THIN] <= MOST_THIN * size)
    return np.where(is_covered, size, np.nan)


def _policy_savings(view: View) -> Array:
    """(the treated arm's mean gain - the control's, among the targeted) × their weight, which every replicate keeps."""
    saved_per_row = against_control(view[TARGETED_GAIN], view[TARGETED_WEIGHT])
    return np.asarray(saved_per_row * size_in_trial(view[TARGETED_IN_TRIAL]))


def _baseline_savings(name: str, view: View) -> Array:
    baseline, share = view.trial.baselines[name]
    treats_no_one = (size_in_trial(baseline[TARGETED_IN_TRIAL]) == 0) & (view.trial.refusal is None)
    return np.asarray(share * np.where(treats_no_one, 0.0, _policy_savings(baseline)))


def _savings_of_baselines(view: View) -> Array:
    """[baseline, slice, replicate]. Where one has no value, nothing says which is the best."""
    savings = np.stack([_baseline_savings(name, view) for name in view.trial.baselines])
    return np.where(np.isnan(savings).any(axis=0), np.nan, savings)


def resting_on(rows_of: Callable[[View], Array], arm: int = TREATMENT) -> partial[Metric]:
    """What the trial's metrics share. `rows_of` gives the number of rows in each arm."""

    def rows_in_even_arms(view: View) -> Array:
        """With c and t rows, a difference in means is as precise as from 4 c t / (c + t) rows split evenly."""
        control, treated = rows_of(view)[[CONTROL, arm]]
        return ratio(4 * control * treated, control + treated)

    return partial(
        Metric,
        direction=1,
        range=ANY_NUMBER,
        shape="linear",
        basis="measured",
        rows=lambda view: rows_of(view)[[CONTROL, arm]].sum(axis=0),
        effective_rows=rows_in_even_arms,
        evidence=lambda view: rows_of(view)[[CONTROL, arm]].min(axis=0),
        why_undefined=lambda view, place: view.trial.refusal,
    )


def effect(name: str, arm_name: str, arm: int = TREATMENT, of_outcome: bool = True) -> Metric:
    def formula(view: View) -> Array:
        weights = total_column(view[IN_TRIAL])
        is_covered = weights[Overlap.THIN] <= MOST_THIN * (weights[Overlap.SOUND] + weights[Overlap.THIN])
        return np.where(is_covered, against_control(view[ARM_OUTCOME], view[ARM_WEIGHT], arm), np.nan)

    return resting_on(lambda view: view[ARM_ROWS], arm)(
        name=name,
        meaning=f"The arm's {'mean outcome' if of_outcome else 'share who stay'}, minus the control group's.",
        needs="trial",
        range=ANY_NUMBER if of_outcome else (-1.0, 1.0),
        sums=(ARM_ROWS, ARM_WEIGHT, ARM_OUTCOME, IN_TRIAL),
        formula=formula,
        unit="number" if of_outcome else "share",
        family="effect",
        of_class=arm_name,
        undefined="this arm or the control group is empty, here or in too many strata",
    )


def savings_of_baseline(name: str) -> Metric:
    """What a baseline saves against doing nothing."""
    return resting_on(lambda view: view.trial.baselines[name][0][TARGETED_ROWS])(
        name=MEASURED_SAVINGS.name,
        meaning=f"What the baseline {name} would save, as the trial measured it.",
        needs="priced_trial",
        sums=POLICY_SUMS,
        formula=partial(_baseline_savings, name),
        unit="money",
        undefined=_NO_OVERLAP,
    )


def _savings_over(name: str) -> Metric:
    def formula(view: View) -> Array:
        return np.asarray(_policy_savings(view) - _baseline_savings(name, view))

    def support(view: View) -> Array:
        """The smallest arm of either policy, unless the baseline treats no one."""
        baseline, _ = view.trial.baselines[name]
        own, other = (each[TARGETED_ROWS][BOTH_ARMS] for each in (view, baseline))
        return np.where(other.sum(axis=0) > 0, np.minimum(own, other), own).min(axis=0)  # type: ignore[no-any-return]

    return replace(MEASURED_SAVINGS, formula=formula, support=support, naive=None)


def targeted_in_trial(view: View) -> Array:
    """[slice]"""
    return np.asarray(total(view[TARGETED_IN_TRIAL])[Overlap.SOUND :].sum(axis=0))


def targeted_outside(view: View) -> Array:
    """[slice]: those who were in no arm."""
    return np.asarray(total(view[TARGETED_IN_TRIAL])[Overlap.OUTSIDE])


_NO_OVERLAP = (
    "among the targeted rows with an outcome, or a part of them, the control group or the treated group is empty"
)
MEASURED_SAVINGS = resting_on(lambda view: view[TARGETED_ROWS])(
    name="measured_savings_amount",
    meaning="What treating all of the trial's rows that the policy targets would save, as the trial measured it.",
    needs="trial_of_policy",
    sums=POLICY_SUMS,
    formula=_policy_savings,
    is_scaled_total=True,
    unit="money",
    naive=_savings_of_baselines,
    against_baseline=_savings_over,
    of_baseline=savings_of_baseline,
    undefined=_NO_OVERLAP,
)


def shown_as(baseline: str) -> str:
    """The name under which a baseline's figures stand beside the models'."""
    return f"baseline {baseline}" if baseline in (MODEL, CHAMPION, DIFFERENCE, NAIVE) else baseline
