"""Where a top share, a budget or a capacity ends the queue, exactly and in bounded memory.

The sample says roughly where. One pass then counts the rows that are surely ahead, and collects those near the place.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import partial
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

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
from evalsteps.support.bad_data import bad_data

if TYPE_CHECKING:
    from evalsteps.engine.passes import Passes

BUDGET_ROUNDING = 1e-13  # so that a budget which fits exactly does fit
MOST_WAVES = 60

Allowance = Literal["rows", "spend", "heads"]  # what a top share, a budget and a capacity limit
_ALLOWANCES: tuple[Allowance, ...] = ("rows", "spend", "heads")


@dataclass(frozen=True)
class FittedPolicy:
    """A policy with its cut-off, and where it has one, a looser and a tighter variant for the intervals."""

    policy: Policy
    looser: Policy | None = None
    tighter: Policy | None = None
    ends_by: Allowance = "rows"


@dataclass(frozen=True)
class _Customers:
    """The rows that share one budget: all of them, or those of a wave."""

    sample: Batch
    stands_for: Array
    rows: int
    map: Callable[[Callable[[Batch], Any]], Iterator[Any]]

    @property
    def as_sampled(self) -> "_Customers":
        """Cut-offs among these are those of the sample, and take no pass."""
        return replace(self, rows=len(self.sample))


class _End(NamedTuple):
    place: int  # of the first row that does not fit
    by: Allowance


@dataclass(frozen=True)
class CutoffFit(Fit[FittedPolicy]):
    policy: Policy

    def run(self, passes: "Passes") -> FittedPolicy:
        pricing = pricing_of(passes.study)
        offers = pricing.offers if pricing and self.policy.offers is None else ()
        if passes.reader.waves is None or not self.policy.is_limited:
            everyone = partial(passes.map, doing="Ranking")
            return _fitted(
                self.policy,
                offers,
                _Customers(passes.sample, passes.sample_stands_for, passes.selection.rows, everyone),
            )
        waves = [_fitted(self.policy, offers, each) for each in _waves_of(passes)]
        whole = replace(self.policy, offers=self.policy.offers or (OfferChoice(offers) if offers else None))
        fitted = FittedPolicy(replace(whole, waves=tuple(each.policy for each in waves)))
        if not (ending := [each for each in waves if each.looser]):
            return fitted
        return replace(
            fitted,
            looser=replace(whole, waves=tuple(each.looser or each.policy for each in waves)),
            tighter=replace(whole, waves=tuple(each.tighter or each.policy for each in waves)),
            ends_by=ending[0].ends_by,
        )


def _waves_of(passes: "Passes") -> Iterator[_Customers]:
    """Raises BadData."""
    waves = passes.reader.waves
    assert waves is not None
    (column,) = waves.cut.columns
    if (None,) in waves.slices:
        raise bad_data(f"{column}: some rows have no wave, so no budget is theirs", column, code="missing_value")
    if waves.size > MOST_WAVES:
        raise bad_data(
            f"{column}: there are {waves.size:,} waves, and the limit is {MOST_WAVES}", column, code="too_many_waves"
        )
    sizes = np.sum(list(passes.map(_wave_sizes, "Counting")), axis=0)
    for wave, (places, sample) in enumerate(passes.sample.waves):

        def in_wave(work: Callable[[Batch], Any], wave: int = wave) -> Iterator[Any]:
            return passes.map(partial(_in_wave, wave, work), "Ranking")

        yield _Customers(sample, passes.sample_stands_for[places], int(sizes[wave]), in_wave)


def _wave_sizes(batch: Batch) -> Array:
    waves, count = batch.rows.waves
    return np.bincount(waves, minlength=count)


def _in_wave(wave: int, work: Callable[[Batch], Any], batch: Batch) -> Any:
    return work(batch.only(np.flatnonzero(batch.rows.waves[0] == wave)))


def _fitted(policy: Policy, offers: tuple[str, ...], customers: _Customers) -> FittedPolicy:
    """Of the ways to choose offers and to order the queue, takes the one that promises most on the sample."""
    ways = [policy]
    if offers:
        choices = choices_within(policy.caps, offers, customers.sample, policy.model, customers.stands_for)
        ways = [replace(policy, offers=choice) for choice in choices]
    if policy.kind == "expected_cost" and None not in (policy.caps.budget, policy.caps.capacity):
        ways += [replace(each, by_gain=True) for each in ways]
    policy = max(ways, key=partial(_expected_gain, customers=customers.as_sampled)) if ways[1:] else ways[0]
    if not policy.is_limited:
        return FittedPolicy(policy)
    return _with_cutoff(_with_offer_cutoffs(policy, customers), _allowed(policy, customers.rows), customers)


def _allowed(policy: Policy, rows: int) -> Array:
    """[allowance]"""
    # As a fraction, since 0.29 * 100 is 28.999... in floats.
    top = None if policy.top is None else math.floor(Fraction(repr(policy.top)) * rows)
    limits = (top, policy.caps.budget, policy.caps.capacity)
    return np.array([math.inf if each is None else each * (1 + BUDGET_ROUNDING) for each in limits])


def _with_offer_cutoffs(policy: Policy, customers: _Customers) -> Policy:
    cutoffs = []
    for offer, capacity in policy.caps.of_offers:
        if policy.offers and offer in policy.offers.offers:
            allowed = np.array([math.inf, math.inf, capacity * (1 + BUDGET_ROUNDING)])
            cutoffs.append((offer, _with_cutoff(replace(policy, only_offer=offer), allowed, customers).policy.cutoff))
    return replace(policy, offer_cutoffs=tuple(cutoffs))


def _expected_gain(policy: Policy, customers: _Customers) -> float:
    policy, sample = _with_offer_cutoffs(policy, customers), customers.sample
    queue, rows = queue_of(policy, sample), rows_under(policy, sample)
    gain = weighted(expected_gain(rows, rows.scores[0]) * customers.stands_for, rows.sample_weight)
    listed = _listed(policy, sample, queue.eligible, queue.priority, customers.stands_for)
    listed = _in_order(listed.with_columns(gain=gain[queue.eligible]))
    return float(listed["gain"].head(_end_of(listed, _allowed(policy, customers.rows)).place).sum())


def _with_cutoff(policy: Policy, allowed: Array, customers: _Customers) -> FittedPolicy:
    sample = customers.sample
    queue = queue_of(policy, sample)
    sampled = _in_order(_listed(policy, sample, queue.eligible, queue.priority, customers.stands_for))
    place, ends_by = _end_of(sampled, allowed)
    cutoff = _cutoff_at(sampled, place)
    if len(sample) < customers.rows:
        cutoff, ends_by = _among_all_rows(policy, customers, sampled, place, allowed)
    if cutoff is None or not sampled.height:
        return FittedPolicy(replace(policy, cutoff=cutoff))
    # Wide enough to average the noise out, and narrow enough for the rows in it to be like those at the cut-off.
    band = max(3, round(min(place, len(sample) - place) ** 0.75))
    return FittedPolicy(
        replace(policy, cutoff=cutoff),
        looser=replace(policy, cutoff=_cutoff_at(sampled, place + band)),
        tighter=replace(policy, cutoff=_cutoff_at(sampled, max(0, place - band))),
        ends_by=ends_by,
    )


def _among_all_rows(
    policy: Policy, customers: _Customers, sampled: pl.DataFrame, place: int, allowed: Array
) -> tuple[Cutoff | None, Allowance]:
    """Searches four standard errors around the sample's `place`, and more widely if the end is not there."""
    margin = int(4 * math.sqrt(place)) + 50
    while True:
        upper, lower = _cutoff_at(sampled, place - margin), _cutoff_at(sampled, place + margin)
        found = list(customers.map(partial(_between, policy, upper, lower)))
        left = allowed - np.sum([used for used, _ in found], axis=0)
        near = _in_order(pl.concat(rows for _, rows in found))
        end = _end_of(near, left)
        if min(left) >= 0 and (end.place < near.height or lower is None):
            return _cutoff_at(near, end.place), end.by
        margin *= 8


def _between(policy: Policy, upper: Cutoff | None, lower: Cutoff | None, batch: Batch) -> tuple[Array, pl.DataFrame]:
    """What the rows ahead of `upper` use of each allowance, and a list of those from there to `lower`."""
    queue = queue_of(policy, batch)
    ahead = ahead_of(upper, queue, batch) if upper else np.zeros(len(batch), bool)
    near = ahead_of(lower, queue, batch) & ~ahead
    heads = weighted(ahead, batch.rows.sample_weight).sum()
    used = np.array([ahead.sum(), _spend_under(policy, batch)[ahead].sum(), heads])
    return used, _listed(policy, batch, near, queue.priority, np.ones(len(batch)))


def weighted_outlay(rows: Rows) -> Array:
    return weighted(outlay(rows), rows.sample_weight)


def _spend_under(policy: Policy, batch: Batch) -> Array:
    return np.zeros(len(batch)) if policy.caps.budget is None else weighted_outlay(rows_under(policy, batch))


def _listed(policy: Policy, batch: Batch, which: Mask, priority: Array, stands_for: Array) -> pl.DataFrame:
    places = np.flatnonzero(which)
    columns = {
        "priority": priority[places] + 0.0,  # -0 would sort apart from 0
        "tie_break": batch.tie_breaks(places),
        "rows": stands_for[places],
        "spend": _spend_under(policy, batch)[places] * stands_for[places],
        "heads": weighted(stands_for, batch.rows.sample_weight)[places],
    }
    return pl.DataFrame(columns)


def _in_order(listed: pl.DataFrame) -> pl.DataFrame:
    return listed.sort("priority", "tie_break", descending=[True, False])


def _end_of(listed: pl.DataFrame, allowed: Array) -> _End:
    ends = [_End(_first_beyond(listed[by], limit), by) for by, limit in zip(_ALLOWANCES, allowed, strict=True)]
    return min(ends, key=lambda end: end.place)


def _first_beyond(amounts: pl.Series, limit: float) -> int:
    return int(amounts.to_numpy().cumsum(dtype=np.longdouble).searchsorted(limit, "right"))


def _cutoff_at(listed: pl.DataFrame, place: int) -> Cutoff | None:
    if not 0 <= place < listed.height:
        return None
    return Cutoff(listed["priority"][place], listed["tie_break"][place])
