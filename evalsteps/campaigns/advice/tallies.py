"""What advice takes from each batch. A gain is what treating a row saves against leaving it alone, given its label."""

from collections.abc import Hashable, Iterator, Sequence
from enum import Enum, auto

import numpy as np

from evalsteps.baselines.by_task import BinaryBaselines
from evalsteps.campaigns.advice.alternatives import TIED, Alternatives, BudgetEnd
from evalsteps.engine.layers import BUCKETS
from evalsteps.engine.sides import BatchSides
from evalsteps.engine.study import Study
from evalsteps.engine.summary import Dense, Tally, tally, weighted
from evalsteps.metrics.built_in.campaign import AcceptanceLine, acceptance_line
from evalsteps.metrics.built_in.money import outlay
from evalsteps.metrics.rows import Rows
from evalsteps.policies.policy import decide, queue_of
from evalsteps.policies.prices import TwoWayPrices
from evalsteps.policies.pricing import pricing_of
from evalsteps.result.rows import MODEL
from evalsteps.support.arrays import Array
from evalsteps.tasks import TREAT_ALL

Tallies = Iterator[tuple[Hashable, Tally]]


class Key(Enum):
    POLICY_GAIN = auto()  # with a policy's kind: [bucket]
    POLICY_USE = auto()  # with a policy's kind: the weight treated, and the spend
    THRESHOLD_GAIN = auto()  # [level, bucket], where a level has the scores from one threshold to the next
    THRESHOLD_WEIGHT = auto()  # [level]
    THRESHOLD_SPEND = auto()  # [level]
    BUDGET_STEPS = auto()  # [spend or gain, step of the queue]
    MODEL_LINE = auto()  # the model's acceptance line: kept, and paid
    BASELINE_LINE = auto()  # with a baseline's name: likewise
    ADJUSTED_GAIN = auto()  # [acceptance]: of the policy that is best at that rate


def advice_tallies(alternatives: Alternatives, study: Study, sides: BatchSides) -> Tallies:
    rows = sides[study.sides[MODEL]]
    pricing = pricing_of(study)
    assert isinstance(rows.prices, TwoWayPrices) and pricing
    gain = weighted(rows.prices.leave - rows.prices.treat, rows.weight)
    spend = weighted(outlay(rows), rows.sample_weight) if pricing.is_campaign else None
    for policy in alternatives.policies:
        treated = decide(policy, sides.batch)
        weight = np.count_nonzero(treated) if rows.sample_weight is None else (rows.sample_weight * treated).sum()
        spent = 0 if spend is None else (spend * treated).sum()
        yield (Key.POLICY_GAIN, policy.kind), tally(sides.buckets, gain * treated, BUCKETS)
        yield (Key.POLICY_USE, policy.kind), Dense(np.array([weight, spent]))
    if alternatives.thresholds:
        level = alternatives.thresholds.levels(rows.scores[0])
        levels = len(alternatives.thresholds.edges) + 1
        yield Key.THRESHOLD_GAIN, tally(level * BUCKETS + sides.buckets, gain, levels * BUCKETS)
        yield Key.THRESHOLD_WEIGHT, tally(level, rows.sample_weight, levels)
        yield Key.THRESHOLD_SPEND, Dense(np.zeros(levels)) if spend is None else tally(level, spend, levels)
    if spend is None:
        return
    if alternatives.unlimited and alternatives.priorities is not None:
        queue = queue_of(alternatives.unlimited, sides.batch)
        eligible = np.flatnonzero(queue.eligible)
        step = alternatives.priorities.searchsorted(queue.priority[eligible], "right")
        steps = len(alternatives.priorities) + 1
        yield Key.BUDGET_STEPS, Dense(np.stack([np.bincount(step, each[eligible], steps) for each in (spend, gain)]))
    yield from _by_acceptance(alternatives, study, sides)


def _by_acceptance(alternatives: Alternatives, study: Study, sides: BatchSides) -> Tallies:
    rows = sides[study.sides[MODEL]]
    kept, paid = acceptance_line(rows, rows.label)
    real = AcceptanceLine(weighted(kept, rows.weight), weighted(paid, rows.weight))

    def line_of(treated: Array) -> Dense:
        return Dense(np.array([(real.kept * treated).sum(), (real.paid * treated).sum()]))

    yield Key.MODEL_LINE, line_of(rows.decision)
    yield (Key.BASELINE_LINE, TREAT_ALL), line_of(np.ones(1))
    assert isinstance(study.baselines, BinaryBaselines)
    for rule in study.baselines.rules:
        yield (Key.BASELINE_LINE, rule.name), line_of(sides[rule].decision)
    if alternatives.acceptances is not None and alternatives.budget_ends is not None:
        yield Key.ADJUSTED_GAIN, Dense(_adjusted_gains(rows, real, alternatives.acceptances, alternatives.budget_ends))


def _adjusted_gains(rows: Rows, real: AcceptanceLine, acceptances: Array, ends: Sequence[BudgetEnd]) -> Array:
    """At each acceptance, the real gain from the rows whose expected gain is worth their spend."""
    expected = acceptance_line(rows, rows.scores[0])
    # The others are not worth treating at any rate.
    at = np.flatnonzero(np.maximum(expected.kept, 0) > expected.paid)
    expected = AcceptanceLine(expected.kept[at], expected.paid[at])
    real = AcceptanceLine(real.kept[at], real.paid[at])
    spend = outlay(rows)[at]
    gains = []
    for acceptance, end in zip(acceptances, ends, strict=True):
        expected_gain = acceptance * expected.kept - expected.paid
        real_gain = acceptance * real.kept - real.paid
        gain = (real_gain * (expected_gain > (end.least_worth * (1 + TIED) + 1e-12) * spend)).sum()
        if end.share_of_ties:
            with_ties = (real_gain * (expected_gain > end.least_worth * (1 - TIED) * spend)).sum()
            gain += end.share_of_ties * (with_ties - gain)
        gains.append(gain)
    return np.array(gains)
