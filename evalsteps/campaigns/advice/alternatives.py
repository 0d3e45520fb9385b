"""The other policies, thresholds, budgets and acceptance rates that advice looks at.

The sample only proposes them; all rows price them.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from evalsteps.config.campaign import Caps
from evalsteps.engine.fits import Fit
from evalsteps.engine.grid import Grid, grid_with_table
from evalsteps.engine.passes import Passes
from evalsteps.metrics.built_in.campaign import acceptance_line
from evalsteps.metrics.built_in.money import outlay
from evalsteps.policies.cutoff import CutoffFit, weighted_outlay
from evalsteps.policies.policy import Policy, per_unit_spent, queue_of
from evalsteps.result.rows import MODEL
from evalsteps.support.arrays import Array

THRESHOLDS = 150  # over all rows, and as many over the positive ones
BUDGET_STEPS = 100
TIED = 1e-11  # priorities this close, relative to their size, are equal


class BudgetEnd(NamedTuple):
    """Where the budget runs out, if the policy is adjusted to some acceptance."""

    least_worth: float  # the expected gain per unit spent of the last rows
    share_of_ties: float  # of the rows with just that worth, the share that fits


@dataclass(frozen=True, kw_only=True)
class Alternatives:
    policies: Sequence[Policy]
    thresholds: Grid | None = None
    unlimited: Policy | None = None  # the model's policy, as if the budget had no end
    priorities: Array | None = None  # the steps of its queue
    acceptances: Array | None = None
    budget_ends: Sequence[BudgetEnd] | None = None  # for each acceptance; None without probabilities


@dataclass(frozen=True, kw_only=True)
class AlternativesFit(Fit[Alternatives]):
    policy: Policy  # the model's
    has_scores: bool
    has_probabilities: bool
    is_campaign: bool
    acceptance: float | None  # the stated one, unless it is a formula

    def run(self, passes: Passes) -> Alternatives:
        caps = self.policy.caps
        # The curves follow one queue until one budget runs out.
        has_curves = self.has_scores and caps.capacity is None and not (self.policy.is_limited and passes.reader.waves)
        policies = [Policy(MODEL, "perfect", caps=caps)]
        if self.has_probabilities and self.policy.kind != "expected_cost":
            policies.append(Policy(MODEL, "expected_cost", caps=caps))
        found = Alternatives(policies=[passes.value_of(CutoffFit(policy)).policy for policy in policies])
        if has_curves:
            found = replace(found, thresholds=_thresholds(passes))
        if self.is_campaign and has_curves:
            unlimited = replace(self.policy, caps=Caps(budget=math.inf))
            queue = queue_of(unlimited, passes.sample)
            priorities = _quantiles(queue.priority[queue.eligible], BUDGET_STEPS)
            found = replace(found, unlimited=unlimited, priorities=priorities)
        if self.is_campaign:
            stated = [] if self.acceptance is None else [self.acceptance]
            acceptances = np.unique([*np.arange(11) / 10, *stated])
            can_adjust = self.has_probabilities and has_curves
            ends = [_budget_end(each, caps.budget, passes) for each in acceptances] if can_adjust else None
            found = replace(found, acceptances=acceptances, budget_ends=ends)
        return found


def _budget_end(acceptance: float, budget: float | None, passes: Passes) -> BudgetEnd:
    never = BudgetEnd(0.0, 0.0)
    if budget is None:
        return never
    rows = passes.sample.outputs[MODEL]
    kept, paid = acceptance_line(rows, rows.scores[0])
    eligible = np.flatnonzero(acceptance * kept > paid)
    worth = per_unit_spent(acceptance * kept[eligible] - paid[eligible], outlay(rows)[eligible])
    order = np.argsort(-worth)
    worth = worth[order]
    spend = (weighted_outlay(rows) * passes.sample_stands_for)[eligible[order]]
    first_beyond = spend.cumsum().searchsorted(budget, "right")
    if first_beyond == len(eligible):
        return never
    least = float(worth[first_beyond])
    above = spend[worth > least * (1 + TIED)].sum()
    with_ties = spend[worth > least * (1 - TIED)].sum()
    return BudgetEnd(least, float((budget - above) / (with_ties - above)) if with_ties > above else 0.0)


def _quantiles(values: Array, count: int) -> Array:
    if not len(values):
        return values
    return np.unique(np.sort(values)[np.linspace(0, len(values) - 1, count).astype(int)])


def _thresholds(passes: Passes) -> Grid:
    """The thresholds to try: quantiles of the scores, rounded down to figures that one would type."""
    rows = passes.sample.outputs[MODEL]
    score = rows.scores[0]
    marks = np.union1d(_quantiles(score, THRESHOLDS), _quantiles(score[rows.label == 1], THRESHOLDS))
    first_gap = marks[1] - marks[0] if len(marks) > 1 else 0.01
    gap_below = np.diff(marks, prepend=marks[0] - first_gap)
    wider_gap = np.maximum(gap_below, np.append(gap_below[1:], 0))
    edges = np.unique([_round_down(float(mark), float(gap)) for mark, gap in zip(marks, wider_gap, strict=True)])
    if len(passes.selection.lazy_batches) == 1:
        return Grid(edges)
    return grid_with_table(edges, np.empty(0), 1 << 16)


def _round_down(mark: float, gap: float) -> float:
    """To as many digits as tell it from a neighbour that is `gap` away."""
    if not 1e-300 < gap < 1e300:
        return mark
    digits = -math.floor(math.log10(gap))
    nearest = round(mark, digits)
    if nearest <= mark:
        return nearest
    return min(mark, round(nearest - 10.0**-digits, digits))
