"""The plan of one fold: all that a worker needs to turn a batch into a summary."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from evalsteps.engine.batch import BatchReader
from evalsteps.engine.fits import Fitted
from evalsteps.engine.histograms import HistogramPlan
from evalsteps.engine.layers import Layer
from evalsteps.engine.sides import SHARED, MovingCutoff, Reweighting, Side
from evalsteps.engine.study import Analysis, StandIn, Study
from evalsteps.metrics.rows import Sum
from evalsteps.table.slices import Grouping


@dataclass(frozen=True)
class SumKey:
    """Sides and sums come back from another machine as copies, so a summary knows them by their place in the plan."""

    layer: Layer
    place: int


@dataclass(frozen=True)
class AnalysisKey:
    analysis: int
    own: Hashable


@dataclass(frozen=True, kw_only=True)
class Plan:
    study: Study
    reader: BatchReader
    groupings: tuple[Grouping, ...]
    layers: tuple[Layer, ...]
    fitted: Fitted
    reweighting: Reweighting | None
    sums: Sequence[tuple[Side, Sum]]
    histograms: Sequence[HistogramPlan]
    moving_cutoffs: Mapping[Side, MovingCutoff]
    analyses: Sequence[Analysis]
    stand_in: StandIn | None

    def layer_of(self, grouping: int) -> Layer:
        return next(layer for layer in self.layers if grouping in layer.groupings)

    def place_of(self, side: Side, wanted: Sum) -> int | None:
        return self._places.get((SHARED if wanted.shared else side, wanted))

    @cached_property
    def has_counts(self) -> bool:
        return any(wanted.is_count for _, wanted in self.sums)

    @cached_property
    def needs_ids(self) -> bool:
        return any(side.needs_ids for side, _ in self.sums)

    @cached_property
    def _places(self) -> dict[tuple[Side, Sum], int]:
        return {pair: place for place, pair in enumerate(self.sums)}
