"""The constant baselines of a regression: predicting each slice's mean label, its median, or another quantile."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from evalsteps.engine.fits import Fit
from evalsteps.engine.sides import SHARED, BatchSides, Side, SlicewiseSide
from evalsteps.metrics.axes import total
from evalsteps.metrics.base import HistogramOf, View
from evalsteps.metrics.built_in.money import error_prices
from evalsteps.metrics.built_in.quantiles import LIGHTEST, distribution
from evalsteps.metrics.histogram import Histogram
from evalsteps.metrics.rows import EVIDENCE, WEIGHT, Rows, Sum
from evalsteps.support.arrays import Array, Ints, ratio

if TYPE_CHECKING:
    from evalsteps.engine.passes import Passes
    from evalsteps.engine.views import Views

# For each grouping, the constant in each slice; 0 where no row has a label.
Constants = Fit[Sequence[Array]]

_LABELS = HistogramOf("label")
_LABEL_SUM = Sum("label", term=lambda rows: rows.label, shared=True)
_UNDER = Sum("price of too little", term=lambda rows: error_prices(rows).under, shared=True)
_STAKES = Sum("both prices", term=lambda rows: error_prices(rows).both, shared=True)


@dataclass(frozen=True)
class LabelDistribution(Fit[Sequence["Views"]]):
    """The labels' distribution in each grouping.

    It is large, so it stays in this process, and the workers get the constants.
    """

    def run(self, passes: "Passes") -> Sequence["Views"]:
        sums: dict[Side, list[Sum]] = {SHARED: [WEIGHT, EVIDENCE, _LABEL_SUM, LIGHTEST]}
        return passes.fold("Finding the labels' centre", sums, histograms={SHARED: [_LABELS]})


def _label_views(passes: "Passes") -> list[View]:
    return [views.of(SHARED) for views in passes.value_of(LabelDistribution())]


@dataclass(frozen=True)
class LabelMean(Constants):
    def run(self, passes: "Passes") -> Sequence[Array]:
        return [np.nan_to_num(total(ratio(view[_LABEL_SUM], view[WEIGHT]))) for view in _label_views(passes)]


@dataclass(frozen=True)
class LabelMedian(Constants):
    def run(self, passes: "Passes") -> Sequence[Array]:
        return [np.nan_to_num(distribution(view, 0.5, None, _LABELS).at(0.5)) for view in _label_views(passes)]


@dataclass(frozen=True)
class LabelQuantile(Constants):
    """The constant with the least pinball loss at `share`."""

    share: float

    def run(self, passes: "Passes") -> Sequence[Array]:
        return [_label_at(view, self.share) for view in _label_views(passes)]


@dataclass(frozen=True)
class CheapestConstant(Constants):
    """Raising a constant costs `over` in the rows below it and saves `under` in those above.

    The two balance at the labels' quantile Σ under / Σ (over + under), with each row weighted by over + under. That is
    the newsvendor's rule, with prices that differ by row.
    """

    def run(self, passes: "Passes") -> Sequence[Array]:
        side = _WeightedByStakes()
        sums: dict[Side, list[Sum]] = {SHARED: [WEIGHT, EVIDENCE, LIGHTEST, _UNDER, _STAKES]}
        folded = passes.fold("Finding the cheapest constant", sums, histograms={side: [_LABELS]})
        views = [each.of(side) for each in folded]
        return [_label_at(view, total(ratio(view[_UNDER], view[_STAKES]))) for view in views]


@dataclass(frozen=True)
class _WeightedByStakes(Side):
    def rows(self, sides: BatchSides) -> Rows:
        rows = sides.batch.rows
        stakes = error_prices(rows).both
        return replace(rows, weight=stakes if rows.weight is None else rows.weight * stakes)


def _label_at(view: View, share: Array | float) -> Array:
    """[slice]: the label at which the weight reaches `share`. A value between two labels would lose a little more."""
    labels = distribution(view, 0.5, None, _LABELS)
    return np.nan_to_num(replace(labels, unit=np.zeros_like(labels.unit)).at(share))


@dataclass(frozen=True)
class ConstantSide(SlicewiseSide):
    constants: Constants

    @property
    def fits(self) -> Sequence[Fit[Any]]:
        return [self.constants]

    def rows_by_slice(self, sides: BatchSides, grouping: int, slice_of_row: Ints) -> Rows:
        rows = sides[SHARED]
        prediction = sides.fitted[self.constants][grouping][slice_of_row]
        return replace(rows, prediction=prediction, error=rows.label - prediction)

    def histogram(self, views: "Views", of: HistogramOf) -> Histogram:
        """The errors of a constant are the labels, shifted."""
        labels = views.value_of(LabelDistribution())[views.index].of(SHARED).histogram(_LABELS)
        return labels.minus(views.value_of(self.constants)[views.index])
