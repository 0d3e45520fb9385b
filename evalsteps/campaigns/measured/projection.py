"""What a trial says of the assumptions behind the projected figures."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from evalsteps.engine import intervals
from evalsteps.engine.estimate import Estimate
from evalsteps.engine.estimator import Estimator
from evalsteps.engine.fits import Fit
from evalsteps.engine.sides import BatchSides, Side
from evalsteps.metrics.axes import ALL_ROWS, overall, total
from evalsteps.metrics.base import Formula, View
from evalsteps.metrics.built_in import trial
from evalsteps.metrics.built_in.trial import CONTROL, TARGETED_GAIN, TARGETED_ROWS, TARGETED_WEIGHT, TREATMENT
from evalsteps.metrics.rows import Rows, Sum
from evalsteps.result import doubts
from evalsteps.result.doubts import Doubt
from evalsteps.result.trial import MeasuredAcceptance
from evalsteps.support.arrays import Array, ratio
from evalsteps.support.words import figure, slice_name
from evalsteps.table.slices import sharing_rows_with

_CONFIDENCE_TO_REFUTE = 0.999
_FEWEST_LEAVERS = 20  # in the control group, for a ratio to their number to mean anything
_MISS_THAT_MATTERS = 0.05  # as a share of the assumed acceptance
_SHORTFALL_THAT_MATTERS = 0.5  # as a share of the projected gain
_WAY_OUT = "Correct the campaign's terms, or gate on measured_savings_amount."


def _labelled_weight(rows: Rows) -> Array:
    return np.asarray(rows.trial.weight * (1 if rows.labelled is None else rows.labelled))


def _unredeemed(rows: Rows) -> Array:
    """The offers that the terms expect those who stay anyway not to take."""
    left_on_the_table = (1 - rows.amounts["campaign.redemption"]) * rows.amounts["campaign.offer"]
    return np.asarray(_labelled_weight(rows) * (1 - rows.label) * left_on_the_table)


def _projected(rows: Rows) -> Array:
    return np.asarray(_labelled_weight(rows) * (rows.prices.always(0) - rows.prices.always(1)))


def _unreached(wanted: Sum) -> Sum:
    """The part of a sum from those whom the offer never reached. They did as they would have in the control group."""
    return replace(wanted, term=lambda rows: wanted.term(rows) * ~rows.trial.is_reached)  # type: ignore[operator]


_LEAVERS = trial.of_targeted("leavers", term=lambda rows: rows.label, weighted_by="nothing")
_LEFT = trial.of_targeted("left", term=lambda rows: rows.trial.weight * rows.label)
_ASSUMED_KEPT = trial.of_targeted(
    "assumed to be kept", term=lambda rows: rows.trial.weight * rows.label * rows.amounts["campaign.acceptance"]
)
_LABELLED = trial.of_targeted("labelled weight", term=_labelled_weight)
_PROJECTED = trial.of_targeted("projected gain", term=_projected)
_UNREDEEMED = trial.of_targeted("unredeemed", term=_unredeemed)
_FORESEEN = trial.of_targeted("foreseen to stay", term=lambda rows: rows.trial.weight * rows.trial.foreseen)
_LEFT_UNREACHED, _PROJECTED_UNREACHED, _UNREDEEMED_UNREACHED = map(_unreached, (_LEFT, _PROJECTED, _UNREDEEMED))
ACCEPTANCE_SUMS = (TARGETED_ROWS, TARGETED_WEIGHT, _LEAVERS, _LEFT, _ASSUMED_KEPT, _FORESEEN, _LEFT_UNREACHED)
_UNREACHED = _unreached(_LABELLED)
GAIN_SUMS = (_UNREACHED, _LABELLED, _PROJECTED, _UNREDEEMED, _PROJECTED_UNREACHED, _UNREDEEMED_UNREACHED)


@dataclass(frozen=True)
class OneOffer(Side):
    """Those of a policy's targets to whom it makes one of several offers."""

    policy: Side
    place: int

    @property
    def fits(self) -> Sequence[Fit[Any]]:
        return self.policy.fits

    @property
    def needs_ids(self) -> bool:
        return self.policy.needs_ids

    def rows(self, sides: BatchSides) -> Rows:
        rows = sides.before_reweighting(self.policy)
        return replace(rows, decision=rows.decision * (rows.offers[0] == self.place))


@dataclass(frozen=True)
class Targeted:
    """The trial's rows that a policy targets."""

    estimator: Estimator
    policy: Side

    @property
    def _view(self) -> View:
        return self.estimator.views.of(self.policy)

    def acceptance(self, assumed_sd: float, is_stated: bool) -> MeasuredAcceptance | None:
        """The fall in the share of leavers, over the share of would-be leavers whom the offer reached."""

        def reached(view: View) -> Array:
            weights = view[TARGETED_WEIGHT]
            return np.asarray(ratio(view[_LEFT], weights)[CONTROL] - ratio(view[_LEFT_UNREACHED], weights)[TREATMENT])

        def kept(view: View) -> Array:
            fall = -trial.against_control(view[_LEFT] + view[_FORESEEN], view[TARGETED_WEIGHT])
            return ratio(fall, reached(view).clip(0))

        estimate, view = self._estimate(kept, most=1.0), self._view
        if np.isnan(estimate.value[ALL_ROWS]) or overall(view[_LEAVERS][CONTROL]) < _FEWEST_LEAVERS:
            return None
        # Where the offer may have reached no leaver, the ratio is of noise to the same noise.
        has_unreached = overall(view[_LEFT_UNREACHED][TREATMENT]) > 0
        if has_unreached and not self._estimate(reached).bounds(_CONFIDENCE_TO_REFUTE)[0][ALL_ROWS] > 0:
            return None
        assumed, value = overall(ratio(view[_ASSUMED_KEPT], view[_LEFT])[CONTROL]), float(estimate.value[ALL_ROWS])
        low, high = (float(end[ALL_ROWS]) for end in estimate.bounds(_CONFIDENCE_TO_REFUTE))
        uncertainty = intervals.z_for(_CONFIDENCE_TO_REFUTE) * assumed_sd
        reach = np.hypot(high - value if assumed > value else value - low, uncertainty)
        differs = bool(abs(assumed - value) > np.maximum(reach, _MISS_THAT_MATTERS * assumed) + 1e-9)
        return MeasuredAcceptance(
            measured=estimate.overall(),
            assumed=assumed,
            is_refuted=differs and is_stated,
            differs=differs,
            is_stated=is_stated,
        )

    def doubts_on_gain(self, charges_every_offer: bool, cuts_tested: int) -> Iterator[Doubt]:
        """The money may be surely far below the projection, in all rows or in a slice, whatever the acceptance.

        Where the measured gain charges every offer, the projection is made to do so too. A shortfall that undelivered
        offers explain refutes no term, but projected figures take every offer to arrive.
        """
        of_terms = list(self._shortfalls(charges_every_offer, cuts_tested, of_reached=True))
        if of_terms or not overall(self._view[_UNREACHED][TREATMENT]):
            yield from of_terms
        else:
            yield from self._shortfalls(charges_every_offer, cuts_tested, of_reached=False)

    def _shortfalls(self, charges_every_offer: bool, cuts_tested: int, of_reached: bool) -> Iterator[Doubt]:
        def projected(view: View) -> Array:
            gain = view[_PROJECTED] - charges_every_offer * view[_UNREDEEMED]
            missed = view[_PROJECTED_UNREACHED] - charges_every_offer * view[_UNREDEEMED_UNREACHED]
            of_missed = np.nan_to_num(ratio(missed, view[_LABELLED])[TREATMENT])
            return np.asarray(ratio(gain, view[_LABELLED])[CONTROL] - of_reached * of_missed)

        def surplus(view: View) -> Array:
            return np.asarray(trial.against_control(view[TARGETED_GAIN], view[TARGETED_WEIGHT]) - projected(view))

        slices = self.estimator.slices
        estimate, expected = self._estimate(surplus), total(projected(self._view))
        _, high = estimate.bounds(1 - (1 - _CONFIDENCE_TO_REFUTE) / (cuts_tested * max(1, len(slices))))
        is_short = (high < 0) & (-estimate.value > _SHORTFALL_THAT_MATTERS * abs(expected))
        if not (places := np.flatnonzero(is_short[: len(slices)]).tolist()):
            return
        first, shares_rows = places[0], sharing_rows_with(slices[place] for place in places)
        where = f" in {slice_name(slices[first])}" if slices[first] else ""
        message = (
            f"The trial measured a gain of {figure(expected[first] + estimate.value[first], 'money')} for each "
            f"targeted customer{where}, and the campaign's terms project {figure(expected[first], 'money')}"
            + (f". {_WAY_OUT}" if of_reached else ", had every offer arrived. Gate on measured_savings_amount.")
        )
        # One slice may fall short while the terms hold for all rows together.
        yield doubts.doubt(
            "acceptance_refuted" if of_reached else "offers_undelivered",
            message,
            [doubts.ACCEPTANCE],
            lambda values: slices[first].keys() <= values.keys() and shares_rows(values),
        )

    def _estimate(self, formula: Formula, most: float = np.inf) -> Estimate:
        view = self._view
        metric = trial.resting_on(lambda _: view[TARGETED_ROWS])(
            name="", meaning="", needs="trial", sums=(), formula=lambda _: formula(view), range=(-np.inf, most)
        )
        return self.estimator.of(metric)


def doubt_on_acceptance(acceptance: MeasuredAcceptance, offer: str | None = None) -> Doubt:
    found = acceptance.measured
    subject, key = (f"The offer {offer!r}", "its acceptance") if offer else ("The offer", "campaign.acceptance")
    value, low, high = (figure(each, "share") for each in (found.value, found.low, found.high))
    if not acceptance.is_stated:
        message = (
            f"{subject} kept {value} of would-be leavers ({low} to {high}). Projected figures take it to keep them "
            f"all, since {key} is not set. Set it, or gate on measured_savings_amount."
        )
        return doubts.doubt("acceptance_unstated", message, [doubts.ACCEPTANCE])
    message = (
        f"{subject} kept {value} of would-be leavers ({low} to {high}), and the projected figures take "
        f"{key} to be {figure(acceptance.assumed, 'share')}. {_WAY_OUT}"
    )
    return doubts.doubt("acceptance_refuted", message, [doubts.ACCEPTANCE])
