"""Whether a row's own class is among the few that have the highest scores."""

from functools import cache

import numpy as np

from evalsteps.metrics.base import UNIT_RANGE, Metric
from evalsteps.metrics.rows import CLASS_WEIGHT, WEIGHT, Rows, Sum
from evalsteps.support.arrays import Array, ratio

TOP_K = "top_k_accuracy@"


@cache
def _among_the_top(count: int) -> Sum:
    def chance(rows: Rows) -> Array:
        """[row]: 1 or 0, or for a tie across the last place, the chance of being drawn into the top."""
        own = sum(score * (rows.label == index) for index, score in enumerate(rows.scores))
        ahead, level = sum(score > own for score in rows.scores), sum(score == own for score in rows.scores)
        return np.asarray(np.clip((count - ahead) / level, 0, 1))

    return Sum(f"among the top {count}", term=chance)


def top_k_accuracy(name: str, k: float) -> Metric:
    count = int(k)
    hits = _among_the_top(count)
    return Metric(
        name=name,
        meaning=f"The share of rows whose class is among the {count} with the highest scores.",
        needs="scores",
        direction=1,
        range=UNIT_RANGE,
        sums=(hits,),
        formula=lambda view: ratio(view[hits], view[WEIGHT]),
        per_row=hits.term,
        shape="proportion",
        naive=lambda view: ratio(np.sort(view[CLASS_WEIGHT], axis=0)[-count:].sum(axis=0), view[WEIGHT]),
    )
