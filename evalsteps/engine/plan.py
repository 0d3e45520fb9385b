"""What is to be summed, for whom, and in how many buckets and bins."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Protocol

import numpy as np

from evalsteps import metrics
from evalsteps.config import Config
from evalsteps.config.checks import inputs_of
from evalsteps.engine.batch import Batch
from evalsteps.engine.cutoff import Settled
from evalsteps.engine.grid import Grid, LevelBins, make_bins, make_grid
from evalsteps.engine.summary import Key, Tally
from evalsteps.metrics import Metric
from evalsteps.metrics.base import HistogramOf
from evalsteps.metrics.rows import Rows, Sum
from evalsteps.support.arrays import Array, Ints
from evalsteps.support.errors import ConfigError
from evalsteps.validate import Table
from evalsteps.validate.slices import Grouping
from evalsteps.validate.table import RoleReader

BUCKETS = 256
MAX_SLICES_BY_CLASSES = 50_000
_CROSSED_CELLS = 128
_FINE_LEVELS, _SLICE_LEVELS, _FINE_CELLS = 1 << 15, 1 << 13, 1 << 22


@dataclass(frozen=True)
class Layer:
    """Small groupings are crossed and summed as one, which saves a pass over the rows for each."""

    groupings: tuple[int, ...]
    sizes: tuple[int, ...]
    buckets: int


@dataclass(frozen=True)
class Scale:
    grid: Grid
    bins: tuple[LevelBins, ...]  # per grouping


class Extra(Protocol):
    """More to take from each batch, over all rows only. `sides` have their decisions and their final weights."""

    def __call__(self, batch: Batch, sides: Mapping[str, Rows], buckets: Ints) -> Iterable[tuple[Key, Tally]]: ...


@dataclass(frozen=True)
class Plan:
    config: Config
    reader: RoleReader
    groupings: tuple[Grouping, ...]
    layers: tuple[Layer, ...]
    exact: bool
    policies: Mapping[str, Settled] = field(default_factory=dict)
    sums: Mapping[str, Sequence[Sum]] = field(default_factory=dict)  # by side; "" has the shared ones
    ranks: Mapping[str, Sequence[HistogramOf]] = field(default_factory=dict)
    scales: Mapping[tuple[str, HistogramOf], Scale] = field(default_factory=dict)
    control_weights: Array | None = None  # for a control row that is not targeted, and for one that is
    class_weights: Sequence[Array] = ()  # per grouping: [class, slice]
    constants: Mapping[str, Sequence[Array]] = field(default_factory=dict)  # naive predictions, per grouping and slice
    extra: Extra | None = None

    def layer_of(self, grouping: int) -> Layer:
        return next(layer for layer in self.layers if grouping in layer.groupings)


def metrics_of(config: Config, classes: Sequence[str], side: str) -> list[Metric]:
    known = metrics.defaults(config.task, classes)
    named = [metrics.find(gate.metric, config.task) for gate in config.gates]
    by_name = {metric.name: metric for metric in [*known, *(each for each in named if each.of_class is None)]}
    return [metric for metric in by_name.values() if metric.needs in inputs_of(config, side)]


def layers_of(config: Config, table: Table) -> tuple[Layer, ...]:
    classes = max(2, len(table.reader.classes.names))
    if (slices := sum(each.size for each in table.groupings)) * classes > MAX_SLICES_BY_CLASSES:
        raise ConfigError(
            f"{slices:,} slices of {classes:,} classes are more than {MAX_SLICES_BY_CLASSES:,} combinations, the limit"
        )

    def buckets(cells: int) -> int:
        return min(BUCKETS, max(32, 1 << int(math.log2(BUCKETS**2 * 2 / (cells * classes)))))

    layers: list[Layer] = []
    for index, grouping in sorted(enumerate(table.groupings), key=lambda each: each[1].size):
        cells = grouping.size * math.prod(layers[-1].sizes) if layers else math.inf
        # In a regression each slice has its own naive prediction, so groupings cannot share their sums.
        if cells <= _CROSSED_CELLS and buckets(int(cells)) == BUCKETS and config.task != "regression":
            layers[-1] = Layer((*layers[-1].groupings, index), (*layers[-1].sizes, grouping.size), BUCKETS)
        else:
            layers.append(Layer((index,), (grouping.size,), buckets(grouping.size)))
    return tuple(layers)


def ranked_values(rows: Rows, ranked: HistogramOf) -> tuple[Array, Ints | None]:
    """The values, and for scores whether each row is of their class."""
    if ranked.of != "score":
        return rows.error if ranked.of == "error" else rows.label, None
    if len(rows.scores) == 1:
        return rows.scores[0], rows.label
    return rows.scores[ranked.of_class], (rows.label == ranked.of_class).view(np.int8)


def scales_of(plan: Plan, sample: Batch) -> dict[tuple[str, HistogramOf], Scale]:
    weight = sample.rows.weight
    evidence = np.arange(len(sample)) if weight is None else np.flatnonzero(weight > 0)
    codes = [each.codes(sample.frame, len(sample))[evidence] for each in plan.groupings]
    scales = {}
    for side, wanted in plan.ranks.items():
        plain = [ranked for ranked in wanted if not ranked.balanced]
        for ranked in plain:
            values, channel = ranked_values(sample.sides[side], ranked)
            values, channel = values[evidence], np.zeros(len(evidence), int) if channel is None else channel[evidence]
            finite = np.isfinite(values)
            values, channel = values[finite], channel[finite]
            count = max(1024, min(_FINE_LEVELS, _FINE_CELLS // len(wanted) // 2))
            grid = make_grid(values, channel, count, not plan.exact)
            levels, bins = grid.levels(values), []
            for index, grouping in enumerate(plan.groupings):
                fine = max(64, _FINE_CELLS // (2 * len(wanted) * grouping.size * max(1, len(plan.groupings) // 3)))
                fine = min(fine, _SLICE_LEVELS) if index else fine
                cells = len(wanted) * grouping.size * plan.layer_of(index).buckets
                coarse = 64 if cells <= 1 << 12 else 32 if cells <= 1 << 18 else 16
                bins.append(make_bins(grid, levels, channel, codes[index][finite], grouping.size, fine, coarse))
            scales[side, ranked] = Scale(grid, tuple(bins))
    return scales
