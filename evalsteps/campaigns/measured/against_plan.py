"""Plan against actual: for those who were treated, what the scores and the campaign's terms had promised."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from evalsteps.campaigns.plans import plan_sums, plans_in
from evalsteps.engine.estimator import Estimator
from evalsteps.engine.fits import Fit
from evalsteps.engine.sides import SHARED, BatchSides, Side
from evalsteps.engine.study import SumsBySide
from evalsteps.engine.tables import once_each
from evalsteps.metrics.axes import total
from evalsteps.metrics.built_in.trial import ARM_ROWS, CONTROL
from evalsteps.metrics.rows import Rows, Sum
from evalsteps.result.rows import MODEL
from evalsteps.result.trial import TrialPart
from evalsteps.table.slices import slice_identity

_BY_ARM = Sum(
    "assigned, and reached",
    split=lambda rows: (2 * rows.trial.assigned + rows.trial.is_reached, 2 * rows.trial.arms),
    weighted_by="sample_weight",
    shared=True,
    with_replicates=False,
)


@dataclass(frozen=True)
class AsPlanned(Side):
    """The treated, each with the score as the chance of leaving. Without such scores, the controls stand for them."""

    arms: tuple[int, ...]
    by_score: bool
    calibrated: Side | None  # its labels are the chances that the request went by, if those were not the scores

    @property
    def fits(self) -> Sequence[Fit[Any]]:
        return self.calibrated.fits if self.calibrated else ()

    def rows(self, sides: BatchSides) -> Rows:
        trial = sides[SHARED].trial
        rows = replace(sides.batch.rows, amounts=trial.terms)
        if self.by_score:
            chance = sides.batch.outputs[MODEL].scores[0]
            if self.calibrated:
                chance = sides.before_reweighting(self.calibrated).label
            return replace(rows, label=chance, decision=np.isin(trial.assigned, self.arms))
        return replace(
            rows, decision=np.sum([trial.weight_as(arm) for arm in self.arms], axis=0) * (trial.arm == CONTROL)
        )


def sums_for(planned: AsPlanned | None) -> SumsBySide:
    return {SHARED: [_BY_ARM, ARM_ROWS]} | ({planned: list(plan_sums("sample_weight").values())} if planned else {})


def parts_of(
    estimators: Sequence[Estimator], arms: tuple[int, ...], planned: AsPlanned | None
) -> tuple[TrialPart, ...]:
    return tuple(once_each((part for each in estimators for part in _parts_in(each, arms, planned)), lambda part: None))


def _parts_in(estimator: Estimator, arms: tuple[int, ...], planned: AsPlanned | None) -> Iterator[TrialPart]:
    view = estimator.views.of(SHARED)
    by_arm = total(view[_BY_ARM])
    missed, reached = by_arm.reshape(-1, 2, by_arm.shape[-1])[list(arms)].sum(axis=0)
    plans = plans_in(estimator.views, planned, "sample_weight") if planned else ()
    by_slice = {slice_identity(plan.slice): plan for plan in plans}
    for place, values in enumerate(estimator.slices):
        yield TrialPart(
            slice=values,
            treated=float(missed[place] + reached[place]),
            reached=float(reached[place]),
            controls=int(total(view[ARM_ROWS])[CONTROL, place]),
            plan=by_slice.get(slice_identity(values)),
        )
