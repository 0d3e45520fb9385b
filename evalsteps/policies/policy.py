"""Whom a policy treats: those it finds eligible, best first, up to a cut-off if it has a limit."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import DTypeLike, NDArray

from evalsteps.config import Model
from evalsteps.config.campaign import NO_CAPS, Caps
from evalsteps.config.roles import EXCLUDED, offer_key
from evalsteps.engine.batch import Batch
from evalsteps.metrics.built_in.money import outlay
from evalsteps.metrics.built_in.trial import OUTCOME_WORTH
from evalsteps.metrics.rows import Rows
from evalsteps.policies.offers import OfferChoice, with_offers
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
    caps: Caps = NO_CAPS
    cutoff: Cutoff | None = None
    offers: OfferChoice | None = None  # where there are several
    offer_cutoffs: tuple[tuple[str, Cutoff | None], ...] = ()  # of the offers that have a capacity
    only_offer: str | None = None  # while such a cut-off is sought
    by_gain: bool = False  # under a budget too, where a capacity is the tighter limit
    waves: tuple["Policy", ...] = ()  # where each has its own cut-off, these decide in its stead

    @property
    def is_limited(self) -> bool:
        return self.top is not None or self.caps.are_set


class Queue(NamedTuple):
    eligible: Mask
    priority: Array  # the highest is treated first


def policy_of(name: str, model: Model, caps: Caps) -> Policy:
    if model.prediction:
        return Policy(name, "prediction", caps=caps)
    if model.score_kind == "uplift" and model.top is None and model.threshold is None:
        return Policy(name, "uplift", caps=caps)
    if model.policy:
        return Policy(name, model.policy, caps=caps)
    if model.top is not None:
        return Policy(name, "top", top=model.top, caps=caps)
    return Policy(name, "threshold", threshold=model.cut, caps=caps)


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
    key = (policy.model, policy.offers, *(each.offers for each in policy.waves))
    if len(policy.offers.offers) == 1:  # quick to work out, and there may be many such policies
        return policy.offers.applied_to(batch, policy.model)
    if key not in batch.with_offers and policy.waves:
        chosen = _by_wave(policy, batch, lambda each, part: rows_under(each, part).offers[0], np.int32)
        batch.with_offers[key] = with_offers(rows, policy.offers.offers, chosen)
    elif key not in batch.with_offers:
        batch.with_offers[key] = policy.offers.applied_to(batch, policy.model)
    return batch.with_offers[key]


def _by_wave(policy: Policy, batch: Batch, work: Callable[[Policy, Batch], Any], dtype: DTypeLike) -> NDArray[Any]:
    """[row]: what the work gives for each wave's own policy and rows."""
    found = np.zeros(len(batch), dtype)
    for each, (places, part) in zip(policy.waves, batch.waves, strict=True):
        found[places] = work(each, part) if len(places) else 0
    return found


def priority_of(policy: Policy, batch: Batch) -> Array:
    if policy.waves:
        return _by_wave(policy, batch, priority_of, float)
    return queue_of(policy, batch).priority


def queue_of(policy: Policy, batch: Batch) -> Queue:
    """For a policy without waves, or for one wave's."""
    rows = rows_under(policy, batch)
    eligible, priority = _queue_of_kind(policy, batch, rows)

    def gets(offer: str) -> Mask:
        return np.asarray(rows.offers[0] == rows.amounts[offer_key(offer, "place")])

    if EXCLUDED in rows.amounts:
        eligible = eligible & (rows.amounts[EXCLUDED] == 0)
    if policy.only_offer is not None:
        eligible = eligible & gets(policy.only_offer)
    for offer, cutoff in policy.offer_cutoffs:
        eligible = (eligible & ~gets(offer)) | ahead_of(cutoff, Queue(eligible & gets(offer), priority), batch)
    return Queue(eligible, priority)


def _queue_of_kind(policy: Policy, batch: Batch, rows: Rows) -> Queue:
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
    return Queue(gain > 0, gain if policy.caps.budget is None or policy.by_gain else per_unit_spent(gain, outlay(rows)))


def ahead_of(cutoff: Cutoff | None, queue: Queue, batch: Batch) -> Mask:
    if cutoff is None:
        return queue.eligible
    ahead = queue.eligible & (queue.priority > cutoff.priority)
    tied = np.flatnonzero(queue.eligible & (queue.priority == cutoff.priority))
    ahead[tied] = batch.tie_breaks(tied).to_numpy() < np.uint64(cutoff.tie_break)
    return ahead


def decide(policy: Policy, batch: Batch) -> Ints:
    if policy.waves:
        return _by_wave(policy, batch, decide, np.int8)
    return ahead_of(policy.cutoff, queue_of(policy, batch), batch).view(np.int8)
