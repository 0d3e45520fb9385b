"""A random control group among the targeted customers, and what the trial that it makes can show."""

import math
from dataclasses import dataclass

import numpy as np

from evalsteps.engine.batch import Batch
from evalsteps.engine.intervals import z_for
from evalsteps.metrics.rows import Rows
from evalsteps.support.arrays import Array, Mask
from evalsteps.table.ids.hashing import combine, hash_key, mix
from evalsteps.table.ids.keys import as_key

_Z = z_for(0.95)
_Z_TO_SHOW = _Z + z_for(0.6)  # an effect of this many standard errors is significant in 80% of trials


@dataclass(frozen=True)
class Holdout:
    share: float
    seed: int

    def is_control(self, batch: Batch) -> Mask:
        """Whether each row is held out, which follows from the id and the seed alone.

        Each id is taken by its value, however the other rows spell theirs.
        """
        ids = combine(hash_key(as_key(batch.frame[key], by_value=True)) for key in batch.reader.ids)
        drawn = mix(mix(ids) ^ mix(np.array([self.seed], np.uint64)))
        return np.asarray((drawn >> np.uint64(11)) < self.share * 2**53)


@dataclass(frozen=True)
class Precision:
    """How precisely a trial will measure the effect, in one unit."""

    give_or_take: float  # at 95%
    smallest_shown: float


def outcome_moments(rows: Rows, chance: Array, listed: Mask, is_campaign: bool) -> Array:
    """[staying or money, control or treated, first or second]: over the listed rows, Σ E[x] and Σ E[x²].

    x is whether the customer leaves, or what the customer costs. `chance` is that of leaving without an offer.
    """
    moments = np.zeros((2, 2, 2))
    amounts = rows.amounts
    accepts = amounts["campaign.acceptance"] if is_campaign else 0.0
    leaves = chance * (1 - accepts)
    moments[0, 0], moments[0, 1] = chance[listed].sum(), leaves[listed].sum()
    if not is_campaign:
        return moments
    value, offer, contact = (amounts[f"campaign.{key}"] for key in ("value", "offer", "contact"))
    takes_offer = chance * accepts + (1 - chance) * amounts["campaign.redemption"]
    for at, power in enumerate((1, 2)):
        if_treated = leaves * (value + contact) ** power + takes_offer * (offer + contact) ** power
        if_treated = if_treated + (1 - leaves - takes_offer) * contact**power
        moments[1, :, at] = (chance * value**power)[listed].sum(), if_treated[listed].sum()
    return moments


def precision_of(moments: Array, controls: int, treated: int, scale: float) -> Precision | None:
    """The precision of a difference in means, times `scale`. Its standard error is √(V₀ / controls + V₁ / treated).

    `moments` is [control or treated, first or second]. None if an arm is empty.
    """
    if not (controls and treated):
        return None
    mean, mean_square = moments.T / (controls + treated)
    of_controls, of_treated = np.maximum(mean_square - np.square(mean), 0)
    error = scale * math.sqrt(of_controls / controls + of_treated / treated)
    return Precision(give_or_take=_Z * error, smallest_shown=_Z_TO_SHOW * error)
