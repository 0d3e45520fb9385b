"""How old the newest row is."""

import numpy as np

from evalsteps.metrics.base import NOT_NEGATIVE, Metric
from evalsteps.metrics.rows import Rows, Sum
from evalsteps.support.arrays import Array

AGE = "\0age"  # a column made from the time: the as-of day minus the row's day. No source can have this name.


def _negated_age(rows: Rows) -> Array:
    """A peak is a maximum. A row dated after the as-of day does not count, or one typo could hide a dead feed."""
    age = np.asarray(rows.amounts[AGE])
    return np.where(age >= 0, -age, -np.inf)


_NEWEST = Sum("newest", term=_negated_age, weighted_by="nothing", shared=True, peak=True)
AGE_DAYS = Metric(
    name="age_days",
    meaning="The days from the newest row to the as-of day, whether that row's label is due or not.",
    needs="time",
    direction=-1,
    range=NOT_NEGATIVE,
    sums=(_NEWEST,),
    formula=lambda view: -view[_NEWEST],
    shape="none",
    undefined="every row is dated after the as-of day",
    needs_labels=False,
)
