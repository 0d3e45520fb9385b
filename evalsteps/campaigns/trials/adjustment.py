"""Takes out of a trial's outcomes what was foreseeable before it began (CUPED; Deng and others, 2013).

The arms are alike in what was known before, so taking any function of that off every row moves no effect. The one that
narrows the intervals most is the regression of the outcome on it, within each arm and stratum.
"""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from evalsteps.campaigns.trials.arms import Arms, tally_all
from evalsteps.engine.batch import Batch
from evalsteps.engine.layers import BUCKETS
from evalsteps.engine.sides import BatchSides
from evalsteps.engine.summary import Dense, Tally, tally
from evalsteps.support.arrays import Array, Ints, ratio

if TYPE_CHECKING:
    from evalsteps.engine.passes import Passes

_UNITS_A_COLUMN = 20  # rows, or clusters. With fewer, the regression would fit noise, and hide it from the intervals


@dataclass(frozen=True, kw_only=True)
class Adjustment:
    keys: Sequence[str]
    typical: Array  # [column]: it stands for an empty cell
    means: Array  # [stratum, column], less the typical value
    slopes: Array  # [column, outcome or gain]

    def foreseen(self, batch: Batch, stratum: Ints) -> Array:
        """[outcome or gain, row]"""
        return np.asarray(((_columns(batch, self.keys, self.typical) - self.means[stratum]) @ self.slopes).T)


def adjustment_for(keys: Sequence[str], arms: Arms, passes: "Passes") -> Adjustment | None:
    """None without columns, or with too few rows or clusters."""
    if not keys:
        return None
    typical = np.array([passes.sample.frame[key].median() or 0.0 for key in keys], float)
    work = partial(_tallies, keys, typical, arms)
    merged = tally_all(passes, [arms.model] if arms.model else [], work, "Adjusting")
    count, weights = len(keys), merged["weight"]
    units = merged["rows"].sum() - np.count_nonzero(weights)
    if passes.reader.roles.keys_for("cluster") and (empty := np.mean(merged["rows"] == 0)):
        units = min(units, -BUCKETS * np.log(empty))  # so many clusters leave that share of the buckets empty
    if units < _UNITS_A_COLUMN * count:
        return None
    sums = np.stack([merged[place] for place in range(count + 2)], axis=1)  # [stratum and arm, column]
    scatter = merged["products"] - sums.T @ np.nan_to_num(ratio(sums, weights[:, None]))
    # On one scale, so that a column of small numbers is not taken for rounding. One that never varies gets no slope.
    spread = np.diag(scatter)[:count]
    scale = np.where(spread > 1e-10 * np.diag(merged["products"])[:count], ratio(1.0, np.sqrt(spread.clip(0))), 0.0)
    if not np.isfinite(scatter).all():
        return None
    slopes = np.linalg.lstsq(
        scatter[:count, :count] * np.outer(scale, scale), scatter[:count, count:] * scale[:, None], rcond=1e-9
    )[0]
    by_stratum = sums[:, :count].reshape(-1, arms.count, count).sum(axis=1)
    means = ratio(by_stratum, weights.reshape(-1, arms.count).sum(axis=1, keepdims=True))
    return Adjustment(keys=keys, typical=typical, means=np.nan_to_num(means), slopes=slopes * scale[:, None])


def _columns(batch: Batch, keys: Sequence[str], typical: Array) -> Array:
    """[row, column]"""
    return np.asarray(np.nan_to_num(np.column_stack([batch.frame[key].to_numpy() for key in keys]) - typical))


def _tallies(keys: Sequence[str], typical: Array, arms: Arms, sides: BatchSides) -> Iterator[tuple[Hashable, Tally]]:
    rows = arms.assigned(sides)
    values = np.column_stack([_columns(sides.batch, keys, typical), rows.outcome, rows.gain])
    weighted = values * rows.weight[:, None]
    cells, size = rows.stratum * arms.count + rows.arm, arms.stratum_count * arms.count
    yield "rows", Dense(np.bincount(sides.buckets, rows.is_known, BUCKETS))
    yield "weight", tally(cells, rows.weight, size)
    yield "products", Dense(values.T @ weighted)
    for place, column in enumerate(weighted.T):
        yield place, tally(cells, np.ascontiguousarray(column), size)
