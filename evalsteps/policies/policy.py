"""Whom a policy treats: those it finds eligible, best first, up to a cut-off if a top share or a budget sets one."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from evalsteps.config import Model
from evalsteps.engine.batch import Batch
from evalsteps.metrics.built_in.money import outlay
from evalsteps.metrics.built_in.trial import OUTCOME_WORTH
from evalsteps.metrics.rows import Rows
from evalsteps.policies.offers import OfferChoice
from evalsteps.policies.prices import expected_gain
from evalsteps.support.arrays import Array, Ints, Mask

_BREAK_EVEN = 1e-12  # a smaller gain, relative to what is brought in, is rounding
_IGNORED_BITS = 12  # of a float's 52, which leaves about twelve digits


@dataclass(frozen=True)
class Cutoff:
    """The first row in the queue that is not treated."""

    priority: float
    tie_break: int


@dataclass(frozen=True)
class Policy:
    model: str  # whose outputs it goes by
    kind: Literal["threshold", "top", "prediction", "expected_cost", "uplift", "perfect"]
    threshold: float | None = None
    top: float | None = None
    budget: float | None = None
    cutoff: Cutoff | None = None
    offers: OfferChoice | None = None  # where there are several

    @property
    def is_limited(self) -> bool:
        return self.top is not None or self.budget is not None


class Queue(NamedTuple):
    eligible: Mask
    priority: Array  # the highest is treated first


def policy_of(name: str, model: Model, budget: float | None) -> Policy:
    if model.prediction:
        return Policy(name, "prediction", budget=budget)
    if model.score_kind == "uplift" and model.top is None and model.threshold is None:
        return Policy(name, "uplift", budget=budget)
    if model.policy:
        return Policy(name, model.policy, budget=budget)
    if model.top is not None:
        return Policy(name, "top", top=model.top, budget=budget)
    return Policy(name, "threshold", threshold=model.cut, budget=budget)


def gain_from_uplift(rows: Rows, effect: Array) -> Array:
    """[row]: effect × its worth - contact - offer × the chance that it is taken. Without a campaign, the effect.

    Those whom the offer keeps take it. The score does not say who would stay anyway, so all others are taken to, at the
    rate of redemption. With an outcome no one is kept, and that rate is everyone's.
    """
    amounts = rows.amounts
    if "campaign.offer" not in amounts:
        return effect
    taken = amounts["campaign.redemption"]
    if OUTCOME_WORTH in amounts:
        brought = effect * amounts[OUTCOME_WORTH]
    else:
        brought, taken = effect * amounts["campaign.value"], taken + (1 - taken) * effect.clip(0, 1)
    gain = brought - amounts["campaign.contact"] - amounts["campaign.offer"] * taken
    return np.where(abs(gain) <= _BREAK_EVEN * abs(brought), 0.0, gain)


def per_unit_spent(gain: Array, spend: Array) -> Array:
    """The gain per unit spent, to twelve digits, so that equal scores tie where the offer is a share of the value."""
    with np.errstate(all="ignore"):
        bits = np.where(spend > 0, gain / spend, np.inf).view(np.int64)
    step = 1 << _IGNORED_BITS
    return ((bits + step // 2) & -step).view(np.float64)


def rows_under(policy: Policy, batch: Batch) -> Rows:
    """The rows with its model's outputs, and the terms of the offer that it would make to each."""
    rows = batch.outputs[policy.model]
    if policy.offers is None:
        return rows
    key = (policy.model, policy.offers)
    if key not in batch.with_offers:
        batch.with_offers[key] = policy.offers.applied_to(rows)
    return batch.with_offers[key]


def offer_names(policy: Policy, rows: Rows) -> NDArray[np.str_]:
    """[row], for rows that are under that policy."""
    assert policy.offers is not None
    names = np.array(policy.offers.offers)
    return names[rows.offer] if len(names) > 1 else names.repeat(len(rows.label))


def queue_of(policy: Policy, batch: Batch) -> Queue:
    rows = rows_under(policy, batch)
    score = rows.scores[0] if rows.scores else np.zeros(len(batch))
    match policy.kind:
        case "threshold":
            return Queue(score >= float(policy.threshold or 0), score)
        case "top":
            return Queue(np.ones(len(batch), bool), score)
        case "prediction":
            return Queue(rows.decision == 1, score)
        case "perfect":
            gain = rows.prices.always(0) - rows.prices.always(1)
        case "uplift":
            gain = gain_from_uplift(rows, score)
        case "expected_cost":
            gain = expected_gain(rows, score)
    return Queue(gain > 0, gain if policy.budget is None else per_unit_spent(gain, outlay(rows)))


def ahead_of(cutoff: Cutoff | None, queue: Queue, batch: Batch) -> Mask:
    if cutoff is None:
        return queue.eligible
    ahead = queue.eligible & (queue.priority > cutoff.priority)
    tied = np.flatnonzero(queue.eligible & (queue.priority == cutoff.priority))
    ahead[tied] = batch.tie_breaks(tied).to_numpy() < np.uint64(cutoff.tie_break)
    return ahead


def decide(policy: Policy, batch: Batch) -> Ints:
    return ahead_of(policy.cutoff, queue_of(policy, batch), batch).view(np.int8)
