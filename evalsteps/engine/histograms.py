"""A ranking from a merged summary: exact from the kept values, or else from the fine bins."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from evalsteps.engine.plan import Plan
from evalsteps.engine.summary import Merged
from evalsteps.metrics.base import HistogramOf
from evalsteps.metrics.histogram import CELLS_AT_ONCE, Histogram, Levels
from evalsteps.support.arrays import run_starts


def histogram_of(plan: Plan, merged: Merged, grouping: int, side: str, ranked: HistogramOf) -> Histogram:
    plain = ranked._replace(balanced=False)
    bins, channels = plan.scales[side, plain].bins[grouping], 2 if ranked.of == "score" else 1
    slices, coarse = bins.coarse_levels.shape
    by_bucket = merged["coarse", grouping, side, ranked].reshape(channels, slices, -1, coarse)
    fine = merged["fine", grouping, side, ranked]
    if plan.exact:
        return Histogram(tuple(_exact(fine, channels, slices)), by_bucket, bins.coarse_levels)
    least, most = merged["extremes", side, plain] * [-1, 1]
    low, high = (np.clip(each, least, most)[None, None] for each in (bins.low, bins.high))
    mass, count = fine.reshape(channels, slices, 1, -1), max(1, CELLS_AT_ONCE // low.size // 4)
    starts = range(0, slices, count)
    steps = (Levels(np.arange(at, min(at + count, slices)), mass[:, at : at + count], low, high) for at in starts)
    return Histogram(tuple(steps), by_bucket, bins.coarse_levels)


def _exact(kept: Sequence[Sequence[Any]], channels: int, slices: int) -> Iterator[Levels]:
    """A level for each distinct value. Slices with about as many levels are padded to one array."""
    values, codes = (np.concatenate([part[at] for part in kept]) for at in (0, 1))
    channel, weight = (
        np.concatenate([np.full(len(part[0]), default) if part[at] is None else part[at] for part in kept])
        for at, default in ((2, np.int8(0)), (3, 1.0))
    )
    order = values.argsort()
    order = order[weight[order] > 0]
    if slices > 1:
        order = order[codes[order].astype(np.int16).argsort(kind="stable")]
    values, codes = values[order], codes[order]
    starts = run_starts(values) | run_starts(codes)
    values, codes, count = values[starts], codes[starts], int(starts.sum())
    cells = starts.cumsum() - 1 + channel[order].astype(np.int64) * count
    mass = np.bincount(cells, weight[order], channels * count).reshape(channels, count)
    lengths = np.bincount(codes, minlength=slices)
    firsts, magnitudes = lengths.cumsum() - lengths, np.frexp(lengths)[1]
    for magnitude in np.unique(magnitudes[lengths > 0]):
        alike = np.flatnonzero(magnitudes == magnitude)
        steps, last = np.arange(lengths[alike].max()), lengths[alike, None] - 1
        places = firsts[alike, None] + np.minimum(steps, last)
        levels = values[places][:, None]
        yield Levels(alike, (mass[:, places] * (steps <= last))[:, :, None], levels, levels)
