"""Where a top share or a budget ends the queue, exactly and in bounded memory.

The sample says roughly where. One pass then counts the rows that are surely ahead, and collects those near the place.
"""

import math
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import partial

import numpy as np
import polars as pl

from evalsteps.config import Config
from evalsteps.engine.batch import Batch, read_batch
from evalsteps.engine.policy import Cutoff, Policy, ahead_of, queue
from evalsteps.metrics.money import outlay
from evalsteps.support.arrays import Array, Mask
from evalsteps.support.workers import Workers
from evalsteps.validate import Table
from evalsteps.validate.columns import LazyBatch
from evalsteps.validate.table import RoleReader

BUDGET_ROUNDING = 1e-13


@dataclass(frozen=True)
class Settled:
    """A policy with its cut-off. Other rows would have moved that; a looser and a tighter one show to what effect."""

    policy: Policy
    looser: Policy | None = None
    tighter: Policy | None = None
    by_budget: bool = False


def settle(policy: Policy, config: Config, table: Table, sample: Batch, workers: Workers) -> Settled:
    if not policy.is_limited:
        return Settled(policy)
    most_rows = math.inf if policy.top is None else math.floor(Fraction(repr(policy.top)) * table.rows)
    limits = np.array([most_rows, math.inf if policy.budget is None else policy.budget * (1 + BUDGET_ROUNDING)])
    eligible, priority = queue(policy, sample)
    guide = _in_order(_listed(policy, sample, eligible, priority, table.sample.stands_for))
    place, by_budget = _first_beyond(guide, limits)
    cutoff = _cutoff_at(guide, place)
    margin = int(4 * math.sqrt(place)) + 50
    while len(sample) < table.rows:
        upper, lower = _cutoff_at(guide, place - margin), _cutoff_at(guide, place + margin)
        found = list(
            workers.map(partial(_near, policy, config, table.reader, upper, lower), table.lazy_batches, "Ranking")
        )
        left = limits - np.sum([ahead for ahead, _ in found], axis=0)
        near = _in_order(pl.concat(rows for _, rows in found))
        at, by_budget = _first_beyond(near, left)
        if left.min() >= 0 and (at < near.height or lower is None):
            cutoff = _cutoff_at(near, at)
            break
        margin *= 8
    if cutoff is None or not guide.height:
        return Settled(replace(policy, cutoff=cutoff))
    band = max(3, round(min(place, len(sample) - place) ** 0.75))
    looser, tighter = _cutoff_at(guide, place + band), _cutoff_at(guide, max(0, place - band))
    return Settled(
        replace(policy, cutoff=cutoff), replace(policy, cutoff=looser), replace(policy, cutoff=tighter), by_budget
    )


def _near(
    policy: Policy,
    config: Config,
    reader: RoleReader,
    upper: Cutoff | None,
    lower: Cutoff | None,
    lazy_batch: LazyBatch,
) -> tuple[Array, pl.DataFrame]:
    batch = read_batch(config, reader, lazy_batch)
    eligible, priority = queue(policy, batch)
    ahead = ahead_of(upper, eligible, priority, batch) if upper else np.zeros(len(batch), bool)
    near = ahead_of(lower, eligible, priority, batch) & ~ahead
    used = np.array([ahead.sum(), spend_of(policy, batch)[ahead].sum()])
    return used, _listed(policy, batch, near, priority, np.ones(len(batch)))


def spend_of(policy: Policy, batch: Batch) -> Array:
    if policy.budget is None:
        return np.zeros(len(batch))
    return outlay(batch.rows) if batch.rows.sample_weight is None else outlay(batch.rows) * batch.rows.sample_weight


def _listed(policy: Policy, batch: Batch, which: Mask, priority: Array, stands_for: Array) -> pl.DataFrame:
    rows = np.flatnonzero(which)
    spend = spend_of(policy, batch)[rows] * stands_for[rows]
    return pl.DataFrame(
        {
            "priority": priority[rows] + 0.0,
            "tie_break": batch.tie_breaks(rows),
            "rows": stands_for[rows],
            "spend": spend,
        }
    )


def _in_order(rows: pl.DataFrame) -> pl.DataFrame:
    return rows.sort("priority", "tie_break", descending=[True, False])


def _first_beyond(rows: pl.DataFrame, limits: Array) -> tuple[int, bool]:
    """The place of the first row that does not fit, and whether it is the budget that it does not fit in."""
    by_count, by_budget = (
        int(rows[name].to_numpy().cumsum(dtype=np.longdouble).searchsorted(limit, "right"))
        for name, limit in zip(("rows", "spend"), limits, strict=True)
    )
    return min(by_count, by_budget), by_budget < by_count


def _cutoff_at(rows: pl.DataFrame, place: int) -> Cutoff | None:
    return Cutoff(rows["priority"][place], rows["tie_break"][place]) if 0 <= place < rows.height else None
