"""The baselines of a regression: predicting each slice's mean label, or its median."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from evalsteps.engine.fits import Fit
from evalsteps.engine.sides import SHARED, BatchSides, Side, SlicewiseSide
from evalsteps.metrics.axes import total
from evalsteps.metrics.base import HistogramOf
from evalsteps.metrics.histogram import Histogram
from evalsteps.metrics.quantiles import LIGHTEST, distribution
from evalsteps.metrics.rows import EVIDENCE, WEIGHT, Rows, Sum
from evalsteps.support.arrays import Array, Ints, ratio

if TYPE_CHECKING:
    from evalsteps.engine.passes import Passes
    from evalsteps.engine.views import Views

Statistic = Literal["mean", "median"]
_LABELS = HistogramOf("label")
_LABEL_SUM = Sum("label", term=lambda rows: rows.label, shared=True)


@dataclass(frozen=True)
class LabelDistribution(Fit[Sequence["Views"]]):
    """For each grouping. It is not small, so it stays in this process, and the workers get LabelCentres."""

    def run(self, passes: "Passes") -> Sequence["Views"]:
        sums: dict[Side, list[Sum]] = {SHARED: [WEIGHT, EVIDENCE, _LABEL_SUM, LIGHTEST]}
        return passes.fold("Finding the labels' centre", sums, histograms={SHARED: [_LABELS]})


@dataclass(frozen=True)
class LabelCentres(Fit[Mapping[Statistic, Sequence[Array]]]):
    """For each grouping, the statistic in each slice; 0 where no row has a label."""

    def run(self, passes: "Passes") -> Mapping[Statistic, Sequence[Array]]:
        means, medians = [], []
        for views in passes.value_of(LabelDistribution()):
            view = views.of(SHARED)
            means.append(np.nan_to_num(total(ratio(view[_LABEL_SUM], view[WEIGHT]))))
            medians.append(np.nan_to_num(distribution(view, 0.5, None, _LABELS).at(0.5)))
        return {"mean": means, "median": medians}


@dataclass(frozen=True)
class ConstantSide(SlicewiseSide):
    statistic: Statistic

    @property
    def fits(self) -> Sequence[Fit[Any]]:
        return [LabelCentres()]

    def rows_by_slice(self, sides: BatchSides, grouping: int, slice_of_row: Ints) -> Rows:
        rows = sides[SHARED]
        prediction = sides.fitted[LabelCentres()][self.statistic][grouping][slice_of_row]
        return replace(rows, prediction=prediction, error=rows.label - prediction)

    def histogram(self, views: "Views", of: HistogramOf) -> Histogram:
        """The errors of a constant are the labels, shifted."""
        labels = views.value_of(LabelDistribution())[views.index].of(SHARED).histogram(_LABELS)
        return labels.minus(views.value_of(LabelCentres())[self.statistic][views.index])
