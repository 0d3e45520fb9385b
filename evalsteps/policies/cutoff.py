"""Where a top share or a budget ends the queue, exactly and in bounded memory.

The sample says roughly where. One pass then counts the rows that are surely ahead, and collects those near the place.
"""

import math
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import polars as pl

from evalsteps.engine.batch import Batch
from evalsteps.engine.fits import Fit
from evalsteps.engine.summary import weighted
from evalsteps.metrics.built_in.money import outlay
from evalsteps.metrics.rows import Rows
from evalsteps.policies.offers import OfferChoice, choices_within
from evalsteps.policies.policy import Cutoff, Policy, ahead_of, queue_of, rows_under
from evalsteps.policies.prices import expected_gain
from evalsteps.policies.pricing import pricing_of
from evalsteps.support.arrays import Array, Mask

if TYPE_CHECKING:
    from evalsteps.engine.passes import Passes

BUDGET_ROUNDING = 1e-13  # so that a budget which fits exactly does fit


@dataclass(frozen=True)
class FittedPolicy:
    """A policy with its cut-off, and where it has one, a looser and a tighter variant for the intervals."""

    policy: Policy
    looser: Policy | None = None
    tighter: Policy | None = None
    ends_by_budget: bool = False  # and not by the top share


class _Allowance(NamedTuple):
    rows: float
    spend: float


class _End(NamedTuple):
    place: int  # of the first row that does not fit
    by_budget: bool


@dataclass(frozen=True)
class CutoffFit(Fit[FittedPolicy]):
    policy: Policy

    def run(self, passes: "Passes") -> FittedPolicy:
        policy, pricing = self.policy, pricing_of(passes.study)
        if pricing and pricing.offers and policy.offers is None:
            policy = _with_best_offers(policy, pricing.offers, passes)
        if not policy.is_limited:
            return FittedPolicy(policy)
        sample, rows = passes.sample, passes.selection.rows
        allowance = _Allowance(
            # As a fraction, since 0.29 * 100 is 28.999... in floats.
            rows=math.inf if policy.top is None else math.floor(Fraction(repr(policy.top)) * rows),
            spend=math.inf if policy.budget is None else policy.budget * (1 + BUDGET_ROUNDING),
        )
        queue = queue_of(policy, sample)
        sampled = _in_order(_listed(policy, sample, queue.eligible, queue.priority, passes.sample_stands_for))
        place, by_budget = _end_of(sampled, allowance)
        cutoff = _cutoff_at(sampled, place)
        if len(sample) < rows:
            cutoff, by_budget = _among_all_rows(policy, passes, sampled, place, allowance)
        if cutoff is None or not sampled.height:
            return FittedPolicy(replace(policy, cutoff=cutoff))
        # Wide enough to average the noise out, and narrow enough for the rows in it to be like those at the cut-off.
        band = max(3, round(min(place, len(sample) - place) ** 0.75))
        return FittedPolicy(
            replace(policy, cutoff=cutoff),
            looser=replace(policy, cutoff=_cutoff_at(sampled, place + band)),
            tighter=replace(policy, cutoff=_cutoff_at(sampled, max(0, place - band))),
            ends_by_budget=by_budget,
        )


def _with_best_offers(policy: Policy, offers: tuple[str, ...], passes: "Passes") -> Policy:
    """The policy whose choice of offers is expected to gain most on the sample, within the budget."""
    if policy.budget is None:
        return replace(policy, offers=OfferChoice(offers))
    sample, stands_for = passes.sample, passes.sample_stands_for
    allowance = _Allowance(rows=math.inf, spend=policy.budget * (1 + BUDGET_ROUNDING))

    def gain_of(candidate: Policy) -> float:
        queue, rows = queue_of(candidate, sample), rows_under(candidate, sample)
        gain = weighted(expected_gain(rows, rows.scores[0]) * stands_for, rows.sample_weight)
        listed = _listed(candidate, sample, queue.eligible, queue.priority, stands_for)
        listed = _in_order(listed.with_columns(gain=gain[queue.eligible]))
        return float(listed["gain"].head(_end_of(listed, allowance).place).sum())

    choices = choices_within(policy.budget, offers, sample.outputs[policy.model], stands_for)
    return max((replace(policy, offers=choice) for choice in choices), key=gain_of)


def _among_all_rows(
    policy: Policy, passes: "Passes", sampled: pl.DataFrame, place: int, allowance: _Allowance
) -> tuple[Cutoff | None, bool]:
    """Searches four standard errors around the sample's `place`, and more widely if the end is not there."""
    margin = int(4 * math.sqrt(place)) + 50
    while True:
        upper, lower = _cutoff_at(sampled, place - margin), _cutoff_at(sampled, place + margin)
        found = list(passes.map(partial(_between, policy, upper, lower), "Ranking"))
        left = _Allowance(*(np.array(allowance) - np.sum([used for used, _ in found], axis=0)))
        near = _in_order(pl.concat(rows for _, rows in found))
        end = _end_of(near, left)
        if min(left) >= 0 and (end.place < near.height or lower is None):
            return _cutoff_at(near, end.place), end.by_budget
        margin *= 8


def _between(policy: Policy, upper: Cutoff | None, lower: Cutoff | None, batch: Batch) -> tuple[Array, pl.DataFrame]:
    """The number and the spend of the rows ahead of `upper`, and a list of those from there to `lower`."""
    queue = queue_of(policy, batch)
    ahead = ahead_of(upper, queue, batch) if upper else np.zeros(len(batch), bool)
    near = ahead_of(lower, queue, batch) & ~ahead
    used = np.array([ahead.sum(), _spend_under(policy, batch)[ahead].sum()])
    return used, _listed(policy, batch, near, queue.priority, np.ones(len(batch)))


def weighted_outlay(rows: Rows) -> Array:
    return weighted(outlay(rows), rows.sample_weight)


def _spend_under(policy: Policy, batch: Batch) -> Array:
    return np.zeros(len(batch)) if policy.budget is None else weighted_outlay(rows_under(policy, batch))


def _listed(policy: Policy, batch: Batch, which: Mask, priority: Array, stands_for: Array) -> pl.DataFrame:
    places = np.flatnonzero(which)
    columns = {
        "priority": priority[places] + 0.0,  # -0 would sort apart from 0
        "tie_break": batch.tie_breaks(places),
        "rows": stands_for[places],
        "spend": _spend_under(policy, batch)[places] * stands_for[places],
    }
    return pl.DataFrame(columns)


def _in_order(listed: pl.DataFrame) -> pl.DataFrame:
    return listed.sort("priority", "tie_break", descending=[True, False])


def _end_of(listed: pl.DataFrame, allowance: _Allowance) -> _End:
    by_count = _first_beyond(listed["rows"], allowance.rows)
    by_budget = _first_beyond(listed["spend"], allowance.spend)
    return _End(min(by_count, by_budget), by_budget < by_count)


def _first_beyond(amounts: pl.Series, limit: float) -> int:
    return int(amounts.to_numpy().cumsum(dtype=np.longdouble).searchsorted(limit, "right"))


def _cutoff_at(listed: pl.DataFrame, place: int) -> Cutoff | None:
    if not 0 <= place < listed.height:
        return None
    return Cutoff(listed["priority"][place], listed["tie_break"][place])
