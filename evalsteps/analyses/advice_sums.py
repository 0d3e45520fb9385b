"""What advice needs from each batch: what other thresholds, budgets, acceptance rates and policies would gain.

A gain is what treating a row saves against leaving it alone, given its label. The sample only proposes the
alternatives; all rows price them.
"""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from evalsteps.engine.batch import Batch
from evalsteps.engine.cutoff import settle, spend_of
from evalsteps.engine.grid import Grid, grid_with_table
from evalsteps.engine.plan import BUCKETS, Plan
from evalsteps.engine.policy import Policy, decide, per_unit_spent, queue
from evalsteps.engine.prices import TwoWayPrices
from evalsteps.engine.summary import Dense, Key, Tally, tally
from evalsteps.metrics.money import outlay
from evalsteps.metrics.rows import Rows
from evalsteps.support.arrays import Amount, Array, Ints
from evalsteps.support.workers import Workers
from evalsteps.validate import Table

THRESHOLDS = 150  # over all rows, and as many over the positive ones
BUDGET_STEPS = 100
TIED = 1e-11

Part = tuple[str, NDArray[Any] | Tally]


@dataclass(frozen=True)
class Advisor:
    alternatives: Mapping[str, Policy]
    thresholds: Grid | None
    unlimited: Policy | None = None  # the model's policy, as if the budget had no end
    priorities: Array | None = None  # the steps of its queue
    acceptances: Array | None = None
    # Per acceptance: the expected gain per unit spent at which the budget runs out, and the share of ties that fits.
    least_worth: Array | None = None

    def __call__(self, batch: Batch, sides: Mapping[str, Rows], buckets: Ints) -> Iterator[tuple[Key, Tally]]:
        for name, sums in self._parts(batch, sides, buckets):
            yield ("advice", name), Dense(sums) if isinstance(sums, np.ndarray) else sums

    def _parts(self, batch: Batch, sides: Mapping[str, Rows], buckets: Ints) -> Iterator[Part]:
        rows = sides["model"]
        assert isinstance(rows.prices, TwoWayPrices)
        gain = _weighted(rows.prices.leave - rows.prices.treat, rows.weight)
        spend = _weighted(outlay(rows), rows.sample_weight) if "campaign.offer" in rows.amounts else None
        for name, policy in self.alternatives.items():
            treated = decide(policy, batch)
            yield f"{name} gain", tally(buckets, gain * treated, BUCKETS)
            spent = 0 if spend is None else (spend * treated).sum()
            yield (
                f"{name} use",
                np.array(
                    [
                        np.count_nonzero(treated)
                        if rows.sample_weight is None
                        else (rows.sample_weight * treated).sum(),
                        spent,
                    ]
                ),
            )
        if self.thresholds:
            level, count = self.thresholds.levels(rows.scores[0]), len(self.thresholds.edges) + 1
            yield "threshold gain", tally(level * BUCKETS + buckets, gain, count * BUCKETS)
            yield "threshold size", tally(level, rows.sample_weight, count)
            yield "threshold spend", np.zeros(count) if spend is None else tally(level, spend, count)
        if spend is None:
            return
        if self.unlimited and self.priorities is not None:
            eligible, priority = queue(self.unlimited, batch)
            at = np.flatnonzero(eligible)
            step = self.priorities.searchsorted(priority[at], "right")
            yield "budget", np.stack([np.bincount(step, each[at], len(self.priorities) + 1) for each in (spend, gain)])
        yield from self._by_acceptance(sides)

    def _by_acceptance(self, sides: Mapping[str, Rows]) -> Iterator[Part]:
        """With acceptance a, treating a row gains a * kept - paid."""
        rows = sides["model"]
        kept, paid = (_weighted(each, rows.weight) for each in _kept_and_paid(rows, rows.label))
        ways = {side: each.decision for side, each in sides.items() if side == "model" or side.startswith("rule:")}
        for side, treated in {**ways, "all": np.ones(1)}.items():
            yield f"{side} line", np.array([(kept * treated).sum(), (paid * treated).sum()])
        if self.acceptances is None or self.least_worth is None:
            return
        may_keep, may_pay = _kept_and_paid(rows, rows.scores[0])
        at = np.flatnonzero(np.maximum(may_keep, 0) > may_pay)
        may_keep, may_pay, spend, kept, paid = (each[at] for each in (may_keep, may_pay, outlay(rows), kept, paid))
        gains = []
        for acceptance, (least, share) in zip(self.acceptances, self.least_worth, strict=True):
            expected, gain = acceptance * may_keep - may_pay, acceptance * kept - paid
            above = (gain * (expected > (least * (1 + TIED) + 1e-12) * spend)).sum()
            with_ties = (gain * (expected > least * (1 - TIED) * spend)).sum() if share else above
            gains.append(above + share * (with_ties - above))
        yield "re-optimised", np.array(gains)


def advisor_of(plan: Plan, table: Table, sample: Batch, workers: Workers) -> Advisor | None:
    config, model = plan.config, plan.config.model
    if config.task != "binary" or not config.priced:
        return None
    wanted = [Policy("model", "perfect", budget=config.budget)]
    has_chances = model.score is not None and model.score_kind == "probability"
    if has_chances and not model.policy:
        wanted.append(Policy("model", "expected_cost", budget=config.budget))
    alternatives: dict[str, Policy] = {
        each.kind: settle(each, config, table, sample, workers).policy for each in wanted
    }
    advisor = Advisor(alternatives, _thresholds(sample.sides["model"], table) if model.score else None)
    if config.campaign is None:
        return advisor
    if model.score:
        unlimited = replace(plan.policies["model"].policy, budget=math.inf, cutoff=None)
        eligible, priority = queue(unlimited, sample)
        advisor = replace(advisor, unlimited=unlimited, priorities=_quantiles(priority[eligible], BUDGET_STEPS))
    stated = config.campaign.acceptance
    acceptances = np.unique([*np.arange(11) / 10, *([stated] if isinstance(stated, float) else [])])
    least = [_least_worth(each, config.budget, sample, table) for each in acceptances] if has_chances else None
    return replace(advisor, acceptances=acceptances, least_worth=None if least is None else np.array(least))


def _weighted(terms: Array, weight: Array | None) -> Array:
    return terms if weight is None else terms * weight


def _kept_and_paid(rows: Rows, chance: Amount) -> tuple[Array, Array]:
    value, offer, contact, redemption = (
        rows.amounts[f"campaign.{k}"] for k in ("value", "offer", "contact", "redemption")
    )
    return np.asarray(chance * (value - offer), float), np.asarray(contact + (1 - chance) * (redemption * offer), float)


def _least_worth(acceptance: float, budget: float | None, sample: Batch, table: Table) -> tuple[float, float]:
    if budget is None:
        return 0.0, 0.0
    rows = sample.sides["model"]
    kept, paid = _kept_and_paid(rows, rows.scores[0])
    at = np.flatnonzero(acceptance * kept > paid)
    worth = per_unit_spent(acceptance * kept[at] - paid[at], outlay(rows)[at])
    order = np.argsort(-worth)
    spend = (spend_of(Policy("model", "top", budget=budget), sample) * table.sample.stands_for)[at[order]]
    beyond = spend.cumsum().searchsorted(budget, "right")
    if beyond == len(at):
        return 0.0, 0.0
    worth, least = worth[order], float(worth[order[beyond]])
    above, with_ties = spend[worth > least * (1 + TIED)].sum(), spend[worth > least * (1 - TIED)].sum()
    return least, float((budget - above) / (with_ties - above)) if with_ties > above else 0.0


def _quantiles(values: Array, count: int) -> Array:
    return np.unique(np.sort(values)[np.linspace(0, len(values) - 1, count).astype(int)] if len(values) else values)


def _thresholds(rows: Rows, table: Table) -> Grid:
    """Quantiles of the scores, rounded down to figures that one would type."""
    score = rows.scores[0]
    marks = np.unique(np.concatenate([_quantiles(each, THRESHOLDS) for each in (score, score[rows.label == 1])]))
    gaps = np.diff(marks, prepend=marks[0] - (marks[1] - marks[0] if len(marks) > 1 else 0.01))
    gaps = np.maximum(gaps, np.append(gaps[1:], 0))
    typed = [_round_down(float(mark), float(gap)) for mark, gap in zip(marks, gaps, strict=True)]
    edges = np.unique(typed)
    return grid_with_table(edges, np.empty(0), 1 << 16) if len(table.lazy_batches) > 1 else Grid(edges)


def _round_down(mark: float, gap: float) -> float:
    if not 1e-300 < gap < 1e300:
        return mark
    digits = -math.floor(math.log10(gap))
    nearest = round(mark, digits)
    return min(mark, nearest if nearest <= mark else round(nearest - 10.0**-digits, digits))
