"""What a trial says of the assumptions behind the projected figures."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from evalsteps.engine import intervals
from evalsteps.engine.estimate import Estimate, Estimator
from evalsteps.engine.sides import Side
from evalsteps.metrics import trial
from evalsteps.metrics.axes import ALL_ROWS, overall
from evalsteps.metrics.base import Formula, View
from evalsteps.metrics.rows import Rows
from evalsteps.metrics.trial import CONTROL, TARGETED_GAIN, TARGETED_ROWS, TARGETED_WEIGHT, TREATMENT
from evalsteps.result import doubts
from evalsteps.result.doubts import Doubt
from evalsteps.result.trial import MeasuredAcceptance
from evalsteps.support.arrays import Array, ratio
from evalsteps.support.words import figure

_CONFIDENCE_TO_REFUTE = 0.999
_FEWEST_LEAVERS = 20  # in the control group, for a ratio to their number to mean anything
_MISS_THAT_MATTERS = 0.05  # as a share of the assumed acceptance
_SHORTFALL_THAT_MATTERS = 0.5  # as a share of the projected gain
_WAY_OUT = "Correct the campaign's terms, or gate on measured_savings_amount."


def _labelled_weight(rows: Rows) -> Array:
    return np.asarray(rows.trial.weight * (1 if rows.labelled is None else rows.labelled))


_LEAVERS = trial.of_targeted("leavers", term=lambda rows: rows.label, weighted_by="nothing")
_LEFT = trial.of_targeted("left", term=lambda rows: rows.trial.weight * rows.label)
_ASSUMED_KEPT = trial.of_targeted(
    "assumed to be kept", term=lambda rows: rows.trial.weight * rows.label * rows.amounts["campaign.acceptance"]
)
_LABELLED = trial.of_targeted("labelled weight", term=_labelled_weight)
_PROJECTED = trial.of_targeted(
    "projected gain", term=lambda rows: _labelled_weight(rows) * (rows.prices.always(0) - rows.prices.always(1))
)
ACCEPTANCE_SUMS = (_LEAVERS, _LEFT, _ASSUMED_KEPT)
GAIN_SUMS = (_LABELLED, _PROJECTED)


@dataclass(frozen=True)
class Targeted:
    """The trial's rows that a policy targets."""

    estimator: Estimator
    policy: Side

    @property
    def _view(self) -> View:
        return self.estimator.views.of(self.policy)

    def acceptance(self, assumed_sd: float) -> MeasuredAcceptance | None:
        """1 - the treated arm's share of leavers / the control's."""

        def kept(view: View) -> Array:
            left = ratio(view[_LEFT], view[TARGETED_WEIGHT])
            return 1 - ratio(left[TREATMENT], left[CONTROL])

        estimate, view = self._estimate(kept, most=1.0), self._view
        if np.isnan(estimate.value[ALL_ROWS]) or overall(view[_LEAVERS][CONTROL]) < _FEWEST_LEAVERS:
            return None
        assumed, value = overall(ratio(view[_ASSUMED_KEPT], view[_LEFT])[CONTROL]), float(estimate.value[ALL_ROWS])
        low, high = (float(end[ALL_ROWS]) for end in estimate.bounds(_CONFIDENCE_TO_REFUTE))
        uncertainty = intervals.z_for(_CONFIDENCE_TO_REFUTE) * assumed_sd
        reach = np.hypot(high - value if assumed > value else value - low, uncertainty)
        is_refuted = bool(abs(assumed - value) > np.maximum(reach, _MISS_THAT_MATTERS * assumed) + 1e-9)
        return MeasuredAcceptance(measured=estimate.overall(), assumed=assumed, is_refuted=is_refuted)

    def doubts_on_gain(self) -> Iterator[Doubt]:
        """The money may be surely far below the projection, although the acceptance is not refuted."""

        def projected(view: View) -> Array:
            return np.asarray(ratio(view[_PROJECTED], view[_LABELLED])[CONTROL])

        def surplus(view: View) -> Array:
            return np.asarray(trial.against_control(view[TARGETED_GAIN], view[TARGETED_WEIGHT]) - projected(view))

        estimate, expected = self._estimate(surplus), overall(projected(self._view))
        shortfall, (_, high) = -float(estimate.value[ALL_ROWS]), estimate.bounds(_CONFIDENCE_TO_REFUTE)
        if high[ALL_ROWS] < 0 and shortfall > _SHORTFALL_THAT_MATTERS * abs(expected):
            message = (
                f"The trial measured a gain of {figure(expected - shortfall, 'money')} for each targeted customer, "
                f"and the campaign's terms project {figure(expected, 'money')}. {_WAY_OUT}"
            )
            yield doubts.doubt("acceptance_refuted", message, [doubts.ACCEPTANCE])

    def _estimate(self, formula: Formula, most: float = np.inf) -> Estimate:
        view = self._view
        metric = trial.resting_on(lambda _: view[TARGETED_ROWS])(
            name="", meaning="", needs="trial", sums=(), formula=lambda _: formula(view), range=(-np.inf, most)
        )
        return self.estimator.of(metric)


def doubt_on_acceptance(acceptance: MeasuredAcceptance) -> Doubt:
    found = acceptance.measured
    value, low, high = (figure(each, "share") for each in (found.value, found.low, found.high))
    message = (
        f"The offer kept {value} of would-be leavers ({low} to {high}), and the projected figures assume a "
        f"campaign.acceptance of {figure(acceptance.assumed, 'share')}. {_WAY_OUT}"
    )
    return doubts.doubt("acceptance_refuted", message, [doubts.ACCEPTANCE])
