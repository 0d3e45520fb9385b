"""The mean of each amount that a config gives as a formula, so that a report can say it as an amount."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from evalsteps.engine.summary import Dense, Tally, weighted
from evalsteps.metrics.rows import Rows
from evalsteps.result.encoding import number
from evalsteps.support.arrays import Array, ratio


@dataclass(frozen=True)
class _MeanOf:
    """The key of an amount's total and the weight that it is of."""

    key: str


def amount_tallies(keys: Sequence[str], rows: Rows) -> Iterator[tuple[Hashable, Tally]]:
    """A campaign's terms matter only for those whom it treats."""
    for key in keys:
        weight = weighted(rows.decision, rows.sample_weight) if key.startswith("campaign.") else rows.sample_weight
        amounts = np.asarray(rows.amounts[key])
        all_weight = len(amounts) if weight is None else weight.sum()
        yield _MeanOf(key), Dense(np.array([weighted(amounts, weight).sum(), all_weight]))


def mean_amounts(keys: Sequence[str], tallies: Mapping[Hashable, Array]) -> dict[str, float] | None:
    means = {key: number(ratio(*tallies[_MeanOf(key)])) for key in keys}
    return {key: mean for key, mean in means.items() if mean is not None} or None
