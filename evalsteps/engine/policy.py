"""Whom a policy treats: those it finds eligible, best first, up to a cut-off if a top share or a budget sets one."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from evalsteps.config import Model
from evalsteps.engine.batch import Batch
from evalsteps.engine.prices import TwoWayPrices
from evalsteps.metrics.money import outlay
from evalsteps.metrics.rows import Rows
from evalsteps.support.arrays import Array, Ints, Mask


@dataclass(frozen=True)
class Cutoff:
    """The first row in the queue that is not treated."""

    priority: float
    tie_break: str | int


@dataclass(frozen=True)
class Policy:
    side: str  # whose outputs it goes by
    kind: Literal["threshold", "top", "prediction", "expected_cost", "perfect"]
    threshold: float | None = None
    top: float | None = None
    budget: float | None = None
    cutoff: Cutoff | None = None

    @property
    def is_limited(self) -> bool:
        return self.top is not None or self.budget is not None


def policy_of(side: str, model: Model, budget: float | None) -> Policy:
    if model.prediction:
        return Policy(side, "prediction", budget=budget)
    return Policy(side, model.policy or ("threshold" if model.top is None else "top"), model.cut, model.top, budget)


def expected_gain(rows: Rows, chance: Array) -> Array:
    """What treating a row saves, if it is positive with that chance. What is 0 but for rounding is 0."""
    assert isinstance(rows.prices, TwoWayPrices)
    tn, fp, fn, tp = rows.prices.cells
    upside, gain = np.multiply(chance, np.subtract(fn, tp)), np.subtract(1, chance)
    gain *= np.subtract(tn, fp)
    gain += upside
    upside *= 1e-12
    gain[np.abs(gain) <= np.abs(upside, out=upside)] = 0
    return np.asarray(gain)


def per_unit_spent(gain: Array, spend: Array) -> Array:
    with np.errstate(all="ignore"):
        worth = np.where(spend > 0, gain / spend, np.inf)
    # Where the offer is a share of the value, equal scores differ only by rounding. They are ties.
    return ((worth.view(np.int64) + 2048) & -4096).view(np.float64)


def queue(policy: Policy, batch: Batch) -> tuple[Mask, Array]:
    """Which rows are eligible, and each row's priority."""
    rows = batch.sides[policy.side]
    score = rows.scores[0] if rows.scores else np.zeros(len(batch))
    match policy.kind:
        case "threshold":
            return score >= float(policy.threshold or 0), score
        case "top":
            return np.ones(len(batch), bool), score
        case "prediction":
            return rows.decision == 1, score
    gain = rows.prices.always(0) - rows.prices.always(1) if policy.kind == "perfect" else expected_gain(rows, score)
    return gain > 0, gain if policy.budget is None else per_unit_spent(gain, outlay(rows))


def ahead_of(cutoff: Cutoff | None, eligible: Mask, priority: Array, batch: Batch) -> Mask:
    if cutoff is None:
        return eligible
    ahead = eligible & (priority > cutoff.priority)
    tied = np.flatnonzero(eligible & (priority == cutoff.priority))
    ahead[tied] = (batch.tie_breaks(tied) < cutoff.tie_break).to_numpy()
    return ahead


def decide(policy: Policy, batch: Batch) -> Ints:
    return ahead_of(policy.cutoff, *queue(policy, batch), batch).view(np.int8)
