"""The mean of each amount that a config gives as a formula, so that a report can say it as an amount."""

from collections.abc import Sequence
from functools import cache

import numpy as np

from evalsteps.metrics.axes import overall
from evalsteps.metrics.base import View
from evalsteps.metrics.money import TARGETED
from evalsteps.metrics.rows import SAMPLE_WEIGHT, Sum
from evalsteps.result.encoding import number
from evalsteps.support.arrays import ratio


def _is_of_targeted(key: str) -> bool:
    """A campaign's terms matter only for those whom it treats."""
    return key.startswith("campaign.")


@cache
def _sum_of(key: str) -> Sum:
    return Sum(
        key,
        term=lambda rows: np.multiply(rows.amounts[key], rows.decision if _is_of_targeted(key) else 1),
        weighted_by="sample_weight",
        with_replicates=False,
    )


def assumption_sums(keys: Sequence[str]) -> list[Sum]:
    return [*map(_sum_of, keys), *(TARGETED if _is_of_targeted(key) else SAMPLE_WEIGHT for key in keys)]


def mean_amounts(keys: Sequence[str], of_all_rows: View) -> dict[str, float] | None:
    means = {}
    for key in keys:
        weight = overall(of_all_rows[TARGETED if _is_of_targeted(key) else SAMPLE_WEIGHT])
        if (mean := number(ratio(overall(of_all_rows[_sum_of(key)]), weight))) is not None:
            means[key] = mean
    return means or None
