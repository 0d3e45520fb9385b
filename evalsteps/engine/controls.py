"""After a randomised campaign, the control rows stand for all: a treated customer's label shows the offer's effect."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from evalsteps.engine.fits import Fit
from evalsteps.engine.sides import BatchSides, Side
from evalsteps.metrics.axes import total
from evalsteps.metrics.money import ARM_ROWS, TREATED
from evalsteps.metrics.rows import EVIDENCE, Rows, Sum
from evalsteps.support.arrays import Array, Ints, ratio

if TYPE_CHECKING:
    from evalsteps.engine.passes import Passes
    from evalsteps.engine.views import Views


def _decision_and_arm(rows: Rows) -> tuple[Ints, int]:
    return 2 * rows.decision + np.asarray(rows.amounts[TREATED], np.int8), 4


_ARM_WEIGHTS = Sum("weight by decision and arm", split=_decision_and_arm)


@dataclass(frozen=True)
class ControlWeights(Fit[Array]):
    """The inverse of the control share, among the rows that the model leaves alone and among those that it targets.

    This is inverse probability weighting (Horvitz and Thompson, 1952). The value is [decision].
    """

    model: Side

    def run(self, passes: "Passes") -> Array:
        all_rows = passes.fold("Weighing the groups", {self.model: [_ARM_WEIGHTS]})[0]
        weights = all_rows.by_bucket(self.model, _ARM_WEIGHTS).sum(axis=(1, 2)).reshape(2, 2)  # [decision, arm]
        control, treated = weights.T
        if np.any((control == 0) & (treated > 0)):
            return np.zeros(2)  # nothing stands for those rows, so no figure is honest
        return np.nan_to_num(ratio(weights.sum(axis=1), control))

    @property
    def fits(self) -> Sequence[Fit[Any]]:
        return [self, *self.model.fits]

    def factor(self, sides: BatchSides) -> Array:
        rows = sides.before_reweighting(self.model)
        return np.asarray(sides.fitted[self][rows.decision] * (1 - rows.amounts[TREATED]))

    def effective_rows(self, views: "Views") -> Array:
        """How many rows of equal weight the control rows are worth, (Σ w)² / Σ w² (Kish, 1965): [slice]."""
        view, weights = views.of(self.model), views.value_of(self)
        _, targeted, _ = total(view[ARM_ROWS])
        counts = np.stack([total(view[EVIDENCE]) - targeted, targeted])
        return ratio(np.square(weights @ counts), np.square(weights) @ counts)
