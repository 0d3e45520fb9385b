"""What a campaign paid, kept and saved as it ran: among those who were treated, whom the controls are made to resemble.

A formula returns [slice, replicate].
"""

from collections.abc import Callable
from functools import cache, partial
from typing import NamedTuple

import numpy as np

from evalsteps.metrics.axes import total_column
from evalsteps.metrics.base import NOT_NEGATIVE, Metric, View
from evalsteps.metrics.built_in.trial import (
    ARM_ROWS,
    CONTROL,
    NO_ARM,
    TREATMENT,
    against_control,
    by_overlap,
    centred_outcome,
    of_all,
    resting_on,
    size_in_trial,
    tail_of_gains,
    tail_of_outcomes,
)
from evalsteps.metrics.rows import Rows, Sum
from evalsteps.support.arrays import Array, Mask, ratio

_NO_CONTROLS = "no one was treated, or some were for whom there is no random control group"


class _OfArm(NamedTuple):
    size: Sum  # of the arm, with an outcome or without
    weight: Sum  # by arm, so that each stands for this one
    gain: Sum
    outcome: Sum
    known: Sum  # the weight of its rows that have an outcome
    cash: Sum


@cache
def _sums_of(arm: int) -> _OfArm:
    def is_known(rows: Rows) -> Mask:
        return np.asarray((rows.trial.assigned == arm) & rows.trial.is_known)

    weight = of_all("weight as treated", term=lambda rows: rows.trial.weight_as(arm))
    plain = partial(Sum, weighted_by="sample_weight", shared=True)
    return _OfArm(
        size=by_overlap("got the treatment", term=lambda rows: rows.trial.assigned == arm, shared=True),
        weight=weight,
        gain=of_all(
            "gain as treated",
            term=lambda rows: rows.trial.weight_as(arm) * rows.trial.gain,
            tail=tail_of_gains(weight, ARM_ROWS),
        ),
        outcome=of_all(
            "outcome as treated",
            term=lambda rows: rows.trial.weight_as(arm) * centred_outcome(rows),
            tail=tail_of_outcomes(weight, ARM_ROWS),
        ),
        known=plain("treated, with an outcome", term=is_known),
        cash=plain("cash", term=lambda rows: is_known(rows) * rows.trial.cash),
    )


def _size(view: View, arm: int) -> Array:
    return np.asarray(total_column(view[_sums_of(arm).size]).sum(axis=0))


def _saved(view: View, arm: int) -> Array:
    sums = _sums_of(arm)
    return np.asarray(against_control(view[sums.gain], view[sums.weight], arm) * size_in_trial(view[sums.size]))


def _kept(view: View, arm: int) -> Array:
    sums = _sums_of(arm)
    return np.asarray(against_control(view[sums.outcome], view[sums.weight], arm) * size_in_trial(view[sums.size]))


def _paid(view: View, arm: int) -> Array:
    """Those without an outcome are taken to have cost as much as the others."""
    sums = _sums_of(arm)
    return np.asarray(ratio(view[sums.cash], view[sums.known]) * _size(view, arm))


class Realised(NamedTuple):
    savings: Metric
    cash_out: Metric
    customers_kept: Metric
    roi: Metric


def realised(arms: tuple[int, ...] = (TREATMENT,)) -> Realised:
    """The figures of these arms together."""

    def over_arms(formula: Callable[[View, int], Array], view: View) -> Array:
        sizes = np.stack([_size(view, arm) for arm in arms])
        amounts = np.where(sizes > 0, np.stack([formula(view, arm) for arm in arms]), 0.0)
        return np.where(sizes.any(axis=0), amounts.sum(axis=0), np.nan)

    def as_two_arms(view: View) -> Array:
        rows = view[ARM_ROWS]
        return np.stack([rows[NO_ARM], rows[CONTROL], rows[list(arms)].sum(axis=0)])

    def sums(*names: str) -> tuple[Sum, ...]:
        return (ARM_ROWS, *(getattr(_sums_of(arm), name) for arm in arms for name in ("size", *names)))

    of_trial = partial(resting_on(as_two_arms), needs="priced_trial", undefined=_NO_CONTROLS)
    saved, paid = partial(over_arms, _saved), partial(over_arms, _paid)
    return Realised(
        savings=of_trial(
            name="realised_savings_amount",
            meaning="What the campaign saved as it ran: the net effect on those who were treated, times their number.",
            sums=sums("weight", "gain"),
            formula=saved,
            is_scaled_total=True,
            unit="money",
        ),
        cash_out=of_trial(
            name="realised_cash_out",
            meaning="What the campaign paid as it ran, for contacts and for the offers that were taken.",
            direction=-1,
            range=NOT_NEGATIVE,
            sums=sums("known", "cash"),
            formula=paid,
            shape="none",
            is_scaled_total=True,
            unit="money",
            undefined="no one was treated whose outcome is known",
        ),
        customers_kept=of_trial(
            name="realised_customers_kept",
            meaning="How many more of the treated stayed than would have without the offer.",
            needs="trial_of_staying",
            sums=sums("weight", "outcome"),
            formula=partial(over_arms, _kept),
            is_scaled_total=True,
            unit="count",
        ),
        roi=of_trial(
            name="realised_roi",
            meaning="What the campaign saved as it ran, for each unit that it paid.",
            sums=sums("weight", "gain", "known", "cash"),
            formula=lambda view: ratio(saved(view), paid(view)),
            undefined=f"no cash went out, or {_NO_CONTROLS}",
        ),
    )
