"""Refuses a propensity that is the chance of treatment, as uplift tools write it, and not that of the row's own arm.

Each reading gives every row a chance π of treatment. If it is right, the rows' T - π, where T is 1 for the treated,
add up to 0, also when multiplied by π - 1/2. The two sums, each over its standard error, give a χ² with 2 degrees of
freedom.
"""

from collections.abc import Hashable, Iterator

import numpy as np

from evalsteps.campaigns.trials.arms import Arms, Assigned
from evalsteps.config.roles import slice_key
from evalsteps.engine.layers import BUCKETS
from evalsteps.engine.sides import BatchSides
from evalsteps.engine.summary import Merged, Tally, tally
from evalsteps.metrics.built_in.trial import ARM, NO_ARM, PROPENSITY, TREATMENT
from evalsteps.schemas.problems import Problem
from evalsteps.support.arrays import ratio
from evalsteps.table import Selection

_MISFIT = 15.0  # a right reading exceeds it in about one trial of 2,000
_TIMES_BETTER = 3.0
_READINGS = ("own arm", "treatment")


def propensity_tallies(rows: Assigned, sides: BatchSides) -> Iterator[tuple[Hashable, Tally]]:
    """The sums that test the propensity, by bucket, so that the errors allow for clusters."""
    assert rows.propensity is not None
    is_treated, weight = rows.arm == TREATMENT, sides.batch.rows.sample_weight
    counts = (rows.arm != NO_ARM) * (1.0 if weight is None else weight)
    chances = np.where(is_treated, rows.propensity, 1 - rows.propensity), rows.propensity
    for reading, chance in zip(_READINGS, chances, strict=True):
        for power in range(2):
            yield (
                (reading, power),
                tally(sides.buckets, counts * (is_treated - chance) * (chance - 0.5) ** power, BUCKETS),
            )


def misread_propensity(merged: Merged, arms: Arms, selection: Selection) -> Iterator[Problem]:
    """Among more than two arms, one column cannot be read the other way."""
    roles = selection.reader.columns.roles
    if PROPENSITY not in roles or arms.count != TREATMENT + 1:
        return
    as_own, as_treatment = (_misfit(merged, reading) for reading in _READINGS)
    if as_own > max(_MISFIT, _TIMES_BETTER * as_treatment):
        column, arm = (roles[key].text for key in (PROPENSITY, slice_key(ARM)))
        chance, arm = (name if name.isidentifier() else f"col({name!r})" for name in (column, arm))
        message = (
            f"{column} fits the arms as the chance of treatment, and trial.propensity is the chance of the row's own "
            f'arm. Under [columns], set own_chance = "{chance} if {arm} == {arms.names[1]!r} else 1 - {chance}", and '
            "make that trial.propensity"
        )
        yield Problem(column, 1, (), message, "propensity_of_treatment")


def _misfit(merged: Merged, reading: str) -> float:
    sums = np.stack([merged[reading, power] for power in range(2)])
    return float(np.nansum(ratio(np.square(sums.sum(axis=1)), np.square(sums).sum(axis=1))))
